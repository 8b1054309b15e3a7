"""The report and the flame graph's SVG in Firefox."""

import unittest

from exports import ExportScenario
from firefox import FIREFOX, Firefox
from jitlog_writer import sample
from support import DATA, plain_build_only
from test_report import ReportScenario, number

DEMO = DATA / "mem/demo-rv32.elf", DATA / "mem/demo-rv32.commits.log.zst"
IS_PAINTED = "it.getContext('2d').getImageData(0, 0, it.width, it.height).data.some(Boolean)"


@unittest.skipUnless(FIREFOX, "firefox is not on PATH")
@plain_build_only
class InFirefox(ReportScenario, ExportScenario):
    @classmethod
    def setUpClass(cls):
        cls.page = Firefox()
        cls.addClassCleanup(cls.page.close)

    def assertEachViewIsDrawn(self, count):
        titles = self.page.each("nav a")
        self.assertEqual(len(titles), count)
        headings = set()
        for title in titles:
            self.page.click("nav a", title)
            headings.add(tuple(self.page.each("main h2")))
            self.assertNotRegex(self.page.each("main")[0], r"undefined|NaN|\[object")
        self.assertEqual(len(headings), count)

    def test_a_trace(self):
        page = self.page
        page.open(self.report(*DEMO, "--base", DEMO[1]))
        self.assertEachViewIsDrawn(8)
        page.click("nav a", "Timeline")
        self.assertEqual(set(page.each("canvas", IS_PAINTED)), {True})
        page.click("nav a", "Functions")
        self.assertEqual(
            {row[0]: number(row[1]) for row in page.rows("main")}, self.column("self", *DEMO)
        )
        page.click("nav a", "Source")
        page.press("/", *"algo.c:66", "Enter")
        self.assertEqual(page.each(".line.current", "it.dataset.line"), ["66"])
        page.click(".line.current td a", "crc_byte")
        self.assertEqual(page.each(".card h2"), ["crc_byte"])
        page.evaluate(
            "new Promise(done => { onhashchange = () => setTimeout(done); history.back() })"
        )
        self.assertEqual(page.each(".line[open]", "it.dataset.line"), ["66"])

    def test_a_jit_log(self):
        self.page.open(self.report(self.write("a.jitlog", bytes(sample()))))
        self.assertEachViewIsDrawn(5)

    def test_the_picture(self):
        self.page.open(self.export("a.svg", *DEMO))
        self.page.press("/", *"fib")
        share = self.top(*DEMO)["fib"]["total"] / self.json("top", *DEMO)["total"]
        self.assertEqual(self.page.each("#status"), [f"Matched: {share:.1%}"])
