"""replay: sessions of the real GDB, and the protocol against a model of the machine."""

import os
import random
import re
import shlex
import subprocess
import sys

from support import CORPUS, DATA, EXAMPLE, ROOT, TRACEGLOSS, Scenario, needs_corpus, read

sys.path.append(str(ROOT / "bench"))
from gdb_remote import Remote, frame

DEMO = DATA / "mem" / "demo-rv32.elf"
COMMITS = DATA / "mem" / "demo-rv32.commits.log.zst"
SNITCH = EXAMPLE / "program.elf", EXAMPLE / "trace.txt"
PROGRAMS = CORPUS / "programs" / "demo"
FORGET = "delete", "disconnect", "unset tdesc filename"
REFRESH = "maintenance flush register-cache"


def attach(elf, trace, target=None):
    """The commands that start a session. GDB is slow to start, so one may hold several."""
    target = target or "| " + shlex.join(map(str, [TRACEGLOSS, "replay", elf, trace]))
    return [*FORGET, (f"file {elf}", "^$"), f"target remote {target}"]


# What main.c does by construction; the checksum is that of the simulator's memory.
THE_DEMO = [
    "break fib",
    ("continue", r"fib \(n=(n@entry=)?12\)"),
    "continue",
    ("bt", r"#0  fib \(n=(n@entry=)?11\).*#1 .* fib \(n=(n@entry=)?12\).*main.c:51\n$"),
    ("print g_stats", r"count = 4, .* flags = 0 .* range = {min = -70, max = 320}"),
    ("print n", "= 11"),
    "continue 6",
    "delete",
    ("finish", "Value returned is .* = 5"),
    ("next", r"^10\t"),
    ("continue", "No more reverse-execution history"),
    "watch g_checksum",
    ("reverse-continue", r"Old value = 3396262718\nNew value = 0\n.*main.c:62"),
    ("x/i $pc", r"\tsw\t"),
    ("reverse-continue", "No more reverse-execution history"),
    ("continue", r"Old value = 0\nNew value = 3396262718"),
]


class Session(Scenario):
    def run_gdb(self, *script):
        """An item of the script is a command, or one and a pattern for its output."""
        steps = [(item, "") if isinstance(item, str) else item for item in script]
        words = ["gdb-multiarch", "-nx", "-batch"]
        for command, _ in steps:
            words += ["-ex", r"echo @@@\n", "-ex", command]
        text = subprocess.run(
            words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120, check=False
        ).stdout.decode()
        self.assertNotRegex(text, r"Sanitizer|runtime error:|internal-error|Ignoring packet")
        outputs = text.split("@@@\n")[1:]
        self.assertEqual(len(outputs), len(steps), text)
        for (command, pattern), output in zip(steps, outputs):
            self.assertTrue(re.search(pattern, output, re.DOTALL), f"{command}: {output}\n{text}")

    def debug(self, elf, trace, *script):
        self.run_gdb(*attach(elf, trace), *script)


