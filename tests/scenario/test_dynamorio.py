"""DynamoRIO's sample files, and compat extract-samples.pl."""

import csv
import itertools
import json
import re
from collections import Counter

from support import CORPUS, EXAMPLE, Scenario, needs_corpus

FOLDER = CORPUS / "drsamples"

SYMBOLS = r"""
71001004:
a.c(1)+0x2
(71001000)   dynamorio!plain+0x4   |  (71009000)   dynamorio!next

0x7100101C:
C:\Program Files (x86)\my-file.asm.s(2)
(00000000`7100101c)   dynamorio!std::set<int>::operator|   |  (71009000)   dynamorio!next
Exact matches:
    dynamorio!std::set<int>::operator| (void)

71001024:

00000000`71001034:
Browse module
*** WARNING: Unable to verify checksum for dynamorio.dll

 [d:\x\a.c @ 4] (71001030)   dynamorio!init+0x4

71001044:
d:\y\a.c(4)
(71001040)   dynamorio!init+0x4   |  (71009000)   dynamorio!next

71001054:
(71001050)   dynamorio!memcpy+0x4

7c901004:
(7c901000)   ntdll!memcpy+0x4
"""
ADDRESSES = """\
71001004       70 1.00
7100101c\t60\t1.00
71001024       50 1.00
0x71001034     40 1.00
 71001044      30
071001054      20 1.00
7C901004       10 1.00
71001004        5 1.00
"""
PROFILE = """\
DynamoRIO built with: -DX86 -DDEBUG_MEMORY
Interval 10000

Dumping fcache bb unit profile (Thread 31)
9 hits
Profile Dump
Range 0x1a500000-0x1a50ffff
Step 0x40000000 (0-0)
0x1a500000          9
Finished Profile Dump

Dumping dynamorio.dll profile
7 hits out of 20, 35.00%
Profile Dump
Range 0x73000000-0x730fffff
Step 0x00000004 (0-262143)
0x73001004          5
0x73001024          2
Finished Profile Dump

Dumping global profile
20 hits
Profile Dump
Range 0x00000000-0xffffffff
Step 0x40000000 (0-3)
0x00000000         10
0x40000000          7
0x80000000          3
Finished Profile Dump
"""
# In the example program, fib is at 0x80000308 and gcd at 0x8000037c.
PCSAMPLES = """\
DynamoRIO library: 0xf7200000-0xf740a000
ITIMER distribution (31):
   22.6% of time in FRAGMENT CACHE (7)

PC PROFILING RESULTS
pc=0x46476f94\t#=1\tin trace @0x80000308 w/ offs 0x00000014
pc=0x46476f98\t#=2\tin trace #    12 @0x80000308 w/ offs 0x00000018
pc=0x46477022\t#=4\tin fragment @0x8000037c w/ offs 0x0000001a
pc=0x80000380\t#=8\tin the app
\tin app = gcd
pc=0x46460498\t#=10\tin DynamoRIO <SOMEWHERE> | ret
pc=0xf727db96\t#=6\tin DynamoRIO dispatch
"""


