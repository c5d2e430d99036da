"""Gives a job its first weights: the user's initializers, or what --load names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from scull.lifecycle.events import Status
from scull.manifest.job import SparseTable
from scull.process.supervisor import Reporter
from scull.runtime.engine import Runner, Variables, read_program
from scull.training.replica import Replica
from scull.training.request import Request
from scull.weights import shards
from scull.weights.start import Start

# A larger table is filled in pieces, which no longer equal a local run's value for value.
_VALUES_AT_ONCE = 1 << 28
_VALUES_PER_PIECE = 1 << 24


def restore(replica: Replica, start: Start, trainer: int = 0) -> None:
    """Sets what the trainer itself holds, where the start has a value for it."""
    for variable in replica.role.held:
        value = start.value(replica.index, variable, trainer)
        if value is not None:
            replica.variables[variable.name] = value
    replica.earlier_steps = start.steps(replica.index)


def fill_tables(request: Request, replicas: Sequence[Replica], reporter: Reporter) -> None:
    """Where programs share a parameter, the first one's value counts."""
    client = replicas[0].client
    for replica in reversed(replicas):
        for receipt in replica.role.receipts:
            client.put(receipt.table.id, replica.variables, receipt.table.parameters)
        replica.put_copied_tables()
    parent = request.scratch / "start"
    for table in request.job.remote:
        folder = shards.folder_of(table, parent)
        if request.start.write_shards(table, folder):
            reporter.send(Status(f"loading table {table.name}"))
        elif table.seed:
            reporter.send(Status(f"seeding table {table.name}: {table.rows:,} rows"))
            shards.require_room(table, request.scratch)
            shards.write(table, folder, _initial_rows(table, request.job.folder / table.seed))
        else:
            continue
        client.load(table, parent)
        client.courier.discard(parent)


def _initial_rows(table: SparseTable, path: Path) -> Iterator[shards.Rows]:
    program = read_program(path)
    op = program.block(0).op(0)
    is_divisible = program.block(0).op_size() == 1 and op.type().endswith(("random", "constant"))
    in_pieces = is_divisible and table.rows * table.width > _VALUES_AT_ONCE
    step = max(1, _VALUES_PER_PIECE // table.width) if in_pieces else table.rows
    for first in range(0, table.rows, step):
        count = min(step, table.rows - first)
        if in_pieces:
            op._set_attr("shape", [count, table.width])
            if op.has_attr("seed") and op.attr("seed"):
                op._set_attr("seed", op.attr("seed") % (2**31 - 1) + 1)
        (weights,) = Runner(program).run_on(Variables(), fetch=[table.name])
        yield shards.Rows(np.arange(first, first + count, dtype=np.uint64), weights)
