"""Trains a model with nothing but Paddle's executor, on 1.8.5 or later, as a reference for jobs.

python train_plainly.py MODEL JOB BATCH_SIZE OUT FILE...

It takes the feeds and the parameters' names from JOB. Each step joins a batch from every file.
OUT/first.npz and OUT/last.npz get the parameters, and OUT/state.npz all that the job stores.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from feeding import base, feed_of
from scull.data.stream import DataOptions, local_epochs
from scull.manifest.classic import ClassicJob
from scull.manifest.runtimes import read_job

if not paddle.__version__.startswith("1."):
    paddle.enable_static()


def _program(path: Path) -> Any:
    program = base.Program.parse_from_string(path.read_bytes())
    program.random_seed = 1
    return program


def train(model: Path, job: Path, batch_size: int, out: Path, files: list[Path]) -> None:
    described = read_job(job)
    assert isinstance(described, ClassicJob)
    feeds = described.feeds
    executor = base.Executor(base.CPUPlace())

    def record(name: str, names: Iterable[str]) -> None:
        scope = base.global_scope()
        values: Any = {each: np.array(scope.find_var(each).get_tensor()) for each in names}
        np.savez(out / name, **values)

    executor.run(_program(model / "startup.pb"))
    record("first", described.verdicts)
    main = _program(model / "main.pb")
    options = DataOptions(tuple(files), batch_size=batch_size)
    for batch in next(local_epochs(options, feeds, len(files), joined=True)):
        executor.run(main, feed_of(batch))
    record("last", described.verdicts)
    record("state", [each.held.name for each in described.stored])


if __name__ == "__main__":
    _, model, job, size, out, *files = sys.argv
    train(Path(model), Path(job), int(size), Path(out), [Path(file) for file in files])
