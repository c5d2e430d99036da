"""Works out a task's rate and its time left from what the roles report."""

from __future__ import annotations

from collections import deque

from scull.process.progress import Advanced

_SECONDS_FOR_RATE = 10
_LEAST_SECONDS = 0.4


class Meter:
    """One task, in which several trainers and programs may take part."""

    def __init__(self, first: Advanced, now: float, programs: int = 1) -> None:
        self.last = first
        self.began = now
        self._programs = programs
        self._reports: dict[tuple[int, str], Advanced] = {}
        self._counts: deque[tuple[float, int]] = deque()
        # A run that resumes does not begin at 0.
        self._done_before = first.done or 0.0

    def add(self, role: str, event: Advanced, now: float) -> None:
        self.last = self._reports[event.program, role] = event
        self._counts.append((now, self.count))
        while len(self._counts) > 2 and self._counts[1][0] < now - _SECONDS_FOR_RATE:
            self._counts.popleft()

    @property
    def count(self) -> int:
        return sum(each.count for each in self._reports.values())

    @property
    def done(self) -> float | None:
        """A program is as far as its slowest trainer."""
        slowest: dict[int, float] = {}
        for each in self._reports.values():
            if each.done is not None:
                slowest[each.program] = min(each.done, slowest.get(each.program, 1))
        if not slowest:
            return None
        waiting = self._programs - len(slowest)
        return (sum(slowest.values()) + waiting * self._done_before) / self._programs

    @property
    def rate(self) -> float | None:
        """Of the last few seconds."""
        (then, earlier), (now, count) = self._counts[0], self._counts[-1]
        return (count - earlier) / (now - then) if now - then >= _LEAST_SECONDS else None

    @property
    def seconds_left(self) -> float | None:
        """At the pace so far, which includes the pauses for saving and evaluating."""
        done, seconds = self.done, self._counts[-1][0] - self.began
        if done is None or done <= self._done_before or seconds < _LEAST_SECONDS:
            return None
        return seconds * (1 - done) / (done - self._done_before)
