"""Finding the load bias, and telling whether an ELF file fits a trace."""

import platform
import re
import shutil
import subprocess

from cyg_support import INSTRUMENTED, addresses, build
from support import CORPUS, Scenario, corpus_traces, needs_corpus

DEMO = CORPUS / "programs" / "demo"


def without_remarks(log):
    return re.sub(r"(?m)^#.*\n", "", log)


class Traced(Scenario):
    def record(self, program, *arguments):
        return self.output("record", "-o", "/dev/stdout", program, *arguments)

    def lackey(self, program):
        """The PCs of a real run, and the bias that valgrind gives for each file."""
        command = ["valgrind", "-v", "-v", "--tool=lackey", "--trace-mem=yes", program, "weak", "3"]
        log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
        loads = re.findall(r"Reading syms from (.*)\n.*svma (\w+), avma (\w+)", log)
        biases = {path: int(loaded, 16) - int(linked, 16) for path, linked, loaded in loads}
        return re.findall(r"(?m)^I +(\w+),", log), biases

    def inferred(self, *arguments, **options):
        messages = self.messages("info", *arguments, **options)
        found = re.findall(r"note: (.*): load bias (\w+), inferred", messages)
        self.assertEqual(len(found), messages.count("\n"), messages)
        return {path: int(bias, 16) for path, bias in found}


class Bias(Traced):
    def setUp(self):
        super().setUp()
        self.program = build("acts.c", *INSTRUMENTED)

    def test_from_function_entries_in_a_file_or_a_pipe(self):
        for count in (0, 5000):
            log = self.record(self.program, "weak", count)
            expected = {str(self.program): int(re.search(r"# image (\w+)", log)[1], 16)}
            bare = without_remarks(log).encode()
            self.assertEqual(self.inferred(self.program, self.write("log", bare)), expected)
            self.assertEqual(self.inferred(self.program, "-", input=bare), expected)
        self.assertSameInEveryMode("info", self.program, "log")

    def test_from_one_entry(self):
        log = self.write("log", f"enter {addresses(self.program)['main'] + 0x7000:#x}\n")
        self.assertEqual(self.inferred(self.program, log), {str(self.program): 0x7000})

    def test_from_image_lines_even_for_a_renamed_copy(self):
        log = self.write("log", self.record(self.program, "weak"))
        self.assertEqual(self.inferred(self.program, log), {})
        for program in (self.program, shutil.copy(self.program, self.scratch / "renamed")):
            self.assertIn("weakling", self.output("dump", program, log))

    def test_a_given_bias_is_kept(self):
        log = self.write("log", self.record(self.program, "weak"))
        self.assertNotIn("weakling", self.output("dump", f"{self.program}@0x1000", log, "--force"))

    def test_a_pipe_is_searched_only_so_far(self):
        late = without_remarks(self.record(self.program, "weak", 20))
        log = ("+ 0 0x10 0x20" + " " * 1000 + "\n") * 17000 + late
        self.assertTrue(self.inferred(self.program, self.write("log", log)))
        messages = self.messages("info", self.program, "-", input=log.encode())
        self.assertIn("could not be found in the first 16 MB of standard input", messages)

    def test_another_build_gets_no_bias(self):
        other = build("acts.c", *INSTRUMENTED, "-O1")
        log = self.write("log", without_remarks(self.record(other, "jump")))
        self.assertRegex(self.messages("info", self.program, log), "could not be found.*@0xBIAS")

    def test_from_instructions_and_samples_with_libraries(self):
        pcs, biases = self.lackey(self.program)
        wanted = {path: biases[path] for path in biases if re.search(r"/acts$|/libc\.so", path)}
        self.assertEqual(len(wanted), 2)
        trace = self.write("trace", "\n".join(pcs) + "\n")
        self.assertEqual(self.inferred("--trace-format=pcs", *wanted, trace), wanted)
        if platform.machine() == "x86_64":
            samples = self.write("samples", "\n".join(sorted(set(pcs))[::3]) + "\n")
            self.assertEqual(self.inferred("--trace-format=samples", *wanted, samples), wanted)
        subprocess.run(["strip", "-o", self.scratch / "bare", self.program], check=True)
        self.assertEqual(
            self.inferred("--trace-format=pcs", "bare", trace), {"bare": biases[str(self.program)]}
        )

    @needs_corpus
    def test_corpus(self):
        for program, trace, bias in [
            (CORPUS / "cyg/calls-pie.elf", "cyg/pie.log", 0x56397C8A3000),
            (DEMO / "demo-x86_64-pie.elf", "lackey/demo-x86_64-pie.lackey.log.zst", 0x108000),
        ]:
            self.assertEqual(self.inferred(program, CORPUS / trace), {str(program): bias})


class Fit(Traced):
    def setUp(self):
        super().setUp()
        self.program = build("acts.c", *INSTRUMENTED, "-no-pie")
        self.other = build("acts.c", *INSTRUMENTED, "-no-pie", "-O1")

    def test_function_entries(self):
        log = self.write("log", self.record(self.program, "jump"))
        self.assertEqual(self.messages("dump", self.program, log), "")
        self.assertRefused("does not fit.*another build", "dump", self.other, log)

    def test_control_flow_among_libraries(self):
        trace = self.write("trace", "\n".join(self.lackey(self.program)[0]) + "\n")
        self.assertEqual(self.messages("info", "--trace-format=pcs", self.program, trace), "")
        words = ["info", "--trace-format=pcs", self.other, trace]
        self.assertRegex(self.messages(*words), "does not fit.*another build")
        self.assertEqual(self.messages(*words, "--debug-block-size=97"), self.messages(*words))

    def test_addresses_elsewhere(self):
        leaf = addresses(self.program)["leaf"]
        for inside, expected in [(0, ": no address"), (1, ": nearly no address"), (20, "^$")]:
            log = self.write("log", "enter 0x10\n" * 2000 + f"enter {leaf:#x}\n" * inside)
            self.assertRegex(self.messages("info", self.program, log), expected)

    def test_a_late_start_is_no_misfit(self):
        leaf = addresses(self.program)["leaf"]
        log = self.write("log", "enter 0x10\n" * 200_000 + f"enter {leaf:#x}\n" * 10)
        self.assertEqual(self.messages("info", self.program, log), "")

    @needs_corpus
    def test_another_build_at_the_same_addresses(self):
        small = CORPUS / "snitch" / "small"
        for program, trace, expected in [
            (small / "clang.elf", small / "gcc.txt", "did not do"),
            (DEMO / "demo-rv64.elf", CORPUS / "ibex/demo-rv32.ibex-2026.log.zst", "another opcode"),
        ]:
            self.assertIn(expected, self.messages("info", program, trace))

    @needs_corpus
    def test_no_false_alarm(self):
        pairs = [
            (program, trace)
            for program in CORPUS.glob("programs/*/*.elf")
            for trace in corpus_traces(f"{program.stem}.*")
        ]
        pairs += [
            (program, trace)
            for program in [*CORPUS.glob("snitch/*/*.elf"), *CORPUS.glob("call-stacks/*.elf")]
            for kind in ("txt", "dasm", "qemu")
            for trace in program.parent.glob(f"{program.stem}.{kind}*")
        ]
        self.assertGreater(len(pairs), 40)
        for program, trace in pairs:
            self.assertNotIn("does not fit", self.messages("info", program, trace))
