"""A profile says how it was made, and gives no verdict or figure that it cannot know."""

import gzip
import json
import re
import zlib

from exports import ExportScenario
from profile_runs import EXIT, PCS, build_and_run
from support import DATA, ROOT, read
from test_top_base import BARE, Build

DEMO = ROOT / "examples" / "demo"
ELF, SPIKE = DEMO / "demo.elf", DEMO / "spike.log.zst"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Verdicts(ExportScenario):
    def first_lines(self, count):
        return self.write("cut.log", b"".join(read(SPIKE).splitlines(True)[:count]))

    def test_a_run_that_is_cut_short_fails_the_threshold(self):
        saved = self.export("old.pprof", ELF, SPIKE)
        for lines, reason in (12, "the old run reached"), (60, "returned in the old run"):
            cut = self.first_lines(lines)
            for old, new in (SPIKE, cut), (saved, self.export("new.pprof", ELF, cut)):
                both = "top", "--base", old, ELF, new
                text = self.output(*both, "--threshold=1%", status=1)
                self.assertRegex(text, f"The new run is cut short: .*{reason}")
                self.assertNotIn("Within", text)
                self.assertIn(reason, self.json(*both)["cut_short"])
        self.assertIsNone(
            self.json("top", "--base", saved, ELF, SPIKE, "--threshold=0")["cut_short"]
        )

    def test_a_program_without_main_must_reach_its_exit(self):
        source = f"""
            volatile int s;
            void step(void) {{ s++; }}
            void _start(void) {{ for (int i = 0; i < 50; i++) step(); {EXIT} }}
        """
        elf, log = build_and_run(self.scratch, {"a.c": source})
        cut = self.write("cut.log", "".join(log.read_text().splitlines(True)[:150]))
        self.output("top", "--base", log, elf, cut, "--threshold=5", status=1)
        # Two runs that are both stopped in their loop can be compared.
        longer = self.write("longer.log", "".join(log.read_text().splitlines(True)[:151]))
        self.output("top", "--base", longer, elf, cut, "--threshold=5")

    def test_overlooked_growth_is_named(self):
        old = Build(self.scratch / "old", {"a.s": {"big": 1000, "tiny": 2}})
        new = Build(self.scratch / "new", {"a.s": {"big": 1000, "tiny": 4}})
        both = "top", "--base", self.write("a", old.run()), "--base-elf", old.elf, "--threshold=5"
        both += PCS, new.elf, self.write("b", new.run())
        self.assertRegex(self.output(*both), r"Within.*\nOverlooked.*: tiny \+100.0%\n")
        rows = self.json(*both)["rows"]
        self.assertEqual([row["name"] for row in rows if row["overlooked"]], ["tiny"])

    def test_parts_of_different_regions_do_not_mix(self):
        whole = self.export("all.pprof", ELF, SPIKE)
        part = self.export("sort.pprof", ELF, SPIKE, "--inside=sort", "--trap-vector=trap_entry")
        self.assertRefused("cannot be added up.*--inside sort", "top", whole, part)
        self.assertRefused("cannot be added up.*--inside sort", "top", ELF, SPIKE, part)
        self.assertRefused("--inside sort, so they do not compare", "top", "--base", whole, part)
        self.assertRegex(self.output("info", part), "--inside sort\n.*--trap-vector trap_entry")
        self.assertEqual(self.json("info", whole)["region"], "")
        self.assertEqual(self.json("top", ELF, SPIKE, part, "--inside=sort")["total"], 2 * 9739)
        self.assertRefused("exported with --inside sort", "top", part, "--inside=fib")

    def test_a_partial_sum_says_so_whenever_it_is_read(self):
        cut = self.write("cut.log", read(SPIKE)[:2000])
        self.tracegloss("export", ELF, SPIKE, cut, "missing.log", "-o", "a.pprof", status=2)
        again = self.export("b.pprof", "a.pprof")
        losses = "1 file was left out, 1 trace was cut short"
        self.assertIn(losses, self.messages("top", again))
        self.assertRefused(losses, "top", "--strict", again)
        self.assertIn(losses, self.output("info", again))
        self.assertHas(self.json("info", again), {"cut_traces": 1, "missing_files": 1})
        self.output("top", "--base", again, again, "--threshold=5", status=1)

    def test_samples_give_no_coverage(self):
        samples = ELF, self.write("two.txt", "0x800003ec\n0x80000308\n"), "--trace-format=samples"
        self.assertRefused("samples cannot show", "export", *samples, "-o", "c.info")
        self.assertFalse((self.scratch / "c.info").exists())

    def test_unknown_sections_are_skipped(self):
        plain = gzip.decompress(self.export("a.pprof", ELF, SPIKE).read_bytes())
        head, length = re.match(rb"(?s)(.*?\xd2\x3e)([\x80-\xff]*.)", plain).groups()
        size = sum((byte & 127) << 7 * at for at, byte in enumerate(length))
        tables = plain[len(head + length) :][:size] + varint(999) + b"\3new"
        later = head + varint(len(tables)) + tables
        later += b"\xdd\x3e" + zlib.crc32(later).to_bytes(4, "little")
        self.assertEqual(
            self.table("top", self.write("later", later)), self.table("top", "a.pprof")
        )

    def test_a_stored_file_of_version_2_gives_the_tables_of_its_trace(self):
        stored = DATA / "pprof/version-2.pb.gz"
        for table in ["--inline"], ["--by=line"], ["--by=hart"]:
            self.assertEqual(
                self.column("total", *table, stored), self.column("total", *table, ELF, SPIKE)
            )
        self.assertEqual(self.edges(stored), self.edges(ELF, SPIKE))
        self.assertRefused(
            "version 1 has no tasks", "top", "--by=task", DATA / "pprof/version-1.pb.gz"
        )


