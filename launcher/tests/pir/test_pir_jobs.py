"""Sync jobs from PIR files, with two trainers, against Paddle 3's own training."""

from pathlib import Path

import numpy as np
import pytest

from commands import run_unflagged
from jobs import EXACT, as_matrix, saved_weights
from scull import environment
from scull.weights import tensors

pytestmark = pytest.mark.paddle


@pytest.fixture(scope="module", params=["newest", pytest.param("3.0.0", marks=pytest.mark.sweep)])
def trained(request, newest_python, tmp_path_factory):
    python = newest_python if request.param == "newest" else environment.paddle_python("3.0.0")
    folder = tmp_path_factory.mktemp("trained")
    run_unflagged(python, Path(__file__).with_name("train_on_pir.py"), folder)
    return folder


def assert_trains_alike(shop, job, trained, model, *flags):
    assert {each["verdict"] for each in job["verdicts"]} == {"exact"}
    assert {each["parameter"]: each["home"] for each in job["verdicts"]}["items"].startswith(
        "sparse"
    )
    data = sorted(trained.glob("part-*"))
    shop.run("--data", *data, "--batch-size", 8, "--save", shop.folder / "saved", *flags)
    found = saved_weights(shop.folder / "saved")
    before, after = (np.load(trained / f"{model}-{when}.npz") for when in ("before", "after"))
    assert len(after) == 7
    for name, expected in after.items():
        assert np.abs(expected - before[name]).max() > 20 * EXACT, name
        assert np.abs(as_matrix(found[name]) - expected).max() < EXACT, name


def test_a_training_program_with_adam_and_clipping(shop, trained):
    job = shop.transpile(trained / "training", mode="sync")
    start = shop.folder / "start"
    start.mkdir()
    for name, value in np.load(trained / "training-before.npz").items():
        tensors.write(start / name, value)
    assert_trains_alike(shop, job, trained, "training", "--load", start)


def test_a_saved_layer_starts_from_its_weights(shop, trained):
    optimizer = {"type": "sgd", "learning_rate": 0.2}
    job = shop.transpile(trained / "saved", mode="sync", optimizer=optimizer)
    assert_trains_alike(shop, job, trained, "saved")
