"""FAIL* traces: the reader, and the two old tools that print them."""

import gzip
import random

from fail_trace import (
    READ,
    WRITE,
    access,
    extension,
    framed,
    group,
    instruction,
    number,
    sized,
    unframed,
)
from support import CORPUS, DATA, TRACEGLOSS, Scenario, needs_corpus, read

PY = ("compat", "dump-trace.py")
CPP = ("compat", "dump-trace")

MESSAGES = [
    instruction(0x1000, 500),
    access(0x1000, WRITE, 0x2000, 4),
    instruction(0xFFFFFFFF81000000, 2),
    access(0xFFFFFFFF81000000, READ, 0x2002, 8, 3),
]
PY_LINES = [
    "IP 1000\n",
    "MEM W 2000 width 4 IP 1000 \n",
    "IP ffffffff81000000\n",
    "MEM R 2002 width 8 IP ffffffff81000000 \n",
]
CPP_LINES = [
    "IP 1000 t=500\n",
    "MEM W 2000 width 4 IP 1000 t=500\n",
    "IP ffffffff81000000 t=502\n",
    "MEM R 2002 width 8 IP ffffffff81000000 t=505\n",
]
EXTENDED = access(
    0x1000, READ, 0x2000, 4, None, extension(0xAB, [(17, 0x1_0000_0246, None), (0, 8, 9)], [1, 255])
)


class OldTools(Scenario):
    def test_every_layout_and_packing_prints_the_same(self):
        plain = framed(MESSAGES)
        files = {
            "plain": plain,
            "gzip": gzip.compress(plain),
            "members": gzip.compress(plain[:7]) + gzip.compress(plain[7:]),
            "unframed": unframed(MESSAGES),
        }
        for name, contents in files.items():
            with self.subTest(name):
                trace = self.write(name, contents)
                self.assertEqual(self.output(*PY, trace), "".join(PY_LINES))
                self.assertEqual(self.output(*CPP, trace), "".join(CPP_LINES))
                self.assertEqual(self.output(*PY, "-", input=contents), "".join(PY_LINES))

    def test_extended_info(self):
        trace = self.write("t.pb", framed([EXTENDED]))
        line = "MEM R 2000 width 4 IP 1000"
        self.assertEqual(
            self.output(*PY, trace),
            f"{line} DATA ab REG: 17 *100000246=0 REG: 0 *8=9 STACK: 1ff\n",
        )
        self.assertEqual(self.output(*CPP, trace), f"{line} t=0\n")
        self.assertEqual(
            self.output(*CPP, "--extended-trace", trace),
            f"{line} t=0 DATA ab REG 11 = 246 -> ?? REG 0 = 8 -> 9 STACK: 1 ff\n",
        )

    def test_statistics(self):
        self.assertEqual(
            self.output(*CPP, self.write("t.pb", framed(MESSAGES)), "-s"),
            "#instructions: 2\n#memLocations: 10\n#memR:         1\n#memR_bytes:   8\n"
            "#memW:         1\n#memW_bytes:   4\nduration:      6\n",
        )

    def test_fields_in_any_order_and_unknown_ones(self):
        unknown = [
            number(99, 1 << 63),
            sized(15, b"\x08\x01"),
            b"\x85\x01abcd",
            b"\x49abcdefgh",
            group(9, number(1, 7) + group(9, number(2, 7))),
            sized(2, b"a known number with another wire type"),
        ]
        chance = random.Random(4)
        messages, lines = [], []
        for _ in range(20000):
            ip, address = (chance.getrandbits(chance.randint(1, 64)) for _ in range(2))
            width, kind = chance.getrandbits(9), chance.choice([READ, WRITE])
            fields = [number(1, ip), number(2, address), number(3, width), number(4, kind)]
            if chance.random() < 0.5:
                fields += chance.sample(unknown, 2)
                chance.shuffle(fields)
                fields.insert(0, number(1, 0xBAD))  # the last copy wins
            messages.append(b"".join(fields))
            lines.append(f"MEM {' RW'[kind]} {address:x} width {width} IP {ip:x} \n")
        for layout in framed, unframed:
            trace = self.write("t.pb", layout(messages))
            self.assertSameLines(self.output(*PY, trace), "".join(lines))

    def test_a_repeated_extension_is_merged(self):
        both = extension(1, [(1, 2, 3)], [7]) + extension(2, [(4, 5, 6)])
        trace = self.write("t.pb", framed([access(1, READ, 2, 1, None, both)]))
        self.assertEqual(
            self.output(*PY, trace),
            "MEM R 2 width 1 IP 1 DATA 2 REG: 1 *2=3 REG: 4 *5=6 STACK: 7\n",
        )

    def test_time_runs_on_from_block_to_block(self):
        trace = self.write("t.pb", framed([instruction(1, 3)]) * 100000)
        expected = "".join(f"IP 1 t={3 * n}\n" for n in range(1, 100001))
        self.assertSameLines(self.output(*CPP, trace), expected)

    def test_usage_and_missing_files(self):
        self.assertRegex(self.output(*PY, status=255), "^Usage: .* tracefile.pb\n$")
        self.assertEqual(self.output(*PY, "none", status=255), "none: Could not open file.\n")
        self.assertRegex(self.output(*CPP, "--bad", "x", status=1), "^Usage: dump-trace")
        self.assertRegex(self.output(*CPP, "--help"), "--extended-trace")
        self.assertRegex(self.messages(*CPP, "none", status=255), "none: No such file")
        self.assertEqual(self.output(*PY, self.write("empty", b"")), "")

    def test_a_link_with_the_old_name(self):
        link = self.scratch / "dump-trace.py"
        link.symlink_to(TRACEGLOSS)
        trace = self.write("t.pb", framed(MESSAGES))
        self.assertEqual(self.output(trace, program=link), "".join(PY_LINES))

    def test_the_script_prints_a_record_that_is_cut_between_fields(self):
        whole = framed(MESSAGES[:1])
        cut = framed(MESSAGES[1:2])[: 4 + len(number(1, 0x1000))]
        done = self.tracegloss(*PY, self.write("t.pb", whole + cut))
        self.assertEqual(done.stdout, b"IP 1000\nIP 1000\n")
        self.assertRegex(done.stderr, rb"warning: .*t.pb: byte %d: .* cut short" % len(whole))
        done = self.tracegloss(*PY, self.write("t.pb", whole + cut[:-1]), status=1)
        self.assertEqual(done.stdout, b"IP 1000\n")


