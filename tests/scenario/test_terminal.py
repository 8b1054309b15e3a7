"""Files from elsewhere give no orders to the terminal, and have no device or pipe opened."""

import ctypes
import os
import re
import struct
import subprocess
import tty
from contextlib import suppress

from dwarf_writer import CODE, Dwarf, elf
from every_command import QUESTIONS, EveryCommand
from support import TRACEGLOSS, Scenario

# Escape, bell, and the one-character escape sequence both raw and in UTF-8.
HOSTILE = b"\x1b\x07\x9b\xc2\x9b"
# What is not UTF-8 is decoded to surrogates.
CONTROL = "[\0-\b\v-\x1f\x7f-\x9f\udc80-\udc9f]"
OUR_OWN = r"\x1b\[[0-9;]*m|\r(\[[# ]*\] +\d+% of \d+ MB|\d+ MB read)?\x1b\[K"


class Escapes(EveryCommand):
    def on_terminal(self, arguments):
        """The exit status, and all that a terminal is sent but for our colours and progress."""
        screen, terminal = os.openpty()
        tty.setraw(terminal)
        streams = {"stdout": terminal, "stderr": terminal}
        with (
            open(self.write("questions", QUESTIONS), "rb") as questions,
            subprocess.Popen(
                [TRACEGLOSS, *arguments], cwd=self.scratch, stdin=questions, **streams
            ) as process,
        ):
            os.close(terminal)
            shown = b""
            with suppress(OSError):  # when the other end is closed
                while part := os.read(screen, 65536):
                    shown += part
        os.close(screen)
        text = re.sub(OUR_OWN, "", shown.decode(errors="surrogateescape"))
        self.assertNotRegex(text, r"Sanitizer|runtime error:")
        self.assertEqual([ascii(line) for line in re.findall(f".*{CONTROL}.*", text)[:3]], [])
        return process.returncode, text

    def test_every_command(self):
        for arguments in self.command_lines(HOSTILE):
            with self.subTest(ascii(arguments)):
                status, text = self.on_terminal(arguments)
                if arguments[0] == "report" or {"-fpprof", "perfetto"} & set(arguments):
                    self.assertEqual(status, 2)
                    continue
                self.assertIn(status, (0, 1), ascii(text))
                if not any(word.endswith("fail") for word in arguments):
                    self.assertRegex(text, r"\\(x|u00)1b", "the word is shown")

    def test_names_of_missing_files(self):
        name = os.fsdecode(HOSTILE)
        for words in ["top"], ["jit"], ["compat", "dump-trace.py"], ["compat", "dump-trace"], []:
            with self.subTest(words):
                self.assertIn(r"\x1b\x07\x9b\x9b", self.on_terminal([*words, name])[1])


class PathsInDebugInfo(Scenario):
    """The kernel tells whether a pipe, or a terminal of our own, was opened."""

    def watched(self, path):
        in_open, libc = 0x20, ctypes.CDLL(None)
        events = libc.inotify_init1(os.O_NONBLOCK)
        self.addCleanup(os.close, events)
        self.assertGreater(libc.inotify_add_watch(events, os.fsencode(path), in_open), 0)
        return events

    def programs_naming(self, path):
        name = os.fsencode(path) + b"\0"
        source, skeleton, shared = Dwarf(), Dwarf(), Dwarf()
        source.begin_unit(path, CODE, 16)
        skeleton.begin_unit("a.c", CODE, 16, dwo_name=path, dwo_id=1)
        shared.begin_unit("a.c", CODE, 16)
        shared.add("function", name_in_supplement=0, low=CODE, size=16)
        for dwarf in source, skeleton, shared:
            dwarf.end_unit()
        link = name + bytes(-len(name) % 4) + struct.pack("<I", 1)
        return {
            "source": source.sections(),
            "dwo": skeleton.sections(),
            "debuglink": {".gnu_debuglink": link},
            "altlink": shared.sections() | {".gnu_debugaltlink": name + b"id"},
        }

    def test_a_pipe_or_device_is_not_opened(self):
        os.mkfifo(self.scratch / "pipe")
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        trace = self.write("trace", f"1 1 M {CODE:#010x} nop #;\n")
        file = self.write("file", elf([]))
        for path in str(file), str(self.scratch / "pipe"), os.ttyname(terminal):
            events = self.watched(path)
            for kind, sections in self.programs_naming(path).items():
                with self.subTest(kind, path=path):
                    program = self.write("a.elf", elf([("f", CODE, 16)], sections))
                    self.assertIn("#; f", self.output("annotate", program, trace))
                    if path == str(file):
                        self.assertTrue(os.read(events, 4096))
                    else:
                        self.assertRaises(BlockingIOError, os.read, events, 4096)
