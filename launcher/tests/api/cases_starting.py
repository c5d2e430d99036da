"""Where a job starts: from the scope's values, and from seeds. test_api.py runs these."""

import subprocess

import numpy as np
import pytest
from ctr_model import paddle

import scull
from jobs import as_matrix, saved_weights
from scull import installation
from scull.weights import given

static, sweep = paddle.static, pytest.mark.sweep
VECTORS = np.arange(40, dtype="float32").reshape(10, 4) / 40
BATCH = {"ids": np.array([[1], [9], [4]]), "label": np.array([[1], [0], [1]], "float32")}
WEIGHTS = ["frozen", "remote", "w", "b"]

pytestmark = pytest.mark.filterwarnings("error::scull.ScullWarning")


@pytest.fixture(autouse=True)
def _own_scope():
    with static.scope_guard(static.Scope()):
        yield


def build(rows=10, device=None):
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup), paddle.utils.unique_name.guard():
        ids, label = static.data("ids", [-1, 1], "int64"), static.data("label", [-1, 1])
        found = sum(
            static.nn.embedding(ids, [rows, 4], True, param_attr=attributes)
            for attributes in (paddle.ParamAttr("frozen", trainable=False), "remote")
        )
        factor = static.create_global_var([1], 1.0, "float32", True, name="factor")
        with static.device_guard(device):
            score = static.nn.fc(found, 1, weight_attr="w", bias_attr="b") * factor
            loss = paddle.mean(paddle.square(score - label))
        for pair in static.append_backward(loss):
            is_table = pair[0].name == "remote"
            optimizer = paddle.optimizer.SGD(0.1) if is_table else paddle.optimizer.Momentum(0.1)
            optimizer.apply_gradients([pair])
    return main, startup, score


def put(name, value):
    static.global_scope().var(name).get_tensor().set(value, paddle.CPUPlace())


def here():
    return {name: np.array(static.global_scope().find_var(name).get_tensor()) for name in WEIGHTS}


def there(checkpoint):
    saved = saved_weights(checkpoint)
    return {name: as_matrix(saved[name]) for name in WEIGHTS}


def assert_same(ours, theirs):
    for name in WEIGHTS:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-6, err_msg=name)


def prepared(device=None):
    """With values set by hand, and with an optimizer that has taken steps."""
    main, startup, score = build(device=device)
    static.Executor().run(startup)
    put("frozen", VECTORS)
    put("remote", -VECTORS[::-1] / 2)
    put("factor", np.array([0.5], "float32"))
    for _ in range(2):
        static.Executor().run(main, BATCH)
    return main, startup, score


def data_in(folder):
    (folder / "data").write_text("1 1 1 1\n1 9 1 0\n1 4 1 1\n")
    return folder / "data"


@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "sync"},
        pytest.param({"mode": "async"}, marks=sweep),
        pytest.param({"mode": "half-async"}, marks=sweep),
        pytest.param({"mode": "geo"}, marks=sweep),
        pytest.param({"heter": {"microbatches": 1}}, marks=sweep),
        pytest.param({"mode": "sync", "runtime": "classic"}, marks=sweep),
    ],
    ids=str,
)
def test_the_job_goes_on_from_the_scope(tmp_path, settings):
    main, startup, score = prepared("gpu" if "heter" in settings else None)
    model = scull.save_model(main, startup, tmp_path / "model", **settings)
    command = [*installation.command(), "transpile", model, "-o", tmp_path / "job"]
    subprocess.run([*command, "--config", model / "job.yaml"], check=True)
    job, saved = scull.Job(tmp_path / "job"), tmp_path / "saved"
    result = job.run(data_in(tmp_path), save=saved, compare=True)
    static.Executor().run(main, BATCH)
    assert_same(here(), there(saved))
    assert max(row["difference"] for row in result["compare"]) < 1e-6

    (expected,) = static.Executor().run(main, BATCH, [score])
    job.export(saved, score, tmp_path / "served")
    with static.scope_guard(static.Scope()):
        program, _, fetches = static.load_inference_model(
            str(tmp_path / "served"), static.Executor()
        )
        (found,) = static.Executor().run(program, {"ids": BATCH["ids"]}, fetches)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@sweep
