"""The recorder, under `record` and linked in, on real programs."""

import csv
import os
import re
import resource
import shutil
import signal
import subprocess
import time

from cyg_support import INSTRUMENTED, LINKED, Log, build
from support import TRACEGLOSS, Scenario

MANY = 17000  # calls, which is more than a thread's ring holds
FATAL = {"abort": signal.SIGABRT, "segv": signal.SIGSEGV, "term": signal.SIGTERM}


def limit(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


class EitherWay:
    """What holds however the recorder gets into the program."""

    def test_each_thread_has_its_own_depth_and_rising_time(self):
        log = self.act("threads", MANY)
        self.assertEqual(log.calls["leaf"], 5 * MANY)
        self.assertEqual(len(log.threads), 5)
        for lines in log.threads.values():
            depth = 0
            for line in lines:
                self.assertEqual(line.depth, depth)
                depth += 1 if line.sign == "+" else -1
            times = [line.time for line in lines]
            self.assertEqual(times, sorted(times))

    def test_time_is_in_nanoseconds(self):
        start = time.monotonic_ns()
        entry, leave = (line.time for line in self.act("nap").lines if line.name == "nap")
        self.assertGreaterEqual(leave - entry, 30_000_000)
        self.assertLess(leave, time.monotonic_ns() - start)

    def test_more_threads_than_rings_all_running_at_exit(self):
        self.cap(6144)  # each thread has 8 MB of stack
        log = self.act("crowd", 3)
        self.assertEqual((len(log.threads), log.calls["leaf"]), (601, 601 * 3))

    def test_a_child_repeats_nothing_and_loses_nothing(self):
        parent, child = self.act("fork", 5).threads.values()
        self.assertEqual(sum(line.name == "leaf" for line in parent), 20)
        self.assertEqual(sum(line.name == "leaf" for line in child), 10)
        self.assertEqual(child[0].depth, parent[12 + (parent[0].name == "main")].depth)

    def test_exit_handlers(self):
        log = self.act("exit", status=7)
        self.assertEqual(
            [line.name for line in log.lines[-4:]], ["farewell", "leaf", "leaf", "farewell"]
        )

    def test_fatal_signals(self):
        for act, number in FATAL.items():
            with self.subTest(act):
                self.assertEqual(self.act(act, 9, status=self.death(number)).calls["leaf"], 9)

    def test_stack_overflow(self):
        log = self.act(
            "overflow",
            status=self.death(signal.SIGSEGV),
            preexec_fn=limit(resource.RLIMIT_STACK, 1 << 20),
        )
        self.assertGreater(log.calls["bottomless"], 3000)

    def test_handlers_that_interrupt_the_hooks(self):
        log = self.act("timer")
        self.assertEqual(self.printed.split(), [b"%d" % log.calls[f] for f in ("leaf", "tick")])
        stack = ["main"]
        for line in log.lines:
            if line.sign == "+":
                stack.append(line.name)
            else:
                self.assertEqual(stack.pop(), line.name)

    def test_handlers_that_leave_the_hooks_by_longjmp(self):
        log = self.act("leaps")
        self.assertEqual((log.calls["tick"], log.calls["weakling"]), (15, 1))

    def test_a_program_that_takes_the_descriptor_keeps_its_own_file(self):
        self.assertEqual(self.act("daemon", MANY).calls["leaf"], 2 * MANY)
        self.assertEqual((self.scratch / "own").read_bytes(), b"")

    def test_a_library_loaded_later(self):
        plugin = shutil.copy(build("plugin.c", *INSTRUMENTED, "-fPIC", "-shared"), self.scratch)
        os.rename(plugin, self.scratch / "plugin.so")
        self.act("plugin")
        log = Log(self.log.read_text(), self.scratch / "plugin.so")
        self.assertEqual((log.calls["plugged"], log.calls["inner"]), (1, 1))


class Record(EitherWay, Scenario):
    def setUp(self):
        super().setUp()
        self.program = build("acts.c", *INSTRUMENTED)
        self.log = self.scratch / "log"

    def death(self, number):
        return 128 + number

    def act(self, *arguments, **options):
        done = self.tracegloss("record", "-o", "log", "--", self.program, *arguments, **options)
        self.printed = done.stdout
        return Log(self.log.read_text(), self.program)

    def test_ends_that_run_no_code(self):
        for act, status in {"_exit": 8, "kill": 137}.items():
            self.assertEqual(self.act(act, MANY, status=status).calls["leaf"], MANY)

    def test_another_program_gets_another_log(self):
        self.assertEqual(self.act("exec", 4).calls, {"main": 1, "work": 1, "leaf": 4})
        (other,) = self.scratch.glob("log.*")
        self.assertEqual(Log(other.read_text(), self.program).calls["weakling"], 1)

    def test_a_wrapper_is_passed_over(self):
        self.tracegloss("record", "-o", "log", "env", "-C", "/", self.program, "weak")
        self.assertEqual(Log(self.log.read_text(), self.program).calls["weakling"], 1)

    def test_into_a_pipe(self):
        text = self.output("record", "-o", "/dev/stdout", self.program, "threads", MANY // 4)
        self.assertEqual(Log(text, self.program).calls["leaf"], 5 * MANY // 4)

    def test_a_signal_is_passed_on(self):
        command = [TRACEGLOSS, "record", "-q", "-o", self.log, self.program, "wait"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            process.terminate()
            self.assertEqual(process.wait(60), 128 + signal.SIGTERM)
        self.assertEqual(Log(self.log.read_text(), self.program).calls["leaf"], 1)

    def test_the_programs_own_signal_is_not_sent_back(self):
        self.tracegloss("record", "-o", "log", "sh", "-c", "kill -USR1 $PPID; sleep 0.1")

    def test_the_program_inherits_no_signal_settings(self):
        show = ["grep", "^Sig[BI]", "/proc/self/status"]
        alone = subprocess.run(show, check=True, capture_output=True, text=True).stdout
        # The last seven digits: higher signals are the C library's own.
        masks = re.compile(r"\w{7}\n")
        recorded = self.output("record", "-o", "log", *show)
        self.assertEqual(masks.findall(recorded), masks.findall(alone))

    def test_a_full_disk_is_an_error_and_leaves_whole_lines(self):
        words = ["record", "-o", "log", self.program, "none", MANY]
        small = limit(resource.RLIMIT_FSIZE, 1 << 20)
        self.assertRefused("log: File too large; the log stops short", *words, preexec_fn=small)
        self.assertLess(Log(self.log.read_text(), self.program).calls["leaf"], MANY)

    def test_a_program_without_hooks(self):
        self.assertIn("-finstrument-functions", self.messages("record", "-o", "log", "true"))

    def test_mistakes_cost_no_file(self):
        self.write("log", "earlier")
        copy = shutil.copy(self.program, self.scratch)
        self.assertRefused("needs -o LOG", "record", self.program)
        self.assertRefused("needs a program", "record", "-o", "log")
        self.assertRefused(r"write \./acts", "record", "-o", "log", "acts")
        self.assertRefused("No such file", "record", "-o", "log", "./missing")
        self.assertRefused("also the output", "record", "-o", "acts", copy)
        self.assertRefused("No such file", "record", "-o", "new", "./missing")
        self.write("text", "no program").chmod(0o755)
        self.assertRefused("Exec format error", "record", "-o", "log", "./text")
        in_path = {**os.environ, "PATH": str(self.scratch)}
        self.assertRefused("also the output", "record", "-o", "acts", "acts", env=in_path)
        self.assertEqual((self.scratch / "acts").read_bytes()[:4], b"\x7fELF")
        self.assertEqual(self.log.read_text(), "earlier")
        self.assertEqual({path.name for path in self.scratch.iterdir()}, {"acts", "log", "text"})

    def test_installed_layout(self):
        (self.scratch / "bin").mkdir()
        installed = shutil.copy(TRACEGLOSS, self.scratch / "bin")
        self.assertRefused("is neither in", "record", "-o", "log", "true", program=installed)
        folder = self.scratch / "lib" / "tracegloss"
        folder.mkdir(parents=True)
        shutil.copy(TRACEGLOSS.parent / "libtracegloss-recorder.so", folder)
        self.assertEqual(self.act("weak", program=installed).calls["weakling"], 1)


class Linked(EitherWay, Scenario):
    def death(self, number):
        return -number

    def act(self, *arguments, **options):
        program = build("acts.c", *LINKED)
        self.printed = self.tracegloss(*arguments, program=program, **options).stdout
        (written,) = self.scratch.glob("cyglog.*")
        self.log = written.rename(self.scratch / "log")
        return Log(self.log.read_text(), program)

    def test_the_five_functions(self):
        program = build("controls.c", *LINKED)
        self.write("two", "earlier\n")
        name = self.output(program=program).strip()
        self.assertRegex(name, r"^one\.\d+\.%s$")
        one, two = (Log((self.scratch / each).read_text(), program) for each in (name, "two"))
        self.assertEqual(one.calls, {"first": 1, "second": 1})
        self.assertEqual(
            [line[:3] for line in two.lines],
            [("+", 0, "third"), ("-", 1, "third"), ("-", 0, "main")],
        )

    def test_under_record_nothing_is_logged_twice(self):
        program = build("acts.c", *LINKED)
        self.assertEqual(self.messages("record", "-o", "log", program, "none", 3), "")
        log = Log((self.scratch / "log").read_text(), program)
        self.assertEqual(log.calls, {"main": 1, "work": 1, "leaf": 3})

    def test_a_log_that_cannot_be_opened_does_not_stop_the_program(self):
        environment = {**os.environ, "TRACEGLOSS_LOG": "missing/log"}
        messages = self.messages("none", program=build("acts.c", *LINKED), env=environment)
        self.assertEqual(messages.count("missing/log: No such file"), 1)


class Calls(Scenario):
    """From the recorder through a pipe into `calls`."""

    def tree(self, program, *arguments, status=0):
        words = ["record", "-o", "/dev/stdout", program, *arguments]
        log = self.tracegloss(*words, status=status).stdout
        rows = csv.DictReader(
            self.output("calls", "-f", "csv", program, "-", input=log).split("\n")
        )
        return [(int(row["depth"]), row["name"], int(row["calls"])) for row in rows]

    def test_longjmp(self):
        self.assertEqual(
            self.tree(build("acts.c", *INSTRUMENTED), "jump", 0)[2:],
            [(depth, "dive", 1) for depth in (1, 2, 3, 4)] + [(1, "weakling", 1), (2, "leaf", 1)],
        )

    def test_longjmp_to_a_function_entered_before_the_log_began(self):
        program = build("acts.c", *INSTRUMENTED)
        lines = self.output("record", "-o", "/dev/stdout", program, "jump", 0).splitlines(True)
        del lines[next(i for i, line in enumerate(lines) if line.startswith("+"))]  # main's entry
        table = self.output("calls", "-f", "csv", program, "-", input="".join(lines).encode())
        rows = {row["name"]: row for row in csv.DictReader(table.split("\n"))}
        self.assertEqual(int(rows["dive"]["depth"]) - int(rows["weakling"]["depth"]), 3)

    def test_threads_fork_and_a_crash(self):
        for act, status, works in [("threads", 0, 5), ("fork", 0, 3), ("segv", 139, 1)]:
            tree = self.tree(build("acts.c", *INSTRUMENTED), act, 7, status=status)
            self.assertEqual([calls for _, name, calls in tree if name == "leaf"], [7] * works)

    def test_exceptions_with_and_without_their_exits(self):
        expected = ["main", " pass()", "  shapes::Box<int>::open()", " recover()"]
        for compiler in ("g++", "clang++"):
            tree = self.tree(build("throws.cpp", *INSTRUMENTED, compiler=compiler))
            self.assertEqual([" " * depth + name for depth, name, _ in tree], expected)
