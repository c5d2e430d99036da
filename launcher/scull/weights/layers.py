"""Saved tensors and tables as a base with changes on top, and how those changes are found."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

from scull.manifest.rows import Untrained
from scull.weights import shards, starts, tensors
from scull.weights.arrays import Array

_ROWS_AT_ONCE = 1 << 16


class Patch(NamedTuple):
    """Two tensor files: the numbers of some rows, and their new values."""

    rows: Path
    values: Path


class SavedTensor(NamedTuple):
    path: Path
    patches: tuple[Patch, ...] = ()
    """The oldest first."""

    def read(self) -> NDArray[Any]:
        value = np.array(tensors.read(self.path)) if self.patches else tensors.read(self.path)
        for patch in self.patches:
            value[tensors.read(patch.rows)] = tensors.read(patch.values)
        return value

    def unpatched(self) -> NDArray[Any]:
        """It has the right type and shape, and takes no memory."""
        return tensors.read(self.path)


Tensor = Union[SavedTensor, Array]


def tensors_of(files: Mapping[str, Path]) -> dict[str, Tensor]:
    return {name: SavedTensor(path) for name, path in files.items()}


class Layer(NamedTuple):
    folder: Path
    shards: int
    removed: Path | None = None
    """A tensor file with the keys that earlier layers have, and that are gone."""

    @property
    def files(self) -> list[Path]:
        return [shards.file_of(self.folder, shard) for shard in range(self.shards)]


class SavedTable(NamedTuple):
    layout: shards.Layout
    layers: tuple[Layer, ...]
    """The oldest first."""
    declared_rows: int | None = None
    untrained: Untrained | None = None

    @property
    def folder(self) -> Path:
        return self.layers[-1].folder

    def extent(self) -> int:
        """The first key that is new to it. Below that, a key may have been evicted."""
        if self.declared_rows is not None:
            return self.declared_rows
        return max((key + 1 for key, _ in self.lines()), default=0)

    def lines(self) -> Iterator[shards.KeyedLine]:
        """Each row's latest line. Only the keys of the changes are held in memory."""
        settled = np.zeros(0, np.uint64)
        for layer in self.layers[:0:-1]:
            found = [settled]
            for part in _in_parts(shards.lines(layer.files)):
                keys = np.array([key for key, _ in part], np.uint64)
                is_latest = ~among(keys, settled)
                found.append(keys[is_latest])
                yield from itertools.compress(part, is_latest.tolist())
            if layer.removed:
                found.append(tensors.read(layer.removed).view(np.uint64))
            settled = np.concatenate(found)
            settled.sort()
        if not len(settled):
            yield from shards.lines(self.layers[0].files)
            return
        for part in _in_parts(shards.lines(self.layers[0].files)):
            keys = np.array([key for key, _ in part], np.uint64)
            yield from itertools.compress(part, (~among(keys, settled)).tolist())

    def keys(self) -> NDArray[np.uint64]:
        """Those of `all_lines`, in ascending order."""
        keys = np.fromiter((key for key, _ in self.lines()), np.uint64)
        if self.untrained and self.untrained.bounded and self.declared_rows:
            beyond = keys[keys >= self.declared_rows]
            keys = np.concatenate([np.arange(self.declared_rows, dtype=np.uint64), beyond])
        keys.sort()
        return keys

    def all_lines(self) -> Iterator[shards.KeyedLine]:
        """With those of a bounded table's untrained rows, which are not saved."""
        if not (self.untrained and self.untrained.bounded and self.declared_rows):
            yield from self.lines()
            return
        is_saved = np.zeros(self.declared_rows, bool)
        for key, line in self.lines():
            is_saved[key : key + 1] = True
            yield key, line
        for first in range(0, len(is_saved), _ROWS_AT_ONCE):
            keys = (first + np.flatnonzero(~is_saved[first : first + _ROWS_AT_ONCE])).astype("u8")
            if len(keys):
                parts = starts.parts(self.untrained, self.layout.state, keys, self.layout.width)
                yield from shards.uncounted(
                    keys, parts.reshape(len(keys), -1)[:, self.layout.counts :]
                )

    def rows(self, state: int | None = None) -> Iterator[shards.Rows]:
        """The weights, or one of the layout's states."""
        if state is None:
            yield from shards.parse(self.all_lines(), self.layout)
            return
        for part in shards.in_parts(self.all_lines(), self.layout.values):
            values = shards.columns(part, self.layout)[:, self.layout.state_columns(state)]
            yield shards.Rows(np.array([key for key, _ in part], np.uint64), values)


def among(keys: NDArray[np.uint64], ordered: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Which of the keys are among those that are in ascending order."""
    found: NDArray[np.bool_] = np.zeros(len(keys), bool)
    if len(ordered):
        found = ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys
    return found


def changed_rows(before: NDArray[Any], after: NDArray[Any]) -> NDArray[np.int64] | None:
    """None where a patch would save little, or cannot say what changed."""
    if (before.shape, before.dtype) != (after.shape, after.dtype) or after.ndim < 2:
        return None
    differs = (before != after).any(axis=tuple(range(1, after.ndim)))
    rows = np.flatnonzero(differs).astype(np.int64)
    return rows if 2 * len(rows) < len(after) else None


class TableChanges:
    """Compares a table with its earlier self, of which it holds 17 bytes for each row."""

    def __init__(self, before: SavedTable) -> None:
        parts = [np.zeros((2, 0), np.uint64), *map(_digests, _in_parts(before.lines()))]
        known = np.concatenate(parts, axis=1)
        self._keys, self._digests = known[:, np.argsort(known[0])]
        self._remains = np.zeros(len(self._keys), bool)

    def among(self, lines: Iterable[shards.KeyedLine]) -> Iterator[shards.KeyedLine]:
        """The lines that are new or differ."""
        if not len(self._keys):
            yield from lines
            return
        for part in _in_parts(lines):
            keys, digests = _digests(part)
            at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
            is_known = self._keys[at] == keys
            self._remains[at[is_known]] = True
            yield from itertools.compress(part, ~is_known | (self._digests[at] != digests))

    @property
    def removed(self) -> NDArray[np.int64]:
        """The keys that `among` has not come across."""
        keys: NDArray[np.int64] = self._keys[~self._remains].view(np.int64)
        return keys


def _in_parts(lines: Iterable[shards.KeyedLine]) -> Iterator[list[shards.KeyedLine]]:
    rest = iter(lines)
    return iter(lambda: list(itertools.islice(rest, _ROWS_AT_ONCE)), [])


def _digests(part: list[shards.KeyedLine]) -> NDArray[np.uint64]:
    return np.array([(key, hash(line) % 2**64) for key, line in part], np.uint64).T
