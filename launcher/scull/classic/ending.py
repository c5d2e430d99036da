"""Scores and predicts against a classic job's live servers, with one program for both."""

from __future__ import annotations

from typing import Any

from scull.classic.engine import Engine
from scull.classic.order import Order
from scull.data.batches import Batch
from scull.errors import UsageError
from scull.lifecycle.inference import Task
from scull.lifecycle.scoring import fetches_of, score
from scull.process.roles import Reporter
from scull.serving import lines

_PROGRAM = "trainer-0/eval.pb"


def require_fetches(task: Task, engine: Engine) -> None:
    # A block does not keep its program alive.
    program = engine.read(_PROGRAM)
    block = program.block(0)
    ops = [block.op(index) for index in range(block.op_size())]
    known = {name for op in ops for name in op.output_arg_names()}
    for name in task.inference.fetches:
        if name not in known and name not in task.inference.used_feeds:
            raise UsageError(
                "not-predicted",
                f'a live classic job computes only what its loss and AUC need, and not "{name}"',
                "save a checkpoint, and use scull predict",
            )


def conclude(order: Order, engine: Engine, reporter: Reporter) -> None:
    """The engine must hold the servers' weights."""
    if order.held_out:
        step = engine.prepare(engine.read(_PROGRAM), fetches_of(order.job))
        reporter.send(score(order.job, order.held_out, step))
    if order.prediction:
        _predict(order.prediction, engine, reporter)


def _predict(task: Task, engine: Engine, reporter: Reporter) -> None:
    main = engine.prepare(engine.read(_PROGRAM), task.inference.fetches)

    def step(batch: Batch) -> list[list[str]]:
        def texts(name: str, tensor: Any) -> list[str]:
            least = lines.LEAST_SIGNED if name in batch.columns else None
            return lines.texts(name, tensor, batch.size, least)

        return main.reading(batch, texts)

    lines.write(task, step, reporter)
