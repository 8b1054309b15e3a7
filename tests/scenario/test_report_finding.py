"""`tracegloss report`: finding things on the page, comparing runs, and tasks."""

import fcntl
import os
import re
import shutil
import struct
import subprocess
import termios
import tty

import test_tasks
from image_support import on_x86
from jitlog_writer import Log, jump, label, sample
from profile_runs import EXIT, build_and_run
from support import DATA, EXAMPLE
from test_report import ELF, RUN, PageScenario, ReportScenario, call_log, number, shared_browser
from test_top_base import Build

DEMO = DATA / "mem/demo-rv32.elf", DATA / "mem/demo-rv32.commits.log.zst"
BACK = "new Promise(done => { onhashchange = () => setTimeout(done); history.back(); })"
IN_VIEW = """(({top, bottom, right, width}) =>
    width > 0 && top >= 0 && bottom <= innerHeight && right <= innerWidth
)(it.getBoundingClientRect())"""


class Refusals(ReportScenario):
    def test_a_jit_log_takes_no_region_and_no_other_log(self):
        log = self.write("a.jitlog", bytes(sample()))
        for option in "--from=f", "--inside=f", "--hart=0", "--base=a.jitlog":
            self.assertRefused(f"{option.split('=')[0]} is for traces", "report", log, option)
        self.assertRefused("one JIT log at a time", "report", log, log)

    def test_the_old_run_is_not_overwritten(self):
        old = self.write("old", RUN[1].read_text())
        self.tracegloss("report", *RUN, "--base", old, "-o", old, status=2)
        self.assertEqual(old.read_text(), RUN[1].read_text())


class Terminal(ReportScenario):
    def test_a_table_fits_but_never_shows_two_names_alike(self):
        names = [f"{'a' * 60}{end}" for end in "xy"] + [f"{'b' * 30}{c}{'b' * 60}" for c in "xy"]
        build = Build(self.scratch, {"a.s": dict.fromkeys(names, 2)})
        screen, terminal = os.openpty()
        for end in screen, terminal:
            self.addCleanup(os.close, end)
        tty.setraw(terminal)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        run = build.elf, self.write("pcs", build.run()), "--trace-format=pcs", "-q"
        self.tracegloss("top", *run, stdout=terminal)
        rows = re.sub(r"\x1b\[[0-9;]*m", "", os.read(screen, 65536).decode()).splitlines()
        cut = [row for row in rows if "…" in row]
        self.assertEqual([re.search(r"a…a+(.)", row)[1] for row in cut], ["x", "y"])
        self.assertLessEqual(max(map(len, cut)), 80)
        self.assertTrue(all(name in "".join(rows) for name in names[2:]))


