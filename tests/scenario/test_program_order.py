"""Late results and offloaded instructions are put back where the program has them."""

import collections
import csv
import io
import itertools
import json
import random

from support import CORPUS, EXAMPLE, READING_MODES, Scenario, needs_corpus

START = 0x80000000
OPCODES = {"nop": 0x13, "fadd.d": 0x02107053, "frep.o": 0x0B, "ret": 0x8067}


def jal(offset):
    bits = (offset >> 20 & 1) << 31 | (offset >> 1 & 0x3FF) << 21 | (offset >> 11 & 1) << 20
    return bits | (offset >> 12 & 0xFF) << 12 | 0xEF


def made_up_run(seed, calls, repeats=0):
    """The (offset, mnemonic) of each instruction in program order: calls of four functions that
    begin and end with the FPU's instructions."""
    chance = random.Random(seed)
    bodies = [["fadd.d", *chance.choices(["nop", "fadd.d"], k=5 + n), "fadd.d"] for n in range(4)]
    steps = []
    for n in range(calls):
        which = chance.randrange(4)
        call = [(0x4000 + 0x100 * which + 4 * k, word) for k, word in enumerate(bodies[which])]
        end = call[-1][0]
        if repeats:
            call += [(end + 4, "frep.o"), *[(end + 8, "fadd.d"), (end + 12, "fadd.d")] * repeats]
        call.append((call[-1][0] + 4, "ret"))
        steps += [(8 * n, "jal"), *call, (8 * n + 4, "fadd.d")]
    return [*steps, (8 * calls, "nop")]


def snitch_text(steps, seed, slowest):
    """The trace of a Snitch whose FPU takes up to `slowest` cycles for an instruction. Each result
    is the instruction's number, and is shown after the FPU's next instruction. Also the costs."""
    chance = random.Random(seed)
    issues, core, fpu, seen = [], 10, 10, set()
    for number, (offset, word) in enumerate(steps):
        seen = set() if word == "jal" else seen
        core += 2 * (offset not in seen)  # the core has even cycles, and the FPU odd ones
        seen.add(offset)
        if word.startswith("f"):
            core = max(core, fpu // 2 * 2 - 16 * slowest)  # the FPU's queue is full
            fpu = max(fpu // 2 * 2, core) + 2 * chance.randrange(1, slowest + 1) + 1
        issues.append((fpu if word.startswith("f") else core, number))
    lines, costs, latest, due = [], {}, None, []
    registers = itertools.cycle(range(3, 8))
    for cycle, number in sorted(issues):
        offset, word = steps[number]
        costs[number], latest = cycle - (latest or cycle - 1), cycle
        register = f"ft{next(registers)}" if word == "fadd.d" else ""
        operands = register and f"{register}, ft0, ft1"
        stamp = f"{1000 * cycle:8} {cycle:8}        M"
        lines.append(f"{stamp} 0x{START + offset:08x} {word:7} {operands:22} #; \n")
        if register:
            lines += due
            due = [f"{'M':>26}{'#;':>45} (f:fpu) {register}  <-- {number}.0\n"]
    return "".join(lines + due), costs


def spike_log(steps):
    lines = []
    for (offset, word), (following, _) in zip(steps, [*steps[1:], (0, "")]):
        opcode = jal(following - offset) if word == "jal" else OPCODES[word]
        lines.append(f"core   0: 0x{START + offset:08x} (0x{opcode:08x}) {word}\n")
    return "".join(lines)


class MadeUpRuns(Scenario):
    def diff(self, a, b, *options, status=0):
        files = self.write("a.log", a), self.write("b.log", b)
        return json.loads(self.output("diff", *files, "-fjson", *options, status=status))

    def test_the_order_is_that_of_a_simulator_without_offloading(self):
        for seed, repeats in (1, 0), (2, 0), (3, 3):
            steps = made_up_run(seed, 150, repeats)
            text, _ = snitch_text(steps, seed, slowest=2 * seed)
            for mode in READING_MODES[2:]:
                report = self.diff(spike_log(steps), text, *mode)
                self.assertEqual(report["compared"], len(steps))

    def test_a_wrong_guess_at_the_order_is_no_difference(self):
        """The FPU is several calls behind, and no opcode tells where a jump leads."""
        steps = made_up_run(10, 150, repeats=2)
        report = self.diff(spike_log(steps), snitch_text(steps, 10, slowest=30)[0])
        self.assertEqual(report["compared"], len(steps))
        self.assertIn("order", report["unchecked"])

    def test_a_hardware_loop_that_is_longer_than_the_horizon(self):
        steps = made_up_run(4, 1, repeats=3000)
        report = self.diff(spike_log(steps), snitch_text(steps, 4, slowest=2)[0])
        self.assertEqual(report["compared"], len(steps))

    def test_a_late_result_is_compared_at_its_own_instruction(self):
        steps = made_up_run(5, 150)
        quick, slow = (snitch_text(steps, 5, slowest)[0] for slowest in (1, 5))
        results = [n for n, (_, word) in enumerate(steps) if word == "fadd.d"]
        self.assertEqual(self.diff(quick, slow)["compared_fields"]["register"], len(results))
        for number in random.Random(5).sample(results, 4):
            wrong = slow.replace(f"<-- {number}.0", "<-- 0.5")
            found = self.diff(quick, wrong, status=1)["first_value_difference"]
            self.assertEqual((found["a"]["index"], found["b"]["index"]), (number + 1, number + 1))


class Profiles(Scenario):
    def rows(self, *arguments):
        return list(csv.DictReader(io.StringIO(self.output(*arguments, "-fcsv"))))

    def assertTopAgreesWithCalls(self, *run):
        sums = collections.defaultdict(lambda: [0, 0])
        callers = []
        for row in self.rows("calls", *run):
            del callers[int(row["depth"]) :]
            if row["name"] not in callers:
                sums[row["name"]][0] += int(row["instructions"])
                sums[row["name"]][1] += int(row["cycles"])
            callers.append(row["name"])
        top = [row for row in self.rows("top", *run) if not row["name"].startswith("__riscv_")]
        totals = {row["name"]: [int(row["total"]), int(row["total_cycles"])] for row in top}
        self.assertEqual(dict(sums), totals)  # `calls` hides the stubs that save registers

    def test_top_agrees_with_calls(self):
        self.assertTopAgreesWithCalls(EXAMPLE / "program.elf", EXAMPLE / "trace.txt")

    @needs_corpus
    def test_top_agrees_with_calls_in_the_corpus(self):
        for elf in sorted(CORPUS.glob("snitch/*/*.elf")):
            for trace in (*elf.parent.glob(f"{elf.stem}.txt*"), elf.with_suffix(".dasm.zst")):
                with self.subTest(trace=trace):
                    self.assertTopAgreesWithCalls(elf, trace)

    def test_each_instruction_keeps_its_cost(self):
        steps = made_up_run(6, 100, repeats=2)
        text, costs = snitch_text(steps, 6, slowest=4)
        expected = collections.Counter()
        for number, cycles in costs.items():
            expected[START + steps[number][0]] += cycles
        trace = self.write("trace.txt", text)
        for mode in READING_MODES:
            rows = self.rows("top", trace, "--by=address", *mode)
            self.assertEqual({int(r["name"], 16): int(r["self_cycles"]) for r in rows}, expected)
