"""The shards in testdata/shards, to which the Java reader is held too."""

from pathlib import Path

import numpy as np
import pytest

from scull.manifest.facts import RuleKind
from scull.weights import shards

KEPT = Path(__file__).parents[2] / "testdata" / "shards"


@pytest.mark.parametrize("accessor", ["sparse", "ctr"])
@pytest.mark.parametrize("rule", RuleKind)
def test_a_kept_shard_gives_its_rows(accessor, rule):
    expected = [line.split() for line in (KEPT / f"{accessor}.rows.txt").read_text().splitlines()]
    layout = shards.Layout(4, accessor, rule)
    (rows,) = shards.read([KEPT / f"{accessor}-{rule.value}.txt"], layout)
    assert rows.keys.tolist() == [int(fields[0]) for fields in expected]
    assert np.array_equal(rows.weights, np.array([fields[1:] for fields in expected], np.float32))
