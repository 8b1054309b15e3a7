"""Traces of 2,000 lines, where starting up is the cost, against copying them."""

from dataclasses import replace

from harness import Bench, Command
from traces import THE_THREE, samples

LINES = 2_000


def run(bench: Bench) -> None:
    trace, out = bench.scratch / "trace", bench.scratch / "out"
    for name, sample in samples(bench, THE_THREE):
        trace.write_bytes(b"".join((sample.body * 2).splitlines(keepends=True)[:LINES]))
        replace(bench, runs=10 * bench.runs).rows(
            f"{name}, {LINES:,} lines",
            Command("cat", ["cat", trace], stdout=out),
            *(bench.ours(each, sample.elf, trace, stdout=out) for each in ("annotate", "top")),
        )
