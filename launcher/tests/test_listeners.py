"""Where namespaces are forbidden, a job runs and listens on loopback alone."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from commands import ROOT, give_up, run, run_python
from scull.errors import ScullError
from scull.runtime import listening

SWEEP = pytest.mark.sweep
CTR = ROOT / "testdata/ctr"
DATA = CTR / "test.txt"


def listeners(folder, *command, name="box"):
    """Runs the command on a host of its own, and gives every address that was listened on."""
    if run("unshare", "-rnum", "true", check=False).returncode:
        give_up("this system forbids user namespaces, in which the test's host lives")
    watcher = Path(__file__).with_name("strict_host.py")
    namespaces = ("unshare", "-rnum", "--pid", "--fork", "--kill-child", "--mount-proc")
    done = run_python(*namespaces, sys.executable, watcher, folder, name, *command)
    return [tuple(address) for address in json.loads(done.stdout.splitlines()[-1])], done.stderr


def assert_on_loopback(count, folder, *command, **host):
    found, _ = listeners(folder, *command, **host)
    assert {address for address, _ in found} == {"127.0.0.1"}
    assert len(found) >= count


def test_the_watcher_sees_an_open_port(tmp_path):
    code = """
import socket, subprocess, time
assert subprocess.run(["unshare", "-rn", "true"]).returncode
held = [socket.create_server((host, 7000 + n)) for n, host in enumerate([socket.gethostname(), ""])]
time.sleep(1)
"""
    found, _ = listeners(tmp_path, sys.executable, "-c", code)
    assert found == [("0.0.0.0", 7001), ("10.99.0.5", 7000)]


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 3),
        ({"heter": {"auto_place": True}, "trainers": 1}, 5),
        ({"runtime": "classic"}, 1),
        pytest.param({"mode": "sync"}, 3, marks=SWEEP),
        pytest.param({"mode": "half-async"}, 3, marks=SWEEP),
        pytest.param({"mode": "geo"}, 3, marks=SWEEP),
    ],
    ids=str,
)
@pytest.mark.sweep_except("{}-3", "{'runtime': 'classic'}-1")
def test_a_run_listens_on_loopback(shop, settings, count):
    shop.transpile(CTR, servers=1, **settings)
    flags = ("--data", DATA, DATA, "--steps", 5)
    found, said = listeners(shop.folder, ROOT / "scull", "run", shop.job, *flags)
    assert {address for address, _ in found} == {"127.0.0.1"}
    assert len(found) >= count
    assert "notice[no-isolation]" in said


@SWEEP
def test_so_does_a_prediction_on_a_host_whose_name_has_no_address(shop):
    """Paddle's client would then listen on every address."""
    shop.transpile(CTR, servers=1)
    shop.run("--synthetic", "--steps", 1, "--save", shop.folder / "saved")
    flags = ("--checkpoint", shop.folder / "saved", "--data", DATA, "-o", shop.folder / "out")
    command = (ROOT / "scull", "predict", shop.job, "--fetch", "concat_1.tmp_0", *flags)
    assert_on_loopback(2, shop.folder, *command, name="nameless")


@SWEEP
def test_so_does_a_python_loop(shop, paddle_python):
    shop.transpile(CTR, servers=1, trainers=1)
    code = "import scull, sys\nwith scull.Job(sys.argv[1]).role() as role: role.train(sys.argv[2])"
    assert_on_loopback(2, shop.folder, paddle_python, "-c", code, shop.job, DATA)


@pytest.mark.parametrize(
    ("address", "role", "is_refused"),
    [("10.99.0.5", "", True), ("127.0.0.1", "", False), ("10.99.0.5", "TRAINER", False)],
)
def test_a_paddle_that_cannot_be_confined_is_refused(monkeypatch, address, role, is_refused):
    monkeypatch.setattr(listening.socket, "gethostbyname", lambda _: address)
    monkeypatch.setenv("TRAINING_ROLE", role)
    try:
        listening.confine_clients(SimpleNamespace())
    except ScullError as error:
        assert (error.code, is_refused) == ("open-port", True)
    else:
        assert not is_refused
