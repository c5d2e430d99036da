"""Batches of values for a model's feeds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scull.errors import ScullError


@dataclass(frozen=True, eq=False)
class Column:
    """One feed's values, of its type and in C order."""

    values: NDArray[Any]
    """A row for each sample or, in a LoD feed, for each step."""
    offsets: NDArray[np.int64] | None = None
    """In a LoD feed, the row at which each sample starts, and then the number of rows."""
    outer: tuple[NDArray[np.int64], ...] = ()
    """The levels above, if sequences are nested. Only a Python loop feeds those."""

    @staticmethod
    def of_sequences(values: NDArray[Any], lengths: ArrayLike) -> Column:
        return Column(values, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @property
    def lengths(self) -> list[int] | None:
        if self.offsets is None:
            return None
        return list(np.diff(self.outer[0] if self.outer else self.offsets).tolist())


@dataclass(frozen=True, eq=False)
class Batch:
    size: int
    columns: Mapping[str, Column]

    def by_sample(self, name: str) -> list[list[Any]]:
        """Each sample's values of a feed, flat. Truth values are 0 and 1."""
        column = self.columns[name]
        values = column.values.astype(np.uint8) if column.values.dtype == bool else column.values
        bounds = range(self.size + 1) if column.offsets is None else column.offsets.tolist()
        return [values[first:end].ravel().tolist() for first, end in zip(bounds, bounds[1:])]


def cut(batch: Batch, sizes: Iterable[int]) -> Iterator[Batch]:
    """Its samples in order, as batches that share its memory."""
    first = 0
    for size in sizes:
        end = first + size
        yield Batch(size, {name: _part(each, first, end) for name, each in batch.columns.items()})
        first = end


def _part(column: Column, first: int, end: int) -> Column:
    if column.offsets is None:
        return Column(column.values[first:end])
    offsets = column.offsets[first : end + 1]
    return Column(column.values[offsets[0] : offsets[-1]], offsets - offsets[0])


def concatenate(batches: Iterable[Batch]) -> Batch:
    """One batch with the samples of all, in order."""
    parts = [batch for batch in batches if batch.size]
    names = parts[0].columns if parts else {}
    columns = {name: _join(name, [part.columns[name] for part in parts]) for name in names}
    return Batch(sum(part.size for part in parts), columns)


def _join(name: str, columns: list[Column]) -> Column:
    shapes = sorted({column.values.shape[1:] for column in columns})
    if len(shapes) > 1:
        raise ScullError(
            "data-ragged",
            f'batches cannot be joined: slot "{name}" has samples of shape {list(shapes[0])}'
            f" in one and {list(shapes[1])} in another",
            "pad the slot to one length",
        )
    values = np.concatenate([column.values for column in columns])
    if columns[0].offsets is None:
        return Column(values)
    return Column.of_sequences(values, [n for column in columns for n in column.lengths or ()])
