"""annotate, against copying the file and against annotate.py."""

from pathlib import Path

from harness import MB, ROOT, Bench, Command, skip, unpack


def against_copying(bench: Bench, elf: Path, text: bytes, origin: str) -> None:
    body = text.split(b"\n\n")[0] + b"\n"
    out = bench.scratch / "out"
    annotate: list[str | Path] = [bench.tracegloss, "annotate", elf]
    trace = bench.repeat("trace.txt", body, 300 * MB)
    bench.compare(
        f"annotate, {trace.stat().st_size // MB} MB from {origin}, to a file",
        Command("cat in > out", ["cat", trace], stdout=out),
        Command("tracegloss annotate", [*annotate, trace], stdout=out),
        Command("tracegloss annotate -j 1", [*annotate, "-j1", trace], stdout=out),
        Command("tracegloss annotate --keep-time", [*annotate, "--keep-time", trace], stdout=out),
        Command("tracegloss annotate --diff", [*annotate, "--diff", trace], stdout=out),
    )
    trace = bench.repeat("trace.txt", body, 3000 * MB)
    bench.compare(
        f"annotate, 3 GB from {origin}, output discarded",
        Command("wc -l", ["wc", "-l", trace], slow=True),
        Command("tracegloss annotate", [*annotate, trace], slow=True),
    )
    trace.unlink()


def against_original(bench: Bench, script: Path, elf: Path, text: bytes) -> None:
    trace = bench.repeat("trace.txt", text, len(text))
    out = bench.scratch / "out"
    arguments: list[str | Path] = ["-q", elf, trace, "-o", out]

    def command(label: str, *program: str | Path, slow: bool = False) -> Command:
        return Command(label, [*program, *arguments], cwd=elf.parent, makes=out, slow=slow)

    bench.compare(
        f"annotate, {len(text) / MB:.1f} MB",
        command("tracegloss annotate", bench.tracegloss, "annotate"),
        command("tracegloss compat annotate.py", bench.tracegloss, "compat", "annotate.py"),
        command("annotate.py", "/usr/bin/python3", script, slow=True),
    )


def run(bench: Bench) -> None:
    script = bench.original("annotate.py")
    if bench.corpus and script:
        elf = bench.corpus / "snitch/medium/gcc.elf"
        text = unpack(bench.corpus / "snitch/medium/gcc.txt.zst")
        against_copying(bench, elf, text, "the corpus")
        against_original(bench, script, elf, text)
    else:
        example = ROOT / "examples/snitch"
        text = (example / "trace.txt").read_bytes()
        against_copying(bench, example / "program.elf", text, "the example")
        skip("annotate.py", "TRACEGLOSS_CORPUS does not lead to it")
