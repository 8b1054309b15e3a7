"""Which parts scripts/tracegloss-slurm makes and merges, with stand-ins for Slurm's commands."""

import os

from farm_support import ODD, Farm

# Each job is run at once. The file "meanwhile" is a script for the time that a job is queued.
STAND_INS = {
    "sbatch": """\
#!/bin/bash
printf '%s\\n' "$@" >>sbatch-words
[[ ! -f meanwhile ]] || sh meanwhile
last=
while [[ $1 == -* ]]; do
    [[ $1 != --partition=typo ]] || exit 1
    [[ $1 != --array=* ]] || last=${1##*-}
    shift
done
for task in $(seq 0 "${last:-0}"); do
    SLURM_JOB_ID=$task SLURM_ARRAY_TASK_ID=${last:+$task} "$@" >&2
done
echo '7;cluster'
""",
    "squeue": """\
#!/bin/sh
echo "$SQUEUE_PARTITION" "$@" >>squeue-words
[ ! -f queue ] || cat queue
""",
    "scontrol": "#!/bin/sh\necho 'MaxArraySize            = 2'\n",
}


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

    def test_a_part_that_was_cut_short(self):
        traces = self.make_traces([0, 1])
        self.farm(traces)
        (part,) = self.scratch.glob("*.work/parts/**/1.txt/*.pprof")
        part.write_bytes(part.read_bytes()[:-1])
        self.farm(traces)
        self.assertRead([traces[1]])
        self.assertAsInOneRun(traces)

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

    def test_warnings_are_repeated_for_as_long_as_a_part_is_used(self):
        cut, whole = self.make_traces([0, 1])
        self.write(cut, (self.scratch / cut).read_text()[:-1])
        for read in [cut, whole], []:
            messages = self.farm([cut, whole], "--wait")
            self.assertRead(read)
            self.assertRegex(messages, r"tracegloss-slurm: .*/0.txt: warning: .* cut short")
            self.assertNotIn("1.txt", messages)

    def test_lists_that_were_joined_and_name_the_elf_file(self):
        a, b = self.make_traces([0, 1])
        self.farm([f"\ufeff{a}", f"\ufeff{b}", self.elf])
        self.assertRead([a, b])
        self.assertAsInOneRun([a, b])

    def test_a_bad_trace_keeps_the_earlier_result_and_the_other_parts(self):
        traces = self.make_traces([0, 1])
        self.result.write_text("last night's")
        self.write("bad", "dear diary\n")
        self.assertIn("bad has no part", self.farm(["bad", *traces], "--wait", status=2))
        self.assertEqual(self.result.read_text(), "last night's")
        (partial,) = self.scratch.glob("*.work/*/partial.pprof")
        self.assertAsInOneRun(traces, result=partial)

    def test_a_file_that_changes_in_the_queue_gives_no_part(self):
        traces = self.make_traces([0])
        for files in "*/0.txt", "*.elf":
            self.write("meanwhile", f"touch -t 200001010000 {files}")
            self.assertIn("has changed since", self.farm(traces, "--wait", status=2))

    def test_a_failure_keeps_the_earlier_result(self):
        traces = self.make_traces([0])
        self.farm(traces, "--wait")
        earlier = self.result.read_bytes()
        self.farm(traces, "--wait", "--sbatch=--partition=typo", status=2)
        messages = self.farm(traces, "--wait", "--", "--from=insn:5000", status=1)
        self.assertIn("no trace reaches the region", messages)
        self.assertEqual(self.result.read_bytes(), earlier)

    def test_a_forgotten_name_after_o(self):
        first, second = self.make_traces([0, 1])
        self.assertIn("this is a trace", self.farm([second], "-o", first, status=2))
        self.farm([second], "-o", first, "--force")
        self.assertAsInOneRun([second], result=first)

    def test_a_cluster_without_arrays(self):
        self.install("scontrol", "#!/bin/sh\necho 'MaxArraySize = 0'\n")
        self.install("tracegloss", '#!/bin/sh\nexec "$REAL_TRACEGLOSS" "$@"\n')
        traces = self.make_traces(range(3))
        self.farm(traces, "--wait", "--tasks=2")
        self.assertAsInOneRun(traces)
        words = (self.scratch / "sbatch-words").read_text()
        self.assertNotIn("--array", words)
        self.assertIn("--dependency=afterany:7:7\n", words)

    def test_waiting_asks_the_jobs_cluster_without_filters(self):
        self.environment["SQUEUE_PARTITION"] = "other"
        self.write("queue", "CLUSTER: cluster\n")
        self.farm(self.make_traces([0]), "--wait", "--sbatch=--clusters=far,cluster")
        asked = [
            line.split()[:2] for line in (self.scratch / "squeue-words").read_text().splitlines()
        ]
        self.assertEqual(
            asked, [["--clusters=far,cluster", "--all"], ["--clusters=cluster", "--all"]]
        )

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
