"""`run`: its counts against QEMU's single-stepped log and against counts known by construction, and
each way in which a recording could be lost."""

import itertools
import os
import platform
import resource
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from profiles import ProfileScenario
from support import CORPUS, DATA, TRACEGLOSS, needs_corpus

RUN = DATA / "run"
HOST_QEMU = f"qemu-{platform.machine()}"
NO_SCREEN = ["-display", "none", "-monitor", "none", "-serial", "none"]
VIRT = ["qemu-system-riscv32", "-M", "virt", *NO_SCREEN]
MPS2 = ["qemu-system-arm", "-M", "mps2-an385", "-semihosting", *NO_SCREEN]
THUMB_LINK = "clang --target=thumbv7m-none-eabi -nostdlib -fuse-ld=lld -Wl,-N,-Ttext=0"
ICOUNT = ["-icount", "shift=3,sleep=off"]


def needs(*programs):
    return unittest.skipUnless(all(map(shutil.which, programs)), f"needs {', '.join(programs)}")


class Recordings(ProfileScenario):
    @classmethod
    def compile(cls, command, source):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        program = Path(folder.name) / source.stem
        subprocess.run([*command.split(), source, "-o", program], check=True)
        return program

    def record(self, *command, options=(), name="run.tgt", **more):
        self.said = self.messages("run", "-o", name, *options, "--", *command, **more)
        return self.scratch / name

    def step(self, qemu, *arguments, registers=False):
        """QEMU's own account of the run, one instruction at a time."""
        log = self.scratch / "steps.log"
        is_system = "system" in qemu
        steps = ["-singlestep"]
        if b"one-insn-per-tb" in subprocess.run([qemu, "-h"], capture_output=True).stdout:
            steps = ["-accel", "tcg,one-insn-per-tb=on"] if is_system else ["-one-insn-per-tb"]
        items = "in_asm,exec,nochain," + ("int" if is_system else "page") + ",cpu" * registers
        command = [qemu, *steps, "-d", items, "-D", log, *arguments]
        subprocess.run(command, check=True, timeout=60, stdout=subprocess.DEVNULL)
        return log

    def figures(self, *files):
        """The self, total and calls of each function."""
        rows = self.json("top", "-n", "0", *files)["rows"]
        return {row["name"]: (row["self"], row["total"], row["calls"]) for row in rows}

    def by_address(self, *files):
        rows = self.json("top", "-n", "0", "--by", "address", *files)["rows"]
        return {row["name"]: row["self"] for row in rows}

    def calls(self, name, *files):
        return self.figures(*files)[name][2]

    def assertSameRun(self, elf, ours, theirs):
        self.assertEqual(self.by_address(elf, ours), self.by_address(elf, theirs))
        self.assertEqual(self.figures(elf, ours), self.figures(elf, theirs))


