"""What the scenario tests share: running the program, scratch folders and the corpus."""

import os
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
EXAMPLE = ROOT / "examples" / "snitch"
TRACEGLOSS = Path(os.environ.get("TRACEGLOSS", ROOT / "build" / "tracegloss")).resolve()
CORPUS = Path(os.environ.get("TRACEGLOSS_CORPUS") or "/no-corpus").resolve()
IS_SANITIZED = bool(os.environ.get("TRACEGLOSS_SANITIZE"))

plain_build_only = unittest.skipIf(IS_SANITIZED, "not under a sanitizer")
needs_corpus = unittest.skipUnless(os.environ.get("TRACEGLOSS_CORPUS"), "no TRACEGLOSS_CORPUS")

# Ways of reading that must not change any result.
READING_MODES = [
    ["-j1"],
    ["-j2", "--debug-portable"],
    ["-j1", "--debug-block-size=1"],
    ["-j3", "--debug-block-size=97"],
    ["-j2", "--debug-block-size=4096"],
]


# The corpus also has folders of formats that have no reader.
TRACE_FOLDERS = ["cva6", "gem5", "ibex", "lackey", "qemu", "rocket", "spike", "tarmac"]


def corpus_traces(pattern):
    """The files of that name in the corpus's folders of instruction traces."""
    return sorted(path for folder in TRACE_FOLDERS for path in (CORPUS / folder).glob(pattern))


def read(path):
    """The bytes of a file that may be stored as PATH.zst."""
    path = Path(path)
    if path.suffix != ".zst" and path.exists():
        return path.read_bytes()
    packed = path if path.suffix == ".zst" else f"{path}.zst"
    return subprocess.run(["zstd", "-dc", packed], check=True, capture_output=True).stdout


def set_caps(megabytes):
    seconds = 100 if IS_SANITIZED else 10
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    if not IS_SANITIZED:  # a sanitizer reserves terabytes
        resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))


class Scenario(unittest.TestCase):
    maxDiff = 4000
    megabytes = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)

    def write(self, name, contents):
        """Makes a scratch file and returns its path."""
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def cap(self, megabytes=256):
        """Caps the address space and processor time of this test's further runs."""
        self.megabytes = megabytes

    def tracegloss(self, *arguments, status=0, program=TRACEGLOSS, **options):
        """Runs the program, checks its exit status (unless None) and returns the process."""
        options = {"cwd": self.scratch, "stdout": subprocess.PIPE, "timeout": 120, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        if self.megabytes:
            options["preexec_fn"] = lambda: set_caps(self.megabytes)
            # Each further arena would take 64 MB of address space.
            options["env"] = {**options.get("env", os.environ), "MALLOC_ARENA_MAX": "1"}
        command = [str(word) for word in (program, *arguments)]
        done = subprocess.run(command, stderr=subprocess.PIPE, check=False, **options)
        errors = done.stderr.decode(errors="replace")
        self.assertNotRegex(errors, r"Sanitizer|runtime error:")
        if status is not None:
            self.assertEqual(done.returncode, status, f"{command}\n{errors}")
        return done

    def output(self, *arguments, **options):
        """What a successful run prints."""
        return self.tracegloss(*arguments, **options).stdout.decode(errors="surrogateescape")

    def messages(self, *arguments, **options):
        """What a run writes to standard error."""
        return self.tracegloss(*arguments, **options).stderr.decode(errors="replace")

    def assertRefused(self, pattern, *arguments, **options):
        self.assertRegex(self.messages(*arguments, status=2, **options), pattern)

    def assertSameLines(self, actual, expected):
        """Like assertEqual, but quick to name the first difference in long texts."""
        if actual == expected:
            return
        pairs = zip(actual.splitlines(True), expected.splitlines(True))
        for number, (ours, theirs) in enumerate(pairs, 1):
            self.assertEqual(ours, theirs, f"line {number}")
        self.assertEqual(len(actual), len(expected), "one is a prefix of the other")

    def assertSameInEveryMode(self, *arguments, **options):
        expected = self.tracegloss(*arguments, **options)
        self.assertTrue(expected.stdout)
        for mode in READING_MODES:
            with self.subTest(mode=mode):
                actual = self.tracegloss(*arguments, *mode, **options)
                self.assertSameLines(actual.stdout, expected.stdout)
                self.assertEqual(actual.stderr, expected.stderr)
