"""The rows that nothing has trained, as RowStart in Java and the job's own ops compute them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scull.manifest.rows import RowStart, RowState, Untrained

VELOCITY = "Velocity"
_PLACES = 1 << 23
_WITHIN_TWO_DEVIATIONS = np.float32(0.9544997)
_PRIMES = np.array(
    [
        0x9E3779B185EBCA87,
        0xC2B2AE3D27D4EB4F,
        0x165667B19E3779F9,
        0x85EBCA77C2B2AE63,
        0x27D4EB2F165667C5,
    ],
    np.uint64,
)
# The polynomials of M. Giles, "Approximating the erfinv function", as precise as a float.
_CENTRAL = (2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087)
_CENTRAL_END = (-0.00125372503, -0.00417768164, 0.246640727, 1.50140941)
_TAIL = (-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773)
_TAIL_END = (-0.0076224613, 0.00943887047, 1.00167406, 2.83297682)


def parts(
    untrained: Untrained, state: Sequence[RowState], keys: NDArray[np.uint64], width: int
) -> NDArray[np.float32]:
    """For each key, its weights and then each state."""
    start = values(untrained.start, untrained.seed, keys, width)
    shares = [untrained.weights, *(untrained.velocity * (each.slot == VELOCITY) for each in state)]
    initials = [0, *(each.initial for each in state)]
    stacked = [start * np.float32(share) + np.float32(at) for share, at in zip(shares, initials)]
    return np.stack(stacked, axis=1)


def values(start: RowStart, seed: int, keys: NDArray[np.uint64], width: int) -> NDArray[np.float32]:
    if start.kind == "constant":
        return np.full((len(keys), width), start.center, np.float32)
    places = ((2 * _places(keys, seed, width) + 1) / _PLACES - 1).astype(np.float32)
    if start.kind == "truncated_normal":
        places *= _WITHIN_TWO_DEVIATIONS
    drawn = places.astype(np.float64)
    if start.kind != "uniform":
        drawn = 2**0.5 * _inverse_erf(drawn)
    return (start.center + start.spread * drawn).astype(np.float32)


def _places(keys: NDArray[np.uint64], seed: int, width: int) -> NDArray[np.float64]:
    """XXH64 of the key and the seed, under the column as its own seed."""
    first, second, third, fourth, fifth = _PRIMES
    hashes = np.arange(16, 16 + width, dtype=np.uint64) + fifth
    for word in (keys[:, None], np.array([[seed]], np.uint64)):
        hashes = _rotated(hashes ^ _rotated(word * second, 31) * first, 27) * first + fourth
    for shift, factor in ((33, second), (29, third)):
        hashes = (hashes ^ hashes >> np.uint64(shift)) * factor
    return np.asarray((hashes ^ hashes >> np.uint64(32)) & np.uint64(_PLACES - 1), np.float64)


def _rotated(words: NDArray[np.uint64], bits: int) -> NDArray[np.uint64]:
    return words << np.uint64(bits) | words >> np.uint64(64 - bits)


def _inverse_erf(x: NDArray[np.float64]) -> NDArray[np.float64]:
    w = -np.log((1 - x) * (1 + x))
    central = np.polyval(_CENTRAL + _CENTRAL_END, w - 2.5)
    result: NDArray[np.float64] = x * np.where(
        w < 5, central, np.polyval(_TAIL + _TAIL_END, np.sqrt(w) - 3)
    )
    return result
