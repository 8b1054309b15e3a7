"""The corpus's ETM captures, against their lists of PCs and the simulator's logs.

The programs of the real chips' captures are not in the corpus. Its README says where they are from;
TRACEGLOSS_PUBLIC_PROGRAMS names a folder with stm32f105.elf, fib.elf and a15-snapshot.
"""

import csv
import hashlib
import io
import os
import re
from pathlib import Path

from event_lines import ReaderScenario
from support import CORPUS, needs_corpus

FOLDER, DEMO = CORPUS / "coresight", CORPUS / "programs" / "demo"
CM3, AARCH64 = DEMO / "demo-cm3.elf", DEMO / "demo-aarch64.elf"
PUBLIC = Path(os.environ.get("TRACEGLOSS_PUBLIC_PROGRAMS") or FOLDER / "public")
WHOLE_RUNS = [
    (CM3, "demo-cm3.q7-step.log.zst", "demo-cm3.etm3", [], 35986),
    (CM3, "demo-cm3.q7-step.log.zst", "demo-cm3.etm4", [], 35983),
    (AARCH64, "demo-aarch64.q7-blocks.log.zst", "demo-aarch64.etm4.etb", ["id=0x10"], 35359),
    (AARCH64, "demo-aarch64.q7-blocks.log.zst", "demo-aarch64.etm4.etb", ["id=0x12"], 35359),
]


def table(path):
    with open(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def options(*settings):
    return [f"--trace-option={setting}" for setting in settings]


@needs_corpus
class Corpus(ReaderScenario):
    def check_row(self, row, *arguments):
        events = self.events(*arguments, *options(f"id={row['id']}") * (row["id"] != "-"))
        pcs = [event["pc"] for event in events if event["kind"] == "instruction"]
        gaps = [event["text"] for event in events if event["kind"] == "gap"]
        found = {
            "instructions": len(pcs),
            "first_pc": pcs[0],
            "last_pc": pcs[-1],
            "sha256": hashlib.sha256("".join(f"{pc[2:]}\n" for pc in pcs).encode()).hexdigest(),
            "gaps": len(gaps),
            "overflows": gaps.count("overflow"),
            "exceptions": sum(event["kind"] == "trap" for event in events),
        }
        self.assertEqual({key: str(found[key]) for key in found}, {key: row[key] for key in found})

    def test_facts_of_the_encoded_runs(self):
        rows = [row for row in table(FOLDER / "facts.tsv") if "/" not in row["file"]]
        self.assertEqual(len(rows), 10)
        for row in rows:
            with self.subTest(file=row["file"], id=row["id"]):
                self.check_row(row, DEMO / row["image"], FOLDER / row["file"])

    def test_facts_of_the_real_captures(self):
        rows = [row for row in table(FOLDER / "facts.tsv") if "/" in row["file"]]
        self.assertEqual(len(rows), 3)
        for row in rows:
            with self.subTest(file=row["file"]):
                image = PUBLIC / Path(row["image"]).name
                if not image.exists():
                    self.skipTest(f"no {image.name} in TRACEGLOSS_PUBLIC_PROGRAMS")
                self.check_row(row, image, *[] if image.is_dir() else [FOLDER / row["file"]])

    def test_whole_runs_equal_the_simulators(self):
        for elf, log, trace, settings, count in WHOLE_RUNS:
            with self.subTest(trace=trace, settings=settings):
                traces = CORPUS / "qemu" / log, FOLDER / trace
                text = self.output("diff", "--pc-only", elf, *traces, *options(*settings))
                self.assertIn(f"Compared {count} PCs", text)

    def test_calls_are_those_of_the_source(self):
        for elf, _, trace, settings, _ in WHOLE_RUNS:
            text = self.output("top", "-f", "csv", elf, FOLDER / trace, *options(*settings))
            calls = {row["name"]: row["calls"] for row in csv.DictReader(io.StringIO(text))}
            for row in table(DEMO / "truth.tsv"):
                if row["function"] != "trap_entry" or elf == CM3:
                    self.assertEqual(calls.get(row["function"], "0"), row["calls"], (trace, row))

    def test_coverage_is_the_simulators_or_says_that_it_is_less(self):
        def lines(trace):
            done = self.tracegloss("export", "-f", "lcov", CM3, trace, "--include", "*.c")
            return re.findall(rb"^DA:\d+,\d+", done.stdout, re.MULTILINE), done.stderr.decode()

        expected, _ = lines(CORPUS / "qemu" / "demo-cm3.q7-step.log.zst")
        self.assertGreater(len(expected), 50)
        for protocol in "etm3", "etm4":
            whole, messages = lines(FOLDER / f"demo-cm3.{protocol}")
            self.assertEqual(whole, expected)
            self.assertNotIn("lower bound", messages)
            self.assertIn("lower bound", lines(FOLDER / f"demo-cm3.lost.{protocol}")[1])

    def test_interrupts_have_the_processors_names(self):
        for trace in "demo-cm3.irq.etm4", "demo-cm3.irq-itm.etm3.tpiu":
            traps = [e for e in self.events(CM3, FOLDER / trace) if e["kind"] == "trap"]
            numbers = {trap["text"]: int(trap["value"], 16) for trap in traps}
            self.assertLessEqual({"IRQ 0": 16, "IRQ 3": 19, "IRQ 28": 44}.items(), numbers.items())

    def test_wrong_settings_are_refused_with_right_ones(self):
        cases = [
            (CM3, "demo-cm3.etm3", ["etmidr=0x4104f250"], 35986),
            (CM3, "demo-cm3.etm3", ["core=cortex-m7"], 35986),
            (CM3, "demo-cm3.etm4", ["core=cortex-m4"], 35983),
            (AARCH64, "demo-aarch64.etm4.etb", ["id=0x12", "config=1"], 35359),
        ]
        for elf, trace, settings, count in cases:
            with self.subTest(trace=trace, settings=settings):
                words = ["top", elf, FOLDER / trace, *options(*settings)]
                proposal = self.messages(*words, status=2).partition("; use ")[2].split()
                self.assertRegex(self.output(*words, *proposal), f"^{count} instructions")
