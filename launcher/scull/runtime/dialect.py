"""What Paddle 2.6.2 and 3.0.0 spell differently, or only one of them knows.

An op takes no notice of an attribute or an input that its Paddle does not declare. So a program
from the other version is respelled where that keeps its meaning, and else refused before launch.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

from paddle.base import core
from paddle.base.proto import framework_pb2
from paddle.version import full_version

from scull.errors import ScullError

_ADAM = {"amsgrad": False}
_GROUPED = {"group_size": -1}
_QUANTIZED = {"qmin": -128, "qmax": 127}
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "adam": _ADAM,
    "adamw": _ADAM,
    "argsort": {"stable": False},
    "block_multihead_attention": {"rope_theta": 10000},
    "cumprod": {"exclusive": False, "reverse": False},
    "dequantize_linear": _QUANTIZED,
    "fused_adam": _ADAM,
    "fused_rotary_position_embedding": {"rotary_emb_base": 10000, "time_major": False},
    "histogram": {"density": False},
    "kldiv_loss": {"log_target": False},
    "max_pool2d_with_index": {"ceil_mode": False},
    "max_pool3d_with_index": {"ceil_mode": False},
    "merged_adam": _ADAM,
    "nanmedian": {"mode": "avg"},
    "quantize_linear": _QUANTIZED,
    "round": {"decimals": 0},
    "tdm_sampler": {"layer_offset": [], "layer_offset_lod": []},
    "thresholded_relu": {"value": 0},
    "top_p_sampling": {"k": 0, "mode": "truncate"},
    "weight_dequantize": _GROUPED,
    "weight_only_linear": _GROUPED,
    "weight_quantize": _GROUPED,
}
"""Those that one version lacks, each with the value at which it changes nothing."""
INPUTS = {
    "assign_value": ["ValuesTensor"],
    "block_multihead_attention": ["max_dec_len_this_time", "max_enc_len_this_time"],
    "histogram": ["Weight"],
    "memory_efficient_attention": ["MaxSeqlenKTensor", "MaxSeqlenQTensor"],
    "scale": ["BiasTensor"],
    "top_p_sampling": ["topp_seed"],
}
"""Those that one version lacks, and that no attribute announces."""

OVER_TRAINERS = ("sum_over_trainers", "mean_over_trainers")
"""No Paddle has these ops. The launcher carries them out."""
JOIN_IDS, DISTINCT_IDS = "join_ids", "distinct_ids"
BORROW_ROWS, RETURN_ROWS = "borrow_rows", "return_rows"
TRADE_WEIGHTS = "trade_weights"
OUTSIDE_THE_STEP = (JOIN_IDS, DISTINCT_IDS, BORROW_ROWS, RETURN_ROWS, TRADE_WEIGHTS)
"""Nor these, which it carries out before Paddle's ops, or after them."""

_CONSTANT, _TRUNCATED = "assign_value", "truncated_gaussian_random"
# Fewer than one draw in 500 million lies beyond.
_ALL_DEVIATIONS = 6


def respell(program: Any, content: bytes) -> None:
    """`content` is what the program was read from. Most hold no such op, and need no walk."""
    if _CONSTANT.encode() in content or _TRUNCATED.encode() in content:
        for op in _ops(program):
            if op.type() == _CONSTANT:
                _respell_constant(op)
            elif op.type() == _TRUNCATED:
                _respell_truncation(op)


def require_honoured(program: Any) -> None:
    """Refuses a respelled program that this Paddle would not run as it is written."""
    known = _op_types()
    for op in _ops(program):
        kind = op.type()
        if kind not in known:
            raise _refusal(f"has no op {kind}", op)
        for name, neutral in ATTRIBUTES.get(kind, {}).items():
            if op.has_attr(name) and op.attr(name) != neutral and not _declares(kind, name):
                raise _refusal(f"would ignore {name}={op.attr(name)!r} of {kind}", op)
        for slot in INPUTS.get(kind, ()):
            if slot in op.input_names() and op.input(slot) and not _declares(kind, slot):
                raise _refusal(f"would ignore the input {slot} of {kind}", op)
        if kind == _TRUNCATED and op.has_attr("a") and not _declares(kind, "a"):
            bounds = f"a={op.attr('a'):g} and b={op.attr('b'):g}"
            raise _refusal(f"would ignore {bounds} of {kind}, and cut at two deviations", op)


def _respell_constant(op: Any) -> None:
    """Paddle 2 has a list for each type, and Paddle 3 one for all. That converts most by itself."""
    if _declares(_CONSTANT, "values"):
        if op.has_attr("fp64_values") and (doubles := op.attr("fp64_values")):
            op._set_scalars_attr("values", [core.Scalar(each) for each in doubles])
    elif op.has_attr("values") and (scalars := op.attr("values")):
        lists = {
            0: ("bool_values", op._set_int32s_attr, int),
            2: ("int32_values", op._set_int32s_attr, int),
            3: ("int64_values", op._set_int64s_attr, int),
            5: ("fp32_values", op._set_float32s_attr, float),
            6: ("fp64_values", op._set_float64s_attr, float),
        }
        if op.attr("dtype") not in lists:
            raise _refusal(f"has no {_CONSTANT} for this type", op)
        name, store, kind = lists[op.attr("dtype")]
        store(name, [kind(each.value()) for each in scalars])
        op.remove_attr("values")


def _respell_truncation(op: Any) -> None:
    """Paddle 2 cuts at two deviations from the mean, and Paddle 3 at the values `a` and `b`."""
    mean, deviation = op.attr("mean"), op.attr("std")
    cuts = {"a": mean - 2 * deviation, "b": mean + 2 * deviation}
    if _declares(_TRUNCATED, "a"):
        for name, cut in cuts.items():
            if not op.has_attr(name):
                op._set_float32_attr(name, cut)
    elif op.has_attr("a"):
        if min(mean - op.attr("a"), op.attr("b") - mean) >= _ALL_DEVIATIONS * deviation:
            op.set_type("gaussian_random")
        elif not all(math.isclose(op.attr(name), cut, rel_tol=1e-5) for name, cut in cuts.items()):
            return
        for name in cuts:
            op.remove_attr(name)


def _ops(program: Any) -> Iterator[Any]:
    for block in map(program.block, range(program.num_blocks())):
        yield from map(block.op, range(block.op_size()))


@functools.cache
def _op_types() -> frozenset[str]:
    return frozenset([*core.get_all_op_names(), *OVER_TRAINERS, *OUTSIDE_THE_STEP])


def _declares(kind: str, name: str) -> bool:
    return (kind, name) in _declarations()


@functools.cache
def _declarations() -> frozenset[tuple[str, str]]:
    described = (framework_pb2.OpProto.FromString(bytes(each)) for each in core.get_all_op_protos())
    return frozenset(
        (op.type, each.name)
        for op in described
        if op.type in {*ATTRIBUTES, *INPUTS, _TRUNCATED}
        for each in (*op.attrs, *op.inputs)
    )


def _refusal(fault: str, op: Any) -> ScullError:
    other = "2.6.2" if full_version.startswith("3") else "3.0.0"
    return ScullError(
        "paddle-lacks",
        f"Paddle {full_version} {fault}",
        f"build the model without that; or, if Paddle {other} has it, set SCULL_PADDLE={other}"
        " and unset SCULL_PYTHON",
        location=f"the op that writes {', '.join(op.output_arg_names()[:3])}",
    )
