"""States the optimizers' LRSchedulers, which no saved program holds, as job.yaml's schedules."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from scull.api.findings import Diagnostic
from scull.api.formulas import formula_of, is_paddles
from scull.api.programs import variables_of
from scull.errors import UsageError

# With any prefix of unique_name.guard.
RATE = re.compile(r".*learning_rate_\d+")
# The type in job.yaml, and the attributes that have the same names there.
_PLAIN = {
    "ExponentialDecay": ("exponential", "gamma"),
    "NaturalExpDecay": ("natural-exp", "gamma"),
    "InverseTimeDecay": ("inverse-time", "gamma"),
    "NoamDecay": ("noam", "d_model", "warmup_steps"),
    "CosineAnnealingDecay": ("cosine", "T_max", "eta_min"),
}


class Rates(NamedTuple):
    schedules: dict[str, dict[str, Any]]
    """By rate variable."""
    lost: dict[str, str]
    """For each rate variable that has no schedule, its scheduler and the reason."""
    findings: list[Diagnostic]


def rates_of(program: Any, others: Any) -> Rates:
    """A program records only the scheduler of its last optimizer. `others` is one more, or many."""
    rates = Rates({}, {}, [])
    others = list(others) if isinstance(others, Iterable) else [others]
    variables = variables_of(program)
    schedulers = dict(_by_rate(program, others, variables))
    for rate, scheduler in schedulers.items():
        try:
            rates.schedules[rate] = schedule_of(scheduler)
        except ValueError as reason:
            rates.lost[rate] = f"{type(scheduler).__name__} of {rate}: {reason}"
    rest = [name for name in variables if RATE.fullmatch(name)]
    rest = [name for name in rest if name not in schedulers]
    if schedulers and rest and not others:
        rates.findings.append(
            Diagnostic(
                "warning",
                "schedule-unknown",
                "the program records only its last LRScheduler,"
                f" so {', '.join(rest)} stays constant",
                "pass every optimizer's scheduler as schedulers=[...], even if there is only one",
            )
        )
    return rates


def schedule_of(scheduler: Any) -> dict[str, Any]:
    """Raises ValueError, with the reason, if a job cannot follow it."""
    return _named(scheduler) or {"type": "formula", "rate": formula_of(scheduler)}


def _by_rate(
    program: Any, others: Sequence[Any], variables: Container[str]
) -> Iterator[tuple[str, Any]]:
    own = getattr(program, "lr_scheduler", None)
    for scheduler in [*([] if own is None else [own]), *others]:
        # A scheduler that several programs use knows only the variable of the last.
        rate = getattr(program, "lr_var", None) if scheduler is own else None
        name = getattr(scheduler, "_var_name", None) if rate is None else rate.name
        if isinstance(name, str) and name in variables:
            yield str(name), scheduler
        else:
            raise UsageError(
                "schedule-rate",
                f"the {type(scheduler).__name__} drives no optimizer of this program",
                "pass the LRSchedulers of optimizers that have minimized its loss",
            )


def _named(scheduler: Any) -> dict[str, Any] | None:
    """As a type of job.yaml that has the class's own arguments. Those all start at step 0."""
    kind, now = type(scheduler).__name__, scheduler.last_epoch
    if not is_paddles(scheduler) or (now and kind not in ("PiecewiseDecay", "MultiStepDecay")):
        return None
    if kind in _PLAIN:
        label, *keys = _PLAIN[kind]
        arguments = {key: _number(getattr(scheduler, key)) for key in keys}
        return {"type": label, "learning_rate": _number(scheduler.base_lr), **arguments}
    if kind == "PiecewiseDecay":
        count = len(scheduler.boundaries)
        values = [*scheduler.values[:count], scheduler.values[-1]]
        return _piecewise([each - now for each in scheduler.boundaries], values)
    if kind == "MultiStepDecay":
        powers = range(len(scheduler.milestones) + 1)
        values = [scheduler.base_lr * scheduler.gamma**power for power in powers]
        return _piecewise([each - now for each in scheduler.milestones], values)
    if kind == "LinearWarmup":
        after = scheduler.learning_rate
        later = _named(after) if hasattr(after, "get_lr") else _number(after)
        # The warm-up starts the later scheduler from 0, whatever step that has reached.
        if later is None or (hasattr(after, "get_lr") and after.last_epoch):
            return None
        return {
            "type": "warmup",
            **{
                key: _number(vars(scheduler)[key]) for key in ("warmup_steps", "start_lr", "end_lr")
            },
            "after": later,
        }
    return None


def _piecewise(boundaries: Sequence[Any], values: Sequence[Any]) -> dict[str, Any]:
    """Paddle takes the first boundary above the step, so one that does not rise never counts."""
    steps, rates = [0], []
    for boundary, value in zip(boundaries, values):
        if math.ceil(boundary) > steps[-1]:
            steps.append(math.ceil(boundary))
            rates.append(_number(value))
    if not rates:
        return {"type": "exponential", "learning_rate": _number(values[-1]), "gamma": 1}
    return {"type": "piecewise", "boundaries": steps[1:], "values": [*rates, _number(values[-1])]}


def _number(value: Any) -> float:
    return int(value) if float(value).is_integer() else float(value)
