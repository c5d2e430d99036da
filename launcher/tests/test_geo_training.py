"""Geo jobs: every change arrives, and rows and dense weights follow one rule."""

import numpy as np
import pytest

from jobs import as_matrix, assert_exact, bounded, saved_weights

SERVED = {"remote_sparse": ["served"]}
CLASSIC = {"runtime": "classic"}


def tallies(shop, *counts):
    """Each trainer has as many samples as its count, and each sample a row of its own."""
    files = [
        shop.write(f"ids-{rank}", [[[50 * rank + index]] for index in range(count)])
        for rank, count in enumerate(counts)
    ]
    shop.run("--data", *files, "--batch-size", 1, "--save", shop.folder / "saved")
    return {name: as_matrix(each) for name, each in saved_weights(shop.folder / "saved").items()}


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("sparse_tally", SERVED),
        ("dense_tally", {}),
        ("sparse_tally", CLASSIC),
        pytest.param("sparse_tally", {"threads": 2, "servers": 3}, marks=pytest.mark.sweep),
    ],
    ids=["sparse", "dense", "classic", "threads"],
)
@pytest.mark.sweep_except("sparse", "classic")
def test_trainers_with_data_share_each_round(shop, models, model, settings):
    """As on the combined batch, a sample counts half until the second trainer has run out."""
    shop.transpile(models / model, mode="geo", k_steps=10, strict=True, **settings)
    weights = tallies(shop, 45, 20)
    rows = np.zeros((100, 2))
    rows[:20], rows[20:45], rows[50:70] = 0.5, 1, 0.5
    np.testing.assert_array_equal(weights["user.blocklist"], rows)
    np.testing.assert_array_equal(weights["served"], rows)
    if "threads" not in settings:
        assert weights["bias"] == 45


def test_rounds_of_one_step_equal_local_training(shop, models):
    shop.transpile(models / "plain", mode="geo", k_steps=1)
    assert_exact(shop.run("--data", *shop.regression_data(40, 24), "--batch-size", 4, "--compare"))


@pytest.mark.parametrize("settings", [{}, CLASSIC], ids=["tables", "classic"])
@pytest.mark.sweep_except("tables")
def test_changes_add_up_under_a_summed_loss_and_sgd(shop, counters, settings):
    shop.transpile(counters / "large", mode="geo", k_steps=4, **settings)
    files = [shop.write(f"part-{n}", [[[n + key], [1]] for key in range(30)]) for n in (0, 30)]
    shop.run("--data", *files, "--batch-size", 3, "--save", shop.folder / "saved")
    weights = saved_weights(shop.folder / "saved")
    np.testing.assert_array_equal(weights["emb"], np.full((60, 2), 1.25))
    assert weights["total"].item() == 60.25


def test_rows_that_move_without_a_gradient_arrive_too(shop, models):
    """Momentum is linear, so the mean of the trainers' velocities is the combined batch's."""
    shop.transpile(models / "momentum_table", mode="geo", k_steps=1, strict=True)
    # Paddle's sparse momentum misses rows of a batch whose ids are all distinct and out of order.
    files = [
        shop.write(f"part-{rank}", [[[3 * step % 7 + rank] * 2, [0.5]] for step in range(12)])
        for rank in range(2)
    ]
    assert_exact(shop.run("--data", *files, "--batch-size", 1, "--compare"))


def test_one_trainer_loses_no_change(shop, models):
    shop.transpile(models / "awkward_ids", mode="geo", trainers=1, tables=bounded("keys"))
    result = shop.run("--synthetic", "--steps", 3, "--compare")
    assert_exact(result, frozen=["frozen", "unread"])


@pytest.mark.sweep
def test_tables_start_from_their_initializer(shop, models):
    shop.transpile(models / "awkward_ids", mode="geo", k_steps=2, tables=bounded("keys"))
    shop.run("--synthetic", "--steps", 0, "--save", shop.folder / "geo")
    shop.transpile(models / "awkward_ids", tables={"keys": {"bounded": True, "seed": True}})
    shop.run("--synthetic", "--steps", 0, "--save", shop.folder / "async")
    in_geo, seeded = (saved_weights(shop.folder / name)["keys"] for name in ("geo", "async"))
    assert in_geo.std() > 0.2
    np.testing.assert_allclose(in_geo, as_matrix(seeded), atol=1e-6)
