"""Lines that a pattern describes, and the pattern that a refusal proposes."""

import hashlib
import random
import re
import shlex

from profiles import ProfileScenario, read_tsv
from support import CORPUS, ROOT, needs_corpus, read

DEMO = ROOT / "examples/demo"
LBU, SH = 0x0015C503, 0x00A59123  # lbu a0, 1(a1); sh a0, 2(a1)
CALLS = {"main": 1, "fib": 465, "less_than": 780, "crc_byte": 256}


def patterns(*sources):
    return [f"--trace-option=pattern={source}" for source in sources]


class Described(ProfileScenario):
    def events(self, text, sources, *keys):
        rows = self.table("dump", self.write("run.log", text), *patterns(*sources))
        return [tuple(row[key] for key in keys) for row in rows if row["kind"] != "text"]

    def proposed(self, *arguments):
        """The arguments of the command that the refusal gives."""
        message = self.messages(*arguments, status=2)
        self.assertIn("try: tracegloss ", message)
        return shlex.split(message.partition("try: tracegloss ")[2])


class Patterns(Described):
    def test_fields_of_any_width_and_padding(self):
        chance = random.Random(1)
        rows = [
            (chance.randrange(3), 7 * n, chance.getrandbits(chance.randrange(1, 65)))
            for n in range(2000)
        ]
        forms = "{:x}", "0x{:x}", "{:016X}", "{:20x}"
        text = "".join(
            f"[{cycle:{chance.randrange(1, 9)}}]\thart{hart}  pc={chance.choice(forms).format(pc)}"
            + chance.choice(["\n", " and more\n", " \r\n"])
            for hart, cycle, pc in rows
        )
        source = "[{cycle:d}] hart{hart:d} pc={pc} {*}"
        self.assertEqual(
            self.events(text, [source], "hart", "cycle", "pc"),
            [(str(hart), str(cycle), hex(pc)) for hart, cycle, pc in rows],
        )
        self.assertSameInEveryMode("dump", "run.log", *patterns(source))

    def test_skipped_words_braces_and_other_bases(self):
        text = "{a} M,4096,skip me;1 x\n{b} U,4100,;0 y\n{c} U,4104,;1\n"
        source = "{{{*}}} {*},{pc:d},{*};{valid:b} {*}"
        self.assertEqual(self.events(text, [source], "pc"), [("0x1000",), ("0x1008",)])

    def test_the_opcode_tells_a_load_from_a_store(self):
        text = (
            f"100 {LBU:08x} 10 56 209 xx\n104 {SH:08x} 0 0 20a 1234abcd\n108 00000013 0 0 ff ff\n"
        )
        source = "{pc} {opcode} {rd:d} {rd_value} {address} {value}"
        events = self.events(text, [source], "kind", "register", "address", "size", "value")
        self.assertEqual(
            [event for event in events if event[0] != "instruction"],
            [
                ("register_write", "a0", "", "4", "0x56"),
                ("load", "", "0x209", "1", "0x56"),
                ("store", "", "0x20a", "2", "0xabcd"),
            ],
        )

    def test_a_line_without_a_pc_adds_to_the_instruction_before(self):
        text = f"I 100 {LBU:08x}\n  a0 <= 56\nI 104 {SH:08x}\n  [20a] <= abcd\nI 108 00000013\n"
        sources = "I {pc} {opcode}", "[{store}] <= {value}", "{rd:name} <= {rd_value}"
        self.assertEqual(
            [event for event in self.events(text, sources, "kind", "pc", "value") if event[2]],
            [("register_write", "0x100", "0x56"), ("store", "0x104", "0xabcd")],
        )
        self.assertSameInEveryMode("dump", "run.log", *patterns(*sources))

    def test_a_log_may_describe_itself(self):
        head = "# tracegloss pattern={time:d} ns {pc}\n# tracegloss skip=note: {*}\n"
        log = self.write("run.log", head + "1.5 ns 100\nnote: hello\n3.0 ns 104\n")
        rows = [row for row in self.table("dump", log, "--strict") if row["pc"]]
        self.assertEqual(
            [(row["time"], row["pc"]) for row in rows], [("1500", "0x100"), ("3000", "0x104")]
        )

    def test_other_lines_are_counted(self):
        log = self.write("run.log", "pc=100\nhello\npc=104\npc=xxx\n")
        self.assertIn("run.log:2: ", self.messages("top", log, *patterns("pc={pc}")))
        self.assertEqual(self.json("info", log, *patterns("pc={pc}"))["skipped_lines"], 2)

    def test_lines_that_end_in_cr_alone_are_refused(self):
        log = self.write("run.log", "100 a\r104 b\r108 c\r")
        self.assertRefused("CR alone", "top", log, *patterns("{pc} {*}"))

    def test_a_cut_number_is_not_read(self):
        self.assertEqual(
            self.events("pc=1000\npc=1004\npc=10", ["pc={pc}"], "pc"), [("0x1000",), ("0x1004",)]
        )

    def test_a_bad_pattern_points_at_its_column(self):
        log = self.write("run.log", "1 100\n2 104\n")
        for source, message in [
            ("{cycle:d} {opcod}", "column 11: there is no field 'opcod'; did you mean 'opcode'"),
            ("{cycle:d} {pc", "column 11: this '{' is not closed"),
            ("{pc} }", "column 6: this '}' closes nothing"),
            ("{cycle:q} {pc}", "column 1: a field is hex"),
            ("{pc} {pc}", "column 6: {pc} is there twice"),
            ("{cycle}{pc}", "column 8: two fields need"),
            ("{pc}a", "column 5: 'a' would be read as a part"),
            ("{pc} " + "x" * 1000, "column 1001: the pattern is longer than the limit"),
            ("{cycle:d} {*}", "has no {pc}"),
            (
                "{cycle:d}: {pc}",
                "run.log:1: no line fits the pattern. This one has ' 100' at column 2",
            ),
        ]:
            with self.subTest(source=source[:20]):
                self.assertRefused(re.escape(message), "top", log, *patterns(source))