class Rows(ExportScenario):
    def assemble(self, text):
        """The program, and the address of its first instruction."""
        self.tool(*BARE, self.write("a.s", f".globl _start\n_start:\n{text}"), "-o", "a.elf")
        return self.scratch / "a.elf", int(
            re.search(r"(\w+) T _start", self.tool("nm", "a.elf"))[1], 16
        )

    def test_sleep_is_a_row_or_a_count(self):
        elf, start = self.assemble("nop\nwfi\nnop\nnop\n")
        pcs = range(start, start + 16, 4)
        lines = [f"{at} {at} M 0x{pc:08x} op #;\n" for at, pc in zip((1, 2, 1002, 1003), pcs)]
        clocked = self.write("clocked.txt", "".join(lines))
        for run in (elf, clocked), (self.export("a.pprof", elf, clocked),):
            for by in "function", "task":
                cycles = self.column("self_cycles", *run, f"--by={by}")
                self.assertEqual(sum(cycles.values()), 1003)
                self.assertAlmostEqual(cycles["(sleep)"], 1000, delta=1)
        self.assertRegex(self.output("top", elf, clocked), r"1 sleep, for 99.\d% of the time")
        bare = self.write("bare.txt", "".join(f"{pc:#x}\n" for pc in pcs))
        self.assertRegex(self.output("top", elf, bare, PCS), "1 sleep; .* not of time")
        self.assertEqual(self.column("sleeps", elf, bare, PCS, "--by=task"), {"_start": 1})

    def test_a_clock_that_stands_still_gives_no_cycles(self):
        elf, start = self.assemble("nop\n" * 40)
        lines = (f"{at + 1} 7 M 0x{start + 4 * at:08x} op #;\n" for at in range(40))
        trace = self.write("still.txt", "".join(lines))
        self.assertIsNone(self.json("top", elf, trace)["cycles"])
        self.assertNotIn("IPC", self.output("top", elf, trace))

    def test_functions_that_only_the_trace_has_named(self):
        lines = (
            f"{500 * n}: system.cpu: A0 T0 : {0x1000 + 4 * n:#x} @main+{4 * n}    : addi a0, a0, 1"
            " : IntAlu : D=0x1\n"
            for n in range(3)
        )
        trace = self.write("gem5.out", "".join(lines))
        for file in trace, self.export("a.pprof", trace):
            for options in [], ["--inline"]:
                (row,) = self.json("top", file, *options)["rows"]
                self.assertHas(row, {"name": "main", "self": 3})
            self.output("top", "--base", file, file)

    def test_harts_images_and_handlers(self):
        lines = read(SPIKE).splitlines(True)
        second = [line.replace(b"core   0", b"core   3") for line in lines]
        both = self.write("both.log", b"".join(a + b for a, b in zip(lines, second)))
        alone = self.json("top", ELF, SPIKE)
        total, outside = alone["total"], alone["outside"]
        self.assertEqual(self.column("self", ELF, both, "--by=hart"), {"0": total, "3": total})
        self.assertEqual(
            self.column("self", ELF, both, "--by=image"),
            {"demo.elf": 2 * (total - outside), "(outside)": 2 * outside},
        )
        handler = self.top(ELF, SPIKE)["trap_entry"]["total"]
        self.assertEqual(self.column("self", ELF, both, "--by=task")["trap_entry"], 2 * handler)

    def test_an_instruction_set_that_is_not_decoded_has_no_calls_or_totals(self):
        built = Build(self.scratch, {"a.s": {"work": 5}})
        image = bytearray(built.elf.read_bytes())
        image[18:20] = (2).to_bytes(2, "little")  # EM_SPARC
        run = self.write("sparc.elf", image), self.write("pcs", built.run()), PCS
        for files in run, (self.export("a.pprof", *run),):
            rows = {row["name"]: row for row in self.json("top", *files)["rows"]}
            self.assertHas(rows["work"], {"self": 5, "total": None, "calls": None})
            self.assertIn("not decoded", self.output("top", *files))

    def test_rows_that_a_guess_touched_are_marked(self):
        built = Build(self.scratch, {"a.s": {"sure": 4, "left": 4, "entered": 4}})
        pcs = built.run().splitlines(True)
        del pcs[10:13]  # `left` returns into the middle of a function that was not called
        run = built.elf, self.write("pcs", "".join(pcs)), PCS
        self.assertTrue(self.json("top", *run)["stacks"]["guesses"])
        for files in run, (self.export("a.pprof", *run),):
            self.assertHas(self.column("guessed", *files), {"sure": False, "left": True})
            self.assertRegex(self.output("top", *files), r"left .*\(guessed\)")


