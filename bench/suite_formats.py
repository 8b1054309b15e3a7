"""top on each format, against counting the lines, tarmac-profile and sort | uniq."""

from harness import Bench, Command, skip
from traces import FORMATS, Trace, large_traces


def peer_for(bench: Bench, name: str, trace: Trace) -> Command | None:
    if name == "samples":
        words = ["sh", "-c", "sort | uniq -c"]
        return Command("sort, uniq", words, stdin=trace.path, env={"LC_ALL": "C"}, slow=True)
    if name != "tarmac":
        return None
    if not (program := bench.peers.get("tarmac-profile")):
        skip("tarmac-profile", "give --peer tarmac-profile=PROGRAM")
        return None
    return Command(
        "tarmac-profile",
        [program, f"--image={trace.elf}", trace.path],
        makes=trace.path.with_suffix(".index"),
        slow=True,
    )


def run(bench: Bench) -> None:
    for name, trace in large_traces(bench, FORMATS):
        files = trace.elf, trace.path, f"--trace-format={name}"
        bench.rows(
            name,
            Command("wc", ["wc", "-l", trace.path]),
            bench.ours("top", *files, peer=peer_for(bench, name, trace)),
            *([bench.ours("top -j 1", *files)] if name == "snitch" else []),
        )