class Proposals(Described):
    def test_the_proposed_command_reads_the_log(self):
        commits = re.findall(
            r"core +0: 3 0x(8\w+) \(0x(\w+)\)(?: x(\d+) +0x(\w+))?",
            read(DEMO / "spike.log.zst").decode(),
        )
        for layout, fields in [
            (
                "{cycle:8} | {pc} | {word} | x{rd}={value}",
                ["cycle:d", "opcode", "rd:d", "rd_value"],
            ),
            ("@{cycle}0ns RETIRE insn={word} it's pc=0x{pc}", ["time:d", "opcode"]),
            ("PC=0x{pc} INST=0x{word} cycle={cycle}", ["cycle:d", "opcode"]),
            ("{value};{pc};{cycle}", ["cycle:d"]),
        ]:
            lines = [
                layout.format(cycle=3 * n + 1, pc=pc, word=word, rd=rd or 0, value=value or 0)
                for n, (pc, word, rd, value) in enumerate(commits)
            ]
            log = self.write("my run.log", "\n".join(["Simulation begins", *lines, ""]))
            with self.subTest(layout=layout):
                command = self.proposed("top", DEMO / "demo.elf", log)
                for field in fields:
                    self.assertIn(f"{{{field}}}", command[-1])
                self.assertHas(self.column("calls", *command[1:]), CALLS)

    def test_other_text_gets_no_proposal(self):
        log = self.write("notes.txt", "".join(f"item {n} costs {n * 37:x}\n" for n in range(200)))
        self.assertNotIn("try:", self.messages("top", DEMO / "demo.elf", log, status=2))


@needs_corpus
class Corpus(Described):
    FOLDER, ELF = CORPUS / "other-cores", CORPUS / "programs/demo/demo-rv32.elf"
    DISPLAY = (
        "{cycle:d} {pc} {opcode} {rd:d} {rd_value} {read_mask} {write_mask} {address} {read_data}"
        " {value} {trap} {interrupt}"
    )

    def check(self, name, *run):
        fact = next(row for row in read_tsv(self.FOLDER / "facts.tsv") if row["file"] == name)
        events = self.table("dump", *run)
        pcs = "".join(f"{event['pc'][2:]}\n" for event in events if event["kind"] == "instruction")
        self.assertEqual(hashlib.sha256(pcs.encode()).hexdigest(), fact["pc_sha256"])
        for kind in ("load", "store") if fact["loads"] != "-" else ():
            self.assertEqual(sum(event["kind"] == kind for event in events), int(fact[f"{kind}s"]))
        truth = read_tsv(CORPUS / "programs/demo/truth.tsv")
        self.assertHas(
            self.column("calls", *run), {row["function"]: int(row["calls"]) for row in truth}
        )
        self.tracegloss("diff", CORPUS / "spike/demo-rv32.both.log.zst", *run)

    def test_described_by_hand(self):
        for name, source in [
            ("demo-rv32.display.log.zst", self.DISPLAY),
            ("demo-rv32.neorv32.log.zst", "{*} {cycle:d} {pc} {opcode} {*} {assembly}"),
        ]:
            with self.subTest(file=name):
                self.check(name, self.ELF, self.FOLDER / name, *patterns(source))

    def test_as_proposed(self):
        for name in "demo-rv32.display.log.zst", "demo-rv32.neorv32.log.zst":
            with self.subTest(file=name):
                self.check(name, *self.proposed("top", self.ELF, self.FOLDER / name)[1:])
