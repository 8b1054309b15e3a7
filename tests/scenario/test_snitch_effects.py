"""The effects in Snitch's text and Banshee's, and Snitch's raw trace, on lines written for them."""
# ruff: noqa: E501

from riscv_support import ReaderScenario, brief

TEXT = """
    1000 1 M 0x00000100 lw      sp, 0(a0)        #; a0  = 1024, sp  <~~ Word[0x00000400]
    2000 2 M 0x00000104 mul     a1, a0, a0       #; a0  = 1024, a0  = 1024
           M 0x000000fc fadd.s  fa0, fa1, fa1    #; fa1  = 0.75, fa1  = 0.75
    3000 3 M                                     #; (lsu) sp  <-- 0x00010000, (acc) a1  <-- -1
           M                                     #; (f:fpu) fa0  <-- 1.5
    4000 4 M 0x00000108 fld     ft4, 0(zero)     #; exception, goto 512
    5000 5 M 0x00000200 sb      a1, 1(a0)        #; a0  = 1024, -1 ~~> Byte[1025], (acc) a2  <-- 123
"""


class Text(ReaderScenario):
    def test_late_results_have_the_pc_of_their_instruction(self):
        expected = """
            0x100
            0x100 a0:0x400
            0x100 load 0x400/4=?
            0x104
            0x104 a0:0x400
            0x104 a0:0x400
            0xfc beside_core
            0x100 sp=0x10000 late
            0x104 a1=0xffffffff late
            0xfc fa0=0xffffffff3fc00000 late inexact
            0x108 unretired
            0x108 trap ?
            0x200
            0x200 a0:0x400
            0x200 store 0x401/1=0xff
            ? a2=0x7b late
        """
        events = self.assertReads(TEXT, expected, name="trace_hart_0001a.txt")
        self.assertEqual({event["hart"] for event in events}, {"26"})
        self.assertEqual(events[9]["cycle"], "3")

    def test_noise_in_a_note_is_not_passed_over(self):
        line = "1 1 M 0x00000100 li a0, 1 #; (wrb) a0  <-- 1\n"
        trace = self.write("nul", line + line.replace("<--", "<\0--") + line)
        done = self.tracegloss("dump", "-fcsv", trace)
        self.assertEqual(done.stdout.count(b"\ninstruction,"), 2)
        self.assertIn(b"nul:2: this line is not in the format", done.stderr)
        trace = self.write("escape", line + line.replace("<--", "\033[1m<--") + line)
        self.assertEqual(self.output("dump", "--strict", "-fcsv", trace).count(",a0,"), 3)

    def test_streams_lanes_and_atomics(self):
        trace = """
            1 1 M 0x00000100 csrsi 1984, 1          #;\x20
            2 2 M 0x00000104 fmul.d ft2, ft0, ft1   #; [0100 0:0], ft0  = 1.0, ft1  = 2.0
            3 3 M 0x00000108 fadd.d ft2, ft0, ft1   #; [0100 0:1], ft0  = 1.0, ft1  = 2.0
            4 4 M 0x0000010c vfadd.s fa0, fa0, fa0  #; fa0  = [1.0, 2.0], (f:fpu) ft2  <-- 2.0
            5 5 M 0x00000110 fsw fa1, 0(a0)         #; 0.5 ~~> Word[0x00000400], (f:fpu) ft2  <-- 3.0
            6 6 M 0x00000114 amoadd.w zero, a1, (a0) #; zero <~~ Word[0x00000400]
                M                                   #; (f:fpu) fa0  <-- [2.0, 4.0]
        """
        expected = """
            0x100 beside_core
            0x104 beside_core
            0x108 beside_core
            0x10c beside_core
            0x104 ft2=0x4000000000000000 late inexact
            0x110 beside_core
            0x110 store 0x400/4=0x3f000000 inexact
            0x108 ft2=0x4008000000000000 late inexact
            0x114
            0x114 load 0x400/4=?
            0x114 store 0x400/4=?
            0x10c fa0=? late
        """
        self.assertReads(trace, expected)

    def test_mempool(self):
        trace = "194 95 0x00000100 fadd.s a0, a1, a1 #; (wrb) a0  <-- 7, // stall 3 cycles, (3 raw, lsu:a0\n"
        self.assertReads(trace, "0x100\n0x100 a0=0x7")

    def test_letter_case(self):
        expected = list(map(brief, self.events(self.write("text", TEXT))))
        for retyped in (TEXT.upper(), TEXT.lower()):
            self.assertEqual(list(map(brief, self.events(self.write("text", retyped)))), expected)

    def test_cuts(self):
        self.assertCutsInventNothing("snitch", TEXT)


