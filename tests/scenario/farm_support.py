"""Runs scripts/tracegloss-slurm on files with awkward names, and sees what its tasks read."""

import os
import shutil

from support import EXAMPLE, ROOT, TRACEGLOSS, Scenario

LINES = (EXAMPLE / "trace.txt").read_text().split("\n\n")[0].splitlines(keepends=True)
ODD = """a b'c"d %a%% $HOME `id` \\n*"""

# Stands before the real program, and notes each trace that a task reads. At the one that is named
# in the file "victim", it leaves half a part and has Slurm kill the task.
SPY = """\
#!/bin/bash
trace=${*: -1}
if [[ -n $SLURM_ARRAY_TASK_ID && $1 == export ]]; then
    printf '%s\\n' "$trace" >>read
    if [[ -f victim && $trace == "$(<victim)" ]]; then
        while [[ $1 != -o ]]; do shift; done
        echo half >"$2"
        scancel "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
        exec sleep 600
    fi
fi
exec "$REAL_TRACEGLOSS" "$@"
"""


class Farm(Scenario):
    def setUp(self):
        super().setUp()
        self.install("tracegloss", SPY)
        self.script = shutil.copy(ROOT / "scripts/tracegloss-slurm", self.scratch / "bin")
        self.elf = f"{ODD}.elf"
        shutil.copy(EXAMPLE / "program.elf", self.scratch / self.elf)
        self.result = self.scratch / f"{ODD}.pprof"
        self.environment = dict(os.environ)

    def install(self, name, script):
        self.write(f"bin/{name}", script).chmod(0o755)

    def make_traces(self, numbers):
        """Each of another length, so that no part can stand in for another."""
        names = [f"{ODD}/{number}.txt" for number in numbers]
        for number, name in zip(numbers, names):
            self.write(name, "".join(LINES[: 300 + 53 * number]))
        return names

    def farm(self, traces, *arguments, **options):
        """Runs the script, and returns its messages."""
        self.write("read", "")
        self.write("list", "".join(f"{trace}\n" for trace in traces))
        environment = self.environment | {"REAL_TRACEGLOSS": str(TRACEGLOSS)}
        words = "-o", self.result.name, "--files-from=list", self.elf, *arguments
        return self.messages(*words, program=self.script, env=environment, timeout=400, **options)

    def assertRead(self, traces):
        self.assertCountEqual((self.scratch / "read").read_text().splitlines(), traces)

    def assertAsInOneRun(self, traces, *options, result=None, views=(("top", "-fjson"),)):
        for view in views:
            self.assertSameLines(
                self.output(*view, self.elf, result or self.result),
                self.output(*view, self.elf, *traces, *options, status=None),
            )
