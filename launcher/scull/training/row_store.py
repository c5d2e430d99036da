"""The rows of one table that an async trainer keeps.

A row is pulled when it is first needed, and then trained in place. After a few updates it is
traded: the trainer pulls it again, pushes its own change, and goes on from the sum of the two.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.distinct import Numbering, distinct
from scull.data.keys import SKIPPED_KEY
from scull.manifest.tables import SparseTable
from scull.process.waiting import wait_until
from scull.runtime import stateful
from scull.runtime.tables import Client
from scull.weights import starts
from scull.weights.stored_rows import format_of

BYTES_BESIDE_VALUES = 64
# As OwnOptimizer in Java has it: how much of an average all writers together may take off at once.
_MOST_FORGOTTEN = 0.801
_LARGEST = float(np.finfo(np.float32).max) ** 0.5
_VALUES_AT_ONCE = 1 << 19
_STARTS_IN_CACHE = 1 << 14
_MOST_POLLED = 1 << 16
# The columns of a row's tally. They share one line of the processor's cache.
_UPDATES, _SHOWS, _CLICKS, _MARK = range(4)

Numbers = NDArray[np.intp]


class RowStore:
    """One table's rows, by the numbers of their keys. The first few stand for no row."""

    def __init__(
        self, client: Client, table: SparseTable, borrow: Any, trainers: int, room: float
    ) -> None:
        self._client = client
        self._table = table
        self._slot = borrow.attr("slot")
        self.due: int = borrow.attr("updates")
        """After how many updates a row is traded."""
        self._trainers = trainers
        self._keeps = np.array(borrow.attr("keeps"))
        layout, parts = format_of(table), borrow.attr("parts")
        firsts = [layout.leading_columns + part * table.width for part in parts]
        self._columns = [slice(first, first + table.width) for first in firsts]
        self._initials = [layout.state[part - 1].initial for part in parts[1:]]
        self._untrained = stateful.untrained(client, table)
        padding = borrow.attr("padding_idx")
        self._unsent = np.array([SKIPPED_KEY, *([padding] * (padding != -1))], np.int64)
        self._first = len(self._unsent) + 1
        self._usual = int(room) // (4 * table.width * (2 * len(parts) + 1) + BYTES_BESIDE_VALUES)
        self._capacity = 0

    def _start_over(self, capacity: int) -> None:
        """The system gives memory only to the pages that are used."""
        self._capacity = capacity
        self._numbering = Numbering(capacity + self._first)
        self._numbering.numbers(self._unsent)
        rows, width = len(self._numbering.keys), self._table.width
        self._values: list[NDArray[np.float32]] = [
            np.zeros((rows, width), np.float32) for _ in self._columns
        ]
        self._traded: list[NDArray[np.float32]] = [
            np.zeros((rows, width), np.float32) for _ in self._columns
        ]
        self._starts = np.zeros((rows, width), np.float32)
        self._tallies = np.zeros((rows, 4), np.float32)
        self._updates, self._marks = self._tallies[:, _UPDATES], self._tallies[:, _MARK]

    def has_room(self, keys: int) -> bool:
        return not self._capacity or self._numbering.count + keys <= self._capacity

    def fetch(self, steps: Sequence[NDArray[np.int64]]) -> list[Numbers]:
        """Gets the rows of some steps' distinct keys ready, and gives their numbers."""
        if len(steps) == 1:
            return [self._fetch(steps[0], 1)]
        keys, places = distinct(np.concatenate(steps))
        numbers = self._fetch(keys, np.bincount(places)).take(places)
        return np.split(numbers, np.cumsum([len(each) for each in steps[:-1]]))

    def _fetch(self, keys: NDArray[np.int64], uses: NDArray[np.intp] | int) -> Numbers:
        if not self._capacity:
            self._start_over(max(self._usual, 2 * len(keys)))
        known = self._numbering.count + 1
        numbers = self._numbering.numbers(keys)
        new = slice(known, self._numbering.count + 1)
        due = numbers[self._updates[numbers] + uses > self.due]
        wanted = np.concatenate([self._numbering.keys[new], self._numbering.keys.take(due)])
        if len(wanted):
            stored = self._client.rows(self._table, wanted)
            self._client.require_answers()
            self._admit(new, stored[: len(wanted) - len(due)])
            self._trade(due, stored[len(wanted) - len(due) :])
        return numbers

    def borrow(self, numbers: Numbers) -> list[NDArray[np.float32]]:
        return [part.take(numbers, axis=0) for part in self._values]

    def take_back(
        self, numbers: Numbers, parts: Sequence[NDArray[np.float32]], counts: Sequence[NDArray[Any]]
    ) -> bool:
        """False, and nothing is kept, if a value's square is not finite, as `probes` has it."""
        unsent = np.flatnonzero(numbers < self._first)
        for part in parts:
            part[unsent] = 0
        if not all(part.min() > -_LARGEST and part.max() < _LARGEST for part in parts):
            return False
        for held, part in zip(self._values, parts):
            _put(held, numbers, part)
        tallies = self._tallies.take(numbers, axis=0)
        tallies[:, _UPDATES] += 1
        for column, added in zip((_SHOWS, _CLICKS), counts):
            tallies[:, column] += added
        tallies[unsent] = 0
        _put(self._tallies, numbers, tallies)
        return True

    def _admit(self, new: slice, stored: NDArray[np.float32]) -> None:
        if not len(stored):
            return
        keys, marks = self._numbering.keys[new], stored[:, 0]
        self._marks[new] = marks
        # Only column 0 of a key's first push reaches its row.
        unmade = keys[marks == 0]
        for some in (unmade[part] for part in self._parts(len(unmade))):
            rows = np.zeros((len(some), stored.shape[1]), np.float32)
            rows[:, 0] = -1
            none = np.zeros(len(rows), np.float32)
            self._client.push_rows(self._table, some, rows, none, none, self._slot)
        start, width, own = self._untrained, self._table.width, self._starts[new]
        step = max(1, _STARTS_IN_CACHE // width)
        for first in range(0, len(keys), step):
            few = keys[first : first + step].view(np.uint64)
            own[first : first + step] = starts.values(start.start, start.seed, few, width)
        own[marks < 0] = 0
        for part, whole in enumerate(self._whole(stored, own)):
            self._values[part][new] = self._traded[part][new] = whole

    def _whole(self, stored: NDArray[np.float32], first: NDArray[np.float32]) -> list[NDArray[Any]]:
        """The parts that stored rows stand for, given the starts of their weights."""
        weights, *state = (stored[:, columns] for columns in self._columns)
        return [weights + first] + [
            part + (stored[:, :1] >= 0) * np.float32(initial) if initial else part
            for part, initial in zip(state, self._initials)
        ]

    def _trade(self, numbers: Numbers, stored: NDArray[np.float32]) -> None:
        """The pull came first, since it might or might not see a push that has just left."""
        if not stored[:, 0].all():
            # The client would merge a change into the push that makes its row.
            numbers, stored = numbers[stored[:, 0] != 0], stored[stored[:, 0] != 0]
        if not len(numbers):
            return
        self._marks[numbers] = stored[:, 0]
        wholes = self._whole(stored, self._starts.take(numbers, axis=0))
        for part, (whole, fall) in enumerate(zip(wholes, self._push(numbers))):
            np.subtract(whole, fall, out=fall)
            _put(self._values[part], numbers, fall)
            _put(self._traded[part], numbers, fall)

    def _push(self, numbers: Numbers) -> list[NDArray[np.float32]]:
        """Gives what the servers will subtract from each part."""
        rows = np.zeros((len(numbers), self._table.on_servers.width), np.float32)
        tallies = self._tallies.take(numbers, axis=0)
        updates, falls = tallies[:, _UPDATES].astype(np.intp), []
        for part, keeps in enumerate(self._keeps):
            fall = self._traded[part].take(numbers, axis=0)
            fall -= self._values[part].take(numbers, axis=0)
            # Every trainer replaces the same old share of an average, which must go only once.
            if self._trainers > 1 and keeps < 1:
                forgotten = self._trainers * (1 - keeps ** np.arange(updates.max() + 1))
                if forgotten[-1] > _MOST_FORGOTTEN:
                    shares = _MOST_FORGOTTEN / np.maximum(forgotten, _MOST_FORGOTTEN)
                    fall *= shares.astype(np.float32).take(updates)[:, None]
            rows[:, self._columns[part]] = fall
            falls.append(fall)
        shows, clicks = (tallies[:, column].copy() for column in (_SHOWS, _CLICKS))
        keys = self._numbering.keys.take(numbers)
        self._client.push_rows(self._table, keys, rows, shows, clicks, self._slot)
        tallies[:, :_MARK] = 0
        _put(self._tallies, numbers, tallies)
        return falls

    def deliver(self) -> None:
        if not self._capacity:
            return
        numbers = np.flatnonzero(self._updates[: self._numbering.count + 1])
        unseen = self._numbering.keys.take(numbers[self._marks[numbers] == 0])
        if len(unseen) > _MOST_POLLED:
            self._client.flush()
        elif len(unseen):
            wait_until(lambda: bool(self._client.rows(self._table, unseen)[:, 0].all()))
        for part in self._parts(len(numbers)):
            self._push(numbers[part])
        self._capacity = 0

    def _parts(self, rows: int) -> Iterator[slice]:
        step = max(1, _VALUES_AT_ONCE // self._table.on_servers.width)
        return (slice(first, first + step) for first in range(0, rows, step))


def _put(matrix: NDArray[np.float32], numbers: Numbers, rows: NDArray[np.float32]) -> None:
    """As `matrix[numbers] = rows`, which would copy value by value."""
    row = np.dtype((np.void, matrix.strides[0]))
    matrix.view(row).reshape(-1).put(numbers, rows.view(row).reshape(-1))
