"""Traps of PowerPC, MIPS and Xtensa, from real runs of programs that raise a known number."""

import json
from collections import Counter

import test_qemu_runs
from support import DATA

CLANG = ["clang", "-g", "-nostdlib", "-static", "-fno-pic", "-fuse-ld=lld"]
LINK = "-Wl,-e,_start,-N,--build-id=none"
QUIET = "-display none -nic none -serial none -no-reboot -d in_asm,exec,nochain,int -D log"


class Traps(test_qemu_runs.Runs):
    def check(self, command, expected):
        """`expected` counts (label, number, name, address, is an interrupt)."""
        qemu = f"qemu-system-{command} elf {QUIET}".split()
        for stepping in ([], self.single_steps(qemu[0])):
            self.call(*qemu, *stepping)
            events = self.events("--strict", "elf", "log")
            traps = Counter(
                (e["function"], e["value"], e["text"], e["address"], e["flags"] == "interrupt")
                for e in events
                if e["kind"] == "trap"
            )
            self.assertEqual(traps, expected)
            # Neither trap ends its block, so the rest of it must not count twice.
            ran = Counter(e["function"] for e in events if e["kind"] == "instruction")
            first = next(e["pc"] for e in events if e["function"] == "after")
            self.assertEqual(ran["faults"], 3)
            self.assertEqual(sum(e["pc"] == first for e in events), 3)
            stacks = json.loads(self.output("top", "-f", "json", "elf", "log"))["stacks"]
            self.assertEqual(stacks["traps"], sum(expected.values()))

    def test_powerpc(self):
        flags = ["--target=powerpc-linux", "-mcpu=e500", f"{LINK},-Ttext=0x100000"]
        self.call(*CLANG, *flags, DATA / "qemu/traps-ppc.S", "-o", "elf")
        expected = {
            ("calls", "0x8", "SYSCALL", None, False): 3,
            ("faults", "0x6", "PROGRAM", None, False): 3,
            ("idle", "0xa", "DECR", None, True): 1,
        }
        self.check("ppc -M mpc8544ds -bios", expected)

    def test_mips(self):
        layout = "--image-base=0x80100000,-Ttext=0x80100000,--section-start=.vectors=0x80110000"
        flags = ["--target=mipsel-linux", "-mno-abicalls", f"{LINK},{layout}"]
        self.call(*CLANG, *flags, DATA / "qemu/traps-mips.S", "-o", "elf")
        expected = {
            ("calls", "0x8", "syscall", None, False): 3,
            ("faults", "0x4", "address error load", "0x80000001", False): 3,
        }
        self.check("mipsel -M malta -vga none -kernel", expected)

    def test_xtensa(self):
        self.call("xtensa-lx106-elf-as", DATA / "qemu/traps-xtensa.S", "-o", "object")
        self.call("xtensa-lx106-elf-ld", "--no-relax", "-Ttext=0xfe000000", "object", "-o", "elf")
        expected = {
            ("calls", None, "KernelException", None, False): 3,
            ("faults", None, "KernelException", None, False): 3,
            ("idle", "0x1", "Interrupt", None, True): 1,
        }
        self.check("xtensa -M sim -cpu dc232b -semihosting -kernel", expected)
