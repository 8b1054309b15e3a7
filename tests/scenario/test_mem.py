"""The `mem` command: the table of variables, the history of one, and peak stack depth."""

import csv
import io
import json
import re

from fail_trace import READ, WRITE, access, extension, framed, instruction
from support import CORPUS, DATA, Scenario, needs_corpus, read

ELF, LOG = DATA / "mem" / "demo-rv32.elf", DATA / "mem" / "demo-rv32.commits.log.zst"
G_STATS = 0x80004104  # count (4 bytes), last (2), flags (1), a byte of padding, range


def accesses(*each):
    """A trace of one instruction for each kind, address, width and value."""
    messages = []
    for kind, address, width, value in each:
        data = b"" if value is None else extension(value)
        messages += [instruction(0x80000260, 1), access(0x80000260, kind, address, width, 0, data)]
    return framed(messages)


def quicksort_depth():
    """How deep the recursion of data/fail/crcsort.c goes."""
    state, values = 7, []
    for _ in range(48):
        state = (state * 1664525 + 1013904223) % (1 << 32)
        values.append(state >> 16)

    def sort(low, high):
        if low >= high:
            return 1
        middle = low
        for at in range(low, high + 1):
            if at == high or values[at] < values[high]:
                values[middle], values[at] = values[at], values[middle]
                middle += 1
        return 1 + max(sort(low, middle - 2), sort(middle, high))

    return sort(0, 47)


class Mem(Scenario):
    def rows(self, *arguments, **options):
        return list(csv.DictReader(io.StringIO(self.output("mem", "-fcsv", *arguments, **options))))

    def table(self, *arguments, **options):
        return {row["variable"]: row for row in self.rows(*arguments, **options)}

    def json(self, *arguments, **options):
        return json.loads(self.output("mem", "-fjson", *arguments, **options))


class Table(Mem):
    def test_counts_known_from_the_source(self):
        table = self.table(ELF, LOG)
        self.assertEqual(
            ",".join(table["g_limit"]), "variable,address,size,loads,stores,last_value_stored"
        )
        for name, expected in {
            "g_limit": ["0x80004000", "4", "1", "0", ""],
            "g_traps": ["0x80004114", "4", "6", "5", "0x00000005"],
            "g_stats.flags": ["0x8000410a", "1", "1", "1", "0x01"],
            "g_stats.range.max": ["0x80004110", "4", "0", "1", "0x00000140"],
        }.items():
            self.assertEqual(list(table[name].values()), [name, *expected])

    def test_every_access_is_in_some_row(self):
        log = read(LOG).decode()
        rows = self.rows(ELF, LOG)
        loads, stores = (sum(int(row[key]) for row in rows) for key in ("loads", "stores"))
        self.assertEqual(loads, len(re.findall(r"mem 0x\w+$", log, re.MULTILINE)))
        self.assertEqual(stores, len(re.findall(r"mem 0x\w+ 0x", log)))

    def test_a_store_across_fields_is_shared_out(self):
        trace = accesses((WRITE, G_STATS, 7, 0x77_6655_44332211), (READ, G_STATS + 3, 2, None))
        self.assertEqual(
            [list(row.values())[3:] for row in self.rows(ELF, "-", input=trace)],
            [["1", "1", "0x44332211"], ["1", "1", "0x6655"], ["0", "1", "0x77"]],
        )

    def test_a_store_of_unknown_value_leaves_none(self):
        trace = accesses((WRITE, G_STATS, 4, 1), (WRITE, G_STATS, 4, None))
        (row,) = self.json(ELF, "-", input=trace)["variables"]
        self.assertEqual((row["stores"], row["last_value_stored"]), (2, None))

    def test_bytes_of_no_variable_are_grouped_by_adjacent_pages(self):
        trace = accesses((READ, 0xFFE, 4, 0), (WRITE, 0x2004, 1, 0), (READ, 0x4000, 2, 0))
        self.assertEqual(
            [list(row.values()) for row in self.rows("-", input=trace)],
            [["", "0xffe", "4103", "1", "1", ""], ["", "0x4000", "2", "1", "0", ""]],
        )

    def test_a_region(self):
        table = self.table(ELF, LOG, "--from", "fill", "--to", "sort")
        self.assertEqual(table["g_samples"]["stores"], "64")
        self.assertNotIn("g_limit", table)

    def test_blocks_and_threads_change_nothing(self):
        log = self.write("head.log", b"".join(read(LOG).splitlines(True)[:3000]))
        self.assertSameInEveryMode("mem", ELF, log)
        self.assertSameInEveryMode("mem", ELF, log, "--at", "g_samples")

    def test_a_trace_without_accesses_is_refused(self):
        log = "core   0: 0x80000000 (0x00000013) nop\n" * 20
        self.assertRefused("has no memory accesses", "mem", self.write("t.log", log))


