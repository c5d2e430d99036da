"""A user's loop as the only trainer, with servers in the role's own private network."""

import json
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ctr_model import AS_PADDLE_DRAWS, as_lod, batch, build, paddle, train_locally

import scull
from scull import installation

optimizers, lr = paddle.optimizer, paddle.optimizer.lr
DATA = Path(__file__).parents[3] / "testdata/ctr"
sweep = pytest.mark.sweep


class Sawtooth(lr.LRScheduler):
    def get_lr(self):
        return self.base_lr / (1 + int(self.last_epoch) % 3)


def by_hand(step):
    if step == 0:
        return 0.5
    return min(1, step / 3) if step < 6 else max(0.1, math.sqrt(step - 6) * np.exp(-step / 9))


def further_schedulers():
    return [
        lr.StepDecay(0.5, 3, 0.5),
        lr.PolynomialDecay(0.5, 9, 0.01, 2),
        lr.PolynomialDecay(0.5, 4, 0.01, 0.5, cycle=True),
        lr.LambdaDecay(0.5, by_hand),
        lr.MultiplicativeDecay(0.5, lambda step: 0.9 if step <= 7 else 0.7),
        lr.OneCycleLR(0.5, 30),
        lr.OneCycleLR(0.5, 20, anneal_strategy="linear", three_phase=True),
        lr.CyclicLR(0.1, 0.5, 2, 3, "triangular2"),
        lr.CyclicLR(0.1, 0.5, 3, mode="exp_range", exp_gamma=0.9),
        lr.LinearLR(0.5, 8),
        lr.CosineAnnealingWarmRestarts(0.5, 3),
        lr.CosineAnnealingWarmRestarts(0.5, 2, 2, 0.01),
        lr.LinearWarmup(lr.PolynomialDecay(0.4, 6), 3, 0.1, 0.5),
        Sawtooth(0.5),
    ]


def schedulers():
    """Each class from its start, and from a later step."""
    stepped = [*named_schedulers(), *further_schedulers()]
    for scheduler in stepped * 4:
        scheduler.step()
    resumed = [lr.CosineAnnealingDecay(0.5, 7, last_epoch=2), lr.LinearLR(0.5, 9, last_epoch=2)]
    return [*named_schedulers(), *further_schedulers(), *stepped, *resumed]


def named_schedulers():
    return [
        lr.PiecewiseDecay([3, 7], [0.5, 0.2, 0.01]),
        lr.PiecewiseDecay([0, 4.5, 2, 9], [9, 0.5, 9, 0.2, 9, 0.1]),
        lr.MultiStepDecay(0.5, [2, 6], 0.3),
        lr.ExponentialDecay(0.5, np.float32(0.8)),
        lr.NaturalExpDecay(0.5, 0.2),
        lr.InverseTimeDecay(0.5, 0.7),
        lr.NoamDecay(16, 5, 2.0),
        lr.CosineAnnealingDecay(0.5, 5, 1e-5),
        lr.LinearWarmup(0.2, 4, 0.0, 0.5),
        lr.LinearWarmup(lr.CosineAnnealingDecay(0.4, 6), 3, 0.1, 0.5),
        lr.LinearWarmup(lr.LinearWarmup(lr.NoamDecay(4, 2), 2, 0.1, 0.3), 3, 0.0, 0.1),
    ]


