"""Metrics, the best checkpoint and early stopping, on Paddle."""

import json
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as reference
from test_metrics import group_auc

from commands import ROOT, run_python
from hosts import JOIN, assert_all_succeed
from jobs import as_matrix, saved_weights
from scull import environment
from scull.manifest.checkpoint import CheckpointManifest
from scull.manifest.runtimes import read_job

pytestmark = pytest.mark.paddle
sweep = pytest.mark.sweep
CTR = ROOT / "testdata/ctr"
TRAINING = ("--data", CTR / "train-0.txt", CTR / "train-1.txt")
SETTINGS = {
    "sync": {"mode": "sync"},
    "async": {},
    "threads": {"threads": 2},
    "half-async": {"mode": "half-async"},
    "geo": {"mode": "geo", "k_steps": 5},
    "pipeline": {"heter": {"auto_place": True, "costs": {"link_gigabytes_per_second": 1000}}},
    "classic-sync": {"runtime": "classic", "mode": "sync"},
    "classic-async": {"runtime": "classic"},
    "classic-geo": {"runtime": "classic", "mode": "geo", "k_steps": 5},
}


@pytest.fixture(scope="module")
def built(paddle_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("metric-models")
    python = environment.paddle_python(environment.DEFAULT_PADDLE)
    run_python(python, Path(__file__).with_name("metric_models.py"), folder)
    return folder


@pytest.fixture
def misleading(tmp_path):
    """Held-out data with every label turned over, on which training does harm."""
    lines = (CTR / "test.txt").read_text().splitlines()[:300]
    path = tmp_path / "misleading"
    path.write_text("".join(f"1 {1 - int(line[2])}{line[3:]}\n" for line in lines))
    return path


def evaluated(shop, checkpoint, data, *flags):
    flags = ("--checkpoint", checkpoint, "--data", data, "--json", *flags)
    (scores,) = json.loads(shop.scull("eval", shop.job, *flags).stdout)["eval"]
    return scores


def task_samples(count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        a, b = rng.randrange(20), rng.randrange(20)
        click, buy = (int(rng.random() < 0.2 + 0.6 * (n % 2)) for n in (a, b))
        labels = [click, buy, a / 10 + rng.randrange(2), (b + rng.randrange(2)) % 3]
        yield [[a, b], *([value] for value in (*labels, rng.randrange(9), rng.randrange(4)))]


def test_found_and_stated_metrics_are_those_of_scikit_learn(shop, built):
    held = list(task_samples(203, 1))
    files = [shop.write("train", task_samples(300, 2)), shop.write("held", held)]
    click, buy, rating, kind, session, price = np.array([each[1:] for each in held])[:, :, 0].T
    saved, output = shop.folder / "saved", shop.folder / "predicted"
    shop.transpile(built / "tasks", mode="sync")
    flags = ("--data", files[0], "--eval", files[1], "--save", saved, "--epochs", 2)
    result = shop.run(*flags, "--predict", files[1], "-o", output)
    fetches = ["clicks.tmp_0", "head0.tmp_1", "head1.tmp_1", "kinds.tmp_0"]
    assert result["predicted"][0]["fetches"] == fetches
    predicted = np.loadtxt(output)
    clicks, ratings, kinds = predicted[:, 0], predicted[:, 2], predicted[:, 3:]
    buys = 1 / (1 + np.exp(-predicted[:, 1]))
    assert result["eval"][0]["metrics"] == pytest.approx(
        {
            "click_auc": reference.roc_auc_score(click, clicks),
            "click_log_loss": reference.log_loss(click, clicks),
            "click_calibration": clicks.mean() / click.mean(),
            "buy_auc": reference.roc_auc_score(buy, buys),
            "buy_log_loss": reference.log_loss(buy, buys),
            "buy_calibration": buys.mean() / buy.mean(),
            "rating_mae": reference.mean_absolute_error(rating, ratings),
            "rating_rmse": reference.root_mean_squared_error(rating, ratings),
            "kind_accuracy": reference.accuracy_score(kind, kinds.argmax(axis=1)),
            "kind_log_loss": -np.log(kinds[np.arange(len(kind)), kind.astype(int)]).mean(),
            "kind_top2_accuracy": reference.top_k_accuracy_score(kind, kinds, k=2),
            "sure": (clicks > 0.5).sum(),
        },
        abs=1e-5,
    )

    stated = {
        "gauc": {"type": "group_auc", "group": "session"},
        "bought": {"type": "log_loss", "label": "buy", "mask": "click", "weight": "price"},
        "crossed": {"type": "auc", "prediction": "head0.tmp_1", "label": "click"},
        "stars": {"type": "mean", "of": "head1.tmp_1", "weight": "price"},
        "ranked": {"type": "auc", "label": "rating"},
    }
    shop.transpile(built / "tasks", metrics=stated, trainers=3)
    scores, ones = evaluated(shop, saved, files[1], "--batch-size", 50), np.ones(len(held))
    assert scores["metrics"] == pytest.approx(
        {
            "click_gauc": group_auc(click, clicks, session, ones),
            "buy_gauc": group_auc(buy, buys, session, ones),
            "bought": reference.log_loss(buy, buys, sample_weight=click * price),
            "crossed": reference.roc_auc_score(click, buys),
            "stars": np.average(ratings, weights=price),
            "ranked": None,
        },
        abs=1e-5,
    )
    assert "neither 0 nor 1" in scores["undefined"]["ranked"]
    assert scores["loss"] == pytest.approx(result["eval"][0]["loss"], abs=1e-5)


@sweep
@pytest.mark.parametrize("runtime", ["tables", "classic"])
def test_a_group_auc_over_the_items_of_lists(shop, built, runtime):
    rng = random.Random(1)
    lists = [rng.sample(range(20), rng.randint(1, 6)) for _ in range(101)]
    samples = [
        [[rng.randrange(30)], items, [int(rng.random() < i / 20) for i in items]] for items in lists
    ]
    data, output = shop.write("data", samples), shop.folder / "predicted"
    shop.transpile(built / "lists", runtime=runtime, metrics={"group_auc": {"group": "user"}})
    result = shop.run("--data", data, "--eval", data, "--predict", data, "-o", output)
    users = np.repeat([each[0][0] for each in samples], list(map(len, lists)))
    seen = np.concatenate([each[2] for each in samples])
    wanted = group_auc(seen, np.array(output.read_text().split(), float), users, np.ones(len(seen)))
    assert result["eval"][0]["metrics"] == {"group_auc": pytest.approx(wanted)}


@pytest.mark.parametrize("mode", SETTINGS)
@pytest.mark.sweep_except("async")
def test_a_run_stops_early_and_ends_with_its_best_weights(shop, misleading, mode):
    shop.transpile(CTR, **SETTINGS[mode])
    saved = shop.folder / "saved"
    flags = ("--eval", misleading, "--eval-every", 10, "--keep-best", "log_loss", "--early-stop", 2)
    result = shop.run(*TRAINING, *flags, "--epochs", 3, "--save", saved, "--save-every", 15)
    *_, best, _, last = evaluations = result["evaluations"]
    values = [each["metrics"]["label_log_loss"] for each in evaluations]
    each_time = 10 if SETTINGS[mode].get("mode") == "sync" else 20
    assert [each["steps"] for each in evaluations[:3]] == [each_time * n for n in (1, 2, 3)]
    assert result["best"] == {
        "metric": "label_log_loss",
        "value": min(values),
        "steps": best["steps"],
    }
    assert (result["stopped_early"], result["eval"]) == (True, [best])
    assert sum(each["samples"] for each in result["epochs"]) == 640 * len(evaluations)
    assert last["loss"] > best["loss"] + 1e-3
    again = evaluated(shop, saved, misleading)
    assert again["metrics"] == pytest.approx(best["metrics"], abs=1e-5)
    assert (again["steps"], CheckpointManifest.read(saved).finished) == (best["steps"], True)
    assert [path.name for path in shop.folder.glob("*s*") if path.is_dir()] == ["saved"]


@sweep
@pytest.mark.parametrize(
    ("model", "settings"),
    [("normalized", SETTINGS["sync"]), *(("ctr", SETTINGS[m]) for m in ("sync", "classic-sync"))],
)
def test_evaluating_on_the_way_leaves_training_as_it_is(shop, built, model, settings):
    shop.transpile(CTR if model == "ctr" else built / model, **settings)
    seen, unseen = shop.data_with_few_keys(200) if model != "ctr" else TRAINING[1:]
    plain, examined = shop.folder / "plain", shop.folder / "examined"
    flags = ("--data", seen, seen, "--steps", 12, "--batch-size", 16)
    shop.run(*flags, "--save", plain)
    result = shop.run(*flags, "--save", examined, "--eval", unseen, "--eval-every", 5)
    assert [each["steps"] for each in result["evaluations"]] == [5, 10, 12]
    found = saved_weights(examined)
    for name, wanted in saved_weights(plain).items():
        if isinstance(wanted, dict):
            assert sorted(wanted) == sorted(found[name])
            wanted, found[name] = ([rows[key] for key in wanted] for rows in (wanted, found[name]))
        np.testing.assert_allclose(as_matrix(found[name]), wanted, atol=1e-6)


@sweep
@pytest.mark.parametrize("mode", ["sync", "classic-sync"])
def test_a_crashed_run_keeps_its_best_and_its_count_of_misses(shop, scull, misleading, mode):
    """Its data fails at the end of the first epoch, which has 25 steps."""
    shop.transpile(CTR, **SETTINGS[mode])
    saved, fault = shop.folder / "saved", shop.folder / "fault"
    pipe = f"""awk '{{print}} END {{exit NR > 300 && system("test ! -e {fault}")}}'"""
    flags = [*TRAINING, "--batch-size", 96, "--epochs", 4, "--pipe-command", pipe]
    flags += ["--eval", misleading, "--eval-every", 8, "--keep-best", "loss", "--early-stop", 4]
    flags += ["--save", saved, "--save-every", 10]
    fault.touch()
    assert "error[pipe-command]" in scull("run", shop.job, *flags, check=False).stderr
    standing = CheckpointManifest.read(saved).standing
    assert (standing.best_steps, standing.misses, standing.steps_since) == (8, 1, 4)

    fault.unlink()
    result = shop.run(*flags, "--load", saved)
    assert [each["steps"] for each in result["evaluations"]] == [24, 32, 40]
    assert (result["stopped_early"], result["eval"][0]["steps"]) == (True, 8)
    assert CheckpointManifest.read(saved).programs[0].steps == 8


@sweep
@pytest.mark.parametrize("mode", ["sync", "classic-sync", "pipeline"])
def test_a_crashed_run_keeps_its_best_without_save_every(shop, scull, mode):
    """Its data fails at the end of the first epoch, and the second attempt is cut short."""
    shop.transpile(CTR, **SETTINGS[mode])
    saved, fault = shop.folder / "saved", shop.folder / "fault"
    pipe = f"""awk '{{print}} END {{exit NR > 1500 && system("test ! -e {fault}")}}'"""
    flags = [*TRAINING, "--batch-size", 96, "--pipe-command", pipe, "--save", saved, "--resume"]
    flags += ["--eval", CTR / "test.txt", "--eval-every", 8, "--keep-best", "loss"]
    fault.touch()
    assert "error[pipe-command]" in scull("run", shop.job, *flags, check=False).stderr
    reached = CheckpointManifest.read(shop.folder / "saved.best").standing
    fault.unlink()
    assert shop.run(*flags, "--steps", 9)["best"]["value"] == reached.best


@sweep
def test_a_crashed_run_keeps_its_best_beside_another_runs_checkpoint(shop, scull):
    shop.transpile(CTR, **SETTINGS["sync"])
    saved, kept, fault = (shop.folder / name for name in ("saved", "saved.best", "fault"))
    shop.run("--synthetic", "--steps", 1, "--save", saved)
    pipe = f"""awk '{{print}} END {{exit NR > 1500 && system("test ! -e {fault}")}}'"""
    flags = [*TRAINING, "--batch-size", 96, "--pipe-command", pipe, "--save", saved]
    flags += ["--eval", CTR / "test.txt", "--eval-every", 8, "--keep-best", "loss"]
    fault.touch()
    assert "error[pipe-command]" in scull("run", shop.job, *flags, check=False).stderr
    reached = CheckpointManifest.read(kept).standing
    fault.unlink()
    assert "and its only one" in scull("run", shop.job, *flags, check=False).stderr
    assert shop.run(*flags, "--load", kept)["best"]["value"] <= reached.best


@sweep
def test_a_run_that_is_stopped_and_resumed_ends_as_an_unbroken_one(shop, misleading):
    shop.transpile(CTR, mode="sync")
    saved, logs = shop.folder / "saved", shop.folder / "logs"
    flags = [*TRAINING, "--epochs", 50, "--eval", misleading, "--eval-every", 20, "--resume"]
    flags += ["--keep-best", "loss", "--early-stop", 12, "--save", saved, "--log-dir", logs]
    command = list(map(str, [ROOT / "scull", "run", shop.job, *flags]))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "held out at step 40" in line)
        first.terminate()
        assert "after saving" in first.communicate(timeout=60)[1]
    assert not CheckpointManifest.read(saved).finished
    result = shop.run(*flags)
    assert (result["best"]["steps"], result["evaluations"][-1]["steps"]) == (20, 260)
    points = map(json.loads, (logs / "curves.jsonl").read_text().splitlines())
    curve = [point["step"] for point in points if point["name"] == "eval/label_auc"]
    assert curve == list(range(20, 261, 20))
    again = shop.run(*flags)
    assert (again["epochs"], again["eval"][0]["steps"]) == ([], 20)


@sweep
def test_the_loaded_weights_compete_and_a_delta_can_be_the_best(shop, misleading):
    shop.transpile(CTR, mode="sync")
    base, delta = shop.folder / "base", shop.folder / "days/delta"
    shop.run(*TRAINING, "--steps", 10, "--save", base, "--save-mode", "base")
    flags = ("--load", base, "--save", delta, "--save-mode", "delta", "--keep-best", "loss")
    result = shop.run(*TRAINING, "--steps", 20, "--eval", misleading, *flags)
    assert [each["steps"] for each in result["evaluations"]] == [10, 30]
    assert result["best"]["steps"] == 10
    assert CheckpointManifest.read(delta).is_sealed
    assert evaluated(shop, delta, misleading)["loss"] == pytest.approx(result["best"]["value"])


@sweep
def test_a_checkpoint_in_the_place_of_the_best_is_not_replaced(shop, scull):
    shop.transpile(CTR)
    shop.run(*TRAINING, "--steps", 1, "--save", shop.folder / "saved.best")
    flags = ("--eval", CTR / "test.txt", "--keep-best", "auc", "--save", shop.folder / "saved")
    assert "error[output-exists]" in scull("run", shop.job, *TRAINING, *flags, check=False).stderr


@sweep
@pytest.mark.parametrize("mode", ["sync", "classic-async"])
def test_a_cluster_stops_early_and_keeps_its_best(shop, network, misleading, mode):
    shop.transpile(CTR, servers=1, **SETTINGS[mode])
    saved = shop.folder / "saved"
    flags = ("--eval", misleading, "--eval-every", 10, "--keep-best", "loss", "--early-stop", 2)
    hosts = network.play_all([0], [1, 2], JOIN, shop.job, *TRAINING, *flags, "--save", saved)
    assert_all_succeed(hosts)
    assert "stopped early, after 2 evaluations without a gain" in hosts[1].log
    assert f"the best loss was {evaluated(shop, saved, misleading)['loss']:.4f}" in hosts[1].log


@sweep
@pytest.mark.parametrize("job", ["tables", "heter", "classic"])
def test_a_job_of_the_first_release_gets_metrics_named_after_its_label(scull, job):
    flags = (*TRAINING, "--steps", 20, "--eval", CTR / "test.txt", "--eval-every", 10, "--json")
    result = json.loads(scull("run", ROOT / "testdata/released" / job, *flags).stdout)
    (scores,) = result["eval"]
    assert list(scores["metrics"]) == ["label_auc", "label_log_loss", "label_calibration"]
    assert scores["metrics"]["label_log_loss"] == pytest.approx(scores["loss"], abs=1e-3)
    assert list(scores["auc"].values()) == [scores["metrics"]["label_auc"]]


def test_a_stored_regression_is_mended_to_its_errors(scull, tmp_path):
    scull("mend", ROOT / "testdata/released/sync", "-o", tmp_path / "job")
    (role,) = read_job(tmp_path / "job").roles
    assert [metric.name for metric in role.metrics] == ["label_mae", "label_rmse"]


def test_a_wrong_fetch_lists_the_predictions(shop, scull, built):
    done = scull("infer", built / "tasks", "--fetch", "klick", "-o", shop.folder / "p", check=False)
    assert done.returncode == 2
    assert "predictions: clicks.tmp_0, head0.tmp_1, head1.tmp_1, kinds.tmp_0" in done.stderr


_LAYER = """
import json, sys, scull, paddle
from paddle.nn import functional as F
from paddle.static import InputSpec

class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.emb, self.out = paddle.nn.Embedding(20, 4, sparse=True), paddle.nn.Linear(8, 5)

    def forward(self, ids):
        out = self.out(self.emb(ids).flatten(1))
        return out[:, :1], out[:, 1:2], out[:, 2:]

def loss(clicks, ratings, kinds, click, rating, kind, session):
    first = F.binary_cross_entropy_with_logits(clicks, click)
    return first + F.l1_loss(ratings, rating) + F.cross_entropy(kinds, kind)

types = {"click": "float32", "rating": "float32", "kind": "int64", "session": "int64"}
data, saved = sys.argv[1:]
net, found = Net(), []
for metrics in (None, {"group_auc": {"group": "session"}}):
    job = scull.from_layer(
        net, loss=loss, optimizer=paddle.optimizer.Adam(0.05, parameters=net.parameters()),
        inputs=InputSpec([None, 2], "int64", "ids"), mode="sync", metrics=metrics,
        labels=[InputSpec([None, 1], dtype, name) for name, dtype in types.items()],
    )
    if not metrics:
        found.append(job.run(data, eval=data, epochs=3, keep_best="mae", early_stop=2, save=saved))
    found.append(job.evaluate(saved, data))
with job.role(load=saved) as role:
    found.append(role.evaluate(data).metrics)
print(json.dumps(found))
"""


@sweep
@pytest.mark.parametrize("run", ["run_paddle", "run_newest"])
def test_a_layer_has_its_metrics_from_python(shop, request, run):
    data = shop.write("data", ([s[0], s[1], s[3], s[4], s[5]] for s in task_samples(200, 1)))
    script = shop.folder / "layer.py"
    script.write_text(_LAYER)
    done = request.getfixturevalue(run)(script, data, shop.folder / "saved")
    trained, again, grouped, from_loop = json.loads(done.stdout)
    metrics = trained["eval"][0]["metrics"]
    assert " ".join(metrics) == (
        "click_auc click_log_loss click_calibration rating_mae rating_rmse"
        " kind_accuracy kind_log_loss"
    )
    parts = metrics["click_log_loss"] + metrics["rating_mae"] + metrics["kind_log_loss"]
    assert parts == pytest.approx(trained["eval"][0]["loss"], abs=1e-5)
    assert again["eval"][0]["metrics"] == pytest.approx(metrics)
    assert grouped["eval"][0]["metrics"] == pytest.approx(from_loop)
    assert from_loop["group_auc"] > 0.7
