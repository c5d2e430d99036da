"""The listeners that gather the results of a run or of a prediction, and word them."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from scull.lifecycle.events import Compared, Evaluated, Judged, LegReport, Predicted, Published
from scull.lifecycle.passes import PassResult, PassTally
from scull.manifest.metrics import Standing
from scull.options import RunOptions
from scull.process.roles import Event


class Results:
    def __init__(
        self, mode: str, trainers: int, programs: Sequence[str], options: RunOptions
    ) -> None:
        self._mode = mode
        self._options = options
        self._tally = PassTally(trainers, programs)
        self.passes: list[PassResult] = []
        self.saved: list[Published] = []
        self.evaluations: list[Evaluated] = []
        self.judged: Judged | None = None
        self.predicted: list[Predicted] = []
        self.compared: list[Compared] = []

    def __call__(self, role: str, event: Event) -> None:
        if isinstance(event, LegReport) and (done := self._tally.add(role, event)):
            self.passes.append(done)
        elif isinstance(event, Published) and event.finished:
            self.saved.append(event)
        elif isinstance(event, Evaluated):
            self.evaluations.append(event)
        elif isinstance(event, Judged):
            self.judged = event
        elif isinstance(event, Predicted):
            self.predicted.append(event)
        elif isinstance(event, Compared):
            self.compared.append(event)

    @property
    def scores(self) -> list[Evaluated]:
        """Each program's, for the weights that the run ends with."""
        if self.judged and self.judged.is_best_kept:
            kept = Standing(**self.judged.standing).scores
            return [
                Evaluated(**{**each, "loss": math.nan} if each["loss"] is None else each)
                for each in kept
            ]
        return list({each.program: each for each in self.evaluations}.values())

    def json(self) -> str:
        epochs = [asdict(each) for each in self.passes]
        if self._mode != "half-async":
            for epoch in epochs:
                del epoch["largest_lead"]
        optional: dict[str, Any] = {
            "saved": [{"folder": each.folder, "steps": each.steps} for each in self.saved],
            "eval": [asdict(each) for each in self.scores],
            "evaluations": [asdict(each) for each in self.evaluations if self._options.examines],
            "predicted": [asdict(each) for each in self.predicted],
            "compare": [asdict(each) for each in self.compared],
        }
        given = {key: value for key, value in optional.items() if value}
        if self.judged:
            best = Standing(**self.judged.standing)
            given["best"] = {"metric": best.metric, "value": best.best, "steps": best.best_steps}
            given["stopped_early"] = self.judged.has_stopped_early
        trained = {} if self._options.only_scores else {"mode": self._mode, "epochs": epochs}
        return json.dumps(_finite({**trained, **given}), indent=2) + "\n"

    def text(self) -> str:
        lines = []
        if not self._options.only_scores:
            lines.append(f"trained on {sum(each.samples for each in self.passes):,} samples")
        if self.passes:
            lines[0] += f"; mean loss of the last epoch {self.passes[-1].loss:.4f}"
        if self.judged:
            lines += _judgement(self.judged)
        for score in self.scores:
            lines += _held_out(score, self._tally.naming(score.program))
        lines += [f"saved {each.folder}" for each in self.saved]
        lines += map(_predicted, self.predicted)
        if self.compared:
            lines += _comparison(self.compared)
        return "".join(f"{line}\n" for line in lines)


class Predictions:
    """The results of `scull predict`."""

    _outcome: Predicted

    def __call__(self, _role: str, event: Event) -> None:
        if isinstance(event, Predicted):
            self._outcome = event

    def json(self) -> str:
        return json.dumps(asdict(self._outcome), indent=2) + "\n"

    def text(self) -> str:
        return _predicted(self._outcome) + "\n"


def _judgement(judged: Judged) -> list[str]:
    standing = Standing(**judged.standing)
    best = f"the best {standing.metric} was {standing.best:.4f}, at step {standing.best_steps:,}"
    if judged.is_best_kept:
        best += ", and those weights are kept"
    misses = f"{standing.misses:,} evaluation{'' if standing.misses == 1 else 's'}"
    return [f"stopped early, after {misses} without a gain"] * judged.has_stopped_early + [best]


def _held_out(score: Evaluated, naming: str) -> list[str]:
    aucs = [auc for auc in score.auc.values() if auc is not None]
    headline = f", AUC {aucs[0]:.4f}" if len(aucs) == len(score.auc) == 1 else ""
    lines = [f"held out{naming}: {score.samples:,} samples, loss {score.loss:.4f}{headline}"]
    width = max(map(len, score.metrics), default=0)
    for name, value in score.metrics.items():
        figure = f"none: {score.undefined[name]}" if value is None else f"{value:.4f}"
        lines.append(f"  {name:{width}}  {figure}")
    return lines


def _predicted(event: Predicted) -> str:
    return f"wrote {event.samples:,} predictions to {event.file}"


def _comparison(rows: list[Compared]) -> list[str]:
    width = max(len("parameter"), *(len(row.parameter) for row in rows))
    lines = ["", f"{'parameter':{width}}  verdict      largest difference  largest change"]
    for row in rows:
        lines.append(
            f"{row.parameter:{width}}  {row.verdict:11}  {row.difference:<18.2e}  {row.change:.2e}"
        )
    return lines


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
