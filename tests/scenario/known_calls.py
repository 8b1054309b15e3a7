"""Writes programs whose calls and stacks are known by construction, and checks tracegloss on them.

A program is a random set of functions that call each other directly, through pointers, by tail
calls and with return addresses set by hand. They also recurse, throw, raise signals and switch
between coroutines. `Model` runs the same statements in Python, and so knows every call. The
program is compiled, run under QEMU, and its log must give those calls, or else a counted guess.
"""

import argparse
import csv
import io
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support import DATA, TRACEGLOSS

SOURCES = DATA / "stacks"
BUDGET = 300  # calls that a program may make, apart from those of its helpers
DEPTH = 7
TASKS = 3
BARE = "-nostdlib -static -ffreestanding -fno-stack-protector -fno-pic"
LLD = "-fuse-ld=lld -fno-unwind-tables"

# The processor for QEMU, and how to compile for it.
COMPILERS = [
    ("riscv64", f"riscv64-unknown-elf-gcc {BARE} -march=rv64imac -mabi=lp64"),
    ("riscv64", f"clang {BARE} {LLD} --target=riscv64 -march=rv64imac -mno-relax"),
    ("arm", f"arm-linux-gnueabihf-gcc {BARE} -mthumb -no-pie"),
    ("arm", f"clang {BARE} {LLD} --target=armv7a-linux-gnueabi -mthumb"),
    ("aarch64", f"aarch64-linux-gnu-gcc {BARE} -no-pie -mgeneral-regs-only"),
    ("aarch64", f"clang {BARE} {LLD} --target=aarch64-linux-gnu -mgeneral-regs-only"),
    ("x86_64", f"x86_64-linux-gnu-gcc {BARE} -no-pie"),
    ("x86_64", f"clang {BARE} {LLD} --target=x86_64-linux-gnu"),
]
# These throw real C++ exceptions, which takes a C library.
HOSTED_COMPILERS = [
    ("x86_64", "x86_64-linux-gnu-g++ -static -DHOSTED"),
    ("x86_64", "clang++ -static -DHOSTED --target=x86_64-linux-gnu"),
    ("riscv64", "riscv64-linux-gnu-g++ -static -DHOSTED"),
]
LEVELS = ["-O0", "-O2", "-Os"]
HOSTED_PERIOD = 25  # one seed in so many; prime to the numbers of compilers and levels
RARE_STATEMENTS = ["try", "by_hand", "signal", "switch_task"]


