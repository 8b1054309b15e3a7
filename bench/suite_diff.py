"""diff of two equal logs, against counting the lines of both."""

import shutil
from pathlib import Path

from harness import Bench, Command
from traces import samples


def run(bench: Bench) -> None:
    for name, sample in samples(bench, ["spike", "ibex"]):
        # Without Spike's idle loop, whose short lines have nothing to compare.
        lines = sample.body.splitlines(keepends=True)
        body = b"".join(line for line in lines[1:] if b"800000b2 " not in line)
        a = bench.repeat("a.log", body, bench.size, head=lines[0])
        b = Path(shutil.copy(a, bench.scratch / "b.log"))
        bench.rows(
            f"{name}, twice",
            Command("wc", ["wc", "-l", a, b]),
            *(bench.ours(command, a, b, sample.elf) for command in ("diff", "diff --pc-only")),
        )
