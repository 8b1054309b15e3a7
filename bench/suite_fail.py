"""FAIL* traces: `faults`, and the two compatible commands against the old tools."""

import gzip
from pathlib import Path

from harness import ROOT, Bench, Command, skip

COPIES = 200  # 2,092,000 events


def run(bench: Bench) -> None:
    records = gzip.decompress((ROOT / "tests/data/fail/crcsort32.gz.pb").read_bytes())
    trace, out = bench.scratch / "trace.pb", bench.scratch / "out"
    trace.write_bytes(gzip.compress(records * COPIES, compresslevel=6))
    script = program = None
    if path := bench.original("dump-trace.py"):
        words: list[str | Path] = ["/usr/bin/python3", "-B", path, trace]
        script = Command("dump-trace.py", words, stdout=out, slow=True)
    else:
        skip("dump-trace.py", "TRACEGLOSS_CORPUS does not lead to it")
    if path := bench.peers.get("dump-trace"):
        program = Command("dump-trace", [path, trace], stdout=out)
    bench.rows(
        "fail.gz, 2 million events",
        Command("igzip", ["igzip", "-dc"], stdin=trace, stdout=out),
        bench.ours("faults", trace, stdout=out),
        bench.ours("faults --intervals", trace, "-ftsv", stdout=out),
        bench.ours("compat dump-trace.py", trace, stdout=out, peer=script),
        bench.ours("compat dump-trace", trace, stdout=out, peer=program),
    )