class BadInput(Scenario):
    def test_a_cut_at_any_byte_keeps_the_whole_records(self):
        messages = [*MESSAGES, EXTENDED]
        lines = [*CPP_LINES, "MEM R 2000 width 4 IP 1000 t=505\n"]
        for layout in framed, unframed:
            ends = [len(layout(messages[:count])) for count in range(len(messages) + 1)]
            for size in range(2, ends[-1]):
                with self.subTest(layout=layout.__name__, size=size):
                    done = self.tracegloss(*CPP, "-", input=layout(messages)[:size])
                    count = sum(end <= size for end in ends[1:])
                    self.assertEqual(done.stdout.decode(), "".join(lines[:count]))
                    warning = f"byte {ends[count]}: the file is cut short"
                    self.assertEqual(warning in done.stderr.decode(), size not in ends)

    def test_damage_gives_its_offset_and_keeps_what_came_before(self):
        self.cap()
        before = framed(MESSAGES)
        damaged = {
            "not a protobuf": [
                framed([b"\x08\x80"]),
                framed([b"\x08\x01\x07"]),
                framed([b"\x08\x01\x00\x00"]),
                framed([b"\x08" + b"\x80" * 10 + b"\x01"]),
                framed([b"\x08\x01\x2a\x05\x28"]),
                framed([b"\x08\x01" + sized(5, b"\x33\x08\x01")]),
                framed([b"\x08\x01\x4b\x54"]),
                framed([b"\x08\x01" + b"\x4b" * 100000]),
            ],
            "limit of 1 MB": [b"\xff\xff\xff\xff\x08\x01"],
            "no instruction address": [bytes(64)],
            "limit of 4096 bytes": [framed([access(1, READ, 0, 0xFFFFFFFF)])],
        }
        for reason, records in damaged.items():
            for record in records:
                with self.subTest(reason, record=record[:20]):
                    trace = self.write("t.pb", before + record + before)
                    message = f"t.pb: byte {len(before)}: .*{reason}"
                    done = self.tracegloss(*CPP, trace, status=1)
                    self.assertEqual(done.stdout.decode(), "".join(CPP_LINES))
                    self.assertRegex(done.stderr.decode(), message)
                    done = self.tracegloss("faults", trace, status=2)
                    self.assertIn(b"10 bytes of 8 bits over 6 ticks", done.stdout)
                    self.assertRegex(done.stderr.decode(), message)

    def test_damage_in_the_unframed_layout(self):
        before = unframed(MESSAGES)
        done = self.tracegloss(*PY, self.write("t.pb", before + b"\x13" + before), status=1)
        self.assertEqual(done.stdout.decode(), "".join(PY_LINES))
        self.assertRegex(done.stderr.decode(), f"byte {len(before)}: the record is damaged")

    def test_a_length_of_4_gb_is_refused_although_the_file_is_that_long(self):
        self.cap()
        trace = self.write("t.pb", framed(MESSAGES) + b"\xff\xff\xff\xf0")
        with trace.open("r+b") as file:
            file.truncate(5 << 30)
        done = self.tracegloss(*PY, trace, status=1)
        self.assertEqual(done.stdout.decode(), "".join(PY_LINES))
        self.assertRegex(done.stderr.decode(), "its length is beyond the limit")

    def test_a_cut_is_an_error_when_strict(self):
        trace = self.write("t.pb", framed(MESSAGES)[:-1])
        self.assertRegex(self.messages("faults", trace), "warning: .*cut short")
        self.assertRefused("cut short", "faults", "--strict", trace)


