"""tracegloss annotate: what it says of each instruction, its layouts and its options."""

import os
import re
import shutil
import subprocess

from support import CORPUS, DATA, EXAMPLE, Scenario, needs_corpus, read

ELF, TRACE = EXAMPLE / "program.elf", EXAMPLE / "trace.txt"
TRACE_PC = re.compile(r"^(?: *\d+ +\d+)? +(?:M )?0x([0-9a-f]{8}) ", re.M)


def reference_frames(path):
    """llvm-addr2line's answers: {pc: [(function, path, line), ...]}, innermost first."""
    answers = {}
    for record in re.split(r"^0x", read(path).decode(), flags=re.M)[1:]:
        pc, *lines = record.splitlines()
        places = [place.split(" ")[0].rsplit(":", 1) for place in lines[1::2]]
        answers[int(pc, 16)] = [(f, p, int(n)) for f, (p, n) in zip(lines[::2], places)]
    return answers


def expected_note(frames, folder):
    note = [
        f"#; {' in ' if depth else ''}{function} ({os.path.basename(path)}:{line})"
        for depth, (function, path, line) in enumerate(frames)
    ]
    _, path, line = frames[0]
    if line and (folder / path).is_file():
        note.append("#;  " + (folder / path).read_text().split("\n")[line - 1].strip())
    return note


def notes_by_instruction(annotated):
    """(pc, the note that it stands under) for each instruction."""
    result, note, fresh = [], [], False
    for line in annotated.splitlines():
        if line.startswith("#;"):
            note = [*note, line] if fresh else [line]
        elif match := re.match(r" {6}(?:0x|\d{4} )([0-9a-f]{8}) ", line):
            result.append((int(match[1], 16), note))
        fresh = line.startswith("#;")
    return result


