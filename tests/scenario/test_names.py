"""A function is known by where it is defined, and a source file is one file."""

import os
import re
import shutil

from image_support import EXIT, IMAGES, Images, on_x86

DRIVER = """static volatile int state;
static inline __attribute__((always_inline)) void poke(void) {{ state = {number}; }}
static __attribute__((noinline)) void init(void) {{ poke(); }} // of {name}
#include "../inc/io.h"
void {name}(void) {{ init(); shared(); }}
"""


class Namesakes(Images):
    def test_inlined_methods_without_linkage_names(self):
        files = [IMAGES / "namesakes/O2.elf", IMAGES / "namesakes/O2.log"]
        coverage = self.output("export", *files, "-f", "lcov")
        for line in ("10,Uart::poll", "30,Radio::poll", "0,Flash::poll"):
            self.assertIn(f"FNDA:{line}\n", coverage)
        self.assertIn("FNF:4\nFNH:3\n", coverage)
        costs = self.column("self", *files, "--inline")
        inside = self.column("self", *files, "--inline", "--inside", "Radio::poll")
        self.assertHas(inside, **{"Radio::poll": costs["Radio::poll"], "Uart::poll": None})

    def test_inlined_lambdas(self):
        self.write(
            "l.cpp",
            'volatile int v;\nextern "C" void _start() {\n'
            "auto a = [] { v = 1; }; auto b = [] { v = 2; v = 3; };\n"
            f"a(); b(); {EXIT} }}",
        )
        self.riscv("l.cpp", "-fno-exceptions", "-o", "l")
        names = self.column("self", "l", self.qemu("riscv32", "l"), "--inline")
        self.assertEqual(len([n for n in names if n.startswith("_start::{lambda:3:")]), 2, names)

    def test_folded_functions_have_all_their_names(self):
        files = [IMAGES / "folded/icf.elf", IMAGES / "folded/icf.log"]
        self.assertEqual(self.calls(*files)["scale_right = scale_left"], 10)
        self.assertNotIn("no function", self.messages("top", *files, "--source", "scale_left"))
        done = self.tracegloss("export", *files, "-f", "lcov")
        self.assertIn(b"FNDA:10,scale_left\n", done.stdout)
        self.assertNotIn(b"DA:4,0\n", done.stdout)

    def test_aliases_are_not_folded_functions(self):
        self.write(
            "a.c",
            "volatile int v;\n__attribute__((noipa)) void real(void) { v++; }\n"
            'void other(void) __attribute__((alias("real")));\nvoid Unused_IRQ(void);\n'
            '__asm__(".globl Default_Handler\\n.type Default_Handler,@function\\n"\n'
            '"Default_Handler: ret\\n.weak Unused_IRQ\\n.set Unused_IRQ,Default_Handler");\n'
            f"void _start(void) {{ other(); Unused_IRQ(); {EXIT} }}",
        )
        self.riscv("a.c", "-o", "a")
        self.assertHas(self.calls("a", self.qemu("riscv32", "a")), real=1, Default_Handler=1)


