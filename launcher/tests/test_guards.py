"""What a job adds so that Paddle neither accepts a wrong id nor reads out of bounds."""

import numpy as np
import pytest
from classic_jobs import old_python

from jobs import assert_exact, saved_weights

sweep = pytest.mark.sweep
ON_TRAINERS = {"emb": {"placement": "trainer"}}
SOUND = [[[index % 5, index % 3], [index % 2]] for index in range(16)]


def assert_stops_at(done, key):
    assert done.returncode == 1
    assert "error[id-range]" in done.stderr
    assert f'computed id {key} for table "emb", which has 20 rows' in done.stderr


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"mode": "async"}, 13),
        pytest.param({"mode": "sync"}, 10, marks=sweep),
        pytest.param({"mode": "sync"}, -11, marks=sweep),
        pytest.param({"mode": "half-async"}, 13, marks=sweep),
        pytest.param({"mode": "geo"}, 13, marks=sweep),
        pytest.param({"mode": "sync", "tables": ON_TRAINERS}, -12, marks=sweep),
        pytest.param({"heter": True}, 13, marks=sweep),
        pytest.param({"mode": "sync", "runtime": "classic"}, 13, marks=sweep),
        pytest.param({"mode": "geo", "runtime": "classic"}, 13, marks=sweep),
    ],
    ids=str,
)
def test_a_computed_id_outside_its_table_stops_the_job(shop, models, settings, field):
    if "runtime" in settings:
        old_python()
    name = "offset_ids_in_stages" if "heter" in settings else "offset_ids"
    shop.transpile(models / name, trainers=1, **settings)
    data, saved = shop.write("data", [*SOUND, [[1, field], [0]], *SOUND]), shop.folder / "saved"
    flags = ("--data", data, "--batch-size", 4, "--save", saved)
    assert_stops_at(shop.scull("run", shop.job, *flags, check=False), field + 10)
    assert not saved.exists()


@pytest.mark.parametrize("use", ["predict", pytest.param("eval", marks=sweep)])
def test_it_stops_evaluation_and_prediction_too(shop, models, use):
    shop.transpile(models / "offset_ids", trainers=1, mode="sync")
    flags = ["--data", shop.write("sound", [*SOUND, [[0, 9], [1]]])]
    flags += [f"--{use}", shop.write("stray", [[[1, 10], [0]]])]
    if use == "predict":
        flags += ["--fetch", "square_0.tmp_0", "-o", shop.folder / "out"]
    assert_stops_at(shop.scull("run", shop.job, *flags, check=False), 20)


@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "sync", "tables": ON_TRAINERS},
        pytest.param({"mode": "async", "tables": ON_TRAINERS}, marks=sweep),
        pytest.param({"mode": "geo"}, marks=sweep),
        pytest.param({"heter": {"microbatches": 1}, "tables": ON_TRAINERS}, marks=sweep),
    ],
    ids=str,
)
def test_sparse_adam_leaves_the_rows_above_the_batchs_alone(shop, models, settings):
    name = "sparse_adam_in_stages" if "heter" in settings else "sparse_adam"
    shop.transpile(models / name, trainers=1, **settings)
    first, last = shop.folder / "first", shop.folder / "last"
    shop.run("--synthetic", "--steps", 0, "--save", first)
    data = shop.write("data", SOUND * 4)
    result = shop.run("--data", data, "--batch-size", 4, "--save", last, "--compare")
    if settings.get("mode") == "sync":
        assert_exact(result)
    before, after = (saved_weights(each)["emb"] for each in (first, last))
    moved = [row for row in range(20) if not np.array_equal(before[row], after[row])]
    assert moved == [0, 1, 2, 3, 4, 10, 11, 12]
