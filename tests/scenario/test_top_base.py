"""`top --base`, on programs and runs whose costs are known by construction."""

import subprocess
import tempfile
from pathlib import Path

from cyg_support import INSTRUMENTED, addresses, build
from image_support import on_x86
from profile_runs import EXIT, build_and_run
from profiles import ProfileScenario
from support import DATA, EXAMPLE

BARE = ["clang", "--target=riscv32", "-march=rv32i", "-g", "-nostdlib", "-static", "-fuse-ld=lld"]


class Build:
    """A program whose _start calls, in turn, functions of given lengths: {file: {name: length}}."""

    def __init__(self, folder, files):
        self.elf = folder / "program.elf"
        self.lengths = {}  # by a label that is unique, as the names need not be
        sources = {}
        for file, functions in files.items():
            for name, length in functions.items():
                label = f"call{len(self.lengths)}"
                self.lengths[label] = length
                body = "nop\n" * (length - 1) + "ret\n"
                head = f".globl {label}\n{label}:\n.type {name}, @function\n{name}:\n"
                sources[file] = f"{sources.get(file, '')}{head}{body}.size {name}, . - {name}\n"
        calls = "".join(f"jal {label}\n" for label in self.lengths)
        sources["start.s"] = f".globl _start\n_start:\n{calls}"
        for file, text in sources.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text)
        subprocess.run([*BARE, *sources, "-o", self.elf], cwd=folder, check=True)
        rows = map(str.split, subprocess.check_output(["nm", self.elf], text=True).splitlines())
        self.symbols = {name: int(address, 16) for address, _, name in rows}

    def run(self, cycles=None):
        """Each instruction of function number N takes cycles.get(N, 1), if there are cycles."""
        steps = []
        for number, (label, length) in enumerate(self.lengths.items()):
            steps.append((self.symbols["_start"] + 4 * number, 1))
            cost = (cycles or {}).get(number, 1)
            steps += [(self.symbols[label] + 4 * index, cost) for index in range(length)]
        if cycles is None:
            return "".join(f"{pc:#x}\n" for pc, _ in steps)
        lines, now = [], 0
        for pc, cost in steps:
            now += cost
            lines.append(f"{now} {now} M 0x{pc:08x} op #;\n")
        return "".join(lines)


def row(change, old, new):
    return {"change": change, "old_self": old, "new_self": new}


