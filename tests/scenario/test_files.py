"""Input and output as users really have them: compressed, piped, cut, damaged, full."""

import fcntl
import gzip
import lzma
import os
import resource
import subprocess
import time

from dwarf_writer import CODE, Dwarf, elf
from support import EXAMPLE, TRACEGLOSS, Scenario

ELF, TRACE = EXAMPLE / "program.elf", EXAMPLE / "trace.txt"
TEXT = TRACE.read_bytes()
BODY = TEXT.split(b"\n\n")[0] + b"\n"


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


PACKERS = {"gzip": gzip.compress, "zstd": zstd, "xz": lzma.compress}


class Input(Scenario):
    def annotate(self, contents, *options, **keywords):
        return self.tracegloss("annotate", ELF, self.write("t", contents), *options, **keywords)

    def test_forms_that_change_nothing(self):
        clean = self.annotate(TEXT).stdout
        forms = {"crlf": TEXT.replace(b"\n", b"\r\n"), "mark": b"\xef\xbb\xbf" + TEXT}
        for name, pack in PACKERS.items():
            forms[name] = pack(TEXT)
            forms[f"{name} parts"] = pack(TEXT[:1001]) + pack(b"") + pack(TEXT[1001:])
        forms["padded gzip"] = forms["gzip"] + bytes(512)
        for name, contents in forms.items():
            with self.subTest(name):
                self.assertEqual(self.annotate(contents, "--strict").stdout, clean)
                piped = self.tracegloss(
                    "annotate", "-", ELF, "--debug-block-size=61", input=contents
                )
                self.assertEqual(piped.stdout, clean)

    def test_mark_of_a_source_file_is_not_shown(self):
        dwarf = Dwarf()
        dwarf.begin_unit("a.c", CODE, 4)
        dwarf.end_unit()
        self.write("a.c", "\ufeffint first;\n")
        program = self.write("a.elf", elf([("f", CODE, 4)], dwarf.sections()))
        trace = self.write("t", f"1 1 M {CODE:#010x} nop #;\n")
        self.assertRegex(self.output("annotate", program, trace), "#; +int first;")

    def test_tabs_and_upper_case(self):
        done = self.annotate(b"14000\t11\tM\t0X8000011C\tLI\ta4, 9\t#; \n", "--strict")
        self.assertTrue(done.stdout.startswith(b"#; rt_hartid (rt.h:19)"))

    def test_banner_and_console_output_are_kept_and_counted(self):
        lines = BODY.splitlines(True)
        noisy = b"banner\n" * 9000 + b"".join([*lines[:5], b"\n", b"hello\n", *lines[5:]])
        done = self.annotate(noisy)
        self.assertRegex(done.stderr, rb"t:1: .*9001 such lines")
        rest = done.stdout.replace(b"banner\n", b"").replace(b"\nhello\n", b"")
        self.assertEqual(rest, self.annotate(BODY).stdout)
        self.annotate(noisy, "--strict", status=2)

    def test_skipped_line_is_named(self):
        for size in [1, 100000]:
            done = self.annotate(BODY + b"oops\n" + BODY, f"--debug-block-size={size}")
            self.assertIn(b"t:1816: ", done.stderr)

    def test_cut_line_invents_no_address(self):
        first, second = BODY.splitlines(True)[3:5]
        for length in range(1, len(second)):
            done = self.annotate(first + second[:length])
            self.assertEqual(done.stdout.count(b"\n#; _"), 0)
            self.assertNotIn(b"??", done.stdout)
            self.assertRegex(done.stderr, rb"\Atracegloss: warning: .*t:2: .*cut short\n\Z")
        self.annotate(first + second[:50], "--strict", status=2)

    def test_cut_compressed_file_is_read_up_to_the_cut(self):
        whole = self.annotate(BODY * 3).stdout
        for name, pack in PACKERS.items():
            with self.subTest(name):
                done = self.annotate(pack(BODY * 3)[:-12])
                self.assertIn(b"compressed file is cut short", done.stderr)
                self.assertEqual(done.stdout[:200000], whole[:200000])

    def test_wrong_checksum_is_an_error(self):
        for name, position in [("gzip", -6), ("zstd", -2), ("xz", -28)]:
            packed = bytearray(PACKERS[name](TEXT))
            packed[position] ^= 1
            done = self.annotate(bytes(packed), status=2)
            self.assertRegex(done.stderr.decode(), f"{name} stream, near byte .*checksum")

    def test_damage_at_the_start_is_not_taken_for_an_unknown_format(self):
        for length in 4000, len(TEXT):
            garbled = gzip.compress(bytes(length))[:-8] + gzip.compress(TEXT[:length])[-8:]
            self.assertIn(b"the checksum is wrong", self.annotate(garbled, status=2).stderr)

    def test_a_paused_writer_is_not_waited_for_after_the_region(self):
        expected = self.output("annotate", ELF, TRACE, "--to=insn:1400")
        for jobs in "-j1", "-j4":
            reading, writing = os.pipe()
            with open(reading, "rb") as source, open(writing, "wb") as sink:
                fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 2 * len(BODY))
                sink.write(BODY)
                sink.flush()
                arguments = ["annotate", ELF, "-", "--to=insn:1400", jobs]
                self.assertSameLines(self.output(*arguments, stdin=source, timeout=20), expected)

    def test_long_lines(self):
        self.cap()
        line = BODY.splitlines()[3] + b"x" * 15_000_000 + b"\n"
        self.assertIn(line[27:], self.annotate(BODY + line + BODY).stdout)
        done = self.annotate(BODY + b"x" * 17_000_000 + b"\n" + BODY, status=2)
        self.assertIn(b"t:1816: the line is longer than the limit of 16 MB", done.stderr)
        self.assertEqual(done.stdout, self.annotate(BODY).stdout)

    def test_refusals_name_the_cause(self):
        for contents, cause in [
            (b"", "empty"),
            (b"Dear reader,\nthis is a letter.\n", "not a trace"),
            (TEXT.decode().encode("utf-16"), "UTF-16"),
            (TEXT.decode().encode("utf-16-be"), "UTF-16"),
            (TEXT.replace(b"\n", b"\r"), "CR alone"),
            (b"BZh91AY&SY", "bzip2"),
            (gzip.compress(ELF.read_bytes()), "ELF file"),
        ]:
            self.assertIn(cause, self.annotate(contents, status=2).stderr.decode())
        self.assertRefused("missing: No such file", "annotate", ELF, "missing")
        self.assertRefused("missing.elf: No such file", "annotate", "missing.elf", TRACE)
        self.assertRefused("Is a directory", "annotate", ELF, ".")
        self.assertRefused("needs the program's ELF", "annotate", TRACE)
        self.assertRefused("no event", "annotate", ELF, TRACE, "--trace-format=banshee")
        self.assertRefused(
            "cut.elf: ", "annotate", self.write("cut.elf", ELF.read_bytes()[:40]), TRACE
        )


