"""Real runs of QEMU: blocks against single steps, and accesses against what the program did."""

import subprocess
from collections import Counter

from event_lines import ReaderScenario
from support import DATA

CLANG = ["clang", "-O1", "-g", "-nostdlib", "-static", "-fno-pic", "-ffreestanding", "-fuse-ld=lld"]
RISCV = ["-mno-relax", "-mcmodel=medany"]
# The compiler's flags, where code and data go, and QEMU's command up to the program.
MACHINES = {
    "rv32": (
        ["--target=riscv32", "-march=rv32imac", *RISCV],
        0x80000000,
        0x80004000,
        "riscv32 -M virt -bios",
    ),
    "rv64": (
        ["--target=riscv64", "-march=rv64imac", *RISCV],
        0x80000000,
        0x80004000,
        "riscv64 -M virt -bios",
    ),
    "cortex-m": (
        ["--target=thumbv7m-none-eabi"],
        0,
        0x20000000,
        "arm -M mps2-an385 -semihosting -kernel",
    ),
    "aarch64": (
        ["--target=aarch64-linux", "-mgeneral-regs-only"],
        0x40100000,
        0x40104000,
        "aarch64 -M virt -cpu cortex-a53 -kernel",
    ),
    "x86": (
        ["--target=i386-linux", "-mno-sse"],
        0x100000,
        0x104000,
        "i386 -device isa-debug-exit,iobase=0xf4 -dfilter 0x100000..0x1fffff -kernel",
    ),
}
ROUNDS, FAULTS = 10, 3


class Runs(ReaderScenario):
    def call(self, *words, statuses=(0,)):
        done = subprocess.run(
            words,
            cwd=self.scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=False,
        )
        self.assertIn(done.returncode, statuses, done.stderr)
        return done.stdout

    def single_steps(self, qemu):
        if b"one-insn-per-tb" not in self.call(qemu, "-h"):
            return ["-singlestep"]
        return ["-accel", "tcg,one-insn-per-tb=on"] if "system" in qemu else ["-one-insn-per-tb"]


class BlocksAndSteps(Runs):
    def check(self, machine):
        flags, code, data, command = MACHINES[machine]
        layout = f"-Wl,--defsym=CODE={code},--defsym=DATA={data},--build-id=none"
        layout += f",-T,{DATA / 'qemu/work.ld'}"
        self.call(*CLANG, *flags, layout, DATA / "qemu/work.c", "-o", "elf")
        qemu = f"qemu-system-{command} elf -display none -nic none -serial none -D log".split()
        qemu += ["-d", "in_asm,exec,nochain,int"]
        results = []
        for stepping in (self.single_steps(qemu[0]), []):
            for clock in ([], ["-icount", "shift=4,sleep=off"]):
                # x86's exit device cannot give 0.
                self.call(
                    *qemu, *stepping, *clock, statuses=range(256) if machine == "x86" else [0]
                )
                events = self.events("elf", "log", "--from=main", "--to=quit")
                ran = [event for event in events if event["kind"] == "instruction"]
                traps = Counter(
                    "interrupt" in (e["flags"] or "") for e in events if e["kind"] == "trap"
                )
                self.assertEqual(traps, {True: ROUNDS, False: FAULTS}, (stepping, clock))
                # How long a wait takes depends on the host.
                counts = Counter((e["pc"], e["flags"]) for e in ran if e["function"] != "wait_for")
                self.assertEqual(
                    {n for e, n in Counter(e["pc"] for e in ran if e["function"] == "put").items()},
                    {ROUNDS},
                )
                results.append(counts)
                self.assertEqual(counts, results[0], (stepping, clock))

    def test_rv32(self):
        self.check("rv32")

    def test_rv64(self):
        self.check("rv64")

    def test_cortex_m(self):
        self.check("cortex-m")

    def test_aarch64(self):
        self.check("aarch64")

    def test_x86(self):
        self.check("x86")


# Each instruction, with its accesses as offsets from the base: r0, x0 and sp point at it, and r1
# and x1 are 2. "s4@8" is a store of 4 bytes at offset 8.
ARM = {
    "str r2, [r0, #8]": "s4@8",
    "strb r2, [r0, r1]": "s1@2",
    "ldrsh r3, [r0, r1]": "l2@2",
    "strh r2, [r0, #6]": "s2@6",
    "ldr r3, [sp, #8]": "l4@8",
    "ldrsb r3, [r0, #-3]": "l1@-3",
    "str r2, [r0], #4": "s4@0",
    "ldr r3, [r0, #-4]!": "l4@-4",
    "ldr r3, [r0, r1, lsl #2]": "l4@8",
    "str r2, [r0, #1024]": "s4@1024",
    "strd r2, r3, [r0, #-16]": "s4@-16 s4@-12",
    "ldrd r4, r5, [r0], #8": "l4@0 l4@4",
    "push {r2, lr}": "s4@-8 s4@-4",
    "pop {r4, r8}": "l4@0 l4@4",
    "stmia r0!, {r1, r2}": "s4@0 s4@4",
    "ldmdb r0, {r4, r5}": "l4@-8 l4@-4",
    "ldrex r4, [r0]; strex r5, r2, [r0]; strex r5, r2, [r0]": "l4@0 s4@0",
    "ldrexb r4, [r0]; clrex": "l1@0",
    "vmov d1, r2, r1; vstr d1, [r0, #-8]; vldr s5, [r0, #-4]": "s8@-8 l4@-4",
    "vpush {s2, s3}": "s4@-8 s4@-4",
    "pld [r0]": "",
    "cmp r1, #2; ite ne; strne r2, [r0]; strbeq r2, [r0, #1]": "s1@1",
}
AARCH64 = {
    "str x2, [x0, #16]": "s8@16",
    "ldrsw x3, [x0, #20]": "l4@20",
    "sturh w2, [x0, #-2]": "s2@-2",
    "ldrsb w3, [x0, #-1]!": "l1@-1",
    "str wzr, [x0], #4": "s4@0",
    "ldr x3, [x0, x1, lsl #3]": "l8@16",
    "mov w3, #-2; ldrh w3, [x0, w3, sxtw]": "l2@-2",
    "stp x2, x1, [sp, #-16]!": "s8@-16 s8@-8",
    "ldp w3, w4, [x0], #8": "l4@0 l4@4",
    "dup v1.2d, x2; stp q1, q1, [x0, #32]; ldr d2, [x0, #48]": "s16@32 s16@48 l8@48",
    "ld1 {v2.4s, v3.4s}, [x0]": "l32@0",
    "ld2 {v2.h, v3.h}[1], [x0]": "l4@0",
    "ldxr x3, [x0]; stxr w4, x2, [x0]; stxr w4, x2, [x0]": "l8@0 s8@0",
    "stlrb w2, [x0]; ldar w3, [x0]": "s1@0 l4@0",
    "swp x1, x3, [x0]": "l8@0 s8@0",
    "mov x3, #3; cas x3, x2, [x0]; cas x3, x2, [x0]": "l8@0 l8@0 s8@0",
    "prfm pldl1keep, [x0]": "",
}
BASE = 0x500800


