"""What roles tell the supervisor, which hands it to its listeners. This loads on Python 3.7."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from scull.process.roles import Event, Reporter

SECONDS_BETWEEN_REPORTS = 2


@dataclass(frozen=True)
class Status(Event):
    """A line for the user."""

    text: str


@dataclass(frozen=True)
class Stepped(Event):
    steps: int
    loss: float
    """The mean since this trainer's last such event."""


@dataclass(frozen=True)
class LegReport(Event):
    """What one trainer did in one program's pass, or in the part of it up to a checkpoint."""

    epoch: int
    program: int
    loop: str
    goes_on: bool
    """Whether the pass is not over, because a checkpoint or an evaluation is due."""
    steps: int
    samples: int
    seconds: float
    loss_total: float
    largest_lead: int = 0
    shared_steps: int = 0
    """The steps that sync trainers took together. `loss_total` is then a part of their losses."""

    def after(self, earlier: LegReport) -> LegReport:
        """One report for two legs of a pass."""
        return replace(
            self,
            steps=earlier.steps + self.steps,
            samples=earlier.samples + self.samples,
            seconds=earlier.seconds + self.seconds,
            loss_total=earlier.loss_total + self.loss_total,
            shared_steps=earlier.shared_steps + self.shared_steps,
            largest_lead=max(earlier.largest_lead, self.largest_lead),
        )


@dataclass(frozen=True)
class Diverged(Event):
    what: str
    """What is no longer finite, unless another stage found it."""
    place: str
    """The batch at which that showed, if this role knows."""


@dataclass(frozen=True)
class Dumped(Event):
    """A classic job's save program has run. Its trainer waits until the files are taken."""

    occasion: str
    """One of "first", "midway" and "last"."""
    epoch: int | None
    standing: dict[str, Any] | None = None
    is_best: bool = False
    """These two are the save's `Mark`."""


@dataclass(frozen=True)
class Published(Event):
    """A checkpoint is in its folder."""

    folder: str
    steps: int
    finished: bool


@dataclass(frozen=True)
class Evaluated(Event):
    program: str
    samples: int
    loss: float
    """The mean for a sample."""
    auc: dict[str, float | None]
    """By prediction."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    """By name. None where the data gives one no value."""
    undefined: dict[str, str] = field(default_factory=dict)
    """Why, for each of those."""
    steps: int = 0
    """The job's steps so far, as a checkpoint counts them."""


@dataclass(frozen=True)
class Judged(Event):
    """How a run that compares its evaluations has ended."""

    standing: dict[str, Any]
    """The fields of a `Standing`."""
    is_best_kept: bool
    has_stopped_early: bool


@dataclass(frozen=True)
class Predicted(Event):
    file: str
    samples: int
    fetches: list[str]


@dataclass(frozen=True)
class Compared(Event):
    """How one parameter of the job ended, beside the same of a local run."""

    parameter: str
    verdict: str
    difference: float
    change: float


class Progress:
    """The mean loss since the last report. `totals` gives the steps so far, and their loss."""

    def __init__(self, reporter: Reporter, totals: Callable[[], tuple[int, float]]) -> None:
        self._reporter = reporter
        self._totals = totals
        self._reported = (time.monotonic(), *totals())

    def report_if_due(self) -> None:
        then, steps_then, loss_then = self._reported
        if time.monotonic() - then < SECONDS_BETWEEN_REPORTS:
            return
        steps, loss = self._totals()
        if steps > steps_then:
            self._reporter.send(Stepped(steps, (loss - loss_then) / (steps - steps_then)))
            self._reported = (time.monotonic(), steps, loss)
