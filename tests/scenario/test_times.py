"""`times`, on programs whose figures are known by construction."""

import json
import math
import random
import shutil

from firmware import FIRMWARE, FirmwareScenario, figures, functions
from support import ROOT

MASKED = "interrupts", "interrupts-off"
DEMO = ROOT / "examples" / "demo"


class Example(FirmwareScenario):
    def check(self, port, *inputs):
        """Against examples/firmware/README.md."""
        rows = self.times(*inputs)
        self.assertEqual(figures(rows["function", "filter"]), [12, 41, 41, 201, 201])
        self.assertEqual(figures(rows["function", "update"]), [4, 303, 303, 303, 303])
        self.assertEqual(figures(rows["function", "compress"]), [4, 1201, 1201, 1201, 1201])
        self.assertEqual(figures(rows[MASKED], "max max_by"), [301, "update < control"])
        tasks = {name: row for (kind, name), row in rows.items() if kind == "task"}
        runs = {name: row["calls"] for name, row in tasks.items()}
        self.assertEqual(runs, {"sensor": 12, "control": 4, "logger": 4})
        slack = 0 if port == "cortex-m" else 25  # two steps of RV32's timer
        for name, period, jitter in ("sensor", 1000, 0), ("control", 3000, 320):
            self.assertAlmostEqual(tasks[name]["period"], period, delta=slack)
            self.assertAlmostEqual(tasks[name]["jitter"], jitter, delta=slack)
            self.assertEqual(tasks[name]["max_wait"], 0)
        # Each call of compress is preempted once, for a tick's handlers and a run of sensor.
        elapsed = self.times(*inputs, "--elapsed")
        self.assertGreater(tasks["logger"]["max_wait"], tasks["sensor"]["min"])
        self.assertEqual(elapsed["function", "compress"]["max"], 1201 + tasks["logger"]["max_wait"])
        self.assertEqual(elapsed["function", "filter"], rows["function", "filter"])
        return rows

    def compare_recordings(self, port, causes):
        elf = FIRMWARE / f"{port}.elf"
        recorded = self.check(port, self.record(port, elf))
        logged = self.check(port, elf, self.log(port, elf))
        self.assertEqual({cause: logged["handler", cause]["calls"] for cause in causes}, causes)
        self.assertEqual(recorded, logged)

    def test_cortex_m(self):
        self.compare_recordings("cortex-m", {"SysTick": 12, "PendSV": 36})

    def test_rv32(self):
        self.compare_recordings("rv32", {"m_timer": 12, "machine_ecall": 24})

    def test_max_at_opens_the_longest_call(self):
        trace = self.record("cortex-m", FIRMWARE / "cortex-m.elf")
        start = self.times(trace)["function", "filter"]["max_at"]
        region = f"--from=insn:{start}", f"--to=insn:{start + 202}"
        events = map(json.loads, self.output("dump", trace, "-f", "jsonl", *region).splitlines())
        names = [event["function"] for event in events if event["kind"] == "instruction"]
        self.assertEqual(names, ["filter"] * 201 + ["sensor"])
        self.assertSameInEveryMode("times", trace, "--elapsed")

    def test_a_region_has_only_whole_calls(self):
        trace = self.record("cortex-m", FIRMWARE / "cortex-m.elf")
        start = self.times(trace)["function", "filter"]["max_at"]
        later = self.times(trace, f"--from=insn:{start + 1}")
        self.assertEqual(figures(later["function", "filter"]), [6, 41, 41, 41, 41])
        whole, own = (self.times(trace, "--elapsed", *task) for task in ([], ["--task=logger"]))
        self.assertEqual(own["function", "compress"], whole["function", "compress"])
        self.assertNotIn(("function", "filter"), own)

    def test_budgets(self):
        trace = self.record("cortex-m", FIRMWARE / "cortex-m.elf")
        kept = "filter=201", "SysTick=12", "SysTick_Handler=12", "interrupts-off=301", "sensor=300"
        self.assertEqual(self.messages("times", trace, *(f"--max={each}" for each in kept)), "")
        for budget, message in {
            "filter=200": r"filter took 201 instructions, from insn:\d+; its budget is 200",
            "interrupts-off=300": "took 301",
            "fliter=500": "fliter never ran.*did you mean 'filter'",
            "finish=10": "finish had taken .* and not ended",
            "finish=99999": "never to its end",
        }.items():
            self.assertRegex(self.messages("times", trace, "--max", budget, status=1), message)
        for words in "filter", "filter=", "=3", "filter=2us":
            self.assertRefused("NAME=N", "times", trace, "--max", words)
        self.assertRefused("records no cycles", "times", trace, "--unit=cycles")

    def test_a_period_with_sleep_is_not_known_without_a_clock(self):
        trace = self.record("cortex-m", self.variant("cortex-m", "-DIDLE_SLEEPS"))
        self.assertIn("Instructions do not measure sleep", self.output("times", trace))
        rows = self.times(trace)
        self.assertEqual(figures(rows["task", "sensor"], "calls period jitter"), [12, "", ""])
        self.assertGreater(rows["task", "logger"]["max_wait"], rows["task", "sensor"]["min"])

    def test_several_runs(self):
        """Only the whole run has the sixth tick, with its long call of filter."""
        elf = FIRMWARE / "cortex-m.elf"
        short = self.record("cortex-m", elf, "--max-instructions=5000").rename(self.scratch / "a")
        whole, files = self.record("cortex-m", elf), [short, self.log("cortex-m", elf)]
        own, rows = self.times(whole)["function", "filter"], self.times(elf, *files, whole)
        self.assertEqual(self.times(short)["function", "filter"]["calls"], 3)
        self.assertEqual(
            figures(rows["function", "filter"], "calls min median max max_at max_in"),
            [27, 41, 41, 201, own["max_at"], str(files[1])],
        )
        self.assertEqual(figures(rows["task", "sensor"], "period jitter"), [1000, 0])
        complaint = self.messages("times", short, whole, "--max=filter=100", status=1)
        self.assertIn(f"from insn:{own['max_at']} of {whole};", complaint)
        complaint = self.messages("times", short, "absent", "--max=filter=100", status=2)
        self.assertIn("leaves out 1 of the 2 files", complaint)


