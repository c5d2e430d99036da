"""Turns cells into the values of a model's feeds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Column
from scull.data.columns import BUCKETS, HASH, LOG1P, MAP, SYMLOG, VOCABULARY, Csv, Encoding, Recipe
from scull.data.feeds import Feed
from scull.data.keys import RESERVED
from scull.data.slots import HASHED_KEYS
from scull.data.tabular import hashing
from scull.data.tabular.blocks import item_places, padding_of, step_width
from scull.data.tabular.cells import NUMBER, Cells, Items
from scull.errors import ScullError, UsageError


class Encoder:
    """`encoding` must have a code for every feed."""

    def __init__(self, feeds: Sequence[Feed], encoding: Encoding, csv: Csv) -> None:
        self._feeds = [_FeedEncoder(feed, encoding, csv) for feed in feeds]
        self.columns = {
            name: each.feed.name for each in self._feeds for name in each.recipe.sources
        }
        """Those that it reads, each with a feed that does."""
        recipes = [each.recipe for each in self._feeds if each.recipe.split]
        self.separators = {name: recipe.split for recipe in recipes for name in recipe.sources}

    def encode(self, cells: Cells) -> dict[str, Column]:
        """A feed with an unknown inner extent comes as a sequence, since its batch decides that."""
        return {each.feed.name: each.encode(cells) for each in self._feeds}


def transformed(items: Items, recipe: Recipe) -> NDArray[np.float64]:
    """Up to the standardizing. NaN is a missing number."""
    values = items.numbers()
    for step in recipe.transform:
        if step == LOG1P:
            items.refuse_any(
                values <= -1,
                "is -1 or less, where log1p has no value",
                'use "transform: symlog", which keeps the sign',
            )
            values = np.log1p(values)
        elif step == SYMLOG:
            values = np.sign(values) * np.log1p(np.abs(values))
    return values


class _Words:
    """A vocabulary or a map."""

    def __init__(self, ids: Mapping[str, int], unknown: int | None) -> None:
        self._ids, self._unknown = ids, unknown

    def of_text(self, text: str) -> int | None:
        return self._ids.get(text, self._unknown)

    def of_value(self, text: str) -> int | None:
        """For a number or a truth value, which has lost the spelling that it had in a file."""
        if text in self._ids:
            return self._ids[text]
        return self._by_value.get(_value_of(text), self._unknown)

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        return {_value_of(text): number for text, number in reversed(list(self._ids.items()))}


def _value_of(text: str) -> Any:
    return (
        Decimal(text)
        if len(text) < 40 and NUMBER.fullmatch(text) and "e" not in text.lower()
        else text.lower()
    )


class _FeedEncoder:
    def __init__(self, feed: Feed, encoding: Encoding, csv: Csv) -> None:
        _require_supported(feed)
        self.feed, self._code, self._csv = feed, encoding.codes[feed.name], csv
        self.recipe = self._code.recipe
        self._dtype = np.dtype(feed.dtype)
        self._width = step_width(feed)
        if self.recipe.encode == VOCABULARY:
            words = {space: _Words(*encoding.vocabularies[space]) for space in self._code.spaces}
        else:
            words = dict.fromkeys(self._code.spaces, _Words(dict(self.recipe.map), None))
        self._words = [words[space] for space in self._code.spaces]

    def encode(self, cells: Cells) -> Column:
        size, feed = len(cells.rows), self.feed
        columns = [Items(cells, name, self.recipe, self._csv) for name in self.recipe.sources]
        parts = [self._checked(each, self._values(each, at)) for at, each in enumerate(columns)]
        if all(each.counts is None for each in columns):
            values = parts[0] if len(parts) == 1 else np.stack(parts, axis=1).ravel()
            counts = np.full(size, len(parts), np.int64)
        else:
            ones = np.ones(size, np.int64)
            values, counts = _joined(
                parts, [ones if c.counts is None else c.counts for c in columns]
            )
        if feed.lod_level or -1 in feed.shape[1:]:
            self._refuse(
                cells, counts, counts % self._width != 0, f"a multiple of {self._width}", ""
            )
            steps = feed.shape[1:] if feed.lod_level else (self._width,)
            shape = (len(values) // self._width, *steps)
            return Column.of_sequences(values.reshape(shape), counts // self._width)
        if (counts != self._width).any():
            values = self._fitted(cells, values, counts)
        return Column(values.reshape(size, *feed.shape[1:]))

    def _values(self, items: Items, at: int) -> NDArray[Any]:
        code, recipe = self._code, self.recipe
        if recipe.encode == HASH:
            texts = items.texts()
            _, offsets, data = texts.buffers()
            ends = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
            found = hashing.hashes(code.spaces[at], np.frombuffer(data or b"", np.uint8), ends)
            return hashing.ids_of(found, code.size, code.padding)
        if recipe.encode in (VOCABULARY, MAP):
            words = self._words[at]
            convert = words.of_value if items.is_typed else words.of_text
            fault = _NOT_IN_MAP if recipe.encode == MAP else _NO_CLASS
            return items.by_distinct(items.texts(), convert, np.int64, *fault)
        if recipe.encode == BUCKETS:
            boundaries, ids, missing = code.buckets[at]
            numbers = items.numbers()
            reached = np.searchsorted(boundaries, numbers, side="right")
            return np.where(np.isnan(numbers), missing, np.array(ids, np.int64)[reached])
        if self._dtype.kind != "f":
            return items.integers(self.feed.padding[0] if len(self.feed.padding) == 1 else None)
        numbers = transformed(items, recipe)
        if code.moments:
            mean, deviation = code.moments[at]
            return np.where(np.isnan(numbers), 0, (numbers - mean) / deviation)
        items.refuse_missing(np.isnan(numbers))
        return numbers

    def _checked(self, items: Items, values: NDArray[Any]) -> NDArray[Any]:
        """In the feed's type."""
        feed = self.feed
        with np.errstate(over="ignore"):
            converted = values.astype(self._dtype)
        if self._dtype.kind == "f":
            items.refuse_any(np.isinf(converted), f"is too large for {feed.dtype}", "scale it")
            return converted
        if feed.limit is not None:
            items.refuse_any(
                (values < 0) | (values >= feed.limit),
                f'is outside [0, {feed.limit}), the range of feed "{feed.name}"',
                f'give the feed "encode: hash" under columns; {HASHED_KEYS}',
            )
        if feed.dtype == "int64":
            items.refuse_any(
                (values >= RESERVED.start) & (values < RESERVED.stop),
                f"is among the keys from {RESERVED[0]} to {RESERVED[-1]}, which are reserved",
                "give that feature another key",
            )
        else:
            items.refuse_any(converted != values, f"does not fit {feed.dtype}", "renumber it")
        return converted

    def _fitted(
        self, cells: Cells, values: NDArray[Any], counts: NDArray[np.int64]
    ) -> NDArray[Any]:
        width, pad = self._width, padding_of(self.feed)
        if self.recipe.cut is None:
            self._refuse(cells, counts, counts > width, str(width), '"cut: end" or "cut: start"')
        if pad is None:
            self._refuse(cells, counts, counts < width, str(width), '"split", or "pad: 0"')
        kept = np.minimum(counts, width)
        starts = np.cumsum(counts) - (kept if self.recipe.cut == "start" else counts)
        fitted = np.full((len(counts), width), pad or 0, self._dtype)
        fitted[np.arange(width) < kept[:, None]] = values[item_places(starts, kept)]
        return fitted

    def _refuse(
        self, cells: Cells, counts: NDArray[Any], faulty: NDArray[Any], wanted: str, setting: str
    ) -> None:
        if faulty.any():
            row, feed = int(faulty.argmax()), self.feed
            raise ScullError(
                "data-malformed",
                f'feed "{feed.name}" gets {counts[row]} value{"" if counts[row] == 1 else "s"},'
                f" but its shape {list(feed.shape)} takes {wanted}",
                "correct the row" + (setting and f", or give the feed {setting} under columns"),
                location=cells.location(row, self.recipe.sources[0]),
            )


