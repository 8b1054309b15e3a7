"""diff: every effect counts, and what was not compared is listed."""

from test_diff import (
    AFTER_MAIN,
    DEMO,
    ECALL,
    ELF,
    LOOP,
    NOP,
    START,
    Diff,
    addi,
    commit,
    ibex,
    indexes,
    straight,
    with_digit_changed,
    x,
)

SW, SH, LW, CSRW = 0x0062A023, 0x00629223, 0x0002A383, 0x34031073
SPIKE = straight(
    (0x800012B7, x(5, 0x80001000)),
    (addi(6, 0, 0x123), x(6, 0x123)),
    (SW, "mem 0x80001000 0x00000123"),
    (SH, "mem 0x80001004 0x0123"),
    (LW, x(7, 0x123) + " mem 0x80001000"),
    (CSRW, "c832_mscratch 0x00000123"),
)
BASE, DATA = "  x5:0x80001000", "  x6:0x00000123"
IBEX = ibex(
    (0, 0x800012B7, "lui\tx5,0x80001\t  x5=0x80001000"),
    (4, addi(6, 0, 0x123), "addi\tx6,x0,291\t  x0:0x00000000  x6=0x00000123"),
    (8, SW, f"sw\tx6,0(x5)\t{BASE}{DATA} PA:0x80001000 store:0x00000123"),
    (12, SH, f"sh\tx6,4(x5)\t{BASE}{DATA} PA:0x80001004 store:0x????0123"),
    (16, LW, f"lw\tx7,0(x5)\t{BASE}  x7=0x00000123 PA:0x80001000 load:0x00000123"),
    (20, CSRW, f"csrrw\tx0,mscratch,x6\t{DATA}  x0=0x00000000"),
    (24, LOOP, "jal\tx0,80000018\t  x0=0x00000000"),
)


def edited(lines, old, new):
    text = "".join(lines)
    assert old in text
    return [text.replace(old, new, 1)]


