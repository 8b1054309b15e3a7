"""replay: indexing against counting the lines, and moving about against indexing."""

import statistics
import time
from pathlib import Path

from gdb_remote import Remote
from harness import MB, ROOT, Bench, Command, unpack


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


def measure(bench: Bench, name: str, elf: Path, text: bytes, store: str) -> None:
    """`store` is a line that stores to 0x90000000, which only it does."""
    body = text.split(b"\n\n")[0].rstrip(b"\n") + b"\n"  # without Snitch's trailer
    trace = bench.repeat("trace", body, 300 * MB, head=store.encode())
    command: list[str | Path] = [bench.tracegloss, "replay", elf, trace]
    _, indexing = bench.compare(
        f"replay, {trace.stat().st_size // MB} MB of {name}",
        Command("wc -l", ["wc", "-l", trace]),
        Command("tracegloss replay, indexing", command),
    )
    remote = Remote(*command)
    size = index_size(remote)
    print(f"  {'index':<44}{size / MB:>11.1f} MB{size / trace.stat().st_size:>10.2f} x the trace")
    for label, seconds in time_moves(remote, 0x90000000, bench.runs).items():
        share = seconds / indexing.seconds
        print(f"  {label:<44}{seconds * 1000:>11.1f} ms{share:>10.4f} x the indexing")
    remote.close()
    trace.unlink()


def run(bench: Bench) -> None:
    data, example = ROOT / "tests/data/mem", ROOT / "examples/snitch"
    store = "core   0: 3 0x00000ffc (0x00a5a023) mem 0x90000000 0x00000001\n"
    commits = unpack(data / "demo-rv32.commits.log.zst")
    measure(bench, "Spike", data / "demo-rv32.elf", commits, store)
    store = "1000 1 M 0x00000ffc sw a0, 0(a1) #; a1 = 0x90000000, 1 ~~> Word[0x90000000]\n"
    measure(bench, "Snitch", example / "program.elf", unpack(example / "trace.txt"), store)
