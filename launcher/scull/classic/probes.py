"""Ops that the launcher adds to a classic step, to see whether its rows' gradients are finite."""

from __future__ import annotations

from typing import Any

from scull.classic.native import core

_SPLITS = ("split_ids", "split_selected_rows")


def probe_rows(program: Any) -> list[str]:
    """Changes the program in place, and gives the booleans to fetch. A slice may have no rows."""
    block, types = program.block(0), core.VarDesc.VarType
    ops = [block.op(index) for index in range(block.op_size())]
    slices = {name for op in ops if op.type() in _SPLITS for name in op.output_arg_names()}
    sent = [name for op in ops if op.type() in (*_SPLITS, "send") for name in op.input_arg_names()]
    applied = [name for op in ops if "Grad" in op.input_names() for name in op.input("Grad")]
    results = []
    for name in dict.fromkeys(sent + applied):
        declared = block.find_var(name.encode())
        if name not in slices and declared and declared.type() == types.SELECTED_ROWS:
            results.append(f"{name}@is_finite")
            block.var(results[-1].encode()).set_type(types.LOD_TENSOR)
            probe = block.append_op()
            probe.set_type("isfinite")
            probe.set_input("X", [name])
            probe.set_output("Out", results[-1:])
    return results
