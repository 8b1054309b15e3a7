"""top on the waveforms of a simulated core, and on a log that a pattern describes."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from pathlib import Path

from harness import MB, Bench, Command, figure, skip
from real_runs import ALL, FREESTANDING, WORKLOADS, build, record, to_spikes_layout

SPIKES_LINE = "core {hart:d}: {pc} ({opcode}) {*}"


def build_program(folder: Path) -> Path:
    elf = folder / "program.elf"
    compiler = [*FREESTANDING.split(), "-march=rv32im", "-mabi=ilp32", "-O2"]
    subprocess.run([*compiler, WORKLOADS / "walk.c", "-o", elf], check=True)
    image = folder / "program.hex"
    subprocess.run(["riscv64-unknown-elf-objcopy", "-O", "verilog", elf, image], check=True)
    return elf


def simulate(elf: Path, size: int, *defines: str) -> Path:
    """The first `size` bytes of the VCD of an endless run on bench/workloads/core.v."""
    folder = elf.parent
    options = ["--binary", "--trace", "-j", "0", "-Wno-fatal", "-Wno-lint", "--top-module", "core"]
    verilator: list[str | Path] = ["verilator", *options, *defines, WORKLOADS / "core.v"]
    subprocess.run(verilator, cwd=folder, check=True, capture_output=True)
    entry = int.from_bytes(elf.read_bytes()[24:28], "little")
    vcd = folder / "run.vcd"
    vcd.write_bytes(b"")
    with subprocess.Popen([folder / "obj_dir/Vcore", f"+entry={entry:x}"], cwd=folder) as core:
        while core.poll() is None and vcd.stat().st_size < size:
            time.sleep(0.02)
        core.kill()
    shutil.rmtree(folder / "obj_dir")
    with vcd.open("r+b") as file:
        start = file.seek(max(size - MB, 0))
        file.truncate(start + file.read(MB).rindex(b"\n#") + 1)
        os.fsync(file.fileno())
    return vcd


def measure_waveforms(bench: Bench) -> None:
    for tool in "verilator", "vcd2fst", FREESTANDING.split()[0]:
        if not shutil.which(tool):
            skip("waveforms", f"{tool} is not installed")
            return
    elf, fst = build_program(bench.scratch), bench.scratch / "run.fst"
    vcd = simulate(elf, bench.size)
    subprocess.run(["vcd2fst", vcd, fst], check=True, capture_output=True)
    count_lines = Command("wc", ["wc", "-l", vcd])
    bench.rows("vcd, the whole design", count_lines, bench.ours("top", elf, vcd))
    peer = Command("fst2vcd", ["fst2vcd", fst])
    bench.rows("fst, the whole design", None, bench.ours("top", elf, fst, peer=peer))
    simulate(elf, bench.size, "-DPORT_ONLY")
    bench.rows("vcd, RVFI alone", count_lines, bench.ours("top", elf, vcd))
    vcd.unlink()


def measure_lines(bench: Bench) -> None:
    workload = next(each for each in ALL if each.name == "formulas-rv")
    if not (elf := build(workload, bench.scratch)):
        return
    qemu_log, log = bench.scratch / "log", bench.scratch / "spike.log"
    record(workload, elf, qemu_log, bench.size)
    to_spikes_layout(qemu_log, log, bench.size)
    built_in, described = bench.measure(
        bench.ours("top", elf, log),
        bench.ours("top", elf, log, f"--trace-option=pattern={SPIKES_LINE}"),
    )
    against = f"{figure(described.seconds / built_in.seconds)} `top` with the format `spike`"
    bench.print_row("top", f"{workload.name}, lines", described, against)


def run(bench: Bench) -> None:
    measure_waveforms(bench)
    measure_lines(bench)
