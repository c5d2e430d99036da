import atexit
import hashlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from scull.errors import RoleDiedError, ScullError, UsageError
from scull.process.forking import fork
from scull.process.logs import telling_lines
from scull.process.supervisor import Event, Role, supervise
from scull.process.waiting import wait_until

# Prints the ids of the supervisor and then, per role, of its parent, itself and a detached child.
ENDLESS_JOB = """
import os, pathlib, signal, subprocess, sys, time
from scull.errors import ScullError
from scull.lifecycle.events import Status
from scull.process.supervisor import Role, supervise

def linger(reporter):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "120"], start_new_session=True)
    reporter.send(Status(f"{os.getppid()} {os.getpid()} {child.pid}"))
    time.sleep(120)

signal.signal(signal.SIGHUP, signal.SIG_DFL)
print(os.getpid(), flush=True)
try:
    roles = [Role("server", linger, background=True), Role("trainer", linger)]
    supervise(roles, pathlib.Path(sys.argv[1]), [lambda _, event: print(event.text, flush=True)])
except ScullError as error:
    sys.exit(error.exit_code)
"""


@dataclass(frozen=True)
class Said(Event):
    value: object


def idle(reporter):
    time.sleep(120)


def run(tmp_path, *roles):
    events = []
    supervise(roles, tmp_path / "logs", [lambda name, event: events.append((name, event))])
    return events


def start_endless_job(root, tmp_path, *wrapper):
    process = subprocess.Popen(
        [*wrapper, sys.executable, "-c", ENDLESS_JOB, tmp_path],
        cwd=root / "launcher",
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    with process.stdout:
        pids = [int(word) for _ in range(3) for word in process.stdout.readline().split()]
    assert len(pids) == 7
    return process, pids


def test_relays_events_and_keeps_output_in_the_log(tmp_path):
    def train(reporter):
        atexit.register(os.abort)
        print("from Python")
        os.write(2, b"from C++\n")
        reporter.send(Said([np.float32(0.5), 2]))

    events = run(tmp_path, Role("server", idle, background=True), Role("trainer", train))
    assert events == [("trainer", Said([0.5, 2]))]
    assert (tmp_path / "logs/trainer.log").read_text() == "from Python\nfrom C++\n"


def test_large_events_from_many_threads_arrive_whole(tmp_path):
    def train(reporter):
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda n: reporter.send(Said(f"{n:02}" * 50_000)), range(32)))

    events = run(tmp_path, Role("a", train), Role("b", train))
    found = sorted((name, event.value) for name, event in events)
    assert found == [(name, f"{n:02}" * 50_000) for name in "ab" for n in range(32)]


@pytest.mark.parametrize("ends_at_once", [False, True])
def test_a_child_never_inherits_the_lock_of_a_thread_at_work(tmp_path, monkeypatch, ends_at_once):
    """The thread wakes just as the process is being copied."""
    lock, wake, plain_fork = threading.Lock(), threading.Event(), os.fork

    def work():
        wake.wait()
        with lock:
            hashlib.sha256(bytes(1 << 27))

    def ill_timed_fork():
        if not wake.is_set():
            wake.set()
            wait_until(lock.locked, 10)
        child = plain_fork()
        if child and ends_at_once:
            wait_until(lambda: not os.path.exists(f"/proc/self/task/{worker.native_id}"), 10)
        return child

    def body():
        with (tmp_path / "seen").open("a") as file:
            print(lock.locked(), file=file)
        return 7

    (worker := threading.Thread(target=work)).start()
    monkeypatch.setattr(os, "fork", ill_timed_fork)
    assert os.waitstatus_to_exitcode(os.waitpid(fork(body), 0)[1]) == 7
    assert (tmp_path / "seen").read_text() == "False\n"


