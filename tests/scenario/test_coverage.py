"""Coverage: which files it is about, conditional instructions, and what lcov 2 demands."""

import os
import re
import shutil

from exports import ExportScenario, read_lcov
from support import DATA, ROOT

FIXTURES = DATA / "coverage"
DEMO = ROOT / "examples" / "demo"


class Conditions(ExportScenario):
    def lines(self, *arguments):
        """The hits of p.c, and the messages on conditions."""
        messages = self.messages("export", *arguments, "-o", "a.info")
        return read_lcov(self.scratch / "a.info")["p.c"].lines, "".join(
            re.findall(".*conditional.*", messages)
        )

    def test_a_failed_it_block_covers_nothing(self):
        elf, steps, blocks = (FIXTURES / "it-block" / n for n in ("p.elf", "steps.log", "p.log"))
        expected = {2: 1, 4: 1, 5: 1, 6: 0, 7: 1, 8: 1, 9: 1}
        self.assertEqual(self.lines(elf, steps), (expected, ""))
        self.assertEqual(self.lines(elf, self.export("a.pprof", elf, steps)), (expected, ""))
        for traces in [blocks], [steps, blocks]:
            lines, messages = self.lines(elf, *traces)
            self.assertEqual(lines[6], 0)
            self.assertRegex(messages, "cannot tell .* 1 line .*: p.c:6;")

    def test_a_condition_counts_as_often_as_it_held(self):
        source = self.write(
            "p.c",
            "volatile int sink;\n"
            "__attribute__((noinline)) void check(int v, volatile int *at) {\n"
            "  if (v < 3)\n"
            "    *at = v;\n"
            "}\n"
            "void _start(void) { for (int i = 0; i < 10; i++) check(i, &sink);\n"
            '  __asm__ volatile("mov r0, #0; mov r7, #1; svc 0"); }\n',
        )
        steps = {**os.environ, "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
        for target in "armv7a", "thumbv7a":
            build = f"clang --target={target}-linux-gnueabi -g -Os -nostdlib -static -fuse-ld=lld"
            self.tool(*build.split(), source, "-o", "p.elf")
            self.assertIn("strle", self.tool("llvm-objdump", "-d", "p.elf"))
            self.tool("qemu-arm", "-d", "in_asm,exec,nochain,cpu", "-D", "log", "p.elf", env=steps)
            lines, messages = self.lines("p.elf", "log")
            self.assertEqual((lines[3], lines[4], messages), (10, 3, ""), target)


class Records(ExportScenario):
    def test_a_split_function_is_called_once(self):
        run = FIXTURES / "split/p.elf", FIXTURES / "split/p.log.zst"
        self.assertEqual(read_lcov(self.export("a.info", *run))["p.c"].functions["cmp"], 10)

    def test_a_system_call_that_a_commit_log_omits_has_run(self):
        source = self.write(
            "p.S",
            ".globl _start; .type _start, @function; .type handler, @function\n"
            "_start: nop\n ecall\n nop\n"
            "handler: nop\n mret\n",
        )
        build = (
            "clang --target=riscv32 -march=rv32i -g -nostdlib -fuse-ld=lld -Wl,-Ttext=0x80000000"
        )
        self.tool(*build.split(), source, "-o", "p.elf")
        run = (0, 0x13), (12, 0x13), (16, 0x30200073), (8, 0x13)
        lines = (f"core   0: 3 0x{0x80000000 + at:08x} (0x{word:08x})\n" for at, word in run)
        info = read_lcov(self.export("a.info", "p.elf", self.write("log", "".join(lines))))
        self.assertEqual([info["p.S"].lines[line] for line in range(2, 7)], [1] * 5)

    def assertConsistent(self, text):
        """The checks of lcov 2's _checkConsistency, for a file without the ends of functions."""
        for record in text.split("end_of_record")[:-1]:
            hits = {int(n): int(count) for n, count in re.findall(r"(?m)^DA:(\d+),(\d+)", record)}
            branches = re.findall(r"(?m)^BRDA:(\d+),\d+,\d+,(.*)", record)
            reached = {int(n) for n, count in branches if count not in ("-", "0")}
            self.assertEqual({int(n) for n, _ in branches if hits[int(n)]}, reached)
            starts = {name: int(n) for n, name in re.findall(r"(?m)^FN:(\d+),(.*)", record)}
            called = {starts[name] for name in re.findall(r"(?m)^FNDA:[1-9]\d*,(.*)", record)}
            owners = {
                max(start for start in starts.values() if start <= line)
                for line in hits
                if hits[line] and any(start <= line for start in starts.values())
            }
            self.assertEqual(owners, called)

    def test_lcov_2_finds_nothing_inconsistent(self):
        for name in "fn", "br":
            run = (FIXTURES / f"consistency/{name}.{kind}" for kind in ("elf", "log"))
            text = self.export("a.info", *run).read_text()
            self.assertIn("FNDA:0,never_called", text)
            self.assertConsistent(text)
        self.assertConsistent(
            self.export("a.info", DEMO / "demo.elf", DEMO / "spike.log.zst").read_text()
        )

    def test_a_lambda_that_never_ran_costs_its_function_no_line(self):
        source = self.write(
            "p.cpp",
            "volatile int sink;\n"
            "int main() {\n"
            "  auto never = [] {\n"
            "    sink = 1; };\n"
            "  if (sink) never();\n"
            "  sink = 2;\n"
            "}\n",
        )
        self.tool("g++", "-g", source, "-o", "p")
        self.tracegloss("run", "-o", "p.tgt", "./p")
        self.assertNotIn("lcov 2", self.messages("export", "p.tgt", "-o", "a.info"))
        self.assertConsistent((self.scratch / "a.info").read_text())
        self.assertEqual(
            [read_lcov(self.scratch / "a.info")["p.cpp"].lines[n] for n in (4, 6)], [0, 1]
        )


class Files(ExportScenario):
    def files(self, *options):
        messages = self.messages(
            "export", "demo.elf", DEMO / "spike.log.zst", "-o", "a.info", *options
        )
        return set(read_lcov(self.scratch / "a.info")), messages

    def test_absent_sources_and_patterns(self):
        shutil.copy(DEMO / "demo.elf", self.scratch)
        everything, messages = self.files()
        self.assertGreater(everything, {"main.c", "algo.c"})
        self.assertIn(f"listed {len(everything)} files whose source was not found", messages)

        shutil.copy(DEMO / "main.c", self.scratch)
        files, messages = self.files()
        self.assertEqual(files, {"main.c"})
        self.assertIn(f"left out {len(everything) - 1} files whose source", messages)
        self.tool("genhtml", "-q", "-o", "html", "a.info")

        self.assertEqual(self.files("--include=*.c")[0], {n for n in everything if n[-2:] == ".c"})
        self.assertEqual(self.files("--include=algo.c", "--include=m*.c")[0], {"algo.c", "main.c"})
        chosen = self.files(f"--source-dir={DEMO}", "--exclude=demo/m*")[0]
        self.assertEqual(chosen, everything - {"main.c"})
        export = "export", "demo.elf", DEMO / "spike.log.zst"
        self.assertRefused("leave none", *export, "-f", "lcov", "--include=ain.c")
        self.assertRefused("does not apply", *export, "--exclude=x")
