"""The attributes of layers, which tracing changes and must put back."""

from __future__ import annotations

import copy
import numbers
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from scull.api.programs import is_symbolic

_CONTAINERS = (list, dict, set, deque)


class Snapshot:
    def __init__(self, layers: Mapping[str, Any]) -> None:
        """`layers` are by their paths."""
        self._layers = layers
        self._attributes = [(layer, dict(vars(layer))) for layer in layers.values()]
        self._contents = [
            (value, copy.copy(value))
            for _, attributes in self._attributes
            for value in attributes.values()
            if isinstance(value, _CONTAINERS)
        ]

    def restore(self) -> None:
        for layer, attributes in self._attributes:
            vars(layer).clear()
            vars(layer).update(attributes)
        for container, content in self._contents:
            container.clear()
            (container.update if isinstance(container, (dict, set)) else container.extend)(content)

    def plain_values(self) -> dict[str, Any]:
        """The numbers, strings and arrays that the layers hold now, by their paths."""
        return {
            path: value.tobytes() if isinstance(value, np.ndarray) else repr(value)
            for path, _, _, value in self._entries()
            if isinstance(value, (numbers.Number, str, np.generic))
            or (isinstance(value, np.ndarray) and value.size <= 1024)
        }

    def expire_results(self) -> list[str]:
        """Makes useless what a call has left on the layers for the next, and gives its paths."""
        kept = [entry for entry in self._entries() if _holds_result(entry[3])]
        for _, holder, key, _ in kept:
            holder[key] = _Expired()
        return [path for path, *_ in kept]

    def _entries(self) -> Iterator[tuple[str, Any, Any, Any]]:
        for prefix, layer in self._layers.items():
            for name, value in vars(layer).items():
                path = f"{prefix}.{name}".lstrip(".")
                if isinstance(value, dict) and name not in ("_parameters", "_buffers"):
                    yield from ((f"{path}[{k!r}]", value, k, each) for k, each in value.items())
                elif isinstance(value, (list, deque)):
                    yield from ((f"{path}[{k}]", value, k, each) for k, each in enumerate(value))
                else:
                    yield path, vars(layer), name, value


class _Expired:
    """Every use of it raises an error."""


def _holds_result(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_holds_result, value))
    return is_symbolic(value) and not value.persistable
