"""annotate, against copying the file and against annotate.py."""

from pathlib import Path

from harness import Bench, Command, skip
from traces import THE_THREE, large_traces, samples


def against_original(bench: Bench, script: Path) -> None:
    out = bench.scratch / "out"
    for name, sample in samples(bench, ["snitch"]):
        trace = bench.repeat("trace", sample.body, len(sample.body))
        files: list[str | Path] = ["-q", sample.elf, trace, "-o", out]
        words: list[str | Path] = ["/usr/bin/python3", script, *files]
        peer = Command("annotate.py", words, cwd=sample.elf.parent, makes=out, slow=True)
        bench.rows(
            f"{name}, one run",
            Command("cat", ["cat", trace], stdout=out),
            *(
                bench.ours(command, *files, cwd=sample.elf.parent, makes=out, peer=peer)
                for command in ("annotate", "compat annotate.py")
            ),
        )


def run(bench: Bench) -> None:
    out = bench.scratch / "out"
    for name, trace in large_traces(bench, THE_THREE):
        options = ["", " -j 1", " --keep-time", " --diff"] if name == "snitch" else [""]
        bench.rows(
            name,
            Command("cat", ["cat", trace.path], stdout=out),
            *(bench.ours(f"annotate{each}", trace.elf, trace.path, stdout=out) for each in options),
        )
    if script := bench.original("annotate.py"):
        against_original(bench, script)
    else:
        skip("annotate.py", "TRACEGLOSS_CORPUS does not lead to it")
