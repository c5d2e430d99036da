"""Checks --eval-every, --keep-best and --early-stop against a job. It loads without NumPy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scull.errors import UsageError
from scull.lifecycle.events import Evaluated
from scull.lifecycle.pacing import Period
from scull.manifest.job import Model
from scull.manifest.metrics import Kind, Metric
from scull.options import RunOptions

LOSS = "loss"

_AIMS = {
    Kind.AUC: math.inf,
    Kind.GROUP_AUC: math.inf,
    Kind.ACCURACY: math.inf,
    Kind.LOG_LOSS: -math.inf,
    Kind.MAE: -math.inf,
    Kind.RMSE: -math.inf,
    Kind.CALIBRATION: 1.0,
}


@dataclass(frozen=True)
class Watch:
    """The metric by which evaluations are compared."""

    metric: str
    program: int
    aim: float
    """The value towards which it improves, which may be infinite."""

    def value(self, scores: Sequence[Evaluated]) -> float | None:
        own = scores[self.program]
        value = own.loss if self.metric == LOSS else own.metrics[self.metric]
        return value if value is not None and math.isfinite(value) else None

    def improves(self, value: float, best: float) -> bool:
        if math.isinf(self.aim):
            return value > best if self.aim > 0 else value < best
        return abs(value - self.aim) < abs(best - self.aim)


def require_sensible(options: RunOptions, models: Sequence[Model], leads: bool) -> None:
    """What can be told from the options, before any data is read."""
    if not options.examines:
        return
    period_of(options.eval_every)
    watch_of(options, models)
    if leads and not options.eval:
        raise UsageError(
            "eval-option",
            "--eval-every, --keep-best and --early-stop need held-out data",
            "add --eval FILE",
        )
    if options.early_stop is not None and options.early_stop < 1:
        raise UsageError("eval-option", f"--early-stop is {options.early_stop}", "give 1 or more")
    if options.keep_best and not options.save:
        raise UsageError("save-option", "--keep-best needs a folder", "add --save DIR")
    if options.keep_best and options.predict:
        raise UsageError(
            "eval-option",
            "--predict would use the last weights, and not those that --keep-best saves",
            "use scull predict on the checkpoint",
        )
    if options.compare and (options.keep_best or options.early_stop):
        raise UsageError(
            "eval-option",
            "--compare needs the weights of the whole run",
            "leave out --keep-best and --early-stop",
        )


def period_of(text: str | None) -> Period | None:
    if text in (None, "epoch"):
        return None
    period = Period.parse(text or "")
    if period is None:
        raise UsageError(
            "eval-option",
            f'--eval-every is "{text}"',
            'give a number of steps, as in 1000, a time, as in 30s, 10m or 1.5h, or "epoch"',
        )
    return period


def watch_of(options: RunOptions, models: Sequence[Model]) -> tuple[Watch | None, Metric | None]:
    """Of several programs, the last that has the metric. A type names its only metric."""
    if options.keep_best is None and options.early_stop is None:
        return None, None
    asked = LOSS if options.keep_best is None else options.keep_best
    if asked == LOSS:
        return Watch(LOSS, len(models) - 1, -math.inf), None
    known = {m.name: (index, m) for index, model in enumerate(models) for m in model.metrics}
    of_type = [name for name, (_, metric) in known.items() if metric.kind.value == asked.lower()]
    if asked not in known and len(of_type) != 1:
        raise UsageError(
            "unknown-metric",
            f'--keep-best names "{asked}", and the job has'
            f" {'several metrics of that type' if of_type else 'no such metric'}",
            f"choose from {', '.join(of_type or [LOSS, *known])}",
        )
    program, metric = known[asked if asked in known else of_type[0]]
    aim = {"higher": math.inf, "lower": -math.inf}.get(metric.better or "", _AIMS.get(metric.kind))
    if aim is None:
        raise UsageError(
            "metric-direction",
            f"nothing says which way {metric.name} improves",
            'state it under "metrics" in job.yaml, with "better: higher" or "better: lower"',
        )
    return Watch(metric.name, program, aim), metric
