"""The readers of QEMU's log and of its execlog plugin."""

import shutil
import subprocess
import unittest

from event_lines import ReaderScenario, describe
from support import CORPUS, needs_corpus

DEMO = CORPUS / "programs/demo"

LISTING = """\
----------------
IN: main
Priv: 3; Virt: 0
0x00001000:  00000297          auipc                   t0,0
0x00001004:  431c              lw                      a5,0(a4)
0x00001006:  00028067          jr                      t0

"""
BLOCK = ["0x1000", "0x1004", "0x1006"]


def entry(pc, limit=0, cpu=0, host=None, flags=0xFF000200, base=0):
    host = 0x7F0000000000 + (host or pc)
    return f"Trace {cpu}: {host:#x} [{base:08x}/{pc:08x}/00109003/{flags | limit:08x}] main\n"


def step(pc, **options):
    return entry(pc, limit=1, **options)


def stopped(pc):
    return f"Stopped execution of TB chain before {0x7F0000000000 + pc:#x} [{pc:08x}] main\n"


def riscv_trap(pc, cause, name, is_async=0):
    return (
        f"riscv_cpu_do_interrupt: hart:0, async:{is_async}, cause:{cause:08x}, "
        f"epc:{pc:#010x}, tval:0x00000000, desc={name}\n"
    )


def riscv_dump(pc, sp, mepc=0, hart=None):
    hartid = "" if hart is None else f" mhartid  {hart:08x}\n"
    return (
        f" V      =   0\n pc       {pc:08x}\n{hartid} mepc     {mepc:08x}\n"
        f" x1/ra    00000007 x2/sp    {sp:08x}\n"
    )


