"""The headline rows: real, unrepeated runs, and the memory for a run a tenth as long."""

import subprocess

from harness import Bench, Command
from real_runs import ALL, build, layouts, record

EXPORTS = "folded", "svg", "pprof", "callgrind", "lcov"
VIEWS = ["top", "calls --edges", "top --by line", "report", *(f"export -f {f}" for f in EXPORTS)]


def run(bench: Bench) -> None:
    for workload in ALL:
        elf = build(workload, bench.scratch)
        for layout in layouts(workload) if elf else []:
            assert elf
            log, source = bench.scratch / "log", f"{workload.name}, {layout}"
            count = Command("wc", ["wc", "-l", log])
            # Debian's Python has no line numbers.
            views = [view for view in VIEWS if workload.compiler or "lcov" not in view]
            record(workload, elf, layout, log, bench.size)
            bench.rows(source, count, *(bench.ours(view, elf, log, "-o-") for view in views))
            copy = bench.scratch / "annotated"
            with copy.open("wb") as output:
                subprocess.run([bench.tracegloss, "annotate", elf, log], stdout=output, check=True)
            bench.rows(
                source,
                Command("cat of the output", ["cat", copy], stdout=bench.scratch / "copy"),
                bench.ours("annotate", elf, log, stdout=bench.scratch / "output"),
            )
            copy.unlink()
            record(workload, elf, layout, log, bench.size // 10)
            bench.rows(
                f"{source}, a tenth", count, *(bench.ours(view, elf, log) for view in VIEWS[:2])
            )
