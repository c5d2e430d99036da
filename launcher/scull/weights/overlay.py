"""Vectors for some of a table's keys, which take the place of what those keys would start from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.data.keys import RESERVED, reserved_fault
from scull.errors import UsageError
from scull.weights import arrays, shards
from scull.weights.layers import among
from scull.weights.shards import KeyedLine, Rows


class Vectors:
    """The rows of one file, each under a key of its own."""

    def __init__(self, path: Path, keys: NDArray[np.uint64], rows: NDArray[Any]) -> None:
        self.path, self.width = path, int(rows.shape[1])
        self._keys, self._rows = keys, rows
        self.ordered = np.empty(len(keys), np.uint64)
        """The keys, in ascending order."""
        for first, part in arrays.in_parts(keys):
            self.ordered[first : first + len(part)] = part
        self.ordered.sort()
        for key in self.ordered[1:][self.ordered[1:] == self.ordered[:-1]][:1]:
            raise UsageError("bad-vectors", f"{path} has the key {key} twice", "keep one of them")
        ends = np.searchsorted(self.ordered, np.array([RESERVED.start, RESERVED.stop], np.uint64))
        for key in self.ordered[ends[0] : ends[1]][:1].tolist():
            fault, remedy = reserved_fault(key)
            raise UsageError("bad-vectors", f"{path} {fault}", remedy)

    def rows(self) -> Iterator[Rows]:
        for first, part in arrays.in_parts(self._rows):
            with np.errstate(over="ignore"):
                rows = part.astype(np.float32)
            yield Rows(np.array(self._keys[first : first + len(part)]), rows)


class Overlay(NamedTuple):
    files: tuple[Vectors, ...] = ()
    """Where two have a key, the later one counts."""

    def rows(self) -> Iterator[Rows]:
        for number, vectors in enumerate(self.files, 1):
            yield from Overlay(self.files[number:]).other_rows(vectors.rows())

    def other_rows(self, parts: Iterable[Rows]) -> Iterator[Rows]:
        """Those whose keys it lacks."""
        for keys, weights in parts:
            lacks = self._lacks(keys)
            yield Rows(keys, weights) if lacks.all() else Rows(keys[lacks], weights[lacks])

    def other_lines(self, lines: Iterable[KeyedLine]) -> Iterator[KeyedLine]:
        if not self.files:
            yield from lines
            return
        for part in shards.in_parts(lines, self.files[0].width):
            yield from compress(part, self._lacks(np.array([key for key, _ in part], np.uint64)))

    def _lacks(self, keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
        lacks = np.ones(len(keys), bool)
        for vectors in self.files:
            lacks &= ~among(keys, vectors.ordered)
        return lacks
