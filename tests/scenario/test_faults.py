"""The `faults` command: def/use intervals, and the summary of them."""

import csv
import io
import json
from collections import Counter

from fail_trace import READ, WRITE, access, framed, instruction
from support import CORPUS, DATA, Scenario, needs_corpus, read

HEADING = "instr1 instr1_absolute instr2 instr2_absolute time1 time2 data_address width accesstype"
ELF, TRACE = DATA / "fail" / "crcsort32.elf", DATA / "fail" / "crcsort32.gz.pb"


def small_run(tick=10, instructions=True):
    """Five instructions, at 1 to 5: a write, nothing, a read, a read and a write, nothing."""
    accesses = {1: [(WRITE, 64, 2)], 3: [(READ, 63, 2)], 4: [(READ, 65, 1), (WRITE, 65, 1)]}
    messages = []
    for ip in range(1, 6):
        delta = tick and (100 if ip == 1 else tick)
        if instructions:
            messages.append(instruction(ip, delta))
        for index, (kind, address, width) in enumerate(accesses.get(ip, [])):
            is_first = index == 0 and not instructions
            messages.append(access(ip, kind, address, width, delta if is_first else None))
    return framed(messages)


ROWS = [
    "0 NULL 0 1 100 100 64 1 W",
    "0 NULL 0 1 100 100 65 1 W",
    "0 NULL 2 3 100 120 63 1 R",
    "1 1 2 3 101 120 64 1 R",
    "1 1 3 4 101 130 65 1 R",
    "3 NULL 4 NULL 121 140 63 1 W",
    "3 NULL 4 NULL 121 140 64 1 W",
    "4 NULL 4 NULL 131 140 65 1 W",
]


class Intervals(Scenario):
    def rows(self, *options, trace=None):
        text = self.output(
            "faults", "--intervals", "-ftsv", "-", *options, input=trace or small_run()
        )
        heading, *rows = text.replace("\t", " ").splitlines()
        self.assertEqual(heading, HEADING)
        return rows

    def test_rows(self):
        self.assertEqual(self.rows(), ROWS)

    def test_right_margin_and_no_writes(self):
        self.assertEqual(self.rows("--no-write-ecs"), ROWS[2:5])
        self.assertEqual(
            self.rows("--no-write-ecs", "--faultspace-rightmargin", "R"),
            [row[:-1] + "R" for row in ROWS[2:]],
        )

    def test_memory_maps_add_up(self):
        first = self.write("a.map", "\ufeff# octal\r\n\r\n 0101\t1 \r\n0X41 0x2")
        second = self.write("b.map", "7 1\n9 0\n")
        mapped = [row for row in ROWS if " 65 " in row]
        self.assertEqual(self.rows("-m", first, "-m", second), mapped)
        untouched = "0 NULL 4 NULL 100 140 {} 1 W"
        self.assertEqual(
            self.rows("-m", first, "-m", second, "--cover-memorymap"),
            [*mapped[:2], untouched.format(7), mapped[2], untouched.format(66)],
        )

    def test_bad_memory_maps(self):
        self.cap()
        trace = self.write("t.pb", small_run())
        for contents, message in [
            ("1 1\n0804a300 40\n", "m:2: a memory map has an address and a length"),
            ("0x10\n", "m:1: a memory map has"),
            ("0x10 4 4\n", "m:1: a memory map has"),
            ("0xffffffffffffffff 2\n", "m:1: the range goes past"),
            ("\n", "m: the memory map is empty"),
            ("0 0xffffffffffffffff\n", "limit of 256 MB"),
        ]:
            path = self.write("m", contents)
            self.assertRefused(message, "faults", trace, "-m", path, "--cover-memorymap")
        self.assertRefused("also the output", "faults", trace, "-m", path, "-o", path)
        self.assertRefused("needs a --memorymap", "faults", trace, "--cover-memorymap")
        self.assertRefused("takes W or R", "faults", trace, "--faultspace-rightmargin=X")

    def test_without_time_the_clock_counts_instructions(self):
        rows = [row.split() for row in self.rows(trace=small_run(tick=None))]
        self.assertEqual([row[:4] for row in rows], [row.split()[:4] for row in ROWS])
        self.assertEqual([row[4:6] for row in rows], [[row[0], row[2]] for row in rows])

    def test_without_instructions_those_that_access_are_counted(self):
        for tick in 10, None:
            rows = [row.split() for row in self.rows(trace=small_run(tick, instructions=False))]
            self.assertEqual(
                [" ".join([row[0], row[2], row[6], row[8]]) for row in rows],
                [
                    "0 0 64 W",
                    "0 0 65 W",
                    "0 1 63 R",
                    "1 1 64 R",
                    "1 2 65 R",
                    "2 2 63 W",
                    "2 2 64 W",
                ],
            )

    def test_a_region_is_a_run_of_its_own(self):
        self.assertEqual(
            self.rows("--from", "0x2", "--to", "0x4"),
            ["0 NULL 1 3 110 120 63 1 R", "0 NULL 1 3 110 120 64 1 R"],
        )

    def test_the_clock_stands_still_between_regions(self):
        lap = [instruction(1, 1), access(1, READ, 8, 1), instruction(2, 50), instruction(3, 50)]
        self.assertEqual(
            self.rows("--from", "0x1", "--to", "0x2", "--repeat", trace=framed(lap * 2)),
            ["0 NULL 0 1 1 1 8 1 R", "1 1 1 1 2 2 8 1 R"],
        )

    def test_every_form_has_the_same_rows(self):
        def show(form):
            return self.output("faults", "--intervals", "-f", form, "-", input=small_run())

        self.assertEqual(show("csv").replace(",", " ").splitlines(), [HEADING, *ROWS])
        objects = json.loads(show("json"))
        self.assertEqual(" ".join(objects[0]), HEADING)
        cells = [["NULL" if cell is None else str(cell) for cell in o.values()] for o in objects]
        self.assertEqual([" ".join(row) for row in cells], ROWS)
        text = [" ".join(line.split()) for line in show("text").splitlines()]
        self.assertEqual(text[3], "0 - 2 0x3 100 120 0x3f 1 R")
        self.assertEqual(len(text), 1 + len(ROWS))


