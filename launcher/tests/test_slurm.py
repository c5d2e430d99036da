"""Jobs under a real Slurm, whose daemons run on test hosts. Its controller is on host 0."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from living import process_of, samples_trained

from hosts import eventually
from scull.weights import saved

pytestmark = [pytest.mark.sweep, pytest.mark.paddle]
NODES = (1, 2, 3)
EPOCH = 4800
_SETTINGS = """
ClusterName=test
SlurmctldHost=host0
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=/run/munge.socket
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=host[1-3] CPUs=2 RealMemory=4096
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class Slurm:
    def __init__(self, network, folder):
        self._network = network
        self.folder = folder
        (folder / "slurm.conf").write_text(_SETTINGS)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        self._variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        self.call("sh", "-c", "umask 77; head -c 128 /dev/urandom > /run/munge.key")
        files = [f"--{name}-file=/run/munge.{name}" for name in ("key", "pid", "seed")]
        self._start(0, "/usr/sbin/munged", "-F", "-f", "--socket=/run/munge.socket", *files)
        self.call("sh", "-c", "until [ -S /run/munge.socket ]; do sleep 0.1; done")
        self.daemons = [self._start(0, "/usr/sbin/slurmctld", "-D")]
        self.daemons += [self._start(node, "/usr/sbin/slurmd", "-D") for node in NODES]
        self.until(lambda: self.call("sinfo", "-h", "-p", "usual", "-o", "%D %t") == "3 idle\n")

    def _start(self, host, *command):
        return self._network.start(host, *command, env=self._variables)

    def call(self, *command):
        started = self._start(0, "env", "-C", self.folder, *command)
        assert started.wait() == 0, started.log
        return started.log

    @property
    def output(self):
        path = self.folder / "slurm-1.out"
        return path.read_text() if path.exists() else ""

    def until(self, condition):
        eventually(condition, lambda: "\n".join([*(d.log for d in self.daemons), self.output]))

    def state(self):
        return re.search(r"JobState=(\w+)", self.call("scontrol", "show", "job", 1))[1]

    def await_end(self):
        self.until(lambda: self.state() not in ("PENDING", "RUNNING", "COMPLETING"))
        return self.state()

    def release(self):
        """Slurm holds a requeued job back for two minutes."""
        self.until(lambda: self.state() == "PENDING")
        self.call("scontrol", "update", "JobId=1", "StartTime=now")

    def process_of(self, role):
        return process_of(self._network.root, role)


@pytest.fixture
def slurm(network, shop, root):
    if os.geteuid() or not shutil.which("slurmd", path="/usr/sbin"):
        pytest.skip("needs root, and Debian's slurm-wlm and munge")
    shop.transpile(root / "testdata/ctr", servers=1)
    cluster = Slurm(network, shop.folder)
    cluster.saved = shop.folder / "it's $(saved) here"

    def submit(*more, data=root / "testdata/ctr/train-*.txt"):
        flags = ["--data", data, "--save", cluster.saved.name, "--batch-size", 20, *more]
        said = cluster.call(root / "scull", "submit", shop.job, "--to", "slurm", *flags)
        assert "job.sbatch as 1\n" in said

    cluster.submit = submit
    return cluster


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


def test_the_job_finishes_though_a_server_and_then_a_whole_task_are_killed(slurm):
    slurm.submit("--epochs", 6, "--save-every", 100)
    slurm.until(lambda: "at step" in slurm.output)
    os.kill(slurm.process_of("server-0"), signal.SIGKILL)
    slurm.until(lambda: "epoch 3:" in slurm.output.partition("interrupted run")[2])
    os.kill(parent_of(parent_of(slurm.process_of("trainer-0"))), signal.SIGKILL)
    assert slurm.await_end() == "COMPLETED", slurm.output
    assert "restart 2 of 3" in slurm.output
    assert samples_trained(slurm.saved) == 6 * EPOCH


def test_the_time_limit_saves_and_requeues(slurm):
    slurm.submit("--epochs", 10**6)
    slurm.until(lambda: "epoch 1:" in slurm.output)
    # The signal is due 130 s before the end, and Slurm looks for that twice a minute.
    slurm.call("scontrol", "update", "JobId=1", "TimeLimit=2")
    slurm.until(lambda: slurm.state() == "PENDING")
    assert "stopped by SIGTERM, after saving" in slurm.output
    slurm.call("scontrol", "update", "JobId=1", "TimeLimit=60")
    slurm.release()
    slurm.until(lambda: "finishing the interrupted run" in slurm.output)


def test_a_preempted_job_saves_and_finishes_later(slurm):
    slurm.submit("--epochs", 12)
    slurm.until(lambda: "epoch 1:" in slurm.output)
    slurm.call("srun", "--partition=urgent", "--nodes=3", "--exclusive", "true")
    assert not saved.read(slurm.saved).manifest.finished, slurm.output
    slurm.release()
    assert slurm.await_end() == "COMPLETED", slurm.output
    assert samples_trained(slurm.saved) == 12 * EPOCH


def test_a_cancelled_job_saves_and_stays_cancelled(slurm):
    """The save has to wait for the next batch, and so for the pipe command."""
    slurm.submit("--epochs", 10**6, "--pipe-command", "sleep 8; cat")
    slurm.until(lambda: "epoch 1:" in slurm.output)
    slurm.call("scancel", 1)
    assert slurm.await_end() == "CANCELLED"
    assert samples_trained(slurm.saved) >= EPOCH, slurm.output


def test_a_pipeline_with_bad_data_fails_the_job(slurm, shop, root):
    shop.transpile(root / "testdata/ctr", servers=1, trainers=1, heter={"auto_place": True})
    bad = shop.folder / "bad"
    bad.write_text((root / "testdata/ctr/train-0.txt").read_text() + "1 0\n")
    slurm.submit(data=bad)
    assert slurm.await_end() == "FAILED"
    assert "error[data-malformed]" in slurm.output and "restart" not in slurm.output
