"""replay: indexing against counting the lines, and moving about against indexing."""

import statistics
import sys
import time
from pathlib import Path

from gdb_remote import Remote
from harness import Bench, Command
from traces import samples

# For each format, the one line that stores to 0x90000000.
FIRST_STORES = {
    "spike": b"core   0: 3 0x00000ffc (0x00a5a023) mem 0x90000000 0x00000001\n",
    "snitch": b"1000 1 M 0x00000ffc sw a0, 0(a1) #; a1 = 0x90000000, 1 ~~> Word[0x90000000]\n",
}


def index_size(remote: Remote) -> int:
    files = Path(f"/proc/{remote.process.pid}/fd").iterdir()
    return next(file.stat().st_size for file in files if str(file.readlink()).endswith("(deleted)"))


def time_moves(remote: Remote, address: int, runs: int) -> dict[str, float]:
    """Median seconds for each move and a look at the registers, from the end of the run."""
    remote.ask("c")
    count = int(remote.monitor("when").split("insn:")[1].split(",")[0])
    moves = {
        "monitor goto, to the middle": ["qRcmd," + f"goto insn:{count // 2}".encode().hex()],
        "reverse-continue to the first store": [f"Z2,{address:x},4", "bc", f"z2,{address:x},4"],
    }
    medians = {}
    for label, requests in moves.items():
        times = []
        for _ in range(runs):
            remote.ask("c")
            start = time.perf_counter()
            replies = [remote.ask(request) for request in [*requests, "g"]]
            times.append(time.perf_counter() - start)
            if "E01" in replies or any("replaylog" in reply for reply in replies):
                raise RuntimeError(f"{label}: {replies}")
        medians[label] = statistics.median(times)
    return medians


def run(bench: Bench) -> None:
    for name, sample in samples(bench, list(FIRST_STORES)):
        trace = bench.repeat("trace", sample.body, bench.size, head=FIRST_STORES[name])
        indexing = bench.ours("replay", sample.elf, trace)
        bench.rows(name, Command("wc", ["wc", "-l", trace]), indexing)
        remote = Remote(*indexing.words)
        notes = [f"the index is {index_size(remote) / trace.stat().st_size:.0%} of the trace"]
        for label, seconds in time_moves(remote, 0x90000000, bench.runs).items():
            notes.append(f"{label}: {seconds * 1000:.1f} ms")
        remote.close()
        print(*notes, sep="; ", file=sys.stderr)