class Banshee(ReaderScenario):
    def test_accesses(self):
        trace = """
            00000001 00000001 0002 00000100  x10:00000400 RA:00000400 x11=fffffffe  # lb      a1, 0(a0)
            00000002 00000002 0002 00000104  x10:00000400 f03:        1.500000 WA:00000400  # fsd     ft3, 0(a0)
            00000003 00000003 0002 00000108  f01=      0.5000 f02=[      1.0000,       2.0000]  # unknown
            00000004 00000004 0002 0000010c  x10:00000400 x12:00000003 AMO:00000400 x11=00000005  # DASM(00c525af)
        """
        expected = """
            0x100
            0x100 a0:0x400
            0x100 a1=0xfffffffe
            0x100 load 0x400/1=0xfe
            0x104
            0x104 a0:0x400
            0x104 ft3:0x3ff8000000000000 inexact
            0x104 store 0x400/8=0x3ff8000000000000 inexact
            0x108
            0x108 ft1=0xffffffff3f000000 inexact
            0x108 ft2=?
            0x10c
            0x10c a0:0x400
            0x10c a2:0x3
            0x10c a1=0x5
            0x10c load 0x400/4=0x5
            0x10c store 0x400/4=0x8
        """
        self.assertReads(trace, expected)
        self.assertReads(trace.upper(), expected)
        self.assertReads(trace.lower(), expected)
        self.assertCutsInventNothing("banshee", trace)

    def test_a_double_is_at_the_first_of_its_two_addresses(self):
        trace = """
            00000001 00000001 0000 00000100  x10:00000400 RA:00000408 RA:0000040c  # fld     ft3, 8(a0)
        """
        expected = """
            0x100
            0x100 a0:0x400
            0x100 load 0x408/8=?
        """
        self.assertReads(trace, expected)

    def test_a_half_precision_operand_is_not_a_result(self):
        trace = "00000001 00000001 0000 00000100  f03=[  1.5000] f04=[1.500]  # unknown\n"
        self.assertReads(trace, "0x100\n0x100 ft4=?\n")

    def streams(self, *steps):
        """The stream accesses of harts that run these steps in turns, and the messages."""
        trace = "".join(
            f"{n:08} {n:08} {hart:04} 00000100  {step.format(hart=hart)}\n"
            for n, step in enumerate(steps)
            for hart in (1, 2)
        )
        path = self.write("streams.log", trace)
        self.assertSameInEveryMode("dump", path)
        found = [
            (e["hart"], e["kind"], int(e["address"], 16))
            for e in self.events(path)
            if e["kind"] in ("load", "store") and e["size"] == "8"
        ]
        return found, self.messages("dump", path)

    def test_streams(self):
        add = "f00:1.000000 f00:1.000000 f02=2.000000  # fadd.d  ft2, ft0, ft0"
        found, messages = self.streams(
            "x5:00000001 WA:00204810  # scfgwi  t0, 64",
            "x5:00000010 x6:00204800 WA:00204830  # sw      t0, 48(t1)",
            "x5:00000{hart}00 WA:002048c0  # DASM(3002a02b)",
            "x6:00000042 WA:00204a10  # scfgw   zero, t1",
            "x5:00000800 WA:00204ae0  # scfgwi  t0, 898",
            add,
            "# csrsi   ssr, 1",
            add,
            "f00:1.000000 f05=1.000000  # fmv.d   ft5, ft0",
            "# DASM(7c00f073)",
            add,
        )
        first = [("1", "load", 0x100), ("1", "store", 0x800), ("2", "load", 0x200)]
        rest = [("2", "store", 0x800), ("1", "load", 0x110), ("2", "load", 0x210)]
        self.assertEqual((found, messages), (first + rest, ""))

        found, messages = self.streams("# csrsi   ssr, 1", add, "# dmcpyi  a0, a4, 0")
        self.assertEqual(found, [])
        self.assertIn("streams are on", messages)
        self.assertIn("DMA", messages)


