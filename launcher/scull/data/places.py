"""Where in the data a batch came from."""

from __future__ import annotations

from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_MOST_RANGES = 64
# Paddle's own loop reads 100 batches ahead, and a pipe holds up to this many samples more.
_SAMPLES_IN_A_PIPE = 1 << 14
_BATCHES_BEHIND = 1024


class Places(NamedTuple):
    """Each sample's file, and its line or row there."""

    paths: Sequence[Path]
    numbers: Sequence[int]
    note: str = ""
    """Follows the places, if the numbers need explaining."""


def place_of(*parts: Places) -> str:
    """As in "a.txt:33-64", or "a.txt:3,17-18; b.txt:9" for samples that were shuffled."""
    ranges: dict[Path, list[list[int]]] = defaultdict(list)
    for number, path in sorted(pair for part in parts for pair in zip(part.numbers, part.paths)):
        own = ranges[path]
        if own and number <= own[-1][1] + 1:
            own[-1][1] = number
        else:
            own.append([number, number])
    places = []
    for path, own in sorted(ranges.items()):
        texts = [str(first) if first == last else f"{first}-{last}" for first, last in own]
        if len(texts) > _MOST_RANGES:
            texts[_MOST_RANGES - 1 : -1] = ["..."]
        places.append(f"{path}:{','.join(texts)}")
    return "; ".join(places) + (parts[0].note if parts else "")


class RecentBatches:
    """The places of the batches that may still be on their way through Paddle's own loop."""

    def __init__(self, batch_size: int, threads: int) -> None:
        most = threads * (_BATCHES_BEHIND + _SAMPLES_IN_A_PIPE // batch_size)
        self._batches: deque[tuple[int, Places]] = deque(maxlen=most)

    def add(self, step: int, places: Places) -> None:
        self._batches.append((step, places._replace(numbers=array("q", places.numbers))))

    def place(self, first_step: int, last_step: int) -> str:
        """Another thread may be adding meanwhile."""
        recent = self._batches.copy()
        return place_of(*(places for step, places in recent if first_step <= step <= last_step))
