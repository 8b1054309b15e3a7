"""Sums of many traces and pprof files."""

import csv
import gzip
import json
import random
import re
import resource
import shutil
import zlib

from cyg_support import INSTRUMENTED, addresses, build
from exports import ExportScenario, read_lcov
from support import CORPUS, DATA, EXAMPLE, corpus_traces, needs_corpus, read

ELF, TRACE = EXAMPLE / "program.elf", EXAMPLE / "trace.txt"
DEMO_ELF, DEMO_TRACE = DATA / "mem/demo-rv32.elf", DATA / "mem/demo-rv32.commits.log.zst"
VERSION_1 = DATA / "pprof/version-1.pb.gz"
FORMATS = DATA / "formats"
HEADER = b"\xc2\x3e\x0atracegloss\xc8\x3e"  # up to the version
SOURCES = f"--source-dir={EXAMPLE}"  # which are otherwise found beside the ELF file

VIEWS = [
    ("top", "-n0"),
    ("top", "--inline", "-fjson"),
    ("top", "--by=line", "-fcsv"),
    ("top", "--by=address", "-n0", SOURCES),
    ("top", "--by=mnemonic", "-fcsv"),
    ("calls", "--edges", "-fjson"),
    ("export", "-fsvg", "--inline"),
    ("export", "-fcallgrind", SOURCES),
    ("export", "-fpprof"),
]
VIEWS_WITH_ELF = [("export", "-flcov"), ("report",)]


class Many(ExportScenario):
    def bytes(self, *arguments, **options):
        return self.tracegloss(*arguments, "-q", **options).stdout

    def total(self, *arguments, **options):
        return self.json("top", *arguments, **options)["total"]

    def part(self, *arguments):
        self.parts = getattr(self, "parts", 0) + 1
        return self.export(f"{self.parts}.pprof", *arguments, "-q")

    def call_log(self, name, program, bias, *functions):
        """Each function calls the next, and 10 ns pass between any two lines."""
        at = [addresses(program)[function] + bias for function in ("_start", *functions)]
        calls = [f"0 {pc:#x} {caller + 1:#x}" for caller, pc in zip(at, at[1:])]
        steps = [*(f"+ {call}" for call in calls), *(f"- {call}" for call in reversed(calls))]
        lines = (f"{step} 1 {10 * i}\n" for i, step in enumerate(steps))
        head = f"# tracegloss call log 1\n# image {bias:#x} {program}\n"
        return self.write(name, head + "".join(lines))

    def assertAnyGroupingAgrees(self, chance, elves, traces, views):
        """Exports random groups until one file is left, and compares some steps with one run."""
        files, steps = list(traces), []
        while len(files) > 1:
            chance.shuffle(files)
            count = chance.randint(1 if len(steps) < 2 else 2, min(3, len(files)))
            jobs = f"-j{chance.randint(1, 4)}"
            files = [*files[count:], self.part(*elves, *files[:count], jobs)]
            steps.append(files)
        whole = self.bytes("export", "-fpprof", *elves, *traces, "-j1")
        self.assertEqual(files[0].read_bytes(), whole)
        for view in views:
            step = chance.choice(steps)
            with self.subTest(view=view, files=step):
                expected = self.bytes(*view, *elves, *traces)
                # A report names its files, and the clocks that were dropped when it was made.
                blank = rb'"warnings":"[^"]*"|\d+,"summed":\[[^]]*\]'
                actual = self.bytes(*view, *elves, *step, "-j3")
                self.assertSameLines(re.sub(blank, b"", actual), re.sub(blank, b"", expected))
                if view in VIEWS and "--by=mnemonic" not in view:
                    self.assertSameLines(self.bytes(*view, *files), expected)