FADD = 0x02007553


def raw(pc, word, source, cycle=1, **signals):
    pairs = "".join(f"'{key}': {value:#x}, " for key, value in signals.items())
    return f"{cycle}000 {cycle} 3 0x{pc} DASM({word:08x}) #; {{'source': {source}, {pairs}}}\n"


def core(pc, word=0x13, **signals):
    return raw(f"{pc:08x}", word, "0x0", **{"stall": 0, "exception": 0, **signals})


def offloads(*pcs):
    return "".join(core(pc, FADD, fpu_offload=1) for pc in pcs)


def frep(pc, **signals):
    loop = raw("zzzzzzzz", 0, "'SrcFpuSeq'", cbuf_push=1, **signals)
    return core(pc, 0x8B, fpu_offload=1, is_seq_insn=1) + loop


def issue(**signals):
    return raw("00000000", FADD, "0x1", **{"acc_q_hs": 1, "op_in": FADD, **signals})


class Raw(ReaderScenario):
    def test_signals_count_only_under_their_guards(self):
        trace = (
            core(0x100, is_load=1, rd=10, ls_size=1, alu_result=0x400, lsu_rd=10, retire_load=0)
            + core(0x104, stall=1, write_rd=1, rd=5, retire_load=1, lsu_rd=10, ld_result_32=7)
            + core(0x104, write_rd=1, rd=5, writeback=8, opa_select=1, rs1=10, opa=7)
            + offloads(0x108)
            + core(0x10C, exception=1, write_rd=1, rd=5)
            + issue(rd=10)
            + issue(acc_q_hs=0, fpr_we=1, fpr_waddr=10, fpr_wdata=0x3FB999999999999A)
        )
        expected = """
            0x100
            0x100 load 0x400/2=?
            0x100 a0=0x7 late
            0x104
            0x104 a0:0x7
            0x104 t0=0x8
            0x10c unretired
            0x10c trap ?
            0x108 beside_core
            0x108 fa0=0x3fb999999999999a late
        """
        events = self.assertReads(trace, expected, name="trace_hart_0x00000010.dasm")
        self.assertEqual({event["hart"] for event in events}, {"16"})
        self.assertCutsInventNothing("snitch-dasm", trace)

    def assertIssues(self, trace, *pcs):
        events = self.events(self.write("trace.dasm", trace))
        self.assertEqual([int(event["pc"], 16) for event in events], list(pcs))

    def test_outer_and_inner_loops(self):
        for is_outer, order in ((1, (4, 8, 4, 8)), (0, (4, 4, 8, 8))):
            loop = frep(0, is_outer=is_outer, max_inst=1, max_rpt=1)
            self.assertIssues(loop + offloads(4, 8, 12) + 5 * issue(), 0, *order, 12)

    def test_nested_loops(self):
        outer, inner = frep(0, max_inst=2, max_iter=1), frep(8, max_inst=1, max_iter=1)
        trace = outer + offloads(4) + inner + offloads(12, 16, 20) + 11 * issue()
        self.assertIssues(trace, 0, 8, *2 * (4, 12, 16, 12, 16), 20)

    def test_start_in_mid_run(self):
        trace = issue() + offloads(4) + issue(op_in=0x2813C27, is_store=1) + issue()
        self.assertIssues(trace, 4)
        self.assertIn("not counted", self.messages("info", self.scratch / "trace.dasm"))

    def test_spatz_has_no_lines_for_its_fpu(self):
        self.assertIssues(offloads(4) + core(8) + core(12, cycle=500) + offloads(16), 8, 4, 12, 16)

    def test_after_spike_dasm_and_without_signals(self):
        trace = core(4).replace("DASM(00000013)", "nop") + "2000 2 3 0x00000008 DASM(00000013)\n"
        self.assertEqual(self.assertReads(trace, "0x4\n0x8")[0]["text"], "nop")
