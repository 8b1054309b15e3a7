"""Which ELF file an address belongs to: libraries, overlays, and files that do not fit."""

import os
import re
import shutil
import struct
import subprocess

from image_support import EXIT, IMAGES, Images, on_x86
from support import EXAMPLE, ROOT, TRACEGLOSS, read

DEMO = ROOT / "examples" / "demo"
SPIKE_LOG = DEMO / "spike.log.zst"


class WrongFile(Images):
    def test_another_program_is_refused_and_nothing_is_written(self):
        wrong = [EXAMPLE / "program.elf", SPIKE_LOG]
        for command in (["top"], ["export", "-f", "lcov"], ["report"], ["annotate"], ["calls"]):
            with self.subTest(command=command):
                self.assertRefused("does not fit.*--force", *command, *wrong, "-o", "result")
                self.assertFalse((self.scratch / "result").exists())
        self.assertEqual(self.tracegloss("top", *wrong, "-q", status=2).stdout, b"")
        self.assertIn("warning: ", self.messages("top", *wrong, "--force"))
        self.assertRegex(self.output("info", *wrong), r"elf fits +no")

    def test_a_program_at_other_addresses_is_refused(self):
        self.assertRefused("no address of the trace", "top", IMAGES / "overlap/a.elf", SPIKE_LOG)

    def patched(self, elf, address):
        data = bytearray(elf.read_bytes())
        (table,) = struct.unpack_from("<I", data, 28)
        for i in range(struct.unpack_from("<H", data, 44)[0]):
            kind, offset, start, _, size = struct.unpack_from("<5I", data, table + 32 * i)
            if kind == 1 and start <= address < start + size:
                data[offset + address - start + 1] ^= 0x10
        return self.write("new.elf", bytes(data))

    def test_one_other_opcode_is_named(self):
        messages = self.messages("top", self.patched(DEMO / "demo.elf", 0x80000216), SPIKE_LOG)
        self.assertRegex(messages, r"in 1 opcode: 0x\w+ ran at 0x80000216 in check_limit")

    def test_also_if_it_runs_once_and_late(self):
        self.write(
            "late.c",
            "volatile int v;\n__attribute__((noipa)) void late(void) { v = 1; }\n"
            f"void _start(void) {{ for (int i = 0; i < 20000; i++) v += i; late(); {EXIT} }}",
        )
        self.riscv("late.c", "-o", "late")
        address = self.address("late", "late")
        new = self.patched(self.scratch / "late", address)
        self.qemu("riscv32", "late")
        for command in ("top", "info"):
            self.assertIn(f"ran at {address:#x} in late", self.messages(command, new, "log"))

    def test_a_file_that_changes_while_it_is_in_use(self):
        lines = read(SPIKE_LOG).splitlines(True)
        os.mkfifo(self.scratch / "pipe")
        for padding in (0, 4 << 20):  # the large one is mapped, not copied
            elf = self.write("e.elf", (DEMO / "demo.elf").read_bytes() + bytes(padding))
            command = [TRACEGLOSS, "top", elf, self.scratch / "pipe"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as top:
                # The pipe opens only after the ELF file has.
                with open(self.scratch / "pipe", "wb", buffering=0) as pipe:
                    elf.write_bytes(b"")
                    try:
                        pipe.write(b"".join(lines))
                    except BrokenPipeError:
                        pass
                result, messages = top.communicate()
            self.assertEqual((top.returncode, result), (2, b""))
            self.assertRegex(messages, rb"changed while it was in use")


OVERLAYS = """volatile int v;
#define IN(name) __attribute__((noipa, section(name)))
__attribute__((noipa)) void common(void) { v++; }
IN(".one") void first(int n) { common(); while (n--) v += 3; common(); }
IN(".two") void second(int n) { common(); while (n--) v ^= n; common(); }
extern char __load_start_one[], __load_stop_one[], __load_start_two[], __load_stop_two[], base[];
__attribute__((noipa)) void load(char *from, char *end)
{
    for (volatile char *to = base; from < end;) *to++ = *from++;
    __asm__ volatile(".word 0x100f");
}
void begin(void)
{
    for (int i = 0; i < 3; i++) {
        load(__load_start_two, __load_stop_two); second(5); second(5);
        load(__load_start_one, __load_stop_one); first(7);
    }
    *(volatile int *)0x100000 = 0x5555;
    for (;;);
}
__asm__(".section .init,\\"ax\\"\\n.globl _start\\n_start: li sp,0x80100000\\n j begin\\n.text");
"""
OVERLAY_SCRIPT = """SECTIONS { . = 0x80000000; .text : { *(.init) *(.text*) } .data : { *(.*bss*) }
base = 0x80010000; OVERLAY 0x80010000 : AT(0x80020000) { one { *(.one) } two { *(.two) } } }"""


class SharedAddresses(Images):
    def test_the_overlay_that_ran(self):
        files = [IMAGES / "overlay/ov.elf", IMAGES / "overlay/ov.log"]
        self.assertHas(self.column("self", *files), ov_b=406, ov_a=None)
        self.assertEqual(self.messages("top", *files), "")
        coverage = self.output("export", *files, "-f", "lcov")
        self.assertIn("FNDA:0,ov_a\nFNDA:1,ov_b\n", coverage)
        self.assertIn("DA:3,0\n", coverage)

    def test_overlays_that_begin_alike_and_take_turns(self):
        self.write("o.c", OVERLAYS)
        self.write("o.ld", OVERLAY_SCRIPT)
        self.riscv("o.c", "-T", "o.ld", "-o", "o")
        machine = ["-M", "virt", "-bios", "none", "-display", "none", "-kernel", "o"]
        self.tool("qemu-system-riscv32", *machine, "-d", "in_asm,exec,nochain", "-D", "log")
        self.assertHas(self.calls("o", "log"), first=3, second=6, common=18)
        self.assertSameInEveryMode("top", "o", "log")
        self.assertSameInEveryMode("annotate", "o", "log")
        self.assertHas(self.calls("o", "log", "--inside", "second"), first=None, common=12)
        self.assertHas(self.calls("o", "log", "log"), first=6, second=12)
        self.output("export", "o", "log", "-o", "o.pprof")
        self.assertHas(self.calls("o.pprof"), first=3, second=6)
        notes = re.findall(r"#; (first|second) \(o.c:(\d)\)", self.output("annotate", "o", "log"))
        self.assertEqual(set(notes), {("first", "4"), ("second", "5")})

    def test_of_two_programs_at_one_address_the_one_that_ran(self):
        a, b, log = (IMAGES / "overlap" / name for name in ("a.elf", "b.elf", "a.log"))
        for programs in ([a, b], [b, a]):
            self.assertEqual(self.column("self", *programs, log), self.column("self", a, log))
        self.assertHas(self.column("self", b, a, log), a_work=255)

    def test_two_programs_that_take_turns(self):
        a, b = IMAGES / "overlap/a.elf", IMAGES / "overlap/b.elf"
        shutil.copy(b, self.scratch / "b")
        (self.scratch / "b").chmod(0o755)
        self.qemu("riscv32", "b")
        turns = (IMAGES / "overlap/a.log").read_text() + (self.scratch / "log").read_text()
        both = self.write("both", 2 * turns)
        self.assertHas(self.calls(a, b, both), a_work=2, b_one=2, b_four=2)

    def test_code_that_two_programs_share_goes_by_the_address_space(self):
        for number, name in enumerate(("red", "blue"), 1):
            self.write(
                f"{name}.s",
                f".option norvc\n.globl _start\n_start: li a0,{number}\n"
                f".type {name},@function\n{name}: nop\n.size {name},4\n",
            )
            self.riscv(f"{name}.s", "-Wl,-Ttext=0x10000", "-o", name)
        log = ""
        for space, pc in [(1, 0), (2, 0), (1, 4), (2, 4), (1, 4), (1, 4)]:
            log += f"core   0: 1 0x80000000 (0x18051073) c384_satp {space:#010x}\n"
            first = f"({space << 20 | 0x513:#010x}) x10 {space:#010x}"
            log += f"core   0: 0 {0x10000 + pc:#010x} {'(0x00000013)' if pc else first}\n"
        self.assertHas(self.column("self", "red", "blue", self.write("log", log)), red=3, blue=1)

    def test_a_kernel_at_two_addresses_has_one_row_for_each_function(self):
        kernel, log = IMAGES / "kernel.elf", IMAGES / "kernel.log.zst"
        rows = self.rows(kernel, f"{kernel}@0xc0000000", log)
        self.assertEqual([row["self"] for row in rows if row["name"] == "fib"], ["733"])
        self.assertIn(f"add {kernel}@0xc0000000", self.messages("top", kernel, log))


LIBRARY = "volatile int {0}_count; void {0}_work(void) {{ {1} }}"
USER = """void one_work(void), two_work(void);
int main(void) { for (int i = 0; i < 3; i++) one_work(); two_work(); return 0; }"""


class Libraries(Images):
    def build(self, compiler, *flags):
        """Two small libraries, which begin with the same code."""
        (self.scratch / "lib").mkdir()
        for name, body in (("one", "one_count++;"), ("two", "while (two_count < 5) two_count++;")):
            self.write(f"{name}.c", LIBRARY.format(name, body))
            self.tool(compiler, "-g", "-shared", "-fPIC", f"{name}.c", "-o", f"lib/lib{name}.so")
        self.write("user.c", USER)
        self.tool(compiler, "-g", "user.c", "-Llib", "-lone", "-ltwo", *flags, "-o", "user")

    @on_x86
    def test_they_are_found_without_being_named(self):
        self.build("gcc", "-Wl,-rpath,$ORIGIN/lib")
        self.qemu("x86_64", "user")
        self.tool("valgrind", "--tool=lackey", "--trace-mem=yes", "--log-file=lackey", "./user")
        for log in ("log", "lackey"):
            self.assertHas(self.calls("user", log), one_work=3, two_work=1, main=1)
            costs = self.column("self", "user", log)
            self.assertLess(costs.get("(outside)", 0), sum(costs.values()) / 100)
        self.assertHas(self.calls("user", "log", "--no-libraries"), one_work=None, main=1)
        self.assertHas(self.calls("user", "log", "lackey", "-q"), one_work=6)
        files = re.findall(r"SF:.*/(.*)", self.output("export", "user", "log", "-f", "lcov"))
        self.assertEqual(files, ["user.c"])

    def test_those_of_another_system_are_under_its_root(self):
        self.build("aarch64-linux-gnu-gcc")
        (self.scratch / "root").mkdir()
        (self.scratch / "lib").rename(self.scratch / "root/lib")
        for name in ("libc.so.6", "ld-linux-aarch64.so.1"):
            shutil.copy(f"/usr/aarch64-linux-gnu/lib/{name}", self.scratch / "root/lib")
        self.qemu("aarch64", "user", "-L", self.scratch / "root")
        self.assertHas(self.calls("user", "log"), one_work=None)
        self.assertHas(self.calls("user", "log", "--sysroot", "root"), one_work=3, two_work=1)
        self.assertRefused("--sysroot takes a folder", "top", "user", "log", "--sysroot", "log")

    @on_x86
    def test_one_that_never_ran_claims_no_address(self):
        self.write("p.c", "int main(void) { return 0; }")
        self.write(
            "big.s", ".text\n.type big,@function\nbig: .fill 400000,1,0x90\n.size big,400000"
        )
        self.tool("gcc", "-g", "p.c", "-o", "p")
        # Valgrind puts the dynamic loader at this address.
        self.tool("gcc", "-shared", "big.s", "-Wl,-Ttext-segment=0x4000000", "-o", "big.so")
        self.tool("valgrind", "--tool=lackey", "--trace-mem=yes", "--log-file=log", "./p")
        alone = self.rows("p", "log", "--no-libraries")
        self.assertEqual(self.rows("p", "big.so", "log", "--no-libraries"), alone)

    @on_x86
    def test_a_plug_in_at_the_address_of_one_that_was_unloaded(self):
        for name in ("alpha", "beta"):
            self.write(f"{name}.c", f"void {name}(void) {{}} void run(void) {{ {name}(); }}")
            flags = ["-g", "-finstrument-functions", "-shared", "-fPIC"]
            self.tool("gcc", *flags, f"{name}.c", "-o", f"{name}.so")
        self.write(
            "host.c",
            """#include <dlfcn.h>
            static void use(const char *path, int n) {
                void *library = dlopen(path, RTLD_NOW);
                void (*run)(void) = dlsym(library, "run");
                while (n--) run();
                dlclose(library);
            }
            int main(void) { use("./alpha.so", 2); use("./beta.so", 5); use("./alpha.so", 1); }""",
        )
        self.tool("gcc", "-g", "-finstrument-functions", "host.c", "-o", "host")
        self.output("record", "-o", "log", "--", "./host")
        for given in ([], ["host"], ["host", "beta.so", "alpha.so"]):
            self.assertHas(self.calls(*given, "log"), alpha=3, beta=5, use=3)
        self.assertHas(self.calls("log", "--inside", "beta"), alpha=None, beta=5)
        self.assertIn("run (beta.c)", self.output("top", "log"))
        self.assertEqual(len(re.findall(r"entry.* beta ", self.output("dump", "log"))), 5)

    def test_a_log_outlives_the_program_that_it_names(self):
        self.write("p.c", "void f(void) {} int main(void) { f(); f(); return 0; }")
        self.tool("gcc", "-g", "-finstrument-functions", "p.c", "-o", "p")
        self.output("record", "-o", "log", "--", "./p")
        self.assertHas(self.calls("log"), f=2)
        self.tool("gcc", "-O2", "p.c", "-o", "p")
        os.utime(self.scratch / "log", (1e9, 1e9))
        calls = self.calls("log")
        self.assertEqual(sorted(calls[name] for name in calls if name.startswith("0x")), [1, 2])

    def test_an_indirect_function_stands_for_its_implementations(self):
        self.write(
            "i.c",
            """volatile int v, wants_fast = 1;
            static void slow(void) { v = 1; }
            static void quick(void) { v = 2; }
            static void *choose(void) { return wants_fast ? quick : slow; }
            void work(void) __attribute__((ifunc("choose")));
            int main(void) { for (int i = 0; i < 7; i++) work(); return 0; }""",
        )
        for compiler, machine in (
            ("gcc", os.uname().machine),
            ("aarch64-linux-gnu-gcc", "aarch64"),
        ):
            self.tool(compiler, "-g", "-O1", "-static", "i.c", "-o", "i")
            calls = self.calls("i", self.qemu(machine, "i"), "--inside", "work")
            self.assertHas(calls, quick=7, choose=None, work=None)
