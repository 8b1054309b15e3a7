"""The reader of Tarmac traces."""

from event_lines import ReaderScenario
from support import CORPUS, needs_corpus

ARM = "1 clk IT (1) 00000100 e1a00000 A svc_s : NOP\n"
AARCH64 = "1 clk IT (1) 00000100 d503201f O EL1h_n : NOP\n"


class Instructions(ReaderScenario):
    def test_dialects(self):
        dialects = {
            "7 clk IT (3) 00009000 94000002 O EL2h_n : BL  {pc}+8 ; 0x9008": (
                "0x9000 cycle=7 opcode=0x94000002 privilege=2 text=BL  {pc}+8 ; 0x9008"
            ),
            "8 clk IS (9) 00000a10:000000000a10_NS,000000000a12_NS f000f801 T usr : BL x": (
                "0xa10 skipped thumb cycle=8 opcode=0xf801f000 privilege=0 text=BL x"
            ),
            "500 clk cpu0 IT (2) 00400000:000080400000 d503201f O EL0t_ns :   NOP   ": (
                "0x400000 cycle=500 opcode=0xd503201f privilege=0 text=NOP"
            ),
            "  90 cyc IT (00001200:00000011) 00001200     2001 T16 MOVS     r0,#1": (
                "0x1200 thumb cycle=90 opcode=0x2001 text=MOVS     r0,#1"
            ),
            " 64 ns IF (00000040:00000002) 00000040 eafffffe A :      B pc": (
                "0x40 time=64 opcode=0xeafffffe text=B pc"
            ),
            "  12 cs IT (00000000004000a0) d65f03c0 O  ---_- :   ret": (
                "0x4000a0 time=12 opcode=0xd65f03c0 text=ret"
            ),
            " 300 tic ES  (00000200:03a00001) A irq:     CCFAIL MOVEQ r0,#1": (
                "0x200 skipped time=300 opcode=0x3a00001 privilege=1 text=MOVEQ r0,#1"
            ),
            "396ns ES (00000200:--------) T thrd_s:": "0x200 unretired thumb time=396",
            "2.5 us IT 000000c0 4770 BX lr": "0xc0 thumb time=2500 opcode=0x4770 text=BX lr",
        }
        keys = ["time", "cycle", "opcode", "privilege", "text"]
        for line, event in dialects.items():
            with self.subTest(line=line):
                self.assertEvents(line + "\n", [event], keys=keys)

    def test_time_and_cpu_are_kept_until_a_line_has_others(self):
        trace = (
            "Tarmac Text Rev 3t\n5 ns cpu3 ES (00000010:e1a00000) A svc: NOP\n   R R1 00000001\n"
            "6 ns cpu0 ES (00000020:e1a00000) A svc: NOP\n7 ns cpu3 R R2 00000002\n"
            "8 ns SIGNAL: SIGNAL=IRQ STATE=N\n     ES (00000014:e1a00000) A svc: NOP\n"
        )
        expected = [
            "0x10 hart=3 time=5 pc=0x10",
            "write r1 = 0x1 hart=3 time=5 pc=0x10",
            "0x20 hart=0 time=6 pc=0x20",
            "write r2 = 0x2 hart=3 time=7 pc=0x10",
            "0x14 hart=3 time=8 pc=0x14",
        ]
        self.assertEvents(trace, expected, keys=["hart", "time", "pc"])

    def test_cycles_in_either_case(self):
        for unit in ["clk", "CLK", "Cyc"]:
            self.assertEvents(ARM.replace("clk", unit), ["0x100 cycle=1"], keys=["cycle"])

    def test_cpus_with_the_same_number_are_different_harts(self):
        trace = "".join(ARM.replace("IT", f"Cluster{n}.CPU0 IT") for n in (0, 1, 0))
        self.assertEvents(trace, [f"0x100 hart={n}" for n in (0, 1, 0)], keys=["hart"])

    def test_detection_sees_past_the_initial_state(self):
        trace = "Fast Models\n" + "0 clk R SOME_EL1 0000000000000000\n" * 2000 + AARCH64
        info = self.info(self.write("trace", trace))
        self.assertEqual((info["format"], info["instructions"]), ("tarmac", 1))

    def test_bad_lines_are_skipped_and_counted(self):
        for line in [
            ARM.strip() + "2 clk R r0 00000001\n",
            "1 clk R cpsr 000001d3" + ARM,
            "2 clk IT (2) 0000010g e1a00000 A svc_s : NOP\n",
            "2 clk MW4 00001000\n",
            "Hello, world\n",
        ]:
            with self.subTest(line=line):
                trace = self.write("trace", ARM + line + ARM)
                info = self.info(trace)
                self.assertEqual((info["instructions"], info["skipped_lines"]), (2, 1))
                self.assertRefused("trace:2: ", "info", "--strict", trace)


