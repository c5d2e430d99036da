"""How a trainer of either runtime finds that training has diverged. This loads on Python 3.7."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from scull.lifecycle.events import Diverged
from scull.process.roles import Reporter

LOSS = "the loss"
GRADIENT = "the gradient of a table's rows"
_SHARE_OF_TIME = 0.01


class WeightWatch:
    """Looks at the weights that a trainer holds, as often as a small share of its time allows.

    The loss need not show that they have diverged: a relu or a sigmoid can hide it.
    """

    def __init__(self, names: Sequence[str], read: Callable[[str], NDArray[Any]]) -> None:
        self._names = names
        self._read = read
        self._next_look = 0.0

    def fault(self, *, now: bool = False) -> str | None:
        """What is not finite, if a look is due or is wanted `now`."""
        if not now and time.monotonic() < self._next_look:
            return None
        began = time.thread_time()
        name = next((n for n in self._names if not np.isfinite(self._read(n)).all()), None)
        self._next_look = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_TIME
        return name and f'the weight "{name}"'


def halt(reporter: Reporter, what: str, place: str) -> NoReturn:
    reporter.send(Diverged(what, place))
    await_end()


def await_end() -> NoReturn:
    """Waits for the supervisor to end the job. Nobody can save while a trainer stays away."""
    while True:
        threading.Event().wait()
