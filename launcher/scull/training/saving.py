"""Gathers a checkpoint from the servers and the trainers."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.data.position import Cursor
from scull.errors import ScullError
from scull.lifecycle.events import Status
from scull.manifest.job import SparseTable
from scull.process.supervisor import Reporter
from scull.runtime.engine import Variables
from scull.runtime.tables import Client
from scull.training.replica import Replica
from scull.training.request import Request
from scull.weights import shards

_VALUES_AT_ONCE = 1 << 20


class Share(NamedTuple):
    """One program's part in a checkpoint. Its states and cursors are by trainer."""

    replica: Replica
    states: Sequence[dict[str, NDArray[Any]]]
    cursors: Sequence[Cursor]


def save(request: Request, shares: Sequence[Share], epoch: int | None, reporter: Reporter) -> None:
    """`epoch` is the one under way, or None at the end of the run."""
    assert request.saving
    client, steps = shares[0].replica.client, 0
    with request.saving.writer([share.cursors for share in shares], epoch) as writer:
        for replica, (state, *other_states), _ in shares:
            for name, value in _weights(replica):
                writer.add_weight(name, state.get(name, value))
            writer.add_program(replica.earlier_steps + replica.steps, state, other_states)
            steps += replica.earlier_steps + replica.steps
        parent = request.scratch / "saved"
        for table in request.job.remote:
            lines = _saved_lines(client, table, parent)
            writer.add_table(table, _completed(lines, client, table, reporter))
            shutil.rmtree(parent)
        client.courier.call_roll()
    reporter.send(request.saving.event(steps, epoch))


def _weights(replica: Replica) -> Iterator[tuple[str, NDArray[Any]]]:
    """The servers' values. The trainer's own stay as they are, since geo tracks their changes."""
    copies = Variables()
    for receipt in replica.role.receipts:
        for name in receipt.table.parameters:
            copies[name] = replica.variables[name]
        replica.client.pull(receipt.table.id, copies, receipt.table.parameters)
    geo = {table.name: table for table in replica.role.sparse if table.is_geo}
    for each in replica.role.held:
        if each.name in geo:
            yield each.name, replica.client.whole(geo[each.name])
        elif each.parameter or not each.initialized:
            yield each.name, (copies if copies.is_set(each.name) else replica.variables)[each.name]


def _saved_lines(client: Client, table: SparseTable, parent: Path) -> Iterator[shards.KeyedLine]:
    client.save(table, parent)
    files = sorted(shards.folder_of(table, parent).glob("part-*"))
    if len(files) != table.shards:
        raise ScullError(
            "save-failed",
            f'the servers wrote {len(files)} of the {table.shards} shards of "{table.name}"',
            f"check that there is room in {parent.parents[1]}",
        )
    return shards.lines(files)


def _completed(
    lines: Iterator[shards.KeyedLine], client: Client, table: SparseTable, reporter: Reporter
) -> Iterator[shards.KeyedLine]:
    """A server writes only the first weight of a row that scores under the embedx threshold.

    The row may have the others all the same: it was seeded or loaded, or its counts have decayed.
    """
    layout, mended = shards.Layout.of(table), 0
    while part := dict(itertools.islice(lines, max(1, _VALUES_AT_ONCE // table.width))):
        short = [key for key, line in part.items() if shards.is_short(line, layout)]
        if short:
            for key, row in zip(short, client.rows(table, np.array(short, np.uint64).view("q"))):
                if row[layout.counts + 1 :].any():
                    part[key] = shards.lengthened(part[key], table, row)
                    mended += 1
        yield from part.items()
    if mended and layout.state_size(1):
        reporter.send(
            Status(
                f"warning[unsaved-state]: the servers do not save the optimizer state of"
                f' {mended:,} rows of "{table.name}", which score under its embedx threshold;'
                " their weights are saved"
            )
        )
