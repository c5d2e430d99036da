"""Trains a job's unrewritten input with Paddle's ordinary executor, and prints JSON.

It is the reference that tests and scripts/corpus.py hold jobs against. Run it with Paddle's Python
and launcher/ on PYTHONPATH.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from feeding import feed_of, feed_of_file
from scull.data.stream import DataOptions, local_epochs
from scull.manifest.job import Job, JobRole
from scull.manifest.metrics import Kind
from scull.metrics.cases import Fetched, UndefinedError
from scull.metrics.measuring import Measure
from scull.runtime.engine import paddle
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
    executor.run(program_of(role, "startup.pb"))
    program = program_of(role, "main.pb")
    for batches in local_epochs(data, role.feeds, job.trainers, joined=False):
        for batch in batches:
            executor.run(program, feed_of(batch))
    if options.save:
        options.save.mkdir()
        for name in job.verdicts:
            value = np.array(paddle.static.global_scope().find_var(name).get_tensor())
            tensors.write(options.save / name, value)
    result = _score(executor, program, role, options.eval) if options.eval else {}
    print(json.dumps(result))


def program_of(role: JobRole, name: str) -> Any:
    return paddle.static.Program.parse_from_string(local_program(role, name).serialize_to_string())


def _score(executor: Any, program: Any, role: JobRole, data: Path) -> dict[str, float | None]:
    metric = next(each for each in role.metrics if each.kind is Kind.AUC)
    feed, fetch = feed_of_file(data, role.feeds), [role.loss, *metric.variables]
    loss, *others = executor.run(program.clone(for_test=True), feed, fetch, return_numpy=False)
    measure, fetched = Measure(metric), dict(zip(metric.variables, map(Fetched.of, others)))
    measure.add(fetched, len(fetched[metric.prediction].values))
    try:
        auc = measure.value()
    except UndefinedError:
        auc = None
    return {"loss": float(np.array(loss).mean()), "auc": auc}


if __name__ == "__main__":
    main()
