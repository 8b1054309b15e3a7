"""No command loses a file under default settings, and every command can replace its own output."""

import gzip
import os
import re
import shutil
import socket
import subprocess
import sys
import unittest

import fail_trace
import jitlog_writer
from every_command import QUESTIONS, EveryCommand
from support import DATA, EXAMPLE, TRACEGLOSS, Scenario, plain_build_only

TRACE = (EXAMPLE / "trace.txt").read_bytes()
ELF = EXAMPLE / "program.elf"


class Outputs(Scenario):
    def setUp(self):
        super().setUp()
        self.write("run.log", TRACE)

    def test_a_forgotten_name_after_o(self):
        os.symlink("main.c", self.scratch / "link.txt")
        for name, contents, kind in [
            ("first.log", TRACE, "a trace"),
            ("short.log", b"".join(TRACE.splitlines(True)[:2]), "a trace"),
            ("banner.log", b"Loading the design\n" * 4000 + TRACE, "a trace"),
            ("ci.log", b"".join(b"# " + ln for ln in TRACE.splitlines(True)), "a trace"),
            ("pcs.csv", b"pc,cycle\n" + b"0x80000004,17\n" * 20, "a trace"),
            ("pcs", b"80000004\n" * 20, "a trace"),
            ("packed", gzip.compress(TRACE), "a trace"),
            ("binary", fail_trace.framed([fail_trace.instruction(0x100, 1)] * 4), "a trace"),
            ("jit", bytes(jitlog_writer.sample()), "a trace"),
            ("other.elf", ELF.read_bytes(), "an ELF file"),
            ("main.c", b"int main;\n", "a source file"),
            ("link.txt", b"int main;\n", "a source file"),
        ]:
            for command in "annotate", "report":
                with self.subTest(name=name, command=command):
                    path = self.write(name, contents)
                    self.assertRefused(
                        f"{name}: this is {kind}; .*--force", command, ELF, "-o", name, "run.log"
                    )
                    self.assertEqual(path.read_bytes(), contents)
        self.assertEqual(list(self.scratch.glob(".*")), [])
        self.tracegloss("top", ELF, "run.log", "-o", "first.log", "--force")
        self.assertEqual(
            (self.scratch / "first.log").read_text(), self.output("top", ELF, "run.log")
        )
        self.assertRefused("also the output", "top", ELF, "run.log", "-o", "run.log", "--force")

    def test_traces_that_detection_misses(self):
        table = b"address,function,count\n" + b"0x80000004,_start,17\n" * 20
        self.write("b.csv", table)
        self.write("run2.log", TRACE)
        for name, contents, kind, operand in [
            ("a.csv", table, "probably a trace", "b.csv"),
            ("run10.log", b"Loading the design\nFatal\n", "probably a trace", "run2.log"),
            ("perf.data", b"PERFILE2\x68\0\0\0", "a binary file", "run.log"),
        ]:
            with self.subTest(name):
                path = self.write(name, contents)
                self.assertRefused(f"{name}: this is {kind}", "top", ELF, "-o", name, operand)
                self.assertEqual(path.read_bytes(), contents)
        self.write("notes.log", "an earlier result\n")
        self.tracegloss("top", ELF, "-o", "notes.log", "run2.log")

    def test_recordings_and_saved_profiles(self):
        self.write("calls.log", "# tracegloss call log 2\n+ 0 0x1000 0x1014 1 1\n")
        for name in "day1.pprof", "day2.pprof":
            self.tracegloss("export", ELF, "run.log", "-o", name)
        for name in "calls.log", "day1.pprof":
            self.assertRefused(f"{name}: .*--force", "report", ELF, "-o", name, "day2.pprof")
        self.tracegloss("export", "-o", "day1.pprof", "day2.pprof")

    def test_a_source_that_only_the_debug_info_names(self):
        elf = self.write("renamed.elf", ELF.read_bytes().replace(b"crt0.S\0", b"crt0.s\0"))
        self.write("crt0.s", "nop\n")
        self.write("crt1.s", "nop\n")
        self.assertRefused("a source file", "annotate", elf, "run.log", "-o", "crt0.s")
        self.tracegloss("annotate", elf, "run.log", "-o", "crt1.s")

    def test_output_dir_replaces_only_what_it_wrote(self):
        own = self.write("run.s", "nop\n")
        self.assertRefused("run.s: .*--force", "annotate", ELF, "run.log", "--output-dir=.")
        self.assertEqual(own.read_text(), "nop\n")
        for options in ["--force", "--color=always"], [], [], ["--diff"], ["--diff"]:
            self.tracegloss("annotate", ELF, "run.log", "--output-dir=.", *options)
        self.assertEqual(own.read_text(), self.output("annotate", ELF, "run.log"))

    def test_a_name_is_no_formula_in_tsv(self):
        elf = (DATA / "mem" / "demo-rv32.elf").read_bytes()
        trace = DATA / "mem" / "demo-rv32.commits.log.zst"
        for name in "=1+1+10", "@SUM(1)", '"=1+1"x':
            renamed = self.write("demo.elf", elf.replace(b"g_stats", name.encode()))
            cells = re.split("[\t\n]", self.output("faults", "-f", "tsv", renamed, trace))
            self.assertIn(f"'{name}", cells)
            self.assertEqual([cell for cell in cells if cell.startswith(tuple('=+-@"'))], [])


