"""Waveforms of real cores, against the lists that their test benches printed."""

import hashlib
import re
import shlex
import subprocess

from profiles import ProfileScenario, read_tsv
from support import CORPUS, needs_corpus

WAVES = CORPUS / "waves"
DEMO = CORPUS / "programs/demo/demo-rv32.elf"
NEORV32 = "clock=clk valid=ret_valid pc=ret_pc opcode=ret_insn rd=ret_rd rd_value=ret_rd_data"
SETTINGS = {
    "native": "clock=cpu.clk valid=dbg_next pc=dbg_insn_addr opcode=dbg_insn_opcode"
    " rd_enable=cpuregs_write rd=latched_rd rd_value=cpuregs_wrdata address=mem_addr"
    " access=mem_valid&mem_ready&!mem_instr write_mask=mem_wstrb value=mem_wdata"
    " read_data=mem_rdata",
    "bits": "clock=clk valid=retire pc=pc",
    "neorv32": f"{NEORV32} address=ret_mem_addr",
    "veer": "clock=core_clk valid=trace_rv_i_valid_ip pc=trace_rv_i_address_ip"
    " opcode=trace_rv_i_insn_ip rd_enable=wb_valid rd=wb_dest[0],wb_dest[1]"
    " rd_value=wb_data[0],wb_data[1]",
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
        if fact["loads"] != "-":
            kinds = [event["kind"] for event in events]
            counts = str(kinds.count("load")), str(kinds.count("store"))
            self.assertEqual(counts, (fact["loads"], fact["stores"]))

    def test_facts(self):
        facts = read_tsv(WAVES / "facts.tsv")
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

    def test_proposed_signals_give_the_same_run(self):
        for fact in read_tsv(WAVES / "facts.tsv"):
            elf, waves, *settings = arguments(fact["file"])
            if not settings:
                continue
            with self.subTest(file=fact["file"]):
                proposal = shlex.split(self.json("info", elf, waves)["proposal"])
                events = self.table("dump", elf, waves, *proposal)
                pcs = "".join(f"{e['pc'][2:]}\n" for e in events if e["kind"] == "instruction")
                self.assertEqual(hashlib.sha256(pcs.encode()).hexdigest(), fact["pc_sha256"])

    def test_a_proposal_among_thousands_of_signals_has_the_true_results(self):
        waves = WAVES / "demo-rv32.ibex-all.verilator.fst"
        text = subprocess.run(["fst2vcd", waves], check=True, capture_output=True).stdout
        renamed = self.write("renamed.vcd", text.replace(b" rvfi_", b" q_"))
        proposal = shlex.split(self.json("info", DEMO, renamed)["proposal"])
        ours, true = (
            [
                (e["pc"], e["register"], e["value"])
                for e in self.table("dump", DEMO, *run)
                if e["kind"] == "register_write"
            ]
            for run in ([renamed, *proposal], [waves])
        )
        self.assertEqual(ours[:500], true[:500])

    def test_whole_runs_have_the_true_calls(self):
        truth = {row["function"]: int(row["calls"]) for row in read_tsv(DEMO.parent / "truth.tsv")}
        for name in (
            "demo-rv32.ibex.verilator.fst",
            "demo-rv32.ibex.verilator.vcd.zst",
            "demo-rv32.neorv32.ghdl.fst",
            "demo-rv32.veer-eh1.verilator.fst",
            "demo-rv32-pico.rvfi.icarus.fst",
            "demo-rv32-pico.native.icarus.fst",
        ):
            with self.subTest(file=name):
                self.assertHas(self.column("calls", *arguments(name)), truth)

    def test_the_bus_of_picorv32_shows_what_its_rvfi_does(self):
        keys = "index", "kind", "register", "address", "size", "value"
        native, rvfi = (
            sorted(
                tuple(event[key] for key in keys)
                for event in self.table("dump", *arguments(f"demo-rv32-pico.{port}.icarus.fst"))
                if event["kind"] in ("load", "store", "register_write")
            )
            for port in ("native", "rvfi")
        )
        self.assertEqual(set(native) ^ set(rvfi), set())

    def test_cores_equal_spike_but_for_a_planted_value(self):
        spike = CORPUS / "spike/demo-rv32.both.log.zst"
        report = self.json("diff", spike, *arguments("demo-rv32.ibex.verilator.fst"))
        self.assertGreater(report["compared_fields"]["register"], 30_000)
        # VeeR writes the result of a slow load by another way, which was not dumped.
        report = self.json("diff", spike, *arguments("demo-rv32.veer-eh1.verilator.fst"))
        self.assertGreater(report["compared_fields"]["register"], 25_000)
        self.assertGreater(report["unchecked"]["register"], 0)
        # NEORV32 saves registers that it has never set, which are x.
        report = self.json("diff", spike, *arguments("demo-rv32.neorv32.ghdl.fst"))
        self.assertGreater(report["unchecked"]["undefined"], 0)
        # One bit of one result, in the waveform itself.
        elf, waves = arguments("demo-rv32.ibex.verilator.fst")
        text = subprocess.run(["fst2vcd", waves], check=True, capture_output=True).stdout
        code = re.search(rb"32 (\S+) rvfi_rd_wdata ", text)[1]
        right = b"b%b %b\n" % (f"{0x8000009C:b}".encode(), code)
        planted = self.write("planted.vcd", text.replace(right, b"b0" + right[2:], 1))
        found = self.output("diff", spike, planted, elf, status=1)
        self.assertRegex(found, r"ra .*0x8000009c")
        self.assertRegex(found, r"0x0*9c")
