"""A cluster's files, one for each hart, are one run."""

import json

from support import EXAMPLE, Scenario, needs_corpus, read
from test_gen_trace_py import RAW

ELF = EXAMPLE / "program.elf"


class Cluster(Scenario):
    def slices(self, *traces):
        events = json.loads(self.output("export", ELF, *traces, "-f", "chrome"))["traceEvents"]
        tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        return [(tracks[e["tid"]], e["ph"], e["ts"], e["name"]) for e in events if e["ph"] != "M"]

    def test_one_timeline_and_one_report(self):
        lines = read(EXAMPLE / "trace.txt").splitlines(keepends=True)
        files = [self.write(f"trace_hart_{n:05x}.txt", b"".join(lines[: 900 - n])) for n in (0, 17)]
        together = self.slices(*files)
        self.assertEqual({event[0] for event in together}, {"hart 0", "hart 17"})
        self.assertCountEqual(together, self.slices(files[0]) + self.slices(files[1]))
        self.assertIn("2 harts", self.output("report", ELF, *files))
        self.assertIn("2 traces", self.output("report", ELF, *files, "--base", files[0]))
        self.assertRefused("2 files are given", "export", ELF, files[0], files[0], "-f", "chrome")

    @needs_corpus
    def test_each_file_has_its_own_warning(self):
        files = [
            self.write(f"trace_hart_{n}.dasm", read(RAW / f"public/batchnorm-hart{n}.dasm"))
            for n in (0, 8)
        ]
        self.assertEqual(self.messages("export", *files, "-o", "t.json").count("cut short"), 2)
        self.assertRefused("cut short", "export", *files, "-o", "t.json", "--strict")
