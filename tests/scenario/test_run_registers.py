"""The registers that are worked out from `run --memory`, against those that QEMU itself dumps."""

import csv
import io
import random

from firmware import MACHINES, FirmwareScenario

# In a template: l is a low register, r any other, u a small number, s a shift and c a condition.
THUMB = """
    movs {l}, #{u} | adds {l}, {l}, {l} | subs {l}, {l}, #5 | subs {l}, #{u} | lsls {l}, {l}, #{s}
    lsrs {l}, {l}, #32 | asrs {l}, {l}, #{s} | ands {l}, {l} | eors {l}, {l} | orrs {l}, {l}
    bics {l}, {l} | mvns {l}, {l} | negs {l}, {l} | muls {l}, {l} | lsls {l}, {l} | asrs {l}, {l}
    adcs {l}, {l} | rors {l}, {l} | cmp {r}, {r} | tst {l}, {l} | mov {r}, {r} | add {r}, {r}
    uxtb {l}, {l} | uxth {l}, {l} | sxtb {l}, {l} | rev {l}, {l} | add {l}, sp, #8 | mov {r}, pc
    movw {r}, #{u}1 | movt {r}, #{u}2 | mov {r}, #0xab00ab00 | mvn {r}, #0x3f000 | adr.w {r}, . - 8
    orr {r}, {r}, #0x11111111 | bic {r}, {r}, #0x00cd00cd | rsb {r}, {r}, #{u}
    addw {r}, {r}, #{u}1 | subw {r}, {r}, #{u} | add {r}, {r}, {r}, lsl #{s}
    eor {r}, {r}, {r}, asr #{s} | orn {r}, {r}, {r}, lsr #{s} | and {r}, {r}, {r}, ror #{s}
    lsr.w {r}, {r}, {r} | cmp.w {r}, #256 | mul {r}, {r}, {r} | mla {r}, {r}, {r}, {r}
    umull r0, r9, {r}, {r} | udiv {r}, {r}, {r} | ubfx {r}, {r}, #3, #4 | clz {r}, {r}
    ldr {r}, =0x12345{u} | ldr {l}, [r7, #4] | str {l}, [r7] | ldrb {l}, [r7, #3]
    strh {l}, [r7, #6] | ldrsb {r}, [r7, #-1] | ldrsh {r}, [r7, #6]
    movs r1, #2; ldrsh {l}, [r7, r1] | movs r1, #1; ldr {r}, [r7, r1, lsl #2] | str {r}, [r7, #-4]!
    ldr {r}, [r7], #4 | strd r3, r1, [r7, #-8]! | ldrd r9, r2, [r7], #8 | stm r7!, {{r0, r4}}
    ldmdb r7!, {{r1, r5, r12}} | mov r2, r7; ldm r2, {{r0, r2}} | push {{r0, r3}}; pop {{r1, r4}}
    push {{r2, r8, lr}}; pop {{r3, r9, r10}} | sub sp, #12; str {l}, [sp, #4]; add sp, #12
    ldrex r0, [r7]; strex r1, r2, [r7] | it {c}; add{c} {r}, #{u} | it {c}; ldr{c} {r}, [r7, #8]
    itt {c}; mov{c} {l}, #{u}; str{c} {r}, [r7, #4]! | bl leaf | ldr r3, =leaf; blx r3 | svc 0
    mrs {r}, psp | mrs {r}, msp | mrs {r}, primask
    mrs r0, control; eor r0, #2; msr control, r0; isb | vmov s1, {r}; vmov {r}, s1
    vpush {{d8}}; vpop {{s0, s1}} | vmov r0, r9, d0 | vstr s0, [r7, #8]
"""
THUMB_PROGRAM = """
.syntax unified; .cpu cortex-m4; .fpu fpv4-sp-d16
.word 0x20001000, reset
.fill 9, 4, 0
.word service, 0, 0, pend_sv, tick
function reset
    push {{r0}}
    ldr r0, =0xe000ed88; mov r1, #0xf00000; str r1, [r0]; isb
    ldr r0, =0xe000ed20; mov r1, #0xff0000; str r1, [r0]
    ldr r0, =0x20002000; msr psp, r0; ldr r7, =0x20004000
    ldr r0, =0xe000e010; movs r1, #22; str r1, [r0, #4]; movs r1, #7; str r1, [r0]
{body}
    cpsid i; movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab
function leaf
    bx lr
function service
    cmp r0, r0; it ne; bxne lr; it eq; bxeq lr
function tick
    push {{r4, lr}}; ldr r4, =0xe000ed04; mov r1, #0x10000000; str r1, [r4]; pop {{r4, pc}}
function pend_sv
    movs r0, #9; mov r12, r0; bx lr
"""
RISCV = """
    li {r}, {u} | li {r}, -{u}54321 | lui {r}, {s} | lui {r}, 0xfffff | auipc {r}, {u} | mv {r}, {r}
    addi {r}, {r}, -{u} | addi a0, a0, -{s} | add {r}, {r}, {r} | add a1, a1, {r}
    sub {r}, {r}, {r} | sub a2, a2, {l} | xor a3, a3, {l} | or a4, a4, {l} | and a5, a5, {l}
    andi a0, a0, -{s} | xori {r}, {r}, {u} | ori {r}, {r}, -{u} | slli {r}, {r}, {s}
    srli {r}, {r}, {s} | slli a1, a1, {s} | srai {r}, {r}, {s} | srli a2, a2, {s} | srai a3, a3, {s}
    sll {r}, {r}, {r} | sra {r}, {r}, {r} | srl {r}, {r}, {r} | slt {r}, {r}, {r}
    sltiu {r}, {r}, {u} | mul {r}, {r}, {r} | divu {r}, {r}, {r} | mulh {r}, {r}, {r}
    lw {r}, 4(s1) | sw {r}, 4(s1) | lb {r}, 7(s1) | lhu {r}, 6(s1) | lh {r}, 6(s1) | sb {r}, -1(s1)
    sw {r}, 8(sp) | lw {r}, 8(sp) | addi sp, sp, -48 | addi sp, sp, 496 | addi {l}, sp, 340
    amoadd.w {r}, {r}, (s1) | lr.w {r}, (s1); sc.w {r}, {r}, (s1) | csrrw {r}, mscratch, {r}
    csrr {r}, mscratch | csrs mscratch, {r} | csrr {r}, misa | jal leaf | la t0, leaf; jalr t0
    add zero, {r}, {r}
"""
RV64 = """
    addiw {r}, {r}, -{u} | addiw a0, a0, {s} | addw a1, a1, {l} | subw a2, a2, {l}
    subw {r}, {r}, {r} | slliw {r}, {r}, {s} | srliw {r}, {r}, {s} | sraiw {r}, {r}, {s}
    sllw {r}, {r}, {r} | srlw {r}, {r}, {r} | mulw {r}, {r}, {r} | slli a3, a3, 37
    srai {r}, {r}, 40 | srli a4, a4, 33 | ld {r}, 8(s1) | sd {r}, 8(s1) | lwu {r}, 4(s1)
    sd {r}, 16(sp) | ld {r}, 16(sp)
"""
RISCV_PROGRAM = """
function reset
    la s1, reset + 0x10000; la sp, reset + 0x20000
{body}
    li t0, 0x100000; li t1, 0x5555; sw t1, 0(t0)
1:  j 1b
function leaf
    ret
"""
# Only `li` changes ra. The core cannot multiply, and user mode may not use mscratch.
TRAPPING_PROGRAM = """
function reset
    la t0, handler; csrw mtvec, t0; csrw mscratch, t0
    li t0, -1; csrw pmpaddr0, t0; csrwi pmpcfg0, 0x1f
    la t0, 1f; csrw mepc, t0; mret
1:  li ra, 5; .half 0x9002, 1 # c.ebreak, c.nop
    li ra, 6; mul ra, ra, ra
    li ra, 7; csrr ra, mscratch
    li t0, 0x100000; li t1, 0x5555; sw t1, 0(t0)
1:  j 1b
.balign 4
function handler
    csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; mret
"""
# The result of a division is not worked out.
ALLOCA_PROGRAM = """
.syntax unified; .cpu cortex-m4
.word 0x20001000, reset
function reset
    push {r0}; movs r0, #40; movs r1, #64; movs r2, #2; bl down
    movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab
function down
    push {r7, lr}; mov r7, sp; udiv r3, r1, r2; sub sp, sp, r3
    subs r0, #1; beq 1f; bl down
1:  mov sp, r7; pop {r7, pc}
"""


