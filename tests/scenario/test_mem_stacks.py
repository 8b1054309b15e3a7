"""`mem --stacks`, against the marks that programs find in their own stacks."""

import csv
import io
import json
import os

from firmware import FirmwareScenario
from firmware_steps import MACHINES, steps
from support import CORPUS, DATA, needs_corpus

BARE = "clang", "-g", "-O1", "-nostdlib", "-static", "-fuse-ld=lld"
EXIT = {
    "riscv32": "li a0, 0; li a7, 93; ecall",
    "arm": "mov r0, #0; mov r7, #1; svc 0",
    "aarch64": "mov x0, 0; mov x8, 93; svc 0",
}
TARGETS = {
    "riscv32": ("riscv32", "--target=riscv32"),
    "a32": ("arm", "--target=armv7a-linux-gnueabi"),
    "thumb": ("arm", "--target=thumbv7a-linux-gnueabi"),
    "aarch64": ("aarch64", "--target=aarch64-linux-gnu"),
}


class Stacks(FirmwareScenario):
    def stacks(self, *arguments):
        rows = json.loads(self.output("mem", "--stacks", "-f", "json", *arguments))["stacks"]
        return {row["name"]: row for row in rows}

    def run_user(self, target, source):
        processor, option = TARGETS[target]
        source = self.write("p.c", source.replace("EXIT", f'__asm__ volatile("{EXIT[processor]}")'))
        self.output(*BARE[1:], option, source, "-o", "p.elf", program=BARE[0])
        steps = {**os.environ, "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
        logging = "-d", "in_asm,exec,nochain,cpu", "-D", "p.log"
        self.output(*logging, "p.elf", program=f"qemu-{processor}", env=steps)
        return "p.elf", "p.log"

    def test_peaks_are_the_programs_own_marks(self):
        sizes = {"sensor": 256, "control": 256, "logger": 512, "idle": 192}
        for port in MACHINES:
            with self.subTest(port):
                elf, log, marks = steps(port)
                rows = self.stacks(elf, log)
                for key, expected in ("bytes", marks), ("mark", marks), ("size", sizes):
                    self.assertEqual({name: rows[name][key] for name in sizes}, expected)
                deepest = [frame["function"] for frame in rows["logger"]["stack"]]
                self.assertEqual(deepest[1:], ["compress", *["write_record"] * 4, "logger"])
                self.assertEqual(rows[deepest[0]]["kind"], "handler")
                self.assertIn(f"; {marks['logger']} bytes, in ", self.output("mem", elf, log))
                self.assertEqual(self.stacks(self.record(port, elf, "--memory")), rows)

    def test_a_store_of_the_pattern_leaves_no_mark(self):
        run = self.run_user(
            "riscv32",
            """
            volatile unsigned stack[64];
            void fill(void) { for (int i = 0; i < 64; i++) stack[i] = 0xa5a5a5a5; }
            void done(void) { EXIT; }
            __asm__(".globl _start; .type _start,@function; _start: call fill; la sp, stack + 256;"
                    "addi sp, sp, -48; sw ra, 20(sp); lw s0, 0(sp); sw s0, 0(sp); call done;"
                    ".size _start, . - _start");
            """,
        )
        row = json.loads(self.output("mem", "--stacks", "-f", "json", *run))["stacks"][0]
        self.assertEqual([row["bytes"], row["mark"]], [48, 28])

    def test_a_forged_context_counts_but_a_canary_does_not(self):
        run = self.run_user(
            "riscv32",
            """
            volatile unsigned stack[64];
            void fill(void) { for (int i = 0; i < 64; i++) stack[i] = 0xa5a5a5a5; }
            void forge(void) { stack[0] = 1, stack[40] = 2; }
            void done(void) { EXIT; }
            __asm__(".globl _start; .type _start,@function; _start: call fill; call forge;"
                    "la sp, stack + 256; addi sp, sp, -16; call done; .size _start, . - _start");
            """,
        )
        row = json.loads(self.output("mem", "--stacks", "-f", "json", *run))["stacks"][0]
        self.assertEqual([row["bytes"], row["mark"]], [96, 96])

    def test_the_red_zone_counts(self):
        source = self.write("p.S", ".globl _start; _start: push %rax; mov %rax, -40(%rsp); nop")
        self.call(
            "clang",
            "--target=x86_64-linux",
            *BARE[1:],
            "-Wl,-Ttext=0x10000",
            source,
            "-o",
            self.scratch / "p",
        )
        log = self.write(
            "log",
            '0, 0xfffb, 0x8000bc, "movl $0x8000, %esp", rsp -> 0x0000000000008000\n'
            '0, 0x10000, 0x50, "pushq %rax", store, 0x00007ff8, rsp -> 0x0000000000007ff8\n'
            '0, 0x10001, 0x24448948, "movq %rax, -0x28(%rsp)", store, 0x00007fd0\n'
            '0, 0x10006, 0x90, "nop"\n',
        )
        self.assertEqual([row["bytes"] for row in self.stacks("p", log).values()], [48])

    def test_every_mode_of_reading(self):
        self.assertSameInEveryMode("mem", "--stacks", *steps("cortex-m")[:2], "--to=insn:3000")

    def test_budgets(self):
        elf, log, marks = steps("cortex-m")
        words, most = ("mem", "--stacks", elf, log), marks["logger"]
        self.assertEqual(self.messages(*words, f"--max={most}", "--max=idle=64"), "")
        for budget, complaint in [
            (most - 1, f"logger reaches {most} bytes"),
            ("idle=63", "idle reaches 64 bytes"),
            ("absent=9", "'absent' ran"),
        ]:
            self.assertIn(complaint, self.messages(*words, f"--max={budget}", status=1))
        self.assertRefused("BYTES", *words, "--max=1k")
        self.assertRefused("needs --stacks", "mem", elf, log, "--max=1")
        pcs = self.write("pcs", "0x100\n" * 9)
        self.assertRefused("stack pointer", "mem", "--stacks", elf, pcs, "--trace-format=pcs")

    def test_a_move_to_another_stack_is_no_growth(self):
        """main and task each have one frame of 16 bytes, on stacks that lie 16 KB apart."""
        run = DATA / "mem/moved-stack/s.elf", DATA / "mem/moved-stack/s.log.zst"
        rows = csv.DictReader(io.StringIO(self.output("mem", "--stacks", "-f", "csv", *run)))
        self.assertEqual([(row["bytes"], row["size"]) for row in rows], [("16", "256")] * 2)
        self.assertIn("; 16 bytes, in ", self.output("mem", *run))

    @needs_corpus
    def test_interrupts_in_mid_switch_make_no_further_stacks(self):
        folder = CORPUS / "call-stacks"
        rows = self.stacks(folder / "O2.elf", folder / "O2.pcsp.zst")
        self.assertEqual(set(rows), {"_start", "coB", "preB", "trap_entry"})

    def test_large_frames_and_alloca(self):
        source = """
            __attribute__((noinline)) void use(volatile char *bytes) { bytes[0] = 1; }
            __attribute__((noinline)) void vary(int size) { use(__builtin_alloca(size)); }
            volatile int size = 20000;
            __attribute__((noinline)) void big(void) { char b[70000]; use(b); vary(size); use(b); }
            void _start(void) { big(); EXIT; }
        """
        for target in TARGETS:
            with self.subTest(target):
                (row,) = self.stacks(*self.run_user(target, source)).values()
                self.assertIn(row["bytes"], range(90000, 90200))
                self.assertEqual(row["function"], "vary")

    def test_an_overflow_of_one_row_of_an_array(self):
        run = self.run_user(
            "riscv32",
            """
            char stacks[3][256];
            void done(void) { EXIT; }
            __asm__(".globl _start; .type _start,@function; _start: la sp, stacks + 512; call task;"
                    ".size _start, . - _start; .type task,@function;"
                    "task: addi sp, sp, -272; sw ra, 8(sp); call done; .size task, . - task");
            """,
        )
        (row,) = self.stacks(*run).values()
        self.assertEqual(
            [row[k] for k in ("bytes", "mark", "size", "overflow")], [272, 264, 256, 16]
        )
        complaint = self.messages("mem", "--stacks", *run, "--max=1000", status=1)
        self.assertIn("overflows its 256 bytes by 16, into stacks", complaint)
