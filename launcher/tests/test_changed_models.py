"""A checkpoint meets a job whose table has another size, or that is another model."""

import json
import shutil

import numpy as np
import pytest

from jobs import as_matrix, saved_weights
from scull.errors import UsageError
from scull.manifest.job import Job
from scull.weights import given, replacing, saved, tensors
from scull.weights.start import Needs, Start

SWEEP = pytest.mark.sweep
FIRST = 0.25
CLASSIC = {"runtime": "classic", "classic": {"min_block_size": 8}}


def train(shop, ids, *flags):
    data = shop.write("data", [[[each], [1]] for each in ids])
    return shop.scull("run", shop.job, "--data", data, "--batch-size", 1, *flags)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"mode": "sync"}, {"mode": "sync"}),
        pytest.param({"mode": "geo", **CLASSIC}, {"mode": "sync", **CLASSIC}, marks=SWEEP),
        pytest.param({"mode": "sync"}, {"mode": "geo"}, marks=SWEEP),
        pytest.param({"mode": "geo"}, {"mode": "async"}, marks=SWEEP),
        pytest.param({"mode": "geo"}, {"heter": True}, marks=SWEEP),
        pytest.param({"mode": "async"}, {"mode": "geo", **CLASSIC}, marks=SWEEP),
    ],
)
def test_a_grown_table_takes_its_new_rows_from_the_initializer(shop, counters, before, after):
    folder = shop.folder / "saved"
    shop.transpile(counters / "small", trainers=1, **before)
    train(shop, [0, 19, 19], "--save", folder)
    shop.transpile(counters / "large", trainers=1, **after)
    done = train(shop, [19, 20, 59], "--load", folder, "--save", folder)
    assert 'table "emb" has grown from 20 rows to 60' in done.stderr
    expected = np.full((60, 2), FIRST)
    np.add.at(expected, [0, 19, 19, 19, 20, 59], 1)
    assert as_matrix(saved_weights(folder)["emb"]).tolist() == expected.tolist()

    shop.transpile(counters / "small", trainers=1, **before)
    shrunk = shop.scull("run", shop.job, "--synthetic", "--steps", 0, "--load", folder, check=False)
    assert shrunk.returncode == 2
    assert 'table "emb" has 60 rows' in shrunk.stderr


@SWEEP
@pytest.mark.parametrize("settings", [{}, CLASSIC])
def test_the_optimizers_state_grows_with_a_dense_table(shop, counters, settings):
    old, new = shop.folder / "old", shop.folder / "new"
    shop.transpile(counters / "small_adam", mode="sync", trainers=1, **settings)
    train(shop, [0, 19], "--save", old)
    shop.transpile(counters / "large_adam", mode="sync", trainers=1, **settings)
    shop.run("--synthetic", "--steps", 0, "--load", old, "--save", new)
    for name, first in (("dense/emb", FIRST), ("state-0/emb_moment1_0", 0)):
        before, after = tensors.read(old / name), tensors.read(new / name)
        assert (before != first).any()
        assert after.tolist() == before.tolist() + [[first] * 2] * 40


@pytest.fixture(scope="module")
def small(scull, counters, tmp_path_factory):
    """Jobs of the counting models, and a checkpoint of the small one."""
    folder = tmp_path_factory.mktemp("small")
    # Under a rule the table is filled, as the first release had it.
    (folder / "job.yaml").write_text("tables: {emb: {rule: sgd}}")
    for name in ("small", "large", "hashed"):
        ruled = ("--config", folder / "job.yaml") if name != "large" else ()
        scull("transpile", counters / name, "-o", folder / name, "--trainers", 1, *ruled)
    scull("run", folder / "small", "--synthetic", "--steps", 0, "--save", folder / "saved")
    return folder


def as_first_released(checkpoint, copy):
    """That release did not say how many rows a table declares."""
    path = shutil.copytree(checkpoint, copy) / "checkpoint.json"
    manifest = json.loads(path.read_text())
    del manifest["tables"]["emb"]["rows"]
    path.write_text(json.dumps(manifest))
    return copy


def test_predict_fills_a_grown_table_too(small, scull, tmp_path):
    data, output = tmp_path / "data", tmp_path / "predicted"
    data.write_text("1 59 1 1\n")
    old = as_first_released(small / "saved", tmp_path / "old")
    flags = ("--data", data, "--fetch", "embedding_0.tmp_0", "-o", output)
    scull("predict", small / "large", "--checkpoint", old, *flags)
    assert output.read_text() == f"{FIRST} {FIRST}\n"


def test_predict_takes_new_rows_from_the_values_that_the_model_brought(small, scull, tmp_path):
    job = shutil.copytree(small / "large", tmp_path / "job")
    given.write(job / "input" / given.FOLDER, {"emb": np.full((60, 2), 7, np.float32)})
    data, output = tmp_path / "data", tmp_path / "predicted"
    data.write_text("1 59 1 1\n")
    flags = ("--data", data, "--fetch", "embedding_0.tmp_0", "-o", output)
    scull("predict", job, "--checkpoint", small / "saved", *flags)
    assert output.read_text() == "7 7\n"


@pytest.mark.parametrize("is_released", [False, True])
def test_a_save_replaces_only_its_own_models_checkpoint(small, root, tmp_path, is_released):
    folder = as_first_released(small / "saved", tmp_path / "s") if is_released else small / "saved"

    def save(job, load=None):
        replacing.require_own(folder, Start.read(Needs.of(Job.read(job)), load))

    save(small / "small")
    save(small / "large", load=folder)
    save(small / "large", load=shutil.copytree(folder, tmp_path / "copy"))
    for job, why in (
        (small / "large", r'"emb" is \[20, 2\] there, and \[60, 2\] in this job'),
        (small / "hashed", r'"emb" is \[.*, 2\] there, and \[-1, 1\] in this job'),
        (root / "testdata/released/tables", 'this job has no "emb"'),
    ):
        with pytest.raises(UsageError, match=f"is another model's checkpoint.*{why}"):
            save(job)


@pytest.mark.parametrize("job", ["tables", "heter", "classic"])
def test_the_refusal_comes_before_launch(small, root, scull, job):
    before = saved.read(small / "saved").checksum
    flags = ("--synthetic", "--steps", 1, "--save", small / "saved")
    done = scull("run", root / "testdata/released" / job, *flags, check=False)
    assert (done.returncode, "another model's checkpoint" in done.stderr) == (2, True)
    assert saved.read(small / "saved").checksum == before


@pytest.mark.parametrize(("kind", "owner"), [("full", "rules"), ("classic", "geo")])
def test_a_released_checkpoint_is_known_by_its_weights(small, root, kind, owner):
    released = root / "testdata/released"

    def save(job):
        start = Start.read(Needs.of(Job.read(job)), None)
        replacing.require_own(released / "checkpoints" / kind, start)

    save(released / owner)
    with pytest.raises(UsageError, match="is another model's checkpoint"):
        save(small / "small")


@SWEEP
def test_a_python_loop_is_refused_too_and_goes_on(small, run_paddle, tmp_path):
    loop = """
import scull, sys
job, theirs, own = sys.argv[1:]
with scull.Job(job).role() as role:
    try:
        role.save(theirs)
    except scull.ScullError as error:
        print(error.message)
    role.step({"ids": [[-1]], "one": [[1.0]]})
    role.save(own)
    role.save(own)
"""
    done = run_paddle("-c", loop, small / "hashed", small / "saved", tmp_path / "own")
    assert "is another model's checkpoint" in done.stdout
    assert saved_weights(tmp_path / "own")["emb"] == {2**64 - 1: 1}
