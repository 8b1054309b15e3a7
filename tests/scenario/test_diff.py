"""diff: where two runs first part."""

import json
import random
import re
import shutil
import struct
import subprocess
import unittest

from support import CORPUS, DATA, EXAMPLE, Scenario, corpus_traces, needs_corpus, read

ELF = DATA / "mem" / "demo-rv32.elf"
WHOLE = read(DATA / "mem" / "demo-rv32.commits.log").decode().splitlines(True)


def without_loops(lines):
    """A shorter run of the same program: it never comes to one PC twice with the same callers."""
    kept, places, callers = [], {}, ()
    for line in lines:
        pc, opcode = line.split()[3:5]
        callers = callers[:-1] if callers and callers[-1] == pc else callers
        while (pc, callers) in places:
            places.popitem()
        kept[len(places) :] = [line]
        places[pc, callers] = None
        is_jump = int(opcode[1:-1], 16) & 0x77 == 0x67 or re.match(
            r"\(0x([23]..[159d]|9..2)\)", opcode
        )
        if is_jump and " x1 " in line:
            callers += (line.split()[-1],)
    return kept


def first_at(pc):
    return next(n for n, line in enumerate(DEMO) if f" 0x{pc:08x} (" in line)


DEMO = without_loops(WHOLE) + WHOLE[-200:]  # it ends in a jump to itself
# By objdump: the call of main, what follows it, and the load of g_limit, second in check_limit.
MAIN, AFTER_MAIN, LOAD = first_at(0x80000098) + 1, first_at(0x8000009C), first_at(0x80000212)
START = 0x80000000
NOP, MRET, ECALL, LOOP = 0x13, 0x30200073, 0x73, 0x6F


def addi(rd, rs, number):
    return number << 20 | rs << 15 | rd << 7 | 0x13


def commit(offset, opcode, effects="", hart=0):
    return f"core {hart:3}: 3 0x{START + offset:08x} (0x{opcode:08x}) {effects}".rstrip() + "\n"


def x(number, value):
    return f"x{number:<2} 0x{value:08x}"


def straight(*steps):
    """A Spike log of (opcode, effects) at successive addresses, which ends in a jump to itself."""
    return [commit(4 * n, *step) for n, step in enumerate([*steps, (LOOP,)])]


def ibex(*steps):
    """The log of (offset, opcode, text and effects)."""
    return ["Time\tCycle\tPC\tInsn\tDecoded instruction\tRegister and memory contents\n"] + [
        f"{20 * n:15}\t{10 * n:10}\t{START + offset:08x}\t{opcode:08x}\t{rest}\n"
        for n, (offset, opcode, rest) in enumerate(steps, 1)
    ]


def indexes(difference):
    return difference and (difference["a"]["index"], difference["b"]["index"])


class Diff(Scenario):
    def files(self, *logs):
        return [
            self.write(name, "".join(log)) if isinstance(log, list) else log
            for name, log in zip(("a.log", "b.log"), logs)
        ]

    def diff(self, a, b, *options, equal):
        status = 0 if equal else 1
        report = json.loads(
            self.output("diff", *self.files(a, b), *options, "-fjson", status=status)
        )
        self.assertIs(report["equal"], equal)
        return report

    def text(self, a, b, *options, status=1):
        return self.output("diff", *self.files(a, b), *options, status=status)

    def assertEqualRuns(self, a, b, *options):
        self.diff(b, a, *options, equal=True)
        return self.diff(a, b, *options, equal=True)

    def assertParts(self, a, b, *options, value=None, pc=None):
        for flip in (-1, 1):
            report = self.diff(*(a, b)[::flip], *options, equal=False)
            self.assertEqual(indexes(report["first_value_difference"]), value and value[::flip])
            self.assertEqual(indexes(report["first_pc_difference"]), pc and pc[::flip])
        return report

    def assertCutShort(self, sides, a, b, *options):
        report = self.diff(a, b, *options, equal=False)
        self.assertEqual(report["harts"][0]["cut_short"], list(sides))
        self.assertIsNone(report["first_pc_difference"])


def with_digit_changed(lines, number):
    line = lines[number]
    return [*lines[:number], line[:-2] + f"{int(line[-2], 16) ^ 1:x}\n", *lines[number + 1 :]]


