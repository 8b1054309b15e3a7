"""Builds and traces small programs for the tests of images and names."""

import csv
import io
import platform
import subprocess
import unittest

from support import DATA, Scenario

IMAGES = DATA / "images"
EXIT = '__asm__ volatile("li a0,0; li a7,93; ecall");'

on_x86 = unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 host")


class Images(Scenario):
    def tool(self, *command):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.scratch,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def riscv(self, *arguments):
        flags = ["-march=rv32imc", "-mabi=ilp32", "-g", "-O1", "-nostdlib", "-Wl,--no-relax"]
        self.tool("riscv64-unknown-elf-gcc", *flags, *arguments)

    def qemu(self, machine, program, *options, log="log"):
        self.tool(f"qemu-{machine}", *options, "-d", "in_asm,exec,nochain", "-D", log, program)
        return log

    def address(self, program, symbol):
        rows = [line.split() for line in self.tool("nm", program).splitlines()]
        return next(int(row[0], 16) for row in rows if row[-1] == symbol)

    def rows(self, *arguments, **options):
        table = self.output("top", *arguments, "-f", "csv", "-n", "0", **options)
        return list(csv.DictReader(io.StringIO(table)))

    def column(self, name, *arguments, **options):
        rows = self.rows(*arguments, **options)
        return {row["name"]: int(row[name] or 0) for row in rows}

    def calls(self, *arguments, **options):
        return self.column("calls", *arguments, **options)

    def assertHas(self, actual, **expected):
        self.assertEqual({name: actual.get(name) for name in expected}, expected)