class Program:
    """Functions f0, f1... always return to their caller; t0, t1... end in a tail call."""

    def __init__(self, seed, is_cpp):
        self.chance = chance = random.Random(seed)
        self.is_cpp = is_cpp
        self.kinds = ["call", "call", "pointer", "loop", "switch", "probe", "probe"]
        self.kinds += [kind for kind in RARE_STATEMENTS if chance.random() < 0.6]
        self.kinds += ["try", "throw", "throw"] if is_cpp or "try" in self.kinds else []
        self.names = [f"f{i}" for i in range(chance.randint(3, 14))]
        self.names += [f"t{i}" for i in range(chance.randint(1, 4))]
        self.bodies = {name: self.body(name) for name in self.names}
        self.guarded = {n for n in self.names if is_cpp and n[0] == "f" and chance.random() < 0.4}
        self.roots = {root: chance.sample(self.names, 3) for root in ("main", "task1", "task2")}
        self.by_jump = chance.random() < 0.5

    def body(self, name):
        chance = self.chance
        body = [self.statement() for _ in range(chance.randint(1, 4))]
        if name[0] == "t":
            callee = chance.choice([*self.names, name, name])
            # A compiler makes a loop of a direct tail call to the function itself.
            body.append(("tail", callee, callee == name or chance.random() < 0.5))
        return body

    def statement(self):
        kind = self.chance.choice(self.kinds)
        if kind == "switch":
            return kind, self.chance.choices(self.names, k=8)
        if kind in ("throw", "switch_task"):
            return kind, self.chance.randint(1, 2)
        return kind, self.chance.choice(self.names)

    def c_statement(self, kind, operand, is_indirect=False):
        if kind == "switch":
            cases = "".join(
                f"case {i}: {name}(n - 1); sink = {i}; break; " for i, name in enumerate(operand)
            )
            return f"if (MAY_CALL) switch ((turn = turn + 1) & 7) {{ {cases}}}"
        call = f"{'to_' if is_indirect or kind == 'pointer' else ''}{operand}(n - 1)"
        return {
            "call": f"if (MAY_CALL) {call};",
            "pointer": f"if (MAY_CALL) {call};",
            "tail": f"if (MAY_CALL) return {call};",
            "loop": f"for (int i = 0; i < 3 && MAY_CALL; i++) {call};",
            "probe": "probe(n);",
            "try": f"if (MAY_CALL) TRY({call}, probe(n));",
            "throw": f"if (((turn = turn + 1) & 3) == 0) {{ THROW({operand}); }}",
            "by_hand": f"if (MAY_CALL) SHIELDED(by_hand(n - 1, to_{operand}));",
            "signal": f"if (MAY_CALL) {{ signal_work = {operand}; signal_depth = n - 1; "
            "SHIELDED(system_call(process, SIGUSR1, 0, 0, KILL)); }",
            "switch_task": f"if (MAY_CALL) SWITCH_TO(task_after[task + {operand}]);",
        }[kind]

    def c_source(self, has_timer):
        lines = ['#include "transfers.h"', 'extern "C" {' if self.is_cpp else ""]
        lines += [f"FUNCTION {name}(int); pointer to_{name} = {name};" for name in self.names]
        lines += [
            "FUNCTION probe(int n) { sink = n; }",
            "FUNCTION on_tick(int n) { ticks = ticks + 1; }",
            "HANDLER on_signal(int n) { signal_work(signal_depth); sink = -1; }",
        ]
        for number, (name, body) in enumerate(self.bodies.items()):
            lines.append(f"FUNCTION {name}(int n) {{ sink = {number};")
            lines += ["    guard g;"] if name in self.guarded else []
            lines += ["    " + self.c_statement(*statement) for statement in body]
            lines.append("}" if name[0] == "t" else f"    sink = {number}; }}")
        work = {root: "".join(f"{f}({DEPTH}); " for f in fs) for root, fs in self.roots.items()}
        lines += [
            f"FUNCTION {t}(void) {{ for (;;) {{ {work[t]} SWITCH_TO(0); }} }}"
            for t in ("task1", "task2")
        ]
        lines += [
            "long usr1[8] = ACTION(on_signal), alarm[8] = ACTION(on_tick);",
            "long timer[4] = {0, 300, 0, 300}, no_timer[4];",
            "}" if self.is_cpp else "",
            f"int main(void) {{ budget = {BUDGET}; START_TASK(1, task1); START_TASK(2, task2);",
            "    process = system_call(0, 0, 0, 0, GETPID);",
            "    system_call(SIGUSR1, (long)usr1, 0, 8, SIGACTION);",
            "    system_call(SIGALRM, (long)alarm, 0, 8, SIGACTION);",
            f"    system_call(0, (long){'timer' if has_timer else 'no_timer'}, 0, 0, SETITIMER);",
            f"    for (int i = 0; i < 8; i++) {{ {work['main']}}}",
            "    system_call(0, (long)no_timer, 0, 0, SETITIMER);",
            "    system_call(1, (long)&ticks, 4, 0, WRITE);",
            "    system_call(0, 0, 0, 0, EXIT); return 1; }",
        ]
        return "\n".join(lines) + "\n"


class Throw(Exception):
    def __init__(self, catcher):
        self.catcher = catcher


def without_tail_callers(path):
    """Whether they have frames depends on the compiler."""
    return tuple(n for n in path if n != "by_hand" and not (n[0] == "t" and n[1:].isdigit()))


