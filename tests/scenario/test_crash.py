"""`crash`, on programs that fault in known ways."""

import platform

from firmware import FIRMWARE, MACRO, FirmwareScenario, functions


def line_of(words):
    lines = (FIRMWARE / "main.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


class Example(FirmwareScenario):
    def faults(self, flag):
        """On each machine, from a recording and from a log with registers."""
        for port in "cortex-m", "rv32":
            elf = self.variant(port, flag)
            log = self.log(port, elf, "in_asm,exec,nochain,int,cpu")
            for trace in self.record(port, elf, "--memory"), log:
                fault, end = self.crashes(elf, trace)
                self.assertEqual((fault["kind"], end["kind"]), ("fault", "end"))
                self.assertEqual(functions(end)[0], "port_exit")
                self.assertEqual(functions(end)[-len(fault["stack"]) :], functions(fault))
                self.assertFalse(fault["guessed"] or fault["returned"])
                if port == "cortex-m":
                    self.assertRegex(fault["cause"], "^HardFault")
                yield fault

    def test_a_smashed_return_address(self):
        for fault in self.faults("-DSMASH"):
            bad = fault["bad_value"]
            self.assertEqual(
                (fault["task"], functions(fault)), ("logger", ["write_header", "logger"])
            )
            self.assertEqual((bad["kind"], bad["value"]), ("return address", "0x0"))
            self.assertRegex(bad["variable"], r"^logger_stack\+")
            self.assertEqual(functions(bad["writer"]), ["clear", "write_header", "logger"])
            self.assertEqual(bad["writer"]["stack"][1]["line"], line_of("clear(header, 4)"))
            self.assertEqual(fault["pc"], "0x0")

    def test_a_pointer_that_another_task_spoiled(self):
        for fault in self.faults("-DBAD_POINTER"):
            bad, writer = fault["bad_value"], fault["bad_value"]["writer"]
            self.assertEqual(fault["task"], "control")
            self.assertEqual(fault["stack"][0]["line"], line_of("++*error_counter"))
            self.assertEqual(fault["address"], "0xf0000000")
            self.assertEqual((bad["value"], bad["variable"]), ("0xf0000000", "error_counter"))
            self.assertEqual(writer["task"], "sensor")
            self.assertEqual(writer["stack"][0]["line"], line_of("0xf0000000"))

    def test_a_sound_run_has_only_an_end(self):
        for port in "cortex-m", "rv32":
            trace = self.record(port, FIRMWARE / f"{port}.elf")
            (end,) = self.crashes(trace)
            self.assertEqual(functions(end), ["port_exit", "finish", "logger"])
        self.assertSameInEveryMode("crash", trace)


# Two loads fault, and the handler steps over them. The third fault ends the run.
AARCH64 = """
function reset
    adr x0, vectors; msr vbar_el1, x0
    mov x5, #2
    bl work
function work
    mov x1, #0xf00000000
    ldr x2, [x1]
    ldr x2, [x1, #8]
    str x2, [x1, #16]
.balign 2048
vectors: .skip 0x200
function handler
    cbz x5, 2f
    sub x5, x5, #1
    mrs x0, elr_el1; add x0, x0, #4; msr elr_el1, x0
    eret
2:  mov x0, #0x18; adr x1, 1f; hlt #0xf000
.balign 8
1:  .quad 0x20026, 0
"""
# An interrupt handler divides by zero, and the fault's handler resets the machine once.
CORTEX_M = """
.syntax unified
.word 0x20001000, reset, 0, hard_fault
.fill 10, 4, 0
.word pend_sv, 0
function reset
    ldr r0, =0x20000000; ldr r1, [r0]; str r0, [r0]
    cbnz r1, 1f
    bl work
1:  movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab
function work
    ldr r0, =0xe000ed04; movs r1, #16; str r1, [r0, #16]
    mov r1, #0x10000000; str r1, [r0]; isb
    bx lr
function pend_sv
    bl divide
function divide
    movs r1, #0; udiv r0, r0, r1
    bx lr
function hard_fault
    ldr r0, =0xe000ed0c; ldr r1, =0x05fa0004; str r1, [r0]
1:  b 1b
"""
# With no table of handlers, any fault becomes a triple fault.
X86 = """
.long 0x1badb002, 0, -0x1badb002
function reset
    mov $0x200000, %esp
    call give_up
function give_up
    lidt 1f
    ud2
1:  .quad 0
"""


class Machines(FirmwareScenario):
    def test_aarch64(self):
        elf = self.assemble("aarch64", AARCH64)
        log = self.log("aarch64", elf, steps=False)
        *faults, end = self.crashes(elf, log)
        self.assertEqual(
            [(each["address"], each["meaning"], each["returned"]) for each in faults],
            [
                ("0xf00000000", "a bus error on a load", True),
                ("0xf00000008", "a bus error on a load", True),
                ("0xf00000010", "a bus error on a store", False),
            ],
        )
        self.assertEqual(self.crashes(self.record("aarch64", elf)), [*faults, end])
        self.assertEqual(functions(faults[2]), ["work", "reset"])
        self.assertEqual(functions(end), ["handler", "work", "reset"])
        first, last, _ = self.crashes(elf, log, "-n2")
        self.assertEqual([first, last], faults[::2])
        self.assertIn("1 more; -n 0 shows all", self.output("crash", elf, log, "-n2"))

    def test_a_fault_in_a_handler_and_a_reset(self):
        elf = self.assemble("cortex-m", CORTEX_M)
        log = self.log("cortex-m", elf)
        for trace in self.record("cortex-m", elf), log:
            fault, reset, end = self.crashes(elf, trace)
            self.assertEqual(functions(fault), ["divide", "pend_sv", "work", "reset"])
            self.assertEqual(
                [frame["trap"] for frame in fault["stack"]], [None, "PendSV", None, None]
            )
            self.assertEqual(fault["meaning"], "a division by zero")
            self.assertEqual((reset["kind"], functions(reset)[0]), ("reset", "hard_fault"))
            self.assertEqual(functions(end), ["reset"])
            self.assertEqual(fault["branches"][-2]["to"]["function"], "work")

    def test_an_x86_fault_that_escalates(self):
        source, elf = self.write("k.S", MACRO + X86), self.scratch / "k.elf"
        flags = "--target=i386-none-elf -c -g".split()
        self.call("clang", *flags, source, "-o", self.scratch / "k.o")
        self.call("ld.lld", "-n", "-e", "reset", "-Ttext=0x100000", self.scratch / "k.o", "-o", elf)
        log = self.scratch / "k.log"
        items = "-d", "in_asm,exec,nochain,int,cpu_reset", "-dfilter", "0x100000..0x1fffff"
        machine = "qemu-system-i386 -display none -nic none -no-reboot -kernel".split()
        self.call(*machine, elf, *items, "-D", log)
        fault, last = self.crashes(elf, log)
        self.assertEqual(
            fault["cause"], "invalid opcode, then general protection, then double fault"
        )
        self.assertEqual(functions(fault), ["give_up", "reset"])
        self.assertEqual((last["kind"], last["cause"]), ("reset", "triple fault"))
        self.tracegloss("run", "-o", "k.tgt", "--", *machine, elf)
        recorded = self.crashes("k.tgt", "--force")[-2:]
        self.assertEqual([each["cause"] for each in recorded], [fault["cause"], last["cause"]])
        self.assertEqual(functions(recorded[0])[:2], functions(fault))


PROGRAM = """
#include <stdlib.h>
struct node { long key; int value; } one, *volatile head = &one;
__attribute__((noipa)) void spoil(void) { head = 0; }
__attribute__((noipa)) int get(void) { return head->value + 1; }
int main(int argc, char **argv) { if (argc > 1) abort(); spoil(); return get() + 1; }
"""


class Signals(FirmwareScenario):
    def test_a_null_pointer_and_an_abort(self):
        self.need(f"qemu-{platform.machine()}")
        program, trace = self.scratch / "p", self.scratch / "p.tgt"
        self.call("gcc", "-O1", "-g", "-static", self.write("p.c", PROGRAM), "-o", program)
        self.tracegloss("run", "--memory", "-o", trace, "--", program, status=139)
        fault, end = self.crashes(trace)
        self.assertEqual((fault["cause"], end["cause"]), ("SIGSEGV", "SIGSEGV"))
        self.assertEqual(functions(fault)[:2], ["get", "main"])
        self.assertEqual(fault["bad_value"]["variable"], "head")
        self.assertEqual(functions(fault["bad_value"]["writer"])[0], "spoil")

        self.tracegloss("run", "-o", trace, "--", program, status=139)
        fault, _ = self.crashes(trace)
        self.assertEqual((fault["guessed"], fault["bad_value"]), (True, None))

        self.tracegloss("run", "-o", trace, "--", program, "x", status=134)
        fault, _ = self.crashes(trace)
        self.assertEqual(fault["cause"], "SIGABRT")
        self.assertRegex(" ".join(functions(fault)), "abort main")
