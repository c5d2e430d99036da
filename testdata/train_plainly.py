"""Trains a model with nothing but Paddle's executor, on 1.8.5 or later, as a reference for jobs.

python train_plainly.py MODEL JOB BATCH_SIZE OUT FILE...

It takes the feeds and the parameters' names from JOB. Each step joins a batch from every file.
OUT/first.npz and OUT/last.npz get the parameters.
"""

from __future__ import annotations

import itertools
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from scull.data.batches import concatenate
from scull.data.feeds import Feed
from scull.data.stream import DataOptions, Stream

if paddle.__version__.startswith("1."):
    from paddle import fluid as base
else:
    from paddle import base

    paddle.enable_static()


def _program(path: Path) -> Any:
    program = base.Program.parse_from_string(path.read_bytes())
    program.random_seed = 1
    return program


def train(model: Path, job: Path, batch_size: int, out: Path, files: list[Path]) -> None:
    fields = json.loads((job / "job.json").read_text())
    feeds = [Feed.of(feed) for feed in fields["feeds"]]
    executor = base.Executor(base.CPUPlace())

    def record(name: str) -> None:
        names = [each["parameter"] for each in fields["verdicts"]]
        scope = base.global_scope()
        values: Any = {each: np.array(scope.find_var(each).get_tensor()) for each in names}
        np.savez(out / name, **values)

    executor.run(_program(model / "startup.pb"))
    record("first")
    main = _program(model / "main.pb")
    options = DataOptions(tuple(files), batch_size=batch_size)
    streams = [Stream(options, feeds, rank, len(files)) for rank in range(len(files))]
    for dealt in itertools.zip_longest(*(next(stream.epochs()) for stream in streams)):
        batch = concatenate(streams[0].parser.batch(lines) for lines in dealt if lines)
        feed = {}
        for name, column in batch.columns.items():
            feed[name] = base.core.LoDTensor()
            feed[name].set(column.values, base.CPUPlace())
            if column.lengths is not None:
                feed[name].set_recursive_sequence_lengths([column.lengths])
        executor.run(main, feed)
    record("last")


if __name__ == "__main__":
    _, model, job, size, out, *files = sys.argv
    train(Path(model), Path(job), int(size), Path(out), [Path(file) for file in files])
