"""`tracegloss report`: each figure that a browser shows is the one that a command prints."""

import re
import shutil
import unittest
from collections import Counter

from exports import ExportScenario
from image_support import on_x86
from jitlog_writer import Log, sample
from support import CORPUS, DATA, ROOT, needs_corpus, plain_build_only
from test_report import ELF, TRACE, PageScenario, number

DEMO = DATA / "mem/demo-rv32.elf", DATA / "mem/demo-rv32.commits.log.zst"
SHOW_ALL = """for (let more; more = document.querySelector(".scrolls > button:not([hidden])");)
    more.click()"""


def as_printed(share):
    """The page tells a tiny share from none, and nearly all from all."""
    return {"<0.1%": "0.0%", ">99.9%": "100.0%"}.get(share, share)


class FigureScenario(PageScenario, ExportScenario):
    def show(self, title):
        self.page.click("nav a", title)
        self.page.evaluate(SHOW_ALL)

    def margin(self):
        """The figures beside each line of the open file that has some, by its number."""
        rows = self.page.each(
            ".line[data-line]",
            "[+it.dataset.line, [...it.querySelectorAll('.figure')].map(each => each.textContent)]",
        )
        return {line: [number(n or "0") for n in texts] for line, texts in rows if any(texts)}

    def assertAllFits(self, width):
        """No view is wider than the window, and no link is cut off."""
        self.page.resize(width, 800)
        self.addCleanup(self.page.resize, 1280, 800)
        for title in self.page.each("nav a"):
            self.page.click("nav a", title)
            hidden = self.page.each(
                "main :is(td, .line) a, main h2",
                """[...it.getClientRects()].some(({right}) => right > 1 + Math.min(innerWidth,
                    it.closest("td, .panel").getBoundingClientRect().right)) && it.textContent""",
            )
            self.assertEqual([text for text in hidden if text], [], f"{title} at {width}")
            self.assertLessEqual(self.page.evaluate("document.body.scrollWidth"), width, title)


