"""What --resume, SIGTERM and --max-restarts decide, without a job."""

import os
import signal
from pathlib import Path

import pytest

from scull.data.position import Cursor, Position, Quota
from scull.errors import RoleDiedError, ScullError, UsageError
from scull.lifecycle.checkpointing import Saving
from scull.lifecycle.events import LegReport, Published
from scull.lifecycle.pacing import Period
from scull.lifecycle.restarting import Course, Journal
from scull.lifecycle.resuming import after_resume
from scull.lifecycle.stopping import Stopper
from scull.manifest.checkpoint import Reading, Team
from scull.options import RunOptions
from scull.process.supervisor import Role, supervise
from scull.process.waiting import wait_until
from scull.weights import saved

READING = Reading("monday", False, None, None, 1, 1)
KILLED = RoleDiedError("role-died", "killed", "", role="server-0", signal=9, is_mishap=True)


def checkpoint(folder, cursor, quota, epoch=None):
    """Of a run that began in epoch 2."""
    saving = Saving(folder, "full", None, Period(), Team("sync", 1, [1]), READING, 2, quota=quota)
    with saving.writer([[cursor]], epoch) as writer:
        writer.add_program(cursor.steps, {})
    return saved.read(folder)


def test_a_finished_run_counts_against_the_quota_of_the_next(tmp_path):
    own = checkpoint(tmp_path / "saved", Cursor(3, 40, 9), Quota(2, 9))
    assert after_resume(own, READING, Quota(2, 9)) is None
    assert after_resume(own, READING, Quota(1, 5)) is None
    for more in (Quota(2, 12), Quota(2, None), Quota(3, 9)):
        assert after_resume(own, READING, more) == Position(2, 3, [[Cursor(3, 40, 9)]])
    assert after_resume(own, READING._replace(data="tuesday"), Quota(2, 9)) == Position()


@pytest.mark.parametrize("change", [{"trainers": 2}, {"shuffle": True, "seed": 1}])
def test_the_same_files_in_another_order_are_not_trained_again(tmp_path, change):
    own = checkpoint(tmp_path / "saved", Cursor(4, 0, 9), Quota(2))
    assert after_resume(own, READING._replace(**change), Quota(2)) is None
    with pytest.raises(UsageError, match="is of a shorter run"):
        after_resume(own, READING._replace(**change), Quota(3))


def test_an_interrupted_run_is_finished_only_with_its_own_data(tmp_path):
    own = checkpoint(tmp_path / "saved", Cursor(3, 40, 9), Quota(2), epoch=3)
    assert after_resume(own, READING, Quota(2)) == Position(2, 3, [[Cursor(3, 40, 9)]])
    with pytest.raises(UsageError, match="another number of trainers, so samples would be"):
        after_resume(own, READING._replace(trainers=2), Quota(2))


def test_an_epoch_that_has_ended_is_not_ended_again(tmp_path):
    """Its end evicts rows. A save in the last evaluation comes after that."""
    own = checkpoint(tmp_path / "saved", Cursor(4, 0, 9), Quota(2), epoch=3)
    assert after_resume(own, READING, Quota(2)) == Position(2, 4, [[Cursor(4, 0, 9)]])


def test_a_released_checkpoint_is_of_a_finished_run(root):
    own = saved.read(root / "testdata/released/checkpoints/full")
    assert after_resume(own, own.manifest.bookmark.reading, Quota(1)) is None


def test_a_restart_takes_only_a_checkpoint_of_its_own_run(tmp_path):
    folder, loads = tmp_path / "saved", []
    checkpoint(folder, Cursor(3, 0, 1), Quota(1))
    course = Course(RunOptions(load=Path("base"), save=folder, rewind=True, max_restarts=2))

    def attempt():
        options = course.next_options(course.resumes())
        loads.append((options.load, options.rewind))
        if len(loads) == 2:
            checkpoint(folder, Cursor(2, 8, 2), Quota(1), epoch=2)
        raise KILLED

    with pytest.raises(RoleDiedError):
        course.follow(attempt)
    assert loads == [(Path("base"), True), (Path("base"), True), (folder, False)]