def on_hart(number, lines):
    return ["".join(lines).replace("core   0", f"core {number:3}")]


class RandomPlaces(Diff):
    def assertFound(self, kind, changed_runs):
        """Each run is a hart of its own, and every other one is on side A."""
        a, b = [], []
        for hart, (n, changed) in enumerate(changed_runs.items()):
            pair = on_hart(hart, DEMO[: n + 40]), on_hart(hart, changed[: n + 40])
            a += pair[hart % 2]
            b += pair[1 - hart % 2]
        harts = self.diff(a, b, ELF, equal=False)["harts"]
        found = [
            {key: indexes(hart[f"first_{key}_difference"]) for key in ("value", "pc")}
            for hart in harts
        ]
        expected = [{"value": None, "pc": None, kind: (n + 1, n + 1)} for n in changed_runs]
        self.assertEqual(found, expected)

    def test_a_changed_value_is_found(self):
        places = [n for n in range(MAIN, AFTER_MAIN) if re.search(r"\) (x|mem)", DEMO[n])]
        places = [places[0], places[-1], *random.Random(8).sample(places, 20)]
        self.assertFound("value", {n: with_digit_changed(DEMO, n) for n in places})

    def test_a_dropped_line_is_found(self):
        places = [MAIN, AFTER_MAIN - 1, *random.Random(9).sample(range(MAIN, AFTER_MAIN), 20)]
        self.assertFound("pc", {n: DEMO[:n] + DEMO[n + 1 :] for n in places})


