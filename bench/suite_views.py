"""The other commands that read a whole trace, against counting its lines."""

from harness import Bench, Command
from traces import large_traces

EXPORTS = "folded", "svg", "pprof", "callgrind", "lcov", "perfetto", "chrome"
VIEWS = [
    "calls",
    "calls --edges",
    *(f"export -f {form}" for form in EXPORTS),
    "report",
    "info",
    "mem",
    "dump",
    "dump -f csv",
    "dump -f jsonl",
]


def run(bench: Bench) -> None:
    for name, trace in large_traces(bench, ["spike"]):
        bench.rows(
            name,
            Command("wc", ["wc", "-l", trace.path]),
            *(bench.ours(view, trace.elf, trace.path, "-o-") for view in VIEWS),
        )
