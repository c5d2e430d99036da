"""--resume, SIGTERM and --max-restarts, on real jobs."""

import json
import os
import signal
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from living import position_of, process_of, running, samples_passed, samples_trained, signal_all

from hosts import JOIN, LAUNCHER, assert_all_succeed, descendants, endpoint, endpoints
from jobs import as_matrix, saved_weights
from scull.weights import saved

pytestmark = pytest.mark.paddle
sweep = pytest.mark.sweep
SIZES = (600, 440)
EPOCH = sum(SIZES)
KINDS = {
    "sync": "--mode sync",
    "async": "--mode async",
    "half-async": "--mode half-async",
    "geo": "--mode geo",
    "pipeline": "--auto-place",
    "classic-sync": "--mode sync --runtime classic",
    "classic-async": "--mode async --runtime classic",
    "classic-geo": "--mode geo --runtime classic",
}


@pytest.fixture
def case(shop, root, scull):
    """The testdata model, with a file for each of two trainers."""
    lines = (root / "testdata/ctr/train-0.txt").read_text().splitlines(keepends=True)
    files = [shop.folder / "a", shop.folder / "b"]
    files[0].write_text("".join(lines[: SIZES[0]]))
    files[1].write_text("".join(lines[SIZES[0] : EPOCH]))
    folder = shop.folder / "saved"

    def transpile(kind):
        flags = ["--trainers", 2, "--servers", 1, *KINDS[kind].split()]
        scull("transpile", root / "testdata/ctr", "-o", shop.job, *flags)

    flags = [shop.job, "--data", *files, "--batch-size", 10, "--save", folder]
    return SimpleNamespace(
        transpile=transpile,
        files=files,
        folder=folder,
        flags=flags,
        start=lambda *more: running(shop.folder, root / "scull", "run", *flags, *more),
        run=lambda *more, **how: scull("run", *flags, *more, **how),
    )


def results_in(log):
    return json.JSONDecoder().raw_decode(log, log.index('{\n  "mode"'))[0]


def assert_saved_in_mid_run(folder):
    assert not saved.read(folder).manifest.finished
    assert 0 < samples_trained(folder) == samples_passed(folder, *SIZES)


@pytest.mark.sweep_except("sync", "classic-async")
@pytest.mark.parametrize("kind", KINDS)
def test_sigterm_to_every_process_saves_and_the_run_resumes_once(case, kind):
    case.transpile(kind)
    more = ["--resume", "--max-restarts", 2, "--pipe-command", "cat | sh -c 'sleep 0.1; cat'"]
    with case.start(*more, "--epochs", 10**6) as run:
        run.await_text("epoch 1:")
        began = time.monotonic()
        signal_all([*descendants(run.process.pid), run.process.pid])
        assert run.wait() == 143, run.log
        print(f"{kind} saved and ended {time.monotonic() - began:.1f} s after SIGTERM")
    assert f"stopped by SIGTERM, after saving {case.folder}" in run.log
    assert "restart" not in run.log
    assert_saved_in_mid_run(case.folder)

    epochs = position_of(case.folder).epoch + 2
    case.run(*more, "--epochs", epochs, "--load", "absent")
    assert samples_trained(case.folder) == epochs * EPOCH
    before = saved.read(case.folder).checksum
    again = case.run(*more, "--epochs", epochs)
    assert "has already finished" in again.stderr
    assert again.stdout == f"trained on 0 samples\nsaved {case.folder}\n"
    assert saved.read(case.folder).checksum == before


@pytest.mark.sweep_except("async")
@pytest.mark.parametrize("kind", KINDS)
def test_a_killed_server_is_started_again_with_all_other_roles(case, shop, kind):
    case.transpile(kind)
    more = ["--epochs", 4, "--save-every", 25, "--max-restarts", 1, "--json"]
    with case.start(*more, "--log-dir", shop.folder / "logs") as run:
        run.await_text("saved ")
        os.kill(process_of(run.process.pid, "server-0"), signal.SIGKILL)
        assert run.wait() == 0, run.log
    assert f"restart 1 of 1, from {case.folder}" in run.log
    assert samples_trained(case.folder) == 4 * EPOCH
    assert [each["samples"] for each in results_in(run.log)["epochs"]] == [EPOCH] * 4
    assert "another attempt" in (shop.folder / "logs/server-0.log").read_text()