@pytest.mark.filterwarnings("error::scull.ScullWarning")
@pytest.mark.parametrize("mode", ["sync", pytest.param("geo", marks=sweep)])
def test_every_schedule_has_the_values_of_its_scheduler(mode):
    """Each weight's gradient is 1, so each step lowers it by the rate."""
    main, startup, rates = paddle.static.Program(), paddle.static.Program(), schedulers()
    with paddle.static.program_guard(main, startup):
        x = paddle.static.data("x", [-1, 1], "float32")
        zero = paddle.nn.initializer.Constant(0)
        weights = [paddle.create_parameter([1], "float32", default_initializer=zero) for _ in rates]
        loss = paddle.mean(x * paddle.add_n(weights))
        for rate, pair in zip(rates, paddle.static.append_backward(loss, weights)):
            optimizers.SGD(rate).apply_gradients([pair])
    with scull.transpile(main, startup, mode=mode, schedulers=rates).role() as role:
        found = [np.concatenate(role.step({"x": [[1]]}, weights)) for _ in range(14)]
    expected = []
    for _ in found:
        expected.append([rate() for rate in rates])
        for rate in rates:
            rate.step()
    np.testing.assert_allclose(-np.diff(found, axis=0, prepend=0), expected, atol=2e-6)


def test_steps_equal_local_ones_through_mistakes_and_a_checkpoint(tmp_path):
    main, startup, loss = build(optimizers.SGD(0.5))
    batches = [batch(seed, 3 + seed) for seed in range(8)]
    expected, first, last = train_locally(main, startup, loss, batches)
    job = scull.transpile(main, startup, mode="sync", tables=AS_PADDLE_DRAWS)

    def refused(words, call, *arguments, **options):
        with pytest.raises(scull.DiagnosticError, match=words):
            call(*arguments, **options)

    (tmp_path / "bad.txt").write_text("1 7\n")
    with job.role() as role:
        found = [role.step(each, [loss])[0] for each in batches[:4]]
        good = batches[0]
        refused('"tags" has no value', role.step, {k: good[k] for k in good if k != "tags"})
        refused('"age" is no feed', role.step, {**good, "age": [1]})
        refused(r"has shape \[-1, 4\], but", role.step, {**good, "dense": np.ones((3, 5))})
        refused("is int64, but its value is float64", role.step, {**good, "user": [0.5] * 3})
        refused(r"takes values in \[0, 40\)", role.step, {**good, "tags": [[1], [2], [40]]})
        refused('"tags" has sequences', role.step, {**good, "tags": np.ones((3, 1), int)})
        refused('"nothing" is not in', role.step, good, ["nothing"])
        refused("the batch is a list", role.step, list(good.values()))
        refused("files names no files", role.train, tmp_path.glob("absent-*"))
        refused("steps is 10.0", role.train, DATA / "test.txt", steps=1e1)
        refused("data-missing", role.train, tmp_path / "absent")
        refused("--epochs is -1", role.train, DATA / "test.txt", epochs=-1)
        refused("bad.txt:1", role.evaluate, tmp_path / "bad.txt")
        refused("output-exists", role.save, tmp_path)
        refused("a trainer cannot serve", role.serve)
        role.save(tmp_path / "saved")
    refused("has stopped", role.step, good)
    refused("is not a folder", job.role, tmp_path / "absent")

    with job.role(load=tmp_path / "saved") as role:
        assert role.first_step == 4
        for each in batches[4:]:
            value, weight = role.step({**each, "tags": as_lod(each["tags"])}, [loss, "w"])
            found.append(value)
        (tmp_path / "bad.txt").write_text((DATA / "test.txt").read_text() + "1 1 1 x\n")
        refused("bad.txt:1501", role.train, tmp_path / "bad.txt")
    np.testing.assert_allclose(np.ravel(found), expected, atol=1e-5)
    assert np.abs(weight - last).max() < 1e-5 < 1e-2 < np.abs(first - last).max()


