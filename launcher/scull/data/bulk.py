"""Checks and converts a whole batch of MultiSlot lines with operations on arrays.

It takes only what `Slot.fault` would, and gives up on the rest, and on a few rare spellings.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Column
from scull.data.keys import RESERVED
from scull.data.runs import run_numbers
from scull.data.slots import Slot

_U = np.uint64
_LONGEST_INTEGER = 20
_LONGEST_FLOAT = 40
# Room for reading whole words before the first token, and whole cells from the last.
_BEFORE, _AFTER = b"0" * 23, b" " * _LONGEST_FLOAT
_TOKENS_IN_CACHE = 1 << 14
# By the number of words and the length of a token: the bits of its digits.
_DIGIT_MASKS = {
    size // 8: (np.uint8(0x0F) * (np.arange(size, 0, -1) <= np.arange(size + 1)[:, None])).view(_U)
    for size in (8, 24)
}
_JOINS = [
    (_U(1 + (10**digits << 8 * digits)), _U(8 * digits), _U(mask))
    for digits, mask in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0xFFFFFFFF))
]
_HIGHEST, _LOWEST = divmod(2**64 - 1, 10**16)
_POWERS_OF_TEN = np.array([float(10**n) for n in range(23)])
_IS_SPACE = np.isin(np.arange(256), list(b" \t\n\r\v\f"))
_IS_IN_FLOAT = np.isin(np.arange(256), list(b"\x000123456789+-.eE"))


class _UnusualError(Exception):
    pass


def _require(condition: Any) -> None:
    if not condition:
        raise _UnusualError


class _Tokens(NamedTuple):
    text: bytes
    ends: NDArray[np.intp]
    lengths: NDArray[np.intp]
    line_ends: NDArray[np.intp]
    """For each line, the number of the token that follows it."""
    others: int
    """How many of their characters are no digits."""


class BulkReader:
    def __init__(self, slots: Sequence[Slot]) -> None:
        self._slots = slots
        self._widths = np.array([slot.width for slot in slots])[:, None]
        self._floats = [n for n, slot in enumerate(slots) if slot.is_float]
        self._integers = [n for n, slot in enumerate(slots) if not slot.is_float]
        legal = [slots[n].legal_integers for n in self._integers]
        self._largest = np.array([max(0, each.stop - 1) for each in legal], _U)
        self._has_values = all(legal)
        self._takes_signs = np.array([each.start < 0 for each in legal])
        # Each slot whose count varies, with the tokens of the fixed slots just before it.
        self._varying: list[tuple[int, int]] = []
        fixed, places = 0, []
        for n, slot in enumerate(slots):
            places.append((len(self._varying), fixed + 1))
            if not slot.is_fixed:
                self._varying.append((n, fixed))
            fixed = fixed + 1 + slot.width if slot.is_fixed else 0
        # For each slot, how many of those precede it, and how far behind the last its values begin.
        self._last_marks, self._past_marks = np.array(places)[:, 0], np.array(places)[:, 1:]

    def columns(self, lines: Sequence[bytes]) -> dict[str, Column] | None:
        try:
            _require(lines and self._has_values)
            return self._columns(_tokens(lines))
        except _UnusualError:
            return None

    def _columns(self, tokens: _Tokens) -> dict[str, Column]:
        characters = np.frombuffer(tokens.text, np.uint8)
        lengths, is_negative = tokens.lengths, None
        if b"-" in tokens.text:
            is_negative = characters.take(tokens.ends - lengths) == ord("-")
            lengths = lengths - is_negative
        numbers, is_unfit = _numbers(tokens.text, tokens.ends, lengths)
        counts, firsts = self._layout(numbers.view(np.int64), tokens.line_ends)
        _require(not is_unfit.take(firsts - 1).any())
        values: dict[int, NDArray[Any]] = {}
        explained = 0
        if self._integers:
            places, bounds = _places(counts[self._integers], firsts[self._integers])
            _require(not is_unfit.any() or not is_unfit.take(places).any())
            negative = None if is_negative is None else is_negative.take(places)
            integers = self._checked(numbers.take(places), negative, bounds)
            explained += 0 if negative is None else int(np.count_nonzero(negative))
            values.update(zip(self._integers, _cut(integers, bounds)))
        if self._floats:
            places, bounds = _places(counts[self._floats], firsts[self._floats])
            floats, marks = _floats(tokens, places)
            explained += marks
            values.update(zip(self._floats, _cut(floats, bounds)))
        # So every count and every integer is made of digits.
        _require(explained == tokens.others)
        offsets = np.zeros((len(counts), counts.shape[1] + 1), np.int64)
        if self._varying:
            _require(self._widths.max() == 1 or not (counts % self._widths).any())
            np.cumsum(counts, axis=1, out=offsets[:, 1:])
        return {
            slot.feed.name: _column(slot, values[n], offsets[n])
            for n, slot in enumerate(self._slots)
        }

    def _layout(
        self, numbers: NDArray[np.int64], line_ends: NDArray[np.intp]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """By slot and line: the count, and the number of the token with the first value."""
        # Where each line starts, and where it goes on after each slot whose count varies.
        marks = np.zeros((1 + len(self._varying), len(line_ends)), np.int64)
        marks[0, 1:] = line_ends[:-1]
        counts = np.repeat(self._widths, len(line_ends), axis=1)
        for (slot, fixed), before, after in zip(self._varying, marks, marks[1:]):
            at = before + fixed if fixed else before
            np.add(at, numbers.take(at, mode="clip", out=counts[slot]), out=after)
            after += 1
        _require(counts.view(_U).max() <= len(numbers))
        firsts = marks.take(self._last_marks, axis=0)
        firsts += self._past_marks
        _require((firsts[-1] + counts[-1] == line_ends).all())
        _require((numbers.take(firsts - 1) == counts).all())
        return counts, firsts

    def _checked(
        self, sizes: NDArray[np.uint64], negative: NDArray[np.bool_] | None, bounds: NDArray[Any]
    ) -> NDArray[np.int64]:
        """Keys from 2^63 up keep their bits."""
        filled = np.flatnonzero(np.diff(bounds))
        if not len(filled):
            return sizes.view(np.int64)
        largest = np.maximum.reduceat(sizes, bounds[filled])
        _require((largest <= self._largest[filled]).all())
        if int(largest.max()) >= RESERVED.start:
            _require((sizes - _U(RESERVED.start)).min() >= len(RESERVED))
        values = sizes.view(np.int64)
        if negative is not None and negative.any():
            has_signs = np.logical_or.reduceat(negative, bounds[filled])
            _require(self._takes_signs[filled[has_signs]].all())
            values = values * (1 - 2 * negative.view(np.int8))
            _require(not (negative & (values > 0)).any())
        return values


def _tokens(lines: Sequence[bytes]) -> _Tokens:
    text = b" ".join([_BEFORE, *lines, _AFTER])
    characters = np.frombuffer(text, np.uint8)[: -len(_AFTER)]
    gaps = np.flatnonzero(characters <= ord(" "))
    if np.count_nonzero(characters == ord(" ")) < len(gaps):
        _require(_IS_SPACE.take(characters.take(gaps)).all())
    others = int(np.count_nonzero(characters - np.uint8(ord("0")) > 9)) - len(gaps)
    ends, lengths = gaps[1:], np.diff(gaps)
    lengths -= 1
    if not lengths.all():
        ends, lengths = ends[lengths > 0], lengths[lengths > 0]
    _require(len(ends))
    last = len(_BEFORE) + np.cumsum(np.fromiter(map(len, lines), np.intp, len(lines)) + 1)
    return _Tokens(text, ends, lengths, np.searchsorted(ends, last, side="right"), others)


def _numbers(
    text: bytes, ends: NDArray[np.intp], lengths: NDArray[np.intp]
) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
    """Every token as if it were digits, and whether it has none, or more than 64 bits hold."""
    numbers = np.empty(len(ends), _U)
    is_unfit = (lengths == 0) | (lengths > _LONGEST_INTEGER)
    for first in range(0, len(ends), _TOKENS_IN_CACHE):
        part = slice(first, first + _TOKENS_IN_CACHE)
        end, length = ends[part], lengths[part]
        is_long = length > 8
        long: slice | NDArray[np.intp] = slice(None)
        if 2 * np.count_nonzero(is_long) < len(end):
            numbers[part] = _groups_of_digits(text, end, length, 1)[:, 0]
            long = np.flatnonzero(is_long)
        if is_long.any():
            high, middle, low = _groups_of_digits(text, end[long], length[long], 3).T
            low = middle * _U(10**8) + low
            is_unfit[part][long] |= high + (low > _U(_LOWEST)) > _U(_HIGHEST)
            numbers[part][long] = high * _U(10**16) + low
    return numbers, is_unfit


def _groups_of_digits(
    text: bytes, ends: NDArray[np.intp], lengths: NDArray[np.intp], count: int
) -> NDArray[np.uint64]:
    """Each token's last groups of eight. One product joins all pairs of neighbours in a word."""
    size = 8 * count
    windows: NDArray[np.void] = np.ndarray(len(text) - size + 1, f"V{size}", text, strides=(1,))
    words = windows[ends - size].view(_U).reshape(-1, count)
    words &= _DIGIT_MASKS[count].take(lengths, axis=0, mode="clip")
    for factor, shift, mask in _JOINS:
        words *= factor
        words >>= shift
        words &= mask
    return words


