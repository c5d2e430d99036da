"""A mapped table, with the changes of later exports held in memory on top of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.errors import ScullError
from scull.manifest.export import SavedRows, damaged
from scull.serving.mapped import MappedFiles, MappedTable


class ChangedTable(NamedTuple):
    """It never changes, so a request that has begun keeps its rows."""

    saved: SavedRows
    """What the latest export says of it."""
    base: MappedTable
    keys: NDArray[np.uint64]
    """In ascending order."""
    rows: NDArray[np.float32]
    """A key that was removed has zeros, like one that was never trained."""

    @staticmethod
    def whole(saved: SavedRows, files: MappedFiles) -> ChangedTable:
        none = np.zeros(0, np.uint64), np.zeros((0, saved.width), np.float32)
        return ChangedTable(saved, MappedTable(saved, files), *none)

    def after(self, changes: SavedRows, files: MappedFiles) -> ChangedTable:
        (keys, rows), removed = MappedTable(changes, files).records(), _removed(changes)
        zeros = np.zeros((len(removed), changes.width), np.float32)
        # Of equal keys, it picks the first.
        keys, latest = np.unique(np.concatenate([keys, removed, self.keys]), return_index=True)
        return ChangedTable(
            changes, self.base, keys, np.concatenate([rows, zeros, self.rows])[latest]
        )

    def look_up(self, keys: NDArray[np.int64], padding: int | None) -> NDArray[np.float32]:
        """The padding key has zeros, and so has any that was never trained."""
        saved = self.saved
        is_wanted = np.ones(len(keys), bool) if padding is None else keys != padding
        if saved.bound is not None:
            for key in keys[is_wanted & ((keys < 0) | (keys >= saved.bound))][:1]:
                raise ScullError(
                    "id-range",
                    f'the program computed id {key} for table "{saved.name}",'
                    f" which has {saved.bound:,} rows",
                    "correct the data or the ops that make the id, or give the table more rows",
                )
        rows = self.base.rows_of(keys)
        if len(self.keys):
            places = np.searchsorted(self.keys, keys.view(np.uint64)).clip(max=len(self.keys) - 1)
            is_changed = self.keys[places] == keys.view(np.uint64)
            rows[is_changed] = self.rows[places[is_changed]]
        rows[~is_wanted] = 0
        return rows


def _removed(changes: SavedRows) -> NDArray[np.uint64]:
    assert changes.removed
    path, count = changes.removed
    try:
        with path.open("rb") as file:
            keys = np.fromiter((int(line) for line in file if line.endswith(b"\n")), np.uint64)
    except OSError as error:
        raise damaged(path, f"cannot be read: {error.strerror}") from None
    except (ValueError, OverflowError):
        raise damaged(path, "has a line that is no key") from None
    if len(keys) != count:
        raise damaged(path, f"has {len(keys):,} of its {count:,} keys")
    return keys
