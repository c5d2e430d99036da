"""Small batches are read in groups, which changes nothing that a step or a checkpoint sees."""

import json

import pytest

from scull.data.feeds import Feed
from scull.data.position import Cursor
from scull.data.stream import DataOptions, Stream
from scull.errors import ScullError

FEEDS = [Feed("id", "int64", (-1, 1), 0, 1000)]


def stream_of(folder, lines, **options):
    (folder / "a").write_text("".join(f"{line}\n" for line in lines))
    return Stream(DataOptions((folder / "a",), batch_size=2, **options), FEEDS, 0, 1)


@pytest.mark.parametrize(("steps", "seen", "last"), [(None, 3, (1, 0, 3)), (2, 2, (0, 4, 2))])
def test_seeing_batches_does_not_move_the_cursor(tmp_path, steps, seen, last):
    stream = stream_of(tmp_path, ["1 7"] * 5, steps=steps)
    batches = next(stream.epochs())
    assert len(batches.upcoming(8)) == seen
    next(batches)
    assert (len(batches.upcoming(8)), stream.cursor) == (seen - 1, Cursor(0, 2, 1))
    assert (len(list(batches)), stream.cursor) == (seen - 1, Cursor(*last))


def test_a_pipe_command_is_asked_for_one_batch_at_a_time(tmp_path):
    batches = next(stream_of(tmp_path, ["1 7"] * 9, pipe_command="cat").epochs())
    assert len(batches.upcoming(8)) == 1
    assert list(map(len, batches)) == [2, 2, 2, 2, 1]


def test_a_fault_in_reading_waits_for_its_turn(tmp_path):
    batches = next(stream_of(tmp_path, ["1 a 1 7"] * 4 + ["7"], sample_id=True).epochs())
    assert len(batches.upcoming(8)) == 2
    assert [len(next(batches)) for _ in range(2)] == [2, 2]
    with pytest.raises(ScullError, match="sample's id"):
        next(batches)


STEPS = """
import json, sys
from pathlib import Path
from scull.data.feeds import Feed
from scull.data.stream import DataOptions, Stream
from scull.errors import ScullError
from scull.lifecycle.pacing import Leg, Pacer, Period
from scull.training.feeding import Reader
from scull.training.ids import Prepared

folder = Path(sys.argv[1])
stream = Stream(DataOptions((folder / "a",), batch_size=1), [Feed("id", "int64", (-1, 1))], 0, 1)
batches, pacer, legs = next(stream.epochs()), Pacer(Period(steps=13), folder), []
try:
    while True:
        reader = Reader(Leg(batches, pacer), lambda it: Prepared(it.size, it.columns, {}, {}))
        legs.append([])
        while reader.offer() > 0:
            batch = reader.take()
            reader.read_ahead()
            legs[-1].append([it.columns["id"].values.item() for it in (batch, *batch.later)])
        pacer.saving.restart()
except ScullError as error:
    print(json.dumps([legs, error.location]))
"""


def test_a_group_ends_at_a_pause_and_before_a_bad_line(run_paddle, tmp_path):
    stream_of(tmp_path, [*(f"1 {n}" for n in range(31)), "1 x", "1 32"])
    legs, place = json.loads(run_paddle("-c", STEPS, tmp_path).stdout)
    assert place == f"{tmp_path / 'a'}:32"
    taken = [[group[0] for group in leg] for leg in legs]
    assert taken == [list(range(13)), list(range(13, 26)), list(range(26, 31))]
    for leg, own in zip(legs, taken):
        assert all(group == own[at : at + len(group)] for at, group in enumerate(leg))
    assert max(len(group) for leg in legs for group in leg) > 1
