"""Each export, read by its real consumer and compared with `top` or with known counts."""

import gzip
import os
import re
import subprocess
from collections import Counter
from xml.etree import ElementTree

from browser import Browser
from exports import ExportScenario, read_lcov
from profiles import read_tsv
from support import CORPUS, DATA, EXAMPLE, corpus_traces, needs_corpus

ELF = EXAMPLE / "program.elf"
SNITCH = ELF, EXAMPLE / "trace.txt"
DEMO = DATA / "mem/demo-rv32.elf", DATA / "mem/demo-rv32.commits.log.zst"  # has traps and longjmp
BARE = "clang", "-g", "--target=riscv32", "-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--build-id"
SVG = "{http://www.w3.org/2000/svg}"


def figures(rows, *keys):
    """The rows' figures under one or more keys, without those that are all 0."""
    found = {name: tuple(row[key] or 0 for key in keys) for name, row in rows.items()}
    return {name: each if keys[1:] else each[0] for name, each in found.items() if any(each)}


def totals(stacks):
    own, total = Counter(), Counter()
    for stack, count in stacks.items():
        own[stack.split(";")[-1]] += count
        total.update(dict.fromkeys(stack.split(";"), count))
    return {name: (own[name], total[name]) for name in total}


class Exports(ExportScenario):
    def log(self, words):
        """A log in which "+1" enters the function at 0x1000 and "-1" leaves it, 10 ns apart."""
        lines = (
            f"{word[0]} 0 0x{word[1]}000 0x9004 {word[2:] or 1} {100 + 10 * index}\n"
            for index, word in enumerate(words.split())
        )
        return self.write("log", "".join(lines))

    def samples(self):
        return ELF, self.write("samples", "7 0x80000000\n2 0x10\n"), "--trace-format=count-addr"


class FlameGraphs(Exports):
    def test_folded_stacks_add_up_to_top(self):
        for run in (SNITCH, DEMO, (*SNITCH, "--inline"), (*DEMO, "--inside=sort"), self.samples()):
            with self.subTest(run=run):
                expected = figures(self.top(*run), "self", "total")
                self.assertEqual(totals(self.folded(*run)), expected)

    def test_units(self):
        expected = figures(self.top(*SNITCH), "self_cycles", "total_cycles")
        self.assertEqual(totals(self.folded(*SNITCH, "--unit=cycles")), expected)
        log = self.log("+1 +2 -2 +2 -2 -1")
        self.assertEqual(self.folded(log), {"0x1000": 30, "0x1000;0x2000": 20})
        self.assertEqual(self.folded(log, "--unit=calls"), {"0x1000": 1, "0x1000;0x2000": 2})

    def test_a_handler_has_its_own_root_and_tail_callers_stay(self):
        stacks = self.folded(*DEMO, "--unit=calls")
        expected = {"trap_entry;trap_handler": 5, "_boot;_start;main;apply;op_add": 30}
        self.assertHas(stacks, expected)

    def test_depth_moves_the_cost_up(self):
        stacks = self.folded(self.log("+1 +2 +3 +4 -4 -3 -2 -1"), "--depth=2")
        self.assertEqual(stacks, {"0x1000": 20, "0x1000;0x2000": 50})

    def test_the_picture_has_the_stacks(self):
        frames = ElementTree.parse(self.export("a.svg", *DEMO)).findall(f"{SVG}svg/{SVG}svg")
        rows, path, own = sorted({int(frame.get("y")) for frame in frames}), [], Counter()
        for frame in frames[1:]:
            path[rows.index(int(frame.get("y"))) - 1 :] = [frame.findtext(f"{SVG}text")]
            amount = int(re.search(r"\((\d+) instruction", frame.findtext(f"{SVG}title"))[1])
            own[";".join(path)] += amount
            own[";".join(path[:-1])] -= amount
        self.assertEqual(+own, self.folded(*DEMO))

    def test_the_picture_zooms_and_searches(self):
        browser = Browser()
        self.addCleanup(browser.close)
        browser.open(self.export("a.svg", self.log("+1 +2 +3 -3 +2 -2 -2 +4 -4 -1")))

        def widths():  # of all, 1, 2, the inner 2, 3 and 4
            return browser.each("#frames svg", "Math.round(parseFloat(it.getAttribute('width')))")

        whole = [100, 100, 56, 11, 11, 11]
        self.assertEqual(widths(), whole)
        browser.click("#frames rect + text", "0x2000")
        self.assertEqual(widths(), [100, 100, 100, 20, 20, 0])
        browser.press("/", "X", "2")
        self.assertEqual(browser.each("#status"), ["Matched: 55.6%"])
        browser.press("Escape")
        self.assertEqual((widths(), browser.each(".match")), (whole, []))

        browser.evaluate("document.querySelector('#frames svg').focus()")
        browser.press("ArrowDown", "ArrowDown", "ArrowRight", "ArrowLeft", "Enter")
        self.assertEqual(widths(), [100, 100, 100, 20, 20, 0])

        # Each of the 200 calls of 0x7 is on a stack that is too thin to draw.
        lines, now = ["# tracegloss call log 1", "+ 0 0x1 0x1 1 0"], 0
        for caller in range(0x100, 0x100 + 200):
            for sign, pc, length in ("+", caller, 1), ("+", 7, 15), ("-", 7, 1), ("-", caller, 0):
                lines.append(f"{sign} 0 {pc:#x} 0x1 1 {now}")
                now += length
        log = self.write("thin", "\n".join([*lines, "- 0 0x1 0x1 1 1000000\n"]))
        browser.resize(1280, 80)  # less than the picture needs
        browser.open(self.export("a.svg", log))
        for words, status in (
            ("0x7", "Matched: 0.3%"),
            ("0x105", "Matched: <0.1%"),
            ("z", "No match"),
        ):
            browser.press("Escape", "/", *words)
            self.assertEqual(browser.each("#status"), [status])
            self.assertLess(browser.each("#status", "it.getBoundingClientRect().bottom")[0], 80)
            browser.evaluate("document.activeElement.blur()")
        self.assertEqual(browser.complaints, [])


