"""Jobs on test hosts, which share no scratch folder, under Paddle's launcher and its variables."""

import json
import os
import re
import signal
import time
from contextlib import suppress

import classic_jobs
import numpy as np
import pytest
from strict_host import listeners

from hosts import JOIN, assert_all_succeed, endpoint, endpoints, eventually
from jobs import as_matrix, assert_exact, bounded, saved_weights

pytestmark = pytest.mark.paddle
sweep = pytest.mark.sweep
HETER = {"auto_place": True, "costs": {"link_gigabytes_per_second": 1000}}


def results(started):
    text = started.log
    return json.JSONDecoder().raw_decode(text, text.index('{\n  "mode"'))[0]


def ctr_data(root):
    folder = root / "testdata/ctr"
    return ["--data", folder / "train-0.txt", folder / "train-1.txt", "--eval", folder / "test.txt"]


def manifest(checkpoint):
    return json.loads((checkpoint / "checkpoint.json").read_text())


@pytest.mark.sweep
def test_a_killed_server_fails_the_trainers_and_the_job_resumes(shop, network, models):
    """Through the real launcher, and to the weights of a run on one machine that never stopped."""
    shop.transpile(models / "plain", mode="sync", tables=bounded("emb"))
    flags = ["--data", *shop.regression_data(120, 90), "--batch-size", 4]
    saved, whole = shop.folder / "saved", shop.folder / "whole"
    lists = ["--servers", endpoints(0, 1), "--trainers", endpoints(2, 3)]
    command = [JOIN, shop.job, *flags, "--save", saved]

    hosts = network.launch([3, 0, 2, 1], lists, *command, "--save-every", 20, "--epochs", 1000)
    hosts[2].await_text("saved ")
    hosts[1].kill()
    killed = time.monotonic()
    hosts[3].await_text("error[")
    print(f"the second trainer failed {time.monotonic() - killed:.1f} s after the server")
    for trainer in (hosts[2], hosts[3]):
        assert trainer.wait() != 0
        assert re.search(rf"error\[peer-\w+\]: server-1 \({endpoint(1)}\)", trainer.log), (
            trainer.log
        )
        assert f"with --resume to go on from {saved}" in trainer.log
    assert hosts[0].wait() != 0
    assert not manifest(saved)["finished"]
    midway = {name: np.array(as_matrix(value)) for name, value in saved_weights(saved).items()}

    epochs = manifest(saved)["position"]["epoch"] + 2
    hosts = network.launch([0, 1, 2, 3], lists, *command, "--load", saved, "--epochs", epochs)
    assert_all_succeed(hosts)
    assert "finishing the interrupted run" in hosts[2].log
    assert "not-shared" not in hosts[2].log
    assert manifest(saved)["programs"][0]["steps"] == 30 * epochs
    shop.run(*flags, "--epochs", epochs, "--save", whole)
    expected, found = saved_weights(whole), saved_weights(saved)
    for name in expected:
        assert np.abs(as_matrix(found[name]) - as_matrix(expected[name])).max() < 1e-5
        assert np.abs(as_matrix(found[name]) - midway[name]).max() > 1e-3


@pytest.mark.sweep
def test_a_pipeline_trains_under_the_old_launcher(shop, network, root):
    shop.transpile(root / "testdata/ctr", trainers=1, servers=1, heter=HETER)
    lists = ["--servers", endpoint(0), "--workers", endpoint(1)]
    lists += ["--heter_workers", endpoint(2), "--heter_devices", "cpu"]
    saved = shop.folder / "saved"
    hosts = network.launch(
        [2, 1, 0], lists, JOIN, shop.job, *ctr_data(root), "--save", saved, "--json"
    )
    assert_all_succeed(hosts)
    assert "this is stage-1.0" in hosts[2].log
    result = results(hosts[1])
    assert [(each["loop"], each["samples"]) for each in result["epochs"]] == [("pipeline", 4800)]
    assert result["eval"][0]["loss"] < 0.5
    # Adam's moments of the dense weights are on the heter worker's host alone.
    assert any(
        name.startswith("hidden.w_moment") for name in manifest(saved)["programs"][0]["state"]
    )


