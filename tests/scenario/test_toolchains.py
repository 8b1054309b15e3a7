"""The symbolizer on what compilers and linkers really write, against llvm-addr2line."""

import json
import re
import shutil
import subprocess

from support import DATA, Scenario

SOURCES = DATA / "symbols"
PROGRAM = (SOURCES / "main.c", SOURCES / "sum.c")
BARE = ("-O2", "-nostdlib", "-static", "-Wl,-e,main")
CORTEX_M = ("--target=thumbv7m-none-eabi", "-fuse-ld=lld", "-fno-unwind-tables")
LLVM = "llvm-addr2line-19" if shutil.which("llvm-addr2line-19") else "llvm-addr2line"


class Toolchain(Scenario):
    def tool(self, *words, stdin=""):
        if not shutil.which(words[0]):
            self.skipTest(f"no {words[0]}")
        options = {"cwd": self.scratch, "input": stdin, "capture_output": True, "text": True}
        done = subprocess.run([str(word) for word in words], check=False, **options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def build(self, compiler, *flags, sources=PROGRAM, name="p.elf"):
        self.tool(compiler, *BARE, *flags, *sources, "-o", name)
        return name

    def symbols(self, elf):
        """Address, size and kind by name."""
        rows = re.findall(r"^(\w+) (\w+) (\w) (.+)", self.tool("nm", "-S", elf), re.MULTILINE)
        return {name: (int(start, 16), int(size, 16), kind) for start, size, kind, name in rows}

    def code_addresses(self, elf):
        functions = [row for row in self.symbols(elf).values() if row[2] in "tTW"]
        return [at for start, size, _ in functions for at in range(start & ~1, start + size - 1, 2)]

    def llvm(self, elf, addresses):
        printed = self.tool(LLVM, "-f", "-i", "-e", elf, *map(hex, addresses))
        self.assertRegex(printed, r":[1-9]")
        return printed

    def assertAnswers(self, elf, addresses, expected):
        done = self.tracegloss("compat", "addr2line", "-fie", elf, *map(hex, addresses))
        # Before version 15, LLVM leaves out the discriminator of a call.
        plain = re.compile(r" \(discriminator \d+\)")
        self.assertSameLines(plain.sub("", done.stdout.decode()), plain.sub("", expected))
        self.assertEqual(done.stderr, b"")

    def reference(self, elf):
        addresses = self.code_addresses(elf)
        return addresses, self.llvm(elf, addresses)


class Code(Toolchain):
    def test_versions_and_layouts(self):
        builds = [f"{cc} -gdwarf-{n}" for cc in ("gcc", "clang") for n in (2, 3, 4, 5)]
        builds += ["gcc -g -flto", "gcc -g -gz=zlib", "gcc -g -gz=zlib-gnu", "clang -g -gdwarf64"]
        builds += ["clang -g --target=aarch64_be-linux-gnu -fuse-ld=lld -ffunction-sections"]
        for build in builds:
            with self.subTest(build):
                elf = self.build(*build.split())
                # LLVM no longer reads GNU's old compression.
                known = self.build("gcc", "-g", name="plain.elf") if "zlib-gnu" in build else elf
                self.assertAnswers(elf, *self.reference(known))

    def test_split_dwarf(self):
        for build in ("gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"):
            with self.subTest(build):
                expected = self.reference(self.build(*build.split()))
                self.tool(*build.split(), "-O2", "-gsplit-dwarf", "-c", *PROGRAM)
                elf = self.build(build.split()[0], sources=("main.o", "sum.o"))
                self.assertAnswers(elf, *expected)
                if build.startswith("clang"):
                    self.tool("llvm-dwp", "main.dwo", "sum.dwo", "-o", "all.dwp")
                for name in ("main.dwo", "sum.dwo"):
                    (self.scratch / name).unlink()
                warning = self.messages("symbolize", elf, *map(hex, expected[0]))
                self.assertRegex(warning, r"\A.*\.dwo, which is missing.*\n\Z")
                if build.startswith("clang"):
                    package = (self.scratch / "all.dwp").rename(self.scratch / "p.elf.dwp")
                    self.assertAnswers(elf, *expected)
                    package.unlink()

    def test_split_dwarf_with_type_units(self):
        shapes = ("-O2", "-std=c++17", SOURCES / "shapes.cpp")
        for flags in ("-gdwarf-4", "-gdwarf-5", "-gdwarf-5 -gz"):
            with self.subTest(flags):
                expected = self.reference(self.build("g++", *flags.split(), sources=shapes))
                self.tool(
                    "g++", *flags.split(), "-gsplit-dwarf", "-fdebug-types-section", "-c", *shapes
                )
                elf = self.build("g++", sources=["shapes.o"])
                self.assertAnswers(elf, *expected)
                side = self.symbols(elf)["_ZN6shapes6squareE"][0] + 4
                self.assertIn("shapes::square.side", self.output("symbolize", elf, hex(side)))

    def test_dwz(self):
        expected = self.reference(self.build("gcc", "-g"))
        for flags in ((), ("--dwarf-5",)):
            for name in ("a.elf", "b.elf"):
                shutil.copy(self.scratch / "p.elf", self.scratch / name)
            self.tool("dwz", *flags, "-m", "common", "a.elf", "b.elf")
            self.assertAnswers("a.elf", *expected)

    def test_separate_debug_files(self):
        for build_id in ("none", "0x0123456789"):
            elf = self.build("gcc", "-g", f"-Wl,--build-id={build_id}")
            addresses, expected = self.reference(elf)
            words = [elf, *map(hex, addresses)]
            whole = self.output("symbolize", *words)
            self.tool("objcopy", "--only-keep-debug", elf, "p.debug")
            self.tool("objcopy", "-S", "--add-gnu-debuglink=p.debug", elf)
            self.assertAnswers(elf, addresses, expected)
            place = "p.debug" if build_id == "none" else ".build-id/01/23456789.debug"
            self.write(f"{build_id}/{place}", (self.scratch / "p.debug").read_bytes())
            self.build("gcc", "-g", "-O1", name="p.debug")
            self.assertIn("from another build", self.messages("symbolize", *words))
            self.assertEqual(self.output("symbolize", "--debug-dir", build_id, *words), whole)

    def test_discarded_code_at_zero(self):
        """The truth is the same program linked at a high address."""
        routine = '.thumb\n.section .text.gone,"ax"\ngone:\n' + "nop\n" * 200
        sources = (self.write("gone.s", routine), *PROGRAM)
        for sections in ("-ffunction-sections", "-fno-function-sections"):
            for base in (0, 0x80000):
                self.write("l.ld", f"SECTIONS {{ . = {base}; .text : {{ *(.text*) }} }}")
                flags = (*CORTEX_M, "-g", sections, "-Wl,--gc-sections,-T,l.ld")
                self.build("clang", *flags, sources=sources, name=f"{base:x}.elf")
            addresses, expected = self.reference("80000.elf")
            self.assertAnswers("0.elf", [at - 0x80000 for at in addresses], expected)

    def test_cxx(self):
        elf = self.build("g++", "-g", "-std=c++17", sources=[SOURCES / "shapes.cpp"])
        self.assertAnswers(elf, *self.reference(elf))
        hidden = hex(self.symbols(elf)["_ZN6shapesL6hiddenEi"][0])
        self.assertIn("  shapes::hidden(int) at ", self.output("symbolize", elf, hidden))

    def test_plt_stubs_have_the_names_that_objdump_gives_them(self):
        self.write("a.c", "int one(void), two(void); int f(void) { return one() + two(); }")
        for compiler, *flags in [
            ("gcc",),
            ("gcc", "-m32", "-fcf-protection", "-Wl,-z,ibtplt"),
            ("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld"),
        ]:
            self.tool(compiler, *flags, "-shared", "-nostdlib", "-fPIC", "a.c", "-o", "a.so")
            listing = self.tool("objdump" if compiler == "gcc" else "llvm-objdump", "-d", "a.so")
            stubs = dict(re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.MULTILINE))
            self.assertCountEqual(stubs.values(), ["one@plt", "two@plt"])
            answers = json.loads(self.output("symbolize", "a.so", "-f", "json", *stubs))
            self.assertEqual([answer["symbol"] for answer in answers], [*stubs.values()])
            self.assertNotIn("@plt", self.output("compat", "addr2line", "-fe", "a.so", *stubs))

    def test_rust(self):
        self.write("r.rs", "#[inline(never)]\nfn work() { println!(); }\nfn main() { work() }\n")
        self.tool("rustc", "-g", "-O", "r.rs")
        start = next(row[0] for name, row in self.symbols("r").items() if "1r4work" in name)
        (answer,) = json.loads(self.output("symbolize", "r", "-f", "json", hex(start)))
        outermost = answer["frames"][-1]
        self.assertEqual((outermost["function"], outermost["line"]), ("r::work", 2))


