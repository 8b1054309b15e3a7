"""compat annotate.py, against what the original script wrote."""

import hashlib
import os
import shutil

from support import CORPUS, DATA, EXAMPLE, TRACEGLOSS, Scenario, needs_corpus, read

FORMS = {
    "default.s": [],
    "diff": ["--diff"],
    "keep-time.s": ["--keep-time"],
    "s900-e199.s": ["-s", "900", "-e", "199"],
    "s70000-e2999.s": ["-s", "70000", "-e", "2999"],
    "e39.s": ["-e", "39"],
}


class AnnotatePy(Scenario):
    def annotate(self, *options, folder=EXAMPLE, elf="program.elf", trace="trace.txt"):
        result = self.scratch / "result"
        self.tracegloss("compat", "annotate.py", elf, trace, "-o", result, *options, cwd=folder)
        return result.read_bytes()

    def test_the_format_option_of_2026(self):
        self.assertEqual(self.annotate("--format", "snitch"), self.annotate())
        lines = "  5470ns  266 M 0000000080000000 0 00100413 li s0, 1\nException @ at 123, PC: 4\n"
        text = self.annotate("-f", "cva6", trace=self.write("cva6.log", lines)).decode()
        self.assertIn("_start", text)
        self.assertNotIn("??", text)

    def test_example(self):
        for form in ["default.s", "diff", "keep-time.s", "s900-e199.s"]:
            with self.subTest(form):
                expected = read(DATA / f"snitch/annotate.py.{form}")
                self.assertSameLines(self.annotate("-q", *FORMS[form]), expected)

    @needs_corpus
    def test_corpus(self):
        compared = 0
        for case in [CORPUS / "snitch/small", CORPUS / "snitch/medium"]:
            for compiler in ["gcc", "clang"]:
                trace = self.write("trace.txt", read(case / f"{compiler}.txt"))
                files = {"folder": case, "elf": f"{compiler}.elf", "trace": trace}
                for form, options in FORMS.items():
                    for path in case.glob(f"expected/{compiler}.{form}*"):
                        if path.suffix not in (".stdout", ".stderr"):
                            self.assertSameLines(self.annotate(*options, **files), read(path))
                            compared += 1
        self.assertEqual(compared, 16)
        # Of medium/clang with --keep-time there is only the hash.
        digest = hashlib.sha256(self.annotate("--keep-time", **files)).hexdigest()
        self.assertRegex((case / "SHA256SUMS").read_text(), digest + r" .*clang\.keep-time\.s")

    @needs_corpus
    def test_banshee(self):
        files = {"folder": CORPUS / "snitch/small", "elf": "gcc.elf"}
        annotated = self.annotate("-e", "99", trace="../variants/banshee.txt", **files)
        self.assertEqual(annotated, read(CORPUS / "snitch/variants/banshee.e99.s"))

    def test_spellings_of_options(self):
        window = read(DATA / "snitch/annotate.py.s900-e199.s")
        lines = (EXAMPLE / "trace.txt").read_text().count("\n")
        for options in [
            ["-s900", "-e=199", "--addr2line", "/no/such/tool"],
            ["--st=900", "--e", "199", "--a=x", "--q"],
            ["-s", 900 - lines, "-e", 199],
            ["-s", 900, "-e", 1099 - lines],
        ]:
            self.assertEqual(self.annotate(*options), window, options)
        self.assertEqual(self.annotate("-qd"), read(DATA / "snitch/annotate.py.diff"))
        self.assertEqual(self.annotate("--k", "-s"), read(DATA / "snitch/annotate.py.keep-time.s"))

    def test_empty_window(self):
        self.assertEqual(
            self.annotate("-d", "-s99999"), b"--- trace\n+++ source\n@@ -1,0 +1,0 @@\n"
        )

    def test_link_default_output_and_stale_source(self):
        folder = shutil.copytree(EXAMPLE, self.scratch / "example")
        for path in folder.rglob("*"):
            os.utime(path, (0, 2000 if path.name in ("trace.txt", "num.c") else 1000))
        link = self.scratch / "annotate.py"
        link.symlink_to(TRACEGLOSS)
        printed = self.output("-q", "program.elf", "trace.txt", program=link, cwd=folder)
        self.assertEqual(
            printed, "Warning: ./src/num.c has been edited since the trace was generated\n"
        )
        self.assertEqual(read(folder / "annotated.s"), read(DATA / "snitch/annotate.py.default.s"))

    def test_missing_elf_is_no_error(self):
        annotated = self.annotate(elf="missing.elf")
        self.assertEqual([n for n in annotated.split(b"\n") if n[:2] == b"#;"], [b"#; ?? (??:0)"])

    def test_missing_trace_keeps_the_old_output(self):
        old = self.write("annotated.s", "old")
        self.assertRefused(
            "no.txt: No such", "compat", "annotate.py", EXAMPLE / "program.elf", "no.txt"
        )
        self.assertEqual(old.read_text(), "old")

    def test_usage_errors(self):
        for arguments in [["a"], ["a", "b", "--nope"], ["a", "b", "-s", "x"], ["a", "b", "-o"]]:
            self.assertRefused("tracegloss: ", "compat", "annotate.py", *arguments)
