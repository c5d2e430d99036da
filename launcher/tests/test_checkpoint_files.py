"""A checkpoint's files, and positions in the data. Nothing here needs Paddle."""

import json
import os
import random
import signal
from dataclasses import replace

import numpy as np
import pytest

from scull.data.feeds import Feed
from scull.data.position import Position
from scull.data.stream import DataOptions, Stream
from scull.errors import ScullError, UsageError
from scull.manifest.facts import RuleKind
from scull.manifest.tables import Rule, SparseTable
from scull.weights import checkpoint, publishing, saved, tensors

TABLE = SparseTable(0, "t", 0, 2, False, None, 3, "sparse", Rule(RuleKind.SGD, 1), None, False)
FEEDS = [Feed("id", "int64", (-1, 1), 0, 1000)]


def write(folder, weight, rows=None, parent=None, **facts):
    with checkpoint.Writer(folder, parent and saved.read(parent), **facts) as writer:
        writer.add_weight("w", np.array(weight, np.float32))
        writer.add_program(1, {})
        lines = [(key, b"%d 0 0 0 0 0 %d 0\n" % (key, n)) for key, n in (rows or {}).items()]
        writer.add_table(TABLE, lines)
    return folder


def read(folder):
    assert saved.exists(folder)
    found = saved.read(folder)
    rows = [(int(key), row[0]) for part in found.tables["t"].rows() for key, row in zip(*part)]
    assert len(rows) == len(dict(rows))
    return found.weights["w"].read().tolist(), dict(rows)


def write_until_killed(folder, calls, can_exchange):
    """Dies at the given call that touches the disk. False if the save needs fewer."""
    child = os.fork()
    if child:
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])

    def counted(function):
        def call(*arguments, **options):
            nonlocal calls
            calls -= 1
            if calls < 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **options)

        return call

    try:
        for name in ("rename", "mkdir", "fsync", "unlink", "rmdir"):
            setattr(os, name, counted(getattr(os, name)))
        if not can_exchange:
            publishing._exchange = lambda *_: False
        write(folder, [2], {7: 2})
    finally:
        os._exit(0)


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_save_that_is_killed_anywhere_leaves_a_whole_checkpoint(tmp_path, can_exchange):
    folder, old, new = tmp_path / "saved", ([1], {5: 1}), ([2], {7: 2})
    outcomes, was_absent = [], False
    while write_until_killed(write(folder, *old), len(outcomes), can_exchange):
        was_absent |= not folder.exists()
        outcomes.append(read(folder))
    assert outcomes == [old] * outcomes.count(old) + [new] * outcomes.count(new)
    assert old in outcomes and new in outcomes and read(folder) == new
    assert was_absent or can_exchange
    assert [each for each in tmp_path.iterdir() if any(each.iterdir())] == [folder]


def test_a_failed_save_keeps_the_previous_checkpoint(tmp_path):
    folder = write(tmp_path / "saved", [1])
    with pytest.raises(ScullError, match="No space left"), checkpoint.Writer(folder):
        raise OSError(28, "No space left on device")
    assert read(folder) == ([1], {})
    assert list(tmp_path.iterdir()) == [folder]


def test_damage_to_any_file_is_refused_by_name(tmp_path):
    folder = write(tmp_path / "saved", [1], {0: 1, 1: 2, 2: 3})
    names = saved.read(folder).manifest.checksums
    assert len(names) == 4
    for name in names:
        content = (folder / name).read_bytes()
        for damaged, words in (
            (content[:-2] + b"9\n", "does not match its checksum"),
            (content[:-1], f"has {len(content) - 1} of its"),
        ):
            (folder / name).write_bytes(damaged)
            with pytest.raises(UsageError, match=f"{name} {words}"):
                saved.read(folder)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize(
    "change", [{"weights": {"w": "../other"}}, {"tables": {"t": {}}}, {"programs": [3]}]
)
def test_a_garbled_manifest_is_refused(tmp_path, change):
    folder = write(tmp_path / "saved", [1])
    manifest = folder / "checkpoint.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), **change}))
    with pytest.raises(UsageError, match=r"is damaged: checkpoint\.json"):
        saved.read(folder)


def test_a_checkpoint_that_is_replaced_while_it_is_read_is_refused(tmp_path):
    found = saved.read(write(tmp_path / "saved", [1]))
    write(tmp_path / "saved", [2])
    with pytest.raises(UsageError, match="was replaced"):
        found.require_unchanged()


def test_a_base_with_its_deltas_is_the_latest_model(tmp_path):
    rng = random.Random(0)
    keys = [*range(30), 2**63, 2**64 - 1]
    weight, rows = [[0, 0] for _ in range(9)], dict.fromkeys(keys, 0)
    (tmp_path / "a").mkdir()
    folder = write(tmp_path / "a/0", weight, rows, kind="base", finished=True)
    for day in range(1, 12):
        weight[rng.randrange(9)][day % 2] = day
        changed = rng.sample(keys, 5)
        rows = {key: value for key, value in rows.items() if rng.random() < 0.8}
        rows.update(dict.fromkeys(changed, day))
        folder = write(tmp_path / f"a/{day}", weight, rows, folder, finished=True)
        assert read(folder) == (weight, rows)
        assert sum(len(p.read_text().splitlines()) for p in folder.glob("tables/*/*")) == 5
        assert tensors.read(folder / "changed-values/w").shape == (1, 2)

    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert read(moved / "11") == (weight, rows)
    with pytest.raises(UsageError, match="deltas may build on"):
        write(moved / "0", [1])
    (moved / "0").rename(moved / "aside")
    with pytest.raises(UsageError, match="b/0, which is missing"):
        saved.read(moved / "11")
    write(moved / "0", [1])
    with pytest.raises(UsageError, match="b/0, which is now another checkpoint"):
        saved.read(moved / "11")


@pytest.mark.parametrize("samples", [8, 9, 0])
def test_a_stream_goes_on_from_any_position(tmp_path, samples):
    """With no samples, it is synthetic."""
    (tmp_path / "data").write_text("".join(f"1 {n}\n" for n in range(samples)))
    options = DataOptions((tmp_path / "data",), not samples, 2, 3, 11, shuffle=True)

    def batches(**changes):
        stream = Stream(replace(options, **changes), FEEDS, 0, 1)
        found = [(each.epoch, lines, stream.cursor) for each in stream.epochs() for lines in each]
        return found, stream.cursor

    def content(found):
        return [(epoch, lines) for epoch, lines, _ in found]

    whole, _ = batches()
    assert len(whole) == 11
    for taken, (epoch, _, cursor) in enumerate(whole, 1):
        assert batches(position=Position(0, epoch, [[cursor]]))[0] == whole[taken:]
        finished = Position.after_run([[batches(steps=taken)[1]]])
        assert content(batches(position=finished, steps=11 - taken)[0]) == content(whole[taken:])
        assert batches(position=finished, epochs=1)[0], "a further epoch is never empty"
