"""Traces a layer more than once, to see whether one program can stand for all its calls."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import paddle

from scull.api import programs
from scull.api.findings import Diagnostic
from scull.api.layers import forms
from scull.api.layers.capture import Trace, Tracer
from scull.api.layers.guards import NeedsRewriting
from scull.api.layers.refusal import Refusal
from scull.api.layers.snapshot import Snapshot
from scull.api.layers.surroundings import numbers_around
from scull.api.layers.weights import Weights

_KEEP_IN_BUFFER = "keep it in a buffer, with register_buffer in __init__, or take it out"


def stable_trace(tracer: Tracer, weights: Weights) -> tuple[Trace, list[Diagnostic]]:
    """Leaves the layers as they were."""
    snapshot, findings = Snapshot(weights.layers), []
    was_training = weights.layers[""].training

    def reset(training: bool | None = None if was_training else True) -> None:
        snapshot.restore()
        for layer in weights.layers.values() if training is not None else ():
            layer.training = training

    try:
        with _newest_form():
            reset()
            try:
                first = tracer.trace()
            except NeedsRewriting as refusal:
                reset()
                first = _rewritten(tracer, refusal)
            if weights.adopt(first.tensors):
                reset()
                first = tracer.trace()
            _require_repeat(tracer, first, snapshot)
            reset(training=False)
            findings += _differences_in_evaluation(tracer, first, was_training)
    finally:
        snapshot.restore()
    return first, findings


@contextmanager
def _newest_form() -> Iterator[None]:
    """After 3.0.0, many functions have no form but PIR, whatever the flag says."""
    is_forced = not programs.uses_pir() and programs.release() > (3, 0, 0)
    with paddle.pir_utils.DygraphPirGuard() if is_forced else nullcontext():
        yield


def _rewritten(tracer: Tracer, reason: Refusal) -> Trace:
    tracer.rewrites = True
    try:
        trace = tracer.trace()
    except NeedsRewriting:
        raise reason from None
    # PIR's branches and loops are not imported, and only the first attempt knows their line.
    is_nested = programs.is_pir(trace.program) and any(op.num_regions() for op, _ in trace.ops())
    if is_nested and reason.code == "trace-value":
        raise reason
    return trace


def _require_repeat(tracer: Tracer, first: Trace, snapshot: Snapshot) -> None:
    """What only the first call sets, such as a cached size, does no harm."""
    before, kept = snapshot.plain_values(), snapshot.expire_results()
    around = numbers_around(tracer.roots())
    try:
        second = tracer.trace()
    except NeedsRewriting as failure:
        if not kept:
            raise
        message = f"forward keeps a tensor for its next call, in {' or '.join(kept[:4])}"
        raise Refusal("trace-state", message, _KEEP_IN_BUFFER, failure.place) from None
    changed = [path for path, now in snapshot.plain_values().items() if before.get(path) != now]
    after = numbers_around(tracer.roots())
    changed += [key[1] for key, now in after.items() if around.get(key, now) != now]
    if changed:
        message = f'every call changes the Python value "{changed[0]}", which a job would not'
        raise Refusal("trace-state", message, _KEEP_IN_BUFFER)
    for ours, theirs in zip(_padded(forms.outline(first)), _padded(forms.outline(second))):
        if ours is None and theirs is None:
            return
        if ours is None or theirs is None or ours[:2] != theirs[:2]:
            step = ours or theirs
            refusal = Refusal(
                "trace-state",
                "a second call computes something else than the first, and a job would not",
                "find the Python counter or random number behind it, and " + _KEEP_IN_BUFFER,
                step.place(),
            )
            refusal.layer = tracer.describe(step.layer)
            raise refusal


def _padded(steps: list[forms.Step]) -> list[Any]:
    return [*steps, None]


def _differences_in_evaluation(
    tracer: Tracer, first: Trace, was_training: bool
) -> list[Diagnostic]:
    """A job evaluates and exports its one program, with dropout and batch_norm switched over."""
    findings = []
    trained = [step for step in forms.outline(first) if step.layer.partition(".")[0] != "loss"]
    evaluated = trained
    with suppress(Refusal):
        evaluated = forms.outline(tracer.trace(with_loss=False))
    if not was_training and [each[:2] for each in trained] != [each[:2] for each in evaluated]:
        findings.append(
            Diagnostic(
                "notice",
                "layer-mode",
                "the layer is in eval mode, and the job trains it as after train()",
                "to freeze a part, call train() on the layer and then eval() on that part",
            )
        )
    lasting = ([step for step in steps if not step.is_switched] for steps in (trained, evaluated))
    for ours, theirs in zip(*map(_padded, lasting)):
        if (ours and ours[:2]) != (theirs and theirs[:2]):
            warning = Diagnostic(
                "warning",
                "layer-mode",
                "the layer computes something else in eval mode, but the job evaluates and"
                " exports it as in training, apart from dropout and batch_norm",
                "predict with the layer itself, after set_state_dict",
            )
            return [*findings, replace(warning, location=tracer.describe((ours or theirs).layer))]
    return findings
