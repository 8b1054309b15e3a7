"""The reader of valgrind's lackey traces."""

import re
import shutil
import subprocess
import unittest

from event_lines import ReaderScenario
from support import needs_corpus

BANNER = "==7== Lackey, an example Valgrind tool\n==7== \n"


class Lackey(ReaderScenario):
    def test_accesses_belong_to_the_instruction_before(self):
        trace = (
            BANNER + "SB 00401000\nI  00401000,5\n S 1fff000d58,8\nI  00401005,11\n M 0000a0,16\n"
        )
        expected = [
            "0x401000 pc=0x401000",
            "store 8 0x1fff000d58 pc=0x401000",
            "0x401005 pc=0x401005",
            "load 16 0xa0 pc=0x401005",
            "store 16 0xa0 pc=0x401005",
        ]
        self.assertEvents(trace, expected, keys=["pc"])
        self.assertEqual(self.events("trace")[2]["size"], 11)

    def test_a_trace_of_accesses_alone(self):
        self.assertEvents(" L 10,1\nS 18,4\n", ["load 1 0x10", "store 4 0x18"], keys=["pc"])

    def test_where_images_were_loaded(self):
        trace = "--7-- Reading syms from /bin/a b\n--7--    svma 0x0000001060, avma 0x0000109060\n"
        expected = ["mapping 0x109060 text=/bin/a b", "0x10"]
        self.assertEvents(BANNER + trace + "I  00000010,1\n", expected, keys=["text"])

    def test_the_schedulers_line_without_a_prefix(self):
        trace = BANNER + "I  00000010,1\nSCHEDSETJMP(line 1211) tid 2, jumped=1476724588\n"
        self.assertEqual(self.info(self.write("log", trace))["skipped_lines"], 0)

    def test_a_log_without_the_trace(self):
        self.assertRefused("--trace-mem=yes", "info", self.write("log", BANNER))

    @unittest.skipUnless(shutil.which("valgrind"), "needs valgrind")
    def test_a_real_run_has_as_many_instructions_as_valgrind_counts(self):
        command = ["valgrind", "-v", "-v", "--tool=lackey", "--trace-mem=yes", "--log-file=log"]
        subprocess.run([*command, "true"], cwd=self.scratch, check=True, timeout=100)
        counted = re.search(r"guest instrs: +([\d,]+)", (self.scratch / "log").read_text())[1]
        self.assertEqual(self.info("log")["instructions"], int(counted.replace(",", "")))

    @needs_corpus
    def test_facts(self):
        self.assertFacts("lackey")