class History(Mem):
    def test_value_line_and_stack(self):
        (entry,) = self.json(ELF, LOG, "--at", "g_limit")
        facts = [entry[key] for key in ("index", "kind", "value", "pc", "function", "line")]
        self.assertEqual(facts, [21366, "load", "0x000000c8", "0x80000212", "check_limit", 35])
        stack = [(frame["function"], frame["line"]) for frame in entry["stack"]]
        self.assertEqual(stack[:2], [("check_limit", 35), ("main", 52)])
        self.assertRegex(
            self.output("mem", ELF, LOG, "--at", "g_limit"),
            r"\n +0 +21366  load   g_limit = 0x000000c8  check_limit \(main.c:35\) < "
            r"main \(main.c:52\) < _start .*\n$",
        )

    def test_a_field_and_the_ways_to_give_its_addresses(self):
        expected = self.rows(ELF, LOG, "--at", "g_stats.count")
        stored = [int(row["value"], 16) for row in expected if row["kind"] == "store"]
        self.assertEqual(stored, [1, 2, 3, 4])
        for place in "0x80004107", "0x80004104+4", "0x80004104..0x80004107":
            self.assertEqual(self.rows(ELF, LOG, "--at", place), expected)
        whole = {row["variable"] for row in self.rows(ELF, LOG, "--at", "g_stats")}
        self.assertEqual(len(whole), 5)

    def test_a_store_over_several_fields_shows_the_part_that_was_asked_for(self):
        trace = self.write("wide.pb", accesses((WRITE, G_STATS + 4, 4, 0x44332211)))
        for place, shown in (
            ("g_stats.flags", "g_stats.flags = 0x33 "),
            ("g_stats.last", "g_stats.last = 0x2211 "),
            (hex(G_STATS + 5), "g_stats.last+1 = 0x22 "),
            ("g_stats", "g_stats.last = 0x44332211 "),
        ):
            self.assertIn(shown, self.output("mem", ELF, trace, "--at", place))

    def test_recursion_is_folded(self):
        self.assertRegex(
            self.output("mem", ELF, LOG, "--at", "g_fib_last"), r"< fib \(algo.c:\d+\) x \d+ <"
        )

    def test_the_last_store(self):
        (entry,) = self.json(ELF, LOG, "--at", "g_traps", "--last")
        self.assertEqual((entry["kind"], entry["value"]), ("store", "0x00000005"))
        stack = [frame["function"] for frame in entry["stack"]]
        self.assertEqual(stack[:2], ["trap_handler", "trap_entry"])
        self.assertIn("main", stack)

    def test_the_last_store_before_a_place(self):
        self.write("main.c", "\n" * 19 + "\tthe twentieth line\n")
        arguments = ["--at", "g_samples", "--last", "--to", "sort", "--source-dir", "."]
        self.assertRegex(
            self.output("mem", ELF, LOG, *arguments),
            r"^hart .*\n.* store  g_samples\+252 = 0xfffffeca  fill \(main.c:20\) < .*\n"
            r" +the twentieth line\n$",
        )

    def test_nothing_found(self):
        done = self.tracegloss("mem", ELF, LOG, "--at", "g_limit", "--last", "-fjson", status=1)
        self.assertEqual(json.loads(done.stdout), [])
        self.assertIn(b"no store to g_limit", done.stderr)

    def test_bad_usage(self):
        self.assertRefused("--last needs --at", "mem", ELF, LOG, "--last")
        self.assertRefused("needs the program's ELF", "mem", LOG, "--at", "g_limit")
        self.assertRefused("g_nothing", "mem", ELF, LOG, "--at", "g_nothing")
        self.assertRefused("nothing", "mem", ELF, LOG, "--at", "g_stats.nothing")
        for place in "", "0x10+0", "0x10..0x8", "0x10-4", "0xffffffffffffffff+2":
            self.assertRefused("--at takes", "mem", ELF, LOG, "--at", place)


