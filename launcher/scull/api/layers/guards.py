"""Watches user code while it is traced, for what a program would not do as Python does."""

from __future__ import annotations

import linecache
import random
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

import numpy as np
import paddle
from paddle.jit.dy2static import origin_info, program_translator

from scull.api.findings import Place
from scull.api.layers.patching import Patch, patched
from scull.api.layers.refusal import Refusal
from scull.api.programs import is_pir, is_users

_IN_PLACE = "does not perform inplace operation"
_READERS = ("numpy", "item", "tolist", "__array__", "set_value", "copy_")
_VIEW = re.compile(
    r"(pd_op\.|builtin\.)?"
    r"((strided_)?slice|(reshape|(un)?squeeze|transpose)2?|flatten\w*|split|unbind|share_data_?)"
)
_CONVERTERS = {
    "__bool__": "a condition",
    "__float__": "float()",
    "__int__": "int()",
    "__index__": "a Python index",
}


class NeedsRewriting(Refusal):
    """Paddle's `to_static` may be able to put ops in the place of this Python."""


@contextmanager
def guarding(symbol: type) -> Iterator[None]:
    """`symbol` is the class of the values in the program that is being built."""
    with patched(_patches(symbol)), _refusing_in_place(), _refusing_chance():
        yield


def _patches(symbol: type) -> Iterator[Patch]:
    for owner, name, action in _actions(symbol):
        missing = _always_true if name == "__bool__" else _no_value
        yield owner, name, _for_users(getattr(owner, name, missing), action)
    yield symbol, "stop_gradient", _stopping_once_read(vars(symbol)["stop_gradient"])
    yield paddle.autograd.PyLayer, "apply", classmethod(_refuse_pylayer)
    # Paddle's rewriting would delete each `.numpy()`, and keep the result in a cache.
    conditions = sys.modules[program_translator.DygraphToStaticAst.__module__].IfElseTransformer
    yield conditions, "visit_Call", conditions.generic_visit
    yield program_translator, "_FUNCTION_CACHE", program_translator.FunctionCache()


def place_of(filename: str, lineno: int) -> Place:
    """The user's own line, also for code that Paddle has rewritten."""
    origin = origin_info.global_origin_info_map.get((filename, lineno))
    if origin is None:
        return Place(filename, lineno)
    return Place(origin.location.filepath, origin.location.lineno)


def users_place() -> Place | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return frame and place_of(frame.f_code.co_filename, frame.f_lineno)


def _actions(symbol: type) -> Iterator[tuple[type, str, Callable[..., Any]]]:
    for name in _READERS:
        for owner in (symbol, paddle.Tensor):
            yield owner, name, _reader(name)
    for name, what in _CONVERTERS.items():
        yield symbol, name, _converter(what)
    yield symbol, "register_hook", _refuse_hook
    yield symbol, "__setitem__", _set_item


def _for_users(original: Any, action: Callable[..., Any]) -> Callable[..., Any]:
    """Paddle's own layers know when they are traced."""

    def guard(value: Any, *arguments: Any, **options: Any) -> Any:
        frame = sys._getframe(1)
        if is_users(frame.f_code.co_filename):
            return action(frame, original, value, *arguments, **options)
        return original(value, *arguments, **options)

    return paddle.jit.not_to_static(guard)  # type: ignore[no-any-return]


def _always_true(_: Any) -> bool:
    return True


def _no_value(value: Any, *_: Any, **__: Any) -> NoReturn:
    raise TypeError(f"a {type(value).__name__} has no value while it is traced")


def _reader(name: str) -> Callable[..., Any]:
    call = "np.array()" if name == "__array__" else f".{name}()"

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Refusal(
            "trace-value",
            f"{call} moves values between a tensor and Python, which a job's steps never enter",
            "compute with Paddle's functions instead, or move this out of forward and the loss",
            users_place(),
        )

    return refuse