class Native(Scenario):
    def top(self, *arguments):
        rows = csv.DictReader(self.output("top", "-fcsv", "-n0", *arguments).splitlines())
        return {row["name"]: int(row["self"]) for row in rows}

    def samples(self, *arguments, **options):
        lines = self.output("dump", "-fjsonl", *arguments, **options).splitlines()
        return [event for event in map(json.loads, lines) if event["kind"] == "sample"]

    def hits(self, *arguments):
        hits = Counter()
        for sample in self.samples(*arguments):
            hits[sample["function"]] += sample["count"]
        return hits

    def test_nothing_is_lost(self):
        for ending in "\n", "\r\n":
            files = self.write("s", SYMBOLS.replace("\n", ending)), self.write("a", ADDRESSES)
            self.assertEqual(
                [(s["function"], s["file"], s["line"], s["count"]) for s in self.samples(*files)],
                [
                    ("plain", "a.c", 1, 70),
                    ("std::set<int>::operator|", r"C:\Program Files (x86)\my-file.asm.s", 2, 60),
                    (None, None, None, 50),
                    ("init@0x71001030", r"d:\x\a.c", 4, 40),
                    ("init@0x71001040", r"d:\y\a.c", 4, 30),
                    ("dynamorio!memcpy@0x71001050", None, None, 20),
                    ("ntdll!memcpy@0x7c901000", None, None, 10),
                    ("plain", "a.c", 1, 5),
                ],
            )

    def test_top_takes_the_files_in_either_order(self):
        symbols, addresses = self.write("s", SYMBOLS), self.write("a", ADDRESSES)
        self.assertEqual(self.top(symbols, addresses)["plain"], 75)
        self.assertEqual(self.top(addresses, symbols, "--by=line")[r"d:\y\a.c:4"], 30)
        self.assertIn("50 of 285 hits matched no symbol", self.messages("top", symbols, addresses))
        self.assertRefused("needs its address file", "top", symbols)
        self.assertRefused("input", "top", symbols, addresses, "-o", symbols)

    def test_a_cut_symbol_file_invents_no_name(self):
        addresses = self.write("a", ADDRESSES)
        whole = set(self.hits(self.write("s", SYMBOLS), addresses)) | {"init"}
        start = SYMBOLS.index("(71001030)")
        for length in range(start, start + 34):
            self.assertLessEqual(
                set(self.hits(self.write("s", SYMBOLS[:length]), addresses)), whole
            )

    def test_windows_profile(self):
        profile = self.write("p", PROFILE)
        rest = {"fcache bb unit": 9, "os kernel": 3, "unexplained": 1}
        self.assertEqual(self.top(profile), {"dynamorio.dll": 7, **rest})
        self.assertEqual(
            self.top(profile, self.write("s", SYMBOLS)), {"plain": 5, "dynamorio.dll": 2, **rest}
        )
        self.assertEqual(self.hits(profile, "--hart=31"), {"fcache bb unit": 9})
        self.assertSameInEveryMode("dump", profile)
        debug = self.write("p", PROFILE.replace("_MEMORY", ""))
        self.assertEqual(self.samples(debug)[1]["pc"], "0x15001004")

    def test_pcsamples(self):
        files = EXAMPLE / "program.elf", self.write("pcsamples.html", PCSAMPLES)
        expected = {"fib": 3, "gcd": 12, "DynamoRIO <SOMEWHERE>": 10, "DynamoRIO dispatch": 6}
        self.assertEqual(self.top(*files), expected)
        self.assertEqual(self.messages("top", *files), "")
        self.assertSameInEveryMode("dump", *files)

    def test_an_elf_file_for_the_runtime_names_its_functions(self):
        runtime = f"{EXAMPLE / 'program.elf'}@{0xF727DB96 - 0x8000037C:#x}"
        hits = self.hits(runtime, self.write("pcsamples.html", PCSAMPLES))
        self.assertEqual(hits, {None: 15, "DynamoRIO <SOMEWHERE>": 10, "gcd": 6})

    def test_cut_pcsamples_invent_nothing(self):
        whole = self.samples("-", input=PCSAMPLES.encode())
        for length in range(PCSAMPLES.index("pc=0x46476f98"), len(PCSAMPLES), 5):
            samples = self.samples("-", input=PCSAMPLES[:length].encode())
            self.assertEqual(samples, whole[: len(samples)])

    def assertTotals(self, name, *files):
        expected = {"total": {}, "symbol": {}, "line": {}, "runtime": {}}
        for line in (FOLDER / "expected" / f"{name}.totals.tsv").read_text().splitlines():
            kind, key, hits = line.split("\t")
            expected[kind][key] = int(hits)
        functions = self.top(*files)
        self.assertEqual(functions, expected["symbol"] | expected["runtime"])
        self.assertEqual(sum(functions.values()), expected["total"]["-"])
        lines = self.top(*files, "--by=line")
        by_base_name = {re.split(r"[/\\]", key)[-1]: hits for key, hits in lines.items()}
        self.assertEqual(by_base_name, expected["line"] | expected["runtime"])

    @needs_corpus
    def test_totals_of_the_corpus(self):
        for name in "basic", "crlf", "x64", "modern", "fullpath", "prefix0x":
            with self.subTest(name):
                self.assertTotals("basic", FOLDER / f"{name}.sym", address_file(name))
        for name in "busy.pcsamples", "busy-notraces.pcsamples":
            with self.subTest(name):
                self.assertTotals(name, FOLDER / "busy.elf", FOLDER / f"{name}.html")

    @needs_corpus
    def test_regions_are_those_of_extract_profile(self):
        table = (FOLDER / "expected" / "basic.profile.table.out").read_text()
        rows = re.findall(r"^ +(\S.*?) +(\d+) +[\d.]+$", table, re.MULTILINE)
        expected = {name: int(hits) for name, hits in rows if name != "Totals"}
        self.assertEqual(self.top(FOLDER / "basic.profile"), expected)


