"""The Python values that layers and a loss can reach outside their own attributes."""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, SimpleNamespace
from typing import Any

from scull.api.programs import is_users

_LIBRARIES = tuple(sysconfig.get_path(each) for each in ("stdlib", "purelib", "platlib"))
_DEEPEST = 5
_MOST_ITEMS = 100


def numbers_around(roots: Iterable[tuple[str, Any]]) -> dict[tuple[int, str], str]:
    """Those in closures, globals, classes and helper objects, by their holder's id and name."""
    found, seen = {}, {}
    level = list(roots)
    for _ in range(_DEEPEST):
        following = []
        for name, holder in level:
            if id(holder) not in seen:
                seen[id(holder)] = holder
                for part, value in _parts(name, holder):
                    if issubclass(type(value), (int, float)):
                        found[id(holder), part] = repr(value)
                    else:
                        following.append((part, value))
        level = following
    return found


def _parts(name: str, holder: Any) -> Iterator[tuple[str, Any]]:
    if inspect.ismethod(holder):
        yield from ((name, holder.__func__), (name, holder.__self__))
    elif inspect.isfunction(holder):
        if _is_own(holder.__code__.co_filename):
            yield from _free_variables(holder)
    elif isinstance(holder, functools.partial):
        given = (holder.func, *holder.args, *holder.keywords.values())
        yield from ((name, each) for each in given)
    elif isinstance(holder, (dict, list)):
        items = holder.items() if isinstance(holder, dict) else enumerate(holder)
        yield from ((f"{name}[{k!r}]", v) for k, v in itertools.islice(items, _MOST_ITEMS))
    elif isinstance(holder, type):
        for each in filter(_is_own_class, holder.__mro__):
            yield from ((f"{each.__name__}.{key}", value) for key, value in vars(each).items())
    elif isinstance(holder, SimpleNamespace) or _is_own_class(type(holder)):
        yield name, type(holder)
        for key, value in getattr(holder, "__dict__", {}).items():
            yield f"{name}.{key}".lstrip("."), value


def _free_variables(function: Any) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):
            yield name, cell.cell_contents
    named = (name for name in _names_in(function.__code__) if name in function.__globals__)
    yield from ((name, function.__globals__[name]) for name in named)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _is_own_class(kind: type) -> bool:
    path = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return _is_own(path) if path else kind.__module__ == "__main__"


def _is_own(path: str) -> bool:
    """A library's counters, such as a logger's, have no part in the model."""
    return is_users(path) and not path.startswith(_LIBRARIES)