class Finding(PageScenario):
    def test_a_changed_source_file_is_named_on_the_page(self):
        trace = self.write("trace", RUN[1].read_text())
        (self.scratch / "src").mkdir()
        later = trace.stat().st_mtime + 60
        os.utime(shutil.copy(next(EXAMPLE.rglob("num.c")), self.scratch / "src"), (later, later))
        page = self.open(ELF, trace, "--source-dir", self.scratch, view="source", function="fib")
        self.assertRegex(page.each(".warning")[0], "^num.c is newer than the")
        self.assertIn("This file has changed", page.each("main")[0])

    def test_a_changed_python_file_is_named_too(self):
        log = self.write("a.jitlog", bytes(sample()))
        later = log.stat().st_mtime + 60
        os.utime(self.write("prog.py", "pass\n" * 9), (later, later))
        self.assertRegex(self.open(log).each(".warning")[0], "^prog.py is newer than the")

    def test_python_source_opens_at_its_figures(self):
        self.write("prog.py", "pass\n" * 900)
        log = (
            Log()
            .loop(1, 0x1000, [label(0x10), 700, ("int_add",), 701, jump(0x10)])
            .count("l", 0x10, 9)
        )
        self.narrow()
        page = self.open(self.write("a.jitlog", bytes(log)), view="source")
        self.assertEqual(page.each("details.line", IN_VIEW), [True, True])

    def narrow(self):
        shared_browser().resize(400, 700)
        self.addCleanup(shared_browser().resize, 1280, 800)

    def test_a_narrow_window_shows_a_line_s_total(self):
        self.narrow()
        page = self.open(*DEMO, view="source", search="main.c:46")
        rows = self.top(*DEMO, "--by=line")
        (line,) = (row for name, row in rows.items() if name.endswith("main.c:46"))
        shown = page.each(".current > summary .figure", f"{IN_VIEW} && it.innerText")
        self.assertEqual(shown[:2], [f"{line['self']:,}", f"{line['total']:,}"])

    def test_another_metric_keeps_the_file_of_the_chosen_line(self):
        # The function with the most instructions is not the one with the most cycles.
        build = Build(self.scratch, {"long.s": {"long": 30}, "slow.s": {"slow": 10}})
        page = self.open(build.elf, self.write("t", build.run({1: 100})), view="source", line=7)
        page.evaluate("document.querySelector('select').focus()")
        page.press("c")
        self.assertHas(self.selection(), {"metric": "cycles", "line": "7"})
        self.assertEqual(page.each("aside td:first-child")[0], "slow.s")
        self.assertEqual(page.each("aside .current a"), ["long.s"])

    def test_functions_sort_by_file_and_line(self):
        rows = self.open(*DEMO, view="functions", sort="Source").rows("main")
        places = [
            (file, int(line)) for file, line in (row[-1].split(":") for row in rows if row[-1])
        ]
        self.assertGreater(len(places), 20)
        self.assertEqual(places, sorted(places))

    @on_x86
    def test_a_stub_has_callers_but_is_no_function(self):
        source = self.write("a.c", '#include <stdio.h>\nint main(void) { puts("a"); puts("b"); }')
        subprocess.run(["gcc", "-g", "-no-pie", source, "-o", "a"], cwd=self.scratch, check=True)
        self.tracegloss("-d", "in_asm,exec,nochain", "-D", "log", "a", program="qemu-x86_64")
        page = self.open("a", "log", "--no-libraries", view="functions", function="puts@plt")
        self.assertEqual([row[:2] for row in page.rows(".edges > :first-child")], [["main", "2"]])
        names = [row[0] for row in page.rows(".stack")]
        self.assertIn("(outside)", names)
        functions = [name for name in names if not re.search(r"^\(|@plt$", name)]
        page.click("nav a", "Summary")
        self.assertIn(f"{len(functions)}functions ran", page.each(".tile"))

    def test_a_sum_names_its_files_and_counts_the_missing_ones(self):
        missing = [f"missing{n}" for n in range(30)]
        shared_browser().open(self.scratch / self.sum_page(*RUN, *missing))
        self.assertEqual(shared_browser().each("body > .warning")[3:], ["28 more warnings"])
        self.assertIn("30 files were left out", shared_browser().each("main summary")[0])
        self.assertIn("trace.txt, trace.txt", self.open(*RUN, RUN[1]).each("main details")[0])

    def sum_page(self, *arguments):
        return self.write("sum.html", self.output("report", *arguments, status=2))

    def test_what_never_ran_is_that_of_lcov(self):
        lcov = self.output("export", *DEMO, "-f", "lcov", "--include=*")
        page = self.open(*DEMO)
        page.click("a .tile")
        self.assertEqual(
            sorted(row[0] for row in self.panel("Functions")),
            sorted(re.findall(r"^FNDA:0,(.*)", lcov, re.MULTILINE)),
        )
        idle = len(re.findall(r"^DA:\d+,0$", lcov, re.MULTILINE))
        self.assertEqual(number(page.each(".tile strong")[1]), idle)
        self.assertEqual(sum(number(row[2]) for row in self.panel("Lines")), idle)
        self.assertIn("a branch was not reached", page.each("main")[0])
        page.press("4", "5", "/", *"over_limit")
        self.assertRegex(self.selection()["file"], "main.c$")
        self.assertEqual(page.each(".line.current", "it.classList.contains('never')"), [True])

    def test_coverage_of_chosen_files(self):
        for options in ["--include=algo.c"], ["--include=*", "--exclude=*.c"]:
            lcov = self.output("export", *DEMO, "-f", "lcov", *options)
            lines = len(re.findall(r"^DA:", lcov, re.MULTILINE))
            self.assertIn(f"of {lines} lines ran", self.open(*DEMO, *options).each("a .tile")[0])
        self.assertRefused("leave none", "report", *DEMO, "--include=nothing.c")

    def test_search_finds_inlined_functions_and_their_lines(self):
        page = self.open(*DEMO, view="functions", search="scale")
        own = self.top(*DEMO, "--inline")["scale"]["self"]
        self.assertEqual([(row[0], number(row[1])) for row in page.rows("main")], [("scale", own)])
        page = self.open(*DEMO, search="crc_byte")
        self.assertEqual(page.rows(".pair > .panel")[0][0], "algo.c:66")

    def test_search_goes_to_its_matches_and_back_returns(self):
        text = next(EXAMPLE.rglob("num.c")).read_text() + "\n" * 4000 + "// needle\n\n// needle\n"
        self.write("src/num.c", text)
        last = text.count("\n")
        self.narrow()
        page = self.open(*RUN, "-q", "--source-dir", self.scratch, view="source")
        in_view = "[+it.dataset.line, it.getBoundingClientRect().top < innerHeight]"
        page.press("/", *"needle")
        self.assertEqual(page.each(".line.current", in_view), [[last - 2, True]])
        page.press("Enter", "n")
        self.assertEqual(page.each(".line.current", in_view), [[last, True]])
        self.assertRegex(page.each(".matches")[0], "^2 of 2 matches")

        page = self.open(*RUN, view="source", search="num.c:5")
        self.assertEqual(page.each(".line.current", "it.dataset.line"), ["5"])
        page.click("details.line:not([open]) summary")
        page.click("details.line:last-of-type summary")
        page.point("details.line:last-of-type td a")
        place = (
            "[scrollY, [...document.querySelectorAll('.line[open]')].map(it => it.dataset.line)]"
        )
        before = page.evaluate(place)
        self.assertGreater(before[0], 0)
        page.click("details.line:last-of-type td a")
        self.assertEqual(self.selection()["view"], "functions")
        page.evaluate(BACK)
        self.assertEqual(page.evaluate(place), before)

    def test_a_call_log_covers_functions(self):
        source = "void used(void) {}\nvoid idle(void) {}\nint main(void) { used(); }\n"
        compiler = "gcc", "-g", "-finstrument-functions", self.write("a.c", source), "-o", "a"
        subprocess.run(compiler, cwd=self.scratch, check=True)
        self.tracegloss("record", "-o", "log", "./a")
        page = self.open("a", "log")
        self.assertEqual(page.each("a .tile"), ["66.7%of 3 functions with source ran"])
        page.click("a .tile")
        self.assertEqual(page.rows("main"), [["idle", "a.c:2"]])

    def test_the_card_by_keyboard(self):
        page = self.open(*RUN, view="functions")
        page.evaluate("document.querySelector('[data-key=\"function fib\"]').focus()")
        page.press("Enter")
        self.assertEqual(page.each(".card :focus"), ["fib"])
        page.press(*["Tab"] * (len(page.each(".card .links a")) + 1), "Enter")
        self.assertEqual(page.each(".card h2 :focus"), ["main"])
        page.press("Escape")
        self.assertEqual((page.each(".card"), page.each(":focus")), ([], ["main"]))

    def test_the_flame_graph_follows_the_card(self):
        page = self.open(*RUN, view="flame")
        page.click(".flame a", "vec_ramp")
        page.click(".edges a", "main")
        page.click(".edges a", "fib")
        self.assertEqual(page.each(".flame a.current")[0], "fib")
        page.evaluate("[...document.querySelectorAll('.flame a[title^=strlen]')].at(-1).focus()")
        page.press("ArrowDown")
        self.assertRegex(page.each(":focus", "it.title")[0], "^strlen")

    def test_dimmed_frames_can_be_read_in_both_themes(self):
        def lightness(color):
            parts = (((int(n) / 255 + 0.055) / 1.055) ** 2.4 for n in re.findall(r"\d+", color))
            return 0.05 + sum(part * weight for part, weight in zip(parts, (0.21, 0.72, 0.07)))

        page = self.open(*RUN, view="flame", search="fib")
        for _ in "both", "themes":
            page.click("button", "Theme")
            *colors, opacity = page.each(
                ".dim[title^=main]",
                "['color', 'backgroundColor', 'opacity'].map(key => getComputedStyle(it)[key])",
            )[0]
            dark, light = sorted(map(lightness, colors))
            self.assertEqual(opacity, "1")
            self.assertGreater(light / dark, 4.5)  # the contrast that WCAG asks of text

    def test_a_lane_stays_as_it_was_left(self):
        log = self.write("log", call_log((1, 0x100, 0, 1000), (2, 0x200, 600, 800)))
        page = self.open(log, view="timeline")
        page.click("summary", "Thread 2")
        page.click("canvas")
        self.assertEqual(self.selection()["function"], "0x100")
        self.assertEqual(page.each(".timeline details", "it.open"), [True, False])

    def test_a_zoom_is_kept_at_once_and_goes_to_a_call(self):
        log = self.write("log", call_log((1, 0x100, 0, 1000), (1, 0x200, 600, 800)))
        page = self.open(log, view="timeline")
        page.press("+", "1")
        self.assertHas(self.selection(), {"view": "summary", "from": "250", "to": "750"})
        page.press("3", "0")
        page.click("canvas", at=(0.7, 0.75), count=2)
        self.assertHas(self.selection(), {"function": "0x200", "from": "580", "to": "820"})
        page.press("Escape", "n")
        self.assertHas(self.selection(), {"function": "0x100", "from": "0"})

    def test_the_theme_outlasts_a_reload(self):
        page = self.open(*RUN)
        page.click("button", "Theme")
        chosen = page.each("html", "it.style.colorScheme")
        self.assertEqual(self.open(*RUN).each("html", "it.style.colorScheme"), chosen)
        self.assertIn(chosen, (["light"], ["dark"]))