class Model:
    """Runs a program. Each task is a generator that yields the task to run next."""

    def __init__(self, program):
        self.program = program
        self.edges, self.probes = Counter(), Counter()
        self.budget, self.turn, self.task = BUDGET, 0, 0
        self.catchers = [0] * TASKS
        self.edges["main", "system_call"] = 7
        tasks = [self.root(name) for name in program.roots]
        while self.task is not None:
            self.task = next(tasks[self.task], None)

    def root(self, name):
        rounds = 0
        while name != "main" or rounds < 8:
            rounds += 1
            for callee in self.program.roots[name]:
                yield from self.call((name,), callee, DEPTH)
            if name != "main":
                self.edges[name, "swap"] += 1
                yield 0

    def may_call(self, n):
        may = n > 0 and self.budget > 0
        self.budget -= may
        return may

    def next_turn(self):
        self.turn += 1
        return self.turn

    def probe(self, path):
        self.edges[path[-1], "probe"] += 1
        self.probes[without_tail_callers(path)] += 1

    def call(self, path, name, n):
        self.edges[path[-1], name] += 1
        path = (*path, name)
        try:
            for kind, operand, *_ in self.program.bodies[name]:
                yield from self.run(path, kind, operand, n)
        except Throw:
            self.leave(path)
            raise
        self.leave(path)

    def leave(self, path):
        if path[-1] in self.program.guarded:
            self.probe(path)

    def through(self, path, helpers, callee, n):
        for helper in helpers:
            self.edges[path[-1], helper] += 1
            path = (*path, helper)
        count = self.catchers[self.task]
        self.catchers[self.task] = 0 if self.program.is_cpp else count
        yield from self.call(path, callee, n)
        self.catchers[self.task] = count

    def catch(self, path, callee, n):
        count = self.catchers[self.task]
        self.catchers[self.task] += 1
        self.edges[path[-1], "mark"] += not self.program.is_cpp
        try:
            yield from self.call(path, callee, n)
        except Throw as throw:
            if throw.catcher != count:
                raise
            self.probe(path)
        self.catchers[self.task] = count

    def throw(self, path, levels):
        levels = 1 if self.program.is_cpp else levels
        if self.next_turn() % 4 == 0 and self.catchers[self.task] >= levels:
            self.edges[path[-1], "leap"] += not self.program.is_cpp
            raise Throw(self.catchers[self.task] - levels)

    def run(self, path, kind, operand, n):
        if kind == "probe":
            self.probe(path)
        elif kind == "throw":
            self.throw(path, operand)
        elif kind == "loop":
            for _ in range(3):
                if self.may_call(n):
                    yield from self.call(path, operand, n - 1)
        elif not self.may_call(n):
            return
        elif kind == "switch":
            yield from self.call(path, operand[self.next_turn() % 8], n - 1)
        elif kind == "try":
            yield from self.catch(path, operand, n - 1)
        elif kind == "by_hand":
            yield from self.through(path, ["by_hand"], operand, n - 1)
        elif kind == "signal":
            yield from self.through(path, ["system_call", "on_signal"], operand, n - 1)
        elif kind == "switch_task":
            self.edges[path[-1], "swap"] += 1
            yield (self.task + operand) % TASKS
        else:
            yield from self.call(path, operand, n - 1)


def run(*words):
    done = subprocess.run([str(word) for word in words], capture_output=True, timeout=60)
    if done.returncode != 0:
        raise RuntimeError(f"{words} gave {done.returncode}: {done.stderr.decode()}")
    return done.stdout


def differences(what, expected, actual):
    keys = sorted(key for key in {*expected, *actual} if expected[key] != actual[key])
    return [f"{what} {' > '.join(key)}: {actual[key]}, not {expected[key]}" for key in keys]