class Reader(Scenario):
    def test_blocks_and_threads_change_nothing(self):
        trace = DATA / "fail" / "crcsort32.gz.pb"
        self.assertSameInEveryMode("faults", "--intervals", "-f", "tsv", trace)
        trace = self.write("old.pb", unframed([*MESSAGES, EXTENDED] * 20))
        self.assertSameInEveryMode("faults", "--intervals", "-f", "tsv", trace)

    def test_a_byte_that_looks_like_a_carriage_return(self):
        trace = self.write("t.pb", framed([instruction(13), access(13, READ, 13, 1)]))
        self.assertIn("1 bytes of 8 bits", self.output("faults", trace))

    def test_a_wide_access_keeps_all_its_bytes(self):
        trace = self.write("t.pb", framed([instruction(1, 9), access(1, READ, 0x1010, 520, 2)]))
        self.assertIn("520 bytes of 8 bits over 3 ticks", self.output("faults", trace))

    def test_other_kinds_of_memory_count_for_no_byte_of_ram(self):
        for kind, size, warnings in (1, 2, 0), (2, 1, 1):
            records = [access(1, READ, 9, 1), access(1, READ, 2, 1) + number(7, kind)]
            trace = framed([instruction(1), *records] * 2)
            self.assertIn(f"({size} bytes of", self.output("faults", "-", input=trace))
            self.assertEqual(self.messages("faults", "-", input=trace).count("flash"), warnings)


@needs_corpus
class Corpus(Scenario):
    # The script ends these with a traceback.
    SCRIPT_FAILS = ("edge-cut-in-length", "edge-cut-in-record", "edge-cut.gz")

    def check(self, ending, *arguments):
        expected_files = sorted((CORPUS / "fail" / "expected").glob(f"*{ending}*"))
        self.assertGreaterEqual(len(expected_files), 7)
        for expected in expected_files:
            name = expected.name.split(ending)[0]
            if arguments == PY and name == "edge-stack":
                continue
            with self.subTest(name):
                (trace,) = (CORPUS / "fail").glob(f"**/{name}.pb")
                status = 1 if arguments == PY and name in self.SCRIPT_FAILS else 0
                done = self.tracegloss(*arguments, trace, status=status)
                self.assertSameLines(done.stdout, read(expected))
                self.assertEqual(b"cut short" in done.stderr, name.startswith("edge-cut"))

    def test_the_script(self):
        self.check(".py.out", *PY)

    def test_the_program(self):
        self.check(".cpp.out", *CPP)
        self.check(".cpp-ext.out", *CPP, "--extended-trace")
        self.check(".stats", *CPP, "--stats")

    def test_the_unframed_trace_equals_its_framed_twin(self):
        self.assertSameLines(
            self.tracegloss(*PY, CORPUS / "fail" / "v0-single-message.pb").stdout,
            read(CORPUS / "fail" / "expected" / "v0-equivalent.py.out"),
        )
