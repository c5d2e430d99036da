"""What --warm-start takes from each kind of file. Nothing here starts a server."""

import gzip
import os
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from test_checkpoint_files import TABLE

from commands import ROOT
from scull.data.columns import Code, Csv, Encoding, Recipe, Vocabulary
from scull.data.feeds import Feed
from scull.data.tabular.admitting import admit_for_scoring, admit_for_training
from scull.data.tabular.codes import reconciled
from scull.errors import ScullError
from scull.manifest.columns import encoding_text
from scull.manifest.job import Held, WarmStart
from scull.weights import arrays, checkpoint, shards
from scull.weights.start import Needs, Start
from scull.weights.warm.opening import open_source
from scull.weights.warm.starting import warm_start

COUNTING = np.arange(6, dtype="float32").reshape(2, 3)


def weight(name, *shape, **facts):
    return Held(name, "float32", list(shape), True, True, True, **facts)


def state(name, *shape):
    return Held(name, "float32", list(shape), False, True, True)


def start_of(held, *paths, tables=(), feeds=(), **settings):
    names = [each.name for each in (*tables, *held) if getattr(each, "parameter", True)]
    needs = Needs(names, list(tables), [held], [ROOT / "absent"])
    return warm_start(needs, feeds, WarmStart(**settings), list(map(str, paths)))


def values(held, *paths, **settings):
    start = start_of(held, *paths, **settings)
    found = {each.name: start.value(0, each) for each in held}
    return {name: value.tolist() for name, value in found.items() if value is not None}


def save(folder, weights, states=None, encoding=None, **more):
    with checkpoint.Writer(folder, encoding=encoding and encoding_text(encoding), **more) as writer:
        for name, value in weights.items():
            writer.add_weight(name, np.float32(value))
        writer.add_program(7, {name: np.float32(value) for name, value in (states or {}).items()})
    return folder


def vectors(start, name="t"):
    return {int(k): row.tolist() for part in start.overlay(name).rows() for k, row in zip(*part)}


@pytest.mark.parametrize(
    "path",
    [
        *("static-2/model.pdparams", "static-4/model", "static-4", "tensors", "tensors/w"),
        *("inference/model", "inference/model.pdmodel", "inference"),
        *("scope.pdparams", "layer.pdparams", "nested.pdparams"),
    ],
)
def test_what_stock_paddle_saves(warm_models, path):
    found = values([weight("w", 2, 3), state("w_beta1_pow_acc_0", 1)], warm_models / "stock" / path)
    assert found.pop("w") == COUNTING.tolist()
    assert found == ({"w_beta1_pow_acc_0": [np.float32(0.9)]} if "static" in path else {})


def test_a_layers_keys_match_too(warm_models):
    for name in ("layer", "nested"):
        found = values([weight("weight", 2, 3)], warm_models / f"stock/{name}.pdparams")
        assert found == {"weight": COUNTING.tolist()}


@pytest.mark.sweep
def test_what_the_newest_paddle_saves(run_newest, tmp_path):
    code = "import paddle, sys; layer = paddle.nn.Linear(2, 3)"
    code += "; layer.weight.set_value(paddle.arange(6.0).reshape([2, 3]))"
    run_newest(
        "-c", f"{code}; paddle.save(layer.state_dict(), sys.argv[1])", tmp_path / "m.pdparams"
    )
    for name in ("weight", "linear_0.w_0"):
        assert values([weight(name, 2, 3)], tmp_path / "m") == {name: COUNTING.tolist()}


@pytest.mark.parametrize("held_bytes", [0, 1 << 20])
@pytest.mark.parametrize("array", [COUNTING, np.asfortranarray(COUNTING, ">f8")])
def test_arrays_in_any_order_and_precision(tmp_path, monkeypatch, array, held_bytes):
    monkeypatch.setattr(arrays, "_HELD_BYTES", held_bytes)
    np.save(tmp_path / "w.npy", array)
    np.save(tmp_path / "other.npy", array)
    np.savez_compressed(tmp_path / "all.npz", w=array, spare=array)
    paths = [tmp_path / "w.npy", f"w={tmp_path}/other.npy", tmp_path / "all.npz"]
    for protocol in (2, 5):
        paths.append(tmp_path / f"{protocol}.pdparams")
        paths[-1].write_bytes(pickle.dumps({"w": array}, protocol))
    for path in paths:
        value = start_of([weight("w", 2, 3)], path).value(0, weight("w", 2, 3))
        assert (value.dtype, value.tolist()) == (np.float32, COUNTING.tolist())


