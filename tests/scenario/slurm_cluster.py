"""A real Slurm cluster of one node, run from a private folder and on loopback only."""

import contextlib
import os
import shutil
import socket
import subprocess
import time

PATH = f"{os.environ['PATH']}:/usr/sbin"
IS_INSTALLED = all(
    shutil.which(program, path=PATH) for program in ("munged", "slurmctld", "slurmd", "sbatch")
)
PATIENCE = 180  # seconds; only a broken cluster uses them up

# Slurm's daemons listen wherever the machine's name leads, which may be nowhere or a public
# address. Preloaded, this gives them another name.
HOST_NAME = """
#include <stdio.h>
int gethostname(char *name, size_t size) { return snprintf(name, size, "127.0.0.1") < 0; }
"""

# The node claims a CPU for each task, needs no cgroups, and is scheduled without delay. Without
# EnableIPv6, not even 127.0.0.1 resolves on a machine that has no other address.
CONFIGURATION = """\
ClusterName=test
SlurmctldHost=127(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny,EnableIPv6
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
MessageTimeout=60
ReturnToService=2
MaxArraySize={max_array_size}
NodeName=node NodeAddr=127.0.0.1 CPUs={max_array_size}
PartitionName=all Nodes=node Default=YES
"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


class Cluster(contextlib.ExitStack):
    """Commands reach it through `environment`. `close` ends its jobs and daemons."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.daemons = []
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM", "SBATCH"))}
        self.environment = inherited | {"PATH": PATH, "SLURM_CONF": str(folder / "slurm.conf")}

    def start(self, max_array_size):
        folder = self.folder
        build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "host_name.so"]
        subprocess.run(build, input=HOST_NAME, text=True, check=True)
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(folder=folder, ports=free_ports(2), max_array_size=max_array_size)
        )
        (folder / "spool").mkdir()
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self.launch(
            "munged", "-Ff", "--origin=127.0.0.1", f"--socket={folder}/munge.socket", *files
        )
        self.wait_until("munged listens", (folder / "munge.pid").exists)
        self.launch("slurmctld", "-Dc")
        self.launch("slurmd", "-D", "-N", "node")
        self.wait_until("the node is idle", lambda: self.ask("sinfo", "-ho", "%t") == "idle")
        self.callback(self.cancel_jobs)

    def launch(self, *command):
        environment = self.environment | {"LD_PRELOAD": str(self.folder / "host_name.so")}
        with (self.folder / f"{command[0]}.log").open("wb") as log:
            daemon = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.daemons.append(daemon)
        self.callback(daemon.wait)
        self.callback(daemon.kill)

    def ask(self, *command):
        """What the command prints, or None if it fails."""
        done = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, check=False
        )
        return None if done.returncode else done.stdout.strip()

    def wait_until(self, what, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline or any(d.poll() is not None for d in self.daemons):
                logs = "\n".join(log.read_text() for log in sorted(self.folder.glob("*.log")))
                raise AssertionError(f"gave up waiting until {what}:\n{logs}")
            time.sleep(0.2)

    def wait_for_jobs(self):
        self.wait_until("the queue is empty", lambda: self.ask("squeue", "-h") == "")

    def cancel_jobs(self):
        self.ask("scancel", "--partition=all")
        self.wait_for_jobs()