def test_a_process_forks_once_where_the_kernel_has_no_thread_self(root):
    """It would take its own thread for another, which never sleeps."""
    script = """
import os
from scull.process import forking

forking._OWN_THREAD = forking._OWN_THREAD.with_name("absent")
os.register_at_fork(after_in_parent=lambda: os.write(1, b"."))
os.waitpid(forking.fork(lambda: 0), 0)
"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=root / "launcher", capture_output=True, timeout=60)
    assert (done.stdout, done.stderr) == (b".", b"")


def crash(reporter):
    os.write(2, b"F0101 00:00:00.0 1 table.cc:9] Check failed: rows\nI0101 00:00:00.1 1 a] hi\n")
    os.kill(os.getpid(), signal.SIGTERM)


@pytest.mark.parametrize(
    ("body", "background", "ending"),
    [
        (
            crash,
            True,
            "was killed by SIGTERM\n  | F0101 00:00:00.0 1 table.cc:9] Check failed: rows",
        ),
        (lambda _: {}["x"], False, "exited with code 1\n  | KeyError: 'x'"),
        (lambda _: sys.exit(7), False, "exited with code 7"),
        (lambda _: None, True, "exited with code 0 before the job was done"),
    ],
)
def test_a_dead_role_fails_the_job(tmp_path, body, background, ending):
    with pytest.raises(ScullError) as caught:
        run(tmp_path, Role("bystander", idle), Role("victim", body, background))
    assert caught.value.message == f"victim {ending}"
    assert str(tmp_path / "logs/victim.log") in caught.value.help


def test_a_death_is_told_in_fields_and_from_this_attempts_log_alone(tmp_path):
    with pytest.raises(RoleDiedError) as first:
        run(tmp_path, Role("victim", crash))
    with pytest.raises(RoleDiedError) as second:
        run(tmp_path, Role("victim", lambda _: sys.exit(7)))
    errors = [ScullError.of(vars(each.value)) for each in (first, second)]
    endings = [(each.role, each.role_exit_code, each.signal) for each in errors]
    assert endings == [("victim", None, signal.SIGTERM), ("victim", 7, None)]
    assert "Check failed" not in second.value.message
    assert "Check failed" in (tmp_path / "logs/victim.log").read_text()


def test_a_roles_own_error_reaches_the_caller(tmp_path):
    def train(reporter):
        raise UsageError("data-bad", "bad line", "mend it", location="a.txt:3")

    with pytest.raises(UsageError) as caught:
        run(tmp_path, Role("trainer-1", train))
    expected = "error[data-bad]: trainer-1: bad line\n  at a.txt:3\n  help: mend it"
    assert (caught.value.render(), caught.value.exit_code) == (expected, 2)


@pytest.mark.parametrize("code", [0, 1])
def test_nothing_outlives_the_call(tmp_path, code):
    pids = []

    def train(reporter):
        reporter.send(Said(subprocess.Popen(["sleep", "120"], start_new_session=True).pid))
        sys.exit(code)

    try:
        supervise([Role("trainer", train)], tmp_path, [lambda _, event: pids.append(event.value)])
        assert code == 0
    except ScullError:
        assert code == 1
    assert not os.path.exists(f"/proc/{pids[0]}")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize(
    ("number", "code"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGKILL, -9)],
)
def test_a_signal_ends_every_process(root, tmp_path, wait_until_ended, send, number, code):
    process, pids = start_endless_job(root, tmp_path)
    send(process.pid, number)
    assert process.wait(30) == code
    wait_until_ended(pids)


def test_the_job_ends_with_the_process_that_started_it(root, tmp_path, wait_until_ended):
    process, pids = start_endless_job(root, tmp_path, "sh", "-c", '"$@"; exit', "sh")
    assert process.pid not in pids
    process.kill()
    process.wait()
    wait_until_ended(pids)


def test_losing_the_keeper_fails_the_job(tmp_path, wait_until_ended):
    pids = []

    def train(reporter):
        reporter.send(Said([os.getppid(), os.getpid()]))
        idle(reporter)

    def on_event(name, event):
        pids.append(event.value[1])
        os.kill(event.value[0], signal.SIGKILL)

    with pytest.raises(ScullError, match="holds the job's roles died"):
        supervise([Role("trainer", train)], tmp_path, [on_event])
    wait_until_ended(pids)


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("ctypes.string_at(0)", "Segmentation fault"),
        ("paddle.matmul(paddle.ones([2, 3]), paddle.ones([2, 3]))", "InvalidArgument"),
    ],
)
def test_finds_the_cause_in_paddles_own_output(tmp_path, run_paddle, failure, cause):
    result = run_paddle("-c", f"import ctypes, paddle; {failure}", check=False, cwd=tmp_path)
    (tmp_path / "log").write_text(result.stderr + result.stdout)
    found = "\n".join(telling_lines(tmp_path / "log"))
    assert cause in found
    assert "Traceback" not in found
