"""The readers of Whisper, VeeR, NEMU, Sail, Renode and riscvOVPsim, on a few lines each."""

import csv
import io
import json
import re
import struct

from riscv_support import ReaderScenario, brief, lines
from support import DATA


class Whisper(ReaderScenario):
    def test_lines_of_one_instruction_and_a_load_that_is_worked_out(self):
        self.assertReads(
            """
            #1 0 80000000 80001937 r 12         80001000  lui      x18, 0x80001
            #2 0 80000004 00492503 r 0a         00000007  lw       x10, 0x4(x18)
            #3 0 80000008 00a91423 m 80001008   00000007  sh       x10, 0x8(x18)
            #4 0 8000000c 00000073 c 0341       8000000c  ecall      +
            #4 0 8000000c 00000073 c 0342       0000000b  ecall
            #5 0 80000100     a001 r 00         00000000  c.j      . + 0x0
            """,
            """
            0x80000000
            0x80000000 s2=0x80001000
            0x80000004
            0x80000004 a0=0x7
            0x80000004 load 0x80001004/4=0x7 inferred
            0x80000008
            0x80000008 store 0x80001008/2=0x7
            0x8000000c unretired
            0x8000000c mepc=0x8000000c
            0x8000000c mcause=0xb
            0x8000000c trap 0xb
            0x80000100
            """,
        )

    def test_an_interrupted_instruction_did_not_run(self):
        events = self.assertReads(
            """
            #1 1 80000000 00a4a02f m 80004014   00000001  amoadd.w x0, x10, (x9) [0x80004014]
            #2 1 80000004     431c c 0341       80000004  c.lw     x15, 0x0(x14) (interrupted)  +
            #2 1 80000004     431c c 0342       80000003  c.lw     x15, 0x0(x14) (interrupted)
            #1 0 80000200     0001 r 00         00000000  c.nop
            #3 1 80000100     0001 r 00         00000000  c.nop
            """,
            """
            0x80000000
            0x80000000 load 0x80004014/4=?
            0x80000000 store 0x80004014/4=0x1
            0x80000004 trap 0x3 interrupt
            0x80000200
            0x80000100
            0x80000100 mepc:0x80000004
            0x80000100 mcause:0x80000003
            """,
        )
        self.assertEqual("".join(event["hart"] for event in events), "11110111")

    CSV = """
        pc, inst, modified regs, source operands, memory, inst info, privilege, trap, disassembly
        80000000,ce061101,x2=8001ffe0,x2;iffffffe0,,,m,,c.addi x2; -0x20
        80000002,412503,x10=5,x2;i4,8001ffe4,l,m,,lw x10; 0x4(x2)
        80000006,73,c833=80000006;c834=8,,,,u,8,ecall
        """

    def test_csv(self):
        events = self.assertReads(
            self.CSV,
            """
            0x80000000
            0x80000000 sp=0x8001ffe0
            0x80000002
            0x80000002 a0=0x5
            0x80000002 load 0x8001ffe4/4=0x5
            0x80000006 unretired
            0x80000006 mepc=0x80000006
            0x80000006 mcause=0x8
            0x80000006 trap 0x8
            """,
        )
        self.assertEqual(events[0]["opcode"], "0x1101")

    def test_csv_that_another_program_has_saved(self):
        rows = [line.split(",") for line in lines(self.CSV).splitlines()]
        expected = [brief(event) for event in self.events(self.write("a.csv", lines(self.CSV)))]
        for start, between, end in (
            ("", ", ", ""),
            ('"', '","', '"'),
            ("", ",", ","),
            ("", ",", ",7"),
        ):
            saved = self.write("a.csv", "".join(f"{start}{between.join(r)}{end}\n" for r in rows))
            events = self.events("--strict", saved)
            self.assertEqual([brief(event) for event in events], expected)
            self.assertEqual({event["hart"] for event in events}, {"0"})

    def test_csv_with_other_separators_and_columns(self):
        rows = [line.split(",") for line in lines(self.CSV).splitlines()]
        expected = [brief(event) for event in self.events(self.write("a.csv", lines(self.CSV)))]

        def saved(rows, separator=",", title=""):
            text = io.StringIO()
            csv.writer(text, delimiter=separator).writerows([*rows, [""] * 9])
            return self.write("a.csv", title + text.getvalue())

        for arguments in (
            (rows, ";", "sep=;\n"),
            (rows, "\t"),
            ([row[::-1] for row in rows],),
            ([["note", *row[1:], row[0]] for row in rows], ";"),
            ([[cell.upper() for cell in rows[0]], *rows[1:]],),
        ):
            events = self.events("--strict", saved(*arguments))
            self.assertEqual([brief(event) for event in events], expected)
        self.assertRefused("lacks .* 'memory'", "top", saved([r[:4] + r[5:] for r in rows]))
        unquoted = self.write("a.csv", lines(self.CSV).replace(",", ";"))
        self.assertRefused("save it with quotes", "top", unquoted)

    def test_csv_with_harts(self):
        log = (
            lines(self.CSV).replace("\n", ",12\n").replace("disassembly,12", "disassembly, hartid")
        )
        self.assertEqual({event["hart"] for event in self.events(self.write("a.csv", log))}, {"12"})

    def test_only_the_store_that_stops_a_run_may_have_the_next_address(self):
        spike = "core   0: 3 0x80000000 (0x00000013)\n"
        spike += "core   0: 3 0x80000004 (0x00a2a023) mem 0x80100008 0x00000001\n"
        first, store = "80000000,13,,,,,m,,nop\n", ",a2a023,,,80100008={},s,m,,sw\n"
        for log, status in [
            (first + "80000008" + store.format(1), 0),
            (first + "80000008" + store.format(3), 1),
            (first + "8000000c" + store.format(1), 1),
            (first + "80000008" + store.format(1) + "8000000c,13,,,,,m,,nop\n", 1),
        ]:
            self.tracegloss("diff", self.write("a", spike), self.write("b", log), status=status)

    def test_two_csv_files_must_agree_on_the_last_address(self):
        log = "80000000,13,,,,,m,,nop\n8000000{},a2a023,,,80100008=1,s,m,,sw\n"
        self.tracegloss(
            "diff", self.write("a", log.format(4)), self.write("b", log.format(8)), status=1
        )

    def test_a_store_that_veer_iss_lacks_may_be_to_a_device(self):
        spike = "core   0: 3 0x80000000 (0x00a2a023) mem 0x10000000 0x00000041\n"
        spike += "core   0: 3 0x80000004 (0x00000013)\n"
        whisper = "#1 0{0} 80000000 00a2a023 r 00 00000000 sw\n"
        whisper += "#2 0{0} 80000004 00000013 r 00 00000000 nop\n"
        for mode, status in ("", 0), (" M", 1):  # Tenstorrent's, which has a mode, shows them all
            logs = self.write("a", spike), self.write("b", whisper.format(mode))
            report = json.loads(self.output("diff", "-fjson", *logs, status=status))
            self.assertEqual(report["unchecked"].get("store", 0), 1 - status)

    def test_a_store_to_the_stack_is_to_no_device(self):
        spike = "core   0: 3 0x80000000 (0x00a12023) mem 0x8001fff0 0x00000041\n"
        spike += "core   0: 3 0x80000004 (0x00000013)\n"
        whisper = "#1 0 80000000 00a12023 r 00 00000000 sw\n"
        whisper += "#2 0 80000004 00000013 r 00 00000000 nop\n"
        logs = self.write("a", spike), self.write("b", whisper)
        for order in logs, logs[::-1]:
            self.assertIn("0x8001fff0", self.output("diff", *order, status=1))

    def test_mret_of_a_core_that_has_been_in_user_mode(self):
        spike = "core   0: {} 0x80000000 (0x00000013)\n"
        spike += "core   0: 3 0x80000004 (0x30200073) c768_mstatus 0x00000080\n"
        spike += "core   0: 3 0x80000100 (0x00000013)\n"
        whisper = "#1 0 80000000 00000013 r 00 00000000 nop\n"
        whisper += "#2 0 80000004 30200073 c 0300 00001880 mret\n"
        whisper += "#3 0 80000100 00000013 r 00 00000000 nop\n"
        for level, status in (3, 0), (0, 1):
            logs = self.write("a", spike.format(level)), self.write("b", whisper)
            self.tracegloss("diff", *logs, status=status)

    def test_mret_of_a_core_without_user_mode(self):
        spike = "core   0: 3 0x80000000 (0x30200073) c768_mstatus 0x00000080\n"
        spike += "core   0: {} 0x80000100 (0x00000013)\n"
        whisper = "#1 0 80000000 30200073 c 0300 {:08x} mret\n"
        whisper += "#2 0 80000100 00000013 r 00 00000000 nop\n"
        for level, mstatus, status in (3, 0x1880, 0), (0, 0x1880, 1), (3, 0x1888, 1), (3, 0x880, 1):
            logs = self.write("a", spike.format(level)), self.write("b", whisper.format(mstatus))
            self.assertIn(
                "control" if status == 0 else "mstatus", self.output("diff", *logs, status=status)
            )


