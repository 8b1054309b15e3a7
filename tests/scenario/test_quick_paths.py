"""The quick ways through usual lines and steps must agree with taking each on its own."""

import platform
import random
import subprocess

from profiles import ProfileScenario
from support import Scenario

STAMPS = [(8, 1), (9, 2), (10, 9), (99_999_999, 10), (100_000_000, 99_999_999)]
STAMPS += [(100_000_001, 100_000_000), (200_000_001, 100_000_001), (10**16, 7), (10**16 + 1, 8)]

LINES = {
    "snitch": "{0:>8} {1:>8}        M 0x8000010c addi    sp, sp, -16   #; (wrb) sp  <-- 0x100\n",
    "ibex": "{0:>15}\t{1:>10}\t8000010c\t1141\tc.addi\tx2,-16\t  x2:0x00000110  x2=0x00000100\n",
    "qemu": "Trace 0: 0x7f7958007ac0 [00000000/000000008000014e/00109003/ff000201] main\n",
    "spike": "core   0: 0x8000010c (0x00001141) c.addi  sp, -16\n"
    "core   0: 3 0x8000010c (0x1141) x2  0x00000100\n"
    "core   0: 0x8000010e (0x00a00513) li      a0, 10\n"
    "core   0: 3 0x8000010e (0x00a00513) x10 0x0000000a\n",
}


class QuickPaths(Scenario):
    def test_numbers_that_change_their_length(self):
        for name in "snitch", "ibex":
            with self.subTest(name):
                trace = self.write(name, "".join(LINES[name].format(*each) for each in STAMPS))
                rows = [row.split(",") for row in self.output("dump", "-fcsv", trace).splitlines()]
                kind, time, cycle = (rows[0].index(key) for key in ("kind", "time", "cycle"))
                found = [(int(r[time]), int(r[cycle])) for r in rows if r[kind] == "instruction"]
                self.assertEqual(found, STAMPS)

    def test_a_changed_byte_after_a_whole_line(self):
        generator = random.Random(1)
        for name, form in LINES.items():
            whole = form.format(123_456_000, 123_456)
            changed = (
                whole[:at] + byte + whole[at + generator.randrange(2) :]
                for at in range(len(whole))
                for byte in " \t7fx)"
            )
            trace = self.write(name, "".join(whole + line for line in changed))
            # With a block for each line, none is read by its likeness to the one before.
            results = [
                self.tracegloss("dump", "-fcsv", "--trace-format", name, trace, *mode)
                for mode in ([], ["-j1", "--debug-block-size=1"])
            ]
            with self.subTest(name):
                self.assertSameLines(results[0].stdout, results[1].stdout)
                self.assertEqual(results[0].stderr, results[1].stderr)


LIBRARY = """
volatile int sink;
void leaf(void) { sink++; }
void call_back(void (*back)(int), int n) { leaf(); back(n); sink++; }
"""

PROGRAM = """
void leaf(void);
void call_back(void (*)(int), int);
void first(void) { leaf(); leaf(); }
void second(int n) { if (n) call_back(second, n - 1); else leaf(); }
int main(void) { for (int i = 0; i < 30; i++) { first(); second(i % 3); } }
"""


class Stubs(ProfileScenario):
    def call(self, *words):
        subprocess.run(words, check=True, cwd=self.scratch, timeout=60)

    def test_one_stub_with_several_callers_and_a_late_binding(self):
        self.call("gcc", "-g", "-shared", "-fPIC", self.write("a.c", LIBRARY), "-o", "liba.so")
        link = ["-L.", "-la", f"-Wl,-z,lazy,-rpath,{self.scratch}"]
        self.call("gcc", "-g", self.write("main.c", PROGRAM), *link, "-o", "elf")
        expected = {
            ("first", "leaf"): 60,
            ("second", "leaf"): 30,
            ("second", "call_back"): 30,
            ("call_back", "leaf"): 30,
            ("call_back", "second"): 30,
        }
        results = []
        for stepping in ([], ["-singlestep"]):
            logging = ["-d", "in_asm,exec,nochain", "-D", "log"]
            self.call(f"qemu-{platform.machine()}", *stepping, *logging, "elf")
            self.assertHas(self.edges("elf", "liba.so", "log"), expected)
            files = "elf", "liba.so", "log"
            results.append(
                [
                    self.output(*view.split(), *files)
                    for view in ("top -n0 -fcsv", "export -o- -f folded", "export -o- -f callgrind")
                ]
            )
        for of_blocks, of_instructions in zip(*results):
            self.assertSameLines(of_blocks, of_instructions)