@sweep
def test_a_pipeline_with_replicas(shop, network, root):
    shop.transpile(root / "testdata/ctr", servers=1, heter={**HETER, "replicas": [2, 2]})
    lists = ["--servers", endpoint(0), "--workers", endpoints(1, 2)]
    lists += ["--heter_workers", endpoints(3, 4), "--heter_devices", "cpu"]
    flags = ["--save", shop.folder / "saved", "--save-every", 50, "--epochs", 2, "--json"]
    hosts = network.launch(range(5), lists, JOIN, shop.job, *ctr_data(root), *flags)
    assert_all_succeed(hosts)
    assert results(hosts[1])["eval"][0]["loss"] < 0.5


@pytest.mark.parametrize(
    "mode", ["async", pytest.param("half-async", marks=sweep), pytest.param("geo", marks=sweep)]
)
def test_trains_with_no_shared_folder_and_says_so(shop, network, root, mode):
    eviction = {} if mode == "geo" else {"id_emb": {"eviction": {"after_unseen_epochs": 5}}}
    shop.transpile(root / "testdata/ctr", mode=mode, tables=eviction)
    flags = [*ctr_data(root), "--epochs", 2, "--save", "saved", "--json"]
    hosts = network.play_all([0, 1], [2, 3], JOIN, shop.job, *flags)
    assert_all_succeed(hosts)
    result = results(hosts[2])
    assert [each["trainer_steps"] for each in result["epochs"]] == [[75, 75]] * 2
    assert result["eval"][0]["loss"] < (0.6 if mode == "geo" else 0.47)
    assert "warning[not-shared]: saved is written on this host, where trainer-1" in hosts[2].log
    assert len(saved_weights(network.disk(2) / "saved")["id_emb"]) == 90
    assert [list((network.disk(host) / "tmp").iterdir()) for host in hosts] == [[]] * 4

    hosts = network.play_all([0, 1], [2, 3], JOIN, shop.job, *flags, "--load", "saved")
    for each in hosts.values():
        assert each.wait() == 2
        assert f"error[not-shared]: trainer-1 ({endpoint(3)}) does not see saved" in each.log


@sweep
def test_three_servers_by_name_are_exact(shop, network, models):
    shop.transpile(models / "plain", mode="sync", servers=3, tables=bounded("emb"))
    lists = ["--servers", "host0:7000,host1:7000,host2:7000", "--workers", "host3:7000,host0:7001"]
    launcher = [network.python, "-m", "paddle.distributed.launch", "--log_dir", "{logs}", *lists]
    command = [JOIN, shop.job, "--data", *shop.regression_data(90, 50), "--compare", "--json"]
    # Here the launcher gives rank 0 to the second trainer of the list.
    hosts = {h: network.start(h, *launcher, *command, env={"POD_IP": f"host{h}"}) for h in range(4)}
    assert_all_succeed(hosts)
    assert_exact(results(hosts[3]))


@sweep
def test_scull_run_is_a_role_under_the_launcher(shop, network, root):
    shop.transpile(root / "testdata/ctr")
    lists = ["--server_num", 2, "--trainer_num", 2]
    hosts = network.launch(
        [0], lists, root / "scull", "run", shop.job, *ctr_data(root), "--wait", 99
    )
    assert_all_succeed(hosts)
    assert hosts[0].log.count("trained on 4,800 samples") == 1


@sweep
@pytest.mark.parametrize(
    "blow",
    ["unplug", "kill the server alone", "kill the leader", "stop a host", "stop the first trainer"],
)
def test_saves_on_request_and_names_whoever_is_lost(shop, network, root, blow):
    shop.transpile(root / "testdata/ctr")
    saved = shop.folder / "saved"
    flags = [*ctr_data(root), "--epochs", 10**6, "--save", saved]
    hosts = network.play_all([0, 1], [2, 3], JOIN, shop.job, *flags)
    hosts[2].await_text("epoch 1:")
    os.kill(hosts[0].roles()[0], signal.SIGUSR1)
    eventually(saved.exists, lambda: hosts[2].log)
    if blow == "unplug":
        network.unplug(1)
        expected = f"error[peer-lost]: server-1 ({endpoint(1)}) is gone: no answer for 10 s"
    elif blow == "stop a host":
        hosts[1].kill(signal.SIGSTOP)
        expected = f"error[peer-lost]: server-1 ({endpoint(1)}) has been stopped or frozen for 30 s"
        hosts[3].wait()
        hosts[1].resume()
    elif blow == "stop the first trainer":
        os.kill(hosts[2].roles()[2], signal.SIGSTOP)
        expected = f"error[peer-lost]: trainer-0 ({endpoint(2)}) has been stopped or frozen"
    elif blow == "kill the leader":
        hosts[2].kill()
        expected = f"trainer-0 ({endpoint(2)})"
    else:
        os.kill(hosts[1].roles()[2], signal.SIGKILL)
        expected = f"server-1 ({endpoint(1)}) failed with role-died: server-1 was killed by SIGKILL"
    assert 0 not in [each.wait() for each in hosts.values()]
    assert expected in hosts[3].log
    assert expected in hosts[0].log


