"""`record` on coroutines, plug-ins and raw forks, and what it does to the files of earlier runs."""

import csv
import os
import re
import shutil
import subprocess
from collections import Counter

from cyg_support import INSTRUMENTED, LINKED, Log, addresses, build
from support import DATA, TRACEGLOSS, Scenario

COROUTINE_EDGES = {
    ("(outside)", "main"): 1,
    ("(outside)", "task"): 3,
    ("schedule", "resume"): 12,
    ("schedule", "between"): 12,
    ("task", "step"): 12,
    ("step", "large"): 12,
    ("large", "leaf"): 12,
    ("step", "give_way"): 12,
}


class Systems(Scenario):
    def setUp(self):
        super().setUp()
        self.program = build("systems.c", *INSTRUMENTED)
        self.log = self.scratch / "log"

    def record(self, *arguments, log="log"):
        return self.messages("record", "-o", log, self.program, *arguments)

    def rows(self, *arguments):
        return list(csv.DictReader(self.output(*arguments, "-f", "csv").splitlines()))

    def edges(self, log="log"):
        rows = self.rows("calls", "--edges", "--no-libraries", self.program, log)
        return {(row["caller"], row["callee"]): int(row["calls"]) for row in rows}

    def calls(self, *files):
        return {row["name"]: int(row["calls"] or 0) for row in self.rows("top", "--strict", *files)}


class Stacks(Systems):
    def assertExact(self, act):
        self.assertEqual(self.record(act), "")
        edges = self.edges()
        starter = "(outside)" if act == "thread" else "main"
        self.assertEqual(edges, {**COROUTINE_EDGES, (starter, "schedule"): 1})
        self.assertEqual(self.messages("top", self.program, "log"), "")

    def test_stacks_that_makecontext_announces(self):
        for act in "heap", "local", "thread":
            with self.subTest(act):
                self.assertExact(act)
                stacks = {line.stack for line in Log(self.log.read_text(), self.program).lines}
                self.assertEqual(stacks, {0, 1, 2, 3})
        self.assertSameInEveryMode("calls", self.program, "log")

    def test_stacks_that_are_told_from_addresses(self):
        self.program = build("systems.c", *LINKED)
        for act in "heap", "thread":
            with self.subTest(act):
                self.assertExact(act)

    def test_the_signal_stack_and_large_frames_are_no_coroutines(self):
        self.record("signal")
        log = Log(self.log.read_text(), self.program)
        self.assertEqual((log.calls["large"], {line.stack for line in log.lines}), (2, {0}))

    def test_a_log_without_stack_numbers(self):
        self.record("heap")
        self.write("plain", re.sub(r"(?m)^([+-](?: \S+){5}) \d+$", r"\1", self.log.read_text()))
        self.assertIn("coroutines", self.messages("calls", self.program, "plain"))
        edges = self.edges("plain")
        self.assertEqual([edge for edge in edges if edge[0] == "give_way"], [])
        self.assertEqual((edges["schedule", "resume"], edges["schedule", "between"]), (12, 12))

    def test_a_fork_that_runs_no_handlers(self):
        self.record("raw-fork")
        threads = Log(self.log.read_text(), self.program).threads.values()
        self.assertEqual([sum(ln.name == "leaf" for ln in lines) for lines in threads], [40000] * 2)


class Libraries(Systems):
    def setUp(self):
        super().setUp()
        self.libraries = []
        for name in "alpha", "beta":
            library = build("unloaded.c", *INSTRUMENTED, "-fPIC", "-shared", f"-DWORK={name}")
            self.libraries.append(shutil.copy(library, self.scratch / f"{name}.so"))
            self.offset = addresses(library)[name]

    def calls_by_the_logs_own_lines(self):
        loaded, calls = {}, Counter()
        for sign, word, address, rest in (
            line.split(" ", 3) for line in self.log.read_text().splitlines()
        ):
            if word == "image":
                self.assertNotIn(int(address, 16), loaded)
                loaded[int(address, 16)] = rest
            elif word == "unload":
                self.assertEqual(loaded.pop(int(address, 16)), rest)
            elif sign == "+":
                calls[loaded.get(int(address, 16) - self.offset)] += 1
        return [calls[str(library.resolve())] for library in self.libraries]

    def test_two_libraries_at_one_address(self):
        for act, counts in {
            "reload": [3, 5],
            "fork-load": [10000, 20000],
            "race-load": [300, 300],
        }.items():
            with self.subTest(act):
                self.record(act)
                self.assertEqual(self.calls_by_the_logs_own_lines(), counts)
                calls = self.calls(self.program, *self.libraries, "log")
                self.assertEqual([calls["alpha"], calls["beta"]], counts)


class Files(Systems):
    def names(self):
        return sorted(path.name for path in self.scratch.iterdir())

    def test_no_call_costs_no_log(self):
        self.record(3)
        earlier = self.log.read_bytes()
        for log in "log", "new":
            self.assertIn("was not written", self.messages("record", "-o", log, "true"))
        self.assertEqual((self.names(), self.log.read_bytes()), (["log"], earlier))

    def test_a_log_in_use(self):
        words = [TRACEGLOSS, "record", "-o", self.log, self.program, "hold"]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
            first.stdout.readline()
            self.assertRefused("another recording", "record", "-o", "log", self.program, 1)
        self.assertEqual(Log(self.log.read_text(), self.program).calls, {"main": 1})

    def test_other_files_are_not_replaced(self):
        given = self.write("input", "7")
        other = shutil.copy(self.program, self.scratch / "other")
        for word in "input", "--from=input":
            self.assertRefused("is given this file", "record", "-o", "input", self.program, word)
        with given.open() as stdin:
            self.assertRefused("also the output", "record", "-o", "input", "true", stdin=stdin)
        self.assertRefused("an ELF file", "record", "-o", "other", self.program, 1)
        self.assertEqual((given.read_text(), other.read_bytes()), ("7", self.program.read_bytes()))

    def test_further_logs_are_those_of_the_latest_recording(self):
        twice = "record", "-o", "log", "sh", "-c", '"$0" 10; "$0" 10', self.program
        self.tracegloss(*twice)
        (kept,) = self.scratch.glob("log.*")
        os.rename(kept, self.scratch / "log.1")
        for _ in range(2):
            self.assertIn("1 further program", self.messages(*twice))
        self.assertEqual(len(self.names()), 3)
        os.remove(self.scratch / "log.1")
        self.assertEqual(self.calls(self.program, *self.names())["leaf"], 20)

    def test_a_process_that_execs_twice_keeps_both_logs(self):
        self.record("twice", "more", "exec")
        (further,) = self.scratch.glob("log.*")
        self.assertEqual(further.read_text().count("# tracegloss call log"), 2)

    def test_appended_logs(self):
        self.record(100, log="a")
        self.record(50, log="b")
        self.write("ab", b"".join((self.scratch / name).read_bytes() for name in "ab"))
        calls = self.calls(self.program, "ab")
        self.assertEqual([calls[name] for name in ("main", "work", "leaf")], [2, 2, 150])
        self.assertSameInEveryMode("dump", "ab")
        self.write("later", (self.scratch / "a").read_bytes() * 9 + b"# tracegloss call log 3\n")
        self.assertRefused(r"later:\d+: .*later version", "top", self.program, "later")

    def test_version_1(self):
        # Recorded by release 0.1.0, from "systems 3".
        calls = self.calls(DATA / "cyg" / "version-1.elf", DATA / "cyg" / "version-1.log")
        self.assertEqual(calls, {"main": 1, "work": 1, "leaf": 3})
