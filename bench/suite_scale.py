"""Ten times the PCs, stacks or harts; 30 GB through a pipe; more than 2^32 instructions."""

import json
import os
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import MB, ROOT, Bench, Command

EXAMPLE = ROOT / "examples" / "snitch"
FORMS = "folded", "svg", "pprof", "callgrind", "perfetto", "chrome", "lcov"
VIEWS = [
    ["annotate"],
    ["top"],
    ["top", "--by=line"],
    ["calls"],
    ["calls", "--edges"],
    *(["export", f"-f{form}"] for form in FORMS),
    ["report", "-o-"],
]
START = 0x10000
PADDING = 7  # instructions in each function, beside its calls and its return

# Each function and those that it calls, in turn. The first is the entry.
Graph = dict[str, list[str]]


def many_functions(count: int) -> Graph:
    names = [f"f{number}" for number in range(count)]
    return {"_start": names} | {name: [] for name in names}


def many_stacks(width: int) -> Graph:
    """Three levels of `width` functions, each of which calls all those of the next."""
    levels: list[list[str]] = [
        ["_start"],
        *([f"{level}{n}" for n in range(width)] for level in "abc"),
        [],
    ]
    return {name: callees for names, callees in zip(levels, levels[1:]) for name in names}


def assemble(graph: Graph, elf: Path) -> bytes:
    """Makes an RV32 program with a line for each instruction, and returns its code."""
    lines = [".globl _start\n.option norelax\n"]
    for name, callees in graph.items():
        calls = "".join(f"call {callee}\n" for callee in callees)
        body = "nop\n" * PADDING + calls + "ret\n"
        lines.append(f".type {name}, @function\n{name}:\n{body}.size {name}, . - {name}\n")
    source = elf.with_suffix(".s")
    source.write_text("".join(lines))
    flags = "--target=riscv32 -march=rv32i -g -nostdlib -static -fuse-ld=lld".split()
    subprocess.run(["clang", *flags, f"-Wl,-Ttext={START:#x}", source, "-o", elf], check=True)
    return subprocess.check_output(["llvm-objcopy", "-Obinary", "-j.text", elf, "-"])


def execute(graph: Graph) -> Iterator[int]:
    """The position of each instruction that runs. A call is two."""
    starts, end = {}, 0
    for name, callees in graph.items():
        starts[name] = end
        end += PADDING + 2 * len(callees) + 1

    def call(name: str) -> Iterator[int]:
        at = starts[name] + PADDING
        yield from range(starts[name], at)
        for callee in graph[name]:
            yield from (at, at + 1)
            yield from call(callee)
            at += 2
        yield at

    return call("_start")


def make_run(stem: Path, graph: Graph, harts: int = 1) -> list[Path]:
    """A program, and Spike's log of harts that run it in step."""
    elf, trace = stem.with_suffix(".elf"), stem.with_suffix(".log")
    opcodes = struct.iter_unpack("<I", assemble(graph, elf))
    ends = [f": 0x{START + 4 * at:08x} (0x{word:08x}) op\n" for at, (word,) in enumerate(opcodes)]
    cores = [f"core {hart:3}" for hart in range(harts)]
    with trace.open("w") as file:
        file.writelines(core + ends[at] for at in execute(graph) for core in cores)
    return [elf, trace]


def ten_times(bench: Bench, what: str, make: Callable[[Path, bool], list[Path]]) -> None:
    small, large = make(bench.scratch / "small", False), make(bench.scratch / "large", True)
    for view in VIEWS:
        bench.compare(
            f"{' '.join(view)}: {what}",
            Command("once", [bench.tracegloss, *view, *small]),
            Command("ten times", [bench.tracegloss, *view, *large]),
        )


def feed(bench: Bench, words: list[str | Path], block: bytes, times: int, output: Path) -> None:
    """Pipes a block to the program over and over, and prints its time and its peak memory."""
    report = bench.scratch / "peak-memory"
    command: list[str | Path] = ["time", "-f", "%M", "-o", report, bench.tracegloss, *words, "-"]
    start = time.perf_counter()
    with (
        output.open("wb") as sink,
        subprocess.Popen([*command, "-q"], stdin=subprocess.PIPE, stdout=sink) as process,
    ):
        assert process.stdin
        for _ in range(times):
            process.stdin.write(block)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    label = f"{len(block) * times // MB:,} MB"
    seconds, peak_mb = time.perf_counter() - start, int(report.read_text()) * 1024 / MB
    print(f"  {label:<44}{seconds:>12.1f} s{peak_mb:>20.1f} MB", flush=True)


def long_pipe(bench: Bench) -> None:
    # Without Snitch's trailer. Each repeat looks like a reset of the processor.
    block = (EXAMPLE / "trace.txt").read_bytes().split(b"\n\n")[0] + b"\n"
    for view in ["top"], ["annotate"], ["export", "-fpprof"]:
        print(f"\n{' '.join(view)}: Snitch through a pipe")
        for size in 300 * MB, 30_000 * MB:
            times = size // len(block) + 1
            feed(bench, [*view, EXAMPLE / "program.elf"], block, times, Path(os.devnull))


def beyond_32_bits(bench: Bench) -> None:
    """One instruction that jumps to itself, in the shortest lines that there are."""
    lines = 1 << 19
    times = (1 << 32) // lines + 1
    result = bench.scratch / "top.json"
    print(f"\ntop: {lines * times:,} instructions at one address")
    feed(bench, ["top", "--trace-format=pcs", "-fjson"], b"4\n" * lines, times, result)
    counted = json.loads(result.read_text())
    if not counted["total"] == counted["rows"][0]["self"] == lines * times:
        raise AssertionError(f"wrong counts: {counted}")
    print("  the counts are right")


def run(bench: Bench) -> None:
    ten_times(
        bench,
        "50,000 PCs",
        lambda stem, is_large: make_run(stem, many_functions(50_000 if is_large else 5_000)),
    )
    ten_times(
        bench,
        "30,000 stacks",
        lambda stem, is_large: make_run(stem, many_stacks(67 if is_large else 31)),
    )
    ten_times(
        bench,
        "1,000 harts",
        lambda stem, is_large: make_run(stem, many_functions(20), 10_000 if is_large else 1_000),
    )
    long_pipe(bench)
    beyond_32_bits(bench)
