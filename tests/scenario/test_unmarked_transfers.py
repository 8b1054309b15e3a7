"""Changes of stack that a trace does not mark. Each is followed exactly, or counted as a guess."""

import platform
import random
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from cyg_support import INSTRUMENTED, build
from profiles import ProfileScenario
from support import DATA, plain_build_only
from test_stacks import run

EDGES = {("work_a", "leaf_a"): 300, ("work_b", "leaf_b"): 200}
LACKEY = "valgrind", "--tool=lackey", "--trace-mem=yes"


def in_turns(seed, *flows):
    chance, rests, lines = random.Random(seed), [list(flow) for flow in flows], []
    while any(rests):
        rest, count = chance.choice(rests), chance.randint(1, 40)
        lines += rest[:count]
        del rest[:count]
    return lines


class Instructions(ProfileScenario):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.elf = Path(folder.name) / "unmarked"
        run("gcc", "-O1", "-static", "-pthread", DATA / "stacks" / "unmarked.c", "-o", cls.elf)

    def leaf_edges(self, *arguments):
        edges = self.edges(self.elf, *arguments)
        return {edge: calls for edge, calls in edges.items() if "leaf" in "".join(edge)}

    def guesses(self, *arguments):
        return self.json("top", self.elf, *arguments)["stacks"]["guesses"]

    def qemu(self, items, word):
        log = self.scratch / "log"
        run(f"qemu-{platform.machine()}", "-d", items, "-D", log, self.elf, word)
        return log

    def test_a_jump_into_an_outer_call_of_the_same_function(self):
        self.assertEqual(self.guesses(self.qemu("in_asm,exec,nochain", "j")), 1)
        log = self.qemu("in_asm,exec,nochain,cpu", "j")
        depths = [s.count("descend") for s in self.stacks(self.elf, log) if s.endswith("leaf_a")]
        self.assertEqual((depths, self.guesses(log)), ([3], 0))

    @unittest.skipUnless(shutil.which("valgrind"), "needs valgrind")
    def test_threads_under_lackey(self):
        log = self.scratch / "log"
        run(*LACKEY, "--trace-sched=yes", f"--log-file={log}", self.elf, "t")
        self.assertEqual(self.leaf_edges(log, "--hart=1"), {("work_b", "leaf_b"): 200})
        self.assertEqual((self.leaf_edges(log), self.guesses(log)), (EDGES, 0))
        self.assertSameInEveryMode("calls", "--edges", self.elf, log)
        unmarked = self.write("unmarked", re.sub(r".*SCHED.*\n", "", log.read_text()))
        self.assertEqual(self.leaf_edges(unmarked), EDGES)
        self.assertGreater(self.guesses(unmarked), 0)

    def fork_logs(self):
        """The lines before the fork, and those of the parent and of the child after it."""
        run(*LACKEY, f"--log-file={self.scratch}/log.%p", self.elf, "f")
        logs = [re.findall(r"^I .*\n", log.read_text(), re.M) for log in self.scratch.glob("log.*")]
        child, parent = sorted(logs, key=len)
        fork = parent.index(child[0]) + 1
        return parent[:fork], parent[fork:], child

    @unittest.skipUnless(shutil.which("valgrind"), "needs valgrind")
    def test_the_processes_of_a_fork_take_turns_at_random(self):
        start, parent, child = self.fork_logs()
        exact = 0
        for seed in range(10):
            mixed = self.write("mixed", "".join(start + in_turns(seed, parent, child)))
            self.assertGreater(self.guesses(mixed), 0)
            exact += self.leaf_edges(mixed) == EDGES
        # While both run the same instructions, a few orders have two readings.
        self.assertGreaterEqual(exact, 8)
        self.assertRegex(self.messages("top", self.elf, mixed), "fork.*--log-file=NAME.%p")

    @unittest.skipUnless(shutil.which("valgrind"), "needs valgrind")
    def test_children_in_the_same_code_lose_no_instruction_and_make_no_trap(self):
        start, parent, child = self.fork_logs()
        stripped = self.scratch / "stripped"
        run("strip", self.elf, "-o", stripped)
        for seed in range(3):
            # Flows that were lost sight of: one goes on at each instruction of the child's loop.
            lost = [child[-500 - offset :] for offset in range(10)]
            children = in_turns(seed, *[child] * 5) + in_turns(seed, *lost)
            lines = start + parent[:20] + children + parent[20:]
            mixed = self.write("mixed", "".join(lines))
            for elf in self.elf, stripped:
                with self.subTest(seed=seed, elf=elf.name):
                    top = self.json("top", elf, mixed)
                    self.assertEqual((top["total"], top["stacks"]["traps"]), (len(lines), 1))
        self.assertSameInEveryMode("calls", "--edges", self.elf, mixed)


@plain_build_only
class CallLogs(ProfileScenario):
    def record(self, *words):
        program = build("inlined_catch.cpp", "-O1", *INSTRUMENTED, compiler="clang++")
        self.tracegloss("record", "-o", "log", "--", program, *words)
        return program, "log"

    def test_calls_after_a_catch_stand_under_the_catcher(self):
        files = self.record()
        self.assertHas(
            self.stacks(*files), {"main;recovers_inline;recover": 1, "main;calls_each;other": 1}
        )
        self.assertEqual(self.json("top", *files)["stacks"]["guesses"], 0)

    def test_an_inlined_function_that_throws_is_a_guess(self):
        rows = self.top(*self.record("all"))
        self.assertTrue(rows["inlined_thrower"]["guessed"])
        self.assertFalse(rows["recover"]["guessed"])
