"""Lists of addresses as probes and spreadsheets save them."""

import json

from support import Scenario

COUNTS = [("0x800003ec", 1200), ("0x80000308", 25000), ("0x80000310", 4)]
PCS = ["0x800003ec", "0x800003ec", "0x80000a10", "0x800003ec", "0x80000210"]


def table(top, row, counts=("1200", "25000", "4")):
    return top + "".join(row.format(pc, count) + "\n" for (pc, _), count in zip(COUNTS, counts))


class Tables(Scenario):
    def samples(self, text, *arguments):
        path = self.write("list", text)
        lines = self.output("dump", "--strict", "-fjsonl", path, *arguments).splitlines()
        return [(event["pc"], event["count"]) for event in map(json.loads, lines)]

    def test_counts(self):
        for text in (
            table("Address,Count\n", "{},{}"),
            table("Hits;PC\n", "{1};{0}"),
            table("Profile of run 3\n\n,,\nFunction,Address,Hit count,%\n", '"f(a, b)",{},{},1.5'),
            table("Index\tPC\tSamples\n", "7\t{}\t{}") + "Total\t\t26204\n",
            table("PC   Count\n", "{}  {}", ("1 200", "25 000", "4")),
            table("Address,Count\n", "{},{}", ('"1,200"', '"25,000"', "4")),
            table("Address,Count\n", "{},{}", ("1,200", "25,000", "4")),
            table("Address;Count\n", "{};{}", ("1.200", "25.000", "4")),
            table("Address;Count\n", "{};{}", ("1\u00a0200", "25'000", "4,00")),
            table("Address,Count\n", "{},{}", ("1200.000", "25000.000", "4.000")),
            table("Address,Count\n", "{},{}", ("1.2E+03", "25000.0", "4")),
            table("", "{} {}", ("0x4b0", "0x61a8", "0x4")),
            table("", "{};{}", ("1.200", "25.000", "4")),
        ):
            with self.subTest(text=text):
                self.assertEqual(self.samples(text), COUNTS)
        self.assertSameInEveryMode("dump", "list")

    def test_a_time_or_an_index_is_no_count(self):
        for top, row in (
            ("", "{n}000,{pc}"),
            ("", "{pc} {n}000"),
            ("", "0.00{n};{pc}"),
            ("Index,PC\n", "{n},{pc}"),
            ("Sample,PC\n", "{n},{pc}"),
            ("Time [s] PC\n", "0.00{n} {pc}"),
            ("Timestamp,Core,PC\n", "2025-03-01 12:00:0{n},0,{pc}"),
        ):
            text = top + "".join(row.format(n=n, pc=pc) + "\n" for n, pc in enumerate(PCS, 1))
            with self.subTest(text=text):
                self.assertEqual(self.samples(text), [(pc, 1) for pc in PCS])

    def test_asks_where_nothing_tells(self):
        for text, count in (
            (table("Address,Foo\n", "{},{}"), "foo"),
            (table("Address,Hits,Count\n", "{},9,{}"), "Count"),
            (table("", "{},{},17,f"), "2"),
        ):
            with self.subTest(text=text):
                self.assertRefused("--trace-option address=1", "dump", self.write("list", text))
                self.assertEqual(self.samples(text, f"--trace-option=count={count}"), COUNTS)
        self.assertRefused("no column '9'", "dump", "list", "--trace-option=address=9")
        rising = self.write("list", table("", "{},{}", ("10", "20", "30")))
        self.assertRefused("rises like a time", "dump", rising)
        samples = self.samples(rising.read_text(), "--trace-format=addr-count")
        self.assertEqual([count for _, count in samples], [10, 20, 30])

    def test_a_row_that_cannot_be_read_is_named(self):
        path = self.write("list", table("Address,Count\n", "{},{}", ("1200", "2.5", "4")))
        self.assertRefused("list:3: this line is not", "dump", "--strict", path)
