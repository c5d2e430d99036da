"""The area under the ROC curve."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def auc(scores: NDArray[Any], labels: NDArray[Any]) -> float | None:
    """Exact, with ties counted as half. None unless the labels are 0s and 1s, and both occur."""
    if len(scores) != len(labels) or set(np.unique(labels).tolist()) != {0, 1}:
        return None
    if np.isnan(scores).any():
        return None
    _, group, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[group]
    positives = int(np.count_nonzero(labels))
    above = ranks[labels == 1].sum() - positives * (positives + 1) / 2
    return float(above / (positives * (len(labels) - positives)))
