"""Times commands side by side, and prints them as ratios: most as rows of a Markdown table."""

from __future__ import annotations

import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MB = 1_000_000


@dataclass
class Command:
    label: str
    words: Sequence[str | Path]
    stdin: Path | None = None
    stdout: Path = Path(os.devnull)
    cwd: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    makes: Path | None = None  # a file or folder that it writes by itself
    slow: bool = False  # run once only
    peer: Command | None = None  # another tool that does the same job


@dataclass
class Result:
    seconds: float
    peak_mb: float


@dataclass
class Bench:
    tracegloss: Path
    scratch: Path
    corpus: Path | None
    peers: Mapping[str, Path]  # from --peer NAME=PATH
    runs: int
    size: int  # of a large trace, in bytes
    runs_slow_peers: bool
    other_build: Path | None  # from --against: the only peer of every row
    patience: float = math.inf  # seconds, after which a command is not run again

    def original(self, name: str) -> Path | None:
        """One of the replaced scripts, if the corpus has them beside it."""
        path = self.corpus.parent / "originals" / name if self.corpus else None
        return path if path and path.exists() else None

    def ours(self, label: str, *arguments: str | Path, **more: Any) -> Command:
        """tracegloss with the words of the label, and further arguments that the row leaves out."""
        command = Command(label, [self.tracegloss, *label.split(), *arguments], **more)
        if self.other_build:
            words = [self.other_build, *command.words[1:]]
            command.peer = replace(command, label=f"other {label}", words=words, peer=None)
        return command

    def repeat(self, name: str, body: bytes, size: int, head: bytes = b"") -> Path:
        """A scratch file of at least `size` bytes: the head, then the body over and over."""
        path = self.scratch / name
        with path.open("wb") as file:
            file.write(head)
            while file.tell() < size:
                file.write(body)
            file.flush()
            os.fsync(file.fileno())
        return path

    def _run(self, command: Command, prefix: Sequence[str | Path] = ()) -> float:
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"}
        with open(command.stdin or os.devnull, "rb") as stdin, command.stdout.open("wb") as stdout:
            start = time.perf_counter()
            subprocess.run(
                [*prefix, *command.words],
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.DEVNULL,
                cwd=command.cwd,
                env={**environment, **command.env},
                check=True,
            )
            seconds = time.perf_counter() - start
        # Outside the timing, so that no run pays for freeing or writing back another's pages.
        for made in (command.stdout, command.makes):
            if made and made.is_file():
                made.unlink()
            elif made and made.is_dir():
                shutil.rmtree(made)
        return seconds

    def _warm_up(self, command: Command) -> Result:
        # GNU time, because a child of this process would start with Python's peak memory.
        report = self.scratch / "peak-memory"
        seconds = self._run(command, ["time", "-f", "%M", "-o", report])
        return Result(seconds, int(report.read_text()) * 1024 / MB)

    def measure(self, *commands: Command) -> list[Result]:
        """Runs the commands in turns, and gives each one's median wall time."""
        results = [self._warm_up(command) for command in commands]
        times: list[list[float]] = [[] for _ in commands]
        for _ in range(self.runs):
            for command, first, own in zip(commands, results, times):
                if not command.slow and first.seconds + sum(own) < self.patience:
                    own.append(self._run(command))
        for result, own in zip(results, times):
            result.seconds = statistics.median(own or [result.seconds])
        return results

    def compare(self, title: str, *commands: Command) -> list[Result]:
        """Prints the times as multiples of the first, for what has no row in the table."""
        results = self.measure(*commands)
        print(f"\n{title}")
        for command, result in zip(commands, results):
            print(
                f"  {command.label:<44}{result.seconds * 1000:>11.1f} ms"
                f"{result.seconds / results[0].seconds:>10.2f} x{result.peak_mb:>8.1f} MB",
                flush=True,
            )
        return results

    def rows(self, source: str, limit: Command | None, *commands: Command) -> list[Result]:
        """Prints a row for each command. `limit` does the least that any tool must do."""
        peers = [each.peer for each in commands if each.peer]
        others = {
            other.label: other
            for other in (limit, *peers)
            if other and (self.runs_slow_peers or not other.slow)
        }
        results = self.measure(*commands, *others.values())
        theirs = dict(zip(others, results[len(commands) :]))
        for command, ours in zip(commands, results):
            to_limit = to_peer = ""
            if limit:
                to_limit = f"{figure(ours.seconds / theirs[limit.label].seconds)} `{limit.label}`"
            if command.peer and (peer := theirs.get(command.peer.label)):
                to_peer = f"{figure(peer.seconds / ours.seconds)} `{command.peer.label}`"
            self.print_row(command.label, source, ours, to_limit, to_peer)
        return results[: len(commands)]

    @staticmethod
    def print_row(label: str, source: str, ours: Result, to_limit: str, to_peer: str = "") -> None:
        figures = f"{figure(ours.seconds * 1000)} | {ours.peak_mb:.0f}"
        print(f"| `{label}` | {source} | {figures} | {to_limit} | {to_peer} |", flush=True)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def skip(what: str, reason: str) -> None:
    print(f"{what}: skipped, {reason}", file=sys.stderr)
