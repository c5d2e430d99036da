"""How a role tells the supervisor how far it has come. This module loads on Python 3.7."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from scull.process.roles import Event, tell

TRAINING, EVALUATING, PREDICTING = "training", "evaluating", "predicting"
_SECONDS_BETWEEN_REPORTS = 0.5


@dataclass(frozen=True)
class Advanced(Event):
    task: str
    """In the user's words."""
    count: int = 0
    unit: str = ""
    """What is counted, if anything is."""
    done: float | None = None
    """The part of the task, if that is known. Of training, it spans all epochs."""
    program: int = 0
    epoch: int = 0


class Throttle:
    def __init__(self) -> None:
        self._next = 0.0

    def is_due(self) -> bool:
        """True at first, and then twice a second."""
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + _SECONDS_BETWEEN_REPORTS
        return True


_tasks: list[tuple[str, Throttle]] = []


@contextmanager
def working_on(task: str) -> Iterator[None]:
    """Names the task to which `count_rows` adds. Afterwards, the one around it goes on."""
    _tasks.append((task, Throttle()))
    tell(Advanced(task))
    try:
        yield
    finally:
        _tasks.pop()
    if _tasks:
        tell(Advanced(_tasks[-1][0]))


def count_rows(rows: int, done: float | None) -> None:
    """For code that goes through a table, and need not know what for."""
    if _tasks and _tasks[-1][1].is_due():
        tell(Advanced(_tasks[-1][0], rows, "rows", done))