class Profiles(Exports):
    def test_pprof_agrees_with_top(self):
        for run in (SNITCH, DEMO):
            with self.subTest(run=run):
                path, rows = self.export("a.pb.gz", *run), self.top(*run)
                self.assertEqual(self.pprof(path, "-noinlines"), figures(rows, "self", "total"))
                inlined = figures(self.top(*run, "--inline"), "self", "total")
                self.assertEqual(self.pprof(path), inlined)
                calls = self.pprof(path, "-sample_index=calls")
                calls = {name: flat for name, (flat, _) in calls.items() if flat}
                self.assertEqual(calls, figures(rows, "calls"))

    def test_pprof_has_cycles_lines_and_addresses(self):
        path = self.export("a.pprof", *SNITCH, "--unit=cycles")
        expected = figures(self.top(*SNITCH), "self_cycles", "total_cycles")
        self.assertEqual(self.pprof(path, "-noinlines"), expected)
        by_address, by_line = Counter(), Counter()
        rows = self.pprof(path, "-addresses", "-sample_index=instructions")
        for name, (flat, _) in rows.items():
            by_address[hex(int(name.split()[0], 16))] += flat
            by_line[os.path.normpath(name.split()[-1])] += flat
        self.assertEqual(+by_address, figures(self.top(*SNITCH, "--by=address"), "self"))
        lines = figures(self.top(*SNITCH, "--by=line"), "self")
        self.assertHas(by_line, {os.path.normpath(k): v for k, v in lines.items() if ":" in k})

    def test_pprof_keeps_the_kinds_of_frames(self):
        tags = self.tool("go", "tool", "pprof", "-tags", self.export("a.pprof", *DEMO))
        self.assertRegex(tags, r"(?m): t$")
        self.assertRegex(tags, r"(?m): rjccj$")

    def test_callgrind_agrees_with_top(self):
        for run in (SNITCH, DEMO, (*DEMO, "--from=fib", "--to=delay")):
            with self.subTest(run=run):
                path, rows = self.export("callgrind.out.1", *run), self.top(*run)
                self.assertEqual(self.callgrind(path, "instructions"), figures(rows, "self"))
                self.assertEqual(self.callgrind(path, "calls"), figures(rows, "calls"))
                inclusive = self.callgrind(path, "instructions", "--inclusive=yes")
                self.assertEqual(inclusive, figures(rows, "total"))

    def test_callgrind_annotates_source_and_counts_calls(self):
        path, rows = self.export("a.callgrind", *SNITCH, "--inline"), self.top(*SNITCH)
        self.assertEqual(self.callgrind(path, "cycles"), figures(rows, "self_cycles"))
        listing = self.tool("callgrind_annotate", "--threshold=100", "--show=instructions", path)
        calls = re.findall(r"=> \S+:fib \((\d+)x\)", listing)
        self.assertEqual(sum(map(int, calls)), rows["fib"]["calls"])
        lines = self.table("top", *SNITCH, "--source=fib")
        line = re.search(r"(?m)^ *([\d,]+) .*fib\(n - 1\)", listing)
        self.assertIn(line[1].replace(",", ""), [row["self"] for row in lines])

    def test_call_logs_and_samples(self):
        log = self.log("+1 +2 -2 +2 +3 -3 -2 -1")
        times = {"0x1000": (30, 70), "0x2000": (30, 40), "0x3000": (10, 10)}
        self.assertEqual(self.pprof(self.export("a.pprof", log)), times)
        inclusive = self.callgrind(self.export("a.callgrind", log), "time", "--inclusive=yes")
        self.assertEqual(inclusive, {name: total for name, (_, total) in times.items()})
        samples = self.samples()
        self.assertEqual(
            self.pprof(self.export("a.pprof", *samples)), {"_start": (7, 7), "(outside)": (2, 2)}
        )
        self.assertEqual(
            self.callgrind(self.export("a.callgrind", *samples), "samples"),
            {"_start": 7, "(outside)": 2},
        )

    def test_stacks_too_deep_to_spell_out_are_refused(self):
        self.cap()
        log = self.log("+1 " * 50000)
        self.assertRefused("--depth", "export", log, "-o", "a.folded")
        self.assertEqual(self.folded(log, "--depth=1"), {"0x1000": 499990})
        self.assertEqual(
            self.callgrind(self.export("a.callgrind", log), "calls"), {"0x1000": 50000}
        )

    def test_pprof_folds_a_recursion_that_is_too_deep(self):
        log = self.log("+1 " + "+2 +3 " * 25000 + "+4 -4")
        self.assertIn("show each call once", self.messages("export", log, "-o", "a.pprof"))
        expected = {
            name: (row["self_time"], row["total_time"]) for name, row in self.top(log).items()
        }
        self.assertEqual(len(expected), 4)
        self.assertEqual(self.pprof(self.scratch / "a.pprof", "-nodefraction=0"), expected)