class WorstCases(PageScenario):
    def test_they_are_the_commands(self):
        page = self.open(*DEMO, view="worst")
        self.assertEqual(
            page.each("pre"), [self.output("mem", "--stacks", *DEMO), self.output("crash", *DEMO)]
        )
        page.click(".worst .scrolls > button:not([hidden])")
        keys = "calls", "min", "median", "p99", "max", "max_at"
        self.assertEqual(
            sorted([*map(number, row[1:7])] for row in self.panel("Times")),
            sorted([row[key] for key in keys] for row in self.json("times", *DEMO)["rows"]),
        )

    def test_one_reading_serves_all_so_a_pipe_has_them(self):
        piped = self.output("report", DEMO[0], "-", input=DEMO[1].read_bytes())
        parts = (
            re.search(r'"worst":.*?"functions":', page)[0]
            for page in (piped, self.output("report", *DEMO))
        )
        self.assertEqual(*parts)

    @on_x86
    def test_a_fault_comes_first_and_quotes_no_source_that_is_left_out(self):
        self.write("a.c", "\nvoid _start(void) { *(volatile int *)0 = 1; } // SECRET\n")
        self.tracegloss("-g", "-static", "-nostdlib", "a.c", "-o", "a", program="gcc")
        self.tracegloss("run", "-o", "a.tgt", "--", "./a", status=None)
        run = "a", "a.tgt", "--worst-cases"
        page = self.open(*run, view="worst")
        self.assertEqual(page.each("main h2")[0], "Faults")
        self.assertIn("SECRET", page.each("pre")[0])
        without = self.output("report", *run, "--no-source")
        self.assertIn("a.c:2", without)
        self.assertNotIn("SECRET", without)

    def test_which_runs_have_them(self):
        trap = "core   0: exception interrupt #7, epc 0x00001000\n"
        trap += "core   0: 0x00002000 (0x30200073) mret\n"
        loop = "core   0: 0x00001000 (0x0000006f) j pc + 0x0\n"
        for repeats, options, has_them in (
            (1000, [], True),
            (1000, ["--no-worst-cases"], False),
            (1_000_000, [], False),
            (1_000_000, ["--worst-cases"], True),
        ):
            trace = self.write(
                "log", f"{loop}{trap}{loop}core   0: Executed {repeats} times\n{loop}"
            )
            self.assertEqual('"worst":{' in self.output("report", trace, *options), has_them)


