"""top on waveforms: a VCD against counting its lines, and an FST against fst2vcd."""

import re
import subprocess

from harness import Bench, Command, skip
from traces import RV32


def run(bench: Bench) -> None:
    if not bench.corpus:
        skip("waves", "TRACEGLOSS_CORPUS is not set")
        return
    elf, source = bench.corpus / RV32, bench.corpus / "waves/demo-rv32.ibex-all.verilator.fst"
    text = subprocess.run(["fst2vcd", source], check=True, capture_output=True).stdout
    header, mark, body = text.partition(b"$enddefinitions $end\n")
    pieces = re.split(rb"^#(\d+)$", body, flags=re.MULTILINE)
    length = int(pieces[-2]) + 10

    # Ibex's first 1,500 cycles with all its 3,024 signals, over and over.
    vcd, fst = bench.scratch / "run.vcd", bench.scratch / "run.fst"
    with vcd.open("wb") as file:
        file.write(header + mark)
        start = 0
        while file.tell() < bench.size:
            for time, changes in zip(pieces[1::2], pieces[2::2]):
                file.write(b"#%d%b" % (start + int(time), changes))
            start += length
    subprocess.run(["vcd2fst", vcd, fst], check=True, capture_output=True)
    bench.rows("vcd", Command("wc", ["wc", "-l", vcd]), bench.ours("top", elf, vcd))
    peer = Command("fst2vcd", ["fst2vcd", fst])
    bench.rows("fst", None, bench.ours("top", elf, fst, peer=peer))