@sweep
def test_a_sync_run_ends_with_the_weights_of_one_that_nothing_disturbed(case, shop):
    case.transpile("sync")
    more = ["--epochs", 6, "--shuffle", "--resume", "--max-restarts", 1]
    case.run(*more)
    whole = case.folder.rename(shop.folder / "whole")
    with case.start(*more) as run:
        run.await_text("epoch 1:")
        os.kill(process_of(run.process.pid, "server-0"), signal.SIGTERM)
        assert run.wait() == 143, run.log
    with case.start(*more, "--save-every", 40) as run:
        run.await_text("saved ")
        os.kill(process_of(run.process.pid, "trainer-1"), signal.SIGKILL)
        assert run.wait() == 0 and "restart 1" in run.log, run.log
    expected, found = saved_weights(whole), saved_weights(case.folder)
    for name in expected:
        assert np.abs(as_matrix(found[name]) - as_matrix(expected[name])).max() < 1e-5


@sweep
def test_restarts_run_out_and_never_take_up_an_earlier_runs_checkpoint(case):
    case.transpile("async")
    case.run("--steps", 3)
    before = saved.read(case.folder).checksum
    with case.start("--epochs", 10**6, "--max-restarts", 1) as run:
        run.await_text("epoch 1:")
        os.kill(process_of(run.process.pid, "trainer-0"), signal.SIGKILL)
        run.await_text("restart 1 of 1, from the beginning")
        while run.log.count("epoch 1:") < 2:
            time.sleep(0.1)
        os.kill(process_of(run.process.pid, "server-0"), signal.SIGKILL)
        assert run.wait() == 1
    assert "error[role-died]: server-0 was killed by SIGKILL" in run.log
    assert saved.read(case.folder).checksum == before


@sweep
def test_bad_data_is_not_tried_again(case):
    case.transpile("async")
    case.files[0].write_text(case.files[0].read_text() * 3 + "1 0\n")
    done = case.run("--max-restarts", 3, check=False)
    assert done.returncode == 1
    assert "error[data-malformed]" in done.stderr and "restart" not in done.stderr


@sweep
def test_a_finished_base_is_scored_again_and_a_longer_run_adds_only_the_rest(case):
    case.transpile("sync")
    case.run("--resume", "--steps", 5)
    case.run("--resume", "--steps", 8)
    assert samples_trained(case.folder) == 160
    more = ["--resume", "--epochs", 2, "--save-mode", "base", "--eval", case.files[1], "--json"]
    first, second = (json.loads(case.run(*more).stdout) for _ in range(2))
    assert samples_trained(case.folder) == 2 * EPOCH
    assert second["epochs"] == [] and second["saved"] == first["saved"]
    assert second["eval"][0]["loss"] == pytest.approx(first["eval"][0]["loss"], abs=1e-6)


@sweep
@pytest.mark.parametrize("ending", ["the time limit", "SIGINT"])
def test_a_save_that_cannot_be_made_does_not_hold_the_job(case, ending, wait_until_ended):
    case.transpile("sync")
    with case.start("--epochs", 10**6, "--stop-timeout", 100 if ending == "SIGINT" else 2) as run:
        run.await_text("epoch 1:")
        processes = descendants(run.process.pid)
        os.kill(process_of(run.process.pid, "trainer-1"), signal.SIGSTOP)
        began = time.monotonic()
        run.process.terminate()
        if ending == "SIGINT":
            time.sleep(1)
            run.process.send_signal(signal.SIGINT)
        assert run.wait() == (130 if ending == "SIGINT" else 143)
        assert time.monotonic() - began < 6
    assert ending == "SIGINT" or "the checkpoint was not complete after 2 s" in run.log
    wait_until_ended(processes)
    assert not case.folder.exists()


@sweep
def test_a_python_program_ends_of_sigterm_only_when_its_job_has_saved(case, shop):
    case.transpile("async")
    code = (
        "import scull, sys; job, save, epochs, *data = sys.argv[1:]; scull.Job(job).run("
        "data, batch_size=10, epochs=int(epochs), save=save, resume=True, max_restarts=1)"
    )

    def start(epochs):
        command = [sys.executable, "-c", code, shop.job, case.folder, epochs, *case.files]
        return running(shop.folder, *command, env={"PYTHONPATH": str(LAUNCHER)})

    with start(10**6) as run:
        run.await_text("epoch 1:")
        run.process.terminate()
        assert run.wait() == -signal.SIGTERM
    assert_saved_in_mid_run(case.folder)
    epochs = position_of(case.folder).epoch + 1
    with start(epochs) as run:
        assert run.wait() == 0, run.log
    assert samples_trained(case.folder) == epochs * EPOCH


