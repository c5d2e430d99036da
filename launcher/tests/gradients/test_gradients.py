"""The gradients, optimizers and layers that Scull makes in Java, against Paddle's own."""

import json
from pathlib import Path

import numpy as np
import pytest

from commands import ROOT, run_python
from jobs import EXACT, as_matrix, saved_weights
from manual import Reader
from scull import environment

HERE = Path(__file__).parent
ROUNDING = 1e-5
OTHER_PADDLE = pytest.param("3.0.0", marks=pytest.mark.sweep)

# The cases with an op that has no rule, by that op.
WITHOUT_RULE = """
    add_position_encoding affine_channel bicubic_interp_v2 channel_shuffle conv3d_transpose
    depthwise_conv2d_transpose digamma elementwise_heaviside fake_quantize_dequantize_abs_max fold
    fused_embedding_seq_pool grid_sampler i0 i0e i1 i1e lgamma linear_chain_crf linear_interp_v2 lrn
    max_pool3d_with_index mode modified_huber_loss pixel_unshuffle polygamma pool3d renorm reverse
    row_conv sequence_reverse soft_relu tensor_array_to_tensor trilinear_interp_v2 unfold while
"""


@pytest.fixture
def measure(scull, paddle_python, tmp_path):
    def call(script, version, *arguments):
        python = environment.paddle_python(version)
        run_python(python, HERE / f"measure_{script}.py", tmp_path, *arguments, timeout=1500)
        return json.loads((tmp_path / "measured.json").read_text())

    return call


def faults(cases):
    """Those whose values or verdicts are not Paddle's."""
    print(len(cases), "cases, within", max(case.get("difference", 0) for case in cases.values()))
    return {
        name: case
        for name, case in cases.items()
        if not case.get("difference", 1) <= ROUNDING or len(set(case["verdicts"])) > 1
    }


def compared(measured):
    """The cases that Paddle can run, and that Scull has the rules for."""
    cases = {name: case for name, case in measured["cases"].items() if "beyond_paddle" not in case}
    refused = {name: case["refused"] for name, case in cases.items() if "refused" in case}
    named = {why.split("gradient of ")[-1].split()[0] for why in refused.values()}
    assert named <= set(WITHOUT_RULE.split())
    return {name: case for name, case in cases.items() if name not in refused}


@pytest.mark.sweep
def test_every_rule_gives_paddles_gradient(measure):
    measured = measure("rules", "2.6.2")
    cases = compared(measured)
    assert faults(cases) == {}
    print(len(measured["known"]), "op types")
    assert (
        set(measured["known"]) - {kind for case in cases.values() for kind in case["types"]}
        == set()
    )


def test_shared_frozen_and_sparse_weights_get_paddles_gradient(measure):
    cases = compared(measure("rules", "2.6.2", "--own"))
    assert len(cases) > 30
    assert faults(cases) == {}


@pytest.mark.sweep
@pytest.mark.parametrize("how", ["3.0.0", "2.6.2 --verdicts"])
def test_the_rules_hold_on_paddle_3_and_lead_to_paddles_verdicts(measure, how):
    cases = compared(measure("rules", *how.split()))
    assert len(cases) > 250
    assert faults(cases) == {}


def test_optimizers_train_as_paddles_do(measure):
    assert faults(measure("optimizers", "2.6.2")) == {}


@pytest.mark.sweep
def test_optimizers_do_so_on_paddle_3_and_lead_to_paddles_verdicts(measure):
    cases = measure("optimizers", "3.0.0", "--verdicts")
    assert faults(cases) == {}
    assert "emb EXACT Home[kind=SPARSE_TABLE" in cases["lazy_global_norm"]["verdicts"][1]


@pytest.mark.parametrize("version", ["2.6.2", OTHER_PADDLE])
def test_javas_layers_compute_what_paddles_do(measure, version):
    measured = measure("layers", version)["layers"]
    assert measured["misdeclared"] == []
    assert measured["losses"][1] == pytest.approx(measured["losses"][0], rel=EXACT)
    assert measured["difference"] < EXACT
    assert measured["weights"] == 25


@pytest.mark.sweep
def test_corpus_models_get_their_own_gradients_again(measure, shared):
    """DerivedCorpusTest has all 34, as expressions.

    On synthetic data four cannot run even as they are, and the gradients of fm and ffm are zero.
    deepfefm's would take more than 16 GB.
    """
    unfed = {"INDEX.tsv", "match_pyramid", "movie_rank", "movie_recall", "multiview_simnet"}
    unfed |= {"fm", "ffm", "deepfefm"}
    models = sorted(path for path in shared("corpus/models").iterdir() if path.name not in unfed)
    cases = measure("corpus", "2.6.2", *models)
    assert len(cases) == 27
    assert faults(cases) == {}


def test_the_manuals_deepfm_learns(scull, paddle_python, tmp_path):
    reader = Reader(tmp_path, paddle_python)
    reader.follow(ROOT / "docs/layers.md")
    clicks = np.loadtxt(tmp_path / "out/clicks.txt")
    lines = (ROOT / "testdata/ctr/test.txt").read_text().splitlines()
    labels = np.array([line.split()[1] == "1" for line in lines])
    area = (clicks[labels][:, None] > clicks[~labels]).mean()
    print(f"held-out AUC {area:.3f}")
    assert area > 0.85


@pytest.mark.parametrize(
    "optimizer",
    [
        {"type": "sgd", "learning_rate": {"type": "formula", "rate": "0.1 * 0.9 ** step"}},
        pytest.param(
            {"type": "adamw", "learning_rate": 0.01, "epsilon": 1e-4}, marks=pytest.mark.sweep
        ),
    ],
    ids=["sgd", "adamw"],
)
def test_a_saved_layer_trains_as_it_does_eagerly(shop, run_paddle, optimizer):
    run_paddle(HERE / "saved_layer.py", shop.folder, optimizer["type"])
    summary = shop.transpile(shop.folder / "net", mode="sync", strict=True, optimizer=optimizer)
    assert "frozen-layers" in {each["code"] for each in summary["diagnostics"]}
    saved = shop.folder / "saved"
    shop.run("--data", *sorted(shop.folder.glob("part-*")), "--batch-size", 4, "--save", saved)
    weights = saved_weights(saved)
    assert isinstance(weights["table"], dict)
    with np.load(shop.folder / "eager.npz") as eager:
        assert set(weights) <= set(eager)
        apart = {name: abs(as_matrix(value) - eager[name]).max() for name, value in weights.items()}
    assert {name: gap for name, gap in apart.items() if not gap < EXACT} == {}