class Summary(Scenario):
    def test_without_an_elf_file(self):
        self.assertEqual(
            self.output("faults", "-", input=small_run()),
            "fault space  984 (3 bytes of 8 bits over 41 ticks)\n"
            "vulnerable   568 (57.7%: a flip there is read)\n"
            "injections   24 (8 for each of 3 read intervals; 5 write intervals need none)\n"
            "\n"
            " share  weight  injections  variable\n"
            "100.0%     568          24  (no variable) 0x3f..0x41\n"
            "\n"
            " share  weight  injections  read at address\n"
            " 57.7%     328          16  0x3\n"
            " 42.3%     240           8  0x4\n",
        )

    def test_variables_and_functions_of_a_program(self):
        found = json.loads(self.output("faults", "-f", "json", ELF, TRACE))
        variables = {each["name"]: each for each in found["variables"]}
        functions = {each["name"]: each for each in found["functions"]}
        # By the source: 48 increments; 192 bytes and 192 table entries; 8 keys and links.
        self.assertEqual(variables["calls"]["injections"], 48 * 32)
        self.assertEqual(variables["table"]["injections"], 192 * 32)
        self.assertEqual(variables["nodes"]["injections"], 8 * (16 + 32))
        self.assertEqual(variables["result"]["weight"], 0)
        self.assertEqual(variables["values"]["size"], 48 * 4)
        self.assertEqual(next(iter(functions)), "checksum")
        self.assertEqual(found["fault_space"], found["bytes"] * 8 * found["duration"])
        for table in variables, functions:
            weights = [each["weight"] for each in table.values()]
            self.assertEqual(weights, sorted(weights, reverse=True))
            self.assertEqual(sum(weights), found["weight"])

    def test_tables_and_their_length(self):
        def table(form, *options):
            text = self.output("faults", "-f", form, ELF, TRACE, *options)
            return list(csv.DictReader(io.StringIO(text), delimiter="," if form == "csv" else "\t"))

        self.assertEqual(table("tsv"), table("csv"))
        kinds = [row["kind"] for row in table("csv", "-n", "1")]
        self.assertEqual(kinds, ["total", "variable", "function"])
        self.assertIn("more; -n 0 shows all", self.output("faults", ELF, TRACE, "-n2"))

    def test_the_end_of_the_run_as_a_reader(self):
        text = self.output("faults", "-", "--faultspace-rightmargin=r", input=small_run())
        self.assertRegex(text, r" 400 +24  \(end of the run\)\n")

    def test_a_fault_space_beyond_64_bits_is_refused(self):
        self.cap()
        trace = framed([instruction(1, 1), instruction(2, 1 << 62), access(2, READ, 0, 4)])
        self.assertRefused(r"more than 2\^64", "faults", "-", input=trace)


@needs_corpus
class Corpus(Scenario):
    def test_every_table_of_import_trace(self):
        folder = CORPUS / "fail"
        in_map = ["-m", folder / "crcsort32.map"]
        options = {
            "": [],
            "-map": in_map,
            "-map-cover-R": [*in_map, "--cover-memorymap", "--faultspace-rightmargin", "R"],
            "-nowrite": ["--no-write-ecs"],
        }
        tables = sorted((folder / "expected").glob("*.defuse*.tsv*"))
        tables = [path for path in tables if not {"notime", "memonly"} & set(path.name.split("."))]
        self.assertEqual(len(tables), 9)
        for expected in tables:
            with self.subTest(expected.name):
                name, variant = expected.name.split(".tsv")[0].split(".defuse")
                (trace,) = folder.glob(f"**/{name}.pb")
                done = self.tracegloss("faults", "--intervals", "-ftsv", trace, *options[variant])
                self.assertSameLines(done.stdout, read(expected))

    def test_the_summary_adds_up_the_table_of_import_trace(self):
        table = read(CORPUS / "fail" / "expected" / "crcsort32.gz.defuse.tsv").decode()
        by_address, by_reader = Counter(), Counter()
        for row in csv.DictReader(io.StringIO(table), delimiter="\t"):
            if row["accesstype"] == "R":
                weight = 8 * (int(row["time2"]) - int(row["time1"]) + 1)
                by_address[int(row["data_address"])] += weight
                by_reader[hex(int(row["instr2_absolute"]))] += weight
        for each in json.loads(self.output("faults", "-fjson", ELF, TRACE))["variables"]:
            start = int(each["address"], 16)
            weight = sum(by_address[start + offset] for offset in range(each["size"]))
            self.assertEqual(each["weight"], weight, each["name"])
        readers = json.loads(self.output("faults", "-fjson", TRACE))["functions"]
        self.assertEqual({each["name"]: each["weight"] for each in readers}, by_reader)
