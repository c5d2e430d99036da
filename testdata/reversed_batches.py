"""Prints how far a job's unrewritten input ends from itself when each batch is reversed.

python reversed_batches.py JOB START STEPS BATCH_SIZE

That changes only the order of sums, so it shows what rounding alone does to the model. Run it with
Paddle's Python and launcher/ on PYTHONPATH. START is a checkpoint of no steps, and the data is
synthetic.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Batch, Column
from scull.data.stream import DataOptions, local_epochs
from scull.manifest.job import Job
from scull.runtime.engine import Runner, Variables
from scull.training.compare import local_program
from scull.weights import saved, starts


def backwards(column: Column) -> Column:
    if column.offsets is None:
        return Column(column.values[::-1].copy())
    samples = np.split(column.values, column.offsets[1:-1])[::-1]
    return Column.of_sequences(np.concatenate(samples), [len(each) for each in samples])


def first_weights(checkpoint: Path) -> dict[str, NDArray[Any]]:
    found = saved.read(checkpoint)
    weights = {name: tensor.read() for name, tensor in found.weights.items()}
    for name, table in found.tables.items():
        assert table.untrained
        keys = np.arange(table.extent(), dtype=np.uint64)
        weights[name] = starts.parts(table.untrained, (), keys, table.layout.width)[:, 0]
    return weights


def trained(
    job: Job, start: dict[str, NDArray[Any]], batches: Iterable[Batch]
) -> dict[str, NDArray[Any]]:
    variables = Variables()
    Runner(local_program(job.roles[0], "startup.pb")).run_on(variables)
    for name, value in start.items():
        variables[name] = np.array(value)
    step = Runner(local_program(job.roles[0], "main.pb"))
    for batch in batches:
        step.run_on(variables, batch)
    return {name: variables[name] for name in start}


def main(folder: str, checkpoint: str, steps: str, batch_size: str) -> None:
    job = Job.read(Path(folder))
    data = DataOptions((), True, int(batch_size), 1, int(steps))
    batches = [
        each for epoch in local_epochs(data, job.roles[0].feeds, 1, joined=True) for each in epoch
    ]
    others = (Batch(b.size, {k: backwards(v) for k, v in b.columns.items()}) for b in batches)
    start = first_weights(Path(checkpoint))
    first, second = trained(job, start, batches), trained(job, start, others)
    print(max(float(np.abs(first[name] - second[name]).max()) for name in first))


if __name__ == "__main__":
    main(*sys.argv[1:])
