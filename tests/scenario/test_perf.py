"""The text of perf script."""

import csv
import hashlib
import json
import platform
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import CORPUS, ROOT, Scenario, needs_corpus, read

# Each instruction has a label, by which the tests name it. Code begins 0x1000 into the file.
PROGRAM = """
    .globl _start
    .type _start, @function; .type work, @function; .type leaf, @function
_start:
s0: nop
s1: call work
s2: call *%rax
s3: syscall
s4: nop
s5: syscall
    .size _start, .-_start
work:
w0: mov $2, %ecx
w1: call leaf
w2: dec %ecx
w3: jnz w1
w4: ret
    .size work, .-work
leaf:
l0: add $100000, %rbx
l1: ret
    .size leaf, .-leaf
"""
LIBRARY = ".globl helper\n.type helper, @function\nhelper: nop\nnop\nret\n.size helper, 3\n"
LIBRARY += ".type second, @function\nsecond: nop\nret\n.size second, 2\n"
PIE_BIAS, LIBRARY_BIAS = 0x55550000_0000, 0x7F000000_0000


class Perf(Scenario):
    def table(self, *arguments):
        return list(csv.DictReader(self.output(*arguments, "-f", "csv").splitlines()))

    def info(self, *arguments):
        return json.loads(self.output("info", "-f", "json", *arguments))

    def costs(self, *arguments):
        """Self and total of each function."""
        return {
            row["name"]: (int(row["self"]), int(row["total"]))
            for row in self.table("top", "-n0", *arguments)
        }

    def script(self, *lines):
        return self.write("perf.txt", "".join(f"{line}\n" for line in lines))


class Named(Perf):
    """Without ELF files, perf's names count."""

    def test_chains(self):
        trace = ROOT / "tests/data/formats/perf.txt"
        fib = "ns::fib<int>(int, char const*)"
        self.assertEqual(
            self.costs(trace),
            {"spin": (2, 2), "do_mmap": (1, 1), "fib": (0, 1), "main": (0, 1), fib: (0, 1)},
        )
        self.assertEqual(self.costs(trace, "--hart=4243"), {"spin": (1, 1), fib: (0, 1)})
        self.assertEqual(self.costs(trace, "--inside=main")["do_mmap"], (1, 1))
        self.assertEqual(self.costs(trace, "--from=time:351039500000"), {"spin": (1, 1)})
        self.assertIn("main;fib;do_mmap 1\n", self.output("export", "-f", "folded", trace))
        self.assertEqual(self.info(trace)["gaps"], 1)
        self.assertSameInEveryMode("dump", trace)

    def test_columns(self):
        place = "          4011d0 f(int (*)(char), T<1, 1000 >)+0x4 (/my (old) files/a b)"
        for front in [
            "prog 7 1.5:     250000 cpu-clock:",
            "worker 12: 3  6/7  [001] U  1.500000000:     250000 cpu-clock:pppH:",
            "worker 1     7 cpu-clock:",
            "worker 1     7     250000 cpu-clock:",
            "prog 7 1.5:     250000 cpu-clock:      7ffd00001000",  # a data address
            "prog 7 1.5: ",
        ]:
            with self.subTest(front=front):
                (row,) = self.table("dump", self.script(f"{front} {place}"))[-1:]
                self.assertEqual(
                    (row["hart"], row["pc"], row["count"], row["function"]),
                    ("7", "0x4011d0", "1", "f(int (*)(char), T<1, 1000 >)"),
                )

    def test_symbols_without_periods_or_files(self):
        trace = self.script(*(f"a 7 1.{n}: cpu-clock: {0x401004:16x} f+0x4" for n in range(3)))
        self.assertEqual(self.costs(trace), {"f": (3, 3)})

    def test_periods_and_events(self):
        trace = self.script(
            "# captured on    : Thu Jan  1 00:00:00 2026",
            "a 7 1.1:          1 instructions:u:  401000 f+0x0 (/a)",
            "  a.c:12",
            "a 7 1.2:          5 page-faults:  401000 f+0x0 (/a)",
            "a 7 1.3:        900 instructions:u:  7f0000001000 [unknown] (/lib/libz.so.1)",
        )
        self.assertEqual(self.costs(trace, "--strict"), {"f": (1, 1), "[libz.so.1]": (900, 900)})
        self.assertIn("chooses from page-faults", self.messages("top", trace))
        self.assertEqual(self.info(trace, "--trace-option=weight=samples")["samples"], 2)
        self.assertEqual(self.costs(trace, "--trace-option=event=page-faults"), {"f": (5, 5)})
        self.assertRefused("no line has the event 'x'", "top", trace, "--trace-option=event=x")

    def test_tracepoint_with_a_chain(self):
        head = "a 7 [000] 1.5: sched:sched_switch: prev_comm=a prev_pid=7 ==> next_comm=b"
        trace = self.script(head, "\tffffffff81000010 schedule+0x10 ([kernel.kallsyms])", "")
        self.assertEqual(self.costs(trace), {"schedule": (1, 1)})

    def test_frames_of_a_damaged_sample_join_no_other(self):
        head = "a 7 1.5:     250000 cpu-clock: "
        trace = self.script(head, "\t 1000 f+0x0 (/a)", "", "a 7 1.", "\t 2004 g+0x4 (/a)", "")
        self.assertEqual(self.costs(trace), {"f": (1, 1)})

    def test_recording_itself_is_refused(self):
        self.assertRefused("perf script", "top", self.write("perf.data", b"PERFILE2h" + bytes(99)))

    def test_insn_trace(self):
        lines = [f"a 7 [001] 1.5:   40100{n} f+0x{n} (/a) insn: 90" for n in range(3)]
        self.assertEqual(self.info(self.script(*lines))["instructions"], 3)


