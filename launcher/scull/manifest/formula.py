"""Works out a schedule's formula, which is written as in Python."""

from __future__ import annotations

import ast
import functools
import math
import operator
from typing import Any

_OPERATORS: dict[Any, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    "min": min,
    "max": max,
    "floor": math.floor,
    "exp": math.exp,
    "log": math.log,
    "cos": math.cos,
}


def rate_at(formula: str, step: int) -> float:
    """Nothing in the formula is executed."""
    return _value(_parsed(formula), step)


@functools.lru_cache(maxsize=64)
def _parsed(formula: str) -> Any:
    return ast.parse(" ".join(formula.split()), mode="eval").body


def _value(node: Any, step: int) -> float:
    if isinstance(node, ast.Name):
        return float(step)
    if isinstance(node, ast.UnaryOp):
        return -_value(node.operand, step)
    if isinstance(node, ast.BinOp):
        function, operands = _OPERATORS[type(node.op)], [node.left, node.right]
    elif not isinstance(node, ast.Call):
        return float(ast.literal_eval(node))
    elif getattr(node.func, "id", "") == "where":
        test: Any = node.args[0]
        holds = _value(test.left, step) >= _value(test.comparators[0], step)
        return _value(node.args[1 if holds else 2], step)
    else:
        function, operands = _OPERATORS[getattr(node.func, "id", "")], node.args
    try:
        return float(function(*(_value(each, step) for each in operands)))
    except OverflowError:
        return math.inf