def compare(program, ticks, elf, log):
    """What tracegloss has wrong, and its number of guesses."""
    model = Model(program)
    ours = {name for edge in model.edges for name in edge} - {"main"} | set(program.names)
    edges, found_ticks = Counter(), 0
    table = run(TRACEGLOSS, "calls", "--edges", "-f", "csv", elf, log).decode()
    for row in csv.DictReader(io.StringIO(table)):
        if row["callee"] == "on_tick":
            found_ticks += int(row["calls"])
        elif row["callee"] in ours:
            edges[row["caller"], row["callee"]] += int(row["calls"])
    tree = json.loads(run(TRACEGLOSS, "calls", "-f", "json", elf, log))
    paths, probes = {}, Counter()
    for row in tree["calls"]:
        path = paths.setdefault(row["task"], [])
        del path[row["depth"] :]
        if row["name"] == "probe":
            start = path.index("main") if "main" in path else 0
            probes[without_tail_callers(path[start:])] += row["calls"]
        path.append(row["name"])
    wrong = differences("edge", model.edges, edges) + differences("stack", model.probes, probes)
    wrong += differences(
        "calls", Counter({("on_tick",): ticks}), Counter({("on_tick",): found_ticks})
    )
    return wrong, tree["stacks"]["guesses"]


def compiler_for(seed):
    """The processor and the command line. The first 24 seeds have every compiler and level."""
    is_cpp = seed % HOSTED_PERIOD == HOSTED_PERIOD - 1
    compilers = HOSTED_COMPILERS if is_cpp else COMPILERS
    processor, command = compilers[(seed // HOSTED_PERIOD if is_cpp else seed) % len(compilers)]
    level = LEVELS[(seed // (HOSTED_PERIOD * len(compilers)) + 1 if is_cpp else seed) % len(LEVELS)]
    return processor, [*command.split(), level], is_cpp


def can_run(seed):
    processor, command, _ = compiler_for(seed)
    return shutil.which(command[0]) and shutil.which(f"qemu-{processor}")


def check(seed, folder, has_registers=False, has_timer=False):
    """Builds and runs one program in the folder, and gives what `compare` does."""
    processor, command, is_cpp = compiler_for(seed)
    program = Program(seed, is_cpp)
    source, elf, log = folder / f"p.{'cc' if is_cpp else 'c'}", folder / "p.elf", folder / "p.log"
    source.write_text(program.c_source(has_timer))
    command += ["-DBY_JUMP"] * program.by_jump
    run(*command, "-w", "-I", SOURCES, source, SOURCES / "transfers.S", "-o", elf)
    logged = "in_asm,exec,nochain" + ",cpu" * has_registers
    ticks = int.from_bytes(run(f"qemu-{processor}", "-d", logged, "-D", log, elf), "little")
    return compare(program, ticks, elf, log)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int, help="how many programs to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--keep", type=Path, help="work here, and stop at the first wrong one")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    tallies = {False: Counter(), True: Counter()}
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(options.first, options.first + options.count):
            if not can_run(seed):
                print(f"seed {seed}: skipped, for want of {compiler_for(seed)[1][0]} or QEMU")
                continue
            # The start-up of a C library would make a log with registers very large.
            is_bare = not compiler_for(seed)[2]
            has_registers, has_timer = is_bare and seed % 5 == 0, is_bare and seed % 7 < 2
            wrong, guesses = check(seed, options.keep or Path(scratch), has_registers, has_timer)
            outcome = ("wrong" if wrong else "right") + (" with a guess" if guesses else "")
            tallies[has_registers][outcome] += 1
            if wrong and (not guesses or options.count == 1):
                print(f"seed {seed}, {guesses} guesses:", *wrong[:6], sep="\n  ", flush=True)
                if options.keep:
                    break
    for has_registers, tally in tallies.items():
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in sorted(tally.items()))
        kind = "with" if has_registers else "without"
        print(f"{sum(tally.values())} programs {kind} registers: {outcomes}")
    return any(tally["wrong"] for tally in tallies.values())


if __name__ == "__main__":
    sys.exit(main())
