"""Call logs: recording against uftrace, and `compat cyg-resolve.pl` against the script."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, Bench, Command, skip

RECORDED, RECORDED_CALLS = "31", 4_356_617
RESOLVED = "29"  # 3,328,160 lines, 77 MB


def compare_recording(bench: Bench, program: Path) -> None:
    if not shutil.which("uftrace"):
        skip("Recording", "uftrace is not installed")
        return
    log, data = bench.scratch / "calls.log", bench.scratch / "uftrace.data"
    theirs, ours, alone = bench.compare(
        f"Recording {RECORDED_CALLS:,} calls",
        Command("uftrace record", ["uftrace", "record", "-d", data, program, RECORDED], makes=data),
        Command(
            "tracegloss record",
            [bench.tracegloss, "record", "-o", log, program, RECORDED],
            makes=log,
        ),
        Command("the program alone", [program, RECORDED]),
    )
    costs = [(each.seconds - alone.seconds) * 1e9 / RECORDED_CALLS for each in (ours, theirs)]
    print(f"  per call: {costs[0]:.0f} ns against {costs[1]:.0f} ns, {costs[0] / costs[1]:.2f} x")


def compare_resolving(bench: Bench, program: Path) -> None:
    log, out = bench.scratch / "cygprofiler.log", bench.scratch / "out"
    subprocess.run([bench.tracegloss, "record", "-o", log, program, RESOLVED], check=True)
    # As CygProfiler itself writes it: no remarks, thread or time.
    log.write_bytes(re.sub(rb"(?m)^#.*\n| \d+ \d+$", b"", log.read_bytes()))
    commands = [
        Command(f"tracegloss {words}", [bench.tracegloss, *words.split(), program, log], stdout=out)
        for words in ("compat cyg-resolve.pl", "calls", "top")
    ]
    script = bench.original("cyg-resolve.pl")
    if script:
        commands.append(
            Command("cyg-resolve.pl", ["perl", script, program, log], stdout=out, slow=True)
        )
    else:
        skip("cyg-resolve.pl", "the original is not beside the corpus")
    bench.compare(f"A call log of {log.stat().st_size / 1e6:.0f} MB", *commands)
    log.unlink()


def run(bench: Bench) -> None:
    program, source = bench.scratch / "fib", ROOT / "tests" / "data" / "cyg" / "fib.c"
    flags = ["-g", "-O1", "-fno-inline", "-finstrument-functions", "-fno-pie", "-no-pie"]
    subprocess.run(["gcc", *flags, "-o", program, source], check=True)
    compare_recording(bench, program)
    compare_resolving(bench, program)
