"""Compressed traces, against unpacking them. All output is discarded."""

import subprocess

from harness import Bench, Command
from traces import THE_THREE, samples

# The program that unpacks it fastest, and how it is packed: at each tool's default level.
PACKINGS = {"gz": ("igzip", ["gzip", "-6"]), "zst": ("zstd", ["zstd", "-3"])}


def run(bench: Bench) -> None:
    for name, sample in samples(bench, THE_THREE):
        for ending, (unpacker, packer) in PACKINGS.items():
            # Packed once and then repeated, so that no repeat is stored as a copy of the last.
            part = subprocess.run(packer, input=sample.body, check=True, capture_output=True).stdout
            trace = bench.repeat("trace", part, bench.size * len(part) // len(sample.body))
            bench.rows(
                f"{name}.{ending}",
                Command(unpacker, [unpacker, "-dc"], stdin=trace),
                *(bench.ours(command, sample.elf, trace) for command in ("top", "annotate")),
            )
