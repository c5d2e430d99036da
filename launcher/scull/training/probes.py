"""Ops that the launcher adds to a step, to see whether its loss and rows' gradients are finite.

A server turns a NaN in a row into 3.4e38, which no later loss need show.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from scull.data.keys import NO_KEY
from scull.lifecycle import divergence
from scull.manifest.job import Bindings
from scull.process.waiting import wait_until
from scull.runtime.engine import DENSE_TENSOR, Variables, blocks_of, core, ops_of

GRADIENTS = "scull@gradients"
"""The sum of the squares of all gradients of rows. Once it is not finite, it stays so."""
BATCH = "scull@batch"
"""A feed for Paddle's own loop, in which every sample has the number of its batch."""
MARKS = "scull@marks"
"""That of the first step which made the loss or GRADIENTS not finite, or 0; and the latest's."""

_TYPES = core.VarDesc.VarType
_OPTIMIZE_ROLE = 2
_SECONDS_FOR_A_STEP = 30
_SEGMENT = "scull_segment"
# Ops that can make a finite update of a gradient which is not.
_MENDING = ("clip", "check_finite_and_unscale")
# Only with one of these is a padding row's gradient worth the ops that leave it out.
_SINGULAR_AT_ZERO = {
    f"{kind}_grad"
    for kind in (
        *("cos_sim", "dist", "elementwise_div", "elementwise_pow", "frobenius_norm", "log"),
        *("log10", "log2", "norm", "p_norm", "pow", "reciprocal", "rsqrt", "sqrt"),
    )
}


def probe_rows(program: Any, bindings: Bindings) -> None:
    """Changes the program in place. It then needs `reset`."""
    root, block = program.block(0), _last_block(program, bindings)
    _declare(root, GRADIENTS, _TYPES.FP32, persistable=True)
    ops = ops_of(block)
    kinds = {op.type() for op in ops}
    constants = {op.output("Out")[0] for op in ops if op.type() == "fill_constant"}
    gradients = []
    for op in ops:
        if op.type() == "distributed_push_sparse":
            is_padded = op.has_attr("padding_idx") and op.attr("padding_idx") not in (-1, NO_KEY)
            for ids, rows in zip(op.input("Ids"), op.output("Outputs")):
                if rows not in constants:
                    masks = is_padded and not kinds.isdisjoint(_SINGULAR_AT_ZERO)
                    gradients.append(
                        _without_padding(root, block, op, ids, rows) if masks else rows
                    )
        elif _trains_own_rows(op) and kinds.isdisjoint(_MENDING):
            gradients += op.input("Out@GRAD")
    squares = [_declare(root, f"{GRADIENTS}.{i}", _TYPES.FP32) for i in range(len(gradients))]
    for gradient, square in zip(gradients, squares):
        _append(block, "squared_l2_norm", {"X": [gradient]}, square)
    if squares:
        _append(block, "sum", {"X": [GRADIENTS, *squares]}, GRADIENTS)


def _trains_own_rows(op: Any) -> bool:
    """Such a table may be too large to look at after every step."""
    if op.type() not in ("lookup_table_grad", "lookup_table_v2_grad"):
        return False
    # An update of remote rows uses this op to add up their gradients, padding's among them.
    if op.has_attr("op_role") and op.attr("op_role") == _OPTIMIZE_ROLE:
        return False
    table = op.block().find_var_recursive(op.input("W")[0].encode())
    return bool(op.has_attr("is_sparse") and op.attr("is_sparse") and table.dtype() == _TYPES.FP32)


def _without_padding(root: Any, block: Any, push: Any, ids: str, rows: str) -> str:
    """The sums of the rows that are really pushed. What is left out may well be NaN."""
    add = _adder(root, block, GRADIENTS)
    flat = add("reshape2", {"X": [rows]}, _TYPES.FP32, shape=[-1, push.attr("size")])
    sums = add("reduce_sum", {"X": [flat]}, _TYPES.FP32, dim=[1])
    keys = add("reshape2", {"X": [ids]}, _TYPES.INT64, shape=[-1])
    constant = {
        "shape": [1],
        "dtype": int(_TYPES.INT64),
        "str_value": str(push.attr("padding_idx")),
    }
    padding = add("fill_constant", {}, _TYPES.INT64, **constant)
    is_pushed = add("not_equal", {"X": [keys], "Y": [padding]}, _TYPES.BOOL)
    zeros = add("fill_any_like", {"X": [sums]}, _TYPES.FP32, value=0.0)
    return add("where", {"Condition": [is_pushed], "X": [sums], "Y": [zeros]}, _TYPES.FP32)


