"""Trains a job's unrewritten input with Paddle's ordinary executor, and prints JSON.

It is the reference that tests and scripts/corpus.py hold jobs against. Run it with Paddle's Python
and launcher/ on PYTHONPATH.
"""

from __future__ import annotations

import argparse
import itertools
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scull.data.batches import Batch
from scull.data.stream import DataOptions, Stream
from scull.job import Job, JobRole
from scull.lifecycle.scoring import auc
from scull.runtime.engine import core, paddle
from scull.training.compare import local_program
from scull.weights import tensors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--data", type=Path, nargs="+", default=[], help="default: synthetic")
    parser.add_argument("--eval", type=Path)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--save", type=Path, help="a folder for one tensor file per parameter")
    options = parser.parse_args()
    job = Job.read(options.job)
    role = job.roles[0]
    data = DataOptions(
        tuple(options.data), not options.data, options.batch_size, options.epochs, options.steps
    )
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(_program(role, "startup.pb"))
    program = _program(role, "main.pb")
    streams = [Stream(data, role.feeds, rank, job.trainers) for rank in range(job.trainers)]
    for passes in zip(*(stream.epochs() for stream in streams)):
        for lines in filter(None, itertools.chain(*itertools.zip_longest(*passes))):
            executor.run(program, feed=_feed(streams[0].parser.batch(lines)))
    if options.save:
        options.save.mkdir()
        for name in job.verdicts:
            value = np.array(paddle.static.global_scope().find_var(name).get_tensor())
            tensors.write(options.save / name, value)
    result = {}
    if options.eval:
        held_out = replace(data, files=(options.eval,), synthetic=False, epochs=1, steps=None)
        result["auc"] = _auc(executor, program.clone(for_test=True), role, held_out)
    print(json.dumps(result))


def _program(role: JobRole, name: str) -> Any:
    return paddle.static.Program.parse_from_string(local_program(role, name).serialize_to_string())


def _feed(batch: Batch) -> dict[str, Any]:
    return {
        name: paddle.base.create_lod_tensor(column.values, [column.lengths], core.CPUPlace())
        if column.lengths
        else column.values
        for name, column in batch.columns.items()
    }


def _auc(executor: Any, program: Any, role: JobRole, data: DataOptions) -> float | None:
    stream = Stream(data, role.feeds, 0, 1)
    fetch = [role.scored[0]["prediction"], role.scored[0]["label"]]
    results = [
        executor.run(program, _feed(stream.parser.batch(lines)), fetch, return_numpy=False)
        for lines in next(stream.epochs())
    ]
    scores, labels = (np.concatenate([np.array(r[i]) for r in results]) for i in (0, 1))
    return auc(scores[:, -1], labels.ravel())


if __name__ == "__main__":
    main()