class Traces(FigureScenario):
    def assertFunctionsAreTops(self, run):
        self.show("Functions")
        rows = self.page.each(
            "tbody tr",
            "[it.querySelector('a').title, ...[...it.cells].slice(1).map(td => td.textContent)]",
        )
        top = self.json("top", *run)["rows"]
        keys = {"Self": "self", "Total": "total", "Calls": "calls"}
        titles = self.page.each("th")
        shown = [title for title in titles if title in keys]
        self.assertCountEqual(
            [[row[titles.index(title)] for title in shown] for row in rows],
            [
                ["–" if row[keys[title]] is None else f"{row[keys[title]]:,}" for title in shown]
                for row in top
            ],
        )
        printed = re.findall(r"(?m)^ *(\d+) +([\d.]+%) ", self.output("top", *run, "-n0"))
        self.assertCountEqual(
            [(row[1].replace(",", ""), as_printed(row[2])) for row in rows], printed
        )
        own = {(row["name"], row["self"]) for row in top}
        self.assertLessEqual({(row[0], number(row[1])) for row in rows if " (" not in row[0]}, own)

    def assertLinesAreTops(self, run, has_coverage=True):
        self.show("Source")
        path = "/" + self.page.each(".panel[data-file]", "it.dataset.file")[0].lstrip("/")
        expected = {}
        for row in self.json("top", *run, "--by=line")["rows"]:
            file, _, line = row["name"].rpartition(":")
            if f"/{file}".endswith(path) and line != "0":
                expected[int(line)] = [row["self"], row["total"]]
        margin = self.margin()
        self.assertTrue(expected)
        self.assertEqual({line: costs[:2] for line, costs in margin.items() if costs[1]}, expected)
        if has_coverage:
            lcov = self.output("export", *run, "-flcov", f"--include=*{path[1:]}")
            hits = {int(line): int(n) for line, n in re.findall(r"(?m)^DA:(\d+),(\d+)", lcov)}
            self.assertTrue(hits)
            self.assertEqual({line: margin[line][2] for line in hits}, hits)

    def assertFramesAreFolded(self, run):
        totals = Counter()
        for stack, cost in self.folded(*run).items():
            for depth in range(stack.count(";") + 1):
                totals[depth, ";".join(stack.split(";")[: depth + 1])] += cost
        whole = self.json("top", *run)["total"]
        self.show("Flame graph")
        titles = self.page.each(".flame-row", "[...it.children].map(frame => frame.title)")
        self.assertCountEqual(
            [
                (depth, number(re.search(r": ([\d,]+) \(\S+\)$", title)[1]))
                for depth, row in enumerate(titles[1:])
                for title in row
            ],
            [(depth, n) for (depth, _), n in totals.items() if n / whole >= 0.002 and depth < 99],
        )

    def assertPageIsTheCommands(self, *run, are_samples=False):
        page = self.open(*run)
        self.assertEqual(number(page.each(".tile strong")[0]), self.json("top", *run)["total"])
        self.assertFunctionsAreTops(run)
        self.assertLinesAreTops(run, has_coverage=not are_samples)
        if not are_samples:
            self.assertFramesAreFolded(run)

    def test_the_demo(self):
        self.assertPageIsTheCommands(*DEMO)
        page = self.open(*DEMO, view="source", function="filter")
        # The compiler made two copies of this line, which runs for 64 samples in each of 4 calls.
        self.assertEqual(self.margin()[43][2], 256)
        page.click("nav a", "Timeline")
        longest = {row["name"]: row["max"] for row in self.json("times", *DEMO)["rows"]}
        for name in "filter", "sort", "fib":
            self.open(*DEMO, view="functions", function=name).click(".links a", "In the timeline")
            self.assertIn(f"This call in instructions: {longest[name]:,}.", page.each(".card")[0])

    def test_a_sum(self):
        self.assertPageIsTheCommands(*DEMO, DEMO[1], self.export("part.pprof", *DEMO))
        self.show("Source")
        self.page.click("aside a", "algo.c")
        self.assertEqual(self.margin()[43][2], 3 * 256)

    def test_a_sum_of_runs_that_take_different_copies_of_a_line(self):
        demo = ROOT / "examples/demo"
        run = [demo / name for name in ("demo.elf", "spike.log.zst", "limit100.log.zst")]
        for file, line, in_each in ("main.c", 37, 1), ("start_rv.S", 59, 5):
            self.open(*run, view="source", search=f"{file}:{line}")
            self.assertEqual(self.margin()[line][2], 2 * in_each)

    def test_several_harts(self):
        lines = TRACE.splitlines(keepends=True)
        files = [self.write(f"trace_hart_{n:05x}.txt", "".join(lines[: 900 - n])) for n in (0, 17)]
        self.assertPageIsTheCommands(ELF, *files)
        self.show("Summary")
        self.assertEqual(
            {row[0]: number(row[1]) for row in self.panel("Harts")},
            self.column("self", ELF, *files, "--by=hart"),
        )
        self.show("Timeline")
        self.assertEqual(self.page.each(".timeline summary"), ["Hart 0", "Hart 17"])

    def test_samples(self):
        counts = Counter(re.findall(r" M (0x\w+)", TRACE)[::7])
        samples = self.write("samples", "".join(f"{n} {pc}\n" for pc, n in counts.items()))
        self.assertPageIsTheCommands(ELF, samples, "--trace-format=count-addr", are_samples=True)
        self.assertEqual(self.page.each("nav a"), ["Summary", "Functions", "Source"])

    @on_x86
    @plain_build_only
    def test_the_cpp_workload(self):
        self.tool("g++", "-O2", "-g", "-static", ROOT / "bench/workloads/regex.cpp", "-o", "regex")
        self.tool("qemu-x86_64", "-d", "in_asm,exec,nochain", "-D", "log", "regex", "20")
        run = "regex", "log"
        self.assertPageIsTheCommands(*run)
        self.show("Functions")
        names = self.page.each("td:first-child")
        self.assertEqual(len(set(names)), len(names))
        self.assertLess(max(map(len, names)), 140)
        for width in 1280, 400:
            self.assertAllFits(width)

        # Most stacks of this function are too thin to be drawn.
        stacks = self.folded(*run)
        share = sum(n for stack, n in stacks.items() if "_int_free" in stack) / sum(stacks.values())
        self.page.open(self.export("a.svg", *run))
        self.page.press("/", *"_int_free")
        self.assertEqual(self.page.each("#status"), [f"Matched: {share:.1%}"])
        page = self.open(*run, view="flame", search="_int_free")
        self.assertIn(f"Stacks that match: {share:.1%} ", page.each(".hint")[0])


PROGRAM = """\
import re
def a(i):
    return i & 3
def calls(n):
    t = 0
    for i in range(n):
        t += a(i) + a(i) + a(i) + a(i)
    return t
def branches(n):
    t = 0
    for i in range(n):
        if i % 3 == 0:
            t += 1
        elif i % 3 == 1:
            t += len(str(i))
        else:
            t += a(
                a(i)
            )
    return t
calls(100_000)
branches(400_000)
squares = [i * i for i in range(10**6)]
for i in range(3000):
    re.search("(a|bc)*d", "abcabcaabc" * 3 + "d")
"""