class OneSidedEffects(Diff):
    SW, LW, MUL = 0x10502023, 0x10002303, 0x025283B3  # x5 to 256, 256 to x6, x5 squared to x7
    SPIKE = straight(
        (addi(5, 0, 3), x(5, 3)),
        (addi(5, 0, 3), x(5, 3)),
        (SW, "mem 0x00000100 0x00000003"),
        (LW, x(6, 3) + " mem 0x00000100"),
        (MUL, x(7, 9)),
    )
    IBEX = ibex(
        (0, addi(5, 0, 3), "addi\tx5,x0,3\t x5=0x00000003"),
        (4, addi(5, 0, 3), "addi\tx5,x0,3\t x5=0x00000003"),
        (8, SW, "sw\tx5,256(x0)\t x5:0x00000003 PA:0x00000100 store:0x00000003"),
        (12, LW, "lw\tx6,256(x0)\t x6=0x00000003 PA:0x00000100 load:0x00000003"),
        (16, MUL, "mul\tx7,x5,x5\t x7=0x00000009"),
        (20, LOOP, "jal\tx0,0\t"),
    )

    @staticmethod
    def without(pattern, lines, number):
        return [re.sub(pattern, "", line) if n == number else line for n, line in enumerate(lines)]

    def assertLacks(self, a, b, index, field, value):
        found = self.diff(a, b, equal=False)["first_value_difference"]
        self.assertEqual((indexes(found), found["field"]), ((index, index), field))
        self.assertEqual((found["a"]["value"], found["b"]["value"]), (value, None))

    def test_a_write_that_another_format_lacks(self):
        """A register's first, one that changes nothing, and those of slow instructions."""
        self.diff(self.SPIKE, self.IBEX, equal=True)
        for index, value in (1, "0x3"), (2, "0x3"), (4, "0x3"), (5, "0x9"):
            lacking = self.without(r" x\d=\w+", self.IBEX, index)
            self.assertLacks(self.SPIKE, lacking, index, "register", value)

    def test_an_access_that_another_format_lacks(self):
        for index in 3, 4:
            lacking = self.without(" mem .*", self.SPIKE, index - 1)
            self.assertLacks(self.IBEX, lacking, index, "address", "0x100")

    def test_a_trace_that_shows_only_changes(self):
        def execlog(*effects):
            steps = zip(self.SPIKE, effects)
            return [
                f'0, {line.split()[3]}, {line.split()[4][1:-1]}, "op"{effect}\n'
                for line, effect in steps
            ]

        write, store, load = ", t0 -> 0x00000003", ", store, 0x00000100", ", load, 0x00000100"
        self.diff(self.SPIKE, execlog(write, "", store, load, "", ""), equal=True)
        self.assertLacks(self.SPIKE, execlog(write, "", "", load, "", ""), 3, "address", "0x100")
        changing = with_digit_changed(self.SPIKE, 1)
        self.assertLacks(changing, execlog(write, "", store, load, "", ""), 2, "register", "0x2")

    def test_a_dump_is_compared_with_the_last_writes(self):
        """QEMU dumps once a block, so only the write in its block of one instruction shows."""
        words = addi(5, 0, 1), addi(5, 0, 2), addi(5, 0, 3), LOOP

        def qemu(last):
            lines = []
            for first, end, t0 in (0, 1, 0), (1, 3, 1), (3, 4, last):
                pc = START + 4 * first
                lines += ["-" * 16 + "\nIN: \n"]
                lines += [f"0x{START + 4 * n:x}:  {words[n]:08x}  op\n" for n in range(first, end)]
                lines += [f"\nTrace 0: 0x7f00000{first}0100 [00000000/{pc:x}/00000000/ff000200]\n"]
                lines += [f" pc       {pc:x}\n"]
                # The other registers hold what boot code left there.
                lines += [f" x{r}/r{r} {t0 if r == 5 else r:08x}\n" for r in range(32)]
            return lines

        spike = straight(*((words[n], x(5, n + 1)) for n in range(3)))
        self.assertEqualRuns(spike, qemu(3))
        found = self.assertParts(spike, qemu(4), value=(4, 4))["first_value_difference"]
        self.assertEqual([found["register"], found["a"]["value"]], ["t0", "0x3"])

    def test_on_arm(self):
        steps = [
            ("e3a00001", "mov r0, #1", "R r0 00000001", ", r0 -> 0x00000001"),
            ("e5810000", "str r0, [r1]", "MW4 00002000 00000001", ", store, 0x00002000"),
            ("e3a00002", "mov r0, #2", "R r0 00000002", ", r0 -> 0x00000002"),
            ("e5810004", "str r0, [r1, #4]", "MW4 00002004 00000002", ", store, 0x00002004"),
            ("e3a00002", "mov r0, #2", "R r0 00000002", ""),
            ("eafffffe", "b 0x1014", "R cpsr 000001d3", ""),
        ]
        tarmac, execlog = [], []
        for n, (word, text, line, effect) in enumerate(steps):
            tarmac += [f"{n} clk IT ({n}) {0x1000 + 4 * n:08x} {word} A svc : {text}\n"]
            tarmac += [f"{n} clk {line}\n"]
            execlog += [f'0, 0x{0x1000 + 4 * n:x}, 0x{word}, "{text}"{effect}\n']
        self.assertEqualRuns(tarmac, execlog)
        self.assertLacks(execlog, tarmac[:5] + tarmac[6:], 3, "register", "0x2")
        self.assertLacks(execlog, tarmac[:7] + tarmac[8:], 4, "address", "0x2004")
        self.assertLacks(tarmac, self.without(", store.*", execlog, 1), 2, "address", "0x2000")
        self.diff(execlog, [line for line in tarmac if "MW4" not in line], equal=True)

    def test_the_privilege_level(self):
        def cva6(modes):
            steps = zip(modes, (NOP, NOP, LOOP))
            return [
                f"{n} 0x{START + 4 * n:08x} {mode} (0x{word:08x}) DASM({word:08x})\n"
                for n, (mode, word) in enumerate(steps)
            ]

        spike = straight((NOP,), (NOP,))
        report = self.diff(spike, cva6("MDM"), equal=True)
        self.assertEqual(report["compared_fields"]["privilege"], 3)
        found = self.diff(spike, cva6("MUU"), equal=False)["first_value_difference"]
        self.assertEqual((indexes(found), found["field"]), ((2, 2), "privilege"))
        self.assertIn("the privilege level is M in A and U in B", self.text(spike, cva6("MUU")))


