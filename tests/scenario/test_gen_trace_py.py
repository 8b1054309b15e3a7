"""compat gen_trace.py, against the scripts' own output and against Python's number formats."""

import json
import random
import re
import shutil
import struct
import sys
import unittest

from support import CORPUS, Scenario, needs_corpus, read

RAW = CORPUS / "snitch-dasm"
MC = ["--mc-exec", shutil.which("llvm-mc-14") or "llvm-mc-14"]
MC += ["--mc-flags", "-disassemble -triple=riscv32 -mattr=+m,+a,+f,+d"]


def raw(cycle, source, pc, text, **signals):
    pairs = "".join(f"'{key}': {value:#x}, " for key, value in signals.items())
    text = text if isinstance(text, str) else f"DASM({text:08x})"
    return f"{cycle * 1000:20} {cycle}   3 0x{pc} {text} #; {{'source': {source:#x}, {pairs}}}\n"


def core(cycle, pc, text=0x13, **signals):
    return raw(cycle, 0, f"{pc:08x}", text, **{"stall": 0, "pc_d": pc + 4, **signals})


def offload(cycle, pc, text=0x53, is_frep=0):
    return core(cycle, pc, text, fpu_offload=1, is_seq_insn=is_frep)


def fpu(cycle, text=0x53, **signals):
    word = {} if isinstance(text, str) else {"op_in": text}
    return raw(cycle, 1, "zzzzzzzz", text, acc_q_hs=1, **word, **signals)


def frep(cycle, length, count, **signals):
    shape = {"max_inst": length - 1, "max_rpt": count - 1}
    return raw(cycle, 2, "zzzzzzzz", "DASM(zzzzzzzzzzzzzzzz)", cbuf_push=1, **shape, **signals)


def marker(cycle, pc):
    return core(cycle, pc, 0xB0002073, opb_select=8, csr_addr=0xB00, opb=cycle - 1)


def spike_texts():
    rows = read(RAW / "expected/spike-dasm.tsv").decode().splitlines()
    return dict(row.split("\t") for row in rows)


def notes(text):
    return [line.split(" #; ")[1] for line in text.splitlines() if " #; " in line]


class Case(Scenario):
    def script(self, *arguments, **options):
        return self.tracegloss("compat", "gen_trace.py", *arguments, **options)

    def as_2023(self, trace, *arguments):
        return self.script(*arguments, input=trace.encode()).stdout.decode()

    def as_2026(self, trace, *arguments, **options):
        self.script(self.write("t.dasm", trace), "-o", "t.txt", *arguments, **options)
        return (self.scratch / "t.txt").read_text()


@needs_corpus
class Corpus(Case):
    def after_spike_dasm(self, path):
        texts = spike_texts()
        return re.sub(r"DASM\((\w+)\)", lambda m: texts.get(m[1], m[0]), read(path).decode())

    def assertWrote(self, name, expected):
        self.assertSameLines((self.scratch / name).read_text(), read(expected).decode())

    def test_2023(self):
        for name in ("small/gcc", "small/clang", "medium/gcc", "medium/clang"):
            base = CORPUS / "snitch" / name
            text = self.as_2023(self.after_spike_dasm(f"{base}.dasm"), "--permissive", "-d", "j")
            self.assertSameLines(text, read(f"{base}.txt").decode())
            self.assertWrote("j", f"{base}.perf.json")

    def test_2023_with_every_option(self):
        trace = self.write("small.dis", read(RAW / "expected/small-gcc.dis"))
        for arguments in (["-o", "-s", "-a", trace], ["-sao", trace], [trace, "-osa"]):
            self.assertSameLines(
                self.script(*arguments).stdout, read(RAW / "expected/small-gcc.osa.txt")
            )

    def test_public_traces_that_are_cut(self):
        for name in ("batchnorm-hart0", "batchnorm-hart8", "oct2023-hart8"):
            trace = self.after_spike_dasm(RAW / f"public/{name}.dasm")
            text = read(RAW / f"public/{name}.txt").decode()
            stopped = self.script("-p", input=trace.encode(), status=1)
            self.assertSameLines(stopped.stdout.decode(), text)
            self.assertIn(b"cut short", stopped.stderr)
            whole = self.as_2023(trace[: trace.rindex("\n") + 1], "-p", "-d", "j")
            self.assertSameLines(whole, text + read(RAW / f"expected/{name}.trailer.txt").decode())
            self.assertWrote("j", RAW / f"expected/{name}.perf.json")

    def test_results_that_nothing_waits_for(self):
        for name in ("transpose-hart8", "transpose-hart0"):
            trace = self.after_spike_dasm(RAW / f"public/{name}.dasm").encode()
            done = self.script("-p", "-d", "j", input=trace)
            self.assertSameLines(done.stdout, read(RAW / f"public/{name}.txt"))
        self.assertWrote("j", RAW / "expected/transpose-hart0.perf.json")
        self.assertEqual(done.stderr, read(RAW / "expected/transpose-hart0.stderr"))
        self.assertEqual(self.script(input=trace, status=1).stdout.count(b"\n"), 283)

    @unittest.skipUnless(shutil.which("llvm-mc-14"), "the expected text is that of llvm-mc 14")
    def test_2026(self):
        trace = read(RAW / "variants/small-gcc-2026.dasm")
        dma = ["--dma-trace", "absent.log", "--dump-dma-perf", "dma.json"]
        self.as_2026(trace, *MC, *dma, "--dump-hart-perf", "j")
        self.assertWrote("t.txt", CORPUS / "snitch/variants/small-gcc-2026.txt")
        self.assertWrote("j", RAW / "variants/small-gcc-2026.perf.json")
        self.assertFalse((self.scratch / "dma.json").exists())
        self.as_2026(trace, *MC, "--offl", "-s", "-a")
        self.assertWrote("t.txt", RAW / "expected/small-gcc-2026.osa.txt")


