"""What `top` and `calls` print, on the example and on call logs."""

import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from profiles import ProfileScenario
from support import DATA, EXAMPLE, TRACEGLOSS

ELF = EXAMPLE / "program.elf"
RUN = (ELF, EXAMPLE / "trace.txt")
# The address and mnemonic of each instruction.
EXECUTED = re.findall(r"M (0x\w+) (\S+)", RUN[1].read_text())


class Top(ProfileScenario):
    def test_by_address_and_mnemonic(self):
        addresses = Counter(hex(int(address, 16)) for address, _ in EXECUTED)
        self.assertEqual(self.column("self", *RUN, "--by=address"), addresses)
        self.assertEqual(
            self.column("self", *RUN, "--by=mnemonic"), Counter(m for _, m in EXECUTED)
        )

    def test_by_line_and_file_agree_with_addr2line(self):
        places = subprocess.run(
            ["llvm-addr2line", "-e", ELF],
            input="\n".join(address for address, _ in EXECUTED),
            check=True,
            capture_output=True,
            text=True,
        ).stdout
        lines = [line.split()[0] for line in places.splitlines() if not line.startswith("??")]
        lines = [line.replace("riscv64-unknown-elf/../", "") for line in lines]
        self.assertHas(self.column("self", *RUN, "--by=line"), Counter(lines))
        files = Counter(line.rpartition(":")[0] for line in lines)
        self.assertHas(self.column("self", *RUN, "--by=file"), files)

    def test_mnemonics_of_a_bare_list_come_from_objdump(self):
        trace = self.write("pcs", "80000000\n")
        self.assertEqual(
            self.column("self", ELF, trace, "--trace-format=pcs", "--by=mnemonic"), {"auipc": 1}
        )

    def test_inlined_functions_take_their_cost_out_of_the_holder(self):
        plain, split = self.top(*RUN), self.top(*RUN, "--inline")
        self.assertGreater(len(split), len(plain))
        self.assertLess(split["main"]["self"], plain["main"]["self"])
        self.assertEqual(split["main"]["total"], plain["main"]["total"])

    def test_rows(self):
        self.assertEqual(self.table("top", *RUN, "-n3"), self.table("top", *RUN)[:3])
        self.assertRegex(self.output("top", *RUN, "-n3"), r"\n\d+ more; -n 0 shows all\n$")
        self.assertRegex(self.output("top", *RUN), rf"^{len(EXECUTED)} instructions in \d+ cycles")

    def test_source(self):
        rows = self.top(*RUN)
        lines = self.table("top", *RUN, "--source=fib")
        self.assertEqual(sum(int(line["self"]) for line in lines), rows["fib"]["self"])
        listing = self.output("top", *RUN, "--source=fib")
        self.assertRegex(listing, r"\n +\d+  \S.* fib\(")
        self.assertRegex(listing, r"\n *\d+ +[\d.]+%.* fib\(n - 1\)")
        self.assertIn("no function named", self.messages("top", *RUN, "--source=no", status=1))

    def test_a_region_counts_only_its_part(self):
        whole, part = self.top(*RUN), self.top(*RUN, "--from=vec_dot", "--to=return:vec_dot")
        self.assertEqual(part["main"]["total"], part["vec_dot"]["total"] + part["main"]["self"])
        self.assertEqual((part["vec_dot"]["calls"], part["main"]["calls"]), (1, 0))
        self.assertEqual(self.top(*RUN, "--inside=fib")["fib"]["calls"], whole["fib"]["calls"])
        self.assertEqual(
            set(self.stacks(*RUN, "--inside=vec_dot")),
            {"_start", "_start;main", "_start;main;vec_dot"},
        )

    def test_samples_have_no_stacks(self):
        trace = self.write("samples", "7 0x80000000\r\n2 0x10\r\n")
        arguments = ELF, trace, "--trace-format=count-addr"
        self.assertEqual(self.column("self", *arguments), {"_start": 7, "(outside)": 2})
        self.assertIsNone(self.top(*arguments)["_start"]["calls"])
        self.assertRefused("no order of execution", "calls", *arguments)

    def test_counts_beyond_32_bits(self):
        samples = self.write("samples", f"0x80000000 {2**32 - 1}\n" * 3 + f"0x10 {2**62}\n")
        expected = {"_start": 3 * (2**32 - 1), "(outside)": 2**62}
        self.assertEqual(self.column("self", ELF, samples), expected)
        self.assertEqual(self.json("info", samples)["samples"], sum(expected.values()))
        self.assertIn(f"_start {expected['_start']}\n", self.output("export", ELF, samples))

        # Each instruction but the first takes 2^40 cycles.
        lines = [f"0 {n << 40} M {0x80000000 + 4 * n:#x} nop #;\n" for n in range(6)]
        slow, cycles = (ELF, self.write("slow", "".join(lines))), 1 + (5 << 40)
        self.assertEqual(self.column("total_cycles", *slow), {"_start": cycles})
        calls = self.json("calls", *slow)["calls"]
        self.assertEqual(sum(call["cycles"] for call in calls if call["depth"] == 0), cycles)
        folded = self.output("export", *slow, "--unit=cycles").splitlines()
        self.assertEqual(sum(int(line.split()[-1]) for line in folded), cycles)

    def test_refusals(self):
        self.assertRefused("function, line", "top", *RUN, "--by=size")
        self.assertRefused("ELF", "top", RUN[1], "--by=line")
        self.assertRefused("cannot go with", "top", *RUN, "--source=fib", "--by=file")
        self.assertRefused("cannot go with", "calls", *RUN, "--edges", "--depth=2")

    def test_every_way_of_reading_gives_the_same(self):
        self.assertSameInEveryMode("top", *RUN, "--by=address", "-f", "csv")
        self.assertSameInEveryMode("calls", *RUN)

    def test_a_fail_trace_has_stacks(self):
        edges = self.edges(DATA / "fail/crcsort32.elf", DATA / "fail/crcsort32.gz.pb")
        self.assertEqual(edges["start", "main"], 1)