class Veer(ReaderScenario):
    def test_late_results(self):
        events = self.assertReads(
            """
            //   Cycle : #inst  hart   pc    opcode    reg=value   ; mnemonic
            10 : #1 0 80000000 80001ab7  s5=80001000 ; lui     s5,0x80001000
            11 : #2 0 80000004 000aa903              ; lw      s2,0(s5) [deadbeef]
            11 : #3 0 80000008 02b54533              ; div     a0,a0,a1
            14 :    0                    s2=00000136 ; nbL
            15 : #4 0 8000000c 30529073  c305=80000100 ; csrrw   zero,csr_305,t0
            40 :                         a0=00000002 ; nbD
            """,
            """
            0x80000000
            0x80000000 s5=0x80001000
            0x80000004
            0x80000004 s2=?
            0x80000004 load 0x80001000/4=? inferred
            0x80000008
            0x80000008 a0=?
            0x80000004 s2=0x136 late
            0x8000000c
            0x8000000c mtvec=0x80000100
            0x80000008 a0=0x2 late
            """,
        )
        self.assertEqual(events[-1]["cycle"], "40")

    def test_a_store_that_a_handler_follows_may_have_faulted(self):
        log = "10 : #1 0 80000000 800012b7  t0=80001000 ; lui t0,0x80001000\n"
        log += "11 : #2 0 80000004 0052a023              ; sw t0,0(t0)\n"
        log += "12 : #3 0 {} 00000013              ; nop\n"
        for after, expected in ("80000008", "0x80001000"), ("80000100", ""):
            events = self.events(self.write("exec.log", log.format(after)))
            (store,) = [event for event in events if event["kind"] == "store"]
            self.assertEqual((store["address"], store["value"]), (expected, expected))

    def test_old_layout_prints_a_register_that_is_not_written(self):
        self.assertReads(
            """
            0 : #1 0 80000000 ff00293 r 5 ff
            0 : #2 0 0x80000004 0xfe029be3 r 23 0x0000002d
            """,
            """
            0x80000000
            0x80000000 t0=0xff
            0x80000004
            """,
        )