class Numbers(Case):
    def test_floats_are_spelled_as_by_python(self):
        chance = random.Random(1)
        values = [0.0, -0.0, 1e-9, 1e16, 1e22, 99999.96, 9.9999996e-5, 123456.0, 0.5**8, 5e-324]
        values += [float("inf"), float("-inf"), float("nan"), 1e-4, 999999.0, -99999.0, 1.7e308]
        for _ in range(4000):
            value = chance.uniform(-1, 1) * 10 ** chance.randint(-14, 18)
            values += [value, float(f"{value:.{chance.randint(0, 7)}e}"), round(value) / 256]
        trace = ""
        for n, value in enumerate(values):
            (bits,) = struct.unpack("Q", struct.pack("d", value))
            trace += offload(n, 0, "fmv") + fpu(n, "fmv", op_sel_0=2, op_0=bits, src_fmt=1)
        old = [repr(value) if len(repr(value)) <= 8 else f"{value:.7f}" for value in values]
        new = [f"{value:.6}" for value in values]
        for text, expected in ((self.as_2023(trace), old), (self.as_2026(trace), new)):
            self.assertSameLines("\n".join(notes(text)), "\n".join("ft0  = " + e for e in expected))

    def test_packed_floats(self):
        (bits,) = struct.unpack("Q", struct.pack("4e", 1, -2.5, 6e-8, 65504))
        trace = offload(1, 0, "vfsum.h fa0, ft0")
        trace += fpu(2, "vfsum.h fa0, ft0", op_sel_0=2, op_0=bits, src_fmt=2)
        self.assertEqual(notes(self.as_2026(trace)), ["ft0  = [65504.0, 5.96046e-08, -2.5, 1.0]"])
        self.assertEqual(notes(self.as_2023(trace)), ["ft0  = 1.0"])


class Loops(Case):
    def rounds(self, text):
        return re.findall(r"0x0*(\w+) .*\[(.*)\]", text)

    def test_an_inner_loop_repeats_each_instruction(self):
        trace = offload(1, 16, 0xB, 1) + frep(2, 2, 2, is_outer=0, stg_mask=5, stg_max=1)
        trace += offload(3, 20) + offload(4, 24) + "".join(fpu(5 + n) for n in range(4))
        text = self.as_2023(trace)
        self.assertRegex(text, r"0x00000010 frep    2, 2, 0b101, 2 +#; inner, 4 issues\n")
        expected = [("14", "0:0"), ("14", "1:0"), ("18", "0:1"), ("18", "1:1")]
        self.assertEqual(self.rounds(text), [(pc, "0010 " + at) for pc, at in expected])

    def test_nested_loops_that_start_together(self):
        trace = offload(1, 16, "frep", 1) + frep(2, 2, 2) + offload(3, 20, "frep", 1)
        trace += frep(4, 1, 2) + offload(5, 24, "a") + offload(6, 28, "b")
        trace += "".join(fpu(7 + n, name) for n, name in enumerate("aabaab"))
        inner = [("18", "0014 0:0"), ("18", "0014 1:0")]
        expected = [*inner, ("1c", "0010 0:1"), *inner, ("1c", "0010 1:1")]
        self.assertEqual(self.rounds(self.as_2026(trace)), expected)