@pytest.mark.parametrize("runtime", ["tables", "classic"])
def test_load_wins_and_the_scope_fills_its_gaps(tmp_path, runtime):
    main, startup, _ = prepared()
    job = scull.transpile(main, startup, mode="sync", runtime=runtime)
    put("remote", VECTORS * 3)
    static.save_vars(static.Executor(), str(tmp_path / "some"), vars=[main.block(0).var("remote")])
    job.run(steps=0, load=tmp_path / "some", save=tmp_path / "saved")
    assert_same(here(), there(tmp_path / "saved"))


def test_static_load_needs_no_startup_program_and_is_told_of(tmp_path):
    static.save(prepared()[0], str(tmp_path / "local"))
    main, startup, _ = build()
    with static.scope_guard(static.Scope()):
        static.load(main, str(tmp_path / "local"), static.Executor())
        with pytest.warns(scull.ScullNotice, match="starts from the scope's values of frozen"):
            scull.save_model(main, startup, tmp_path)
    assert set(given.read(tmp_path)) == {*WEIGHTS, "factor", "w_velocity_0", "b_velocity_0"}

    with static.scope_guard(static.Scope()):
        scull.save_model(main, startup, tmp_path)
    assert not (tmp_path / "values").exists()


def test_another_models_values_are_left_and_a_wrong_one_is_refused(tmp_path):
    prepared()
    main, startup, _ = build(rows=12)
    with pytest.warns(scull.ScullWarning, match='holds another model: "frozen" has the shape'):
        scull.save_model(main, startup, tmp_path)
    assert given.read(tmp_path) == {}

    main, startup, _ = prepared()
    put("frozen", VECTORS.astype("float64"))
    with pytest.raises(scull.DiagnosticError, match='"frozen" is float64 in the scope'):
        scull.save_model(main, startup, tmp_path)


def test_a_rate_that_the_scope_has_changed_is_told_of(tmp_path):
    main, startup, _ = prepared()
    rate = next(name for name in main.global_block().vars if name.startswith("learning_rate"))
    put(rate, np.array(0.5, "float32"))
    with pytest.warns(scull.ScullWarning, match="is 0.5 in the scope, but the job uses the 0.1"):
        scull.save_model(main, startup, tmp_path)
    scull.save_model(main, startup, tmp_path, schedules={rate: {"type": "exponential", "gamma": 1}})


def start_of(folder, seed=0, **settings):
    scull.transpile(*build()[:2], **settings).run(steps=0, seed=seed, save=folder)
    return there(folder)


def assert_other(ours, theirs):
    assert not any(np.allclose(ours[name], theirs[name]) for name in ("frozen", "remote", "w"))


def test_the_seed_fixes_the_start_wherever_the_weights_live(tmp_path):
    tables = {name: {"seed": True} for name in ("frozen", "remote")}
    filled = {"mode": "sync", "servers": 1, "tables": tables}
    first = start_of(tmp_path / "first", 3, **filled)
    assert not np.allclose(first["frozen"], first["remote"])
    assert_same(first, start_of(tmp_path / "again", 3, mode="geo", trainers=2))
    assert_other(first, start_of(tmp_path / "other", 4, **filled))


@sweep
def test_the_seed_fixes_the_rows_that_start_from_their_keys(tmp_path):
    first = start_of(tmp_path / "first", 3, mode="sync", servers=1)
    assert_same(first, start_of(tmp_path / "again", 3, servers=3, trainers=2))
    assert_other(first, start_of(tmp_path / "other", 4, mode="sync", servers=1))


@sweep
@pytest.mark.parametrize("runtime", ["tables", "classic"])
def test_paddles_seed_counts_too(tmp_path, runtime):
    starts = []
    for index, (own, flag) in enumerate([(5, 0), (5, 0), (6, 0), (5, 1)]):
        paddle.seed(own)
        starts.append(start_of(tmp_path / str(index), flag, mode="sync", runtime=runtime))
    assert_same(starts[0], starts[1])
    assert_other(starts[0], starts[2])
    assert_other(starts[0], starts[3])
