"""The parts that notice a run going wrong, without Paddle."""

import os
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from commands import run_python
from scull.data.feeds import Feed
from scull.data.places import Places, RecentBatches, place_of
from scull.data.position import Cursor, Position
from scull.data.stream import DataOptions, Stream, Supply
from scull.errors import RoleDiedError, ScullError
from scull.lifecycle.divergence import WeightWatch
from scull.lifecycle.events import Diverged, Stepped
from scull.lifecycle.watchdog import Watchdog
from scull.process.logs import telling_lines
from scull.process.roles import Busy
from scull.process.supervisor import Role, supervise


def looks_until_failure(watchdog, most=100):
    for looks in range(1, most):
        try:
            watchdog.look()
        except ScullError as error:
            return looks, error
    return None, None


def test_any_event_puts_off_a_stall():
    watchdog = Watchdog(10, count().__next__)
    for event in (Stepped(1, 0.5), Busy()):
        assert looks_until_failure(watchdog, most=11) == (None, None)
        watchdog("trainer-0", event)
    looks, error = looks_until_failure(watchdog)
    assert (looks, error.code) == (13, "stalled")


def test_neither_a_suspended_supervisor_nor_no_limit_is_a_stall():
    assert looks_until_failure(Watchdog(10, count(step=3600).__next__), most=5) == (None, None)
    assert looks_until_failure(Watchdog(0, count().__next__)) == (None, None)


def test_every_trainer_that_diverges_is_heard():
    watchdog = Watchdog(0, count().__next__)
    watchdog("trainer-0", Diverged("", "a:1-8"))
    watchdog.look()
    watchdog("trainer-1", Diverged("the loss", "b:9-16"))
    _, error = looks_until_failure(watchdog)
    assert error.message.startswith("trainer-1: the loss is no longer finite")
    assert error.location == "a:1-8\n  or b:9-16"


LOADING_JOB = """
import sys, time
from pathlib import Path
from scull.process.supervisor import Role, supervise
folder, reads = Path(sys.argv[1]), int(sys.argv[2])

def load(_reporter):
    with (folder / "shard").open("rb", buffering=0) as shard:
        while not (folder / "enough").exists():
            print("waiting", shard.read(reads))
            time.sleep(0.05)

signs, end = [], time.monotonic() + (60 if reads else 3.5)

def goes_on(_):
    if len(signs) > 2 or time.monotonic() > end:
        (folder / "enough").touch()
    return False

supervise([Role("server", load)], folder, [lambda _, event: signs.append(event)], goes_on)
print(len(signs))
"""


@pytest.mark.parametrize("reads", [True, False])
def test_reading_a_file_is_work_and_logging_is_not(tmp_path, reads):
    """In a fresh process, since roles would inherit pytest's output, which may be a file."""
    (tmp_path / "shard").write_bytes(bytes(10_000))
    signs = int(run_python(sys.executable, "-c", LOADING_JOB, tmp_path, int(reads)).stdout)
    # That a file is open at all is news once or, if the role starts late, twice.
    assert (signs > 2) == reads


def test_a_death_is_blamed_before_the_failed_request_that_it_caused(tmp_path, monkeypatch):
    def train(_reporter):
        (tmp_path / "failed").touch()
        raise ScullError("request-failed", "lost")

    def serve(_reporter):
        while not (tmp_path / "failed").exists():
            time.sleep(0.01)
        time.sleep(0.1)
        sys.exit(3)

    with pytest.raises(RoleDiedError) as caught, monkeypatch.context() as patient:
        patient.setattr("scull.process.supervisor._SECONDS_FOR_CAUSES", 60)
        supervise([Role("trainer", train), Role("server", serve, True)], tmp_path, [])
    assert caught.value.role == "server"
    with pytest.raises(ScullError, match="trainer: lost"):
        supervise([Role("trainer", train)], tmp_path, [])


def test_a_weight_that_is_not_finite_is_named():
    weights = {"a": np.ones(3), "b": np.ones(3)}
    watch = WeightWatch(list(weights), weights.__getitem__)
    assert watch.fault() is None
    weights["b"][1] = np.inf
    assert watch.fault(now=True) == 'the weight "b"'


def test_places_are_ranges_of_lines():
    def lines(path, *numbers):
        return Places([Path(path)] * len(numbers), numbers)

    assert place_of(lines("b", 9), lines("a", 18, 3, 17)) == "a:3,17-18; b:9"
    assert place_of(lines("a", *range(1, 1000, 2))).endswith(",125,...,999")
    recent = RecentBatches(batch_size=2, threads=1)
    for step in (1, 2, 3):
        recent.add(step, lines("a", 2 * step - 1, 2 * step))
    assert recent.place(2, 3) == "a:3-6"


@pytest.mark.parametrize(
    ("samples", "options", "cursor", "supply"),
    [
        (3, {}, Cursor(), Supply.FOUND),
        (0, {}, Cursor(), Supply.EMPTY),
        (3, {"drop_last": True}, Cursor(), Supply.EMPTY),
        (0, {"steps": 0}, Cursor(), Supply.UNASKED),
        (0, {"epochs": 0}, Cursor(), Supply.UNASKED),
        (3, {}, Cursor(0, 3, 0), Supply.FOUND),
        (3, {"steps": 2}, Cursor(0, 2, 2), Supply.FOUND),
        (0, {}, Cursor(0, 2, 2), Supply.EMPTY),
    ],
)
def test_data_that_gives_nothing_is_told_from_a_run_with_nothing_left(
    tmp_path, samples, options, cursor, supply
):
    (tmp_path / "data").write_text("1 1\n" * samples)
    data = DataOptions((tmp_path / "data",), position=Position(0, 0, [[cursor]]), **options)
    stream = Stream(data, [Feed("id", "int64", (-1, 1))], 0, 1)
    for batches in stream.epochs():
        list(batches)
    assert stream.supply == supply


def test_a_failed_op_is_found_ahead_of_dumped_tensors(tmp_path):
    dump = "weight:2:0.1,0.2\n" * 20_000
    (tmp_path / "log").write_text(f"Error: no fit\n  [operator < mul > error]\n{dump}")
    assert telling_lines(tmp_path / "log") == ["Error: no fit", "[operator < mul > error]"]


HOLDER = """
import sys
from scull.errors import RoleDiedError
from scull.lifecycle.workspace import workspace
from scull.options import RunOptions

with workspace(RunOptions()) as (scratch, logs):
    (scratch / "shards").mkdir()
    print(scratch.name, logs.name, flush=True)
    if sys.stdin.read():
        raise RoleDiedError("role-died", "", "", role="server-0")
"""


def test_the_next_run_removes_only_what_a_killed_run_of_this_user_left(tmp_path, root):
    def start():
        process = subprocess.Popen(
            [sys.executable, "-c", HOLDER],
            cwd=root / "launcher",
            env={**os.environ, "TMPDIR": str(tmp_path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return process, process.stdout.readline().split()

    (tmp_path / "scull-notes").mkdir()
    (live, of_live), (failed, of_failed), (killed, _), (other, of_other) = (start() for _ in "1234")
    failed.communicate("die")
    for process in (killed, other):
        process.kill()
        process.communicate()
    foreign = of_other if os.geteuid() == 0 else []
    for name in foreign:
        os.chown(tmp_path / name, 12345, 12345)
    start()[0].communicate()
    kept = {"scull-notes", of_failed[1], *foreign}
    assert set(os.listdir(tmp_path)) == {*kept, *of_live}
    live.communicate()
    assert set(os.listdir(tmp_path)) == kept
