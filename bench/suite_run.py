"""`run`: recording against plain QEMU, and `run` with `top` against callgrind."""

from __future__ import annotations

import json
import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness import Bench, Command, skip
from real_runs import WORKLOADS

QEMU = f"qemu-{platform.machine()}"
PYTHON = Path("/usr/bin/python3")
ENVIRONMENT = {"PYTHONHASHSEED": "0"}
TEN_BILLION = "3200000"  # rounds of regex.cpp


def record(bench: Bench, words: Sequence[str | Path]) -> tuple[Path, int]:
    """A recording that stays, and its number of instructions."""
    kept = bench.scratch / "kept.tgt"
    command = [bench.tracegloss, "run", "-o", kept, *words]
    subprocess.run(command, stdout=subprocess.DEVNULL, env=ENVIRONMENT, check=True)
    top = subprocess.run([bench.tracegloss, "top", "-f", "json", kept], capture_output=True)
    return kept, int(json.loads(top.stdout)["total"])


def compare(bench: Bench, name: str, words: Sequence[str | Path]) -> None:
    kept, instructions = record(bench, words)
    made = bench.scratch / "made"
    commands = [
        Command(QEMU, [QEMU, *words], env=ENVIRONMENT),
        bench.ours("run", "-o", made, *words, env=ENVIRONMENT, makes=made),
        bench.ours("top", kept),
    ]
    if not shutil.which("valgrind"):
        skip("callgrind", "valgrind is not installed")
    elif bench.runs_slow_peers:
        valgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={made}", *words]
        commands.append(Command("callgrind", valgrind, env=ENVIRONMENT, makes=made, slow=True))
    results = bench.compare(f"{name}, {instructions / 1e6:,.0f} million instructions", *commands)
    print(f"  {8 * kept.stat().st_size / instructions:.3f} bits an instruction")
    if len(results) > 3:
        share = (results[1].seconds + results[2].seconds) / results[3].seconds
        print(f"  run and top take {share:.2f} of callgrind's time")


def run(bench: Bench) -> None:
    for tool in QEMU, "g++":
        if not shutil.which(tool):
            skip("run", f"{tool} is not installed")
            return
    regex = bench.scratch / "regex"
    subprocess.run(["g++", "-O2", "-g", WORKLOADS / "regex.cpp", "-o", regex], check=True)
    compare(bench, "regex", [regex, "100000"])
    if PYTHON.exists():
        compare(bench, "Python", [PYTHON, WORKLOADS / "python_job.py", "10000"])
    if bench.runs_slow_peers:
        kept, instructions = record(bench, [regex, TEN_BILLION])
        title = f"regex, {instructions / 1e9:.1f} billion instructions"
        bench.compare(title, bench.ours("top", kept, slow=True))
