"""Timelines: the schedule, and what Perfetto and speedscope demand."""

import base64
from collections import Counter

from browser import Browser
from exports import ExportScenario
from firmware_steps import steps
from support import ROOT, TRACEGLOSS, plain_build_only

DEMO = ROOT / "examples/demo/demo.elf", ROOT / "examples/demo/spike.log.zst"


class Schedule(ExportScenario):
    def test_lanes_share_the_run_out(self):
        run = steps("cortex-m")[:2]
        lanes = [s for s in self.timeline(*run) if s.track.startswith("[")]
        lanes.sort(key=lambda s: s.start)
        self.assertEqual([s.start for s in lanes], [0, *(s.end for s in lanes[:-1])])
        turns, lengths = Counter(), Counter()
        for each in lanes:
            name = " ".join(each.track.split()[:2])
            turns[name] += 1
            lengths[name] += each.end - each.start
        rows = self.top(*run)
        for task in "sensor", "control", "logger", "idle":
            self.assertEqual(lengths[f"[task] {task}"], rows[task]["total"], task)
        for handler in "SysTick_Handler", "PendSV_Handler":
            self.assertEqual(lengths[f"[trap] {handler}"], rows[handler]["total"], handler)
        self.assertEqual(turns["[trap] SysTick_Handler"], 12)

    def test_one_task_has_no_schedule(self):
        self.assertEqual({s.track for s in self.chrome(*DEMO)}, {"hart 0"})


class Viewers(ExportScenario):
    def test_no_deeper_than_perfetto_goes(self):
        log = self.write("log", "+ 0 0x1000 0x9004\n" * 600 + "- 0 0x1000 0x9004\n" * 600)
        self.assertIn("more than 512 deep", self.messages("export", log, "-o", "a.json"))
        self.assertEqual(max(len(s.stack) for s in self.timeline(log)), 512)
        self.assertEqual(max(len(s.stack) for s in self.chrome(log, "--depth=700")), 600)

    @plain_build_only
    def test_speedscope_shows_the_figures_of_top(self):
        folder = TRACEGLOSS.parent / "npm"
        page = folder / "node_modules/speedscope/dist/release/index.html"
        if not page.exists():
            self.tool("npm", "install", "--ignore-scripts", "--prefix", folder, "speedscope@1.25.0")
        data = base64.b64encode(self.export("a.json", *DEMO).read_bytes()).decode()
        script = self.write("a.js", f"speedscope.loadFileFromBase64('a.json', '{data}')")
        browser = Browser()
        self.addCleanup(browser.close)
        browser.open(page, f"localProfilePath={script}&view=sandwich")
        browser.evaluate("""new Promise(done => setInterval(
            () => document.querySelectorAll("tr").length > 9 && done(), 50))""")
        shown = {
            cells[2].strip(): [cell.split()[0] for cell in cells[:2]]
            for cells in browser.each("tr", "[...it.cells].map(cell => cell.textContent)")
        }
        rows = self.top(*DEMO, "--nest-traps")
        for name in "less_than", "sort", "fib", "filter":
            expected = [rows[name][key] / 1000 for key in ("total", "self")]
            for text, figure in zip(shown[name], expected):
                self.assertAlmostEqual(float(text.removesuffix("µs")), figure, delta=0.0051)
        self.assertEqual([each for each in browser.complaints if each.get("type") == "warning"], [])
