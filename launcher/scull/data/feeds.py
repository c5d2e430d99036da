"""A model's inputs, and batches of values for them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.errors import ScullError


@dataclass(frozen=True)
class Feed:
    """One input of the model, which is one slot of the data."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    """Dimension 0 is the batch, and -1 is an unknown extent."""
    lod_level: int = 0
    limit: int | None = None
    """The exclusive upper bound of an integer feed's legal values."""
    rows: int | None = None
    """The range of synthetic ids where, as in a hashed table, real ids have no bound."""


@dataclass(frozen=True, eq=False)
class Column:
    """One feed's values. A LoD feed has a row per step, and `lengths` steps per sample."""

    values: NDArray[Any]
    lengths: list[int] | None = None


@dataclass(frozen=True, eq=False)
class Batch:
    size: int
    columns: dict[str, Column]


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
    if columns[0].lengths is None:
        return Column(values)
    return Column(values, [length for column in columns for length in column.lengths or ()])
