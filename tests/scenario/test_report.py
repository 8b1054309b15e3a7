"""`tracegloss report`: the file, and what a person sees and can do in a browser."""

import gzip
import json
import os
import pty
import re
import subprocess
import unittest
from collections import Counter
from functools import cache
from urllib.parse import parse_qsl, urlencode

from browser import CHROMIUM, Browser
from jitlog_writer import Log, jump, label, sample
from profiles import ProfileScenario
from support import CORPUS, DATA, EXAMPLE, needs_corpus

ELF = EXAMPLE / "program.elf"
RUN = (ELF, EXAMPLE / "trace.txt")
TRACE = RUN[1].read_text()
AWKWARD = "</script><!--<script><img src=x onerror=alert(1)>\"';&amp;"


def number(text):
    return int(text.replace(",", ""))


def call_log(*calls):
    """Each call is a thread, an address, and the times of its entry and exit."""
    events = [
        (time, f"{sign} 0 {address:#x} 0x1 {thread} {time}\n")
        for thread, address, *times in calls
        for sign, time in zip("+-", times)
    ]
    return "# tracegloss call log 1\n" + "".join(line for _, line in sorted(events))


class ReportScenario(ProfileScenario):
    def report(self, *arguments, **options):
        self.tracegloss("report", *arguments, "-o", "report.html", **options)
        return self.scratch / "report.html"


class File(ReportScenario):
    def data(self, *arguments, **options):
        page = self.report(*arguments, **options).read_text()
        return json.loads(re.search(r'id="data">(.*)</script>', page, re.DOTALL)[1])

    def stays(self, *arguments):
        """The timeline's step, and its innermost frames: hart, name, start and end."""
        data = self.data(*arguments)
        timeline, stays = data["timeline"], []
        for hart, *changes in timeline["tracks"]:
            now = timeline["origin"] + sum(changes[:1]) * timeline["step"]
            for stack, steps in zip(changes[1::2], changes[2::2]):
                start, now = now, now + steps * timeline["step"]
                if stack:
                    name = data["names"][timeline["stacks"][2 * stack - 2]]
                    stays.append((hart, name, start, now))
        return timeline["step"], stays

    def lengths(self, *arguments):
        sums = Counter()
        for _, name, start, end in self.stays(*arguments)[1]:
            sums[name] += end - start
        return sums

    def test_same_in_every_mode(self):
        self.assertSameInEveryMode("report", *RUN)

    def test_a_short_timeline_is_exact(self):
        log = call_log((1, 0x100, 10, 90), (1, 0x200, 25, 31), (2, 0x300, 40, 47))
        self.assertEqual(
            self.stays(self.write("log", log)),
            (
                1,
                [
                    (1, "0x100", 10, 25),
                    (1, "0x200", 25, 31),
                    (1, "0x100", 31, 90),
                    (2, "0x300", 40, 47),
                ],
            ),
        )

    def test_the_timeline_adds_up_to_the_profile(self):
        run = DATA / "mem/demo-rv32.elf", DATA / "mem/demo-rv32.commits.log.zst"
        for region in [], ["--inside=main"], ["--from=insn:500", "--to=insn:1200"]:
            with self.subTest(region=region):
                expected = +Counter(self.column("self", *run, *region))
                self.assertEqual(self.lengths(*run, *region), expected)
        cycles = self.json("top", *RUN)["cycles"]
        self.assertAlmostEqual(sum(self.lengths(*RUN).values()), cycles, delta=1)

    def test_a_long_timeline_shows_what_ran_at_each_step(self):
        calls = [(1, 0x100 + n % 3, 7 * n, 7 * n + 5) for n in range(30_000)]
        step, stays = self.stays(self.write("log", call_log(*calls)))
        self.assertGreater(step, 1)
        shown = {at: name for _, name, start, end in stays for at in range(start, end, step)}
        ran = {at: hex(pc) for _, pc, *times in calls for at in range(*times) if at % step == 0}
        self.assertEqual(shown, ran)

    def test_size_does_not_follow_the_length_of_the_trace(self):
        def size(count):
            calls = [(1, 0x100 + n % 3, 7 * n, 7 * n + 5) for n in range(count)]
            return self.report(self.write("log", call_log(*calls))).stat().st_size

        self.assertLess(size(100_000), 1.25 * size(10_000))

    def test_a_clock_that_starts_again_goes_on(self):
        body = TRACE.split("\n\n")[0] + "\n"
        _, stays = self.stays(ELF, self.write("twice", 2 * body))

        self.assertGreater(stays[-1][3], 1.9 * self.json("top", *RUN)["cycles"])

    def test_instructions_without_text_get_objdumps(self):
        data = self.data(ELF, self.write("pcs", "80000000\n"), "--trace-format=pcs")
        self.assertRegex(data["assembly"][data["instructions"][1]], "^auipc")

    def test_damage_is_an_error_that_the_page_names(self):
        packed = gzip.compress(TRACE.encode())
        damaged = self.write("trace.gz", packed[:-8] + bytes(4) + packed[-4:])
        self.assertRegex(self.output("report", ELF, damaged, status=2), '"warnings":"[^"]*trace.gz')
        self.assertFalse(self.report(ELF, damaged, status=2).exists())

    def test_a_terminal_is_refused(self):
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        self.assertRefused("-o report.html", "report", *RUN, stdout=ends[1])