class UserReports(Diff):
    def test_nothing_compared_is_never_equal(self):
        for empty in ([], ibex()):
            self.assertRefused("b.log", "diff", *self.files(DEMO, empty))
            self.assertRefused("a.log", "diff", *self.files(empty, empty), "--debug-block-size=1")
        report = self.diff(DEMO[:5], DEMO[:5], ELF, "--force", equal=False)
        self.assertEqual(report["compared"], 0)
        self.assertIn("nothing was compared", self.text(DEMO, DEMO, ELF, "--from=over_limit"))

    def test_a_result_that_is_written_back_late(self):
        mul = 0x02C58533
        in_order = straight((NOP,), (mul, x(10, 42)), (addi(5, 0, 1), x(5, 1)), (NOP,))

        def tagged(result):
            lines = [line.removeprefix("core   0: ") for line in in_order]
            lines[1] = lines[1].replace(x(10, 42), "x10 p10 0xXXXXXXXX")
            return [*lines[:3], f"x10 p10 0x{result:08x}\n", *lines[3:]]

        report = self.assertEqualRuns(in_order, tagged(42))
        self.assertEqual(report["compared_fields"]["register"], 2)
        self.assertParts(in_order, tagged(43), value=(2, 2))

        swapped = [in_order[n] for n in (0, 2, 1, 3, 4)]
        self.assertEqualRuns(in_order, swapped)
        self.assertParts(in_order, with_digit_changed(swapped, 2), value=(2, 3))

    def test_writes_to_one_register_keep_their_order(self):
        log = straight((NOP,), (0x02C58533, x(10, 42)), (addi(10, 0, 1), x(10, 1)), (NOP,))
        self.assertParts(log, [log[n] for n in (0, 2, 1, 3, 4)], pc=(2, 2))

    def test_counters_and_what_is_derived_from_them(self):
        def log(cycles, last=7):
            return straight(
                (0xB0002773, x(14, cycles)),  # csrr a4, mcycle
                (addi(15, 14, 1), x(15, cycles + 1)),
                (0x00F12023, f"mem 0x80001000 0x{cycles + 1:08x}"),  # sw a5, 0(sp)
                (0x00012503, x(10, cycles + 1) + " mem 0x80001000"),  # lw a0, 0(sp)
                (0xD00570D3, f"f1  0x{cycles:016x}"),  # fcvt.s.w f1, a0
                (0x00107153, f"f2  0x{cycles:016x}"),  # fadd.s f2, f0, f1
                (addi(14, 0, 6), x(14, 6)),
                (addi(14, 14, 1), x(14, last)),
            )

        a, b = log(0x14C), log(0x438)
        self.assertParts(a, b, value=(1, 1))
        self.assertIn("--ignore-counters", self.text(a, b))
        self.assertEqualRuns(a, b, "--ignore-counters")
        self.assertParts(a, log(0x438, last=8), "--ignore-counters", value=(8, 8))
        self.assertParts(a, [*b[:2], commit(0x100, LOOP)], "--ignore-counters", pc=(3, 3))
        self.assertEqualRuns(a, log(0x438, last=8), "--pc-only")

    def test_one_side_traps_and_the_other_extends_signs(self):
        extended = [re.sub(r"0x(8\w{7}) \(", r"0xffffffff\1 (", line) for line in DEMO]
        self.assertEqualRuns(DEMO, extended)
        self.assertEqualRuns(DEMO, extended, ELF)
        handler = next(n for n, line in enumerate(DEMO) if " 0x80000100 (" in line)
        trapped = DEMO[:LOAD] + DEMO[handler:]
        report = self.assertParts(extended, trapped, ELF, pc=(LOAD + 1, LOAD + 1))[
            "first_pc_difference"
        ]
        self.assertEqual((report["a"]["pc"], report["a"]["line"]), ("0x80000212", 35))
        stack = [frame["function"] for frame in report["b"]["stack"]]
        self.assertEqual(stack[:3], ["trap_entry", "check_limit", "main"])
        self.assertEqual(self.text(extended, trapped, ELF).count("First different"), 1)

    def test_every_write_of_a_line_is_compared(self):
        def log(flags, result):
            return straight((0x00107153, f"c1_fflags 0x{flags:08x} f2  0x{result:016x}"))

        for other, register in ((log(0, 5), "fflags"), (log(1, 6), "ft2")):
            report = self.assertParts(log(1, 5), other, value=(1, 1))
            self.assertEqual(report["first_value_difference"]["register"], register)

    def test_it_says_what_a_log_cannot_supply(self):
        fetches = [re.sub(r": 3 (\S+ \S+).*", r": \1 unknown", line) for line in DEMO]
        text = self.text(DEMO, fetches, ELF, status=0)
        self.assertIn("b.log (spike; no register values or memory accesses)", text)
        self.assertRegex(text, r"Compared \d+ PCs, \d+ opcodes\n")


