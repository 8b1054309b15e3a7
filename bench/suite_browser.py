"""How long a browser takes to open a large report."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import Bench, Command, skip

FUNCTIONS, STACKS = 5_000, 100_000
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,800",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


def write_tree(log: Path) -> None:
    """A call log in which call n makes calls 4n+1 to 4n+4, so that each has a stack of its own."""
    lines = ["# tracegloss call log 1\n"]

    def call(number: int, depth: int) -> None:
        function = 0x1000 + 16 * (number % FUNCTIONS)
        lines.append(f"+ {depth} {function:#x} 0x1 1 {10 * len(lines)}\n")
        for callee in range(4 * number + 1, min(4 * number + 5, STACKS)):
            call(callee, depth + 1)
        lines.append(f"- {depth + 1} {function:#x} 0x1 1 {10 * len(lines)}\n")

    call(0, 0)
    log.write_text("".join(lines))


def opening(bench: Bench, chromium: str) -> None:
    log, page = bench.scratch / "tree.log", bench.scratch / "tree.html"
    write_tree(log)
    subprocess.run([bench.tracegloss, "report", "-q", log, "-o", page], check=True)
    browser = [chromium, *FLAGS, f"--user-data-dir={bench.scratch / 'chromium'}"]
    picture = bench.scratch / "page.png"
    addresses = {"an empty page": "about:blank"} | {
        f"the report's {view} view": f"{page.as_uri()}#view={view}"
        for view in ("summary", "flame", "timeline", "functions")
    }
    bench.compare(
        f"Starting Chromium and drawing {FUNCTIONS:,} functions with {STACKS:,} stacks",
        *(
            Command(label, [*browser, f"--screenshot={picture}", address], makes=picture)
            for label, address in addresses.items()
        ),
    )


def run(bench: Bench) -> None:
    chromium = shutil.which("chromium")
    if chromium:
        opening(bench, chromium)
    else:
        skip("Opening a report", "chromium is not installed")
