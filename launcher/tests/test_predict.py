"""scull predict and scull run --predict, against Paddle's ordinary executor."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from jobs import Workshop
from scull.errors import UsageError
from scull.manifest.job import Job
from scull.serving import lines

TESTS = Path(__file__).parent
CASES = sorted(path.parent.name for path in TESTS.parents[2].glob("shared/corpus/cases/*/main.pb"))
QUICK_CASES = {"batch_norm"}
SAMPLES = 45


def train(shop, model, locally, **settings):
    """Trains on a few keys and predicts on more, so that some rows were never trained."""
    shop.transpile(model, trainers=1, **settings)
    seen, data = shop.data_with_few_keys(SAMPLES)
    live, saved = shop.folder / "live", shop.folder / "saved"
    fetch = locally("last_per_sample", shop.job)
    predicting = ("--predict", data, "--fetch", fetch, "-o", live)
    shop.run("--data", seen, "--batch-size", 8, "--save", saved, *predicting)
    return SimpleNamespace(job=shop.job, data=data, live=live, saved=saved, fetch=fetch)


def difference(path, expected):
    assert len(path.read_text().splitlines()) == SAMPLES
    found = np.array(path.read_text().split(), float)
    assert found.shape == np.shape(expected) and np.ptp(expected) > 1e-4
    return np.abs(found - expected).max()


@pytest.fixture(scope="module")
def ctr(scull, root, locally, tmp_path_factory):
    shop = Workshop(scull, tmp_path_factory.mktemp("ctr"))
    run = train(shop, root / "testdata/ctr", locally, tables={"id_emb": {"seed": False}})
    run.model = shop.folder / "model"
    run.expected = locally("predict", run.job, run.saved, run.data, run.fetch, run.model)
    return run


def test_a_run_predicts_against_its_own_servers(ctr):
    assert difference(ctr.live, ctr.expected) < 1e-5


def test_a_checkpoint_predicts_data_without_labels(ctr, scull, tmp_path):
    scull(
        *("predict", ctr.job, "--checkpoint", ctr.saved, "--data", ctr.data),
        *("--pipe-command", "cut -d' ' -f3-", "--feeds", "user,item,context,tags,dense"),
        *("--fetch", f"tags,{sigmoid(ctr)}", "-o", tmp_path / "out", "--batch-size", 7),
    )
    tags, scores = zip(*(line.split("\t") for line in (tmp_path / "out").read_text().splitlines()))
    samples = [line.split() for line in ctr.data.read_text().splitlines()]
    assert [each.split() for each in tags] == [s[9 : 9 + int(s[8])] for s in samples]
    assert all(0 < float(value) < 1 for each in scores for value in each.split())
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def sigmoid(ctr):
    return Job.read(ctr.job).roles[0].metrics[0].prediction


def test_a_saved_inference_model_predicts_with_no_job(ctr, scull, tmp_path):
    done = scull("predict", ctr.model, "--data", ctr.data, "-o", tmp_path / "out", "--json")
    assert json.loads(done.stdout)["samples"] == SAMPLES
    assert "loading table id_emb" in done.stderr
    assert difference(tmp_path / "out", ctr.expected) < 1e-5


def test_live_servers_answer_and_no_table_changes(ctr, root, run_paddle, tmp_path):
    command = (root / "scull", "predict", ctr.job, "--data", ctr.data, "--fetch", ctr.fetch)
    done = run_paddle(TESTS / "live_servers.py", ctr.job, ctr.saved, *command, "-o", tmp_path / "o")
    assert difference(tmp_path / "o", ctr.expected) < 1e-5
    tables = json.loads(done.stdout)
    assert tables["before"][0] and tables["after"] == tables["before"]


def test_a_failed_prediction_leaves_the_earlier_file(ctr, scull, tmp_path):
    output, bad = tmp_path / "out", tmp_path / "bad"
    output.write_text("earlier\n")
    bad.write_text(ctr.data.read_text() * 3 + "1 0\n")
    for flags, words in (
        (("--data", bad, "--checkpoint", ctr.saved), f"{bad}:{SAMPLES * 3 + 1}"),
        (("--data", output, "--checkpoint", ctr.saved), "is one of the data files"),
        (("--data", bad, "--checkpoint", ctr.saved, "--feeds", "user"), "--feeds lacks"),
        (("--data", bad), "give --checkpoint or --servers"),
    ):
        done = scull("predict", ctr.job, "--fetch", ctr.fetch, "-o", output, *flags, check=False)
        assert done.returncode and words in done.stderr, done.stderr
        assert output.read_text() == "earlier\n"
        assert sorted(tmp_path.iterdir()) == [bad, output]


class Tensor(list):
    def __init__(self, values, *levels):
        super().__init__(values)
        self.lod = lambda: levels


def test_a_fetch_is_divided_among_the_samples():
    assert lines.texts("x", Tensor([np.float32(0.1), np.float32(2)]), 2) == ["0.100000001", "2"]
    assert lines.texts("x", Tensor([[1], [2], [3], [2**62]]), 2) == ["1 2", f"3 {2**62}"]
    assert lines.texts("x", Tensor([1, 2, 3, 4], [0, 2, 3], [0, 1, 3, 4]), 2) == ["1 2 3", "4"]
    with pytest.raises(UsageError, match="no value for each sample"):
        lines.texts("loss", Tensor([0.5]), 2)


@pytest.mark.parametrize(
    "case",
    [
        name if name in QUICK_CASES else pytest.param(name, marks=pytest.mark.sweep)
        for name in CASES
    ],
)
@pytest.mark.sweep
def test_predictions_against_servers_equal_local_ones(case, shop, shared, locally, scull):
    """Against the live servers of the run, and against new ones that load its checkpoint."""
    model, output = shared(f"corpus/cases/{case}"), shop.folder / "out"
    is_scheduled = json.loads((model / "model.json").read_text()).get("lr_scheduler")
    settings = {"schedule": {"type": "exponential", "gamma": 0.9}} if is_scheduled else {}
    run = train(shop, model, locally, **settings)
    flags = ("--checkpoint", run.saved, "--data", run.data, "--fetch", run.fetch, "-o", output)
    scull("predict", run.job, *flags)
    expected = locally("predict", run.job, run.saved, run.data, run.fetch)
    differences = [difference(path, expected) for path in (run.live, output)]
    print(f"{case}: live {differences[0]:.1e}, from the checkpoint {differences[1]:.1e}")
    assert max(differences) < 1e-5
