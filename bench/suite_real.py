"""The headline rows: real, unrepeated runs; then what would make the memory grow with the run."""

import subprocess
from dataclasses import replace
from pathlib import Path

from harness import Bench, Command, figure
from real_runs import ALL, ENDLESS_RECURSION, build, keep_head, record, to_spikes_layout

EXPORTS = "folded", "svg", "pprof", "callgrind", "lcov"
TABLES = ["top", "calls --edges"]
VIEWS = [*TABLES, "report", *(f"export -f {form}" for form in EXPORTS)]


def measure_annotate(bench: Bench, source: str, elf: Path, log: Path) -> None:
    copy = bench.scratch / "annotated"
    with copy.open("wb") as output:
        subprocess.run([bench.tracegloss, "annotate", elf, log], stdout=output, check=True)
    cat, annotate = bench.measure(
        Command("cat", ["cat", copy], stdout=bench.scratch / "copy"),
        bench.ours("annotate", elf, log, stdout=bench.scratch / "output"),
    )
    copy.unlink()
    against = f"{figure(annotate.seconds / cat.seconds)} `cat of the output`"
    bench.print_row("annotate", source, annotate, against)


def measure_log(bench: Bench, source: str, elf: Path, log: Path, views: list[str]) -> None:
    """`top` against counting the lines, and the other views against `top`. It shortens the log."""
    commands = [bench.ours(view, elf, log, "-o-") for view in views]
    (top,) = bench.rows(source, Command("wc", ["wc", "-l", log]), commands[0])
    results = [top, *bench.measure(*commands[1:])]
    for view, result in zip(views[1:], results[1:]):
        bench.print_row(view, source, result, f"{figure(result.seconds / top.seconds)} `top`")
    measure_annotate(bench, source, elf, log)
    keep_head(log, bench.size // 10)
    tenths = replace(bench, runs=1).measure(*commands[: len(TABLES)])
    for view, whole, tenth in zip(TABLES, results, tenths):
        growth = f"the whole needs {figure(whole.peak_mb / tenth.peak_mb)} times the memory"
        bench.print_row(view, f"{source}, a tenth", tenth, growth)


def write_scattered_stores(path: Path, count: int, stride: int) -> None:
    """Spike's commit log of a loop that stores a word at a new address in each round."""
    loop = (
        b"core   0: 3 0x80000000 (0x00a5a023) mem 0x%08x 0x00000001\n"
        b"core   0: 3 0x80000004 (0x00c585b3) x11 0x%08x\n"
        b"core   0: 3 0x80000008 (0xff9ff06f)\n"
    )
    with path.open("wb") as file:
        addresses = range(0x10000000, 0x10000000 + count * stride, stride)
        file.writelines(loop % (address, address + stride) for address in addresses)


def measure_growth(bench: Bench, log: Path) -> None:
    if elf := build(ENDLESS_RECURSION, bench.scratch):
        record(ENDLESS_RECURSION, elf, log, bench.size)
        views = "top", "report", "export -f pprof"
        bench.rows("endless recursion", None, *(bench.ours(v, elf, log, "-o-") for v in views))
    write_scattered_stores(log, 1_000_000, 64)
    bench.rows("a million scattered stores", None, bench.ours("faults", log))
    write_scattered_stores(log, 500_000, 4100)
    bench.rows("stores to 500,000 pages", None, bench.ours("mem", log))


def run(bench: Bench) -> None:
    bench = replace(bench, patience=0.6)
    log, spike_log = bench.scratch / "log", bench.scratch / "spike.log"
    for workload in ALL:
        if not (elf := build(workload, bench.scratch)):
            continue
        # Debian's Python has no line numbers.
        views = [view for view in VIEWS if workload.compiler or "lcov" not in view]
        record(workload, elf, log, bench.size)
        is_risc_v = workload.machine == "riscv64"
        if is_risc_v:
            to_spikes_layout(log, spike_log, bench.size)
        measure_log(bench, f"{workload.name}, qemu", elf, log, views)
        if is_risc_v:
            measure_log(bench, f"{workload.name}, spike", elf, spike_log, views)
    measure_growth(bench, log)