def with_latch(program: Any, bindings: Bindings, *, numbered: bool) -> Any:
    """A copy that keeps MARKS, for a loop that Python sees only now and then.

    A step's mark is the number of its BATCH if those are `numbered`, or else its own count.
    """
    copy = core.ProgramDesc(program)
    root, block = copy.block(0), _last_block(copy, bindings)
    root.var(_declare(root, MARKS, _TYPES.INT64, persistable=True).encode()).set_shape([2])
    totals = {bindings.loss_total: _TYPES.FP64, GRADIENTS: _TYPES.FP32}
    adding = {
        op.output("Out")[0]: (index, op.input_arg_names())
        for index, op in enumerate(ops_of(block))
        if op.output_arg_names() in ([name] for name in totals)
    }
    add = _adder(root, block, MARKS)

    def cast(name: str, source: Any, target: Any) -> str:
        return add("cast", {"X": [name]}, target, in_dtype=int(source), out_dtype=int(target))

    def first_of(name: str, **values: Any) -> str:
        part = {"axes": [0], "starts": [0], "ends": [1], "infer_flags": [1], **values}
        return add("slice", {"Input": [name]}, _TYPES.INT64, **part)

    if numbered:
        root.var(_declare(root, BATCH, _TYPES.INT64).encode()).set_shape([-1, 1])
        mark = first_of(BATCH, decrease_axis=[0])
    else:
        mark = cast(bindings.steps, _TYPES.FP64, _TYPES.INT64)
    sums = [
        add("sum", {"X": adding[name][1]}, dtype) if name in adding else name
        for name, dtype in totals.items()
    ]
    whole = add("sum", {"X": [cast(sums[0], _TYPES.FP64, _TYPES.FP32), sums[1]]}, _TYPES.FP32)
    is_finite = add("isfinite_v2", {"X": [whole]}, _TYPES.BOOL)
    is_taken = cast(first_of(MARKS), _TYPES.INT64, _TYPES.BOOL)
    is_spared = add("logical_or", {"X": [is_finite], "Y": [is_taken]}, _TYPES.BOOL)
    # A scatter leaves the other place alone, which another thread may be writing.
    place = cast(is_spared, _TYPES.BOOL, _TYPES.INT64)
    _append(
        block, "scatter", {"X": [MARKS], "Ids": [place], "Updates": [mark]}, MARKS, overwrite=True
    )
    # Threads share the totals. Had those changed already, another might have taken the blame.
    for index in sorted((index for index, _ in adding.values()), reverse=True):
        block.append_op().copy_from(block.op(index))
        block._remove_op(index, index + 1)
    return copy


def reset(variables: Variables) -> None:
    variables[GRADIENTS] = np.zeros(1, np.float32)
    variables[MARKS] = np.zeros(2, np.int64)


def mark_of(fault: str, variables: Variables) -> int:
    """Of the step that has the fault, which in a pipeline may not yet have reached the latch.

    The latch knows nothing of weights, so for those it is the latest step.
    """
    if fault in (divergence.LOSS, divergence.GRADIENT):
        wait_until(lambda: bool(variables[MARKS][0]), _SECONDS_FOR_A_STEP)
    faulty, latest = variables[MARKS]
    return int(faulty or latest)


def _last_block(program: Any, bindings: Bindings) -> Any:
    """The one in which a step ends. In a pipeline, that is not the first."""
    return next(
        block
        for block in blocks_of(program)
        if any(bindings.steps in op.output_arg_names() for op in ops_of(block))
    )


def _declare(block: Any, name: str, dtype: Any, persistable: bool = False) -> str:
    variable = block.var(name.encode())
    variable.set_type(DENSE_TENSOR)
    variable.set_dtype(dtype)
    variable.set_shape([1])
    variable.set_persistable(persistable)
    return name


def _adder(root: Any, block: Any, prefix: str) -> Callable[..., str]:
    """It appends an op, and gives the new temporary that holds the result."""

    def add(kind: str, inputs: dict[str, list[str]], dtype: Any, /, **values: Any) -> str:
        name = _declare(root, f"{prefix}.op.{block.op_size()}", dtype)
        op = _append(block, kind, inputs, name, **values)
        if kind == "reshape2":
            op.set_output("XShape", [_declare(root, f"{name}.shape", dtype)])
        return name

    return add


def _append(block: Any, kind: str, inputs: dict[str, list[str]], output: str, **values: Any) -> Any:
    """It runs last: in the sync segment that an idle trainer skips, or on a pipeline's way back."""
    last = block.op(block.op_size() - 1)
    if last.has_attr(_SEGMENT):
        values[_SEGMENT] = "push"
    op = block.append_op()
    op.set_type(kind)
    for slot, names in inputs.items():
        op.set_input(slot, names)
    op.set_output("Out", [output])
    for name, value in {**values, "op_role": _OPTIMIZE_ROLE}.items():
        op._set_attr(name, value)
    return op