@unittest.skipUnless(platform.machine() == "x86_64", "the program is x86-64's")
class WithProgram(Perf):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)

        def build(name, source, *options):
            path = Path(folder.name, name)
            path.parent.mkdir(exist_ok=True)
            command = ["gcc", "-nostdlib", "-x", "assembler", "-", "-o", path, *options]
            subprocess.run(command, input=source, text=True, check=True)
            return path

        cls.pie = build("pie", PROGRAM, "-pie")
        cls.fixed = build("fixed", PROGRAM, "-static")
        cls.rebuilt = build(
            "new/fixed", PROGRAM.replace("s0: nop", "s0: xor %eax, %eax"), "-static"
        )
        cls.shrunk = build("new/pie", ".globl _start\n_start: ret\n", "-pie")
        cls.shifted = build("shifted/pie", PROGRAM.replace("s0:", ".fill 10, 1, 0x90\ns0:"), "-pie")
        # Its code at 0x2000 has the offset 0x1000, and `far` has the offset 0x2000.
        far = ".fill 0x1000 - (.-_start)\n.type far, @function\nfar: .fill 64\n.size far, 64\n"
        cls.large = build("large", PROGRAM + far, "-static", "-Wl,-Ttext-segment=0x1000")
        cls.library = build("libh.so", LIBRARY, "-shared")
        listing = subprocess.run(["nm", cls.pie], check=True, capture_output=True, text=True).stdout
        cls.offsets = {line.split()[2]: int(line.split()[0], 16) for line in listing.splitlines()}

    def place(self, label, file, bias):
        if label is None:
            return f"{0:16x} [unknown] ([unknown])"
        if isinstance(label, int):
            return f"{LIBRARY_BIAS + 0x1000 + label:16x} helper+{label:#x} ({self.library})"
        function = {"s": "_start", "w": "work", "l": "leaf"}[label[0]]
        offset = self.offsets[label]
        return f"{offset + bias:16x} {function}+{offset - self.offsets[function]:#x} ({file})"

    def mapping(self, file, bias, thread=7):
        where = f"[{bias + 0x1000:#x}(0x1000) @ 0x1000 fe:00 1 0]"
        return f"p {thread} 1.0: PERF_RECORD_MMAP2 {thread}/{thread}: {where}: r-xp {file}"