@pytest.mark.parametrize(
    ("code", "attempts"),
    [("peer-lost", 3), ("stalled", 3), ("not-finite", 1), ("data-malformed", 1), ("id-range", 1)],
)
def test_only_a_mishap_is_tried_again(code, attempts):
    made = []

    def attempt():
        made.append(code)
        raise ScullError(code, "")

    with pytest.raises(ScullError):
        Course(RunOptions(max_restarts=2)).follow(attempt)
    assert len(made) == attempts


@pytest.mark.parametrize(
    ("said", "number", "would_recur"),
    [
        ("", signal.SIGKILL, False),
        ("ValueError: no", None, True),
        ("dimension mismatch [operator < matmul > error]", signal.SIGABRT, True),
        ("internal error in RPCClient [operator < recv > error]", None, False),
    ],
)
def test_a_death_is_judged_by_how_it_came(tmp_path, said, number, would_recur):
    def die(_reporter):
        print(said, flush=True)
        if number:
            signal.signal(signal.SIGABRT, signal.SIG_DFL)
            signal.raise_signal(number)
        raise SystemExit(1)

    with pytest.raises(RoleDiedError) as death:
        supervise([Role("trainer", die)], tmp_path, [])
    assert ScullError.of(vars(death.value)).would_recur == would_recur


def test_a_spared_role_lives_through_sigterm_and_the_supervisor_hears_of_it(tmp_path):
    heard = tmp_path / "heard"

    def train(_reporter):
        os.kill(os.getpid(), signal.SIGTERM)
        assert wait_until(heard.exists, 20)

    supervise([Role("trainer", train)], tmp_path, [], on_sigterm=heard.touch)
    assert heard.exists()


def test_the_results_keep_only_the_legs_that_were_saved():
    journal = Journal()
    legs = [LegReport(0, 0, "", True, steps, 0, 0, 0) for steps in range(4)]
    journal("trainer-0", legs[0])
    journal("trainer-0", Published("saved", 1, finished=False))
    for role, leg in (("trainer-1", legs[1]), ("trainer-0", legs[2]), ("trainer-1", legs[3])):
        journal(role, leg)
    assert journal.turn_over(1) == [("trainer-0", legs[0]), ("trainer-1", legs[1])]
    assert len(journal.turn_over(1)) == 2


@pytest.mark.parametrize(("saved_steps", "kept"), [(100, 0), (110, 2)])
def test_a_checkpoint_holds_its_legs_though_the_news_of_it_was_lost(saved_steps, kept):
    journal = Journal()
    journal.turn_over(100)
    for role in ("trainer-0", "trainer-1"):
        journal(role, LegReport(0, 0, "", True, 5, 0, 0, 0))
    assert len(journal.turn_over(saved_steps)) == kept


def test_sigterm_waits_for_a_checkpoint_that_comes_after_it():
    stopper, requests = Stopper(60), []
    with stopper.saving_through(lambda: requests.append(1)):
        stopper("trainer-0", Published("saved", 5, finished=False))
        stopper.ask()
        stopper.look()
        stopper.look()
        assert requests == [1]
        stopper("trainer-0", Published("saved", 9, finished=False))
        with pytest.raises(ScullError, match="after saving saved at step 9"):
            stopper.look()
    assert stopper.outcome(KILLED).exit_code == 143


@pytest.mark.parametrize(
    "bad", [{"resume": True}, {"max_restarts": -1}, {"stop_timeout": float("nan")}]
)
def test_bad_options_are_refused(bad):
    (name,) = bad
    with pytest.raises(UsageError, match=name.replace("_", "-")):
        RunOptions(synthetic=True, **bad).require_valid()