class Groupings(Many):
    def pieces(self, chance, trace, count):
        """Stretches of a trace, which begin and end in the middle of calls."""
        lines = read(trace).split(b"\n\n")[0].splitlines(True)
        starts = (chance.randrange(len(lines) - 100) for _ in range(count))
        return [
            self.write(f"piece{i}", b"".join(lines[start : start + chance.randint(100, 1500)]))
            for i, start in enumerate(starts)
        ]

    def test_instructions_with_cycles(self):
        chance = random.Random(1)
        traces = [TRACE, *self.pieces(chance, TRACE, 5)]
        self.assertAnyGroupingAgrees(chance, [ELF], traces, VIEWS + VIEWS_WITH_ELF)

    def test_traps_and_recursion(self):
        chance = random.Random(2)
        traces = [DEMO_TRACE, *self.pieces(chance, DEMO_TRACE, 4)]
        views = [VIEWS[1], VIEWS[5], *VIEWS_WITH_ELF]
        self.assertAnyGroupingAgrees(chance, [DEMO_ELF], traces, views)

    def test_call_logs_at_other_addresses(self):
        chance, program = random.Random(3), build("acts.c", *INSTRUMENTED)
        names = "main", "nap", "dive", "weakling"
        logs = [
            self.call_log(
                f"log{i}", program, chance.randrange(9) << 32, *chance.choices(names, k=5)
            )
            for i in range(5)
        ]
        views = [VIEWS[0], VIEWS[5], VIEWS[7], *VIEWS_WITH_ELF]
        self.assertAnyGroupingAgrees(chance, [program], logs, views)

    def test_named_samples_and_others_with_no_elf(self):
        traces = [FORMATS / f"{name}.txt" for name in ("dr-profile", "pcsamples", "dr-profile")]
        self.assertAnyGroupingAgrees(random.Random(4), [], traces, VIEWS[:4] + VIEWS[6:8])

    def test_instructions_with_no_elf(self):
        traces = [FORMATS / f"{name}.txt" for name in ("ibex", "spike", "cva6", "qemu")]
        self.assertAnyGroupingAgrees(random.Random(5), [], traces, VIEWS[3:8])

    @needs_corpus
    def test_the_corpus(self):
        for seed, name in enumerate(["demo-rv32", "demo-cm3", "demo-x86_64-pie"]):
            chance, elf = random.Random(seed), CORPUS / f"programs/demo/{name}.elf"
            traces = corpus_traces(f"{name}.*.zst")
            traces = chance.sample(traces, min(4, len(traces)))
            views = [VIEWS[1], VIEWS[5], VIEWS_WITH_ELF[0]]
            self.assertAnyGroupingAgrees(chance, [elf], traces, views)


