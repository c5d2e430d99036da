"""A run that diverges, reads nothing, loses a request or stalls must fail, and save nothing."""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from classic_jobs import old_python

from commands import ROOT, run_python
from hosts import JOIN
from scull import environment

pytestmark = pytest.mark.paddle
BATCH = 8
JOBS = {
    "async": {},
    "threads": {"threads": 3},
    "half-async": {"mode": "half-async"},
    "sync": {"mode": "sync"},
    "geo": {"mode": "geo"},
    "pipeline": {"heter": True, "trainers": 1},
    "replicas": {"heter": {"microbatches": 2, "replicas": [2, 2]}},
    **{
        f"classic {mode}": {"runtime": "classic", "mode": mode}
        for mode in ("sync", "async", "half-async", "geo")
    },
}
POISONS = {"loss": [[-1], [1]], "row": [[1], [0]]}


def cases(every, *usual):
    """All but the `usual` ones are left to the sweeps."""
    return [
        pytest.param(*(case if isinstance(case, tuple) else [case]), marks=marks)
        for case in every
        for marks in [() if case in usual else pytest.mark.sweep]
    ]


@pytest.fixture(scope="module")
def fragile(paddle_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fragile")
    python = environment.paddle_python(environment.DEFAULT_PADDLE)
    run_python(python, Path(__file__).with_name("fragile_models.py"), folder)
    return folder


def transpile(shop, model, job):
    if "classic" in job:
        old_python()
    shop.transpile(model, **JOBS[job])


def write_data(shop, poison=None, samples=2000):
    """Two files. The poison is line 403 of the second, and no other line has its id."""
    sound = [[[index % 50], [1], [1]] for index in range(samples)]
    second = [*sound[:402], [[777], *POISONS[poison]], *sound[403:]] if poison else sound
    return shop.write("first", sound), shop.write("second", second)


def failure(shop, *flags, wrapper=None):
    """What a run prints that must fail without saving."""
    words = ["run", shop.job, "--save", shop.folder / "saved", "--log-dir", shop.folder / "logs"]
    done = (wrapper or shop.scull)(*words, *flags, check=False)
    assert done.returncode != 0, done.stderr
    assert not (shop.folder / "saved").exists()
    return done


def lines_named(message, path):
    ranges = re.findall(rf"{re.escape(str(path))}:(\d+)-(\d+)", message)
    return {line for first, last in ranges for line in range(int(first), int(last) + 1)}


@pytest.mark.parametrize(
    ("job", "poison"),
    cases(
        [(job, poison) for job in JOBS for poison in POISONS],
        ("threads", "loss"),
        ("sync", "row"),
        ("pipeline", "loss"),
        ("classic async", "row"),
    ),
)
@pytest.mark.sweep_except("threads-loss", "sync-row")
def test_divergence_ends_the_run_and_names_the_batch(shop, fragile, job, poison):
    transpile(shop, fragile / "fragile", job)
    first, second = write_data(shop, poison)
    done = failure(shop, "--data", first, second, "--batch-size", BATCH, "--epochs", 10**6)
    assert (done.returncode, "error[not-finite]" in done.stderr) == (1, True), done.stderr
    assert "epoch 1" not in done.stderr
    named = lines_named(done.stderr, second)
    assert 403 in named, done.stderr
    assert len(named) == BATCH or "heter" in JOBS[job]
    assert len(named) < 20 * BATCH


@pytest.mark.parametrize("job", cases(["async", "sync", "pipeline"], "async", "sync"))
def test_the_gradient_of_padding_is_never_pushed_and_may_be_nan(shop, fragile, job):
    """Line 8 of each file has the padding id."""
    transpile(shop, fragile / "padded", job)
    first, second = write_data(shop, "row", samples=500)
    done = failure(shop, "--data", second, first, "--batch-size", BATCH)
    named = lines_named(done.stderr, second)
    assert (403 in named, 8 in named) == (True, False), done.stderr


@pytest.mark.sweep
def test_divergence_ends_every_host_of_a_cluster(shop, fragile, network):
    transpile(shop, fragile / "fragile", "async")
    first, second = write_data(shop, "loss")
    flags = ["--data", first, second, "--batch-size", BATCH, "--save", shop.folder / "saved"]
    hosts = network.play_all([0, 1], [2, 3], JOIN, shop.job, *flags)
    assert [each.wait() for each in hosts.values()] == [1] * 4
    assert all(f"{second}:401-408" in each.log for each in hosts.values())
    assert not (shop.folder / "saved").exists()


def test_a_loop_may_dawdle_and_is_told_of_no_samples_and_of_divergence(shop, fragile, run_paddle):
    shop.transpile(fragile / "fragile", trainers=1)
    first, _ = write_data(shop, samples=3)
    script = """
import json, sys, time, scull
found = []
with scull.Job(sys.argv[1]).role(stall_timeout=7) as role:
    try:
        role.train(sys.argv[2], batch_size=4, drop_last=True)
    except scull.ScullError as error:
        found.append(error.code)
    time.sleep(10)
    try:
        for price in (1.0, 1.0, -1.0, 1.0):
            role.step({"ids": [[1]], "price": [[price]], "scale": [[1.0]]})
    except scull.ScullError as error:
        found += [error.code, error.location]
print(json.dumps(found))
"""
    done = run_paddle("-c", script, shop.job, first)
    assert json.loads(done.stdout) == ["no-data", "not-finite", "call 3 of step()"]


@pytest.mark.parametrize("job", cases(JOBS, "async"))
def test_a_run_that_reads_no_sample_fails(shop, fragile, job):
    transpile(shop, fragile / "fragile", job)
    done = failure(shop, "--data", *write_data(shop, samples=3), "--drop-last")
    assert "error[no-data]" in done.stderr


@pytest.mark.parametrize("job", cases(JOBS, "async"))
def test_reset_links_fail_the_job(shop, fragile, root, job):
    """The pipe command resets the job's connections, in a network that holds no others."""
    if not shutil.which("ss"):
        pytest.skip("ss is not installed")
    script = """
import os, socket, subprocess, sys
from scull.process.isolation import isolate
assert isolate()
server = socket.create_server(("127.0.0.1", 0))
with server, socket.create_connection(server.getsockname()):
    if not subprocess.getoutput("ss -HK state established 2>/dev/null"):
        sys.exit("this kernel cannot reset a connection")
os.execv(sys.argv[1], sys.argv[1:])
"""

    def apart(*words, check):
        return run_python(sys.executable, "-c", script, ROOT / "scull", *words, check=check)

    transpile(shop, fragile / "fragile", job)
    pipe = "(sleep 1; while sleep 0.02; do ss -K state established; done) >/dev/null & cat; wait"
    flags = ["--data", *write_data(shop, samples=50_000), "--batch-size", 1, "--pipe-command", pipe]
    done = failure(shop, *flags, wrapper=apart)
    if "cannot reset" in done.stderr:
        pytest.skip(done.stderr)
    # Paddle itself aborts when it cannot overwrite a table or reach a stage, and always on classic.
    aborts = r"error\[role-died\].*(push dense param failed|RPC|rpc|Heter|Connection reset)"
    assert re.search(rf"error\[request-failed\]|{aborts}", done.stderr, re.DOTALL), done.stderr


@pytest.mark.parametrize("job", cases(JOBS, "sync"))
def test_a_job_that_makes_no_progress_fails(shop, fragile, job):
    transpile(shop, fragile / "fragile", job)
    flags = ["--data", *write_data(shop, samples=200), "--pipe-command", "cat; sleep 600"]
    done = failure(shop, *flags, "--stall-timeout", 2)
    assert (done.returncode, "error[stalled]" in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("job", cases(["async", "classic sync"]))
def test_an_evaluation_that_outlasts_its_file_is_no_stall(shop, fragile, job):
    """The command has read the file at once. The check before launch sees only 100 lines."""
    transpile(shop, fragile / "fragile", job)
    slowly = "tac | { for i in $(seq 100); do echo 1 1 1 1 1 1; done; while read -r line;"
    slowly += " do echo $line; sleep 0.25; done; }"
    held_out, _ = write_data(shop, samples=48)
    flags = ["--eval", held_out, "--pipe-command", slowly, "--stall-timeout", 8]
    result = shop.run("--data", held_out, "--steps", 0, *flags)
    assert [each["samples"] for each in result["eval"]] == [148]


@pytest.mark.parametrize(
    "job", cases(["async", "sync", "geo", "pipeline", "classic sync"], "async")
)
def test_a_frozen_mask_is_no_divergence(shop, fragile, scull, job):
    transpile(shop, fragile / "masked", job)
    data, saved = shop.write("data", [[[1], [1], [1]]]), shop.folder / "saved"
    served, outputs = shop.folder / "served/model", [shop.folder / name for name in "abc"]
    fetch = ("--fetch", "chances.tmp_0")
    shop.run("--data", data, "--save", saved, "--predict", data, *fetch, "-o", outputs[0])
    scull("predict", shop.job, "--checkpoint", saved, "--data", data, *fetch, "-o", outputs[1])
    scull("export", shop.job, "--checkpoint", saved, *fetch, "-o", served)
    scull("predict", served, "--data", shop.write("ids", [[[1]]]), "-o", outputs[2])
    for output in outputs:
        *others, hidden = map(float, output.read_text().split())
        assert (sum(others), hidden) == pytest.approx((1, 0))


@pytest.mark.parametrize("job", cases(JOBS, "async"))
def test_divergence_in_the_last_step_fails_a_run_that_saves_nothing(shop, fragile, scull, job):
    """Only the gradients of dense weights are NaN, so no loss shows it."""
    transpile(shop, fragile / "masked", job)
    done = scull("run", shop.job, "--data", shop.write("data", [[[1], [1], [0]]]), check=False)
    assert (done.returncode, "error[not-finite]" in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("job", cases(JOBS, "threads"))
def test_a_failed_op_is_told_in_paddles_words(shop, fragile, job):
    transpile(shop, fragile / "batches_of_ten", job)
    done = failure(shop, "--data", *write_data(shop, samples=20_000), "--batch-size", 7)
    assert "Broadcast dimension mismatch" in done.stderr
    assert "--drop-last" in done.stderr
    assert len(done.stderr) < 3000


@pytest.mark.sweep
def test_scratch_does_not_grow_with_the_epochs(shop, fragile):
    """The pipe command counts what is in TMPDIR whenever an epoch begins."""
    shop.transpile(fragile / "fragile", trainers=1)
    scratch, counts = Path(tempfile.mkdtemp()), shop.folder / "counts"
    pipe = f"find {scratch} -type d | wc -l >>{counts}; cat"
    flags = ["--data", write_data(shop, samples=3)[0], "--epochs", 6, "--pipe-command", pipe]
    shop.run(*flags, env={"TMPDIR": str(scratch)})
    scratch.rmdir()
    later = counts.read_text().split()[-4:]
    assert later == later[:1] * 4
    assert int(later[0]) > 1
