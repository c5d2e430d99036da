"""Batches of values for a model's feeds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.errors import ScullError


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
