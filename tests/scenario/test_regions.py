"""--from, --to, --repeat, --inside and --hart, on runs whose every step is known."""

import json
import re
import shutil
import subprocess
import unittest

from fail_trace import READ, access, framed
from support import CORPUS, EXAMPLE, Scenario, needs_corpus

ELF, TRACE = EXAMPLE / "program.elf", EXAMPLE / "trace.txt"
PCS = [int(pc, 16) for pc in re.findall(r" M 0x(\w{8}) ", TRACE.read_text())]
# From the listing of program.elf.
MAIN, FIB, AFTER_FIB, AFTER_INNER_FIB = 0x8000011C, 0x80000308, 0x80000168, 0x8000034C

RISCV_GCC = "riscv64-unknown-elf-gcc -march=rv32i -mabi=ilp32 -O2 -g -nostdlib".split()
BOTH_WAYS = """
extern inline __attribute__((always_inline)) void twice(void) { __asm__("nop; nop"); }
void _start(void) { __asm__("nop"); twice(); __asm__("jal twice; nop"); }
"""


class Regions(Scenario):
    def selected(self, *options, files=(ELF, TRACE), **keywords):
        lines = self.output("dump", "-f", "jsonl", *files, *options, **keywords).splitlines()
        events = [json.loads(line) for line in lines]
        steps = [e for e in events if e["kind"] in ("instruction", "entry", "exit")]
        return [int(e["pc"], 16) for e in steps]

    def test_places(self):
        main, fib, after_fib = (PCS.index(pc) for pc in (MAIN, FIB, AFTER_FIB))
        for options, expected in [
            (["--from=main"], PCS[main:]),
            (["--to=main"], PCS[:main]),
            (["--from=0x8000011C", "--to=fib"], PCS[main:fib]),
            (["--from=fib", "--to=fib"], PCS[fib : PCS.index(FIB, fib + 1)]),
            (["--from=fib", "--to=return:fib"], PCS[fib:after_fib]),
            (["--inside=fib"], PCS[fib:after_fib]),
            (["--from=return:fib"], PCS[after_fib:]),
            (["--from=insn:5", "--to=insn:10"], PCS[4:9]),
            (["--from=cycle:13", "--to=time:29000"], PCS[2:5]),
            (["--from=crt0.S:10", "--to=rt/crt0.S:12"], PCS[5:9]),
            (["--to=opcode:0x00900713"], PCS[:main]),  # li a4, 9
        ]:
            self.assertEqual(self.selected(*options), expected, options)

    def test_inlined_function(self):
        inside = self.selected("--inside=check_vectors")
        first = self.selected("--from=check_vectors")[0]
        self.assertEqual(inside[0], first)
        self.assertIn("check_vectors", self.output("symbolize", ELF, hex(first)))
        annotated = self.output("annotate", ELF, TRACE, "--inside=check_vectors")
        self.assertIn("#; vec_dot (", annotated)  # which it calls
        self.assertNotIn("#; fib (", annotated)

    @unittest.skipUnless(shutil.which(RISCV_GCC[0]), "needs a RISC-V compiler")
    def test_function_that_is_both_inlined_and_called(self):
        source = self.write("both.c", BOTH_WAYS)
        subprocess.run([*RISCV_GCC, source, "-o", self.scratch / "both"], check=True)
        # _start: nop, the copy's two nops, a call of the function, nop; the function: two, ret.
        listing = subprocess.run(["nm", self.scratch / "both"], check=True, capture_output=True)
        at = {
            name: int(a, 16) for a, name in re.findall(r"(\w+) [tT] (\w+)", listing.stdout.decode())
        }
        start, called = ([at[name] + 4 * n for n in range(5)] for name in ("_start", "twice"))
        run = [*start[:4], *called[:3], start[4]]
        files = [
            "both",
            self.write("pcs", "".join(f"{pc:#x}\n" for pc in run)),
            "--trace-format=pcs",
        ]
        for options, expected in [
            (["--from=twice"], run[1:]),
            (["--from=twice", "--to=twice"], run[1:4]),
            (["--inside=twice"], [*run[1:3], *called[:3]]),
            (["--from=twice", "--to=return:twice"], called[:3]),
        ]:
            self.assertEqual(self.selected(*options, files=files), expected, options)

    def test_repeated_markers_for_each_hart(self):
        start, stop, other = 0x40005013, 0x40105013, 0x13
        words = [other, start, other, stop, other, start, other, other, stop, other]
        log = "".join(
            f"core   {hart}: 0x{0x1000 * (hart + 1) + 4 * n:08x} (0x{word:08x}) x\n"
            for n, word in enumerate(words)
            for hart in (0, 1)
        )
        markers = [f"--from=opcode:{start:#x}", f"--to=opcode:{stop:#x}"]
        files = [self.write("spike.log", log)]
        self.assertEqual(self.selected(*markers, files=files), [0x1004, 0x2004, 0x1008, 0x2008])
        repeated = self.selected(*markers, "--repeat", "--hart=1", files=files)
        self.assertEqual(repeated, [0x2004, 0x2008, 0x2014, 0x2018, 0x201C])

    def test_call_log(self):
        calls = [(MAIN, 0x1000), (FIB, AFTER_FIB), (FIB, AFTER_INNER_FIB)]
        steps = [("+", *call) for call in calls] + [("-", *call) for call in calls[::-1]]
        log = self.write("log", "".join(f"{s} 0 {f:#x} {site:#x}\n" for s, f, site in steps))
        for options in [["--inside=fib"], ["--from=fib", "--to=return:fib"]]:
            self.assertEqual(self.selected(*options, files=[ELF, log]), [FIB] * 4)
        self.assertEqual(self.selected("--from=return:fib", files=[ELF, log]), [MAIN])

    def test_line_of_a_call_in_a_call_log(self):
        steps = [("+", MAIN, 0x1000), ("+", FIB, AFTER_FIB), ("-", FIB, AFTER_FIB)]
        log = self.write("log", "".join(f"{s} 0 {f:#x} {site:#x}\n" for s, f, site in steps))
        self.assertEqual(self.selected("--from=main.c:35", files=[ELF, log]), [FIB] * 2)

    def test_nothing_found(self):
        done = self.tracegloss("annotate", ELF, TRACE, "--from=0x12", status=1)
        self.assertEqual(done.stdout, b"")
        self.assertIn(b"--from 0x12 was never reached", done.stderr)
        backwards = self.messages("dump", TRACE, "--from=insn:9", "--to=insn:5", status=1)
        self.assertIn("--from insn:9 was not reached before --to insn:5", backwards)
        self.assertIn("nothing of hart 7", self.messages("dump", TRACE, "--hart=7", status=1))
        self.assertIn("--to 0x12 was never", self.messages("dump", TRACE, "--to=0x12"))

    def test_refusals(self):
        for option, cause in [
            ("--from=fibb", "no function .*fibb"),
            ("--to=return:check_vectors", "inlined"),
            ("--from=main.c:1", "no code"),
            ("--from=insn:x", "a number must follow"),
            ("--inside=main.c:36", "takes a function"),
            ("--repeat", "needs --from and --to"),
        ]:
            self.assertRefused(cause, "annotate", ELF, TRACE, option)
        accesses = self.write("pb", framed([access(MAIN, READ, 0x100, 4)] * 20))
        self.assertRefused("neither instructions nor calls", "dump", accesses, "--to=0x12")
        self.assertRefused("without the ELF file", "dump", TRACE, "--from=main")

    @needs_corpus
    def test_inside_agrees_across_simulators(self):
        elf = CORPUS / "programs/demo/demo-rv32.elf"
        table = (CORPUS / "programs/demo/self.tsv").read_text().splitlines()
        column = table[0].split("\t").index(elf.stem)
        expected = next(int(row.split("\t")[column]) for row in table if row.startswith("fib\t"))
        traces = [t for kind in ("spike", "ibex") for t in CORPUS.glob(f"{kind}/demo-rv32.*.zst")]
        self.assertGreater(len(traces), 3)
        for trace in traces:
            self.assertEqual(
                len(self.selected("--inside=fib", files=[elf, trace])), expected, trace
            )

    def test_template_is_named_without_its_return_type(self):
        source = "template <class T> T twice(T x) { return x + x; }\n"
        source += "int main() { twice(0); twice(0.0); }\n"
        build = ["g++", "-g", "-no-pie", self.write("t.cpp", source), "-o", self.scratch / "t"]
        subprocess.run(build, check=True)
        symbols = subprocess.run(["nm", "-n", build[-1]], check=True, capture_output=True).stdout
        whole, real = (
            int(re.search(rb"(\w+) W _Z5twiceI" + t, symbols)[1], 16) for t in (b"i", b"d")
        )
        log = self.write("log", "".join(f"e {f:#x}\nx {f:#x}\n" for f in (whole, real)))
        self.assertEqual(
            self.selected("--inside=twice", files=["t", log]), [whole] * 2 + [real] * 2
        )
        self.assertEqual(self.selected("--inside=twice<double>", files=["t", log]), [real] * 2)
