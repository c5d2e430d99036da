"""Memory through which trainers on one machine talk, in the place of the servers' tables."""

from __future__ import annotations

import fcntl
import mmap
import os
from collections.abc import Iterator, Mapping, Sequence
from io import FileIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.manifest.job import Job

SWITCH = "SCULL_SHARED_MEMORY"
_WORDS_IN_NOTE = 8
# Trades take turns with these, so that a trainer may write while a slow one reads the last.
_SHELVES = 2
# Few enough to stay in the processor's cache, and to let trainers follow each other closely.
_VALUES_IN_PART = 1 << 15


def _new_file() -> FileIO:
    return FileIO(os.memfd_create("scull"), "r+")


class SharedTable:
    """A dense table with every trainer's changes, and as far as the servers have been told them."""

    def __init__(self, size: int) -> None:
        self._locks = _new_file()
        values = np.frombuffer(mmap.mmap(-1, 2 * 4 * max(size, 1)), np.float32)
        self.total, self.delivered = values[:size], values[size : 2 * size]

    def locked_parts(self) -> Iterator[slice]:
        """Each is this process's alone until it asks for the next, or dies."""
        for first in range(0, len(self.total), _VALUES_IN_PART):
            fcntl.lockf(self._locks, fcntl.LOCK_EX, 1, first)
            try:
                yield slice(first, first + _VALUES_IN_PART)
            finally:
                fcntl.lockf(self._locks, fcntl.LOCK_UN, 1, first)


class SharedMemory:
    """It must be made before the trainers are forked. It has no name, and goes with them."""

    def __init__(self, trainers: int, shelves: int, dense_sizes: Mapping[int, int]) -> None:
        self.dense = {table: SharedTable(size) for table, size in dense_sizes.items()}
        notes = mmap.mmap(-1, trainers * _WORDS_IN_NOTE * 8)
        self.notes: NDArray[np.int64] = np.frombuffer(notes, np.int64).reshape(trainers, -1)
        self._files = [_new_file() for _ in range(shelves)]
        self._views = [np.zeros(0, np.uint8) for _ in self._files]

    @staticmethod
    def of(job: Job) -> SharedMemory | None:
        """None where it is of no use, or turned off."""
        if os.environ.get(SWITCH) == "0" or job.trainers == 1 or job.mode == "geo" or job.stages:
            return None
        if job.mode == "sync":
            return SharedMemory(job.trainers, job.trainers * _SHELVES, {})
        tables = (each.table for role in job.roles for each in role.receipts if each.trained)
        return SharedMemory(job.trainers, 0, {table.id: table.size for table in tables})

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
