"""What one run of a job is asked to do."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from scull.data.feeds import Feed
from scull.data.stream import DataOptions
from scull.job import Job, JobRole
from scull.weights.start import Start


@dataclass(frozen=True)
class Request:
    job: Job
    data: DataOptions
    held_out: DataOptions | None
    start: Start
    save: Path | None
    compare: bool
    scratch: Path
    """A folder that every role sees, and that goes when the run ends."""


def feeds_of(role: JobRole) -> list[Feed]:
    return [Feed(**{**feed, "shape": tuple(feed["shape"])}) for feed in role.feeds]
