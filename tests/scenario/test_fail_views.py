"""The general commands on FAIL* traces, which have no opcodes and mark no calls."""

import csv
import io
import json
import re

from fail_trace import WRITE, access, extension, framed, instruction
from support import CORPUS, DATA, Scenario, needs_corpus, read

ELF, TRACE = DATA / "fail" / "crcsort32.elf", DATA / "fail" / "crcsort32.gz.pb"
CALLS = {"start": 1, "main": 1, "make_table": 1, "next_random": 48, "checksum": 1, "walk": 1}


class Views(Scenario):
    def events(self, *arguments):
        return [
            json.loads(line) for line in self.output("dump", "-fjsonl", *arguments).splitlines()
        ]

    def table(self, *arguments):
        return list(csv.DictReader(io.StringIO(self.output(*arguments, "-fcsv"))))


class OwnTraces(Views):
    def test_dump_names_function_line_and_variable(self):
        stores = [
            (event["function"], event["line"])
            for event in self.events(ELF, TRACE)
            if event["kind"] == "store" and event["variable"] == "calls"
        ]
        self.assertEqual(stores, [("next_random", 15)] * 48)

    def test_dump_has_time_data_and_registers(self):
        extended = extension(0xAB, [(4, 0x2004, 7), (3, None, None), (17, 0x246, None)], [1])
        trace = framed([instruction(0x1000, 90), access(0x1000, WRITE, 0x2000, 4, 2, extended)])
        self.assertEqual(
            [
                (event["kind"], event["time"], event.get("register"), event.get("value"))
                for event in self.events(self.write("t.pb", trace))
            ],
            [
                ("instruction", 90, None, None),
                ("store", 92, None, "0xab"),
                ("register_value", 92, "esp", "0x2004"),
                ("register_value", 92, "eflags", "0x246"),
            ],
        )

    def test_annotate(self):
        text = self.output("annotate", ELF, TRACE, "--source-dir", ELF.parent)
        self.assertEqual(text.count("calls++;"), 48)
        self.assertRegex(text, r"#; next_random \(.*crcsort.c:15\)")

    def test_top_counts_the_calls_of_the_source(self):
        rows = {row["name"]: row for row in self.table("top", "-n0", ELF, TRACE)}
        self.assertEqual({name: int(rows[name]["calls"]) for name in CALLS}, CALLS)
        printed = self.output("compat", "dump-trace.py", TRACE)
        self.assertEqual(
            sum(int(row["self"]) for row in rows.values()),
            len(re.findall("^IP ", printed, re.MULTILINE)),
        )

    def test_calls_has_the_edges_of_the_source(self):
        edges = {
            (row["caller"], row["callee"]) for row in self.table("calls", "--edges", ELF, TRACE)
        }
        from_main = ["make_table", "next_random", "quicksort", "checksum", "walk"]
        self.assertEqual(
            edges,
            {("_start", "start"), ("start", "main"), ("quicksort", "quicksort")}
            | {("main", callee) for callee in from_main},
        )


@needs_corpus
class Corpus(Views):
    def test_events_say_what_the_old_program_says(self):
        folder = CORPUS / "fail"
        traces = [*folder.glob("crcsort*.pb"), *folder.glob("public/*.pb"), *folder.glob("v0-*")]
        for trace in traces:
            with self.subTest(trace.name):
                lines = []
                for row in self.table("dump", trace):
                    end = f"IP {row['pc'][2:]} t={row['time'] or 0}\n"
                    if row["kind"] == "instruction":
                        lines.append(end)
                    elif row["kind"] in ("load", "store"):
                        kind = "R" if row["kind"] == "load" else "W"
                        lines.append(f"MEM {kind} {row['address'][2:]} width {row['size']} {end}")
                name = trace.stem.replace("single-message", "equivalent")
                expected = read(folder / "expected" / f"{name}.cpp.out").decode()
                self.assertSameLines("".join(lines), expected)

    def test_time_and_extended_info_do_not_change_the_calls(self):
        expected = self.table("calls", "--edges", ELF, TRACE)
        for name in "ext", "notime":
            trace = CORPUS / "fail" / f"crcsort32.{name}.gz.pb"
            self.assertEqual(self.table("calls", "--edges", ELF, trace), expected)
