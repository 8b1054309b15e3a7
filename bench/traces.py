"""The benchmark's inputs: a real trace of each format, repeated until it is large."""

from __future__ import annotations

import lzma
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Bench, skip

EXAMPLES = ROOT / "examples"
RV32, CM3 = "programs/demo/demo-rv32.elf", "programs/demo/demo-cm3.elf"
THE_THREE = "snitch", "spike", "ibex"

# A program and its trace, for each format: those of the corpus, and the project's own.
IN_THE_CORPUS = {
    "snitch": ("snitch/medium/gcc.elf", "snitch/medium/gcc.txt.zst"),
    "spike": (RV32, "spike/demo-rv32.both.log.zst"),
    "ibex": (RV32, "ibex/demo-rv32.ibex.log.zst"),
    "snitch-dasm": ("snitch/medium/gcc.elf", "snitch/medium/gcc.dasm.zst"),
    "banshee": ("snitch/small/gcc.elf", "snitch/variants/banshee.txt"),
    "cva6": (RV32, "cva6/demo-rv32.cva6.log.zst"),
    "rocket": (RV32, "rocket/demo-rv32.rocket.out.zst"),
    "qemu": (RV32, "qemu/demo-rv32.q7-step.log.zst"),
    "execlog": (RV32, "qemu/demo-rv32.q10-execlog.log.zst"),
    "tarmac": (CM3, "tarmac/demo-cm3.tarmac.zst"),
    "gem5": (RV32, "gem5/demo-rv32.gem5.out.zst"),
    "lackey": ("programs/demo/demo-x86_64.elf", "lackey/demo-x86_64.lackey.log.zst"),
    "fail": ("fail/crcsort32.elf", "fail/crcsort32.plain.pb"),
    "cyg": ("cyg/calls.elf", "cyg/fib16.log.zst"),
    "pc-sp": ("call-stacks/O2.elf", "call-stacks/O2.pcsp.zst"),
    "pcsamples": ("drsamples/busy.elf", "drsamples/busy.pcsamples.html"),
    "dr-profile": ("drsamples/busy.elf", "drsamples/basic.profile"),
}
IN_THE_EXAMPLES = {
    "snitch": ("snitch/program.elf", "snitch/trace.txt"),
    "spike": ("demo/demo.elf", "demo/spike.log.zst"),
    "ibex": ("demo/demo.elf", "demo/ibex.log.xz"),
}
# A line of each bare list, from an address in Ibex's log.
LISTS = {"pcs": b"%b\n", "samples": b"%b\n", "addr-count": b"%b 12\n", "count-addr": b"12 %b\n"}
FORMATS = [*IN_THE_CORPUS, *LISTS]


@dataclass
class Sample:
    elf: Path
    body: bytes  # what can be repeated; each repeat looks like a reset of the processor


@dataclass
class Trace:
    elf: Path
    path: Path


def unpack(path: Path) -> bytes:
    """The contents of a file that may be compressed with zstd or xz."""
    if path.suffix == ".xz":
        return lzma.decompress(path.read_bytes())
    return subprocess.run(["zstd", "-dcf", path], check=True, capture_output=True).stdout


def sample(bench: Bench, name: str) -> Sample | None:
    """None for a format of which only the corpus has a trace, if that is not there."""
    if name in LISTS:
        pcs = re.findall(rb"\d\t(8\w{7})\t", unpack(EXAMPLES / "demo/ibex.log.xz"))
        return Sample(EXAMPLES / "demo/demo.elf", b"".join(LISTS[name] % pc for pc in pcs))
    folder, files = (bench.corpus, IN_THE_CORPUS) if bench.corpus else (EXAMPLES, IN_THE_EXAMPLES)
    if name not in files:
        return None
    elf, trace = files[name]
    body = unpack(folder / trace)
    if name == "snitch":  # without the metrics that follow the trace
        body = body.split(b"\n\n")[0].rstrip(b"\n") + b"\n"
    elif name == "cyg":  # without the exit from main, whose entry it lacks
        body = b"".join(body.splitlines(keepends=True)[:-1])
    return Sample(folder / elf, body)


def samples(bench: Bench, names: Sequence[str]) -> Iterator[tuple[str, Sample]]:
    for name in names:
        if found := sample(bench, name):
            yield name, found
        else:
            skip(name, "TRACEGLOSS_CORPUS is not set")


def large_traces(bench: Bench, names: Sequence[str]) -> Iterator[tuple[str, Trace]]:
    """One at a time, so that the disk need only hold that."""
    for name, found in samples(bench, names):
        path = bench.repeat("trace", found.body, bench.size // (1 if name in THE_THREE else 3))
        yield name, Trace(found.elf, path)
        path.unlink()
