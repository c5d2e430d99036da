"""The quick check of MultiSlot lines: one match of a pattern for each."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby

from scull.data.slots import Slot

_STEPS_IN_PATTERN = 8
_MOST_STEPS = 4096
_LINES_AFTER_A_LONG_ONE = 100
_MARK = b"#"


class Sieve:
    """Passes only legal lines with single spaces, and nearly all of those.

    A pattern cannot count, so it spells out the few counts that most slots have. For a line with a
    longer slot the counts are followed here, and a second pattern checks the values between them.
    """

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._short = _in_order(map(_short_slot, slots))
        self._marked = _in_order(b" %s(?:%s)+" % (_MARK, slot.value_pattern) for slot in slots)
        self._strides = [_strides(slot.width, slot.is_fixed) for slot in slots]
        self._skips = 0

    def passes(self, text: bytes) -> bool:
        if self._skips:
            self._skips -= 1
            return self._passes_marked(text)
        if self._short.fullmatch(b" " + text):
            return True
        is_long = self._passes_marked(text)
        # A match that fails costs several that succeed, and long lines come in company.
        self._skips = _LINES_AFTER_A_LONG_ONE if is_long else 0
        return is_long

    def _passes_marked(self, text: bytes) -> bool:
        tokens, position = text.split(b" "), 0
        try:
            for strides in self._strides:
                count, tokens[position] = tokens[position], _MARK
                position += strides[count]
        except LookupError:
            return False
        return position == len(tokens) and bool(self._marked.fullmatch(b" " + b" ".join(tokens)))


def _short_slot(slot: Slot) -> bytes:
    value, most = slot.value_pattern, 1 if slot.is_fixed else _STEPS_IN_PATTERN
    counts = [slot.width * steps for steps in range(1, most + 1)]
    choices = [b"%d%s" % (n, value if n == 1 else b"(?:%s){%d}" % (value, n)) for n in counts]
    return b" (?:%s)" % b"|".join(choices)


def _in_order(patterns: Iterable[bytes]) -> re.Pattern[bytes]:
    runs = groupby(patterns)
    return re.compile(b"".join(b"(?:%s){%d}" % (each, len(list(run))) for each, run in runs))


@lru_cache(maxsize=None)  # noqa: UP033, since Python 3.7 has no functools.cache
def _strides(width: int, is_fixed: bool) -> dict[bytes, int]:
    """For each legal count, the number of tokens from it to the next slot's."""
    counts = range(width, width * (1 if is_fixed else _MOST_STEPS) + 1, width)
    return {b"%d" % count: count + 1 for count in counts}
