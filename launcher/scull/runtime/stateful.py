"""Reads and rewrites, on the servers, a table whose rows hold their optimizer's state."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.keys import HEADER_KEY, RESERVED
from scull.manifest.job import SparseTable
from scull.manifest.rows import Untrained
from scull.runtime.tables import Client
from scull.weights import finite, shards, stored_rows


def untrained(client: Client, table: SparseTable) -> Untrained:
    return stored_rows.untrained_of(table, client.rows(table, np.array([HEADER_KEY]))[0])


def weights(client: Client, table: SparseTable) -> NDArray[np.float32]:
    """Those of the keys below the table's declared size, as training reads them once settled."""
    keys = np.arange(table.rows, dtype=np.uint64)
    return stored_rows.parts_of(table, untrained(client, table), keys, client.whole(table))[:, 0]


def exact_lines(
    client: Client, table: SparseTable, saved: Iterable[shards.KeyedLine]
) -> Iterator[shards.KeyedLine]:
    """A checkpoint's lines for those that the servers saved. Theirs have only six digits."""
    others = untrained(client, table)
    for lines, keys, stored in _pulled(client, table, saved):
        parts = stored_rows.parts_of(table, others, keys, stored)
        finite.require_rows(table.name, keys, parts)
        yield from shards.joined(lines, parts.reshape(len(keys), -1))


def settle(
    client: Client, table: SparseTable, probes: Sequence[NDArray[Any]], scratch: Path
) -> int:
    """Makes up for every step that any row has missed, and counts the rows. Nobody may push."""
    layout, others = stored_rows.format_of(table), untrained(client, table)
    parent, settled = scratch / shards.SAVED, scratch / "settled"
    files = client.save(table, parent)

    def lines() -> Iterator[shards.KeyedLine]:
        yield stored_rows.header(table, stored_rows.decayed(layout, probes, others))
        yield from (it for it in shards.lines(files) if it[0] in RESERVED and it[0] != HEADER_KEY)
        for saved, keys, stored in _pulled(client, table, shards.lines(files)):
            parts = stored_rows.parts_of(table, others, keys, stored)
            parts = stored_rows.caught_up(layout, probes, stored[:, 1], parts)
            finite.require_rows(table.name, keys, parts)
            yield from shards.joined(saved, stored_rows.whole(table, parts))

    shards.deal(lines(), shards.folder_of(table, settled), table.shards)
    rows = shards.count(files)
    shutil.rmtree(parent)
    client.load(table, settled)
    client.courier.discard(settled)
    return rows


def _pulled(
    client: Client, table: SparseTable, saved: Iterable[shards.KeyedLine]
) -> Iterator[tuple[list[shards.KeyedLine], NDArray[np.uint64], NDArray[np.float32]]]:
    """The model's own rows, some at a time. Each has a mark, unless the pull has failed."""
    own = (line for line in saved if line[0] not in RESERVED)
    for lines in shards.in_parts(own, table.on_servers.width):
        keys = np.array([key for key, _ in lines], np.uint64)
        stored = client.rows(table, keys.view(np.int64))
        if not stored[:, 0].all():
            raise client.pull_failed(table.name)
        yield lines, keys, stored