class CallLogs(ProfileScenario):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.elf = Path(folder.name) / "unwind"
        build = ["g++", "-g", "-finstrument-functions", DATA / "stacks/unwind.cpp", "-o", cls.elf]
        subprocess.run(build, check=True)

    def log(self, words):
        """A log in which "+1" enters the function at 0x1000 and "-1" leaves it, 10 ns apart."""
        lines = [
            f"{word[0]} 0 0x{word[1]}000 0x{word[2:] or 9}004 1 {10 * index}\n"
            for index, word in enumerate(words.split())
        ]
        return self.write("log", "".join(lines))

    def tree(self, words, *options):
        rows = self.json("calls", self.log(words), *options)["calls"]
        return [(row["depth"], row["name"], row["calls"], row["time"]) for row in rows]

    def test_a_recorded_run_with_exceptions_and_longjmp(self):
        log = self.scratch / "log"
        self.tracegloss("record", "-o", log, "--", self.elf)
        probes = ["main;catcher;after_catch", "main;setter;after_jump", "main;compare"]
        self.assertHas(self.stacks(self.elf, log), dict.fromkeys(probes, 5))
        self.assertRegex(
            self.output("calls", self.elf, log), r"jumper  unwind.cpp:\d+  \(unwound\)"
        )

    def test_time_goes_to_the_innermost_call(self):
        rows = self.top(self.log("+1 +2 -2 +2 +3 -3 -2 -1"))
        times = {name: (row["self_time"], row["total_time"]) for name, row in rows.items()}
        self.assertEqual(times, {"0x1000": (30, 70), "0x2000": (30, 40), "0x3000": (10, 10)})
        self.assertIsNone(rows["0x1000"]["self"])

    def test_only_equal_calls_fold(self):
        expected = [
            (0, "0x1000", 1, 110),
            (1, "0x2000", 3, 30),
            (1, "0x2000", 1, 30),
            (2, "0x3000", 1, 10),
        ]
        words = "+1 +2 -2 +2 -2 +2 -2 +2 +3 -3 -2 -1"
        self.assertEqual(self.tree(words), expected)
        self.assertEqual(self.tree(words, "--depth=2")[1:], [(1, "0x2000", 4, 60)])

    def test_calls_made_in_turn_fold(self):
        words = "+1 " + "+2 -2 +2 -2 +3 -3 " * 50 + "+4 -4 -1"
        self.assertEqual([row[2] for row in self.tree(words)], [1, 100, 50, 1])
        self.assertIn("50 times in turn", self.output("calls", self.log(words)))

    def test_a_log_that_starts_in_the_middle(self):
        words = "+3 -3 -2 +4 -4 -1"
        expected = [(0, "0x1000"), (1, "0x2000"), (2, "0x3000"), (1, "0x4000")]
        self.assertEqual([row[:2] for row in self.tree(words)], expected)

    def test_a_log_that_starts_deep_in_a_recursion(self):
        log = self.log("+2 -2 -1 " * 50000)
        self.assertEqual(self.top(log, timeout=20)["0x2000"]["calls"], 50000)

    def test_recursion_through_two_sites_takes_little_memory(self):
        def calls(depth, site):
            inner = calls(depth - 1, 7) + calls(depth - 1, 8) if depth else ""
            return f"+1{site} {inner}-1{site} "

        log = self.log(calls(16, 9))
        self.assertEqual(self.top(log)["0x1000"]["calls"], 2**17 - 1)

        def peak(trace):
            done = self.tracegloss("-f", "%M", TRACEGLOSS, "top", "-qj1", trace, program="time")
            return int(done.stderr)

        large = peak(log)
        self.assertLess(large - peak(self.log(calls(12, 9))), 8000)  # kB; a node per call is 30000
