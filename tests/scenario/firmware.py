"""Builds and records bare-metal programs, such as the one in examples/firmware."""

import csv
import io
import json
import shutil
import subprocess

from support import ROOT, Scenario

FIRMWARE = ROOT / "examples" / "firmware"
MACHINES = {
    "cortex-m": "qemu-system-arm -M mps2-an385 -nographic -semihosting -kernel",
    "cortex-m4": "qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel",
    "rv64": "qemu-system-riscv64 -M virt -nographic -bios",
    "rv32": "qemu-system-riscv32 -M virt -nographic -bios",
    "aarch64": "qemu-system-aarch64 -M virt -cpu max -nic none -nographic -semihosting -kernel",
}
TARGETS = {
    "cortex-m": ["--target=thumbv7m-none-eabi", "-Wl,-Ttext=0"],
    "cortex-m4": ["--target=thumbv7em-none-eabihf", "-Wl,-Ttext=0"],
    "rv64": ["--target=riscv64-unknown-elf", "-mno-relax", "-Wl,-Ttext=0x80000000"],
    "rv32": ["--target=riscv32-unknown-elf", "-mno-relax", "-Wl,-Ttext=0x80000000"],
    "aarch64": ["--target=aarch64-none-elf", "-Wl,-Ttext=0x40100000"],
}
MACRO = ".macro function name\n.global \\name\n.type \\name, %function\n\\name:\n.endm\n"


class FirmwareScenario(Scenario):
    def need(self, *tools):
        for tool in tools:
            if not shutil.which(tool):
                self.skipTest(f"needs {tool}")

    def call(self, *words, **options):
        self.need(words[0])
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 60, **options}
        done = subprocess.run([str(word) for word in words], check=False, **options)
        self.assertEqual(done.returncode, 0, done.stderr)

    def variant(self, port, *flags):
        """The example, built with other flags."""
        self.need("clang", "ld.lld")
        elf = self.scratch / f"{port}.elf"
        self.call("sh", "build.sh", port, "-o", elf, *flags, cwd=FIRMWARE)
        return elf

    def assemble(self, port, text):
        """Its entry is `reset`, and `function NAME` begins a function."""
        source, elf = self.write("p.S", MACRO + text), self.scratch / "p.elf"
        flags = ["-g", "-nostdlib", "-fuse-ld=lld", "-Wl,-n,-e,reset"]
        self.call("clang", *TARGETS[port], *flags, source, "-o", elf)
        return elf

    def record(self, port, elf, *options):
        machine, path = MACHINES[port].split(), self.scratch / f"{port}.tgt"
        self.need(machine[0])
        self.tracegloss("run", "-o", path, *options, "--", *machine, elf)
        return path

    def log(self, port, elf, items="in_asm,exec,nochain,int", steps=True):
        machine, path = MACHINES[port].split(), self.scratch / f"{port}.log"
        self.need(machine[0])
        usage = subprocess.run(
            [machine[0], "-h"], capture_output=True, text=True, check=True
        ).stdout
        single = "-accel tcg,one-insn-per-tb=on" if "one-insn-per-tb" in usage else "-singlestep"
        options = ["-icount", "shift=3,sleep=off", "-d", items, "-D", path]
        self.call(*machine, elf, *options, *(single.split() if steps else []))
        return path

    def times(self, *arguments, **options):
        """The rows by kind and name, and for handlers by kind and cause."""
        table = io.StringIO(self.output("times", "-f", "csv", *arguments, **options))
        return {
            (row["kind"], row["cause"] or row["name"]): {
                key: int(cell) if cell.isdigit() else cell for key, cell in row.items()
            }
            for row in csv.DictReader(table)
        }

    def crashes(self, *arguments, **options):
        return json.loads(self.output("crash", "-f", "json", *arguments, **options))["events"]


def figures(row, keys="calls min median p99 max"):
    return [row[key] for key in keys.split()]


def functions(event):
    return [frame["function"] for frame in event["stack"]]
