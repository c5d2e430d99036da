"""Runs a test program in a process that is a client of the servers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from scull.data.batches import Batch
from scull.lifecycle.inference import Inference, Task
from scull.manifest.job import Held
from scull.manifest.tables import SparseTable
from scull.process.roles import Reporter
from scull.runtime.engine import (
    Runner,
    Variables,
    blocks_of,
    ops_of,
    read_program,
    require_runnable,
)
from scull.runtime.every_key import admit_every_key
from scull.serving import lines
from scull.serving.signs import unsigned_limits
from scull.weights import finite
from scull.weights.growth import with_new_rows

_PULL = "distributed_lookup_table"
_SERVED_TABLE = "scull_table"
_LIVE = "the trained model"


def predict(
    task: Task, value_of: Callable[[Held], NDArray[Any] | None], reporter: Reporter
) -> None:
    """A variable for which there is no value keeps the one from the startup program."""
    inference, variables = task.inference, Variables()
    Runner(read_program(inference.folder / "startup.pb")).run_on(variables)
    for variable in inference.held:
        if (value := value_of(variable)) is not None:
            variables[variable.name] = with_new_rows(value, variable, variables)
    program = admit_every_key(read_program(inference.folder / "main.pb"), inference.sparse)
    pulls = [op for op in ops_of(program.block(0)) if op.type() == _PULL]
    tables = {rows: table for op in pulls for rows, table in _rows_of(op)}
    main = Runner(program, kept=[*inference.fetches, *tables])
    limits = unsigned_limits(program, inference.feeds, inference.sparse)

    def step(batch: Batch) -> list[list[str]]:
        with main.step(variables) as results:
            results.feed(batch)
            main.run(results)
            for rows in filter(results.is_set, tables):
                finite.require_tensor(tables[rows], results[rows], _LIVE)
            return [
                lines.texts(name, results.tensor(name), batch.size, limits.get(name))
                for name in inference.fetches
            ]

    lines.write(task, step, reporter)


def _rows_of(pull: Any) -> list[tuple[str, str]]:
    """Each output that has the model's rows, with their table. A row with its seed may follow."""
    if pull.has_attr(_SERVED_TABLE):
        return [(pull.output("Outputs")[0], pull.attr(_SERVED_TABLE))]
    return [(rows, pull.input("W")[0]) for rows in pull.output("Outputs")]


def predict_from(task: Task, trained: Variables, reporter: Reporter) -> None:
    """With the values that a trainer holds."""
    for each in task.inference.held:
        if each.parameter and trained.is_set(each.name):
            finite.require_tensor(each.name, trained[each.name], _LIVE, frozen=each.frozen)
    predict(task, lambda each: trained[each.name] if trained.is_set(each.name) else None, reporter)


def require_predictable(inference: Inference) -> None:
    require_runnable(inference.folder / name for name in ("main.pb", "startup.pb"))


def pulled_tables(inference: Inference) -> list[SparseTable]:
    program = read_program(inference.folder / "main.pb")
    ops = ops_of(*blocks_of(program))
    ids = {op.attr("table_id") for op in ops if op.type() == _PULL}
    return [table for table in inference.sparse if table.id in ids]
