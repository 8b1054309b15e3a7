"""`faults --registers`, `--flags` and `--pilots`."""

import hashlib
import json

from fail_trace import READ, WRITE, access, framed, instruction
from support import DATA, ROOT, Scenario
from test_stacks import BARE, run

RUN = DATA / "fail" / "crcsort32.elf", DATA / "fail" / "crcsort32.gz.pb"
DEMO = ROOT / "examples" / "demo"


def digest(rows):
    text = "".join(sorted("\t".join(row) + "\n" for row in rows))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def spike_log(*opcodes, hart=0):
    return "".join(
        f"core {hart:3}: 0x{0x80000000 + 4 * index:08x} (0x{opcode:08x}) op\n"
        for index, opcode in enumerate(opcodes)
    )


class FaultScenario(Scenario):
    def rows(self, *arguments):
        lines = self.output("faults", "-ftsv", *arguments).splitlines()
        return [line.split("\t") for line in lines[1:]]


class X86(FaultScenario):
    def test_rows_and_pilots_equal_those_of_fail(self):
        """The digests are of the tables that import-trace and prune-trace filled."""
        for options, intervals, pilots in (
            ((), "840cbc91874289f2", "cec20831d5caf514"),
            (("--registers",), "fd5b6400fa9a976a", "b4edbd4bbbf4f3bf"),
            (("--registers", "--flags"), "97ca81241679f9d8", "b7d900e8fee9e734"),
        ):
            with self.subTest(options):
                rows = self.rows(*RUN, "--intervals", *options)
                self.assertEqual(digest(rows), intervals)
                listed = self.rows(*RUN, "--pilots", *options)
                self.assertEqual(digest(row for row in listed if row[0] == "0"), pilots)
                first_write = min(int(row[2]) for row in rows if row[8] == "W")
                self.assertEqual([int(row[1]) for row in listed if row[0] == "1"], [first_write])

    def test_summary_has_the_weights_of_fail(self):
        summary = json.loads(self.output("faults", *RUN, "--registers", "-fjson"))
        names = "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"
        weights = 197952, 136896, 87040, 192912, 248416, 164960, 169568, 153792
        self.assertEqual(
            {row["name"]: row["weight"] for row in summary["registers"]},
            dict(zip(names, weights, strict=True)),
        )
        self.assertEqual(summary["injections"], 8 * 34252)

    def test_flags_or_pc_alone(self):
        for option, addresses in ("--flags", range(272, 280)), ("--ip", range(256, 260)):
            rows = self.rows(*RUN, "--intervals", option, "--no-gp")
            self.assertEqual({int(row[6]) for row in rows}, set(addresses))

    def test_a_map_selects_instructions(self):
        pc = next(row[3] for row in self.rows(*RUN, "--registers", "--intervals"))
        rows = self.rows(*RUN, "--registers", "--intervals", "-m", self.write("map", f"{pc} 1\n"))
        self.assertEqual({row[3] for row in rows}, {pc, "NULL"})

    def test_pilots_of_a_region_count_from_the_start_of_the_trace(self):
        region = "--registers", "--inside", "checksum"
        pilots = [row for row in self.rows(*RUN, "--pilots", *region) if row[0] == "0"]
        whole = self.rows(*RUN, "--pilots", "--registers")
        self.assertTrue(pilots)
        self.assertLessEqual({tuple(row[2:]) for row in pilots}, {tuple(row[2:]) for row in whole})
        reads = {
            (row[2], row[6]) for row in self.rows(*RUN, "--intervals", *region) if row[8] == "R"
        }
        self.assertEqual({(row[1], row[4]) for row in pilots}, reads)

    def test_refusals(self):
        self.assertRefused("ELF file", "faults", RUN[1], "--registers")
        self.assertRefused("one at a time", "faults", *RUN, "--pilots", "--intervals")
        self.assertRefused("no register", "faults", *RUN, "--registers", "--no-gp")


class Pilots(FaultScenario):
    def test_the_end_of_the_run_has_no_pc(self):
        events = instruction(1, 5), access(1, WRITE, 64, 2), instruction(2, 1)
        trace = self.write("t.pb", framed([*events, access(2, READ, 64, 1), instruction(3, 1)]))
        self.assertEqual(
            [" ".join(row) for row in self.rows(trace, "--pilots", "--faultspace-rightmargin=R")],
            ["1 0 0 1 64 1", "0 1 1 2 64 1", "0 2 2 NULL 64 1", "0 2 2 NULL 65 1"],
        )


