"""Checkpoints in mid-run, and what a run that loads one does."""

import os
import signal
import subprocess
import threading

import numpy as np
import pytest

from jobs import as_matrix, saved_weights
from scull.weights import saved, tensors

SWEEP = pytest.mark.sweep


def largest_difference(first, second):
    first, second = saved_weights(first), saved_weights(second)
    assert first.keys() == second.keys()
    return max(np.abs(as_matrix(first[name]) - as_matrix(second[name])).max() for name in first)


@pytest.mark.sweep
def test_a_sync_run_that_saves_on_request_and_is_killed_resumes_as_if_never_stopped(
    shop, models, root, scull
):
    whole, halves = shop.folder / "whole", shop.folder / "halves"
    data = ["--data", *shop.regression_data(403, 290), "--batch-size", "4", "--shuffle"]
    shop.transpile(models / "plain", mode="sync", tables={"emb": {"seed": True}})
    command = [root / "scull", "run", shop.job, *data, "--epochs", "1000", "--save", halves]
    environment = {**os.environ, "TMPDIR": str(shop.folder)}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, env=environment
    ) as process:
        limit = threading.Timer(180, os.killpg, (process.pid, signal.SIGKILL))
        limit.start()
        try:
            assert any(line.startswith("seeding") for line in process.stderr)
            process.send_signal(signal.SIGUSR1)
            assert any(line.startswith("saved") for line in process.stderr)
        finally:
            limit.cancel()
            os.killpg(process.pid, signal.SIGKILL)
    epochs = ("--epochs", saved.read(halves).manifest.bookmark.position.epoch + 2)
    shop.run(*data, *epochs, "--save", whole)
    shop.transpile(models / "plain", mode="sync", servers=3)
    done = scull(
        "run", shop.job, *data, *epochs, "--load", halves, "--save", halves, "--save-every", 70
    )
    assert "notice[resume]: finishing the interrupted run" in done.stderr
    print(f"largest difference {largest_difference(whole, halves):.1e}")
    assert largest_difference(whole, halves) < 1e-5


@pytest.mark.parametrize(
    "flags",
    [
        "--auto-place",
        "--mode geo --runtime classic",
        pytest.param("--mode async", marks=SWEEP),
        pytest.param("--mode geo", marks=SWEEP),
        pytest.param("--mode sync", marks=SWEEP),
        pytest.param("--mode half-async", marks=SWEEP),
        pytest.param("--mode sync --runtime classic", marks=SWEEP),
        pytest.param("--mode async --runtime classic", marks=SWEEP),
        pytest.param("--mode half-async --runtime classic", marks=SWEEP),
    ],
)
@pytest.mark.sweep
def test_a_crashed_run_resumes_and_has_every_sample_once(shop, root, scull, flags):
    """The AUC's histograms are state that each trainer keeps, and they count its samples."""
    lines = (root / "testdata/ctr/train-0.txt").read_text().splitlines(keepends=True)
    files = [shop.folder / "a", shop.folder / "b"]
    files[0].write_text("".join(lines[:150]))
    files[1].write_text("".join(lines[150:260]))
    folder, fault, output = (shop.folder / name for name in ("saved", "fault", "predicted"))
    scull("transpile", root / "testdata/ctr", "-o", shop.job, "--trainers", 2, *flags.split())
    options = ["--data", *files, "--batch-size", 10, "--epochs", 2, "--save", folder]
    options += ["--save-every", 8, "--pipe-command", f"cat; test ! -e {fault}"]
    fault.touch()
    crash = scull("run", shop.job, *options, check=False)
    assert "error[pipe-command]" in crash.stderr
    assert saved.read(folder).manifest.bookmark.position.cursors == [[(0, 80, 8)] * 2]

    fault.unlink()
    result = shop.run(*options, "--load", folder, "--predict", files[1], "-o", output)
    assert [(e["epoch"], e["samples"]) for e in result["epochs"]] == [(1, 100), (2, 260)]
    (program,) = saved.read(folder).programs
    assert program.steps == (30 if "--mode sync" in flags else 52)
    histograms = ("_generated_var_2", "_generated_var_3")
    counting = [own for own in program.states if histograms[0] in own]
    counts = [sum(tensors.read(own[name]).sum() for name in histograms) for own in counting]
    # In the pipeline, one replica of the last stage counts for both trainers.
    assert counts == ([520] if flags == "--auto-place" else [300, 220])
    assert np.loadtxt(output).shape[0] == 110


@pytest.mark.parametrize("mode", ["sync", pytest.param("geo", marks=SWEEP)])
def test_runs_that_save_a_base_and_deltas_add_up_to_one_run(shop, models, scull, mode):
    """Each takes two steps, and the next goes on from there in the data."""
    shop.transpile(models / "plain", mode=mode, trainers=1)
    data = ("--data", *shop.regression_data(20), "--batch-size", 2)
    base, delta, merged, whole = (shop.folder / name for name in ("b", "d", "merged", "whole"))
    shop.run(*data, "--steps", 6, "--save", whole, "--save-every", "0.001s")
    shop.run(*data, "--steps", 2, "--save", base, "--save-mode", "base")
    shop.run(*data, "--steps", 2, "--load", base, "--save", delta, "--save-mode", "delta")
    shop.run(*data, "--steps", 2, "--load", delta, "--save", merged)
    assert largest_difference(whole, merged) < 1e-5
    if mode == "geo":
        assert 0 < len(tensors.read(delta / "changed-rows/emb")) <= 8
    else:
        assert 0 < sum(len(p.read_text().splitlines()) for p in delta.glob("tables/*/*")) <= 8

    for flags, words in (
        (("--load", whole, "--save", merged, "--save-mode", "delta"), "starts from neither"),
        (("--load", delta, "--save", base), "is a base that deltas may build on"),
        (("--save-every", 5), "--save-every needs a folder"),
        (("--save", merged, "--save-every", "0"), "give a number of steps"),
    ):
        done = scull("run", shop.job, *data, *flags, check=False)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("runtime", [pytest.param("tables", marks=SWEEP), "classic"])
def test_a_fault_in_the_held_out_data_does_not_cost_the_checkpoint(shop, root, scull, runtime):
    shop.transpile(root / "testdata/ctr", runtime=runtime)
    bad, folder = shop.folder / "bad", shop.folder / "saved"
    bad.write_text((root / "testdata/ctr/test.txt").read_text() + "1 0\n")
    flags = ("--synthetic", "--steps", 3, "--eval", bad, "--save", folder)
    assert "error[data-malformed]" in scull("run", shop.job, *flags, check=False).stderr
    assert saved.read(folder).manifest.finished
    assert saved.read(folder).programs[0].steps == 6


def test_weights_that_a_server_leaves_out_of_its_shards_are_saved(shop, models, scull):
    """A row that was loaded has all its weights long before it reaches the embedx threshold."""
    weights, folder = np.arange(1, 81, dtype="f").reshape(20, 4), shop.folder / "saved"
    tensors.write(shop.folder / "emb", weights)
    shop.transpile(models / "plain", tables={"emb": {"embedx_threshold": 1000, "rule": "adam"}})
    idle = ("--synthetic", "--steps", 0)
    done = scull("run", shop.job, *idle, "--load", shop.folder, "--save", folder)
    assert 'do not save the optimizer state of 20 rows of "emb"' in done.stderr
    assert (as_matrix(saved_weights(folder)["emb"]) == weights).all()
