"""The passes that batch and fuse ops change no result, on either Paddle."""

import json
from pathlib import Path

import pytest

from commands import run_python
from jobs import assert_exact
from scull import environment

PASSES = "reuse-results,batch-ops,scatter-gradients,fuse-fc,merge-adam,share-reshapes"
MODES = ["async", "sync", "geo", "half-async"]
HERE = Path(__file__).parent

pytestmark = pytest.mark.paddle


SEEDS = pytest.mark.parametrize(
    "seeds", [range(4), pytest.param(range(4, 44), marks=pytest.mark.sweep)], ids=["few", "many"]
)


def trained_alike(shop, script, seeds):
    """For each Paddle, what like_runs.py says of the script's models, before and after."""
    builder = environment.paddle_python(environment.DEFAULT_PADDLE)
    run_python(builder, HERE / script, shop.folder, seeds.start, seeds.stop, timeout=600)
    pairs = []
    for seed in seeds:
        model, rewritten = shop.folder / str(seed), shop.folder / f"{seed}.pb"
        shop.scull("opt", model, "--passes", PASSES, "-o", rewritten)
        pairs += [model, rewritten]
        # A pass whose result the checker cannot prove would be turned off.
        shop.transpile(model, mode=MODES[seed % len(MODES)])
        listed = json.loads((shop.job / "job.json").read_text())["roles"][0]["passes"]
        assert all(each["on"] for each in listed), seed
    for version in ["2.6.2", "3.0.0"]:
        python = environment.paddle_python(version)
        runs = json.loads(run_python(python, HERE / "like_runs.py", *pairs, timeout=600).stdout)
        for seed, run in zip(seeds, runs, strict=True):
            assert run["difference"] < 2e-5 < 0.005 < run["change"], (version, seed)
        yield runs


@SEEDS
def test_random_programs_train_alike_before_and_after(seeds, shop):
    for runs in trained_alike(shop, "like_models.py", seeds):
        before, after = (sum(run["ops"][side] for run in runs) for side in (0, 1))
        assert after < 0.7 * before
        written = {kind for run in runs for kind in run["types"]}
        assert {"unbind", "scatter_nd_add", "fc", "merged_adam", "share_data"} <= written


@SEEDS
def test_random_dense_tables_train_alike_before_and_after(seeds, shop):
    for runs in trained_alike(shop, "dense_table_models.py", seeds):
        assert 2 * sum("where" in run["types"] for run in runs) >= len(runs)


@pytest.mark.parametrize("mode", ["sync", pytest.param("async", marks=pytest.mark.sweep)])
def test_a_batched_job_trains_as_its_model_does(mode, shop, root):
    # Only sync mode moves the remote rows that a batch lacks.
    alone = {"trainers": 1, "tables": {"embedding_0.w_0": {"placement": "trainer"}}}
    shop.transpile(
        root / "testdata/pairs", mode=mode, **(alone if mode == "async" else {"trainers": 2})
    )
    explained = json.loads(shop.scull("explain", shop.job, "--json").stdout)
    (batching,) = (each for each in explained["passes"] if each["name"] == "batch-ops")
    assert batching["ops_after"] < batching["ops_before"] - 200
    assert_exact(shop.run("--synthetic", "--steps", 12, "--compare"))
