"""export -f vcd, as GTKWave's converters read it."""

import re
import subprocess

from firmware import FIRMWARE, FirmwareScenario
from profiles import ProfileScenario
from support import ROOT, read
from test_waves import step, vcd

DEMO = ROOT / "examples/demo"


class Export(ProfileScenario, FirmwareScenario):
    def signals(self, *arguments):
        """The timescale, and each signal's changes, after a trip through an FST file."""
        self.tracegloss("export", *arguments, "-o", "out.vcd")
        run = {"cwd": self.scratch, "check": True, "capture_output": True, "text": True}
        self.assertEqual(subprocess.run(["vcd2fst", "out.vcd", "out.fst"], **run).stderr, "")
        head, _, body = subprocess.run(["fst2vcd", "out.fst"], **run).stdout.partition(
            "$enddefinitions"
        )
        changes, scope = {}, None
        for line in map(str.split, head.splitlines()):
            scope = line[2] if line[:1] == ["$scope"] else scope
            if line[:1] == ["$var"]:
                changes[f"{scope}.{line[4]}"] = changes[line[3]] = []
        for line in body.splitlines():
            if line.startswith("#"):
                time = int(line[1:])
            elif line.startswith("s"):
                value, code = line[1:].split(" ")
                changes[code].append((time, value))
        return re.search(r"\$timescale\s+(\S+)", head)[1], changes

    def test_it_has_the_times_of_the_waveform(self):
        run = re.findall(r": 3 0x(8\w+) ", read(DEMO / "spike.log.zst").decode())[:6000]
        cycles = [cycle for pc in run for cycle in ({}, step(int(pc, 16), "x"))]
        text = vcd(cycles).replace("1ns", "100 ps")
        subprocess.run(
            ["vcd2fst", self.write("run.vcd", text), self.scratch / "run.fst"],
            check=True,
            capture_output=True,
        )
        tool = ["llvm-addr2line", "-s", "-e", DEMO / "demo.elf"]
        addresses = "".join(f"0x{pc}\n" for pc in run)
        lines = subprocess.run(tool, input=addresses, check=True, capture_output=True, text=True)
        lines = [line.split()[0] for line in lines.stdout.splitlines()]
        lines = ["-" if line.endswith(":0") else line for line in lines]
        expected = [
            (20 * (n + 1), line) for n, line in enumerate(lines) if n == 0 or line != lines[n - 1]
        ]
        self.assertGreater(len(expected), 1000)
        for trace in "run.vcd", "run.fst":
            scale, changes = self.signals(DEMO / "demo.elf", trace)
            self.assertEqual((scale, changes["hart0.line"]), ("100ps", expected))
            self.assertIn((20 * (run.index("80000260") + 1), "main"), changes["hart0.function"])

    def test_harts_that_are_logged_in_turns_are_merged(self):
        names = "main", "fill"
        starts = [
            re.search(
                rf"(\w+) [tT] {name}\n",
                subprocess.check_output(["nm", DEMO / "demo.elf"], text=True),
            )[1]
            for name in names
        ]
        text = "# tracegloss pattern={hart:d} {time:d} us {pc}\n" + "".join(
            f"{hart} {10 * n + hart} us {starts[n % 2]}\n" for hart in (3, 1, 2) for n in range(700)
        )
        scale, changes = self.signals(DEMO / "demo.elf", self.write("run.log", text))
        self.assertEqual(scale, "1us")
        for hart in 1, 2, 3:
            self.assertEqual(
                changes[f"hart{hart}.function"], [(10 * n + hart, names[n % 2]) for n in range(700)]
            )

    def test_without_a_clock_it_counts_instructions_in_the_region(self):
        run = DEMO / "demo.elf", DEMO / "spike.log.zst", "--inside", "check_limit"
        steps = [
            int(row["index"]) for row in self.table("dump", *run) if row["kind"] == "instruction"
        ]
        _, changes = self.signals(*run)
        self.assertEqual(
            changes["hart0.function"], [(steps[0], "check_limit"), (steps[-1] + 1, "-")]
        )

    def test_a_second_run_follows_the_first(self):
        run = b"".join(read(DEMO / "spike.log.zst").splitlines(True)[:200])
        _, once = self.signals(DEMO / "demo.elf", self.write("once.log", run))
        _, twice = self.signals(DEMO / "demo.elf", self.write("twice.log", run * 2))
        names = [name for _, name in once["hart0.function"] if name != "-"]
        self.assertEqual([name for _, name in twice["hart0.function"] if name != "-"], names * 2)

    def test_a_function_runs_in_its_own_task(self):
        elf = FIRMWARE / "cortex-m.elf"
        _, changes = self.signals(elf, self.record("cortex-m", elf))
        tasks = "sensor", "control", "logger", "idle"
        self.assertEqual({name for _, name in changes["hart0.task"]}, {"reset", *tasks})
        for time, function in changes["hart0.function"]:
            if function in tasks:
                self.assertEqual(max(c for c in changes["hart0.task"] if c[0] <= time)[1], function)

    def test_names_stay_one_word(self):
        elf = (DEMO / "demo.elf").read_bytes().replace(b"check_limit\0", b"a $end\\b\nc.\0")
        _, changes = self.signals(self.write("odd.elf", elf), DEMO / "spike.log.zst")
        self.assertIn(r"a\040$end\\b\nc.", [name for _, name in changes["hart0.function"]])
