"""The tracers of Ibex, CV32E40P, CVA6 and Rocket, on lines written for each dialect."""
# ruff: noqa: E501

from riscv_support import ReaderScenario
from support import DATA

IBEX = """
    Time\tCycle\tPC\tInsn\tDecoded instruction\tRegister and memory contents
    18\t5\t00000080\t00020117\tauipc\tx2,0x20\t  x2=0x00020080+0x000000000
    20\t6\t00000084\t00000073\t-->ecall\t
    24\t8\t00000100\t    4008\t==>c.lw\tx10,0(x8)\t  x8:0x00000400 x10=0x00000007 PA:0x00000400 load:0x00000007
    26\t9\t00000102\t00e61223\tsh\tx14,4(x12)\t x12:0x00000404 x14:0x1234ffa9 PA:0x00000408 store:0x????ffa9
"""


class Ibex(ReaderScenario):
    def test_newest_form(self):
        expected = """
            0x80
            0x80 sp=0x20080
            0x84 unretired
            0x84 trap ?
            ? trap ? interrupt
            0x100
            0x100 s0:0x400
            0x100 a0=0x7
            0x100 load 0x400/4=0x7
            0x102
            0x102 a2:0x404
            0x102 a4:0x1234ffa9
            0x102 store 0x408/2=0xffa9
        """
        events = self.assertReads(IBEX, expected, name="trace_core_0000001a.log")
        instructions = [
            (e["time"], e["cycle"], e["size"], e["text"]) for e in events if e["opcode"]
        ]
        self.assertEqual(instructions[2], ("24", "8", "2", "c.lw\tx10,0(x8)"))
        self.assertEqual({event["hart"] for event in events}, {"26"})

    def test_swapped_labels_do_not_decide_the_direction(self):
        trace = """
            18\t5\t00000080\t00044503\tlbu\tx10,0(x8)\t x8:0x00000400 x10=0x000000fe PA:0x00000400 store:0x00000000
            20\t6\t00000084\t00042023\tsw\tx0,0(x8)\t x8:0x00000400 x0:0x00000000 PA:0x00000400 load:0x00000009
        """
        expected = """
            0x80
            0x80 s0:0x400
            0x80 a0=0xfe
            0x80 load 0x400/1=0xfe
            0x84
            0x84 s0:0x400
            0x84 store 0x400/4=0x0
        """
        self.assertReads(trace, expected)

    def test_a_store_has_the_data_that_is_shown(self):
        trace = """
            18\t5\t00000080\t00e02023\tsw\tx14,0(x0)\t x14:0x00000003 PA:0x00000000 store:0x00000007
        """
        expected = """
            0x80
            0x80 a4:0x3
            0x80 store 0x0/4=0x7
        """
        self.assertReads(trace, expected)

    def test_steps_of_a_pop_that_returns_to_itself(self):
        steps = """
            1\t1\t00000080\t00c12083\tlw\tx1,12(x2)\t x1=0x00000080 PA:0x0000040c load:0x00000080 expand_insn: (0xbe42 cm.popret {ra},16)
            2\t2\t00000080\t00008067\tjalr\tx0,0(x1)\t x0=0x00000000 expand_insn: (0xbe42 cm.popret {ra},16)"""
        events = self.assertReads(
            2 * steps + "\n", 2 * "0x80\n0x80 ra=0x80\n0x80 load 0x40c/4=0x80\n"
        )
        self.assertEqual((events[0]["opcode"], events[0]["size"]), ("0xbe42", "2"))

    def test_cv32e40p(self):
        trace = """
            Time Cycle PC Instr Ctx Decoded instruction Register and memory contents
            136.000 ns 64 0000015a 18e50353     fdiv.s  f6, f10, f14  f6=59463c68 f10:990dcef4   67  142.000 ns
            1440ns     68 00000160 36067a73 (C) csrrci  x20, 0x0c, 0x360  x20=00000001
            1450       69 00000164 00b5122b     p.sh    a1, 4(a0!)  a0=00000404 a1:00050006 a0:00000400 PA:00000400
            1460       70 00000168 00052583     lw      x11, 0(x10) x11=xxxxxxxx x10:00000404 PA:00000404
        """
        expected = """
            0x15a
            0x15a fa0:0x990dcef4
            0x15a ft6=0x59463c68
            0x160 unretired
            0x164
            0x164 a1:0x50006
            0x164 a0:0x400
            0x164 a0=0x404
            0x164 store 0x400/2=0x6
            0x168
            0x168 a0:0x404
            0x168 a1=?
            0x168 load 0x404/4=?
        """
        first = self.assertReads(trace, expected, name="trace_core_01_3.log")[0]
        self.assertEqual((first["time"], first["hart"], first["size"]), ("136", "35", ""))

    def test_an_access_is_what_the_labels_show(self):
        """No label, no access; and "??" marks the bytes that were not stored."""
        trace = """
            18\t5\t00000080\t00e02023\tsw\tx14,0(x0)\t x14:0x00000003 PA:0x00000000
            20\t6\t00000084\t00e02023\tsw\tx14,0(x0)\t PA:0x00000000 store:0x??02??03
            22\t7\t00000088\t00002703\tlw\tx14,0(x0)\t x14=0x00000003 PA:0x00000000 load:0x00000004
        """
        expected = """
            0x80
            0x80 a4:0x3
            0x84
            0x84 store 0x0/1=0x3
            0x84 store 0x2/1=0x2
            0x88
            0x88 a4=0x3
            0x88 load 0x0/4=0x4
        """
        self.assertReads(trace, expected)

    def test_core_v_loads_that_are_printed_without_their_prefix(self):
        """The words are llvm-mc's for cv.lw a0,a2(a1) and cv.sh a0,(a1),a2; the last is unknown."""
        trace = """
            Time Cycle PC Instr Ctx Decoded instruction Register and memory contents
            10 1 00000100 0cc5b52b lw x10, x12(x11) x10=0000002a PA:00001008
            20 2 00000104 22a5b62b sh x10, x12(x11!) x10:0000002a PA:00001000
            30 3 00000108 00a5c023 INVALID x10:0000002a
        """
        expected = """
            0x100
            0x100 a0=0x2a
            0x100 load 0x1008/4=0x2a
            0x104
            0x104 a0:0x2a
            0x104 store 0x1000/2=0x2a
            0x108
            0x108 a0:0x2a
        """
        self.assertReads(trace, expected)

    def test_clocks(self):
        line = "{} {} 0000010{} 00000013 nop\n"
        times = [line.format(f"{t} ns", n, 4 * n) for n, t in enumerate(["0.125", "1.125", "1.5"])]
        found = self.events(self.write("t.log", "".join(times)))
        self.assertEqual([event["time"] for event in found], ["125", "1125", "1500"])
        stuck = self.write("t.log", "".join(line.format(10 * n, 0, 4 * n) for n in range(3)))
        self.assertEqual([event["cycle"] for event in self.events(stuck)], [""] * 3)

    def test_cuts(self):
        self.assertCutsInventNothing("ibex", IBEX)


