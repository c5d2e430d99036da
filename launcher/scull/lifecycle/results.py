"""The listeners that gather the results of a run or of a prediction, and word them."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from scull.lifecycle.events import Compared, Evaluated, LegReport, Predicted, Published
from scull.lifecycle.passes import PassResult, PassTally
from scull.process.roles import Event


class Results:
    def __init__(self, mode: str, trainers: int, programs: Sequence[str]) -> None:
        self._mode = mode
        self._tally = PassTally(trainers, programs)
        self.passes: list[PassResult] = []
        self.saved: list[Published] = []
        self.scores: list[Evaluated] = []
        self.predicted: list[Predicted] = []
        self.compared: list[Compared] = []

    def __call__(self, role: str, event: Event) -> None:
        if isinstance(event, LegReport) and (done := self._tally.add(role, event)):
            self.passes.append(done)
        elif isinstance(event, Published) and event.finished:
            self.saved.append(event)
        elif isinstance(event, Evaluated):
            self.scores.append(event)
        elif isinstance(event, Predicted):
            self.predicted.append(event)
        elif isinstance(event, Compared):
            self.compared.append(event)

    def json(self) -> str:
        epochs = [asdict(each) for each in self.passes]
        if self._mode != "half-async":
            for epoch in epochs:
                del epoch["largest_lead"]
        optional = {
            "saved": [{"folder": each.folder, "steps": each.steps} for each in self.saved],
            "eval": [asdict(each) for each in self.scores],
            "predicted": [asdict(each) for each in self.predicted],
            "compare": [asdict(each) for each in self.compared],
        }
        given = {key: value for key, value in optional.items() if value}
        return json.dumps(_finite({"mode": self._mode, "epochs": epochs, **given}), indent=2) + "\n"

    def text(self) -> str:
        lines = [f"trained on {sum(each.samples for each in self.passes):,} samples"]
        if self.passes:
            lines[0] += f"; mean loss of the last epoch {self.passes[-1].loss:.4f}"
        for score in self.scores:
            aucs = "".join(f", AUC {auc:.4f}" for auc in score.auc.values() if auc is not None)
            lines.append(
                f"held out{self._tally.naming(score.program)}: {score.samples:,} samples,"
                f" loss {score.loss:.4f}{aucs}"
            )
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