class SourceFiles(Images):
    def setUp(self):
        super().setUp()
        self.write("tree/inc/io.h", "static inline void shared(void) { state = 9; }\n")
        for number, name in enumerate(("uart", "spi")):
            self.write(f"tree/{name}/drv.c", DRIVER.format(name=name, number=number))
        self.write(
            "tree/main.c", f"void uart(), spi(); void _start(void) {{ uart(); spi(); {EXIT} }}"
        )
        self.riscv("tree/main.c", "tree/uart/drv.c", "tree/spi/drv.c", "-o", "p")
        self.qemu("riscv32", "p")

    def listed(self, *options):
        coverage = self.output("export", "p", "log", "-f", "lcov", *options)
        return sorted(re.findall(rf"SF:{re.escape(str(self.scratch.resolve()))}/(.*)", coverage))

    def test_static_namesakes_stay_apart(self):
        for options in ([], ["--inline"]):
            text = self.output("top", "p", "log", *options)
            self.assertIn("init (uart/drv.c)", text)
            self.assertIn("init (spi/drv.c)", text)

    def test_a_file_is_one_when_only_the_link_has_its_whole_path(self):
        sources = ["tree/main.c", "tree/uart/drv.c", "tree/spi/drv.c"]
        mapped = ["-flto", f"-fdebug-prefix-map={self.scratch.resolve()}=."]
        for number, source in enumerate(sources):
            self.riscv(*mapped, "-c", source, "-o", f"{number}.o")
        self.riscv("-flto", "0.o", "1.o", "2.o", "-o", "p")
        self.qemu("riscv32", "p")
        coverage = self.output("export", "p", "log", "-f", "lcov", "--include=*")
        self.assertEqual(len(re.findall(r"SF:.*uart/drv.c", coverage)), 1)

    def test_it_is_also_one_for_code_whose_line_is_in_another_file(self):
        self.write("tree/body.h", "v = 1;\n")
        self.write(
            "tree/one.c",
            "volatile int v;\nstatic inline __attribute__((always_inline)) void both(void) {\n"
            f'#include "body.h"\nv = 2; }}\nvoid _start(void) {{ both(); {EXIT} }}',
        )
        self.riscv("-flto", f"-fdebug-prefix-map={self.scratch.resolve()}=.", "-c", "tree/one.c")
        self.riscv("-flto", "one.o", "-o", "p")
        rows = self.rows("p", self.qemu("riscv32", "p"), "--inline")
        self.assertEqual(sorted(row["name"] for row in rows), ["_start", "both"])

    def test_a_header_is_one_file_by_all_its_paths(self):
        self.assertEqual(self.listed().count("tree/inc/io.h"), 1)

    def test_no_file_gets_the_text_of_its_namesake(self):
        (self.scratch / "tree").rename(self.scratch / "moved")
        drivers = self.listed("--source-dir", "moved/uart", "--include", "*/drv.c")
        self.assertEqual(drivers, ["moved/uart/drv.c", "tree/spi/drv.c"])
        both = self.listed("--source-dir", "moved/uart", "--source-dir", "moved/spi")
        self.assertEqual(both[:2], ["moved/spi/drv.c", "moved/uart/drv.c"])

    def test_a_file_that_was_edited_since_the_build(self):
        later = (self.scratch / "p").stat().st_mtime + 60
        os.utime(self.scratch / "tree/spi/drv.c", (later, later))
        for command in (["top", "--by", "line"], ["export", "-f", "lcov"]):
            self.assertRegex(self.messages(*command, "p", "log"), r"spi/drv.c is newer than p;")


SHORT = """volatile int v;
#define KEEP __attribute__((noipa))
namespace ns {
template <class T> struct Box { KEEP static T *only(T *p, int) { v++; return p; } };
template <class T> KEEP T twice(T x) { v++; return x + x; }
KEEP void load(int) { v++; }
KEEP void load(Box<Box<int>>) { v--; }
KEEP bool operator<(Box<int>, Box<char>) { return v; }
}
namespace { KEEP void hidden(long) { v++; } }
extern "C" void _start() {
    ns::Box<ns::Box<int>>::only(nullptr, 0); ns::twice(1); ns::twice('a'); ns::load(1);
    ns::load(ns::Box<ns::Box<int>>()); v = ns::Box<int>() < ns::Box<char>(); hidden(1);
"""


