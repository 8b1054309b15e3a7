"""Unusual transfers in real runs, and programs that are generated with known calls."""

import platform
import re

import known_calls
from profiles import ProfileScenario
from support import DATA, plain_build_only, read
from test_stacks import run

RUNS = DATA / "stacks" / "runs"


def files(folder, *names):
    return [RUNS / folder / name for name in names]


class RecordedRuns(ProfileScenario):
    """Each expected figure follows from the source beside the log."""

    def counts(self, *arguments):
        return self.json("top", *arguments)["stacks"]

    def test_a_return_address_that_is_set_by_hand(self):
        run = files("by-hand", "lr200.elf", "lr200.log.xz")
        self.assertEqual(self.stacks(*run), {"_start": 1, "_start;step": 200})
        self.assertEqual(self.counts(*run)["guesses"], 0)

    def test_an_indirect_jump_to_the_own_entry_is_a_call(self):
        run = files("self-call", "vm.elf", "vm.log")
        for options in ([], ["--drop-tail-callers"]):
            self.assertHas(self.column("calls", *run, *options), {"op_add": 6, "op_double": 3})

    def test_signals_that_come_just_after_a_return(self):
        profile = self.json("top", *files("signal", "s.elf", "s.log.xz"))
        calls = {row["name"]: row["calls"] for row in profile["rows"]}
        self.assertHas(calls, {"main": 1, "waiter": 1, "on_alarm": 3})
        self.assertHas(profile["stacks"], {"traps": 3, "switches": 0, "guesses": 0})

    def test_a_longjmp_from_the_last_call_of_a_function(self):
        run = files("longjmp", "j.elf", "j.log")
        self.assertHas(self.column("calls", *run), {"attempt": 3, "sys": 0})
        self.assertHas(self.counts(*run), {"traps": 0, "unwinds": 3, "guesses": 0})

    def test_two_preempted_tasks_in_the_same_code(self):
        for log, options in [
            ("blocks-cpu", []),
            ("steps-cpu", []),
            ("steps-cpu", ["--task-variable=current"]),
        ]:
            with self.subTest(log=log, options=options):
                run = *files("tasks", "k.elf", f"{log}.log.xz"), *options
                self.assertHas(self.column("total", *run), {"job_a": 6084, "job_b": 6252})
                self.assertHas(self.counts(*run), {"switches": 30, "guesses": 0})
                probes = {s: n for s, n in self.stacks(*run).items() if "probe" in s}
                expected = {"worker;job_a;shared;probe_a": 4, "worker;job_b;shared;probe_b": 12}
                self.assertEqual(probes, expected)

    def test_without_registers_the_tasks_are_a_guess(self):
        run = files("tasks", "k.elf", "blocks.log.xz")
        self.assertIn("which of them went on was guessed", self.messages("top", *run))
        self.assertGreater(self.counts(*run)["guesses"], 0)
        guessed = {row["name"] for row in self.json("calls", *run)["calls"] if row["guessed"]}
        self.assertLessEqual({"job_a", "job_b"}, guessed)
        self.assertFalse(guessed & {"probe_a", "pick"})

    def test_looking_ahead_does_not_depend_on_where_blocks_end(self):
        for log in ("blocks", "blocks-cpu"):
            self.assertSameInEveryMode("calls", *files("tasks", "k.elf", f"{log}.log.xz"))
        run = files("tasks", "k.elf", "blocks.log.xz")
        self.assertSameInEveryMode("annotate", *run, "--inside=job_a")

    def test_a_region_is_the_same_in_ranges_and_in_instructions(self):
        run = files("tasks", "k.elf", "blocks.log.xz")
        for region in [
            "--inside=job_b",
            "--task=worker#2",
            "--from=insn:1003 --to=insn:5002",
            "--from=k.c:6 --to=return:shared --repeat",
            "--from=crunch --to=k.c:12 --repeat",
            "--from=opcode:0x4770 --to=pick",
        ]:
            with self.subTest(region=region):
                single = self.json("info", *run, *region.split())["instructions"]
                self.assertGreater(single, 0)
                self.assertEqual(self.json("top", *run, *region.split())["total"], single)
        self.assertEqual(
            self.json("top", *run, "--from=insn:1003", "--to=insn:5002")["total"], 3999
        )

    def test_each_boot_is_a_root(self):
        elf, log = files("reboot", "k.elf", "loop.log.zst")
        unexplained = re.sub(rb"(?m)^(CPU Reset|Triple fault).*\n", b"", read(log))
        for trace in (log, self.write("log", unexplained)):
            self.assertHas(self.column("total", elf, trace, "--nest-traps"), {"give_up": 20})
            self.assertHas(self.stacks(elf, trace), {"_start": 4, "_start;kmain": 4})
            self.assertNotIn(("give_up", "_start"), self.edges(elf, trace))

    def test_a_return_into_the_void_keeps_its_callers(self):
        for log in ("p.log", "steps.log"):
            tree = self.json("calls", *files("smashed", "p.elf", log), "--inside=hard_fault")
            names = [row["name"] for row in tree["calls"]]
            self.assertEqual((names[:3], names[4]), (["reset", "outer", "bad"], "hard_fault"))
            self.assertEqual([row["depth"] for row in tree["calls"]], list(range(len(names))))
            self.assertEqual(tree["stacks"]["switches"], 0)

    def test_an_interrupt_before_the_first_instruction_of_a_handler(self):
        tree = self.json("calls", *files("nested", "p.elf", "nested.log"))
        rows = [(row["depth"], row["name"]) for row in tree["calls"]]
        self.assertEqual(rows, [(0, "reset"), (1, "work"), (2, "low_isr"), (3, "high_isr")])
        self.assertHas(tree["stacks"], {"traps": 2, "switches": 0, "guesses": 0})