class Nemu(ReaderScenario):
    LOG = "0x80000000: 00 b5 05 33 add\ta0, a0, a1\n0x80000004: ff df f0 6f j\t0x80000000\n"

    def test_either_order_of_bytes(self):
        older = "0x80000000: 33 05 b5 00 add a0, a0, a1\n0x80000004: 6f f0 df ff j 0x80000000\n"
        for log in self.LOG, older:
            events = self.assertReads(log, "0x80000000\n0x80000004\n")
            self.assertEqual([int(e["opcode"], 16) for e in events], [0x00B50533, 0xFFDFF06F])

    def test_instructions_that_were_not_logged_are_a_gap(self):
        total = "\033[1;34m[src/cpu/cpu-exec.c:89 statistic] total guest instructions = {}\033[0m\n"
        for log, warning in [
            (self.LOG * 600 + total.format("1,200"), None),
            (self.LOG + total.format("40,474"), "ran 40474 instructions, but the log has 2"),
            (self.LOG * 5000, "NEMU's default limit"),
        ]:
            path = self.write("nemu-log.txt", log)
            self.assertRegex(self.messages("top", path), warning or "^$|ELF")
            self.assertEqual(self.info(path)["gaps"], 1 if warning else 0)


class Sail(ReaderScenario):
    def test_fetches_are_no_loads(self):
        self.assertReads(
            """
            mem[X,0x080000000] -> 0x1503
            [0] [M]: 0x80000000 (0x00011503) lh x10, 0(x2)          _start+0
            mem[R,0x080001000] -> 0xFFFE
            x10 <- 0xFFFFFFFE
            mem[X,0x080000004] -> 0xC02A
            [1] [M]: 0x80000004 (0xC02A) c.swsp x10, 0              _start+4
            mem[W,0x080001000] <- 0xFFFFFFFE
            [2] [U]: 0x80000006 (0x00000073) ecall                  _start+6
            trapping from U to M to handle u-call
            handling exc#u-call at priv M with tval 0x00000000
            CSR mepc (0x341) <- 0x80000006
            """,
            """
            0x80000000
            0x80000000 load 0x80001000/2=0xfffe
            0x80000000 a0=0xfffffffe
            0x80000004
            0x80000004 store 0x80001000/4=0xfffffffe
            0x80000006 unretired
            0x80000006 mepc=0x80000006
            0x80000006 trap 0x8
            """,
        )

    def test_a_fetch_fault_is_not_of_the_instruction_before_it(self):
        self.assertReads(
            """
            [931] [M]: 0x80000610 (0x210000EF) jal ra, 0x210
            x1 <- 0x80000614
            trapping from M to M to handle fetch-access-fault
            handling exc#0x01 at priv M with tval 0x80000820
            CSR mstatus <- 0x00001800
            [932] [M]: 0x80000940 (0x1000006F) jal zero, 0x100
            """,
            """
            0x80000610
            0x80000610 ra=0x80000614
            0x80000820 trap 0x1
            0x80000940
            0x80000940 mstatus:0x1800
            """,
        )

    def test_reads_of_page_tables_are_no_loads(self):
        self.assertReads(
            """
            [0] [S]: 0x80000000 (0x18051073) csrrw zero, satp, a0
            CSR satp <- 0x80080010 (input: 0x80080010)
            [1] [S]: 0x80000004 (0x000015B7) lui a1, 1
            x11 <- 0x00001000
            [2] [S]: 0x80000008 (0x0205A603) lw a2, 32(a1)
            mem[R,0x080010000] -> 0x20004401
            mem[R,0x080011004] -> 0x200080CF
            mem[R,0x080020020] -> 0x00000009
            x12 <- 0x00000009
            """,
            """
            0x80000000
            0x80000000 satp=0x80080010
            0x80000004
            0x80000004 a1=0x1000
            0x80000008
            0x80000008 load 0x1020/4=0x9 inferred
            0x80000008 a2=0x9
            """,
        )


