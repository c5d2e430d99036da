"""Starts and saved state of the rows that trainers update, without Paddle."""

from statistics import NormalDist

import numpy as np
import pytest

from scull.data.keys import HEADER_KEY, MARKERS, RESERVED
from scull.manifest.facts import Holding, RuleKind
from scull.manifest.rows import RowFormat, RowStart, RowState
from scull.manifest.tables import SparseTable
from scull.weights import carrying, shards, starts

NORMAL = NormalDist(1, 2)
WITHIN = NORMAL.cdf(5) - NORMAL.cdf(-3)


def table_with(*state):
    layout = RowFormat(RowStart("constant", 0, 0), 0, state, (), "none", ())
    return SparseTable(
        0, "emb", 20, 4, True, None, 2, "sparse", None, None, False, Holding.ROW_STATE, layout
    )


@pytest.mark.parametrize(
    ("kind", "share_below"),
    [
        ("uniform", lambda x: (x + 1) / 4),
        ("normal", NORMAL.cdf),
        ("truncated_normal", lambda x: (NORMAL.cdf(x) - NORMAL.cdf(-3)) / WITHIN),
    ],
)
def test_a_start_has_its_initializers_distribution(kind, share_below):
    keys = np.arange(5000, dtype=np.uint64)
    rows = starts.values(RowStart(kind, 1, 2), 7, keys, 4)
    shares = np.array([share_below(x) for x in np.sort(rows.ravel()).tolist()])
    assert np.abs(shares - np.linspace(0, 1, len(shares))).max() < 1.63 / len(shares) ** 0.5
    others = starts.values(RowStart(kind, 1, 2), 8, keys, 4)
    assert np.abs(np.corrcoef(np.c_[rows, others].T) - np.eye(8)).max() < 0.05


def test_the_programs_own_keys_are_reserved_and_are_no_markers():
    for key in (HEADER_KEY, HEADER_KEY - 1024):
        assert key in RESERVED
        assert key not in MARKERS
        assert int(float(key)) == key


@pytest.mark.parametrize(
    ("rule", "state", "expected"),
    [
        ("adam", [("Moment1", 0), ("Moment2", 0)], [60, 70, 71, 72, 61, 73, 74, 75]),
        ("adagrad", [("Moment", 0.5)], [30.5, 35.5, 36, 36.5]),
        ("adagrad", [("Moment", 0)], [0, 0, 0, 0]),
        ("sgd", [("Velocity", 0)], [0, 0, 0, 0]),
    ],
)
def test_a_rules_state_is_carried_over_where_it_means_the_same(root, rule, state, expected):
    table = table_with(*(RowState(0, slot, slot, initial) for slot, initial in state))
    saved = shards.Layout(4, "sparse", RuleKind(rule))
    lines = shards.lines([root / f"testdata/shards/sparse-{rule}.txt"])
    key, line = next(carrying.from_lines(table, saved, lines))
    counts_and_mark, weights = [7, 0, 1, 0.75, 9, 2, -1], [0.5, -2, 0.125, 3]
    assert [float(each) for each in line.split()] == [*counts_and_mark, *weights, *expected]
    assert key == 7
    assert bool(carrying.lacking(table, saved)) == (not any(expected))
