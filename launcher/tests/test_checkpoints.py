"""--save and --load."""

import json
import shutil

import numpy as np
import pytest

from jobs import as_matrix, saved_weights
from scull.manifest.facts import RuleKind
from scull.manifest.tables import Rule, SparseTable
from scull.weights import shards, tensors


def test_a_resumed_run_equals_one_that_never_stopped(shop, models):
    """Optimizer state and the schedule's step carry over, also to another number of servers."""
    settings = {
        "mode": "sync",
        "schedules": {"learning_rate_10": {"type": "exponential", "gamma": 0.9}},
    }
    whole, halves = shop.folder / "whole", shop.folder / "halves"
    data = ("--data", *shop.regression_data(40, 40), "--batch-size", 8)
    shop.transpile(models / "every_optimizer", **settings)
    shop.run(*data, "--epochs", 2, "--save", whole)
    shop.run(*data, "--save", halves)
    shop.transpile(models / "every_optimizer", servers=3, **settings)
    shop.run(*data, "--load", halves, "--save", halves)
    expected = saved_weights(whole)
    for name, weights in saved_weights(halves).items():
        np.testing.assert_allclose(as_matrix(weights), as_matrix(expected[name]), atol=1e-5)


@pytest.mark.sweep
def test_tensor_files_warm_start_a_job_and_bad_loads_are_refused(shop, models, scull, run_paddle):
    files, saved = shop.folder / "files", shop.folder / "saved"
    write = f"""
import numpy, paddle
paddle.enable_static()
values = numpy.arange(80, dtype="float32").reshape(20, 4) / 8
weight = paddle.static.create_parameter([20, 4], "float32", "emb",
    default_initializer=paddle.nn.initializer.Assign(values))
executor = paddle.static.Executor()
executor.run(paddle.static.default_startup_program())
paddle.static.save_vars(executor, {str(files)!r}, vars=[weight])
"""
    run_paddle("-c", write)
    shop.transpile(models / "plain")
    idle = ("run", shop.job, "--synthetic", "--steps", 0)
    assert "warning[load-partial]" in scull(*idle, "--load", files, "--save", saved).stderr
    assert (as_matrix(saved_weights(saved)["emb"]).ravel() == np.arange(80) / 8).all()

    def refusal(*flags):
        done = scull(*idle, *flags, check=False)
        assert done.returncode == 2
        return done.stderr

    tensors.write(files / "out.b", np.zeros(3, np.float32))
    assert '"out.b" is float32[3]' in refusal("--load", files)
    (files / "emb").write_bytes((files / "emb").read_bytes()[:-4])
    assert "error[bad-tensor]" in refusal("--load", files)
    assert "error[output-exists]" in refusal("--save", files)

    newer = shutil.copytree(saved, shop.folder / "newer")
    manifest = json.loads((newer / "checkpoint.json").read_text())
    (newer / "checkpoint.json").write_text(json.dumps({**manifest, "format_version": 2}))
    assert "format version 2" in refusal("--load", newer)
    shop.transpile(models / "update_phase")
    assert "has no value for extra" in refusal("--load", saved)
    (saved / "tables/000/part-000-00003").unlink()
    assert "part-000-00003 is missing" in refusal("--load", saved)


@pytest.mark.parametrize("rule", ["sgd", "adagrad", "adam"])
@pytest.mark.parametrize("width", [1, 5])
def test_shards_keep_every_float(tmp_path, rule, width):
    settings = Rule(RuleKind(rule), 1, (0.9, 0.999))
    table = SparseTable(0, "t", 0, width, False, None, 3, "sparse", settings, None, False)
    rng = np.random.default_rng(0)
    weights = (rng.normal(size=(4000, width)) * 10.0 ** rng.integers(-36, 36, (4000, 1))).astype(
        "f"
    )
    weights[:4, 0] = [0, 1, -1000, np.finfo("f").max]
    keys = np.array([2**64 - 1, *range(3999)], np.uint64)
    shards.write(table, tmp_path / "t", [shards.Rows(keys, weights)])
    parts = shards.read(sorted((tmp_path / "t").iterdir()), shards.Layout.of(table))
    found = {int(key): row.tolist() for part in parts for key, row in zip(*part)}
    assert found == dict(zip(keys.tolist(), weights.tolist()))


def test_tensor_files_of_every_type_are_paddles_own(run_paddle, tmp_path):
    """NumPy has no bfloat16, so Paddle shows it as uint16."""
    types = "bool int8 uint8 int16 int32 int64 uint16 float16 float32 float64 complex64 complex128"
    for name in types.split():
        tensors.write(tmp_path / name, np.arange(6).reshape(3, 2).astype(name))
    copy = """
import pathlib
from paddle.base import core
kind = "lod" if hasattr(core, "load_lod_tensor") else "dense"
for path in list(pathlib.Path().iterdir()):
    tensor = core.Tensor()
    getattr(core, f"load_{kind}_tensor")(tensor, path.name)
    getattr(core, f"save_{kind}_tensor")(tensor, f"{path}.{tensor.__array__().dtype}")
"""
    run_paddle("-c", copy, cwd=tmp_path)
    for name in types.split():
        assert (tmp_path / f"{name}.{name}").read_bytes() == (tmp_path / name).read_bytes()
        assert tensors.read(tmp_path / name).dtype == name


@pytest.mark.parametrize("name", ["..", "../up", "/root", ".", "", "a" * 999])
def test_a_variables_name_never_leaves_its_folder(tmp_path, name):
    tensors.write(tmp_path / tensors.file_name(name), np.ones((2, 200), np.int64))
    (path,) = tmp_path.iterdir()
    assert tensors.read(path).tolist() == [[1] * 200] * 2
