"""Trains the input on one machine, from the job's own start, and compares the weights."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Batch
from scull.data.stream import local_epochs
from scull.errors import ScullError, UsageError
from scull.lifecycle.events import Compared, Status
from scull.manifest.formula import rate_at
from scull.manifest.job import FORMULA, Job, JobRole, Schedule
from scull.process.supervisor import Reporter
from scull.runtime import stateful
from scull.runtime.building import insert_op
from scull.runtime.engine import (
    DENSE_TENSOR,
    SPARSE_ROWS,
    Runner,
    Variables,
    blocks_of,
    core,
    ops_of,
    paddle,
    read_program,
)
from scull.training.replica import Replica
from scull.training.request import Request
from scull.weights import tensors

_LARGEST_TABLE = 1 << 29

_Slots = dict[str, list[str]]

# As HoldLocalTables in Java has them.
_DENSE_ONLY = ("adadelta", "adamax", "adamw", "decayed_adagrad", "lars_momentum")


def require_comparable(job: Job) -> None:
    for table in job.sparse:
        if not 0 < table.rows * table.width <= _LARGEST_TABLE:
            raise UsageError(
                "compare-size",
                f'--compare cannot hold table "{table.name}", of {table.rows:,} rows',
                "compare a copy of the model whose tables are between one row and 2 GiB",
            )


def record_start(request: Request, replicas: Sequence[Replica]) -> None:
    _record_weights(request, replicas, request.scratch / "first")
    for replica in replicas:
        for each in replica.role.state:
            path = _file(request.scratch / f"state-{replica.index}", each.name)
            tensors.write(path, replica.variables[each.name])
    for table in (
        each for each in request.job.remote if each.state and request.start.has(0, each.name)
    ):
        parts = stateful.all_parts(replicas[0].client, table)
        for number, state in enumerate(table.state, 1):
            path = _file(request.scratch / f"state-{state.program}", state.variable)
            tensors.write(path, parts[:, number])


def record_end(request: Request, replicas: Sequence[Replica]) -> None:
    _record_weights(request, replicas, request.scratch / "last")


def _record_weights(request: Request, replicas: Sequence[Replica], folder: Path) -> None:
    for replica in replicas:
        for name in _weights(replica.role):
            table = next((table for table in request.job.remote if table.name == name), None)
            if table and table.format:
                value = stateful.all_parts(replica.client, table)[:, 0]
            else:
                value = replica.client.whole(table) if table else replica.variables[name]
            tensors.write(_file(folder, name), value)


def train_locally(request: Request, reporter: Reporter) -> None:
    job, scratch = request.job, request.scratch
    reporter.send(Status("training the input locally"))
    names = list(dict.fromkeys(name for role in job.roles for name in _weights(role)))
    weights = {name: tensors.read(_file(scratch / "first", name)) for name in names}
    programs = [_LocalProgram(request, index, role) for index, role in enumerate(job.roles)]
    for passes in zip(*(program.epochs for program in programs)):
        for program, batches in zip(programs, passes):
            program.train(weights, batches)

    unread = {table.name: table.unread_row for table in job.sparse}
    for name in names:
        first, last = (tensors.read(_file(scratch / each, name)) for each in ("first", "last"))
        difference = np.abs(last - weights[name])
        # Paddle's local gradient trains a padding row, although no lookup ever reads it.
        if (row := unread.get(name)) is not None and 0 <= row < len(difference):
            difference[row] = 0
        reporter.send(
            Compared(
                parameter=name,
                verdict=job.verdicts[name],
                difference=float(difference.max()),
                change=float(np.abs(last - first).max()),
            )
        )


class _LocalProgram:
    """Sync and geo steps are taken on the combined batch. In other modes trainers take turns."""

    def __init__(self, request: Request, index: int, role: JobRole) -> None:
        self._role = role
        self._variables = Variables()
        self.epochs = local_epochs(
            request.data,
            role.feeds,
            request.job.trainers,
            joined=request.job.mode in ("sync", "geo"),
            program=index,
        )
        Runner(local_program(role, "startup.pb")).run_on(self._variables)
        self._main = Runner(local_program(role, "main.pb"))
        in_rows = [each.variable for table in role.sparse for each in table.state]
        for name in (*(each.name for each in role.state), *in_rows):
            if (path := _file(request.scratch / f"state-{index}", name)).exists():
                self._variables[name] = tensors.read(path)
        self._schedules = {rate: _scheduler(each) for rate, each in role.schedules.items()}
        for _ in range(request.start.steps(index)):
            self._advance_schedules()

    def train(self, weights: dict[str, NDArray[Any]], batches: Iterator[Batch]) -> None:
        for name in _weights(self._role):
            self._variables[name] = weights[name]
        for batch in batches:
            for rate, scheduler in self._schedules.items():
                self._variables.fill(rate, scheduler())
            self._step(batch)
            self._advance_schedules()
        weights.update({name: self._variables[name] for name in _weights(self._role)})

    def _step(self, batch: Batch) -> None:
        try:
            self._main.run_on(self._variables, batch)
        except ValueError as error:
            hashed = [table for table in self._role.sparse if not table.bounded]
            if not hashed or "lookup_table" not in str(error):
                raise
            raise ScullError(
                "compare-keys",
                f'the data has keys beyond the {hashed[0].rows:,} rows of table "{hashed[0].name}"'
                " or another hashed table, and a local run has no row for them",
                "compare on --synthetic data, or on keys below the table's size",
            ) from None

    def _advance_schedules(self) -> None:
        for scheduler in self._schedules.values():
            scheduler.step()


def local_program(role: JobRole, name: str) -> Any:
    """An input program, with the faults mended that keep Paddle from running it.

    No lookup works in the selected rows that a sparse_embedding weight is declared as, and a sparse
    gradient cannot be clipped by value, go to some optimizers, or leave a branch or loop. Adam
    reads beyond one that lacks the table's last row.
    """
    program = read_program(role.input / name)
    block = program.block(0)
    for weight in _weights(role):
        if declared := block.find_var(weight.encode()):
            _declare_dense(declared, declared)
    for index in reversed(range(block.op_size())):
        kind = block.op(index).type()
        if kind in ("clip", *_DENSE_ONLY):
            _read_densely(block, index, "X" if kind == "clip" else "Grad")
        elif kind == "adam":
            _add_last_row(block, index)
    for inner in blocks_of(program)[1:]:
        for op in ops_of(inner):
            if op.has_attr("is_sparse"):
                op._set_attr("is_sparse", False)
        for declared in inner.all_vars():
            if declared.type() == SPARSE_ROWS:
                _declare_dense(declared, declared)
    return program


def _declare_dense(variable: Any, like: Any) -> None:
    shape, dtype = like.shape(), like.dtype()
    variable.set_type(DENSE_TENSOR)
    variable.set_shape(shape)
    variable.set_dtype(dtype)


def _read_densely(block: Any, index: int, slot: str) -> None:
    reader = block.op(index)
    rows = block.find_var(reader.input(slot)[0].encode())
    if rows.type() != SPARSE_ROWS:
        return
    dense = f"{rows.name()}@DENSE"
    _declare_dense(block.var(dense.encode()), rows)
    reader.set_input(slot, [dense])
    add = _adder_before(block, index)
    add("fill_constant", {}, {"Out": [dense]}, shape=list(rows.shape()))
    add("sum", {"X": [dense, rows.name()]}, {"Out": [dense]})


def _adder_before(block: Any, index: int) -> Callable[..., Any]:
    """It adds ops in order, with the role of the op at that index."""
    places, op = itertools.count(index), block.op(index)
    role = {"op_role": op.attr("op_role")} if op.has_attr("op_role") else {}

    def add(kind: str, inputs: _Slots, outputs: _Slots, **values: Any) -> Any:
        return insert_op(block, next(places), kind, inputs, outputs, **values, **role)

    return add


def _add_last_row(block: Any, index: int) -> None:
    adam = block.op(index)
    rows, table = (block.find_var(adam.input(slot)[0].encode()) for slot in ("Grad", "Param"))
    if rows.type() != SPARSE_ROWS or (adam.has_attr("lazy_mode") and adam.attr("lazy_mode")):
        return
    height, width = table.shape()
    key, zeros, last, padded = (
        f"{table.name()}@{part}" for part in ("KEY", "ZEROS", "LAST", "PADDED")
    )
    for name in (key, zeros, last, padded):
        block.var(name.encode()).set_type(DENSE_TENSOR if name in (key, zeros) else SPARSE_ROWS)
    adam.set_input("Grad", [padded])
    add = _adder_before(block, index)
    for name, shape, dtype, value in (
        (key, [1], core.VarDesc.VarType.INT64, height - 1),
        (zeros, [1, width], rows.dtype(), 0),
    ):
        add(
            "fill_constant",
            {},
            {"Out": [name]},
            shape=shape,
            dtype=int(dtype),
            str_value=str(value),
        )
    lookup = {"W": [table.name()], "Ids": [key], "Out@GRAD": [zeros]}
    gradient = add("lookup_table_v2_grad", lookup, {"W@GRAD": [last]})
    gradient._set_bool_attr("is_sparse", True)
    gradient._set_int64_attr("padding_idx", -1)
    add("sum", {"X": [rows.name(), last]}, {"Out": [padded]})


def _scheduler(schedule: Schedule) -> Any:
    """Paddle's own class, so that the comparison also tests the ops that Scull writes for it."""
    if schedule.kind == FORMULA:
        return paddle.optimizer.lr.LambdaDecay(1.0, partial(rate_at, schedule.arguments[FORMULA]))
    arguments = {
        key: _scheduler(value) if isinstance(value, Schedule) else value
        for key, value in schedule.arguments.items()
    }
    return getattr(paddle.optimizer.lr, schedule.kind)(**arguments)


def _weights(role: JobRole) -> list[str]:
    dense = [name for receipt in role.receipts for name in receipt.table.parameters]
    return [*(table.name for table in role.sparse), *dense]


def _file(folder: Path, name: str) -> Path:
    folder.mkdir(exist_ok=True)
    return folder / tensors.file_name(name)