@cache
def shared_browser():
    browser = Browser()
    unittest.addModuleCleanup(browser.close)
    unittest.addModuleCleanup(shared_browser.cache_clear)
    return browser


@unittest.skipUnless(CHROMIUM, "chromium is not on PATH")
class PageScenario(ReportScenario):
    def open(self, *arguments, **selection):
        self.page = shared_browser()
        self.page.complaints.clear()
        self.page.open(self.report(*arguments), urlencode(selection))
        self.addCleanup(lambda: self.assertEqual(self.page.complaints, []))
        return self.page

    def selection(self):
        return dict(parse_qsl(self.page.evaluate("location.hash.slice(1)")))

    def panel(self, title):
        """The rows of the panel with that heading."""
        panels = self.page.each(
            ".panel:has(> h2)",
            """[it.firstChild.textContent, [...it.querySelectorAll("tbody tr")]
                .map(row => [...row.cells].map(cell => cell.textContent))]""",
        )
        return dict(panels)[title]

    def visit_each_view(self):
        """Returns all their text."""
        texts = []
        for title in self.page.each("nav a"):
            self.page.click("nav a", title)
            self.assertEqual(self.page.each("nav [aria-current=page]"), [title])
            self.assertTrue(self.page.each("main h2"))
            self.assertTrue(self.page.evaluate("document.body.scrollWidth <= innerWidth"), title)
            texts += self.page.each("main")
        self.assertNotRegex("".join(texts), r"undefined|NaN|Infinity|\[object")
        return "".join(texts)

    def assertTableIsTop(self, *run):
        rows = self.open(*run, view="functions").rows(".with-card > .stack")
        self.assertEqual(
            sorted((row[0], number(row[1]), number(row[3])) for row in rows),
            sorted(
                (row["name"], row["self"], row["total"]) for row in self.json("top", *run)["rows"]
            ),
        )


