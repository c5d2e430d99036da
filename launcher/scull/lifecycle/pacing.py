"""When a run saves and evaluates. A pass is cut into legs, with a pause for that between them."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from scull.errors import UsageError

if TYPE_CHECKING:
    from scull.data.reading import Samples
    from scull.data.stream import Pass

PAUSE = -1
_SECONDS = {"s": 1, "m": 60, "h": 3600}


def request_file(scratch: Path) -> Path:
    """Exists from a request for a checkpoint until that is begun."""
    return scratch / "save-requested"


class SaveRequestedError(Exception):
    """An evaluation gives way, since a job that is being stopped has little time to save."""


@dataclass(frozen=True)
class Period:
    steps: float = float("inf")
    seconds: float = float("inf")

    @staticmethod
    def parse(text: str) -> Period | None:
        """Of a number of steps, or of a time such as 30s. None for anything else."""
        match = re.fullmatch(r"(\d+)|(\d+(?:\.\d+)?)([smh])", text, re.ASCII)
        if not match or not float(match[1] or match[2]):
            return None
        if match[1]:
            return Period(steps=int(match[1]))
        return Period(seconds=float(match[2]) * _SECONDS[match[3]])


def save_period(text: str | None) -> Period:
    if text is None:
        return Period()
    period = Period.parse(text)
    if period is None:
        raise UsageError(
            "save-option",
            f'--save-every is "{text}"',
            "give a number of steps, as in 1000, or a time, as in 30s, 10m or 1.5h",
        )
    return period


class Clock:
    """One trainer's steps and time since something was last done."""

    def __init__(self, period: Period) -> None:
        self.period = period
        self.restart()

    def restart(self, steps: int = 0) -> None:
        self.steps = steps
        self._began = time.monotonic()

    def is_due(self) -> bool:
        """Only after a step, so that training goes on however short the period is."""
        return self.steps > 0 and (
            self.steps >= self.period.steps or time.monotonic() - self._began >= self.period.seconds
        )


class Pacer:
    def __init__(self, period: Period, scratch: Path) -> None:
        self.saving = Clock(period)
        self.scoring = Clock(Period())
        self._request = request_file(scratch)

    def meet_request(self) -> None:
        """To be called once every trainer has paused, and before any goes on."""
        with suppress(FileNotFoundError):
            self._request.unlink()

    def count_step(self) -> None:
        self.saving.steps += 1
        self.scoring.steps += 1

    def is_save_requested(self) -> bool:
        return self._request.exists()

    def is_save_due(self) -> bool:
        return self.saving.is_due() or (self.saving.steps > 0 and self.is_save_requested())

    def is_due(self) -> bool:
        return self.scoring.is_due() or self.is_save_due()


class Leg:
    """The batches of a pass, up to the next pause."""

    def __init__(self, batches: Pass, pacer: Pacer) -> None:
        self._batches = batches
        self._pacer = pacer

    def offer(self) -> int:
        """The size of the next batch, 0 at the end of the pass, or PAUSE."""
        size = self._batches.next_size()
        return PAUSE if size and self._pacer.is_due() else size

    def peek(self) -> Samples | None:
        return self._batches.peek()

    def upcoming(self, most: int) -> list[Samples]:
        """The next batches. No pause that goes by steps falls between them."""
        clocks = (self._pacer.saving, self._pacer.scoring)
        most = int(min(most, *(clock.period.steps - clock.steps for clock in clocks)))
        return self._batches.upcoming(max(most, 1))

    def take(self) -> Samples | None:
        """None at the end of the pass."""
        samples = next(self._batches, None)
        if samples:
            self._pacer.count_step()
        return samples

    def __iter__(self) -> Iterator[Samples]:
        while self.offer() > 0:
            self._pacer.count_step()
            yield next(self._batches)
