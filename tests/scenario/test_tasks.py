"""Which task runs, and what it is called."""

import tempfile
from pathlib import Path

from profiles import ProfileScenario
from test_stacks import BARE, SOURCES, run

SWITCH = "handler+0 handler+1 handler+2"


class ByLabel(ProfileScenario):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.elf = Path(folder.name) / "tasks.elf"
        run(*BARE, "--target=riscv32", "-march=rv32i", SOURCES / "tasks.S", "-o", cls.elf)
        rows = map(str.split, run("llvm-nm", cls.elf).splitlines())
        cls.symbols = {name: int(address, 16) for address, _, name in rows}
        listing = run("llvm-objdump", "-d", cls.elf).splitlines()
        rows = [line.split()[:5] for line in listing if line.startswith(" ")]
        cls.opcodes = {int(row[0][:-1], 16): "".join(reversed(row[1:])) for row in rows}

    def trace(self, words):
        """A log of Spike, where "@1" goes on with hart 1."""
        lines, hart = [], 0
        for word in words.split():
            if word[0] == "@":
                hart = int(word[1:])
            else:
                name, index = word.split("+")
                pc = self.symbols[name] + 4 * int(index)
                lines.append(f"core   {hart}: 3 0x{pc:08x} (0x{self.opcodes[pc]})\n")
        return self.elf, self.write("spike", "".join(lines)), "--trap-vector=handler"

    def test_the_returns_that_follow_tell_two_tasks_apart(self):
        start = f"_start+0 {SWITCH} task_a+0 shared+0 {SWITCH} task_b+0 shared+0 {SWITCH}"
        for task in "ab":
            rest = f"shared+1 shared+2 shared+3 task_{task}+1 only_{task}+0"
            tree = self.json("calls", *self.trace(f"{start} {rest}"))
            costs = {r["task_name"]: r["instructions"] for r in tree["calls"] if r["depth"] == 0}
            self.assertEqual(costs, {"_start": 1, "task_a": 2, "task_b": 2, f"task_{task}": 7})
            self.assertEqual(tree["stacks"]["guesses"], 0)
        self.assertEqual(
            self.json("calls", *self.trace(f"{start} shared+1"))["stacks"]["guesses"], 1
        )

    def test_the_returns_that_follow_tell_where_a_longjmp_lands(self):
        # The jump goes to where `save` returns, a call that the trace need not show.
        down = "outer+0 " + "recurse+0 recurse+1 " * 2 + "recurse+0 recurse+3 restore+0"
        for depth in (1, 2, 3):
            files = self.trace(f"{down} recurse+5 {'recurse+2 ' * (depth - 1)} outer+1")
            tree = self.json("calls", *files)
            ends = [row["outcome"] for row in tree["calls"] if row["name"] == "recurse"]
            self.assertEqual(ends, ["returned"] * depth + ["unwound"] * (3 - depth))
            self.assertEqual(tree["stacks"]["guesses"], 0)

    def test_a_task_that_moves_to_another_hart_keeps_its_stack(self):
        start = f"_start+0 {SWITCH} task_a+0 shared+0 handler+0"
        there = f"@1 _start+0 {SWITCH} shared+1 shared+2 shared+3 task_a+1 only_a+0"
        here = "@0 handler+1 handler+2 task_b+0"
        # In the second order, the first hart has not yet left its handler.
        for words, guesses in [(f"{start} {here} {there}", 0), (f"{start} {there} {here}", 1)]:
            files = self.trace(words)
            self.assertHas(self.column("total", *files), {"task_a": 7, "shared": 4})
            self.assertHas(self.stacks(*files), {"task_a;shared": 1, "task_a;only_a": 1})
            self.assertEqual(self.json("top", *files)["stacks"]["guesses"], guesses)

    def test_a_region_of_one_task(self):
        files = self.trace(f"task_a+0 shared+0 {SWITCH} task_b+0 {SWITCH} shared+1 shared+2")
        self.assertEqual(self.column("self", *files, "--task=task_a"), {"task_a": 1, "shared": 3})
        nested = self.column("self", *files, "--task=task_b", "--nest-traps")
        self.assertEqual(nested, {"task_b": 1, "handler": 3})
        messages = self.tracegloss("top", *files, "--task=c", status=1).stderr.decode()
        self.assertIn("no task 'c' ran; the tasks are 'task_a', 'task_b'", messages)


class Kernels(ProfileScenario):
    def record(self, kernel, logged=None):
        elf, log = self.scratch / "firmware", self.scratch / "log"
        sources = SOURCES / "kernel.c", "-T", SOURCES / "cortex_m.ld"
        run(*BARE, "-O1", "--target=thumbv7m-none-eabi", f"-D{kernel}", *sources, "-o", elf)
        machine = "-M mps2-an385 -display none -serial none -monitor none -nic none -semihosting"
        words = f"timeout 20 qemu-system-arm {machine} -icount 4,sleep=off".split()
        if logged:
            run(*words, "-d", f"in_asm,exec,nochain,{logged}", "-D", log, "-kernel", elf)
        else:
            self.tracegloss("run", "-o", log, "--", *words[2:], "-kernel", elf)
        return elf, log

    def work(self, *files):
        """For each task, how often it called `step` or `sample`."""
        work = {}
        for row in self.json("calls", *files)["calls"]:
            calls = row["calls"] if row["name"] in ("step", "sample") else 0
            work[row["task_name"]] = work.get(row["task_name"], 0) + calls
        return work

    def test_names_from_the_arguments_of_the_kernel(self):
        for kernel in ("FREERTOS", "THREADX", "ZEPHYR"):
            with self.subTest(kernel=kernel):
                files = self.record(kernel, "int,cpu")
                expected = {"_start": 0, "left": 3, "right": 5, "sensor": 4, "IDLE": 0}
                self.assertEqual(self.work(*files), expected)
                self.assertHas(self.column("calls", *files, "--task=right"), {"step": 5, "pick": 0})

    def test_in_a_recording_tasks_of_one_function_are_known_by_their_stacks(self):
        for kernel in ("FREERTOS", "THREADX"):
            with self.subTest(kernel=kernel):
                expected = {"_start": 0, "left": 3, "right": 5, "sensor": 4, "IDLE": 0}
                self.assertEqual(self.work(*self.record(kernel)), expected)

    def test_without_registers_a_name_comes_from_the_code_that_passes_it(self):
        for kernel in ("FREERTOS", "THREADX", "ZEPHYR"):
            with self.subTest(kernel=kernel):
                files = self.record(kernel, "int")
                self.assertEqual(
                    set(self.work(*files)), {"_start", "worker", "worker#2", "sensor", "IDLE"}
                )
                self.assertHas(
                    self.column("calls", *files, "--task=sensor"), {"sample": 4, "step": 0}
                )