class ShortNames(Images):
    def test_text_has_just_enough_to_tell_functions_apart(self):
        self.write("s.cpp", SHORT + EXIT + "}")
        self.riscv("s.cpp", "-fno-exceptions", "-o", "s")
        self.qemu("riscv32", "s")
        text = self.output("top", "s", "log")
        labels = "ns::Box::only ns::twice(int) ns::twice(char) ns::load(int) ns::load(ns::Box)"
        for label in (*labels.split(), "ns::operator<", "hidden"):
            self.assertIn(f" {label} ", text)
        full = "ns::Box<ns::Box<int> >::only(ns::Box<int>*, int)"
        self.assertIn(full, self.output("top", "s", "log", "--full-names"))
        self.assertIn(full, self.calls("s", "log"))
        self.assertIn("ns::Box::only", self.output("calls", "s", "log"))
        for label in ("ns::Box::only", "hidden"):
            self.assertEqual(len(self.rows("s", "log", "--inside", label)), 2)

    def test_a_newer_mangling_is_read_rightly_or_left_as_it_is(self):
        # As llvm-cxxfilt 19 reads them.
        names = {
            "_Z1fITnDaLi1EEvv": "void f<1>()",
            "_Z1gITk1CiEvT_": "void g<int>(int)",
            "_ZNH1S1fERS_": "S::f(this S&)",
        }
        code = "".join(f".type {name},@function\n{name}: ret\n.size {name},2\n" for name in names)
        self.riscv(self.write("n.s", f".globl _start\n_start: nop\n{code}"), "-o", "n")
        for name, meaning in names.items():
            text = self.output("symbolize", "n", hex(self.address("n", name)))
            self.assertIn(re.search("  (.*) at ", text)[1], (name, meaning))

    def test_one_word_tells_long_instances_apart(self):
        red, blue = ("Pair<" * 12 + colour + ", char>" * 12 for colour in ("Red", "Blue"))
        self.write(
            "w.cpp",
            "template <class A, class B> struct Pair {}; struct Red; struct Blue; volatile int v;\n"
            "template <class T> [[gnu::noipa]] void paint() { v = 1; }\n"
            f'extern "C" void _start() {{ paint<{red}>();\n'
            f"paint<{blue}>(); {EXIT} }}",
        )
        self.riscv("w.cpp", "-fno-exceptions", "-o", "w")
        text = self.output("top", "w", self.qemu("riscv32", "w"))
        for label in " paint<...Red...> ", " paint<...Blue...> ":
            self.assertIn(label, text)


@on_x86
class DebugInfo(Images):
    def symbolized(self, program, symbol, offset=0):
        return self.output("symbolize", program, hex(self.address(program, symbol) + offset))

    def test_type_units_in_a_package(self):
        self.write("g.cpp", "struct P { int a; struct { short b, c; } in; }; P g; int main() {}")
        for version in (4, 5):
            flags = [f"-gdwarf-{version}", "-gsplit-dwarf", "-fdebug-types-section"]
            self.tool("clang++", *flags, "-c", "g.cpp")
            self.tool("clang", "g.o", "-o", "g")
            self.tool("llvm-dwp", "g.dwo", "-o", "g.dwp")
            (self.scratch / "g.dwo").unlink()
            self.assertIn("g.in.c", self.symbolized("g", "g", 6))

    def test_addresses_as_index_and_offset(self):
        self.write(
            "t.cpp",
            "volatile int v;\nstatic int twice(int x) { v = x; return 2 * v; }\n"
            "int f(int x) { v = 1; return twice(x) + v; }\n"
            "int main(int c, char **) { return twice(c) + f(c); }\n",
        )
        flags = ["-O2", "-gdwarf-5", "-gsplit-dwarf", "-mllvm", "-minimize-addr-in-v5=Form"]
        self.tool("clang++", *flags, "-c", "t.cpp")
        self.tool("clang", "t.o", "-o", "t")
        self.assertIn("twice", self.symbolized("t", "main"))

    def test_fortran_counts_from_one(self):
        if not shutil.which("gfortran"):
            self.skipTest("needs gfortran")
        self.write(
            "r.f90",
            "module m\ntype rec\ninteger :: a(4), b, c(-1:1), d\nend type\ntype(rec) :: r\n"
            "end module\nprogram p\nuse m\nr%b = 1\nend program\n",
        )
        self.tool("gfortran", "-g", "-no-pie", "r.f90", "-o", "r")
        for offset, field in ((12, "a"), (16, "b"), (28, "c"), (32, "d")):
            self.assertIn(f"__m_MOD_r.{field}", self.symbolized("r", "__m_MOD_r", offset))

    def test_a_data_label_reaches_to_the_next_symbol(self):
        self.write(
            "d.s",
            '.globl _start\n_start: ret\n.data\ninput: .ascii "abcd"\n.type table,@object\n'
            "table: .long 1\nmiddle: .long 2\n.size table,8\nlast: .long 3\n",
        )
        self.tool("gcc", "-nostdlib", "-static", "d.s", "-o", "d")
        for offset, name in ((3, "input+0x3"), (8, "table+0x4"), (14, "last+0x2")):
            self.assertIn(name, self.symbolized("d", "input", offset))


