"""`top` on N-Trace and E-Trace, encoded from real runs, against N-Trace's reference decoder."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from chip_encoders import ETrace, Kind, NTrace, Step, step_of
from harness import Bench, Command, skip
from real_runs import ALL, build, record


def steps_in(log: Path) -> Iterator[Step]:
    """The run in QEMU's log. Only a block's last instruction can branch, so it has two steps."""
    blocks: dict[bytes, list[Step]] = {}
    listed: list[Step] = []
    with log.open("rb") as lines:
        for line in lines:
            if line.startswith(b"Trace"):
                pc = line.split(b"/", 2)[1]
                if listed:
                    first, last = listed[0], listed[-1]
                    body = [Step(first.pc, last.pc - first.pc, Kind.PLAIN)] if listed[1:] else []
                    blocks[pc], listed = [*body, last], []
                yield from blocks[pc]
            elif line.startswith(b"0x"):
                address, opcode, _ = line.split(None, 2)
                listed.append(step_of(int(address[:-1], 16), int(opcode, 16), 64))


def reference_decoder(bench: Bench, elf: Path, capture: Path) -> list[Command]:
    """It reads a table that is made from the disassembly beforehand, and only lists the PCs."""
    decoder = bench.peers.get("NexRv")
    if not decoder or not bench.runs_slow_peers:
        skip("NexRv", "it needs --peer NexRv=PROGRAM, and no --quick")
        return []
    listing, table = bench.scratch / "listing", bench.scratch / "table"
    disassembly = subprocess.check_output(["riscv64-unknown-elf-objdump", "-d", elf])
    listing.write_bytes(disassembly.replace(b"\tecall", b"\tnop"))  # the run has no kernel
    subprocess.check_output([decoder, "-conv", "-objd", listing, "-pcinfo", table])
    words: list[str | Path] = ["-deco", capture, "-pcinfo", table, "-pcout", "/dev/null", "-none"]
    return [Command("NexRv -deco, N-Trace", [decoder, *words], slow=True)]


def run(bench: Bench) -> None:
    log = bench.scratch / "qemu.log"
    for workload in ALL:
        if workload.machine != "riscv64" or not (elf := build(workload, bench.scratch)):
            continue
        record(workload, elf, log, bench.size)
        steps = list(steps_in(log))
        while steps[-2].kind is Kind.PLAIN:  # E-Trace must end at a single instruction
            steps.pop()
        captures, counts = [], set()
        streams = {"N-Trace": NTrace().encode(steps), "E-Trace": ETrace(64).encode(steps)}
        for name, stream in streams.items():
            captures.append(bench.scratch / name)
            captures[-1].write_bytes(b"".join(stream))
            info: list[str | Path] = [bench.tracegloss, "info", "-f", "json", elf, captures[-1]]
            facts = json.loads(subprocess.check_output(info))
            counts.add((facts["instructions"], facts["gaps"]))
        [(instructions, gaps)] = counts
        assert gaps == 0
        commands = [Command(f"top, {c.name}", [bench.tracegloss, "top", elf, c]) for c in captures]
        title = f"{workload.name}: {instructions:,} instructions"
        results = bench.compare(title, *commands, *reference_decoder(bench, elf, captures[0]))
        rates = ", ".join(f"{instructions / result.seconds / 1e6:.0f}" for result in results)
        print(f"  million instructions a second, in that order: {rates}", flush=True)
