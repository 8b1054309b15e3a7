"""dump and info against counting lines, and a list of samples against sort | uniq."""

from pathlib import Path

from harness import MB, ROOT, Bench, Command, skip, unpack

EXAMPLE = ROOT / "examples" / "snitch"


def against_counting(bench: Bench, elf: Path, body: bytes, origin: str) -> None:
    trace = bench.repeat("trace.txt", body, 300 * MB)
    dump: list[str | Path] = [bench.tracegloss, "dump", elf, trace]
    bench.compare(
        f"dump and info, {trace.stat().st_size // MB} MB from {origin}, to /dev/null",
        Command("wc -l", ["wc", "-l", trace]),
        Command("tracegloss info", [bench.tracegloss, "info", trace]),
        Command("tracegloss dump", dump),
        Command("tracegloss dump -f csv", [*dump, "-fcsv"]),
        Command("tracegloss dump -f jsonl", [*dump, "-fjsonl"]),
    )


def against_sorting(bench: Bench, text: bytes) -> None:
    addresses = b"".join(
        line.split()[3] + b"\n" for line in text.splitlines() if b" 0x" in line[:48]
    )
    samples = bench.repeat("samples.txt", addresses, 100 * MB)
    top: list[str | Path] = [bench.tracegloss, "top", EXAMPLE / "program.elf", samples]
    bench.compare(
        f"counting {samples.stat().st_size // MB} MB of sampled addresses",
        Command("tracegloss top", [*top, "--trace-format=samples"]),
        Command(
            "sort | uniq -c",
            ["sh", "-c", "sort | uniq -c"],
            stdin=samples,
            env={"LC_ALL": "C"},
            slow=True,
        ),
    )


def run(bench: Bench) -> None:
    snitch = (EXAMPLE / "trace.txt").read_bytes().split(b"\n\n")[0] + b"\n"
    against_counting(bench, EXAMPLE / "program.elf", snitch, "Snitch")
    if bench.corpus:
        spike = unpack(bench.corpus / "spike" / "demo-rv32.both.log.zst")
        against_counting(bench, bench.corpus / "programs/demo/demo-rv32.elf", spike, "Spike")
    else:
        skip("dump on Spike's log", "no TRACEGLOSS_CORPUS")
    against_sorting(bench, snitch)
