"""Reads what Scull needs from Paddle's live programs, and leaves them as they are."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from scull.api.findings import PACKAGE, Place
from scull.errors import UsageError

_FRAME = re.compile(r'\s*File "(.*)", line (\d+), in (.*)')
# Paddle's decorators put frames of their own between the caller and the library.
_WRAPPER = re.compile(
    r"^<(decorator|frozen)|(^|/)(contextlib\.py|warnings\.py|decorator\.py|decorator/__init__\.py)$"
)
_CALL_STACK = "op_callstack"
_DECLARATIONS = ("pd_op.data", "builtin.parameter")


def release() -> tuple[int, ...]:
    """That of the Paddle in this process."""
    return tuple(map(int, re.findall(r"\d+", sys.modules["paddle"].__version__)[:3]))


def uses_pir() -> bool:
    """Whether the programs that are built now are in Paddle 3's form."""
    return bool(sys.modules["paddle"].framework.use_pir_api())


def is_pir(part: Any) -> bool:
    """Of a program, a block or a value."""
    return ".pir" in type(part).__module__


def is_symbolic(value: Any) -> bool:
    """Whether it is a value of a program, in either form. A tensor passes for a `Variable` too."""
    paddle = sys.modules["paddle"]
    kinds = (paddle.static.Variable, paddle.pir.Value)
    return isinstance(value, kinds) and not issubclass(type(value), paddle.Tensor)


def is_users(path: str) -> bool:
    """Whether the code in this file is neither Paddle's nor Scull's."""
    library = os.path.dirname(sys.modules["paddle"].__file__ or "") + os.sep
    return not path.startswith((library, PACKAGE)) and not _WRAPPER.search(path)


def require_program(program: Any, argument: str) -> None:
    if not (hasattr(program, "global_block") and (is_pir(program) or hasattr(program, "desc"))):
        raise UsageError(
            "not-a-program",
            f"{argument} is a {type(program).__name__}, and not a paddle.static.Program",
            "call paddle.enable_static(), build the model, and pass its main and startup programs",
        )


def copy_of(program: Any) -> Any:
    """A ProgramDesc that Scull may edit."""
    return type(program.desc)(program.desc.serialize_to_string())


def global_seed() -> int | None:
    """What `paddle.seed` was given. Until that is called, Paddle has drawn one of 53 bits."""
    base = getattr(sys.modules["paddle"], "base", None)
    seed = int(base.core.default_cpu_generator().initial_seed()) if base else None
    return seed if seed is not None and seed < 2**32 else None


def trim_call_stacks(desc: Any, lines: dict[str, Place]) -> bytes:
    """Each op keeps one frame, without its folders, so that every host makes the same job.

    `lines` receives the whole path for each, by the name that diagnostics will use.
    """
    for block in map(desc.block, range(desc.num_blocks())):
        for op in map(block.op, range(block.op_size())):
            if op.has_attr(_CALL_STACK):
                op._set_attr(_CALL_STACK, [own_frame(op.attr(_CALL_STACK), lines)])
    return bytes(desc.serialize_to_string())


def own_frame(stack: Sequence[str], lines: dict[str, Place]) -> str:
    for frame in filter(None, map(_FRAME.match, reversed(stack))):
        path, line, function = frame.groups()
        if is_users(path):
            name = os.path.basename(path)
            lines.setdefault(f"{name}:{line}", Place(path, int(line)))
            return f'  File "{name}", line {line}, in {function}'
    return ""


def own_place(stack: Sequence[str]) -> Place | None:
    lines: dict[str, Place] = {}
    own_frame(stack, lines)
    return next(iter(lines.values()), None)


def variables_of(program: Any) -> dict[str, Any]:
    """By name. In PIR only feeds, weights and states have one."""
    if not is_pir(program):
        return dict(program.global_block().vars)
    ops = sorted(program.global_block().ops, key=lambda op: op.id())
    return {op.result(0).name: op.result(0) for op in ops if op.name() in _DECLARATIONS}


def computed_values(ops: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """The results of PIR ops, with names such as earlier releases gave them: `sigmoid_0.tmp_0`."""
    counts: Counter[str] = Counter()
    for op in ops:
        kind = op.name().partition(".")[2]
        for index, value in enumerate(op.results()):
            if op.name() not in _DECLARATIONS and value.initialized():
                yield f"{kind}_{counts[kind]}.tmp_{index}", value
        counts[kind] += 1


def declared_feeds(program: Any) -> list[str] | None:
    """In the order of the calls of paddle.static.data. None where the program does not tell.

    A clone lists its variables by name, but they keep the serial numbers of the originals.
    """
    if is_pir(program):
        data = variables_of(program).items()
        return [name for name, value in data if not value.persistable] or None
    feeds = [variable for variable in program.global_block().vars.values() if variable.is_data]
    if not feeds or not hasattr(feeds[0].desc, "original_id"):
        return None
    return [feed.name for feed in sorted(feeds, key=lambda feed: feed.desc.original_id())]


def is_variable(item: Any) -> bool:
    """Most values of PIR raise an error when asked for their name."""
    return is_pir(item) or hasattr(item, "name")


def name_of(variable: Any, argument: str) -> str:
    is_value = is_pir(variable) and hasattr(variable, "get_defining_op")
    if is_value and variable.get_defining_op().name() not in _DECLARATIONS:
        values = computed_values(variable.get_defining_op().get_parent_block().ops)
        return next(name for name, value in values if value.is_same(variable))
    name = getattr(variable, "name", variable)
    if not isinstance(name, str):
        raise UsageError(
            "not-a-variable",
            f"{argument} holds a {type(variable).__name__}",
            "pass variables of the program, or their names",
        )
    return name


def names_of(variables: Any, argument: str) -> list[str]:
    """Of one variable or name, or of several."""
    is_one = isinstance(variables, str) or is_variable(variables)
    several = variables if hasattr(variables, "__iter__") and not is_one else [variables]
    return [name_of(each, argument) for each in several]
