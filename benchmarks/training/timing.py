"""Runs a job, and reads its clock, CPU time, memory and traffic from outside after each epoch."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from scull.process.activity import family

SECONDS_PER_JOB = 600


class Mark(NamedTuple):
    """Totals over a job's processes, since its launch."""

    seconds: float
    cpu: float
    traffic: int
    """The bytes that went through its private network."""
    memory: int
    """The most bytes that any one of them has held."""


class Run(NamedTuple):
    marks: list[Mark]
    epochs: list[dict[str, Any]]
    held_out: float
    """The loss on the samples that it did not train on."""

    def after_first(self, field: str) -> float:
        """Without the first epoch, and without Fleet's preparation of each later one."""
        spent = getattr(self.marks[-1], field) - getattr(self.marks[0], field)
        return float(spent - sum(each.get(f"setup_{field}", 0) for each in self.epochs[1:]))

    def training_seconds(self) -> float:
        """Of all epochs, by the job's own clock."""
        return float(sum(each["seconds"] for each in self.epochs))


def _mark(root: int, began: float) -> Mark:
    now, ticks, traffic, memory = time.monotonic(), 0, 0, 0
    outside = os.readlink("/proc/self/ns/net")
    for folder in (Path(f"/proc/{process}") for process in family(root)):
        with suppress(OSError, IndexError):
            ticks += sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:15]))
            memory = max(memory, int((folder / "status").read_text().split("VmHWM:")[1].split()[0]))
            if os.readlink(folder / "ns/net") != outside:
                traffic = int((folder / "net/dev").read_text().split("lo:")[1].split()[0])
    return Mark(now - began, ticks / os.sysconf("SC_CLK_TCK"), traffic, memory << 10)


def watch(
    command: Sequence[object], steps: int, environment: Mapping[str, str] | None = None
) -> Run | str:
    """`steps` are those of all trainers in all epochs. A job that fails gives its last words.

    The job must go on to score held-out data, so that it outlives its last epoch.
    """
    marks, said, began = [], [], time.monotonic()
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **(environment or {})},
    ) as job:
        assert job.stdout is not None and job.stderr is not None
        limit = threading.Timer(SECONDS_PER_JOB, job.terminate)
        limit.daemon = True
        limit.start()
        for line in job.stderr:
            said.append(line)
            if line.startswith("epoch "):
                marks.append(_mark(job.pid, began))
        output = job.stdout.read()
        limit.cancel()
    if job.returncode != 0:
        return "".join(said[-30:])
    results = json.loads(output)
    epochs, held_out = results["epochs"], results["eval"][0]["loss"]
    if (taken := sum(sum(each["trainer_steps"]) for each in epochs)) != steps:
        sys.exit(f"{command[1]} took {taken} steps, and should have taken {steps}")
    if held_out is None or not math.isfinite(held_out):
        sys.exit(f"{command[1]} diverged")
    return Run(marks, epochs, held_out)


def required(run: Run | str) -> Run:
    if isinstance(run, str):
        sys.exit(f"a job failed:\n{run}")
    return run
