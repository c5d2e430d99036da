"""Scores a trained model on held-out data."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.auc import auc
from scull.classic.engine import Engine
from scull.classic.job import ClassicJob
from scull.data.stream import DataOptions, Stream
from scull.errors import UsageError


def evaluate(job: ClassicJob, engine: Engine, data: DataOptions) -> dict[str, Any]:
    """The mean loss per sample, and the AUC of each prediction that has one."""
    engine.run(engine.read("trainer-0/refresh.pb"))
    scored = [pair[key] for pair in job.scored for key in ("prediction", "label")]
    step = engine.prepare(engine.read("trainer-0/eval.pb"), [job.loss, *scored])
    stream = Stream(data, job.feeds, rank=0, trainers=1)
    samples, loss_total = 0, 0.0
    columns: list[list[NDArray[Any]]] = [[] for _ in scored]
    for lines in next(stream.epochs()):
        loss, *values = step(stream.parser.batch(lines))
        samples += len(lines)
        loss_total += float(loss.sum() if job.loss_sums else loss.mean() * len(lines))
        for column, value in zip(columns, values):
            column.append(value.reshape(len(value), -1)[:, -1])
    if not samples:
        raise UsageError("no-data", "the files of --eval hold no samples", "check their content")
    joined = [np.concatenate(column) for column in columns]
    aucs = {
        pair["prediction"]: auc(scores, labels)
        for pair, scores, labels in zip(job.scored, joined[::2], joined[1::2])
    }
    return {"program": job.program, "samples": samples, "loss": loss_total / samples, "auc": aucs}