class CommandLine(Case):
    def test_no_spelling_overwrites_a_trace(self):
        trace = offload(1, 0, "fmv") + fpu(2, "fmv")
        path, other = self.write("x.dasm", trace), self.write("y.dasm", trace)
        self.assertIn(b"FPSS <~~", self.script("-o", path).stdout)
        for arguments in (
            [path, "-o", path],
            [other, "-o", path],
            ["--mc-exec", "mc", "-o", path],
            ["-d", path],
        ):
            self.assertIn(b"raw trace", self.script(*arguments, input=b"", status=2).stderr)
        self.assertEqual(path.read_text(), trace)

    def test_an_input_that_is_no_trace_leaves_the_output_alone(self):
        text, wrong = self.write("t.txt", "earlier text\n"), self.write("notes", "hello\n")
        self.script(wrong, "-o", text, status=1)
        self.script(wrong, "-o", text, "-p", status=2)
        self.assertEqual(text.read_text(), "earlier text\n")

    def test_unfinished_work_fails_only_the_newer_script(self):
        trace = core(1, 0, "lw", is_load=1, rd=10)
        self.assertIn("## Performance metrics", self.as_2023(trace))
        self.assertIn("## Performance metrics", self.as_2026(trace, status=1))
        self.as_2026(trace, "-p")

    def test_a_line_that_cannot_be_read(self):
        trace = core(1, 0, "nop") + "hello\n" + core(2, 4, "nop")
        self.assertEqual(self.as_2026(trace, status=1).count("\n"), 1)
        self.assertEqual(self.as_2026(trace, "-p").count("nop"), 2)
        self.assertIn(b":2: ", self.script("-p", input=trace.encode(), status=1).stderr)

    def test_the_disassembler_starts_once(self):
        tool = self.write(
            "mc",
            f"#!{sys.executable}\nimport sys\nprint(*sys.argv[1:], file=open('starts', 'a'))\n"
            "print('\\t.text')\nfor n, line in enumerate(sys.stdin, 1):\n"
            "    if line.startswith('0x0b'):\n"
            "        sys.stderr.write(f'<stdin>:{n}:1: warning: invalid instruction encoding\\n')\n"
            "    else:\n        print('\\tword\\t' + line.split()[3])\n",
        )
        tool.chmod(0o755)
        words = [n // 40 << 24 | (0x0B if n // 40 % 7 == 0 else 0x13) for n in range(8000)]
        trace = "".join(core(n, 4 * n, word) for n, word in enumerate(words))
        text = self.as_2026(trace, "--mc-exec", tool, "--mc-flags", "-a  -b")
        expected = [".text" if w & 0x1F == 0x0B else f"word 0x{w >> 24:02x}" for w in words]
        self.assertEqual(re.findall(r" M 0x\w+ (.*?) +#;", text), expected)
        self.assertEqual((self.scratch / "starts").read_text(), "-a -b\n")
        self.as_2026(trace, "--mc-exec", "./absent", status=2)
        self.assertEqual((self.scratch / "t.txt").read_text(), text)

    def test_dma_transfers(self):
        size = {"rs1": 10, "opa_select": 1}
        trace = core(1, 0, "dmrep a0", opa=2, **size) + core(2, 4, "dmcpyi a0", opa=64, **size)
        trace += core(3, 8, "dmcpyi a0", opa=8, rs2=2, **size)
        log = ""
        for time, length, answers in ((10, 64, 0), (12, 8, 0), (13, 8, 1), (20, 0, 1), (22, 0, 1)):
            request = {"req_valid": int(length > 0), "req_ready": 1, "req_length": length}
            backend = {**request, "rsp_valid": answers, "rsp_ready": 1}
            log += f"{ ({'meta': {'time': time}, 'backend': backend}) }\n".lstrip()
        self.as_2026(trace, "--dma-trace", self.write("dma.log", log), "--dump-dma-perf", "j")
        transfers = [
            {"tstart": 10, "bytes": 64, "bursts": 1, "tend": 13, "cycles": 3, "bw": 64 / 3},
            {"tstart": 12, "bytes": 16, "bursts": 2, "tend": 22, "cycles": 10, "bw": 1.6},
        ]
        expected = json.dumps({"aggregate_bw": 80 / 12, "transfers": transfers}, indent=4)
        self.assertEqual((self.scratch / "j").read_text(), expected)