class Choices(dict):
    """Each use of a key in a template gives another value, but a condition stays."""

    def __missing__(self, key):
        return self["generator"].choice(self["lists"][key])


def random_lines(templates, low, others):
    generator = random.Random(19)
    lists = {"l": low.split(), "r": (low + " " + others).split(), "u": range(1, 256)}
    lists["s"] = range(1, 32)
    lines = [line.strip() for line in templates.strip().replace("\n", "|").split("|")] * 12
    generator.shuffle(lines)
    for line in lines:
        condition = generator.choice(["eq", "ne", "cs", "mi"])
        yield line.format_map(Choices(generator=generator, lists=lists, c=condition))


class Registers(FirmwareScenario):
    def events(self, trace):
        return csv.DictReader(io.StringIO(self.output("dump", "-f", "csv", trace)))

    def compare(self, port, elf):
        """Each known register before each instruction. Returns the share of known results."""
        dumps = []
        for event in self.events(self.log(port, elf, "in_asm,exec,nochain,int,cpu")):
            if event["kind"] == "instruction":
                dumps.append({"pc": event["pc"]})
            elif event["kind"] == "register_value":
                dumps[-1][event["register"]] = event["value"]
        known, results, expected, before = {}, [], iter(dumps), None
        for event in self.events(self.record(port, elf, "--memory")):
            if event["kind"] == "instruction":
                dump = next(expected)
                claims = {name: value for name, value in known.items() if value}
                wanted = {name: dump[name] for name in [*claims, "pc"]}
                self.assertEqual({**claims, "pc": event["pc"]}, wanted, before)
                before = event
            elif event["kind"].startswith("register"):
                known[event["register"]] = event["value"]
                results.append(bool(event["value"]))
        self.assertIsNone(next(expected, None))
        self.assertTrue(known["sp"])
        return sum(results) / len(results)

    def test_random_thumb_code_among_interrupts(self):
        lines = random_lines(THUMB, "r0 r1 r2 r3 r4 r5 r6", "r8 r9 r10 r11 r12 lr")
        body = "\n".join(line + "; b 1f; .ltorg; 1:" * ("=" in line) for line in lines)
        elf = self.assemble("cortex-m4", THUMB_PROGRAM.format(body=body))
        self.assertGreater(self.compare("cortex-m4", elf), 0.7)

    def test_random_riscv_code(self):
        for port, templates in ("rv32", RISCV), ("rv64", RISCV.rstrip() + RV64):
            lines = random_lines(templates, "s0 a0 a1 a2 a3 a4 a5", "t1 t2 s5 a7 t6 ra")
            elf = self.assemble(port, RISCV_PROGRAM.format(body="\n".join(lines)))
            self.assertGreater(self.compare(port, elf), 0.7)

    def test_instructions_that_trap_where_traps_are_inferred(self):
        elf = self.assemble("rv32", TRAPPING_PROGRAM)
        machine, *options = MACHINES["rv32"].split()
        self.need(machine)
        command = machine, "-cpu", "rv32,m=false", "-d", "guest_errors", *options, elf
        self.tracegloss("run", "--memory", "-o", "p.tgt", "--", *command)
        values = [
            int(event["value"], 16)
            for event in self.events("p.tgt")
            if event["kind"] == "register_write" and event["register"] == "ra" and event["value"]
        ]
        self.assertEqual(values, [5, 6, 7])

    def test_calls_while_the_stack_pointer_is_unknown(self):
        trace = self.record("cortex-m4", self.assemble("cortex-m4", ALLOCA_PROGRAM), "--memory")
        warnings = self.messages("mem", "--stacks", trace)
        self.assertIn("lower bounds", warnings)
        self.assertNotIn("guessed", warnings)
        refusal = self.messages("mem", "--stacks", trace, "--max=100000", status=1)
        self.assertIn("cannot show that the budget", refusal)

    def test_switches_of_tasks(self):
        self.assertGreater(self.compare("cortex-m", self.variant("cortex-m", "-DTICKS=2")), 0.8)
