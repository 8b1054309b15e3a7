"""`tracegloss jit` on logs that PyPy wrote."""

import json
import os
import re
import shutil
import subprocess
import unittest

from support import CORPUS, Scenario, needs_corpus, read

LOGS = CORPUS / "jitlog"

PROGRAM = """\
def step(i):
    return i + 1


def steps(n):
    hits = i = 0
    while i < n:
        if i & 3 == 0:
            hits += len(str(i))
        i = step(i)
    return hits


steps(200000)
"""


@unittest.skipUnless(shutil.which("pypy3"), "no pypy3")
class LiveRun(Scenario):
    def setUp(self):
        super().setUp()
        # On AArch64 only disable() writes the counters, and PyPy's own text then has zeros.
        if os.uname().machine == "aarch64":
            self.skipTest("PyPy writes no counters at exit here")
        variables = {"JITLOG": "prog.jitlog", "PYPYLOG": "jit-backend-counts:counts.txt"}
        command = ["pypy3", "-S", self.write("prog.py", PROGRAM)]
        subprocess.run(command, cwd=self.scratch, env={**os.environ, **variables}, check=True)
        self.counts = (self.scratch / "counts.txt").read_text()

    def test_failing_guard_comes_first_with_the_counts_of_pypy(self):
        rows = self.output("jit", "prog.jitlog", "--show", "guards").splitlines()
        self.assertRegex(rows[1], r"prog.py:8 in steps  \| if i & 3 == 0:$")

        bridges = {
            int(descr): int(count)
            for descr, count in re.findall(r"bridge (\d+):(\d+)", self.counts)
        }
        document = json.loads(self.output("jit", "prog.jitlog", "--show=guards", "-fjson"))
        traces, (worst, *_) = document["traces"], document["lines"]
        ours = {int(t["guard"]["descr"], 16): t["entry_count"] for t in traces if t["guard"]}
        self.assertEqual(ours, bridges)
        guards = [int(traces[op["bridge"]]["guard"]["descr"], 16) for op in worst["ops"]]
        self.assertEqual(int(rows[1].split()[0]), sum(bridges[descr] for descr in guards))
        # One way out of line 8 is taken 50,000 times and the other 150,000, less the warm-up.
        self.assertTrue(any(0 < total - worst["count"] < 3000 for total in (50_000, 150_000)))

    def test_costs_and_names(self):
        costs = self.output("jit", "prog.jitlog", "--show", "costs")
        runs = re.search(r"\A.*\n.*prog.py:9 in steps .*\n +(\d+) .* call: ll_", costs)[1]
        # str() is called 50,000 times. The warm-up and a guard's first failures are not counted.
        self.assertAlmostEqual(int(runs), 50_000, delta=1000)
        source = self.output("jit", "prog.jitlog", "--show", "source")
        self.assertEqual(set(re.findall(r"prog.py:2 in (\S+)", source)), {"step"})


def log_for(path):
    """The log that an expected output belongs to."""
    stem = re.sub(r"\.(expected\.json|ops\.txt(\.zst)?)$", "", path.name)
    (log,) = [
        each
        for each in path.parent.glob(f"{stem}.*")
        if each.name[len(stem) :].startswith((".jitlog", ".jlog", ".log.jit"))
    ]
    return log


@needs_corpus
class Corpus(Scenario):
    def test_json(self):
        paths = sorted(LOGS.rglob("*.expected.json"))
        self.assertEqual(len(paths), 23)
        keys = "index id kind parent guard jump entry_count labels first_location".split()
        for path in paths:
            with self.subTest(path.name):
                expected = json.loads(path.read_text())
                actual = json.loads(self.output("jit", log_for(path), "-f", "json"))
                for key in "header", "kinds", "op_totals", "truncated_at":
                    self.assertEqual(actual[key], expected[key])
                self.assertEqual(
                    [{key: trace[key] for key in keys} for trace in actual["traces"]],
                    [{key: trace[key] for key in keys} for trace in expected["traces"]],
                )

    def test_ops(self):
        paths = sorted(LOGS.rglob("*.ops.txt*"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                actual = self.tracegloss("jit", log_for(path), "--show", "ops").stdout
                self.assertSameLines(actual, read(path))

    def test_queries(self):
        """vmprof's listing marks no traces, so they are compared by their stages' ops."""
        for log, name, query in [
            ("tiny.jitlog", "tiny.query-loops", "loops"),
            ("bridges.jitlog.zst", "bridges.query-quarters", 'bridges & func("quarters")'),
            (
                "bridges.jitlog.zst",
                "bridges.query-float",
                'op("float_mul") | (loops & func("make"))',
            ),
        ]:
            with self.subTest(query):
                theirs = (LOGS / f"{name}.txt").read_text()
                ours = self.output("jit", LOGS / log, "--show", "ops", "--query", query)
                expected = re.findall(r"(?m)^  (?:\w+ = )?(\w+)\(", theirs)
                self.assertTrue(expected)
                self.assertEqual(re.findall(r"(?m)^\S+ = (\w+)\(", ours), expected)

    def test_repaired_names(self):
        """Each is that of the nearest `def` above, in the program that was run."""
        lines = (LOGS / "programs/prefix.py").read_text().splitlines()
        text = self.output(
            "jit", LOGS / "prefix.jitlog", "--show=source", "--source-dir", LOGS / "programs"
        )
        places = set(re.findall(r"prefix.py:(\d+) in (\S+)", text))
        self.assertGreater(len(places), 5)
        for number, name in places:
            self.assertEqual(name, re.findall(r"def (\w+)", "".join(lines[: int(number)]))[-1])
