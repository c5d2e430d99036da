"""Gathers a checkpoint from the servers and the trainers."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.data.keys import MARKERS
from scull.data.position import Cursor
from scull.lifecycle.events import Status
from scull.manifest.job import Held
from scull.manifest.tables import SparseTable
from scull.process.progress import working_on
from scull.process.supervisor import Reporter
from scull.runtime import stateful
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
    cursors = [share.cursors for share in shares]
    with working_on("saving"), request.saving.writer(cursors, epoch) as writer:
        for replica, (state, *other_states), _ in shares:
            for each, value in _weights(replica):
                writer.add_weight(
                    each.name, state.get(each.name, value), each.is_learnt, each.frozen
                )
            writer.add_program(replica.earlier_steps + replica.steps, state, other_states)
            steps += replica.earlier_steps + replica.steps
        parent = request.scratch / shards.SAVED
        for table in request.job.remote:
            with working_on(f"servers are saving {table.name}"):
                lines = shards.lines(client.save(table, parent))
            if request.job.mode == "sync":
                lines = (line for line in lines if line[0] not in MARKERS)
            with working_on(f"saving {table.name}"):
                if table.format:
                    untrained = stateful.untrained(client, table)
                    writer.add_table(table, stateful.exact_lines(client, table, lines), untrained)
                else:
                    writer.add_table(table, _completed(lines, client, table, reporter))
            shutil.rmtree(parent)
        client.courier.call_roll()
    reporter.send(request.saving.event(steps, epoch))


def _weights(replica: Replica) -> Iterator[tuple[Held, NDArray[Any]]]:
    """The servers' values. The trainer's own stay as they are, since geo tracks their changes."""
    served = {}
    for table in (receipt.table for receipt in replica.role.receipts):
        shapes = {name: replica.variables.tensor(name).shape() for name in table.parameters}
        served.update(dict.fromkeys(shapes, replica.client.fetch(table.id, shapes)))
    geo = {
        table.name: table for table in replica.role.sparse if not table.holding.trainers_pull_rows
    }
    for each in replica.role.held:
        if each.name in geo:
            yield each, replica.client.whole(geo[each.name])
        elif each.parameter or not each.initialized:
            yield each, served.get(each.name, replica.variables)[each.name]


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
