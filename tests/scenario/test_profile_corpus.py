"""`top` and `calls` on programs whose counts are known by construction."""

from pathlib import PurePath

from profiles import ProfileScenario, read_tsv
from support import CORPUS, corpus_traces, needs_corpus, read

PROGRAMS = CORPUS / "programs"
INCOMPLETE = ("-head", "chained")
OMIT_TRAPPING_INSTRUCTIONS = ("commits", "rocket", "cva6")


def complete_traces(program):
    for trace in corpus_traces(f"{program}-*.zst"):
        if not any(word in trace.name for word in INCOMPLETE):
            build = trace.name.split(".")[0]
            yield trace, build, PROGRAMS / program / f"{build}.elf"


def place_of(row):
    return f"{PurePath(row['file']).name}:{row['line']}" if row["file"] else "??:0"


def counts(path, column):
    return {row["function"]: int(row[column].replace("-", "0")) for row in read_tsv(path)}


@needs_corpus
class KnownCounts(ProfileScenario):
    def test_demo_in_every_format(self):
        traces = list(complete_traces("demo"))
        self.assertGreater(len(traces), 25)
        for trace, build, elf in traces:
            with self.subTest(trace=trace.name):
                rows = self.top(elf, trace)
                calls = counts(PROGRAMS / "demo/truth.tsv", "calls")
                if "x86" in build or "aarch64" in build:
                    calls["trap_entry"] = 0
                calls["over_limit"] = int("limit100" in build)
                self.assertHas({name: row["calls"] for name, row in rows.items()}, calls)
                if "limit100" in build:
                    continue
                own = counts(PROGRAMS / "demo/self.tsv", build)
                if any(word in trace.name for word in OMIT_TRAPPING_INSTRUCTIONS):
                    own["raise_trap"] -= 5
                self.assertHas({name: row["self"] for name, row in rows.items()}, own)

    def test_edges_of_the_bare_metal_builds(self):
        rows = read_tsv(PROGRAMS / "demo/edges.tsv")
        expected = {(row["caller"], row["callee"]): int(row["calls"]) for row in rows}
        for trace, build, elf in complete_traces("demo"):
            if build in ("demo-rv32", "demo-rv64", "demo-cm3"):
                with self.subTest(trace=trace.name):
                    self.assertHas(self.edges(elf, trace), expected)

    def test_stubs_have_rows_but_no_frames(self):
        files = PROGRAMS / "demo/demo-rv32-millicode.elf"
        files = files, CORPUS / "spike/demo-rv32-millicode.both.log.zst"
        self.assertTrue(any(name.startswith("__riscv_save") for name in self.top(*files)))
        self.assertNotIn("__riscv", self.output("calls", *files))
        self.assertNotIn("__riscv", self.output("calls", "--edges", *files))

    def test_harts(self):
        traces = list(complete_traces("harts"))
        self.assertEqual(len(traces), 3)
        for trace, _, elf in traces:
            for column, options in [
                ("calls", []),
                ("hart0", ["--hart=0"]),
                ("hart1", ["--hart=1"]),
            ]:
                with self.subTest(trace=trace.name, column=column):
                    expected = counts(PROGRAMS / "harts/truth.tsv", column)
                    self.assertHas(self.column("calls", elf, trace, *options), expected)

    def test_inlined_functions(self):
        files = PROGRAMS / "demo/demo-rv32.elf", CORPUS / "spike/demo-rv32.l.log.zst"
        rows = self.top(*files, "--inline")
        self.assertEqual(sum(rows[name]["self"] for name in ("filter", "scale", "clamp")), 3650)
        self.assertEqual(rows["filter"]["total"], 3650)
        self.assertEqual(rows["scale"]["total"], rows["scale"]["self"] + rows["clamp"]["self"])
        self.assertIsNone(rows["scale"]["calls"])


@needs_corpus
class Probes(ProfileScenario):
    def check(self, trace, ambiguous=(), *options):
        for build in ("O2", "Os"):
            with self.subTest(build=build):
                folder = CORPUS / "call-stacks"
                lines = map(str.split, (folder / f"{build}.expected").read_text().splitlines())
                expected = {s: int(n) for s, n in lines if not s.endswith(ambiguous)}
                self.assertEqual(len(expected), 11 - len(ambiguous))
                stacks = self.stacks(folder / f"{build}.elf", trace(folder / build), *options)
                self.assertHas(stacks, expected)

    def test_with_the_stack_pointer(self):
        self.check(lambda build: f"{build}.pcsp.zst")

    def test_with_addresses_and_traps(self):
        self.check(lambda build: f"{build}.qemu.log.zst", ("p_shA", "p_shB"))

    def test_with_interrupts_inferred(self):
        def without_marks(build):
            return self.write("trace", read(f"{build}.pcsp").replace(b" irq", b""))

        self.check(without_marks, (), "--trace-format=pc-sp", "--trap-vector=trap_entry")


@needs_corpus
class OtherProducers(ProfileScenario):
    def test_snitch_raw_and_text_agree(self):
        for size in ("small", "medium"):
            for compiler in ("gcc", "clang"):
                with self.subTest(size=size, compiler=compiler):
                    base = CORPUS / "snitch" / size / compiler
                    text = f"{base}.txt" + (".zst" if size == "medium" else "")
                    raw = self.top(f"{base}.elf", f"{base}.dasm.zst")
                    for key in ("self", "total", "calls"):
                        expected = {name: row[key] for name, row in raw.items()}
                        self.assertEqual(self.column(key, f"{base}.elf", text), expected)
                    self.assertEqual(self.json("top", f"{base}.elf", text)["stacks"]["guesses"], 0)

    def test_call_logs_have_the_names_and_lines_of_addr2line(self):
        for log, elf in [("basic", "calls"), ("pie", "calls-pie"), ("shapes", "shapes")]:
            with self.subTest(log=log):
                lines = (CORPUS / f"cyg/expected/{log}.addr2line.tsv").read_text().splitlines()
                rows = [line.split("\t") for line in lines if not line.startswith("#")]
                expected = {(row[1], row[3], row[4].split()[0]) for row in rows}
                calls = self.json("calls", CORPUS / f"cyg/{elf}.elf", CORPUS / f"cyg/{log}.log")
                actual = {
                    (row["name"], row["caller"] or "??", place_of(row))
                    for row in calls["calls"]
                    if row["name"] != "main"  # the table has no row for it
                }
                self.assertEqual(actual, expected)
