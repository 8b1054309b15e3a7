"""compat cyg-resolve.pl. Each expected text is what the script prints."""

import os
import re
import subprocess

from cyg_support import INSTRUMENTED, addresses, build
from support import CORPUS, Scenario, needs_corpus, read

C_LOCALE = {**os.environ, "LC_ALL": "C"}


class Resolve(Scenario):
    def setUp(self):
        super().setUp()
        self.program = build("acts.c", *INSTRUMENTED, "-no-pie")

    def resolve(self, *arguments, **options):
        return self.output("compat", "cyg-resolve.pl", *arguments, env=C_LOCALE, **options)

    def body(self, log, *correction):
        return self.resolve(self.program, self.write("log", log), *correction).split("\n", 2)[2]

    def test_counts_are_those_of_nm(self):
        listing = subprocess.run(["nm", self.program], check=True, capture_output=True).stdout
        seen, stored = listing.count(b"\n"), len(re.findall(rb" [tT] ", listing))
        self.assertEqual(
            self.resolve(self.program, self.write("log", "")),
            f"Loading symbols from {self.program} ... OK\n"
            f"Seen {seen} symbols, stored {stored} function offsets\n"
            "Level correction set to 0\ndone\n",
        )

    def test_a_recorded_log(self):
        self.tracegloss("record", "-o", "log", self.program, "weak")
        calls = re.findall(r"\t\+ +(\d) .*\) ( +)(.*)\(\)", self.resolve(self.program, "log"))
        levels = [(0, "main"), (1, "work"), (2, "leaf"), (1, "???"), (2, "leaf")]
        self.assertEqual(calls, [(str(level), " " * (level + 1), name) for level, name in levels])

    def test_corrections(self):
        leaf = addresses(self.program)["leaf"]
        log = f"+ -1 0x{leaf:016X} 0x0A\nit is - -2 degrees"
        line = "\t+ {} " + f"{leaf:#x}" + " (from 0xa) {}leaf()\nit is - -2 degreesdone\n"
        self.assertEqual(self.body(log), "Level correction set to 2\n" + line.format(" 1", "  "))
        self.assertEqual(self.body(log, 0), line.format("-1", " "))
        self.assertEqual(self.body(log, -3), line.format("-4", "   "))

    def test_text_before_the_sign_is_a_format(self):
        printed = {
            "50% done, 100%% ": "50 0one, 100% \n",
            "%5s|%-3d|%.1f|%y|%": "     |0  |0.0|%y|%\n",
            "0": "",
            "\ufeff": "\ufeff\n",
            "+ 1 0x1 0x2": "+ 1 0x1 0x2\n",
        }
        for before, expected in printed.items():
            self.assertEqual(self.body(f"{before}- 1 0x1 0x2\r\n", 0), expected + "done\n")

    def test_deep_levels_across_blocks(self):
        depths = [number % 900 for number in range(20000)]
        log = "".join(f"+ {depth} 0x1 0x2\n" for depth in depths)
        lines = (f"\t+ {depth:2} 0x1 (from 0x2) {' ' * (depth + 1)}???()\n" for depth in depths)
        self.assertSameLines(self.body(log, 0), "".join(lines) + "done\n")

    def test_an_absurd_level_is_refused(self):
        self.cap()
        log = self.write("log", "+ 99999999999 0x1 0x2\n")
        self.assertRefused("beyond the limit", "compat", "cyg-resolve.pl", self.program, log)

    def test_a_pipe_needs_a_correction(self):
        log = b"+ 0 0x1 0x2\n"
        self.assertNotIn("???", self.resolve(self.program, "/dev/stdin", input=log))
        self.assertIn("???", self.resolve(self.program, "/dev/stdin", 0, input=log))

    @needs_corpus
    def test_corpus(self):
        folder = CORPUS / "cyg"
        special = {
            "pie": "calls-pie.elf pie.log",
            "O2": "calls-O2.elf O2.log",
            "shapes": "shapes.elf shapes.log",
            "fib16": "calls.elf fib16.log.zst",
            "negative.corr0": "calls.elf negative.log 0",
            "negative.corr-4": "calls.elf negative.log -4",
            "basic.corr5": "calls.elf basic.log 5",
            "stripped": "calls-stripped.elf basic.log",
            "nobin": "missing.elf basic.log",
            "nolog": "calls.elf missing.log",
        }
        expected = sorted((folder / "expected").glob("*.out*"))
        self.assertGreaterEqual(len(expected), 24)
        for path in expected:
            name = path.name.split(".out")[0]
            with self.subTest(name):
                words = special.get(name, f"calls.elf {name}.log").split()
                printed = self.resolve(*words, cwd=folder, status=2 * (name == "nolog"))
                self.assertSameLines(printed, read(path).decode())
