"""The rate of any LRScheduler as a formula of the steps that it takes from now on."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Callable
from typing import Any

from scull.api.tracing import STEP, call, text_of, traced, where
from scull.manifest.formula import rate_at

_STEPS_TRIED = 200
_FAR_STEPS = (1000, 4321, 10**4, 98765)


def formula_of(scheduler: Any) -> str:
    """Raises ValueError, with the reason, unless the formula gives the scheduler's own rates."""
    try:
        first = scheduler.last_epoch
        formula = text_of(_rate(copy.deepcopy(scheduler), STEP + first if first else STEP, first))
    except ValueError:
        raise
    except Exception as error:
        raise ValueError(f"its rate is no plain arithmetic on the step ({error})") from None
    _require_agreement(scheduler, formula)
    return formula


def is_paddles(scheduler: Any) -> bool:
    """A subclass may compute anything, whatever its name and its attributes."""
    return type(scheduler).__module__ == "paddle.optimizer.lr" and "get_lr" not in vars(scheduler)


def _rate(scheduler: Any, step: Any, now: int | None = None) -> Any:
    """`now` is given if the scheduler goes on from its own state, and is not told each step."""
    kind = type(scheduler).__name__ if is_paddles(scheduler) else ""
    if kind == "ReduceOnPlateau":
        raise ValueError("its rate depends on a metric")
    if kind in _CLOSED_FORMS:
        return _CLOSED_FORMS[kind](scheduler, step, now)
    scheduler.last_epoch = step
    return traced(scheduler.get_lr)


def _warmup(scheduler: Any, step: Any, _now: int | None) -> Any:
    steps, after = scheduler.warmup_steps, scheduler.learning_rate
    rising = scheduler.start_lr + (scheduler.end_lr - scheduler.start_lr) * step / steps
    later = _rate(after, step - steps) if hasattr(after, "get_lr") else after
    return where(step, steps, later, rising)


def _wave(share: Any) -> Any:
    """Falls from 1 to 0 as the share rises from 0 to 1."""
    return (1 + call("cos", math.pi * share)) / 2


def _cosine(scheduler: Any, step: Any, now: int | None) -> Any:
    """Paddle scales the last rate, so one that was set holds until the wave's next trough."""
    low, period = scheduler.eta_min, scheduler.T_max
    rate = low + (scheduler.base_lr - low) * _wave(step / period)
    height = (1 + math.cos(math.pi * now / period)) / 2 if now else 0
    if now is None or height < 1e-12:
        return rate
    trough = period + 2 * period * math.ceil((now - period) / (2 * period))
    scaled = low + (scheduler.last_lr - low) / height * _wave(step / period)
    return where(step, trough, rate, scaled)


def _restarts(scheduler: Any, step: Any, now: int | None) -> Any:
    first, growth = scheduler.T_0, scheduler.T_mult
    if now is not None:
        first, step = scheduler.T_i, step + (scheduler.T_cur - now)
    if growth == 1:
        share = step % first / first
    else:
        # Half a step keeps the logarithm clear of whole numbers.
        restarts = call("log", (step + 0.5) / first * (growth - 1) + 1) // math.log(growth)
        length = first * growth**restarts
        share = (step - (length - first) / (growth - 1)) / length
    return scheduler.eta_min + (scheduler.base_lr - scheduler.eta_min) * _wave(share)


def _linear(scheduler: Any, step: Any, now: int | None) -> Any:
    start, steps = scheduler.start_factor, scheduler.total_steps
    slope = (scheduler.end_factor - start) / steps
    if now and now >= steps:
        return scheduler.last_lr
    base = scheduler.last_lr / (start + slope * now) if now else scheduler.base_lr
    return base * (start + slope * call("min", step, steps))


def _one_cycle(scheduler: Any, step: Any, _now: int | None) -> Any:
    """Paddle fails beyond the total of steps. The job stays at the last rate."""
    step = call("min", step, scheduler.total_steps)
    is_cosine = scheduler.anneal_func.__name__ == "_cos_annealing"
    corners, rates, rate = scheduler._step_config, scheduler._lr_config, None
    for phase in reversed(range(len(rates) - 1)):
        share = (step - corners[phase]) / scheduler._steps_size[phase]
        height = _wave(share) if is_cosine else 1 - share
        own = rates[phase + 1] + (rates[phase] - rates[phase + 1]) * height
        rate = own if rate is None else where(corners[phase + 1], step, own, rate)
    return rate


def _cyclic(scheduler: Any, step: Any, _now: int | None) -> Any:
    size, peak = scheduler.cycle_size, scheduler.step_up_pct
    share = step % size / size
    height = where(peak, share, share / peak, (1 - share) / (1 - peak))
    scale = traced(
        scheduler.scale_fn, 1 + step // size if scheduler.scale_mode == "cycle" else step
    )
    return scheduler.base_lr + scheduler.amplitude * height * scale


def _lambda(scheduler: Any, step: Any, _now: int | None) -> Any:
    return scheduler.base_lr * traced(scheduler.lr_lambda, step)


def _multiplicative(scheduler: Any, step: Any, _now: int | None) -> Any:
    """The product has a formula if the factor is constant from one boundary to the next."""
    factor = text_of(traced(scheduler.lr_lambda, STEP))
    comparison = re.compile(r"where\((?:step >= ([\d.]+)|([\d.]+) >= step),")
    if "step" in comparison.sub("", factor):
        raise ValueError("its factor changes at every step, so the product has no formula")
    bounds = {math.floor(float(low or high)) for low, high in comparison.findall(factor)}
    starts = sorted({1, *(each + more for each in bounds for more in (0, 1) if each)})
    rate = scheduler.base_lr
    for start, end in zip(starts, [*starts[1:], None]):
        count = call("max", step - (start - 1), 0)
        rate *= scheduler.lr_lambda(start) ** (call("min", count, end - start) if end else count)
    return rate


_CLOSED_FORMS: dict[str, Callable[..., Any]] = {
    "CosineAnnealingDecay": _cosine,
    "CosineAnnealingWarmRestarts": _restarts,
    "CyclicLR": _cyclic,
    "LambdaDecay": _lambda,
    "LinearLR": _linear,
    "LinearWarmup": _warmup,
    "MultiplicativeDecay": _multiplicative,
    "OneCycleLR": _one_cycle,
}


def _require_agreement(scheduler: Any, formula: str) -> None:
    """Steps a copy. That finds a scheduler which also depends on chance, or on its last rate."""
    twin = copy.deepcopy(scheduler)
    twin.verbose = False
    rates = {}
    try:
        for step in range(_STEPS_TRIED):
            rates[step] = twin()
            twin.step()
        if not is_paddles(scheduler) or type(scheduler).__name__ == "LambdaDecay":
            for step in _FAR_STEPS:
                twin.step(scheduler.last_epoch + step)
                rates[step] = twin()
    except (ValueError, ArithmeticError):
        # It has come to its end.
        pass
    for step, rate in rates.items():
        if not math.isclose(rate_at(formula, step), rate, rel_tol=1e-6, abs_tol=1e-12):
            raise ValueError("its rate depends on more than the step")
