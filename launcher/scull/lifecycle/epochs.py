"""The one loop over epochs, for tables, pipelines and the classic runtime. It loads on 3.7."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from scull.data.stream import Pass, Stream, Supply
from scull.errors import UsageError
from scull.lifecycle.events import LegReport
from scull.lifecycle.examining import Examinee, Examiner
from scull.process.roles import Reporter


class NoSamplesError(UsageError):
    """All of a job's processes raise it together."""


class Learner(Examinee):
    """A process that takes part in training. All of a job's make each call together."""

    @abstractmethod
    def take_leg(self, program: int, batches: Pass) -> LegReport:
        """Trains until the pass is over for every trainer, or a pause is due."""

    @abstractmethod
    def end_epoch(self) -> None:
        """Comes after every program's pass."""


def train_epochs(
    learner: Learner,
    streams: Sequence[Stream],
    reporter: Reporter | None,
    examiner: Examiner | None = None,
) -> list[LegReport]:
    """There is a stream for each program. A process that reads no data has no `reporter`."""
    reports = []
    if examiner:
        examiner.begin()
    for report in _legs(learner, streams, examiner, reads=bool(reporter)):
        if reporter:
            reporter.send(report)
            reports.append(report)
    if max(learner.meet(int(max(each.supply for each in streams)))) == Supply.EMPTY:
        raise NoSamplesError(
            "no-data",
            "the training data gave no sample, so nothing is saved",
            "check the files and what --pipe-command prints; --drop-last needs a whole batch",
        )
    return reports


def _legs(
    learner: Learner, streams: Sequence[Stream], examiner: Examiner | None, reads: bool
) -> Iterator[LegReport]:
    began = [stream.cursor.steps for stream in streams]
    is_first = not any(learner.meet(int(any(began))))
    for passes in zip(*(stream.epochs() for stream in streams)):
        if examiner and examiner.stops_before(passes[0] if reads else None, passes[0].epoch):
            return
        for program, batches in enumerate(passes):
            while True:
                report = learner.take_leg(program, batches)
                yield report
                if not report.goes_on:
                    break
                if not examiner:
                    learner.save_midway(batches.epoch)
                elif examiner.stops_at_pause():
                    # An empty leg ends the pass, so that what it has trained is reported.
                    yield LegReport(batches.epoch, program, report.loop, False, 0, 0, 0.0, 0.0)
                    return
        # Once the steps have run out, in this run or the one that it resumes, rows age no further.
        reached = [stream.cursor.steps for stream in streams]
        if is_first or any(learner.meet(int(began != reached))):
            learner.end_epoch()
        began, is_first = reached, False
