"""Encoded rows, as they travel from the reader and are cut into batches. It loads on 3.7."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Batch, Column
from scull.data.feeds import Feed
from scull.errors import ScullError


@dataclass(frozen=True, eq=False)
class Block:
    columns: Mapping[str, Column]
    files: NDArray[np.int64]
    """For each row, the index of its file."""
    rows: NDArray[np.int64]
    """And its number there."""
    expected: float = 0
    """Roughly how many rows its whole pass has, if the reader has said so."""

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, first: int, end: int) -> Block:
        def cut(column: Column) -> Column:
            if column.offsets is None:
                return Column(column.values[first:end])
            offsets = column.offsets[first : end + 1]
            return Column(column.values[offsets[0] : offsets[-1]], offsets - offsets[0])

        columns = {name: cut(column) for name, column in self.columns.items()}
        return Block(columns, self.files[first:end], self.rows[first:end])

    def in_order(self, order: NDArray[Any]) -> Block:
        def pick(column: Column) -> Column:
            if column.offsets is None:
                return Column(column.values[order])
            lengths = np.diff(column.offsets)[order]
            places = item_places(column.offsets[order], lengths)
            return Column.of_sequences(column.values[places], lengths)

        columns = {name: pick(column) for name, column in self.columns.items()}
        return Block(columns, self.files[order], self.rows[order])


def joined(blocks: Sequence[Block]) -> Block:
    blocks = [block for block in blocks if len(block)]
    if len(blocks) <= 1:
        return blocks[0] if blocks else Block({}, np.zeros(0, np.int64), np.zeros(0, np.int64))

    def join(columns: list[Column]) -> Column:
        values = np.concatenate([column.values for column in columns])
        lengths = [np.diff(column.offsets) for column in columns if column.offsets is not None]
        return Column.of_sequences(values, np.concatenate(lengths)) if lengths else Column(values)

    return Block(
        {name: join([block.columns[name] for block in blocks]) for name in blocks[0].columns},
        np.concatenate([block.files for block in blocks]),
        np.concatenate([block.rows for block in blocks]),
    )


class Cutter:
    """Hands out the rows of blocks in pieces of any size."""

    def __init__(self, blocks: Iterator[Block]) -> None:
        self._blocks = blocks
        self._current = joined([])
        self._taken = 0

    @property
    def expected(self) -> float:
        return self._current.expected

    def pieces(self, count: int) -> Iterator[Block]:
        """Together they have `count` rows, or all that are left."""
        while count:
            if self._taken == len(self._current):
                block = next(self._blocks, None)
                if block is None:
                    return
                self._current, self._taken = block, 0
            first, self._taken = self._taken, min(self._taken + count, len(self._current))
            count -= self._taken - first
            yield self._current.part(first, self._taken)

    def take(self, count: int) -> Block:
        return joined(list(self.pieces(count)))


def item_places(starts: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.int64]:
    """The indices of these runs, one run after the other."""
    shifts = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return np.asarray(shifts + np.arange(len(shifts)), np.int64)


def step_width(feed: Feed) -> int:
    return int(np.prod([extent for extent in feed.shape[1:] if extent != -1]))


def padding_of(feed: Feed) -> int | None:
    if feed.column and feed.column.pad is not None:
        return feed.column.pad
    return feed.padding[0] if len(feed.padding) == 1 else None


def batch_of(
    columns: Mapping[str, Column], size: int, feeds: Sequence[Feed], place: Callable[[int], str]
) -> Batch:
    """The longest row settles a feed's unknown extent. `place` says where a row is from."""
    settled = dict(columns)
    for feed in feeds:
        column = columns[feed.name]
        if column.offsets is None or feed.lod_level:
            continue
        lengths, pad = np.diff(column.offsets), padding_of(feed)
        longest = max(int(lengths.max()), 1)
        if pad is None and lengths.min() < longest:
            raise ScullError(
                "data-ragged",
                f'feed "{feed.name}" gets a list of {lengths.min()}, and its batch takes {longest}',
                'give the feed "pad" under columns, or declare it with lod_level 1',
                location=place(int(lengths.argmin())),
            )
        values = np.full((size, longest, step_width(feed)), pad or 0, feed.dtype)
        values[np.arange(longest) < lengths[:, None]] = column.values
        shape = [longest if extent == -1 else extent for extent in feed.shape[1:]]
        settled[feed.name] = Column(values.reshape(size, *shape))
    return Batch(size, settled)
