"""Rows that hold their optimizer's state, as the servers store them.

A mark of 0 is a key without a row. Above 0 the row holds changes from its start, and below 0 whole
values. `parts` are whole values: for each key, its weights and then each state. Stored rows come
here without their counts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from scull.data.keys import HEADER_KEY
from scull.manifest.rows import RowFormat, Untrained
from scull.manifest.tables import SparseTable
from scull.weights import shards, starts

SEEDS = 1 << 24
"""How many a mark can hold."""
# No eviction takes a row that has been shown this often, and this lately.
_HEADER_STATISTICS = b"%d 0 -1e30 0 inf 0" % HEADER_KEY


def format_of(table: SparseTable) -> RowFormat:
    assert table.format
    return table.format


def header(table: SparseTable, untrained: Untrained) -> shards.KeyedLine:
    """The row from which the job's ops learn the seed, and what decay has left of the starts."""
    state = format_of(table).state
    shares = [untrained.weights, *(untrained.velocity * (s.slot == starts.VELOCITY) for s in state)]
    row = whole(table, np.tile(np.array(shares, np.float32)[None, :, None], table.width))
    row[0, 0] = untrained.seed
    return next(shards.joined([(HEADER_KEY, _HEADER_STATISTICS)], row))


def untrained_of(table: SparseTable, header_row: NDArray[np.float32]) -> Untrained:
    layout = format_of(table)
    weights, *others = header_row[layout.leading_columns :: table.width].tolist()
    velocity = sum(it for it, each in zip(others, layout.state) if each.slot == starts.VELOCITY)
    has_all = table.bounded and not layout.counting.admits
    return Untrained(layout.start, int(header_row[0]), has_all, weights, float(velocity))


def whole(table: SparseTable, parts: NDArray[np.float32]) -> NDArray[np.float32]:
    """Stored rows that hold these values, and have no step to make up for."""
    leading = np.zeros((len(parts), format_of(table).leading_columns), np.float32)
    leading[:, 0] = -1
    return np.concatenate([leading, parts.reshape(len(parts), -1)], axis=1)


def parts_of(
    table: SparseTable, untrained: Untrained, keys: NDArray[np.uint64], stored: NDArray[np.float32]
) -> NDArray[np.float32]:
    """As each row's last update left them."""
    layout = format_of(table)
    parts = stored[:, layout.leading_columns :].reshape(len(keys), -1, table.width).copy()
    is_change = stored[:, 0] >= 0
    parts[is_change] += starts.parts(untrained, layout.state, keys[is_change], table.width)
    return parts


def caught_up(
    layout: RowFormat, probes: Sequence[NDArray[Any]], last: NDArray[Any], parts: NDArray[Any]
) -> NDArray[np.float32]:
    """The parts after the steps that their rows have missed, as the class Probes in Java has it."""
    known = np.array([probe[-1] for probe in probes], np.float64)
    effects = np.stack([probe[last.astype(np.intp)] for probe in probes], axis=1).astype(np.float64)
    if layout.catch_up == "linear":
        return np.asarray(effects @ np.linalg.inv(known) @ parts, np.float32)
    slots = [each.slot for each in layout.state]
    mean, square = 1 + slots.index("Moment1"), 1 + slots.index("Moment2")
    result = parts.astype(np.float64)
    result[:, square] = np.maximum(result[:, square], _least_square(layout) * result[:, mean] ** 2)
    nodes, root = np.sqrt(known[square, 1:]), np.sqrt(result[:, square])
    knee = known[mean, -1] - nodes[-1]
    series = chebyshev.chebfit(2 * nodes / (nodes + knee) - 1, effects[:, 0, 1:].T, len(nodes) - 1)
    drift = chebyshev.chebval(2 * root / (root + knee) - 1, series[:, :, None], tensor=False)
    result[:, 0] = result[:, 0] * effects[:, 0, :1] + drift * result[:, mean] / (root + knee)
    for part in (mean, square):
        result[:, part] *= effects[:, part, 1:2] / known[part, 1]
    return result.astype(np.float32)


def _least_square(layout: RowFormat) -> float:
    """Adam's second moment is never below this many squares of its first, but for rounding."""
    if len(layout.powers) != 2:
        return 0
    (_, first), (_, second) = layout.powers
    return (1 - second) * (1 - first**2 / second) / (1 - first) ** 2 if second else 0


def decayed(layout: RowFormat, probes: Sequence[NDArray[Any]], untrained: Untrained) -> Untrained:
    """The keys without a row have missed every step."""
    slots = [each.slot for each in layout.state]
    shares = [untrained.weights, *(untrained.velocity * (s == starts.VELOCITY) for s in slots)]
    later = caught_up(layout, probes, np.zeros(1), np.array(shares)[None, :, None]).ravel().tolist()
    velocity = later[1 + slots.index(starts.VELOCITY)] if starts.VELOCITY in slots else 0.0
    return replace(untrained, weights=later[0], velocity=velocity)