class TracePage(PageScenario):
    def test_a_sum_has_every_view_but_the_timeline(self):
        self.tracegloss("export", *RUN, "-o", "part.pprof")
        self.assertTableIsTop("part.pprof", "part.pprof")
        self.assertEqual(self.page.each("nav a"), ["Summary", "Flame graph", "Functions", "Source"])
        self.assertIn("2 traces", self.page.each("h1")[0])
        self.assertIn("num.c", self.visit_each_view())

    def test_from_flame_graph_to_function_to_line_to_instructions(self):
        page = self.open(*RUN)
        page.click(".flame a", "fib")
        self.assertHas(self.selection(), {"view": "flame", "function": "fib"})
        self.assertEqual(page.each(".flame a[tabindex='0']", "it.style.width"), ["100%"])
        page.click(".links a", "In the table")
        self.assertEqual(page.each("tr.current td:first-child"), ["fib"])
        page.click(".links a", "num.c")
        self.assertIn(" fib(", page.each(".line.current code")[0])

        hottest = max(self.table("top", *RUN, "--source=fib"), key=lambda row: int(row["self"]))
        line = hottest["name"].rpartition(":")[2]
        page.click(f".line[data-line='{line}']:not([open]) summary")
        self.assertEqual(self.selection()["line"], line)
        instructions = page.rows(f".line[data-line='{line}']")
        self.assertEqual(sum(number(row[0]) for row in instructions), int(hottest["self"]))
        for runs, _, address, text, *_ in instructions:
            self.assertEqual(TRACE.count(f"M {address} {text.split('  taken')[0]}"), number(runs))

        page.evaluate("new Promise(done => { onhashchange = done; history.back(); })")
        self.assertEqual(page.each("nav [aria-current=page]"), ["Functions"])

    def test_the_table_has_the_figures_of_top(self):
        self.assertTableIsTop(*RUN)
        self.assertTableIsTop(*RUN, "--inline")

    def test_callers_are_exact_when_the_flame_graph_is_pruned(self):
        page = self.open(*RUN, "--max-paths=4", view="functions", function="fib")
        self.assertIn("Total, at least", page.each(".edges th"))
        self.assertEqual(
            {row[0]: number(row[1]) for row in page.rows(".edges > :first-child")},
            {caller: calls for (caller, to), calls in self.edges(*RUN).items() if to == "fib"},
        )

    def test_the_summary_names_the_region_and_what_went_in(self):
        text = self.open(*RUN, "--inside=fib").each("main")[0]
        self.assertIn("Only a part of the run is shown: --inside fib.", text)
        self.assertIn("lines ran in the region", text)
        self.assertIn("in which something ran", text)

    def test_a_small_function_is_zoomed_to(self):
        rows = self.json("top", *RUN)["rows"]
        name = min((row for row in rows if row["calls"]), key=lambda row: row["total"])["name"]
        page = self.open(*RUN, view="functions", function=name, search=f"{name} ")
        self.assertEqual(page.each("tr.current td:first-child"), [name])
        page.click(".links a", "In the flame graph")
        self.assertEqual(page.each(".flame a[tabindex='0']"), [name])

    def test_callers_and_callees(self):
        edges = self.edges(*RUN)
        page = self.open(*RUN, view="functions", function="fib")
        callers = {row[0]: row[1:] for row in page.rows(".edges > :first-child")}
        self.assertEqual(
            {name: number(calls) for name, (calls, _) in callers.items()},
            {caller: calls for (caller, callee), calls in edges.items() if callee == "fib"},
        )
        self.assertEqual(number(callers["main"][1]), self.top(*RUN)["fib"]["total"])
        page.click(".edges a", "main")
        self.assertEqual(
            {name: number(calls) for name, calls, _ in page.rows(".edges > :last-child")},
            {callee: calls for (caller, callee), calls in edges.items() if caller == "main"},
        )

    def test_sorting_and_another_metric(self):
        page = self.open(*RUN, view="functions", metric="cycles")
        cycles = sorted(self.column("total_cycles", *RUN).values())
        for expected in cycles[::-1], cycles:
            page.click("th button", "Total")
            self.assertEqual([number(row[3]) for row in page.rows("main")], expected)

    def test_search_and_moving_by_keyboard(self):
        page = self.open(*RUN)
        page.press("4", "/", *"FIB", "Enter")
        self.assertEqual([row[0] for row in page.rows("main")], ["fib"])
        page.press("2")
        self.assertEqual(self.selection(), {"view": "flame", "search": "FIB"})
        self.assertEqual(set(page.each(".flame a:not(.dim)")) - {""}, {"fib"})
        share = self.top(*RUN)["fib"]["total"] / self.json("top", *RUN)["total"]
        self.assertIn(f"{share:.1%}", page.each(".hint")[0])
        page.press("Tab", "ArrowDown", "ArrowRight", "Enter")
        self.assertEqual(
            page.each(":focus", "it.title.split('\\n')[0]"), [self.selection()["function"]]
        )

    def test_timeline(self):
        log = call_log((1, 0x100, 0, 1000), (1, 0x200, 600, 800), (2, 0x300, 0, 500))
        page = self.open(self.write("log", log), view="timeline")
        self.assertEqual(page.each(".timeline summary"), ["Thread 1", "Thread 2"])
        page.click("canvas", at=(0.7, 0.75))
        self.assertEqual(page.each(".tile strong"), ["200 ns", "200 ns", "1"])
        page.press("+", "ArrowRight")
        page.click("canvas", at=(0.1, 0.25))
        self.assertHas(self.selection(), {"function": "0x100", "from": "350", "to": "850"})

    def test_a_recursive_call_is_one_slice(self):
        def tree(depth, site, start, end):
            third = (end - start) // 3
            inner = [(0x110, start + 10, start + third), (0x120, end - third, end - 10)]
            lines = [tree(depth + 1, *call) for call in inner] if depth < 3 else []
            entry, exit = (f"{depth} 0x100 {site:#x} 1 {time}\n" for time in (start, end))
            return f"+ {entry}{''.join(lines)}- {exit}"

        log = self.write("log", call_log() + tree(0, 1, 0, 2700))
        page = self.open(log, view="timeline")
        page.point("canvas", at=(2600 / 2700, 2.5 / 4))
        self.assertEqual(page.each("canvas", "it.title"), ["0x100\ntime: 286 ns"])

    def test_coverage_in_the_margin(self):
        elf, trace = DATA / "mem/demo-rv32.elf", DATA / "mem/demo-rv32.commits.log.zst"
        page = self.open(elf, trace, view="source", function="main")
        addresses = "\n".join(self.top(elf, trace, "--by=address"))
        places = subprocess.run(
            ["llvm-addr2line", "-e", elf],
            input=addresses,
            text=True,
            capture_output=True,
            check=True,
        ).stdout

        ran = set(re.findall(r"/main.c:([1-9]\d*)", places))
        never = set(page.each(".line.never", "it.dataset.line"))
        self.assertTrue(ran and never and not ran & never)
        self.assertLessEqual(ran, set(page.each(".line.ran, .line.partly", "it.dataset.line")))

    def test_other_kinds_of_run_and_a_narrow_window(self):
        shared_browser().resize(380, 700)
        self.addCleanup(shared_browser().resize, 1280, 800)
        untimed = self.write("log", "+ 0 0x100 0x1\n+ 1 0x200 0x108\n- 2 0x200 0x108\n")
        for run in RUN, RUN[1:], [untimed]:
            self.open(*run)
            self.visit_each_view()

    def test_theme(self):
        page = self.open(*RUN)
        before = page.each("body", "getComputedStyle(it).backgroundColor")
        page.click("button", "Theme")
        self.assertNotEqual(page.each("body", "getComputedStyle(it).backgroundColor"), before)

    def test_warnings_are_on_the_page(self):
        page = self.open(ELF, self.write("cut", TRACE[: TRACE.index("M 0x8", 5000) + 5]), "-q")
        self.assertRegex(page.each(".warning")[0], "cut")

    def test_the_policy_allows_no_request(self):
        page = self.open(*RUN)
        picture = json.dumps(self.write("a.svg", "<svg/>").as_uri())
        refused = page.evaluate(f"""new Promise(done => {{
            document.onsecuritypolicyviolation = event => done(event.effectiveDirective);
            new Image().src = {picture};
        }})""")
        self.assertEqual(refused, "img-src")
        page.evaluate("new Promise(done => setTimeout(done, 100))")
        self.assertTrue(page.complaints)
        page.complaints.clear()

    def test_users_text_stays_text(self):
        elf = self.write("a.elf", ELF.read_bytes().replace(b"\0fib\0", b"\0<\n\xff\0"))
        self.write("src/num.c", (AWKWARD.encode() + b"\xff\0\n") * 30)
        trace = self.write("<b>&'\".txt", TRACE)
        page = self.open(elf, trace, "--source-dir", self.scratch)
        page.click(".flame a", "<\n\ufffd")
        self.assertIn(AWKWARD + "\ufffd", self.visit_each_view())
        self.assertTrue(page.evaluate("document.title").startswith(trace.name))
        self.assertEqual(page.each("img, b"), [])

    @needs_corpus
    def test_corpus(self):
        self.assertTableIsTop(
            CORPUS / "snitch/medium/gcc.elf", CORPUS / "snitch/medium/gcc.txt.zst"
        )
        self.visit_each_view()
        self.assertTableIsTop(CORPUS / "drsamples/basic.sym", CORPUS / "drsamples/basic.addr")
        self.visit_each_view()


