"""Chooses quicker kernels for the same arithmetic, by the processor that a trainer finds.

They round differently, so only async jobs get them: those are not repeatable anyway.
"""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

from scull.runtime.engine import SPARSE_ROWS, blocks_of, core, ops_of

_UPDATED = {
    "Param": "ParamOut",
    "Moment1": "Moment1Out",
    "Moment2": "Moment2Out",
    "Beta1Pow": "Beta1PowOut",
    "Beta2Pow": "Beta2PowOut",
}
_INPUTS = {*_UPDATED, "Grad", "LearningRate"}
_VARIANTS = ("amsgrad", "multi_precision", "use_global_beta_pow")
_MKL_AVX2 = "5"


@functools.cache
def _processor() -> frozenset[str]:
    """Its vendor and its features, among other words."""
    try:
        return frozenset(Path("/proc/cpuinfo").read_text().partition("\n\n")[0].split())
    except OSError:
        return frozenset()


def choose_matrix_kernels() -> None:
    """Paddle's MKL gives AMD processors its plainest code, which takes three times as long.

    Call this before the process computes anything, or starts Paddle's threads.
    """
    if {"AuthenticAMD", "avx2", "fma"} <= _processor():
        os.environ.setdefault("MKL_DEBUG_CPU_TYPE", _MKL_AVX2)


def for_this_processor(program: Any) -> Any:
    """Paddle's `adam` works on vectors only with AVX-512."""
    return program if "avx512f" in _processor() else with_vector_adam(program)


def with_vector_adam(program: Any) -> Any:
    """A copy in which `merged_adam`, with the same formula, stands in for each plain `adam`."""
    copy = core.ProgramDesc(program)
    blocks = blocks_of(copy)
    # That op takes no sparse gradients, and declarations do not tell how far one spreads.
    if not any(_makes_sparse_rows(block, op) for block in blocks for op in ops_of(block)):
        for op in ops_of(blocks[0]):
            if _is_plain_adam(blocks[0], op):
                op.set_type("merged_adam")
    return copy


def _makes_sparse_rows(block: Any, op: Any) -> bool:
    written = (block.find_var_recursive(name.encode()) for name in op.output_arg_names())
    return (op.type().endswith("_grad") and _is_set(op, "is_sparse")) or any(
        var is not None and var.type() == SPARSE_ROWS for var in written
    )


def _is_plain_adam(block: Any, op: Any) -> bool:
    if op.type() != "adam" or any(_is_set(op, variant) for variant in _VARIANTS):
        return False
    if {slot for slot in op.input_names() if op.input(slot)} != _INPUTS:
        return False
    declared = [block.find_var(name.encode()) for name in op.input_arg_names()]
    return all(op.input(slot) == op.outputs().get(out) for slot, out in _UPDATED.items()) and all(
        var is not None and var.dtype() == core.VarDesc.VarType.FP32 for var in declared
    )


def _is_set(op: Any, flag: str) -> bool:
    return bool(op.has_attr(flag) and op.attr(flag))
