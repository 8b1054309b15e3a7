"""Times commands side by side and prints them as ratios."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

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

    def original(self, name: str) -> Path | None:
        """One of the replaced scripts, if the corpus has them beside it."""
        path = self.corpus.parent / "originals" / name if self.corpus else None
        return path if path and path.exists() else None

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

    def compare(self, title: str, *commands: Command) -> list[Result]:
        """Runs the commands in turns, and prints median wall times as multiples of the first."""
        results = [self._warm_up(command) for command in commands]
        rounds = [
            [
                result.seconds if each.slow else self._run(each)
                for each, result in zip(commands, results)
            ]
            for _ in range(self.runs)
        ]
        print(f"\n{title}")
        for command, result, times in zip(commands, results, zip(*rounds)):
            result.seconds = statistics.median(times)
            print(
                f"  {command.label:<44}{result.seconds * 1000:>11.1f} ms"
                f"{result.seconds / results[0].seconds:>10.2f} x{result.peak_mb:>8.1f} MB",
                flush=True,
            )
        return results


def unpack(path: Path) -> bytes:
    """The contents of a file that may be compressed with zstd."""
    return subprocess.run(["zstd", "-dcf", path], check=True, capture_output=True).stdout


def skip(what: str, reason: str) -> None:
    print(f"\n{what}: skipped, {reason}")
