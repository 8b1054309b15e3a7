"""The hits of a line that the compiler has copied into several branches."""

import re

from support import CORPUS, DATA, Scenario, needs_corpus


class Arrivals(Scenario):
    def hits(self, file, line, *run):
        lcov = self.output("export", *run, "-f", "lcov", "--include=*")
        return int(re.search(rf"SF:[^\n]*{file}\n.*?\nDA:{line},(\d+)", lcov, re.DOTALL)[1])

    def test_a_loop_body_in_two_branches(self):
        run = DATA / "mem/demo-rv32.elf", DATA / "mem/demo-rv32.commits.log.zst"
        # `filter` is called 4 times, and goes through 64 samples.
        self.assertEqual([self.hits("algo.c", line, *run) for line in (43, 46)], [256, 4])

    @needs_corpus
    def test_two_runs_that_take_different_copies(self):
        elf = CORPUS / "programs/demo/demo-rv32.elf"
        logs = [CORPUS / f"spike/demo-rv32{kind}.commits.log.zst" for kind in ("", "-limit100")]
        for file, line, each in ("main.c", 37, 1), ("start_rv.S", 59, 5):
            self.assertEqual(self.hits(file, line, elf, *logs), 2 * each)
