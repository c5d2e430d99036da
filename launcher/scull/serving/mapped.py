"""An export's tables, mapped from disk. Only the pages of rows that are asked for are read."""

from __future__ import annotations

import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.tabular.hashing import mixed
from scull.manifest.export import SavedRows, damaged


class MappedFiles:
    """Maps each file once, since every mapping holds a descriptor."""

    def __init__(self) -> None:
        self._memories: dict[Path, mmap.mmap] = {}

    def array(self, path: Path, kind: np.dtype[Any], count: int, offset: int = 0) -> NDArray[Any]:
        try:
            with path.open("rb") as file:
                # No empty file can be mapped.
                if not count:
                    return np.zeros(0, kind)
                if path not in self._memories:
                    self._memories[path] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                    self._memories[path].madvise(mmap.MADV_RANDOM)
            return np.frombuffer(self._memories[path], kind, count, offset)
        except OSError as error:
            raise damaged(path, f"cannot be read: {error.strerror}") from None
        except ValueError:
            raise damaged(path, "is cut off") from None


class MappedTable:
    def __init__(self, saved: SavedRows, files: MappedFiles) -> None:
        self._saved = saved
        row = np.dtype(("<f4", (saved.width,)))
        if saved.index_file:
            records = files.array(saved.file, np.dtype([("key", "<u8"), ("row", row)]), saved.keys)
            self._keys, self._rows = records["key"], records["row"]
            self._index = files.array(saved.index_file, np.dtype("<u4"), 2 * saved.keys + 1)
        else:
            self._rows = files.array(saved.file, row, saved.keys, saved.offset)

    def records(self) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
        """All the keys and rows of a table that has an index."""
        return self._keys, self._rows

    def rows_of(self, keys: NDArray[np.int64]) -> NDArray[np.float32]:
        """A key that it lacks has zeros."""
        saved = self._saved
        places = self._places(keys.view(np.uint64)) if saved.index_file else keys
        is_there = (places >= 0) & (places < saved.keys)
        rows = np.zeros((len(keys), saved.width), np.float32)
        rows[is_there] = self._rows[places[is_there]]
        return rows

    def _places(self, keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Each key's record, or -1. All keys probe together."""
        places = np.full(len(keys), -1, np.int64)
        seeking = np.arange(len(keys))
        slots = (mixed(keys) % np.uint64(len(self._index))).astype(np.int64)
        for _ in range(len(self._index) + 1):
            if not len(seeking):
                return places
            records = self._index[slots].astype(np.int64) - 1
            if records.max() >= self._saved.keys:
                break
            is_filled = records >= 0
            seeking, slots, records = seeking[is_filled], slots[is_filled], records[is_filled]
            is_found = self._keys[records] == keys[seeking]
            places[seeking[is_found]] = records[is_found]
            seeking, slots = seeking[~is_found], (slots[~is_found] + 1) % len(self._index)
        raise damaged(self._saved.file, "does not match its index")
