"""What one run of a job is asked to do."""

from __future__ import annotations

from dataclasses import dataclass, replace

from scull.lifecycle.attempt import Assignment
from scull.lifecycle.examining import Mark
from scull.lifecycle.pacing import Pacer, Period
from scull.manifest.job import Job


@dataclass(frozen=True)
class Request(Assignment):
    job: Job

    def marked(self, mark: Mark | None) -> Request:
        return replace(self, saving=self.saving and self.saving.marked(mark))

    def pacer(self) -> Pacer:
        return Pacer(self.saving.period if self.saving else Period(), self.scratch)