class Cluster:
    """A server on host 0, trainers on hosts 1 and 2, and a pipeline's second stage on host 3."""

    def __init__(self, network, case, kind):
        case.transpile(kind)
        self._network, self._flags = network, case.flags
        self._kinds = {0: "PSERVER", 1: "TRAINER", 2: "TRAINER"}
        self._variables = {}
        if kind == "pipeline":
            self._kinds[3] = "HETER_TRAINER"
            self._variables = {"PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST": endpoints(3)}

    def play(self, host, *more):
        team = (self._kinds[host], [0], [1, 2])
        return self._network.play(host, *team, JOIN, *self._flags, *more, **self._variables)

    def play_all(self, *more):
        return {host: self.play(host, *more) for host in self._kinds}


ON_HOSTS = ["async", "sync", "pipeline", "classic-sync"]


@sweep
@pytest.mark.parametrize("kind", ON_HOSTS)
def test_sigterm_to_one_host_or_to_all_saves_and_ends_them_all(case, network, kind):
    cluster = Cluster(network, case, kind)
    for struck in ([0], [0, 1, 2]):
        hosts = cluster.play_all("--resume", "--max-restarts", 1, "--epochs", 10**6)
        hosts[1].await_text("samples in")
        for host in struck:
            hosts[host].kill(signal.SIGTERM)
        for each in hosts.values():
            assert each.wait() == 143 and "after saving" in each.log, each.log
        assert_saved_in_mid_run(case.folder)
    epochs = position_of(case.folder).epoch + 1
    for _ in range(2):
        assert_all_succeed(hosts := cluster.play_all("--resume", "--epochs", epochs))
        assert samples_trained(case.folder) == epochs * EPOCH
    assert "has already finished" in hosts[1].log


@sweep
@pytest.mark.parametrize("kind", ON_HOSTS)
def test_a_cluster_starts_again_after_a_role_dies_and_after_its_leader_is_replaced(
    case, network, kind
):
    cluster = Cluster(network, case, kind)
    more = ["--epochs", 5, "--save-every", 25, "--max-restarts", 2]
    hosts = cluster.play_all(*more)
    hosts[1].await_text("saved ")
    os.kill(process_of(hosts[0].process.pid, "server-0"), signal.SIGKILL)
    hosts[1].await_text("finishing the interrupted run")
    hosts[1].await_text("epoch 2:")
    hosts[1].kill()
    hosts[1] = cluster.play(1, *more)
    assert_all_succeed(hosts)
    assert "restart 2 of 2" in hosts[2].log
    assert "finishing the interrupted run" in hosts[1].log
    assert samples_trained(case.folder) == 5 * EPOCH


@sweep
@pytest.mark.parametrize("fault", ["bad data", "a killed stage"])
def test_every_role_of_a_failed_pipeline_exits_with_an_error(case, network, fault):
    cluster = Cluster(network, case, "pipeline")
    if fault == "bad data":
        case.files[1].write_text(case.files[1].read_text() * 4 + "1 0\n")
        hosts = cluster.play_all("--max-restarts", 3)
        expected = "data-malformed"
    else:
        hosts = cluster.play_all("--epochs", 10**6)
        hosts[1].await_text("epoch 1:")
        os.kill(process_of(hosts[3].process.pid, "stage-1.0"), signal.SIGKILL)
        expected = f"stage-1.0 ({endpoint(3)}) failed"
    assert [each.wait() for each in hosts.values()] == [1] * 4
    assert expected in hosts[1].log
    assert not any("restart" in each.log for each in hosts.values())


@sweep
def test_restarts_from_a_folder_that_only_one_host_sees_are_refused(case, network):
    cluster = Cluster(network, case, "async")
    case.flags[-1] = "saved"
    for each in cluster.play_all("--max-restarts", 1).values():
        assert each.wait() == 2 and "cannot see it to restart from" in each.log, each.log


@sweep
def test_paddles_launcher_passes_sigterm_on(case, network):
    case.transpile("async")
    lists = ["--server_num", 1, "--trainer_num", 2]
    (host,) = network.launch([0], lists, JOIN, *case.flags, "--epochs", 10**6).values()
    host.await_text("epoch 1:")
    os.kill(descendants(host.process.pid)[0], signal.SIGTERM)
    assert host.wait() != 0
    assert_saved_in_mid_run(case.folder)


@sweep
def test_ctrl_c_saves_nothing_and_leaves_nothing(case, shop):
    case.transpile("async")
    with case.start("--epochs", 10**6, "--max-restarts", 1) as run:
        run.await_text("epoch 1:")
        os.killpg(run.process.pid, signal.SIGINT)
        assert run.wait() == 130 and "stopped by SIGINT" in run.log, run.log
    assert not case.folder.exists() and not list(shop.folder.glob("command-*/scull-*"))
