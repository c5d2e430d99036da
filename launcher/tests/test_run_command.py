"""How `scull run` reads data, fails and stops."""

import gzip
import json
import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from hosts import descendants
from scull.lifecycle.events import LegReport
from scull.lifecycle.results import Results
from scull.options import RunOptions


@contextmanager
def endless_run(root, job):
    """A job that has shown progress, with the ids of all its processes."""
    command = [root / "scull", "run", job, "--synthetic", "--steps", "10000000"]
    with subprocess.Popen(
        ["timeout", "--foreground", "120", *command],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            assert any(": step " in line for line in process.stderr)
            yield process, descendants(process.pid)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def role_named(name, pids):
    logs = {os.path.basename(os.path.realpath(f"/proc/{pid}/fd/2")): pid for pid in pids[::-1]}
    return logs[f"{name}.log"]


def test_ctrl_c_ends_every_process_of_an_isolated_job(shop, models, root, wait_until_ended):
    shop.transpile(models / "plain")
    with endless_run(root, shop.job) as (process, pids):
        server = role_named("server-0", pids)
        for kind in ("net", "uts"):
            assert os.readlink(f"/proc/{server}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
        assert "Traceback" not in process.stderr.read()
        wait_until_ended(pids)


def test_a_dead_server_fails_the_job_by_name(shop, models, root, wait_until_ended):
    shop.transpile(models / "plain", mode="sync")
    with endless_run(root, shop.job) as (process, pids):
        os.kill(role_named("server-1", pids), signal.SIGKILL)
        assert process.wait(60) == 1
        message = process.stderr.read()
        assert "server-1 was killed by SIGKILL" in message
        assert "server-1.log" in message
        wait_until_ended(pids)


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_a_malformed_line_is_named(shop, models, scull, mode):
    shop.transpile(models / "plain", mode=mode)
    good, bad = shop.regression_data(200, 200)
    bad.write_text(bad.read_text() + "2 1 oops 1 0.5\n")
    saved = shop.folder / "saved"
    done = scull("run", shop.job, "--data", good, bad, "--save", saved, check=False)
    assert done.returncode == 1
    assert f"{bad}:201" in done.stderr
    assert not saved.exists()


def test_data_comes_from_folders_globs_and_gzip(shop, models, scull):
    shop.transpile(models / "plain")
    (folder := shop.folder / "the data").mkdir()
    first, second, third = shop.regression_data(10, 20, 40)
    (folder / "a.gz").write_bytes(gzip.compress(first.read_bytes()))
    second.rename(folder / "b")
    done = scull("run", shop.job, "--data", folder, f"{third}*", "--shuffle", "--eval", third)
    assert done.stdout.startswith("trained on 70 samples; mean loss")
    assert "held out: 40 samples, loss" in done.stdout


def test_wrong_requests_are_refused_before_launch(shop, models, scull):
    def refusal(*arguments):
        done = scull("run", *arguments, check=False)
        assert done.returncode == 2
        return done.stderr

    plain = models / "plain"
    scull(
        "transpile", "--main", plain / "main.pb", "--startup", plain / "startup.pb", "-o", shop.job
    )
    assert "--data or --synthetic" in refusal(shop.job)
    assert "error[feeds-unordered]" in refusal(shop.job, "--data", *shop.regression_data(1))
    assert "--batch-size is 0" in refusal(shop.job, "--synthetic", "--batch-size", 0)
    assert "error[not-a-job]" in refusal(plain, "--synthetic")
    (shop.job / "tables.pbtxt").unlink()
    assert "tables.pbtxt is missing" in refusal(shop.job, "--synthetic")


def test_what_a_save_would_replace_is_refused_before_launch(shop, root, scull):
    shop.transpile(root / "testdata/ctr")
    (folder := shop.folder / "saved").mkdir()
    predicting = ("--predict", root / "testdata/ctr/test.txt", "--fetch", "tags", "-o")
    for flags, cwd, words in (
        (("--log-dir", "saved/logs"), shop.folder, "--log-dir"),
        ((*predicting, folder / "scores"), None, "the file of -o"),
        (("--save-every", 1), folder, "the working folder"),
    ):
        done = scull("run", shop.job, "--synthetic", "--save", folder, *flags, check=False, cwd=cwd)
        assert (done.returncode, f"and so {words} too" in done.stderr) == (2, True), done.stderr
    assert list(folder.iterdir()) == []


def test_a_batch_may_be_too_large_for_paddles_reader(shop, models):
    shop.transpile(models / "plain")
    (epoch,) = shop.run("--data", *shop.regression_data(9, 5), "--batch-size", 10**8)["epochs"]
    assert (epoch["trainer_steps"], epoch["samples"]) == ([1, 1], 14)


def test_steps_are_listed_in_the_order_of_the_trainers():
    results = Results("async", 12, ["main"], RunOptions())
    for rank in reversed(range(12)):
        leg = LegReport(0, 0, "python", False, steps=rank, samples=rank, seconds=1, loss_total=1)
        results(f"trainer-{rank}", leg)
    assert json.loads(results.json())["epochs"][0]["trainer_steps"] == list(range(12))
