"""The rules of the stack engine, on traces that are written by label and on real runs."""

import platform
import random
import re
import subprocess
import tempfile
from pathlib import Path

from profiles import ProfileScenario
from support import DATA

SOURCES = DATA / "stacks"
BARE = ["clang", "-g", "-nostdlib", "-static", "-fuse-ld=lld"]
WORK = "work+0 work+1 leaf+0 leaf+1 work+2 work+3"
HANDLER = "handler+0 handler+1"


def run(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


class ByLabel(ProfileScenario):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.elf = Path(folder.name) / "traps.elf"
        run(*BARE, "--target=riscv32", "-march=rv32i", SOURCES / "traps.S", "-o", cls.elf)
        rows = map(str.split, run("llvm-nm", cls.elf).splitlines())
        cls.symbols = {name: int(address, 16) for address, _, name in rows}

    def address(self, word):
        name, index = word.split("+")
        return self.symbols[name] + 4 * int(index)

    def pcs(self, words):
        trace = self.write("pcs", "".join(f"{self.address(word):x}\n" for word in words.split()))
        return self.elf, trace, "--trace-format=pcs"

    def spike(self, words):
        """A commit log, where "fault" and "irq" are traps and "task=N" is a store."""
        listing = run("llvm-objdump", "-d", self.elf).splitlines()
        rows = [line.split()[:5] for line in listing if line.startswith(" ")]
        opcodes = {int(row[0][:-1], 16): "".join(reversed(row[1:])) for row in rows}
        lines, pc = [], 0
        for word in words.split():
            if word == "fault":
                lines[-1] = f"core   0: exception trap_load_page_fault, epc 0x{pc:08x}"
            elif word == "irq":
                lines.append(f"core   0: exception interrupt #7, epc 0x{pc:08x}")
            elif word.startswith("task="):
                lines[-1] += f" mem 0x{self.symbols['current_task']:08x} 0x{int(word[5:]):08x}"
            else:
                pc = self.address(word)
                lines.append(f"core   0: 0x{pc:08x} (0x{opcodes[pc]}) op")
                lines.append(f"core   0: 3 0x{pc:08x} (0x{opcodes[pc]})")
        return self.elf, self.write("spike", "\n".join(lines) + "\n")

    def test_counts_by_construction(self):
        files = self.pcs(f"_start+0 main+0 {WORK} main+1 {WORK} main+2")
        self.assertEqual(
            self.column("self", *files), {"work": 8, "leaf": 4, "main": 3, "_start": 1}
        )
        self.assertHas(self.column("total", *files), {"work": 12, "main": 15, "_start": 16})
        self.assertHas(self.column("calls", *files), {"work": 2, "leaf": 2, "main": 1})

    def test_an_instruction_that_its_trap_returns_to_counts_once(self):
        files = self.pcs(f"work+0 {HANDLER} work+0 work+1")
        self.assertEqual(self.column("self", *files), {"work": 2, "handler": 2})

    def test_gem5_shows_a_faulting_instruction_twice(self):
        lines = [f"1: system.cpu: T0 : {self.address(f'faulty+{n}'):#x} : op\n" for n in (0, 0, 1)]
        self.assertEqual(
            self.column("self", self.elf, self.write("t", "".join(lines))), {"faulty": 2}
        )

    def test_an_inferred_trap_that_returns_elsewhere_is_a_guess(self):
        for back, guesses in ("work+1", 0), ("work+3", 1):
            counts = self.json("top", *self.pcs(f"work+0 {HANDLER} {back}"))["stacks"]
            self.assertHas(counts, {"inferred_traps": 1, "guesses": guesses})

    def test_a_loop_to_the_first_address_is_no_call(self):
        files = self.pcs("main+0 " + "work+0 work+1 leaf+0 leaf+1 work+2 " * 9 + "work+3 main+1")
        self.assertEqual(self.stacks(*files), {"main": 1, "main;work": 1, "main;work;leaf": 9})

    def test_an_interrupt_after_any_instruction_changes_nothing_else(self):
        words = f"_start+0 main+0 {WORK} main+1 {WORK} main+2".split()
        expected = self.top(*self.pcs(" ".join(words)))
        for place in range(1, len(words)):
            interrupted = " ".join([*words[:place], "irq", HANDLER, *words[place:]])
            logged, inferred = self.spike(interrupted), self.pcs(interrupted.replace("irq", ""))
            for files in (logged, inferred):
                with self.subTest(place=place, trace=files[1].name):
                    rows = self.top(*files)
                    self.assertEqual(rows.pop("handler")["calls"], 1)
                    self.assertEqual(rows, expected)

    def test_a_handler_after_a_return_is_known_by_how_it_ends(self):
        files = self.pcs(f"work+1 leaf+0 leaf+1 {HANDLER} work+2")
        self.assertHas(self.edges(*files), {("leaf", "handler"): 1})

    def test_a_named_vector_settles_a_handler_whose_end_is_not_seen(self):
        files = self.pcs("work+1 leaf+0 leaf+1 handler+0")
        self.assertHas(self.edges(*files), {("leaf", "handler"): 0})
        self.assertHas(self.edges(*files, "--trap-vector=handler"), {("leaf", "handler"): 1})
        self.assertRefused("'nothing' is neither", "top", *files, "--trap-vector=nothing")

    def test_regions_follow_the_same_stacks(self):
        files = self.pcs("work+1 leaf+0 leaf+1 handler+0")
        for options, handler in [([], 0), (["--trap-vector=handler"], 1)]:
            counts = self.column("self", *files, "--inside=leaf", *options)
            self.assertHas(counts, {"leaf": 2, "handler": handler, "work": 0})

    def test_nested_traps_count_in_the_interrupted_function(self):
        files = self.pcs(f"main+2 faulty+0 faulty+1 {HANDLER} faulty+2 leaf+0 leaf+1 main+3")
        self.assertHas(self.column("total", *files), {"faulty": 5, "handler": 2})
        self.assertHas(self.column("total", *files, "--nest-traps"), {"faulty": 7, "handler": 2})
        for options, cost in [([], 5), (["--nest-traps"], 7)]:
            self.assertEqual(self.json("calls", *files, *options)["calls"][1]["instructions"], cost)

    def test_a_system_call_that_the_trace_leaves_out(self):
        files = self.pcs(f"main+2 faulty+0 {HANDLER} faulty+2 leaf+0")
        expected = {("main", "faulty"): 1, ("faulty", "handler"): 1, ("faulty", "leaf"): 1}
        self.assertEqual(self.edges(*files), expected)

    def test_an_instruction_that_faults_and_runs_again_counts_once(self):
        files = self.spike(f"main+2 faulty+0 fault {HANDLER} faulty+0 faulty+1")
        self.assertHas(self.column("self", *files), {"faulty": 2, "handler": 2})
        self.assertHas(self.column("calls", *files), {"faulty": 1})

    def test_a_trap_straight_after_a_trap_does_not_nest(self):
        files = self.spike("main+0 " + f"irq {HANDLER} " * 100 + WORK)
        self.assertEqual(self.edges(*files)["main", "handler"], 100)
        self.assertEqual(self.stacks(*files)["main;work;leaf"], 1)

    def test_a_variable_tells_tasks_apart_in_the_same_code(self):
        def switch(task):
            return f"irq handler+0 task={task} handler+1"

        files = self.spike(
            f"main+0 {switch(1)} work+0 {switch(2)} other_task+0 work+0 {switch(1)} work+1 leaf+0"
        )
        self.assertHas(self.stacks(*files), {"other_task;work;leaf": 1})
        stacks = self.stacks(*files, "--task-variable=current_task")
        self.assertHas(stacks, {"main;work;leaf": 1, "other_task;work;leaf": 0})
        self.assertIn("no value stored to 'x'", self.messages("top", *files, "--task-variable=x"))

    def test_every_command_follows_the_stacks_with_the_options(self):
        tail = self.pcs("main+2 faulty+0 faulty+1 faulty+2 leaf+0 leaf+1 main+3")
        for options, count in (([], 5), (["--drop-tail-callers"], 3)):
            info = self.json("info", *tail, "--inside=faulty", *options)
            self.assertEqual(info["instructions"], count)

        switches = [f"irq handler+0 task={task} handler+1" for task in (1, 2, 1)]
        files = self.spike(
            "main+0 {} work+0 {} other_task+0 work+0 {} work+1 leaf+0 task=9".format(*switches)
        )
        for options, root in (([], "other_task"), (["--task-variable=current_task"], "main")):
            (store,) = self.json("mem", *files, "--at=current_task", "--last", *options)
            self.assertEqual(
                [frame["function"] for frame in store["stack"]], ["leaf", "work", root]
            )

        files = self.spike("work+0 task=1 work+1 leaf+0 leaf+1 work+2")
        for command in (["annotate", "--inside=leaf"], ["diff", files[1], "--to=leaf"], ["mem"]):
            self.tracegloss(*command, *files, "--trap-vector=handler")
            self.assertRefused("neither a function", *command, *files, "--trap-vector=nowhere")

    def test_other_code_at_the_same_address_keeps_its_own_meaning(self):
        # An interrupt comes just after a call, and its handler runs a nop at the call's address.
        words = [(0x100, "100000ef"), "irq", (0x100, "00000013"), (0x104, "30200073")]
        words += [(0x200, "00000013"), (0x204, "00008067"), (0x104, "00000013")]
        lines = [
            "core   0: exception interrupt #7, epc 0x00000200"
            if word == "irq"
            else f"core   0: 0x{word[0]:08x} (0x{word[1]}) op"
            for word in words
        ]
        trace = self.write("spike", "\n".join(lines) + "\n")
        self.assertHas(self.column("calls", trace), {"0x200": 1})

    def test_only_snitch_may_pass_over_instructions(self):
        # The handler lies just ahead, where Snitch's core might be after offloading some code.
        steps = [(0x00, "00000013"), (0x04, "00000013"), (0x40, "00000013"), (0x44, "30200073")]
        steps += [(0x08, "00000013")]
        lines = [f"core   0: 3 0x{0x80000000 + pc:08x} (0x{word})\n" for pc, word in steps]
        counts = self.json("top", self.write("spike", "".join(lines)))["stacks"]
        self.assertHas(counts, {"traps": 1, "inferred_traps": 1, "guesses": 0})

    def test_tail_callers_can_be_dropped(self):
        files = self.pcs("main+2 faulty+0 faulty+1 faulty+2 leaf+0 leaf+1 main+3")
        self.assertIn("main;faulty;leaf", self.stacks(*files))
        self.assertIn("main;leaf", self.stacks(*files, "--drop-tail-callers"))

    def test_callers_from_before_the_trace_are_put_above_it(self):
        files = self.pcs(f"leaf+1 work+2 work+3 main+1 {WORK}")
        self.assertEqual(self.column("total", *files), {"main": 10, "work": 9, "leaf": 3})
        self.assertEqual(self.column("calls", *files), {"main": 0, "work": 1, "leaf": 1})
        self.assertEqual(self.stacks(*files), {"main": 1, "main;work": 2, "main;work;leaf": 2})

    def test_without_an_elf_functions_are_found_by_their_calls(self):
        _, trace = self.spike(f"main+0 {WORK} main+1 {WORK}")
        work, leaf = (hex(self.symbols[name]) for name in ("work", "leaf"))
        self.assertEqual(self.column("self", trace), {work: 8, leaf: 4, "(no symbol)": 2})
        self.assertEqual(self.edges(trace)[work, leaf], 2)

    def test_code_outside_the_elf_is_totalled(self):
        files = self.pcs(f"main+900 main+901 main+902 _start+0 main+0 {WORK}")
        self.assertEqual(self.column("self", *files)["(outside)"], 3)
        self.assertEqual(self.json("top", *files)["outside"], 3)
        self.assertIn("_start;main;work", self.stacks(*files))

    def test_two_tasks_that_stopped_at_the_same_stray_return(self):
        files = self.pcs("work+1 leaf+0 leaf+1 main+0 work+0 work+1 leaf+0 leaf+1 leaf+1")
        self.assertEqual(self.column("self", *files), {"leaf": 5, "work": 3, "main": 1})

    def test_nonsense_gives_a_profile_and_a_warning(self):
        chance = random.Random(1)
        words = f"{WORK} main+1 main+2 main+3 faulty+1 {HANDLER}".split()
        files = self.pcs(" ".join(chance.choices(words, k=20000)))
        retried = 20000 - sum(self.column("self", *files).values())
        self.assertIn(retried, range(self.json("top", *files)["stacks"]["traps"]))
        self.assertIn("had to be guessed", self.messages("top", *files))
        self.assertLess(max(row["depth"] for row in self.json("calls", *files)["calls"]), 200)

    def test_a_call_that_outlasts_the_window_has_a_row_for_its_end(self):
        chance = random.Random(2)
        turn = "work+0 work+1 leaf+0 leaf+1 work+2 "
        rounds = [chance.randint(1, 4) for _ in range(30000)]
        words = "".join(f"other_task+0 {turn * n} work+3 other_task+1 " for n in rounds)
        rows = self.table("calls", *self.pcs(words))
        self.assertEqual((rows[0]["name"], rows[0]["instructions"]), ("other_task", ""))
        self.assertEqual(
            (rows[-1]["kind"], rows[-1]["instructions"]), ("end", f"{len(words.split())}")
        )
        self.assertEqual(
            sum(int(row["calls"]) for row in rows if row["name"] == "leaf"), sum(rounds)
        )


class RealRuns(ProfileScenario):
    TARGETS = (
        ("riscv32", "--target=riscv32 -march=rv32imc -mno-relax"),
        ("riscv64", "--target=riscv64 -march=rv64imc -mno-relax"),
        ("aarch64", "--target=aarch64-linux-gnu"),
        ("arm", "--target=armv7a-linux-gnueabi -marm"),
        ("arm", "--target=armv7a-linux-gnueabi -mthumb"),
        ("i386", "--target=i386-linux-gnu -fno-pic -mregparm=3"),
        ("x86_64", "--target=x86_64-linux-gnu -fno-pic"),
        ("x86_64", "--target=x86_64-linux-gnu -fno-pic -mretpoline"),
    )

    def check_flow(self, *files):
        calls = {"main": 1, "fib": 177, "leaf": 89, "ping": 501, "pong": 500, "choose": 60}
        self.assertHas(self.column("calls", *files), calls)
        edges = {("fib", "fib"): 176, ("pong", "ping"): 500, ("choose", "pointed"): 10}
        self.assertHas(self.edges(*files), edges)
        calls = self.json("calls", *files)
        self.assertEqual(max(row["depth"] for row in calls["calls"]), 12)  # _start, main, 10 fib
        self.assertEqual(set(calls["stacks"].values()), {0})

    def test_qemu(self):
        for processor, flags in self.TARGETS:
            with self.subTest(flags=flags):
                elf, log = self.scratch / "flow", self.scratch / "log"
                run(
                    *BARE,
                    "-O2",
                    "-fno-unwind-tables",
                    *flags.split(),
                    SOURCES / "flow.c",
                    "-o",
                    elf,
                )
                run(f"qemu-{processor}", "-d", "in_asm,exec,nochain", "-D", log, elf)
                self.check_flow(elf, log)

    def stepped(self, processor, *flags):
        """A program and a log that has nothing but its addresses."""
        elf, log = self.scratch / "program", self.scratch / "log"
        run(*BARE, *flags, "-o", elf)
        run(f"qemu-{processor}", "-singlestep", "-d", "exec,nochain", "-D", log, elf)
        pcs = re.findall(r"\[\w+/(\w+)/", log.read_text())
        return elf, self.write("pcs", "\n".join(pcs) + "\n"), "--trace-format=pcs"

    def test_a_signal_and_a_nameless_stub_on_arm(self):
        files = self.stepped("arm", "--target=armv7a-linux-gnueabi", SOURCES / "linux_arm.S")
        expected = {"_start": 1, "_start;raise": 1, "handler": 1, "handler;restorer": 1}
        self.assertEqual(self.stacks(*files), expected)

    def test_stripped_thumb_code_is_known_by_its_entry_point(self):
        flags = "--target=thumbv7m-none-eabi", "-O2", "-s", "-fno-unwind-tables"
        calls = self.column("calls", *self.stepped("arm", *flags, SOURCES / "flow.c"))
        self.assertLessEqual({177, 89, 60}, set(calls.values()))

    def test_lazy_binding_and_a_coroutine_on_risc_v(self):
        flags = "--target=riscv64", "-march=rv64i", "-mno-relax"
        stacks = self.stacks(*self.stepped("riscv64", *flags, SOURCES / "linux_riscv.S"))
        self.assertHas(stacks, {"_start;bound": 1, "_start;swap": 3, "coroutine;bound": 2})

    def test_interrupts_on_a_cortex_m(self):
        elf, log = self.scratch / "firmware", self.scratch / "log"
        sources = SOURCES / "cortex_m.c", "-T", SOURCES / "cortex_m.ld"
        run(*BARE, "-O2", "--target=thumbv7m-none-eabi", *sources, "-o", elf)
        machine = "-M mps2-an385 -display none -serial none -monitor none -nic none -semihosting"
        timing = "-icount 4,sleep=off -singlestep"
        for logged, options in [
            ("int,", []),
            ("", ["--trap-vector=on_tick", "--trap-vector=on_pend"]),
        ]:
            with self.subTest(logged=logged):
                words = f"qemu-system-arm {machine} {timing} -d {logged}exec,nochain".split()
                run(*words, "-D", log, "-kernel", elf)
                stacks = self.stacks(elf, log, *options)
                ticks = stacks["on_tick"]
                self.assertGreater(ticks, 100)
                expected = {"_start": 1, "_start;main": 1, "_start;main;middle": 2000}
                expected["_start;main;middle;leaf"] = 4000
                expected.update(dict.fromkeys(["on_tick", "on_pend", "on_pend;leaf"], ticks))
                self.assertEqual(stacks, expected)

    def lackey(self, elf):
        log = self.scratch / "log"
        run("valgrind", "--tool=lackey", "--trace-mem=yes", f"--log-file={log}", elf)
        return elf, log

    def test_valgrind(self):
        run(*BARE, "-O2", SOURCES / "flow.c", "-o", self.scratch / "flow")
        self.check_flow(*self.lackey(self.scratch / "flow"))

    def check_unwinding(self, *files):
        stacks = {s.rpartition("main;")[2]: n for s, n in self.stacks(*files).items()}
        probes = ["catcher;after_catch", "catcher;guarded;in_cleanup", "setter;after_jump"]
        self.assertHas(stacks, dict.fromkeys(probes, 5))
        self.assertHas(self.column("calls", *files), {"thrower": 20, "jumper": 20, "compare": 5})

    def test_exceptions_and_longjmp_in_a_static_program(self):
        elf, log = self.scratch / "unwind", self.scratch / "log"
        run("g++", "-O2", "-g", "-static", SOURCES / "unwind.cpp", "-o", elf)
        run(f"qemu-{platform.machine()}", "-d", "in_asm,exec,nochain", "-D", log, elf)
        self.check_unwinding(elf, log)

    def test_exceptions_and_longjmp_in_libraries_that_are_not_given(self):
        elf = self.scratch / "unwind"
        run("g++", "-O2", "-g", "-static-libstdc++", SOURCES / "unwind.cpp", "-o", elf)
        self.check_unwinding(*self.lackey(elf))
