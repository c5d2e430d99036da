"""What a trainer tells the supervisor as it trains, in any loop."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

from scull.process.roles import Reporter

SECONDS_BETWEEN_REPORTS = 2


class LegReport(NamedTuple):
    """What one trainer did in one program's pass, or in the part of it up to a checkpoint."""

    epoch: int
    program: int
    loop: str
    goes_on: bool
    """Whether the pass is not over, because a checkpoint is due."""
    steps: int
    samples: int
    seconds: float
    loss_total: float
    largest_lead: int = 0

    def send_to(self, reporter: Reporter) -> None:
        reporter.send(kind="leg", **self._asdict())

    def after(self, earlier: LegReport) -> LegReport:
        """One report for two legs of a pass."""
        return self._replace(
            steps=earlier.steps + self.steps,
            samples=earlier.samples + self.samples,
            seconds=earlier.seconds + self.seconds,
            loss_total=earlier.loss_total + self.loss_total,
            largest_lead=max(earlier.largest_lead, self.largest_lead),
        )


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
            mean = (loss - loss_then) / (steps - steps_then)
            self._reporter.send(kind="progress", steps=steps, loss=mean)
            self._reported = (time.monotonic(), steps, loss)