class Accesses(Runs):
    def check(self, qemu, flags, start, reset, end, cases):
        lines = [".globl _start", start, *(f"{reset}; {case}" for case in cases), end]
        source = self.write("a.s", "\n".join([*lines, ".bss", ".space 4096", ""]))
        self.call(*CLANG, *flags, "-Wl,-Ttext=0x400000,-Tbss=0x500000", source, "-o", "elf")
        self.call(
            qemu, *self.single_steps(qemu), "-d", "in_asm,exec,nochain,cpu,fpu", "-D", "log", "elf"
        )
        accesses = [
            e for e in self.events("--strict", "elf", "log") if e["kind"] in ("load", "store")
        ]
        shown = [f"{e['kind'][0]}{e['size']}@{int(e['address'], 16) - BASE}" for e in accesses]
        self.assertEqual(shown, " ".join(cases.values()).split())

        # QEMU's loads must have found what our stores say was put there.
        memory, checked = {}, 0
        for access in accesses:
            self.assertIn("inferred", access["flags"])
            if access["size"] > 8:
                self.assertEqual(access["kind"] == "store", bool(access["value"]))
            if access["value"]:
                size = min(access["size"], 8)
                data = int(access["value"], 16).to_bytes(size, "little")
                for address, byte in enumerate(data, int(access["address"], 16)):
                    if access["kind"] == "store":
                        memory[address] = byte
                    else:
                        self.assertEqual(byte, memory.get(address, 0), access)
                        checked += byte != 0
        self.assertGreater(checked, 15)

    def test_thumb_and_a32(self):
        for state, mark in [(".thumb", ".thumb_func"), (".arm", "")]:
            start = f".syntax unified; {state}; {mark}\n"
            start += "_start: movw r2, #0x8182; movt r2, #0x8384; mov r1, #2"
            reset = f"movw r0, #{BASE & 0xFFFF}; movt r0, #{BASE >> 16}; mov sp, r0"
            end = "mov r0, #0; mov r7, #1; svc #0"
            self.check("qemu-arm", ["--target=armv7a-linux-gnueabihf"], start, reset, end, ARM)

    def test_aarch64(self):
        start = "_start: mov x2, #0x8181818181818181; movk x2, #0x1234; mov x1, #2"
        reset = f"mov x0, #{BASE & ~0xFFFF}; add x0, x0, #{BASE & 0xFFFF}; mov sp, x0"
        flags = ["--target=aarch64-linux", "-march=armv8.1-a"]
        self.check("qemu-aarch64", flags, start, reset, "mov x0, #0; mov x8, #93; svc #0", AARCH64)


PROCESSES = """
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
volatile int sum;
__attribute__((noinline)) void leaf(void) { sum++; }
void *work(void *unused) { for (int i = 0; i < 200; i++) leaf(); return unused; }
int main(int count, char **words) {
    pthread_t thread;
    work(0);
    if (words[1][0] == 't') {
        pthread_create(&thread, 0, work, 0);
        pthread_join(thread, 0);
    } else if (fork()) {
        wait(0);
    }
}
"""


class Processes(Runs):
    def record(self, word, items, log):
        self.call(
            "x86_64-linux-gnu-gcc",
            "-O1",
            "-static",
            "-pthread",
            self.write("p.c", PROCESSES),
            "-o",
            "elf",
        )
        self.call("qemu-x86_64", "-d", f"in_asm,exec,nochain,{items}", "-D", log, "elf", word)

    def test_a_fork_is_named(self):
        self.record("f", "page", "log")
        self.assertIn("called fork", self.messages("top", "elf", "log"))

    def test_threads_in_separate_files_share_their_listings(self):
        self.record("t", "tid", "log.%d")
        logs = sorted(self.scratch.glob("log.*"))
        self.assertEqual(len(logs), 2)
        for log in logs:
            self.assertEqual(self.messages("info", "elf", log), "")
            ran = Counter(e["pc"] for e in self.events("elf", log) if e["function"] == "leaf")
            self.assertGreater(len(ran), 1)
            self.assertEqual(set(ran.values()), {200})