def _places(
    counts: NDArray[np.int64], firsts: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The tokens of some slots' values, slot by slot, and where each slot begins among them."""
    bounds = np.concatenate([[0], np.cumsum(counts.sum(axis=1))])
    lengths = counts.ravel()
    if bounds[-1] == len(lengths) and lengths.all():
        return firsts.ravel(), bounds
    places = (firsts.ravel() + lengths - np.cumsum(lengths)).take(run_numbers(lengths))
    places += np.arange(len(places))
    return places, bounds


def _cut(values: NDArray[Any], bounds: NDArray[np.int64]) -> list[NDArray[Any]]:
    cuts = bounds.tolist()
    return [values[first:end] for first, end in zip(cuts, cuts[1:])]


def _floats(tokens: _Tokens, places: NDArray[np.int64]) -> tuple[NDArray[np.float64], int]:
    """Also gives how many of their characters are no digits."""
    lengths = tokens.lengths.take(places)
    width = int(lengths.max(initial=1))
    _require(width <= _LONGEST_FLOAT)
    text = tokens.text
    windows: NDArray[np.uint8] = np.ndarray((len(text) - width, width), np.uint8, text, 0, (1, 1))
    cells = windows[tokens.ends.take(places) - lengths]
    cells *= np.arange(width) < lengths[:, None]
    _require(_IS_IN_FLOAT.take(cells).all())
    values, digits, is_exact = _decimals(np.ascontiguousarray(cells.T), lengths)
    others = np.flatnonzero(~is_exact)
    try:
        values[others] = list(map(float, cells.view(f"S{width}").take(others).tolist()))
    except ValueError:
        raise _UnusualError from None
    return values, int(lengths.sum()) - digits


def _decimals(
    characters: NDArray[np.uint8], lengths: NDArray[np.intp]
) -> tuple[NDArray[np.float64], int, NDArray[np.bool_]]:
    """Each column as a plain decimal, the number of all digits, and where that equals `float`.

    It does if a double holds both the digits and the power of ten, since one division then rounds.
    """
    digits = characters - np.uint8(ord("0"))
    is_digit, is_point, is_negative = digits <= 9, characters == ord("."), characters[0] == ord("-")
    whole, has_point = np.zeros(len(lengths)), np.zeros(len(lengths), bool)
    places = np.zeros(len(lengths), np.uint8)
    for digit, counts, point in zip(digits * is_digit, is_digit, is_point):
        whole *= counts * np.uint8(9) + np.uint8(1)
        whole += digit
        places += counts & has_point
        has_point |= point
    count = is_digit.sum(axis=0, dtype=np.uint8)
    is_exact = (count + has_point + is_negative == lengths) & (count > 0)
    is_exact &= (whole < 2**53) & (places < len(_POWERS_OF_TEN))
    whole /= _POWERS_OF_TEN.take(places, mode="clip")
    return np.negative(whole, out=whole, where=is_negative), int(count.sum()), is_exact


def _column(slot: Slot, values: NDArray[Any], offsets: NDArray[np.int64]) -> Column:
    if slot.is_float:
        with np.errstate(over="ignore"):
            values = values.astype(slot.feed.dtype)
        _require(np.isfinite(values).all())
    elif slot.feed.dtype != "int64":
        values = values.astype(slot.feed.dtype)
    if slot.feed.lod_level:
        steps = offsets if slot.width == 1 else offsets // slot.width
        return Column(values.reshape(-1, *slot.inner_shape), steps)
    if not slot.is_fixed:
        _require(offsets[1] and (np.diff(offsets) == offsets[1]).all())
    return Column(values.reshape(len(offsets) - 1, *slot.inner_shape))
