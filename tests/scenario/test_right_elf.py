"""The right ELF file is not refused, and its code gets the right names."""

from image_support import IMAGES, Images
from support import ROOT

NOP = "00000013"
ROM = "".join(f"{0x1000 + 4 * i:x}\n" for i in range(4))
PCS = "--trace-format=pcs"


def function(name, body):
    return f".globl {name}\n.type {name},%function\n{name}:\n{body}\n.size {name},.-{name}\n"


def pcs(*offsets):
    return "".join(f"{0x10000 + 4 * offset:x}\n" for offset in offsets)


class Assembled(Images):
    def assemble(self, source, name="elf"):
        source = self.write("p.s", ".option norvc\n" + source)
        self.riscv(source, "-Wl,-Ttext=0x10000", "-o", name)

    def clang(self, target, source, name, start, *more):
        flags = ["-nostdlib", "-static", "-fuse-ld=lld", f"-Wl,-Ttext={start:#x}", *more]
        self.tool("clang", f"--target={target}", *flags, self.write("p.s", source), "-o", name)


class Fits(Assembled):
    def assertFits(self, log, *options):
        self.assertNotIn("not fit", self.messages("top", "elf", self.write("log", log), *options))

    def test_hardware_loops(self):
        self.assemble(function("_start", "nop\n" * 30))
        # An end that falls through once has agreed, so each of these loops is cut short.
        rounds = [pcs(at, at + 1, at + 2, at + 1) + "1?0\n" for at in range(0, 30, 3)]
        self.assertFits("".join(rounds), PCS)

    def test_callees_that_a_filter_left_out(self):
        self.assemble(function("_start", "jal callee\n" * 10) + function("callee", "ret"))
        self.assertFits(pcs(*range(10)), PCS)

    def test_damaged_lines(self):
        self.assemble(function("_start", "nop\n" * 20))
        self.assertFits("".join(pcs(at) + "1?0\n" for at in range(0, 20, 2)), PCS)

    def test_a_trace_that_skips_instructions_is_told_so(self):
        self.assemble(function("_start", "nop\n" * 20))
        log = self.write("log", pcs(*range(0, 20, 2)))
        self.assertRefused("leave instructions out", "top", "elf", log, PCS)

    def test_single_patches_are_no_other_build_but_a_stretch_is(self):
        def log(differing):
            opcodes = ["00100513" if at in differing else NOP for at in range(100)]
            return "".join(
                f"core   0: 3 {0x10000 + 4 * at:#010x} (0x{opcode})\n"
                for at, opcode in enumerate(opcodes)
            )

        self.assemble(function("_start", "nop\n" * 100))
        self.write("log", log(range(0, 100, 10)))
        self.assertIn("in 10 opcodes", self.messages("top", "elf", "log"))
        self.assertRefused("10 of 100", "top", "elf", self.write("log", log(range(50, 60))))

    def test_a_region_that_ends_in_a_boot_loader(self):
        self.assemble(function("_start", "nop\n" * 20))
        log = ROM * 1000 + pcs(*range(20))
        self.assertFits(log, PCS, "--to=insn:5", "--debug-block-size=97")

    def test_diff_with_a_run_that_never_leaves_its_boot_rom(self):
        self.assemble(function("_start", "nop\n" * 20))
        good, stuck = self.write("good", ROM + pcs(*range(20))), self.write("stuck", ROM * 3)
        self.tracegloss("diff", "elf", good, stuck, PCS, status=1)
        self.assertRefused("does not fit", "diff", "elf", stuck, stuck, PCS)


class Names(Assembled):
    def test_an_unused_vector_does_not_name_the_default_handler(self):
        source = function("_start", "nop") + function("Default_Handler", "nop")
        for name in ("HardFault_Handler", "ADC_IRQHandler", "UART_IRQHandler"):
            source += f".weak {name}\n.set {name},Default_Handler\n"
        self.assemble(source)
        trace = "elf", self.write("log", pcs(0, 1)), PCS
        self.assertRegex(self.output("dump", *trace), r"0x10004 .*Default_Handler")
        self.assertRefused("for 'Default_Handler'", "top", *trace, "--inside=HardFault_Handler")
        self.assertHas(self.column("self", *trace, "--inside=Default_Handler"), Default_Handler=1)

    def test_a_task_has_no_number_without_a_namesake(self):
        demo = ROOT / "examples" / "demo"
        tasks = self.column("self", demo / "demo.elf", demo / "spike.log.zst", "--by=task")
        self.assertEqual(set(tasks), {"_boot", "trap_entry"})


class AddressSpaces(Assembled):
    """Two programs differ in their first instruction, and then run the same one by turns."""

    def test_cr3(self):
        for number, name in enumerate(("red", "blue"), 1):
            source = function("_start", f"mov ${number},%eax\nret") + function(name, "ret")
            self.clang("i386-linux", source, name, 0x400000)
        self.clang("i386-linux", (IMAGES / "paging.s").read_text(), "kernel", 0x100000, "-Wl,-N")
        machine = "-display none -no-reboot -kernel kernel -dfilter 0x100000..0x4fffff -D log"
        self.tool("qemu-system-i386", *machine.split(), "-d", "in_asm,exec,nochain,cpu")
        self.assertHas(self.column("self", "kernel", "red", "blue", "log"), red=3, blue=1)

    def test_ttbr0(self):
        for number, name in enumerate(("red", "blue"), 1):
            source = function("_start", f"mov x0,#{number}") + function(name, "nop")
            self.clang("aarch64-linux", source, name, 0x10000)
        log = ""
        for time, (space, is_shared) in enumerate([(1, 0), (2, 0), (1, 1), (2, 1), (1, 1), (1, 1)]):
            opcode = 0xD503201F if is_shared else 0xD2800000 | space << 5
            log += f"{time} clk IT (1) 00001000 d5182000 O EL1h_n : MSR TTBR0_EL1,x0\n"
            log += f"{time} clk R TTBR0_EL1 {space << 12:016x}\n"
            log += f"{time} clk IT (2) {0x10000 + 4 * is_shared:08x} {opcode:08x} O EL0t_n : OP\n"
        self.assertHas(self.column("self", "red", "blue", self.write("log", log)), red=3, blue=1)
