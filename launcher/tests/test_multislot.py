import random
import re
from pathlib import Path

import numpy as np
import pytest

from scull.data.batches import concatenate
from scull.data.feeds import Feed
from scull.data.multislot import Parser
from scull.data.sieve import Sieve
from scull.data.slots import Slot
from scull.data.sources import Line
from scull.errors import ScullError

FEEDS = [
    Feed("id", "int64", (-1, 1), 0, 1000),
    Feed("tags", "int64", (-1, 1), 1),
    Feed("x", "float32", (-1, 2)),
]


def lines(*texts):
    return [Line(Path("a.txt"), number, text.encode()) for number, text in enumerate(texts, 1)]


def column(feed, *texts):
    return Parser([feed]).batch(lines(*texts)).columns[feed.name]


def accepts(parser, text):
    try:
        parser.checked(*lines(text))
    except ScullError:
        return False
    return True


def test_gives_each_feed_its_values():
    batch = Parser(FEEDS).batch(lines("1 7 2 10 11 2 0.5 -1e2", "1 999 1 12 2 3 .25"))
    assert batch.size == 2
    assert {
        n: (c.values.tolist(), c.values.dtype, c.lengths) for n, c in batch.columns.items()
    } == {
        "id": ([[7], [999]], np.int64, None),
        "tags": ([[10], [11], [12]], np.int64, [2, 1]),
        "x": ([[0.5, -100], [3, 0.25]], np.float32, None),
    }


def test_keeps_every_bit_of_a_key():
    keys = [2**64 - 1, 2**63, 2**63 - 1, 2**53 + 1, -1, -(2**63)]
    values = column(Feed("k", "int64", (-1,)), *(f"1 {key}" for key in keys)).values
    assert values.tolist() == [-1, -(2**63), 2**63 - 1, 2**53 + 1, -1, -(2**63)]


@pytest.mark.parametrize(
    ("shape", "lod_level", "expected", "lengths"),
    [
        ((-1, 2, 3), 0, (2, 2, 3), None),
        ((-1, -1), 0, (2, 6), None),
        ((-1, -1, 2), 0, (2, 3, 2), None),
        ((-1,), 1, (12,), [6, 6]),
        ((-1, 3), 1, (4, 3), [2, 2]),
    ],
)
def test_shapes_values_like_the_feed(shape, lod_level, expected, lengths):
    found = column(Feed("s", "int32", shape, lod_level), "6 0 1 2 3 4 5", "6 6 7 8 9 10 11")
    assert (found.values.shape, found.lengths) == (expected, lengths)
    assert found.values.ravel().tolist() == list(range(12))


def test_reads_zero_as_false():
    assert column(Feed("b", "bool", (-1,)), "1 0", "1 1").values.tolist() == [False, True]


def test_names_the_line_that_disagrees_on_an_unknown_extent():
    with pytest.raises(ScullError, match=r"count 1, but 2 at a\.txt:1") as caught:
        column(Feed("s", "int64", (-1, -1)), "2 1 2", "2 1 2", "1 1")
    assert caught.value.location == "a.txt:3"


@pytest.mark.parametrize(
    ("text", "slot", "problem"),
    [
        ("1 7 1 3", "x", "is missing"),
        ("1 7 1 3 2 0.5", "x", "the line ends after 1"),
        ("1 7 1 3 2 0 0 9", "x", "1 more follow"),
        ("0 1 3 2 0 0", "id", "count 0"),
        ("1 7 -1 3 2 0 0", "tags", "not a count"),
        ("1 7 99999999999999999999 3", "tags", "the line ends after 1"),
        ("2 7 8 1 3 2 0 0", "id", "takes 1"),
        ("1 1000 1 3 2 0 0", "id", "outside [0, 1000)"),
        ("1 -1 1 3 2 0 0", "id", "outside [0, 1000)"),
        ("1 7.0 1 3 2 0 0", "id", "takes integers"),
        ("1 1_0 1 3 2 0 0", "id", "not a number"),
        ("1 7 1 18446744073709551616 2 0 0", "tags", "outside"),
        ("1 7 1 -9223372036854775809 2 0 0", "tags", "outside"),
        ("1 7 1 3 2 0 NaN", "x", "not finite"),
        ("1 7 1 3 2 -inf 0", "x", "not finite"),
        ("1 7 1 3 2 1e39 0", "x", "too large for float32"),
        ("1 7 1 3 2 0 \x1b[0m", "x", r'"\x1b[0m", which is not a number'),
        ("id7 1 3 2 0 0", "id", "not a count"),
    ],
)
def test_says_what_is_wrong_and_where(text, slot, problem):
    parser = Parser(FEEDS)
    good, bad = lines("1 7 1 3 2 0 0", text)
    for read in (lambda: parser.checked(bad), lambda: parser.batch([good, bad])):
        with pytest.raises(ScullError, match=f'slot "{slot}".*{re.escape(problem)}') as caught:
            read()
        assert "\n  at a.txt:2\n  help: " in caught.value.render()


def test_refuses_part_of_a_step():
    with pytest.raises(ScullError, match="a multiple of 2"):
        column(Feed("s", "float32", (-1, 2), 1), "3 1 2 3")


def test_normalises_spaces():
    assert Parser(FEEDS).checked(*lines(" 1\t7  1 3\t2 +1. 0\r")) == b"1 7 1 3 2 +1. 0\n"