class LiningUp(Diff):
    def test_boot_code(self):
        rom = ["core   0: 3 0x00001000 (0x00000013)\n", "core   0: 3 0x00001004 (0x00028067)\n"]
        for elf in ([], [ELF]):
            self.assertEqualRuns(DEMO, DEMO[6:], *elf)
            self.assertEqualRuns(DEMO, rom + DEMO[5:], *elf)
        self.assertFalse(self.diff(DEMO, DEMO[MAIN + 40 :], ELF, equal=False)["compared"])

    def test_a_trap_vector_shapes_the_call_stack(self):
        def callers(*options):
            logs = [
                [commit(0, NOP), commit(4, 0x00030067), commit(0x100, addi(5, 0, 1), x(5, value))]
                for value in (1, 2)
            ]
            report = self.diff(*logs, *options, equal=False)
            return len(report["first_value_difference"]["a"]["stack"]) - 1

        self.assertEqual(callers(), 0)  # `jr t1` stays in its frame
        self.assertEqual(callers("--trap-vector=0x80000100"), 1)

    def test_a_trap_that_one_format_omits(self):
        steps = [(0, NOP), (4, ECALL), (0x100, MRET), (8, LOOP)]
        shown = ibex(*[(*step, "op\t") for step in steps])
        omitted = [commit(*step) for step in steps if step[1] != ECALL]
        self.assertEqual(self.assertEqualRuns(shown, omitted)["compared"], 3)

    def test_a_run_is_complete_when_main_has_returned(self):
        # By objdump, the fifth instruction after main stores the verdict.
        for end in (AFTER_MAIN, AFTER_MAIN + 1, AFTER_MAIN + 4):
            self.assertEqualRuns(DEMO[: AFTER_MAIN + 4], DEMO[:end], ELF)
            self.assertCutShort("b", DEMO, DEMO[:end], ELF)
        self.assertEqualRuns(DEMO, DEMO[: AFTER_MAIN + 5], ELF)
        astray = DEMO[: AFTER_MAIN + 2] + DEMO[AFTER_MAIN + 3 :]
        self.assertParts(DEMO, astray, ELF, pc=(AFTER_MAIN + 3, AFTER_MAIN + 3))
        self.assertCutShort("b", DEMO, DEMO[: AFTER_MAIN - 1], ELF)
        self.assertCutShort("a", DEMO[:LOAD], DEMO, ELF)
        self.assertCutShort("ab", DEMO[:LOAD], DEMO[:LOAD], ELF)
        self.assertCutShort("b", DEMO, DEMO[: AFTER_MAIN + 1])

    def test_a_run_is_complete_when_it_has_called_exit(self):
        renamed = self.write(
            "exit.elf", ELF.read_bytes().replace(b"\0check_limit\0", b"\0exit\0______\0")
        )
        self.assertEqualRuns(DEMO[: LOAD + 2], DEMO[: LOAD + 1], renamed)
        self.assertCutShort("b", DEMO, DEMO[: LOAD + 1], renamed)
        self.assertCutShort("b", DEMO[: LOAD + 2], DEMO[: LOAD - 2], renamed)

    def test_work_that_goes_on_after_main_is_not_exit_code(self):
        ended = DEMO[: AFTER_MAIN + 5]

        def storing(addresses, word=0x0002A023, before=()):  # sw zero, 0(t0)
            rest = [*before, *((word, f"mem 0x{address:08x} 0x00000000") for address in addresses)]
            return ended + [commit(0x10000 + 4 * n, *step) for n, step in enumerate(rest)]

        many = range(0x80004000, 0x80004024, 4)
        self.assertCutShort("b", storing(many), ended, ELF)
        self.assertEqualRuns(storing([*many[:8]] * 3), ended, ELF)
        self.assertEqualRuns(storing(many, word=0x00012023), ended, ELF)  # to 0(sp)
        self.assertEqualRuns(storing(many, before=[(ECALL,)]), ended, ELF)

    def test_a_run_is_complete_in_a_jump_to_itself(self):
        self.assertEqualRuns(DEMO, DEMO[:-100])

    def test_a_second_run_in_the_log_is_not_exit_code(self):
        for program in ([ELF], []):
            self.assertCutShort("a", DEMO, DEMO + DEMO, *program)
            self.assertCutShort("b", DEMO + DEMO, DEMO, *program)
        self.assertCutShort("a", DEMO[: AFTER_MAIN + 2], DEMO + DEMO, ELF)

    def test_regions(self):
        wrong = with_digit_changed(DEMO, LOAD)  # in check_limit
        self.assertEqualRuns(DEMO[: LOAD + 1], wrong, ELF, "--to=check_limit")
        self.assertEqualRuns(DEMO, wrong, ELF, "--inside=fib")
        self.assertEqualRuns(DEMO, wrong, ELF, "--from=return:check_limit")
        self.assertParts(DEMO, wrong, ELF, "--inside=check_limit", value=(LOAD + 1, LOAD + 1))
        self.assertCutShort("a", DEMO[: LOAD - 9], DEMO, ELF, "--to=check_limit")
        self.assertCutShort("a", DEMO[: LOAD + 1], DEMO, ELF, "--inside=fib")
        astray = DEMO[: LOAD - 1] + DEMO[MAIN:]
        self.assertParts(DEMO, astray, ELF, "--to=check_limit", pc=(LOAD, LOAD))

    def test_a_write_that_is_missing(self):
        def log(effects):
            return straight((addi(5, 0, 1), x(5, 1)), (addi(5, 0, 2), effects))

        report = self.assertParts(log(x(5, 2)), log(""), value=(2, 2))["first_value_difference"]
        self.assertEqual((report["a"]["value"], report["b"]["value"]), ("0x2", None))

    def test_a_floating_point_unit_at_another_pace(self):
        lines = (EXAMPLE / "trace.txt").read_text().splitlines(True)
        n = next(
            n
            for n, line in enumerate(lines)
            if " fsd " in line and re.search(r"0x\w{8} (addi|sw|li|mv) ", lines[n + 1])
        )
        later = [*lines[:n], lines[n + 1], lines[n], *lines[n + 2 :]]
        self.assertEqualRuns(lines, later, EXAMPLE / "program.elf")

    def test_position_independent_runs(self):
        elf = bytearray(ELF.read_bytes())
        struct.pack_into("<H", elf, 16, 3)  # e_type = ET_DYN
        movable = self.write("pie.elf", bytes(elf))
        pcs = [int(line.split()[3], 16) for line in DEMO[5:]]
        a, b = ([f"{pc + bias:x}\n" for pc in pcs] for bias in (0x10000000, 0x20000000))
        self.assertEqualRuns(a, b, movable, "--trace-format=pcs")
        self.assertParts(a, b[:999] + b[1000:], movable, "--trace-format=pcs", pc=(1000, 1000))
        biases = [f"--base-elf={movable}@0x10000000", f"{movable}@0x20000000"]
        report = self.diff(a, b, *biases, "--trace-format=pcs", equal=True)
        self.assertNotIn("page", report["unchecked"])
        # Code in no file may have moved, or be other code.
        a[999:999], b[999:999] = ["7f001010\n"], ["7f005010\n"]
        report = self.diff(a, b, *biases, "--trace-format=pcs", equal=True)
        self.assertEqual(report["unchecked"]["page"], 1)

    @unittest.skipUnless(shutil.which("riscv64-unknown-elf-gcc"), "needs the RISC-V compiler")
    def test_two_builds_are_compared_by_function_and_offset(self):
        for name, padding in ("old", ""), ("new", "nop\n"):
            code = f".globl _start\n_start: j f\n{padding}f: nop\nnop\nnop\n1: j 1b\n"
            flags = ["-march=rv32i", "-mabi=ilp32", "-nostdlib", "-Wl,-Ttext=0x80000000"]
            command = ["riscv64-unknown-elf-gcc", *flags, self.write("a.S", code), "-o", name]
            subprocess.run(command, cwd=self.scratch, check=True)
        old = [commit(0, 0x40006F), *(commit(n, NOP) for n in (4, 8, 12)), commit(16, LOOP)]
        new = [commit(0, 0x80006F), *(commit(n, NOP) for n in (8, 12, 16)), commit(20, LOOP)]
        builds = ["new", "--base-elf=old"]
        self.diff(old, new, *builds, "--pc-only", equal=True)
        self.assertIn("the code has moved", self.text(old, new, *builds))
        # B's 0x80000008 is not the instruction that A has there.
        report = self.diff(old, new[:2] + new[1:], *builds, "--pc-only", equal=False)
        self.assertEqual(indexes(report["first_pc_difference"]), (3, 3))
        self.assertIn("--base-elf", self.messages("diff", "a.log", "b.log", "old", "new", status=1))

    def test_it_says_when_data_was_not_compared(self):
        pcs = [f"{line.split()[3]}\n" for line in DEMO]
        self.assertIn("Data was not compared", self.text(pcs, DEMO, ELF, status=0))
        self.assertNotIn("Data was not compared", self.text(DEMO, DEMO, ELF, status=0))


