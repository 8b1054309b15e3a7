"""The reader of -finstrument-functions logs."""

import json

from cyg_support import INSTRUMENTED, addresses, build
from support import CORPUS, Scenario, needs_corpus

F, SITE = "0x401136", "0x4011a0"
SECOND = 1_700_000_000


class Reader(Scenario):
    def events(self, *files, **options):
        lines = self.output("dump", "-f", "jsonl", *files, **options).splitlines()
        return [
            (event["kind"], event["pc"], event.get("address"), event["hart"], event["time"])
            for event in map(json.loads, lines)
            if event["kind"] in ("entry", "exit")
        ]

    def parse(self, text):
        return self.events(self.write("log", text))

    def test_layouts(self):
        hook = "__cyg_profile_func_"
        layouts = [
            ("+ 0 {f} {s}", "- 1 {f} {s}", SITE, 0, None),
            ("+ -3 {f} {s} 77", "- -2 {f} {s} 77", SITE, 77, None),
            ("+ 0 {f} {s} 77 12", "- 1 {f} {s} 77 12", SITE, 77, 12),
            ("+ 0 {f} {s} 2.5", "- 1 {f} {s} 2.5", SITE, 0, 2_500_000_000),
            ("+ 0 {f} (nil)", "- 1 {f} (nil)", "0x0", 0, None),
            ("e {f} {s}", "x {f} {s}", SITE, 0, None),
            ("e 9 {f} {s}", "x 9 {f} {s}", SITE, 9, None),
            ("e {f} {s} {t}", "x {f} {s} {t}", SITE, 0, SECOND * 10**9),
            ("e {f} {s} 4321", "x {f} {s} 4321", SITE, 0, 4321),
            ("e {f} {s} {t}.000000021", "x {f} {s} {t}.000000021", SITE, 0, SECOND * 10**9 + 21),
            ("e {f} {s} 3 250", "x {f} {s} 3 250", SITE, 0, 3_000_250_000),
            ("e {f} {s} 3 25000000", "x {f} {s} 3 25000000", SITE, 0, 3_025_000_000),
            ("enter {f}", "exit {f}\nEXIT 12", None, 0, None),
            ("entering {f}", "leaving {f}", None, 0, None),
            ("E{f}", "X{f}", None, 0, None),
            (
                hook + "enter: func = {f}, called by = {s}",
                "output" + hook + "exit: func = {f}, called by = {s}",
                *(SITE, 0, None),
            ),
        ]
        for entry, leave, *fields in layouts:
            with self.subTest(entry):
                text = f"{entry}\n{leave}\n".format(f=F, s=SITE, t=SECOND)
                self.assertEqual(self.parse(text), [("entry", F, *fields), ("exit", F, *fields)])
                self.assertEqual(self.messages("info", "--strict", "log"), "")

    def test_as_people_save_it(self):
        clean = f"+ 0 {F} {SITE} 5 10\n- 1 {F} {SITE} 5 20\n"
        variants = [
            clean.replace("\n", "\r\n"),
            clean.replace("\n", " \n\n"),
            clean.replace(" ", "\t"),
            clean.replace(" ", "  ").replace("0x", "0x0000"),
            clean.upper(),
            "\ufeff" + clean,
            "Starting - 3 left\n" + clean.replace("- 1", "50% - 1"),
            clean.replace("\n", "", 1),
        ]
        expected = [("entry", F, SITE, 5, 10), ("exit", F, SITE, 5, 20)]
        for text in variants:
            self.assertEqual(self.parse(text), expected, text)
        self.assertSameInEveryMode("dump", self.write("all", "".join(variants)))

    def test_prose_is_no_event(self):
        prose = "exit 0x1 was the status\nenter the value\nx 0x10 y 0x20\n+ 1 2 3\n"
        self.assertEqual(self.parse(f"{prose}e {F}\n"), [("entry", F, None, 0, None)])
        self.assertIn(
            "log:1: this line is not in the format 'cyg' (4", self.messages("info", "log")
        )

    def test_a_cut_invents_nothing(self):
        for line in (f"+ 1 {F} {SITE}", f"- 1 {F} {SITE} 55 1234", f"exit {F}"):
            whole = self.parse(f"{line}\n")
            for length in range(len(line) - 7, len(line) + 1):
                self.assertEqual(self.parse(f"{line}\n{line[:length]}"), whole)
        self.assertIn("may be cut short", self.messages("info", "log"))

    def test_a_last_exit_needs_no_line_end(self):
        self.assertEqual(self.parse(f"+ 0 {F} {SITE}\n- 1 {F} {SITE}")[1][:2], ("exit", F))

    def test_a_later_version_is_refused(self):
        log = self.write("log", f"# tracegloss call log 3\n+ 0 {F} {SITE}\n")
        self.assertRefused("version 3.*newer", "info", log)

    def test_etrace_reference_places_the_program(self):
        program = build("acts.c", *INSTRUMENTED)
        main, leaf = (addresses(program)[name] + 0x7000_0000 for name in ("main", "leaf"))
        log = self.write("log", f"REFERENCE: main {main:#x}\nenter {leaf:#x}\n")
        done = self.tracegloss("dump", program, log)
        self.assertIn(b"leaf", done.stdout)
        self.assertEqual(done.stderr, b"")

    @needs_corpus
    def test_every_layout_of_one_run_has_the_same_calls(self):
        def calls(name):
            return [event[:2] for event in self.events(CORPUS / "cyg" / f"{name}.log")]

        for name in ("other-ex", "other-exns", "other-etrace"):
            self.assertEqual(calls(name), calls("basic"))
