"""Waveforms whose instructions are known by construction, and the guide under Icarus."""

import itertools
import random
import re
import shutil
import subprocess

import test_recipes
from profiles import ProfileScenario
from support import ROOT, Scenario, read

DEMO = ROOT / "examples/demo"
NOP, LBU, SH = 0x00000013, 0x0015C503, 0x00A59123  # lbu a0, 1(a1); sh a0, 2(a1)
INCREMENT, DIVIDE = 0x00150513, 0x02B54533  # addi a0, a0, 1; div a0, a0, a1
SAVE, RESTORE, CLEAR = 0x00812023, 0x00012403, 0x00012023  # sw s0, lw s0 and sw zero, at 0(sp)
WIDTHS = {
    "clk": 1,
    "rvfi_valid": 1,
    "rvfi_pc_rdata": 32,
    "rvfi_insn": 32,
    "rvfi_rs1_rdata": 32,
    "rvfi_rd_addr": 5,
    "rvfi_rd_wdata": 32,
    "rvfi_mem_addr": 32,
    "rvfi_mem_rmask": 4,
    "rvfi_mem_wmask": 4,
    "rvfi_mem_rdata": 32,
    "rvfi_mem_wdata": 32,
}
CODES = dict(zip(WIDTHS, ["#", "$", "b", "0", "r1", "$e", "s", "x!", "1", "%", "&", "'"]))


def change(name, value):
    digits = value if isinstance(value, str) else f"{value:b}"
    return f"{digits}{CODES[name]}" if WIDTHS[name] == 1 else f"b{digits} {CODES[name]}"


def vcd(cycles, seed=0):
    """Each cycle's values are set at the edge before the one that samples them."""
    shuffle = random.Random(seed).shuffle
    words = ["$timescale 1ns $end", "$scope module core $end"]
    words += [f"$var wire {width} {CODES[name]} {name} $end" for name, width in WIDTHS.items()]
    words += ["$upscope $end", "$enddefinitions $end"]
    for number, values in enumerate([*cycles, {}]):
        values = {name: values.get(name.removeprefix("rvfi_"), 0) for name in WIDTHS} | {"clk": 1}
        changes = [change(name, value) for name, value in values.items()]
        shuffle(changes)
        words += [f"#{10 * number}", *changes, f"#{10 * number + 5}", "0#"]
    return "\n".join(words) + "\n"


def step(pc, insn=NOP, **more):
    return {"valid": 1, "pc_rdata": pc, "insn": insn, **more}


def named(settings):
    return [f"--trace-option={setting}" for setting in settings.split()]