THUMB = """.syntax unified\n.thumb\n.globl _start\n.type _start,%function
_start: movs r1,#1\n.rept 6\nmovs r0,r0\n.endr\nbx lr\n.size _start,.-_start
.data\n.type in_ram,%function\nin_ram: adds r1,#1\nbx lr\n.size in_ram,.-in_ram\n"""


class Listings(Images):
    def annotated(self, program, addresses, *options):
        pcs = self.write("pcs", "".join(f"{address:x}\n" for address in addresses))
        return self.output("annotate", "--trace-format", "pcs", program, pcs, *options)

    def test_zeros_code_in_data_and_a_stripped_thumb_file(self):
        self.write("z.s", THUMB)
        target = ["--target=thumbv7m-none-eabi", "-fuse-ld=lld", "-nostdlib"]
        self.tool("clang", *target, "z.s", "-o", "z")
        start, in_ram = (self.address("z", name) & ~1 for name in ("_start", "in_ram"))
        addresses = [*range(start, start + 16, 2), in_ram]
        for _ in ("whole", "stripped"):
            text = self.annotated("z", addresses, "--force")
            self.assertEqual(text.count("movs r0, r0"), 6, text)
            self.assertRegex(text, "(?s)movs r1, #1.*adds r1, #1")
            self.tool("llvm-strip", "z")

    @on_x86
    def test_llvm_keeps_a_prefix_with_its_instruction(self):
        self.write("x.s", ".globl _start\n_start: lock incl (%rsp)\nret\n")
        self.tool("gcc", "-nostdlib", "-static", "x.s", "-o", "x")
        text = self.annotated("x", [self.address("x", "_start")], "--objdump", "llvm-objdump")
        self.assertIn("lock incl (%rsp)", text)

    @on_x86
    def test_only_the_code_near_an_address_is_listed(self):
        self.write("b.s", ".globl _start\n_start: .fill 4000000,1,0x90\nfar: hlt\n")
        self.tool("gcc", "-nostdlib", "-static", "b.s", "-o", "b")
        self.write("objdump", '#!/bin/sh\nobjdump "$@" | tee listing\n').chmod(0o755)
        text = self.annotated("b", [self.address("b", "far")], "--objdump", "./objdump")
        self.assertIn("hlt", text)
        self.assertLess((self.scratch / "listing").stat().st_size, 1 << 20)


class FromTheTrace(Images):
    def test_without_an_elf_file_its_symbols_name_the_functions(self):
        lines = [(0x100, "main"), (0x104, "main+4"), (0x200, "_Z4stepi"), (0x108, "main+8")]
        self.write(
            "gem5.out",
            "".join(
                f"{500 * n}: system.cpu: T0 : {pc:#x} @{name}    : addi a0, a0, 1 : IntAlu : \n"
                for n, (pc, name) in enumerate(lines)
            ),
        )
        expected = {"main": 3, "step(int)": 1}
        self.assertEqual(self.column("self", "gem5.out"), expected)
        self.assertIn("step(int)", self.output("top", "gem5.out"))
        self.output("export", "gem5.out", "-o", "p.pprof")
        self.assertEqual(self.column("self", "p.pprof"), expected)