class Namesakes(ExportScenario):
    def setUp(self):
        super().setUp()
        helper = "extern volatile int v;\n__attribute__((noipa)) static void helper(void) "
        sources = {
            "a.c": f"{helper}{{ v++; }}\nvolatile int v; void b(void);\n"
            f"void _start(void) {{ helper(); b(); {EXIT} }}\n",
            "lib/b.c": f"{helper}{{ for (int i = 0; i < 100; i++) v--; }}\n"
            "void b(void) { helper(); v = 0; }\n",
            "secret.c": 'int check(int x) { return "SECRET-KEY"[x]; }\n#line 1 "private.env"\n'
            "int unused(void) { return 0; }\n",
            "private.env": "TOKEN=1\n",
        }
        self.files = build_and_run(self.scratch, sources, "-O1")

    def test_tables_give_each_function_its_file(self):
        for inline in [], ["--inline"]:
            rows = self.table("top", *self.files, *inline)
            files = [row["file"] for row in rows if row["name"] == "helper"]
            self.assertEqual(files, [str(self.scratch / "lib/b.c"), str(self.scratch / "a.c")])

    def test_callgrind_numbers_them_apart(self):
        text = self.output("export", *self.files, "-fcallgrind")
        self.assertEqual(len(set(re.findall(r"fn=(\(\d+\)) helper", text))), 2)

    def test_the_mapping_of_pprof_has_the_offset_of_the_code(self):
        segment = re.search(r"LOAD +(\w+) (\w+) .* R E", self.tool("readelf", "-lW", self.files[0]))
        saved = self.export("a.pprof", *self.files)
        for file in saved, self.export("b.pprof", saved):
            raw = self.tool("go", "tool", "pprof", "-raw", file)
            start, offset = re.search(r"\n1: (\w+)/\w+/(\w+) ", raw).groups()
            self.assertEqual(
                [int(offset, 16), int(start, 16)], [int(n, 16) for n in segment.groups()]
            )

    def test_a_report_holds_only_the_source_that_ran(self):
        def report(*options):
            done = self.tracegloss("report", *self.files, *options, "-o-")
            page = done.stdout.decode()
            self.assertNotIn(str(self.scratch), page)
            files = json.loads(re.search(r'id="data">(.*)</script>', page, re.DOTALL)[1])["files"]
            return sorted(file["path"] for file in files if file["text"]), done.stderr.decode()

        held, note = report()
        self.assertEqual(held, ["a.c", "lib/b.c"])
        self.assertRegex(note, r"\Atracegloss: note: .*2 source files.*\n\Z")
        self.assertEqual(report("--no-source"), ([], ""))
        self.assertIn("secret.c", report("--all-source")[0])
