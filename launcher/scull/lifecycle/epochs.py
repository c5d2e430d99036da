"""The one loop over epochs, for tables, pipelines and the classic runtime. It loads on 3.7."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from scull.data.stream import Pass, Stream, Supply
from scull.errors import UsageError
from scull.lifecycle.events import LegReport
from scull.process.roles import Reporter


class NoSamplesError(UsageError):
    """All of a job's processes raise it together."""


class Learner(ABC):
    """A process that takes part in training. All of a job's make each call together."""

    @abstractmethod
    def take_leg(self, program: int, batches: Pass) -> LegReport:
        """Trains until the pass is over for every trainer, or a checkpoint is due."""

    @abstractmethod
    def save(self, epoch: int | None) -> None:
        """`epoch` is the one under way, or None at the end of the run."""

    @abstractmethod
    def end_epoch(self) -> None:
        """Comes after every program's pass."""

    @abstractmethod
    def meet(self, value: int) -> list[int]:
        """Waits for all, and gives the value that each brought."""


def train_epochs(
    learner: Learner, streams: Sequence[Stream], reporter: Reporter | None
) -> list[LegReport]:
    """There is a stream for each program. A process that reads no data has no `reporter`."""
    reports = []
    for passes in zip(*(stream.epochs() for stream in streams)):
        for program, batches in enumerate(passes):
            while True:
                report = learner.take_leg(program, batches)
                if reporter:
                    reporter.send(report)
                    reports.append(report)
                if not report.goes_on:
                    break
                learner.save(batches.epoch)
        learner.end_epoch()
    if max(learner.meet(int(max(each.supply for each in streams)))) == Supply.EMPTY:
        raise NoSamplesError(
            "no-data",
            "the training data gave no sample, so nothing is saved",
            "check the files and what --pipe-command prints; --drop-last needs a whole batch",
        )
    return reports
