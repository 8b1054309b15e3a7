"""Traces with a CI time stamp before every line, against the same lines without it."""

from dataclasses import replace

from harness import Bench
from traces import samples

STAMP = b"2025-03-01T12:00:%02d.%07dZ "


def run(bench: Bench) -> None:
    for name, sample in samples(bench, ["spike", "snitch", "ibex", "qemu", "tarmac"]):
        lines = sample.body.splitlines(keepends=True)
        body = b"".join(STAMP % (n % 60, n % 10**7) + line for n, line in enumerate(lines))
        repeats = max(bench.size // len(sample.body), 1)
        clean = bench.repeat("clean", sample.body, repeats * len(sample.body))
        stamped = bench.repeat("stamped", body, repeats * len(body))
        bench.compare(
            f"{name}, with a prefix on every line",
            replace(bench.ours("top", sample.elf, clean), label="clean"),
            replace(bench.ours("top", sample.elf, stamped), label="prefixed"),
        )
