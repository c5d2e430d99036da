"""The listener that ends a job which has diverged, or which makes no progress."""

from __future__ import annotations

import time
from collections.abc import Callable

from scull.errors import ScullError
from scull.lifecycle.events import SECONDS_BETWEEN_REPORTS, Diverged
from scull.process.roles import Event

# One trainer's NaN reaches the others through the servers, and any of them may tell of it first.
_SECONDS_FOR_OTHERS = 1
# A longer gap means that the supervisor itself was busy or suspended, and heard nothing.
_LONGEST_GAP = 1.0


class Watchdog:
    """Every event counts as progress. A job that steps or works on files has one every 2 s."""

    def __init__(self, stall_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        """With 0 seconds, a job may stall for ever."""
        self._stall_seconds = stall_seconds
        self._clock = clock
        self._last_look = clock()
        self._silence = 0.0
        self._diverged: dict[str, Diverged] = {}
        self._since_divergence = 0.0

    def __call__(self, role: str, event: Event) -> None:
        self._silence = 0
        if isinstance(event, Diverged):
            self._diverged.setdefault(role, event)

    def look(self) -> None:
        """Raises if the job must end. To be called several times a second."""
        now = self._clock()
        passed, self._last_look = min(now - self._last_look, _LONGEST_GAP), now
        self._silence += passed
        if self._diverged:
            self._since_divergence += passed
            if self._since_divergence > _SECONDS_FOR_OTHERS:
                raise self._divergence()
        elif self._stall_seconds and self._silence > self._stall_seconds + SECONDS_BETWEEN_REPORTS:
            raise ScullError(
                "stalled",
                f"for {self._stall_seconds:g} s no trainer has taken a step,"
                " and no process has read or written a file",
                "look for a stopped process, a lost link or a pipe command that hangs;"
                " or allow more with --stall-timeout",
            )

    def _divergence(self) -> ScullError:
        role, first = min(self._diverged.items(), key=lambda each: not each[1].what)
        places = [event.place for event in self._diverged.values() if event.place]
        return ScullError(
            "not-finite",
            f"{role}: {first.what or 'a value'} is no longer finite, so nothing more is saved",
            "check those samples and the ones before them, or lower the rate;"
            " an earlier checkpoint is unchanged",
            location="\n  or ".join(places),
        )
