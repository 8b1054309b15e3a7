"""top on ETMv4, against OpenCSD's own lister. The run is a real one, which this encodes."""

import shutil
from pathlib import Path

import real_runs
from etm_writer import Etm4Writer, read_code
from harness import Bench, Command, skip
from real_runs import Workload

WORKLOADS = [
    Workload("walk-a64", "aarch64", "aarch64-linux-gnu-gcc -O2 -g -static -nostdlib", "walk.c"),
    Workload(
        "formulas-a64",
        "aarch64",
        "aarch64-linux-gnu-g++ -O2 -g -static",
        "formulas.cpp",
        [real_runs.ENDLESS],
    ),
]

# The lister reads only snapshot folders.
SNAPSHOT = {
    "snapshot.ini": "[snapshot]\nversion=1.0\n[device_list]\ndevice0=cpu.ini\ndevice1=etm.ini\n"
    "[trace]\nmetadata=trace.ini\n",
    "cpu.ini": "[device]\nname=cpu\nclass=core\ntype=Cortex-A53\n[regs]\nPC(size:64)=0\n"
    "[dump]\nfile=code.bin\naddress=0x400000\n",
    "etm.ini": "[device]\nname=etm\nclass=trace_source\ntype=ETM4\n[regs]\nTRCCONFIGR=1\n"
    "TRCTRACEIDR=0x10\nTRCIDR0=0x28000ea1\nTRCIDR1=0x4100f403\nTRCIDR2=0x488\nTRCIDR8=0\n",
    "trace.ini": "[trace_buffers]\nbuffers=buffer\n"
    "[buffer]\nname=buffer\nfile=trace.bin\nformat=source_data\n"
    "[source_buffers]\netm=buffer\n[core_trace_sources]\ncpu=etm\n",
}


def encode(elf: Path, log: Path) -> bytes:
    """Only the last instruction of one of QEMU's blocks can be a branch."""
    code, writer = read_code(elf), Etm4Writer(is_thumb=False, period=4096)
    last_of: dict[int, int] = {}
    listed = previous = None
    with log.open("rb") as lines:
        for line in lines:
            if line.startswith(b"Trace"):
                pc = int(line.split(b"/", 2)[1], 16)
                if listed:
                    last_of[pc], listed = listed, None
                if previous:
                    writer.step(code[previous], pc)
                else:
                    writer.sync(pc, turns_on=True)
                previous = last_of[pc]
            elif line.startswith(b"0x"):
                listed = int(line.partition(b":")[0], 16)
    return writer.flush()


def run(bench: Bench) -> None:
    for tool in "trc_pkt_lister", "llvm-objdump":
        if not shutil.which(tool):
            skip("etm", f"{tool} is not installed")
            return
    for workload in WORKLOADS:
        if not (elf := real_runs.build(workload, bench.scratch)):
            continue
        log, folder = bench.scratch / "run.log", bench.scratch / workload.name
        real_runs.record(workload, elf, log, bench.size)
        folder.mkdir()
        (folder / "trace.bin").write_bytes(encode(elf, log))
        log.unlink()
        shutil.copy(elf, folder / "code.bin")  # a static program is mapped from its first byte
        for name, text in SNAPSHOT.items():
            (folder / name).write_text(text)
        words: list[str | Path] = ["trc_pkt_lister", "-ss_dir", folder, "-decode", "-logstdout"]
        peer = Command("trc_pkt_lister -decode", words, cwd=folder, slow=True)
        ours = bench.ours("top", elf, folder / "trace.bin", peer=peer)
        bench.rows(f"etm, {workload.name}", None, ours)