class JitLogs(FigureScenario):
    def assertPageIsTheCommands(self, log):
        page = self.open(log)
        summary = self.output("jit", log)
        census = [text for text in page.each(".tile", "it.innerText") if "failures" not in text]
        self.assertIn(", ".join(" ".join(text.split()) for text in census), summary)
        self.show("Loops")
        self.assertEqual(
            [
                (row[1].replace(",", "").replace("–", "-"), row[0].strip("└ \xa0"))
                for row in page.rows("aside")
            ],
            re.findall(r"(?m)^ +(\d+|-) +([a-z]+ \d+)", summary),
        )
        for view in "guards", "costs":
            self.show(view.title())
            self.assertEqual(
                [number(text) for text in page.each(".ranked td:first-child")],
                [row["count"] for row in self.json("jit", log, f"--show={view}")["lines"]],
            )
            printed = self.output("jit", log, f"--show={view}")
            self.assertEqual(
                [as_printed(text) for text in page.each(".ranked .share")],
                re.findall(r"(?m)^ +\d+ +([\d.]+%)", printed),
            )

    def test_aborted_traces(self):
        log = sample().start(4).stage("noopt").at(2).op("int_add")
        log = self.write("a.jitlog", bytes(log.add(0x21, log.word(4))))
        self.assertPageIsTheCommands(log)
        self.show("Source")
        # Its ops are two labels, two calls and a guard, and not the aborted trace's too.
        self.assertEqual(self.margin()[2], [1000, 5])

    @needs_corpus
    def test_a_large_log(self):
        self.assertPageIsTheCommands(CORPUS / "jitlog/wide.jitlog.zst")
        self.assertAllFits(1280)

    def test_a_log_that_began_late(self):
        log = Log().bridge(7, 0x2000, 0xA0, [4]).count("e", 1, 9).count("b", 0xA0, 3)
        self.assertPageIsTheCommands(self.write("a.jitlog", bytes(log)))
        self.assertIn("starts late", self.page.each(".warning")[0])
        self.show("Guards")
        self.assertEqual(
            self.page.each(".finding"), ["a guard that is not in the log, to bridge 7"]
        )

    @on_x86
    @unittest.skipUnless(shutil.which("pypy3"), "no pypy3")
    def test_a_log_of_pypy(self):
        self.tool("env", "JITLOG=log", "pypy3", "-S", self.write("prog.py", PROGRAM))
        self.assertPageIsTheCommands("log")
        page = self.page

        # Each trace has its own share of a line's cost.
        costs = self.json("jit", "log", "--show=costs")["lines"]
        self.assertEqual(
            [number(text) for text in page.each(".ranked td:nth-child(3)")],
            [sum(op["in_loop_body"] for op in line["ops"]) for line in costs],
        )
        by_trace = [row for row in page.rows("main") if "ll_str__Integer" in row[3]]
        self.assertGreater(len({row[3] for row in by_trace}), 1)
        self.assertIn(sum(number(row[0]) for row in by_trace), range(130_000, 133_334))
        self.assertIn("call, if needed", page.each("main")[0])

        # The interpreter runs a loop about a thousand times before it is compiled.
        self.show("Source")
        runs = {line: figures[0] for line, figures in self.margin().items()}
        for line, times in {7: 100_000, 12: 400_000, 14: 266_666, 17: 133_333, 23: 10**6}.items():
            self.assertAlmostEqual(runs[line], times, delta=3000, msg=line)

        page = self.open("log", view="loops", search="prog.py:23")
        body = page.each(".divider + .line .figure")[0]
        self.assertAlmostEqual(number(body), 10**6, delta=3000)
        self.assertRegex(
            self.output("jit", "log", "--show=source"), rf" {number(body)}  \S*prog.py:23"
        )

        page = self.open("log", view="guards", search="rsre_")
        self.assertRegex(page.each(".ranked td:last-child")[0], "^rsre_")

        page = self.open("log", view="guards", search="prog.py:14")
        finding = page.each(".finding")[0].partition("advice")[0]
        self.assertIn(finding, self.output("jit", "log", "--show=guards"))
        page.click(".finding a")
        in_view = (
            "it.getBoundingClientRect().top > 0 && it.getBoundingClientRect().bottom < innerHeight"
        )
        self.assertEqual(page.each(".op.current, tr.current", in_view), [True, True])
        bridge = finding.rpartition("to ")[2]
        self.assertRegex(page.each(".op.current")[0], f"^{finding.split()[0]}.*{bridge}$")
        page.press("/", *bridge)
        self.assertEqual(page.each("h2 code"), [bridge])

        self.open("log")
        for width in 1280, 768, 400:
            self.assertAllFits(width)