class Timelines(Exports):
    def spans(self, *arguments):
        return [(s.track, s.stack[-1], s.start, s.end) for s in self.timeline(*arguments)]

    def test_a_slice_for_each_call(self):
        slices, rows = self.timeline(*DEMO), self.top(*DEMO, "--nest-traps")
        calls = {**figures(rows, "calls"), "(outside)": 1}  # the boot ROM was not called
        self.assertEqual(Counter(s.stack[-1] for s in slices), calls)
        lengths = Counter()
        for each in slices:
            lengths[each.stack[-1]] += (each.end - each.start) * (
                each.stack[-1] not in each.stack[:-1]
            )
        self.assertEqual(lengths, figures(rows, "total"))

    def test_the_clock_is_the_traces_own(self):
        rows = self.top(*SNITCH, "--nest-traps")
        for option, key in [([], "total_cycles"), (["--unit=time"], "total_time")]:
            main = next(s for s in self.timeline(*SNITCH, *option) if s.stack[-1] == "main")
            self.assertEqual(main.end - main.start, rows["main"][key])

    def test_a_track_for_each_thread(self):
        expected = [("thread 7", "0x1000", 100, 120), ("thread 8", "0x2000", 110, 130)]
        self.assertEqual(self.spans(self.log("+17 +28 -17 -28")), expected)

    def test_a_log_without_time_counts_its_events(self):
        for column in ("", " 1 0"):
            lines = (f"{w[0]} 0 0x{w[1]}000 0x9004{column}\n" for w in "+1 +2 -2 -1".split())
            spans = self.spans(self.write("log", "".join(lines)))
            self.assertEqual([span[1:] for span in spans], [("0x2000", 1, 2), ("0x1000", 0, 3)])

    def test_limits_only_leave_slices_out(self):
        whole = self.chrome(*DEMO)
        long = [s for s in whole if s.end - s.start >= 61]
        self.assertEqual(self.timeline(*DEMO, "--min-duration=61"), long)
        self.assertEqual(self.timeline(*DEMO, "--depth=3"), [s for s in whole if len(s.stack) <= 3])

    def test_a_region_cuts_slices_where_they_lie(self):
        expected = [
            s._replace(start=max(s.start, 5000), end=min(s.end, 6000))
            for s in self.chrome(*DEMO)
            if s.end > 5000 and s.start < 6000
        ]
        self.assertEqual(self.timeline(*DEMO, "--from=insn:5001", "--to=insn:6001"), expected)

    def test_a_repeated_region(self):
        def filters(slices):
            return [s for s in slices if s.stack[-1] == "filter"]

        slices = self.timeline(*DEMO, "--inside=filter")
        self.assertEqual(filters(slices), filters(self.chrome(*DEMO)))
        self.assertEqual(
            Counter(s.stack[-1] for s in slices),
            dict.fromkeys(["_boot", "_start", "main", "filter"], 4),
        )

    def test_a_large_file_gets_a_warning(self):
        source = self.write("long.s", f".globl _start\n_start: nop\n{'f' * 100000}: nop\n")
        self.tool(*BARE, "-Wl,-Ttext=0xffc", "-march=rv32i", source, "-o", "long.elf")
        export = "export", "long.elf", "-f", "chrome", "-o", os.devnull
        self.assertNotIn("256 MB", self.messages(*export, self.log("+1 -1 " * 20)))
        self.assertIn("256 MB", self.messages(*export, self.log("+1 -1 " * 2600)))