CORTEX_M = """
.syntax unified
.word 0x20001000, reset
.fill 12, 4, 0
.word pend_sv, 0
function reset
    bl work
    movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab
.ltorg
function work
{work}
    bx lr
.ltorg
function pend_sv
{handler}
    bx lr
"""
RV32 = """
function reset
    csrsi mstatus, 8
    jal work
    li t0, 0x100000; li t1, 0x5555; sw t1, 0(t0)
1:  j 1b
function work
{work}
    ret
"""
AARCH64 = """
function reset
    msr daifclr, #2
    bl work
    mov x0, #0x18; adr x1, 1f; hlt #0xf000
.balign 8
1:  .quad 0x20026, 0
function work
{work}
    ret
"""


class Masks(FirmwareScenario):
    def stretches(self, port, work):
        template = {"cortex-m": CORTEX_M, "rv32": RV32, "aarch64": AARCH64}[port]
        elf = self.assemble(port, template.format(work=work, handler=""))
        return figures(self.times(elf, self.log(port, elf, steps=False))[MASKED], "calls min max")

    def test_saves_and_restores_nest(self):
        for port, save, restore, registers in (
            ("cortex-m", "mrs {0}, primask; cpsid i;", "msr primask, {0};", ("r2", "r3")),
            ("rv32", "nop; csrrci {0}, mstatus, 8;", "csrs mstatus, {0};", ("a2", "a3")),
            ("aarch64", "mrs {0}, daif; msr daifset, #2;", "msr daif, {0};", ("x2", "x3")),
        ):
            with self.subTest(port=port):
                outer, inner = registers
                nested = save.format(inner) + restore.format(inner) + "nop; nop;"
                work = save.format(outer) + nested + restore.format(outer)
                work += "nop;" + save.format(outer) + restore.format(outer)
                self.assertEqual(self.stretches(port, work), [2, 1, 6])

    def test_a_mask_that_is_read_changed_and_written_back(self):
        for port, template, off, on in (
            ("cortex-m", "mrs r2, primask; {}; msr primask, r2;", "orr r2, #1", "bic r2, #1"),
            ("rv32", "csrr a2, mstatus; {}; csrw mstatus, a2;", "andi a2, a2, -9", "ori a2, a2, 8"),
            ("rv32", "csrr t2, mstatus; {}; csrw mstatus, t2;", "andi t2, t2, -9", "ori t2, t2, 8"),
            ("aarch64", "mrs x2, daif; {}; msr daif, x2;", "orr x2, x2, 0xc0", "and w2, w2, ~0x80"),
        ):
            with self.subTest(off=off):
                work = template.format(off) + "nop; nop;" + template.format(on)
                self.assertEqual(self.stretches(port, work), [1, 5, 5])

    def test_basepri_is_apart_from_primask(self):
        work = "mov r3, #191; cpsid i; msr basepri, r3; cpsie i; nop; movs r0, #0; msr basepri, r0"
        self.assertEqual(self.stretches("cortex-m", work), [1, 5, 5])

    def test_other_bits_of_mstatus_change_nothing(self):
        work = """csrci mstatus, 8; lui t0, 2; csrs mstatus, t0
            csrr t0, mstatus; csrw mstatus, t0; li t0, 8; csrs mstatus, t0"""
        self.assertEqual(self.stretches("rv32", work), [1, 6, 6])

    def test_the_idle_loop_of_threadx_is_left_out(self):
        work = "ldr r0, =0xe000ed04; mov r1, #0x10000000; str r1, [r0]; isb"
        handler = "movs r0, #100\n__tx_ts_wait: cpsid i; subs r0, #1; cpsie i; bne __tx_ts_wait\n"
        handler += "__tx_ts_ready: nop"
        handler += "; bx lr\n.size pend_sv, . - pend_sv"
        elf = self.assemble("cortex-m", CORTEX_M.format(work=work, handler=handler))
        trace = self.record("cortex-m", elf)
        for options, in_work in ([], 5), (["--elapsed"], 408), (["--nest-traps"], 8):
            rows = self.times(trace, *options)
            self.assertEqual(rows["handler", "PendSV"]["max"], 3)
            self.assertEqual(rows["function", "work"]["max"], in_work)
            self.assertNotIn(MASKED, rows)

    def test_the_start_up_of_a_kernel_is_left_out(self):
        """Here the first tick is already due when the kernel turns interrupts on."""
        folder = self.scratch / "firmware"
        shutil.copytree(FIRMWARE, folder, copy_function=shutil.copyfile)
        port = (folder / "cortex-m.S").read_text()
        late = "cpsid i; mov r0, #600; bl filter; cpsie i; isb; bl port_yield"
        (folder / "cortex-m.S").write_text(port.replace("bl port_yield", late))
        self.need("clang", "ld.lld")
        self.call("sh", "build.sh", "cortex-m", "-o", "late.elf", cwd=folder)
        rows = self.times(self.record("cortex-m", folder / "late.elf"))
        self.assertEqual(rows["function", "filter"]["max"], 1201)
        self.assertEqual(figures(rows[MASKED], "calls max"), [4, 301])


