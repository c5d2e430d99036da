"""Evaluates during training, keeps the best checkpoint, and stops early. It loads on Python 3.7."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from enum import IntEnum
from pathlib import Path

from scull.data.position import Position
from scull.data.stream import Pass
from scull.errors import ScullError, UsageError
from scull.lifecycle.events import Evaluated, Judged, Status
from scull.lifecycle.pacing import Pacer, Period, SaveRequestedError
from scull.lifecycle.watching import LOSS, Watch
from scull.manifest.metrics import Standing
from scull.process.roles import Reporter


@dataclass(frozen=True)
class Examination:
    """What --eval-every, --keep-best and --early-stop ask of one attempt."""

    period: Period | None
    """None for each epoch."""
    standing: Standing
    position: Position
    """Where the attempt begins in the data."""
    watch: Watch | None = None
    patience: int | None = None
    best_folders: tuple[Path, ...] = ()
    """With --keep-best, where the best checkpoint goes, and then where an earlier one may be."""
    scores_start: bool = False
    """Whether the weights that were loaded compete too."""
    anchors: bool = False
    """Whether the first best goes to --save too. Only from there can a killed run find its best."""


@dataclass(frozen=True)
class Mark:
    """What a save has to do with the evaluations."""

    standing: Standing | None = None
    is_best: bool = False
    """Whether it goes to the folder of the best checkpoint, and not to that of --save."""


class Examinee(ABC):
    """A process that takes part in training. All of a job's make each call together."""

    pacer: Pacer

    @abstractmethod
    def meet(self, value: int) -> list[int]:
        """Waits for all, and gives the value that each brought."""

    @abstractmethod
    def save(self, epoch: int | None, *, mark: Mark | None = None) -> None:
        """`epoch` is the one under way, or None at the end of the run."""

    @abstractmethod
    def settle(self) -> None:
        """Brings all that has been learnt to where `scores` finds it."""

    @abstractmethod
    def scores(self) -> list[Evaluated]:
        """Each program's, with no effect on training. Only the first trainer is asked.

        Raises SaveRequestedError.
        """

    def save_midway(self, epoch: int, mark: Mark | None = None) -> None:
        """The checkpoint that the pacer has found due."""
        self.pacer.meet_request()
        self.save(epoch, mark=mark)
        self.pacer.saving.restart()


class _Verdict(IntEnum):
    NONE = 0
    BEST = 1
    STOP = 2
    FAILED = 3
    PUT_OFF = 4