class Harts(Diff):
    def test_each_is_compared_by_itself(self):
        second = [line.replace("core   0", "core   1") for line in DEMO]
        turns = [line for both in zip(DEMO, second) for line in both]
        self.assertEqualRuns(turns, second + DEMO, ELF)
        wrong = with_digit_changed(second, LOAD) + DEMO
        report = self.assertParts(turns, wrong, ELF, value=(LOAD + 1, LOAD + 1))
        self.assertEqual([hart["equal"] for hart in report["harts"]], [True, False])
        self.assertEqualRuns(turns, wrong, ELF, "--hart=0")
        self.diff(turns, DEMO, ELF, equal=False)

    def test_a_thousand_harts(self):
        def log(harts, wrong=None):
            return [
                commit(4 * n, word, x(5, hart != wrong) if n == 1 else "", hart)
                for n, word in enumerate((NOP, addi(5, 0, 1), LOOP))
                for hart in range(harts)
            ]

        report = self.diff(log(1100), log(1100, wrong=1066), equal=False)
        self.assertEqual(report["compared"], 3300)
        self.assertEqual([hart["hart"] for hart in report["harts"] if not hart["equal"]], [1066])

    def test_the_limit_of_interleaving(self):
        self.cap()
        first, second = ([commit(0, NOP, " ".join(["x1 0x0"] * 400), n)] * 1400 for n in (0, 1))
        files = self.files(first + second[:9], second + first[:9])
        self.assertRefused("limit of 750000 .*--hart", "diff", *files)
        self.assertIn("Cut short", self.output("diff", *files, "--hart=1", status=1))

    def test_where_reading_stops_does_not_depend_on_threads(self):
        """Hart 0 parts at once, and hart 1 begins with event 2**20 or with the next."""
        busy = commit(4, NOP, " ".join(["x1 0x0"] * 511)) * 2047

        def log(target, events):
            start = [commit(0, NOP), commit(target, NOP), commit(4, NOP) * (events - 2)]
            return [*start, busy, commit(0, LOOP, "", 1)]

        for events, mode, harts in (511, "-j1", [0, 1]), (512, "-j4", [0]):
            report = self.diff(log(8, events), log(12, events), mode, equal=False)
            self.assertEqual([hart["hart"] for hart in report["harts"]], harts)


