"""A file through which classic trainers count steps and meet. A cluster mirrors it."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from scull.process.waiting import wait_until

_MEETINGS, _STEPS, _VALUES = 0, 1, 2
_COLUMNS = 4


class Board:
    """Each trainer writes only its own row."""

    def __init__(self, path: Path, rank: int) -> None:
        self._rows = np.memmap(path, np.int64, "r+").reshape(-1, _COLUMNS)
        self._rank = rank
        self._own = self._rows[rank]

    @staticmethod
    def create(path: Path, trainers: int) -> None:
        np.zeros((trainers, _COLUMNS), np.int64).tofile(path)

    def meet(self, value: int = 0) -> list[int]:
        """Waits for all trainers, and gives the value that each brought."""
        meeting = int(self._own[_MEETINGS]) + 1
        # Two columns suffice, as nobody gets two meetings ahead.
        column = _VALUES + meeting % 2
        self._own[column] = value
        self._own[_MEETINGS] = meeting
        wait_until(lambda: bool((self._rows[:, _MEETINGS] >= meeting).all()))
        return [int(each) for each in self._rows[:, column]]

    def count_step(self) -> None:
        self._own[_STEPS] += 1

    def steps(self) -> list[int]:
        return [int(each) for each in self._rows[:, _STEPS]]

    def row(self, rank: int) -> list[int]:
        """Meetings are read first and written last, so that they never run ahead of the values."""
        return [int(self._rows[rank, column]) for column in range(_COLUMNS)]

    def copy_row(self, rank: int, row: list[int]) -> None:
        for column in reversed(range(_COLUMNS)):
            self._rows[rank, column] = row[column]

    def lead(self, since: list[int]) -> int:
        """This trainer's steps beyond the slowest's. One that waits at a meeting does not count."""
        taken = self._rows[:, _STEPS] - since
        working = self._rows[:, _MEETINGS] <= self._own[_MEETINGS]
        return int(taken[self._rank] - taken[working].min())
