"""replay: tasks as threads, our own call stacks, watchpoints that cannot fire, and LLDB."""

import re
import subprocess

import test_replay
from firmware_steps import MACHINES, steps
from support import DATA, TRACEGLOSS, read
from test_replay import COMMITS, DEMO, attach

WATCH = DATA / "mem" / "watch"


class WithGdb(test_replay.Session):
    def test_tasks_are_threads(self):
        script = []
        for port in MACHINES:
            script += [
                *attach(*steps(port)[:2]),
                "break write_record",
                "continue",
                "delete",
                ("info threads", r"\* [^\n]*\(logger, on hart 0\) +write_record"),
                ("info threads", r"\(sensor\) +port_yield"),
                (
                    "thread apply all bt 3",
                    r"\(control\)\):\n#0 [^#]*#1 [^#]*sleep_until[^#]*#2 [^#]*control",
                ),
                ("monitor bt", r"\nsensor: port_yield \S+ < sleep_until \S+ < sensor \S+\n"),
                # A tick preempts this call, and other tasks run before it returns.
                ("finish", r"logger \(\)"),
                ("info threads", r"\* [^\n]*\(logger, on hart 0\)"),
                "break port_yield",
                "continue",
                "delete",
                ("finish", r"sleep_until"),
                ("info threads", r"\* [^\n]*\(logger, on hart 0\)"),
            ]
        self.run_gdb(*script)

    def test_a_step_passes_over_the_other_tasks(self):
        elf, log, _ = steps("cortex-m")
        self.debug(
            elf,
            log,
            "break update",
            "continue",
            "delete",
            "break port_yield",
            "continue",
            "delete",
            "stepi 100",
            ("info threads", r"\* [^\n]*\(control, on hart 0\)"),
            "reverse-stepi 100",
            ("info threads", r"\* [^\n]*\(control, on hart 0\) +port_yield"),
        )

    def test_pcs_alone_give_a_stack_but_no_watchpoint(self):
        pcs = re.findall(rb"^core +0: 3 (0x\w+)", read(COMMITS), re.MULTILINE)
        self.debug(
            DEMO,
            self.write("pcs.txt", b"\n".join(pcs) + b"\n"),
            "break fib",
            "continue",
            "continue 3",
            ("monitor bt", r"^fib \S+ < fib \S+ x 3 < main \(main.c:51\) < _start"),
            "delete",
            "watch g_checksum",
            ("continue", "Could not insert hardware watchpoint"),
        )

    def test_a_watchpoint_on_cortex_m(self):
        script = "watch gain", ("continue", r"New value = 85\n.*spoil")
        self.debug(WATCH / "p.elf", WATCH / "steps.log", *script)


class WithLldb(test_replay.Session):
    def run_lldb(self, elf, trace, *script):
        words = [TRACEGLOSS, "replay", elf, trace, "--port", "0"]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
            try:
                address = re.search(r"127.0.0.1:\d+", server.stderr.readline())[0]
                commands = [f"gdb-remote {address}", *(command for command, _ in script)]
                options = [word for command in commands for word in ("-o", command)]
                text = self.output("-x", "-b", elf, *options, program="lldb-19")
            finally:
                server.kill()
        outputs = text.split("(lldb) ")[3:]
        self.assertEqual(len(outputs), len(script), text)
        for (command, pattern), output in zip(script, outputs):
            self.assertTrue(re.search(pattern, output, re.DOTALL), f"{command}: {output}")

    def test_risc_v(self):
        self.run_lldb(
            DEMO,
            COMMITS,
            ("b fib", "Breakpoint 1"),
            ("c", r"fib\(n=12\)"),
            ("p g_stats", r"count = 4\n.*min = -70, max = 320"),
            ("c", r"fib\(n=11\)"),
            ("breakpoint delete 1", ""),
            ("next", r"step over.*algo.c:[78]:"),
            ("next", "step over"),
            ("bt", r"#1: [^\n]*fib.*#2: [^\n]*main at main.c:51"),
            ("watchpoint set variable g_checksum", "created"),
            ("c", "new value: 3396262718"),
        )

    def test_cortex_m_with_tasks(self):
        self.run_lldb(
            *steps("cortex-m")[:2],
            ("b write_record", "Breakpoint 1"),
            ("c", r"write_record\(depth=3\)"),
            ("c", r"write_record\(depth=2\)"),
            ("bt", r"#1: [^\n]*write_record.*#2: [^\n]*logger"),
            ("next", "step over"),
            ("p depth", r"\) 2\n"),
        )
