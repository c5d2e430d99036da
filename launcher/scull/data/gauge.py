"""Estimates the samples in files from the part that has been read. It loads on Python 3.7."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path


class Gauge:
    def __init__(self, files: Sequence[Path] = ()) -> None:
        self.samples = 0
        """Those that the reader has found. It may be far ahead of whoever takes them."""
        self._total = sum(map(_size, files))
        self._place: tuple[int, int, Callable[[], float]] = (0, 0, lambda: 0)

    def follow(self, path: Path, part: Callable[[], float]) -> None:
        """Goes on to the next file, of which `part` says how much has been read."""
        before, size, _ = self._place
        self._place = (before + size, _size(path), part)

    def follow_bytes(self, path: Path, position: Callable[[], int]) -> None:
        size = max(_size(path), 1)
        self.follow(path, lambda: position() / size)

    def part_of_file(self) -> float:
        try:
            return self._place[2]()
        except (ValueError, OSError):
            # The file has been closed.
            return 1

    def expected(self) -> float:
        """0 until there is something to go by."""
        before, size, _ = self._place
        read = before + size * self.part_of_file()
        return self.samples * max(self._total / read, 1) if read else 0


def _size(path: Path) -> int:
    """Whoever opens a file that has gone says so."""
    with suppress(OSError):
        return path.stat().st_size
    return 0
