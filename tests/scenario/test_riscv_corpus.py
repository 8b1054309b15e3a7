"""The RISC-V readers on whole runs: against counted facts, and against each other."""

import collections
import csv
import struct

from riscv_support import ReaderScenario, brief
from support import CORPUS, needs_corpus

DEMO = CORPUS / "programs" / "demo"


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def stored(path):
    return path if path.exists() else path.with_name(f"{path.name}.zst")


@needs_corpus
class Facts(ReaderScenario):
    def test_info_agrees_with_the_counted_facts(self):
        for folder in ("spike", "ibex", "cva6", "rocket"):
            for row in table(CORPUS / folder / "facts.tsv"):
                with self.subTest(file=row["file"]):
                    info = self.info(CORPUS / folder / row.pop("file"))
                    facts = {k: v for k, v in row.items() if k != "lines" and v != "-"}
                    self.assertEqual({key: str(info[key]) for key in facts}, facts)
                    self.assertEqual(info["skipped_lines"], 0)

    def test_reading_modes(self):
        for name in ("spike/harts-rv64.both.log.zst", "snitch/small/gcc.dasm.zst"):
            expected = self.output("dump", "-j1", CORPUS / name)
            actual = self.output("dump", "-j3", "--debug-block-size=997", CORPUS / name)
            self.assertSameLines(actual, expected)


@needs_corpus
class OneProgramOnEverySimulator(ReaderScenario):
    def effects(self, name):
        """Integer results and accesses, from main up to where the RTL simulation stopped."""
        kinds = ("kind", "register_write", "load", "store")
        region = ["--from", "main", "--to", "0x800000aa", DEMO / "demo-rv32.elf"]
        rows = self.output("dump", "-f", "csv", *region, CORPUS / name).splitlines()
        return [
            (row["pc"], row["register"], row["address"], row["size"], row["value"])
            for row in csv.DictReader(r for r in rows if r.startswith(kinds))
            if not row["register"].startswith("m")  # only Spike shows CSRs
        ]

    def test_all_have_the_effects_that_spike_has(self):
        expected = self.effects("spike/demo-rv32.commits.log.zst")
        self.assertGreater(len(expected), 30000)
        for name in (
            "spike/demo-rv32.both.log.zst",
            "ibex/demo-rv32.ibex.log.zst",
            "ibex/demo-rv32.ibex-2026.log.zst",
            "ibex/demo-rv32.cv32e40p.log.zst",
            "cva6/demo-rv32.cva6.log.zst",
            "rocket/demo-rv32.rocket.out.zst",
            "rocket/demo-rv32.rocket-2018.out.zst",
        ):
            with self.subTest(name):
                actual = self.effects(name)
                self.assertEqual([p for p in zip(actual, expected) if p[0] != p[1]][:3], [])
                self.assertEqual(len(actual), len(expected))


def number(event):
    """The float that an event's bits stand for."""
    bits = int(event["value"], 16)
    if event["size"] == "4" or bits >> 32 == 0xFFFFFFFF:
        return struct.unpack("<f", struct.pack("<I", bits & 0xFFFFFFFF))[0]
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


@needs_corpus
class SnitchRawAndText(ReaderScenario):
    def effects(self, name):
        return [e for e in self.events(stored(CORPUS / name)) if e["kind"] != "register_value"]

    def assertSameRun(self, raw_name, text_name):
        raw, text = self.effects(raw_name), self.effects(text_name)
        if "2026" in text_name:  # A stock llvm-mc could not name what sets the streams up.
            raw = [event for event in raw if "inferred" not in event["flags"]]
        for exact, rounded in zip(raw, text):
            if "inexact" in rounded["flags"]:
                delta = max(1e-7, abs(number(exact)) * 1e-5)
                self.assertAlmostEqual(number(rounded), number(exact), delta=delta, msg=rounded)
                rounded.update(value=exact["value"], flags=exact["flags"])
            self.assertEqual((brief(rounded), rounded["cycle"]), (brief(exact), exact["cycle"]))
        self.assertEqual(len(raw), len(text))
        return raw

    def test_both_give_the_same_events(self):
        for build, instructions in (("gcc", 1482), ("clang", 1504)):
            events = self.assertSameRun(f"snitch/small/{build}.dasm", f"snitch/small/{build}.txt")
            kinds = collections.Counter(event["kind"] for event in events)
            self.assertEqual((kinds["instruction"], kinds["trap"]), (instructions, 1))
            self.assertTrue(all(event["pc"] for event in events))

    def test_dialects(self):
        for raw, text in (
            ("small-gcc-2026.dasm", "small-gcc-2026.txt"),
            ("mempool.dasm", "mempool.trace"),
        ):
            with self.subTest(raw):
                self.assertSameRun(f"snitch-dasm/variants/{raw}", f"snitch/variants/{text}")

    def test_public_runs(self):
        for name in ("batchnorm-hart0", "batchnorm-hart8", "oct2023-hart8", "transpose-hart8"):
            with self.subTest(name):
                stem = f"snitch-dasm/public/{name}"
                self.assertSameRun(f"{stem}.dasm", f"{stem}.txt")

    def test_counts_per_function(self):
        def counts(trace):
            rows = self.output("top", "-n0", "-f", "csv", folder / "gcc.elf", folder / trace)
            return {row["name"]: row["self"] for row in csv.DictReader(rows.splitlines())}

        folder = CORPUS / "snitch" / "medium"
        raw = counts("gcc.dasm.zst")
        self.assertEqual(raw, counts("gcc.txt.zst"))
        self.assertEqual(sum(map(int, raw.values())), 101256)

    def test_banshee_before_and_after_disassembly(self):
        before = self.effects("snitch/variants/banshee-undecoded.txt")
        after = self.effects("snitch/variants/banshee.txt")
        self.assertEqual(list(map(brief, before)), list(map(brief, after)))
        self.assertIn("0x80000310 store 0x1001ff9c/4=0x80000168", map(brief, after))
        self.assertIn("load", {event["kind"] for event in after})
