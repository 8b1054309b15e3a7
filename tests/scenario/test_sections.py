"""`sections` and --section, on runs whose counts are known and against gen_trace.py's metrics."""

import csv
import io
import json

from support import CORPUS, EXAMPLE, Scenario, needs_corpus, read
from test_gen_trace_py import RAW, core, fpu, marker, offload

NOP, READ_MCYCLE, LOAD, STORE = 0x13, 0xB0002573, 0x00012503, 0x00A12023


def spike(hart, words):
    effects = {LOAD: " x10 0x00000001 mem 0x00000100", STORE: " mem 0x00000100 0x00000001"}
    return "".join(
        f"core {hart:3}: 3 0x{0x80000000 + 4 * n:08x} (0x{word:08x}){effects.get(word, '')}\n"
        for n, word in enumerate(words)
    )


class Case(Scenario):
    def rows(self, *arguments, **options):
        return list(csv.DictReader(io.StringIO(self.output(*arguments, "-f", "csv", **options))))

    def columns(self, keys, *arguments, **options):
        rows = self.rows("sections", *arguments, **options)
        return [" ".join(row[key] or "-" for key in keys.split()) for row in rows]

    def instructions(self, *arguments):
        return int(self.output("top", *arguments).split()[0])


class Known(Case):
    def test_each_hart_has_its_own_sections(self):
        first = spike(0, [NOP, LOAD, READ_MCYCLE, STORE, STORE, READ_MCYCLE])
        trace = self.write("t.log", spike(1, [READ_MCYCLE, NOP]) + first)
        self.assertEqual(
            self.columns("hart section instructions cycles loads stores", trace),
            ["0 0 2 - 1 0", "0 1 3 - 0 2", "0 2 1 - 0 0", "1 0 0 - 0 0", "1 1 2 - 0 0"],
        )
        self.assertSameInEveryMode("sections", trace)
        self.assertEqual(self.instructions(trace, "--section", "1"), 5)
        self.assertEqual(self.instructions(trace, "--section", "1", "--hart", "0"), 3)
        self.assertIn("the last is 2", self.messages("top", trace, "--section", "3", status=1))
        self.assertRefused("whole number", "top", trace, "--section", "main")

    def test_a_marker_of_the_users(self):
        trace = self.write("t.log", spike(0, [NOP, LOAD, NOP, NOP, LOAD]))
        self.assertIn("no marker ran", self.messages("sections", trace))
        chosen = ["--marker", f"opcode:{LOAD:#x}"]
        self.assertEqual(self.columns("instructions", trace, *chosen), ["1", "3", "1"])
        self.assertEqual(self.instructions(trace, "--section", "1", *chosen), 3)
        self.assertRefused("--marker takes", "sections", trace, "--marker", "insn:2")
        self.assertRefused("needs --section", "top", trace, *chosen)

    def test_offloaded_work_counts_where_it_was_handed_over(self):
        trace = core(10, 0) + offload(11, 4) + marker(12, 8) + core(13, 12) + fpu(20) + core(21, 16)
        trace = self.write("trace_hart_0000a.dasm", trace)
        self.assertEqual(
            self.columns("hart instructions fpss_issues fpss_section_latency cycles", trace),
            ["10 2 1 9 11", "10 3 0 0 9"],
        )
        self.assertEqual(self.instructions(trace, "--section", "0"), 2)

    def test_balance_and_a_missing_file(self):
        files = [
            self.write(f"trace_hart_{hart}.dasm", "".join(core(n, 4 * n) for n in range(count)))
            for hart, count in enumerate((2, 8, 2))
        ]
        result = json.loads(self.output("sections", *files, "absent", "-f", "json", status=2))
        expected = {"section": 0, "harts": 3, "min": 2, "mean": 4, "max": 8, "max_hart": 1}
        self.assertEqual(result["balance"][0], {**expected, "balance": 0.5, "unit": "instructions"})
        self.assertRegex(self.output("sections", *files), r"3 +2 +4.00 +8 +1 +0.50 +cycles")

    def test_the_text_has_its_markers_too(self):
        self.assertEqual(self.columns("section", EXAMPLE / "trace.txt"), ["0", "1", "2"])


@needs_corpus
class Corpus(Case):
    def test_the_metrics_are_the_scripts(self):
        pairs = [
            (CORPUS / f"snitch/{name}.dasm.zst", CORPUS / f"snitch/{name}.perf.json")
            for name in ("small/gcc", "small/clang", "medium/gcc", "medium/clang")
        ]
        pairs.append((RAW / "variants/small-gcc-2026.dasm.zst", pairs[0][1]))
        for path in (RAW / "expected").glob("*.perf.json"):
            pairs += [(trace, path) for trace in (RAW / "public").glob(path.name[:-9] + "dasm*")]
        self.assertEqual(len(pairs), 9)
        for trace, path in pairs:
            rows, sections = self.rows("sections", trace), json.loads(read(path))
            self.assertEqual(len(rows), len(sections))
            for row, metrics in zip(rows, sections):
                self.assertEqual({key: float(row[key]) for key in metrics}, metrics, trace)

    def test_raw_text_and_regions_agree(self):
        base, keys = CORPUS / "snitch/small/gcc", "instructions loads stores"
        rows = self.columns(keys, f"{base}.dasm.zst")
        self.assertEqual(self.columns(keys, f"{base}.elf", f"{base}.txt"), rows)
        counts = [[int(count) for count in row.split()] for row in rows]
        self.assertEqual([sum(column) for column in zip(*counts)], [1482, 225, 216])
        for trace in (f"{base}.dasm.zst", f"{base}.txt"):
            for number, row in enumerate(counts):
                self.assertEqual(
                    self.instructions(f"{base}.elf", trace, f"--section={number}"), row[0]
                )