@pytest.mark.parametrize(
    "feed",
    [
        Feed("f", "int64", (-1, 1), 2),
        Feed("f", "int64", (-1, -1, -1)),
        Feed("f", "int64", (-1, -1), 1),
        Feed("f", "complex64", (-1, 1)),
    ],
)
def test_refuses_feeds_that_the_format_cannot_express(feed):
    with pytest.raises(ScullError, match=r'feed "f" .* cannot express'):
        Parser([feed])


def test_accepts_exactly_the_ids_below_the_limit():
    rng = random.Random(1)
    for limit in [1, 2, 9, 10, 11, 100, 1000001, *(rng.getrandbits(n) + 1 for n in range(1, 64))]:
        parser = Parser([Feed("id", "int64", (-1, 1), 0, limit)])
        near = [limit + sign * 10**power for sign in (-1, 1) for power in range(20)]
        for value in [0, limit, *near, *(rng.randrange(2 * limit) for _ in range(20))]:
            assert accepts(parser, f"1 {value}") == (0 <= value < limit), (limit, value)


def test_the_quick_check_agrees_with_the_exact_one():
    rng = random.Random(2)
    quick, exact = Parser(FEEDS), Parser(FEEDS)
    exact._sieve.passes = lambda _: False
    for slot in exact._slots:
        slot._plain_values = re.compile(b"(?!)")
    odd = ["0", "1", "2", "3", "-4", "1000", "0.5", "1e38", "9" * 18 + "e19", "9" * 20, "1e", "-"]
    odd += ["#", "# 1", "+2", ""]
    verdicts = set()
    for _ in range(3000):
        steps = rng.randint(1, 12)
        tokens = ["1", "7", str(steps), *["1"] * steps, "2", "1", "1"]
        at = rng.randrange(len(tokens))
        tokens[at : at + rng.randint(0, 1)] = rng.sample(odd, rng.randint(0, 1))
        text = " ".join(tokens)
        assert accepts(quick, text) == accepts(exact, text), text
        verdicts.add(accepts(quick, text))
    assert verdicts == {True, False}


def test_slots_of_any_length_pass_the_quick_check():
    feeds = [*FEEDS, Feed("flags", "int64", (-1, 3), 1, 2)]
    sieve = Sieve([Slot(feed) for feed in feeds])
    for tags, flags in [(1, 3), (9, 3), (1, 3), (4000, 300)]:
        assert sieve.passes(b"1 7 %d%s 2 0 0 %d%s" % (tags, b" 5" * tags, flags, b" 1" * flags))
    assert not sieve.passes(b"1 7 1 5 2 0 0 31" + b" 1" * 31)


def test_random_samples_come_back_whole_or_from_joined_batches():
    rng = random.Random(3)
    feeds = [Feed(f"s{n}", "int64", (-1, rng.randint(1, 3)), n % 2) for n in range(30)]

    def values(feed):
        steps = rng.randint(1, 20) if feed.lod_level else 1
        return [rng.getrandbits(62) for _ in range(feed.shape[1] * steps)]

    samples = [[values(feed) for feed in feeds] for _ in range(9)]
    data = lines(*(" ".join(str(n) for v in sample for n in (len(v), *v)) for sample in samples))
    parser = Parser(feeds)
    joined = concatenate(map(parser.batch, [data[:4], [], data[4:]]))
    for batch in (parser.batch(data), joined):
        assert batch.size == 9
        for feed, expected in zip(feeds, zip(*samples)):
            found = batch.columns[feed.name]
            assert found.values.ravel().tolist() == [n for v in expected for n in v]
            steps = [len(v) // feed.shape[1] for v in expected]
            assert found.lengths == (steps if feed.lod_level else None)


def test_refuses_to_join_batches_of_different_extents():
    parser = Parser([Feed("s", "int64", (-1, -1))])
    with pytest.raises(ScullError, match="cannot be joined"):
        concatenate([parser.batch(lines("1 1")), parser.batch(lines("2 1 2"))])


READ_WITH_PADDLE = """
import sys
import paddle

paddle.enable_static()
feeds = [
    paddle.static.data("id", [-1, 1], "int64"),
    paddle.static.data("tags", [-1, 1], "int64", lod_level=1),
    paddle.static.data("x", [-1, 2], "float32"),
]
copies = [paddle.assign(feed) for feed in feeds]
for copy in copies:
    copy.persistable = True
dataset = paddle.distributed.QueueDataset()
dataset.init(batch_size=8, thread_num=1, use_var=feeds, pipe_command="cat")
dataset.set_filelist([sys.argv[1]])
scope = paddle.static.global_scope()
tensors = [scope.var(copy.name).get_tensor() for copy in copies]
executor = paddle.static.Executor(paddle.CPUPlace())
executor.train_from_dataset(paddle.static.default_main_program(), dataset)
print([tensor.__array__().tolist() for tensor in tensors])
"""


def test_paddles_reader_sees_the_same_values_in_checked_lines(run_paddle, tmp_path):
    parser = Parser(FEEDS)
    data = lines("1\t007  2 18446744073709551615 -5 2 +1. .1\r", "01 9 1 +3 2 1E-3 -2e+2")
    (tmp_path / "data").write_bytes(b"".join(map(parser.checked, data)))
    printed = run_paddle("-c", READ_WITH_PADDLE, tmp_path / "data", cwd=tmp_path).stdout
    expected = [found.values.tolist() for found in parser.batch(data).columns.values()]
    assert printed.splitlines()[-1] == str(expected)
