"""Finds the gradient hooks of weights, which Paddle has no call to list."""

from __future__ import annotations

import sys
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any

import paddle

from scull.api.findings import Place
from scull.api.layers.refusal import Refusal


def require_no_hook(name: str, weight: Any) -> None:
    if weight.stop_gradient or not weight._is_initialized():
        return
    number = weight._register_grad_hook(_last_hook)
    try:
        # Hooks are numbered from 0, so only a weight that has ever had one needs a closer look.
        place = _first_hook(weight) if number else None
    finally:
        weight._remove_grad_hook(number)
    if place:
        raise Refusal(
            "trace-hook",
            f'"{name}" has a gradient hook, which a job would not call',
            "remove it, and give the optimizer a grad_clip or the weight a learning_rate instead",
            place,
        )


def _last_hook(gradient: Any) -> None:
    raise AssertionError("_first_hook stops every hook before it runs")


def _first_hook(weight: Any) -> Place | None:
    """Starts a backward pass, and stops it as it enters a hook, before the gradient is stored."""
    entered: list[CodeType] = []
    in_backward = False

    def stop(frame: FrameType, event: str, function: Any) -> None:
        nonlocal in_backward
        if event.startswith("c_") and getattr(function, "__name__", "") == "run_backward":
            in_backward = event == "c_call"
        elif event == "call" and in_backward:
            entered.append(frame.f_code)
            raise RuntimeError("the hook is not to run")

    profiler = sys.getprofile()
    with paddle.set_grad_enabled(True):
        total = weight.sum()
        sys.setprofile(stop)
        try:
            with suppress(Exception):
                total.backward()
        finally:
            sys.setprofile(profiler if callable(profiler) else None)
            # That of cProfile is no function.
            getattr(profiler, "enable", bool)()
    others = [code for code in entered if code is not _last_hook.__code__]
    return Place(others[0].co_filename, others[0].co_firstlineno) if others else None