class Ovpsim(ReaderScenario):
    def test_a_trap_whose_cause_does_not_change(self):
        self.assertReads(
            """
            Info 1: 'riscvOVPsim/cpu', 0x0000000080000000(f): Machine 4505     li      a0,1
            Info   a0 00000000 -> 00000001
            Info 2: 'riscvOVPsim/cpu', 0x0000000080000002(f+2): Machine 00000073 ecall
            Info   mepc 00000000 -> 80000002
            Info   mcause 00000000 -> 0000000b
            Info 3: 'riscvOVPsim/cpu', 0x0000000080000100(g): Machine 00000073 ecall
            Info   mepc 80000002 -> 80000100
            Info 4: 'riscvOVPsim/cpu', 0x0000000080000100(g): Machine 0001     nop
            Info   Simulated instructions: 4
            """,
            """
            0x80000000
            0x80000000 a0:0x0
            0x80000000 a0=0x1
            0x80000002 unretired
            0x80000002 mepc:0x0
            0x80000002 mepc=0x80000002
            0x80000002 mcause:0x0
            0x80000002 mcause=0xb
            0x80000002 trap 0xb
            0x80000100 unretired
            0x80000100 mepc:0x80000002
            0x80000100 mepc=0x80000100
            0x80000100 trap 0xb
            0x80000100
            """,
        )


