"""scripts/tracegloss-slurm on a real Slurm."""

import os
import unittest

import slurm_cluster
from farm_support import Farm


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