# As in ThreadX: `first` gives way by a call, and `second` by a trap. The scheduler goes to each in
# the way in which it had stopped, whether a call or a handler has led to the scheduler.
SCHEDULER = """
function reset
    la t0, handler; csrw mtvec, t0; la s2, second; li s3, 1
    jal first
function first
    jal give_way; jal give_way
function second
    ecall
    li t0, 0x100000; li t1, 0x5555; sw t1, 0(t0)
1:  j 1b
function give_way
    mv s1, ra; j _tx_thread_schedule
.balign 4
function handler
    csrr s2, mepc; addi s2, s2, 4; jal leave
function leave
    j _tx_thread_schedule
function _tx_thread_schedule
    xori s3, s3, 1; bnez s3, 1f
    li t0, 0x1800; csrw mstatus, t0; csrw mepc, s2; mret
1:  mv ra, s1; ret
"""


class Schedulers(FirmwareScenario):
    def test_a_handler_ends_when_the_scheduler_of_threadx_returns(self):
        trace = self.record("rv32", self.assemble("rv32", SCHEDULER))
        row = self.times(trace)["handler", "machine_ecall"]
        self.assertEqual(figures(row, "calls max guessed"), [1, 8, 0])
        (end,) = self.crashes(trace)
        self.assertEqual((end["task"], functions(end)), ("second", ["second"]))