class OneTrace(Many):
    """A single trace is shown as it was recorded; its pprof file goes through the sum."""

    def page(self, *arguments):
        """The report's data, less what only a trace has."""
        page = self.bytes("report", *arguments).decode()
        data = json.loads(re.search(r'id="data">(.*)</script>', page, re.DOTALL)[1])
        of_files = {"name", "warnings", "isSum", "summed", "worst", "timeline"}
        return {key: data[key] for key in data.keys() - of_files}

    def assertEqualsItsSum(self, elves, trace, views):
        saved = self.part(*elves, trace)
        for view in views:
            with self.subTest(view=view, trace=trace.name):
                self.assertSameLines(
                    self.bytes(*view, *elves, trace), self.bytes(*view, *elves, saved)
                )
        self.assertEqual(self.page(*elves, trace), self.page(*elves, saved))

    def spike(self, *instructions):
        lines = (
            f"core   0: {pc:#010x} ({opcode:#010x}) {text}\n" for pc, opcode, text in instructions
        )
        return self.write("spike.log", "".join(lines))

    def test_it_equals_its_sum(self):
        self.assertEqualsItsSum([ELF], TRACE, VIEWS)
        self.assertEqualsItsSum([], FORMATS / "pcsamples.txt", VIEWS[:4] + VIEWS[6:])
        self.assertEqualsItsSum([], FORMATS / "spike.txt", VIEWS[3:])

    def test_one_that_begins_inside_calls_equals_its_sum(self):
        lines = read(DEMO_TRACE).splitlines(True)
        trace = self.write("end.log", b"".join(lines[len(lines) // 2 :]))
        self.assertEqualsItsSum([DEMO_ELF], trace, [VIEWS[5], *VIEWS[7:]])

    def test_functions_come_by_address_whichever_ran_first(self):
        trace = self.spike(
            (0x1000, 0x200000EF, "jal pc + 0x200"),
            (0x1200, 0x00008067, "ret"),
            (0x1004, 0x0FC000EF, "jal pc + 0xfc"),
            (0x1100, 0x00008067, "ret"),
            (0x1008, 0x00000013, "nop"),
        )
        names = re.findall(
            r"^ob=.*\nfl=.*\nfn=.*\n(\w+)",
            self.output("export", "-fcallgrind", trace),
            re.MULTILINE,
        )
        self.assertEqual(names[-2:], ["0x1100", "0x1200"])

    def test_code_that_was_replaced_has_one_row_for_its_address(self):
        back = 0x1004, 0xFFDFF06F, "j pc - 0x4"
        old, new = (0x1000, 0x00000013, "nop"), (0x1000, 0x00150513, "addi a0, a0, 1")
        trace = self.spike(old, back, new, back, old)
        items = self.page(trace)["instructions"]
        self.assertEqual([*zip(items[::5], items[3::5])], [("0x1000", 3), ("0x1004", 2)])
        self.assertEqual(self.column("self", trace, "--by=address"), {"0x1000": 3, "0x1004": 2})
        costs = re.findall(
            r"^0x1000 0 (\d+)", self.output("export", "-fcallgrind", trace), re.MULTILINE
        )
        self.assertEqual(costs, ["3"])
        self.assertEqualsItsSum([], trace, VIEWS[3:])


class Sums(Many):
    def test_counts_add_up(self):
        files = DEMO_ELF, DEMO_TRACE, VERSION_1, DEMO_TRACE
        self.assertHas(self.column("self", *files), {"sort": 3 * 8179, "trap_entry": 3 * 200})
        self.assertHas(
            self.edges(*files), {("fib", "fib"): 3 * 464, ("raise_trap", "trap_entry"): 15}
        )
        self.assertEqual(self.pprof(self.part(*files), "-noinlines")["less_than"], (4680, 4680))
        one = read_lcov(self.export("one.info", DEMO_ELF, DEMO_TRACE))["algo.c"].branches
        three = read_lcov(self.export("three.info", *files))["algo.c"].branches
        self.assertEqual(three, {line: [n and 3 * n for n in each] for line, each in one.items()})

    def test_a_region_is_cut_out_of_each_trace(self):
        edges = self.edges(DEMO_ELF, DEMO_TRACE, DEMO_TRACE, "--inside=sort")
        self.assertEqual(edges, {("sort", "less_than"): 2 * 780, ("main", "sort"): 2})
        self.tracegloss("top", ELF, TRACE, TRACE, "--hart=7", status=1)

    def test_load_biases_differ(self):
        program = build("acts.c", *INSTRUMENTED)
        first = self.call_log("a", program, 0x7000_0000, "main", "nap")
        second = self.call_log("b", program, 0x5000_0000, "main", "nap", "dive")
        expected = {("_start", "main"): 2, ("main", "nap"): 2, ("nap", "dive"): 1}
        self.assertEqual(self.edges(program, first, second), expected)
        self.assertEqual(
            self.edges(self.part(program, first), self.part(program, second)), expected
        )
        lowest = f"{addresses(program)['dive'] + 0x5000_0000:#x}"
        self.assertIn(lowest, self.output("export", "-fcallgrind", program, first, second))

    def test_images_that_take_each_others_place(self):
        one, other = build("acts.c", *INSTRUMENTED), build("fib.c", *INSTRUMENTED)
        logs = [
            self.call_log("a", one, 1 << 32, "main", "nap"),
            self.call_log("b", other, 1 << 32, "main", "fib"),
        ]
        parts = self.part(one, other, logs[0]), self.part(other, one, logs[1])
        expected = {("_start", "main"): 1, ("main", "nap"): 1, ("main", "fib"): 1}
        self.assertEqual(self.edges(one, other, *logs, "-q"), expected)
        self.assertEqual(self.edges(one, other, *parts), expected)
        self.assertRegex(self.output("top", one, other, *parts), r"fib +fib\.c:")

    def test_counts_above_32_bits(self):
        part = VERSION_1
        for _ in range(5):
            part = self.part(*[part] * 25)
        times = 25**5
        row = self.top(part, part)["less_than"]
        self.assertEqual((row["self"], row["calls"]), (2 * times * 1560, 2 * times * 780))
        self.assertEqual(self.pprof(part, "-noinlines")["less_than"][0], times * 1560)
        self.assertIn(
            f"FNDA:{times * 780},less_than", self.output("export", "-flcov", DEMO_ELF, part)
        )

    def test_counts_above_64_bits_are_refused(self):
        self.cap()
        samples = self.write("samples", f"0x1000 {3 << 62}\n")
        self.assertRefused("64 bits", "top", samples, samples, "--trace-format=addr-count")

    def test_clocks_that_not_all_share_are_dropped(self):
        ibex, spike, cva6 = (FORMATS / f"{name}.txt" for name in ("ibex", "spike", "cva6"))
        self.assertEqual(
            self.json("top", ibex, ibex)["cycles"], 2 * self.json("top", ibex)["cycles"]
        )
        self.assertIsNone(self.json("top", ibex, spike)["cycles"])
        self.assertIn(f"{spike} records no cycles", self.messages("top", ibex, spike))
        self.assertIn("own unit of time", self.messages("top", ibex, TRACE))
        self.assertIsNone(self.json("top", ibex, TRACE)["time"])
        self.assertTrue(self.json("top", ibex, cva6)["cycles"])

    def test_kinds_are_not_mixed(self):
        files = FORMATS / "pcsamples.txt", FORMATS / "spike.txt", FORMATS / "cyg.txt", TRACE
        messages = {
            self.messages("export", *files[::step], jobs, "-o", "a.svg", status=2)
            for step, jobs in [(1, "-j1"), (-1, "-j4")]
        }
        self.assertEqual(len(messages), 1)
        self.assertRegex(messages.pop(), "cannot be added up: the first has instructions")
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_stack_options_are_not_mixed(self):
        nested = self.part(DEMO_ELF, DEMO_TRACE, "--nest-traps")
        self.assertRefused("cannot be added up.*--nest-traps", "top", nested, VERSION_1)
        self.assertRefused("exported without --nest-traps", "top", VERSION_1, "--nest-traps")

    def test_what_needs_an_order_of_time_is_refused(self):
        for form in "perfetto", "chrome":
            self.assertRefused("one run", "export", ELF, TRACE, TRACE, "-f", form)
        self.assertRefused("--edges takes many", "calls", ELF, TRACE, TRACE)
        self.assertRefused("no order of time", "export", VERSION_1, "-fchrome")
        self.assertRefused("do not apply", "top", DEMO_ELF, DEMO_TRACE, VERSION_1, "--from=fib")


class Builds(Many):
    def test_another_build_is_told_by_its_code(self):
        image = DEMO_ELF.read_bytes()
        at = image.index(bytes.fromhex("8280"), 0x1000)
        other = self.write("other.elf", image[:at] + b"\1\0" + image[at + 2 :])
        self.assertRefused("another build.*checksum", "top", other, VERSION_1)
        self.assertRefused("cannot be added up", "top", self.part(other, DEMO_TRACE), VERSION_1)
        self.assertTrue(self.total(shutil.copy(DEMO_ELF, self.scratch / "renamed"), VERSION_1))

    def test_an_elf_file_that_is_named_twice_is_one_image(self):
        part = self.part(ELF, TRACE, "--files-from", self.write("list", f"{ELF}\n"))
        self.assertEqual(self.total(ELF, part), self.total(ELF, TRACE))

    def test_traces_that_come_each_with_its_own_build(self):
        other = shutil.copy(ELF, self.scratch / "other.elf")
        self.assertIn("two builds", self.messages("top", ELF, TRACE, other, TRACE))

    def test_or_by_its_id(self):
        program = build("acts.c", *INSTRUMENTED)
        build_id = re.search(r"Build ID: (\w+)", self.tool("readelf", "-n", program))[1]
        part = self.part(program, self.call_log("a", program, 1 << 32, "main"))
        self.assertRefused(f"build id {build_id}, not", "top", build("fib.c", *INSTRUMENTED), part)
        self.tool("strip", program, "-o", "stripped")
        self.assertRefused(r"\(stripped\)", "top", "stripped", part)

    def test_with_and_without_the_elf_file(self):
        self.assertRefused("made from no ELF file", "top", ELF, self.part(TRACE))
        self.assertRefused("with no ELF file", "top", VERSION_1, DEMO_TRACE)
        self.assertRefused("coverage needs", "export", VERSION_1, "-flcov")


class Lists(Many):
    def test_as_people_save_them(self):
        for name in "a b.log", "é.log":
            shutil.copy(TRACE, self.scratch / name)
        text = f"\ufeffa b.log\r\n\r\n \t\r\né.log \r\n{ELF}\r\na b.log".encode()
        expected = self.output("top", ELF, TRACE, TRACE, TRACE)
        self.assertEqual(self.output("top", "--files-from", self.write("list", text)), expected)
        self.assertEqual(self.output("top", "--files-from=-", input=text), expected)

    def test_refusals(self):
        self.assertRefused("UTF-16", "top", "--files-from=-", input="a.log".encode("utf-16"))
        self.assertRefused("names no file", "top", "--files-from=-", input=b"\n\n")
        self.assertRefused("only once", "top", "-", "-")
        self.assertRefused("only once", "top", "--files-from=-", input=b"-\n")
        trace = shutil.copy(TRACE, self.scratch / "trace")
        listed = self.write("list", f"{trace}\n")
        for output in trace, listed:
            self.assertRefused("also the output", "top", "--files-from", listed, "-o", output)

    def test_more_files_than_may_be_open_and_few_warnings(self):
        sample = (FORMATS / "spike.txt").read_text()
        names = [self.write(f"{i:03}.log", f"{sample}noise\n").name for i in range(100)]

        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))

        done = self.tracegloss(
            "top", "-fjson", "-j4", "--by=address", *reversed(names), preexec_fn=limit
        )
        self.assertEqual(json.loads(done.stdout)["total"], 100 * self.total(names[0]))
        warnings = done.stderr.decode().splitlines()
        self.assertEqual([line.split()[2][:7] for line in warnings], names[:3])
        self.assertIn("97 more", warnings[-1])

    def test_unreadable_files_are_named_and_left_out(self):
        packed = bytearray(gzip.compress(TRACE.read_bytes()))
        packed[-6] ^= 1
        bad = ["missing", self.write("empty", ""), self.write("damaged", packed), VERSION_1, "."]
        done = self.tracegloss("export", ELF, TRACE, *bad, TRACE, "-qo", "a.pprof", status=2)
        for name in bad:
            self.assertIn(f"tracegloss: {name}: ", done.stderr.decode())
        self.assertEqual(self.total("a.pprof"), 2 * self.total(ELF, TRACE))
        self.tracegloss("report", ELF, TRACE, "missing", "-o", "a.html", status=2)
        self.assertIn("missing: No such file", (self.scratch / "a.html").read_text())
        for files in ["missing", "empty"], ["damaged"]:
            self.tracegloss("export", ELF, *files, "-o", "b.pprof", status=2)
            self.assertFalse((self.scratch / "b.pprof").exists())


class Files(Many):
    def setUp(self):
        super().setUp()
        self.plain = gzip.decompress(VERSION_1.read_bytes())

    def test_version_1_opens(self):
        for files in [VERSION_1], [DEMO_ELF, VERSION_1]:
            self.assertHas(self.column("self", *files), {"fib": 7669, "crc_byte": 15616})
            self.assertHas(self.edges(*files), {("raise_trap", "trap_entry"): 5})
        self.assertEqual(self.total("-", input=self.plain), self.total(VERSION_1))

    def test_version_1_gives_the_tables_that_its_release_gave(self):
        views = {
            "functions.csv": ("top", "-fcsv"),
            "lines.csv": ("top", "--by=line", "-fcsv"),
            "edges.csv": ("calls", "--edges", "-fcsv"),
            "folded": ("export", "-ffolded"),
        }
        tables = sorted((DATA / "pprof/version-1-tables").iterdir())
        self.assertEqual(len(tables), 14)
        for table in tables:
            kind, view = table.name.split(".", 1)
            file = VERSION_1 if kind == "traps" else DATA / f"pprof/version-1-{kind}.pb.gz"
            with self.subTest(table=table.name):
                ours, theirs = self.output(*views[view], file), table.read_text()
                if view == "folded":
                    self.assertSameLines(ours, theirs)
                    continue
                # Columns have been added at the end.
                expected = list(csv.reader(theirs.splitlines()))
                rows = [row[: len(expected[0])] for row in csv.reader(ours.splitlines())]
                self.assertEqual(rows, expected)

    def test_it_ends_with_its_checksum(self):
        plain = gzip.decompress(self.part(ELF, TRACE).read_bytes())
        self.assertTrue(plain.startswith(HEADER + b"\2"))
        self.assertEqual(plain[-6:], b"\xdd\x3e" + zlib.crc32(plain[:-6]).to_bytes(4, "little"))

    def test_faults_have_their_place(self):
        size, packed = len(self.plain), VERSION_1.read_bytes()
        for contents, pattern in [
            (self.plain.replace(HEADER + b"\1", HEADER + b"\3"), "byte 13: .*version 3.*newer"),
            (self.plain[:500], "byte 500: the file is cut short"),
            (self.plain[:-1], f"byte {size - 1}: the file is cut short"),
            (self.plain.replace(b"crc_byte", b"crc_bite"), f"byte {size - 6}: the checksum"),
            (packed[:-3], f"byte {size} of the unpacked profile: the file is cut short"),
            (packed + packed, "several in one"),
            (packed[:-6] + b"\0" * 6, r"gzip stream, near byte \d+"),
        ]:
            self.assertRefused(pattern, "top", self.write("part", contents))

    def test_foreign_files_are_refused(self):
        self.tool("go", "tool", "pprof", "-proto", "-output=rewritten", VERSION_1)
        self.assertRefused("byte 0.*another program", "top", "rewritten")
