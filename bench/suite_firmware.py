"""`times`, `top --by task` and `crash` against `top`, on a short run and one ten times as long."""

from __future__ import annotations

import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness import ROOT, Bench, skip
from real_runs import WORKLOADS

CORTEX_M = ["qemu-system-arm", "-M", "mps2-an385", "-nographic", "-semihosting", "-kernel"]
TICKS = 20_000  # of 1,000 instructions each
ROUNDS = 20_000  # of regex.cpp


def compare(bench: Bench, title: str, command: Sequence[str | Path]) -> None:
    trace = bench.scratch / "run.tgt"
    words: list[str | Path] = [bench.tracegloss, "run", "-q", "-o", trace, "--", *command]
    subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
    labels = "top", "top --by task", "times", "times --elapsed", "crash"
    bench.compare(title, *(bench.ours(label, trace) for label in labels))


def has_tools(what: str, *tools: str) -> bool:
    missing = [tool for tool in tools if not shutil.which(tool)]
    if missing:
        skip(what, f"{missing[0]} is not installed")
    return not missing


def run(bench: Bench) -> None:
    scales = (1, 10) if bench.runs_slow_peers else (1,)
    program = bench.scratch / "program"
    if has_tools("firmware", "qemu-system-arm", "clang", "ld.lld"):
        for ticks in (TICKS * scale for scale in scales):
            build = ["sh", "build.sh", "cortex-m", f"-DTICKS={ticks}", "-o", str(program)]
            subprocess.run(build, cwd=ROOT / "examples" / "firmware", check=True)
            compare(bench, f"examples/firmware, {ticks:,} ticks", [*CORTEX_M, program])
    if has_tools("times of regex", f"qemu-{platform.machine()}", "g++"):
        subprocess.run(["g++", "-O2", "-g", WORKLOADS / "regex.cpp", "-o", program], check=True)
        for rounds in (ROUNDS * scale for scale in scales):
            compare(bench, f"regex, {rounds:,} rounds", [program, str(rounds)])