def test_a_parameter_that_paddle_sliced_is_joined(tmp_path):
    slices = {"w@@.0": COUNTING.ravel()[:4], "w@@.1": COUNTING.ravel()[4:]}
    sliced = {"UnpackBigParamInfor@@": {"w": {"OriginShape": (2, 3), "slices": list(slices)}}}
    (tmp_path / "m.pdparams").write_bytes(pickle.dumps({**slices, **sliced}, 2))
    assert values([weight("w", 2, 3)], tmp_path / "m") == {"w": COUNTING.tolist()}


def test_no_code_runs(tmp_path):
    class Calling:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    made = tmp_path / "made"
    calls = [Calling(os.mkdir, (str(made),)), Calling(eval, (f"open({str(made)!r}, 'w')", {}))]
    for call in calls:
        (tmp_path / "m.pdparams").write_bytes(pickle.dumps({"w": call}))
        with pytest.raises(ScullError, match="runs no code"):
            open_source(str(tmp_path / "m.pdparams"))
    np.save(tmp_path / "w.npy", np.array(calls))
    np.savez(tmp_path / "w.npz", w=np.array(calls))
    for name in ("w.npy", "w.npz"):
        with pytest.raises(ScullError, match="an array of object"):
            open_source(str(tmp_path / name))
    assert not made.exists()


def test_a_file_that_is_cut_off_is_refused(tmp_path):
    np.save(tmp_path / "w.npy", COUNTING)
    np.savez(tmp_path / "w.npz", w=COUNTING)
    (tmp_path / "w.pdparams").write_bytes(pickle.dumps({"w": COUNTING}))
    (tmp_path / "w.tsv.gz").write_bytes(gzip.compress(b"1\t1 2 3\n"))
    for path in list(tmp_path.iterdir()):
        whole = path.read_bytes()
        for size in range(len(whole)):
            path.write_bytes(whole[:size])
            with pytest.raises(ScullError, match="cannot warm-start"):
                open_source(str(path))


def test_state_comes_only_with_its_weight(tmp_path, capsys):
    states = {"a_moment_0": [2], "a_b_moment_0": [3], "c_moment_0": [4], "mean": [5]}
    first = save(tmp_path / "first", {"a": [1], "a_b": [1, 1], "c": [1], "gone": [1]}, states)
    np.save(tmp_path / "c.npy", [9.0])
    held = [*(weight(name, 1) for name in ("a", "a_b", "c", "new")), *(state(n, 1) for n in states)]
    found = values(held, first, tmp_path / "c.npy")
    assert found == {"a": [1], "a_moment_0": [2], "c": [9], "mean": [5]}
    assert capsys.readouterr().err.replace(f"{tmp_path}/", "").splitlines() == [
        "notice[warm-start]: keeping 2 of the job's 4 weights",
        "  | kept    a    from first, with its optimizer state",
        "  | kept    c    from c.npy, without its optimizer state",
        "  | afresh  a_b  in first it is float32[2], but the job has float32[1]",
        "  | afresh  new  no source has it",
        "  | unused in first: a_b, c, gone",
        "  | schedules go on from step 7",
    ]


def test_adagrad_does_not_take_adamaxs_moment(tmp_path):
    first = save(tmp_path / "first", {"a": [1]}, {"a_moment_0": [-2], "a_inf_norm_0": [2]})
    assert values([weight("a", 1), state("a_moment_0", 1)], first) == {"a": [1]}


def test_renames_shift_weights_and_their_state(tmp_path):
    first = save(tmp_path / "first", {"a": [1], "b": [2], "d": [4]}, {"a_moment_0": [3]})
    held = [*(weight(name, 1) for name in "abcd"), state("a_moment_0", 1), state("b_moment_0", 1)]
    found = values(held, first, renames={"a": "b", "b": "c"}, fresh=["d"])
    assert found == {"b": [1], "c": [2], "b_moment_0": [3]}
    assert values([weight("d", 1)], first, renames={"earlier": "d"}) == {"d": [4]}
    with pytest.raises(ScullError, match='renames "typo" to "c"'):
        values(held, first, renames={"typo": "c"})


