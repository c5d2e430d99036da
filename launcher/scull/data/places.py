"""Where in the data a batch came from."""

from __future__ import annotations

from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from pathlib import Path

from scull.data.sources import Line

_MOST_RANGES = 64
# Paddle's own loop reads 100 batches ahead, and a pipe holds up to this many samples more.
_SAMPLES_IN_A_PIPE = 1 << 14
_BATCHES_BEHIND = 1024


def place_of(lines: Iterable[Line]) -> str:
    """As in "a.txt:33-64", or "a.txt:3,17-18; b.txt:9" for lines that were shuffled."""
    ranges: dict[Path, list[list[int]]] = defaultdict(list)
    piped = False
    for line in sorted(lines, key=lambda line: line.number):
        own, piped = ranges[line.path], line.piped
        if own and line.number <= own[-1][1] + 1:
            own[-1][1] = line.number
        else:
            own.append([line.number, line.number])
    places = []
    for path, own in sorted(ranges.items()):
        texts = [str(first) if first == last else f"{first}-{last}" for first, last in own]
        if len(texts) > _MOST_RANGES:
            texts[_MOST_RANGES - 1 : -1] = ["..."]
        places.append(f"{path}:{','.join(texts)}")
    return "; ".join(places) + (" (in the output of pipe_command)" if piped else "")


class RecentBatches:
    """The places of the batches that may still be on their way through Paddle's own loop."""

    def __init__(self, batch_size: int, threads: int) -> None:
        most = threads * (_BATCHES_BEHIND + _SAMPLES_IN_A_PIPE // batch_size)
        self._batches: deque[tuple[int, list[Path], Sequence[int], bool]] = deque(maxlen=most)

    def add(self, step: int, lines: Sequence[Line]) -> None:
        numbers = array("q", [line.number for line in lines])
        self._batches.append((step, [line.path for line in lines], numbers, lines[0].piped))

    def place(self, first_step: int, last_step: int) -> str:
        """Another thread may be adding meanwhile."""
        return place_of(
            Line(path, number, b"", piped)
            for step, paths, numbers, piped in self._batches.copy()
            if first_step <= step <= last_step
            for path, number in zip(paths, numbers)
        )