@needs("gcc", HOST_QEMU)
class Program(Recordings):
    @classmethod
    def setUpClass(cls):
        cls.guest = cls.compile("gcc -g -O1 -pthread", RUN / "guest.c")

    def start(self, mode):
        """Returns once the guest has done its work."""
        words = [TRACEGLOSS, "run", "-o", self.scratch / "run.tgt", self.guest, mode]
        process = subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        if mode == "wait":
            self.assertEqual(process.stdout.readline(), b"ready\n")
        return process

    def assertSteps(self, count, recording="run.tgt"):
        self.assertEqual(self.calls("step", "--strict", recording), count)

    def test_console_name_and_status_pass_through(self):
        environment = {**os.environ, "PATH": f"{self.guest.parent}:{os.environ['PATH']}"}
        done = self.tracegloss("run", "guest", "echo", input=b"x", env=environment, status=7)
        self.assertEqual(done.stdout, b"guest x\n")
        self.assertRegex(done.stderr.decode(), r"^to stderr\n.*recorded in guest.tgt\n$")
        self.assertSteps(1000, "guest.tgt")
        self.assertEqual(self.json("top", "guest.tgt")["outside"], 0)

    def test_nothing_is_lost_to_a_fatal_signal(self):
        for mode, number in ("crash", 11), ("abort", 6), ("kill", 9):
            with self.subTest(mode):
                self.record(self.guest, mode, status=128 + number, preexec_fn=forbid_cores)
                self.assertIn(f"ended by signal {number}", self.said)
                self.assertSteps(1000)

    def test_a_crash_is_placed_or_said_to_be_a_guess(self):
        self.record(self.guest, "crash", status=139, preexec_fn=forbid_cores)
        self.assertIn("'run --precise' finds", self.messages("top", "run.tgt"))
        self.record(self.guest, "crash", options=["--precise"], status=139, preexec_fn=forbid_cores)
        self.assertEqual(self.messages("top", "run.tgt"), "")
        lines = self.column("self", "--by", "line", "--inside", "poke", "run.tgt")
        self.assertEqual(max(name for name in lines if lines[name]), f"{RUN}/guest.c:31")

    @unittest.skipUnless(platform.machine() == "x86_64", "needs x86-64")
    def test_an_instruction_that_qemu_starts_again_counts_once(self):
        program = self.compile("gcc -O1 -static -pthread", RUN / "restarts.c")
        for options in [], ["--precise"], ["--max-instructions=999999"], ["--no-plugin"]:
            figures = self.figures(self.record(program, options=options))
            self.assertEqual(
                [figures["patch"], figures["split"]], [(600, 600, 100), (500, 500, 100)]
            )

    def test_closed_descriptors(self):
        self.assertSteps(1500, self.record(self.guest, "close"))

    def test_exec(self):
        self.assertSteps(1500, self.record(self.guest, "exec", status=5))
        self.assertIn("called exec 1 time;", self.said)

    def test_exec_without_the_plugin(self):
        self.assertSteps(1500, self.record(self.guest, "exec", options=["--no-plugin"], status=5))
        self.assertIn("if it called exec", self.said)
        self.record(self.guest, "none", options=["--no-plugin"])
        self.assertNotIn("exec", self.said)

    def test_children_that_are_killed_or_outlive_the_parent(self):
        self.assertSteps(1230, self.record(self.guest, "fork"))
        self.assertEqual(self.calls("step", "--hart", "2", "run.tgt"), 30)

    def test_threads(self):
        for options in [], ["--precise"]:
            self.assertSteps(241000, self.record(self.guest, "threads", options=options))
        each = [self.calls("step", "--hart", hart, "run.tgt") for hart in range(7)]
        self.assertEqual(sorted(each), [1000, 20000, 20000, 40000, 40000, 60000, 60000])

    def test_signals_to_run_and_to_its_whole_group(self):
        for send, number in (os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT):
            process = self.start("wait")
            send(process.pid, number)
            self.assertEqual(process.wait(60), 128 + number)
            self.assertSteps(1000)

    def test_killing_run_leaves_a_readable_file_and_no_qemu(self):
        process = self.start("noise")
        while not (self.scratch / "run.tgt").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
        process.communicate(timeout=60)  # QEMU has the other ends of the pipes
        self.assertIn("cut short", self.messages("top", "run.tgt"))
        self.assertGreater(self.calls("step", "run.tgt"), 1000)

    def test_a_full_disk_ends_the_run_and_leaves_a_readable_file(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

        self.record(self.guest, "noise", status=2, preexec_fn=limit)
        self.assertRegex(self.said, "run.tgt: File too large; the run was ended")
        self.assertGreater(self.calls("step", "run.tgt"), 1000)

    def test_a_fault_that_the_program_survives(self):
        figures = self.figures(self.record(self.guest, "recover"))
        self.assertEqual((figures["poke"][2], figures["unprotect"][2]), (10, 10))
        alone = self.figures(self.record(self.guest, "poke"))
        self.assertEqual(figures["poke"][0], 10 * alone["poke"][0])

    @unittest.skipUnless(platform.machine() == "x86_64", "needs x86-64")
    def test_x86_page_crossing_and_repeats(self):
        for options in [], ["--precise"], ["--memory"]:
            figures = self.figures(self.record(self.guest, "x86", options=options))
            self.assertEqual(figures["straddle"], (50, 50, 10))
            self.assertEqual(figures["fill"], (90, 90, 10))

    @unittest.skipUnless(platform.machine() == "x86_64", "needs x86-64")
    def test_a_call_that_faults_and_runs_again_counts_once(self):
        figures = self.figures(self.record(self.compile("gcc -g -O1", RUN / "retry.c")))
        self.assertEqual([figures[name][2] for name in ("caller", "target", "allow")], [100] * 3)
        self.assertEqual(figures["caller"][0], 100 * 5)  # mov, sub, call, add, ret

    def test_libraries_that_take_each_others_place(self):
        libraries = []
        for name, count in ("first", 3), ("other", 5):
            calls = f"{name}();" * count
            source = f"__attribute__((noipa)) static void {name}() {{}} void entry() {{ {calls} }}"
            libraries.append(self.compile("gcc -shared -fPIC", self.write(f"{name}.c", source)))
        figures = self.figures(self.record(self.guest, "plugins", *libraries))
        self.assertEqual((figures["first"][2], figures["other"][2]), (3, 5))

    def test_memory_has_values(self):
        self.record(self.guest, "none", options=["--memory"])
        self.assertRegex(
            self.output("mem", "--at", "steps", "--last", "run.tgt"), "steps = 0x000003e8"
        )

    def test_a_rebuilt_program_is_refused(self):
        program = self.scratch / "program"
        for value in "01":
            source = self.write("program.c", f"int main() {{ return {value}; }}")
            subprocess.run(["gcc", source, "-o", program], check=True)
            if value == "0":
                self.record(program)
        self.assertRefused("program.*build", "top", "run.tgt")

    def test_a_qemu_without_plugins_is_recorded_from_its_log(self):
        script = f'#!/bin/sh\n[ "$1" = -plugin ] && exit 1\nexec {shutil.which(HOST_QEMU)} "$@"\n'
        self.write(f"bin/{HOST_QEMU}", script).chmod(0o755)
        plain = {"PATH": os.environ["PATH"] + ":" + str(self.scratch / "bin")}
        wrapped = {"PATH": str(self.scratch / "bin") + ":" + os.environ["PATH"]}
        fast = self.figures(self.record(self.guest, "x86", env=plain))
        slow = self.figures(self.record(self.guest, "x86", env=wrapped))
        self.assertRegex(self.said, "cannot load our plugin.*slower")
        for name in "main", "work", "step", "straddle", "fill", "exit":
            self.assertEqual(slow.get(name, [0])[::2], fast.get(name, [0])[::2], name)
        self.assertEqual(slow["step"][2], 1000)
        self.assertRefused("--memory needs the plugin", "run", "--memory", self.guest, env=wrapped)

    def test_a_run_that_does_not_start_keeps_the_earlier_file(self):
        earlier = self.record(self.guest, "none").read_bytes()
        for options in [], ["--no-plugin"]:
            self.record(HOST_QEMU, "/no/such/program", options=options, status=2)
            self.assertIn("ended before any instruction ran", self.said)
        self.assertEqual([path.read_bytes() for path in self.scratch.iterdir()], [earlier])

    def test_refusals(self):
        self.write("my-script", "#!/bin/sh\n")
        nothing = {"PATH": str(self.scratch)}
        self.assertRefused("package qemu-user", "run", self.guest, env=nothing)
        self.assertRefused("package qemu-system-arm", "run", *MPS2, env=nothing)
        self.assertRefused("put its interpreter before it", "run", "./my-script")
        self.assertRefused("write ./my-script", "run", "my-script")
        self.assertRefused("also the output", "run", "-o", self.guest, self.guest)
        self.assertRefused("also the output", "run", "-o", "my-script", self.guest, "my-script")
        self.assertRefused("standard output is the program's", "run", "-o", "-", self.guest)


def forbid_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@needs("qemu-system-arm", "qemu-system-riscv32", "riscv64-unknown-elf-gcc")
class Firmware(Recordings):
    @classmethod
    def setUpClass(cls):
        cls.tasks = cls.compile(
            "riscv64-unknown-elf-gcc -march=rv32imac_zicsr -mabi=ilp32 -mno-relax -g -O1 -nostdlib"
            " -Wl,-Ttext=0x80000000",
            RUN / "tasks-rv32.c",
        )

    def test_cortex_m_tasks(self):
        elf = RUN / "tasks-m3.elf"
        command = [*MPS2, "-icount", "shift=5,sleep=off", "-kernel", elf]
        figures = self.figures(elf, self.record(*command))
        self.assertEqual(self.said, "")
        self.assertEqual((figures["job_a"][1], figures["job_b"][1]), (6084, 6252))
        self.assertSameRun(elf, "run.tgt", self.step(*command, registers=True))

    def test_riscv_tasks_with_faults_devices_and_sleep(self):
        self.record(*VIRT, "-bios", self.tasks)
        self.assertIn("adding -icount shift=3,sleep=off", self.said)
        first = self.output("dump", "run.tgt")
        log = self.step(*VIRT, *ICOUNT, "-bios", self.tasks, registers=True)
        self.assertSameRun(self.tasks, "run.tgt", log)
        traps = [line for line in first.splitlines() if "fault" in line]
        self.assertEqual(len(traps), 16)
        for region in [], ["--task=worker"]:  # contexts are for the stack engine alone
            self.assertNotIn("\n,", self.output("dump", "-f", "csv", "run.tgt", *region))
        # The events repeat, though not the bytes: where a frame ends depends on timing.
        self.assertEqual(self.output("dump", self.record(*VIRT, "-bios", self.tasks)), first)
        slow = self.record(*VIRT, "-bios", self.tasks, options=["--no-plugin"], name="log.tgt")
        self.assertEqual(self.by_address(slow), self.by_address("run.tgt"))

    def test_two_cpus(self):
        for options in [], ["--no-icount"]:
            # Without -icount the timer would interrupt each handler anew, so the run needs a limit.
            # A busy host may not start the second CPU's thread within the first.
            for millions in (3, 12, 48, 200):
                limit = [f"--max-instructions={millions}000000"] if options else []
                self.record(*VIRT, "-smp", "2", "-bios", self.tasks, options=options + limit)
                if self.figures("run.tgt").get("helper") == (200, 200, 50):
                    break
            self.assertEqual(self.figures("--hart", "1", "run.tgt")["helper"], (200, 200, 50))

    def test_rewound_device_accesses(self):
        elf = RUN / "device-io.elf"
        for options in [], ["--no-icount"], ["--memory"], ["--no-plugin"]:
            with self.subTest(options):
                self.record(*VIRT, "-bios", elf, options=options)
                self.assertEqual(self.figures(elf, "run.tgt")["put"], (130, 130, 10))
                self.assertNotIn("trap", self.output("top", elf, "run.tgt"))

    @needs("clang", "ld.lld")
    def test_values_in_memory_apart_from_the_code(self):
        source = """
            .thumb; .syntax unified; .word 0x20001000, _start
            .global _start; .thumb_func
            _start: movs r0, #0; mov r1, #0x20000000
            1: str r0, [r1]; adds r0, #1; b 1b
        """
        elf = self.compile(THUMB_LINK, self.write("counter.s", source))
        self.record(*MPS2, "-kernel", elf, options=["--memory", "--max-instructions=100"])
        stores = [line for line in self.output("dump", "run.tgt").splitlines() if "store 4" in line]
        values = [int(line.partition("= ")[2].split()[0], 16) for line in stores]
        self.assertGreater(len(values), 10)
        self.assertEqual(values, list(range(len(values))))

    @needs("clang", "ld.lld")
    def test_thumb_instructions_at_the_end_of_a_page(self):
        source = ".thumb; .syntax unified; .word 0x20001000, _start\n"
        source += ".global _start; .thumb_func; _start:\n"
        for page, (first, second) in enumerate(itertools.product("nw", repeat=2), 1):
            start = 1024 * page - (4 if first == "n" else 6)
            source += f"b.w 1f; .org {start}; 1: nop.{first}; nop.{second}; nop.n\n"
        source += "movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab\n"
        elf = self.compile(THUMB_LINK, self.write("pages.s", source))
        command = [*MPS2, *ICOUNT, "-kernel", elf]
        self.assertSameRun(elf, self.record(*command), self.step(*command))
        self.assertNotIn("Call stacks", self.output("top", elf, "run.tgt"))

    def test_max_instructions(self):
        for options in [], ["--no-plugin"]:
            for limit in 1, 1001, 5003:
                limited = [*options, f"--max-instructions={limit}"]
                self.record(*VIRT, "-bios", self.tasks, options=limited)
                self.assertIn(f"ended after {limit} instructions", self.said)
                self.assertEqual(self.json("info", "--strict", "run.tgt")["instructions"], limit)


@needs_corpus
@needs("qemu-system-arm", "qemu-system-riscv32", "qemu-aarch64", "qemu-x86_64")
class Corpus(Recordings):
    def test_each_instruction_set_on_both_routes(self):
        spike = ["-M", "spike", *NO_SCREEN, *ICOUNT, "-bios"]
        for name, command in {
            "x86_64": ["qemu-x86_64"],
            "aarch64": ["qemu-aarch64"],
            "cm3": [*MPS2, *ICOUNT, "-kernel"],
            "rv32": ["qemu-system-riscv32", *spike],
            "rv32-millicode": ["qemu-system-riscv32", *spike],
            "rv64": ["qemu-system-riscv64", *spike],
        }.items():
            with self.subTest(name):
                elf = CORPUS / "programs" / "demo" / f"demo-{name}.elf"
                log = self.step(*command, elf)
                self.assertSameRun(elf, self.record(*command, elf), log)
                self.assertSameRun(elf, self.record(*command, elf, options=["--no-plugin"]), log)
