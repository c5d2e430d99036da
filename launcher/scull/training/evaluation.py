"""Scores a trained model on held-out data."""

from __future__ import annotations

from functools import partial
from typing import Any

from scull.data.stream import DataOptions
from scull.lifecycle.scoring import fetches_of, score
from scull.runtime.engine import Runner, read_program
from scull.training.replica import Replica


def evaluate(replica: Replica, data: DataOptions) -> dict[str, Any]:
    role, fetch = replica.role, fetches_of(replica.role)
    program = Runner(read_program(role.folder / "eval.pb"), kept=fetch)
    return score(role, data, partial(program.run_on, replica.variables, fetch=fetch))
