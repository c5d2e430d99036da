"""Replaces parts of Paddle for as long as a layer is traced."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

Patch = tuple[Any, str, Any]
"""A class or module, the name of an attribute, and what takes its place."""

_ABSENT = object()


@contextmanager
def patched(patches: Iterable[Patch]) -> Iterator[None]:
    replaced: list[Patch] = []
    try:
        for owner, name, replacement in patches:
            before = vars(owner).get(name, _ABSENT)
            setattr(owner, name, replacement)
            replaced.append((owner, name, before))
        yield
    finally:
        for owner, name, before in reversed(replaced):
            if before is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, before)
