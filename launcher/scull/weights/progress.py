"""Counts a table's rows aloud where no supervisor listens. A quick pass says nothing."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator

from scull.weights.shards import Rows

SECONDS_BETWEEN_LINES = 2.0


def to_terminal(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class RowCounter:
    def __init__(self, activity: str, say: Callable[[str], None] = to_terminal) -> None:
        self._activity, self._say = activity, say
        self._count = 0
        self._said = time.monotonic()

    def add(self, count: int) -> None:
        self._count += count
        if time.monotonic() - self._said >= SECONDS_BETWEEN_LINES:
            self._say(f"{self._activity}: {self._count:,} rows")
            self._said = time.monotonic()

    def rows(self, parts: Iterable[Rows]) -> Iterator[Rows]:
        for part in parts:
            yield part
            self.add(len(part.keys))
