"""Adds ops to a program of any Paddle, without Paddle's Python layers. It loads on Python 3.7."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any


def insert_op(
    block: Any,
    index: int,
    kind: str,
    inputs: Mapping[str, Sequence[str]],
    outputs: Mapping[str, Sequence[str]],
    **attributes: Any,
) -> Any:
    """Attributes that are left out get their defaults, except on a gradient op."""
    op = block._insert_op(index)
    op.set_type(kind)
    for slot, names in inputs.items():
        op.set_input(slot, names)
    for slot, names in outputs.items():
        op.set_output(slot, names)
    for key, value in attributes.items():
        op._set_attr(key, value)
    if not kind.endswith("_grad"):
        op.check_attrs()
    return op
