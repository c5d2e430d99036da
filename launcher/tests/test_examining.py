"""When a run evaluates, what it keeps and when it stops, with scores that are scripted."""

import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from scull.data.feeds import Feed
from scull.data.position import Cursor, Position
from scull.data.stream import DataOptions, Stream
from scull.errors import UsageError
from scull.lifecycle import best
from scull.lifecycle.epochs import Learner, train_epochs
from scull.lifecycle.events import Evaluated, Judged, LegReport
from scull.lifecycle.examining import Examination, Examiner
from scull.lifecycle.pacing import Leg, Pacer, Period, SaveRequestedError, request_file
from scull.lifecycle.watching import Watch, require_sensible
from scull.manifest.metrics import Kind, Metric, Standing
from scull.options import RunOptions
from scull.weights import checkpoint, saved
from scull.weights.start import Start

KEEPS = {"best_folders": (Path("saved.best"),)}


class Scripted(Learner):
    """Ten steps make an epoch. `values` has the metric by step."""

    def __init__(self, folder, values, save_every=math.inf):
        self._file = folder / "data"
        self._file.write_text("1 0\n" * 10)
        self._values = values
        self.pacer = Pacer(Period(steps=save_every), folder)
        self.steps, self.saves, self.events = 0, [], []
        self.asked_at = None

    def run(self, every, epochs=3, standing=None, aim=math.inf, **more):
        position = Position(0, self.steps // 10, [[Cursor(*divmod(self.steps, 10), self.steps)]])
        data = DataOptions((self._file,), batch_size=1, epochs=epochs, position=position)
        period, watch = every and Period(steps=every), Watch("m", 0, aim)
        plan = Examination(period, standing or Standing(metric="m"), position, watch, **more)
        reporter = SimpleNamespace(send=self.events.append)
        examiner = Examiner(plan, self, reporter)
        train_epochs(self, [Stream(data, [Feed("x", "int64", (-1, 1))], 0, 1)], reporter, examiner)
        examiner.finish()
        return self

    def take_leg(self, program, batches):
        steps = len(list(Leg(batches, self.pacer)))
        self.steps += steps
        goes_on = bool(batches.next_size())
        return LegReport(batches.epoch, program, "python", goes_on, steps, steps, 1, 1)

    def scores(self):
        if self.steps == self.asked_at:
            self.asked_at = None
            request_file(self._file.parent).touch()
        if self.pacer.is_save_requested():
            raise SaveRequestedError
        value = self._values[self.steps]
        return [Evaluated("main", 1, 0.5, {}, {"m": value}, {"m": "no reason"}, self.steps)]

    def save(self, epoch, *, mark=None):
        place = "best" if mark.is_best else "end" if epoch is None else "latest"
        self.saves.append((place, self.steps, mark.standing))

    def meet(self, value):
        return [value]

    def settle(self):
        pass

    def end_epoch(self):
        pass

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def evaluated(self):
        return [event.steps for event in self.of(Evaluated)]

    @property
    def saved(self):
        return [save[:2] for save in self.saves]


@pytest.mark.parametrize(
    ("every", "steps"),
    [(None, [10, 20, 30]), (10, [10, 20, 30]), (12, [12, 24, 30]), (99, [30])],
)
def test_no_weights_are_scored_twice_and_the_last_always(tmp_path, every, steps):
    learner = Scripted(tmp_path, range(31)).run(every)
    assert (learner.evaluated, learner.saved) == (steps, [("end", 30)])


def test_saves_and_evaluations_keep_their_own_periods(tmp_path):
    learner = Scripted(tmp_path, range(31), save_every=8).run(12)
    assert learner.evaluated == [12, 24, 30]
    assert learner.saved == [("latest", 8), ("latest", 16), ("latest", 24), ("end", 30)]
    assert [save[2].steps_since for save in learner.saves] == [8, 4, 0, 6]


@pytest.mark.parametrize(
    ("aim", "kept", "last"), [(math.inf, [4, 12], 20), (-math.inf, [4, 8], 16), (1.0, [4], 12)]
)
def test_it_keeps_each_gain_and_stops_after_so_many_misses(tmp_path, aim, kept, last):
    values = {4: 1.1, 8: 0.5, 12: 2.0, 16: 2.0, 20: None}
    learner = Scripted(tmp_path, values).run(4, aim=aim, patience=2, **KEEPS)
    assert learner.saved == [("best", step) for step in kept]
    (judged,) = learner.of(Judged)
    assert (learner.steps, judged.has_stopped_early) == (last, True)
    assert not learner.of(LegReport)[-1].goes_on


@pytest.mark.parametrize(("taken", "ends"), [(0, 1), (4, 1), (7, 0)])
def test_a_run_resumed_after_its_last_step_does_not_end_the_epoch_again(tmp_path, taken, ends):
    learner, ended = Scripted(tmp_path, {}), []
    learner.end_epoch = lambda: ended.append(True)
    position = Position(0, 0, [[Cursor(0, taken, taken)]])
    data = DataOptions((tmp_path / "data",), batch_size=1, steps=7, position=position)
    train_epochs(learner, [Stream(data, [Feed("x", "int64", (-1, 1))], 0, 1)], None)
    assert (learner.steps, len(ended)) == (7 - taken, ends)


def test_epochs_after_the_last_step_do_not_age_rows(tmp_path):
    learner, ended = Scripted(tmp_path, {}), []
    learner.end_epoch = lambda: ended.append(learner.steps)
    data = DataOptions((tmp_path / "data",), batch_size=1, steps=13, epochs=5)
    train_epochs(learner, [Stream(data, [Feed("x", "int64", (-1, 1))], 0, 1)], None)
    assert ended == [10, 13]


def test_a_miss_at_the_end_is_no_early_stop(tmp_path):
    learner = Scripted(tmp_path, {10: 1, 20: 2, 30: 0}).run(None, patience=1)
    assert not learner.of(Judged)[0].has_stopped_early


@pytest.mark.parametrize("every", [4, None])
def test_a_run_resumed_from_any_checkpoint_stops_where_the_whole_one_did(tmp_path, every):
    values = [-abs(step - 9) for step in range(61)]
    whole = Scripted(tmp_path, values, save_every=1).run(every, 6, patience=3)
    assert whole.steps == (20 if every else 40)
    for _, step, standing in whole.saves[:-1]:
        resumed = Scripted(tmp_path, values)
        resumed.steps = step
        resumed.run(every, 6, standing, patience=3)
        assert resumed.evaluated == [each for each in whole.evaluated if each > step]
        assert resumed.of(Judged) == whole.of(Judged)


@pytest.mark.parametrize("every", [10, None])
def test_an_evaluation_gives_way_to_a_save_and_is_made_up_for(tmp_path, every):
    asked = Scripted(tmp_path, range(31))
    asked.asked_at = 10
    assert (asked.run(every).saved[0], asked.evaluated) == (("latest", 10), [10, 20, 30])
    resumed = Scripted(tmp_path, range(31))
    resumed.steps = 10
    assert resumed.run(every, standing=asked.saves[0][2]).evaluated == [10, 20, 30]


def test_steps_that_are_trained_again_are_no_misses(tmp_path):
    """The best checkpoint is of step 12, and the latest of step 2."""
    learner = Scripted(tmp_path, {4: 1, 8: 2, 12: 3, 16: 0})
    learner.steps = 2
    learner.run(4, standing=Standing("", "m", "", 3, 12, steps_since=2), patience=1, **KEEPS)
    assert (learner.steps, learner.saves) == (16, [])


def test_the_first_best_is_also_the_latest_unless_there_is_one(tmp_path):
    first = Scripted(tmp_path, range(31)).run(12, anchors=True, **KEEPS)
    assert first.saved == [("best", 12), ("latest", 12), ("best", 24), ("best", 30)]
    assert first.saves[0][2] == first.saves[1][2]
    later = Scripted(tmp_path, range(31), save_every=11).run(12, 2, anchors=True, **KEEPS)
    assert later.saved == [("latest", 11), ("best", 12), ("best", 20)]


@pytest.mark.parametrize(
    ("latest", "kept"),
    [((0.8, 300), (0.9, 200)), ((None, 0), (0.9, 0)), ((0.8, 100), (0.9, 200))],
)
def test_a_better_best_counts_whatever_its_step(tmp_path, latest, kept):
    own, better = (Standing("run", "m", "", *each) for each in (latest, kept))
    with checkpoint.Writer(tmp_path / "saved.best", finished=False, standing=better) as writer:
        writer.add_program(better.best_steps, {})
    folders, watch = [tmp_path / "saved.best"], Watch("m", 0, math.inf)
    assert best._with_kept(own, folders, watch) == better
    assert best._with_kept(replace(own, best=1.0), folders, watch) is None


def test_a_best_that_is_all_that_a_killed_run_left_is_not_replaced(tmp_path):
    def save(name, standing):
        with checkpoint.Writer(tmp_path / name, finished=False, standing=standing) as writer:
            writer.add_program(1, {})
        return tmp_path / name

    standing = Standing("killed", "m", "", 0.9, stands_apart=True)
    folder, options = save("saved.best", standing), RunOptions(tmp_path, save=save("saved", None))
    with pytest.raises(UsageError, match="and its only one"):
        best._require_no_lone_best(folder, options, Start())
    best._require_no_lone_best(folder, options, Start(saved=saved.read(folder)))
    save("saved", standing)
    best._require_no_lone_best(folder, options, Start())


def test_a_metric_without_a_value_ends_the_run_after_a_save(tmp_path):
    learner = Scripted(tmp_path, {4: None})
    with pytest.raises(UsageError, match=r"m has no value.*no reason"):
        learner.run(4, **KEEPS)
    assert learner.saved == [("latest", 4)]


METRICS = [
    Metric("click_auc", Kind.AUC, "p", "y"),
    Metric("buy_auc", Kind.AUC, "q", "z"),
    Metric("buy_mae", Kind.MAE, "q", "z"),
    Metric("gate", Kind.MEAN, "g"),
    Metric("margin", Kind.MEAN, "g", better="higher"),
]
MODELS = [SimpleNamespace(metrics=METRICS)]
OPTIONS = RunOptions(eval=("held",), save=Path("saved"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"eval": (), "early_stop": 2}, "add --eval"),
        ({"eval_every": "0"}, '--eval-every is "0"'),
        ({"early_stop": 0}, "give 1 or more"),
        ({"keep_best": "loss", "save": None}, "add --save"),
        ({"keep_best": "loss", "predict": ("a",)}, "use scull predict"),
        ({"early_stop": 1, "compare": True}, "whole run"),
        ({"keep_best": "auc"}, "choose from click_auc, buy_auc"),
        ({"keep_best": "f1"}, "choose from loss, click_auc, buy_auc, buy_mae, gate, margin"),
        ({"keep_best": "gate"}, "better: higher"),
    ],
)
def test_what_cannot_work_is_refused_before_launch(change, words):
    with pytest.raises(UsageError) as refusal:
        require_sensible(replace(OPTIONS, **change), MODELS, leads=True)
    assert words in refusal.value.render()


@pytest.mark.parametrize(
    ("asked", "name", "aim"),
    [(None, "loss", -math.inf), ("mae", "buy_mae", -math.inf), ("margin", "margin", math.inf)],
)
def test_the_watched_metric_is_named_in_full_or_by_its_type(asked, name, aim):
    options = RunOptions(keep_best=asked, early_stop=1)
    start = SimpleNamespace(saved=None)
    plan = best.examination_of(options, MODELS, DataOptions(), None, start, None)
    assert plan.watch == Watch(name, 0, aim)
