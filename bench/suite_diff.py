"""diff of two equal logs against counting the lines of both."""

import shutil
from pathlib import Path

from harness import MB, ROOT, Bench, Command, skip, unpack

DEMO = ROOT / "tests" / "data" / "mem"


def against_counting(bench: Bench, origin: str, log: Path) -> None:
    # Without Spike's idle loop, whose short lines have nothing to compare.
    lines = unpack(log).splitlines(keepends=True)
    body = b"".join(line for line in lines[1:] if b"800000b2 " not in line)
    a = bench.repeat("a.log", body, 300 * MB, head=lines[0])
    b = Path(shutil.copy(a, bench.scratch / "b.log"))
    diff: list[str | Path] = [bench.tracegloss, "diff", a, b, DEMO / "demo-rv32.elf"]
    bench.compare(
        f"diff, twice {a.stat().st_size // MB} MB from {origin}",
        Command("wc -l", ["wc", "-l", a, b]),
        Command("tracegloss diff", diff),
        Command("tracegloss diff --pc-only", [*diff, "--pc-only"]),
        Command("cmp", ["cmp", a, b]),
    )
    a.unlink()
    b.unlink()


def run(bench: Bench) -> None:
    against_counting(bench, "Spike --log-commits", DEMO / "demo-rv32.commits.log.zst")
    if not bench.corpus:
        skip("diff on other logs", "no TRACEGLOSS_CORPUS")
        return
    against_counting(bench, "Spike -l --log-commits", bench.corpus / "spike/demo-rv32.both.log.zst")
    against_counting(bench, "Ibex", bench.corpus / "ibex/demo-rv32.ibex.log.zst")
