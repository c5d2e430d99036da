"""Carries out Scull's own ops on a batch's ids, ahead of the step. FedIds in Java defines them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Batch, Column
from scull.data.distinct import distinct
from scull.data.keys import SKIPPED_KEY
from scull.data.runs import run_numbers
from scull.errors import UsageError
from scull.runtime.dialect import DISTINCT_IDS, JOIN_IDS, OUTSIDE_THE_STEP
from scull.runtime.engine import Variables, blocks_of, core, ops_of

_SKIPPED = np.array([SKIPPED_KEY], np.int64)


@dataclass(frozen=True, eq=False)
class _List:
    """Ids, as runs that each belong to one sample: for each of its feeds, one for every sample."""

    ids: NDArray[np.int64]
    feeds: list[Column]

    @property
    def size(self) -> int:
        """A Python loop may give some feeds more rows than others."""
        return _rows(self.feeds[0])

    @cached_property
    def runs(self) -> NDArray[np.intp] | None:
        """For each id, its run. None if every run has one id."""
        in_row = math.prod(self.feeds[0].values.shape[1:])
        if in_row == 1 and all(feed.offsets is None for feed in self.feeds):
            return None
        each = np.arange(self.size + 1)
        offsets = [each if feed.offsets is None else feed.offsets for feed in self.feeds]
        lengths: NDArray[Any] = np.diff(np.stack(offsets), axis=1).ravel()
        return run_numbers(lengths if in_row == 1 else lengths * in_row)

    def by_id(self, of_runs: NDArray[Any]) -> NDArray[Any]:
        return of_runs if self.runs is None else of_runs.take(self.runs)

    def cells(self) -> NDArray[np.int64]:
        count = len(self.feeds)
        return self.by_id(np.add.outer(np.arange(count), np.arange(self.size) * count).ravel())

    def spread(self, of_samples: NDArray[Any]) -> NDArray[Any]:
        return self.by_id(np.tile(of_samples, len(self.feeds)))


@dataclass(frozen=True, eq=False)
class Keys:
    """The distinct ones of some lists of ids, and of the skipped key."""

    values: NDArray[np.int64]
    positions: NDArray[np.int64]
    lists: list[_List]

    def totals(self, of_samples: NDArray[Any] | None = None) -> NDArray[Any]:
        """For each key, the sum over its ids of their samples' values, or else of ones."""
        weights = None
        if of_samples is not None and len(of_samples) == 1:
            of_samples = of_samples.repeat(self.lists[0].size)
        if of_samples is not None and any(each.size != len(of_samples) for each in self.lists):
            raise UsageError(
                "bad-feed",
                f"there are {len(of_samples)} shows or clicks, which the ids do not match",
                "feed one show and one click for each sample",
            )
        if of_samples is not None and not (of_samples == 1).all():
            values = of_samples.astype(np.float64)
            weights = np.concatenate([[0], *(each.spread(values) for each in self.lists)])
        return np.bincount(self.positions, weights, len(self.values))


@dataclass(frozen=True, eq=False)
class Prepared(Batch):
    """A batch, with what the launcher's ops make of it."""

    results: dict[str, NDArray[Any]]
    keys: dict[str, Keys]
    later: Sequence[Prepared] = ()
    """Batches that are sure to be trained next, unless the job fails."""


class IdOps:
    def __init__(self, main: Any, kept: Iterable[str]) -> None:
        """`kept` is what is read after the step."""
        ops = ops_of(main.block(0))
        self._ops = [
            (op.type(), op.input("Ids"), {slot: op.output(slot)[0] for slot in op.output_names()})
            for op in ops
            if op.type() in (JOIN_IDS, DISTINCT_IDS)
        ]
        self._widths = {
            op.output("Shape")[0]: op.attr("width") for op in ops if op.type() == JOIN_IDS
        }
        lists = {name for _, names, _ in self._ops for name in names}
        self._side_by_side = {
            op.output("Out")[0]: op.input("X")
            for op in ops
            if op.type() == "concat" and op.output("Out")[0] in lists
        }
        self.rest = core.ProgramDesc(main)
        """The ops that Paddle runs."""
        for index in reversed(range(len(ops))):
            if ops[index].type() in OUTSIDE_THE_STEP:
                self.rest.block(0)._remove_op(index, index + 1)
        others = [
            op for op in ops_of(*blocks_of(main)) if op.type() not in (JOIN_IDS, DISTINCT_IDS)
        ]
        self._read = {*kept, *(name for op in others for name in op.input_arg_names())}
        self._only_here = lists - self._read
        self.results = [name for *_, outputs in self._ops for name in outputs.values()]

    def prepare(self, batch: Batch) -> Prepared:
        """It touches nothing of Paddle's, so any thread may call it."""
        results: dict[str, NDArray[Any]] = {}
        joined: dict[str, _List] = {}
        for name, parts in self._side_by_side.items():
            matrix = np.concatenate([each.values for each in _alike(batch, parts)], axis=1)
            joined[name] = _List(_flat(matrix), [Column(matrix)])
        keys: dict[str, Keys] = {}
        for kind, names, outputs in self._ops:
            if kind == JOIN_IDS:
                joined[outputs["Out"]] = ids = _joined(batch, names)
                results[outputs["Out"]] = ids.ids.reshape(-1, 1)
                results[outputs["Cells"]] = ids.cells()
                shape = (ids.size * len(names), self._widths[outputs["Shape"]])
                results[outputs["Shape"]] = np.empty(shape, np.float32)
                if outputs.get("Samples") in self._read:
                    results[outputs["Samples"]] = ids.spread(np.arange(ids.size))
            else:
                lists = [joined.get(name) or _joined(batch, [name]) for name in names]
                found = distinct(np.concatenate([_SKIPPED, *(each.ids for each in lists)]))
                keys[outputs["Out"]] = Keys(*found, lists)
                results[outputs["Out"]] = found[0].reshape(-1, 1)
                results[outputs["Index"]] = found[1]
        columns = {n: column for n, column in batch.columns.items() if n not in self._only_here}
        return Prepared(batch.size, columns, results, keys)


def feed(step: Variables, batch: Prepared) -> None:
    step.feed(batch)
    for name, value in batch.results.items():
        step.share(name, value)
        # The feeds of a joined list are not in the batch, and may all be empty.
        step.lacks_rows |= not value.size


def _joined(batch: Batch, names: list[str]) -> _List:
    feeds = _alike(batch, names)
    ids = np.concatenate([each.values for each in feeds]) if len(feeds) > 1 else feeds[0].values
    return _List(_flat(ids), feeds)


def _alike(batch: Batch, names: list[str]) -> list[Column]:
    """Feeds that the model puts side by side."""
    feeds = [batch.columns[name] for name in names]
    counts = list(map(_rows, feeds))
    for name, rows in zip(names, counts):
        if rows != counts[0]:
            raise UsageError(
                "bad-feed",
                f'the feed "{name}" has {rows} samples, but "{names[0]}" has {counts[0]}',
                "feed as many for both, since the model puts them side by side",
            )
    return feeds


def _rows(feed: Column) -> int:
    return len(feed.values) if feed.offsets is None else len(feed.offsets) - 1


def _flat(ids: NDArray[Any]) -> NDArray[np.int64]:
    return ids.reshape(-1).astype(np.int64, copy=False)
