"""Builds the programs of tests/data/cyg, and reads their logs without tracegloss."""

import atexit
import functools
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support import DATA, ROOT, TRACEGLOSS

SOURCES = DATA / "cyg"
INSTRUMENTED = ("-finstrument-functions",)
LINKED = (
    *INSTRUMENTED,
    f"-I{ROOT / 'recorder'}",
    "-Wl,-u,cygprofile_enable",
    str(TRACEGLOSS.parent / "libtracegloss-recorder.a"),
)

_folder = tempfile.TemporaryDirectory()
atexit.register(_folder.cleanup)


@functools.cache
def build(source, *flags, compiler="gcc"):
    """The path of the compiled program, which is position-independent unless flags say not."""
    program = Path(tempfile.mkdtemp(dir=_folder.name)) / Path(source).stem
    command = [compiler, "-g", "-pthread", "-fPIE", "-pie", SOURCES / source, *flags]
    subprocess.run([*command, "-o", program], check=True)
    return program


@functools.cache
def addresses(program):
    """Each function's address as linked, by nm."""
    listing = subprocess.run(["nm", program], check=True, capture_output=True, text=True).stdout
    return {name: int(at, 16) for at, name in re.findall(r"^(\w+) [tTW] (.*)$", listing, re.M)}


class Line(NamedTuple):
    sign: str
    depth: int
    name: str
    thread: int
    time: int
    stack: int


class Log:
    """A log of our recorder, held to its documented form."""

    LINE = re.compile(
        r"([+-]) (0|-?[1-9]\d*) (0x[0-9a-f]+) 0x[0-9a-f]+ ([1-9]\d*) (0|[1-9]\d*)(?: ([1-9]\d*))?"
    )

    def __init__(self, text, program):
        header, *lines, end = text.split("\n")
        assert (header, end) == ("# tracegloss call log 2", "")
        self.biases = {
            Path(path).name: int(bias, 16)
            for bias, path in re.findall(r"^# image (0x[0-9a-f]+) (.*)$", text, re.M)
        }
        bias = self.biases[program.name]
        names = {hex(at + bias): name for name, at in addresses(program).items()}
        fields = (self.LINE.fullmatch(line).groups(0) for line in lines if line[:2] != "# ")
        self.lines = [Line(s, int(d), names.get(f), *map(int, rest)) for s, d, f, *rest in fields]
        self.calls = Counter(line.name for line in self.lines if line.sign == "+")
        self.threads = {}
        for line in self.lines:
            self.threads.setdefault(line.thread, []).append(line)
