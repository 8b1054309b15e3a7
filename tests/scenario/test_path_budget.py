"""Tables need no tree of call paths, and stay exact when the tree is pruned."""

import lzma
import re
import tempfile
from collections import Counter
from pathlib import Path

from exports import ExportScenario
from profile_runs import EXIT, PCS, build_and_run
from support import DATA, EXAMPLE, ROOT, plain_build_only, read

DEMO = ROOT / "examples" / "demo"
TABLES = [
    ["top"],
    ["top", "--inline"],
    *(["top", f"--by={key}"] for key in ("line", "file", "address", "image")),
]


class Budget(ExportScenario):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        source = {"walk.c": (DATA / "profile/walk.c").read_text()}
        cls.walk = build_and_run(Path(folder.name), source, "-O2")

    def addresses(self):
        """The walk as a list of single instructions."""
        return [row["pc"] for row in self.table("dump", *self.walk) if row["kind"] == "instruction"]

    def assertTablesStay(self, *run, tables=TABLES):
        whole = self.export("whole.pprof", *run, "--max-paths=0")
        pruned = self.export("pruned.pprof", *run, "--max-paths=3")
        self.assertLess(pruned.stat().st_size, whole.stat().st_size)
        for table in tables:
            with self.subTest(table=table):
                expected = self.table(*table, whole, "--max-paths=0")
                self.assertEqual(self.table(*table, *run, "--max-paths=3"), expected)
                self.assertEqual(self.table(*table, pruned), expected)

    def test_ranges(self):
        self.assertTablesStay(*self.walk, tables=[*TABLES, ["top", "--source=descend"]])

    def test_cycles_and_traps(self):
        run = DEMO / "demo.elf", DEMO / "ibex.log.xz"
        self.assertTablesStay(*run, tables=TABLES[1:3])
        self.assertTablesStay(*run, "--nest-traps", tables=TABLES[4:5])

    def test_offloaded_instructions(self):
        self.assertTablesStay(EXAMPLE / "program.elf", EXAMPLE / "trace.txt", tables=TABLES[:3])

    def test_callers_that_are_found_in_mid_run(self):
        addresses = self.addresses()
        late = self.write("late.txt", "\n".join(addresses[len(addresses) // 3 :]) + "\n")
        self.assertTablesStay(self.walk[0], late, PCS)
        rows = self.top(self.walk[0], late, PCS)
        self.assertEqual(rows["_start"]["total"], len(addresses) - len(addresses) // 3)
        self.assertEqual(self.totals_of_stacks(self.walk[0], late, PCS), self.totals(rows))

    def test_harts_that_are_caught_in_the_same_function(self):
        elf = DEMO / "demo.elf"
        lines = read(DEMO / "spike.log.zst").splitlines(True)[20000:]
        both = b"".join(line + line.replace(b"core   0", b"core   1") for line in lines)
        alone, both = self.write("alone.log", b"".join(lines)), self.write("both.log", both)
        self.assertEqual(self.totals(self.top(elf, both)), self.totals_of_stacks(elf, both))
        doubled = {name: 2 * n for name, n in self.column("total", "--by=line", elf, alone).items()}
        self.assertEqual(self.column("total", "--by=line", elf, both, "--max-paths=2"), doubled)

    def test_many_harts_that_return_from_where_they_were_caught(self):
        elf = DEMO / "demo.elf"
        lines = read(DEMO / "spike.log.zst").splitlines(True)[20000:22000]
        alone = self.write("alone.log", b"".join(lines))
        harts = [b"core %3d" % hart for hart in range(40)]
        in_step = b"".join(line.replace(b"core   0", hart) for line in lines for hart in harts)
        many = self.write("many.log", in_step)
        stacks = {stack: 40 * n for stack, n in self.folded(elf, alone).items()}
        self.assertEqual(self.folded(elf, many), stacks)
        for table in "--by=line", "--inline":
            totals = {name: 40 * n for name, n in self.column("total", table, elf, alone).items()}
            for budget in "--max-paths=0", "--max-paths=5":
                self.assertEqual(self.column("total", table, elf, many, budget), totals)

    def test_a_run_that_is_caught_again_after_each_restart(self):
        elf = DEMO / "demo.elf"
        lines = lzma.decompress((DEMO / "ibex.log.xz").read_bytes()).splitlines(True)
        piece = b"".join(lines[15000:18000])
        once, often = self.write("once.log", piece), self.write("often.log", piece * 25)
        totals = {name: 25 * n for name, n in self.column("total", "--by=line", elf, once).items()}
        for budget in "--max-paths=0", "--max-paths=12":
            self.assertEqual(self.column("total", "--by=line", elf, often, budget), totals)

    def test_sums_and_comparisons(self):
        elf, log = self.walk
        start = self.write("start.log", "".join(log.read_text().splitlines(True)[:2000]))
        part = self.export("part.pprof", elf, log, "--max-paths=20")
        for table in TABLES[1:3]:
            expected = self.table(*table, elf, log, log, start, "--max-paths=0")
            self.assertEqual(self.table(*table, elf, log, part, start, "--max-paths=9"), expected)
        for inline in [], ["--inline"]:
            expected = self.table("top", *inline, "--base", log, elf, log, "--max-paths=0")
            self.assertEqual(
                self.table("top", *inline, "--base", part, elf, log, "--max-paths=3"), expected
            )
        files = [elf, log, part, start, log, "--max-paths=50"]
        first = self.export("1.pprof", *files, "-j1").read_bytes()
        self.assertEqual(self.export("3.pprof", *files, "-j3").read_bytes(), first)

    def test_a_pruned_file_cannot_split_the_total_of_a_shared_line(self):
        (expected,) = [
            row
            for row in self.table("top", "--source=visit_add", *self.walk, "--max-paths=0")
            if row["name"].endswith("walk.c:41")
        ]
        self.assertIn(
            expected, self.table("top", "--source=visit_add", *self.walk, "--max-paths=3")
        )
        pruned = self.export("pruned.pprof", *self.walk, "--max-paths=3")
        self.assertIn(expected | {"total": ""}, self.table("top", "--source=visit_add", pruned))

    @staticmethod
    def totals(rows):
        return {name: row["total"] for name, row in rows.items()}

    def totals_of_stacks(self, *run):
        totals = Counter()
        for stack, count in self.folded(*run, "--max-paths=0").items():
            totals.update(dict.fromkeys(stack.split(";"), count))
        return totals

    def test_totals_without_a_tree_are_those_of_the_stacks(self):
        for run in self.walk, (DEMO / "demo.elf", DEMO / "spike.log.zst"):
            self.assertEqual(self.totals(self.top(*run)), self.totals_of_stacks(*run))

    def test_ranges_count_as_their_instructions(self):
        singles = self.write("singles.txt", "\n".join(self.addresses()) + "\n")
        for view in ["top", "--by=address", "-fcsv"], ["export", "-flcov"], ["export", "--inline"]:
            self.assertEqual(
                self.output(*view, *self.walk), self.output(*view, self.walk[0], singles, PCS)
            )

    def test_the_lightest_paths_go_into_their_callers(self):
        whole = self.folded(*self.walk, "--max-paths=0")
        pruned = self.folded(*self.walk, "--max-paths=40")
        kept = {stack.removesuffix(";(pruned)") for stack in pruned}
        self.assertTrue(1 < len(kept) <= 40 < len(whole))
        self.assertEqual(sum(pruned.values()), sum(whole.values()))
        for caller in kept:
            below = [
                sum(count for stack, count in each.items() if f"{stack};".startswith(f"{caller};"))
                for each in (pruned, whole)
            ]
            self.assertLessEqual(*below)
        share = sum(count for stack, count in pruned.items() if "(pruned)" in stack)
        note = self.messages("export", *self.walk, "--max-paths=40")
        self.assertIn(f"{100 * share / sum(whole.values()):.1f}% of the run", note)
        self.assertEqual(self.messages("export", *self.walk), "")
        self.assertSameInEveryMode("export", "--inline", *self.walk, "--max-paths=40")

    def test_pprof_can_be_cut_at_a_depth(self):
        cut = self.export("cut.pprof", *self.walk, "--depth=2")
        expected = Counter()
        for stack, count in self.folded(*self.walk, "--depth=2").items():
            expected[stack.split(";")[-1]] += count
        shown = self.pprof(cut, "-noinlines")
        self.assertEqual({name: flat for name, (flat, _) in shown.items()}, expected)
        self.assertEqual(self.folded(cut), self.folded(*self.walk))

    @plain_build_only
    def test_endless_recursion_needs_little_memory(self):
        source = f"""
            volatile int a;
            void down(int n) {{ a += n; if (n) down(n - 1); a++; }}
            void _start(void) {{ down(2); {EXIT} }}
        """
        elf, log = build_and_run(self.scratch, {"down.c": source}, "-O1", "-fno-inline")
        pcs = [row["pc"] for row in self.table("dump", elf, log) if row["kind"] == "instruction"]
        entry = re.search(r"0*(\w+) T down", self.tool("nm", elf))[1]
        first, second, _ = (at for at, pc in enumerate(pcs) if int(pc, 16) == int(entry, 16))
        level = "\n".join(pcs[first:second]) + "\n"
        trace = self.write("deep.txt", "\n".join(pcs[:first]) + "\n" + level * 250_000)
        self.cap(128)
        self.assertEqual(self.top(elf, trace, PCS, "-j1")["down"]["calls"], 250_000)
        self.cap(256)
        self.export("deep.pprof", elf, trace, PCS, "-j1", "--depth=100")
