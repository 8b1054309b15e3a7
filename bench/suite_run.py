"""`run`: recording against plain QEMU, and `run` with `top` against callgrind."""

from __future__ import annotations

import json
import platform
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import Bench, Command, skip
from real_runs import WORKLOADS

QEMU = f"qemu-{platform.machine()}"
PYTHON = Path("/usr/bin/python3")
ENVIRONMENT = {"PYTHONHASHSEED": "0"}
TEN_BILLION = "3100000"  # rounds of regex.cpp


def record(bench: Bench, words: Sequence[str | Path]) -> Path:
    kept = bench.scratch / "kept.tgt"
    command: list[str | Path] = [bench.tracegloss, "run", "-o", kept, *words]
    subprocess.run(command, stdout=subprocess.DEVNULL, env=ENVIRONMENT, check=True)
    return kept


def top_of(bench: Bench, recording: Path) -> Command:
    """It leaves its table for `instructions`."""
    return bench.ours("top", "-fjson", "-n25", "-o", bench.scratch / "top.json", recording)


def instructions(bench: Bench) -> int:
    return int(json.loads((bench.scratch / "top.json").read_text())["total"])


def compare(bench: Bench, name: str, words: Sequence[str | Path]) -> None:
    kept, made = record(bench, words), bench.scratch / "made"
    commands = [
        Command(QEMU, [QEMU, *words], env=ENVIRONMENT),
        bench.ours("run", "-o", made, *words, env=ENVIRONMENT, makes=made),
        top_of(bench, kept),
        bench.ours("report", kept, "-o-", slow=True),
    ]
    if not shutil.which("valgrind"):
        skip("callgrind", "valgrind is not installed")
    elif bench.runs_slow_peers:
        valgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={made}", *words]
        commands.append(Command("callgrind", valgrind, env=ENVIRONMENT, makes=made, slow=True))
    _, recording, top, report, *peers = bench.compare(name, *commands)
    count = instructions(bench)
    bits = 8 * kept.stat().st_size / count
    print(f"  {count / 1e6:,.0f} million instructions, {bits:.3f} bits each")
    print(f"  report takes {report.seconds / top.seconds:.2f} times as long as top")
    for callgrind in peers:
        share = (recording.seconds + top.seconds) / callgrind.seconds
        print(f"  run and top take {share:.2f} of callgrind's time")


def run(bench: Bench) -> None:
    for tool in QEMU, "g++":
        if not shutil.which(tool):
            skip("run", f"{tool} is not installed")
            return
    bench = replace(bench, patience=2)
    regex = bench.scratch / "regex"
    subprocess.run(["g++", "-O2", "-g", WORKLOADS / "regex.cpp", "-o", regex], check=True)
    compare(bench, "regex", [regex, "100000"])
    if PYTHON.exists():
        compare(bench, "Python", [PYTHON, WORKLOADS / "python_job.py", "3500"])
    if bench.runs_slow_peers:
        bench.compare("regex, a long run", top_of(bench, record(bench, [regex, TEN_BILLION])))
        print(f"  {instructions(bench) / 1e9:.1f} billion instructions")
