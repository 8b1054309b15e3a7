"""Bare lists of addresses."""

import json

from support import CORPUS, EXAMPLE, Scenario, needs_corpus

COUNTS = [("0x80000308", 7), ("0x8000037c", 120), ("0x8000011c", 1)]


class Lists(Scenario):
    def events(self, text, *arguments):
        lines = self.output("dump", "-fjsonl", self.write("list", text), *arguments).splitlines()
        return [json.loads(line) for line in lines]

    def samples(self, text, *arguments):
        return [(e["pc"], e["count"]) for e in self.events(text, *arguments) if "count" in e]

    def test_one_column_is_never_guessed(self):
        path = self.write("list", "80000308\n8000030c\n")
        self.assertRefused("could be 'pcs' .* or 'samples' .*--trace-format", "dump", path)
        for name, kind in ("pcs", "instruction"), ("samples", "sample"):
            events = self.events(path.read_text(), "--trace-format", name)
            pairs = [(event["kind"], event["pc"]) for event in events]
            self.assertEqual(pairs, [(kind, "0x80000308"), (kind, "0x8000030c")])
        # Only one of the two can be annotated.
        self.assertIn("8000030c", self.output("annotate", EXAMPLE / "program.elf", path))

    def test_two_columns_that_fit_two_ways(self):
        path = self.write("list", "80000308 10000000\n8000030c 10000010\n")
        self.assertRefused("could be .*'pc-sp'", "info", path)

    def test_pc_sp(self):
        events = self.events("80000308 800ffff0\n8000004c 800fffe0 irq\n")
        self.assertEqual(
            [(e["kind"], e["pc"], e.get("register"), e.get("value"), e["flags"]) for e in events],
            [
                ("instruction", "0x80000308", None, None, None),
                ("register_value", "0x80000308", "sp", "0x800ffff0", None),
                ("trap", None, None, None, "interrupt"),
                ("instruction", "0x8000004c", None, None, None),
                ("register_value", "0x8000004c", "sp", "0x800fffe0", None),
            ],
        )

    def test_counts_as_people_save_them(self):
        for text in (
            "80000308 7\n8000037c 120\n8000011c 1\n",
            "80000308 7\n8000037c 120\n8000011c 1",
            "\ufeff0X80000308\t7\r\n\r\n 0x8000037C\t120 \r\n000000008000011c\t1\r\n",
            '# a run\npc,hits\n80000308,7\n"8000037c";"120"\n,\n8000011c: 1\n',
            "80000308 7 5.47\n00000000`8000037c 120 93,75\n8000011c 1 1%\n",
            "      7 80000308\r\nInfo : halted\r\n    120 8000037c\r\n      1 8000011c",
            "hello\n" * 9 + "PC Histogram size:3\n80000308 7\n8000037c 120\n8000011c 1\n",
        ):
            with self.subTest(text=text):
                self.assertEqual(self.samples(text), COUNTS)
                self.assertSameInEveryMode("dump", "list")

    def test_grouped_digits_are_no_count_and_percentage(self):
        clean = "".join(f"{address} {count}\n" for address, count in COUNTS)
        for line, count in (
            ("80000120 1,234,567", 1234567),
            ('80000120,"1,050,000"', 1050000),
            ('80000120,"1,234.00"', 1234),
        ):
            samples = self.samples(f"{clean}{line}\n", "--strict")
            self.assertEqual(samples, [*COUNTS, ("0x80000120", count)])
        self.assertEqual(self.samples(f"{clean}80000120,9,6.57\n"), [*COUNTS, ("0x80000120", 9)])

    def test_a_cut_invents_no_address(self):
        text = "".join(f"{count} {address}\n" for address, count in COUNTS)
        for length in range(text.index("\n") + 1, len(text)):
            samples = self.samples(text[:length], "--trace-format=count-addr")
            self.assertEqual(samples, COUNTS[: len(samples)])

    def test_other_files_are_no_lists(self):
        for text in (
            "".join(f"{n}\n" for n in range(20000)),
            "".join(f"{n} {n * n}\n" for n in range(500)),
            "".join(f"{0x4A0 + n:X}\t{0x4C0 + n:X}\n" for n in range(100)),
            "0x0804a300 0x00000040\n0x0804a400 0x00000400\n",
            "".join(f"{0x20000000 + 64 * n:#x} 0x40\n" for n in range(100)),
            "add\nbad\nface\ndecade\n",
            "the fault was at\n0x80000308\nin the second run\n",
            "da39a3ee5e6b4b0d3255bfef95601890afd80709\n" * 20,
        ):
            self.assertRefused("not a trace", "info", self.write("other", text))

    def test_a_real_trace_wins_over_what_its_program_printed(self):
        text = "8000037c 120\n" * 50 + "core   0: 3 0x80000308 (0xfe010113) x2  0x1001ffd0\n"
        info = json.loads(self.output("info", "-fjson", self.write("log", text)))
        self.assertEqual((info["format"], info["skipped_lines"]), ("spike", 50))

    @needs_corpus
    def test_corpus(self):
        for name, instructions, traps in ("O2", 128437, 292), ("Os", 158815, 361):
            path = CORPUS / "call-stacks" / f"{name}.pcsp.zst"
            info = json.loads(self.output("info", "-fjson", path))
            self.assertEqual(
                (info["format"], info["instructions"], info["traps"]),
                ("pc-sp", instructions, traps),
            )
