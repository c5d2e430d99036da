"""Jobs on Paddle 1.8.5 against the same model under Paddle's plain executor."""

import json

import numpy as np
import pytest
from classic_jobs import (
    BATCH,
    SLICED,
    STEPS,
    assert_same_training,
    make_model,
    old_python,
    saved,
    train,
    train_plainly,
    transpile,
    write_data,
)

from commands import ROOT, run, run_python

CTR = ROOT / "testdata/ctr"
RULES = (
    "sgd adam adagrad adamax momentum lars_momentum rmsprop decayed_adagrad ftrl"
    " piecewise l2 clip value_clip lazy_adam"
)


@pytest.fixture(scope="module")
def every_rule(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models"), "every_rule")


def assert_equals_local(scull, model, folder, sizes, mode):
    """No weights are loaded, so this also holds only if the seeded initial values are equal."""
    files = [write_data(folder / f"{seed}.txt", size, seed) for seed, size in enumerate(sizes)]
    job = transpile(scull, model, folder / "job", "--mode", mode, "--trainers", len(files))
    train(scull, job, files, "--save", folder / "saved")
    first, last = train_plainly(old_python(), model, job, files, folder / "plain")
    assert_same_training(first, last, saved(folder / "saved"))


@pytest.mark.parametrize(
    ("mode", "sizes"),
    [("sync", [BATCH * STEPS]), ("sync", [BATCH * STEPS, BATCH * 9 + 1]), ("async", [36])],
    ids=["one-trainer", "two-trainers-of-which-one-runs-out", "async-alone"],
)
@pytest.mark.sweep_except("two-trainers-of-which-one-runs-out")
def test_every_rule_equals_local_training(scull, every_rule, tmp_path, mode, sizes):
    assert_equals_local(scull, every_rule, tmp_path, sizes, mode)


@pytest.mark.sweep
@pytest.mark.parametrize("rule", RULES.split())
@pytest.mark.parametrize("trainers", [1, 2])
def test_each_rule_alone_equals_local_training(scull, tmp_path, rule, trainers):
    model = make_model(tmp_path, rule)
    assert_equals_local(scull, model, tmp_path, [BATCH * STEPS] * trainers, "sync")


@pytest.mark.sweep
def test_a_resumed_run_equals_one_that_never_stopped(scull, every_rule, tmp_path):
    whole = write_data(tmp_path / "whole.txt", BATCH * STEPS, 0)
    lines = whole.read_text().splitlines(keepends=True)
    rest = tmp_path / "rest.txt"
    rest.write_text("".join(lines[BATCH * 5 :]))
    schedule = SLICED + "schedules: {learning_rate_0: {type: exponential, gamma: 0.8}}\n"
    two, three = (
        transpile(
            scull, every_rule, tmp_path / f"job{n}", "--mode=sync", "--servers", n, config=schedule
        )
        for n in (2, 3)
    )
    train(scull, two, [whole], "--save", tmp_path / "whole")
    train(scull, two, [whole], "--steps", 5, "--save", tmp_path / "part")
    expected = saved(tmp_path / "whole")
    assert any("moment" in name for name in expected)
    for job in (two, three):
        train(scull, job, [rest], "--load", tmp_path / "part", "--save", tmp_path / "resumed")
        assert_same_training(saved(tmp_path / "part"), expected, saved(tmp_path / "resumed"))


@pytest.mark.sweep
def test_a_schedule_of_job_yaml_equals_the_same_one_built_of_ops(scull, tmp_path):
    files = [write_data(tmp_path / "data.txt", BATCH * STEPS, 0)]
    models = tmp_path / "models"
    run_python(old_python(), ROOT / "testdata/make_classic_models.py", models, "sgd", "piecewise")
    config = SLICED + "schedule: {type: piecewise, boundaries: [3, 8], values: [0.2, 0.1, 0.02]}\n"
    job = transpile(scull, models / "sgd", tmp_path / "job", config=config)
    train(scull, job, files, "--save", tmp_path / "saved")
    other = transpile(scull, models / "piecewise", tmp_path / "other")
    first, last = train_plainly(old_python(), models / "piecewise", other, files, tmp_path / "p")
    found = saved(tmp_path / "saved")
    assert_same_training(first, last, {k.replace("sgd", "piecewise"): v for k, v in found.items()})


@pytest.mark.parametrize(
    "config",
    [
        "mode: async",
        "mode: half-async\nmax_lead: 1",
        "mode: geo\nk_steps: 5",
        "communicator: {max_merge_var_num: 2, send_queue_size: 4}",
    ],
    ids=["async", "half-async", "geo", "communicator"],
)
@pytest.mark.sweep_except("async", "geo")
def test_two_trainers_learn_without_barriers(scull, tmp_path, config):
    old_python()
    job = transpile(scull, CTR, tmp_path / "job", "--trainers", 2, config=SLICED + config)
    data = ["--data", *CTR.glob("train-*"), "--eval", CTR / "test.txt"]
    results = json.loads(scull("run", job, *data, "--epochs", 2, "--json").stdout)
    (score,) = results["eval"][0]["auc"].values()
    print(f"AUC {score:.3f}")
    assert score > 0.85
    assert all(epoch.get("largest_lead", 0) <= 1 for epoch in results["epochs"])


@pytest.mark.sweep
def test_the_communicator_loses_no_gradient(scull, tmp_path):
    """Stale weights matter little at a tiny rate, so the changes add up to those of local steps."""
    config = SLICED + (
        "communicator: {max_merge_var_num: 1, send_queue_size: 50}\n"
        "schedule: {type: exponential, learning_rate: 0.0001, gamma: 1}\n"
    )
    job = transpile(scull, make_model(tmp_path, "sgd"), tmp_path / "job", config=config)
    results = train(scull, job, [write_data(tmp_path / "data.txt", BATCH * STEPS, 0)], "--compare")
    for row in results["compare"]:
        assert row["difference"] < 0.02 * row["change"], row


def test_each_lowering_trains_as_on_the_newer_paddle(scull, paddle_python, tmp_path):
    model = tmp_path / "model"
    run_python(paddle_python, ROOT / "testdata/make_newer_model.py", model)
    files = [write_data(tmp_path / f"{seed}.txt", BATCH * STEPS, seed) for seed in range(2)]
    job = transpile(scull, model, tmp_path / "job", "--mode", "sync", "--trainers", 2)
    first, last = train_plainly(paddle_python, model, job, files, tmp_path / "plain")
    options = ["--load", tmp_path / "plain", "--save", tmp_path / "saved", "--compare"]
    results = train(scull, job, files, *options, env={"SCULL_PYTHON": str(old_python())})
    assert_same_training(first, last, saved(tmp_path / "saved"))
    assert {row["parameter"] for row in results["compare"]} == set(last)
    assert all(row["difference"] < 1e-5 < row["change"] for row in results["compare"])


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["deepfm", "dnn", "wide_deep"])
def test_corpus_models_train_as_on_the_newer_paddle(scull, paddle_python, shared, tmp_path, name):
    model = shared(f"corpus/models/{name}")
    job = transpile(scull, model, tmp_path / "job", "--mode=sync", "--strict", config="")
    rng = np.random.default_rng(0)
    data = tmp_path / "data.txt"
    with data.open("w") as file:
        for _ in range(BATCH):
            for feed in json.loads((job / "job.json").read_text())["feeds"]:
                count = feed["shape"][1]
                draw = rng.integers(0, feed["limit"] or 2, count)
                print(
                    count,
                    *draw if "int" in feed["dtype"] else rng.random(count),
                    end=" ",
                    file=file,
                )
            print(file=file)
    first, last = train_plainly(paddle_python, model, job, [data], tmp_path / "plain")
    train(scull, job, [data], "--load", tmp_path / "plain", "--save", tmp_path / "saved")
    assert_same_training(first, last, saved(tmp_path / "saved"))


def test_a_round_trip_built_in_java_returns_the_right_values(scull, tmp_path):
    jar, source = ROOT / "cli/target/scull.jar", ROOT / "testdata/RoundTrip.java"
    run("java", "-cp", jar, source, tmp_path)
    output = run_python(old_python(), ROOT / "testdata/run_round_trip.py", tmp_path)
    assert json.loads(output.stdout) == {"y": [[23.0, 23.0]], "w": [[pytest.approx(0.77)] * 2]}


def test_the_list_of_ops_is_that_of_paddle():
    listed = ROOT / "passes/src/main/resources/scull/passes/classic/lower/ops.txt"
    made = run_python(old_python(), ROOT / "testdata/make_classic_ops.py")
    assert made.stdout == listed.read_text()
