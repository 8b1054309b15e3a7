"""scripts/tracegloss-slurm: on a real Slurm, and its bookkeeping on a stand-in for one."""

import os
import shutil
import unittest

import slurm_cluster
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

# Each job is run at once. The file "meanwhile" is a script for the time that a job is queued.
STAND_INS = {
    "sbatch": """\
#!/bin/bash
printf '%s\\n' "$@" >>sbatch-words
[[ ! -f meanwhile ]] || sh meanwhile
last=
while [[ $1 == -* ]]; do
    [[ $1 != --array=* ]] || last=${1##*-}
    shift
done
for task in $(seq 0 "${last:-0}"); do
    SLURM_JOB_ID=$task SLURM_ARRAY_TASK_ID=${last:+$task} "$@" >&2
done
echo '7;cluster'
""",
    "squeue": "#!/bin/sh\n[ ! -f queue ] || cat queue\n",
    "scontrol": "#!/bin/sh\necho 'MaxArraySize            = 2'\n",
}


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


@unittest.skipUnless(os.geteuid() == 0, "only root can start Slurm")
@unittest.skipUnless(slurm_cluster.IS_INSTALLED, "slurmctld, slurmd and munge are not installed")
class RealSlurm(Farm):
    def test_a_killed_task_is_redone(self):
        (self.scratch / "slurm").mkdir()
        cluster = slurm_cluster.Cluster(self.scratch / "slurm")
        self.addCleanup(cluster.close)
        cluster.start(max_array_size=16)
        self.environment = cluster.environment
        traces = self.make_traces(range(16))

        victim = self.write("victim", traces[11])
        messages = self.farm(traces, "--wait", "--sbatch=--time=10", status=2)
        self.assertIn("makes 16 of 16 parts in 16 tasks", messages)
        self.assertIn(f"{traces[11]} has no part", messages)
        self.assertIn("1 of 16 parts are missing", messages)
        self.assertRead(traces)
        self.assertFalse(self.result.exists())

        victim.unlink()
        self.farm(traces)
        cluster.wait_for_jobs()
        self.assertRead([traces[11]])
        views = ("top", "-fjson"), ("calls", "--edges"), ("export", "-flcov")
        self.assertAsInOneRun(traces, views=views)


class Bookkeeping(Farm):
    def setUp(self):
        super().setUp()
        for name, script in STAND_INS.items():
            self.install(name, script)
        self.environment["PATH"] = f"{self.scratch}/bin:{os.environ['PATH']}"

    def test_a_changed_list_or_trace(self):
        a, b, c, d = self.make_traces(range(4))
        self.assertIn("3 of 3 parts in 2 tasks", self.farm([a, b, c], f"--sbatch=--comment={ODD}"))
        self.assertRead([a, b, c])
        self.assertIn(f"\n--comment={ODD}\n", (self.scratch / "sbatch-words").read_text())

        # Another trace of the same size and date.
        before = (self.scratch / b).stat()
        changed = self.write(b, (self.scratch / b).read_text().replace("0x80000004", "0x80000008"))
        os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.farm([f"\ufeff{d}\r", "", f" {c}\t", b, d])
        self.assertRead([b, d])
        self.assertAsInOneRun([d, c, b, d])

        self.farm([a, d], "--wait")
        self.assertRead([])
        self.assertAsInOneRun([a, d])

    def test_changed_options_or_elf(self):
        traces = self.make_traces([1])
        self.farm(traces)
        self.farm(traces, "--", "--from=main")
        self.assertRead(traces)
        self.assertAsInOneRun(traces, "--from=main")
        os.utime(self.scratch / self.elf, (0, 0))
        self.farm(traces)
        self.assertRead(traces)

    def test_a_trace_that_misses_the_region_is_no_failure(self):
        traces = self.make_traces([0, 9])
        self.farm(traces, "--wait", "--", "--from=insn:500")
        self.assertAsInOneRun(traces, "--from=insn:500")

    def test_a_bad_trace_leaves_no_result_but_keeps_the_others(self):
        traces = self.make_traces([0, 1])
        self.result.write_text("last night's")
        self.write("bad", "dear diary\n")
        self.assertIn("bad has no part", self.farm(["bad", *traces], "--wait", status=2))
        self.assertFalse(self.result.exists())
        (partial,) = self.scratch.glob("*.work/*/partial.pprof")
        self.assertAsInOneRun(traces, result=partial)

    def test_a_file_that_changes_in_the_queue_gives_no_part(self):
        traces = self.make_traces([0])
        for files in "*/0.txt", "*.elf":
            self.write("meanwhile", f"touch -t 200001010000 {files}")
            self.assertIn("has changed since", self.farm(traces, "--wait", status=2))

    def test_refusals(self):
        traces = self.make_traces([0])
        for pattern, *arguments in [
            ("absent: not a file", "absent"),
            ("is an input", "-o", traces[0]),
            ("cannot follow --", "--", "--from", "main"),
            ("not an option of export", "--", "--bogus"),
            ("go after --", "--inline"),
            ("number above 0", "--tasks=0"),
        ]:
            self.assertIn(pattern, self.farm(traces, *arguments, status=2))
        self.write("queue", "41\n41\n42\n")
        self.assertIn("scancel 41 42", self.farm(traces, status=2))
        self.assertFalse((self.scratch / "sbatch-words").exists())
