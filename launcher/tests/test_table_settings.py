"""What the servers really do with entries, cvm, eviction and data_norm."""

import numpy as np
import pytest

from jobs import saved_counts, saved_weights


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_each_table_counts_its_own_shows_and_clicks(shop, models, mode):
    shop.transpile(models / "shows_and_clicks", mode=mode)
    first = shop.write("a", [[[5], [2], [1, 2], [10, 11], [0]], [[7], [0], [2], [11, 12], [1]]])
    second = shop.write("b", [[[3], [1], [2**63 + 5], [10, 13], [1]]])
    shop.run("--data", first, second, "--save", saved := shop.folder / "saved")
    of_steps = {1: (5, 2), 2: (12, 2), 2**63 + 5: (3, 1)}
    of_columns = {10: (8, 3), 11: (12, 2), 12: (7, 0), 13: (3, 1)}
    assert saved_counts(saved, "counted") == of_steps | of_columns
    assert saved_counts(saved, "cvm") == of_steps
    assert saved_counts(saved, "uncounted") == {1: (1, 0), 2: (2, 0), 2**63 + 5: (1, 0)}


def test_entries_admit_keys_and_eviction_drops_them(shop, models):
    tables = {"evicted": {"eviction": {"below_score": 0.25}}}
    shop.transpile(models / "admission", tables=tables, trainers=1)
    frequent, rare = range(10), range(100, 500)
    data = shop.write("data", [[[key], [0.5]] for key in [*frequent] * 4 + [*rare]])
    shop.run("--data", data, "--save", saved := shop.folder / "saved")
    weights = saved_weights(saved)
    assert set(weights["all"]) == {*frequent, *rare}
    assert 50 < len(weights["chance"].keys() & set(rare)) < 150
    assert {key for key, row in weights["filtered"].items() if row[1:].any()} == set(frequent)
    assert set(weights["evicted"]) == set(frequent)


def test_rows_that_hold_their_state_are_evicted_by_their_score(shop, models):
    tables = {"emb": {"bounded": False, "eviction": {"below_score": 0.25}}}
    shop.transpile(models / "plain", tables=tables, trainers=1)
    data = shop.write("data", [[[1, key], [0.5]] for key in (2, 3, 2, 2, 2)])
    shop.run("--data", data, "--save", saved := shop.folder / "saved")
    assert saved_counts(saved, "emb") == {1: (5, 0), 2: (4, 0)}


def test_rows_that_stay_unseen_are_evicted(shop, models):
    tables = {"emb": {"bounded": False, "eviction": {"after_unseen_epochs": 1}}}
    shop.transpile(models / "plain", tables=tables, trainers=1)
    saved = shop.folder / "saved"
    shop.run("--data", shop.write("old", [[[1, 2], [0]]]), "--save", saved)
    later = ("--data", shop.write("new", [[[2, 3], [0]]]), "--load", saved, "--save", saved)
    shop.run(*later)
    assert set(saved_weights(saved)["emb"]) == {1, 2, 3}
    shop.run(*later)
    assert set(saved_weights(saved)["emb"]) == {2, 3}


@pytest.mark.parametrize("mode", ["async", "sync"])
@pytest.mark.sweep_except("sync")
def test_data_norm_counts_the_samples_of_all_trainers(shop, models, mode):
    shop.transpile(models / "normalised", mode=mode)
    shop.run("--data", *shop.regression_data(100, 60), "--save", shop.folder / "saved")
    counts = saved_weights(shop.folder / "saved")["norm.batch_size"]
    np.testing.assert_allclose(counts, 10_000 + 160, atol=0.2)
