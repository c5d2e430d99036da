"""The parts of a cluster that need no Paddle: its variables, its lines and its files."""

import os
import signal
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from scull.cluster import roster, shipping
from scull.cluster.crew import Crew
from scull.cluster.line import Line, await_any
from scull.cluster.pulse import SECONDS_OF_STILLNESS, Pulse
from scull.cluster.roster import Roster
from scull.errors import RoleDiedError, ScullError

PLAIN = {
    roster.SERVERS: "a:1,b:1",
    roster.TRAINERS: "c:1,a:2",
    "PADDLE_TRAINERS_NUM": "2",
    "TRAINING_ROLE": "TRAINER",
    "PADDLE_TRAINER_ID": "0",
}
PIPELINE = {**PLAIN, roster.HETER_WORKERS: "d:1,d:2,e:1", "PADDLE_STAGE_TRAINERS_NUM": "[2, 2, 1]"}


def at(host, port, kind="TRAINER"):
    return {"POD_IP": host, "PADDLE_PORT": str(port), "TRAINING_ROLE": kind}


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({}, "trainer-0"),
        ({"PADDLE_TRAINER_ID": "1"}, "trainer-1"),
        (at("a", 2), "trainer-1"),
        (at("elsewhere", 1), "trainer-0"),
        (at("b", 1, "PSERVER"), "server-1"),
        ({**at("10.1.1.1", 8, "PSERVER"), roster.SERVERS: "127.0.0.1:7, 127.0.0.1:8"}, "server-1"),
    ],
)
def test_finds_its_own_role(variables, name):
    assert Roster.read({**PLAIN, **variables}, 2, [2]).me.name == name


def test_heter_workers_fill_the_stages_in_order():
    found = Roster.read({**PIPELINE, **at("d", 2, "HETER_TRAINER")}, 2, [2, 2, 1])
    assert (found.me.name, found.leader.name) == ("stage-1.1", "stage-0.0")
    assert str(found.members[-1]) == "stage-2.0 (e:1)"


@pytest.mark.parametrize(
    ("variables", "replicas", "message"),
    [
        ({roster.SERVERS: "a:1"}, [2], "servers is 2, but PADDLE_PSERVERS_IP_PORT_LIST has 1"),
        ({}, [3], "trainers is 3, but PADDLE_TRAINER_ENDPOINTS has 2"),
        ({"PADDLE_TRAINERS_NUM": "4"}, [2], "trainers is 2, but PADDLE_TRAINERS_NUM has 4"),
        ({}, [2, 1], "heter workers is 1, but PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST has 0"),
        (PIPELINE, [2], "heter workers is 0, but PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST has 3"),
        (PIPELINE, [2, 1, 2], "is [2, 1, 2], but PADDLE_STAGE_TRAINERS_NUM has [2, 2, 1]"),
        ({"TRAINING_ROLE": "COORDINATOR"}, [2], 'TRAINING_ROLE is "COORDINATOR"'),
        ({roster.TRAINERS: ""}, [2], "PADDLE_TRAINER_ENDPOINTS is not set"),
        ({roster.SERVERS: "a,b"}, [2], "must be a list of HOST:PORT"),
        ({roster.SERVERS: "a:1,b..c:1"}, [2], "must be a list of HOST:PORT"),
        ({roster.SERVERS: "a:1,b:70000"}, [2], "must be a list of HOST:PORT"),
        ({roster.SERVERS: "a:1,a:2"}, [2], "server-1 and trainer-1 are both at a:2"),
        ({"PADDLE_TRAINER_ID": "2"}, [2], "must be from 0 to 1"),
        (at("a", 9, "PSERVER"), [2], '"a:9", which is not in PADDLE_PSERVERS_IP_PORT_LIST'),
    ],
)
def test_refuses_variables_that_do_not_fit(variables, replicas, message):
    with pytest.raises(ScullError) as raised:
        Roster.read({**PLAIN, **variables}, 2, replicas)
    assert message in raised.value.message