class Output(Scenario):
    def test_failed_run_keeps_the_old_file(self):
        def small_disk():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        old = self.write("out/a.s", "old")
        self.assertRefused("too large", "annotate", ELF, TRACE, "-o", old, preexec_fn=small_disk)
        self.assertRefused(
            "cut short", "annotate", ELF, "-", "--strict", "-o", old, input=BODY[:999]
        )
        self.assertEqual((os.listdir(old.parent), old.read_text()), (["a.s"], "old"))

    def test_full_device(self):
        self.assertRefused("No space left", "annotate", ELF, TRACE, "-o", "/dev/full")

    def test_input_is_never_overwritten(self):
        trace = self.write("t.txt", TEXT)
        (self.scratch / "link").symlink_to(trace)
        self.assertRefused("also the output", "annotate", ELF, trace, "-o", "link")
        self.assertEqual(trace.read_bytes(), TEXT)

    def test_link_and_mode_are_kept(self):
        target = self.write("target", "old")
        target.chmod(0o640)
        (self.scratch / "link").symlink_to(target)
        self.tracegloss("annotate", ELF, TRACE, "-o", "link")
        self.assertEqual(target.read_text(), self.output("annotate", ELF, TRACE))
        self.assertEqual(target.stat().st_mode & 0o777, 0o640)

    def test_dangling_link_is_written_through(self):
        (self.scratch / "links").mkdir()
        (self.scratch / "links/first").symlink_to("second")
        (self.scratch / "links/second").symlink_to("../target")
        self.tracegloss("info", TRACE, "-o", "links/first")
        self.assertEqual((self.scratch / "target").read_text(), self.output("info", TRACE))
        (self.scratch / "loop").symlink_to("loop")
        self.assertRefused("loop: Too many levels", "info", TRACE, "-o", "loop")

    def test_folder_of_results_is_made_with_its_parents(self):
        self.tracegloss("annotate", ELF, TRACE, "--output-dir", self.scratch / "a/b/c")
        self.assertEqual(os.listdir(self.scratch / "a/b/c"), ["trace.s"])

    def test_progress_on_a_terminal_after_a_second(self):
        screen, terminal = os.openpty()
        command = [TRACEGLOSS, "annotate", ELF, "-", "-o", os.devnull]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal) as process:
            process.stdin.write(BODY * 20)
            time.sleep(1.1)
            process.communicate(BODY)
        os.write(terminal, b"end")
        self.assertIn(b"MB read", os.read(screen, 4096))
        os.close(screen)
        os.close(terminal)
