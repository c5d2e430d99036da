"""States an optimizer as job.yaml's `optimizer`, and finds what it has accumulated."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import paddle

from scull.api.layers.refusal import Refusal
from scull.api.schedules import schedule_of

_ADAM = ("beta1", "beta2", "epsilon", "lazy_mode")
_ARGUMENTS = {
    "SGD": (),
    "Momentum": ("momentum", "use_nesterov", "rescale_grad"),
    "Adagrad": ("epsilon", "initial_accumulator_value"),
    "RMSProp": ("rho", "epsilon", "momentum", "centered"),
    "Adam": _ADAM,
    "AdamW": (*_ADAM, "weight_decay"),
}
_STATES = "moment[12]?|beta[12]_pow_acc|velocity|momentum|mean_square|mean_grad"


def parameters_of(optimizer: Any) -> list[Any]:
    _kind(optimizer)
    return [weight for group in _groups(optimizer) for weight in group["params"]]


def settings_of(optimizer: Any, names: Mapping[int, str], scheduled: bool) -> dict[str, Any]:
    """`names` has, by their ids, the weights that the program reads.

    If `scheduled`, the user states a schedule in the place of the optimizer's.
    """
    kind, trained, groups = _kind(optimizer), list[str](), []
    for group in _groups(optimizer):
        alike: dict[str, list[str]] = {}
        for weight in group["params"]:
            if id(weight) in names and not weight.stop_gradient:
                own = _own_settings(optimizer, group, weight)
                alike.setdefault(json.dumps(own), []).append(names[id(weight)])
        members = [name for each in alike.values() for name in each]
        trained += members
        if members:
            groups.append(
                {
                    "parameters": members,
                    **_arguments(optimizer, kind, group),
                    "grad_clip": _clip(group.get("grad_clip", optimizer._grad_clip)),
                    "groups": [{"parameters": v, **json.loads(k)} for k, v in alike.items()],
                }
            )
    _require_each_once(trained)
    rate = _rate(optimizer._learning_rate, scheduled)
    return {"type": kind.lower(), "learning_rate": rate, "parameters": trained, "groups": groups}


def state_of(optimizer: Any, names: Mapping[int, str]) -> Iterator[tuple[str, Any]]:
    """What steps have left, or `set_state_dict` has, under the names that the job gives it."""
    ours = {each.name: names[id(each)] for each in parameters_of(optimizer) if id(each) in names}
    prefix = f"{optimizer._name}_" if optimizer._name else ""
    for key, tensor in optimizer._accumulators_holder.items():
        loaded = re.fullmatch(rf"(.+)_{re.escape(prefix)}({_STATES})_\d+", key)
        if loaded and loaded[1] in ours:
            yield f"{ours[loaded[1]]}_{loaded[2]}_0", tensor
        elif loaded and loaded[1] not in {each.name for each in parameters_of(optimizer)}:
            raise Refusal(
                "layer-optimizer",
                f'the optimizer was loaded with "{key}", which belongs to none of its weights',
                "build the layers in the order of the run that saved it, or use a new optimizer",
            )
    for state, by_weight in optimizer._accumulators.items():
        for weight, tensor in by_weight.items():
            if weight in ours:
                yield f"{ours[weight]}_{state[len(prefix) :]}_0", tensor


def _kind(optimizer: Any) -> str:
    own, classes = type(optimizer), type(optimizer).__mro__
    base = next((each for each in classes if each.__module__.startswith("paddle.")), own)
    if base.__name__ not in _ARGUMENTS or not isinstance(optimizer, paddle.optimizer.Optimizer):
        raise Refusal(
            "layer-optimizer",
            f"the optimizer is a {own.__name__}, which Scull cannot put in a job",
            f"use one of paddle.optimizer's {', '.join(_ARGUMENTS)}",
        )
    for holder in (optimizer, *classes[: classes.index(base)]):
        for name, value in vars(holder).items():
            is_update = name in ("step", "minimize") or re.match("_(append|apply|create)_", name)
            if is_update and callable(getattr(base, name, None)) and callable(value):
                raise Refusal(
                    "layer-optimizer",
                    f"the optimizer has a {name} of its own, which a job would not call",
                    f"use a plain paddle.optimizer.{base.__name__}",
                )
    return base.__name__


def _groups(optimizer: Any) -> list[dict[str, Any]]:
    groups = optimizer._param_groups or []
    return list(groups) if groups and isinstance(groups[0], dict) else [{"params": groups}]


def _arguments(optimizer: Any, kind: str, group: Mapping[str, Any]) -> dict[str, Any]:
    """A step leaves the last group's arguments in the optimizer's attributes."""
    keys = _ARGUMENTS[kind]
    held: dict[str, Any] = {
        key: getattr(optimizer, f"_{key}", getattr(optimizer, key, None)) for key in keys
    }
    if len(group) > 1:
        held = {key: group.get(key, optimizer._default_dict.get(key)) for key in keys}
    switches = ("lazy_mode", "use_nesterov", "centered")
    stated = {key: (bool if key in switches else float)(value) for key, value in held.items()}
    return {**stated, "amsgrad": True} if getattr(optimizer, "_amsgrad", False) else stated


def _own_settings(optimizer: Any, group: Mapping[str, Any], weight: Any) -> dict[str, Any]:
    factor = float((getattr(weight, "optimize_attr", None) or {}).get("learning_rate", 1))
    if getattr(optimizer, "_lr_ratio", None):
        factor *= float(optimizer._lr_ratio(weight))
    own = {"rate_factor": factor, "regularizer": _regularizer(optimizer, group, weight)}
    if not getattr(weight, "need_clip", True):
        own["grad_clip"] = "none"
    decays = getattr(optimizer, "_apply_decay_param_fun", None)
    if decays and not decays(weight.name):
        own["weight_decay"] = 0
    return own


def _regularizer(optimizer: Any, group: Mapping[str, Any], weight: Any) -> Any:
    decay = getattr(weight, "regularizer", None)
    if decay is None:
        # Momentum keeps its L2 decay apart.
        fused = group.get("regularization_coeff", getattr(optimizer, "_regularization_coeff", 0))
        decay = fused or optimizer.regularization
    if decay is None:
        return "none"
    if isinstance(decay, (int, float)):
        return {"l2": decay}
    kinds = {paddle.regularizer.L1Decay: "l1", paddle.regularizer.L2Decay: "l2"}
    if type(decay) not in kinds:
        raise _foreign(decay, "L1Decay or L2Decay")
    return {kinds[type(decay)]: float(decay._coeff)}


def _clip(clip: Any) -> Any:
    if clip is None:
        return "none"
    if type(clip) is paddle.nn.ClipGradByValue:
        return {"min": clip.min, "max": clip.max}
    kinds = {paddle.nn.ClipGradByGlobalNorm: "global_norm", paddle.nn.ClipGradByNorm: "norm"}
    if type(clip) not in kinds:
        raise _foreign(clip, "ClipGradByValue, ClipGradByNorm or ClipGradByGlobalNorm")
    return {kinds[type(clip)]: clip.clip_norm}


def _foreign(part: Any, known: str) -> Refusal:
    return Refusal(
        "layer-optimizer",
        f"the optimizer uses a {type(part).__name__}, which a job would not call",
        f"use Paddle's {known}",
    )


def _rate(rate: Any, scheduled: bool) -> Any:
    if not hasattr(rate, "get_lr"):
        return float(rate)
    if scheduled:
        return float(rate())
    try:
        return schedule_of(rate)
    except ValueError as reason:
        raise Refusal(
            "schedule-unsupported",
            f"a job cannot follow the {type(rate).__name__}: {reason}",
            "use a scheduler that depends only on the step, or state a schedule={...} in its place",
        ) from None


def _require_each_once(trained: list[str]) -> None:
    if not trained:
        raise Refusal(
            "layer-optimizer",
            "the optimizer has no trainable weight that the layer uses",
            "build it with parameters=layer.parameters(), of this very layer",
        )
    seen = set()
    for name in trained:
        if name in seen:
            raise Refusal(
                "layer-optimizer",
                f'the optimizer lists "{name}" twice, and so would update it twice in a step',
                "list each weight once, as layer.parameters() does",
            )
        seen.add(name)