def test_a_loop_switches_between_programs_that_share_their_weights(tmp_path):
    """Each weight moves by its program's rate, times the mean of that program's feed."""
    for name, rate in (("join", 0.5), ("update", 0.125)):
        main, startup = paddle.static.Program(), paddle.static.Program()
        with paddle.utils.unique_name.guard(), paddle.static.program_guard(main, startup):
            zero = paddle.nn.initializer.Constant(0)
            weight = paddle.create_parameter([1], "float32", "w", default_initializer=zero)
            loss = paddle.mean(paddle.static.data(name, [-1, 1]) * weight)
            optimizers.SGD(rate).minimize(loss)
        scull.save_model(main, startup, tmp_path / name)
    command = [*installation.command(), "transpile", "join", "update", "-o", "job", "--mode=sync"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (tmp_path / "data").write_text("1 2\n")

    job = scull.Job(tmp_path / "job")
    assert job.programs == ["join", "update"]
    with job.role() as role:
        assert role.step({"join": [1]}, ["w"]) == [-0.5]
        with pytest.raises(scull.DiagnosticError, match="choose from join, update"):
            role.switch("other")
        role.switch("update")
        assert role.step({"update": [4]}, ["w"]) == [-1]
        assert role.train(tmp_path / "data").losses == [-2, -4]
        assert role.step({"update": [2]}, ["w"]) == [-2.5]
        role.switch("join")
        assert role.evaluate(tmp_path / "data").loss == -5
        assert role.step({"join": [1]}, None) == []
        role.save(tmp_path / "saved")
    with job.role(load=tmp_path / "saved") as role:
        assert (role.first_step, role.step({"join": [0]}, ["w"])) == (3, [-3])
    exported = job.export(tmp_path / "saved", loss, tmp_path / "served", program="update")
    assert "update" in str(exported["feeds"]) and "join" not in str(exported["feeds"])


@sweep
@pytest.mark.parametrize(
    "settings",
    [{"mode": "async", "threads": 2}, {"mode": "half-async"}, {"mode": "geo"}, {"heter": {}}],
    ids=str,
)
def test_trains_from_files_in_every_mode(tmp_path, settings):
    if "heter" in settings:
        settings = {"heter": {"auto_place": True, "costs": {"link_gigabytes_per_second": 1000}}}
    main, startup, _ = build(optimizers.SGD(0.5))
    job = scull.transpile(main, startup, **settings)
    with job.role() as role:
        before = role.evaluate(DATA / "test.txt")
        trained = role.train(DATA.glob("train-*"), epochs=2, batch_size=64, shuffle=True)
        if "heter" in settings:
            with pytest.raises(scull.DiagnosticError, match="reads its batches from files"):
                role.step(batch(0, 64))
        else:
            role.step(batch(0, 64))
        assert role.train(DATA / "train-0.txt", steps=9).samples == 9 * 32
        assert role.train(DATA / "test.txt", batch_size=90, drop_last=True).samples == 16 * 90
        (tmp_path / "titled").write_text("label user\n")
        for call in (role.train, role.evaluate):
            with pytest.raises(scull.ScullError, match="header row"):
                call([DATA / "test.txt", tmp_path / "titled"])
        after = role.evaluate(DATA / "test.txt")
        role.save(tmp_path / "saved")
    assert (trained.samples, trained.steps) == (9600, 150)
    assert trained.losses[1] < trained.losses[0]
    assert after.loss < 0.6 < 0.65 < before.loss and after.samples == 1500
    assert list(after.auc.values()) > [0.75]
    steps = json.loads((tmp_path / "saved/checkpoint.json").read_text())["programs"][0]["steps"]
    assert steps == 175 + ("heter" not in settings)
    more = {
        "rewind": True,
        "save": tmp_path / "base",
        "save_mode": "base",
        "log_dir": tmp_path / "log",
    }
    again = job.run(steps=0, load=tmp_path / "saved", eval=DATA / "test.txt", **more)
    assert json.loads((tmp_path / "base/checkpoint.json").read_text())["kind"] == "base"
    assert (tmp_path / "log/server-0.log").exists()
    assert again["eval"][0]["loss"] == pytest.approx(after.loss, abs=1e-4)
    for nothing in (tmp_path / "absent", []):
        with pytest.raises(scull.DiagnosticError, match="data-missing"):
            job.run(nothing)
