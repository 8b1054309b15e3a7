"""A full disk, a closed pipe, a signal or a failed allocation: no result, and no file is harmed.

TRACEGLOSS_SWEEP=1 fails every allocation of every command in turn, which takes minutes.
"""

import os
import random
import resource
import signal
import struct
import subprocess
import tempfile
from pathlib import Path

from every_command import QUESTIONS, EveryCommand
from support import DATA, EXAMPLE, TRACEGLOSS, plain_build_only

TRACE = (EXAMPLE / "trace.txt").read_bytes().split(b"\n\n")[0] + b"\n"


def full_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))


def into_file(arguments):
    """The same command with its result in out/old, if it can write a file."""
    if arguments[1] == "annotate.py":
        return [*arguments[:-1], "out/old"]
    return arguments if arguments[0] in ("compat", "replay") else [*arguments, "-o", "out/old"]


@plain_build_only
class Failures(EveryCommand):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.preload = Path(folder.name) / "preload.so"
        source = DATA / "failures" / "preload.c"
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", cls.preload, "-ldl"], check=True)

    def setUp(self):
        super().setUp()
        self.write("out/old", "old")

    def environment(self, **variables):
        return {**os.environ, "LD_PRELOAD": str(self.preload), "TMPDIR": "out", **variables}

    def files(self):
        return {path.name: path.read_bytes() for path in (self.scratch / "out").iterdir()}

    def assertUntouched(self):
        self.assertEqual(self.files(), {"old": b"old"})

    def one_line_per_command(self):
        lines = self.command_lines()
        return {line[line[0] == "compat"]: line for line in lines}.values()

    def test_full_disk(self):
        options = {"env": self.environment(), "input": QUESTIONS}
        for arguments in map(into_file, self.one_line_per_command()):
            if "out/old" in arguments or arguments[0] == "replay":
                with self.subTest(arguments):
                    self.assertRefused("too large", *arguments, preexec_fn=full_disk, **options)
                    self.assertUntouched()

    def test_full_disk_in_a_folder_of_results(self):
        traces = [self.write(name, TRACE) for name in ("a.txt", "b.txt")]
        self.write("out/a.s", "old")
        arguments = ["annotate", EXAMPLE / "program.elf", *traces, "--output-dir=out", "--force"]
        self.assertRefused("a.s: File too large", *arguments, preexec_fn=full_disk)
        self.assertEqual(self.files(), {"old": b"old", "a.s": b"old"})

    def test_closed_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for arguments in self.one_line_per_command():
            with self.subTest(arguments):
                done = self.tracegloss(*arguments, status=None, input=QUESTIONS, stdout=writer)
                self.assertGreater(done.returncode, 0)
                if arguments[0] != "compat":
                    self.assertEqual(done.returncode, 128 + signal.SIGPIPE)
                    self.assertNotIn(b"Broken pipe", done.stderr)

    def interrupt(self, arguments, number):
        """Returns the names in the folder at the time of the signal."""
        options = {"cwd": self.scratch, "env": self.environment()}
        with subprocess.Popen(
            [TRACEGLOSS, *arguments],
            stdin=subprocess.PIPE,
            preexec_fn=lambda: number == signal.SIGKILL or signal.signal(number, signal.SIG_DFL),
            **options,
        ) as process:
            # More than a pipe holds, so the output is open by the time this returns.
            process.stdin.write(TRACE * 8)
            process.stdin.flush()
            names = list(self.files())
            process.send_signal(number)
            self.assertEqual(process.wait(), -number)
        return names

    def test_signals(self):
        elf = EXAMPLE / "program.elf"
        for number, arguments in [
            (signal.SIGINT, ["annotate", elf, "-", "-o", "out/old"]),
            (signal.SIGTERM, ["annotate", elf, "-", "--output-dir", "out"]),
            (signal.SIGHUP, ["compat", "annotate.py", elf, "-", "-o", "out/old"]),
            (signal.SIGUSR1, ["export", elf, "-", "-f", "chrome", "-o", "out/new"]),
        ]:
            with self.subTest(arguments):
                self.assertEqual(len(self.interrupt(arguments, number)), 2)
                self.assertUntouched()

    def test_kill_leaves_only_a_hidden_file(self):
        self.interrupt(["dump", "-", "-o", "out/old"], signal.SIGKILL)
        files = self.files()
        self.assertEqual(files.pop("old"), b"old")
        (name,) = files
        self.assertRegex(name, r"^\.tracegloss-\w{6}$")

    def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(self):
        (self.scratch / "out/old").chmod(0o604)
        for name, mode in [("out/new", 0o640), ("out/old", 0o604)]:
            self.tracegloss("dump", "-", "-o", name, input=TRACE, umask=0o027)
            self.assertEqual((self.scratch / name).stat().st_mode & 0o777, mode)

    def test_a_new_file_follows_the_default_acl_of_its_folder(self):
        # As "setfacl -d -m u::rwx,g::rwx,o::-" stores it: a version, then tag, rights and id.
        entries = [(0x01, 7), (0x04, 7), (0x20, 0)]
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *e, -1) for e in entries)
        try:
            os.setxattr(self.scratch / "out", "system.posix_acl_default", acl)
        except OSError:
            self.skipTest("this file system has no ACLs")
        self.tracegloss("dump", "-", "-o", "out/new", input=TRACE, umask=0o022)
        self.assertEqual((self.scratch / "out/new").stat().st_mode & 0o777, 0o660)

    def attempt(self, arguments, failing):
        """What a run gives when that allocation fails, and its messages."""
        self.write("out/old", "old")
        environment = self.environment(FAIL_ALLOCATION=str(failing))
        done = self.tracegloss(*arguments, status=None, env=environment, input=QUESTIONS)
        return (done.returncode, done.stdout, self.files()), done.stderr.decode()

    def check_allocations(self, arguments, choose):
        expected, messages = self.attempt(arguments, 0)
        self.assertIn(expected[0], (0, 1), messages)
        for failing in choose(range(1, int(messages.split()[-1]) + 1)):
            with self.subTest(" ".join(arguments), failing=failing):
                result, messages = self.attempt(arguments, failing)
                if result != expected:
                    self.assertRegex(messages, "out of memory|a thread for")
                    self.assertGreater(result[0], 0 if arguments[0] == "compat" else 1, messages)
                    self.assertUntouched()

    def test_failed_allocations(self):
        chance = random.Random(1)
        choose = list if os.environ.get("TRACEGLOSS_SWEEP") else lambda each: [chance.choice(each)]
        for arguments in self.command_lines():
            self.check_allocations(into_file(arguments), choose)
        self.check_allocations(["record", "-o", "out/old", "true"], list)
