"""Pipelines train on Paddle's real HeterPipelineTrainer."""

import json
import os
import uuid
from pathlib import Path

import pytest

pytestmark = pytest.mark.paddle


@pytest.fixture(scope="module")
def data(root):
    folder = root / "testdata/ctr"
    return ["--data", *sorted(folder.glob("train-*")), "--eval", folder / "test.txt"]


@pytest.fixture
def train(scull, models, data, tmp_path):
    def run(model, config, *options, check=True):
        job = tmp_path / "job"
        (tmp_path / "job.yaml").write_text(config)
        scull("transpile", models / model, "-o", job, "--config", tmp_path / "job.yaml")
        mark = uuid.uuid4().hex
        done = scull("run", job, *data, *options, "--json", env={"TEST_MARK": mark}, check=check)
        assert marked_processes(mark) == []
        return (json.loads(done.stdout) if check else done.returncode), done.stderr

    return run


@pytest.fixture(scope="module")
def local_loss(scull, run_paddle, models, data, root, tmp_path_factory):
    """Held-out loss after two epochs of the unsplit program, on Paddle's executor alone."""
    job = tmp_path_factory.mktemp("local") / "job"
    scull("transpile", models / "two", "-o", job)
    done = run_paddle(root / "testdata/train_locally.py", job, *data, "--epochs", 2)
    return json.loads(done.stdout)["loss"]


def marked_processes(mark):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if mark.encode() in Path("/proc", pid, "environ").read_bytes():
                found.append(pid)
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("model", "config"),
    [
        ("two", "heter: true"),
        ("three", "heter: {microbatches: 3}"),
        ("three", "heter: {microbatches: 2, replicas: [2, 2, 1]}"),
    ],
    ids=["two-stages", "three-stages", "replicated"],
)
@pytest.mark.sweep_except("two-stages")
def test_a_pipeline_learns_as_well_as_one_machine(train, local_loss, model, config):
    result, progress = train(model, config, "--epochs", 2, "--compare")
    print(result["eval"], local_loss)
    assert [epoch["samples"] for epoch in result["epochs"]] == [4800, 4800]
    assert result["epochs"][1]["loss"] < result["epochs"][0]["loss"]
    assert result["eval"][0]["loss"] < local_loss + 0.04 < 0.5
    moved = {row["parameter"] for row in result["compare"] if row["change"] > 0.005}
    assert moved == {"id_emb", "tag_emb", "hidden.w", "hidden.b", "output.w", "output.b"}
    assert "notice[no-device]: stage 1 is for gpu" in progress


def test_one_step_equals_a_local_one_and_a_checkpoint_resumes(train, tmp_path):
    first, _ = train("three", "heter: true", "--steps", 20, "--save", tmp_path / "saved")
    # Dense Adam's step depends on its moments, so they must have come back from the stages.
    second, _ = train(
        "three", "heter: true", "--steps", 1, "--load", tmp_path / "saved", "--compare"
    )
    assert second["eval"][0]["loss"] == pytest.approx(first["eval"][0]["loss"], abs=0.02)
    dense = [row for row in second["compare"] if not row["parameter"].endswith("emb")]
    assert len(dense) == 4
    for row in dense:
        assert row["difference"] < 1e-6 < row["change"]
        # From zero moments, Adam's first step is the whole rate.
        assert row["change"] != pytest.approx(0.01, rel=1e-3)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "model", ["scheduled", "towers", "normalized", "branching", "looping", "clipped"]
)
def test_awkward_models_train_on_threads(train, model):
    result, _ = train(
        model, "threads: 2\nheter: {microbatches: 10}", "--epochs", 2, "--batch-size", 64
    )
    print(result["epochs"], result["eval"])
    assert result["epochs"][-1]["loss"] < result["epochs"][0]["loss"]


@pytest.mark.sweep
def test_a_malformed_line_ends_every_process(train, root, tmp_path):
    good = (root / "testdata/ctr/test.txt").read_text()
    (tmp_path / "bad.txt").write_text(good + "1 0 1 nonsense\n")
    code, said = train("three", "heter: true", "--data", tmp_path / "bad.txt", check=False)
    assert code != 0
    assert "bad.txt:1501" in said
