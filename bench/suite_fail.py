"""FAIL* traces: the two compatible commands against the old tools, and `faults`."""

from __future__ import annotations

import gzip

from harness import ROOT, Bench, Command, skip

COPIES = 200  # 2,092,000 events


def run(bench: Bench) -> None:
    fixtures = ROOT / "tests" / "data" / "fail"
    records = gzip.decompress((fixtures / "crcsort32.gz.pb").read_bytes())
    trace = bench.scratch / "trace.pb"
    trace.write_bytes(gzip.compress(records * COPIES, compresslevel=6))
    out = bench.scratch / "out"

    def ours(*words: str) -> Command:
        return Command(
            "tracegloss " + " ".join(words), [bench.tracegloss, *words, trace], stdout=out
        )

    script = bench.original("dump-trace.py")
    if script:
        theirs = Command(
            "dump-trace.py", ["/usr/bin/python3", "-B", script, trace], stdout=out, slow=True
        )
        bench.compare("FAIL*: dump-trace.py", ours("compat", "dump-trace.py"), theirs)
    else:
        skip("FAIL*: dump-trace.py", "the original is not beside the corpus")

    program = bench.peers.get("dump-trace")
    if program:
        theirs = Command("dump-trace", [program, trace], stdout=out)
        bench.compare("FAIL*: dump-trace", ours("compat", "dump-trace"), theirs)

    bench.compare(
        "FAIL*: against unpacking the trace",
        Command("gzip -dc", ["gzip", "-dc", trace], stdout=out),
        ours("compat", "dump-trace"),
        ours("compat", "dump-trace", "--stats"),
        ours("faults"),
        ours("faults", "--intervals", "-f", "tsv"),
    )
    trace.unlink()
