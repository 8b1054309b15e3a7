"""The first signal of a run, whose handler is not known yet, comes in the middle of a transfer."""

import known_calls
from moved_signals import Log
from support import Scenario

THUMB, RISCV, X86 = 715, 665, 575  # seeds


class FirstSignal(Scenario):
    def check(self, seed, *steps):
        """Each step is a pair of functions. An empty name is that of the signals' trampoline."""
        if not known_calls.can_run(seed):
            self.skipTest("needs clang and QEMU")
        known_calls.check(seed, self.scratch, has_registers=True, has_timer=True)
        log = Log((self.scratch / "p.log").read_text())
        if not log.tick:
            self.skipTest("the run ended before the timer's first signal")
        arrivals = {
            (log.blocks[index - 1].function, log.blocks[index].function): index
            for index in reversed(log.transfers())
        }
        program = known_calls.Program(seed, False)
        for step in steps:
            with self.subTest(step):
                moved = self.write("moved", log.with_ticks(arrivals[step]))
                wrong, _ = known_calls.compare(program, 1, self.scratch / "p.elf", moved)
                self.assertEqual(wrong, [])

    def test_in_a_switch_a_longjmp_or_a_tail_call(self):
        self.check(THUMB, ("swap", "task2"), ("leap", "f8"), ("t1", "f7"), ("f7", "f10"))

    def test_between_another_handler_and_its_trampoline(self):
        self.check(RISCV, ("on_signal", ""), ("by_hand", "f0"))

    def test_after_the_return_that_lies_just_before_the_trampoline(self):
        self.check(X86, ("system_call", "main"))
        self.assertNotIn("task switch", self.output("top", "p.elf", "moved"))
