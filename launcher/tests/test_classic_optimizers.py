"""Paddle 2's Adam, AdamW and Lamb on Paddle 1.8.5, against the unrewritten model on Paddle 2."""

import numpy as np
import pytest
from classic_jobs import (
    BATCH,
    SLICED,
    assert_same_training,
    saved,
    train,
    train_plainly,
    transpile,
    write_data,
)

from commands import ROOT, run_python

SAMPLES = BATCH * 30


@pytest.fixture(scope="module")
def model(paddle_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    run_python(paddle_python, ROOT / "testdata/make_newer_optimizers.py", folder)
    return folder


@pytest.mark.parametrize(
    ("config", "sizes"),
    [
        pytest.param("mode: sync", [SAMPLES, SAMPLES - 11], id="two-trainers"),
        pytest.param("mode: sync\nservers: 1", [SAMPLES], id="whole", marks=pytest.mark.sweep),
        pytest.param("mode: async", [SAMPLES], id="async", marks=pytest.mark.sweep),
        pytest.param("mode: geo\nk_steps: 4", [SAMPLES], id="geo", marks=pytest.mark.sweep),
    ],
)
@pytest.mark.sweep
def test_weights_and_state_equal_local_training(
    scull, paddle_python, model, tmp_path, config, sizes
):
    files = [write_data(tmp_path / f"{seed}.txt", size, seed) for seed, size in enumerate(sizes)]
    options = ["--trainers", len(files), "--strict"]
    job = transpile(scull, model, tmp_path / "job", *options, config=SLICED + config)
    scull("check", job)
    first, last = train_plainly(paddle_python, model, job, files, tmp_path / "plain")
    train(scull, job, files, "--load", tmp_path / "plain", "--save", tmp_path / "saved")

    found = saved(tmp_path / "saved")
    assert_same_training(first, last, found)
    # A checkpoint moves between the runtimes only if its state means the same on both.
    state = np.load(tmp_path / "plain/state.npz")
    accumulators = [name for name in state if "_moment" in name or "_pow_acc" in name]
    assert len(accumulators) == 4 * len(last)
    for name in accumulators:
        assert np.abs(found[name] - state[name]).max() < 1e-4 * np.abs(state[name]).max(), name