def address_file(name):
    path = FOLDER / f"{name}.addr"
    return path if path.exists() else FOLDER / "basic.addr"


def with_ties_by_name(report):
    def hits(line):
        return line[32:47] if re.search(r"\d$", line) else object()

    groups = itertools.groupby(report.splitlines(), hits)
    return [line for _, group in groups for line in sorted(group, key=str.strip)]


class Compat(Scenario):
    def run_script(self, symbols, addresses, *options, **more):
        files = "-symbol-file", symbols, "-addr-file", addresses
        return self.tracegloss("compat", "extract-samples.pl", *files, *options, **more)

    def test_what_the_script_loses(self):
        # The original's output for these files.
        done = self.run_script(self.write("s", SYMBOLS), self.write("a", ADDRESSES))
        self.assertEqual(
            done.stdout.decode(),
            "\n\tHottest symbols\n\n"
            "                   Symbol name             Hits     %-age\n"
            "                   ===========             ====     =====\n"
            "                         plain               75     51.72\n"
            "                          init                0      0.00\n"
            "                        memcpy                0      0.00\n",
        )
        self.assertIn(b"ERROR -- out of data at line 14, expecting symbol info!", done.stderr)

    def test_one_row_more_than_asked_for(self):
        files = self.write("s", SYMBOLS), self.write("a", ADDRESSES)
        for number, rows in ("-1", 0), ("0", 1), ("1.5", 2), ("0x2", 1), ("many", 1), ("1e1", 3):
            report = self.run_script(*files, "-num-routines", number).stdout
            self.assertEqual(report.count(b"."), rows, number)

    def test_usage_and_errors(self):
        symbols = self.write("s", SYMBOLS)
        for words in [], ["-h"], ["-what"], ["-symbol-file", symbols]:
            self.assertIn("Usage:", self.output("compat", "extract-samples.pl", *words))
        self.assertIn(b"No file nowhere", self.run_script(symbols, "nowhere", status=2).stderr)
        self.assertIn(b"no hits", self.run_script(symbols, self.write("a", ""), status=2).stderr)

    @needs_corpus
    def test_corpus(self):
        runs = [(path.stem, path.stem, []) for path in FOLDER.glob("*.sym")]
        runs += [("basic", f"basic.n{n}", ["-num-routines", n]) for n in (0, 3, 1000)]
        runs += [("single", "single.v", ["-v"])]
        for name, stem, options in runs:
            with self.subTest(stem):
                status = 2 if name == "zerohits" else 0
                files = FOLDER / f"{name}.sym", address_file(name)
                done = self.run_script(*files, *options, status=status)
                lines = done.stdout.decode().splitlines()
                expected = with_ties_by_name((FOLDER / "expected" / f"{stem}.out").read_text())
                if name == "ties":  # which rows of a tie make the cut is arbitrary
                    self.assertEqual(lines, with_ties_by_name(done.stdout.decode()))
                    lines, expected = ([line[30:] for line in each] for each in (lines, expected))
                self.assertEqual(lines, expected)
                errors = FOLDER / "expected" / f"{stem}.err"
                if status == 0 and not options:
                    self.assertEqual(done.stderr, errors.read_bytes() if errors.exists() else b"")
