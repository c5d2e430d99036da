"""Gives the servers a table's first rows: the saved ones, and the rest from its initializer."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scull.lifecycle.events import Status
from scull.manifest.tables import SparseTable
from scull.process.progress import working_on
from scull.process.roles import Reporter
from scull.runtime.drawing import drawing_from
from scull.runtime.engine import Runner, Variables, read_program
from scull.runtime.tables import Client
from scull.weights import carrying, seeds, shards
from scull.weights.start import Start

# A larger table is filled in pieces, which no longer equal a local run's value for value.
_VALUES_AT_ONCE = 1 << 28
_VALUES_PER_PIECE = 1 << 24


def fill_table(
    client: Client,
    table: SparseTable,
    start: Start,
    seed: Path | None,
    scratch: Path,
    reporter: Reporter,
) -> None:
    """`seed` is the program of the initializer, if the table is filled from one."""
    parent = scratch / "start"
    with working_on(f"loading {table.name}"):
        has_rows = _write_rows(table, start, seed, parent, reporter)
    if has_rows:
        with working_on(f"servers are loading {table.name}"):
            client.load(table, parent)
        client.courier.discard(parent)


def _write_rows(
    table: SparseTable, start: Start, seed: Path | None, parent: Path, reporter: Reporter
) -> bool:
    """False if the servers have nothing to load."""
    folder, scratch = shards.folder_of(table, parent), parent.parent
    overlay = start.overlay(table.name)
    if start.write_shards(table, folder):
        reporter.send(Status(f"loading table {table.name}"))
        is_filled = seed or (table.format and table.bounded and start.given_weight(table.name))
        if is_filled and (saved := start.rows(table.name) or 0) < table.rows:
            shards.require_room(table, scratch, table.rows - saved)
            parts = overlay.other_rows(_first_rows(table, seed, start))
            new = (shards.Rows(keys[keys >= saved], rows[keys >= saved]) for keys, rows in parts)
            _append(table, folder, new)
    elif seed:
        reporter.send(Status(f"seeding table {table.name}: {table.rows:,} rows"))
        shards.require_room(table, scratch, table.rows)
        if not table.format:
            shards.write(table, folder, ())
        _append(table, folder, overlay.other_rows(_first_rows(table, seed, start)))
    elif not table.format:
        if not overlay.files:
            return False
        shards.write(table, folder, ())
    _append(table, folder, overlay.rows())
    return True


def _append(table: SparseTable, folder: Path, rows: Iterator[shards.Rows]) -> None:
    stored = carrying.from_tensors(table, rows, {}) if table.format else rows
    shards.append(table.on_servers, folder, stored)


def _first_rows(table: SparseTable, path: Path | None, start: Start) -> Iterator[shards.Rows]:
    """Those that the model brought, or else its initializer's."""
    if tensor := start.given_weight(table.name):
        yield shards.Rows(np.arange(table.rows, dtype=np.uint64), tensor.read())
        return
    assert path
    program = read_program(path)
    seeds.fix(program, start.seed)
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
        with drawing_from(seeds.of_initializer(start.seed, f"{table.name}/{first}")):
            (weights,) = Runner(program).run_on(Variables(), fetch=[table.name])
        yield shards.Rows(np.arange(first, first + count, dtype=np.uint64), weights)