CVA6_LOG = """
    100ns 5 M 0000000080000000 0 00b5252f amoadd.w a0, a1, (a0) a0  :0000000000000005 a0  :0000000000000400 a1  :0000000000000003
    100ns 5 S 0000000080000004 1 00b50063 beq      a0, a1, pc + 0 a0  :0000000000000005 a1  :xxxxxxxxxxxxxxxx
    Exception @  46090000, PC: 0000000080000008, Cause: Load Page Fault,\x20
    \t\t\t\ttval: 0000000000000000
    Exception @  46190000, PC: 0000000080000100, Cause: Machine Timer Interrupt
    140ns 7 D 0000000080000200 0 0000e406 c.sdsp   ra, 8(sp) ra  :0000000100000002 sp  :0000000000000800 VA: 0000000000000808 PA: 00000000001808
"""


class Cva6(ReaderScenario):
    def test_log(self):
        expected = """
            0x80000000
            0x80000000 a0:0x400
            0x80000000 a1:0x3
            0x80000000 a0=0x5
            0x80000000 load 0x400/4=0x5 inferred
            0x80000000 store 0x400/4=0x8 inferred
            0x80000004
            0x80000004 a0:0x5
            0x80000004 a1:?
            0x80000008 trap 0xd
            0x80000100 trap 0x7 interrupt
            0x80000200
            0x80000200 ra:0x100000002
            0x80000200 sp:0x800
            0x80000200 store 0x808/8=0x100000002
        """
        first = self.assertReads(CVA6_LOG, expected, name="trace_hart_10.log")[0]
        self.assertEqual((first["hart"], first["text"]), ("10", "amoadd.w a0, a1, (a0)"))

    def test_dasm(self):
        trace = """
                265 0x10000 M (0x00100413) li      s0, 1
            Exception Cause: Illegal Instructions, DASM(0000120f) PC=0000000000010004
                270 0x800 U (0x00000000) DASM(00000000)
            Exception Cause: 9223372036854775815, addi    a0, a0, 1 PC=0000000000000804
        """
        events = self.assertReads(
            trace, "0x10000\n0x10004 trap 0x2\n0x800\n0x804 trap 0x7 interrupt"
        )
        self.assertEqual([events[0]["opcode"], events[2]["opcode"]], ["0x100413", ""])
        self.assertCutsInventNothing("cva6", trace)

    def test_cuts(self):
        self.assertCutsInventNothing("cva6", CVA6_LOG)


