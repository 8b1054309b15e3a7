"""cmake --install and cpack, and the example programs built against what they make."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import DATA, EXAMPLE, TRACEGLOSS, Scenario, plain_build_only
from test_annotate import TRACE_PC, reference_frames

BUILD = TRACEGLOSS.parent
ELF, TRACE = EXAMPLE / "program.elf", EXAMPLE / "trace.txt"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{words}\n{done.stdout}{done.stderr}"
    return done.stdout


def symbols(*arguments):
    return set(re.findall(r"^(\w+)\S* [UTDBRWV] ", run("nm", "-P", *arguments), re.M))


@plain_build_only
class Installed(Scenario):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        stage = Path(folder.name)
        run("cmake", "--install", BUILD, "--prefix=/opt/t", env={**os.environ, "DESTDIR": stage})
        cls.prefix = (stage / "opt/t").rename(stage / "moved")
        cls.program = cls.prefix / "bin/tracegloss"
        cls.examples = cls.prefix / "share/doc/tracegloss/examples/library"
        cls.libdir = next(cls.prefix.rglob("libtracegloss.a")).parent
        # llvm-addr2line takes a label inside _start for a function.
        cls.frames = {
            pc: [(name.replace("clear_bss", "_start"), path, line) for name, path, line in frames]
            for pc, frames in reference_frames(DATA / "snitch/program.addr2line").items()
        }

    def pkg_config(self, *options):
        environment = {**os.environ, "PKG_CONFIG_PATH": self.libdir / "pkgconfig"}
        return run(
            "pkg-config", "--cflags", "--libs", *options, "tracegloss", env=environment
        ).split()

    def check_where(self, program):
        known = {pc: frames for pc, frames in self.frames.items() if frames[0][0] != "??"}
        self.assertTrue(any(len(frames) > 1 for frames in known.values()))
        expected = "".join(
            f"{pc:#x}\n" + "".join(f"  {name} at {path}:{line}\n" for name, path, line in frames)
            for pc, frames in known.items()
        )
        printed = self.output(ELF, *map(hex, known), "0x1000", program=program)
        self.assertSameLines(printed, expected + "0x1000\n")

    def check_stores(self, program):
        text = TRACE.read_text()
        # An atomic operation stores too, but is shown as a load.
        stores = re.findall(r" M 0x(\w+) (?:.* ~~>|amo.* <~~) \w+\[(\w+)\]", text)
        expected = [f"{self.frames[int(pc, 16)][0][0]} stores to {to}" for pc, to in stores]
        # stream_axpy writes 12 doubles through a stream register, which the trace does not show.
        before = len(
            re.findall(r" M 0x\w+ (?:.* ~~>|amo.* <~~) ", text[: text.index("frep    12,")])
        )
        expected[before:before] = [
            f"stream_axpy stores to {0x10000100 + 8 * n:#x}" for n in range(12)
        ]
        expected.append(f"{len(TRACE_PC.findall(text))} instructions, format snitch")
        self.assertEqual(self.output(ELF, TRACE, program=program).splitlines(), expected)
        self.assertRefused("^absent: No such file", ELF, "absent", program=program)

    def test_pkg_config_shared_and_from_cxx(self):
        where = self.scratch / "where"
        flags = [*STRICT, *self.pkg_config(), f"-Wl,-rpath,{self.libdir}"]
        run("g++", "-std=c++11", "-o", where, self.examples / "where.c", *flags)
        self.assertIn("[libtracegloss.so.0]", run("readelf", "-d", where))
        self.check_where(where)

    def test_pkg_config_static(self):
        stores = self.scratch / "stores"
        flags = [*STRICT, "-l:libtracegloss.a", "-Wl,--as-needed", *self.pkg_config("--static")]
        run("gcc", "-std=c99", "-o", stores, self.examples / "stores.c", *flags)
        self.assertNotIn("libtracegloss", run("readelf", "-d", stores))
        self.check_stores(stores)

    def test_find_package(self):
        run("cmake", "-S", self.examples, "-B", self.scratch, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run("cmake", "--build", self.scratch)
        self.check_where(self.scratch / "where")
        self.check_stores(self.scratch / "stores")

    def test_a_caller_whose_locale_has_a_decimal_comma(self):
        letters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
        letters = self.write("ascii", f"CHARMAP\n{letters}END CHARMAP\n")
        rules = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
        # It complains of the other categories, and writes this one all the same.
        words = "-c", "-f", letters, "-i", self.write("rules", rules), "./comma"
        self.tracegloss(*words, program="localedef", status=None)
        values = self.scratch / "values"
        flags = [*STRICT, *self.pkg_config(), f"-Wl,-rpath,{self.libdir}"]
        run("gcc", "-o", values, DATA / "library/values.c", *flags)
        trace = self.write("trace", "1 1 M 0x80000000 fmv.d ft3, ft4 #; (f:fpu) ft3  <-- 1.5\n")
        printed = self.output(trace, program=values, env={"LOCPATH": ".", "LC_NUMERIC": "comma"})
        self.assertEqual(printed, "ft3 1,5\n")

    def test_libraries_export_the_header_and_no_more(self):
        header = (self.prefix / "include/tracegloss.h").read_text()
        declared = set(re.findall(r"^(?!typedef)\w.*\b(tracegloss_\w+)\(", header, re.M))
        self.assertIn("tracegloss_trace_next", declared)
        shared, static = self.libdir / "libtracegloss.so", self.libdir / "libtracegloss.a"
        self.assertEqual(symbols("-D", "--defined-only", shared), declared)
        self.assertIn("tracegloss_trace_next@@TRACEGLOSS_0.1", run("nm", "-D", shared))
        self.assertEqual(symbols("-g", "--defined-only", static), declared)
        self.assertNotIn(b"<script", static.read_bytes())
        imports = symbols("-D", "--undefined-only", shared)
        self.assertIn("malloc", imports)
        self.assertFalse(imports & {"exit", "_exit", "stderr", "stdout", "sigaction", "signal"})

    def test_old_tools_have_links(self):
        links = self.prefix / "libexec/tracegloss/compat"
        names = re.findall(r"^  (\S+)", self.output("compat", "-h").split("Names:")[1], re.M)
        self.assertEqual(sorted(os.listdir(links)), sorted(names))
        self.assertEqual(
            self.output("-fe", ELF, "0x80000308", program=links / "addr2line")[:4], "fib\n"
        )
        self.assertEqual(
            sorted(os.listdir(self.program.parent)), ["tracegloss", "tracegloss-slurm"]
        )

    def test_recorder(self):
        source = self.write("p.c", "#include <tracegloss/cygprofile.h>\nint main(void) {}\n")
        flags = ["-finstrument-functions", "-I", self.prefix / "include"]
        run("gcc", *flags, "-o", self.scratch / "p", source)
        self.tracegloss("record", "-o", "log", "./p", program=self.program)
        self.assertRegex((self.scratch / "log").read_text(), r"\n\+ 0 0x.*\n- 1 0x")

    def test_manual_page(self):
        page = self.prefix / "share/man/man1/tracegloss.1"
        text = re.sub(".\b", "", run("mandoc", "-W", "warning", "-T", "ascii", page))
        self.assertIn("tracegloss record -o prog.log -- ./prog input.txt", text)
        for option in re.findall(r"--[\w-]+", self.output("top", "--help")):
            self.assertIn(option, text)

    def test_bash_completion(self):
        script = self.prefix / "share/bash-completion/completions/tracegloss"
        for words, expected in [
            ("ann", "annotate"),
            ("top --trace-f", "--trace-format"),
            ("top --form = j", "json"),
            ("top --color =", "auto always never"),
            ("top -o ", "files"),
        ]:
            driver = """source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                compopt() { echo files; }
                _tracegloss "$1" "${!#}"; echo "${COMPREPLY[@]}" """
            offered = run("bash", "-c", driver, "-", script, self.program, *words.split(" "))
            self.assertEqual(offered.strip(), expected)

    def test_zsh_completion(self):
        driver = """fpath=($1); shift; words=("$@") CURRENT=$# PREFIX=${words[-1]}
            _describe() { print ${${(P)2}%%:*} }; _files() { print files }
            autoload _tracegloss; _tracegloss"""
        start = ["zsh", "-fc", driver, "-", self.prefix / "share/zsh/site-functions", self.program]
        self.assertEqual(run(*start, "top", "--color", ""), "auto always never\n")
        self.assertEqual(run(*start, "top", ""), "files\n")

    @unittest.skipUnless(shutil.which("dpkg-deb"), "not Debian")
    def test_debian_layout(self):
        # Working out the dependencies takes seconds.
        quick = [
            "-D",
            "CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF",
            "-D",
            "CPACK_DEBIAN_COMPRESSION_TYPE=none",
        ]
        run("cpack", "-G", "DEB", *quick, "--config", BUILD / "CPackConfig.cmake", cwd=self.scratch)
        (package,) = self.scratch.glob("tracegloss_*.deb")
        contents = run("dpkg-deb", "--contents", package)
        for path in ["bin/tracegloss", "vendor-completions/_tracegloss", ".1.gz", "/copyright"]:
            self.assertIn(f"{path}\n", contents)
