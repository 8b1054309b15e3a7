"""N-Trace and E-Trace: captures that are encoded from a simulator's run, or message by message."""

import csv
import io
import itertools
import json
import random
import re

from chip_support import (
    ELF,
    LOG,
    ChipScenario,
    ETrace,
    Kind,
    NTrace,
    Step,
    demo_steps,
    options,
    retired,
    step_of,
)
from firmware import FIRMWARE, FirmwareScenario, figures, functions

OVERFLOW = {NTrace: NTrace().message(8, [(0, 4)], 0), ETrace: ETrace().support(2)}


def whole(encoder):
    return list(encoder.encode(demo_steps()))


class Modes(ChipScenario):
    def assertDecodes(self, encoder, **settings):
        with self.subTest(encoder):
            arguments = [ELF, self.capture(whole(encoder)), "--strict", *options(**settings)]
            self.assertSameFlow(self.flows(*arguments)[encoder.source], retired(demo_steps()))

    def test_ntrace(self):
        self.assertDecodes(NTrace())
        self.assertDecodes(NTrace(history=False, sync_period=5))
        self.assertDecodes(NTrace(call_depth=4))
        self.assertDecodes(NTrace(sifive=True, sync_period=1))
        self.assertDecodes(NTrace(source=300, source_bits=11), source_bits=11)

    def test_etrace(self):
        self.assertDecodes(ETrace(sync_period=3))
        self.assertDecodes(ETrace(full_addresses=True, lsb=0), lsb=0)
        self.assertDecodes(ETrace(40, context_bits=9), address_bits=40, context_bits=9)
        self.assertDecodes(ETrace(framing="encapsulation", source=5, source_bits=3), source_bits=3)
        self.assertDecodes(ETrace(framing="esp32"))

    def test_views_agree_with_the_simulators_log(self):
        def calls(trace):
            rows = csv.DictReader(io.StringIO(self.output("top", "-f", "csv", ELF, trace)))
            return {row["name"]: row["calls"] for row in rows if row["file"].endswith(".c")}

        for encoder in NTrace(call_depth=8), ETrace():
            with self.subTest(encoder):
                capture = self.capture(whole(encoder))
                self.assertIn("are equal", self.output("diff", "--pc-only", ELF, LOG, capture))
                self.assertEqual(calls(capture), calls(LOG))
                self.assertEqual(calls(capture)["fib"], "465")
                self.assertSameInEveryMode("top", ELF, capture)
                piped = self.output("top", "-f", "csv", ELF, "-", input=capture.read_bytes())
                self.assertEqual(piped, self.output("top", "-f", "csv", ELF, capture))

    def test_short_captures_are_not_taken_for_another_format(self):
        for start in range(0, 40000, 4000):
            for name, encoder in (
                ("ntrace", NTrace()),
                ("etrace", ETrace()),
                ("etrace", ETrace(framing="encapsulation")),
                ("etrace", ETrace(framing="esp32")),
            ):
                capture = self.capture(encoder.encode(demo_steps()[start : start + 600]))
                self.assertEqual(self.info(ELF, capture)["format"], name, (start, encoder))

    def test_other_files_are_not_taken_for_captures(self):
        words = "Dear reader, this is a letter of some length.\n" * 300
        for name, contents in {
            "UTF-16": words.encode("utf-16"),
            "Cyrillic UTF-16": ("\u0416\u0443\u0440\u043d\u0430\u043b 1\n" * 900).encode("utf-16"),
            "bells": words.replace(" ", "\a").encode(),
            "long records": (b"\x5e\x01" + bytes(range(29))) * 200,
        }.items():
            with self.subTest(name):
                message = self.messages("top", self.write("file", contents), status=2)
                self.assertNotRegex(message, "'[ne]trace'")

    def test_sources_are_harts(self):
        runs = {1: demo_steps()[:3000], 2: demo_steps()[20000:24000]}
        for make in NTrace, lambda **more: ETrace(framing="encapsulation", **more):
            streams = [make(source=n, source_bits=2).encode(run) for n, run in runs.items()]
            capture = self.capture(itertools.chain(*itertools.zip_longest(*streams, fillvalue=b"")))
            flows = self.flows(ELF, capture, *options(source_bits=2))
            self.assertEqual(flows, {hart: retired(run) for hart, run in runs.items()})

    def test_timestamps(self):
        """The encoders' clock counts bytes of code, and wraps in E-Trace's two bytes."""
        end = 3 * sum(step.size for step in demo_steps()[:-1])
        for encoder in (
            NTrace(ticks_per_byte=3),
            NTrace(ticks_per_byte=3, sifive=True),
            ETrace(ticks_per_byte=3, framing="encapsulation"),
        ):
            with self.subTest(encoder):
                rows = self.output("dump", "-f", "csv", ELF, self.capture(whole(encoder)))
                times = [
                    int(row["time"]) for row in csv.DictReader(io.StringIO(rows)) if row["time"]
                ]
                self.assertTrue(times == sorted(times))
                self.assertEqual(times[-1], end)