def rocket(cycle, retired, pc, write, first, second, word, hart=0):
    """A line; `write` is (register, value, enabled), and the reads are (register, value)."""
    enabled = "" if write[2] is None else f"[{write[2]}]"
    reads = " ".join(f"R[r{number:2}={value:016x}]" for number, value in (first, second))
    return (
        f"C{hart}: {cycle:10} [{retired}] pc=[{pc:010x}] W[r{write[0]:2}={write[1]:016x}]{enabled} "
        f"{reads} inst=[{word:08x}] DASM({word:08x})\n"
    )


class Rocket(ReaderScenario):
    def test_since_2020(self):
        trace = (
            rocket(0xFFFFFFFE, 1, 0x80000000, (10, 0, 0), (2, 0x410), (0, 0), 0xFF813503)  # ld
            + rocket(1, 1, 0xFF80000004, (0, 0, 0), (2, 0x410), (8, 99), 0x00813427)  # fsd
            + rocket(2, 0, 0x80000008, (0, 0, 0), (0, 0), (0, 0), 0x00000073)
            + rocket(9, 1, 0x80000100, (10, 3, 1), (0, 0), (0, 0), 0x1234450D, hart=1)  # c.li
        )
        expected = """
            0x80000000
            0x80000000 sp:0x410
            0x80000000 a0=?
            0x80000000 load 0x408/8=? inferred
            0xffffffff80000004
            0xffffffff80000004 sp:0x410
            0xffffffff80000004 store 0x418/8=? inferred
            0x80000008 trap ?
            0x80000100
            0x80000100 a0=0x3
        """
        events = self.assertReads(trace, expected)
        self.assertEqual(events[4]["cycle"], str(2**32 + 1))
        self.assertEqual(
            [events[8][key] for key in ("hart", "cycle", "opcode")], ["1", "9", "0x450d"]
        )
        self.assertCutsInventNothing("rocket", trace)

    def test_a_line_for_each_cycle_with_late_results(self):
        for on, off in ((1, 0), (None, None)):
            trace = (
                rocket(0, 0, 0x5A3C91F4, (0, 0, off), (7, 7), (7, 7), 0xA6A33B47)
                + rocket(1, 1, 0x100, (0, 9, on), (11, 84), (12, 2), 0x02C5C533)  # div a0
                + rocket(2, 1, 0x104, (5, 4096, on), (3, 1), (4, 1), 0x000012B7)  # lui t0
                + rocket(3, 0, 0x104, (10, 42, on), (3, 1), (4, 1), 0x000012B7)
            )
            expected = (
                "0x100\n0x100 a1:0x54\n0x100 a2:0x2\n0x104\n0x104 t0=0x1000\n0x100 a0=0x2a late"
            )
            self.assertReads(trace, expected)


class Gem5(ReaderScenario):
    def test_a_line_with_other_output_in_it_is_skipped(self):
        line = "5: system.cpu: T0 : 0x100 @main    : c_li a0, 4 : IntAlu :  D=0x0000000000000004\n"
        for at in "0 : 0x1", " 0x100", "D=0x", "0004":
            trace = self.write("t", line + line.replace(at, "ok" + at))
            info = self.info(trace)
            self.assertEqual((info["instructions"], info["skipped_lines"]), (1, 1), at)

    def test_rv32_with_extended_signs(self):
        line = "{}: system.cpu: T0 : 0x{}80000080    : sw a1, 0(a0) : MemWrite :  D=0x7 A=0x{}80004000\n"
        old, new = (self.write(f"t{sign}", line.format(5, sign, sign)) for sign in ("", "f" * 8))
        elf = DATA / "mem" / "demo-rv32.elf"
        self.assertEqual(self.events(elf, new)[1], self.events(elf, old)[1])
        self.assertEqual(self.events(elf, new)[1]["variable"], "g_limit")
