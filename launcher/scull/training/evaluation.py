"""Scores a trained model on held-out data."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.auc import auc
from scull.data.stream import DataOptions, Stream
from scull.errors import UsageError
from scull.request import feeds_of
from scull.runtime.engine import Runner, read_program
from scull.training.replica import Replica


def evaluate(replica: Replica, data: DataOptions) -> dict[str, Any]:
    """The mean loss per sample, and the AUC of each prediction that has one."""
    role = replica.role
    fetch = [role.loss, *(pair[key] for pair in role.scored for key in ("prediction", "label"))]
    program = Runner(read_program(role.folder / "eval.pb"), kept=fetch)
    stream = Stream(data, feeds_of(role), rank=0, trainers=1)
    samples, loss_total = 0, 0.0
    columns: list[list[NDArray[Any]]] = [[] for _ in fetch[1:]]
    for lines in next(stream.epochs()):
        loss, *values = program.run_on(replica.variables, stream.parser.batch(lines), fetch)
        samples += len(lines)
        loss_total += float(loss.sum() if role.loss_sums else loss.mean() * len(lines))
        for column, value in zip(columns, values):
            column.append(value.reshape(len(value), -1)[:, -1])
    if not samples:
        raise UsageError("no-data", "the files of --eval hold no samples", "check their content")
    joined = [np.concatenate(column) for column in columns]
    aucs = {
        pair["prediction"]: auc(scores, labels)
        for pair, scores, labels in zip(role.scored, joined[::2], joined[1::2])
    }
    return {"program": role.program, "samples": samples, "loss": loss_total / samples, "auc": aucs}
