"""top and calls, against counting the lines and against Arm's tarmac-profile."""

from pathlib import Path

from harness import MB, ROOT, Bench, Command, skip, unpack

FROM_THE_CORPUS = [
    ("Snitch", "snitch/medium/gcc.elf", "snitch/medium/gcc.txt.zst"),
    ("Spike", "programs/demo/demo-rv32.elf", "spike/demo-rv32.both.log.zst"),
    ("Ibex", "programs/demo/demo-rv32.elf", "ibex/demo-rv32.ibex.log.zst"),
]


def against_counting(bench: Bench, name: str, elf: Path, text: bytes) -> None:
    # Without Snitch's trailer. Each repeat looks like a reset of the processor.
    trace = bench.repeat("trace", text.split(b"\n\n")[0].rstrip(b"\n") + b"\n", 300 * MB)
    bench.compare(
        f"top and calls, {trace.stat().st_size // MB} MB of {name}",
        Command("wc -l", ["wc", "-l", trace]),
        Command("tracegloss top", [bench.tracegloss, "top", elf, trace]),
        Command("tracegloss top -j 1", [bench.tracegloss, "top", "-j1", elf, trace]),
        Command("tracegloss calls", [bench.tracegloss, "calls", elf, trace]),
    )
    trace.unlink()


def against_tarmac_profile(bench: Bench, peer: Path, corpus: Path) -> None:
    elf = corpus / "programs/demo/demo-cm3.elf"
    trace = bench.repeat("tarmac", unpack(corpus / "tarmac/demo-cm3.tarmac.zst"), 60 * MB)
    index = bench.scratch / "tarmac.index"
    bench.compare(
        f"top, {trace.stat().st_size // MB} MB of Tarmac",
        Command("tracegloss top", [bench.tracegloss, "top", elf, trace]),
        Command("tarmac-profile", [peer, f"--image={elf}", trace], makes=index, slow=True),
    )
    trace.unlink()


def run(bench: Bench) -> None:
    if bench.corpus:
        for name, elf, trace in FROM_THE_CORPUS:
            against_counting(bench, name, bench.corpus / elf, unpack(bench.corpus / trace))
    else:
        example, data = ROOT / "examples/snitch", ROOT / "tests/data/mem"
        against_counting(bench, "Snitch", example / "program.elf", unpack(example / "trace.txt"))
        commits = unpack(data / "demo-rv32.commits.log.zst")
        against_counting(bench, "Spike", data / "demo-rv32.elf", commits)
        skip("top on Ibex", "TRACEGLOSS_CORPUS is not set")
    peer = bench.peers.get("tarmac-profile")
    if peer and bench.corpus:
        against_tarmac_profile(bench, peer, bench.corpus)
    else:
        skip("tarmac-profile", "it needs --peer tarmac-profile=PATH and TRACEGLOSS_CORPUS")