class StackPeaks(Mem):
    def test_bytes_agree_with_the_stack_pointers_in_the_log(self):
        pointers = [int(value, 16) for value in re.findall(rb" x2  (0x\w+)", read(LOG))]
        (peak,) = self.json(ELF, LOG)["stack_peaks"]
        # The first is the half-made value between auipc and addi.
        self.assertEqual(peak["bytes"], pointers[1] - min(pointers))
        # Under _start and main, fib is 12 deep.
        self.assertEqual((peak["hart"], peak["frames"], peak["function"]), (0, 14, "fib"))

    def test_each_hart_has_its_own(self):
        def call(hart, size):
            top = 0x9000 + 0x1000 * hart
            addi = (-size & 0xFFF) << 20 | 0x10113
            return [
                f"core   {hart}: 3 0x00000100 (0x00050113) x2  0x{top:08x}\n",
                f"core   {hart}: 3 0x00000104 (0x0fc000ef) x1  0x00000108\n",
                f"core   {hart}: 3 0x00000200 (0x{addi:08x}) x2  0x{top - size:08x}\n",
                f"core   {hart}: 3 0x00000204 (0x00112023) mem 0x{top - size:08x} 0x00000108\n",
            ]

        log = self.write("t.log", "".join(a + b for a, b in zip(call(1, 48), call(0, 16))))
        self.assertRegex(
            self.output("mem", log),
            "hart 0: 2 frames; 16 bytes, in 0x200\n.*hart 1: 2 frames; 48 bytes, in 0x200\n$",
        )
        self.assertEqual([peak["hart"] for peak in self.json(log, "--hart=1")["stack_peaks"]], [1])

    def test_a_trace_without_the_stack_pointer_has_frames_only(self):
        fixtures = DATA / "fail"
        (peak,) = self.json(fixtures / "crcsort32.elf", fixtures / "crcsort32.gz.pb")["stack_peaks"]
        self.assertIsNone(peak["bytes"])
        # _start, start and main, and under them quicksort.
        self.assertEqual(peak["frames"], 3 + quicksort_depth())

    def test_without_opcodes_or_an_elf_file_there_is_no_peak(self):
        self.assertEqual(self.json(DATA / "fail" / "crcsort32.gz.pb")["stack_peaks"], [])


@needs_corpus
class Corpus(Mem):
    def test_the_stores_of_the_demo_from_spike_and_from_ibex(self):
        demo = CORPUS / "programs" / "demo"
        with (demo / "stores-rv32.tsv").open() as file:
            expected = list(csv.DictReader(file, delimiter="\t"))
        logs = [*(CORPUS / "ibex").glob("demo-rv32.ibex*"), CORPUS / "spike" / LOG.name]
        for log in [*logs, CORPUS / "spike" / "demo-rv32.both.log.zst"]:
            table = self.table(demo / "demo-rv32.elf", log)
            for row in expected:
                with self.subTest(log.name, variable=row["variable"]):
                    self.assertEqual({key: table[row["variable"]][key] or "-" for key in row}, row)
