"""A model from one Paddle, on the other: it trains as written, or is refused before launch."""

import json
from pathlib import Path

import numpy as np
import pytest

from commands import run_python
from jobs import saved_weights
from scull import environment

sweep = pytest.mark.sweep
VERSIONS = ["2.6.2", "3.0.0"]
# The first two are respelled, and transpile refuses the others.
HANDLED = {"assign_value", "truncated_gaussian_random", "p_recv", "p_send_array"}
# They choose a kernel or a stream, come with amsgrad, or repeat what a shape says.
IMMATERIAL = ("mkldnn", "use_cudnn", "use_calc_stream", "RUNTIME_SHAPE", "2Max", "input_size")


def on(version):
    return {"env": {"SCULL_PYTHON": str(environment.paddle_python(version))}}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folders = {version: tmp_path_factory.mktemp(version) for version in VERSIONS}
    for version, folder in folders.items():
        script = Path(__file__).with_name("dialect_cases.py")
        run_python(environment.paddle_python(version), script, folder)
    return folders


def test_what_paddle_would_ignore_or_lacks_is_refused(shop, models):
    text = shop.folder / "model/main.scull"
    text.parent.mkdir()
    shop.scull("convert", models / "sparse_adam/main.pb", "-o", text)
    (text.parent / "startup.pb").write_bytes((models / "sparse_adam/startup.pb").read_bytes())
    written = text.read_text()
    for old, new, words in [
        ("lazy_mode:", "amsgrad: true, lazy_mode:", "would ignore amsgrad=True of adam"),
        ("= tanh(", "= gammaln(", "has no op gammaln"),
    ]:
        text.write_text(written.replace(old, new))
        shop.transpile(text.parent, trainers=1, mode="sync")
        done = shop.scull("run", shop.job, "--synthetic", check=False, **on("2.6.2"))
        assert done.returncode == 1
        assert f"error[paddle-lacks]: Paddle 2.6.2 {words}" in done.stderr
        assert "SCULL_PADDLE=3.0.0" in done.stderr


@sweep
def test_amsgrad_runs_where_it_is_known(shop, built):
    shop.transpile(built["3.0.0"] / "amsgrad", trainers=1, mode="sync")
    result = shop.run("--synthetic", "--steps", 5, "--compare", **on("3.0.0"))
    assert max(row["difference"] for row in result["compare"]) < 1e-6
    refused = shop.scull("run", shop.job, "--synthetic", check=False, **on("2.6.2"))
    assert "would ignore amsgrad=True" in refused.stderr


@sweep
@pytest.mark.parametrize("runner", VERSIONS)
@pytest.mark.parametrize(("builder", "is_cut"), [("2.6.2", True), ("3.0.0", False)])
def test_constants_and_truncation_keep_their_meaning(shop, built, builder, is_cut, runner):
    shop.transpile(built[builder] / "plain", trainers=1, mode="sync")
    data, saved = shop.write("data", [[[0, 0]]]), shop.folder / "saved"
    result = shop.run("--synthetic", "--steps", 0, "--save", saved, "--eval", data, **on(runner))
    assert result["eval"][0]["loss"] == pytest.approx(1.5, abs=0.01)
    assert (np.abs(saved_weights(saved)["w"]).max() < 0.0201) == is_cut


@sweep
def test_every_difference_between_the_two_paddles_is_listed(built):
    old, new = (json.loads((built[version] / "ops.json").read_text()) for version in VERSIONS)
    unlisted = set()
    for op in old["declared"].keys() & new["declared"].keys() - HANDLED:
        pair = old["declared"][op], new["declared"][op]
        for ours, theirs in (pair, pair[::-1]):
            lacking = set(ours["own"]) - {
                *theirs["own"],
                *theirs["extra"],
                *old["known"].get(op, ()),
            }
            unlisted |= {(op, name) for name in lacking if not any(w in name for w in IMMATERIAL)}
    assert unlisted == set()