class Waves(ProfileScenario):
    def events(self, trace, *keys, settings=""):
        events = self.table("dump", trace, *named(settings))
        return [tuple(event[key] for key in keys) for event in events]

    def both(self, text):
        """The VCD, and what GTKWave makes of it with each method of packing."""
        yield self.write("run.vcd", text)
        for method in ("-4", "-F", "-Z", "-c"):
            command = ["vcd2fst", method, "run.vcd", "run.fst"]
            subprocess.run(command, cwd=self.scratch, check=True, capture_output=True)
            yield "run.fst"

    def test_random_runs(self):
        for seed in range(2):
            chance = random.Random(seed)
            cycles = [
                step(chance.randrange(64) * 4) if chance.random() < 0.7 else {"pc_rdata": "x"}
                for _ in range(3000)
            ]
            expected = [
                (hex(cycle["pc_rdata"]), str(n + 1), str(10 * (n + 1)))
                for n, cycle in enumerate(cycles)
                if "valid" in cycle
            ]
            for trace in self.both(vcd(cycles, seed)):
                self.assertEqual(self.events(trace, "pc", "cycle", "time"), expected)

    def test_accesses_as_cores_show_them(self):
        load = {"rs1_rdata": 0x108, "rd_addr": 10, "rd_wdata": 0x56}
        cycles = [
            step(0, LBU, **load, mem_addr=0x108, mem_rmask=15, mem_rdata=0x12345678),  # PicoRV32
            step(4, LBU, **load, mem_addr=0x109, mem_rmask=1, mem_rdata=0x56),  # Ibex
            step(8, SH, mem_addr=0x108, mem_wmask=12, mem_wdata=0xABCDABCD),
            step(12, SH, mem_addr=0x10A, mem_wmask=3, mem_wdata="x" * 16 + f"{0xABCD:016b}"),
            step(16, NOP, mem_rmask=15),
        ]
        for trace in self.both(vcd(cycles)):
            events = self.events(trace, "kind", "address", "size", "value")
            self.assertEqual(
                [event for event in events if event[0] in ("load", "store")],
                [("load", "0x109", "1", "0x56")] * 2 + [("store", "0x10a", "2", "0xabcd")] * 2,
            )

    def test_the_falling_edge(self):
        for trace in itertools.islice(self.both(vcd([step(0), step(4)])), 2):
            events = self.events(trace, "pc", "time", settings="clock=!clk")
            self.assertEqual(events, [("0x0", "5"), ("0x4", "15")])

    def test_an_unknown_pc_is_a_gap(self):
        trace = self.write("run.vcd", vcd([step(0), step("z"), step(8)]))
        self.assertEqual(self.events(trace, "kind"), [("instruction",), ("gap",), ("instruction",)])

    def test_words_may_stand_anywhere(self):
        text = vcd([step(0), step(4), step(8)]).replace("#15\n", "$comment\n#9 0# 1# $end #15 ")
        for space in ("\r\n", " ", "\t\n\n"):
            trace = self.write("run.vcd", space.join(text.split()))
            self.assertEqual(self.events(trace, "pc"), [("0x0",), ("0x4",), ("0x8",)])

    def test_any_mix_of_lines_and_blocks(self):
        chance = random.Random(3)
        pcs = [chance.getrandbits(chance.randrange(1, 33)) for _ in range(400)]
        extras = [
            "$comment\nb1 b\n1#\n$end",
            "r1.5 ~",
            "sword ~",
            "b1\nb~",
            "U~",
            "1~ 0~",
            "B1 ~",
            "",
        ]
        lines = vcd([step(pc) for pc in pcs]).splitlines()
        for _ in range(30):
            lines.insert(chance.randrange(20, len(lines)), chance.choice(extras))
        for end in "\n", "\r\n":
            trace = self.write("run.vcd", end.join(lines) + end)
            self.assertEqual(self.events(trace, "pc"), [(hex(pc),) for pc in pcs])
            self.assertSameInEveryMode("dump", trace)

    def test_conditions_bits_and_channels(self):
        cycles = [
            step(0x100, rd_wdata=0x104, mem_rmask=2),
            step(0x108, rd_wdata=0x10C, mem_wmask=1),
            step(0x110, rd_wdata=0x114, mem_wmask="x"),
            {"pc_rdata": 0x118, "rd_wdata": 0x11C, "mem_rmask": 2},
        ]
        for trace in self.both(vcd(cycles)):
            for settings, pcs in [
                ("valid=rvfi_valid&!rvfi_mem_wmask pc=rvfi_pc_rdata[31:2]", [0x100]),
                ("valid=~rvfi_valid pc=rvfi_rd_wdata[11:4]", [0x11]),
                (
                    "valid=rvfi_valid,rvfi_mem_rmask[1] pc=rvfi_pc_rdata,rvfi_rd_wdata",
                    [0x100, 0x104, 0x108, 0x110, 0x11C],
                ),
            ]:
                events = self.events(trace, "pc", settings=f"clock=clk {settings}")
                self.assertEqual(events, [(hex(pc),) for pc in pcs])

    def test_effects_before_or_after_their_instruction(self):
        settings = "rd_enable=strobes[0] access=strobes[1]"
        load = {"rs1_rdata": 2, "mem_addr": 0x108, "mem_rdata": 0x12345678}
        store = {"rs1_rdata": 2, "mem_addr": 0x108, "mem_wmask": 12, "mem_wdata": 0xABCDABCD}
        instructions = [
            (step(0, 0x10800593), [{"rs1_rdata": 1, "rd_addr": 11, "rd_wdata": 0x108}]),  # li a1
            (step(4, LBU), [load, {"rs1_rdata": 1, "rd_addr": 10, "rd_wdata": 0x56}]),
            (step(8, SH), [{}, store]),
            (step(12, SH), [store]),
            (step(16), []),
        ]
        after = [cycle for own, effects in instructions for cycle in (own, *effects)]
        before = [cycle for own, effects in instructions for cycle in (*effects, own)]
        for cycles in after, before:
            text = (
                vcd(cycles).replace("rvfi_rs1_rdata", "strobes").replace("rvfi_mem_rmask", "unused")
            )
            trace = self.write("run.vcd", text)
            events = self.events(trace, "pc", "kind", "address", "value", settings=settings)
            self.assertEqual(
                sorted(event for event in events if event[1] != "instruction"),
                [
                    ("0x0", "register_write", "", "0x108"),
                    ("0x4", "load", "0x109", "0x56"),
                    ("0x4", "register_write", "", "0x56"),
                    ("0x8", "store", "0x10a", "0xabcd"),
                    ("0xc", "store", "0x10a", "0xabcd"),
                ],
            )

    def writes(self, cycles):
        trace = self.write("run.vcd", vcd(cycles).replace("rvfi_rs1_rdata", "enable"))
        events = self.events(trace, "pc", "kind", "value", settings="rd_enable=enable[0]")
        return [(pc, value) for pc, kind, value in events if kind == "register_write"]

    def test_a_stalled_write_counts_once(self):
        for stalls in itertools.product((0, 2), repeat=3):
            cycles = []
            for number, count in enumerate(stalls):
                write = {"rs1_rdata": 1, "rd_addr": 10, "rd_wdata": number + 1}
                cycles += [write] * count + [step(4 * number, INCREMENT, **write)]
            with self.subTest(stalls=stalls):
                self.assertEqual(
                    self.writes(cycles), [("0x0", "0x1"), ("0x4", "0x2"), ("0x8", "0x3")]
                )

    def test_a_slow_result_is_unknown_until_it_comes(self):
        first = step(0, INCREMENT, rs1_rdata=1, rd_addr=10, rd_wdata=1)
        result = {"rs1_rdata": 1, "rd_addr": 10, "rd_wdata": 7}
        for slow in LBU, DIVIDE:
            self.assertEqual(
                self.writes([first, step(4, slow), step(8), result, result, step(12)]),
                [("0x0", "0x1"), ("0x4", ""), ("0x4", "0x7")],
            )

    def test_diff_allows_x_only_in_the_copy_of_an_unset_register(self):
        place = {"rs1_rdata": 0x100, "mem_addr": 0x100}

        def run(unset, value=None, between=NOP):
            loaded = unset if value is None else value
            return [
                step(0, 0x10000113, rd_addr=2, rd_wdata=0x100),  # li sp, 0x100
                step(4, SAVE, **place, mem_wmask=15, mem_wdata=unset),
                step(8, between, **place, mem_wmask=0 if between == NOP else 15),
                step(
                    12, RESTORE, **place, mem_rmask=15, mem_rdata=loaded, rd_addr=8, rd_wdata=loaded
                ),
                step(16, SAVE, **place, mem_wmask=15, mem_wdata=loaded),
                step(20, 0x6F),
            ]

        def diff(a, b, status):
            files = self.write("a.vcd", vcd(a)), self.write("b.vcd", vcd(b))
            return self.json("diff", *files, status=status)

        self.assertEqual(diff(run(0), run("x"), 0)["unchecked"]["undefined"], 3)
        diff(run("x"), run(0), 0)
        for a, b, index in [
            (run(0), run("x", value=1), 4),
            (run(0, between=CLEAR), run("x", between=CLEAR), 4),
            (run(0), run(0)[:4] + run("x")[4:], 5),  # by then, s0 has been set
        ]:
            self.assertEqual(diff(a, b, 1)["first_value_difference"]["b"]["index"], index)

    def test_a_stall_and_a_write_enable_are_proposed(self):
        log = read(DEMO / "spike.log.zst").decode()
        run = re.findall(r": 3 0x(8\w+) \(0x(\w+)\)(?: x(\d+) +0x(\w+))?", log)[:1500]
        for share in 0.3, 0.01:
            chance, cycles = random.Random(4), []
            for pc, word, rd, value in run:
                cycle = step(int(pc, 16), int(word, 16), rd_addr=int(rd or 9), mem_rmask=bool(rd))
                cycle["rd_wdata"] = int(value or "bad", 16)
                cycles += [cycle | {"valid": 0}] * (chance.random() < 0.3)
                cycles += [cycle | {"mem_wmask": 1}] * (chance.random() < share) + [cycle]
            text = re.sub(r"4 (\S+) rvfi_mem_rmask", r"1 \1 we", vcd(cycles))
            text = re.sub(r"4 (\S+) rvfi_mem_wmask", r"1 \1 stall", text).replace("rvfi_", "")
            trace = self.write("run.vcd", text)
            self.assertEqual(
                self.json("info", DEMO / "demo.elf", trace)["proposal"].split()[1::2],
                "clock=clk 'valid=valid&!stall' pc=pc_rdata opcode=insn rd=rd_addr"
                " rd_value=rd_wdata rd_enable=we".split(),
            )

    def test_signals_are_proposed_by_their_values(self):
        log = read(DEMO / "spike.log.zst").decode()
        run = re.findall(r": 3 0x(8\w+) \(0x(\w+)\)", log)[:1500]
        run = [(int(pc, 16), int(word, 16)) for pc, word in run]
        chance, cycles = random.Random(2), []
        for (pc, word), (following, _) in zip(run, run[1:]):
            # The next PC follows the code too, and a fetch address nearly does.
            decoys = {"mem_addr": following, "rd_wdata": pc + 8}
            cycles += [{"pc_rdata": pc, **decoys}] * chance.randrange(2) + [
                step(pc, word, **decoys)
            ]
        text = vcd(cycles)
        for number, name in enumerate(reversed(WIDTHS)):
            text = text.replace(f" {name} $end", f" n{number} $end")
        options = " ".join(named("clock=n11 valid=n10 pc=n9 opcode=n8")).replace("n=", "n ")
        for trace in itertools.islice(self.both(text), 2):
            self.assertRefused(
                f"try: tracegloss top .* {options}\n", "top", DEMO / "demo.elf", trace
            )
            self.assertEqual(self.json("info", DEMO / "demo.elf", trace)["proposal"], options)
            self.assertRefused("none fit", "top", ROOT / "examples/firmware/rv32.elf", trace)
        trace = self.write("run.vcd", vcd(cycles).replace(" clk ", " tick "))
        self.assertRefused(
            "try: .*vcd --trace-option clock=tick\n", "top", DEMO / "demo.elf", trace
        )

    def test_a_cut_keeps_what_came_before(self):
        text = vcd([step(0), step(4), step(8)])
        done = self.tracegloss(
            "dump", self.write("run.vcd", text[: text.index("#25")] + "#25\nb10")
        )
        self.assertIn(b"0x4", done.stdout)
        self.assertIn(b"cut short", done.stderr)

    def test_damage_keeps_what_came_before(self):
        text = vcd([step(0), step(4), step(8)]).replace("#25", "what")
        done = self.tracegloss("dump", self.write("run.vcd", text), status=2)
        self.assertIn(b"0x4", done.stdout)
        self.assertIn(f"byte {text.index('what')}", done.stderr.decode())

    def test_changes_past_the_last_time_are_damage(self):
        _, packed = itertools.islice(self.both(vcd([step(0), step(4)])), 2)
        data = bytearray((self.scratch / packed).read_bytes())
        # The clock's changes, too few to be packed: 1 at the first time, then one at each next.
        data[data.index(bytes([2, 4, 6, 4, 6, 4])) + 2] = 0x7E
        self.assertRefused("do not fit its times", "top", self.write("bad.fst", bytes(data)))

    def test_a_register_number_is_not_shifted_by_its_range(self):
        text = vcd([step(0, LBU, rd_addr=10, rd_wdata=7)])
        plain = self.table("dump", self.write("plain.vcd", text))
        self.assertEqual(len(plain), 2)
        ranged = self.write("ranged.vcd", text.replace("rvfi_rd_addr", "rvfi_rd_addr [11:7]"))
        self.assertEqual(self.table("dump", ranged), plain)

    def test_refusals_name_the_candidates(self):
        trace = self.write("run.vcd", vcd([step(0)]).replace("rvfi_", "my_"))
        self.assertRefused("pc may be core.my_pc_rdata", "top", trace)
        self.assertIn("pc may be core.my_pc_rdata", self.output("info", trace))
        self.assertRefused("candidates are core.my_valid", "top", trace, *named("valid=my_vaild"))
        self.assertRefused("does not have all", "top", trace, *named("pc=my_insn[32:1]"))
        twice = "".join(
            f"$scope module {c} $end $var wire 1 {c} clk $end $upscope $end " for c in "ABC"
        )
        trace = self.write("twice.vcd", twice + vcd([step(0)]))
        self.assertRefused("A.clk, B.clk, C.clk, core.clk", "top", trace, *named("clock=clk"))
        wide = vcd([step(0)]).replace("32 b rvfi_pc", "257 b rvfi_pc")
        self.assertRefused("up to 256 bits", "top", self.write("wide.vcd", wide))
        *_, packed = self.both(vcd([step(0)]))
        cut = self.write("cut.fst", (self.scratch / packed).read_bytes()[:-20])
        self.assertRefused("cut short", "top", cut)


class Guide(Scenario):
    follow = test_recipes.Transcripts.follow

    def test_from_a_test_bench_to_a_profile(self):
        folder = shutil.copytree(ROOT / "examples/waves", self.scratch / "waves")
        self.follow((ROOT / "docs/formats/waves.md").read_text(), folder)