@pytest.fixture
def pair():
    """pair() gives the two ends of a line."""
    made = []

    def connect():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            made.append(Line(socket.create_connection(listener.getsockname())))
            made.append(Line(listener.accept()[0]))
        return made[-2:]

    yield connect
    for line in made:
        line.close()


def test_the_leader_blames_the_dead_server_and_not_the_trainer_that_crashed_first(pair):
    team = Roster.read(PLAIN, 2, [2])
    server, _, _, trainer = team.members
    (to_server, at_server), (to_trainer, at_trainer) = pair(), pair()
    crew = Crew(team, {server: to_server, trainer: to_trainer})
    crash = RoleDiedError("role-died", "crashed", "", role="trainer-1", signal=signal.SIGSEGV)
    at_trainer.send("failed", name=trainer.name, error=vars(crash))
    with pytest.raises(ScullError, match="crashed") as first:
        crew.gather(None)
    at_server.close()
    assert crew.settle(first.value).message == "server-0 (a:1) is gone: its process has ended"
    assert at_trainer.receive()["name"] == "server-0"


def test_a_killed_trainer_is_the_cause_whatever_its_message_says(pair):
    team = Roster.read(PLAIN, 2, [2])
    server, _, _, trainer = team.members
    (to_server, at_server), (to_trainer, at_trainer) = pair(), pair()
    crew = Crew(team, {server: to_server, trainer: to_trainer})
    death = RoleDiedError("role-died", "x", "", role="trainer-1", signal=signal.SIGKILL)
    at_trainer.send("failed", name=trainer.name, error=vars(death))
    with pytest.raises(ScullError) as first:
        crew.gather(None)
    at_server.close()
    assert crew.settle(first.value).member == trainer


def test_a_member_with_a_stopped_process_falls_silent(pair):
    server = Roster.read(PLAIN, 2, [2]).members[0]
    near, far = pair()
    ours = Pulse({server: near}, is_directed=False)

    def beat(times):
        for _ in range(times):
            ours.beat()
        return ours.silent

    def is_heard():
        while await_any([far], 0.1):
            far.poll()
        ours.beat()
        return await_any([far], 0.2)

    assert beat(2 * SECONDS_OF_STILLNESS) is None, "one that is still starting has not beaten yet"
    far.send("beat")
    await_any([near], 10)
    assert beat(SECONDS_OF_STILLNESS) is None
    assert beat(1) == server

    with subprocess.Popen(["sleep", "60"]) as child:
        try:
            assert is_heard()
            child.send_signal(signal.SIGSTOP)
            os.waitpid(child.pid, os.WUNTRACED)
            assert not is_heard()
        finally:
            child.kill()


def test_each_server_gets_its_own_shards_and_stays_in_its_folder(pair, tmp_path, monkeypatch):
    team = Roster.read(PLAIN, 2, [2])
    lines, desks = {}, []
    monkeypatch.setattr(shipping.signal, "pause", lambda: None)
    with socket.create_server(("127.0.0.1", 0)) as port:
        for server in team.of_kind("PSERVER"):
            lines[server], far = pair()
            arguments = (far, tmp_path / server.name, port.getsockname(), None)
            desks.append(threading.Thread(target=shipping.keep_desk, args=arguments, daemon=True))
            desks[-1].start()
        shipper = shipping.Shipper(team, lines, tmp_path / "leader")
        folder = tmp_path / "leader/start/000"
        folder.mkdir(parents=True)
        for shard in range(5):
            (folder / f"part-{shard}").write_bytes(b"1\n" * 10**6)
        shipper.deliver_shards(folder)

    def sizes(name):
        return [path.stat().st_size // 10**6 for path in sorted((tmp_path / name).rglob("part-*"))]

    assert (sizes("server-0"), sizes("server-1")) == ([2, 2, 2, 0, 0], [0, 0, 0, 2, 2])
    with pytest.raises(ScullError, match=r"server-0 \(a:1\) is gone"):
        shipper.call_roll()
    for line, desk in zip(lines.values(), desks):
        with suppress(OSError):
            line.send("discard", path="../leader")
        desk.join()
    assert sizes("leader") == [2] * 5
