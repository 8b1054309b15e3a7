"""dump and info."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import unittest

import jitlog_writer
from support import DATA, EXAMPLE, ROOT, TRACEGLOSS, Scenario, corpus_traces, needs_corpus

ELF = EXAMPLE / "program.elf"

# By llvm-nm, fib is at 0x80000308, greeting at 0x80000610 and rt_last_trap at 0x80000624.
SPIKE = """\
core   0: 0x80000308 (0xfe010113) addi    sp, sp, -32
core   0: 3 0x80000308 (0xfe010113) x2  0x1001ffd0
say "hi", \x1b[0m
core   1: 0x8000030c (0x00a12023) sw      a0, 0(sp)
core   1: 3 0x8000030c (0x00a12023) mem 0x80000624 0x0000000b
core   0: 0x80000310 (0x00014503) lbu     a0, 0(sp)
core   0: 3 0x80000310 (0x00014503) x10 0x00000061 mem 0x80000612
core   0: 0x80000314 (0x00000073) ecall
core   0: exception trap_machine_ecall, epc 0x80000314
core   0: 0x8000004c (0x00000013) nop
core   0: 3 0x8000004c (0x00000013)
"""
WIDE = """\
core   0: 0xffffffc00000030c (0x00a13023) sd      a0, 0(sp)
core   0: 1 0xffffffc00000030c (0x00a13023) mem 0x8000000000000001 0xfffffffffffffffd
"""
CALL_LOG_HEAD = "# tracegloss call log 1\n# image 0x0 other.so\n"
CALLS = "+ 1 0x80000308 0x80000120 1\n- 1 0x80000308 0x80000120 1\n"


def without_nulls(record):
    return {key: value for key, value in record.items() if value is not None}


class Dump(Scenario):
    def setUp(self):
        super().setUp()
        self.trace = self.write("spike.log", SPIKE)

    def records(self, *arguments):
        return [
            json.loads(line) for line in self.output("dump", "-fjsonl", *arguments).splitlines()
        ]

    def assertHas(self, record, **fields):
        self.assertEqual({key: record[key] for key in fields}, fields)

    def test_each_kind_of_a_simulator(self):
        records = self.records(ELF, self.trace)
        first = {record["kind"]: record for record in reversed(records)}
        self.assertHas(first["instruction"], index=1, pc="0x80000308", function="fib", time=None)
        self.assertHas(first["instruction"], opcode="0xfe010113", size=4, privilege="M")
        self.assertEqual(first["instruction"]["text"].split(), ["addi", "sp,", "sp,", "-32"])
        self.assertHas(first["register_write"], index=1, register="sp", value="0x1001ffd0")
        self.assertHas(
            first["store"], index=2, hart=1, variable="rt_last_trap", size=4, value="0xb"
        )
        self.assertHas(first["load"], index=3, address="0x80000612", variable="greeting")
        self.assertHas(first["trap"], index=None, pc="0x80000314", value="0xb")
        self.assertHas(first["text"], text='say "hi", \x1b[0m', pc=None, hart=None)
        flagged = [(each["pc"], each["flags"]) for each in records if each["flags"]]
        self.assertEqual(flagged, [("0x80000314", "unretired")])

    def test_calls(self):
        entry, leaving = self.records(ELF, self.write("calls.log", CALLS))
        self.assertHas(entry, kind="entry", function="fib", address="0x80000120")
        self.assertHas(leaving, kind="exit", pc="0x80000308")

    def test_without_an_elf(self):
        for record in self.records(self.trace):
            self.assertHas(record, function=None, file=None, line=None)

    def test_places_are_those_of_addr2line(self):
        records = {r["pc"]: r for r in self.records(ELF, EXAMPLE / "trace.txt") if r["line"]}
        self.assertGreater(len(records), 200)
        command = ["llvm-addr2line", "--output-style=JSON", "-fi", "--functions=short", "-e", ELF]
        for answer in json.loads(subprocess.check_output([*command, *records])):
            frame = answer["Symbol"][0]
            record = records[answer["Address"]]
            self.assertEqual(record["line"], frame["Line"])
            self.assertEqual(record["file"].split("/")[-1], frame["FileName"].split("/")[-1])
            if not record["file"].endswith(".S"):  # where it takes labels for functions
                self.assertEqual(record["function"], frame["FunctionName"])

    def test_csv_says_what_jsonl_says(self):
        for trace in self.trace, self.write("calls.log", CALLS), EXAMPLE / "trace.txt":
            rows = csv.DictReader(io.StringIO(self.output("dump", "-fcsv", ELF, trace)))
            from_csv = [{key: cell for key, cell in row.items() if cell != ""} for row in rows]
            from_json = [
                {key: str(value) for key, value in without_nulls(record).items()}
                for record in self.records(ELF, trace)
            ]
            self.assertEqual(from_csv, from_json)

    def test_text(self):
        text = self.output("dump", ELF, self.trace)
        self.assertRegex(text, r"\n +0 0x80000308  addi sp, sp, -32 +fib num.c:5\n")
        self.assertRegex(text, r"  write sp = 0x1001ffd0\n")
        self.assertRegex(text, r"\n +1 0x8000030c    store 4 at 0x80000624 rt_last_trap = 0xb ")
        self.assertIn(" at 0x80000612 greeting+0x2", text)
        self.assertIn("ecall (unretired)", text)

    def test_a_trace_without_assembly_is_disassembled(self):
        (record,) = self.records(ELF, "--trace-format=pcs", self.write("pcs", "80000308\n"))
        self.assertRegex(record["text"], r"^addi?\s+sp, ?sp, ?-(32|0x20)$")

    def test_a_region_keeps_the_numbers_of_instructions(self):
        records = self.records(self.trace, "--hart=0", "--from=0x80000310", "--to=0x80000314")
        self.assertEqual({record["index"] for record in records}, {3})

    def test_every_mode(self):
        for form in "text", "jsonl", "csv":
            self.assertSameInEveryMode("dump", "-f", form, ELF, self.trace)


class Schema(Scenario):
    """The manual's table of columns is a promise."""

    MANUAL = (ROOT / "docs" / "events.md").read_text()
    COLUMNS = re.findall(r"^\| `(\w+)` \| (integer|string|hex) \| ([a-z, ]+) \|", MANUAL, re.M)

    def test_csv_and_the_sql_table_have_these_columns(self):
        heading = self.output("dump", "-fcsv", self.write("log", SPIKE)).splitlines()[0]
        self.assertEqual(heading.split(","), [name for name, _, _ in self.COLUMNS])
        self.assertEqual(
            re.findall(r"(\w+) (VARCHAR|UBIGINT)", self.MANUAL),
            [(name, "VARCHAR" if of == "string" else "UBIGINT") for name, of, _ in self.COLUMNS],
        )

    def test_each_kind_has_its_keys_and_each_key_its_type(self):
        records = [
            json.loads(line)
            for arguments in [
                (self.write("spike", SPIKE),),
                (self.write("wide", WIDE),),
                (EXAMPLE / "trace.txt",),
                (self.write("calls", f"{CALL_LOG_HEAD}{CALLS}"),),
                (self.write("perf", "a 7 1.5: 9 cycles:\n\t10 f+0x0 (/a)\n\t24 g+0x4 (/a)\n"),),
                (self.write("ports", b"\x01a\x01b\x01\n"), "--trace-format=swo"),
                (self.write("counts", f"0x10 {2**64 - 1}\n"), "--trace-format=addr-count"),
            ]
            for line in self.output("dump", "-fjsonl", "--force", ELF, *arguments).splitlines()
        ]
        kinds = re.search(r"\| Kind \|.*?\n\n", self.MANUAL, re.DOTALL)[0]
        self.assertEqual({record["kind"] for record in records}, set(re.findall(r"`(\w+)`", kinds)))
        for kind, *keys in {(record["kind"], *record) for record in records}:
            groups = {"all", kind.partition("_")[0]}
            self.assertEqual(keys, [n for n, _, of in self.COLUMNS if groups & {*of.split(", ")}])
        patterns = {"integer": r"\d+", "hex": r'"0x(0|[1-9a-f][0-9a-f]{0,15})"', "string": '".+"'}
        for name, type_name, _ in self.COLUMNS:
            values = {record.get(name) for record in records} - {None}
            self.assertTrue(values, name)
            for value in values:
                self.assertRegex(json.dumps(value), f"^{patterns[type_name]}$", name)
        self.assertEqual(records[-1]["count"], 2**64 - 1)

    @unittest.skipUnless(shutil.which("duckdb"), "duckdb is not installed")
    def test_the_example_for_duckdb(self):
        sql, commands = re.findall(r"```(?:sql|sh)\n(.*?)```", self.MANUAL, re.DOTALL)
        self.write("events.sql", sql)
        self.write("trace.log", WIDE)
        shutil.copy(ELF, self.scratch / "prog.elf")
        environment = os.environ | {"PATH": f"{TRACEGLOSS.parent}:{os.environ['PATH']}"}
        table = self.output("-ec", commands, program="sh", env=environment)
        self.assertRegex(table, r" 1 . 0xfffffffffffffffd ")


class Info(Scenario):
    def info(self, *arguments):
        return json.loads(self.output("info", "-fjson", *arguments))

    def test_counts(self):
        self.write("spike.log", SPIKE)
        self.assertEqual(
            without_nulls(self.info("spike.log")),
            {"file": "spike.log", "format": "spike", "instructions": 5, "harts": 2}
            | {"loads": 1, "stores": 1, "traps": 1, "skipped_lines": 1}
            | {"gaps": 0, "restarts": 0, "trace_options": []}
            | {"first_pc": "0x80000308", "last_pc": "0x8000004c"},
        )
        self.assertRegex(self.output("info", "spike.log"), r"\ninstructions +5\nloads +1\n")
        self.assertEqual(self.info("spike.log", "--hart=1")["instructions"], 1)

    def test_what_a_trace_cannot_tell_is_null(self):
        info = self.info(self.write("calls.log", CALLS))
        self.assertEqual(info["calls"], 1)
        for key in "instructions", "first_pc", "last_pc", "loads", "stores", "traps", "samples":
            self.assertIsNone(info[key], key)

    def test_several_traces(self):
        text = self.output("info", self.write("a", SPIKE), self.write("b", CALLS))
        self.assertEqual(re.findall(r"^format +(\w+)", text, re.MULTILINE), ["spike", "cyg"])

    def test_whether_the_elf_fits(self):
        self.assertIs(self.info(ELF, EXAMPLE / "trace.txt")["elf_fits"], True)
        self.assertIsNone(self.info(EXAMPLE / "trace.txt")["elf_fits"])
        elsewhere = self.write("elsewhere", SPIKE.replace("0x80000", "0x40000"))
        self.assertIs(self.info(ELF, elsewhere)["elf_fits"], False)
        text = self.output("info", f"{ELF}@0x1000", EXAMPLE / "trace.txt")
        self.assertRegex(text, r"program.elf, load bias 0x1000\nelf fits +no")

    def test_a_jit_log_from_a_pipe(self):
        info = json.loads(self.output("info", "-fjson", "-", input=bytes(jitlog_writer.sample())))
        self.assertEqual((info["format"], info["instructions"]), ("jitlog", None))

    def test_a_pprof_file(self):
        self.output("export", ELF, EXAMPLE / "trace.txt", EXAMPLE / "trace.txt", "-o", "two.pprof")
        once = self.info(EXAMPLE / "trace.txt")
        self.assertEqual(
            self.info("two.pprof", ELF),
            dict.fromkeys(once)
            | {"file": "two.pprof", "format": "pprof", "traces": 2, "elf_fits": True}
            | {"instructions": 2 * once["instructions"]}
            | {"gaps": 0, "cut_traces": 0, "missing_files": 0, "region": ""},
        )
        self.assertRegex(
            self.output("info", "two.pprof", DATA / "mem/demo-rv32.elf"),
            r"(?s)\ntraces +2 \(snitch\)\n.*made from +\S*program.elf, .*\nelf fits +no",
        )
        self.assertRefused("no regions", "info", "two.pprof", "--hart=0")

    def test_no_trace(self):
        self.assertRefused("needs a trace", "info", ELF)
        self.assertRefused("not a trace", "info", self.write("notes", "dear diary\n"))

    @needs_corpus
    def test_facts_of_the_corpus(self):
        tables = corpus_traces("facts.tsv")
        self.assertTrue(tables)
        for table in tables:
            for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t"):
                name = row.pop("file")
                del row["lines"]
                with self.subTest(file=name):
                    info = self.info(table.parent / name)
                    facts = {key: cell for key, cell in row.items() if cell[0] not in "-@"}
                    if name == "harts-rv64.q7-blocks.log.zst":
                        # The table counts the whole last block of hart 1, "wfi; j". That hart never
                        # wakes: the wfi does not run again, and Spike's log lacks the jump.
                        facts["instructions"] = str(int(facts["instructions"]) - 1)
                    self.assertEqual({key: str(info[key]) for key in facts}, facts)
