"""Real runs that repeat nothing: the programs of bench/workloads/, recorded under QEMU.

Each program is given more work than it can finish, and its log is kept up to the wanted size.
"""

from __future__ import annotations

import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import MB, ROOT, skip

WORKLOADS = ROOT / "bench" / "workloads"
ENDLESS = "100000000"
FREESTANDING = "riscv64-unknown-elf-gcc -march=rv64imac -mabi=lp64 -mno-relax -nostdlib -g"
MANY_FUNCTIONS = 4000


@dataclass
class Workload:
    name: str
    machine: str  # as QEMU names it
    compiler: str | None  # with its options; None for the system's Python
    source: str | None  # None for the one that many_functions writes
    arguments: Sequence[str] = ()


ALL = [
    Workload("regex", "x86_64", "g++ -O2 -g -static", "regex.cpp", [ENDLESS]),
    Workload("python", "x86_64", None, "python_job.py", ["100000"]),
    Workload("formulas", "x86_64", "g++ -O2 -g -static", "formulas.cpp", [ENDLESS]),
    Workload(
        "formulas-rv", "riscv64", "riscv64-linux-gnu-g++ -O2 -g -static", "formulas.cpp", [ENDLESS]
    ),
    Workload("walk", "riscv64", f"{FREESTANDING} -O2", "walk.c"),
    Workload("many", "riscv64", f"{FREESTANDING} -O1", None),
]
ENDLESS_RECURSION = Workload("endless", "x86_64", "gcc -O0 -g -static", "endless.c")


def many_functions() -> str:
    """Firmware in eight layers: each function loops, and calls some of the layer below."""
    choose = random.Random(1)
    width = MANY_FUNCTIONS // 8
    lines = ["volatile unsigned port;"]
    for number in range(MANY_FUNCTIONS):
        below = range(max(number // width - 1, 0) * width, number // width * width)
        lines.append(f"__attribute__((noipa)) unsigned f{number}(unsigned x) {{")
        lines.append(f"  for (int i = x & 3; i >= 0; i--) x = x * {2 * number + 5} + port + 1;")
        for bit, callee in enumerate(choose.sample(below, 3) if below else []):
            lines.append(f"  if (x >> {12 + bit} & 1) x += f{callee}(x >> 3);")
        lines.append("  return x; }")
    tops = ", ".join(f"f{number}" for number in range(MANY_FUNCTIONS - width, MANY_FUNCTIONS))
    lines.append(f"unsigned (*const tops[])(unsigned) = {{{tops}}};")
    lines.append(
        f"void _start(void) {{ for (unsigned x = 0;; x++) tops[x % {width}](x * 40503); }}"
    )
    return "\n".join(lines) + "\n"


def build(workload: Workload, folder: Path) -> Path | None:
    """The program's ELF file, or None if a tool is missing."""
    tool = workload.compiler.split()[0] if workload.compiler else "/usr/bin/python3"
    for needed in tool, f"qemu-{workload.machine}":
        if not shutil.which(needed):
            skip(workload.name, f"{needed} is not installed")
            return None
    if not workload.compiler:
        return Path(tool).resolve()
    source = WORKLOADS / workload.source if workload.source else folder / "many.c"
    if not workload.source:
        source.write_text(many_functions())
    elf = folder / f"{workload.name}.elf"
    subprocess.run([*workload.compiler.split(), source, "-o", elf], check=True)
    return elf


def keep_head(path: Path, size: int) -> None:
    """Shortens a log to about `size` bytes, so that it ends with a line of what ran."""
    with path.open("r+b") as file:
        start = file.seek(max(min(size, path.stat().st_size) - MB, 0))
        tail = file.read(MB).rpartition(b"\n")[0] + b"\n"
        last = max(tail.rfind(b"\nTrace"), tail.rfind(b"\ncore"))
        file.truncate(start + tail.index(b"\n", last + 1) + 1)
        os.fsync(file.fileno())


def record(workload: Workload, elf: Path, path: Path, size: int) -> None:
    """Writes the first `size` bytes of QEMU's log."""
    script = [] if workload.compiler else ["-S", f"{WORKLOADS}/{workload.source}"]
    logging: list[str | Path] = ["-d", "in_asm,exec,nochain", "-D", path]
    words: list[str | Path] = [
        f"qemu-{workload.machine}",
        *logging,
        elf,
        *script,
        *workload.arguments,
    ]
    path.write_bytes(b"")
    with subprocess.Popen(
        words,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=path.parent,  # where a crash leaves its core
        env={"PYTHONHASHSEED": "0"},
    ) as qemu:
        while qemu.poll() is None and path.stat().st_size < size:
            time.sleep(0.02)
        qemu.kill()
    keep_head(path, size)


def in_spikes_layout(lines: Iterable[bytes]) -> Iterator[bytes]:
    """The instructions of a RISC-V log of QEMU's, as `spike -l` prints them."""
    blocks: dict[int, bytes] = {}
    listed: list[bytes] = []
    for line in lines:
        if line.startswith(b"0x"):
            address, opcode, text = line.rstrip().split(None, 2)
            mnemonic, _, operands = text.partition(b"#")[0].partition(b" ")
            text = b"%-7b %b" % (mnemonic, operands.strip().replace(b",", b", "))
            listed.append(
                b"core   0: 0x%016x (0x%08x) %b\n"
                % (int(address[:-1], 16), int(opcode, 16), text.rstrip())
            )
        elif line.startswith(b"Trace"):
            pc = int(line.split(b"/")[1], 16)
            if listed:
                blocks[pc] = b"".join(listed)
                listed.clear()
            yield blocks[pc]


def to_spikes_layout(log: Path, path: Path, size: int) -> None:
    """Writes the first `size` bytes of the same run as Spike would log it."""
    with log.open("rb") as lines, path.open("wb") as file:
        for block in in_spikes_layout(lines):
            if (size := size - file.write(block)) <= 0:
                break
        file.flush()
        os.fsync(file.fileno())
