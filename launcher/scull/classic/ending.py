"""Scores and predicts against a classic job's live servers, with one program for both."""

from __future__ import annotations

from typing import Any

from scull.classic.engine import Engine
from scull.classic.order import Order
from scull.data.batches import Batch
from scull.errors import UsageError
from scull.lifecycle.events import Evaluated
from scull.lifecycle.inference import Task
from scull.lifecycle.pacing import Pacer
from scull.lifecycle.scoring import fetches_of, score
from scull.metrics.cases import Fetched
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
                f'a live classic job computes only what evaluation needs, and not "{name}"',
                "save a checkpoint, and use scull predict",
            )


def evaluate(order: Order, engine: Engine, steps: int, pacer: Pacer | None = None) -> Evaluated:
    """On a copy of the trainer's variables, which gets the servers' weights."""
    assert order.held_out
    copy, stored = Engine(order), {each.held.name for each in order.job.stored}
    program, refresh = copy.read(_PROGRAM), copy.read("trainer-0/refresh.pb")
    for variable in filter(lambda each: each.persistable(), program.block(0).all_vars()):
        name = variable.name()
        if engine.is_set(name):
            copy[name] = engine[name]
        elif name in stored:
            # Of a table that only the servers hold, a lookup reads the shape.
            copy.scope.var(name).get_tensor()._set_dims(variable.shape())
    copy.run(refresh)
    step = copy.prepare(program, fetches_of(order.job))

    def run(batch: Batch) -> list[Fetched]:
        return step.reading(batch, lambda _, tensor: Fetched.of(tensor))

    return score(order.job, order.held_out, run, steps, pacer)


def conclude(order: Order, engine: Engine, steps: int, reporter: Reporter) -> None:
    """The engine must hold the servers' weights."""
    if order.held_out and not order.examination:
        reporter.send(evaluate(order, engine, steps))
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
