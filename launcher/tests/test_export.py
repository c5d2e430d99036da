"""Exported models, under stock Paddle, against what the live job predicts."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from classic_jobs import old_python

from jobs import EXACT, saved_weights

TESTS = Path(__file__).parent
CLICK = "sigmoid_0.tmp_0"
ERROR = "square_0.tmp_0"
LOCAL, FEEDS, LEGACY = (), ("--lookups", "feeds"), ("--legacy",)


def train(shop, seen, unseen, fetch):
    saved, live = shop.folder / "saved", shop.folder / "live"
    predicting = ("--predict", unseen, "--fetch", fetch, "-o", live)
    shop.run("--data", *seen, "--batch-size", 16, "--steps", 20, "--save", saved, *predicting)
    expected = np.array(live.read_text().split(), float)
    assert np.ptp(expected) > 100 * EXACT
    return SimpleNamespace(saved=saved, data=unseen, fetch=fetch, expected=expected)


def train_on_clicks(shop, root):
    folder = root / "testdata/ctr"
    return train(shop, sorted(folder.glob("train-*")), folder / "test.txt", CLICK)


def train_on_few_keys(shop):
    seen, unseen = shop.data_with_few_keys(64)
    return train(shop, [seen], unseen, ERROR)


def assert_exports_equal_the_job(shop, locally, run, *forms):
    for flags in forms:
        prefix = shop.folder / "model"
        common = ("--checkpoint", run.saved, "--fetch", run.fetch, "-o", prefix)
        shop.scull("export", shop.job, *common, *flags)
        manifest = prefix / "export.json" if flags == LEGACY else f"{prefix}.export.json"
        found = np.array(locally("predict_exported", shop.job, run.data, manifest))
        assert found.shape == run.expected.shape
        difference = np.abs(found - run.expected).max()
        print(f"{shop.folder.name} {' '.join(flags)}: differs by {difference:.1e}")
        assert difference <= EXACT


@pytest.mark.parametrize(
    ("settings", "forms"),
    [
        ({"mode": "async"}, [LOCAL, FEEDS, LEGACY]),
        ({"mode": "sync"}, [LOCAL]),
        ({"mode": "geo"}, [LOCAL, FEEDS]),
        ({"mode": "sync", "runtime": "classic", "classic": {"min_block_size": 8}}, [LOCAL]),
    ],
    ids=["async", "sync", "geo", "classic"],
)
@pytest.mark.sweep_except("async", "classic")
def test_an_export_predicts_as_the_live_job(shop, locally, root, settings, forms):
    if "classic" in settings:
        old_python()
    shop.transpile(root / "testdata/ctr", **settings)
    assert_exports_equal_the_job(shop, locally, train_on_clicks(shop, root), *forms)


def test_a_batched_export_predicts_as_the_model_was_written(shop, locally, root):
    plain = {"reuse-results": False, "batch-ops": False}
    shop.transpile(root / "testdata/pairs", trainers=1, passes=plain)
    seen, unseen = shop.data_with_few_keys(64)
    run = train(shop, [seen], unseen, CLICK)
    for passes, is_batched in [(plain, False), ({}, True)]:
        shop.transpile(root / "testdata/pairs", trainers=1, passes=passes)
        assert_exports_equal_the_job(shop, locally, run, *([FEEDS] * is_batched), LOCAL)
        assert (b"unbind" in (shop.folder / "model.pdmodel").read_bytes()) == is_batched


def test_a_pipelines_export_predicts_as_the_live_job(shop, locally, root, run_paddle):
    build = "save_model(sys.argv[1], lambda: staged('cpu', 'gpu', 'gpu'))"
    imports = "import sys; from models import staged; from saving import save_model"
    run_paddle("-c", f"{imports}; {build}", shop.folder / "two", cwd=TESTS / "heter")
    shop.transpile(shop.folder / "two", trainers=1, heter=True)
    assert (shop.job / "stage-1/main.pb").exists()
    assert_exports_equal_the_job(shop, locally, train_on_clicks(shop, root), LOCAL)


def test_untrained_rows_and_computed_keys(shop, locally, models):
    """Its ids have every rank, paddings and sequences, and some come from another lookup."""
    shop.transpile(models / "awkward_ids", trainers=1)
    run = train_on_few_keys(shop)
    assert 0 < len(saved_weights(run.saved)["keys"]) < 20
    assert_exports_equal_the_job(shop, locally, run, LOCAL, FEEDS)
    assert json.loads((shop.folder / "model.export.json").read_text())["key_models"]


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["shows_and_clicks", "admission", "adaptive_tables", "normalised"])
def test_every_row_layout_exports(shop, locally, models, name):
    shop.transpile(models / name, trainers=1)
    assert_exports_equal_the_job(shop, locally, train_on_few_keys(shop), LOCAL, FEEDS)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "case",
    ["batch_norm", "lookup_in_cond", "lookup_in_while", "lookup_and_matmul", "table_width_1"],
)
def test_corpus_cases_export(shop, locally, shared, case):
    shop.transpile(shared(f"corpus/cases/{case}"), trainers=1)
    assert_exports_equal_the_job(shop, locally, train_on_few_keys(shop), LOCAL, FEEDS)


def test_jit_load_takes_inputs_and_gives_outputs_in_the_exports_order(shop, locally, models):
    shop.transpile(models / "plain", trainers=1, mode="sync")
    saved, prefix = shop.folder / "saved", shop.folder / "model"
    shop.run("--synthetic", "--steps", 1, "--save", saved)
    fetches = ("--fetch", ERROR, "--fetch", "fc_1.tmp_2")
    shop.scull("export", shop.job, "--checkpoint", saved, *fetches, "-o", prefix)
    (error,), (score,) = locally("call_as_layer", prefix, [[3, 4]], [[9.0]])
    assert abs(score) < 1 and error == pytest.approx((score - 9) ** 2)
