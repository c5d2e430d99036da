"""Gathers all that a model folder says of a layer, its loss and its optimizer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import paddle

from scull.api.findings import Place
from scull.api.layers import forms, optimizers
from scull.api.layers.capture import Tracer
from scull.api.layers.hooks import require_no_hook
from scull.api.layers.refusal import Refusal
from scull.api.layers.signature import Signature
from scull.api.layers.stability import stable_trace
from scull.api.layers.weights import Weights
from scull.api.model import Model, merge

_LOSS = "loss"


def model_of(
    layer: Any,
    loss: Callable[..., Any],
    optimizer: Any,
    inputs: Any,
    labels: Any,
    stated: Mapping[str, Any],
) -> Model:
    _require_arguments(layer, loss)
    is_stated = isinstance(optimizer, Mapping)
    weights, signature = Weights(layer, loss), Signature(layer, inputs, labels)
    for index, tensor in enumerate([] if is_stated else optimizers.parameters_of(optimizer)):
        weights.add(f"parameter_{index}", tensor)
    for name, tensor in weights.tensors.items():
        require_no_hook(name, tensor)
    feeds = [feed.name for feed in signature.feeds]
    _require_distinct([*feeds, *weights.tensors])
    trace, findings = stable_trace(Tracer(weights, loss, signature), weights)
    # A layer may well return its own loss, or a feed, under that name.
    outputs = _apart(trace.outputs, {*feeds, *weights.tensors, _LOSS})
    results = {**_apart({_LOSS: trace.loss}, {*feeds, *weights.tensors}), **outputs}
    needed = forms.needed_tensors(trace)
    used = {key: name for key, name in weights.names.items() if name in needed}

    hashed = {name: {"bounded": False} for name in weights.hashed() if name in needed}
    settings: dict[str, Any] = {"tables": hashed} if hashed else {}
    merge(settings, _by_weight(stated, weights))
    valueless = weights.valueless()
    kept = {*weights.state_dict.values(), *used.values()} - valueless
    values = {name: tensor for name, tensor in weights.tensors.items() if name in kept}
    if is_stated:
        merge(settings, {"optimizer": optimizer})
    else:
        settings["optimizer"] = optimizers.settings_of(optimizer, used, "schedule" in settings)
        valued = {key: name for key, name in used.items() if name not in valueless}
        values.update(optimizers.state_of(optimizer, valued))

    lines: dict[str, Place] = {}
    files = forms.saved(trace, results, lines)
    files["startup.pb"] = weights.startup(needed & (valueless | _unbounded(settings, weights)))
    description = {"feeds": feeds, "loss": next(iter(results)), "fetches": list(outputs)}
    return Model(files, values, description, settings, findings, lines, weights.state_dict)


def _require_arguments(layer: Any, loss: Any) -> None:
    if not isinstance(layer, paddle.nn.Layer):
        kind = "class" if isinstance(layer, type) else type(layer).__name__
        raise Refusal(
            "not-a-layer",
            f"the layer is a {kind}, and not an instance of paddle.nn.Layer",
            "pass the layer that you have built; a static program goes to scull.transpile",
        )
    if not paddle.in_dynamic_mode():
        raise Refusal(
            "not-a-layer",
            "Paddle is in static mode, in which a layer has no weights to start from",
            "leave out paddle.enable_static(), or give the programs to scull.transpile",
        )
    if not callable(loss) or isinstance(loss, type):
        raise Refusal(
            "layer-loss",
            f"the loss is a {'class' if callable(loss) else type(loss).__name__}",
            "pass a function of the layer's result and the labels, such as paddle.nn.BCELoss()",
        )


def _require_distinct(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise Refusal(
                "layer-inputs",
                f'two feeds, or a feed and a weight, are both called "{name}"',
                "give that InputSpec another name",
            )


def _apart(results: Mapping[str, Any], taken: set[str]) -> dict[str, Any]:
    return {f"{name}_output" if name in taken else name: each for name, each in results.items()}


def _by_weight(stated: Mapping[str, Any], weights: Weights) -> dict[str, Any]:
    """A table may be named by any of its keys in the state dict, or be given as its weight."""
    tables = stated.get("tables")
    if not isinstance(tables, Mapping):
        return dict(stated)
    renamed = {
        weights.names.get(id(key)) or weights.state_dict.get(key, key): value
        for key, value in tables.items()
    }
    return {**stated, "tables": renamed}


def _unbounded(settings: Mapping[str, Any], weights: Weights) -> set[str]:
    """These have more keys than rows with values."""
    tables = settings.get("tables")
    return {
        name
        for name, table in (tables.items() if isinstance(tables, Mapping) else ())
        if name in weights.tensors and isinstance(table, Mapping) and table.get("bounded") is False
    }
