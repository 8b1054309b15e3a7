"""Spike's log and its imitations, on lines written for each dialect."""
# ruff: noqa: E501

from riscv_support import ReaderScenario, brief, lines

BOTH = """
    core   0: >>>>  main
    core   0: 0x80000000 (0x0182a283) lw      t0, 24(t0)
    core   0: 3 0x80000000 (0x0182a283) x5  0x80000000 mem 0x00001018
    core   0: 0x80000004 (0x00000073) ecall
    core   0: exception trap_machine_ecall, epc 0x80000004
    core   0: 0x80000100 (0x0000c006) c.swsp  ra, 0(sp)
    core   0: 3 0x80000100 (0xc006) mem 0x8001ffa0 0x800002ea
"""


class Spike(ReaderScenario):
    def test_fetch_and_commit_are_one_instruction(self):
        expected = """
            0x80000000
            0x80000000 t0=0x80000000
            0x80000000 load 0x1018/4=0x80000000
            0x80000004 unretired
            0x80000004 trap 0xb
            0x80000100
            0x80000100 store 0x8001ffa0/4=0x800002ea
        """
        first = self.assertReads(BOTH, expected)[0]
        self.assertEqual((first["privilege"], first["text"]), ("M", "lw      t0, 24(t0)"))

    def test_every_write_and_access_of_a_line(self):
        trace = """
            core   0: 3 0x0000000080000000 (0x1ae7f7d3) c1_fflags 0x0000000000000001 f15 0x41002f15e79e79e8
            core   0: 1 0x0000000080000004 (0x00a4a5af) x11 0xffffffffffffffff mem 0x0000000080004014 mem 0x0000000080004014 0x00000002
            core   0: 0 0x0000000080000008 (0x00050503) x10 0xffffffffffffff80 mem 0x0000000000000010
            core   0: 3 0x000000008000000c (0x02056407) e32 m1 l2 v8  0x000000000000000000000002000000aa mem 0x0000000000000020 mem 0x0000000000000024
            core1000: 3 0x0000000080000010 (0x6082) x1  0x0000000100000000 mem 0x0000000000000030
        """
        expected = """
            0x80000000
            0x80000000 fflags=0x1
            0x80000000 fa5=0x41002f15e79e79e8
            0x80000004
            0x80000004 a1=0xffffffffffffffff
            0x80000004 load 0x80004014/4=0xffffffff
            0x80000004 store 0x80004014/4=0x2
            0x80000008
            0x80000008 a0=0xffffffffffffff80
            0x80000008 load 0x10/1=0x80
            0x8000000c
            0x8000000c v8=0x2000000aa
            0x8000000c load 0x20/4=?
            0x8000000c load 0x24/4=?
            0x80000010
            0x80000010 ra=0x100000000
            0x80000010 load 0x30/8=0x100000000
        """
        events = self.assertReads(trace, expected)
        self.assertEqual([e["privilege"] for e in events if e["opcode"]], list("MSUMM"))
        self.assertEqual(events[-1]["hart"], "1000")

    def test_a_push_is_not_the_float_store_that_has_its_word(self):
        trace = "core   0: 3 0x00000100 (0xb852) x2  0x00000ff0 mem 0x00000ffc 0x00000007\n"
        self.assertReads(trace, "0x100\n0x100 sp=0xff0\n0x100 store 0xffc/4=0x7")

    def test_pairs_of_registers_on_rv32(self):
        """Zilsd's ld, and Zclsd's c.ld and c.sd, which have the words of c.flw and c.fsw."""
        trace = """
            core   0: 3 0x00000000 (0x00053603) x12 0x11111111 x13 0x22222222 mem 0x00001000
            core   0: 3 0x00000004 (0x6110) x12 0x11111111 x13 0x22222222 mem 0x00001000
            core   0: 3 0x00000006 (0xe110) mem 0x00001000 0x2222222211111111
            core   0: 3 0x00000008 (0x6110) f12 0x11111111 mem 0x00001000
        """
        accesses = [brief(e) for e in self.events(self.write("t", lines(trace))) if e["address"]]
        expected = [
            f"{kind} 0x1000/8=0x2222222211111111" for kind in ("0x0 load", "0x4 load", "0x6 store")
        ]
        self.assertEqual(accesses, [*expected, "0x8 load 0x1000/4=0x11111111"])

    def test_quads(self):
        """fsq and flq are two accesses in Spike, and so is the store of amocas.q."""
        a, b, low, high = (f"0x{n:016x}" for n in (0x1000, 0x1008, 1, 2))
        trace = f"""
            core   0: 3 0x0000000000000010 (0x00154027) mem {a} {low} mem {b} {high}
            core   0: 3 0x0000000000000014 (0x00054087) f1  {high}{low[2:]} mem {a} mem {b}
            core   0: 3 0x0000000000000018 (0x28e5462f) x12 {low} x13 {high} mem {a} mem {a} {high} mem {b} {low}
        """
        accesses = [e for e in self.events(self.write("t", lines(trace))) if e["address"]]
        self.assertEqual(
            [(e["kind"], e["address"], e["size"], e["value"]) for e in accesses],
            [
                ("store", "0x1000", "8", "0x1"),
                ("store", "0x1008", "8", "0x2"),
                ("load", "0x1000", "8", "0x1"),
                ("load", "0x1008", "8", "0x2"),
                ("load", "0x1000", "16", "0x1"),
                ("store", "0x1000", "8", "0x2"),
                ("store", "0x1008", "8", "0x1"),
            ],
        )

    def test_old_rv32_log_with_extended_signs(self):
        trace = """
            core   0: 0xffffffff80001680 (0x00000297) auipc   t0, 0x0
            3 0x80001680 (0x00000297) x 5 0x80001680
        """
        self.assertReads(trace, "0x80001680\n0x80001680 t0=0x80001680")

    def test_repeats_come_before_the_interrupt_that_ended_them(self):
        trace = """
            core   1: 0x00000010 (0x0000a001) c.j     pc + 0
            core   1: exception interrupt #7, epc 0x00000010
            core   0: 0x00000020 (0x00002003) lw      zero, 0(zero)
            core   0: exception trap_load_access_fault, epc 0x00000020
            core   0:           tval 0x00000000
            core   1: >>>>  handler
            core   1: Executed 3 times
            core   1: 0x00000100 (0x30200073) mret
        """
        expected = """
            0x10
            0x20 unretired
            0x10
            0x10
            0x10 trap 0x7 interrupt
            0x100
            0x20 trap 0x5
        """
        events = self.assertReads(trace, expected)
        self.assertEqual("".join(event["hart"] for event in events), "1011110")

    def test_commit_lines_already_show_each_repeat(self):
        trace = """
            core   0: 0x00000010 (0x0000a001) c.j     pc + 0
            core   0: 3 0x00000010 (0xa001)
            core   0: 3 0x00000010 (0xa001)
            core   0: Executed 2 times
            core   0: 0x00000100 (0x30200073) mret
        """
        self.assertReads(trace, "0x10\n0x10\n0x100")

    def spin(self, *counts):
        """A nop, then for each count a jump to itself that runs so often and another nop."""
        nop = "core   0: 0x{:08x} (0x00000013) nop\n"
        jump = "core   0: 0x{:08x} (0x0000006f) j       pc + 0x0\ncore   0: Executed {} times\n"
        parts = [jump.format(8 * n + 4, c) + nop.format(8 * n + 8) for n, c in enumerate(counts)]
        return self.write("spin.log", nop.format(0) + "".join(parts))

    def test_a_million_repeats_are_all_counted(self):
        self.assertEqual(self.info(self.spin(1_000_000))["instructions"], 1_000_002)

    def test_repeats_keep_their_order_across_batches(self):
        counts = [20_000, 2, 16_383, 16_384, 40_000]
        expected = ["0x0"]
        for n, count in enumerate(counts):
            expected += [hex(8 * n + 4)] * count + [hex(8 * n + 8)]
        trace = self.spin(*counts)
        self.assertEqual([event["pc"] for event in self.events(trace)], expected)
        self.assertSameInEveryMode("dump", trace)

    def test_repeats_past_the_limit_are_refused(self):
        self.cap()
        done = self.tracegloss("dump", "-f", "csv", self.spin(3, 99_999_999_999), status=2)
        self.assertRegex(done.stderr, rb"spin.log:6: .* limit of 10 billion")
        self.assertEqual(done.stdout.count(b"instruction,"), 1 + 3 + 1 + 1)

    def test_a_setting_that_the_format_lacks_is_refused(self):
        trace = self.spin(2)
        self.assertRefused("'spike' has no --trace-option 'a'", "info", trace, "--trace-option=a=1")
        self.assertRefused("takes KEY=VALUE, not 'a'", "info", trace, "--trace-option=a")

    def test_what_a_log_cannot_supply(self):
        fetches = "".join(line for line in lines(BOTH).splitlines(True) if ": 3 " not in line)
        commits = "".join(line for line in lines(BOTH).splitlines(True) if ": 3 " in line)
        for trace, expected in ((fetches, [3, None, 1]), (commits, [2, 1, None])):
            info = self.info(self.write("trace.log", trace))
            self.assertEqual([info[key] for key in ("instructions", "loads", "traps")], expected)

    def test_console_output_between_a_fetch_and_its_commit(self):
        trace = lines(BOTH).replace("24(t0)\n", "24(t0)\nhello\n")
        found, clean = (self.events(self.write("t.log", t)) for t in (trace, lines(BOTH)))
        self.assertEqual(list(map(brief, found)), list(map(brief, clean)))

    def test_cuts(self):
        self.assertCutsInventNothing("spike", BOTH, last_lines=3)


