"""Calls on PowerPC, MIPS and Xtensa, from real runs of programs whose counts are known."""

import subprocess

from profiles import ProfileScenario
from support import DATA

SOURCES = DATA / "processors"
CLANG = ["clang", "-g", "-nostdlib", "-static", "-fno-pic", "-fuse-ld=lld", "-Wl,-e,_start"]
MIPS = ["-mno-abicalls", "-G0"]
TARGETS = [
    ("ppc", ["--target=powerpc-linux"]),
    ("ppc64le", ["--target=powerpc64le-linux"]),
    ("mips", ["--target=mips-linux", *MIPS]),
    ("mipsel", ["--target=mipsel-linux", "-march=mips32r6", *MIPS]),
    ("mips64el", ["--target=mips64el-linux-gnuabi64", *MIPS]),
]
EDGES = {
    ("_start", "work"): 1,
    ("work", "twice"): 10,
    ("work", "forward"): 10,
    ("work", "fib"): 1,
    ("twice", "leaf"): 20,
    ("forward", "leaf"): 10,
    ("fib", "fib"): 40,
}


class Processors(ProfileScenario):
    def call(self, *words):
        subprocess.run(words, check=True, cwd=self.scratch, timeout=60)

    def check(self, qemu, edges):
        for stepping in ([], ["-singlestep"]):
            self.call(f"qemu-{qemu}", *stepping, "-d", "in_asm,exec,nochain", "-D", "log", "elf")
            self.assertEqual(self.edges("elf", "log"), edges)
            self.assertHas(self.json("top", "elf", "log")["stacks"], {"guesses": 0, "traps": 0})

    def test_compiled_programs(self):
        for qemu, flags in TARGETS:
            for level in ("-O0", "-O2"):
                with self.subTest(qemu=qemu, level=level):
                    self.call(*CLANG, *flags, level, SOURCES / "calls.c", "-o", "elf")
                    self.check(qemu, EDGES)

    def test_xtensa_with_windows_and_a_hardware_loop(self):
        self.call("xtensa-lx106-elf-as", SOURCES / "xtensa.S", "-o", "object")
        self.call("xtensa-lx106-elf-ld", "--no-relax", "-Ttext=0x400000", "object", "-o", "elf")
        self.check("xtensa", {("_start", "fib"): 1, ("fib", "fib"): 40, ("_start", "leaf"): 5})

    def test_micromips_is_not_taken_for_mips(self):
        flags = ["--target=mipsel-linux", "-mmicromips", *MIPS]
        self.call(*CLANG, *flags, "-O2", SOURCES / "calls.c", "-o", "elf")
        self.call(
            "qemu-mipsel", "-cpu", "M14K", "-d", "exec,nochain", "-singlestep", "-D", "log", "elf"
        )
        self.assertIsNone(self.column("calls", "elf", "log")["fib"])