class Samples(WithProgram):
    def chain(self, file, bias, *labels, thread=7):
        frames = [f"\t{self.place(label, file, bias)}" for label in labels]
        return "\n".join([f"p {thread} 1.5:     250000 cpu-clock: ", *frames, ""])

    def images(self, *arguments):
        rows = self.table("top", "--by=image", *arguments)
        return {Path(row["name"]).name: int(row["self"]) for row in rows}

    def test_frames_as_offsets_and_as_addresses(self):
        for file, bias in (self.pie, PIE_BIAS), (self.fixed, 0x400000):
            for shown in 0, bias:
                for mappings in [], [self.mapping(file, bias)]:
                    with self.subTest(file=file.name, shown=shown, mappings=mappings):
                        trace = self.script(
                            *mappings,
                            self.chain(file, shown, "l1", "w2", "s2", None),
                            self.chain(file, shown, "w3", "s2", thread=8),
                        )
                        self.assertEqual(self.images(file, trace), {file.name: 2})
                        self.assertEqual(
                            self.costs(file, trace),
                            {"leaf": (1, 1), "work": (1, 2), "_start": (0, 2)},
                        )

    def test_files_are_found_in_each_process(self):
        def sample(thread, label, file, bias):
            return f"p {thread} 1.5:     250000 cpu-clock: {self.place(label, file, bias)}"

        trace = self.script(
            "p 7 0.5:     250000 cpu-clock:  ffffffff81000010 exec+0x10 ([kernel.kallsyms])",
            self.mapping(self.fixed, 0x400000),
            self.mapping(self.library, LIBRARY_BIAS),
            self.mapping("/gone/other", 0x400000, thread=9),
            self.mapping(self.pie, PIE_BIAS, thread=10),
            self.mapping(self.pie, 2 * PIE_BIAS, thread=11),
            sample(8, "l0", self.fixed, 0x400000),
            sample(8, 1, None, None),
            sample(9, "l0", "/gone/other", 0x400000),
            sample(10, "l0", self.pie, PIE_BIAS),
            sample(11, "l0", self.pie, 2 * PIE_BIAS),
        )
        expected = {"fixed": 1, "libh.so": 1, "pie": 2, "(outside)": 2}
        self.assertEqual(self.images(self.fixed, trace), expected)
        self.assertEqual(self.images(trace), expected)

    def test_program_under_another_name(self):
        trace = self.script(self.chain("/srv/app", 0, "l0", "w2"))
        self.assertIn("names no file 'pie'", self.messages("top", self.pie, trace))
        self.assertEqual(self.images(self.pie, trace, "--trace-option=program=app"), {"pie": 1})

    def test_frame_that_perf_calls_inlined(self):
        trace = self.script(self.chain("inlined", 0, "l0", "w2"), self.chain(self.pie, 0, "l0"))
        self.assertEqual(self.images(self.pie, trace), {"pie": 2})

    def test_inlined_frame_under_an_alias(self):
        mappings = self.mapping(self.pie, PIE_BIAS), self.mapping(self.library, LIBRARY_BIAS)
        trace = self.script(*mappings, self.chain(None, 0) + "\t1004 __GI_other+0x1 (inlined)", "")
        self.assertEqual(self.images(self.pie, trace), {"libh.so": 1})

    def test_another_build_is_refused(self):
        trace = self.script(*(self.chain(self.fixed, 0, label) for label in ["w1", "w2", "l1"]))
        self.assertRefused("another build", "top", self.rebuilt, trace)

    def without(self, columns, trace):
        return self.write("less.txt", re.sub(columns, "", trace.read_text()))

    def test_another_build_is_refused_by_names_alone(self):
        trace = self.script(*(self.chain(self.pie, 0, label) for label in ["w0", "l0"]))
        trace = self.without(r"\+0x\w+", trace)
        self.assertEqual(self.images(self.pie, trace), {"pie": 2})
        self.assertRefused("another build", "top", self.shifted, trace)

    def test_build_with_less_code_is_refused(self):
        for mappings in [], [self.mapping(self.pie, PIE_BIAS)]:
            trace = self.script(*mappings, self.chain(self.pie, 0, "l0", "w2"))
            self.assertRefused("another build", "top", self.shrunk, trace)

    def test_modules_of_the_kernel_say_nothing_of_other_frames(self):
        base, module = 0xFFFFFFFFC0000000, "/lib/modules/6.1.0/ext4.ko"
        in_module = f"{self.chain(None, 0, thread=2)}\t{base + 0x1010:x} sync+0x10 ({module})\n"
        mappings = self.mapping(self.fixed, 0x400000), self.mapping(module, base, thread=0)
        trace = self.script(*mappings, *[in_module] * 100, self.chain(self.fixed, 0, "l0"))
        self.assertEqual(self.images(self.fixed, trace), {"fixed": 1, "(outside)": 100})

    def test_frame_that_may_be_an_address_or_an_offset(self):
        for shown in 0, 0x1000:
            trace = self.script(self.chain(self.large, shown, "l0"))
            for each in trace, self.without(r"\+0x\w+", trace):
                self.assertEqual(self.costs(self.large, each), {"leaf": (1, 1)})
                self.assertEqual(self.images(self.large, each), {"large": 1})
        bare = self.without(r" leaf\+0x0", trace)
        self.assertEqual(self.images(self.large, bare), {"(outside)": 1})
        self.assertIn("could not be placed", self.messages("top", self.large, bare))

    def test_debug_info_alone_places_no_frame(self):
        debug = self.scratch / "large"
        subprocess.run(["objcopy", "--only-keep-debug", self.large, debug], check=True)
        trace = self.script(self.chain(self.large, 0, "l0"))
        self.assertEqual(self.costs(debug, trace), {"leaf": (1, 1)})
        self.assertIn("has only debug info", self.messages("top", debug, trace))

    def test_frames_that_are_only_numbers(self):
        trace = self.without(r" leaf.*", self.script(self.chain(self.pie, 0, "l0")))
        self.assertIn("add 'dso,sym,symoff'", self.messages("top", self.pie, trace))


