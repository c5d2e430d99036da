"""What a user's loop feeds, as the batch that the trainer gets."""

import numpy as np
import pytest

from scull.api.feeding import batch_of
from scull.data.feeds import Feed
from scull.errors import ScullError


def column(value, lod_level=0, limit=None):
    feed = Feed("ids", "int64", (-1, 1), lod_level, limit, limit)
    return batch_of({"ids": value}, [feed], ["ids"]).columns["ids"].values


@pytest.mark.parametrize("lod_level", [0, 1])
def test_python_integers_from_2_to_the_63_keep_their_bits(lod_level):
    keys = [2**63 + 5, 7, 2**64 - 2]
    expected = column(np.array(keys, np.uint64))
    assert expected.ravel().tolist() == [5 - 2**63, 7, -2]
    assert np.array_equal(column([keys] if lod_level else keys, lod_level), expected)
    assert np.array_equal(column([[2**63 + 5], [np.int64(7)], [-2]], lod_level), expected)


@pytest.mark.parametrize(
    ("value", "limit", "words"),
    [
        ([2**64, 1], None, "has 18446744073709551616, which 64 bits cannot hold"),
        ([2**63, 1.5], None, "its value is float64"),
        ([2**63, 1], 10, "has 1 to 9223372036854775808"),
    ],
)
def test_other_values_are_named(value, limit, words):
    with pytest.raises(ScullError, match=words):
        column(value, limit=limit)


def test_nested_sequences_keep_every_level():
    feed = Feed("ids", "int64", (-1, 1), 2)
    batch = batch_of({"ids": [[[1, 2], [], [3]], []]}, [feed], ["ids"])
    nested = batch.columns["ids"]
    assert (batch.size, nested.values.ravel().tolist()) == (2, [1, 2, 3])
    assert [each.tolist() for each in (*nested.outer, nested.offsets)] == [[0, 3, 3], [0, 2, 2, 3]]
    with pytest.raises(ScullError, match="has sequences"):
        batch_of({"ids": [[1, 2], [3]]}, [feed], ["ids"])


def test_a_batched_program_takes_no_row_that_would_be_broadcast():
    feeds = [Feed(name, "int64", (-1, 1), 0, None, None) for name in ("user", "items")]
    assert batch_of({"user": [1], "items": [2, 3]}, feeds, []).size == 1
    assert batch_of({"user": [1, 2, 3], "items": [2, 3]}, feeds, [], broadcasts=False).size == 3
    with pytest.raises(ScullError, match='"user" has one sample, where another has 2'):
        batch_of({"user": [1], "items": [2, 3]}, feeds, [], broadcasts=False)
