"""`faults --intervals` for registers against memory, for each row, on a real x86 run."""

import shutil
import subprocess
from pathlib import Path

from harness import Bench, Command, skip
from real_runs import WORKLOADS

MAX_TRACE_BYTES = 20_000_000  # the rows are many times larger


def record(elf: Path, log: Path, size: int) -> None:
    """The program never ends, so its trace is cut at the size."""
    words = ["valgrind", "--tool=lackey", "--trace-mem=yes", "--log-fd=1", str(elf)]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as valgrind:
        assert valgrind.stdout
        log.write_bytes(valgrind.stdout.read(size) + valgrind.stdout.readline())
        valgrind.kill()


def count_rows(command: Command) -> int:
    with subprocess.Popen(command.words, stdout=subprocess.PIPE) as process:
        assert process.stdout
        lines = 0
        while block := process.stdout.read(1 << 20):
            lines += block.count(b"\n")
    return lines - 1


def run(bench: Bench) -> None:
    compiler = "x86_64-linux-gnu-gcc"
    if not shutil.which("valgrind") or not shutil.which(compiler):
        skip("registers", f"it needs valgrind and {compiler}")
        return
    elf, log = bench.scratch / "walk.elf", bench.scratch / "walk.log"
    options = ["-O2", "-g", "-static", "-nostdlib", "-fno-stack-protector"]
    subprocess.run([compiler, *options, WORKLOADS / "walk.c", "-o", elf], check=True)
    record(elf, log, min(bench.size, MAX_TRACE_BYTES))
    commands = [
        bench.ours(f"faults {space}--intervals", elf, log, "-ftsv")
        for space in ("", "--registers ", "--flags ")
    ]
    results = bench.rows("Lackey, x86-64", None, *commands)
    per_row = [result.seconds / count_rows(each) for each, result in zip(commands, results)]
    print("\nfor each row")
    for command, seconds in zip(commands, per_row):
        print(f"  {command.label:<44}{seconds * 1e9:>11.1f} ns{seconds / per_row[0]:>10.2f} x")
