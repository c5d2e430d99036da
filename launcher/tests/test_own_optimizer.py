"""Remote tables that trainers update with the model's own optimizer, against local training."""

import json
import random

import numpy as np
import pytest

from jobs import EXACT, as_matrix, assert_exact, saved_counts, saved_weights

ERROR = "square_0.tmp_0"
ROWS = 200


def long_tailed(shop, name, samples, keys=ROWS):
    """Some keys are in every batch, some come back after many steps, and some never come."""
    rng = random.Random(name)

    def ids(count):
        return [int(keys ** rng.random()) - 1 for _ in range(count)]

    pairs = [ids(2) for _ in range(samples)]
    return shop.write(name, [[pair, ids(rng.randint(1, 3)), [pair[0] % 3 / 3]] for pair in pairs])


def keys_in(*files):
    samples = [line.split() for file in files for line in file.read_text().splitlines()]
    return {int(key) for fields in samples for key in (*fields[1:3], *fields[4:-2])}


def assert_all_remote(job):
    tables = [each for each in job["verdicts"] if each["parameter"].endswith(".emb")]
    assert len(tables) > 2
    assert {each["home"].split()[0] for each in tables} == {"sparse"}


def largest_difference(first, second):
    one, other = saved_weights(first), saved_weights(second)
    assert one.keys() == other.keys()
    rows = [
        (value[key], other[name][key]) if isinstance(value, dict) else (value, other[name])
        for name, value in one.items()
        for key in (value.keys() | other[name].keys() if isinstance(value, dict) else [0])
    ]
    return max(np.abs(ours - theirs).max() for ours, theirs in rows)


@pytest.mark.parametrize("trainers", [1, 2])
@pytest.mark.parametrize("model", ["row_by_row", "every_row"])
@pytest.mark.sweep_except("row_by_row-2", "every_row-2")
def test_each_optimizer_equals_local_training(shop, row_models, model, trainers):
    """The second trainer runs out of data, and then leaves its keys to the first."""
    job = shop.transpile(row_models / model, mode="sync", trainers=trainers, strict=True)
    assert_all_remote(job)
    data = [long_tailed(shop, "one", 240), long_tailed(shop, "two", 203)][:trainers]
    result = shop.run("--data", *data, "--batch-size", 8, "--compare")
    assert max(result["epochs"][0]["trainer_steps"]) == 30
    print(*(f"{row['parameter']}: {row['difference']:.1e}" for row in result["compare"]), sep="\n")
    assert_exact(result)


def test_a_checkpoint_resumes_predicts_and_exports_as_the_run_would(shop, row_models, locally):
    """Weight decay has also shrunk the rows that nothing trained, which no checkpoint holds."""
    shop.transpile(row_models / "decaying", mode="sync", trainers=1)
    whole, halves, live, stored = (shop.folder / n for n in ("whole", "halves", "live", "stored"))
    seen, unseen = long_tailed(shop, "seen", 64, keys=60), long_tailed(shop, "unseen", 64)
    data = ("--data", seen, "--batch-size", 8)
    predicting = ("--predict", unseen, "--fetch", ERROR, "-o", live, "--eval", unseen)
    result = shop.run(*data, "--epochs", 2, "--save", whole, *predicting)
    assert set(saved_counts(whole, "adamw.emb")) == keys_in(seen) != keys_in(seen, unseen)

    # Nothing in a row may count the steps, or six digits would not hold them.
    shop.run(*data, "--save", halves)
    manifest = json.loads((halves / "checkpoint.json").read_text())
    manifest["programs"][0]["steps"] += 2_000_000
    (halves / "checkpoint.json").write_text(json.dumps(manifest))
    assert_exact(shop.run(*data, "--load", halves, "--save", halves, "--seed", 5, "--compare"))
    assert largest_difference(whole, halves) <= 1e-6

    expected = np.loadtxt(live)
    assert result["eval"][0]["loss"] == pytest.approx(expected.mean(), abs=EXACT)
    common = ("--checkpoint", whole, "--fetch", ERROR)
    shop.scull("predict", shop.job, *common, "--data", unseen, "-o", stored)
    np.testing.assert_allclose(np.loadtxt(stored), expected, atol=1e-6)
    for form in ("local", "feeds"):
        shop.scull("export", shop.job, *common, "--lookups", form, "-o", shop.folder / form)
        found = locally("predict_exported", shop.job, unseen, shop.folder / f"{form}.export.json")
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_state_moves_between_the_rows_and_the_trainers(shop, row_models):
    data = ("--data", long_tailed(shop, "data", 40), "--batch-size", 8)
    whole, moved = shop.folder / "whole", shop.folder / "moved"
    settings = {"mode": "sync", "trainers": 1, "tables": {"hashed.emb": {"bounded": True}}}
    shop.transpile(row_models / "decaying", **settings)
    shop.run(*data, "--epochs", 3, "--save", whole)
    shop.run(*data, "--save", moved)
    for local in (["adamw.emb", "nesterov.emb"], []):
        shop.transpile(row_models / "decaying", local_sparse=local, **settings)
        done = shop.scull("run", shop.job, *data, "--load", moved, "--save", moved)
        assert "load-state" not in done.stderr
    expected = saved_weights(whole)
    for name, weights in saved_weights(moved).items():
        np.testing.assert_allclose(as_matrix(weights), as_matrix(expected[name]), atol=EXACT)


@pytest.mark.parametrize("mode", ["async", "half-async"])
def test_a_new_row_keeps_its_first_gradient_without_a_barrier(shop, row_models, mode):
    """Of so short a step, the client would merge the push that makes a row with the next."""
    job = shop.transpile(row_models / "for_any_mode", mode=mode, trainers=1, strict=True)
    assert_all_remote(job)
    assert_exact(shop.run("--data", long_tailed(shop, "data", 16), "--batch-size", 16, "--compare"))


@pytest.mark.sweep
def test_a_long_run_settles_its_rows_on_the_way(shop, row_models):
    """That first happens after 2,048 steps. The last 20 keys never come, and only decay."""
    shop.transpile(row_models / "convex", mode="sync", trainers=1, strict=True)
    rng = random.Random(0)
    samples = [[[int(180 ** rng.random()), 0], [rng.random()]] for _ in range(4 * 2200)]
    flags = ("--data", shop.write("data", samples), "--batch-size", 4, "--compare")
    result = shop.run(*flags, timeout=900)
    print({row["parameter"]: row["difference"] for row in result["compare"]})
    assert_exact(result)


@pytest.mark.sweep
@pytest.mark.parametrize("threads", [1, 4])
def test_many_writers_learn(shop, root, threads):
    """With 32 of them, Adam's rows do without momentum."""
    folder = root / "testdata/ctr"
    shop.transpile(folder, trainers=8, threads=threads)
    data = ("--data", *sorted(folder.glob("train-*")), "--eval", folder / "test.txt")
    (auc,) = shop.run(*data, "--epochs", 6, "--batch-size", 16)["eval"][0]["auc"].values()
    assert auc > 0.7
