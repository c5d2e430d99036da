"""Turns what the roles report into progress lines and the run's results."""

from __future__ import annotations

import json
import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from scull.errors import warn
from scull.lifecycle.events import LegReport


class Results:
    def __init__(self, mode: str, trainers: int, programs: Sequence[str]) -> None:
        self._mode = mode
        self._trainers = trainers
        self._programs = programs
        self._passes: dict[tuple[int, int], dict[str, LegReport]] = defaultdict(dict)
        self._epochs: list[dict[str, Any]] = []
        self._fields: dict[str, Any] = {"mode": mode, "epochs": self._epochs}

    def on_event(self, role: str, event: dict[str, Any]) -> None:
        kind = event.pop("kind")
        if kind == "status":
            _show(event["text"])
        elif kind == "progress":
            _show(f"{role}: step {event['steps']:,}, loss {event['loss']:.4f}")
        elif kind == "leg":
            self._add_leg(role, LegReport(**event))
        elif kind == "saved" and not event.pop("finished"):
            _show(f"saved {event['folder']} at step {event['steps']:,}")
        else:
            self._fields.setdefault(kind, []).append(event)

    def _add_leg(self, trainer: str, leg: LegReport) -> None:
        legs = self._passes[leg.epoch, leg.program]
        legs[trainer] = leg.after(legs[trainer]) if trainer in legs else leg
        if len(legs) == self._trainers and not any(each.goes_on for each in legs.values()):
            # By length first, so that trainer-10 follows trainer-9.
            self._finish_pass([legs[name] for name in sorted(legs, key=lambda n: (len(n), n))])

    def _finish_pass(self, reports: list[LegReport]) -> None:
        samples = sum(report.samples for report in reports)
        if not samples:
            return
        steps = [report.steps for report in reports]
        epoch: dict[str, Any] = {
            "epoch": reports[0].epoch + 1,
            "program": self._programs[reports[0].program],
            "loop": reports[0].loop,
            "trainer_steps": steps,
            "samples": samples,
            "seconds": max(report.seconds for report in reports),
            "loss": sum(report.loss_total for report in reports) / sum(steps),
        }
        if self._mode == "half-async":
            epoch["largest_lead"] = max(report.largest_lead for report in reports)
        if not math.isfinite(epoch["loss"]) and self._is_finite():
            warn("loss-not-finite", "the loss is not finite", "lower the rate, or check the data")
        self._epochs.append(epoch)
        _show(
            f"epoch {epoch['epoch']}{self._of(epoch)}: {samples:,} samples"
            f" in {epoch['seconds']:.1f} s, loss {epoch['loss']:.4f}"
        )

    def _is_finite(self) -> bool:
        return all(math.isfinite(epoch["loss"]) for epoch in self._epochs)

    def _of(self, result: dict[str, Any]) -> str:
        return f" of {result['program']}" if len(self._programs) > 1 else ""

    def json(self) -> str:
        return json.dumps(_finite(self._fields), indent=2) + "\n"

    def text(self) -> str:
        samples = sum(epoch["samples"] for epoch in self._epochs)
        lines = [f"trained on {samples:,} samples"]
        if self._epochs:
            lines[0] += f"; mean loss of the last epoch {self._epochs[-1]['loss']:.4f}"
        for result in self._fields.get("eval", ()):
            aucs = "".join(f", AUC {auc:.4f}" for auc in result["auc"].values() if auc is not None)
            lines.append(
                f"held out{self._of(result)}: {result['samples']:,} samples,"
                f" loss {result['loss']:.4f}{aucs}"
            )
        lines += [f"saved {saved['folder']}" for saved in self._fields.get("saved", ())]
        lines += map(_predicted, self._fields.get("predicted", ()))
        if "compare" in self._fields:
            lines += _comparison(self._fields["compare"])
        return "".join(f"{line}\n" for line in lines)


class Predictions:
    """The results of `scull predict`."""

    def __init__(self) -> None:
        self._fields: dict[str, Any] = {}

    def on_event(self, _role: str, event: dict[str, Any]) -> None:
        if event.pop("kind") == "status":
            _show(event["text"])
        else:
            self._fields = event

    def json(self) -> str:
        return json.dumps(self._fields, indent=2) + "\n"

    def text(self) -> str:
        return _predicted(self._fields) + "\n"


def _predicted(event: dict[str, Any]) -> str:
    return f"wrote {event['samples']:,} predictions to {event['file']}"


def _comparison(rows: list[dict[str, Any]]) -> list[str]:
    width = max(len("parameter"), *(len(row["parameter"]) for row in rows))
    lines = ["", f"{'parameter':{width}}  verdict      largest difference  largest change"]
    for row in rows:
        lines.append(
            f"{row['parameter']:{width}}  {row['verdict']:11}"
            f"  {row['difference']:<18.2e}  {row['change']:.2e}"
        )
    return lines


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _show(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
