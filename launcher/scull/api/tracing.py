"""Turns a Python function of the step into a formula of job.yaml, by calling it on a symbol."""

from __future__ import annotations

import builtins
import math
import operator
import types
from collections.abc import Callable
from typing import Any

_MOST_BRANCHES = 64


class Term:
    """A number that depends on the step. Arithmetic on it builds the formula's text."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __neg__(self) -> Any:
        return 0 - self

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return call("max", self, -self)

    def __floor__(self) -> Any:
        return call("floor", self)

    def __ceil__(self) -> Any:
        return -call("floor", -self)

    def __trunc__(self) -> Any:
        return where(self, 0, self.__floor__(), self.__ceil__())

    def __floordiv__(self, other: Any) -> Any:
        return call("floor", self / other)

    def __rfloordiv__(self, other: Any) -> Any:
        return call("floor", other / self)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __add__(self, other: Any) -> Any:
        return _infix(self, "+", other)

    def __radd__(self, other: Any) -> Any:
        return _infix(other, "+", self)

    def __sub__(self, other: Any) -> Any:
        return _infix(self, "-", other)

    def __rsub__(self, other: Any) -> Any:
        return _infix(other, "-", self)

    def __mul__(self, other: Any) -> Any:
        return _infix(self, "*", other)

    def __rmul__(self, other: Any) -> Any:
        return _infix(other, "*", self)

    def __truediv__(self, other: Any) -> Any:
        return _infix(self, "/", other)

    def __rtruediv__(self, other: Any) -> Any:
        return _infix(other, "/", self)

    def __pow__(self, other: Any) -> Any:
        return _infix(self, "**", other)

    def __rpow__(self, other: Any) -> Any:
        return _infix(other, "**", self)

    def __ge__(self, other: Any) -> bool:
        return _Path.decide(self, other)

    def __le__(self, other: Any) -> bool:
        return _Path.decide(other, self)

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __gt__(self, other: Any) -> bool:
        return not self <= other

    def __eq__(self, other: object) -> bool:
        return self >= other and self <= other

    def __bool__(self) -> bool:
        return self != 0

    def __array_ufunc__(self, function: Any, _method: str, *operands: Any) -> Any:
        plain = [each if isinstance(each, Term) else float(each) for each in operands]
        return _NUMPY[function.__name__](*plain)


STEP = Term("step")


def text_of(value: Any) -> str:
    if isinstance(value, Term):
        return value.text
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(f"it holds {number}")
    text = repr(int(number)) if number.is_integer() and abs(number) < 2**53 else repr(number)
    return f"({text})" if number < 0 else text


def call(function: str, *operands: Any) -> Term:
    return Term(f"{function}({', '.join(map(text_of, operands))})")


def where(left: Any, right: Any, at_least: Any, below: Any) -> Any:
    if text_of(at_least) == text_of(below):
        return below
    return Term(
        f"where({text_of(left)} >= {text_of(right)}, {text_of(at_least)}, {text_of(below)})"
    )


def _infix(left: Any, sign: str, right: Any) -> Term:
    return Term(f"({text_of(left)} {sign} {text_of(right)})")


def traced(function: Callable[..., Any], *arguments: Any) -> Any:
    """A term or a number. The function is called once for each way through its branches."""
    symbolic, calls = _with_symbolic_math(function, {}), 0

    def explore(choices: list[bool]) -> Any:
        nonlocal calls
        calls += 1
        if calls > 2 * _MOST_BRANCHES:
            raise ValueError(f"it has more than {_MOST_BRANCHES} branches")
        path = _Path.current = _Path(choices)
        try:
            return symbolic(*arguments)
        except _Undecided:
            return where(*path.open, explore([*choices, True]), explore([*choices, False]))

    return explore([])


class _Undecided(BaseException):
    """Not an Exception, which the user's function might catch."""


class _Path:
    """The outcomes of the comparisons on one way through a function."""

    current: _Path

    def __init__(self, choices: list[bool]) -> None:
        self._choices = choices
        self._decided: dict[tuple[str, str], bool] = {}
        self.open: tuple[Any, Any] = (0, 0)

    @staticmethod
    def decide(left: Any, right: Any) -> bool:
        path, question = _Path.current, (text_of(left), text_of(right))
        if question not in path._decided:
            if len(path._decided) == len(path._choices):
                path.open = left, right
                raise _Undecided
            path._decided[question] = path._choices[len(path._decided)]
        return path._decided[question]


def _lifted(plain: Callable[..., Any], symbolic: Callable[..., Any]) -> Callable[..., Any]:
    def either(*operands: Any, **options: Any) -> Any:
        is_symbolic = any(isinstance(each, Term) for each in operands)
        return (symbolic if is_symbolic else plain)(*operands, **options)

    return either


def _extreme(name: str) -> Callable[..., Any]:
    return lambda first, *rest: call(name, first, _extreme(name)(*rest)) if rest else first


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cos": lambda x: call("cos", x),
    "sin": lambda x: call("cos", x - math.pi / 2),
    "exp": lambda x: call("exp", x),
    "log": lambda x, base=None: call("log", x) / call("log", base) if base else call("log", x),
    "log2": lambda x: call("log", x) / math.log(2),
    "log10": lambda x: call("log", x) / math.log(10),
    "log1p": lambda x: call("log", x + 1),
    "sqrt": lambda x: x**0.5,
    "tanh": lambda x: 1 - 2 / (call("exp", 2 * x) + 1),
    "pow": operator.pow,
    "fabs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
}
_NUMPY: dict[str, Callable[..., Any]] = {
    **_FUNCTIONS,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "true_divide": operator.truediv,
    "power": operator.pow,
    "absolute": abs,
    "minimum": _extreme("min"),
    "maximum": _extreme("max"),
}
_BUILTINS = {
    "float": _lifted(float, operator.pos),
    "int": _lifted(int, math.trunc),
    "min": _lifted(min, _extreme("min")),
    "max": _lifted(max, _extreme("max")),
}
_MATH = {name: _lifted(getattr(math, name), symbolic) for name, symbolic in _FUNCTIONS.items()}


def _with_symbolic_math(value: Any, copies: dict[int, Any]) -> Any:
    """A copy of a function in which `math`, `float` and the like take terms, as do its helpers."""
    if value is math:
        return types.SimpleNamespace(**{**vars(math), **_MATH})
    if isinstance(value, types.BuiltinFunctionType) and value.__module__ == "math":
        return _MATH.get(value.__name__, value)
    if isinstance(value, types.MethodType):
        return types.MethodType(_with_symbolic_math(value.__func__, copies), value.__self__)
    if not isinstance(value, types.FunctionType):
        return value
    if id(value) not in copies:
        names = {**value.__globals__, "__builtins__": {**vars(builtins), **_BUILTINS}}
        cells = tuple(_cell(each.cell_contents, copies) for each in value.__closure__ or ())
        copy = types.FunctionType(value.__code__, names, None, value.__defaults__, cells)
        copy.__kwdefaults__ = value.__kwdefaults__
        copies[id(value)] = copy
        for name in names.keys() & value.__code__.co_names:
            names[name] = _with_symbolic_math(names[name], copies)
    return copies[id(value)]


def _cell(content: Any, copies: dict[int, Any]) -> Any:
    """A function's own name may be among its cells, so only `math` itself is replaced there."""
    is_math = content is math or isinstance(content, types.BuiltinFunctionType)
    held = _with_symbolic_math(content, copies) if is_math else content
    cells = (lambda: held).__closure__
    assert cells
    return cells[0]
