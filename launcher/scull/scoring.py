"""Scores a trained model on held-out data, on either runtime."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scull.auc import auc
from scull.data.feeds import Batch, Feed
from scull.data.stream import DataOptions, Stream
from scull.errors import UsageError

if TYPE_CHECKING:
    from scull.classic.job import ClassicJob
    from scull.job import JobRole


def fetches_of(model: JobRole | ClassicJob) -> list[str]:
    return [model.loss, *(pair[key] for pair in model.scored for key in ("prediction", "label"))]


def score(
    model: JobRole | ClassicJob,
    feeds: Sequence[Feed],
    data: DataOptions,
    run: Callable[[Batch], list[NDArray[Any]]],
) -> dict[str, Any]:
    """The mean loss per sample, and each prediction's AUC. `run` gives the model's fetches."""
    stream = Stream(data, feeds, rank=0, trainers=1)
    samples, loss_total = 0, 0.0
    columns: list[list[NDArray[Any]]] = [[] for _ in fetches_of(model)[1:]]
    for lines in next(stream.epochs()):
        loss, *values = run(stream.parser.batch(lines))
        samples += len(lines)
        loss_total += float(loss.sum() if model.loss_sums else loss.mean() * len(lines))
        for column, value in zip(columns, values):
            column.append(value.reshape(len(value), -1)[:, -1])
    if not samples:
        raise UsageError("no-data", "the files of --eval hold no samples", "check their content")
    joined = [np.concatenate(column) for column in columns]
    aucs = {
        pair["prediction"]: auc(scores, labels)
        for pair, scores, labels in zip(model.scored, joined[::2], joined[1::2])
    }
    return {"program": model.program, "samples": samples, "loss": loss_total / samples, "auc": aucs}