class Changes(PageScenario):
    def test_two_builds(self):
        old = Build(
            self.scratch / "monday",
            {"a/io.s": {"init": 40, "gone": 9}, "b/io.s": {"init": 60, "same": 5}},
        )
        new = Build(
            self.scratch / "tuesday",
            {"b/io.s": {"init": 90, "same": 5}, "a/io.s": {"init": 30, "fresh": 7}},
        )
        self.write("old", old.run())
        self.write("new", new.run())
        page = self.open("--trace-format=pcs", "--base=old", "--base-elf", old.elf, "new", new.elf)
        self.assertEqual(page.each(".tile strong"), ["118", "136", "+18"])
        rows = page.rows(".view > :nth-child(3)")
        self.assertEqual(
            [row[1:5] for row in rows],
            [
                ["+30", "+50.0%", "60", "90"],
                ["-10", "-25.0%", "40", "30"],
                ["-9", "gone", "9", "–"],
                ["+7", "new", "–", "7"],
                ["0", "0.0%", "4", "4"],
            ],
        )
        self.assertEqual(len({row[0] for row in rows}), 5)
        frames = "it.title.split(': ').at(-1)"
        both = {"118 → 136 (+18)", "60 → 90 (+30)", "40 → 30 (-10)", "5 → 5 (0)"}
        self.assertEqual(set(page.each(".flame a", frames)), {*both, "0 → 7 (+7)"})
        page.click(".hint a", "Show the old")
        self.assertEqual(set(page.each(".flame a", frames)), {*both, "9 → 0 (-9)"})
        page.click("nav a", "Source")
        self.assertEqual(
            sorted(row[0] for row in page.rows("aside")), ["a/io.s", "b/io.s", "start.s"]
        )

    @on_x86
    def test_lines_that_an_edit_has_moved(self):
        def function(name, *lines):
            return "".join(f"{line}\n" for line in (f"void {name}(void) {{", *lines, "}"))

        def build(name, *functions):
            calls = "".join(f"{text.split()[1][:-6]}();" for text in functions if "{" in text)
            text = f"volatile int v;\n{''.join(functions)}{function('_start', calls, EXIT)}"
            return build_and_run(self.scratch / name, {"a.c": text}, "-O0")

        # Each `v = 1` is one instruction.
        once, twice = "v = 1;", "v = 1; v = 1;"
        old_elf, old_log = build(
            "old",
            function("edited", once, twice),
            function("deleted", twice),
            function("moved", once, twice, once),
        )
        new = build(
            "new",
            "// two new\n// lines\n",
            function("edited", twice, twice, once, once),  # lines 4 to 9
            function("moved", once, twice, twice + once),  # lines 10 to 14
        )
        run = *new, "--base", old_log, "--base-elf", old_elf
        changes = {
            row["name"].rpartition(":")[2]: row["new_self"] - row["old_self"]
            for row in self.json("top", *run, "--by=line")["rows"]
            if row["new_self"] != row["old_self"]
        }
        gone = {"6 (old source)": -2, "7 (old source)": -2, "8 (old source)": -3}
        self.assertEqual(changes, {"4-9": 3, "13": 2, "16": -1, **gone})
        page = self.open(*run, view="source")
        margin = "[it.dataset.line, it.querySelector('.figure').innerText]"
        self.assertEqual(
            dict(page.each(".line:is(.slower, .faster)", margin)),
            {"4": "Σ +3", "13": "+2", "16": "-3"},
        )

    def test_the_margin_has_the_changes_of_top(self):
        trace = RUN[1].read_text().splitlines(keepends=True)
        run = *RUN, "--base", self.write("old", "".join(trace[:700]))
        changes = {
            row["name"].rpartition(":")[2]: row["new_total"] - row["old_total"]
            for row in self.json("top", *run, "--by=line")["rows"]
            if "num.c:" in row["name"] and row["new_total"] != row["old_total"]
        }
        page = self.open(*run, view="source", function="fib")
        margin = page.each(
            ".slower.line", "[it.dataset.line, it.querySelector('.figure').innerText]"
        )
        self.assertTrue(changes)
        self.assertEqual({line: number(change) for line, change in margin}, changes)
        self.visit_each_view()