class Lcov(Exports):
    def run_paths(self, name, *arguments):
        self.tool("qemu-riscv32", "-d", "in_asm,exec,nochain", "-D", "log", "paths.elf", *arguments)
        return self.export(name, "paths.elf", "log")

    def summary(self, path):
        words = "lcov", "--rc", "lcov_branch_coverage=1", "--summary", path
        done = subprocess.run(words, check=True, capture_output=True, text=True)
        return re.findall(r"\((\d+) of (\d+) ", done.stdout + done.stderr)

    def test_known_counts_merge_and_render(self):
        self.tool(*BARE, DATA / "export/paths.c", "-o", "paths.elf")
        plain, other = self.run_paths("plain.info"), self.run_paths("other.info", "word")
        file = read_lcov(plain)["paths.c"]
        self.assertEqual(file.functions, {"main": 1, "note": 3, "never": 0})
        self.assertEqual(
            {n: file.lines[n] for n in (6, 11, 17, 18, 19, 21, 22, 23, 24)},
            {6: 3, 11: 0, 17: 11, 18: 10, 19: 2, 21: 1, 22: 1, 23: 0, 24: 1},
        )
        outcomes = {line: sorted(counts) for line, counts in file.branches.items()}
        self.assertEqual(outcomes, {17: [1, 10], 18: [2, 8], 22: [0, 1]})
        self.assertEqual(self.summary(plain)[1:], [("2", "3"), ("5", "6")])

        self.tool("lcov", "--rc", "lcov_branch_coverage=1", "-a", plain, "-a", other, "-o", "both")
        self.assertEqual(read_lcov(self.scratch / "both")["paths.c"].lines[18], 20)
        count = str(len(file.lines))
        self.assertEqual(
            self.summary(self.scratch / "both"), [(count, count), ("3", "3"), ("6", "6")]
        )
        self.assertEqual(self.messages("-q", "-o", "html", plain, program="genhtml"), "")
        page = next(self.scratch.glob("html/**/paths.c.gcov.html")).read_text()
        self.assertRegex(page, r"lineNoCov.* 0 : +sink = -1;")

        notes = self.tool("llvm-readelf", "-n", "paths.elf")
        raw = self.tool("go", "tool", "pprof", "-raw", self.export("a.pprof", "paths.elf", "log"))
        self.assertIn(re.search(r"Build ID: (\w+)", notes)[1], raw)

    def test_functions_and_lines_agree_with_top(self):
        files = read_lcov(self.export("a.info", *DEMO))
        calls = {name: n for file in files.values() for name, n in file.functions.items()}
        self.assertHas(calls, {**figures(self.top(*DEMO), "calls"), "clamp": 256, "scale": 256})
        self.assertEqual(calls["over_limit"], 0)
        for place in figures(self.top(*DEMO, "--by=line"), "self"):
            if match := re.fullmatch(r".*/(.*):([1-9]\d*)", place):
                self.assertGreater(files[match[1]].lines[int(match[2])], 0, place)

    def test_a_call_log_covers_functions(self):
        source = self.write("a.c", "void never(void) {}\nvoid f(void) {}\nint main() { f(); f(); }")
        self.tool("gcc", "-g", "-finstrument-functions", source, "-o", "a.out")
        self.tracegloss("record", "-o", "log", "--", "./a.out")
        file = read_lcov(self.export("a.info", "a.out", "log"))["a.c"]
        self.assertEqual(file, ({1: 0, 2: 2, 3: 1}, {"never": 0, "f": 2, "main": 1}, {}))


