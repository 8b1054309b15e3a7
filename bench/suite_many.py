"""Many small traces in one run, against a run for each; and many parts, against fewer."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, Bench, Command

ELF = ROOT / "examples/snitch/program.elf"
TRACE = ROOT / "examples/snitch/trace.txt"


def list_copies(bench: Bench, original: Path, count: int) -> Path:
    """The list of that many files with the same contents, in the folder "many"."""
    folder = bench.scratch / "many" / f"{original.name}.{count}"
    folder.mkdir(parents=True)
    first = Path(shutil.copy(original, folder / "0"))
    for number in range(1, count):
        os.link(first, folder / str(number))
    listing = folder / "list"
    listing.write_text("".join(f"{folder / str(number)}\n" for number in range(count)))
    return listing


def run(bench: Bench) -> None:
    top: list[str | Path] = [bench.tracegloss, "top", ELF]
    traces = {count: list_copies(bench, TRACE, count) for count in (1000, 10000)}
    bench.compare(
        "top, traces of 2,000 lines",
        Command("1,000 runs", ["xargs", "-d", "\n", "-n1", *top], stdin=traces[1000], slow=True),
        Command("1,000 traces in one run", [*top, "--files-from", traces[1000]]),
        Command("10,000 traces in one run", [*top, "--files-from", traces[10000]], slow=True),
    )
    part, merged = bench.scratch / "part.pprof", bench.scratch / "merged.pprof"
    subprocess.run([bench.tracegloss, "export", ELF, TRACE, "-o", part], check=True)
    merge: list[str | Path] = [bench.tracegloss, "export", "-o", merged, "--files-from"]
    bench.compare(
        "merging pprof files",
        *(
            Command(f"{count:,} parts", [*merge, list_copies(bench, part, count)], makes=merged)
            for count in (1000, 100, 10000)
        ),
    )
    shutil.rmtree(bench.scratch / "many")
    part.unlink()
