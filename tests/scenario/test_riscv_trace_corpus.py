"""N-Trace and E-Trace from the reference encoders, against the runs that they encode."""

import csv
import hashlib
import io

from chip_support import ChipScenario, options
from support import CORPUS, needs_corpus, read

# What is not in the stream, and is not the default.
SETTINGS = {
    "harts-rv64.src2.nex": options(source_bits=2),
    "demo-rv32.full.etrace": options(lsb=0),
    "demo-rv64.etrace": options(context_bits=32),
    "harts-rv64.encap": options(source_bits=8),
}


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def captures():
    """Each row of the facts, with its ELF file and capture."""
    for folder in "ntrace", "etrace":
        for row in table(CORPUS / folder / "facts.tsv"):
            [elf] = (CORPUS / "programs").glob(f"*/{row['elf']}")
            yield row, [elf, CORPUS / folder / row["file"], *SETTINGS.get(row["file"], [])]


def is_whole(row):
    return not any(word in row["file"] for word in ("irq", "lost", "wrapped"))


def hart_of(row):
    return 0 if row["source"] == "-" else int(row["source"])


@needs_corpus
class Corpus(ChipScenario):
    def test_facts(self):
        for row, arguments in captures():
            with self.subTest(row["file"], source=row["source"]):
                hart = hart_of(row)
                flow = self.flows(*arguments)[hart]
                pcs = [pc for pc in flow if pc != "gap"]
                info = self.info(*arguments, "--hart", hart)
                found = {
                    "instructions": info["instructions"],
                    "first_pc": hex(pcs[0]),
                    "last_pc": hex(pcs[-1]),
                    "sha256": hashlib.sha256(b"".join(b"%x\n" % pc for pc in pcs)).hexdigest(),
                    "gaps": info["gaps"],
                    "overflows": self.output("dump", *arguments).count("overflow"),
                    "traps": info["traps"],
                }
                expected = {key: row[key] for key in found if row[key] != "-"}
                self.assertEqual({key: str(found[key]) for key in expected}, expected)

    def test_no_pc_differs_from_the_simulators(self):
        for row, (elf, *capture) in captures():
            if not is_whole(row):
                continue
            with self.subTest(row["file"], source=row["source"]):
                log = CORPUS / "spike" / f"{elf.stem}.both.log.zst"
                hart, verdict = [], "The runs are equal"
                if "harts" in row["file"]:  # these captures end before the log does
                    hart, verdict = ["--hart", hart_of(row)], "Not equal: the runs agree as far as"
                if "hart1" in row["file"]:  # a capture without a source ID is hart 0's
                    lines = read(log).splitlines(True)
                    own = (b"core   0" + line[8:] for line in lines if line.startswith(b"core   1"))
                    log = self.write("hart1.log", b"".join(own))
                done = self.tracegloss("diff", "--pc-only", *hart, elf, log, *capture, status=None)
                self.assertRegex(done.stdout.decode(), f"^{verdict}")
                self.assertIn(f"Compared {row['instructions']} PCs", done.stdout.decode())

    def test_calls_are_those_of_the_source(self):
        for row, arguments in captures():
            if not is_whole(row) or not row["file"].startswith("demo"):
                continue
            with self.subTest(row["file"]):
                rows = csv.DictReader(io.StringIO(self.output("top", "-f", "csv", *arguments)))
                calls = {each["name"]: each["calls"] for each in rows}
                for truth in table(arguments[0].parent / "truth.tsv"):
                    self.assertEqual(calls.get(truth["function"], "0"), truth["calls"], truth)

    def test_missing_settings_are_proposed(self):
        for row, (elf, capture, *settings) in captures():
            if settings:
                with self.subTest(row["file"]):
                    proposed = self.proposal(elf, capture)
                    self.assertEqual(
                        self.flows(elf, capture, *proposed), self.flows(elf, capture, *settings)
                    )

    def test_another_build_is_refused(self):
        for row, (elf, *capture) in captures():
            other = "demo-rv32-millicode" if elf.stem == "demo-rv32" else "demo-rv32"
            with self.subTest(row["file"]):
                wrong = CORPUS / "programs" / "demo" / f"{other}.elf"
                self.assertRefused("does not fit|has no code|be followed", "top", wrong, *capture)