class Losses(ChipScenario):
    def test_a_wrapped_buffer_gives_the_end_of_the_run(self):
        for encoder in NTrace(), ETrace(), ETrace(framing="encapsulation"), ETrace(framing="esp32"):
            data = b"".join(whole(encoder))
            for length in range(2000, 2004):
                with self.subTest(encoder, length=length):
                    flow = self.flows(ELF, self.capture([data[-length:]]))[0]
                    self.assertGreater(len(flow), 1000)
                    self.assertSameFlow(flow, retired(demo_steps())[-len(flow) :])

    def test_a_full_buffer_gives_the_start_of_the_run(self):
        for encoder in NTrace(), ETrace():
            data = b"".join(whole(encoder))
            for length in range(1000, 1004):
                flow = self.flows(ELF, self.capture([data[:length]]))[0]
                self.assertGreater(len(flow), 1000)
                self.assertSameFlow(flow, retired(demo_steps())[: len(flow)])

    def assertHasOneGap(self, capture):
        flow, run = self.flows(ELF, capture)[0], retired(demo_steps())
        before, after = flow[: flow.index("gap")], flow[flow.index("gap") + 1 :]
        self.assertSameFlow(before, run[: len(before)])
        self.assertSameFlow(after, run[-len(after) :])
        self.assertIn(len(before) + len(after), range(len(run) * 9 // 10, len(run)))

    def test_an_overflow_is_a_gap_in_every_view(self):
        for protocol, overflow in OVERFLOW.items():
            with self.subTest(protocol):
                messages = whole(protocol())
                capture = self.capture([*messages[:900], overflow, *messages[930:]])
                self.assertHasOneGap(capture)
                self.assertEqual(self.info(ELF, capture)["gaps"], 1)
                self.assertIn("lower bound", self.messages("export", "-f", "lcov", ELF, capture))
                self.assertIn("gap", self.output("export", "-f", "chrome", ELF, capture))
                data = self.output("report", ELF, capture).partition('id="data">')[2]
                marks = json.loads(data.removesuffix("</script>\n"))["timeline"]["gaps"]
                self.assertEqual(marks, [self.flows(ELF, capture)[0].index("gap")])

    def test_gaps_make_no_tasks(self):
        messages = whole(NTrace())
        clean = self.write("clean", b"".join(messages))
        messages[149::150] = [message + OVERFLOW[NTrace] for message in messages[149::150]]
        capture = self.capture(messages)
        self.assertRegex(self.output("dump", ELF, capture), r"gap overflow\n.* trap_entry ")
        for command, pattern in (
            (["top", "--by", "task"], r"%  (\S+)"),
            (["export", "-f", "chrome"], r'"thread_name".*"name": ?"([^[].*?)"'),
        ):
            ours, names = (
                sorted(re.findall(pattern, self.output(*command, ELF, each)))
                for each in (capture, clean)
            )
            self.assertTrue(names)
            self.assertEqual(ours, names)
        self.assertNotIn("hart 0", self.output("calls", "--depth", "1", ELF, capture))
        data = self.output("report", ELF, capture).partition('id="data">')[2]
        self.assertNotIn("#2", data)

    def test_damage_is_a_gap_and_is_named_by_its_offset(self):
        for protocol, damage in (NTrace, b"\x10\x02\x03"), (ETrace, b"\x05"):
            with self.subTest(protocol):
                messages = whole(protocol())
                before = b"".join(messages[:900])
                capture = self.capture([before, damage, *messages[901:]])
                self.assertHasOneGap(capture)
                self.assertIn(f"byte {len(before)}: ", self.messages("top", ELF, capture))

    def test_an_esp32_counts_its_packets(self):
        messages = whole(ETrace(framing="esp32"))
        self.assertHasOneGap(self.capture(messages[:900] + messages[901:]))


class Refusals(ChipScenario):
    def test_settings_that_fit_are_proposed(self):
        for encoder in (
            NTrace(source_bits=1),
            NTrace(source=3, source_bits=4, history=False),
            ETrace(lsb=0),
            ETrace(context_bits=32),
            ETrace(framing="encapsulation", source=1, source_bits=8, ticks_per_byte=1),
        ):
            with self.subTest(encoder):
                capture = self.capture(whole(encoder))
                flow = self.flows(ELF, capture, *self.proposal(ELF, capture))[encoder.source]
                self.assertSameFlow(flow, retired(demo_steps()))
                self.assertIn(
                    "other settings fit", self.messages("info", ELF, capture, status=None)
                )

    def test_another_program(self):
        for encoder in NTrace(), ETrace():
            capture = self.capture(whole(encoder))
            self.assertRefused(r"byte \d+: .*does not fit", "top", FIRMWARE / "rv32.elf", capture)
            self.assertIs(self.info(FIRMWARE / "rv32.elf", capture)["elf_fits"], False)
            self.assertIs(self.info(ELF, capture)["elf_fits"], True)
            self.assertRefused("is RISC-V's", "top", FIRMWARE / "cortex-m.elf", capture)
            self.assertRefused("give the program's ELF file", "top", capture)

    def test_modes_that_are_not_decoded_are_named(self):
        packets = whole(ETrace())
        modes = {0: "implicit return", 1: "implicit exception", 3: "jump target", 4: "branch pred"}
        for bit, name in modes.items():
            capture = self.capture([ETrace().support(0, 1 << bit), *packets[1:]])
            self.assertRefused(f"byte 0: .*'{name}.*does not decode", "top", ELF, capture)
        for messages, other, name in (
            (packets, ETrace().packet((0, 2), (5, 32)), "format 0"),
            (whole(NTrace()), NTrace().message(27, [(12, 4)], 1), "vendor's"),
        ):
            often = [message + other * (n % 100 == 99) for n, message in enumerate(messages)]
            self.assertRefused(f"{name}.*does not decode", "top", ELF, self.capture(often))
            once = self.capture([*messages[:900], other, *messages[900:]])  # as damage can spell
            self.assertRegex(self.messages("top", ELF, once), f"warning: .*{name}")

    def test_values_of_settings(self):
        capture = self.capture(whole(ETrace()))
        self.assertRefused("from 0 to 2, not '3'", "top", ELF, capture, *options(lsb=3))
        self.assertRefused("encapsulation or esp32", "top", ELF, capture, *options(framing="x"))


BASE = 0x80000000


class Messages(ChipScenario, FirmwareScenario):
    """Small programs without compressed instructions, so that the Nth is at BASE + 4 N."""

    def program(self, text):
        return self.assemble("rv32", ".option norvc\nfunction reset\n" + text.replace(";", "\n"))

    def ntrace(self, *messages, at=0):
        start = 9, [(3, 4)], 0, BASE // 2 + 2 * at
        capture = self.capture(NTrace().message(*each) for each in (start, *messages))
        return capture, "--trace-format", "ntrace"

    def assertRuns(self, expected, *arguments):
        flow = self.flows(*arguments)[0]
        self.assertEqual([pc if isinstance(pc, str) else (pc - BASE) // 4 for pc in flow], expected)

    def test_repeats(self):
        elf = self.program("1: nop; bnez a0, 1b; 2: beqz a1, 1b; nop")
        stop = 33, [(0, 4), (0, 2)]
        branches = (3, [], 4), (30, [], 2), (*stop, 8)
        self.assertRuns([0, 1] * 4 + [2, 3], elf, *self.ntrace(*branches))
        history = (27, [(2, 4)], 0b101, 2), (*stop, 14)
        self.assertRuns([0, 1, 2] * 2 + [0], elf, *self.ntrace(*history))
        sifive = (27, [(9, 4)], 2), (27, [(8, 4)], 2), (*stop, 16)
        self.assertRuns([0, 1] * 3 + [2, 3], elf, *self.ntrace(*sifive))

    def test_a_last_count_reaches_a_branch_but_does_not_pass_it(self):
        elf = self.program("nop; bnez a0, 1f; nop; 1: nop")
        for halfwords, expected in (2, [0]), (4, [0, 1]), (8, [0, 1]):
            self.assertRuns(expected, elf, *self.ntrace((27, [(0, 4)], halfwords)))

    def test_a_jump_whose_target_the_code_tells(self):
        elf = self.program("auipc t1, 0; jr 12(t1); nop; nop; nop")
        self.assertRuns([0, 1, 3], elf, *self.ntrace((33, [(0, 4), (0, 2)], 6)))

    def test_a_sleep_that_ends_without_an_interrupt_gets_the_time(self):
        elf = self.program("j 1f; 1: wfi; nop; jal work; nop; function work; nop; nop; nop; nop")
        messages = (9, [(3, 4)], 0, BASE // 2, 0), (33, [(0, 4), (0, 2)], 16, 8000)
        capture = self.capture(NTrace().message(*each) for each in messages)
        arguments = elf, capture, "--trace-format=ntrace", *options(timestamps="difference")
        self.assertRegex(self.output("top", *arguments), r" 8000 +100.0%  \(sleep\)")

    def test_a_program_that_was_moved(self):
        source, elf = self.write("p.S", ".globl _start\n_start: nop; nop; nop"), self.scratch / "p"
        flags = "--target=riscv32", "-march=rv32i", "-nostdlib", "-fuse-ld=lld", "-Wl,-pie"
        self.call("clang", *flags, source, "-o", elf)
        entry = int.from_bytes(elf.read_bytes()[24:28], "little") // 4
        capture = self.ntrace((33, [(0, 4), (0, 2)], 6), at=entry)
        self.assertRefused("FILE@0xBIAS", "top", elf, *capture)
        self.assertRuns([entry, entry + 1, entry + 2], f"{elf}@{BASE:#x}", *capture)

    def test_a_reset_and_a_pause(self):
        elf = self.program("nop; nop; nop; nop")
        stop, reset = (33, [(4, 4), (0, 2)], 2), (9, [(1, 4)], 0, BASE // 2)
        enabled = 9, [(5, 4)], 0, BASE // 2 + 4
        capture = self.ntrace(stop, enabled, stop, reset, stop)
        self.assertRuns([0, "gap", 2, "restart", 0], elf, *capture)

    def test_code_that_no_file_has_is_a_gap(self):
        elf = self.program("jalr a0; nop; nop")
        there = 4, [(0, 2)], 2, (BASE ^ 0x1000) // 2
        back = 4, [(0, 2)], 50, (0x1000 ^ BASE + 4) // 2
        capture = self.ntrace(there, back, (33, [(0, 4), (0, 2)], 4))
        self.assertRuns([0, "gap", 1, 2], elf, *capture)
        self.assertIn("goes to 0x1000", self.messages("top", elf, *capture))

    def test_etrace_cannot_count_the_turns_of_a_plain_loop(self):
        elf = self.program("1: nop; j 1b; function handler; nop; nop")
        loop = [Step(BASE, 4, Kind.PLAIN), Step(BASE + 4, 4, Kind.JUMP)]
        handler = [Step(BASE + at, 4, Kind.PLAIN) for at in (8, 12)]
        capture = self.capture(
            ETrace().encode([*loop * 9, Step(BASE, 0, Kind.INTERRUPT), *handler])
        )
        self.assertIn("does not count its turns", self.messages("top", elf, capture))

    def test_a_few_bytes_that_stand_for_too_much(self):
        elf = self.program("1: bnez a0, 1b; 2: j 2b")
        self.cap()
        for messages in (
            [(27, [(9, 4)], 1 << 50)],
            [(27, [(2, 4)], 0xFFFF, (1 << 64) - 1)],
            [(3, [], 2), (30, [], 1 << 40)],
            [(27, [(0, 4)], 1 << 59)] * 9,
            [(33, [(0, 4), (0, 2)], 1 << 57)],
        ):
            capture = self.ntrace(*messages)
            self.assertRefused("limit of .*max-instructions", "top", elf, *capture)
        self.assertRefused("more than 64 bits", "top", elf, *self.ntrace((27, [(9, 4)], 1 << 60)))
        capture = self.ntrace((33, [(0, 4), (0, 2)], 2_000_000), at=1)
        self.assertEqual(self.info(elf, *capture)["instructions"], 1_000_000)
        self.assertRefused("limit of 999 ", "top", elf, *capture, *options(max_instructions=999))

    def test_noise_ends_with_a_message(self):
        self.cap()
        noise = self.write("noise", random.Random(1).randbytes(200_000))
        for name in "ntrace", "etrace":
            self.assertRefused("noise: ", "top", ELF, noise, "--trace-format", name)


class Firmware(ChipScenario, FirmwareScenario):
    """Runs with interrupts and task switches, which QEMU records."""

    def captures(self, elf):
        trace, steps = self.log("rv32", elf), []
        for row in csv.DictReader(io.StringIO(self.output("dump", "-f", "csv", elf, trace))):
            if row["kind"] == "trap":
                kind = Kind.INTERRUPT if "interrupt" in row["flags"] else Kind.EXCEPTION
                steps.append(Step(int(row["pc"], 16), 0, kind, int(row["value"], 16)))
            elif row["kind"] == "instruction" and "unretired" not in row["flags"]:
                steps.append(step_of(int(row["pc"], 16), int(row["opcode"], 16), 32))
        steps = list(itertools.dropwhile(lambda step: step.pc < BASE, steps))
        for encoder in NTrace(), ETrace():
            yield self.capture(encoder.encode(steps))

    def test_times(self):
        elf = FIRMWARE / "rv32.elf"
        for capture in self.captures(elf):
            rows = self.times(elf, capture)
            self.assertEqual(figures(rows["function", "filter"], "calls min max"), [12, 41, 201])
            self.assertEqual(figures(rows["function", "compress"], "min max"), [1201, 1201])

    def test_crash(self):
        elf = self.variant("rv32", "-DBAD_POINTER")
        expected = self.crashes(elf, self.log("rv32", elf), status=None)[0]
        for capture in self.captures(elf):
            found = self.crashes(elf, capture, status=None)[0]
            self.assertEqual((found["pc"], functions(found)), (expected["pc"], functions(expected)))
