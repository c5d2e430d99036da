"""Combines the trainers' gradients in a sync step."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.manifest.job import Exchanged
from scull.runtime.engine import Variables, core
from scull.runtime.peers import Peers

# A value's height, type and rank. Its extents, its rows and its elements follow.
_HEADER = struct.Struct("<q4si")
_DENSE = -1
_ABSENT = -2


class _Value(NamedTuple):
    elements: NDArray[Any]
    height: int = _DENSE
    """For sparse rows, the number of rows of the whole."""
    rows: NDArray[np.int64] = np.zeros(0, np.int64)


class Exchange:
    def __init__(self, exchanges: Sequence[Exchanged], peers: Peers) -> None:
        self._exchanges = exchanges
        self._peers = peers

    def combine(self, step: Variables, contributes: bool) -> None:
        """Every trainer adds in the same order, so all get the same bits and never drift apart."""
        if self._peers.count == 1:
            return
        own = [_take(step, each.name) for each in self._exchanges] if contributes else []
        messages = self._peers.trade(b"".join(part for value in own for part in _encode(value)))
        received = [_decode(message) for message in messages if message]
        for exchange, *values in zip(self._exchanges, *received):
            present = [value for value in values if value.height != _ABSENT]
            if present:
                _give(step, exchange.name, _combined(present, exchange.combine))


def _combined(values: list[_Value], how: str) -> _Value:
    if how == "first":
        return values[0]
    if how == "join" or all(value.height != _DENSE for value in values):
        elements = np.concatenate([value.elements for value in values])
        return _Value(elements, values[0].height, np.concatenate([value.rows for value in values]))
    total = _as_dense(values[0]).copy()
    for value in values[1:]:
        total += _as_dense(value)
    return _Value(total)


def _as_dense(value: _Value) -> NDArray[Any]:
    if value.height == _DENSE:
        return value.elements
    dense = np.zeros((value.height, *value.elements.shape[1:]), value.elements.dtype)
    np.add.at(dense, value.rows, value.elements)
    return dense


def _take(step: Variables, name: str) -> _Value:
    """A declaration does not always say whether a gradient turns out sparse, so the value must."""
    variable = step.scope.find_var(name)
    try:
        tensor = variable.get_tensor()
        height, rows = _DENSE, []
    except (ValueError, RuntimeError):
        sparse = variable.get_selected_rows()
        tensor, height, rows = sparse.get_tensor(), sparse.height(), sparse.rows()
    if not tensor._is_initialized():
        return _Value(np.zeros(0, np.float32), _ABSENT)
    return _Value(np.array(tensor), height, np.array(rows, np.int64))


def _give(step: Variables, name: str, value: _Value) -> None:
    # A temporary is made anew, since it may have held the other kind of value.
    step.scope.erase([name])
    if value.height == _DENSE:
        step[name] = value.elements
        return
    sparse = step.scope.var(name).get_selected_rows()
    sparse.set_height(value.height)
    sparse.set_rows(value.rows.tolist())
    sparse.get_tensor().set(value.elements, core.CPUPlace())


def _encode(value: _Value) -> Iterator[bytes]:
    elements = value.elements
    yield _HEADER.pack(value.height, elements.dtype.str.encode(), elements.ndim)
    yield np.array(elements.shape, np.int64).tobytes()
    yield value.rows.tobytes()
    yield elements.tobytes()


def _decode(message: bytes) -> Iterator[_Value]:
    stream = io.BytesIO(message)

    def array(dtype: Any, count: int) -> NDArray[Any]:
        return np.frombuffer(stream.read(count * np.dtype(dtype).itemsize), dtype)

    while header := stream.read(_HEADER.size):
        height, dtype, rank = _HEADER.unpack(header)
        shape = array(np.int64, rank)
        rows = array(np.int64, int(shape[0]) if height >= 0 else 0)
        elements = array(dtype.rstrip(b"\0").decode(), int(shape.prod()))
        yield _Value(elements.reshape(shape), height, rows)