class BuiltRuns(ProfileScenario):
    def test_an_exception_cleans_up_each_frame_of_a_recursion(self):
        elf, log = self.scratch / "threads", self.scratch / "log"
        run("g++", "-O2", "-static", "-pthread", DATA / "stacks" / "threads.cpp", "-o", elf)
        run(f"qemu-{platform.machine()}", "-d", "in_asm,exec,nochain", "-D", log, elf)
        stacks = self.stacks(elf, log)
        leaves = {s.count("thrower"): n for s, n in stacks.items() if s.endswith(";leaf")}
        self.assertEqual(leaves, dict.fromkeys(range(5), 5))  # 0 is the catcher's own
        self.assertHas(self.column("calls", elf, log), {"main": 1, "waiter": 1, "in_handler": 4})
        # The third thread has the number of one that has ended.
        for thread, calls in [("tb", 7), ("tc", 3)]:
            self.assertHas(self.column("calls", elf, log, f"--task={thread}"), {"spin": calls})

    def test_an_instruction_set_that_is_not_decoded_has_no_calls(self):
        source = "int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }\n"
        source += "void _start(void) { f(5); __builtin_trap(); }\n"
        elf = self.scratch / "hexagon"
        run(
            "clang", "-c", "--target=hexagon", self.write("f.c", source), "-o", self.scratch / "f.o"
        )
        run("ld.lld", self.scratch / "f.o", "-o", elf)
        starts = {
            name: int(at, 16) for at, _, name in map(str.split, run("llvm-nm", elf).splitlines())
        }
        steps = [starts[name] + 4 * i for name in ("_start", "f", "f", "_start") for i in range(3)]
        trace = elf, self.write("pcs", "".join(f"{pc:x}\n" for pc in steps)), "--trace-format=pcs"
        self.assertIn("is not decoded", self.messages("top", *trace))
        rows = {row["name"]: row for row in self.json("top", *trace)["rows"]}
        self.assertEqual([rows["f"][key] for key in ("self", "total", "calls")], [6, None, None])
        self.assertRefused("calls are not known", "calls", *trace)

    @plain_build_only
    def test_generated_programs(self):
        # Every compiler once, with all three levels among them.
        seeds = [seed for seed in range(8, 16) if known_calls.can_run(seed)]
        self.assertGreaterEqual(len(seeds), 4)
        for seed in seeds:
            with self.subTest(seed=seed):
                wrong, guesses = known_calls.check(seed, self.scratch)
                self.assertTrue(guesses or not wrong, wrong)
        for seed in seeds[:2]:
            with self.subTest(seed=seed, has_registers=True):
                self.assertEqual(known_calls.check(seed, self.scratch, has_registers=True), ([], 0))
