"""A table that has more rows than when it was saved. The new ones keep their first values."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.manifest.job import Held


def has_grown(saved: Sequence[int], declared: Sequence[int]) -> bool:
    same_rows = len(saved) == len(declared) > 1 and list(saved[1:]) == list(declared[1:])
    return same_rows and saved[0] < declared[0]


def extended(saved: NDArray[Any], first: NDArray[Any]) -> NDArray[Any]:
    """The saved rows, followed by the rest of the first value."""
    return np.concatenate([saved, first[len(saved) :]])


def with_new_rows(value: NDArray[Any], variable: Held, first: Any) -> NDArray[Any]:
    """`first` gives, by name, what the startup program has made."""
    if has_grown(value.shape, variable.shape):
        return extended(value, first[variable.name])
    return value


def mask_file(padded: Path) -> Path:
    """Beside a tensor file that was padded with zeros, a tensor that says which rows were not."""
    return padded.with_name(f"{padded.name}.mask")
