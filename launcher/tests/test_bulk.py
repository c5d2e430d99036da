"""The operations on arrays that read a batch, and that find its distinct keys."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from scull.data.distinct import Numbering, distinct
from scull.data.feeds import Feed
from scull.data.keys import RESERVED
from scull.data.multislot import Parser
from scull.data.reading import EmptySequenceError
from scull.data.sources import Line
from scull.errors import ScullError

FEEDS = [
    Feed("id", "int64", (-1, 1), limit=1000),
    Feed("keys", "int64", (-1, 1), 1),
    Feed("x", "float32", (-1, 2)),
    Feed("small", "int8", (-1, 2), 1),
    Feed("flag", "bool", (-1,)),
    Feed("halves", "float16", (-1, 1), 1),
    Feed("open", "int32", (-1, -1)),
]
EDGES = [2**64 - 1, 2**64, 2**63, 2**63 + 1, 10**20 - 1, 1844 * 10**16, 1845 * 10**16, 1000, 128]
ODD = [
    *(
        f"{sign}{number}"
        for number in (*EDGES, RESERVED[0], RESERVED[-1] + 1)
        for sign in ("", "-")
    ),
    *(
        "0",
        "-0",
        "2",
        "007",
        "0" * 25 + "1",
        "+2",
        "-",
        "--1",
        "1-",
        "1.",
        ".5",
        ".",
        "1e3",
        "1e",
        "",
    ),
    *("1e39", "70000", "nan", "inf", "1_0", "0x1", "é", "\0", "1\0", "\x1f", "\t", "1 1", ":", "/"),
]


def sample(rng):
    def slot(values):
        return [str(len(values)), *map(str, values)]

    def key():
        return rng.choice([1, 1, -1]) * rng.getrandbits(rng.choice([3, 30, 55, 63]))

    return [
        *slot([rng.randrange(1000)]),
        *slot([key() for _ in range(rng.randrange(4))] + [2**64 - 1] * rng.randrange(2)),
        *slot([rng.gauss(0, 1) * 10 ** rng.randint(-9, 9), rng.randrange(9)]),
        *slot([rng.randint(-127, 127) for _ in range(2 * rng.randrange(3))]),
        *slot([rng.randrange(2)]),
        *slot([f"{rng.random():.3f}" for _ in range(rng.randrange(2))]),
        *slot([rng.randint(-9, 9) for _ in range(3)]),
    ]


def content(columns):
    return {
        name: (each.values.dtype, each.values.shape, each.values.tobytes(), each.lengths)
        for name, each in columns.items()
    }


def test_a_batch_is_read_in_bulk_as_it_is_token_by_token():
    rng, parser, outcomes = random.Random(3), Parser(FEEDS), Counter()
    for round in range(2500):
        samples = [sample(rng) for _ in range(rng.randint(1, 3))]
        if is_damaged := round % 10 > 0:
            tokens = rng.choice(samples)
            at = rng.randrange(len(tokens))
            tokens[at : at + (rng.random() < 0.9)] = [rng.choice(ODD)]
        texts = [rng.choice([" ", " ", "\t", "  "]).join(each).encode().strip() for each in samples]
        quick = parser._bulk.columns(texts)
        try:
            exact = parser._batch_by_tokens([Line(Path("a"), 1, text) for text in texts])
        except ScullError:
            assert quick is None, texts
            outcomes["refused"] += 1
            continue
        assert quick is not None or is_damaged, texts
        assert quick is None or content(quick) == content(exact.columns), texts
        outcomes["left" if quick is None else "read"] += 1
    assert outcomes["refused"] > 1000 and outcomes["read"] > 500 > outcomes["left"] > 0


@pytest.mark.parametrize("most_digits", [6, 15, 25])
def test_decimals_get_the_bits_that_python_gives_them(most_digits):
    rng = random.Random(most_digits)

    def decimal():
        digits = "".join(rng.choices("0000123456789", k=rng.randint(1, most_digits)))
        at = rng.randint(0, len(digits))
        return rng.choice(["", "-"]) + digits[:at] + rng.choice([".", ".", ""]) + digits[at:]

    texts = [decimal() for _ in range(5000)] + [str(2**53 + 1), "-0", "0." + "0" * 22 + "1"]
    found = Parser([Feed("x", "float64", (-1, 1))])._bulk.columns(
        [f"1 {t}".encode() for t in texts]
    )
    assert found["x"].values.tobytes() == np.array(list(map(float, texts))).tobytes()


@pytest.mark.parametrize("share_long", [0.1, 0.9])
def test_long_and_short_keys_are_read_side_by_side(share_long):
    rng = random.Random(4)
    keys = [
        rng.getrandbits(rng.randint(27, 64) if rng.random() < share_long else 9)
        for _ in range(40_000)
    ]
    lines = [
        " ".join(map(str, [100, *keys[at : at + 100]])).encode() for at in range(0, 40_000, 100)
    ]
    found = Parser(FEEDS[1:2])._bulk.columns(lines)
    assert found["keys"].values.view(np.uint64).ravel().tolist() == keys


def test_batches_that_are_read_together_equal_those_read_alone():
    rng, parser = random.Random(5), Parser(FEEDS)
    groups = [
        [Line(Path("a"), 1, " ".join(sample(rng)).encode()) for _ in range(size)]
        for size in (4, 1, 7)
    ]
    together = [content(each.columns) for each in parser.batches(groups)]
    assert together == [content(parser.batch(each).columns) for each in groups]


def test_only_the_launchers_loop_takes_an_empty_sequence():
    parser, line = Parser(FEEDS[:2]), Line(Path("a"), 1, b"1 7 0")
    assert parser.batch([line, line]).columns["keys"].lengths == [0, 0]
    with pytest.raises(EmptySequenceError):
        parser.checked(line, for_worker=True)


KEYS = {
    "few": lambda rng, count: rng.integers(-3, 50, count),
    "wide": lambda rng, count: rng.integers(-(2**63), 2**63, 1 + count // 2).repeat(2)[:count],
    "high bits": lambda rng, count: rng.integers(0, 2**14, count) << 50,
}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("count", [1, 255, 256, 70_000])
def test_distinct_keys_are_those_that_a_sort_finds(kind, count):
    ids = KEYS[kind](np.random.default_rng(count), count)
    keys, positions = distinct(ids)
    assert np.array_equal(np.sort(keys), np.unique(ids))
    assert np.array_equal(keys[positions], ids)


@pytest.mark.parametrize("kind", KEYS)
def test_a_key_keeps_its_number_as_the_table_grows(kind):
    rng, numbering, known = np.random.default_rng(1), Numbering(100_000), {}
    pool = np.append(KEYS[kind](rng, 99_000), [0, -1, -(2**63)])
    for _ in range(8):
        keys = np.unique(rng.choice(pool, 20_000))
        expected = [known.setdefault(key, len(known) + 1) for key in keys.tolist()]
        assert numbering.numbers(keys).tolist() == expected