class Branches(WithProgram):
    CALL_OF_WORK = [
        ("call", "s1", "w0"),
        ("call", "w1", "l0"),
        ("return", "l1", "w2"),
        ("jcc", "w3", "w1"),
        ("call", "w1", "l0"),
        ("return", "l1", "w2"),
        ("return", "w4", "s2"),
    ]
    START = ("tr strt", None, "s0")

    def trace(self, *branches, has_flags=True):
        lines = [self.mapping(self.fixed, 0x400000), self.mapping(self.library, LIBRARY_BIAS)]
        for branch in branches:
            if isinstance(branch, str):
                lines.append(branch)
                continue
            flags, source, target, *thread = branch
            places = " => ".join(
                self.place(each, self.fixed, 0x400000) for each in (source, target)
            )
            front = f"p {thread[0] if thread else 7} [001] 1.5:          1 branches:u:"
            lines.append(f"{front}   {flags if has_flags else '':20} {places}")
        return self.script(*lines)

    def flow(self, trace, *options):
        names = {0x400000 + at: name for name, at in self.offsets.items() if len(name) == 2}
        names |= {LIBRARY_BIAS + 0x1000 + n: f"h{n}" for n in range(3)}
        rows = self.table("dump", self.fixed, trace, *options)
        steps = [row for row in rows if row["kind"] != "mapping"]
        return " ".join(names[int(row["pc"], 16)] if row["pc"] else row["kind"] for row in steps)

    def test_whole_run_with_a_library(self):
        ending = [("call", "s2", 0), ("return", 2, "s3"), ("tr end  syscall", "s3", None)]
        ending += [("tr strt", None, "s4"), ("tr end  syscall", "s5", None)]
        for has_flags in True, False:
            trace = self.trace(self.START, *self.CALL_OF_WORK, *ending, has_flags=has_flags)
            before = "s0 s1 w0 w1 l0 l1 w2 w3 w1 l0 l1 w2 w3 w4 s2"
            self.assertEqual(self.flow(trace), f"{before} h0 h1 h2 s3 s4 s5")
            self.assertEqual(self.flow(trace, "--no-libraries"), f"{before} gap s3 s4 s5")
        calls = {row["name"]: row["calls"] for row in self.table("top", trace)}
        self.assertEqual((calls["leaf"], calls["helper"]), ("2", "1"))
        self.assertSameInEveryMode("calls", self.fixed, trace)

    def test_interrupted_instruction_runs_once(self):
        for flags, has_flags in ("tr end", True), ("tr end  async", True), ("", False):
            pauses = [(flags, "s1", None), ("tr strt", None, "s1")] * 2
            trace = self.trace(self.START, *pauses, self.CALL_OF_WORK[0], has_flags=has_flags)
            self.assertEqual(self.flow(trace), "s0 s1")

    def test_interrupt_into_traced_code(self):
        branches = [("hw int", "s1", "l0"), ("iret", "l1", "s1"), self.CALL_OF_WORK[0]]
        self.assertEqual(self.flow(self.trace(self.START, *branches)), "s0 l0 l1 s1")

    def test_threads_keep_their_own_place(self):
        other = [("tr strt", None, "l0", 8), ("return", "l1", "w2", 8)]
        trace = self.trace(self.START, other[0], self.CALL_OF_WORK[0], other[1])
        self.assertEqual(self.flow(trace, "--hart=0"), "s0 s1")
        self.assertEqual(self.flow(trace, "--hart=1"), "l0 l1")

    def test_losses_are_not_bridged(self):
        error = (
            " instruction trace error type 1 time 0 cpu 1 pid 7 tid 7 ip 0 code 8: Lost trace data"
        )
        call, _, back, again, *_ = self.CALL_OF_WORK
        trace = self.trace(self.START, call, error, error, back, again)
        self.assertEqual(self.flow(trace), "s0 s1 gap w2 w3")
        filtered = [("tr end  call", "s1", None), ("tr strt", None, "s2"), ("call", "s2", "l0")]
        self.assertEqual(self.flow(self.trace(self.START, *filtered)), "s0 s1 gap s2")

    def test_branches_must_fit_the_code(self):
        trace = self.trace(self.START, *self.CALL_OF_WORK)
        self.assertRefused("another build", "top", self.rebuilt, trace)
        self.assertIs(self.info(self.rebuilt, trace)["elf_fits"], False)
        self.assertRefused("ELF file", "top", "--no-libraries", trace)
        self.assertRefused("limit of 3", "top", trace, "--trace-option=max-instructions=3")
        only_calls = [branch for branch in self.CALL_OF_WORK if branch[0] != "jcc"]
        self.assertRefused("--itrace=be", "top", self.trace(self.START, *only_calls * 20))


