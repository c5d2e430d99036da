"""Scores a trained model on held-out data."""

from __future__ import annotations

from typing import Any

from scull.classic.engine import Engine
from scull.classic.job import ClassicJob
from scull.data.stream import DataOptions
from scull.lifecycle.scoring import fetches_of, score


def evaluate(job: ClassicJob, engine: Engine, data: DataOptions) -> dict[str, Any]:
    engine.run(engine.read("trainer-0/refresh.pb"))
    step = engine.prepare(engine.read("trainer-0/eval.pb"), fetches_of(job))
    return score(job, data, step)
