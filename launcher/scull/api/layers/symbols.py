"""Makes the values of a program behave as the tensors that user code was written for."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Iterator
from typing import Any

import paddle
from paddle.base.dygraph.base import _convert_into_variable
from paddle.jit.dy2static.program_translator import StaticFunction

from scull.api.layers.patching import Patch
from scull.api.programs import is_symbolic, is_users

_ARITHMETIC = ("add", "sub", "mul", "truediv", "pow", "matmul", "floordiv", "mod", "and", "or")
_ORDERS = ("lt", "le", "gt", "ge")
_OPERATORS = [
    f"__{name}__"
    for name in (*_ARITHMETIC, *(f"r{it}" for it in _ARITHMETIC), *_ORDERS, "eq", "ne")
] + ["__neg__", "__invert__", "__abs__", "__getitem__"]
# These give Python values, and compute nothing.
_FACTS = ("dim", "ndimension", "element_size", "numpy", "item", "tolist", "value", "get_tensor")


def patches(symbol: Any) -> Iterator[Patch]:
    """`symbol` is the class of the values in the program that is being built."""
    yield symbol, "shape", _computed_shape(symbol.shape)
    yield symbol, "view", symbol.reshape
    yield builtins, "isinstance", _passing_for_tensors(symbol, builtins.isinstance)
    for name in (f"__{each}__" for each in (*_ARITHMETIC[:5], *_ORDERS)):
        yield symbol, name, _promoting(getattr(symbol, name))
    yield paddle.nn.Layer, "__setattr__", _keeping_results(paddle.nn.Layer.__setattr__)
    # Paddle refuses to call what `to_static` has decorated while it traces.
    yield StaticFunction, "__call__", StaticFunction._call_dygraph_function
    methods = [name for name in dir(symbol) if not name.startswith(("_", "is_", *_FACTS))]
    for name in (*_OPERATORS, *methods):
        original = getattr(paddle.Tensor, name, None)
        if callable(original) and hasattr(symbol, name):
            yield paddle.Tensor, name, _as_symbol(name, original)


def _computed_shape(declared: Any) -> property:
    """Paddle gives -1 for the size of the batch, with which user code would go on computing."""

    def shape(value: Any) -> Any:
        extents = declared.__get__(value)
        caller = sys._getframe(1).f_code
        # That one of Paddle's functions forgets it too.
        if not is_users(caller.co_filename) and "alpha_dropout" not in caller.co_name:
            return extents
        if min(extents, default=0) >= 0:
            return list(extents)
        computed = paddle.shape(value)
        return [computed[axis] if each < 0 else each for axis, each in enumerate(extents)]

    return property(shape, declared.fset)


def _passing_for_tensors(symbol: type, is_instance: Callable[[Any, Any], bool]) -> Any:
    """User code would otherwise take the branch for what is no tensor."""

    def check(value: Any, kinds: Any) -> bool:
        if is_instance(value, kinds):
            return True
        if symbol not in type(value).__mro__ or not is_users(sys._getframe(1).f_code.co_filename):
            return False
        return issubclass(paddle.Tensor, kinds)

    return paddle.jit.not_to_static(check)


def _promoting(operator: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """The size of the batch was a Python int, and Paddle 2 would round the right side to match."""

    def promoted(left: Any, right: Any) -> Any:
        if isinstance(right, paddle.Tensor):
            right = _convert_into_variable(right)
        is_count = not left.shape and paddle.is_integer(left)
        if is_count and is_symbolic(right) and paddle.is_floating_point(right):
            left = left.astype(right.dtype)
        return operator(left, right)

    return promoted


def _keeping_results(set_attribute: Any) -> Callable[[Any, str, Any], None]:
    """A tensor that an eager call left on a layer became a buffer, to which Paddle would copy."""

    def keep(layer: Any, name: str, value: Any) -> None:
        if is_symbolic(value) and name in vars(layer).get("_non_persistable_buffer_names_set", ()):
            vars(layer)[name] = value
        else:
            set_attribute(layer, name, value)

    return keep


def _as_symbol(name: str, original: Any) -> Any:
    """A tensor that is no layer's attribute, such as a global, would compute at once, or crash."""

    def method(tensor: Any, *arguments: Any, **options: Any) -> Any:
        # Paddle keeps its tensors in sets.
        if name in ("__eq__", "__ne__") and not is_users(sys._getframe(1).f_code.co_filename):
            return original(tensor, *arguments)
        arguments = tuple(_convert_into_variable(each) for each in arguments)
        return getattr(_convert_into_variable(tensor), name)(*arguments, **options)

    return paddle.jit.not_to_static(method)
