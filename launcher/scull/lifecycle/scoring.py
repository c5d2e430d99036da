"""Scores a trained model on held-out data, on either runtime."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Batch
from scull.data.stream import DataOptions, Stream
from scull.errors import UsageError
from scull.lifecycle.events import Evaluated
from scull.manifest.job import Model


def fetches_of(model: Model) -> list[str]:
    return [model.loss, *(name for pair in model.scored for name in pair)]


def score(model: Model, data: DataOptions, run: Callable[[Batch], list[NDArray[Any]]]) -> Evaluated:
    """The mean loss per sample, and each prediction's AUC. `run` gives the model's fetches."""
    stream = Stream(data, model.feeds, rank=0, trainers=1)
    samples, loss_total = 0, 0.0
    columns: list[list[NDArray[Any]]] = [[] for _ in fetches_of(model)[1:]]
    for part in next(stream.epochs()):
        loss, *values = run(part.batch())
        samples += len(part)
        loss_total += float(loss.sum() if model.loss_sums else loss.mean() * len(part))
        for column, value in zip(columns, values):
            column.append(value.reshape(len(value), -1)[:, -1])
    if not samples:
        raise UsageError("no-data", "the files of --eval hold no samples", "check their content")
    joined = [np.concatenate(column) for column in columns]
    aucs = {
        pair.prediction: auc(scores, labels)
        for pair, scores, labels in zip(model.scored, joined[::2], joined[1::2])
    }
    return Evaluated(model.program, samples, loss_total / samples, aucs)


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
