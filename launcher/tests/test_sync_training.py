"""Sync jobs, with two servers and two trainers, against local training on the combined batch."""

import numpy as np
import pytest

from jobs import EXACT, as_matrix, assert_exact, bounded, saved_weights
from scull.weights import tensors

SYNTHETIC = ("--synthetic", "--steps", 10, "--batch-size", 8, "--compare")
SCHEDULES = [
    {"type": "piecewise", "boundaries": [2, 6], "values": [0.3, 0.1, 0.02]},
    {"type": "exponential", "gamma": 0.8},
    {"type": "natural-exp", "learning_rate": 0.3, "gamma": 0.2},
    {"type": "inverse-time", "gamma": 0.5},
    {"type": "noam", "d_model": 16, "warmup_steps": 4},
    {"type": "cosine", "T_max": 6, "eta_min": 0.01},
    {"type": "warmup", "warmup_steps": 3, "start_lr": 0.01, "end_lr": 0.2},
    {
        "type": "warmup",
        "warmup_steps": 4,
        "start_lr": 0,
        "end_lr": 0.3,
        "after": {"type": "exponential", "gamma": 0.7},
    },
]


@pytest.mark.parametrize("name", ["every_optimizer", "merged_gradients"])
def test_every_optimizer_is_exact(shop, models, name):
    shop.transpile(models / name, mode="sync")
    assert_exact(shop.run(*SYNTHETIC))


@pytest.mark.parametrize("name", ["reworked_gradients", "slope_penalty"])
def test_a_models_own_use_of_gradients_is_exact(shop, models, name):
    shop.transpile(models / name, mode="sync")
    assert_exact(shop.run(*SYNTHETIC))


def test_ids_of_every_layout_are_exact(shop, models):
    shop.transpile(models / "awkward_ids", mode="sync", tables=bounded("keys"))
    assert_exact(shop.run(*SYNTHETIC), frozen=["frozen", "unread"])


def test_clipping_is_exact_for_tables_on_the_trainers(shop, models):
    local = ["by_value", "by_norm", "global"]
    shop.transpile(models / "clipped_and_decayed", mode="sync", local_sparse=local)
    assert_exact(shop.run(*SYNTHETIC))


def test_clipping_decay_and_rates_are_exact(shop, models):
    job = shop.transpile(models / "clipped_and_decayed", mode="sync")
    homes = {each["parameter"]: each["home"].split()[0] for each in job["verdicts"]}
    assert {homes[name] for name in ("by_value", "by_norm", "global", "fast", "decayed")} == {
        "sparse"
    }
    assert_exact(shop.run("--data", *shop.regression_data(70, 37), "--batch-size", 8, "--compare"))


@pytest.mark.parametrize(
    "name", ["plain", "summed_loss", "self_averaging_loss", "two_losses", "branching"]
)
@pytest.mark.sweep_except("plain", "two_losses", "branching")
def test_unequal_data_neither_hangs_nor_skews(shop, models, name):
    shop.transpile(models / name, a_sync=False, trainers=3, servers=3)
    data = shop.regression_data(11, 43, 0)
    result = shop.run("--data", *data, "--batch-size", 8, "--epochs", 2, "--compare")
    assert [epoch["trainer_steps"] for epoch in result["epochs"]] == [[2, 6, 0]] * 2
    assert_exact(result)


def test_every_schedule_follows_paddles_own(shop, models):
    schedules = {f"learning_rate_{index}": each for index, each in enumerate(SCHEDULES)}
    shop.transpile(models / "eight_rates", mode="sync", schedules=schedules)
    assert_exact(shop.run(*SYNTHETIC))


def test_a_schedule_of_ops_drives_a_remote_table(shop, models):
    shop.transpile(models / "counted_rate", mode="sync", dense_tables="per-parameter")
    assert_exact(shop.run("--data", *shop.regression_data(80, 20), "--batch-size", 8, "--compare"))


def test_tables_with_sparse_gradients_are_exact_on_the_trainers(shop, models):
    tables = {name: {"placement": "trainer"} for name in ("lazy", "momentum")}
    job = shop.transpile(models / "tables_on_trainers", mode="sync", tables=tables)
    assert job["pulls"] == 0
    assert_exact(shop.run("--synthetic", "--steps", 5, "--batch-size", 8, "--compare"))


def test_programs_share_tables(shop, models):
    job = shop.transpile(models / "plain", models / "update_phase", mode="sync")
    assert sum(each["parameter"] == "emb" for each in job["verdicts"]) == 1
    result = shop.run("--data", *shop.regression_data(40, 24), "--epochs", 2, "--compare")
    assert [epoch["program"] for epoch in result["epochs"]] == ["plain", "update_phase"] * 2
    assert_exact(result)


def test_adaptive_rules_take_the_users_hyperparameters(shop, models):
    """When every row occurs once in every step, the servers' rules are nearly the user's."""
    tables = {name: {"rule": name} for name in ("adam", "adagrad")}
    shop.transpile(models / "adaptive_tables", mode="sync", trainers=1, tables=tables)
    data = shop.write("data", [[[2 * (n % 10), 2 * (n % 10) + 1], [n % 3 / 3]] for n in range(100)])
    result = shop.run("--data", data, "--batch-size", 10, "--compare")
    rows = {row["parameter"]: row for row in result["compare"]}
    for name in ("adam", "adagrad"):
        assert rows[name]["verdict"] == "approximate"
        assert 0 < rows[name]["difference"] < 0.1 * rows[name]["change"]


def test_a_hashed_table_under_a_servers_rule_really_is_approximate(shop, models):
    """This also shows that the comparison can fail."""
    shop.transpile(models / "plain", mode="sync", tables={"emb": {"bounded": False, "rule": "sgd"}})
    row = next(row for row in shop.run(*SYNTHETIC)["compare"] if row["parameter"] == "emb")
    assert row["verdict"] == "approximate"
    assert row["difference"] > 1000 * EXACT


def test_a_job_from_scratch_equals_paddles_ordinary_executor(shop, models, run_paddle, root):
    """Nothing here goes through --compare, so it also shows that seeding equals local startup."""
    shop.transpile(models / "plain", mode="sync", trainers=1, tables={"emb": {"seed": True}})
    data = ("--data", *shop.regression_data(100), "--batch-size", 10)
    shop.run(*data, "--save", shop.folder / "job's weights")
    run_paddle(root / "testdata/train_locally.py", shop.job, *data, "--save", shop.folder / "local")
    from_job = saved_weights(shop.folder / "job's weights")
    assert len(from_job) == 5
    for name, weights in from_job.items():
        expected = tensors.read(shop.folder / "local" / name)
        np.testing.assert_allclose(as_matrix(weights), expected, atol=EXACT, rtol=0)


def test_short_batches_are_dropped_from_training_but_not_from_evaluation(shop, models):
    shop.transpile(models / "plain", mode="sync", tables=bounded("emb"))
    files = shop.regression_data(23, 9)
    flags = ("--batch-size", 5, "--epochs", 2, "--drop-last", "--compare")
    result = shop.run("--data", *files, "--eval", *files, *flags)
    assert [(e["trainer_steps"], e["samples"]) for e in result["epochs"]] == [([4, 1], 25)] * 2
    assert result["eval"][0]["samples"] == 32
    assert_exact(result)