def test_settings_that_stay_in_job_yaml_apply_once(tmp_path):
    held, settings = [weight(name, 1) for name in "abd"], {"renames": {"a": "b"}, "fresh": ["d"]}
    applied = start_of(held, save(tmp_path / "first", {"a": [1]}), **settings).applied
    second = save(tmp_path / "second", {"a": [1], "b": [2], "d": [4]}, applied=applied)
    assert values(held, second, **settings) == {"a": [1], "b": [2], "d": [4]}
    shifted = values([*held, weight("c", 1)], second, renames={"a": "b", "b": "c"}, fresh=["d"])
    assert shifted == {"b": [1], "c": [2], "d": [4]}


def test_only_a_table_grows_and_nothing_shrinks(tmp_path):
    first = save(tmp_path / "first", dict.fromkeys("abc", COUNTING), {"a_moment_0": COUNTING})
    held = [weight("a", 4, 3, looked_up=True), state("a_moment_0", 4, 3), weight("b", 4, 3)]
    found = values([*held, weight("c", 1, 3, looked_up=True)], first)
    assert found == dict.fromkeys(("a", "a_moment_0"), COUNTING.tolist())


def test_a_path_that_gives_nothing_is_refused(tmp_path):
    np.save(tmp_path / "w.npy", COUNTING)
    np.save(tmp_path / "x.npy", COUNTING + np.nan)
    (tmp_path / "notes.md").write_text("words")
    for held, path, words in [
        (weight("v", 2, 3), "w.npy", "it has w, and the job has v"),
        (weight("w", 3, 2), "w.npy", r"is float32\[2, 3\], but the job has float32\[3, 2\]"),
        (weight("x", 2, 3), "x.npy", "holds nan"),
        (weight("w", 2, 3), "notes.md", "no format that Scull knows"),
        (weight("w", 2, 3), "absent", "no such file"),
    ]:
        with pytest.raises(ScullError, match=words):
            start_of([held], tmp_path / path)


def test_vectors_are_laid_over_a_table_and_each_other(tmp_path):
    with checkpoint.Writer(tmp_path / "first") as writer:
        writer.add_table(TABLE, [(key, b"%d 0 0 0 0 0 9 9\n" % key) for key in (5, 6)])
    (tmp_path / "t.vec").write_bytes(b"\xef\xbb\xbf3 2\r\n5 1 2\r\n\r\n-1\t3 4\r\n7\t0\t0")
    np.savez(tmp_path / "more.npz", **{"t": [[5.0, 6.0]], "t.keys": [7]})
    np.savez(tmp_path / "t.npz", vectors=[[7.0, 8.0]], keys=[-2])
    paths = (tmp_path / name for name in ("first", "t.vec", "more.npz", "t.npz"))
    start = start_of([], *paths, tables=[TABLE])
    assert vectors(start) == {5: [1, 2], 2**64 - 1: [3, 4], 7: [5, 6], 2**64 - 2: [7, 8]}
    assert start.write_shards(TABLE, tmp_path / "shards")
    assert [key for key, _ in shards.lines((tmp_path / "shards").iterdir())] == [6]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1\t1 2\n\n2\t1\n", "(?s)not a key and 2 numbers.*t.tsv:3"),
        ("1\t1 2\n2\n", "t.tsv:2"),
        ("1\t1 2\nword\t1 2\n", "t.tsv:2"),
        ("1\t1 2\n2\t1 x\n", "t.tsv:2"),
        ("1,1,2\n", "t.tsv:1"),
        (f"{2**64}\t1 2\n", "t.tsv:1"),
        ("1\t1 2\n1\t1 2\n", "the key 1 twice"),
        ("7391640528173000001\t1 2\n", "reserves the keys"),
        ("1\t1 inf\n", "holds inf"),
        ("1\t1 2 3\n", "rows of 3 values"),
        ("10\t1 2\n", r"has the key 10, but the job has float32\[10, 2\]"),
        ("\n", "has no rows"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, text, words):
    (tmp_path / "t.tsv").write_text(text)
    with pytest.raises(ScullError) as refusal:
        start_of([], tmp_path / "t.tsv", tables=[replace(TABLE, rows=10, bounded=True)])
    assert re.search(words, refusal.value.render())


