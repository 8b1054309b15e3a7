"""What a raw Snitch trace gives without gen_trace.py: a listing, mnemonics, and the accesses of
stream registers."""

import re

from riscv_support import ReaderScenario
from support import CORPUS, EXAMPLE, needs_corpus, read
from test_gen_trace_py import core, fpu, offload, spike_texts

ELF = EXAMPLE / "program.elf"
STREAMS_ON, STREAMS_OFF = 0x7C00E073, 0x7C00F073


def scfgwi(register, lane):
    return (register << 5 | lane) << 20 | 0x5202B


class Listing(ReaderScenario):
    def test_it_has_assembly_and_values(self):
        trace = core(12, 0x1004, 0x800002B7, write_rd=1, rd=5, writeback=1 << 31)
        trace += core(13, 0x1008, stall=1) + offload(14, 0x1008, 0x0200F0D3)
        trace += fpu(15, 0x0200F0D3, op_sel_0=2, rs1=1, op_0=0x3FF8 << 48, src_fmt=1)
        listing = self.output(
            "annotate", "--force", ELF, self.write("t.dasm", trace), "--keep-time"
        )
        self.assertEqual(
            [" ".join(line.split()) for line in listing.splitlines()[1:]],
            [
                "12000 0x00001004 lui t0, 0x80000 #; (wrb) t0 <-- 0x80000000",
                "15000 0x00001008 fadd.d ft1, ft1, ft0 #; ft1 = 1.5",
            ],
        )

    def test_undefined_digits_are_not_shown_as_a_number(self):
        trace = core(1, 0, 0x800002B7, write_rd=1, rd=5, writeback=0x77).replace("0x77", "0x7X")
        self.assertIn("0x7X", self.output("annotate", "--force", ELF, self.write("t.dasm", trace)))

    def test_mnemonics_need_no_elf_file(self):
        words = [scfgwi(2, 0), scfgwi(6, 1), 0x0407052B, 0x293]
        trace = self.write("t.dasm", "".join(core(n, 4 * n, word) for n, word in enumerate(words)))
        rows = self.output("top", trace, "--by", "mnemonic").splitlines()[-3:]
        self.assertEqual(
            {(r.split()[-1], r.split()[0]) for r in rows},
            {("scfgwi", "2"), ("dmcpyi", "1"), ("li", "1")},
        )

    @needs_corpus
    def test_it_is_that_of_the_text(self):
        for build in ("gcc", "clang"):
            base = CORPUS / "snitch/small" / build
            text = self.write("t.txt", read(f"{base}.txt").split(b"\n## Perf")[0])
            for options in ([], ["--keep-time"], ["--diff"], ["--section", "1"]):
                self.assertSameLines(
                    self.output("annotate", f"{base}.elf", f"{base}.dasm.zst", *options),
                    self.output("annotate", f"{base}.elf", text, *options),
                )
        self.assertSameInEveryMode("annotate", f"{base}.elf", f"{base}.dasm.zst")

    @needs_corpus
    def test_words_are_spelled_as_by_spike_dasm(self):
        texts = {int(word, 16): text for word, text in spike_texts().items()}
        texts = {w: t for w, t in texts.items() if not t.startswith(("c.", "frep", "unknown"))}
        trace = self.write("t.dasm", "".join(core(n, 4 * n, word) for n, word in enumerate(texts)))
        shown = re.findall(r"0x\w{8} (.*?) +#;", self.output("annotate", "--force", ELF, trace))
        self.assertSameLines("\n".join(shown), "\n".join(texts.values()))


class Streams(ReaderScenario):
    def trace(self, settings, uses):
        """Each use is the signals of an FPU instruction, which runs while streams are on."""
        lines = [core(0, 0, scfgwi(word, lane), opa=value) for word, lane, value in settings]
        for word, signals in [(STREAMS_ON, {}), *[(0x53, use) for use in uses], (STREAMS_OFF, {})]:
            lines += [offload(1, 4, word), fpu(1, word, **{"rd": 10, **signals})]
        lines += [offload(1, 4), fpu(1, op_sel_0=2, rs1=0, rd=2)]
        return self.write("t.dasm", "".join(lines))

    def accesses(self, trace):
        events = [event for event in self.events(trace) if event["kind"] in ("load", "store")]
        return [(event["kind"], int(event["address"], 16)) for event in events]

    def test_two_dimensions_with_repeats(self):
        shape = [(1, 0, 1), (2, 31, 1), (6, 31, 8), (3, 0, 1), (7, 0, 56)]
        uses = [{"op_sel_0": 2, "op_sel_1": 3, "rs1": 0, "rs2": 0}] * 8 + [{"rd": 2}] * 2
        trace = self.trace([*shape, (25, 0, 0x100), (28, 2, 0x200)], uses)
        loads = [("load", 0x100 + offset) for offset in (0, 8, 64, 72)]
        self.assertEqual(self.accesses(trace), [*loads, ("store", 0x200), ("store", 0x208)])
        self.assertEqual(self.messages("dump", trace), "")
        self.assertSameInEveryMode("dump", trace)

    def test_what_is_not_shown_is_not_guessed(self):
        for settings in ([], [(24, 0, 0x100)], [(2, 0, 0), (16, 0, 0x100)]):
            trace = self.trace(settings, [{"op_sel_0": 2, "rs1": 0}])
            self.assertEqual(self.accesses(trace), [])
            self.assertIn("streams are on", self.messages("dump", trace))
        self.assertIn("DMA", self.messages("dump", self.write("d.dasm", core(1, 0, 0x0407052B))))

    @needs_corpus
    def test_a_dot_product(self):
        """stream_dot reads two vectors of 12 doubles, in cycles 1880 to 1950."""
        lines = read(CORPUS / "snitch/small/gcc.dasm").splitlines(keepends=True)
        part = b"".join(line for line in lines if 1880 <= int(line.split()[1]) <= 1950)
        found = [a for _, a in self.accesses(self.write("t.dasm", part)) if a < 0x10001000]
        self.assertEqual(sorted(found), list(range(0x10000040, 0x10000100, 8)))
