"""Logs as they come out of CI, a prompt, a pipe or a packer."""

import gzip
import json
import random
import re
import select
import struct
import subprocess
import zlib

from support import DATA, EXAMPLE, ROOT, TRACEGLOSS, Scenario

STAMP = "2025-03-01T12:00:00.1234567Z "
ELF = ROOT / "examples" / "demo" / "demo.elf"


def spike(count, first=0x80000308):
    return [f"core   0: 0x{first + 4 * n:08x} (0x00000013) nop\n" for n in range(count)]


class Logs(Scenario):
    def info(self, text, *arguments):
        return json.loads(self.output("info", "-fjson", self.write("log", text), *arguments))

    def assertCounts(self, text, instructions, skipped=0, restarts=0):
        info = self.info(text)
        counts = info["instructions"], info["skipped_lines"], info["restarts"]
        self.assertEqual(counts, (instructions, skipped, restarts))


class Cleaning(Logs):
    def test_trace_far_down_in_a_ci_log(self):
        build = [f"[{n}/900] Building C object src/file{n}.c.o\n" for n in range(900)]
        self.assertCounts("".join(STAMP + line for line in build + spike(200)), 200, skipped=900)

    def test_prompt_before_some_lines(self):
        for prompt in "(spike) ", ": ":
            for every in 1, 2, 50:
                lines = (prompt * (n % every == 0) + line for n, line in enumerate(spike(200)))
                self.assertCounts("".join(lines), 200)

    def test_console_text_before_lines(self):
        rng = random.Random(1)
        words = ["", "", "", "7", ".", "a", "sum = 17", "\033[32mok\033[0m", "50%\r"]
        self.assertCounts("".join(rng.choice(words) + line for line in spike(300)), 300)
        self.assertSameInEveryMode("dump", "log")
        self.assertSameInEveryMode("annotate", "--force", ELF, "log")

    def test_second_half_of_a_line_is_no_record(self):
        lines = [
            f"{1000 + n} clk IT ({n}) {0x100 + 2 * n:08x} bf00 T thread : NOP\n" for n in range(9)
        ]
        lines[5] = lines[5][:2] + "Hello\n" + lines[5][2:]
        self.assertCounts("".join(lines), 8, skipped=2)
        self.assertSameInEveryMode("dump", "log")

    def test_record_behind_a_broken_one_is_counted(self):
        lines = spike(30)
        lines[20] = lines[20][:16]
        self.assertCounts("".join(lines), 28, skipped=1)

    def test_annotate_prints_the_original(self):
        lines = [f"{STAMP}\033[1m{line[:-1]}\033[0m\n" for line in spike(40)]
        shown = self.output("annotate", "--force", ELF, self.write("log", "".join(lines)))
        self.assertEqual(re.findall(r"^ {6}(2025.*\n)", shown, re.MULTILINE), lines)
        self.assertSameInEveryMode("annotate", "--force", ELF, "log")

    def test_lines_that_a_reader_holds_back_keep_their_own_console_text(self):
        lines = (DATA / "formats" / "qemu.txt").read_text().splitlines(keepends=True) * 4
        lines[14], lines[35] = "ok" + lines[14], "sum=7" + lines[35]
        shown = self.output("annotate", "--force", ELF, self.write("log", "".join(lines)))
        rules = [line for line in lines if "--------" in line]
        self.assertEqual(re.findall(r"\S*--------\n", shown), rules)
        self.assertSameInEveryMode("annotate", "--force", ELF, "log")

    def test_compat_never_cleans(self):
        clean = (DATA / "formats" / "cyg.txt").read_text()
        trace = self.write("log", "\033[1mhello\033[0m\n" + clean)
        shown = self.output("compat", "cyg-resolve.pl", EXAMPLE / "program.elf", trace)
        self.assertIn("\033[1mhello", shown)


class Restarts(Logs):
    def test_appended_run(self):
        for name in "spike.commits", "ibex", "tarmac", "gem5", "lackey", "snitch":
            with self.subTest(name):
                text = (DATA / "formats" / f"{name}.txt").read_text()
                self.assertCounts(text * 3, 3 * self.info(text)["instructions"], restarts=2)
                self.assertSameInEveryMode("dump", "log")

    def test_loop_is_no_restart(self):
        loop = "core   0: 0x00001000 (0x00000013) nop\ncore   0: 0x00001004 (0xffdff06f) j pc - 4\n"
        self.assertCounts(loop * 5, 10)


class Pipes(Logs):
    def test_live_pipe_is_shown_as_it_arrives(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen([TRACEGLOSS, "dump", "-"], **pipes) as process:
            process.stdin.write("".join(spike(20)).encode())
            shown = b""
            while b"0x80000350" not in shown and select.select([process.stdout], [], [], 20)[0]:
                shown += process.stdout.read(4096) or self.fail("it ended")
        self.assertIn(b"0x80000350", shown)

    def test_fractions_of_time(self):
        times = "0.010", "0.020", "0.990", "1.000"
        text = "".join(
            f"{time} us IT ({n}) {0x1000 + 4 * n:08x} d503201f O EL1h_s : NOP\n"
            for n, time in enumerate(times)
        )
        done = self.tracegloss("dump", "--strict", "-fjsonl", self.write("log", text))
        shown = [json.loads(line)["time"] for line in done.stdout.splitlines()]
        self.assertEqual(shown, [10, 20, 990, 1000])
        self.assertIn(b"times are counted in ns", done.stderr)


def deflate(data):
    packer = zlib.compressobj(wbits=-15)
    return packer.compress(data) + packer.flush() + struct.pack("<II", zlib.crc32(data), len(data))


def bgzip(data):
    body = deflate(data)
    return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\6\0BC\2\0" + struct.pack("<H", len(body) + 17) + body


def pack(command, data):
    return subprocess.run(command, input=data, check=True, capture_output=True).stdout


class Packed(Logs):
    def test_headers(self):
        data = "".join(spike(2)).encode()
        header = b"\x1f\x8b\x08\x0a\0\0\0\0\0\xffname\0"
        checked = header + struct.pack("<H", zlib.crc32(header) & 0xFFFF) + deflate(data)
        self.assertEqual(gzip.decompress(checked), data)
        self.assertCounts(checked, 2)
        self.assertCounts(struct.pack("<II", 0x184D2A5E, 1) + b"x" + pack(["zstd"], data), 2)

    def test_frames_on_several_threads(self):
        rng = random.Random(1)
        data = "".join(spike(1, 2 * rng.getrandbits(31))[0] for _ in range(40000)).encode()
        parts = [data[at : at + 60001] for at in range(0, len(data), 60001)]
        expected = self.output("dump", self.write("log", data))
        for packed in (
            b"".join(map(bgzip, parts)),
            b"".join(pack(["zstd"], part) for part in parts),
            pack(["xz", "-0", "-T2", "--block-size=60001"], data),
        ):
            self.assertSameLines(self.output("dump", "-j4", self.write("log", packed)), expected)
            at = len(packed) * 2 // 3
            self.write("log", packed[:at])
            alone, together = (self.tracegloss("dump", jobs, "log") for jobs in ("-j1", "-j4"))
            self.assertSameLines(together.stdout, alone.stdout)
            self.assertEqual(together.stderr, alone.stderr)
            self.assertIn(b"cut short", together.stderr)
            self.write("log", packed[:at] + b"damage" + packed[at + 6 :])
            self.assertRefused("stream, near byte", "info", "-j4", "log")
