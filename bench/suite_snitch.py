"""A raw Snitch trace: compat gen_trace.py against cat, and sections against top."""

import shutil

from harness import Bench, Command, skip
from traces import samples

MC_FLAGS = "-disassemble -triple=riscv32 -mattr=+m,+a,+f,+d"


def run(bench: Bench) -> None:
    for _, sample in samples(bench, ["snitch-dasm"]):
        # One whole run, of 90 MB.
        trace = bench.repeat("trace_hart_00000.dasm", sample.body, len(sample.body))
        script = ("compat gen_trace.py", trace, "--permissive")
        commands = [Command("cat", ["cat", trace]), bench.ours(*script)]
        if llvm_mc := shutil.which("llvm-mc"):
            newer = ("--mc-exec", llvm_mc, "--mc-flags", MC_FLAGS, "-o", "/dev/stdout")
            commands.append(bench.ours(*script, *newer))
        else:
            skip("gen_trace.py of 2026", "llvm-mc is not installed")
        for command, year in zip(commands[1:], ("2023", "2026")):
            command.label = f"gen_trace.py of {year}"
        bench.compare("decoding a raw Snitch trace", *commands)
        bench.compare(
            "the sections of a raw Snitch trace",
            bench.ours("top", sample.elf, trace),
            bench.ours("sections", trace),
        )
