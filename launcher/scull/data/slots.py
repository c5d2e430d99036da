"""What one feed accepts in a line of MultiSlot text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.feeds import Feed
from scull.data.keys import RESERVED, RESERVED_DIGITS, reserved_fault
from scull.errors import ScullError

_FLOATS = ("float16", "float32", "float64")
_INTEGERS = ("bool", "int8", "uint8", "int16", "int32", "int64")
_KEYS = 1 << 64
_INTEGER = re.compile(rb"[+-]?\d{1,100}")
_DECIMAL = re.compile(rb"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
_NOT_FINITE = re.compile(rb"[+-]?(?:nan|inf|infinity)", re.IGNORECASE)

CHECK_ORDER = "check that the slots are in the order of the job's feeds"
HASHED_KEYS = (
    'if they are hashed keys, set "bounded: false" for their table in job.yaml,'
    " or look them up with sparse_embedding"
)


class Slot:
    """A feed's rules for its count and its values.

    `value_pattern` matches a space and a legal value, though not every one. `fault` is exact.
    """

    def __init__(self, feed: Feed) -> None:
        _require_supported(feed)
        self.feed = feed
        self.is_float = feed.dtype in _FLOATS
        self.inner_shape = feed.shape[1:]
        self.is_fixed = feed.lod_level == 0 and -1 not in self.inner_shape
        # The count of a fixed slot; any other's count is a multiple of it.
        self.width = int(np.prod([extent for extent in self.inner_shape if extent != -1]))
        self.legal_integers = range(0) if self.is_float else _legal_integers(feed)
        self.value_pattern = self._value_pattern()
        self._plain_values = re.compile(b"(?:%s)+" % self.value_pattern)

    def _value_pattern(self) -> bytes:
        if self.feed.dtype == "float16":
            return rb" -?\d{1,4}(?:\.\d+|)"
        if self.is_float:
            return rb" -?\d{1,18}(?:\.\d+|)(?:e-\d+|e\+?[01]?\d|)"
        choices = _numbers_below(self.legal_integers.stop)
        if self.legal_integers.start < 0:
            choices += [b"-" + choice for choice in _numbers_below(-self.legal_integers.start)]
        return b" (?:%s)" % b"|".join(choices)

    def fault(self, values: Sequence[bytes]) -> tuple[str, str] | None:
        """The first thing wrong with these values, and its remedy."""
        text = b" " + b" ".join(values)
        if self._plain_values.fullmatch(text) and RESERVED_DIGITS not in text:
            return None
        judge = self._float_fault if self.is_float else self._integer_fault
        return next(filter(None, map(judge, values)), None)

    def _float_fault(self, token: bytes) -> tuple[str, str] | None:
        if _NOT_FINITE.fullmatch(token):
            return f"holds {show(token)}, which is not finite", "replace it, or drop the sample"
        if not _DECIMAL.fullmatch(token):
            return _not_a_number(token)
        with np.errstate(over="ignore"):
            if np.isinf(np.dtype(self.feed.dtype).type(float(token))):
                return f"holds {show(token)}, too large for {self.feed.dtype}", "scale the feature"
        return None

    def _integer_fault(self, token: bytes) -> tuple[str, str] | None:
        if not _INTEGER.fullmatch(token):
            if not _DECIMAL.fullmatch(token):
                return _not_a_number(token)
            return (
                f"holds {show(token)}, but takes integers ({self.feed.dtype})",
                f"write integers without a point or exponent, and {CHECK_ORDER}",
            )
        legal = self.legal_integers
        if int(token) in legal:
            return reserved_fault(int(token)) if int(token) in RESERVED else None
        return f"holds {show(token)}, outside [{legal.start}, {legal.stop})", self._way_into_range()

    def _way_into_range(self) -> str:
        if self.feed.limit is None:
            return f"hash or renumber the values into the range of {self.feed.dtype}"
        remedy = (
            f"take ids modulo {self.legal_integers.stop}, or build the model for a larger range"
        )
        return f"{remedy}; {HASHED_KEYS}" if self.feed.dtype == "int64" else remedy

    def convert(self, tokens: Sequence[bytes]) -> NDArray[Any]:
        """Legal values as a flat array. Keys from 2^63 up keep their bits, and so turn negative."""
        if self.is_float:
            return np.array(list(map(float, tokens)), self.feed.dtype)
        numbers = list(map(int, tokens))
        try:
            return np.array(numbers, self.feed.dtype)
        except OverflowError:
            return np.array([number % _KEYS for number in numbers], np.uint64).view(np.int64)


def show(token: bytes) -> str:
    """A token for a message: quoted, short, and safe to print even if the file is binary."""
    return '"' + repr(token[:40])[2:-1] + ('..."' if len(token) > 40 else '"')


def _not_a_number(token: bytes) -> tuple[str, str]:
    return (
        f"holds {show(token)}, which is not a number",
        "write decimal numbers separated by spaces, or convert the file with a pipe_command",
    )


def _legal_integers(feed: Feed) -> range:
    if feed.dtype == "bool":
        whole = range(2)
    elif feed.dtype == "int64":
        whole = range(-_KEYS // 2, _KEYS)
    else:
        whole = range(np.iinfo(feed.dtype).min, np.iinfo(feed.dtype).max + 1)
    return whole if feed.limit is None else range(min(feed.limit, whole.stop))


def _numbers_below(limit: int) -> list[bytes]:
    """Disjoint patterns that together match the decimal numbers in [0, limit)."""
    digits = b"%d" % limit
    choices = [rb"\d{1,%d}" % (len(digits) - 1)] if len(digits) > 1 else []
    for index, digit in enumerate(digits):
        if digit > ord("0"):
            choices.append(
                rb"%s[0-%c]\d{%d}" % (digits[:index], digit - 1, len(digits) - index - 1)
            )
    return choices or [rb"(?!)"]


def _require_supported(feed: Feed) -> None:
    unknown_extents = feed.shape[1:].count(-1)
    if feed.dtype not in _FLOATS + _INTEGERS:
        problem = f"has type {feed.dtype}", "feed integers or floats, and cast them in the model"
    elif feed.lod_level > 1:
        problem = (
            f"has lod_level {feed.lod_level}",
            "feed it with role.step, or pad the inner sequences and declare lod_level 1",
        )
    elif unknown_extents + feed.lod_level > 1 or 0 in feed.shape[1:]:
        problem = (
            f"has shape {list(feed.shape)} and lod_level {feed.lod_level}",
            "a slot's count settles one length only: give the other extents positive sizes",
        )
    else:
        return
    raise ScullError(
        "feed-unsupported",
        f'feed "{feed.name}" {problem[0]}, which MultiSlot text cannot express',
        problem[1],
    )
