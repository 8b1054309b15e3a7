"""Each export, against top on the same trace."""

from harness import MB, ROOT, Bench, Command, unpack

FORMS = ["folded", "svg", "pprof", "callgrind", "lcov", "perfetto", "chrome"]


def run(bench: Bench) -> None:
    if bench.corpus:
        elf, text = (bench.corpus / "snitch/medium" / name for name in ("gcc.elf", "gcc.txt.zst"))
    else:
        elf, text = (ROOT / "examples/snitch" / name for name in ("program.elf", "trace.txt"))
    body = unpack(text).split(b"\n\n")[0].rstrip(b"\n") + b"\n"  # without Snitch's trailer
    trace, result = bench.repeat("trace", body, 300 * MB), bench.scratch / "exported"
    export = bench.tracegloss, "export", elf, trace, "-o", result
    bench.compare(
        f"export, {trace.stat().st_size // MB} MB of Snitch",
        Command("tracegloss top", [bench.tracegloss, "top", elf, trace]),
        *(Command(f"export -f {form}", [*export, "-f", form], makes=result) for form in FORMS),
    )
    trace.unlink()
