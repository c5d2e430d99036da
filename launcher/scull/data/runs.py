"""Work on values that lie end to end, in runs of given lengths."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def run_numbers(lengths: NDArray[Any]) -> NDArray[np.intp]:
    """For each value, its run. `np.repeat` takes several times as long if runs are short."""
    begun = np.bincount(np.cumsum(lengths), minlength=1)[:-1]
    return np.cumsum(begun, out=begun)