@pytest.mark.parametrize(
    "mode", ["sync", *(pytest.param(m, marks=sweep) for m in ("async", "half-async", "geo"))]
)
@pytest.mark.sweep
def test_classic_jobs(scull, network, tmp_path, root, mode):
    python = classic_jobs.old_python()
    model = classic_jobs.make_model(tmp_path, "every_rule")
    job = classic_jobs.transpile(scull, model, tmp_path / "job", "--mode", mode, "--trainers", 2)
    files = [classic_jobs.write_data(tmp_path / f"part-{n}", 36 - 9 * n, n) for n in range(2)]
    saved = tmp_path / "saved"
    flags = ["--data", *files, "--batch-size", 3, "--compare", "--json"]
    flags += ["--save", saved, "--save-every", 5]
    hosts = network.play_all([0, 1], [2, 3], JOIN, job, *flags, python=python)
    assert_all_succeed(hosts)
    result = results(hosts[2])
    assert result["epochs"][0]["trainer_steps"] == [12, 9]
    assert manifest(saved)["programs"][0]["steps"] == (12 if mode == "sync" else 21)
    assert max(row["change"] for row in result["compare"]) > 0.01
    if mode == "sync":
        assert max(row["difference"] for row in result["compare"]) < 1e-5


@sweep
@pytest.mark.parametrize("runtime", ["tables", "classic"])
def test_hosts_check_their_files_in_any_locale_and_open_no_other_port(shop, network, root, runtime):
    shop.transpile(root / "testdata/ctr", servers=1, runtime=runtime)
    day, lines = shop.folder / "周一", (root / "testdata/ctr/test.txt").read_text()
    day.mkdir()
    for name, text in {"甲": lines, "甲~": lines, "乙": lines, "丙": lines, "丁": lines}.items():
        (day / name).write_text(text)
    (day / "丙").write_text(f"label user\n{lines}")
    command = (JOIN, shop.job, "--data", day, "--batch-size", 400, "--drop-last", "--json")
    hosts = network.play_all([0], [1, 2], *command, LC_ALL="C")
    for each in hosts.values():
        assert each.wait() == 1 and "header row" in each.log and "丙:1" in each.log, each.log

    (day / "丙").unlink()
    hosts = network.play_all([0], [1, 2], *command, "--epochs", 5, LC_ALL="C")
    seen = set()
    while hosts[1].process.poll() is None:
        with suppress(OSError):
            for each in hosts.values():
                seen.update(found for pid in each.roles() for found in listeners(pid))
        time.sleep(0.05)
    assert_all_succeed(hosts)
    assert results(hosts[1])["epochs"][0]["trainer_steps"] == [7, 3]
    opened = {f"{address}:{port}" for address, port in seen if address != "127.0.0.1"}
    assert endpoint(0) in opened and opened <= set(map(endpoint, hosts))


def test_a_missing_peer_is_named_by_all_who_wait(shop, network, root):
    shop.transpile(root / "testdata/ctr")
    team = [[0, 1], [2, 3], JOIN, shop.job, "--synthetic"]
    alone = network.play(0, "PSERVER", *team, "--wait", 0.5)
    assert alone.wait() == 1
    assert f"error[peer-missing]: waited 0.5 s for trainer-0 ({endpoint(2)})" in alone.log

    patient = [network.play(0, "PSERVER", *team), network.play(3, "TRAINER", *team)]
    for each in [*patient, network.play(2, "TRAINER", *team, "--wait", 8)]:
        assert each.wait() == 1
        assert f"error[peer-missing]: waited 8 s for server-1 ({endpoint(1)})\n" in each.log


