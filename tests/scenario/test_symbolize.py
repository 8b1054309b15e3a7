"""symbolize and compat addr2line on files whose answers are known by construction."""

import json
import os
import select
import subprocess

from dwarf_writer import CODE, Dwarf, elf
from support import CORPUS, TRACEGLOSS, Scenario, needs_corpus, read

SYMBOLS = [("first", CODE, 16), ("second", CODE + 16, 16)]


def two_units(fill_first=None, version=4):
    """The second is always sound: `second`, with `inner` inlined into its last half."""
    dwarf = Dwarf()
    dwarf.begin_unit("a.c", CODE, 16, version)
    dwarf.add("function", children=True, name="first", low=CODE, size=16)
    if fill_first:
        fill_first(dwarf)
    dwarf.end_children()
    dwarf.end_unit()
    dwarf.begin_unit("dir/b.c", CODE + 16, 16)
    inner = dwarf.add("function", name="inner")
    dwarf.add("function", children=True, name="second", low=CODE + 16, size=16)
    dwarf.add("inlined", origin=inner, low=CODE + 24, size=8, call_file=1, call_line=40)
    dwarf.end_children()
    dwarf.end_unit()
    return dwarf.sections()


class Symbolize(Scenario):
    def setUp(self):
        super().setUp()
        self.elf = self.write("p.elf", elf(SYMBOLS, two_units()))

    def test_text(self):
        self.assertEqual(
            self.output("symbolize", self.elf, "0x1004", "1018", "0x1080"),
            "0x1004  first at a.c:2  <first+0x4>\n"
            "0x1018  inner at dir/b.c:3\n"
            "        inlined in second at dir/b.c:40  <second+0x8>\n"
            "0x1080  ??\n",
        )

    def test_json(self):
        known, unknown = json.loads(self.output("symbolize", self.elf, "-f", "json", "1018", "8"))
        self.assertEqual((known["symbol"], known["symbol_offset"]), ("second", 8))
        self.assertEqual(
            known["frames"],
            [
                {"function": "inner", "file": "dir/b.c", "line": 3, "column": None},
                {"function": "second", "file": "dir/b.c", "line": 40, "column": None},
            ],
        )
        self.assertEqual((unknown["address"], unknown["frames"]), ("0x8", []))
        self.assertEqual({unknown[key] for key in ("symbol", "variable", "field")}, {None})

    def test_input_as_people_save_it(self):
        expected = self.output("symbolize", self.elf, "1004", "101c", "1000")
        typed = b"\xef\xbb\xbf0X1004\r\n\r\nadd 1 now\r\n\t101C, 0x1000"
        done = self.tracegloss("symbolize", self.elf, input=typed)
        self.assertEqual(done.stdout.decode(), expected)
        self.assertRegex(done.stderr.decode(), r"standard input:3: skipped .*\(1 in all\)")

    def test_images_with_biases(self):
        rom = self.write("rom.elf", elf([("boot", CODE, 8)]))
        self.assertEqual(
            self.output("symbolize", rom, f"{self.elf}@0x70000", "1004", "71004"),
            "0x1004  boot  <boot+0x4>\n0x71004  first at a.c:2  <first+0x4>\n",
        )

    def test_aliases_labels_gaps_and_clones(self):
        symbols = [("sized", CODE, 16), ("alias", CODE, 0), ("loop", CODE + 8, 0)]
        symbols += [("$x", CODE + 4, 0), (".L1", CODE + 12, 0), ("", CODE + 12, 0)]
        symbols += [("f.isra.0.cold", CODE + 16, 4), ("_ZN2ns1fEi", CODE + 32, 4)]
        path = self.write("s.elf", elf(symbols))
        self.assertEqual(
            self.output("symbolize", path, "1004", "100c", "1010", "1014", "1020"),
            "0x1004  sized  <sized+0x4>\n"
            "0x100c  sized  <loop+0x4>\n"
            "0x1010  f  <f.isra.0.cold>\n"
            "0x1014  ??\n"
            "0x1020  ns::f(int)  <ns::f(int)>\n",
        )
        self.assertIn("_ZN2ns1fEi", self.output("symbolize", path, "1020", "--no-demangle"))

    def test_discarded_function_of_the_live_one_s_size(self):
        for order in (("dead", "live"), ("live", "dead")):
            dwarf = Dwarf()
            for name in order:
                dwarf.begin_unit(f"{name}.c", 0, 16)
                dwarf.add("function", name=name, low=0, size=16)
                dwarf.end_unit()
            path = self.write("0.elf", elf([("live", 0, 16)], dwarf.sections(), start=0))
            self.assertEqual(
                self.output("symbolize", path, "4"), "0x4  live at live.c:2  <live+0x4>\n"
            )

    def test_hundred_thousand_inlined_calls(self):
        count = 100_000
        dwarf = Dwarf()
        dwarf.begin_unit("a.c", CODE, 4 * count)
        inner = dwarf.add("function", name="inner")
        dwarf.add("function", children=True, name="f", low=CODE, size=4 * count)
        for i in range(count):
            dwarf.add("inlined", origin=inner, low=CODE + 4 * i, size=4, call_file=1, call_line=i)
        dwarf.end_children()
        dwarf.end_unit()
        path = self.write("big.elf", elf([], dwarf.sections(), size=4 * count))
        asked = "".join(f"{CODE + 4 * i:x}\n" for i in range(count)).encode()
        self.assertSameLines(
            self.output("compat", "addr2line", "-fie", path, input=asked),
            "".join(f"inner\na.c:{i + 1}\nf\na.c:{i}\n" for i in range(count)),
        )

    def test_status_and_usage(self):
        self.tracegloss("symbolize", self.elf, "0x8", status=1)
        self.assertRefused("'0x12g' is neither", "symbolize", self.elf, "0x12g")
        self.assertRefused("gone.elf: No such file", "symbolize", "gone.elf", "0x8")
        self.assertRefused("needs the program's ELF file", "symbolize", "0x8")
        self.assertRefused("no line of hex addresses", "symbolize", self.elf, input=b"hello\n")
        self.assertRefused("UTF-16", "symbolize", self.elf, input="1000\n".encode("utf-16"))


