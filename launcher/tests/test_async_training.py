"""Async, half-async and geo jobs, with two servers and two trainers."""

import json
import random

import numpy as np
import pytest

from jobs import assert_exact, bounded

AUC_TOLERANCE = 0.02


def assert_learns_like_local(shop, run_paddle, root, train, test, *flags):
    """A falling loss would hide weights that never reach the servers, so each must have moved."""
    flags = ("--data", *train, "--eval", test, *flags)
    result = shop.run(*flags, "--compare", timeout=600)
    local = json.loads(run_paddle(root / "testdata/train_locally.py", shop.job, *flags).stdout)
    (auc,) = result["eval"][0]["auc"].values()
    print(f"held-out AUC: {auc:.4f}, locally {local['auc']:.4f}")
    assert local["auc"] > 0.8
    assert abs(auc - local["auc"]) < AUC_TOLERANCE
    return result, [row["parameter"] for row in result["compare"] if row["change"] < 1e-6]


@pytest.mark.parametrize(
    ("settings", "loop"),
    [
        ({"mode": "async"}, "python"),
        ({"mode": "async", "threads": 3}, "native"),
        ({"mode": "half-async"}, "python"),
        ({"mode": "sync"}, "python"),
        ({"a_sync": True, "k_steps": 4}, "native"),
        ({"mode": "geo", "k_steps": 4, "remote_sparse": ["tag_emb"]}, "native"),
    ],
    ids=["async", "threads", "half-async", "sync", "geo", "geo-with-remote"],
)
@pytest.mark.sweep_except("async", "threads", "geo")
def test_the_testdata_model_learns_as_it_does_locally(shop, run_paddle, root, settings, loop):
    model = root / "testdata/ctr"
    shop.transpile(model, **settings)
    train = sorted(model.glob("train-*"))
    result, unmoved = assert_learns_like_local(
        shop, run_paddle, root, train, model / "test.txt", "--epochs", 3
    )
    assert unmoved == []
    assert [(each["loop"], each["samples"]) for each in result["epochs"]] == [(loop, 4800)] * 3


def criteo_like(feeds, count, rng):
    """Clicks that follow from the ids alone, so that embeddings must be learnt."""
    effects = random.Random(0)
    effect = [effects.gauss(0, 0.9) for _ in range(26 * 8)]
    for _ in range(count):
        slots, logit = {}, 0
        for index, feed in enumerate(f for f in feeds if f["rows"]):
            ids = [index * 8 + rng.randrange(8) for _ in range(1 + feed["lod_level"] * (index % 2))]
            logit += sum(effect[key] for key in ids)
            slots[feed["name"]] = [1 + key * 4801 for key in ids]
        label = [int(rng.random() < 1 / (1 + np.exp(-logit)))]
        dense = [rng.randrange(10) / 10 for _ in range(13)]
        yield [slots.get(f["name"], label if f["dtype"] == "int64" else dense) for f in feeds]


@pytest.mark.parametrize("name", ["dnn", "wide_deep", "deepfm", "dnn_lod_sparse_embedding"])
@pytest.mark.sweep_except("dnn")
def test_corpus_models_learn_as_they_do_locally(shop, shared, run_paddle, root, name):
    shop.transpile(shared(f"corpus/models/{name}"))
    feeds = json.loads((shop.job / "job.json").read_text())["roles"][0]["feeds"]
    rng = random.Random(1)
    train = [shop.write(f"train-{index}", criteo_like(feeds, 12000, rng)) for index in range(2)]
    test = shop.write("test", criteo_like(feeds, 3000, rng))
    _, unmoved = assert_learns_like_local(shop, run_paddle, root, train, test, "--batch-size", 64)
    assert unmoved == []


