"""When a run saves. A pass over the data is cut into legs, with a checkpoint between them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scull.data.reading import Samples
from scull.data.stream import Pass

PAUSE = -1


def request_file(scratch: Path) -> Path:
    """Exists from a request for a checkpoint until that is begun."""
    return scratch / "save-requested"


@dataclass(frozen=True)
class Period:
    steps: float = float("inf")
    seconds: float = float("inf")


class Pacer:
    """One trainer's steps and time since the last checkpoint."""

    def __init__(self, period: Period, scratch: Path) -> None:
        self._period = period
        self._request = request_file(scratch)
        self.restart()

    def restart(self) -> None:
        self._steps = 0
        self._began = time.monotonic()

    def meet_request(self) -> None:
        """To be called once every trainer has paused, and before any goes on."""
        with suppress(FileNotFoundError):
            self._request.unlink()

    def count_step(self) -> None:
        self._steps += 1

    def is_due(self) -> bool:
        """Only after a step, so that training goes on however short the period is."""
        return self._steps > 0 and (
            self._steps >= self._period.steps
            or time.monotonic() - self._began >= self._period.seconds
            or self._request.exists()
        )


class Leg:
    """The batches of a pass, up to the next checkpoint."""

    def __init__(self, batches: Pass, pacer: Pacer) -> None:
        self._batches = batches
        self._pacer = pacer

    def offer(self) -> int:
        """The size of the next batch, 0 at the end of the pass, or PAUSE."""
        size = self._batches.next_size()
        return PAUSE if size and self._pacer.is_due() else size

    def peek(self) -> Samples | None:
        return self._batches.peek()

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