class Examiner:
    """Every process has one. That of the first trainer judges, and tells the others."""

    def __init__(self, plan: Examination, examinee: Examinee, reporter: Reporter | None) -> None:
        """Only the first trainer has a `reporter`."""
        self._plan = plan
        self._examinee = examinee
        self._reporter = reporter
        self._standing = replace(plan.standing, steps_since=0)
        self._epoch = plan.position.epoch
        self._clock = examinee.pacer.scoring
        self._clock.period = plan.period or Period()
        self._has_scored = False
        self._has_stopped = False
        self._needs_anchor = False

    def begin(self) -> None:
        self._needs_anchor = bool(self._agree(self._plan.anchors and bool(self._reporter)))
        if self._agree(self._plan.scores_start and bool(self._reporter)):
            self._examine(counts=True)
        self._clock.restart(self._plan.standing.steps_since)

    def stops_before(self, batches: Pass | None, epoch: int) -> bool:
        """Ahead of each epoch, so that the last one ends as a run does. `batches` are its first."""
        self._epoch, earlier = epoch, self._plan.position.cursors
        is_under_way = any(cursor[:2] > (epoch, 0) for each in earlier for cursor in each)
        if self._plan.period or is_under_way:
            return False
        if self._agree(self._clock.steps) and self._agree(batches.next_size() if batches else 0):
            self._has_stopped = self._examine(counts=True) is _Verdict.STOP
        return self._has_stopped

    def stops_at_pause(self) -> bool:
        """Does what is due. A checkpoint comes second, so that it knows of the evaluation."""
        if self._agree(self._clock.is_due()):
            self._has_stopped = self._examine(counts=True) is _Verdict.STOP
        if not self._has_stopped and self._agree(self._examinee.pacer.is_save_due()):
            self._save_midway()
        return self._has_stopped

    def finish(self) -> None:
        """Scores the last weights, and saves them unless only the best are wanted."""
        self._needs_anchor = False
        if self._agree(self._clock.steps) or not self._has_scored:
            is_due = self._clock.is_due() if self._plan.period else self._clock.steps
            self._examine(counts=bool(self._agree(is_due)))
        if self._reporter and self._plan.watch:
            is_kept = bool(self._plan.best_folders)
            self._reporter.send(Judged(asdict(self._standing), is_kept, self._has_stopped))
        if not self._plan.best_folders:
            self._examinee.save(None, mark=self._mark())

    def _agree(self, value: int) -> int:
        return max(self._examinee.meet(int(value)))

    def _mark(self, *, is_best: bool = False) -> Mark:
        return Mark(replace(self._standing, steps_since=self._agree(self._clock.steps)), is_best)

    def _save_midway(self) -> None:
        self._needs_anchor = False
        self._examinee.save_midway(self._epoch, self._mark())

    def _examine(self, *, counts: bool) -> _Verdict:
        """An evaluation that is out of turn may be the best, but never `counts` as a miss."""
        self._examinee.settle()
        verdict, failure = _Verdict.NONE, None
        if self._reporter:
            try:
                verdict = self._judge(self._examinee.scores(), self._reporter, counts)
            except SaveRequestedError:
                verdict = _Verdict.PUT_OFF
            except ScullError as error:
                verdict, failure = _Verdict.FAILED, error
        verdict = _Verdict(self._agree(verdict))
        if verdict is _Verdict.PUT_OFF:
            self._save_midway()
            return self._examine(counts=counts)
        self._has_scored = True
        if verdict is _Verdict.FAILED:
            # A fault in the held-out data must not cost what has been trained.
            self._examinee.save(self._epoch, mark=self._mark())
            if failure:
                raise failure
            # Nobody else comes, and the supervisor ends the job.
            self._examinee.meet(0)
        if counts:
            self._clock.restart()
        if verdict is _Verdict.BEST and self._plan.best_folders:
            self._examinee.save(self._epoch, mark=self._mark(is_best=True))
            if self._needs_anchor:
                self._needs_anchor = False
                self._examinee.save(self._epoch, mark=self._mark())
        return verdict

    def _judge(self, scores: Sequence[Evaluated], reporter: Reporter, counts: bool) -> _Verdict:
        for each in scores:
            reporter.send(each)
        verdict, watch = _Verdict.NONE, self._plan.watch
        if watch:
            verdict = self._compare(scores, watch, counts)
        for index, each in enumerate(scores):
            line = _line(each, len(scores) > 1)
            if watch and index == watch.program:
                best = f"that of step {self._standing.best_steps:,}"
                line += f"; the best {watch.metric} "
                line += "so far" if verdict is _Verdict.BEST else f"is {best}"
            reporter.send(Status(line))
        return verdict

    def _compare(self, scores: Sequence[Evaluated], watch: Watch, counts: bool) -> _Verdict:
        standing, value, own = self._standing, watch.value(scores), scores[watch.program]
        if value is None and standing.best is None:
            raise UsageError(
                "metric-undefined",
                f"{watch.metric} has no value, so evaluations cannot be compared: "
                + own.undefined.get(watch.metric, "it is not finite"),
                "give other held-out data, or watch another metric with --keep-best",
            )
        if value is not None and (standing.best is None or watch.improves(value, standing.best)):
            # JSON has no number that is not finite.
            kept = [{**vars(s), "loss": s.loss if math.isfinite(s.loss) else None} for s in scores]
            self._standing = replace(
                standing, best=value, best_steps=own.steps, scores=kept, misses=0
            )
            return _Verdict.BEST
        # A resumed run may come again to steps that lie before its best.
        if not counts or own.steps <= standing.best_steps:
            return _Verdict.NONE
        self._standing = replace(standing, misses=standing.misses + 1)
        is_spent = self._plan.patience and self._standing.misses >= self._plan.patience
        return _Verdict.STOP if is_spent else _Verdict.NONE


def _line(score: Evaluated, names_program: bool) -> str:
    values = {LOSS: score.loss, **score.metrics}
    figures = ", ".join(f"{name} {v:.4f}" for name, v in values.items() if v is not None)
    of = f" of {score.program}" if names_program else ""
    return f"held out{of} at step {score.steps:,}: {figures}"