def retrace(version, sets=b"\1"):
    """A `nop`, and a `sh` of 7 to 0x2000."""
    access = struct.pack("<BB3Q", 1, 3, 0x2000, 7, 0x9000)
    header = b"ReTrace" + bytes([version, 4, 1]) + sets + b"\x0friscv32 rv32imc"
    return header + struct.pack("<IBHBIBI", 0x100, 2, 1, 0, 0x102, 4, 0x00A11023) + access + b"\0"


class Renode(ReaderScenario):
    EVENTS = "0x100\n0x102\n0x102 store 0x2000/2=0x7\n"

    def test_text(self):
        for log in (
            "0x100: 0x0001\n0x102: 0x00A11023\nMemoryIOWrite with address 0x2000, value 0x7\n",
            "0x100:   0001      nop      [f (entry)]\n0x102:   00a11023  sh a0, 0(sp)   [f]\n"
            "MemoryWrite with address 0x2000 => 0x9000, value 0x7\n",
        ):
            self.assertReads(log, self.EVENTS)

    def test_a_byte_of_1_means_one_instruction_set_only_in_version_5(self):
        for trace in retrace(5), retrace(4, b"\0"):
            events = self.events("--strict", self.write("trace.bin", trace))
            self.assertEqual([brief(event) for event in events], self.EVENTS.splitlines())

    def test_bad_binary_files(self):
        whole = retrace(5)
        for pattern, trace in [
            ("version 9", retrace(9)),
            ("has no PCs", whole[:8] + b"\0" + whole[9:]),
            ("cut short in its header", whole[:14]),
            (f"byte {len(whole) - 1}.*unknown type", whole[:-1] + b"\x09"),
        ]:
            self.assertRefused(pattern, "dump", self.write("trace.bin", trace))

    def test_a_cut_binary_file_gives_what_came_before(self):
        path = self.write("trace.bin", retrace(5)[:-5])
        self.assertEqual([brief(event) for event in self.events(path)], ["0x100", "0x102"])
        self.assertIn("cut", self.messages("dump", path))


class Detection(ReaderScenario):
    def test_these_formats_get_their_own_samples_and_no_others(self):
        names = [
            "whisper",
            "whisper-csv",
            "veer",
            "nemu",
            "sail",
            "ovpsim",
            "renode",
            "renode-binary",
        ]
        for path in sorted((DATA / "formats").glob("*.*")):
            with self.subTest(path.name):
                done = self.tracegloss("info", path, status=None)
                said = (done.stdout + done.stderr).decode()
                found = [name for name in names if re.search(f"format +{name} |'{name}'", said)]
                self.assertEqual(
                    found, [name for name in names if path.name.startswith(f"{name}.")]
                )

    def test_listings_and_dumps_are_no_traces(self):
        for text in (
            """
            Disassembly of section .text:
            0000000000401000 <f>:
              401000:\t55                   \tpush   %rbp
              401001:\t48 89 e5             \tmov    %rsp,%rbp
            """,
            """
            0x80000000: 00 01 02 03 04 05 06 07
            0x80000008: 08 09 0a 0b 0c 0d 0e 0f
            """,
        ):
            self.assertRefused("not a trace", "info", self.write("listing", lines(text)))