class Blocks(ReaderScenario):
    def test_each_entry_gives_the_listed_instructions(self):
        first = "size=4 opcode=0x297 privilege=M text=auipc                   t0,0"
        events = [
            f"0x1000 {first}",
            "0x1004 size=2 opcode=0x431c privilege=M text=lw                      a5,0(a4)",
            "0x1006 size=4 opcode=0x28067 privilege=M text=jr                      t0",
        ]
        keys = ["size", "opcode", "privilege", "text"]
        self.assertEvents(LISTING + entry(0x1000) * 2, events * 2, keys=keys)

    def test_one_address_can_have_several_blocks_and_a_host_address_is_used_again(self):
        short = "----------------\nIN: \n0x00001000:  00000297  auipc t0,0\n\n"
        other = "----------------\nIN: \n0x00002000:  8082  ret\n\n"
        long_entry, short_entry = entry(0x1000), entry(0x1000, host=8)
        log = LISTING + long_entry + short + short_entry + long_entry + short_entry
        log += other + entry(0x2000, host=0x1000)
        self.assertEvents(log, [*BLOCK, "0x1000", *BLOCK, "0x1000", "0x2000"])

    def test_a_block_can_run_at_another_virtual_address(self):
        log = LISTING + entry(0x1000) + entry(0xC0001000, host=0x1000)
        self.assertEvents(log, [*BLOCK, "0xc0001000", "0xc0001004", "0xc0001006"])

    def test_x86_bytes_go_on_in_the_next_line(self):
        log = (
            "----------------\nIN: \n"
            "0x00401000:  48 c7 44 24 b8 00 10 00  movq     $0x1000, -0x48(%rsp)\n"
            "0x00401008:  00\n0x00401009:  c3                       retq     \n\n"
        )
        expected = ["0x401000 size=9", "0x401009 size=1"]
        self.assertEvents(log + entry(0x401000), expected, keys=["size"])

    def test_thumb_has_its_first_halfword_low(self):
        log = "----------------\nIN: \n0x00000030:  f000 f856  bl       #0xe0\n\n" + entry(0x30)
        self.assertEvents(log, ["0x30 thumb opcode=0xf856f000"], keys=["opcode"])

    def test_a_listing_of_bytes_alone(self):
        log = "Loaded reset SP 0x0 PC 0x0 from vector table\n----------------\nIN: \n"
        log += "0x00000030:  \nOBJD-T: 182000f056f8\n\n" + entry(0x30, base=0x800400)
        expected = ["0x30 thumb opcode=0x2018", "0x32 thumb opcode=0xf856f000"]
        self.assertEvents(log, expected, keys=["opcode"])

    def test_entries_of_old_releases(self):
        for line in [
            "0: 0x7f10 [00000000/00001000/0x3] ",
            "0x7f10 [0: 00001000]",
            "0x7f10 [00001000]",
        ]:
            self.assertEvents(f"{LISTING}Trace {line}\n", BLOCK)

    def test_annotate_has_the_instructions_after_their_entry(self):
        log = LISTING + entry(0x1000) + LISTING.replace("0x00001", "0x00002") + entry(0x2000)
        elf = self.write("empty.elf", empty_elf())
        lines = self.output("annotate", elf, self.write("log", log)).splitlines()
        shown = [line.strip() for line in lines if not line.startswith("#;")]
        given = [line.strip() for line in log.splitlines()]
        self.assertEqual(shown, given[:8] + given[3:6] + given[8:] + given[11:14])
        indented = [line.strip() for line in lines if line.startswith(" ")]
        self.assertEqual(indented, [given[7], *given[3:6], given[15], *given[11:14]])

    def test_bytes_that_qemu_cannot_disassemble_are_one_instruction(self):
        rdssp = [f"{byte}  .byte 0x{byte}" for byte in ("f3", "48", "0f", "1e")]
        rows = [*rdssp, "c8 48 85 c0  enter $-0x7ab8, $-0x40"]
        x86 = "".join(f"{0x1000 + i:#010x}:  {row}\n" for i, row in enumerate(rows))
        x86 += "0x00001008:  74 26  je 0x1030\n"
        thumb = "0x00001000:  e97f  .byte 0x7f, 0xe9\n0x00001002:  e97f 4770  ldrd r4, r7, [pc]\n"
        for machine, width, listing, expected in [
            (62, 8, x86, ["0x1000 size=5", "0x1005 size=3", "0x1008 size=2"]),
            (40, 4, thumb, ["0x1000 thumb size=4", "0x1004 thumb size=2"]),
        ]:
            elf = self.write("empty.elf", empty_elf(machine, width))
            self.assertEvents(
                f"{16 * '-'}\nIN: \n{listing}\n{entry(0x1000)}", expected, elf, keys=["size"]
            )