class Report(Diff):
    def test_text(self):
        def log(limit, target):
            return ibex(
                (0, addi(10, 0, 9), "addi\tx10,x0,9\t  x10=0x00000009"),
                (4, 0x10002783, f"lw\tx15,256(x0)\t  x15=0x{limit:08x} PA:0x00000100"),
                (8, 0x00A7E463, "bltu\tx15,x10,80000010\t"),
                (target, LOOP, "jal\tx0,0\t"),
            )

        text = re.sub(" +", " ", self.text(log(12, 12), log(4, 16)))
        for line in (
            "The runs differ.",
            "First different value: the write to a5 is 0xc in A and 0x4 in B",
            " B instruction 2, time 40, in 0x80000004",
            "First different PC: A goes to 0x8000000c and B to 0x80000010",
            " 3 0x80000008 bltu x15,x10,80000010",
            " > 4 0x80000010 jal x0,0",
            " a0 = 0x9 from 1 0x80000000 addi x10,x0,9",
            " a5 = 0x4 from 2 0x80000004 lw x15,256(x0)",
        ):
            self.assertIn(line, text.splitlines())

    def test_an_operand_that_its_instruction_overwrites(self):
        start = [commit(0, 0x97, x(1, START)), commit(4, 0x100080E7, x(1, START + 8))]
        report = self.assertParts(
            [*start, commit(0x100, LOOP)], [*start, commit(0x200, LOOP)], pc=(3, 3)
        )
        self.assertEqual(
            report["first_pc_difference"]["a"]["operands"],
            [{"register": "ra", "value": "0x80000000", "index": 1, "pc": "0x80000000"}],
        )

    def test_no_way_of_reading_changes_it(self):
        files = self.files(WHOLE[:2400], with_digit_changed(WHOLE[:1500], MAIN) + WHOLE[1501:2400])
        self.assertSameInEveryMode("diff", *files, ELF, "-fjson", status=1)

    def test_usage(self):
        a, b = self.files(DEMO, DEMO)
        self.output("diff", "-", b, input=a.read_bytes())
        self.assertRefused("two traces", "diff", a, ELF)
        self.assertRefused("standard input", "diff", "-", "-")
        base = self.write("base.elf", ELF.read_bytes())
        self.assertRefused("base.elf", "diff", a, b, ELF, "--base-elf", base, "-o", base)