@plain_build_only
class Again(EveryCommand):
    def test_every_command_replaces_its_own_output(self):
        for number, arguments in enumerate(self.command_lines()):
            if arguments[0] in ("compat", "replay"):
                continue
            with self.subTest(arguments):
                for _ in range(2):
                    words = *arguments, "-o", f"result{number}"
                    messages = self.messages(*words, status=None, input=QUESTIONS)
                self.assertNotIn("or replace it with --force", messages)


class MemoryMaps(Scenario):
    def faults(self, line, status=0):
        access = fail_trace.access(0x100, fail_trace.READ, 0x2020, 4)
        self.write("trace", fail_trace.framed([fail_trace.instruction(0x100, 1), access]))
        self.write("map", line + "\n")
        return self.messages("faults", "trace", "-m", "map", status=status)

    def test_lines_that_are_likely_to_be_misread(self):
        self.assertEqual(self.faults("0x2000 0x40"), "")
        self.assertEqual(self.faults("0 0x4000"), "")
        self.assertRegex(self.faults("0x2010 00000040"), "map:1: .* octal.* 32 bytes at 0x2010")
        self.assertRegex(self.faults("0x2000 0x2040"), "map:1: .* a length.* write 64")
        self.assertIn("touches no byte of the memory map", self.faults("0x2000 4", status=1))


ASK = """
import socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1])), 20) as server:
    try:
        server.sendall(b"$?#3f")
        sys.stdout.buffer.write(server.recv(100))
    except ConnectionError:
        pass
"""


class ReplayPort(Scenario):
    def serve(self):
        words = [TRACEGLOSS, "replay", "-q", ELF, EXAMPLE / "trace.txt", "--port=0"]
        server = self.enterContext(subprocess.Popen(words, stderr=subprocess.PIPE, text=True))
        self.addCleanup(server.kill)
        return server, re.search(r"127.0.0.1:(\d+)", server.stderr.readline())[1]

    @unittest.skipUnless(os.geteuid() == 0, "needs root, to be two users")
    def test_another_user_is_refused_and_the_owner_is_still_served(self):
        server, port = self.serve()
        python = shutil.which("python3", path=os.defpath) or sys.executable
        self.assertEqual(self.output("-c", ASK, port, program=python, user=65534, cwd="/"), "")
        self.assertIn("not from this user", server.stderr.readline())
        self.assertIn("$", self.output("-c", ASK, port, program=python))

    @unittest.skipUnless(os.path.exists("/proc/net/tcp6"), "no IPv6")
    def test_the_owner_may_use_an_ipv6_socket(self):
        _, port = self.serve()
        with socket.create_connection(("::ffff:127.0.0.1", int(port)), 20) as client:
            client.sendall(b"$?#3f")
            self.assertIn(b"$", client.recv(100))