class JitPage(PageScenario):
    def test_from_guard_to_source_to_ops_to_bridge(self):
        self.write("prog.py", "".join(f"line_{n}()\n" for n in range(1, 10)))
        page = self.open(self.write("a.jitlog", bytes(sample())), view="guards")
        self.assertEqual(
            page.each(".ranked :is(.number, .position)"),
            ["300", "75.0%", "prog.py:3 f", "100", "25.0%", "prog.py:6 f"],
        )
        page.click("td a", "prog.py:3")
        self.assertEqual(page.each(".line.current summary code"), ["line_3()"])
        self.assertEqual(page.each(".line.current .bytecode"), ["0 NOP"])
        self.assertEqual(page.each(".failure"), ["failures: 300 → bridge 2"])
        page.click(".failure a")
        self.assertEqual(
            [row[:2] for row in page.rows("aside")],
            [["loop 1", "1,000"], ["└ bridge 2", "300"], [" └ bridge 3", "100"]],
        )
        page.click("summary", "200")
        self.assertRegex(page.each(".op")[0], "call.*upper")
        page.click("nav a", "Source")
        self.assertEqual(page.each(".line[data-line='3'] .figure")[0], "1,000")
        page.click("nav a", "Loops")
        page.press("/", *"line_3")
        self.assertEqual([row[0] for row in page.rows("aside")], ["loop 1", "└ bridge 2"])

    def test_a_log_without_counters_and_with_awkward_text(self):
        log = Log().start(1).stage("opt").at(1, scope=AWKWARD, file=AWKWARD, opcode=AWKWARD)
        log.op("int_add", AWKWARD).loop(2, 0x1000, [label(0x10), 1, jump(0x10)])
        page = self.open(self.write("a.jitlog", bytes(log)))
        self.assertIn("no counters", page.each(".warning")[0])
        self.assertIn(AWKWARD, self.visit_each_view())
        self.assertEqual(page.each("img"), [])
