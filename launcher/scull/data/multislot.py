"""Paddle's MultiSlot text: a sample per line, and per slot a count and then the values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Batch, Column, cut
from scull.data.bulk import BulkReader
from scull.data.feeds import Feed
from scull.data.foreign import foreign_form
from scull.data.keys import RESERVED_DIGITS
from scull.data.reading import EmptySequenceError
from scull.data.sieve import Sieve
from scull.data.slots import CHECK_ORDER, Slot, show
from scull.data.sources import Line
from scull.errors import ScullError, UsageError, quote_output

_LONG_LINE = 1 << 18


class Parser:
    """Checks lines against a model's feeds, and turns them into arrays."""

    def __init__(self, feeds: Sequence[Feed]) -> None:
        if not feeds:
            raise UsageError(
                "feeds-missing",
                "the job names no feeds, so the slots of the data have no meaning",
                "transpile again with --feeds, in the order of the slots",
            )
        self.feeds = tuple(feeds)
        self._slots = [Slot(feed) for feed in feeds]
        self._bulk = BulkReader(self._slots)
        self._sieve = Sieve(self._slots)

    def checked(self, line: Line, for_worker: bool = False) -> bytes:
        """The line with single spaces and a final line feed, as Paddle's C++ reader needs it.

        That reader aborts the process on some bad lines and misreads others. It also takes no
        empty sequence.
        """
        # A whole file that passes for one line would take forty times its size as tokens.
        if len(line.text) > _LONG_LINE:
            _refuse_if_foreign(line)
        if RESERVED_DIGITS in line.text:
            self._check_exactly(line, line.text.split(), for_worker)
        if self._sieve.passes(line.text):
            return line.text + b"\n"
        tokens = line.text.split()
        text = b" ".join(tokens)
        if text == line.text or not self._sieve.passes(text):
            self._check_exactly(line, tokens, for_worker)
        return text + b"\n"

    def batch(self, lines: Sequence[Line]) -> Batch:
        return self._batch_in_bulk(lines) or self._batch_by_tokens(lines)

    def batches(self, groups: Sequence[Sequence[Line]]) -> Iterator[Batch]:
        """Small batches take little longer together than one does alone."""
        whole = self._batch_in_bulk(list(chain(*groups))) if len(groups) > 1 else None
        return cut(whole, map(len, groups)) if whole else map(self.batch, groups)

    def _batch_in_bulk(self, lines: Sequence[Line]) -> Batch | None:
        texts = [line.text for line in lines]
        # This needs twenty times the size of its text, which may be a whole foreign file.
        is_short = max(map(len, texts), default=0) <= _LONG_LINE
        found = self._bulk.columns(texts) if is_short else None
        return None if found is None else Batch(len(lines), found)

    def _batch_by_tokens(self, lines: Sequence[Line]) -> Batch:
        """Names any fault, and knows every spelling."""
        tokens = b"".join(map(self.checked, lines)).split()
        counts = self._counts(tokens, len(lines))
        values = _values_by_slot(tokens, counts)
        columns = {}
        start = 0
        for slot, slot_counts, total in zip(self._slots, counts.T, counts.sum(axis=0).tolist()):
            columns[slot.feed.name] = _column(
                slot, values[start : start + total], slot_counts.tolist(), lines
            )
            start += total
        return Batch(len(lines), columns)

    def _counts(self, tokens: list[bytes], size: int) -> NDArray[np.intp]:
        """The count of every slot of checked lines, with a row per line."""
        if all(slot.is_fixed for slot in self._slots):
            return np.tile(np.array([slot.width for slot in self._slots], np.intp), (size, 1))
        counts = []
        position = 0
        for _ in range(size * len(self._slots)):
            count = int(tokens[position])
            counts.append(count)
            position += count + 1
        return np.array(counts, np.intp).reshape(size, len(self._slots))

    def _check_exactly(self, line: Line, tokens: list[bytes], for_worker: bool) -> None:
        position = 0
        for index, slot in enumerate(self._slots):
            fault = _count_fault(slot, tokens, position)
            if fault is None and for_worker and not int(tokens[position]):
                raise EmptySequenceError(slot.feed.name, line.location)
            if fault is None:
                start = position + 1
                position = start + int(tokens[position])
                fault = slot.fault(tokens[start:position])
            if fault is not None:
                _refuse_if_foreign(line)
                raise self._malformed(line, index, *fault)
        if position < len(tokens):
            _refuse_if_foreign(line)
            raise self._malformed(
                line,
                len(self._slots) - 1,
                f"should end the line, but {len(tokens) - position} more follow its values,"
                f" starting with {show(tokens[position])}",
                "correct the counts, or remove the slots that the model does not read",
            )

    def _malformed(self, line: Line, index: int, problem: str, remedy: str) -> ScullError:
        return ScullError(
            "data-malformed",
            f'slot "{self.feeds[index].name}" ({index + 1} of {len(self.feeds)}) {problem}',
            remedy,
            location=line.location,
        )


