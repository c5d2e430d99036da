"""What the first release stored still trains and predicts."""

import json

import numpy as np
import pytest

from commands import ROOT

RELEASED = ROOT / "testdata/released"
CTR = ("--data", *sorted((ROOT / "testdata/ctr").glob("train-*")), "--steps", 20)
DAYS = ("--data", RELEASED / "monday.txt", RELEASED / "tuesday.txt", "--batch-size", 4)

pytestmark = pytest.mark.paddle


@pytest.mark.parametrize(
    ("job", "data"),
    [
        ("tables", CTR),
        ("heter", CTR),
        ("classic", CTR),
        ("geo", DAYS),
        ("classic-geo", DAYS),
        ("counts", ("--synthetic", "--steps", 20)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_job_trains(scull, job, data):
    result = json.loads(scull("run", RELEASED / job, *data, "--compare", "--json").stdout)
    assert result["compare"]
    assert [row for row in result["compare"] if not 1e-5 < row["change"] < np.inf] == []


def test_a_sync_job_equals_local_training(scull):
    result = json.loads(scull("run", RELEASED / "sync", *DAYS, "--compare", "--json").stdout)
    assert max(row["difference"] for row in result["compare"]) < 1e-5
    assert min(row["change"] for row in result["compare"]) > 1e-3


@pytest.mark.parametrize(
    ("job", "kind"), [("rules", "full"), ("rules", "delta"), ("classic-geo", "classic")]
)
def test_a_checkpoint_predicts_what_its_run_did(scull, tmp_path, job, kind):
    checkpoint, output = RELEASED / "checkpoints" / kind, tmp_path / "scores"
    flags = ("--checkpoint", checkpoint, "--data", RELEASED / "monday.txt")
    scull("predict", RELEASED / job, *flags, "--fetch", "fc_0.tmp_2", "-o", output)
    expected = np.loadtxt(checkpoint.with_suffix(".txt"))
    np.testing.assert_allclose(np.loadtxt(output), expected, atol=1e-5)


def test_training_on_from_the_base_arrives_at_the_delta(scull, tmp_path):
    """The optimizers' state in the rows has to be loaded too."""
    # That release gave the second trainer no share of the one file.
    (empty := tmp_path / "empty").touch()
    flags = ("--data", RELEASED / "tuesday.txt", empty, "--load", RELEASED / "checkpoints/base")
    asked = ("--predict", RELEASED / "monday.txt", "--fetch", "fc_0.tmp_2")
    scull("run", RELEASED / "rules", *flags, "--batch-size", 4, *asked, "-o", tmp_path / "scores")
    expected = np.loadtxt(RELEASED / "checkpoints/delta.txt")
    np.testing.assert_allclose(np.loadtxt(tmp_path / "scores"), expected, atol=1e-5)
