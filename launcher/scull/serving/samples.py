"""Which rows of a fetched tensor belong to which sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.errors import UsageError


def sample_bounds(
    name: str, shape: Sequence[int], levels: Sequence[Sequence[int]], samples: int
) -> NDArray[Any]:
    """The row at which each sample starts, and then the end. `levels` is the tensor's LoD."""
    rows = shape[0] if shape else 0
    bounds = np.arange(samples + 1)
    if levels and len(levels[0]) == samples + 1:
        for level in levels:
            bounds = np.array(level)[bounds]
        return bounds
    if rows and rows % samples == 0:
        return bounds * (rows // samples)
    raise UsageError(
        "not-per-sample",
        f'"{name}" has shape {list(shape)} for a batch of {samples},'
        " so it has no value for each sample",
        "fetch a prediction; scull eval reports the loss and the metrics",
    )
