"""Call logs: recording against uftrace, and `compat cyg-resolve.pl` against the script."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, Bench, Command, skip

RECORDED = "31"  # 4,356,617 calls
RESOLVED = "29"  # 3,328,160 lines, 77 MB


def compare_recording(bench: Bench, program: Path) -> None:
    log, data = bench.scratch / "calls.log", bench.scratch / "uftrace.data"
    peer = None
    if shutil.which("uftrace"):
        peer = Command("uftrace", ["uftrace", "record", "-d", data, program, RECORDED], makes=data)
    else:
        skip("uftrace", "it is not installed")
    bench.rows(
        "4.4 million calls",
        Command("fib", [program, RECORDED]),
        bench.ours("record", "-o", log, program, RECORDED, makes=log, peer=peer),
    )


def compare_resolving(bench: Bench, program: Path) -> None:
    log, out = bench.scratch / "cygprofiler.log", bench.scratch / "out"
    subprocess.run([bench.tracegloss, "record", "-o", log, program, RESOLVED], check=True)
    # As CygProfiler itself writes it: no remarks, thread or time.
    log.write_bytes(re.sub(rb"(?m)^#.*\n| \d+ \d+$", b"", log.read_bytes()))
    peer = None
    if script := bench.original("cyg-resolve.pl"):
        peer = Command("cyg-resolve.pl", ["perl", script, program, log], stdout=out, slow=True)
    else:
        skip("cyg-resolve.pl", "TRACEGLOSS_CORPUS does not lead to it")
    bench.rows(
        "cyg, 77 MB",
        Command("cat", ["cat", log], stdout=out),
        bench.ours("compat cyg-resolve.pl", program, log, stdout=out, peer=peer),
        bench.ours("calls", program, log, stdout=out),
    )


def run(bench: Bench) -> None:
    program, source = bench.scratch / "fib", ROOT / "tests" / "data" / "cyg" / "fib.c"
    flags = ["-g", "-O1", "-fno-inline", "-finstrument-functions", "-fno-pie", "-no-pie"]
    subprocess.run(["gcc", *flags, "-o", program, source], check=True)
    compare_recording(bench, program)
    compare_resolving(bench, program)