def _converter(what: str) -> Callable[..., Any]:
    def refuse(*_: Any) -> bool:
        place = users_place()
        # A check, as of two batch sizes, has no part in what is trained.
        if place and what == "a condition" and linecache.getline(*place).split()[:1] == ["assert"]:
            return True
        raise NeedsRewriting(
            "trace-value",
            f"{what} needs the value of a tensor in Python, which a job's steps never enter",
            "use paddle.where for a choice, and astype for a conversion",
            place,
        )

    return refuse


def _stopping_once_read(declared: Any) -> property:
    """On a tensor the flag holds from then on, but in a program for every use."""

    def stop(value: Any, stops: bool) -> None:
        is_new = stops and is_users(sys._getframe(1).f_code.co_filename) and not value.stop_gradient
        if is_new and set(_readers(value)) - {"shape", "pd_op.shape", "pd_op.shape64"}:
            raise Refusal(
                "trace-in-place",
                "stop_gradient is set on a tensor that was used, and would cut that use off too",
                "go on with the result of detach()",
                users_place(),
            )
        declared.__set__(value, stops)

    return property(declared.__get__, stop)


def _readers(value: Any) -> list[str]:
    if is_pir(value):
        return [op.name() for op in value.all_used_ops()]
    return [op.type for op in value.block.ops if value.name in op.input_arg_names]


def _writer(value: Any) -> str:
    if is_pir(value):
        return str(value.get_defining_op().name())
    return next((op.type for op in value.block.ops[::-1] if value.name in op.output_arg_names), "")


def _set_item(frame: FrameType, original: Any, target: Any, *arguments: Any) -> Any:
    """The result is a new value, which only rewritten code goes on with."""
    if _VIEW.fullmatch(_writer(target)):
        raise Refusal(
            "trace-in-place",
            "an assignment to a view, such as a slice, would no longer reach the tensor behind it",
            "assign to that tensor with one index, or to a clone() of the view",
            users_place(),
        )
    if "_jst" not in frame.f_globals:
        raise NeedsRewriting(
            "trace-in-place",
            "an assignment to a part of a tensor would be lost in tracing",
            "build the new tensor with paddle.where or paddle.concat",
            users_place(),
        )
    return original(target, *arguments)


def _refuse_hook(*_: Any, **__: Any) -> NoReturn:
    raise Refusal(
        "trace-hook",
        "register_hook adds a gradient hook, which a job would not call",
        "to scale the gradient of x by k, go on with k * x + (1 - k) * x.detach()",
        users_place(),
    )


def _refuse_pylayer(kind: type, *_: Any, **__: Any) -> NoReturn:
    raise Refusal(
        "trace-hook",
        f"the PyLayer {kind.__name__} has its backward pass in Python, which a job would not call",
        "write it with Paddle's functions; y.detach() + x - x.detach() is y with the gradient of x",
        users_place(),
    )


@contextmanager
def _refusing_in_place() -> Iterator[None]:
    """Paddle only warns that it leaves the operand as it was. Its other warnings are noise."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def look(message: Any, category: Any, filename: str, *rest: Any, **options: Any) -> None:
            if _IN_PLACE in str(message):
                call = str(message).split()[4]
                raise Refusal(
                    "trace-in-place",
                    f"{call} would no longer change its tensor once it is traced",
                    f"go on with the result of {call.replace('_(', '(')}",
                    users_place(),
                )
            if is_users(filename):
                show(message, category, filename, *rest, **options)

        warnings.filterwarnings("always", module=r"paddle\.")
        warnings.showwarning = look
        yield


@contextmanager
def _refusing_chance() -> Iterator[None]:
    # Loading numpy.random after Paddle 2.6.2 crashes. If forward loads it, the next trace sees it.
    generator = sys.modules.get("numpy.random")
    python, numpy = random.getstate(), generator and generator.get_state()
    try:
        yield
        drawn = ["random"] * (random.getstate() != python)
        if generator and not all(map(np.array_equal, generator.get_state(), numpy or ())):
            drawn.append("numpy.random")
    finally:
        random.setstate(python)
        if generator:
            generator.set_state(numpy)
    if drawn:
        raise Refusal(
            "trace-state",
            f"forward or the loss draws from {drawn[0]}, and a job would repeat one draw for ever",
            "draw with Paddle's functions, such as paddle.rand",
        )
