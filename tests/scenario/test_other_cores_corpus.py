"""Whole runs of Whisper, VeeR, NEMU, Sail, Renode and riscvOVPsim, against facts and Spike."""

import hashlib
import re

from profiles import ProfileScenario, read_tsv
from support import CORPUS, needs_corpus, read

LOGS = CORPUS / "other-cores"
PROGRAMS = CORPUS / "programs"
DEMO = PROGRAMS / "demo/demo-rv32.elf"

# By a part of the file's name. The first that fits counts.
FORMATS = {
    "whisper.csv": "whisper-csv",
    "renode-v": "renode-binary",
    **{name: name for name in ("whisper", "veer", "nemu", "sail", "renode", "ovpsim")},
    "neorv32": "lines",
    "display": "lines",
}
PATTERNS = {
    "neorv32": "{*} {cycle:d} {pc} {opcode} {*}",
    "display": "{cycle:d} {pc} {opcode} {rd:d} {rd_value} {read_mask} {write_mask} {address} "
    "{read_data} {value} {trap} {interrupt}",
}


def facts():
    return [row for row in read_tsv(LOGS / "facts.tsv") if "trace_port" not in row["file"]]


def arguments(fact):
    elves = [*LOGS.glob(fact["elf"]), *PROGRAMS.glob(f"*/{fact['elf']}")]
    patterns = [pattern for key, pattern in PATTERNS.items() if key in fact["file"]]
    return *elves, LOGS / fact["file"], *(f"--trace-option=pattern={each}" for each in patterns)


def whole_runs_of_demo():
    return [f for f in facts() if f["elf"].startswith("demo") and "first 5000" not in f["notes"]]


@needs_corpus
class Corpus(ProfileScenario):
    def check(self, fact):
        hart = re.search(r"hart (\d)", fact["notes"])
        events = self.table("dump", *arguments(fact), *([f"--hart={hart[1]}"] if hart else []))
        pcs = [event["pc"] for event in events if event["kind"] == "instruction"]
        kinds = "".join(event["kind"][0] for event in events if "register" not in event["kind"])
        found = {
            "instructions": str(len(pcs)),
            "first_pc": pcs[0],
            "last_pc": pcs[-1],
            "loads": str(kinds.replace("ls", "s").count("l")),  # there, an atomic is only a store
            "stores": str(kinds.count("s")),
            "pc_sha256": hashlib.sha256("".join(f"{pc[2:]}\n" for pc in pcs).encode()).hexdigest(),
        }
        self.assertHas(found, {key: fact[key] for key in found if fact[key] != "-"})

    def test_facts(self):
        self.assertEqual(len(facts()), 21)
        for fact in facts():
            with self.subTest(fact["file"]):
                self.check(fact)
                info = self.json("info", *arguments(fact))
                expected = next(name for key, name in FORMATS.items() if key in fact["file"])
                self.assertEqual((info["format"], info["skipped_lines"]), (expected, 0))

    def test_calls(self):
        truth = {r["function"]: int(r["calls"]) for r in read_tsv(PROGRAMS / "demo/truth.tsv")}
        for fact in whole_runs_of_demo():
            with self.subTest(fact["file"]):
                self.assertHas(self.column("calls", *arguments(fact)), truth)
                self.assertEqual(self.messages("top", *arguments(fact)), "")

    def test_calls_of_each_hart(self):
        run = PROGRAMS / "harts/harts-rv64.elf", LOGS / "harts-rv64.whisper.log.zst"
        for hart in 0, 1:
            rows = read_tsv(PROGRAMS / "harts/truth.tsv")
            truth = {row["function"]: int(row[f"hart{hart}"]) for row in rows}
            self.assertHas(self.column("calls", *run, f"--hart={hart}"), truth)

    def test_traps_of_sail(self):
        events = self.table("dump", LOGS / "public-pmp64-NA4-R.sail.log.zst")
        self.assertEqual(sum(event["kind"] == "trap" for event in events), 23)
        self.assertEqual(sum("unretired" in event["flags"] for event in events), 23 - 6)

    def test_each_run_equals_that_of_spike(self):
        for fact in whole_runs_of_demo():
            spike = CORPUS / "spike" / fact["elf"].replace(".elf", ".both.log.zst")
            if spike.exists():
                with self.subTest(fact["file"]):
                    report = self.json("diff", spike, *arguments(fact))
                    self.assertGreater(report["compared"], 40_000)
                    if re.search("whisper|veer|sail|ovpsim", fact["file"]):
                        self.assertGreater(report["compared_fields"]["register"], 20_000)

    def test_a_planted_value_is_found(self):
        spike = CORPUS / "spike/demo-rv32.both.log.zst"
        for name, right, index, field in [
            ("whisper.log", "800002e0 40a90933 r 12         00000003", 23476, "register"),
            ("whisper.log", "80000102     c006 m 8001ffa0   800002ea", 23481, "data"),
            ("whisper.csv", "800002e0,40a90933,x18=3", 23476, "register"),
            ("veer-el2.exec.log", "#23476 0 800002e0 40a90933  s2=00000003", 23476, "register"),
            ("veer-eh1.exec.log", "  s2=00000136", 302, "register"),  # a load's late result
        ]:
            with self.subTest(name, field=field):
                log = read(LOGS / f"demo-rv32.{name}").decode()
                planted = self.write("planted", log.replace(right, right[:-1] + "7", 1))
                found = self.json("diff", spike, planted, DEMO, status=1)["differences"][0]
                self.assertEqual((found["b"]["index"], found["field"]), (index, field))

    def test_reading_modes(self):
        for name in (
            "harts-rv64.whisper.log.zst",
            "demo-rv32.veer-eh1.exec.log.zst",
            "public-pmp64-NA4-R.sail.log.zst",
            "demo-rv32.ovpsim.synthetic.log.zst",
        ):
            expected = self.output("dump", "-j1", LOGS / name)
            actual = self.output("dump", "-j3", "--debug-block-size=397", LOGS / name)
            self.assertSameLines(actual, expected)
