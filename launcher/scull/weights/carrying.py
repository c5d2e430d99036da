"""Carries saved rows over to a table whose rows hold their optimizer's state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.manifest.facts import RuleKind
from scull.manifest.rows import RowState, Untrained
from scull.manifest.tables import SparseTable
from scull.weights import shards, stored_rows

_VALUES_AT_ONCE = 1 << 20
_ADAM_SLOTS = ("Moment1", "Moment2")


def keeps_untrained(table: SparseTable, saved: Untrained) -> bool:
    """Whether the job's ops give the other keys what the checkpoint says that they hold."""
    layout = stored_rows.format_of(table)
    has_decayed = (saved.weights, saved.velocity) != (1, 0)
    return saved.start == layout.start and (bool(layout.probes) or not has_decayed)


def lacking(table: SparseTable, saved: shards.Layout) -> list[RowState]:
    """The state of which rows that were saved in this layout say nothing."""
    return [each for each in stored_rows.format_of(table).state if not _has(saved, each)]


def _has(saved: shards.Layout, state: RowState) -> bool:
    if saved.state:
        return _position(saved, state) is not None
    # The servers' Adagrad counts from 1, in units of the start of the user's sum.
    is_sum = saved.rule == RuleKind.ADAGRAD and state.slot == "Moment" and state.initial > 0
    is_moment = saved.rule == RuleKind.ADAM and state.slot in _ADAM_SLOTS
    return is_sum or is_moment


def _position(saved: shards.Layout, state: RowState) -> int | None:
    """One of several programs may go on alone, and then has another number."""
    named = [at for at, each in enumerate(saved.state) if each.variable == state.variable]
    own = [at for at in named if saved.state[at].program == state.program]
    return next(iter(own + named), None)


def from_lines(
    table: SparseTable, saved: shards.Layout, lines: Iterable[shards.KeyedLine]
) -> Iterator[shards.KeyedLine]:
    """Lines for the servers, with the counts that the saved ones have."""
    layout = stored_rows.format_of(table)
    least_shows = layout.counting.least_shows
    is_alike = saved == shards.Layout.of(table) and not saved.counts
    for part in shards.in_parts(lines, table.on_servers.width):
        alike, others = [], []
        for key, line in part:
            if shards.is_waiting(line, saved, least_shows):
                # Without a filter, the key is simply new.
                if least_shows:
                    yield key, line
            elif is_alike and shards.is_whole(line, saved):
                alike.append((key, line))
            else:
                others.append((key, line))
        yield from shards.with_leading(alike, b"-1" + b" 0" * (layout.leading_columns - 1))
        if others:
            columns = shards.columns(others, saved)
            (rows,) = shards.parse(others, saved)
            states = [_state(saved, each, columns) for each in layout.state]
            parts = np.stack([rows.weights, *states], axis=1)
            yield from shards.joined(others, stored_rows.whole(table, parts))


def _state(saved: shards.Layout, state: RowState, columns: NDArray[np.float32]) -> NDArray[Any]:
    """A rule keeps none for the columns that are counts."""
    values = np.full((len(columns), saved.width), state.initial, np.float32)
    if not _has(saved, state):
        return values
    if saved.state:
        return columns[:, saved.state_columns(_position(saved, state) or 0)]
    if saved.rule == RuleKind.ADAM:
        values[:, saved.counts :] = columns[:, saved.state_columns(_ADAM_SLOTS.index(state.slot))]
    else:
        values[:, saved.counts :] *= 1 + columns[:, saved.state_columns(0)]
    return values


def from_tensors(
    table: SparseTable, rows: Iterable[shards.Rows], states: Mapping[RowState, NDArray[Any]]
) -> Iterator[shards.Rows]:
    """Stored rows from weights, and from those of the states that there is a tensor for."""
    wanted: Sequence[RowState] = stored_rows.format_of(table).state
    counts = stored_rows.format_of(table).counting.stored_columns
    step = max(1, _VALUES_AT_ONCE // table.on_servers.width)
    for keys, weights in rows:
        for first in range(0, len(keys), step):
            some, own = keys[first : first + step], weights[first : first + step]
            others = [
                states[each][some] if each in states else np.full_like(own, each.initial)
                for each in wanted
            ]
            stored = stored_rows.whole(table, np.stack([own, *others], axis=1))
            yield shards.Rows(some, np.pad(stored, ((0, 0), (counts, 0))))
