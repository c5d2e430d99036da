"""Prints what Paddle 1.8.5 declares of each op that it can run on a CPU. Run it with that Paddle:

python make_classic_ops.py > ../passes/src/main/resources/scull/passes/classic/lower/ops.txt
"""

from __future__ import annotations

from typing import Any

from paddle.fluid import core, framework
from paddle.fluid.proto import framework_pb2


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


def main() -> None:
    kernels = core._get_all_register_op_kernels()
    lines = {name: f"{name}|||" for name in kernels}
    for op in framework.get_all_op_protos():
        lines[op.type] = f"{op.type}|{_slots(op.inputs)}|{_slots(op.outputs)}|{_attributes(op)}"
        # Control flow has no kernels, and neither have its gradient ops.
        if op.type not in kernels and core.has_non_empty_grad_op_maker(op.type):
            lines.setdefault(f"{op.type}_grad", f"{op.type}_grad|||")
    print("# Made by testdata/make_classic_ops.py. type|inputs|outputs|attribute:KIND:default")
    for name in sorted(lines):
        if name not in kernels or any("CPUPlace" in kernel for kernel in kernels[name]):
            print(lines[name])


if __name__ == "__main__":
    main()