class RiscV(FaultScenario):
    def uses(self, log, *elf):
        """For each instruction, the ids that it reads and those that it only writes."""
        found = {}
        for row in self.rows(self.write("log", log), *elf, "--registers", "--intervals"):
            if row[3] != "NULL" and int(row[6]) % 16 == 0:
                found.setdefault(int(row[2]), []).append(f"{row[8]}{int(row[6]) // 16}")
        return {index: " ".join(uses) for index, uses in found.items()}

    def test_each_kind_of_instruction(self):
        cases = {
            0x00C58533: "R11 R12 W10",  # add a0, a1, a2
            0x00150513: "R10",  # addi a0, a0, 1
            0x00100293: "W5",  # li t0, 1
            0x00B12223: "R2 R11",  # sw a1, 4(sp)
            0x00B50263: "R10 R11",  # beq a0, a1
            0x004000EF: "W1",  # jal ra
            0x30059573: "R11 W10",  # csrrw a0, mstatus, a1
            0x0005A507: "R11",  # flw fa0, 0(a1)
            0x12B50073: "R10 R11",  # sfence.vma a0, a1
            0x0D05F557: "R11 W10",  # vsetvli a0, a1, e32
            0x0AB56087: "R10 R11",  # vlse32.v v1, (a0), a1
            0x852E: "R11 W10",  # c.mv a0, a1
            0x9D61: "R10",  # c.zext.b a0
            0x00063503: "R12 W10 W11",  # ld a0, 0(a2), of Zilsd
            0x00A63023: "R10 R11 R12",  # sd a0, 0(a2)
        }
        self.assertEqual(self.uses(spike_log(*cases)), dict(enumerate(cases.values())))

    def test_the_elf_file_decides_what_a_shared_encoding_means(self):
        cases = {
            0xB862: ("R1 R2 R8 R9", "R2"),  # cm.push {ra, s0-s1}, -16
            0xBA72: ("R2 W1 W8 W9 W18", "R2"),  # cm.pop {ra, s0-s2}, 16
            0xAC2A: ("R10 R11 W8 W18", "R2"),  # cm.mvsa01 s0, s2
            0xAC6A: ("R8 R18 W10 W11", "R2"),  # cm.mva01s s0, s2
            0x6208: ("R12 W10 W11", "R12"),  # c.ld a0, 0(a2)
        }
        source = ".globl _start\n_start:\n" + "".join(f".2byte {word}, 1\n" for word in cases)
        source += '.attribute arch, "rv32imafdc_zba1p0_zbb1p0"\n'
        elf = self.scratch / "floats"
        flags = "--target=riscv32", "-Wl,-Ttext=0x80000000"
        run(*BARE, *flags, self.write("p.s", source), "-o", elf)
        # This assembler does not know the extensions.
        other = self.write("other", elf.read_bytes().replace(b"zba1p0_zbb1p0", b"zclsd_zcmp1p0"))
        for column, program in enumerate([other, elf]):
            expected = dict(enumerate(meanings[column] for meanings in cases.values()))
            self.assertEqual(self.uses(spike_log(*cases), program), expected)
        log = self.write("log", spike_log(0x00100293, 0xB862))
        self.assertIn("the first at 0x80000004", self.messages("faults", log, "--registers"))

    def test_each_hart_has_its_registers(self):
        log = spike_log(0x00100293) + spike_log(0x00028313, hart=1)  # li t0, 1; mv t1, t0
        self.assertEqual(self.uses(log), {0: "W5", 1: "R69 W70"})
        self.assertIn("t0 of hart 1", self.output("faults", "log", "--registers"))

    def test_custom_instructions_are_reported(self):
        log = self.write("log", spike_log(0x00100293, 0x0005850B))
        self.assertIn("the first at 0x80000004", self.messages("faults", log, "--registers"))

    def test_intervals_tile_a_real_run(self):
        ends = {}
        run = DEMO / "demo.elf", DEMO / "spike.log.zst"
        for row in self.rows(*run, "--registers", "--intervals", "--inside", "crc32"):
            self.assertEqual(int(row[0]), ends.get(row[6], -1) + 1)
            ends[row[6]] = int(row[2])
        self.assertEqual(len(set(ends.values())), 1)