class Usage(Exports):
    def test_names_stay_text(self):
        self.tool(*BARE, "-Wl,-Ttext=0x1000,-e0x1000", DATA / "export/names.c", "-o", "<a>&.elf")
        run = "<a>&.elf", self.write("pcs", "1000\n"), "--trace-format=pcs"
        name = '</script>]]>"&;,\\x0a\\xffé'
        self.assertEqual(self.folded(*run), {name.replace(";", "\\x3b"): 1})
        picture = ElementTree.parse(self.export("a.svg", *run))
        self.assertIn(name, [text.text for text in picture.iter(f"{SVG}text")])
        self.assertEqual(self.pprof(self.export("a.pprof", *run)), {name: (1, 1)})
        gzip.decompress((self.scratch / "a.pprof").read_bytes())
        callgrind = self.callgrind(self.export("a.callgrind", *run), "instructions")
        self.assertEqual(callgrind, {name: 1})
        self.assertEqual(self.perfetto(*run)[0].stack, (name,))
        self.assertEqual(self.chrome(*run)[0].stack, ('</script>]]>"&;,\n\ufffdé',))
        elf = self.scratch / run[0]  # lcov has the name in the debug info
        elf.write_bytes(elf.read_bytes().replace(b"odd\0", b",\n\xff\0"))
        file = read_lcov(self.export("a.info", *run))["svg>\\x0aend_of_record\udcff.c"]
        self.assertEqual(file.functions, {"\\x2c\\x0a\\xff": 1})

    def test_the_form_comes_from_the_name(self):
        endings = {"folded": "folded", "SVG": "svg", "pprof": "pprof", "callgrind": "callgrind"}
        endings |= {"pftrace": "perfetto", "json": "chrome", "info": "lcov"}
        for ending, form in endings.items():
            self.assertEqual(
                self.export(f"a.{ending}", *SNITCH).read_bytes(),
                self.export("b.svg", *SNITCH, "-f", form).read_bytes(),
            )
            self.assertSameInEveryMode("export", *SNITCH, "-f", form)

    def test_refusals(self):
        self.assertRefused("does not tell the form", "export", *SNITCH, "-o", "a.txt")
        self.assertRefused("ELF", "export", SNITCH[1], "-o", "a.info")
        self.assertRefused("records no cycles", "export", *DEMO, "--unit=cycles")
        self.assertRefused("records no cycles", "export", *DEMO, "--unit=cycles", "-o", "a.json")
        self.assertRefused("does not apply", "export", *DEMO, "--min-duration=1", "-o", "a.svg")
        self.assertRefused("no order of execution", "export", *self.samples(), "-o", "a.json")
        self.tool("llvm-strip", "-g", ELF, "-o", "bare.elf")
        self.assertRefused("-g", "export", "bare.elf", SNITCH[1], "-o", "a.info")
        self.assertRefused("No space", "export", *DEMO, "-f", "chrome", "-o", "/dev/full")
        self.assertEqual(list(self.scratch.glob("a.*")), [])


@needs_corpus
class Corpus(Exports):
    def test_over_limit_runs_only_with_the_lower_limit(self):
        demo = CORPUS / "programs/demo"
        truth = {row["function"]: int(row["calls"]) for row in read_tsv(demo / "truth.tsv")}
        traces = [*corpus_traces("demo-*limit100*.zst"), *CORPUS.glob("qemu/demo-*-blocks.log.zst")]
        for trace in traces:
            with self.subTest(trace=trace.name):
                elf, runs = demo / f"{trace.name.split('.')[0]}.elf", int("limit100" in trace.name)
                main = read_lcov(self.export("a.info", elf, trace))["main.c"]
                expected = {name: truth[name] for name in ("main", "fill", "less_than")}
                self.assertHas(main.functions, expected)
                self.assertEqual((main.functions["over_limit"], main.lines[30]), (runs, runs))
                self.assertEqual(sorted(main.branches[35]), [0, 1])
        self.assertGreater(len(traces), 7)

    def test_stubs_count_in_their_callers(self):
        elf = CORPUS / "programs/demo/demo-rv32-millicode.elf"
        run = elf, CORPUS / "spike/demo-rv32-millicode.both.log.zst"
        expected = figures(self.top(*run), "total")
        self.assertEqual(
            {name: total for name, (_, total) in totals(self.folded(*run)).items()},
            {name: total for name, total in expected.items() if not name.startswith("__riscv")},
        )

    def test_a_track_for_each_task(self):
        folder = CORPUS / "call-stacks"
        tracks = {s.track for s in self.timeline(folder / "O2.elf", folder / "O2.qemu.log.zst")}
        self.assertGreaterEqual(len({name for name in tracks if name.startswith("hart 0, ")}), 2)