def empty_elf(machine=243, word_size=4):
    """The header of a program with nothing in it, by default for RV32."""
    identity = b"\x7fELF" + bytes([word_size // 4, 1, 1])
    return identity.ljust(16, b"\0") + bytes([2, 0, machine, 0, 1]).ljust(48, b"\0")


class Withdrawals(ReaderScenario):
    def test_a_stopped_block_did_not_run(self):
        self.assertEvents(LISTING + entry(0x1000) + stopped(0x1000) + entry(0x1000), BLOCK)

    def test_the_stopped_block_need_not_be_the_latest(self):
        log = step(0x10) + step(0x20, cpu=1) + stopped(0x10) + step(0x24, cpu=1)
        self.assertEvents(log, ["0x20 hart=1", "0x24 hart=1"], keys=["hart"])

    def test_of_two_cpus_in_a_block_the_stopped_one_enters_it_again(self):
        log = step(0x10) + step(0x10, cpu=1) + stopped(0x10) + step(0x14, cpu=1) + step(0x10)
        expected = ["0x10 hart=1", "0x14 hart=1", "0x10 hart=0"]
        self.assertEvents(log, expected, keys=["hart"])

    def test_a_rewound_block_ran_in_part(self):
        log = LISTING + entry(0x1000) + "cpu_io_recompile: rewound execution of TB to 00001004\n"
        self.assertEvents(log + step(0x1004), ["0x1000", "0x1004"])


class Traps(ReaderScenario):
    def test_a_fault_cuts_its_block(self):
        log = LISTING + entry(0x1000) + riscv_trap(0x1004, 5, "fault_load") + step(0x40)
        self.assertEvents(log, ["0x1000", "0x1004 unretired", "trap 0x1004 0x5 fault_load", "0x40"])

    def test_an_interrupt_or_a_failed_fetch_does_not(self):
        log = LISTING + entry(0x1000) + riscv_trap(0x1000, 0xB, "m_external", is_async=1)
        log += riscv_trap(0x40, 1, "fault_fetch")
        traps = ["trap 0x1000 0xb m_external interrupt", "trap 0x40 0x1 fault_fetch"]
        self.assertEvents(log, BLOCK + traps)

    def test_cortex_m(self):
        leave = "Taking exception 8 [QEMU v7M exception exit] on CPU 0\n"
        leave += "Exception return: magic PC fffffff9 previous exception 11\n"
        taking = "...taking pending nonsecure exception {}\n".format
        log = step(0x4C) + "Taking exception 2 [SVC] on CPU 0\n" + taking(11)
        log += step(0x44) + leave + "...tailchaining to pending exception\n" + taking(14)
        log += step(0x60) + leave + "...successful exception return\n"
        log += step(0x4E) + "Taking exception 16 [Semihosting call] on CPU 0\n"
        log += step(0x50) + "Taking exception 5 [IRQ]\n" + taking(17) + "...loaded new PC 0x71\n"
        log += "Taking exception 5 [IRQ]\n" + taking(15)
        expected = ["0x4c unretired", "trap 0x4c 0xb SVCall", "0x44"]
        expected += ["trap 0xe PendSV (tail chain) interrupt", "0x60", "0x4e", "0x50"]
        expected += ["trap 0x11 IRQ 1 interrupt", "trap 0x70 0xf SysTick interrupt"]
        self.assertEvents(log, expected)

    def test_aarch64(self):
        log = LISTING + entry(0x1000) + "Taking exception 4 [Data Abort] on CPU 0\n"
        log += "...from EL1 to EL1\n...with ESR 0x25/0x96000010\n...with ELR 0x1004\n" + step(0x200)
        log += "Taking exception 11 [Hypervisor Call] on CPU 0\n...handled as PSCI call\n"
        self.assertEvents(
            log, ["0x1000", "0x1004 unretired", "trap 0x1004 0x25 Data Abort", "0x200"]
        )

    def test_x86(self):
        log = step(0x10, cpu=1) + "check_exception old: 0xffffffff new 0xe\n"
        log += "     0: v=0e e=0002 i=0 cpl=0 IP=0008:00000010 pc=00000010 SP=0010:00007000\n"
        log += "EAX=00000000 EBX=00000000\nEIP=00000010 EFL=00000002 [-------] CPL=0\n"
        self.assertEvents(
            log, ["0x10 unretired hart=1", "trap 0x10 0xe page fault hart=1"], keys=["hart"]
        )


class Registers(ReaderScenario):
    def values(self, sp, mepc=0):
        return [f"value mepc = {mepc:#x}", "value ra = 0x7", f"value sp = {sp:#x}"]

    def test_a_step_has_its_dump_and_then_its_writes(self):
        expected = ["0x10", *self.values(0x100), "write sp = 0xf0", "0x14", *self.values(0xF0)]
        first, second = riscv_dump(0x10, 0x100), riscv_dump(0x14, 0xF0)
        self.assertEvents(step(0x10) + first + step(0x14) + second, expected)
        self.assertEvents(first + second, expected)

    def test_a_whole_block_has_no_writes(self):
        log = LISTING + entry(0x1000) + riscv_dump(0x1000, 1) + step(0x14) + riscv_dump(0x14, 2)
        self.assertEvents(log, ["0x1000", *self.values(1), *BLOCK[1:], "0x14", *self.values(2)])

    def test_what_a_trap_changes_is_no_write(self):
        log = step(0x10) + riscv_dump(0x10, 1) + riscv_trap(0x14, 7, "m_timer", is_async=1)
        log += step(0x40) + riscv_dump(0x40, 2, mepc=0x14)
        writes = [e for e in self.events(self.write("log", log)) if e["kind"] == "register_write"]
        self.assertEqual([(e["pc"], e["register"]) for e in writes], [("0x10", "sp")])

    def test_dumps_of_two_cpus_can_come_late(self):
        log = step(0x10) + step(0x10, cpu=1) + riscv_dump(0x10, 2, hart=1)
        events = self.events(self.write("log", log + riscv_dump(0x10, 1, hart=0)))
        stacks = [(e["hart"], e["value"]) for e in events if e.get("register") == "sp"]
        self.assertEqual(stacks, [(0, "0x1"), (1, "0x2")])

    def test_arm_and_x86(self):
        arm = "R00=00000001 R13=20010000 R15=00000030\nXPSR=41000000 -Z-- T priv-thread\n"
        expected = ["value r0 = 0x1", "value sp = 0x20010000", "value cpsr = 0x41000000"]
        self.assertEvents(arm, ["0x30", *expected])

        one, two = f"{1:016x}", f"{2:016x}"
        aarch64 = (
            f" PC={one} X00={two}\nQ01={one}:{two}\nZ02[3-2]={two}:{two}\n   [1-0]={two}:{one}\n"
        )
        self.assertEvents(aarch64, ["0x1", "value x0 = 0x2", "value v1 = 0x2", "value v2 = 0x1"])

        x86 = f"RAX={one} R8 ={two}\nRIP={one} RFL=00000202 [-------]\nXMM01={one} {two}\n"
        expected = ["value rax = 0x1", "value r8 = 0x2", "value eflags = 0x202", "value xmm1 = 0x2"]
        self.assertEvents(x86, ["0x1", *expected])


class Advice(ReaderScenario):
    def test_a_log_that_cannot_give_instructions(self):
        for log in [LISTING, entry(0x1000), riscv_trap(0, 2, "illegal_instruction")]:
            self.assertRefused("in_asm,exec,nochain", "info", self.write("log", log))

    def test_a_chained_log(self):
        link = "Linking TBs 0x7f10 index 0 -> 0x7f20\n"
        for log in [entry(0x1000, flags=0), "Trace 0x7f10 [00001000]\n" + link]:
            messages = self.messages("info", self.write("log", LISTING + log))
            self.assertEqual(messages.count("without 'nochain'"), 1)

    def test_blocks_that_are_not_listed(self):
        log = self.write("log", LISTING + entry(0x1000) + entry(0x2000) * 3)
        self.assertIn("3 times a block ran that the log does not list", self.messages("info", log))
        log = self.write("log", "".join(riscv_dump(pc, 0) for pc in range(0, 400, 40)))
        self.assertIn("seems to name whole blocks", self.messages("info", log))

    def test_console_output_is_counted_and_changes_nothing(self):
        log = "OpenSBI v1.1\n" + LISTING.replace("0x00001004", "hello\n0x00001004") + entry(0x1000)
        info = self.info(self.write("log", log))
        self.assertEqual((info["instructions"], info["skipped_lines"]), (3, 2))

    def test_too_many_cpus(self):
        self.cap()
        self.assertRefused("limit of 4096", "info", self.write("log", step(0, cpu=4096)))

    def test_the_load_address(self):
        log = "page layout changed following binary load\nstart_code  0x0000004000001000\n"
        self.assertEvents(log + step(0x10), ["mapping 0x4000001000", "0x10"])


def listing(pc, *rows):
    """Each row is an instruction's bytes and text; without bytes it takes four."""
    lines = ""
    for code, text in rows:
        lines += f"{pc:#010x}:  {code}  {text}\n"
        pc += len(code.replace(" ", "")) // 2 or 4
    return f"{16 * '-'}\nIN: \n{lines}\n"


def x86_trap(pc, vector, end=" env->regs[R_EAX]=00000000\n"):
    place = f"IP=0008:{pc:08x} pc={pc:08x} SP=0010:00007000"
    return f"     1: v={vector:02x} e=0000 i=1 cpl=0 {place}{end}"


class RealHabits(ReaderScenario):
    def elf(self, *arguments):
        return self.write("empty.elf", empty_elf(*arguments))

    def test_a_rewind_may_name_the_start_of_its_block(self):
        log = LISTING + entry(0x1000) + "cpu_io_recompile: rewound execution of TB to 00001000\n"
        self.assertEvents(log + step(0x1004), ["0x1000", "0x1004"])
        expected = ["0x1000", "trap 0x1004 0x7 m_timer interrupt"]
        self.assertEvents(log + riscv_trap(0x1004, 7, "m_timer", is_async=1), expected)

    def test_a_block_ends_at_wfi(self):
        log = listing(0x10, ("10500073", "wfi"), ("8082", "ret")) + entry(0x10)
        self.assertEvents(log + step(0x14), ["0x10", "0x14"])

    def test_a_listing_without_bytes(self):
        log = listing(0x10, ("", "dadd\tv0,a0,a1"), ("", "jr\tra"), ("", "nop")) + entry(0x10)
        self.assertEvents(log, ["0x10 size=4", "0x14 size=4", "0x18"], keys=["size", "opcode"])

    def test_a_fault_goes_to_an_instruction_that_can_cause_it(self):
        push, load, move = ("b510", "push {r4, lr}"), ("6802", "ldr r2, [r0]"), ("2303", "movs r3")
        literal = ("4c04", "ldr r4, [pc, #0x10]")
        fault = entry(0x10) + "Taking exception 4 [Data Abort] on CPU 0\n"
        fault += "...with CFSR.PRECISERR and BFAR 0xf0000000\n"
        fault += "...taking pending nonsecure exception 3\n"
        for first, flags in [(literal, None), (push, "guessed")]:
            log = self.write("log", listing(0x10, first, load, move) + fault)
            *_, last, trap = self.events(self.elf(40), log)
            self.assertEqual((last["pc"], last["flags"]), ("0x12", "unretired thumb"))
            self.assertEqual(
                [trap[key] for key in ("pc", "value", "text", "address", "flags")],
                ["0x12", "0x3", "HardFault (Data Abort, PRECISERR)", "0xf0000000", flags],
            )

    def test_an_x86_trap_goes_to_its_cpu_and_may_have_an_entry_in_its_line(self):
        log = listing(0x10, ("cd 80", "int $0x80")) + entry(0x10) + step(0x20, cpu=1)
        log += x86_trap(0x10, 0x80, step(0x21, cpu=1)) + " env->regs[R_EAX]=00000000\n"
        expected = ["0x20 hart=1", "0x10 unretired hart=0", "trap 0x10 0x80 hart=0"]
        expected += ["0x21 hart=1", "0x40 hart=0"]
        self.assertEvents(log + step(0x40), expected, self.elf(3), keys=["hart"])

    def test_of_two_cpus_in_a_block_the_one_in_the_handler_took_the_trap(self):
        log = listing(0x10, ("f7 f1", "divl %ecx"), ("90", "nop"))
        log += entry(0x10) + entry(0x10, cpu=1) + x86_trap(0x10, 0)
        events = self.events(self.elf(3), self.write("log", log + step(0x13, cpu=1) + step(0x40)))
        self.assertEqual([e["hart"] for e in events if e["kind"] == "trap"], [0])

    def test_the_dumps_of_traps_and_of_smm_are_not_instructions(self):
        dump = "EAX=00000001 EBX=00000000\nEIP=000eaced EFL=00000002 [-------] CPL=0\n"
        log = self.write("log", f"SMM: enter\n{dump}SMM: after RSM\n{dump}{x86_trap(16, 3)}{dump}")
        self.assertRefused("does not show what ran", "top", log)

    def test_resets_and_appended_runs_are_restarts(self):
        run = LISTING + entry(0x1000)
        for between, cause in [
            ("CPU Reset (CPU 0)\n", "reset"),
            ("Triple fault\nCPU Reset (CPU 0)\n", "triple fault"),
            ("", "another run"),
        ]:
            events = self.events(self.write("log", between + run + between + run))
            self.assertEqual([e["text"] for e in events if e["kind"] == "restart"], [cause])

    def test_digits_from_the_console_do_not_change_an_address(self):
        log = self.write(
            "log", step(0x10) + step(0x14).replace("00000014", "0000001abc4") + step(8)
        )
        self.assertEqual([e["pc"] for e in self.events(log)], ["0x10", "0x8"])

    def test_a_log_that_may_be_chained_gives_no_counts(self):
        self.assertRefused("'nochain'", "top", self.write("log", LISTING + entry(0x1000, flags=0)))
        log = self.write("log", LISTING + riscv_dump(0x1000, 0))
        self.assertRefused("nochain=1", "top", log)
        self.assertIn("3 instructions", self.output("top", log, "--trace-option", "nochain=1"))

    def test_any_digit_of_a_vector_is_a_write(self):
        log = "".join(
            step(pc) + riscv_dump(pc, 0) + f" v1       {high:016x}{7:016x}\n"
            for pc, high in [(0x10, 0), (0x14, 1)]
        )
        events = self.events("--strict", self.write("log", log))
        writes = [(e["register"], e["size"]) for e in events if e["kind"] == "register_write"]
        self.assertEqual(writes, [("v1", 16)])

    def test_a_thread_borrows_the_block_with_its_host_and_guest_address(self):
        self.write("t.1.log", LISTING + entry(0x1000, host=8))
        self.write("t.2.log", listing(0x10, ("8082", "ret")) + entry(0x10, host=8))
        log = self.write("t.3.log", entry(0x1000, cpu=1, host=8) + entry(0x10, cpu=1, host=8))
        self.assertEqual([event["pc"] for event in self.events(log)], [*BLOCK, "0x10"])

    def test_a_failed_condition(self):
        # In "it lt", with N and V equal and then not.
        for xpsr, flags in [(0x0100B800, "skipped thumb"), (0x8100B800, "thumb")]:
            log = listing(0x10, ("2201", "movs r2, #1")) + step(0x10)
            log += f"R00=00000000 R15=00000010\nXPSR={xpsr:08x} ---- T priv-thread\n"
            self.assertEqual(self.events(self.write("log", log))[0]["flags"], flags)

    def test_system_calls_name_libraries_and_signals(self):
        log = step(0x10) + '7 openat(-100,"/no/such.so",O_RDONLY) = 4\n'
        log += "7 mmap(0x00005000,4096,PROT_EXEC|PROT_READ,MAP_FIXED,4,0x1000)page layout changed\n"
        log += " = 0x00005000\n" + step(0x14)
        log += "--- SIGSEGV {si_signo=SIGSEGV, si_code=1, si_addr=0x00000008} ---\n"
        events = self.events("--strict", self.write("log", log))
        self.assertEqual(
            [(e["text"], e["address"]) for e in events if e["kind"] != "instruction"],
            [("/no/such.so", "0x5000"), ("SIGSEGV", "0x8")],
        )


class Execlog(ReaderScenario):
    def test_accesses_and_registers(self):
        log = (
            '0, 0x7e, 0x3f04f842, "str.w r3, [r2, #4]!", store, 0x20000004, RAM, r2 -> 0x20000004\n'
            '1, 0x82, 0xdead8813, "ldrh r3, [r2]", load, 0x00000010\n'
        )
        expected = [
            "0x7e thumb hart=0 opcode=0x3f04f842",
            "store 4 0x20000004 hart=0",
            "write r2 = 0x20000004 hart=0",
            "0x82 thumb hart=1 opcode=0x8813",
            "load 2 0x10 hart=1",
        ]
        self.assertEvents(log, expected, keys=["hart", "opcode"])

    def test_sizes_come_from_the_text(self):
        arm = {"strhi r0, [r1]": 4, "strhhi r0, [r1]": 2, "ldrsb.w r0, [r1]": 1, "pop {r4}": 4}
        arm |= {"ldrd r0, r1, [r2]": 8, "vldr d0, [r0]": 8, "tbh [pc, r0]": 2, "ldrls r0, [r1]": 4}
        aarch64 = {"ldrsw x0, [x1]": 4, "stp x0, x1, [sp]": 16, "stxr w0, x1, [x2]": 8}
        aarch64 |= {"ldur q0, [x0]": 16, "strb w0, [x1]": 1, "ld1 {v0.4s}, [x0]": None}
        riscv = {"lhu a0,0(a1)": 2, "fsd fa0,8(sp)": 8, "amoadd.w a0,a1,(a2)": 4, "sc.d a0": 8}
        for write, sizes in [("r0", arm), ("x30", aarch64), ("a0", riscv)]:
            log = f'0, 0x0, 0x3, "nop", {write} -> 0x00000000\n'
            log += "".join(f'0, 0x0, 0x3, "{text}", load, 0x10\n' for text in sizes)
            loads = [e for e in self.events(self.write("log", log)) if e["kind"] == "load"]
            self.assertEqual(dict(zip(sizes, (load["size"] for load in loads))), sizes)


# The load faults in mid-block.
FIRMWARE = """
.globl _start
_start: la t0, handler
        csrw mtvec, t0
        li a0, 50
1:      addi a0, a0, -1
        bnez a0, 1b
        li a1, 7
        li a2, 8
        li a3, 9
        lw a1, 0(zero)
        li a1, 10
        j _start
.align 2
handler: li t0, 0x100000
        li t1, 0x5555
        sw t1, 0(t0)
2:      wfi
        j 2b
"""
FIRMWARE_TO_TRAP = 3 + 1 + 2 * 50 + 3 + 1


def has(*programs):
    return unittest.skipUnless(all(map(shutil.which, programs)), f"needs {programs}")


class RealRuns(ReaderScenario):
    def run_tool(self, *command):
        subprocess.run(command, cwd=self.scratch, stdin=subprocess.DEVNULL, check=True, timeout=60)

    @has("riscv64-unknown-elf-gcc", "qemu-system-riscv64")
    def test_system_mode(self):
        source = self.write("firmware.S", FIRMWARE)
        self.run_tool("riscv64-unknown-elf-gcc", "-nostdlib", "-Wl,-Ttext=0x80000000", source)
        qemu = ["qemu-system-riscv64", "-M", "virt", "-display", "none", "-nic", "none"]
        qemu += ["-bios", "a.out", "-D", "log"]
        for logged in ["in_asm,exec,nochain,int", "in_asm,exec,nochain,int,cpu"]:
            self.run_tool(*qemu, "-d", logged)
            events = self.events("--strict", "a.out", "log", "--from=_start", "--to=handler")
            ran = [event for event in events if event["kind"] == "instruction"]
            self.assertEqual(len(ran), FIRMWARE_TO_TRAP)
            self.assertEqual((ran[-1]["text"][:2], ran[-1]["flags"]), ("lw", "unretired"))
            self.assertEqual(self.info("log")["traps"], 1)

    @has("riscv64-unknown-elf-gcc", "qemu-system-riscv64")
    def test_accesses_follow_from_single_steps(self):
        accesses = "li a0, 0x80001000\nli a1, -2\nsh a1, 6(a0)\nlh a1, 6(a0)\nld a0, 0(a0)\n"
        source = self.write("firmware.S", FIRMWARE.replace("li a0, 50", accesses + "li a0, 1"))
        self.run_tool("riscv64-unknown-elf-gcc", "-nostdlib", "-Wl,-Ttext=0x80000000", source)
        qemu = ["qemu-system-riscv64", "-M", "virt", "-display", "none", "-nic", "none"]
        usage = subprocess.run([qemu[0], "-h"], capture_output=True, check=False).stdout
        qemu += ["-accel", "tcg,one-insn-per-tb=on"] if b"one-insn" in usage else ["-singlestep"]
        for logged in ["in_asm,exec,nochain,cpu", "in_asm,exec,nochain,cpu,int"]:
            self.run_tool(*qemu, "-bios", "a.out", "-D", "log", "-d", logged)
            events = self.events("a.out", "log", "--from=_start", "--to=handler")
            # `lh` leaves its register as it was, `ld` overwrites its base, and `lw` faults.
            self.assertEqual(
                [describe(event, ()) for event in events if event["kind"] in ("load", "store")],
                [
                    "store 2 0x80001006 = 0xfffe",
                    "load 2 0x80001006 = 0xfffe",
                    "load 8 0x80001000 = 0xfffe000000000000",
                ],
            )

    @has("clang", "ld.lld", "qemu-aarch64")
    def test_user_mode(self):
        source = "mov x1, #30\n1: subs x1, x1, #1\nb.ne 1b\nmov x0, #0\nmov x8, #93\nsvc #0\n"
        source = self.write("loop.S", ".globl _start\n_start: " + source)
        self.run_tool(
            "clang", "--target=aarch64-linux", "-nostdlib", "-static", "-fuse-ld=lld", source
        )
        usage = subprocess.run(["qemu-aarch64", "-h"], capture_output=True, check=False).stdout
        single = "-one-insn-per-tb" if b"one-insn-per-tb" in usage else "-singlestep"
        for options in [
            ["-d", "in_asm,exec,nochain,page"],
            ["-d", "in_asm,cpu,nochain"],
            [single, "-d", "exec,nochain"],
            [single, "-d", "exec,cpu,fpu,nochain"],
        ]:
            self.run_tool("qemu-aarch64", *options, "-D", "log", "./a.out")
            self.assertEqual(self.info("--strict", "log")["instructions"], 1 + 2 * 30 + 3)
        writes = [e for e in self.events("log") if e["kind"] == "register_write"]
        counter = [int(e["value"], 16) for e in writes if e["register"] == "x1"]
        self.assertEqual(counter, list(range(30, -1, -1)))


@needs_corpus
class Corpus(ReaderScenario):
    def info(self, *arguments):
        # The facts count whole blocks. Here hart 1 parks in "wfi; j", and never gets to the j.
        info = super().info(*arguments)
        info["instructions"] += arguments[0].name == "harts-rv64.q7-blocks.log.zst"
        return info

    def test_facts(self):
        self.assertFacts("qemu")

    def test_every_mode(self):
        log = CORPUS / "qemu/harts-rv64.q7-blocks.log.zst"
        self.assertSameInEveryMode("dump", log)
        self.assertSameInEveryMode("annotate", CORPUS / "programs/harts/harts-rv64.elf", log)

    def test_dumps_and_the_plugin_agree_on_what_was_written(self):
        def writes(name):
            events = self.events(DEMO / "demo-cm3.elf", CORPUS / "qemu" / name, "--to=insn:4000")
            return [
                (e["index"], e["register"], e["value"])
                for e in events
                if e["kind"] == "register_write" and e["register"] != "cpsr" and e["index"] > 1
            ]

        from_plugin = writes("demo-cm3.q10-execlog-regs.log.zst")
        self.assertGreater(len(from_plugin), 1000)
        self.assertEqual(sorted(writes("demo-cm3.q7-cpu-head.log.zst")), sorted(from_plugin))