class CoreSight(Perf):
    def test_last_instruction_before_a_stop_has_run(self):
        source = ".globl _start\n_start: nop\nnop\nnop\nb _start\n"
        command = ["aarch64-linux-gnu-gcc", "-nostdlib", "-static", "-Wl,-Ttext=0x500000"]
        elf = self.scratch / "a"
        subprocess.run([*command, "-xassembler", "-", "-o", elf], input=source.encode(), check=True)
        branches = [("tr strt", 0, 0x500000), ("tr end", 0x500004, 0)]
        branches += [("tr strt", 0, 0x500008), ("jmp", 0x50000C, 0x500000), ("hw int", 0x500000, 0)]
        trace = self.script(
            *(
                f"a 7 [001]          1 branches:u: {f} {a:16x} x (/a) => {b:16x} x (/a)"
                for f, a, b in branches
            )
        )
        pcs = [row["pc"] for row in self.table("dump", elf, trace) if row["kind"] != "mapping"]
        self.assertEqual(pcs, [hex(0x500000 + offset) for offset in (0, 4, 8, 12, 0)])


@needs_corpus
class Corpus(Perf):
    ELF = CORPUS / "programs/demo/demo-x86_64.elf"

    def assertHasFacts(self, trace, row):
        events = self.table("dump", self.ELF, trace)
        pcs = [event["pc"] for event in events if event["kind"] == "instruction"]
        gaps = [event["text"] for event in events if event["kind"] == "gap"]
        found = {
            "instructions": str(len(pcs)),
            "first_pc": pcs[0],
            "last_pc": pcs[-1],
            "sha256": hashlib.sha256("".join(f"{pc[2:]}\n" for pc in pcs).encode()).hexdigest(),
            "gaps": str(len(gaps)),
            "overflows": str(gaps.count("Overflow packet")),
        }
        self.assertEqual(found, {key: row[key] for key in found})

    def facts(self, ending):
        with open(CORPUS / "perf/facts.tsv") as facts:
            rows = [r for r in csv.DictReader(facts, delimiter="\t") if r["file"].endswith(ending)]
        self.assertTrue(rows)
        return rows

    def test_text(self):
        for row in self.facts(".txt.zst"):
            with self.subTest(file=row["file"]):
                trace = CORPUS / "perf" / row["file"]
                self.assertHasFacts(trace, row)
                self.assertEqual(read(trace).count(b"\n"), int(row["lines"]))

    @unittest.skipUnless(shutil.which("perf"), "no perf")
    def test_recordings_through_perf(self):
        self.write("opt/demo-x86_64.elf", self.ELF.read_bytes())
        for row in self.facts(".perf.data"):
            for options in ["--itrace=i1ie"], ["--itrace=be", "-F", "+flags"], ["--itrace=be"]:
                with self.subTest(file=row["file"], options=options):
                    command = [
                        "perf",
                        "script",
                        "-f",
                        "-i",
                        CORPUS / "perf" / row["file"],
                        *options,
                    ]
                    command += ["--symfs", self.scratch]
                    text = subprocess.run(command, check=True, capture_output=True).stdout
                    self.assertHasFacts(self.write("perf.txt", text), row)

    def test_no_pc_differs_from_qemu(self):
        log = CORPUS / "qemu/demo-x86_64.q7-step.log.zst"
        for name in "insn", "branches":
            trace = CORPUS / f"perf/demo-x86_64.{name}.txt.zst"
            self.assertRegex(self.output("diff", "--pc-only", self.ELF, log, trace), "46,?887")
