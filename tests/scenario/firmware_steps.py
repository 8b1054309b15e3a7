"""Single-stepped QEMU logs of examples/firmware, each recorded once for all tests."""

import functools
import re
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

from support import ROOT

FIRMWARE = ROOT / "examples" / "firmware"
MACHINES = {
    "cortex-m": "qemu-system-arm -M mps2-an385 -semihosting -kernel",
    "rv32": "qemu-system-riscv32 -M virt -bios",
}
LOGGING = "-nographic -icount shift=3,sleep=off -singlestep -d in_asm,exec,nochain,int,cpu -D"
FOLDER = tempfile.TemporaryDirectory()

# `marks` are the high-water marks that the program prints.
Steps = namedtuple("Steps", "elf log marks")


def record(port, elf, log):
    words = [*MACHINES[port].split(), elf, *LOGGING.split(), log]
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60, check=True
    )
    marks = re.findall(r"(?m)^(\w+) (\d+)", done.stdout + done.stderr)
    return Steps(elf, log, {name: int(mark) for name, mark in marks})


@functools.cache
def steps(port):
    return record(port, FIRMWARE / f"{port}.elf", Path(FOLDER.name) / f"{port}.log")