class Interleaved(Scenario):
    def check(self, elf, trace, reference, pcs=None):
        frames = reference_frames(reference)
        pcs = pcs or [int(pc, 16) for pc in TRACE_PC.findall(read(trace).decode())]
        notes = {pc: expected_note(frames[pc], elf.parent) for pc in set(pcs)}
        found = notes_by_instruction(self.output("annotate", "--strict", elf, trace))
        self.assertEqual([pc for pc, _ in found], pcs)
        for pc, note in found:
            self.assertEqual(note, notes[pc], hex(pc))
        return len(pcs)

    def test_every_instruction_stands_under_its_line(self):
        self.assertEqual(self.check(ELF, TRACE, DATA / "snitch/program.addr2line"), 1482)

    @needs_corpus
    def test_corpus(self):
        for size, compiler, ending, count in [
            ("small", "gcc", "txt", 1482),
            ("small", "clang", "txt", 1504),
            ("medium", "gcc", "txt.zst", 101256),
            ("medium", "clang", "txt.zst", 100331),
        ]:
            with self.subTest(size=size, compiler=compiler):
                case = CORPUS / "snitch" / size
                elf, trace = case / f"{compiler}.elf", case / f"{compiler}.{ending}"
                reference = case / "expected" / f"{compiler}.addr2line"
                self.assertEqual(self.check(elf, trace, reference), count)

    @needs_corpus
    def test_other_producers(self):
        small, variants = CORPUS / "snitch/small", CORPUS / "snitch/variants"
        reference = small / "expected/gcc.addr2line"
        for name in ["small-gcc-2026.txt", "mempool.trace"]:
            self.assertGreater(self.check(small / "gcc.elf", variants / name, reference), 500)
        for name in ["banshee.txt", "banshee-undecoded.txt"]:
            lines = (variants / name).read_text().splitlines()
            pcs = [int(line.split()[3], 16) for line in lines]
            self.check(small / "gcc.elf", variants / name, reference, pcs)

    def annotate(self, lines, *options):
        return self.output("annotate", ELF, self.write("t.txt", "\n".join([*lines, ""])), *options)

    def test_columns_and_times(self):
        lines = [
            "99999000    99996        M 0x80000000 auipc   gp, 0x1  #; ",
            "100000000    99997        M 0x80000004 addi    gp, gp, 1  #; ",
            "                         M                 #; (f:fpu) fa5  <-- 2.0",
            "                         U 0x80000008 fadd.d  fa5, fa5, fa5 #; ",
        ]
        self.assertEqual(
            self.annotate(lines, "--keep-time").splitlines(),
            [
                "#; _start (crt0.S:8)",
                "#;  la      gp, __global_pointer$",
                "          99999000    0x80000000 auipc   gp, 0x1  #; ",
                "         100000000    0x80000004 addi    gp, gp, 1  #; ",
                "                                      #; (f:fpu) fa5  <-- 2.0",
                "#; _start (crt0.S:10)",
                "#;  la      sp, __stack_top",
                "                      0x80000008 fadd.d  fa5, fa5, fa5 #; ",
            ],
        )

    def test_mempool_and_banshee(self):
        for line in [
            "     194       95 0x80000000 add     a0, a0, a1  #; // stall 3 cycles, (3 raw",
            "00000001 00000001 0003 80000000  x3=80001000     # auipc   gp, 0x1",
            "00000001 0003 80000000  x3=80001000     # auipc   gp, 0x1",
        ]:
            self.assertTrue(self.annotate([line]).startswith("#; _start (crt0.S:8)\n"), line)

    def test_trailer_is_copied(self):
        trailer = "\n" + TRACE.read_text().split("\n\n", 1)[1]
        for options in [[], ["--keep-time"]]:
            done = self.tracegloss("annotate", ELF, TRACE, "--strict", *options)
            self.assertTrue(done.stdout.decode().endswith("\n" + trailer))

    def test_same_in_every_mode(self):
        for options in [[], ["--diff", "--keep-time"], ["--from=fib", "--to=main.c:36"]]:
            self.assertSameInEveryMode("annotate", ELF, TRACE, *options)

    def test_colour_only_on_request_or_a_terminal(self):
        plain = self.output("annotate", ELF, TRACE)
        coloured = self.output("annotate", ELF, TRACE, "--color=always")
        self.assertNotIn("\033", plain)
        self.assertIn("\033[", coloured)
        self.assertEqual(re.sub("\033\\[[0-9;]*m", "", coloured), plain)

    def test_terminal_gets_colour_but_no_escape_from_the_trace(self):
        trace = self.write("t.txt", "1 1 M 0x80000000 nop #; \033]0;title\007\n")
        for no_color, has_colour in [("", True), ("1", False)]:
            screen, terminal = os.openpty()
            environment = {**os.environ, "NO_COLOR": no_color}
            self.tracegloss("annotate", ELF, trace, stdout=terminal, env=environment)
            shown = os.read(screen, 4096)
            os.close(screen)
            os.close(terminal)
            self.assertIn(rb"\x1b]0;title\x07", shown)
            self.assertEqual(b"\033[" in shown, has_colour)

    def test_names_are_demangled(self):
        source = "namespace n { int twice(int x) { return 2 * x; } }\nint main() {}\n"
        self.write("p.cpp", source)
        subprocess.run(["g++", "-g", "-no-pie", "p.cpp", "-o", "p"], cwd=self.scratch, check=True)
        symbols = subprocess.check_output(["nm", self.scratch / "p"], text=True)
        address = re.search(r"(\w+) T _ZN1n5twiceEi", symbols)[1]
        trace = self.write("t.txt", f"1 1 M 0x{address} nop #; \n")
        self.assertIn("#; n::twice (p.cpp:1)", self.output("annotate", "p", trace))
        full = self.output("annotate", "p", trace, "--full-names")
        self.assertIn("#; n::twice(int) (p.cpp:1)", full)
        self.assertIn("#; _ZN1n5twiceEi (", self.output("annotate", "p", trace, "--no-demangle"))


class Diff(Scenario):
    def test_git_accepts_it_and_counts_every_line(self):
        self.tracegloss("annotate", "--diff", ELF, TRACE, "-o", "t.diff")
        subprocess.run(["git", "apply", "--stat", "t.diff"], cwd=self.scratch, check=True)
        counts = subprocess.check_output(["git", "apply", "--numstat", "t.diff"], cwd=self.scratch)
        self.assertEqual(int(counts.split()[1]), TRACE.read_text().count("\n"))

    def test_each_instruction_is_in_a_hunk_of_its_line(self):
        frames = reference_frames(DATA / "snitch/program.addr2line")
        checked = 0
        for hunk in self.output("annotate", "--diff", ELF, TRACE).split("\n@@")[1:]:
            lines = re.findall(r"^\+ *(\d+):(?! inlined call)", hunk, re.M)
            for pc in re.findall(r"^-0x(\w+)", hunk, re.M):
                line = frames[int(pc, 16)][0][2]
                self.assertEqual(lines, [str(line)] if line else [], pc)
                checked += 1
        self.assertEqual(checked, 1482)

    def test_a_long_stay_on_one_line_is_split(self):
        trace = self.write("t.txt", "1 1 M 0x80000000 j pc + 0 #; goto 0x80000000\n" * 60000)
        counts = re.findall(r"^@@ -\d+,(\d+)", self.output("annotate", "-d", ELF, trace), re.M)
        self.assertGreater(len(counts), 1)
        self.assertEqual(sum(map(int, counts)), 60000)


