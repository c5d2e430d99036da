"""Live static programs in PIR, against Paddle's own executor. test_api.py runs these."""

import subprocess

import eager
import numpy as np
import pytest
from layer_zoo import DENSE, SLOTS, Dnn, paddle

import scull
from scull import installation

static, sweep = paddle.static, pytest.mark.sweep
paddle.enable_static()

pytestmark = pytest.mark.filterwarnings("error::scull.ScullWarning")


@pytest.fixture(autouse=True)
def _own_scope():
    assert paddle.framework.use_pir_api()
    with static.scope_guard(static.Scope()):
        yield


def build(optimizer):
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup), paddle.utils.unique_name.guard():
        ids, dense = static.data("ids", [-1, SLOTS], "int64"), static.data("dense", [-1, DENSE])
        net = Dnn()
        logit = net(ids, dense)
        click = paddle.nn.functional.sigmoid(logit)
        loss = net.loss(logit, static.data("label", [-1, 1], "int64"))
        optimizer.minimize(loss)
    return main, startup, click, loss


def train(main, feeds):
    for step in range(eager.STEPS):
        batch = [np.concatenate(each[:, step]) for each in feeds]
        static.Executor().run(main, dict(zip(("ids", "dense", "label"), batch)))
        if hasattr(main, "lr_scheduler"):
            main.lr_scheduler.step()


def held(name):
    return np.array(static.global_scope().find_var(name).get_tensor())


def scheduled():
    return paddle.optimizer.SGD(paddle.optimizer.lr.StepDecay(0.5, 4))


@pytest.mark.parametrize(
    "optimizer", [scheduled, pytest.param(lambda: paddle.optimizer.Momentum(0.1), marks=sweep)]
)
def test_a_job_goes_on_from_the_scope(tmp_path, optimizer):
    main, startup, click, _ = build(optimizer())
    static.Executor().run(startup)
    train(main, eager.samples(seed=7))
    text, feeds = str(main), eager.samples()
    job = scull.transpile(main, startup, mode="sync", servers=1, trainers=2)
    assert (job.feeds, str(main)) == (["ids", "dense", "label"], text)
    job.run(eager.write(tmp_path, feeds), batch_size=eager.BATCH, save=tmp_path / "saved")
    train(main, feeds)
    saved = scull.Checkpoint(tmp_path / "saved").state_dict()
    assert len(saved) == 5
    assert max(np.abs(value - held(name)).max() for name, value in saved.items()) < 1e-5
    exported = job.export(tmp_path / "saved", click, tmp_path / "model")
    assert exported["fetches"] == ["sigmoid_0.tmp_0"]


@sweep
def test_a_loop_fetches_values():
    main, startup, click, loss = build(paddle.optimizer.SGD(0.1))
    static.Executor().run(startup)
    batch = dict(zip(("ids", "dense", "label"), (each[0, 0] for each in eager.samples())))
    with scull.transpile(main, startup, loss=loss, keep=[click], mode="sync").role() as role:
        ours = role.step(batch, fetch=[loss, click])
    for one, other in zip(ours, static.Executor().run(main, batch, [loss, click])):
        np.testing.assert_allclose(one, other, atol=1e-6)


@sweep
def test_a_saved_model_follows_the_seed(tmp_path):
    def first_weights(seed):
        paddle.seed(seed)
        model = scull.save_model(*build(scheduled())[:2], tmp_path / "model")
        flags = ["--config", model / "job.yaml", "-o", tmp_path / "job"]
        subprocess.run([*installation.command(), "transpile", model, *flags], check=True)
        scull.Job(tmp_path / "job").run(steps=0, save=tmp_path / "saved")
        return scull.Checkpoint(tmp_path / "saved")["linear_0.w_0"].tolist()

    assert first_weights(1) == first_weights(1) != first_weights(2)


@sweep
def test_an_error_points_at_the_line():
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        x = paddle.nn.Linear(3, 3)(static.data("x", [-1, 3]))
        loss = paddle.linalg.svd(x)[1].mean()
        paddle.optimizer.SGD(0.1).minimize(loss)
    with pytest.raises(scull.DiagnosticError, match="svd") as caught:
        scull.transpile(main, startup)
    first = test_an_error_points_at_the_line.__code__.co_firstlineno
    assert caught.value.diagnostics[0].lineno == first + 5
