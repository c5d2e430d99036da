"""Combines the trainers' gradients in a sync step.

First each trainer gets its share from all: a range of the dense gradients, which it adds up, and
the rows of the keys that it updates. Then all get those sums, and whatever else must be combined.
So a trainer's traffic hardly grows with their number.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.manifest.job import Exchanged
from scull.runtime.engine import DENSE_TENSOR, Variables, core
from scull.runtime.peers import Bytes, Peers

# The number of a value's exchange, and its height, type and rank. Its extents, its rows and its
# elements follow, padded to whole words.
_HEADER = struct.Struct("<qq4si")
_WORD = 8
_DENSE = -1
_PIECE = -2
_NO_ROWS = np.zeros(0, np.int64)


class _Value(NamedTuple):
    elements: NDArray[Any]
    height: int = _DENSE
    """For sparse rows, the number of rows of the whole. _PIECE marks a range of a dense sum."""
    rows: NDArray[np.int64] = _NO_ROWS


_Message = list[tuple[int, _Value]]


class Exchange:
    def __init__(self, exchanges: Sequence[Exchanged], block: Any, peers: Peers) -> None:
        """Every trainer must cut the gradients alike, so their declarations in `block` decide."""
        self._exchanges = exchanges
        self._peers = peers
        self._shapes: dict[int, list[int]] = {}
        for number, each in enumerate(exchanges):
            var = block.find_var(each.name.encode())
            is_dense = each.combine == "sum" and var.type() == DENSE_TENSOR
            if is_dense and min(var.shape(), default=1) > 0:
                self._shapes[number] = var.shape()
        total, first = sum(map(math.prod, self._shapes.values())), 0
        cuts = np.arange(peers.count + 1) * total // peers.count
        self._cuts: dict[int, list[int]] = {}
        for number, shape in self._shapes.items():
            self._cuts[number] = np.clip(cuts - first, 0, math.prod(shape)).tolist()
            first += math.prod(shape)

    def combine(self, step: Variables, sizes: Sequence[int]) -> None:
        """`sizes` has each trainer's batch. All get the same bits, and so never drift apart."""
        peers = self._peers
        if peers.count == 1:
            return
        shares: list[_Message] = [[] for _ in sizes]
        for_all = self._divide(step, sizes, shares) if sizes[peers.rank] else []
        dealt = peers.deal([[] if n == peers.rank else _encode(it) for n, it in enumerate(shares)])
        for number, values in _gathered(dealt, peers.rank, shares[peers.rank]).items():
            parts = [value.elements for value in values]
            if values[0].height == _PIECE:
                for_all.append((number, _Value(reduce(np.add, parts), _PIECE)))
            else:
                _give(step, self._exchanges[number].name, _Value(np.concatenate(parts)))
        for number, values in _gathered(peers.trade(_encode(for_all)), peers.rank, for_all).items():
            name, how, _ = self._exchanges[number]
            wholes = [value for value in values if value.height != _PIECE]
            if len(wholes) < len(values):
                pieces = [value.elements for value in values if value.height == _PIECE]
                wholes.insert(0, _Value(np.concatenate(pieces).reshape(self._shapes[number])))
            _give(step, name, _combined(wholes, how))

    def _divide(self, step: Variables, sizes: Sequence[int], shares: list[_Message]) -> _Message:
        """Fills in each trainer's share, and gives what every one needs whole."""
        for_all: _Message = []
        owners: dict[str, list[NDArray[np.intp]]] = {}
        for number, (name, _, keys) in enumerate(self._exchanges):
            value = _take(step, name)
            if value is None:
                continue
            if keys:
                if keys not in owners:
                    owners[keys] = _rows_by_owner(step[keys].ravel(), sizes)
                for share, rows in zip(shares, owners[keys]):
                    share.append((number, _Value(value.elements.take(rows, axis=0))))
            elif value.height == _DENSE and list(value.elements.shape) == self._shapes.get(number):
                flat, cuts = value.elements.reshape(-1), self._cuts[number]
                for share, first, end in zip(shares, cuts, cuts[1:]):
                    if first < end:
                        share.append((number, _Value(flat[first:end], _PIECE)))
            else:
                for_all.append((number, value._replace(elements=value.elements.copy())))
        return for_all


def _rows_by_owner(keys: NDArray[np.int64], sizes: Sequence[int]) -> list[NDArray[np.intp]]:
    """Trainers with a batch share the keys by remainder. All get row 0, so none has nothing."""
    pushers = np.flatnonzero(sizes)
    owners = pushers.take(keys[1:] % len(pushers))
    return [np.flatnonzero(np.append(True, owners == rank)) for rank in range(len(sizes))]


def _gathered(messages: Sequence[Bytes], rank: int, own: _Message) -> dict[int, list[_Value]]:
    """The values of each exchange, in the order of the trainers."""
    found: dict[int, list[_Value]] = {}
    for sender, message in enumerate(messages):
        for number, value in own if sender == rank else _decode(message):
            found.setdefault(number, []).append(value)
    return found


def _combined(values: list[_Value], how: str) -> _Value:
    if how == "first" or len(values) == 1:
        return values[0]
    if how == "join" or all(value.height != _DENSE for value in values):
        elements = np.concatenate([value.elements for value in values])
        return _Value(elements, values[0].height, np.concatenate([value.rows for value in values]))
    return _Value(np.asarray(reduce(np.add, map(_as_dense, values))))


def _as_dense(value: _Value) -> NDArray[Any]:
    if value.height == _DENSE:
        return value.elements
    dense = np.zeros((value.height, *value.elements.shape[1:]), value.elements.dtype)
    np.add.at(dense, value.rows, value.elements)
    return dense


def _take(step: Variables, name: str) -> _Value | None:
    """A declaration does not always say whether a gradient turns out sparse, so the value must."""
    variable = step.scope.find_var(name)
    try:
        tensor = variable.get_tensor()
    except (ValueError, RuntimeError):
        sparse = variable.get_selected_rows()
        if not sparse.get_tensor()._is_initialized():
            return None
        rows = np.array(sparse.rows(), np.int64)
        return _Value(np.array(sparse.get_tensor()), sparse.height(), rows)
    if not tensor._is_initialized():
        return None
    if tensor._dtype() == core.VarDesc.VarType.FP32 and tensor._numel():
        return _Value(step.view(name).reshape(tensor.shape()))
    return _Value(np.array(tensor))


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


def _encode(message: _Message) -> list[Bytes]:
    parts = []
    for number, (elements, height, rows) in message:
        header = _HEADER.pack(number, height, elements.dtype.str.encode(), elements.ndim)
        header += struct.pack(f"<{elements.ndim}q", *elements.shape) + rows.tobytes()
        padding = np.zeros(-elements.nbytes % _WORD, np.uint8)
        parts += [np.frombuffer(header, np.uint8), elements.reshape(-1).view(np.uint8), padding]
    return parts


def _decode(message: Bytes) -> Iterator[tuple[int, _Value]]:
    at = 0

    def array(dtype: Any, count: int) -> NDArray[Any]:
        nonlocal at
        found: NDArray[Any] = np.frombuffer(message, dtype, count, at)
        at += found.nbytes + -found.nbytes % _WORD
        return found

    while at < len(message):
        number, height, dtype, rank = _HEADER.unpack(array(np.uint8, _HEADER.size).tobytes())
        shape = array(np.int64, rank).tolist()
        rows = array(np.int64, shape[0] if height >= 0 else 0)
        elements = array(dtype.rstrip(b"\0").decode(), math.prod(shape))
        yield number, _Value(elements.reshape(shape), height, rows)
