"""The hash of a text, as docs/columns.md specifies it. Stored models depend on every bit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scull.data.keys import RESERVED

_FNV_START = 0xCBF29CE484222325
_FNV_PRIME = 0x100000001B3
_KEYS = 1 << 64
# For fewer texts, a loop over their bytes is quicker than NumPy's calls.
_FEW = 24


def hashes(space: str, data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Of the texts in `data`, each of which ends where the next starts."""
    lengths = np.diff(offsets)
    order = np.argsort(-lengths, kind="stable")
    places, ends = offsets[:-1][order], offsets[1:][order]
    state = np.full(len(order), _fnv(_FNV_START, space.encode() + b"\0"), np.uint64)
    shared = int(lengths[order[_FEW]]) if len(order) > _FEW else 0
    for count in np.searchsorted(-lengths[order], -np.arange(shared)).tolist():
        state[:count] ^= data[places[:count]]
        state[:count] *= np.uint64(_FNV_PRIME)
        places[:count] += 1
    for index in np.flatnonzero(places < ends).tolist():
        state[index] = _fnv(int(state[index]), data[places[index] : ends[index]].tobytes())
    result = np.empty_like(state)
    result[order] = mixed(state)
    return result


def mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The last step of SplitMix64. Without it, FNV's low bits ignore each byte's high ones."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def ids_of(
    found: NDArray[np.uint64], size: int | None, padding: Sequence[int]
) -> NDArray[np.int64]:
    """Keys of 64 bits, or ids below `size`. `padding` is in rising order."""
    if size is None:
        keys = found.view(np.int64).copy()
        while True:
            taken = (keys >= RESERVED.start) & (keys < RESERVED.stop)
            for key in padding:
                taken |= keys == key
            if not taken.any():
                return keys
            keys[taken] += len(RESERVED)
    skipped = [key for key in padding if 0 <= key < size]
    ids = (found % np.uint64(max(size - len(skipped), 1))).astype(np.int64)
    for key in skipped:
        ids += ids >= key
    return ids


def _fnv(state: int, data: bytes) -> int:
    for byte in data:
        state = (state ^ byte) * _FNV_PRIME % _KEYS
    return state
