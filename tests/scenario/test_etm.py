"""Arm's instruction traces: QEMU's runs as a trace unit would write them, and single packets."""

import os
import random

from etm_support import Etm3Writer, Etm4Writer, EtmScenario, PtmWriter, in_frames, read_code
from firmware import FIRMWARE, MACRO, figures, functions
from support import DATA, EXAMPLE, plain_build_only

CORTEX_M = FIRMWARE / "cortex-m.elf"
DEMO, SAMPLE = DATA / "formats/programs/etm.elf", DATA / "formats/etm.v4.bin"
BASE = 0x40100000

# Calls `leaf` for ever, by two ways. Each instruction has four bytes.
LOOP = """
function reset
    nop
    bl leaf
    bl leaf
    b reset
function leaf
    nop
    {}
"""
ROUND = [0, 4, 16, 20, 8, 16, 20, 12]


class Firmware(EtmScenario):
    def captures(self, elf):
        log = self.log("cortex-m", elf)
        streams = {"v3": Etm3Writer(), "v4": Etm4Writer(is_thumb=True, period=256)}
        return log, [self.write(name, self.encode(streams[name], elf, log)) for name in streams]

    def test_a_scheduler_with_interrupts_and_tail_chains(self):
        log, captures = self.captures(CORTEX_M)
        expected = self.pcs(CORTEX_M, log)
        for capture in captures:
            with self.subTest(protocol=capture.name):
                pcs = self.pcs(CORTEX_M, capture)
                self.assertEqual(pcs, expected[: max(len(pcs), len(expected) - 3)])
                self.assertEqual(self.gaps(CORTEX_M, capture), [])
                # The example's README derives these.
                rows = self.times(CORTEX_M, capture)
                self.assertEqual(figures(rows["function", "filter"]), [12, 41, 41, 201, 201])
                self.assertEqual(figures(rows["function", "compress"], "calls max"), [4, 1201])
                self.assertEqual(rows["handler", "SysTick"]["calls"], 12)
                self.assertSameInEveryMode("top", CORTEX_M, capture)

    def test_crash_names_the_fault(self):
        elf = self.variant("cortex-m", "-DBAD_POINTER")
        log, captures = self.captures(elf)
        expected = self.crashes(elf, log)[0]
        for capture in captures:
            fault = self.crashes(elf, capture)[0]
            self.assertEqual((fault["kind"], fault["cause"]), ("fault", "HardFault"))
            self.assertEqual((fault["pc"], fault["task"]), (expected["pc"], "control"))
            self.assertEqual(functions(fault), ["control"])

    def test_frames_from_any_byte_with_a_hart_for_each_source(self):
        log, (v3, v4) = self.captures(CORTEX_M)
        start = self.pcs(CORTEX_M, log)[:15000]
        for sync_every, offset in (0, 0), (0, 5), (8, 3):
            frames = in_frames({2: v3.read_bytes(), 0x11: v4.read_bytes()}, sync_every)
            capture = self.write("frames", bytes(offset) + frames)
            for words, hart in ([], 0), ([], 1), (["--trace-option=id=0x11"], 0):
                self.assertEqual(self.pcs(CORTEX_M, capture, *words, hart=hart)[:15000], start)
        self.assertRefused("id=0x2, id=0x11", "top", CORTEX_M, capture, "--trace-option=id=3")

    def test_many_cores_that_run_the_same_code(self):
        stream = (DATA / "formats/etm.v3.bin").read_bytes()
        count = self.info(DEMO, self.write("one", stream))["instructions"]
        for cores in 8, 32, 111:
            frames = in_frames({source + 1: stream for source in range(cores)})
            info = self.info(DEMO, self.write("many", frames))
            self.assertEqual((info["harts"], info["instructions"]), (cores, cores * count))

    def test_several_cores_from_the_middle_of_a_frame(self):
        for path in self.captures(CORTEX_M)[1]:
            count = self.info(CORTEX_M, path)["instructions"]
            for cores, offset in (3, 5), (4, 8), (8, 3), (8, 10):
                frames = in_frames({source + 16: path.read_bytes() for source in range(cores)})
                info = self.info(CORTEX_M, self.write("many", frames[-offset:] + frames))
                self.assertEqual((info["harts"], info["instructions"]), (cores, cores * count))

    def test_lost_bytes_are_a_gap_and_nothing_is_made_up(self):
        log, (_, v4) = self.captures(CORTEX_M)
        expected, stream = self.pcs(CORTEX_M, log), v4.read_bytes()
        frames = in_frames({1: stream}, sync_every=4)
        runs = [[]]
        for event in self.events(CORTEX_M, self.write("damaged", frames[:900] + frames[907:])):
            if event["kind"] == "gap":
                runs.append([])
            elif event["kind"] == "instruction":
                runs[-1].append(int(event["pc"], 16))
        before, after = runs
        self.assertEqual(before, expected[: len(before)])
        self.assertEqual(after, expected[-3 - len(after) : -3])
        self.assertIn(len(before) + len(after), range(len(expected) // 2, len(expected) - 3))


class LoopScenario(EtmScenario):
    def setUp(self):
        super().setUp()
        self.elf = self.assemble("aarch64", LOOP.format("ret"))
        self.code = read_code(self.elf)

    def rounds(self, writer, count):
        pcs = [BASE + offset for offset in ROUND * count]
        for pc, after in zip(pcs, [*pcs[1:], BASE]):
            writer.step(self.code[pc], after)
        return pcs

    def begin(self, **settings):
        writer = Etm4Writer(is_thumb=False, **settings)
        writer.sync(BASE, turns_on=True)
        return writer


class Packets(LoopScenario):
    def test_the_return_stack_is_found_and_a_wrong_config_refused(self):
        writer = self.begin(has_return_stack=True)
        expected = self.rounds(writer, 300)
        words = [self.elf, self.write("trace", writer.flush())]
        self.assertEqual(self.pcs(*words), expected)
        self.assertRefused("use .*config=0x1001", "top", *words, "--trace-option=config=1")

    def test_ptm(self):
        source = self.write("a32.S", MACRO + LOOP.format("bx lr"))
        flags = ["-nostdlib", "-fuse-ld=lld", f"-Wl,-n,-e,reset,-Ttext={BASE:#x}"]
        self.call("clang", "--target=armv7a-none-eabi", *flags, source, "-o", self.elf)
        self.code = read_code(self.elf)
        for has_return_stack in False, True:
            writer = PtmWriter(has_return_stack)
            writer.sync(BASE, turns_on=True)
            expected = self.rounds(writer, 300)
            words = [self.elf, self.write("trace", writer.flush())]
            self.assertEqual(self.pcs(*words), expected)
            self.assertIn("read as PTM", self.messages("info", *words))

    def test_the_returns_of_armv9_5(self):
        """OpenCSD 1.3 does not know `retaasppc` and `retabsppcr x17`."""
        writer = self.begin()
        expected = self.rounds(writer, 20)
        trace = self.write("trace", writer.flush())
        for opcode in 0x5500003F, 0xD65F0FF1:
            elf = self.assemble("aarch64", LOOP.format(f".inst {opcode:#x}\n    ret"))
            self.assertEqual(self.pcs(elf, trace), expected)

    def test_code_of_the_other_execution_state_is_a_gap(self):
        elf = self.assemble("aarch64", LOOP.format("ret\n    .inst 0xe12fff1e"))  # bx lr
        writer = self.begin()
        expected = self.rounds(writer, 20)
        writer.put(0x04, 0x85, *writer.long_address(BASE + 24), 0x20, 0xF7)
        writer.sync(BASE, turns_on=True)
        expected += self.rounds(writer, 20)
        words = [elf, self.write("trace", writer.flush())]
        self.assertEqual(self.pcs(*words), expected)
        self.assertEqual(self.gaps(*words), ["code of another instruction set"])
        self.assertRegex(self.messages("top", *words), f"is not .*, first at {BASE + 24:#x}")

    def test_each_context_id_is_a_hart_with_its_own_cycles(self):
        writer = Etm4Writer(is_thumb=False)
        writer.sync(BASE, turns_on=True, info=bytes([0x09, 0x01, 4]))  # counts begin at 4
        expected = {7: [], 9: []}
        for context in 7, 9, 7, 7, 9:
            writer.put(0x81, 0xB0, *context.to_bytes(4, "little"))
            expected[context] += self.rounds(writer, 1)
            writer.put(0x0E, context)
        words = [self.elf, self.write("trace", writer.flush()), "--trace-option=config=0x51"]
        self.assertEqual([self.pcs(*words, hart=hart) for hart in (0, 1)], [*expected.values()])
        ends = [event for event in self.events(*words) if event["pc"] == hex(BASE + 12)]
        self.assertEqual([event["cycle"] for event in ends], [11, 13, 22, 33, 26])
        self.assertIn("context ID 9 is hart 1", self.messages("top", *words))

    def test_each_kind_of_gap(self):
        writer = self.begin()
        expected = self.rounds(writer, 5)
        writer.put(0x00, 0x05)  # overflow
        writer.sync(BASE, turns_on=True)
        expected += self.rounds(writer, 5)
        writer.sync(BASE, turns_on=True)
        expected += [*self.rounds(writer, 5), BASE, BASE + 4, BASE + 16, BASE + 20]
        writer.step(self.code[BASE + 4], BASE + 16)
        writer.step(self.code[BASE + 20], 0x1000)
        writer.step(self.code[BASE + 20], BASE)
        expected += self.rounds(writer, 5)
        words = [self.elf, self.write("trace", writer.flush())]
        self.assertEqual(self.pcs(*words), expected)
        self.assertEqual(
            self.gaps(*words), ["overflow", "tracing was off", "code that no file has"]
        )
        self.assertIn("first at 0x1000", self.messages("top", *words))

    def test_a_stretch_that_contradicts_the_code_is_left_out(self):
        """OpenCSD alone would run on past the call, or crash for want of an address."""
        for damage in [0xF6], [0x06, 0x1D, 0x2D, 0x01], [0xAC, 0x01, 0x2D, 0x01]:
            writer, expected = self.begin(), []
            for number in range(6):
                pcs = self.rounds(writer, 100 + number)
                if number == 3:
                    writer.put(*damage)
                    self.rounds(writer, 20)
                else:
                    expected += pcs
                writer.sync(BASE)
            words = [self.elf, self.write("trace", writer.flush())]
            self.assertEqual(self.pcs(*words), expected)
            self.assertEqual(self.gaps(*words), ["the trace contradicts the code"])

    def test_a_buffer_that_wrapped_or_did_not_fill(self):
        writer = self.begin()
        expected = self.rounds(writer, 50)
        words = [self.elf, self.write("trace", writer.flush()[-33:] + writer.flush() + bytes(999))]
        self.assertEqual((self.pcs(*words), self.gaps(*words)), (expected, []))
        self.assertIn("the first 33 bytes", self.messages("top", *words))
        late = self.write("late", in_frames({1: writer.flush()[-33:] * 500 + writer.flush()}))
        self.assertEqual(self.pcs(self.elf, late), expected)

    def test_cycle_counts_and_time_stamps(self):
        writer = Etm4Writer(is_thumb=False)
        writer.sync(BASE, turns_on=True, info=bytes([0x09, 0x01, 4]))  # counts begin at 4
        for number in range(1, 6):
            self.rounds(writer, 1)
            writer.put(0x0E, 16, 0x02, 10 * number)
        words = [self.elf, self.write("trace", writer.flush()), "--trace-option=config=0x811"]
        ends = [event for event in self.events(*words) if event["pc"] == hex(BASE + 12)]
        self.assertEqual([event["cycle"] for event in ends], [20, 40, 60, 80, 100])
        self.assertEqual([event["time"] for event in ends], [10, 20, 30, 40, 50])

    def test_the_limit_ends_a_trace_after_what_came_before(self):
        writer = self.begin()
        expected = self.rounds(writer, 1000)
        words = [self.elf, self.write("trace", writer.flush())]
        done = self.tracegloss("dump", *words, "--trace-option=max-instructions=5000", status=2)
        self.assertIn(b"max-instructions", done.stderr)
        self.assertIn(len(done.stdout.splitlines()), range(5000, len(expected)))


class Snapshots(LoopScenario):
    def folder(self, saved=lambda text: text, dump="code.bin"):
        writers = {0x10: self.begin(), 0x12: self.begin(has_return_stack=True)}
        self.expected = [self.rounds(writers[0x10], 20), self.rounds(writers[0x12], 30)]
        self.write("s/etb.bin", in_frames({key: writers[key].flush() for key in writers}))
        self.call("llvm-objcopy", "-O", "binary", self.elf, self.scratch / "s/code.bin")
        unit = "[device]\nname=etm{0}\ntype=ETM4\n[regs]\nTRCCONFIGR(0x004)={1}\n"
        unit += "TRCTRACEIDR={0}\nTRCIDR0=0x28000EA1\nTRCIDR1=0x4100F403\nTRCIDR2=0x488\n"
        files = {
            "snapshot": "[snapshot]\nversion=1.0\n[device_list]\na=cpu.ini\nb=a.ini\nc=b.ini\n"
            "[trace]\nmetadata=trace.ini\n",
            "cpu": f"[device]\nname=cpu\ntype=Cortex-A53\n[dump]\nfile={dump}\naddress={BASE:#x}\n",
            "a": unit.format(0x10, "0x1"),
            "b": unit.format(0x12, "0x1001"),
            "trace": "[trace_buffers]\nbuffers=b\n[b]\nname=ETB\nfile=etb.bin\nformat=coresight\n",
        }
        for name, text in files.items():
            self.write(f"s/{name}.ini", saved(text))
        return self.scratch / "s"

    def test_registers_and_code_come_from_the_folder(self):
        savings = [
            lambda text: text,
            lambda text: "\ufeff; saved\r\n" + text.replace("\n", " \r\n\r\n").replace("=", " = "),
            lambda text: text.replace("[regs]", "[REGS]").replace("TRC", "trc").rstrip(),
        ]
        for saved in savings:
            folder = self.folder(saved)
            self.assertEqual([self.pcs(folder, hart=hart) for hart in (0, 1)], self.expected)
        self.assertIn("leaf,200,200,100", self.output("top", "-f", "csv", self.elf, folder))

    def test_faults_are_named(self):
        self.assertRefused(r"cpu.ini:5: .* no file inside", "top", self.folder(dump="../p.elf"))
        folder = self.folder(lambda text: text.replace("0x488", "lots"))
        self.assertRefused("a.ini:9: 'lots' is no number", "top", folder)
        folder = self.folder(lambda text: text.replace("0x1001", "1"))
        self.assertRefused("source 0x12: .*config=0x1001", "top", folder)
        folder = self.folder(lambda text: text + "[source_buffers]\netm16=ETF\n")
        self.assertRefused("gives etm16 no name that a trace buffer has", "top", folder)
        self.assertRefused("give the snapshot's folder", "top", folder / "snapshot.ini")


class Refusals(EtmScenario):
    def test_code_that_did_not_run(self):
        self.assertRefused("ELF file", "top", SAMPLE)
        self.assertRefused("contradicts .*cortex-m.elf", "top", CORTEX_M, SAMPLE)
        self.assertRegex(self.output("info", CORTEX_M, SAMPLE), "elf fits +no")
        self.assertRefused("Arm core, but", "top", EXAMPLE / "program.elf", SAMPLE)

    def test_settings(self):
        for setting, message in [
            ("core=cortex-m0", "not in the table, which has cortex-m4"),
            ("core=cortex-m4", "use --trace-option core=cortex-m7"),
            ("core=cortex-a53", "is for a Cortex-M"),
            ("config=0x10007", "traces data"),
        ]:
            self.assertRefused(message, "top", DEMO, SAMPLE, "--trace-option", setting)

    @plain_build_only
    def test_only_this_format_loads_the_library(self):
        self.write("lib/libopencsd_c_api.so.1", "spoiled")
        environment = {**os.environ, "LD_LIBRARY_PATH": self.scratch / "lib"}
        self.tracegloss("top", EXAMPLE / "program.elf", EXAMPLE / "trace.txt", env=environment)
        self.assertRefused("needs OpenCSD", "top", DEMO, SAMPLE, env=environment)

    def test_any_bytes_end_soon(self):
        self.cap()
        choose = random.Random(1)
        for path in sorted(DATA.glob("formats/etm.*")):
            start = path.read_bytes()[:40]
            for _ in range(4):
                data = b"".join(start + choose.randbytes(choose.randrange(300)) for _ in range(200))
                words = ["top", DEMO, self.write("noise", data), "--trace-format=etm", "--force"]
                self.assertIn(self.tracegloss(*words, status=None).returncode, (0, 2))