def test_hosts_that_disagree_are_refused(shop, network, root):
    shop.transpile(root / "testdata/ctr", servers=1)

    def refusal(other_flags, *flags):
        team = [[0], [1, 2], JOIN, shop.job]
        hosts = [
            network.play(0, "PSERVER", *team, *flags),
            network.play(1, "TRAINER", *team, *flags),
        ]
        hosts.append(network.play(2, "TRAINER", *team, *flags, *other_flags))
        assert 0 not in [each.wait() for each in hosts]
        return hosts[1].log

    wrong = network.play(0, "PSERVER", [0, 3], [1, 2], JOIN, shop.job, "--synthetic")
    assert wrong.wait() == 1
    assert "number of servers is 1, but PADDLE_PSERVERS_IP_PORT_LIST has 2" in wrong.log
    assert "has another --epochs than trainer-0" in refusal(["--epochs", 2], "--synthetic")
    lines = (root / "testdata/ctr/test.txt").read_text().splitlines()
    (network.disk(1) / "part").write_text(lines[0])
    assert f"trainer-1 ({endpoint(2)}) failed with data-missing" in refusal([], "--data", "part")
    (network.disk(2) / "part").write_text(lines[1])
    assert f"--data gives trainer-1 ({endpoint(2)}) other data" in refusal([], "--data", "part")


@pytest.mark.sweep
def test_an_impossible_program_is_refused_where_there_is_java(shop, network, root, scull):
    shop.transpile(root / "testdata/ctr", servers=1, trainers=1)
    program, text = shop.job / "trainer/eval.pb", shop.folder / "eval.pbtxt"
    scull("convert", program, "-o", text)
    text.write_text(text.read_text() + "blocks { idx: 1 parent_idx: 1 }\n")
    scull("convert", text, "-o", program)
    command = [JOIN, shop.job, "--synthetic", "--steps", 1]
    for each in network.play_all([0], [1], *command).values():
        assert each.wait() != 0
        assert "error[bad-block]: block 1 has parent 1" in each.log
    assert_all_succeed(network.play_all([0], [1], *command, JAVA_HOME="/absent"))


def test_an_address_that_only_its_own_host_reaches_is_refused(shop, network, root):
    shop.transpile(root / "testdata/ctr", servers=1, trainers=1)
    variables = {"PADDLE_PSERVERS_IP_PORT_LIST": "localhost:6170", "POD_IP": "localhost"}
    server = network.play(0, "PSERVER", [0], [1], JOIN, shop.job, "--synthetic", **variables)
    assert server.wait() == 2
    assert "would listen on 127.0.0.1, which 10.77.0.11 cannot reach" in server.log


@sweep
def test_strays_are_turned_away_and_the_job_waits_on(shop, network, root, scull):
    shop.transpile(root / "testdata/ctr", servers=1)
    other = shop.folder / "other"
    scull(
        "transpile",
        root / "testdata/ctr",
        "-o",
        other,
        "--servers",
        1,
        "--trainers",
        2,
        "--mode=geo",
    )
    command = [JOIN, shop.job, "--synthetic"]
    leader = network.play(1, "TRAINER", [0], [1, 2], *command)

    def refusal(*arguments, **variables):
        stray = network.play(*arguments, *command, **variables)
        assert stray.wait() == 2
        return stray.log

    assert "different lists of roles" in refusal(3, "PSERVER", [3], [1, 2])
    elsewhere = {"POD_IP": "10.77.0.10"}
    assert "cannot listen there" in refusal(3, "PSERVER", [0], [1, 2], **elsewhere)
    assert "cannot listen there" in refusal(1, "TRAINER", [0], [1, 2])
    twins = [network.play(2, "TRAINER", [0], [1, 2], *command) for _ in range(2)]
    leader.await_text("two processes say that they are trainer-1")
    assert leader.process.poll() is None

    network.play(0, "PSERVER", [0], [1, 2], JOIN, other, "--synthetic")
    assert [each.wait() for each in (leader, *twins)] == [2, 2, 2]
    assert f"server-0 ({endpoint(0)}) has another job than trainer-0" in leader.log
