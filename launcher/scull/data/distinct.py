"""Finds the distinct ones among 64-bit keys by hashing, which needs no sort."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_GOLDEN = 0x9E3779B97F4A7C15
_FIRST_BITS = 16


def _buckets(keys: NDArray[np.int64], bits: int, attempt: int) -> NDArray[np.int64]:
    """Keys that meet in one attempt seldom meet in the next."""
    hashes = keys.view(np.uint64) * np.uint64(pow(_GOLDEN, attempt + 1, 1 << 64))
    if attempt:
        # No factor moves the key 0.
        hashes += np.uint64(attempt * _GOLDEN % (1 << 64))
    hashes >>= np.uint64(64 - bits)
    return hashes.view(np.int64)


def distinct(ids: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each value once, and where each id is among those. Neighbours tend to stay neighbours."""
    numbers = np.arange(len(ids))
    spokesmen = _spokesmen(ids, 0)
    chosen = np.flatnonzero(spokesmen == numbers)
    ranks = np.empty_like(numbers)
    ranks[chosen] = numbers[: len(chosen)]
    return ids.take(chosen), ranks.take(spokesmen)


def _spokesmen(ids: NDArray[np.int64], attempt: int) -> NDArray[np.intp]:
    """For each id, the place of one that equals it, which is the same for all that do."""
    bits = len(ids).bit_length() + 1
    buckets = _buckets(ids, bits, attempt)
    table = np.empty(1 << bits, np.min_scalar_type(len(ids)))
    table[buckets] = np.arange(len(ids), dtype=table.dtype)
    found = table.take(buckets).astype(np.intp)
    lost = np.flatnonzero(ids.take(found) != ids)
    if len(lost):
        found[lost] = lost.take(_spokesmen(ids.take(lost), attempt + 1))
    return found


class Numbering:
    """Gives keys the numbers from 1 up, in the order in which they first come."""

    def __init__(self, capacity: int) -> None:
        self.keys = np.zeros(capacity + 1, np.int64)
        """By their numbers."""
        self.count = 0
        self._bits = _FIRST_BITS
        self._table = np.zeros(1 << self._bits, np.int32)

    def numbers(self, keys: NDArray[np.int64]) -> NDArray[np.intp]:
        """Of distinct keys. There must be room for the new ones."""
        numbers = self._find(keys, 0)
        new = np.flatnonzero(numbers == 0)
        if len(new):
            first, self.count = self.count + 1, self.count + len(new)
            numbers[new] = np.arange(first, self.count + 1)
            self.keys[first : self.count + 1] = keys.take(new)
            # With at most a quarter of the buckets taken, few keys need a second attempt.
            if self.count << 2 > len(self._table):
                self._bits, first = self.count.bit_length() + 3, 1
                self._table = np.zeros(1 << self._bits, np.int32)
            self._enter(np.arange(first, self.count + 1))
        return numbers

    def _find(self, keys: NDArray[np.int64], attempt: int) -> NDArray[np.intp]:
        numbers = self._table.take(_buckets(keys, self._bits, attempt)).astype(np.intp)
        taken = np.flatnonzero((self.keys.take(numbers) != keys) & (numbers != 0))
        if len(taken):
            numbers[taken] = self._find(keys.take(taken), attempt + 1)
        return numbers

    def _enter(self, numbers: NDArray[np.intp]) -> None:
        attempt = 0
        while len(numbers):
            buckets = _buckets(self.keys.take(numbers), self._bits, attempt)
            is_free = self._table.take(buckets) == 0
            self._table[buckets[is_free]] = numbers[is_free]
            numbers, attempt = numbers[self._table.take(buckets) != numbers], attempt + 1
