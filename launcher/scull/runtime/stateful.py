"""Reads and rewrites, on the servers, a table whose rows hold their optimizer's state."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.keys import HEADER_KEY, RESERVED
from scull.manifest.rows import Untrained
from scull.manifest.tables import SparseTable
from scull.runtime.tables import Client
from scull.weights import finite, shards, stored_rows


def untrained(client: Client, table: SparseTable) -> Untrained:
    _, stored = _split(table, client.rows(table, np.array([HEADER_KEY])))
    return stored_rows.untrained_of(table, stored[0])


def all_parts(client: Client, table: SparseTable) -> NDArray[np.float32]:
    """Those of the keys below the table's declared size, as training reads them once settled."""
    keys = np.arange(table.rows, dtype=np.uint64)
    counts, stored = _split(table, client.whole(table))
    values = stored_rows.parts_of(table, untrained(client, table), keys, stored)
    counting = stored_rows.format_of(table).counting
    if counting.admits:
        values[stored[:, 0] == 0, 0] = 0
    if counting.as_columns:
        values[:, 0, : counts.shape[1]] = counts
    return values


def exact_lines(
    client: Client, table: SparseTable, saved: Iterable[shards.KeyedLine]
) -> Iterator[shards.KeyedLine]:
    """A checkpoint's lines for those that the servers saved. Theirs have only six digits."""
    others, counts = untrained(client, table), shards.Layout.of(table).counts

    def values(keys: NDArray[np.uint64], stored: NDArray[np.float32]) -> NDArray[np.float32]:
        parts = stored_rows.parts_of(table, others, keys, stored)
        finite.require_rows(table.name, keys, parts)
        return parts.reshape(len(keys), -1)[:, counts:]

    return _rewritten(client, table, saved, values)


def settle(
    client: Client, table: SparseTable, probes: Sequence[NDArray[Any]], scratch: Path
) -> int:
    """Makes up for every step that any row has missed, and counts the rows. Nobody may push."""
    layout, others = stored_rows.format_of(table), untrained(client, table)
    parent, settled = scratch / shards.SAVED, scratch / "settled"
    files = client.save(table, parent)

    def values(keys: NDArray[np.uint64], stored: NDArray[np.float32]) -> NDArray[np.float32]:
        parts = stored_rows.parts_of(table, others, keys, stored)
        parts = stored_rows.caught_up(layout, probes, stored[:, 1], parts)
        finite.require_rows(table.name, keys, parts)
        return stored_rows.whole(table, parts)

    def lines() -> Iterator[shards.KeyedLine]:
        yield stored_rows.header(table, stored_rows.decayed(layout, probes, others))
        yield from (it for it in shards.lines(files) if it[0] in RESERVED and it[0] != HEADER_KEY)
        yield from _rewritten(client, table, shards.lines(files), values)

    shards.deal(lines(), shards.folder_of(table, settled), table.shards)
    rows = shards.count(files)
    shutil.rmtree(parent)
    client.load(table, settled)
    client.courier.discard(settled)
    return rows


def _split(
    table: SparseTable, pulled: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Any counts, and the rest."""
    counts = stored_rows.format_of(table).counting.stored_columns
    return pulled[:, :counts], pulled[:, counts:]


def _rewritten(
    client: Client,
    table: SparseTable,
    saved: Iterable[shards.KeyedLine],
    values_of: Callable[[NDArray[np.uint64], NDArray[np.float32]], NDArray[np.float32]],
) -> Iterator[shards.KeyedLine]:
    """The lines of the model's own keys, with values that follow from their stored rows."""
    own = (line for line in saved if line[0] not in RESERVED)
    filters = stored_rows.format_of(table).counting.least_shows
    for lines in shards.in_parts(own, table.on_servers.width):
        keys = np.array([key for key, _ in lines], np.uint64)
        counts, stored = _split(table, client.rows(table, keys.view(np.int64)))
        is_marked = stored[:, 0] != 0
        # A pull that fails gives zeros. Only a key that waits for a filter lacks a mark.
        unmarked = list(compress(lines, ~is_marked))
        if unmarked and not (filters and shards.have_shows(unmarked, counts[~is_marked, 0])):
            raise client.pull_failed(table.name)
        if counts.size:
            lines = list(shards.recounted(lines, counts))
        yield from ((key, shards.waiting(line)) for key, line in compress(lines, ~is_marked))
        if is_marked.any():
            values = values_of(keys[is_marked], stored[is_marked])
            yield from shards.joined(compress(lines, is_marked), values)