@pytest.mark.sweep
@pytest.mark.parametrize("trainers", [2, 4, 8])
def test_dnn_learns_no_worse_than_under_the_servers_rule(shop, shared, trainers):
    losses = {}
    for name, tables in {"own": {}, "rule": {"SparseFeatFactors": {"rule": "adam"}}}.items():
        shop.transpile(shared("corpus/models/dnn"), trainers=trainers, tables=tables)
        feeds = json.loads((shop.job / "job.json").read_text())["roles"][0]["feeds"]
        rng = random.Random(1)
        files = [
            shop.write(f"train-{index}", criteo_like(feeds, 48000 // trainers, rng))
            for index in range(trainers)
        ]
        test = shop.write("test", criteo_like(feeds, 3000, rng))
        flags = ("--data", *files, "--eval", test, "--batch-size", 64)
        results = [shop.run(*flags, "--seed", seed, timeout=600) for seed in range(3)]
        losses[name] = [each["eval"][0]["loss"] for each in results]
        print(name, losses[name], [each["epochs"][0]["seconds"] for each in results])
    assert np.mean(losses["own"]) < np.mean(losses["rule"]) + 0.01


def test_half_async_trainers_stay_close(shop, models):
    """Trainer 1 gets its lines slowly, and trainer 0 has more of them."""
    shop.transpile(models / "plain", mode="half-async", max_lead=2)
    slowly = """awk '{print; fflush()} /^2 19 19/ {system("sleep 0.03")}'"""
    fast = shop.write("a", [[[1, 2], [0.5]]] * 60)
    slow = shop.write("b", [[[19, 19], [0.1]]] * 40)
    result = shop.run("--data", fast, slow, "--batch-size", 1, "--pipe-command", slowly)
    (epoch,) = result["epochs"]
    assert epoch["trainer_steps"] == [60, 40]
    assert epoch["largest_lead"] == 2


@pytest.mark.parametrize("mode", ["async", "half-async"])
@pytest.mark.sweep_except("async")
def test_schedules_count_the_steps_of_all_trainers(shop, models, mode):
    """The rate is zero for 70 steps. Each trainer takes only 30 in an epoch."""
    schedule = {"type": "piecewise", "boundaries": [70], "values": [0, 0.1]}
    shop.transpile(models / "plain", mode=mode, schedule=schedule)
    data = ("--data", *shop.regression_data(30, 30), "--batch-size", 1, "--compare")
    assert {row["change"] for row in shop.run(*data)["compare"]} == {0}
    assert all(row["change"] > 1e-3 for row in shop.run(*data, "--epochs", 2)["compare"])


@pytest.mark.parametrize("name", ["every_optimizer", "awkward_ids", "clipped_and_decayed"])
def test_one_async_step_is_the_users_own(shop, models, name):
    """With one trainer and one step to an epoch nothing is ever stale."""
    tables = bounded("keys") if name == "awkward_ids" else {}
    shop.transpile(models / name, trainers=1, tables=tables)
    if name == "awkward_ids":
        flags = ("--synthetic", "--steps", 1)
    else:
        flags = ("--data", *shop.regression_data(32), "--epochs", 6)
    assert_exact(shop.run(*flags, "--compare"), ["frozen", "unread"] if tables else [])


def test_an_optimizer_without_a_sparse_kernel_gets_a_whole_gradient(shop, models):
    tables = ["adamw.emb", "adamax.emb"]
    shop.transpile(models / "without_sparse_kernels", trainers=1, local_sparse=tables)
    assert_exact(shop.run("--data", *shop.regression_data(64), "--batch-size", 8, "--compare"))


def test_a_dense_table_may_exceed_64_mib(shop, models):
    shop.transpile(models / "large_dense_table", servers=1, trainers=1)
    assert_exact(shop.run("--synthetic", "--steps", 1, "--compare"))


def test_programs_take_turns_on_shared_tables(shop, models):
    shop.transpile(models / "plain", models / "update_phase", trainers=1)
    result = shop.run("--data", *shop.regression_data(32), "--epochs", 3, "--compare")
    assert_exact(result)