class Effects(ReaderScenario):
    def assertEffects(self, instruction, effects):
        for lines, events in effects.items():
            with self.subTest(lines=lines):
                self.assertEvents(f"{instruction}{lines}\n", ["0x100", *events])

    def test_registers(self):
        effects = {
            "1 clk R X3 0000000A_0000000b": ["write x3 = 0xa0000000b"],
            "R x3 0000000a 0000000b": ["write x3 = 0xa0000000b"],
            "R W3 00000007": ["write x3 = 0x7"],
            "R FPCR 00000001:00000002": ["write fpcr = 0x100000002"],
            "R cpsr 20000000 __C_": ["write cpsr = 0x20000000"],
            "R X1 --------": [],
            "R X1 00000001 --------": ["write x1"],
            "R X1 0000000000000xx0": ["write x1"],
            "R Q2 11111111 22222222 33333333 44444444": ["write v2 = 0x3333333344444444"],
            "R Q2 11111111 22222222 -------- --------": ["write v2"],
            "R V2<127:64> 1111111122222222\nR V2<63:0> 00000005": ["write v2", "write v2 = 0x5"],
            "R TCR_EL1 00000001": ["write other"],
            "R TTBR0_EL1 00000001": ["write ttbr0 = 0x1"],
            "R DC CISW 00000000:00000000": [],
        }
        self.assertEffects(AARCH64, effects)
        effects = {
            "R R1 (USR) 00000800": ["write r1 = 0x800"],
            "9ns R r13 20 (MSP)": ["write sp = 0x20"],
        }
        self.assertEffects(ARM, effects)

    def test_memory(self):
        halves = ["load 8 0x10 = 0x2", "load 8 0x18 = 0x1"]
        effects = {
            "1 clk MR2 00000010:000080000010_NS beef": ["load 2 0x10 = 0xbeef"],
            "1 clk MW8 00000010 00000001_00000002": ["store 8 0x10 = 0x100000002"],
            "1 clk MR16 00000010 0000000000000001 0000000000000002": halves,
            "1 clk MR4 00000010 (ABORTED)": [],
            "1 cs W04 X 00000010 00000003\n1 cs R01 00000011 04": [
                "store 4 0x10 = 0x3",
                "load 1 0x11 = 0x4",
            ],
            "1 cyc MNW4___D 00000010 78563412": ["store 4 0x10 = 0x12345678"],
            "1 cyc MSW4___D 00000010 xxxxxxxx": ["store 4 0x10"],
            "1 cyc MNR4O__I 00000010 78563412": [],
            "1 ns MNW4____ (00000100:00000001) 00000010 00000003": ["store 4 0x10 = 0x3"],
            "1 ns MCW4___R (00000100:00000001) TRANSFER 00000000": [],
            "  LD 00000010  00000000 00000001 00000000 00000002  0010 NM": halves,
            "  ST 00000020  ........ ##...... ........ 1234..56  0020 NM\n"
            "     00000010  00000007 ........ ........ ........  0010 NM": [
                "store 1 0x20 = 0x56",
                "store 2 0x22 = 0x1234",
                "store 1 0x2b",
                "store 4 0x1c = 0x7",
            ],
        }
        self.assertEffects(ARM, effects)

    def test_gem5_logs_a_loaded_pair_as_a_store_of_half_its_value(self):
        trace = AARCH64.replace("NOP", "LDP   ") + f"1 clk MW16 00000010 {5:032x}\n"
        self.assertEvents(trace, ["0x100", "load 8 0x10", "load 8 0x18"])

    def test_traps(self):
        effects = {
            "1 clk E 00000100 abt 00000019 CoreEvent_ModeChange": [],
            "1 clk E 00000000:000000000000 00000000 CoreEvent_Reset": [],
            "1 clk E DebugEvent_HaltingDebugState 00000000\n1 clk CADI E simulation_stopped": [],
            "1 clk E 00000104 0000000f CoreEvent_SYSTICK": ["trap 0x104 0xf SYSTICK interrupt"],
            "1 ns ES EXC [0x04] Undefined\n   BR (00000004) A": ["trap 0x4 Undefined"],
            "1 ns ES Reset\n   EXC [0x18] IRQ": ["trap 0x18 IRQ interrupt"],
        }
        self.assertEffects(ARM, effects)

    def test_only_the_bank_in_use_is_the_stack_pointer(self):
        user = ARM.replace("svc_s", "usr")
        trace = "0 clk R r13_svc 00000010\n0 clk R r13_irq 00000020\n" + ARM
        trace += "1 clk R r13_usr 00000030\n1 clk R SP_svc 00000008\n" + user
        expected = ["value sp = 0x10", "value sp = 0x20", "0x100", "value sp = 0x10"]
        self.assertEvents(trace, [*expected, "write sp = 0x8", "0x100", "value sp = 0x30"])

    def test_fiq_mode_has_its_own_high_registers(self):
        fiq = ARM.replace("svc_s", "fiq_s")
        trace = ARM + "1 clk R r8 00000001\n1 clk R r8_fiq 00000002\n" + fiq
        trace += "1 clk R r8 00000003\n" + ARM + fiq
        expected = ["0x100", "write r8 = 0x1", "0x100", "value r8 = 0x2", "write r8 = 0x3"]
        self.assertEvents(trace, [*expected, "0x100", "value r8 = 0x1", "0x100", "value r8 = 0x3"])

    def test_cortex_m_selects_its_stack(self):
        nop = "1 clk IT (1) 00000100 bf00 T thread : NOP\n"
        trace = nop + "1 clk R PSP 00000040\n" + nop + "1 clk R CONTROL 00000002\n" + nop
        trace += "1 clk R MSP 00000080\n1 clk R r13_process 00000038\n"
        expected = ["0x100 thumb", "0x100 thumb", "write control = 0x2", "0x100 thumb"]
        self.assertEvents(trace, [*expected, "value sp = 0x40", "write sp = 0x38"])


@needs_corpus
class Corpus(ReaderScenario):
    def test_facts(self):
        self.assertFacts("tarmac")

    def test_all_dialects_in_every_mode(self):
        lines = CORPUS / "tarmac/public-dialect-lines.txt"
        self.assertSameInEveryMode("dump", "--strict", lines)
