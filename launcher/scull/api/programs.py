"""Reads what Scull needs from Paddle's live programs, and leaves them as they are."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from scull.api.findings import Place
from scull.errors import UsageError

_FRAME = re.compile(r'\s*File "(.*)", line (\d+), in (.*)')
# Paddle's decorators put frames of their own between the caller and the library.
_WRAPPER = re.compile(r"^<|(^|/)(contextlib\.py|decorator\.py|decorator/__init__\.py)$")
_CALL_STACK = "op_callstack"


def require_program(program: Any, argument: str) -> None:
    if ".pir" in type(program).__module__:
        raise UsageError(
            "pir-program",
            f"{argument} is a PIR program, and Paddle's parameter server takes only ProgramDescs",
            "turn PIR off before the model is built: set FLAGS_enable_pir_api=0 in the environment,"
            " or import scull before paddle",
        )
    if not (hasattr(program, "global_block") and hasattr(program, "desc")):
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
    library = os.path.dirname(sys.modules["paddle"].__file__ or "") + os.sep
    for block in map(desc.block, range(desc.num_blocks())):
        for op in map(block.op, range(block.op_size())):
            if op.has_attr(_CALL_STACK):
                op._set_attr(_CALL_STACK, [_own_frame(op.attr(_CALL_STACK), library, lines)])
    return bytes(desc.serialize_to_string())


def _own_frame(stack: Sequence[str], library: str, lines: dict[str, Place]) -> str:
    for frame in filter(None, map(_FRAME.match, reversed(stack))):
        path, line, function = frame.groups()
        if not path.startswith(library) and not _WRAPPER.search(path):
            name = os.path.basename(path)
            lines.setdefault(f"{name}:{line}", Place(path, int(line)))
            return f'  File "{name}", line {line}, in {function}'
    return ""


def declared_feeds(program: Any) -> list[str] | None:
    """In the order of the calls of paddle.static.data. None where the program does not tell.

    A clone lists its variables by name, but they keep the serial numbers of the originals.
    """
    feeds = [variable for variable in program.global_block().vars.values() if variable.is_data]
    if not feeds or not hasattr(feeds[0].desc, "original_id"):
        return None
    return [feed.name for feed in sorted(feeds, key=lambda feed: feed.desc.original_id())]


def name_of(variable: Any, argument: str) -> str:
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
    is_one = isinstance(variables, str) or hasattr(variables, "name")
    several = variables if hasattr(variables, "__iter__") and not is_one else [variables]
    return [name_of(each, argument) for each in several]