def test_load_names_warm_start(tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/m.pdparams").touch()
    other = save(tmp_path / "other", {"w": [1], "more": [1]})
    for held, path, words in [
        ([weight("w", 1)], tmp_path / "files", "m.pdparams is a .pdparams file"),
        ([weight("w", 1)], tmp_path / "files/m.pdparams", "is a .pdparams file"),
        ([weight("w", 1)], other, "has no more"),
        ([weight("w", 2), weight("more", 1)], other, "but float32"),
        ([weight("w", 1), weight("more", 1), weight("new", 1)], other, "no value for new"),
    ]:
        with pytest.raises(ScullError, match=words) as refusal:
            Start.read(Needs([each.name for each in held], [], [held]), path)
        assert "--warm-start" in refusal.value.help


@pytest.mark.parametrize("kind", ["full", "delta", "classic"])
def test_released_checkpoints_are_sources(kind):
    source = open_source(str(ROOT / "testdata/released/checkpoints" / kind))
    assert source.saved and len(source.values) > 2


class TestEncodings:
    WORDS = Recipe(("a", "b"), "vocabulary")
    LEARNT = Encoding(
        {"f": Code(WORDS, ("f[0]", "f[1]"), 2)},
        {"f[0]": Vocabulary({"x": 1}, 0), "f[1]": Vocabulary({"y": 3}, 2)},
    )

    def carried(self, tmp_path, recipe, learnt=LEARNT, name="f", rows=2, **settings):
        first = save(tmp_path / "first", {"emb": COUNTING, "w": [1]}, encoding=learnt)
        feed = Feed(
            name, "int64", (-1, len(recipe.sources)), tables=("emb",), bound=rows, column=recipe
        )
        held = [weight("emb", rows, 3, looked_up=True), weight("w", 1)]
        return start_of(held, first, feeds=[feed], **settings).encoding()

    def test_a_vocabulary_lasts_as_long_as_its_table(self, tmp_path):
        assert self.carried(tmp_path, self.WORDS) == self.LEARNT
        assert self.carried(tmp_path, self.WORDS, fresh=["emb"]) == Encoding()
        assert self.carried(tmp_path, self.WORDS, rows=5).growing == {"f[0]", "f[1]"}
        renamed = self.carried(tmp_path, self.WORDS, name="g", renames={"f": "g"})
        assert renamed == replace(self.LEARNT, codes={"g": self.LEARNT.codes["f"]})

    def test_each_column_keeps_its_ids_beside_a_new_one(self, tmp_path):
        found = self.carried(tmp_path, Recipe(("b", "new", "a"), "vocabulary"))
        first, second = self.LEARNT.vocabularies.values()
        assert found == Encoding({}, {"f[0]": second, "f[2]": first})
        hashes = Encoding({"f": Code(Recipe(("a",), "hash"), ("f",), 2)})
        code = self.carried(tmp_path, Recipe(("new", "a"), "hash"), hashes).codes["f"]
        assert (code.spaces, code.size) == (("f['new']", "f"), 2)

    def test_a_column_does_not_inherit_from_the_one_in_its_place(self, tmp_path):
        recipe = Recipe(("a", "c"), "vocabulary")
        feed = Feed("f", "int64", (-1, 2), column=recipe)
        with pytest.raises(ScullError, match='another "from"'):
            reconciled(self.LEARNT, [feed])
        assert list(self.carried(tmp_path, recipe).vocabularies) == ["f[0]"]
        renamed = reconciled(self.carried(tmp_path, recipe, renames={"b": "c"}), [feed])
        assert renamed.vocabularies == self.LEARNT.vocabularies

    def test_ids_may_not_change_their_meaning_under_a_kept_table(self, tmp_path):
        with pytest.raises(ScullError, match='another "encode"'):
            self.carried(tmp_path, Recipe(("a", "b"), "hash"))
        assert self.carried(tmp_path, Recipe(("a", "b"), "hash"), fresh=["emb"]) == Encoding()

    @pytest.mark.parametrize("encode", ["vocabulary", "hash"])
    def test_a_feed_with_a_new_name_does_not_get_new_ids_for_kept_rows(self, tmp_path, encode):
        recipe = Recipe(("a", "b"), encode)
        learnt = replace(self.LEARNT, codes={"f": Code(recipe, ("f[0]", "f[1]"), 2)})
        with pytest.raises(ScullError, match='has table "emb" but no feed "g"'):
            self.carried(tmp_path, recipe, learnt, name="g")
        assert self.carried(tmp_path, recipe, learnt, name="g", fresh=["emb"]) == Encoding()
        feed = Feed("g", "int64", (-1, 2), tables=("emb",), column=recipe)
        with pytest.raises(ScullError, match='with feed "f", and not with "g"'):
            admit_for_training([], [[feed]], Csv(), learnt, print, for_worker=False)
        with pytest.raises(ScullError, match='with feed "f", and not with "g"'):
            admit_for_scoring("evaluation", [], [[feed]], Csv(), learnt)
