"""Where a loop that is stepped from Python gets its batches."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from scull.data.batches import Batch
from scull.data.places import place_of
from scull.data.reading import Samples
from scull.errors import ScullError
from scull.lifecycle.pacing import Leg
from scull.runtime.engine import Variables
from scull.training.ids import Prepared

_MOST_BATCHES, _MOST_SAMPLES = 8, 512
# A pause waits for the end of a group, and a job that is being stopped has little time.
_MOST_SECONDS = 0.5


class Feeder(ABC):
    kept: Sequence[str] = ()
    """The variables that `after_step` may read."""

    @abstractmethod
    def offer(self) -> int:
        """The size of the next batch, 0 if there is none, or PAUSE."""

    @abstractmethod
    def take(self) -> Batch | None: ...

    def read_ahead(self) -> None:  # noqa: B027
        """May get the next batch ready, while the step with the last one goes on."""

    def after_step(self, step: Variables) -> None:  # noqa: B027
        """Sees the variables of a step that had a batch."""

    def place(self) -> str:
        """Where in the data the last batch came from, if that is known."""
        return ""


class Reader(Feeder):
    """While a step computes, a thread reads the next batch, and gets it ready.

    Small batches are read in groups, which share the fixed costs of parsing and of pulling rows.
    """

    def __init__(self, leg: Leg, prepare: Callable[[Batch], Prepared]) -> None:
        self._leg = leg
        self._prepare = prepare
        self._last: Samples | None = None
        self._thread = ThreadPoolExecutor(1)
        self._ahead: Future[list[Prepared]] | None = None
        self._group: deque[Prepared] = deque()
        self._group_size, self._group_began = 0, 0.0
        self._next_size = 1

    def _read(self, most: int) -> list[Prepared]:
        """A fault in the samples must wait for their turn, since a checkpoint may come first."""
        upcoming, ready = self._leg.upcoming(most), []
        with suppress(ScullError):
            for batch in upcoming[0].batches(upcoming[1:]) if upcoming else ():
                ready.append(self._prepare(batch))
        return ready

    def offer(self) -> int:
        if self._group:
            return self._group[0].size
        if self._ahead:
            self._ahead.result()
        return self._leg.offer()

    def take(self) -> Batch | None:
        is_first = not self._group
        if self._ahead:
            self._group, self._ahead = deque(self._ahead.result()), None
        samples = self._leg.take()
        if not samples:
            return None
        self._last = samples
        batch = self._group.popleft() if self._group else self._prepare(samples.batch())
        if is_first:
            now = time.monotonic()
            in_time = int(_MOST_SECONDS * self._group_size / (now - self._group_began))
            self._next_size = min(_MOST_BATCHES, _MOST_SAMPLES // batch.size, in_time)
            self._group_size, self._group_began = 1 + len(self._group), now
        return replace(batch, later=tuple(self._group))

    def read_ahead(self) -> None:
        if not (self._group or self._ahead):
            self._ahead = self._thread.submit(self._read, self._next_size)

    def place(self) -> str:
        return place_of(self._last.places()) if self._last else ""
