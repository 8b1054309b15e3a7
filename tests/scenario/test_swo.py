"""The bytes of a Cortex-M's SWO pin."""

import csv
import hashlib
import json
import random
import struct
import subprocess

from support import CORPUS, ROOT, Scenario, needs_corpus

ELF = ROOT / "examples" / "firmware" / "cortex-m.elf"
SYNC, OVERFLOW, SLEEP = b"\0\0\0\0\0\x80", b"\x70", b"\x15\0"
SYSTICK, PENDSV = 15, 14


def symbols(kinds):
    listing = subprocess.run(["nm", ELF], check=True, capture_output=True, text=True).stdout
    words = [line.split() for line in listing.splitlines()]
    return {name: int(address, 16) for address, kind, name in words if kind in kinds}


def source(number, value, size, hardware=True):
    header = number << 3 | hardware << 2 | size.bit_length()
    return bytes([header]) + value.to_bytes(size, "little")


def sample(pc):
    return source(2, pc & ~1, 4)


def exception(action, number):
    return source(1, number | ["enter", "exit", "resume"].index(action) + 1 << 12, 2)


def stamp(delta):
    return bytes([delta << 4]) if delta < 7 else bytes([0xC0, delta & 127 | 128, delta >> 7])


def text(port, words):
    return b"".join(source(port, byte, 1, False) for byte in words.encode())