@needs_corpus
class Corpus(Diff):
    spike = CORPUS / "spike" / "demo-rv32.commits.log.zst"

    def test_the_pair(self):
        other = CORPUS / "spike" / "demo-rv32-limit100.commits.log.zst"
        elf = CORPUS / "programs" / "demo" / "demo-rv32-limit100.elf"
        for programs in ([ELF], [elf, "--base-elf", ELF]):
            report = self.diff(self.spike, other, *programs, equal=False)
            value, pc = report["first_value_difference"], report["first_pc_difference"]
            self.assertEqual((indexes(value), indexes(pc)), ((21366, 21366), (21368, 21368)))
            found = [value["a"][key] for key in ("pc", "function", "line", "value")]
            self.assertEqual(found, ["0x80000212", "check_limit", 35, "0xc8"])
            self.assertEqual((pc["a"]["pc"], pc["b"]["pc"]), ("0x8000021a", "0x80000230"))

    def test_every_simulator_agrees_with_spike(self):
        logs = [*corpus_traces("demo-rv32.*.zst")]
        self.assertGreater(len(logs), 15)
        for log in logs:
            with self.subTest(log=log.name):
                if "chained" in log.name:
                    self.assertRefused("nochain", "diff", self.spike, log, ELF)
                    continue
                report = self.diff(self.spike, log, ELF, equal="head" not in log.name)
                self.assertIsNone(report["first_value_difference"])

    def test_a_wrong_result_in_ibex_is_found_against_spike(self):
        lines = read(CORPUS / "ibex" / "demo-rv32.ibex.log").decode().splitlines(True)
        places = [n for n in range(10, 20000) if re.search(r"x[1-9]\d?=0x\w+\n", lines[n])]
        for n in random.Random(10).sample(places, 5):
            wrong = with_digit_changed(lines[: n + 9], n)
            report = self.diff(self.spike, wrong, ELF, equal=False)
            self.assertEqual(indexes(report["first_value_difference"]), (n + 6, n))

    def test_snitchs_text_agrees_with_its_raw_trace(self):
        for name, suffixes in (
            ("gcc", (".dasm.zst", ".txt.zst")),
            ("clang", (".txt.zst", ".dasm.zst")),
        ):
            elf = CORPUS / "snitch" / "medium" / f"{name}.elf"
            self.diff(*map(elf.with_suffix, suffixes), elf, equal=True)

    def test_tarmac_agrees_with_qemu(self):
        report = self.assertEqualRuns(
            CORPUS / "tarmac" / "demo-cm3.tarmac.zst",
            CORPUS / "qemu" / "demo-cm3.q10-execlog-regs.log.zst",
            CORPUS / "programs" / "demo" / "demo-cm3.elf",
        )
        self.assertGreater(report["compared_fields"]["register"], 10000)