class WithGdb(Session):
    def test_back_to_the_store(self):
        self.debug(DEMO, COMMITS, *THE_DEMO)

    def test_unknown_is_not_zero_and_the_past_is_not_writable(self):
        """A trace from mid-run does not trust the initial data either."""
        tail = self.write("tail.log", b"".join(read(COMMITS).splitlines(True)[30000:30100]))
        self.debug(
            DEMO,
            COMMITS,
            ("print $sp", "<unavailable>"),
            ("print $zero", "= 0"),
            ("print g_limit", "= 200"),
            ("x/x 0x8001fff0", "Cannot access memory"),
            ("print g_limit = 1", "Cannot access memory"),
            ("print $a0 = 1", "Could not write register"),
            ("print g_limit", "= 200"),
            *attach(DEMO, tail),
            ("print g_limit", "Cannot access"),
            ("x/i main", "addi?\tsp"),
        )

    def test_goto(self):
        self.debug(
            DEMO,
            COMMITS,
            ("monitor goto check_limit", "insn:21365"),
            REFRESH,
            ("bt", r"check_limit \(v=(v@entry=)?144\).*main.c:52"),
            "monitor goto main.c:20",
            REFRESH,
            ("frame", r"fill \(\) at \S*main.c:20"),
            # Its outermost call, of 465. Two instructions of main lie before check_limit.
            ("monitor goto return:fib", "0x800002ac, insn:21363"),
            ("monitor goto return:over_limit", "never reaches"),
            "monitor goto insn:21365",
            ("stepi", r"check_limit"),
            ("monitor when", "insn:21366"),
            ("monitor goto over_limit", "never reaches 'over_limit'"),
            ("monitor goto cycle:5", "has no cycle counts"),
            ("monitor when", "insn:21366"),
            ("monitor help", "goto WHERE"),
        )

    def test_snitch(self):
        """x is 1, 2, 3..., and y starts at 0.5 in steps of -0.25."""
        self.debug(
            *SNITCH,
            "break vec_ramp",
            "continue",
            ("continue", r"first=(first@entry=)?0.5, step=(step@entry=)?-0.25"),
            ("bt", r"#1 .*check_vectors .*main.c:21\n#2  main "),
            "delete",
            "break vec_distance2",
            "continue",
            ("print sum", "= 0\n"),
            "delete",
            ("up", "check_vectors"),
            ("print *y.at@3", r"{0.5, 0.25, 0}"),
            "watch -location x.at[3]",
            ("reverse-continue", r"Old value = 4\n.*vec_ramp"),
            ("x/i $pc", r"\tfsd\t"),
            ("print step", "= 1\n"),
        )

    def test_pcs_alone_step_through_source(self):
        pcs = re.findall(rb"^core +0: 3 (0x\w+)", read(COMMITS)[:30000], re.MULTILINE)[:-1]
        self.debug(
            DEMO,
            self.write("pcs.txt", b"\n".join(pcs) + b"\n"),
            "break main",
            "continue",
            ("step", r"fill \(\) at \S*main.c:19"),
            ("step", r"^20\t"),
            ("step", r"^19\t"),
            ("reverse-step", r"^20\t"),
            ("print $sp", "<unavailable>"),
            ("print g_limit", "Cannot access memory"),
        )

    def test_harts_are_threads(self):
        lines = read(COMMITS).splitlines(True)[:400]
        both = b"".join(line + line.replace(b"core   0", b"core   5") for line in lines)
        self.debug(
            DEMO,
            self.write("harts.log", both),
            ("info threads", r"Thread 1 \(hart 0\).*Thread 6 \(hart 5\)"),
            "break fill",
            ("continue", "Thread 1 hit Breakpoint 1"),
            ("continue", "Thread 2 hit Breakpoint 1"),
            ("bt", "fill.*main"),
            ("continue", "No more reverse-execution history"),
            ("reverse-continue", "Thread 2 hit Breakpoint 1"),
            ("reverse-continue", "Thread 1 hit Breakpoint 1"),
        )

    def test_arm_floats_and_big_endian(self):
        source = self.write("p.c", "int g = 1;\nvoid _start(void) { g = 2; g = 3; }\n")
        machines = {
            "armv7a-none-eabi": ("A", "svc", "s1 3fc00000", "$s1"),
            "aarch64-none-elf": ("O", "EL1h", "d1 3ff8000000000000", "$d1"),
            "aarch64_be-linux-gnu": ("O", "EL1h", "d1 3ff8000000000000", "$d1"),
        }
        build = "clang -g -nostdlib -static -fuse-ld=lld -Wl,-Ttext=0x10000,-Tdata=0x20000".split()
        script = []
        for target, (state, mode, write, name) in machines.items():
            elf = self.scratch / target
            subprocess.run([*build, f"--target={target}", source, "-o", elf], check=True)
            run = [f"0 clk IT (0) 0001000{n} 00000000 {state} {mode} : NOP" for n in (0, 4)]
            effects = [f"0 clk R {write}", "0 clk MW4 00020000 00000102"]
            trace = self.write(f"{target}.tarmac", "\n".join([run[0], *effects, run[1], ""]))
            script += [
                *attach(elf, trace),
                ("print g", "= 1\n"),
                (f"print {name}", "<unavailable>"),
                "stepi",
                ("print g", "= 258\n"),
                (f"print {name}", "1.5"),
            ]
        self.run_gdb(*script)

    def test_position_independent_aarch64_under_qemu(self):
        source = self.write(
            "p.c",
            "__attribute__((noinline)) double half(double x) { return x / 2; }\n"
            "volatile double g = 5;\n"
            'void _start(void) { g = half(g); __asm__("mov x0, 0; mov x8, 93; svc 0"); }\n',
        )
        elf, log = self.scratch / "p", self.scratch / "p.log"
        build = "clang --target=aarch64-linux-gnu -O1 -g -nostdlib -static-pie -fPIE -fuse-ld=lld"
        subprocess.run([*build.split(), source, "-o", elf], check=True)
        one_by_one = {**os.environ, "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
        record = ["qemu-aarch64", "-d", "exec,nochain,cpu,fpu,page", "-D", log, elf]
        subprocess.run(record, env=one_by_one, check=True)
        self.debug(
            elf,
            log,
            "break half",
            ("continue", r"half \(x=(x@entry=)?5\)"),
            ("finish", r"_start .*Value returned is .* = 2.5"),
        )

    def test_what_a_system_call_may_have_written_is_unknown(self):
        source = self.write(
            "p.c",
            "volatile char buffer[8], other, later;\n"
            "__attribute__((noinline)) void call(long number, long file) {\n"
            '  register long a7 __asm__("a7") = number, a0 __asm__("a0") = file,\n'
            '    a1 __asm__("a1") = (long)buffer, a2 __asm__("a2") = 4;\n'
            '  __asm__ volatile("ecall" : "+r"(a0) : "r"(a7), "r"(a1), "r"(a2) : "memory"); }\n'
            "void _start(void) { buffer[3] = buffer[4] = other = later = 7;\n"
            "  call(64, -1); call(63, 0); call(4000, 0); call(93, later - 7); }\n",
        )
        elf, log = self.scratch / "p", self.scratch / "p.log"
        build = "clang --target=riscv32 -mno-relax -O1 -g -nostdlib -static -fuse-ld=lld"
        subprocess.run([*build.split(), source, "-o", elf], check=True)
        one_by_one = {**os.environ, "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
        record = ["qemu-riscv32", "-d", "in_asm,exec,nochain,cpu", "-D", log, elf]
        subprocess.run(record, env=one_by_one, input=b"text", check=True)
        self.debug(
            elf,
            log,
            "break call",
            "continue",
            "continue",  # past write
            ("print buffer[3]", "= 7"),
            "continue",  # past read
            ("print buffer[3]", "Cannot access"),
            ("print buffer[4] + other", "= 14"),
            "continue",  # past a call that does not exist
            ("print other", "Cannot access"),
            ("print later", "= 7"),
        )

    def test_control_registers_that_change_unseen(self):
        run = (
            "core   0: 3 0x00000100 (0x34151073) c833_mepc 0x00000044\n"
            "core   0: 3 0x00000104 (0x34051073) c832_mscratch 0x00000055\n"
            "core   0: 3 0x00000108 (0xb0051073) c2816_mcycle 0x00000000\n"
            "core   0: 3 0x0000010c (0x00100513) x10 0x00000001\n"
            "core   0: exception trap_illegal_instruction, epc 0x00000110\n"
            "core   0: 3 0x00000200 (0x00000013)\n"
            "core   0: 3 0x00000204 (0x00000013)\n"
        )
        target = shlex.join([str(TRACEGLOSS), "replay", str(self.write("traps.log", run))])
        self.run_gdb(
            f"target remote | {target}",
            "stepi 3",
            ("print/x $mepc", "= 0x44"),
            ("print $mcycle", "<unavailable>"),
            "continue",
            ("print $mepc", "<unavailable>"),
            ("print/x $mscratch", "= 0x55"),
        )

    def test_port(self):
        words = [TRACEGLOSS, "replay", DEMO, COMMITS, "--port", "0"]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.search(r"127.0.0.1:(\d+)", server.stderr.readline())[1])
                with open("/proc/net/tcp") as sockets:
                    self.assertIn(f" 0100007F:{port:04X} 00000000:0000 0A ", sockets.read())
                self.assertRefused("in use", "replay", DEMO, COMMITS, "--port", port)
                script = "break fib", ("continue", "n@entry=12")
                self.run_gdb(*attach(DEMO, None, f"127.0.0.1:{port}"), *script)
                self.assertEqual(server.wait(60), 0)
            finally:
                server.kill()


class Protocol(Scenario):
    def connect(self, *arguments):
        remote = Remote(TRACEGLOSS, "replay", *arguments)
        self.addCleanup(lambda: self.assertEqual(remote.close()[0], 0))
        return remote

    def test_state_and_watchpoints_match_a_model(self):
        """Random stores of every size and alignment, over many chunks of the index."""
        dice = random.Random(8)
        stores, lines = [], []
        for number in range(20000):
            order = dice.randrange(3)
            address = dice.randrange(0x1000, 0x1040 if number % 500 else 0x1200)
            data = dice.randbytes(1 << order)
            stores.append((address, data))
            lines.append(f"core 0: 3 0x00000100 (0x00a50533) x{number % 31 + 1} 0x{number:08x}\n")
            opcode = 0x00A58023 | order << 12
            effect = f"mem 0x{address:08x} 0x{data[::-1].hex()}"
            lines.append(f"core 0: 3 0x00000104 (0x{opcode:08x}) {effect}\n")
        remote = self.connect(self.write("random.log", "".join(lines)))
        counts = [0, 1, len(stores) - 1, *dice.sample(range(len(stores)), 25)]
        memory, memories = {}, dict.fromkeys(counts)
        for count, (address, data) in enumerate(stores):
            if count in memories:
                memories[count] = dict(memory)
            memory.update(enumerate(data, address))
        for count in counts:
            remote.monitor(f"goto insn:{2 * count + 1}")
            memory = memories[count]
            registers = [max(range(i, count, 31), default=None) for i in range(31)]
            self.assertEqual(remote.rv32_registers()[1:33], [*registers, 0x100])
            for address in dice.sample(range(0x1000, 0x1200), 40):
                known = next(n for n in range(21) if n == 20 or address + n not in memory)
                expected = bytes(memory[address + i] for i in range(known)).hex() or "E01"
                self.assertEqual(remote.ask(f"m{address:x},14"), expected)
            watched = dice.randrange(0x1000, 0x1200)
            hits = [n for n, (a, data) in enumerate(stores) if -len(data) < a - watched < 9]
            last = max((n for n in hits if n < count), default=-1)
            remote.ask(f"Z2,{watched:x},9")
            self.assertIn("watch:" if last >= 0 else "replaylog:begin", remote.ask("bc"))
            self.assertIn(f"insn:{2 * last + 3}\n", remote.monitor("when"))
            remote.ask("c")
            following = min((n for n in hits if n > last), default=len(stores) - 1)
            self.assertIn(f"insn:{2 * following + 2}\n", remote.monitor("when"))
            remote.ask(f"z2,{watched:x},9")

    def test_a_load_reveals_a_write_that_the_trace_lacks(self):
        """Only the lowest byte changes, far from both accesses."""
        idle = "core 0: 3 0x00000104 (0x00000013)\n" * 20000
        store = "core 0: 3 0x00000100 (0x00a5a023) mem 0x00001000 0x11223344\n"
        load = "core 0: 3 0x00000108 (0x0005a503) x10 0x11223355 mem 0x00001000\n"
        remote = self.connect(self.write("dma.log", store + idle + load + idle))
        for number, answers in (
            (2, ["E01", "332211"]),
            (20002, ["E01", "332211"]),
            (20003, ["55332211", "332211"]),
        ):
            remote.monitor(f"goto insn:{number}")
            self.assertEqual([remote.ask("m1000,4"), remote.ask("m1001,3")], answers)

    def test_snitch_is_in_program_order(self):
        """Only a jump or a hardware loop leaves the straight line, and results are never late."""
        listing = subprocess.check_output(["riscv64-unknown-elf-objdump", "-d", SNITCH[0]]).decode()
        words = {int(a, 16): int(w, 16) for a, w in re.findall(r"(\w+):\t(\w{8}) ", listing)}
        remote = self.connect(*SNITCH)
        remote.monitor("goto main")
        repeats = stores = 0
        before = remote.rv32_registers()
        while "replaylog" not in remote.ask("s"):
            after, word = remote.rv32_registers(), words[before[32]]
            if after[32] != before[32] + 4 and word & 0x7F not in (0x63, 0x67, 0x6F, 0x73):
                self.assertEqual(word & 0x7F, 0x43, hex(before[32]))  # fmadd
                repeats += 1
            source = before[33 + (word >> 20 & 31)]
            if word & 0x707F == 0x3027 and source is not None:  # fsd
                offset = ((word >> 25 << 5 | word >> 7 & 31) ^ 0x800) - 0x800
                stored = remote.ask(f"m{before[word >> 15 & 31] + offset:x},8")
                self.assertEqual(stored, source.to_bytes(8, "little").hex())
                stores += 1
            before = after
        self.assertEqual(repeats, 5 + 11)  # stream_dot and stream_axpy of 12 elements
        self.assertGreater(stores, 36)

    def test_goto_a_cycle_and_a_return(self):
        remote = self.connect(*SNITCH)
        self.assertIn("0x80000458", remote.monitor("goto cycle:1360"))
        self.assertIn("0x80000168", remote.monitor("goto return:fib"))  # after main's call

    def test_registers_dumped_once_a_block_are_unknown_inside_it(self):
        dump = (
            "".join(f"R{n:02}={n:08x}" + ("\n" if n % 4 == 3 else " ") for n in range(15))
            + "R15=00000100\nXPSR=41000000 -Z-- T priv-thread\n"
        )
        listing = "IN: \n0x00000100:  2001  movs r0, #1\n0x00000102:  e7fd  b #0x100\n\n"
        entry = "Trace 0: 0x7f0000000100 [00000000/00000100/00000000/ff000200] \n"
        log = self.write("q.log", "-" * 16 + "\n" + listing + (entry + dump) * 2)
        remote = self.connect(log)
        for r1 in ("01000000", "xxxxxxxx", "01000000", "xxxxxxxx"):
            self.assertEqual(remote.ask("g")[8:16], r1)
            remote.ask("s")

    def test_frames(self):
        sent = b"+\x03$g#00" + frame("qUnknown") + b"-" + frame("m" + "0" * 20000) + frame("Z2,0,0")
        replies = self.tracegloss("replay", *SNITCH, input=sent + frame("k") + frame("g")).stdout
        # The line ends keep GDB waiting while the trace is read.
        self.assertEqual(re.sub(b"^\n+", b"...", replies), b"...-+$#00$#00+$E01#a6+")

    def test_index_is_small_and_has_no_name(self):
        folder = self.scratch / "tmp"
        folder.mkdir()
        remote = Remote("env", f"TMPDIR={folder}", TRACEGLOSS, "replay", DEMO, COMMITS)
        self.addCleanup(remote.close)
        with os.scandir(f"/proc/{remote.process.pid}/fd") as files:
            (index,) = (file for file in files if os.readlink(file).startswith(str(folder)))
        self.assertLess(index.stat().st_size, len(read(COMMITS)) / 4)
        self.assertEqual(list(folder.iterdir()), [])

    def test_refusals(self):
        self.assertRefused("standard input", "replay", DEMO, "-")
        self.assertRefused("65535", "replay", *SNITCH, "--port", "65536")
        self.assertRefused("give the ELF file", "replay", self.write("pcs", "0x80000000\n" * 9))
        self.assertRefused("/absent", "replay", *SNITCH, env={"TMPDIR": "/absent"})


@needs_corpus
class OnTheCorpus(Session):
    def test_risc_v(self):
        script = []
        for elf, trace in [
            ("demo-rv32.elf", "spike/demo-rv32.both.log.zst"),
            ("demo-rv64.elf", "spike/demo-rv64.both.log.zst"),
            ("demo-rv32.elf", "ibex/demo-rv32.ibex.log.zst"),
            ("demo-rv32.elf", "cva6/demo-rv32.cva6.log.zst"),
        ]:
            script += attach(PROGRAMS / elf, CORPUS / trace) + THE_DEMO
        self.run_gdb(*script)

    def test_two_harts(self):
        self.debug(
            CORPUS / "programs/harts/harts-rv64.elf",
            CORPUS / "spike/harts-rv64.both.log.zst",
            "break on_interrupt",
            ("continue", "Thread 2 hit Breakpoint 1"),
            "ignore 1 99",
            "continue",
            ("info breakpoints", "already hit 4 times"),
            "watch g_mean",
            ("reverse-continue", r"Thread 1 hit Hardware watchpoint.*New value = 0\n"),
        )

    def test_raw_snitch(self):
        self.debug(
            CORPUS / "snitch/small/clang.elf",
            CORPUS / "snitch/small/clang.dasm.zst",
            "break vec_axpy",
            "continue",
            ("print k", "= 2\n"),
            ("print *b->at@2", "{0.5, 0.25}"),
        )

    def test_cortex_m_without_stored_values(self):
        script = []
        for trace in ("tarmac/demo-cm3.tarmac.zst", "qemu/demo-cm3.q10-execlog-regs.log.zst"):
            script += [
                *attach(PROGRAMS / "demo-cm3.elf", CORPUS / trace),
                "break fib",
                ("continue", r"fib \(n=(n@entry=)?12\)"),
                "delete",
                ("step", r"^8\t"),
                ("step", r"^9\t"),
                ("step", r"fib \(n=(n@entry=)?11\)"),
                ("info registers r0 xpsr", r"r0 +0xb .*xpsr +<unavailable>"),
                ("reverse-step", r"^9\t"),
                ("reverse-step", r"^8\t"),
                ("info registers r0", r"r0 +0xc "),
                ("print g_stats.count", "Cannot access memory"),
            ]
        self.run_gdb(*script)