def framed(identity, stream):
    """Frames that each name the source, and have 14 bytes of it."""
    frames = b""
    for start in range(0, len(stream), 14):
        frame = bytearray([identity << 1 | 1]) + stream[start : start + 14].ljust(14, b"\0")
        flags = sum((frame[i] & 1) << i // 2 for i in range(2, 15, 2))
        frame[2::2] = bytes(byte & ~1 for byte in frame[2::2])
        frames += frame + bytes([flags])
    return frames


class Capture(Scenario):
    def json(self, *arguments):
        return json.loads(self.output(*arguments, "-f", "json"))

    def table(self, *arguments):
        return list(csv.DictReader(self.output(*arguments, "-f", "csv").splitlines()))

    def events(self, *arguments):
        return self.table("dump", "--trace-format=swo", *arguments)


class Written(Capture):
    def setUp(self):
        super().setUp()
        self.main = symbols("T")["main"]

    def capture(self, *packets):
        return self.write("swo.bin", b"".join(packets))

    def shares(self, *arguments):
        return {row["name"]: int(row["self"]) for row in self.table("top", ELF, *arguments)}

    def test_sleep_is_part_of_the_total(self):
        capture = self.capture((sample(self.main) + SLEEP * 3) * 10)
        self.assertEqual(self.shares(capture), {"main": 10, "(sleep)": 30})
        self.assertSameInEveryMode("dump", ELF, capture)

    def test_capture_may_begin_at_any_byte(self):
        stream = (sample(self.main) + stamp(300)) * 20
        for cut in range(1, 5):
            with self.subTest(cut=cut):
                self.assertEqual(self.shares(self.capture(stream[cut:])), {"main": 19})

    def test_frames_and_their_id_are_detected(self):
        first, second = framed(5, sample(self.main) * 70), framed(9, SLEEP * 7)
        capture = self.capture(b"\xff\xff\xff\x7f", first, second)
        self.assertEqual(self.shares(capture), {"main": 70})
        self.assertEqual(self.shares(capture, "--trace-option=id=9"), {"(sleep)": 7})
        self.assertEqual(self.shares(self.capture(first)), {"main": 70})

    def handlers(self, *arguments):
        rows = self.table("calls", "--trace-format=swo", *arguments)
        return [(row["name"], int(row["depth"]), row["cycles"]) for row in rows]

    def test_timestamp_dates_the_packets_before_it(self):
        capture = self.capture(
            exception("enter", 20) + stamp(1000),
            exception("enter", SYSTICK) + stamp(5),
            exception("exit", SYSTICK) + exception("resume", 20) + stamp(200),
            exception("resume", 0) + stamp(30),  # the exit is missing
        )
        # A handler is not charged with those that interrupt it.
        (outer, top, cycles), inner = self.handlers(capture)
        self.assertEqual((outer, cycles, inner), ("IRQ 4", "35", ("SysTick", top + 1, "200")))
        options = ["--trace-option=prescaler=4", "--trace-option=clock=8000000"]
        last = self.events(capture, *options)[-1]
        self.assertEqual((last["cycle"], last["time"]), ("4940", "617500"))

    def test_samples_tell_the_time_without_timestamps(self):
        capture = self.capture(exception("enter", 16), SLEEP * 3, exception("exit", 16))
        self.assertEqual(self.handlers(capture, "--trace-option=period=64")[0][2], "192")
        self.assertRefused("needs period", "info", capture, "--trace-option=clock=1000")

    def test_profile_is_of_samples_or_of_exceptions(self):
        handler = exception("enter", 16) + stamp(100) + exception("exit", 16) + stamp(10)
        capture = self.capture((sample(self.main) + handler) * 5)
        self.assertEqual(self.shares(capture), {"main": 5})
        rows = self.table("top", capture, "--trace-option=event=exceptions")
        self.assertEqual(
            [(r["name"], r["calls"], r["self_cycles"]) for r in rows], [("IRQ 0", "5", "50")]
        )
        self.assertRefused("'samples' or 'exceptions'", "top", capture, "--trace-option=event=x")
        late = self.capture(handler * 120_000, sample(self.main))
        self.assertIn("event=samples", self.messages("top", late))
        self.assertEqual(self.shares(late, "--trace-option=event=samples"), {"main": 1})

    def test_exceptions_give_neither_coverage_nor_ipc(self):
        capture = self.capture(
            (exception("enter", PENDSV) + stamp(9) + exception("exit", PENDSV) + stamp(6)) * 5
        )
        self.assertRefused("no coverage", "export", "-f", "lcov", ELF, capture)
        ranking = self.output("top", ELF, capture)
        self.assertIn("5 calls in 30 cycles\n", ranking)
        self.assertNotIn("IPC", ranking)

    def test_handler_comes_from_the_vector_table(self):
        dumped = self.scratch / "flash.bin"
        subprocess.run(["llvm-objcopy", "-O", "binary", ELF, dumped], check=True)
        (handler,) = struct.unpack_from("<I", dumped.read_bytes(), 4 * PENDSV)
        capture = self.capture(exception("enter", PENDSV), exception("enter", 500))
        entries = [row for row in self.events(ELF, capture) if row["kind"] == "entry"]
        self.assertEqual([row["pc"] for row in entries], [hex(handler - 1), ""])
        self.assertEqual(entries[1]["function"], "IRQ 484")

    def test_overflow_is_a_gap_on_one_timeline(self):
        whole = exception("enter", 16) + stamp(100) + exception("exit", 16) + stamp(10)
        broken = exception("enter", 16) + stamp(100) + OVERFLOW + exception("exit", 16) + stamp(900)
        capture = self.capture((whole + broken) * 3, whole)
        self.assertEqual(self.json("info", capture)["gaps"], 3)
        self.assertIn("3 overflows", self.messages("info", capture))
        self.assertRegex(self.output("times", capture), r"\n +4 +10 +10 +10 +10 +IRQ 0")
        self.assertIn("gaps", self.messages("times", capture, "--max=IRQ 0=500", status=1))
        self.tracegloss("times", self.capture(whole * 8), "--max=IRQ 0=500")
        capture = self.capture((whole + broken) * 3, whole)
        edges = json.loads(self.output("export", "-f", "chrome", capture))["traceEvents"]
        lanes = [edge["args"]["name"] for edge in edges if edge["name"] == "thread_name"]
        self.assertCountEqual(
            lanes, ["hart 0", "[trap] IRQ 0 (IRQ 0 16)", "[task] thread mode", "[gaps]"]
        )
        self.assertEqual(sum(edge["name"] == "(gap)" and edge["ph"] == "B" for edge in edges), 3)

    def test_bytes_that_are_no_packet(self):
        capture = self.capture(sample(self.main) * 40, b"\x04\xf4\x04", sample(self.main) * 40)
        self.assertEqual(self.shares(capture), {"main": 80})
        self.assertIn("1 run of bytes that are no packet", self.messages("top", ELF, capture))
        self.assertEqual(self.json("info", capture)["gaps"], 1)

    def test_other_packets_are_passed_over(self):
        others = b"\x05\x21" + b"\x94\x81\x82\x03" + b"\xb4\x81\x82\x83\x84\x85\x06" + b"\x8c\x01"
        capture = self.capture((sample(self.main) + others + bytes(40) + SYNC) * 9)
        self.assertEqual([row["kind"] for row in self.events(capture)], ["sample"] * 9)

    def test_ports(self):
        word = source(0, int.from_bytes(b" ok\n", "little"), 4, False)
        capture = self.capture(
            text(0, "größe"),
            text(1, "other\r\n"),
            word,
            b"\x18",
            text(1, "page"),
            SYNC,
            text(0, "."),
        )
        self.assertEqual(
            self.output("dump", "--port=0", "--trace-format=swo", capture), "größe ok\n."
        )
        lines = [(row["address"], row["text"]) for row in self.events(capture) if row["text"]]
        self.assertEqual(
            lines, [("0x1", "other"), ("0x0", "größe ok"), ("0x0", "."), ("0x21", "page")]
        )
        self.assertRefused("has no ports", "dump", "--port=0", ROOT / "examples/demo/spike.log.zst")

    def test_watched_variable(self):
        name, address = min(symbols("BD").items(), key=lambda item: item[0].startswith("_"))
        capture = self.capture(
            SLEEP * 9,
            source(10, self.main & ~1, 4) + source(19, 7, 4),
            source(11, address & 0xFFFF, 2) + source(18, 7, 1),
            source(10, self.main & ~1, 4) + OVERFLOW + source(19, 8, 4),
        )
        rows = self.events(ELF, capture, f"--trace-option=watch1={name}")[9:]
        self.assertEqual(
            [(row["kind"], row["function"], row["address"], row["value"]) for row in rows],
            [
                ("store", "main", hex(address), "0x7"),
                ("load", "", hex(address), "0x7"),
                ("message", "main", "", ""),
                ("gap", "", "", ""),
                ("store", "", hex(address), "0x8"),
            ],
        )
        self.assertIn("watch1=VARIABLE", self.messages("mem", ELF, capture))

    def test_another_program_is_refused(self):
        capture = self.capture(sample(0x10000000) * 50)
        self.assertRefused("does not fit", "top", ELF, capture)
        self.assertRefused("no Arm program", "top", ROOT / "examples/demo/demo.elf", capture)

    def test_noise_is_no_capture(self):
        noise = self.capture(random.Random(1).randbytes(200_000))
        self.assertRefused("not a trace in any known format", "info", noise)
        self.cap()
        for command in ["top", "calls", "dump", "mem"]:
            self.tracegloss(command, ELF, noise, "--trace-format=swo", "--force")


@needs_corpus
class Corpus(Capture):
    def rows(self):
        with open(CORPUS / "swo/facts.tsv") as facts:
            rows = list(csv.DictReader(facts, delimiter="\t"))
        self.assertEqual(len(rows), 6)
        for row in rows:
            elf = CORPUS / "programs/demo" / row["elf"]
            yield row, [*([elf] if elf.exists() else []), CORPUS / "swo" / row["file"]]

    def test_facts(self):
        for row, files in self.rows():
            events = self.events(*files)
            kinds = [event["kind"] for event in events]
            pcs = [event["pc"] for event in events if event["kind"] == "sample"]
            watched = [event for event in events if event["text"].startswith("comparator")]
            found = {
                "instructions": len(pcs),
                "samples": len(pcs),
                "first_pc": pcs[0],
                "last_pc": pcs[-1],
                "sha256": hashlib.sha256("".join(f"{pc[2:]}\n" for pc in pcs).encode()).hexdigest(),
                "gaps": kinds.count("gap"),
                "overflows": sum(event["text"] == "overflow" for event in events),
                "exception_entries": kinds.count("entry"),
                "port_writes": kinds.count("port_write"),
                "data_packets": sum(
                    bool(event["pc"]) + bool(event["value"]) + ("ending in" in event["text"])
                    for event in watched
                ),
                "time": events[-1]["cycle"] or "-",
            }
            self.assertEqual(
                {key: str(found[key]) for key in found}, {key: row[key] for key in found}
            )

    def test_packets_are_orbuculums(self):
        for row, files in self.rows():
            expected = CORPUS / "swo/expected" / (row["file"].replace("/", "_") + ".events")
            packets = [line.split() for line in expected.read_text().splitlines()]
            events = self.events(*files)
            self.assertEqual(
                [
                    (e["address"], e["size"], e["value"])
                    for e in events
                    if e["kind"] == "port_write"
                ],
                [(hex(int(p[1])), p[2], f"0x{p[3]}") for p in packets if p[0] == "port"],
            )
            self.assertEqual(
                [int(event["value"], 16) for event in events if event["kind"] == "trap"],
                [int(p[1]) for p in packets if p[0] == "exception" and p[2] == "1"],
            )
            self.assertEqual(
                [event["value"] for event in events if event["kind"] == "store"],
                [f"0x{p[3]}" for p in packets if p[0] == "value"],
            )

    def test_command_chooses_between_etm_and_itm(self):
        framed, bare = (CORPUS / f"swo/public/stm32f105.{ending}" for ending in ("swo", "itm"))
        for command in ["dump", "--port=0"], ["mem", "--trace-option=watch1=0x20000000"]:
            self.assertEqual(self.output(*command, framed), self.output(*command, bare))
        self.assertRefused("'etm'", "top", framed)

    def test_bare_captures_are_detected(self):
        for capture in (CORPUS / "swo").rglob("*.itm"):
            self.assertEqual(self.json("info", capture)["format"], "swo")