class Sources(Scenario):
    FIB = "#;  return fib(n - 1) + fib(n - 2);"

    def setUp(self):
        super().setUp()
        (self.scratch / "bin").mkdir()
        self.elf = shutil.copy(ELF, self.scratch / "bin")
        self.trace = shutil.copy(TRACE, self.scratch)

    def test_missing_sources_are_reported(self):
        done = self.tracegloss("annotate", self.elf, self.trace)
        self.assertIn("#; fib (num.c:8)", done.stdout.decode())
        self.assertNotIn(self.FIB, done.stdout.decode())
        self.assertIn("--source-dir", done.stderr.decode())

    def test_source_dir_and_map(self):
        for option in [
            f"--source-dir={EXAMPLE}",
            f"--source-dir={EXAMPLE}/src",
            f"--map-source=.={EXAMPLE}",
            f"--map-source=./src/={EXAMPLE}/src",
            f"--map-source=src={EXAMPLE}/src",
        ]:
            self.assertIn(self.FIB, self.output("annotate", self.elf, self.trace, option), option)
        partial = f"--map-source=./sr={EXAMPLE}/sr"
        self.assertNotIn(self.FIB, self.output("annotate", self.elf, self.trace, partial))

    def test_program_built_on_windows(self):
        line = "int main(void) { return 0; }"
        source = self.write("here/src/a.c", line)
        renamed = self.write("b.c", f'#line 1 "C:\\\\work\\\\src\\\\a.c"\n{source.read_text()}\n')
        subprocess.run(["gcc", "-g", "-no-pie", renamed, "-o", self.scratch / "a"], check=True)
        symbols = subprocess.run(["nm", self.scratch / "a"], check=True, capture_output=True)
        trace = self.write("pcs", b"0x%s\n" % re.search(rb"(\w+) T main", symbols.stdout)[1])
        for options in [
            ["--source-dir=here", "--from=a.c:1"],
            ["--map-source=C:\\work=here", "--from=src\\a.c:1"],
            ["--map-source=C:/work=here", "--from=src/a.c:1"],
        ]:
            self.assertIn(line, self.output("annotate", "a", trace, *options), options)

    def test_newer_source_gives_one_warning(self):
        source = self.write("src/num.c", (EXAMPLE / "src/num.c").read_bytes())
        self.assertEqual(self.messages("annotate", self.elf, self.trace), "")
        os.utime(source, (0, os.stat(self.trace).st_mtime + 60))
        warnings = self.messages("annotate", self.elf, self.trace)
        self.assertEqual(warnings.count("num.c is newer than the trace"), 1)
        self.assertEqual(self.messages("annotate", "-q", self.elf, self.trace), "")

    def test_odd_sources(self):
        text = (EXAMPLE / "src/num.c").read_bytes()
        self.write("src/num.c", b"/* \xe9 */" + text.replace(b"\n", b"\r\n"))
        self.write("src/main.c", "int short_now;\n")
        os.mkfifo(self.scratch / "src/vec.c")
        done = self.tracegloss("annotate", self.elf, self.trace)
        self.assertIn(self.FIB.encode() + b"\n", done.stdout)
        self.assertIn(b"main.c is shorter", done.stderr)


class SeveralTraces(Scenario):
    def test_each_gets_its_own_file(self):
        first = self.write("logs/hart_0.txt", TRACE.read_bytes())
        second = self.write("logs/hart_1.txt", "".join(TRACE.read_text().splitlines(True)[500:]))
        bad = self.write("logs/hart_2.txt", "nothing\n")
        self.assertRefused("hart_2.txt", "annotate", ELF, bad, first, second, "--output-dir=out")
        self.assertEqual(sorted(os.listdir(self.scratch / "out")), ["hart_0.s", "hart_1.s"])
        for trace in [first, second]:
            alone = self.output("annotate", ELF, trace)
            self.assertEqual((self.scratch / "out" / f"{trace.stem}.s").read_text(), alone)

    def test_names_must_differ(self):
        traces = [self.write(f"{folder}/t.txt", TRACE.read_bytes()) for folder in "ab"]
        self.assertRefused("both be written", "annotate", ELF, *traces, "--output-dir=out")
        self.assertRefused("need --output-dir", "annotate", ELF, *traces)
