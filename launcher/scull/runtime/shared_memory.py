"""Memory through which sync trainers on one machine talk, in the place of the servers' tables."""

from __future__ import annotations

import mmap
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

SWITCH = "SCULL_SHARED_MEMORY"
_WORDS_IN_NOTE = 8
# Trades take turns with these, so that a trainer may write while a slow one reads the last.
_SHELVES = 2


class SharedMemory:
    """It must be made before the trainers are forked. It has no name, and goes with them."""

    def __init__(self, trainers: int) -> None:
        notes = mmap.mmap(-1, trainers * _WORDS_IN_NOTE * 8)
        self.notes: NDArray[np.int64] = np.frombuffer(notes, np.int64).reshape(trainers, -1)
        self._files = [open(os.memfd_create("scull"), "r+b", 0) for _ in range(_SHELVES * trainers)]  # noqa: SIM115
        self._views = [np.zeros(0, np.uint8) for _ in self._files]

    @staticmethod
    def unless_turned_off(trainers: int) -> SharedMemory | None:
        return None if os.environ.get(SWITCH) == "0" else SharedMemory(trainers)

    def write(self, rank: int, trade: int, parts: Sequence[NDArray[Any]]) -> None:
        shelf, size = _SHELVES * rank + trade % _SHELVES, sum(part.nbytes for part in parts)
        if size > len(self._views[shelf]):
            # Pages that are never written take no memory.
            self._files[shelf].truncate(2 * size)
        if parts:
            np.concatenate(parts, out=self.read(rank, trade, size))

    def read(self, rank: int, trade: int, size: int) -> NDArray[np.uint8]:
        """No copy: it lasts until that trainer's next trade but one."""
        shelf = _SHELVES * rank + trade % _SHELVES
        if size > len(self._views[shelf]):
            self._views[shelf] = np.frombuffer(mmap.mmap(self._files[shelf].fileno(), 0), np.uint8)
        return self._views[shelf][:size]