class Imitations(ReaderScenario):
    def test_cva6_rvfi(self):
        trace = """
            core   0: 0x0000000000000010 (0x00a10023) DASM(00a10023)
            3 0x0000000000000010 (0x00a10023) mem 0x0000000000000800 0x0000000000001234
            ILLEGAL_INSTR exception @ 0x0000000000000014 (0x0000)
            core   0: 0x0000000000000100 (0x00000001) DASM(00000001)
            2 0x0000000000000100 (0x0001)
            ILLEGAL_INSTR exception @ 0x0000000000000102 (0x0001)
            core   INTERRUPT 0: 0x0000000000000200 (0x00000001) DASM(00000001)
            3 0x0000000000000200 (0x0001)
            exception : 0x0000000000000202
        """
        expected = """
            0x10
            0x10 store 0x800/1=0x34
            0x14 trap 0x2
            0x100
            0x102 trap ? interrupt
            0x200
            0x202 trap ?
        """
        events = self.assertReads(trace, expected, name="trace_rvfi_hart_12.dasm")
        self.assertEqual({event["hart"] for event in events}, {"12"})

    def test_rockets_short_addresses_and_debug_mode(self):
        trace = "7 0x0000000800 (0x00c0006f)\n1 0xff80000000 (0x00000013)\n"
        events = self.assertReads(trace, "0x800\n0xffffffff80000000")
        self.assertEqual([event["privilege"] for event in events], ["D", "S"])

    def test_rockets_late_results(self):
        trace = """
            3 0x0080000010 (0x0002b303) x 6 p 6 0xXXXXXXXXXXXXXXXX
            3 0x0080000014 (0x0002b307) f 6 p38 0xXXXXXXXXXXXXXXXX
            3 0x0080000018 (0x00000093) x 1 0x0000000000000000
            f 6 p38 0x3ff0000000000000
            x 6 p 6 0x000000000000002a
        """
        expected = """
            0x80000010
            0x80000014
            0x80000018
            0x80000018 ra=0x0
            0x80000014 ft6=0x3ff0000000000000 late
            0x80000010 t1=0x2a late
        """
        self.assertReads(trace, expected)
        self.assertIsNone(self.info(self.scratch / "trace.log")["loads"])
