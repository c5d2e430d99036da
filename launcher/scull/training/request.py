"""What one run of a job is asked to do."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from scull.data.stream import DataOptions
from scull.lifecycle.checkpointing import Saving
from scull.lifecycle.pacing import Pacer, Period
from scull.manifest.job import Job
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