_NOT_IN_MAP = ('is not in the "map" of its feed', "add it in job.yaml, or correct the row")
_NO_CLASS = (
    "is none of the classes that the training data had",
    'for a label, list every spelling under "map"; for a feature, give "size",'
    " which leaves an id for what is unknown",
)


def _joined(
    parts: Sequence[NDArray[Any]], counts: Sequence[NDArray[np.int64]]
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Row by row, the items of each column in turn."""
    if len(parts) == 1:
        return parts[0], counts[0]
    by_column = np.stack(counts)
    starts = np.cumsum(by_column).reshape(by_column.shape) - by_column
    places = item_places(starts.T.ravel(), by_column.T.ravel())
    return np.concatenate(parts)[places], by_column.sum(axis=0)


def _require_supported(feed: Feed) -> None:
    inner = feed.shape[1:]
    known_types = ("float", "int", "uint8", "bool")
    if inner.count(-1) + feed.lod_level > 1 or 0 in inner or not feed.dtype.startswith(known_types):
        raise UsageError(
            "feed-unsupported",
            f'feed "{feed.name}" is {feed.dtype}{list(feed.shape)} with lod_level'
            f" {feed.lod_level}, which a row of cells cannot fill",
            "a row gives a feed one list of numbers: fix its other lengths, or use role.step",
        )
