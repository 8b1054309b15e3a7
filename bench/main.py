"""Runs tracegloss and its peers side by side. Each bench/suite_NAME.py is one suite."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from harness import MB, ROOT, Bench

# The suites that print rows of one table. docs/performance.md quotes a few of the rows.
TABLE = "real annotate formats compressed small views diff replay fail cyg jit symbolize".split()
HEADING = """\
| Command | Input | ms | MB | Time against a baseline | Times as fast as a peer |
|---|---|--:|--:|--:|--:|"""


def main() -> None:
    suites = sorted(path.stem.removeprefix("suite_") for path in ROOT.glob("bench/suite_*.py"))
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "suite", nargs="*", help=f"any of {', '.join(suites)}; default: those of the table"
    )
    parser.add_argument("--runs", type=int, default=7, help="timed runs of each command")
    parser.add_argument("--megabytes", type=int, default=300, help="the size of a large trace")
    parser.add_argument("--quick", action="store_true", help="leave out peers that take seconds")
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="where a peer without a package is; see docs/performance.md",
    )
    parser.add_argument(
        "--against", type=Path, metavar="PROGRAM", help="compare with another build of tracegloss"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suite) - set(suites):
        parser.error(f"no such suite: {', '.join(unknown)}")
    corpus = os.environ.get("TRACEGLOSS_CORPUS")
    peers = {
        name: Path(path).resolve() for name, _, path in (p.partition("=") for p in arguments.peer)
    }
    chosen = arguments.suite or TABLE
    if chosen[0] in TABLE:
        print(HEADING, flush=True)
    for suite in chosen:
        # Under build/, since /tmp is often too small or in memory.
        with tempfile.TemporaryDirectory(dir=ROOT / "build", prefix="bench-") as scratch:
            bench = Bench(
                tracegloss=ROOT / "build" / "tracegloss",
                scratch=Path(scratch),
                corpus=Path(corpus).resolve() if corpus else None,
                peers=peers,
                runs=arguments.runs,
                size=arguments.megabytes * MB,
                runs_slow_peers=not arguments.quick,
                other_build=arguments.against and arguments.against.resolve(),
            )
            importlib.import_module(f"suite_{suite}").run(bench)


if __name__ == "__main__":
    main()