def _refuse_if_foreign(line: Line) -> None:
    form = foreign_form(line.text)
    if form:
        raise ScullError(
            "data-malformed",
            f"this is not MultiSlot text: {form.problem}{quote_output([show(line.text)])}",
            form.remedy,
            location=line.location,
        )


def _count_fault(slot: Slot, tokens: list[bytes], position: int) -> tuple[str, str] | None:
    if position == len(tokens):
        return "is missing: the line ends before it", "give every feed a count and its values"
    token = tokens[position]
    if not token.isdigit() or len(token) > 20:
        return (
            f"starts with {show(token)}, which is not a count",
            "write each slot as a count and then that many values, as in: 2 17 42",
        )
    count = int(token)
    if count == 0 and not slot.feed.lod_level:
        return "has count 0", "only a sequence may be empty: write a padding value, as in: 1 0"
    if slot.is_fixed and count != slot.width:
        return (
            f"has count {count}, but its shape {list(slot.feed.shape)} takes {slot.width}",
            f"pad or cut the slot to {slot.width}, and {CHECK_ORDER}",
        )
    if count % slot.width:
        return (
            f"has count {count}, but its shape {list(slot.feed.shape)} takes"
            f" a multiple of {slot.width}",
            f"count values, not steps, and {CHECK_ORDER}",
        )
    remaining = len(tokens) - position - 1
    if count > remaining:
        return (
            f"has count {count}, but the line ends after {remaining}",
            "correct the count, and check that the file is not cut off",
        )
    return None


def _values_by_slot(tokens: list[bytes], counts: NDArray[np.intp]) -> list[bytes]:
    """The tokens other than counts: the first slot's from all lines, then the second's, ..."""
    sources = (np.cumsum(counts + 1).reshape(counts.shape) - counts).T.ravel()
    lengths = counts.T.ravel()
    targets = np.cumsum(lengths) - lengths
    order = np.repeat(sources - targets, lengths) + np.arange(lengths.sum())
    return list(map(tokens.__getitem__, order.tolist()))


def _column(slot: Slot, tokens: list[bytes], counts: list[int], lines: Sequence[Line]) -> Column:
    values = slot.convert(tokens)
    if slot.feed.lod_level:
        lengths = counts if slot.width == 1 else [count // slot.width for count in counts]
        return Column.of_sequences(values.reshape(-1, *slot.inner_shape), lengths)
    if not slot.is_fixed:
        _require_one_length(slot, counts, lines)
    unknown = counts[0] // slot.width if counts else 0
    shape = [unknown if extent == -1 else extent for extent in slot.inner_shape]
    return Column(values.reshape(len(lines), *shape))


def _require_one_length(slot: Slot, counts: list[int], lines: Sequence[Line]) -> None:
    for line, count in zip(lines, counts):
        if count != counts[0]:
            raise ScullError(
                "data-ragged",
                f'slot "{slot.feed.name}" has count {count}, but {counts[0]} at'
                f" {lines[0].location}, in the same batch",
                "pad the slot to one length, or declare the feed with lod_level 1",
                location=line.location,
            )
