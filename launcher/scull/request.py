"""What one run of a job is asked to do."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from scull.data.feeds import Feed
from scull.data.stream import DataOptions
from scull.job import Job, JobRole
from scull.keeping import Saving, Team
from scull.pacing import Pacer, Period
from scull.serving.inference import Task
from scull.weights.start import Start


@dataclass(frozen=True)
class Request:
    job: Job
    data: DataOptions
    held_out: DataOptions | None
    start: Start
    saving: Saving | None
    compare: bool
    prediction: Task | None
    scratch: Path
    """A folder that goes when the run ends. On a cluster, each role has its own."""
    orders: int | None = None
    """The descriptor through which a user's loop directs the trainer, if one does."""

    def pacer(self) -> Pacer:
        return Pacer(self.saving.period if self.saving else Period(), self.scratch)


def team_of(job: Job) -> Team:
    replicas = [stage.replicas for stage in job.stages] or [job.trainers]
    return Team(job.mode, len(job.roles), replicas)


def feeds_of(role: JobRole) -> list[Feed]:
    return [Feed(**{**feed, "shape": tuple(feed["shape"])}) for feed in role.feeds]