class Effects(Diff):
    def assertDiffers(self, a, b, index, field, *values, options=()):
        for flip in 1, -1:
            report = self.diff(*(a, b)[::flip], *options, equal=False)
            (found,) = report["differences"]
            self.assertEqual((found["a"]["index"], found["field"]), (index, field))
            self.assertEqual((found["a"]["value"], found["b"]["value"]), values[::flip])
        return found

    def test_the_control_is_equal_and_says_what_it_left_out(self):
        report = self.assertEqualRuns(SPIKE, IBEX)
        self.assertEqual(report["differences"], [])
        self.assertEqual(report["unchecked"], {"control_register": 1, "privilege": 7})
        self.assertRegex(self.text(SPIKE, IBEX, status=0), r"Unchecked:\n.*\n +1  write to control")
        self.assertEqual(self.assertEqualRuns(SPIKE, SPIKE)["unchecked"], {})

    def test_in_ibex(self):
        for old, new, *expected in [
            (" store:0x00000123", "", 3, "address", "0x80001000", None),
            ("store:0x00000123", "store:0x??????23", 3, "size", "4", "1"),
            ("store:0x????0123", "store:0xdead0123", 4, "size", "2", "4"),
            ("x7=0x00000123", "x7=0x0000xz23", 5, "register", "0x123", "0x0000xz23"),
            ("load:0x00000123", "load:0x00000124", 5, "data", "0x123", "0x124"),
            (" load:0x00000123", "", 5, "address", "0x80001000", None),
            ("PA:0x80001004", "PA:0x8000100x", 4, "address", "0x80001004", "undefined"),
            ("PA:0x80001004", "PA:0x80001005", 4, "address", "0x80001004", "0x80001005"),
            ("x6:0x00000123", "x6:0x00000103", 3, "register", "0x123", "0x103"),
        ]:
            with self.subTest(new or old):
                self.assertDiffers(SPIKE, edited(IBEX, old, new), *expected)

    def test_an_older_ibex_prints_the_whole_register_of_a_narrow_store(self):
        spike, old = (
            ["".join(log).replace("0x00000123", "0xdead0123").replace("????", "dead")]
            for log in (SPIKE, IBEX)
        )
        self.assertEqualRuns(spike, old)

    def test_the_other_bits_of_a_capability(self):
        a, b = (edited(IBEX, "x5=0x80001000", f"x5=0x80001000+0x10000000{n}") for n in (1, 2))
        found = self.assertDiffers(a, b, 1, "register", "0x100000001", "0x100000002")
        self.assertEqual(found["register"], "cap5")

    def test_in_spike(self):
        for old, new, *expected in [
            (" 0x0123", " 0xdead0123", 4, "size", "2", "4"),
            (" c832_mscratch 0x00000123", "", 6, "register", "0x123", None),
        ]:
            with self.subTest(new or old):
                self.assertDiffers(SPIKE, edited(SPIKE, old, new), *expected)
        self.assertParts(SPIKE, edited(SPIKE, "c832_mscratch", "c833_mepc"), value=(6, 6))

    def test_a_commit_of_another_word_than_was_fetched(self):
        both = [f"core   0: 0x{START:08x} (0x00000013) nop\n", *straight((NOP,))]
        self.diff(
            both, edited(both, f"3 0x{START:08x} (0x000", f"3 0x{START:08x} (0x001"), equal=False
        )

    def test_equal_undefined_digits_are_unchecked(self):
        undefined = edited(IBEX, "x7=0x00000123", "x7=0x000001xx")
        self.assertEqual(self.assertEqualRuns(undefined, undefined)["unchecked"]["undefined"], 1)
        self.assertParts(undefined, edited(undefined, "01xx", "01zz"), value=(5, 5))
        self.assertParts(undefined, edited(undefined, "01xx", "02xx"), value=(5, 5))

    def test_a_vector_at_its_full_width(self):
        for digits in 32, 1024:
            a, b = (straight((0x02008157, f"e32 m1 l4 v2  0x{n:1<{digits}}")) for n in "12")
            found = self.assertDiffers(a, b, 1, "register", "0x" + "1" * 16, "0x2" + "1" * 15)
            self.assertEqual((found["register"], found["offset"]), ("v2", digits // 2 - 8))
            self.assertEqualRuns(a, a)

    def test_any_number_of_stores_in_any_order_and_parts(self):
        def log(stores):
            return straight((0x02050427, " ".join(f"mem 0x{a:08x} 0x{v}" for a, v in stores)))

        each = [(0x1000 + n, f"{n % 251:02x}") for n in range(5000)]
        halves = [(a, high + low) for (a, low), (_, high) in zip(each[::2], each[1::2])]
        self.assertEqualRuns(log(each), log(halves[::-1]))
        for other in each, halves:
            wrong = [*each[:-1], (each[-1][0], "00")]
            self.assertDiffers(log(other), log(wrong), 1, "data", hex(4999 % 251), "0x0")
        self.assertDiffers(log(each), log(each[:-1]), 1, "address", hex(each[-1][0]), None)

    def test_the_details_of_a_trap(self):
        def log(cause="trap_load_access_fault", epc=4, tval=0x10):
            return [
                f"core   0: 0x{START:08x} (0x00000013) nop\n",
                f"core   0: 0x{START + 4:08x} (0x01002003) lw zero, 16(zero)\n",
                f"core   0: exception {cause}, epc 0x{START + epc:08x}\n",
                f"core   0:           tval 0x{tval:08x}\n",
                f"core   0: 0x{START + 256:08x} (0x0000006f) j pc\n",
            ]

        self.assertDiffers(log(), log(tval=0x14), 2, "trap_address", "0x10", "0x14")
        self.assertDiffers(log(), log(epc=8), 2, "trap_pc", "0x80000004", "0x80000008")
        self.assertDiffers(log(), log("interrupt #5"), 2, "trap_cause", "0x5", "interrupt 0x5")
        self.assertDiffers(log(), log()[:2] + log()[4:], 3, "trap_cause", "0x5", None)
        # CVA6 has no line for the instruction that trapped.
        cva6 = [
            f"10ns 1 M {START:08x} 0 00000013 nop\n",
            f"Exception @ 20, PC: {START + 4:016x}, Cause: Load Access Fault, \n",
            f"\t\t\t\ttval: {0x10:016x}\n",
            f"30ns 3 M {START + 256:08x} 0 0000006f j pc\n",
        ]
        self.assertEqual(self.assertEqualRuns(log(), cva6)["compared_fields"]["trap_address"], 1)
        self.assertParts(log(tval=0x14), cva6, value=(3, 2))

    def test_a_control_register_in_qemus_dumps(self):
        def log(last):
            lines = []
            for n, word in enumerate((NOP, NOP, NOP, LOOP)):
                pc = START + 4 * n
                lines += [f"----------------\nIN: \n0x{pc:x}:  {word:08x}  op\n\n"]
                lines += [f"Trace 0: 0x7f00000{n}0100 [00000000/{pc:x}/00000000/ff000201]\n"]
                lines += [f" pc       {pc:x}\n mscratch {last if n > 1 else 0:08x}\n"]
                lines += [f" x{r}/r{r} 00000000\n" for r in range(32)]
            return lines

        found = self.assertDiffers(log(0), log(0xBAD), 3, "register", "0x0", "0xbad")
        self.assertEqual(found["register"], "mscratch")
        report = self.diff(log(0), log(0xBAD), "--max=9", equal=False)
        self.assertEqual(len(report["differences"]), 1)

    def test_the_verdict_after_main_counts(self):
        n = next(n for n in range(AFTER_MAIN, len(DEMO)) if "mem 0x80100008" in DEMO[n])
        failed = edited(DEMO, "mem 0x80100008 0x00000001", "mem 0x80100008 0x00000003")
        self.assertDiffers(DEMO, failed, n + 1, "data", "0x1", "0x3", options=[ELF])
        self.assertParts(DEMO, with_digit_changed(DEMO, n)[: n + 1], ELF, value=(n + 1, n + 1))
        for end in 25, -3:
            self.diff(DEMO, [*DEMO[:n], DEMO[n][:end]], ELF, equal=False)
        report = self.assertEqualRuns(DEMO, [*DEMO[: n + 1], DEMO[n + 1][:25]], ELF)
        self.assertEqual(report["unchecked"]["cut_end"], 1)


class Omissions(Diff):
    def test_a_damaged_line_never_gives_equal(self):
        for log, old, new in [
            (SPIKE, "x6  0x00000123", "x6  0x0000ffffok"),
            (SPIKE, "x6  0x00000123", "x6  0x00000123 ok"),
            (SPIKE, "x6  0x00000123", "x6  0x00000123ace"),
            (IBEX, "x6=0x00000123", "x6=0x00000123ok"),
            (IBEX, " x6=0x00000123", " okx6=0x00000123"),
        ]:
            with self.subTest(new):
                damaged = edited(log, old, new)
                self.diff(log, damaged, equal=False)
                self.assertRefused("b.log:[23]: ", "diff", "--strict", *self.files(log, damaged))
                self.assertRefused("is damaged", "diff", *self.files(damaged, damaged))

    def test_physical_addresses_are_listed(self):
        store = "0062a023 sw t1, 0(t0) t1  :0000000000000001 t0  :0000000000001000 VA: 1000 PA: "
        a, b = ([f"10ns 1 S {START:08x} 0 {store}{page}\n"] for page in ("80001000", "80002000"))
        self.assertEqual(self.assertEqualRuns(a, b)["unchecked"]["physical_address"], 1)

    def test_console_text_is_listed(self):
        noisy = ["using random seed 1609459200\n", *SPIKE[:3], "result = 0x1234\n", *SPIKE[3:]]
        self.assertEqual(self.assertEqualRuns(SPIKE, noisy)["unchecked"], {"skipped_line": 2})

    def test_a_list_of_pcs_has_no_boot_rom(self):
        a, b = (
            [f"{pc:x}\n" for pc in (0x100, 0x102, *path, 0x20000000, 0x20000002)]
            for path in ((0x104, 0x106), (0x200, 0x202, 0x204))
        )
        self.assertParts(a, b, "--trace-format=pcs", pc=(3, 3))

    def test_without_an_elf_file_only_a_jump_is_start_up_code(self):
        start = [commit(-8, addi(5, 0, 1), x(5, 1)), commit(-4, 0x0040006F)]
        self.assertEqual(
            self.assertEqualRuns(start[1:] + SPIKE, SPIKE)["unchecked"], {"boot_code": 1}
        )
        self.assertParts(start + SPIKE, SPIKE, pc=(1, 1))

    def test_ibex_cannot_omit_a_trapping_instruction(self):
        steps = [(0, NOP, "nop\t"), (4, ECALL, "ecall\t"), (0x100, LOOP, "j\t")]
        self.assertParts(ibex(*steps), ibex(steps[0], steps[2]), pc=(2, 2))

    def test_accesses_that_are_worked_out(self):
        rocket = [
            f"C0: {n} [1] pc=[{START + 4 * n:08x}] W[r 0=00000000][0] R[r 5=80001000] "
            f"R[r 6=00000123] inst=[{word:08x}]\n"
            for n, word in enumerate((SW, LOOP))
        ]
        report = self.assertEqualRuns(straight((SW, "mem 0x80001000 0x00000123")), rocket)
        self.assertEqual(
            (report["unchecked"]["inferred"], report["compared_fields"]["data"]), (1, 0)
        )
        self.assertParts(straight((SW, "mem 0x80001000 0x00000124")), rocket, value=(1, 1))

    def test_a_late_result_without_its_instruction(self):
        log = [line.removeprefix("core   0: ") for line in straight((NOP,), (NOP,))]
        report = self.assertEqualRuns(log, [log[0], "x10 p10 0x00000001\n", *log[1:]])
        self.assertEqual(report["unchecked"]["late_result"], 1)

    def test_instructions_without_addresses(self):
        a, b = ([f"5: system.cpu: T0 : @{name}    : nop\n"] for name in ("f", "g"))
        self.assertRefused("give the ELF file", "diff", *self.files(a, b))

    def test_a_second_run_is_compared_too(self):
        rom = ["core   0: 3 0x00001000 (0x00000013)\n", "core   0: 3 0x00001004 (0x00028067)\n"]
        other = rom + DEMO[5:-50]
        self.assertEqualRuns(DEMO + DEMO, other + other, ELF)
        n = next(n for n in range(20, len(other)) if ") x" in other[n] and "mem" not in other[n])
        report = self.diff(DEMO + DEMO, other + with_digit_changed(other, n), ELF, equal=False)
        self.assertEqual(indexes(report["differences"][0]), (len(DEMO) + n + 4, len(other) + n + 1))