class Data(Toolchain):
    def variables(self, elf, addresses):
        answers = json.loads(self.output("symbolize", elf, "-f", "json", *map(hex, addresses)))
        return [(each["variable"], each["field"], each["field_offset"]) for each in answers]

    def test_fields(self):
        expected = {
            1: ("count", 1),
            4: ("range.low", 0),
            7: ("range.high", 1),
            9: ("mixed", 1),
            12: ("inner", 0),
            16: (None, 16),  # two bit-fields share the byte
            17: ("level", 0),
            30: ("grid", 12),
        }
        builds = (
            "gcc -gdwarf-2",
            "gcc -g -flto",
            "gcc -gdwarf-4 -fdebug-types-section",
            "clang -g",
        )
        for build in (*builds, "gcc -gdwarf-5 -fdebug-types-section", "gcc -g -gsplit-dwarf"):
            with self.subTest(build):
                elf = self.build(*build.split(), "-O0")
                start = self.symbols(elf)["stats"][0]
                self.assertEqual(
                    self.variables(elf, [start + offset for offset in expected]),
                    [("stats", *field) for field in expected.values()],
                )

    def test_static_variable_has_its_source_name(self):
        for compiler in ("gcc", "clang"):
            elf = self.build(compiler, "-g")
            start = next(row[0] for name, row in self.symbols(elf).items() if "calls" in name)
            self.assertEqual(self.variables(elf, [start]), [("calls", None, 0)])

    def test_base_classes(self):
        elf = self.build("g++", "-g", "-std=c++17", sources=[SOURCES / "shapes.cpp"])
        start = self.symbols(elf)["_ZN6shapes6squareE"][0]
        self.assertEqual(
            self.variables(elf, [start, start + 4]),
            [("shapes::square", "id", 0), ("shapes::square", "side", 0)],
        )
