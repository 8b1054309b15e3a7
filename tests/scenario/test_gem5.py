"""The reader of gem5's Exec trace."""

from event_lines import ReaderScenario
from support import CORPUS, DATA, needs_corpus

PROGRAM = DATA / "fail/crcsort32.elf"

PUSH = "  100: system.cpu: T0 : 0x1000 @f.part.12    : push rbp\n"
PUSH_MICRO_OPS = (
    "  100: system.cpu: T0 : 0x1000 @f.part.12. 0 :   PUSH_R : st   rbp, SS:[rsp] : MemWrite : "
    " D=0x0000000000000005 A=0x7f00  FetchSeq=1  flags=(IsInteger|IsStore)\n"
    "  200: system.cpu: T0 : 0x1000 @f.part.12. 1 :   PUSH_R : subi   rsp, rsp, 0x8 : IntAlu : "
    " D=0x0000000000007f00\n"
)


class Gem5(ReaderScenario):
    def test_each_part_can_be_missing(self):
        for line, event in {
            "    500: system.cpu: A0 T0 : 0x10 @main+16    : nop   : IntAlu : ": "time=500",
            "system.cpu: T0 : 0x10    : nop": "",
            "500: ExecEnable: board.cores2.core: 0x10 @main    : nop    : No_OpClass :": "time=500",
            "500: system.cpu T0 : 0x10 @std::f(int, char)+4    : nop : IntAlu :": "time=500",
            "system.cpu: 0x10    : nop": "",
        }.items():
            with self.subTest(line=line):
                expected = " ".join(f"0x10 {event} text=nop".split())
                self.assertEvents(line + "\n", [expected], keys=["time", "text"])

    def test_micro_ops_belong_to_their_macro_op(self):
        expected = ["0x1000 pc=0x1000", "store 0x7f00 = 0x5 pc=0x1000"]
        self.assertEvents((PUSH + PUSH_MICRO_OPS) * 2, expected * 2, keys=["pc"])
        self.assertEvents(PUSH_MICRO_OPS * 2, expected * 2, keys=["pc"])

    def test_vector_result_is_a_write_without_a_value(self):
        trace = (
            "1: cpu: T0 : 0x10    : c_li a0, 1    : IntAlu :  D=0x0000000000000001\n"
            "2: cpu: T0 : 0x12    : vadd_vv v1, v2, v3    : SimdAdd :  D=0x[07000000_00000000]\n"
        )
        self.assertEvents(trace, ["0x10", "write a0 = 0x1", "0x12", "write v1"])

    def test_tabs_between_the_results(self):
        trace = PUSH_MICRO_OPS.replace(" D=", "\tD=").replace(" A=", "\tA=")
        self.assertEvents(trace, ["0x1000", "store 0x7f00 = 0x5"])

    def test_cpus_and_threads_are_harts(self):
        streams = ["cpu1: T0", "cpu0: T0", "cpu0: T1", "cpu1: T0"]
        trace = "".join(PUSH.replace("cpu: T0", stream) for stream in streams)
        self.assertEvents(trace, [f"0x1000 hart={n}" for n in (1, 0, 2, 1)], keys=["hart"])

    def test_a_failed_condition(self):
        trace = "1: system.cpu: T0 : 0x10    : ldreq r0, [r1] : MemRead : Predicated False\n"
        self.assertEvents(trace, ["0x10 skipped"])

    def test_other_debug_output_is_passed_over(self):
        other = "  90: system.cpu.dcache: 0x40 : miss\n\tBlock: state: 7\nO3PipeView:fetch:1\n"
        self.assertEvents(other * 500 + PUSH, ["0x1000"])

    def test_old_releases_have_symbols_for_addresses(self):
        trace = self.write(
            "trace",
            "1: system.cpu T0 : @main+4    : push ebp\n"
            "1: system.cpu T0 : @main+4.0  :   PUSH_R : st ebp : MemWrite :  A=0x20\n"
            "2: system.cpu T0 : @nowhere    : nop\n",
        )
        events = self.events(PROGRAM, trace)
        self.assertEqual([e["kind"] for e in events], ["instruction", "store", "instruction"])
        self.assertEqual([e["function"] for e in events], ["main", "main", None])
        main = self.events(PROGRAM, self.write("main", "1: cpu T0 : @main    : nop\n"))[0]["pc"]
        self.assertEqual(int(events[0]["pc"], 16), int(main, 16) + 4)
        self.assertIn("no such code", self.messages("info", PROGRAM, trace))
        self.assertIn("only the ELF file can tell", self.messages("info", trace))


@needs_corpus
class Corpus(ReaderScenario):
    def test_facts(self):
        self.assertFacts("gem5")

    def test_every_mode(self):
        self.assertSameInEveryMode("dump", CORPUS / "gem5/public-x86-microops.out")

    def test_effects_are_those_of_the_ibex_run_that_it_was_made_from(self):
        def effects(trace):
            events = self.events(CORPUS / "programs/demo/demo-rv32.elf", trace, "--to=insn:5000")
            return [
                (e["kind"], e["pc"], e.get("register") or e["address"], e["size"], e["value"])
                for e in events
                if e["kind"] in ("register_write", "store")
            ]

        ibex = effects(next((CORPUS / "ibex").glob("demo-rv32.*")))
        self.assertGreater(len(ibex), 2000)
        self.assertEqual(sorted(effects(CORPUS / "gem5/demo-rv32.gem5.out.zst")), sorted(ibex))
