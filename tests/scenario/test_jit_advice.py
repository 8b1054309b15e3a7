"""What `jit` blames, in programs that have one slow line each, and the figures of its page."""

import json
import os
import shutil
import subprocess
import unittest

from support import DATA, Scenario
from test_report import PageScenario, shared_browser

PLANTED = DATA / "jit" / "planted"

SEARCH_AND_APPEND = """\
def job(n):
    seen, report = [], ""
    for i in range(n):
        key = ("key%d." % (i % 500))[:-1]
        if key not in seen:
            seen.append(key)
        report += key + "\\n"
job(4000)
"""

AMONG_SHORT_STRINGS = """\
def job(n):
    words, t = ["w%d" % i for i in range(300)], 0
    for i in range(n):
        name = str(i)
        t += len(name.upper()) + len(name.replace("1", "22")) + len(name.split("2"))
        t += len(words[::-1])
        t += len(" ".join(words))
job(2500)
"""

BOXES = """\
class Box:
    pass
def fill(n):
    kept = [None]
    for i in range(n):
        box = Box()
        i += 1
        kept[0] = box
fill(4000)
"""

BRANCHES = """\
def a(i):
    return i & 1
def job(n):
    t = 0
    for i in range(n):
        t += a(i) + a(i) + a(i) + a(i)
        k = i & 3
        if k == 0:
            t += 1
        elif k == 1:
            t += 2
        else:
            t = max(t,
                    i,
                    3)
job(400000)
"""

needs_pypy = unittest.skipUnless(
    shutil.which("pypy3") and os.uname().machine != "aarch64", "no pypy3 that writes counters"
)


def record(scratch, program):
    variables = {**os.environ, "JITLOG": "a.jitlog"}
    command = ["pypy3", "-S", "-B", program]
    subprocess.run(command, cwd=scratch, env=variables, check=True, stdout=subprocess.DEVNULL)
    return scratch / "a.jitlog"


@needs_pypy
class Blame(Scenario):
    def lines(self, program, view):
        log = record(self.scratch, program)
        return json.loads(self.output("jit", log, "--show", view, "-fjson"))["lines"]

    def test_the_planted_line_comes_first(self):
        for name, view, advice in (
            ("walk", "costs", "deque"),
            ("invoice", "costs", "join"),
            ("scores", "costs", "sort once"),
            ("settings", "costs", "copies a whole dict"),
            ("shapes", "guards", "few classes"),
        ):
            with self.subTest(name):
                first = self.lines(PLANTED / f"{name}.py", view)[0]
                self.assertRegex(first["text"], "# slow$")
                self.assertIn(advice, " ".join(op["advice"] or "" for op in first["ops"]))

    def test_what_grows_goes_before_what_runs_more(self):
        lines = self.lines(self.write("p.py", SEARCH_AND_APPEND), "costs")
        self.assertEqual({line["lineno"] for line in lines[:2]}, {5, 7})
        self.assertEqual(max(lines, key=lambda line: line["count"])["lineno"], 4)
        text = self.output("jit", "a.jitlog", "--show", "costs")
        self.assertRegex(text, r"\* \S*p.py:5 .*\n.* \* +call: .*\n +advice: searches a list")
        self.assertIn("not of time", text)

    def test_a_whole_list_goes_before_several_short_strings(self):
        lines = self.lines(self.write("p.py", AMONG_SHORT_STRINGS), "costs")
        self.assertEqual({line["lineno"] for line in lines[:2]}, {6, 7})

    def test_an_allocation_is_on_the_line_that_asks_for_it(self):
        lines = self.lines(self.write("p.py", BOXES), "costs")
        allocating = {
            line["lineno"] for line in lines if any("new" in op["opname"] for op in line["ops"])
        }
        self.assertIn(6, allocating)
        self.assertNotIn(8, allocating)


@needs_pypy
class Page(PageScenario):
    def setUp(self):
        super().setUp()
        # Each module closes the browser that it has used.
        shared_browser.cache_clear()
        self.addCleanup(shared_browser.cache_clear)

    def test_a_cost_leads_to_its_op(self):
        page = self.open(record(self.scratch, self.write("p.py", SEARCH_AND_APPEND)), view="costs")
        page.click(".finding a")
        self.assertRegex(" ".join(page.each(".line[open] .op")), "_safe_find|newstr")

    def test_a_line_counts_once_each_time_that_it_runs(self):
        page = self.open(record(self.scratch, self.write("p.py", BRANCHES)), view="source")
        runs = {2: 1600000, 5: 400000, 6: 400000, 8: 400000, 9: 100000, 10: 300000, 13: 200000}
        for line, expected in runs.items():
            figure = page.each(f".line[data-line='{line}'] .figure")[0]
            # The interpreter runs the first thousand, and a guard's first failures are not counted.
            self.assertAlmostEqual(
                int(figure.replace(",", "")), expected, None, line, expected / 50
            )
