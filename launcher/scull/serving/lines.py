"""The file of predictions: a line for each sample, with a tab between the fetches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from scull.data.batches import Batch
from scull.data.stream import Stream
from scull.data.text import Lines
from scull.errors import ScullError, UsageError
from scull.lifecycle.events import Predicted
from scull.lifecycle.inference import Task
from scull.process.roles import Reporter
from scull.serving.samples import sample_bounds

LEAST_SIGNED = -(2**32)
"""Data that is no table's key may have -1 for "unknown", or a hash, such as a sample's id."""


def write(task: Task, step: Callable[[Batch], Sequence[list[str]]], reporter: Reporter) -> None:
    """`step` gives each fetch's texts."""
    stream = Stream(task.data, task.feeds, rank=0, trainers=1)
    samples = 0
    try:
        with task.draft.open("w", encoding="utf-8", errors="surrogateescape") as file:
            for part in next(stream.epochs()):
                columns = list(step(part.batch()))
                if task.data.sample_id and isinstance(part, Lines):
                    ids = [each.sample_id.decode(errors="surrogateescape") for each in part.lines]
                    columns.insert(0, ids)
                file.writelines("\t".join(sample) + "\n" for sample in zip(*columns))
                samples += len(part)
    except OSError as error:
        # Paddle raises this kind too, but without a number.
        if error.errno is None:
            raise
        raise ScullError(
            "unwritable-file", f"cannot write {task.output}: {error.strerror}", "make room there"
        ) from None
    if not samples:
        raise UsageError("no-data", "the files to predict hold no samples", "check their content")
    reporter.send(Predicted(str(task.output), samples, task.inference.fetches))


def texts(name: str, tensor: Any, samples: int, unsigned_below: int | None = None) -> list[str]:
    """Each sample's part of a Paddle tensor. Nine digits keep every float32 as it is.

    An int64 below `unsigned_below` is taken for a key from 2^63 up.
    """
    values = np.array(tensor)
    bounds = sample_bounds(name, values.shape, tensor.lod(), samples)
    form = "%.9g" if values.dtype.kind == "f" else "%d"
    if values.dtype == np.int64 and unsigned_below is not None:
        values = np.where(values < unsigned_below, values.astype(object) + 2**64, values)
    parts = (values[first:end].ravel().tolist() for first, end in zip(bounds, bounds[1:]))
    return [" ".join([form % value for value in part]) for part in parts]