class Figures(FirmwareScenario):
    def test_percentiles_of_many_different_times(self):
        generator = random.Random(7)
        rounds = [generator.randrange(1, 2000) for _ in range(1500)]
        calls = "".join(f"li a0, {count}; jal spin\n" for count in rounds)
        spin = "function spin\n1: addi a0, a0, -1; bnez a0, 1b"
        elf = self.assemble("rv32", RV32.format(work=f"mv s0, ra\n{calls}mv ra, s0; ret\n{spin}"))
        row = self.times(self.record("rv32", elf))["function", "spin"]
        lengths = sorted(2 * count + 1 for count in rounds)
        self.assertEqual(figures(row, "calls min max"), [1500, lengths[0], lengths[-1]])
        for key, share in ("median", 0.5), ("p99", 0.99):
            exact = lengths[math.ceil(1500 * share) - 1]
            self.assertAlmostEqual(row[key], exact, delta=exact * 0.004)

    def test_runs_with_different_units_are_not_summed(self):
        files = DEMO / "demo.elf", DEMO / "ibex.log.xz", DEMO / "spike.log.zst"
        self.assertRefused("in instructions, and those before in cycles", "times", *files)
        rows = self.times(*files, "--unit=instructions")
        self.assertEqual(figures(rows["function", "crc_byte"]), [512, 61, 61, 61, 61])

    def test_a_call_log_is_timed_by_its_clock(self):
        lines = ["# tracegloss call log 1", "+ 0 0x1000 0x10 1 100"]
        for start, length in (200, 30), (300, 70), (400, 50):
            lines += [f"+ 0 0x2000 0x1008 1 {start}", f"- 0 0x2000 0x1008 1 {start + length}"]
        log = self.write("calls", "\n".join([*lines, "- 0 0x1000 0x10 1 1100\n"]))
        for options in [], ["--elapsed"]:
            rows = self.times(log, *options)
            self.assertEqual(figures(rows["function", "0x2000"]), [3, 30, 50, 70, 70])
            outer = figures(rows["function", "0x1000"], "max max_at unit")
            self.assertEqual(outer, [1000, "", "time"])

    def test_cycles_come_first_and_agree_with_top(self):
        inputs = DEMO / "demo.elf", DEMO / "ibex.log.xz"
        top = json.loads(self.output("top", *inputs, "-f", "json", "-n0"))
        totals = {row["name"]: row for row in top["rows"] if row["calls"] == 1}
        for unit, options in ("cycles", []), ("instructions", ["--unit=instructions"]):
            rows = self.times(*inputs, *options)
            once = [row for row in rows.values() if row["name"] in totals]
            self.assertGreater(len(once), 3)
            for row in once:
                key = "total_cycles" if unit == "cycles" else "total"
                self.assertEqual(figures(row, "unit max"), [unit, totals[row["name"]][key]])
