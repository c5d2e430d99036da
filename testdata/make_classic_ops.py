"""Prints what Paddle 1.8.5 declares of each op that it can run on a CPU. Run it with that Paddle:

python make_classic_ops.py > ../passes/src/main/resources/scull/passes/classic/lower/ops.txt
"""

from __future__ import annotations

import re
from typing import Any

from paddle.fluid import core, framework
from paddle.fluid.proto import framework_pb2

_DATA_TYPES = {
    "bool": "bool",
    "int": "int32",
    "int64_t": "int64",
    "float": "float32",
    "double": "float64",
}


def _slots(slots: Any) -> str:
    return " ".join(slot.name + "?" * slot.dispensable for slot in slots)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def _attributes(op: Any) -> str:
    defaults = core.get_op_attrs_default_value(op.type.encode())
    words = []
    for each in op.attrs:
        if not each.name.startswith("op_"):
            kind = framework_pb2.AttrType.Name(each.type)
            has_default = each.name in defaults and not kind.startswith(("BLOCK", "BOOLEANS"))
            default = f":{_text(defaults[each.name])}" if has_default else ""
            words.append(f"{each.name}:{kind}{default}")
    return " ".join(words)


def _gradient_inputs(op: Any) -> dict[str, list[str]]:
    """For each of its gradient ops, the op's own required slots that it reads."""
    desc = core.ProgramDesc()
    forward = desc.block(0).append_op()
    forward.set_type(op.type)
    for slot in op.inputs:
        forward.set_input(slot.name, [] if slot.dispensable else [f"in.{slot.name}"])
    for slot in op.outputs:
        forward.set_output(slot.name, [] if slot.dispensable else [f"out.{slot.name}"])
    for name, value in core.get_op_attrs_default_value(op.type.encode()).items():
        forward._set_attr(name, value)
    try:
        gradients, _ = core.get_grad_op_desc(forward, set(), [])
    except core.EnforceNotMet:
        return {}
    return {
        each.type(): [s for s in sorted(each.input_names()) if each.input(s) and "@" not in s]
        for each in gradients
        if each.type() == f"{op.type}_grad"
    }


def _data_types(kernels: list[str]) -> str:
    found = (re.match(r"data_type\[(.*?)\]", each) for each in kernels if "CPUPlace" in each)
    return " ".join(sorted({_DATA_TYPES.get(match[1], "other") for match in found if match}))


def main() -> None:
    kernels = core._get_all_register_op_kernels()
    lines = {name: f"{name}|||" for name in kernels}
    for op in framework.get_all_op_protos():
        lines[op.type] = f"{op.type}|{_slots(op.inputs)}|{_slots(op.outputs)}|{_attributes(op)}"
        # Control flow has no kernels, and neither have its gradient ops.
        if op.type not in kernels and core.has_non_empty_grad_op_maker(op.type):
            lines.setdefault(f"{op.type}_grad", f"{op.type}_grad|||")
    for op in framework.get_all_op_protos():
        if f"{op.type}_grad" in kernels and core.has_non_empty_grad_op_maker(op.type):
            for name, slots in _gradient_inputs(op).items():
                if lines[name] == f"{name}|||":
                    lines[name] = f"{name}|{' '.join(slots)}||"
    print("# Made by testdata/make_classic_ops.py.")
    print("# type|inputs|outputs|attribute:KIND:default|types of its CPU kernels")
    for name in sorted(lines):
        if name not in kernels or any("CPUPlace" in kernel for kernel in kernels[name]):
            print(f"{lines[name]}|{_data_types(kernels.get(name, []))}")


if __name__ == "__main__":
    main()