class Tasks(PageScenario):
    setUpClass = classmethod(test_tasks.ByLabel.setUpClass.__func__)
    trace = test_tasks.ByLabel.trace

    def test_each_task_has_a_lane_and_its_calls_stay_whole(self):
        switch = test_tasks.SWITCH
        run = self.trace(f"task_a+0 shared+0 {switch} task_b+0 {switch} shared+1 shared+2")
        page = self.open(*run, view="timeline", function="shared")
        self.assertEqual(page.each(".timeline summary"), ["task_a", "task_b", "handler (handler)"])
        self.assertEqual(page.each(".timeline [open]"), [])
        page.point(".schedule", at=(0.1, 0.5))
        self.assertEqual(page.each(".schedule", "it.title")[0], "task_a\ninstructions: 2")
        page.press("n")
        self.assertIn("instructions: 3, or 10 with its interruptions", page.each(".card")[0])
        self.assertEqual(page.each(".timeline [open] summary"), ["task_a"])
        page = self.open(*run)
        self.assertEqual(page.each("main h2")[0], "Schedule by instructions")
        self.assertEqual(page.each(".lanes > .faint"), ["task_a", "task_b", "handler (handler)"])
        page.point(".schedule", at=(0.1, 0.5))
        self.assertEqual(page.each(".schedule", "it.title")[0], "task_a\ninstructions: 2")
        self.assertEqual(
            {row[0]: number(row[1]) for row in self.panel("Tasks")},
            self.column("self", *run, "--by=task"),
        )