class Damage(Scenario):
    def assertSpoilsFirstUnit(self, cause, sections):
        path = self.write("p.elf", elf(SYMBOLS, sections))
        done = self.tracegloss("compat", "addr2line", "-pfie", path, "1000", "1004", "1018")
        self.assertEqual(
            done.stdout.decode(),
            "first at ??:0\n" * 2 + "inner at dir/b.c:3\n (inlined by) second at dir/b.c:40\n",
        )
        self.assertRegex(done.stderr.decode(), rf"\A[^\n]*warning: [^\n]*{cause}[^\n]*\n\Z")

    def test_unknown_version(self):
        self.assertSpoilsFirstUnit("version", two_units(version=9))

    def test_unknown_form(self):
        self.assertSpoilsFirstUnit("form", two_units(lambda d: d.add("block", unheard_of=0)))

    def test_reference_cycle(self):
        self.cap()

        def fill(dwarf):
            dwarf.add("inlined", origin=dwarf.next_offset(), low=CODE, size=16)

        self.assertSpoilsFirstUnit("cycle", two_units(fill))

    def test_reference_to_nowhere(self):
        sections = two_units(lambda d: d.add("inlined", origin=9999, low=CODE, size=16))
        self.assertSpoilsFirstUnit("does not exist", sections)

    def test_absurd_nesting(self):
        self.cap()
        sections = two_units(lambda d: [d.add("block", children=True) for _ in range(50_000)])
        self.assertSpoilsFirstUnit("nested", sections)

    def test_line_table(self):
        sections = two_units()
        sections[".debug_line"][14] = 0  # the range of line steps, a divisor
        self.assertSpoilsFirstUnit("debug_line at offset 0x0", sections)

    def test_files_that_are_no_program(self):
        whole = elf(SYMBOLS)
        cases = {
            "not an ELF file": b"text\n",
            "empty": b"",
            "cut short.* header": whole[:30],
            "cut short.* section table": whole[:-1],
            "class": whole[:4] + b"\7" + whole[5:],
            "object file": elf(SYMBOLS, kind=1),
            "core dump": elf(SYMBOLS, kind=4),
        }
        for cause, contents in cases.items():
            path = self.write("bad.elf", contents)
            self.assertRefused(f"bad.elf: .*{cause}", "compat", "addr2line", "-e", path, "0")
        self.assertRefused("directory", "compat", "addr2line", "-e", ".", "0")


class Addr2line(Scenario):
    def setUp(self):
        super().setUp()
        self.elf = self.write("a.out", elf([*SYMBOLS, ("_Z1fv", CODE + 32, 4)], two_units()))
        self.link = self.scratch / "addr2line"
        self.link.symlink_to(TRACEGLOSS)

    def test_options(self):
        cases = {
            "1018": "dir/b.c:3\n",
            "-s -f 1018": "second\nb.c:3\n",
            "-e a.out -f -i 0x1018": "inner\ndir/b.c:3\nsecond\ndir/b.c:40\n",
            "--exe=a.out --addresses --pretty-print --basenames --inlines --functions 1018": (
                "0x1018: inner at b.c:3\n (inlined by) second at b.c:40\n"
            ),
            "-f 1020": "_Z1fv\n??:0\n",
            "-fC 1020": "f()\n??:0\n",
            "-af second+4 nothing": "second\ndir/b.c:2\n??\n??:0\n",
        }
        for words, expected in cases.items():
            self.assertEqual(self.output(*words.split(), program=self.link), expected, words)
        self.assertRefused("unknown option -j", "-j", ".text", program=self.link)

    def test_co_process(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen([self.link, "-e", self.elf], **pipes) as process:
            for question, answer in ((b"1\n", b"??:0\n"), (b"1004\n", b"a.c:2\n")):
                process.stdin.write(question)
                self.assertTrue(select.select([process.stdout], [], [], 60)[0])
                self.assertEqual(os.read(process.stdout.fileno(), 100), answer)

    @needs_corpus
    def test_symbol_corpus(self):
        cases = sorted((CORPUS / "symbols").glob("*.addrs"))
        self.assertEqual(len(cases), 16)
        for asked in cases:
            true = asked.with_suffix(".true")
            expected = true if true.exists() else asked.with_suffix(".llvm")
            self.assertAnswers(asked.with_suffix(".elf"), read(asked), read(expected))

    @needs_corpus
    def test_snitch_corpus(self):
        for size in ("small", "medium"):
            for compiler in ("gcc", "clang"):
                folder = CORPUS / "snitch" / size
                expected = read(folder / "expected" / f"{compiler}.addr2line")
                asked = b"".join(line for line in expected.splitlines(True) if line[:2] == b"0x")
                self.assertAnswers(folder / f"{compiler}.elf", asked, expected)

    def assertAnswers(self, path, asked, expected):
        with self.subTest(path=path):
            done = self.tracegloss("compat", "addr2line", "-afie", path, input=asked)
            self.assertSameLines(done.stdout, expected)
            self.assertEqual(done.stderr, b"")
