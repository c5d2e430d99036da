"""scull.Checkpoint, on files that need no Paddle to make."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from test_checkpoint_files import TABLE, write

import scull
from commands import ROOT, run_python
from scull.manifest.rows import RowStart, Untrained
from scull.weights import checkpoint, given, saved, tensors

RELEASED = ROOT / "testdata/released/checkpoints"


@pytest.mark.parametrize("kind", ["full", "delta"])
def test_released_tables_hold_what_their_shards_say(kind):
    opened = scull.Checkpoint(RELEASED / kind)
    rows = {}
    for folder in ("base", kind):
        for shard in (RELEASED / folder / "tables/000").iterdir():
            rows.update(
                (int(it.split()[0]), it.split()[6]) for it in shard.read_text().splitlines()
            )
    assert opened["adam"][:, 0].tolist() == [np.float32(rows[key]) for key in range(len(rows))]
    assert opened.state_dict().keys() == set(opened) > {"adam", "out.w"}
    assert "moving_beta" in opened and "moving_beta" not in opened.state_dict()


def test_a_released_classic_table_has_rows_too():
    opened = scull.Checkpoint(RELEASED / "classic")
    name, value = next(each for each in opened.state_dict().items() if each[1].ndim == 2)
    keys, vectors = opened.rows(name)
    assert (keys.tolist(), vectors.tolist()) == (list(range(len(value))), value.tolist())


def test_a_delta_has_the_latest_rows(tmp_path):
    base = write(tmp_path / "base", [[1]] * 9, {2**64 - 1: 1, 5: 1, 7: 1}, kind="base")
    opened = scull.Checkpoint(
        write(tmp_path / "delta", [[2]] + [[1]] * 8, {2**64 - 1: 3, 5: 1}, base)
    )
    keys, vectors = opened.rows("t")
    assert (keys.tolist(), vectors.tolist()) == ([5, 2**64 - 1], [[1, 0], [3, 0]])
    assert {k: v.ravel().tolist() for k, v in opened.state_dict().items()} == {"w": [2] + [1] * 8}
    with pytest.raises(scull.ScullError, match=r'rows\("t"\)'):
        opened["t"]


@pytest.mark.parametrize(("size", "sizes"), [(1, [1] * 6), (4, [4, 2]), (6, [6]), (99, [6])])
def test_chunks_have_every_row_once(tmp_path, size, sizes):
    opened = scull.Checkpoint(write(tmp_path / "saved", [1], {3 * n: n for n in range(6)}))
    chunks = list(opened.rows("t", size))
    assert [len(keys) for keys, _ in chunks] == sizes
    pairs = [(key, row[0]) for chunk in chunks for key, row in zip(*chunk)]
    assert sorted(pairs) == [(3 * n, n) for n in range(6)]


def test_an_empty_table_has_no_rows(tmp_path):
    opened = scull.Checkpoint(write(tmp_path / "saved", [1]))
    assert (opened.rows("t").weights.shape, list(opened.rows("t", 5))) == ((0, 2), [])


def test_a_layer_gets_its_untrained_rows_and_all_its_keys(tmp_path):
    tensors.write(tmp_path / "spare", np.ones(1, "float32"))
    keys = {"a.weight": "t", "b.weight": "t", "spare": "spare"}
    state_dict = given.StateDict(keys, {"spare": tmp_path / "spare"})
    with checkpoint.Writer(tmp_path / "saved", state_dict=state_dict) as writer:
        writer.add_weight("constant", np.zeros(1))
        untrained = Untrained(RowStart("constant", 4, 0), 1, True, weights=0.5)
        writer.add_table(
            replace(TABLE, rows=2, bounded=True), [(1, b"1 0 0 0 0 0 7 8\n")], untrained
        )
    found = {k: v.tolist() for k, v in scull.Checkpoint(tmp_path / "saved").state_dict().items()}
    assert found == {"a.weight": [[2, 2], [7, 8]], "b.weight": [[2, 2], [7, 8]], "spare": [1]}
    assert saved.read(tmp_path / "saved").weights.keys() == {"constant"}


def test_mistakes_are_named(tmp_path):
    opened = scull.Checkpoint(write(tmp_path / "saved", [1], {5: 1}))
    with pytest.raises(KeyError, match=r'(?s)has no "ww".*closest are w'):
        opened["ww"]
    with pytest.raises(scull.ScullError, match="is no table"):
        opened.rows("w")
    with pytest.raises(scull.ScullError, match="chunk_size is 0"):
        opened.rows("t", 0)
    with pytest.raises(scull.ScullError, match=r"has no checkpoint\.json"):
        scull.Checkpoint(tmp_path)
    write(tmp_path / "saved", [2], {5: 2})
    for read in (lambda: opened["w"], lambda: next(opened.rows("t", 1))):
        with pytest.raises(scull.ScullError, match="checkpoint-replaced"):
            read()


def test_it_needs_no_paddle():
    code = "import sys; sys.modules['paddle'] = None; import scull"
    code += "; print(len(scull.Checkpoint(sys.argv[1]).state_dict()) > 2)"
    assert run_python(sys.executable, "-c", code, RELEASED / "delta").stdout == "True\n"
