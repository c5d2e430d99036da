import json
from itertools import chain

import pytest

from scull.data.feeds import Feed
from scull.data.position import Cursor, Position
from scull.data.stream import DataOptions, Stream
from scull.errors import UsageError
from scull.manifest.checkpoint import CheckpointManifest

FEEDS = [Feed("id", "int64", (-1, 1), 0, 1000)]


@pytest.fixture
def files(tmp_path):
    contents = {"a": "1 0\n1 1\n1 2\n", "b": "1 3\n", "c": "1 4\n1 5\n"}
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    return tuple(tmp_path / name for name in contents)


def ids(rank=0, trainers=1, **options):
    stream = Stream(DataOptions(**options), FEEDS, rank, trainers)
    return [
        [lines.batch().columns["id"].values.ravel().tolist() for lines in epoch]
        for epoch in stream.epochs()
    ]


def synthetic_batch(feeds):
    stream = Stream(DataOptions(synthetic=True, batch_size=200), feeds, 0, 1)
    return next(next(stream.epochs())).batch().columns


def test_batches_span_files_and_the_short_one_is_kept(files):
    assert ids(0, 2, files=files, batch_size=2, epochs=2) == [[[0, 1], [2, 4], [5]]] * 2
    assert ids(1, 2, files=files, batch_size=2, epochs=2) == [[[3]]] * 2


def test_each_trainer_can_drop_its_short_batch(files):
    options = {"files": files, "batch_size": 2, "epochs": 2, "drop_last": True}
    assert ids(0, 2, **options) == [[[0, 1], [2, 4]]] * 2
    assert ids(1, 2, **options) == [[], []]
    assert ids(0, 1, **options) == [[[0, 1], [2, 3], [4, 5]]] * 2


@pytest.mark.parametrize("steps", range(1, 6))
def test_a_run_that_drops_batches_resumes_as_if_never_stopped(files, steps):
    options = {"files": files, "batch_size": 2, "epochs": 3, "drop_last": True, "shuffle": True}
    first = Stream(DataOptions(**options, steps=steps), FEEDS, 0, 2)
    assert sum(len(list(epoch)) for epoch in first.epochs()) == steps
    assert first.cursor == Cursor(steps // 2, steps % 2 * 2, steps)
    rest = ids(0, 2, **options, position=Position(0, first.cursor.epoch, [[first.cursor]]))
    assert list(chain(*rest)) == list(chain(*ids(0, 2, **options)))[steps:]


def test_steps_cap_the_total_and_later_epochs_are_empty(files):
    found = ids(files=files, batch_size=4, epochs=3, steps=3)
    assert found == [[[0, 1, 2, 3], [4, 5]], [[0, 1, 2, 3]], []]
    assert ids(files=files, steps=0) == [[]]


def test_fewer_files_than_trainers_are_shared_out(files):
    found = [ids(rank, 4, files=files) for rank in range(4)]
    assert found == [[[[0]]], [[[1]]], [[[2, 4]]], [[[3, 5]]]]
    assert ids(4, 9, files=files, epochs=2) == [[], []]


@pytest.mark.parametrize("pipe_command", [None, "shuf"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_trainers_that_share_files_get_each_sample_once(tmp_path, pipe_command, shuffle):
    files = (tmp_path / "a", tmp_path / "b")
    for path, numbers in zip(files, (range(301), range(301, 900))):
        path.write_text("".join(f"1 {number}\n\n" for number in numbers))
    options = {"files": files, "shuffle": shuffle, "pipe_command": pipe_command}
    shares = [list(chain(*ids(rank, 3, **options)[0])) for rank in range(3)]
    assert sorted(chain(*shares)) == list(range(900))
    assert min(map(len, shares)) > 250


def test_an_epoch_that_the_first_release_began_ends_as_it_dealt_it(root, tmp_path):
    """The second trainer had no file, and so was already done with the epoch."""
    stored = json.loads((root / "testdata/released/checkpoints/full/checkpoint.json").read_text())
    cursors = [{"epoch": 0, "samples": 2, "steps": 1}, {"epoch": 1, "samples": 0, "steps": 0}]
    stored["position"].update(first_epoch=0, epoch=0, cursors=[cursors])
    (tmp_path / "checkpoint.json").write_text(json.dumps(stored))
    (data := tmp_path / "data").write_text("".join(f"1 {number}\n" for number in range(5)))
    for _ in range(2):
        manifest = CheckpointManifest.read(tmp_path)
        options = {"files": (data,), "epochs": 2, "position": manifest.bookmark.position}
        assert ids(0, 2, **options) == [[[2, 3, 4]], [[0, 2, 4]]]
        assert ids(1, 2, **options) == [[], [[1, 3]]]
        manifest.write(tmp_path)


def test_shuffles_anew_each_epoch_and_replays(files):
    found = ids(files=files, epochs=2, shuffle=True, seed=-5)
    assert found == ids(files=files, epochs=2, shuffle=True, seed=-5)
    assert found[0] != found[1]
    assert sorted(found[0][0]) == sorted(found[1][0]) == list(range(6))


def test_refuses_empty_batches():
    with pytest.raises(UsageError, match="--batch-size is 0"):
        DataOptions(batch_size=0)


def test_synthetic_data_is_one_epoch_that_depends_on_seed_and_rank():
    assert [len(epoch) for epoch in ids(synthetic=True, epochs=3, batch_size=1)] == [100]
    found = ids(synthetic=True, steps=2)
    assert len(found[0]) == 2
    assert found == ids(synthetic=True, steps=2)
    assert found != ids(synthetic=True, steps=2, seed=1)
    assert found != ids(1, 2, synthetic=True, steps=2)


def test_synthetic_values_fit_their_feeds():
    columns = synthetic_batch(
        [
            Feed("click", "int64", (-1, 1), 1),
            Feed("label", "int64", (-1, 1), 1, 2),
            Feed("words", "int64", (-1, 1), 1, 5),
            Feed("keys", "int64", (-1, 2), 1, rows=7),
            Feed("huge", "int32", (-1, 1), rows=2**64),
            Feed("history", "int64", (-1, -1), 0, 3),
            Feed("mask", "bool", (-1, -1, 1)),
            Feed("x", "float16", (-1, 50)),
        ]
    )
    for name, bound in {"click": 2, "label": 2, "words": 5, "keys": 7, "history": 3}.items():
        assert set(columns[name].values.ravel()) == set(range(bound))
    assert columns["click"].lengths == columns["label"].lengths == [1] * 200
    assert columns["words"].lengths == columns["keys"].lengths
    assert set(columns["words"].lengths) == {1, 2, 3}
    assert columns["mask"].values.shape == (*columns["history"].values.shape, 1)
    assert 0 <= columns["x"].values.min() < 0.1 and 0.9 < columns["x"].values.max() < 1


def test_synthetic_lod_floats_line_up_with_both_samples_and_steps():
    feeds = [Feed("words", "int64", (-1, 1), 1, 50), Feed("weight", "float32", (-1, 1), 1)]
    assert [column.lengths for column in synthetic_batch(feeds).values()] == [[1] * 200] * 2


@pytest.mark.parametrize(("width", "largest"), [(64, 1), (256, 0.5), (6400, 0.1)])
def test_synthetic_floats_shrink_with_the_width(width, largest):
    values = synthetic_batch([Feed("x", "float32", (-1, width))])["x"].values
    assert values.min() >= 0
    assert 0.99 * largest < values.max() < largest
