"""Finding one's way: --help, suggestions for mistyped words, and what the shells are offered."""

import re

from support import EXAMPLE, Scenario

ELF, TRACE = EXAMPLE / "program.elf", EXAMPLE / "trace.txt"
TWO_SCREENS = 60


class Help(Scenario):
    def test_each_help_is_short_and_has_an_example(self):
        overview = self.output("--help")
        commands = re.findall(r"^  (\S+)", overview.split("Commands:\n")[1].split("\n\n")[0], re.M)
        self.assertLessEqual({"annotate", "record", "compat"}, set(commands))
        helps = {command: self.output(command, "--help") for command in commands}
        for command, text in {"": overview, **helps}.items():
            with self.subTest(command):
                lines = text.splitlines()
                self.assertLessEqual(len(lines), TWO_SCREENS)
                self.assertEqual([line for line in lines if len(line) > 100], [])
                prose = [line for line in lines if not line.startswith(" ")]
                self.assertEqual([line for line in prose if len(line) > 80], [])
                self.assertRegex(text, rf"(?m)^  tracegloss {command}")
        self.assertEqual(self.output("help", "top"), helps["top"])

    def test_suggestions(self):
        for words, meant in [
            ("anotate", "annotate"),
            ("tpo", "top"),
            ("sym", "symbolize"),
            ("version", "--version"),
            ("addr2line", "compat addr2line"),
            ("compat dump_trace.py", "dump-trace.py"),
            ("top --inlnie", "--inline"),
            ("top --trace_format=spike", "--trace-format"),
            ("top -f cvs", "csv"),
            ("top --by lines", "line"),
            ("top --trace-format snich", "snitch"),
            ("top --from mian", "main"),
            ("top --to return:FIB", "fib"),
            ("top --inside fibb", "fib"),
        ]:
            with self.subTest(words):
                self.assertRefused(f"did you mean '{meant}'\\?", *words.split(), ELF, TRACE)

    def test_suggests_an_inlined_function(self):
        self.assertRefused(
            "did you mean 'check_vectors'", "top", "--inside=check_vektors", ELF, TRACE
        )

    def test_other_slips(self):
        self.assertRefused(
            "'--r' begins several options, such as --rows and --repeat", "top", "--r"
        )
        self.assertRefused("is written 0x80000308", "top", "--from=80000308", ELF, TRACE)

    def test_no_suggestion_from_afar(self):
        for words in ["frobnicate", "_manual", "top --debug-portabel", "top --from " + "x" * 300]:
            with self.subTest(words):
                self.assertNotIn("mean", self.messages(*words.split(), ELF, TRACE, status=2))


class Completion(Scenario):
    def offers(self, *words):
        return [line.split(":")[0] for line in self.output("__complete", "--", *words).splitlines()]

    def test_options_are_those_of_the_help(self):
        listed = re.findall(r"^  (?:-\w, |    )(--[\w-]+)", self.output("diff", "--help"), re.M)
        self.assertIn("--base-elf", listed)
        self.assertEqual(self.offers("diff", "a.log", "-"), listed)

    def test_values(self):
        self.assertEqual(self.offers("top", "--color", ""), ["auto", "always", "never"])
        self.assertIn("mnemonic", self.offers("top", "--by", ""))
        self.assertIn("spike", self.offers("info", "--trace-format", ""))
        self.assertIn("cyg-resolve.pl", self.offers("compat", ""))
        self.assertEqual(self.offers("top", "-j", ""), [])

    def test_files(self):
        for words in ["top ", "top -o ", "top -o -f ", "top -- -", "record ls -", "nothing -"]:
            with self.subTest(words):
                self.assertEqual(self.output("__complete", "--", *words.split(" "), status=1), "")