class Base(ProfileScenario):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        # With _start, the old run has 1000 instructions and the new one 1010.
        cls.old = Build(
            Path(folder.name) / "monday",
            {
                "main.s": {"filter": 200, "tiny": 3, "sort": 660, "legacy": 20, "moved": 10},
                "uart/io.s": {"init": 40},
                "spi/io.s": {"init": 60},
            },
        )
        cls.new = Build(
            Path(folder.name) / "tuesday",
            {
                "spi/io.s": {"init": 61, "moved": 10},
                "uart/io.s": {"init": 38},
                "main.s": {"sort": 600, "fresh": 58, "tiny": 6, "filter.isra.0": 230},
            },
        )

    def setUp(self):
        super().setUp()
        self.write("old", self.old.run())
        self.write("new", self.new.run())
        self.old_side = "--trace-format=pcs", "--base=old", f"--base-elf={self.old.elf}"
        self.builds = "top", *self.old_side, "new", self.new.elf

    def changes(self, *arguments, **options):
        """The rows by name, and by the folder of their file too if that is a driver's."""
        rows = {}
        for each in self.json(*arguments, **options)["rows"]:
            name = (
                f"{Path(each['file']).parent.name} init" if each["name"] == "init" else each["name"]
            )
            rows[name] = row(each["change"], each["old_self"], each["new_self"])
        return rows

    def with_cycles(self, old, new, *options):
        self.write("a", self.old.run(old))
        self.write("b", self.old.run(new))
        return "top", self.old.elf, "--base", "a", "b", *options

    def test_functions_are_matched_across_builds(self):
        expected = {
            "sort": row("faster", 660, 600),
            "fresh": row("new", 0, 58),
            "filter": row("slower", 200, 230),
            "legacy": row("gone", 20, 0),
            "tiny": row("slower", 3, 6),
            "uart init": row("faster", 40, 38),
            "spi init": row("slower", 60, 61),
            "moved": row("same", 10, 10),
            "_start": row("same", 7, 7),
        }
        self.assertEqual(list(self.changes(*self.builds).items()), list(expected.items()))
        self.assertEqual(self.changes(*self.builds, "--inline"), expected)

    def test_forms(self):
        result = self.json(*self.builds)
        self.assertHas(result, {"unit": "instructions", "old_total": 1000, "new_total": 1010})
        self.assertHas(result["rows"][-1], {"old_total": 1000, "new_total": 1010})
        self.assertHas(result["rows"][1], {"old_calls": 0, "new_calls": 1})
        as_csv = [
            {key: str(value) for key, value in each.items()}
            | {"unit": "instructions", "over_threshold": "false", "overlooked": "false"}
            for each in result["rows"]
        ]
        self.assertEqual(self.table(*self.builds), as_csv)
        text = self.output(*self.builds, "-n4")
        self.assertIn("Compared in instructions: 1000 -> 1010 (+1.0%)\n", text)
        self.assertRegex(text, r"\n +200 +230 +\+30 +\+15.0% +\+30 +1  filter +main.s\n")
        self.assertRegex(text, r"\n +20 +0 +-20 +gone +-20 +1 -> 0  legacy ")
        self.assertIn("\n3 more;", text)

    def test_by_file_and_line_in_other_folders(self):
        files = self.changes(*self.builds, "--by=file")
        self.assertEqual(files[f"{self.new.elf.parent}/uart/io.s"], row("faster", 40, 38))
        self.assertEqual(files[f"{self.new.elf.parent}/spi/io.s"], row("slower", 60, 71))
        self.assertEqual(len(files), 4)
        lines = self.changes(*self.builds, "--by=line")
        self.assertEqual(lines[f"{self.new.elf.parent}/uart/io.s:5"], row("same", 1, 1))
        self.assertEqual(lines[f"{self.old.elf.parent}/uart/io.s:44"], row("gone", 1, 0))

    @on_x86
    def test_an_edit_below_a_function_within_a_function(self):
        def build(name, edit):
            lines = [
                "volatile int v;",
                "void outer(void) {",
                "    void inner(void) { v = 1; }",
                "    inner();",
                *edit,
                "    v = 1; v = 1; v = 1;",
                "}",
                f"void _start(void) {{ outer(); {EXIT} }}",
            ]
            return build_and_run(self.scratch / name, {"a.c": "\n".join(lines)}, "-O0")

        old_elf, old_log = build("before", [])
        new = build("after", ["    v = 1;"])  # one instruction
        changes = self.changes("top", *new, "--base", old_log, "--base-elf", old_elf, "--by=line")
        self.assertEqual(
            {
                name.rpartition(":")[2]: each["new_self"] - each["old_self"]
                for name, each in changes.items()
                if each["change"] != "same"
            },
            {"2-7": 1},
        )

    @on_x86
    def test_recordings_of_two_builds_need_no_elf_files(self):
        # Each `v = 1` is two instructions in a library, and one in a program.
        for kind, growth in ("program", 1), ("library", 2):
            for name, body in ("a", "v = 1;"), ("b", "v = 1; v = 1;"):
                folder = self.scratch / kind / name
                folder.mkdir(parents=True)
                (folder / "work.c").write_text(f"volatile int v; void work(void) {{ {body} }}")
                main = self.write("main.c", "void work(void); int main(void) { work(); }")
                if kind == "library":
                    words = "gcc -g -shared -fPIC work.c -o libwork.so"
                    subprocess.run(words.split(), cwd=folder, check=True)
                    program, more = self.scratch / "p", [f"-L{folder}", "-lwork"]
                else:
                    program, more = folder / "p", ["-static", folder / "work.c"]
                if not program.exists():
                    subprocess.run(["gcc", "-g", main, *more, "-o", program], check=True)
                qemu = "qemu-x86_64", "-E", f"LD_LIBRARY_PATH={folder}", program
                self.tracegloss("run", "-o", f"{name}.tgt", "--", *qemu)
            with self.subTest(kind):
                run = "top", "b.tgt", "--base=a.tgt"
                work = self.changes(*run)["work"]
                self.assertEqual(work["new_self"] - work["old_self"], growth)
                self.assertRefused("different builds", *run, "--by=address")

    def test_namesakes_in_one_build_are_never_taken_for_each_other(self):
        for name, label in ("a", "call5"), ("b", "call6"):
            self.write(name, f"{self.old.symbols[label]:#x} 9\n")
        self.assertEqual(
            self.changes("top", self.old.elf, "--base=a", "b", "--trace-format=addr-count"),
            {"uart init": row("gone", 9, 0), "spi init": row("new", 0, 9)},
        )

    def test_the_same_code_made_in_another_folder(self):
        files = {"main.s": {"filter": 10, "sort": 989}}
        old, new = (Build(self.scratch / day, files) for day in ("monday", "tuesday"))
        self.write("a", old.run({}))
        self.write("b", new.run({0: 3}))
        both = "top", "--base=a", f"--base-elf={old.elf}", "b", new.elf
        self.assertEqual(self.changes(*both)["filter"], row("slower", 10, 30))
        self.assertEqual(len(self.changes(*both, "--by=file")), 2)
        self.tracegloss(*both, "--threshold=5", status=1)

    def test_addresses_are_matched_wherever_they_were_loaded(self):
        program = build("acts.c", *INSTRUMENTED)
        main = addresses(program)["main"]
        for name, bias, count in ("a", 1 << 32, 4), ("b", 2 << 32, 9):
            samples = self.write(name, f"{main + bias:#x} {count}\n")
            self.output("export", f"{program}@{bias:#x}", samples, "-o", f"{name}.pprof")
        self.assertEqual(
            self.changes("top", "--base=a.pprof", "b.pprof", "--by=address"),
            {f"{main + (2 << 32):#x}": row("slower", 4, 9)},
        )

    def test_an_empty_profile_does_not_pass_for_a_fast_one(self):
        elf, trace = EXAMPLE / "program.elf", EXAMPLE / "trace.txt"
        start = self.write("start.txt", b"".join(trace.read_bytes().splitlines(True)[:50]))
        self.output("export", elf, trace, "--from=insn:100", "-o", "a.pprof")
        self.output("export", elf, start, "--from=insn:100", "-o", "b.pprof", status=1)
        both = "top", "--base=a.pprof", "b.pprof", "--threshold=5"
        self.assertIn("b.pprof: the profile is empty", self.messages(*both, status=1))
        self.tracegloss("top", "a.pprof", "b.pprof", status=0)

    def test_runs_that_were_counted_differently(self):
        trace = EXAMPLE / "trace.txt"
        for option in "--nest-traps", "--drop-tail-callers":
            self.output("export", trace, option, "-o", "a.pprof")
            self.assertRefused(f"read with {option}", "top", "--base=a.pprof", trace)
            self.output("top", "--base=a.pprof", trace, option)
        ibex = DATA / "formats/ibex.txt"
        self.assertRefused("own unit of time", "top", "--base", ibex, trace, "--unit=time")

    def test_the_threshold_overlooks_small_and_new_functions(self):
        for threshold, whole, names in [
            ("15", False, set()),
            ("14.9 %", False, {"filter"}),
            ("1%", False, {"filter"}),
            (".9", True, {"filter"}),
            ("0", True, {"filter", "tiny", "spi"}),
        ]:
            with self.subTest(threshold=threshold):
                arguments = *self.builds, "--threshold", threshold
                text = self.output(*arguments, status=int(bool(names)))
                self.assertEqual("the whole run" in text, whole)
                self.assertEqual(text.count("  over the threshold\n"), len(names))
        result = self.json(*self.builds, "--threshold=5", "-n1", status=1)
        self.assertTrue(result["over_threshold"])
        self.assertHas(result["rows"][0], {"name": "filter", "over_threshold": True})

    def test_code_that_was_inlined_does_not_trip_the_threshold(self):
        # 0x1000 takes over 40 of the 50 ns that 0x2000 took.
        for name, call_end in ("a", 60), ("b", 20):
            steps = ("+", 1, 0), ("+", 2, 10), ("-", 2, call_end), ("-", 1, 100)
            self.write(name, "".join(f"{s} 0 0x{f}000 0x1004 1 {t}\n" for s, f, t in steps))
        arguments = "top", "--base=a", "b", "--threshold=5"
        self.assertEqual(self.changes(*arguments)["0x1000"], row("slower", 50, 90))
        self.assertEqual(self.json(*arguments)["unit"], "time")

    def test_cycles_if_both_sides_have_them(self):
        arguments = self.with_cycles({}, {0: 2**40})
        self.assertEqual(self.json(*arguments)["unit"], "cycles")
        self.assertEqual(self.changes(*arguments)["filter"], row("slower", 200, 200 * 2**40))
        self.tracegloss(*arguments, "--threshold=5", status=1)
        text = self.output(*arguments, "--threshold=0", "--unit=instructions")
        self.assertIn("No function got slower or faster", text)
        self.assertEqual(self.json("top", self.old.elf, "--base=a", "a")["unit"], "cycles")
        self.output("export", self.old.elf, "old", "--trace-format=pcs", "-o", "old.pprof")
        mixed = "top", self.old.elf, "--base=old.pprof", "b"
        self.assertEqual(self.json(*mixed)["unit"], "instructions")
        self.assertRefused("cycles", *mixed, "--unit=cycles")

    def test_a_region_is_found_in_each_build(self):
        changes = self.changes(*self.builds, "--inside=sort")
        self.assertEqual(changes["sort"], row("faster", 660, 600))
        self.assertNotIn("filter", changes)

    def test_profiles_stand_in_for_traces_and_their_programs(self):
        for name, side in ("old", self.old), ("new", self.new):
            self.output("export", side.elf, name, "--trace-format=pcs", "-o", f"{name}.pprof")
        expected = self.json(*self.builds)
        self.assertEqual(self.json("top", "--base", "old.pprof", "new.pprof"), expected)
        self.assertEqual(self.json("top", "--base=old.pprof", "new.pprof", self.new.elf), expected)
        twice = "top", "--base=old.pprof", "--base=old.pprof", "new.pprof"
        self.assertEqual(self.json(*twice)["old_total"], 2000)
        self.assertRegex(self.messages(*twice), "sums 2 traces, and the new one 1")

    def test_inlined_functions(self):
        run = EXAMPLE / "program.elf", EXAMPLE / "trace.txt", "--inline"
        expected = {name: row("same", n, n) for name, n in self.column("self_cycles", *run).items()}
        self.assertEqual(self.changes("top", "--base", run[1], *run), expected)

    def test_refusals(self):
        for threshold in "", "-5", "2,5", "5x", "1e3", "nan", "1.2.3":
            self.assertRefused("percentage", *self.builds, f"--threshold={threshold}")
        self.assertRefused("give the new one", "top", *self.old_side)
        self.assertRefused("give the new run's", "top", *self.old_side, "new")
        self.assertIn("--base-elf", self.messages(*self.builds, self.old.elf))
        self.assertRefused("needs --base", "top", "new", "--threshold=5")
        self.assertRefused("different builds", *self.builds, "--by=address")
        self.assertRefused("cannot go with", *self.builds, "--source=sort")
        self.assertRefused("also the output", *self.builds, "-o", "old")
        self.assertRefused("standard input", "top", "--base=-", "-")
        self.write("samples", "0x10000 4\n")
        self.assertRefused("do not compare", "top", "--base=samples", EXAMPLE / "trace.txt")
