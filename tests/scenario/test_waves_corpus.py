"""Waveforms of real cores, against the lists that their test benches printed."""

import csv
import hashlib
import re

from profiles import ProfileScenario
from support import CORPUS, needs_corpus

WAVES = CORPUS / "waves"
DEMO = CORPUS / "programs/demo/demo-rv32.elf"
NEORV32 = "clock=clk valid=ret_valid pc=ret_pc opcode=ret_insn rd=ret_rd rd_value=ret_rd_data"
SETTINGS = {
    "native": "clock=cpu.clk valid=dbg_next pc=dbg_insn_addr opcode=dbg_insn_opcode",
    "bits": "clock=clk valid=retire pc=pc",
    "neorv32": f"{NEORV32} address=ret_mem_addr",
    "veer": "clock=core_clk valid=trace_rv_i_valid_ip pc=trace_rv_i_address_ip"
    " opcode=trace_rv_i_insn_ip",
    "awkward": "clock=top.clk valid=top.valid pc=pc_word",
}


def arguments(name, settings=None):
    settings = settings or next((words for key, words in SETTINGS.items() if key in name), "")
    elf = WAVES / "demo-rv32-pico.elf" if "pico" in name else DEMO
    return elf, WAVES / name, *(f"--trace-option={word}" for word in settings.split())


@needs_corpus
class Corpus(ProfileScenario):
    def check(self, fact, *run):
        events = self.table("dump", *run)
        steps = [event for event in events if event["kind"] == "instruction"]
        pcs = "".join(f"{step['pc'][2:]}\n" for step in steps)
        self.assertEqual(len(steps), int(fact["instructions"]))
        self.assertEqual(hashlib.sha256(pcs.encode()).hexdigest(), fact["pc_sha256"])
        edges = re.search(r"edges #(\d+)\.\.#(\d+)", fact["signals"]).groups()
        self.assertEqual((steps[0]["time"], steps[-1]["time"]), edges)
        # PicoRV32's bus is not in step with its instructions.
        if fact["loads"] != "-" and "native" not in fact["file"]:
            kinds = [event["kind"] for event in events]
            counts = str(kinds.count("load")), str(kinds.count("store"))
            self.assertEqual(counts, (fact["loads"], fact["stores"]))

    def test_facts(self):
        with open(WAVES / "facts.tsv") as table:
            facts = list(csv.DictReader(table, delimiter="\t"))
        self.assertGreater(len(facts), 15)
        for fact in facts:
            with self.subTest(file=fact["file"]):
                hart = "--hart=1" if "tb.n1." in fact["signals"] else "--hart=0"
                self.check(fact, *arguments(fact["file"]), hart)

    def test_other_forms_of_the_same_pc(self):
        for name, pc in [
            ("demo-rv32.awkward.synthetic.vcd.zst", "clock=top.clk valid=top.valid pc=g[0].pc"),
            ("demo-rv32.neorv32-short.ghdl.vcd.zst", f"{SETTINGS['neorv32']} pc=ret_pc_up"),
            ("demo-rv32.neorv32-short.ghdl.vcd.zst", f"{SETTINGS['neorv32']} pc=ret_pc_int"),
        ]:
            self.assertEqual(
                self.table("dump", *arguments(name, pc)), self.table("dump", *arguments(name))
            )

    def test_a_pause_of_the_dump_is_a_gap(self):
        for ending in ("vcd.zst", "fst"):
            run = arguments(f"demo-rv32-pico.dumpoff.icarus.{ending}")
            self.assertEqual(self.json("info", *run)["gaps"], 1)

    def test_whole_runs_have_the_calls_of_spike(self):
        expected = self.column("calls", DEMO, CORPUS / "spike/demo-rv32.both.log.zst")
        expected = {
            name: expected[name] for name in ("main", "fib", "sort", "less_than", "crc_byte")
        }
        for name in (
            "demo-rv32.ibex.verilator.fst",
            "demo-rv32.neorv32.ghdl.fst",
            "demo-rv32.veer-eh1.verilator.fst",
            "demo-rv32-pico.rvfi.icarus.fst",
        ):
            with self.subTest(file=name):
                self.assertHas(self.column("calls", *arguments(name)), expected)

    def test_ibex_equals_spike_but_not_another_build(self):
        elf, waves = arguments("demo-rv32.ibex.verilator.fst")
        report = self.json("diff", CORPUS / "spike/demo-rv32.both.log.zst", waves, elf)
        self.assertGreater(report["compared_fields"]["register"], 30_000)
        other = CORPUS / "spike/demo-rv32-limit100.commits.log.zst"
        self.tracegloss("diff", other, waves, elf, status=1)
