"""The area under the ROC curve, of all samples or within groups, in bounded memory."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

MOST_HELD = 1 << 19
"""The distinct scores, or the samples of groups, that stay in memory."""

_SAMPLE = np.dtype([("group", "u8"), ("score", "f8"), ("yes", "f8"), ("no", "f8")])
_SIGN = np.uint64(1 << 63)
_FILE_BITS = 5
# Odd, so that it maps no two groups to one value.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)

Floats = NDArray[np.float64]


class Ranking:
    """The weight of each class at each score.

    Beyond `most` distinct scores, their last bits are dropped, and near neighbours count as ties.
    """

    def __init__(self, most: int = MOST_HELD) -> None:
        self._most = most
        self._dropped_bits = 0
        self._parts: list[tuple[NDArray[np.uint64], Floats, Floats]] = []
        self._unmerged = 0

    def add(self, scores: Floats, yes: Floats, no: Floats) -> None:
        """`yes` and `no` are each sample's weight as a positive and as a negative."""
        self._parts.append((_ordered(scores) >> np.uint64(self._dropped_bits), yes, no))
        self._unmerged += len(scores)
        if self._unmerged > self._most // 2:
            self._merge()

    def _merge(self) -> None:
        keys, yes, no = map(np.concatenate, zip(*self._parts))
        self._parts.clear()
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts = _starts(keys)
        while len(starts) > self._most:
            keys >>= np.uint64(1)
            self._dropped_bits += 1
            starts = _starts(keys)
        yes, no = (np.add.reduceat(weights[order], starts) for weights in (yes, no))
        self._parts, self._unmerged = [(keys[starts], yes, no)], 0

    def area(self) -> tuple[float, float]:
        """The AUC times the weight of the samples, and that weight. Zeros if a class is absent."""
        if self._unmerged:
            self._merge()
        if not self._parts:
            return 0.0, 0.0
        _, yes, no = self._parts[0]
        return _areas(yes, no, np.zeros(1, np.intp))


class GroupRanking:
    """Exact. What does not fit in memory is dealt, by group, to temporary files."""

    def __init__(self, most: int = MOST_HELD, used_bits: int = 0) -> None:
        self._most = most
        self._used_bits = used_bits
        self._parts: list[NDArray[Any]] = []
        self._held = 0
        self._files: list[IO[bytes]] = []
        self._some_groups: set[int] = set()
        """Enough of them to tell whether there are several."""

    def add(self, groups: NDArray[np.uint64], scores: Floats, yes: Floats, no: Floats) -> None:
        samples = np.empty(len(scores), _SAMPLE)
        samples["group"], samples["score"], samples["yes"], samples["no"] = groups, scores, yes, no
        self._hold(samples)

    def _hold(self, samples: NDArray[Any]) -> None:
        self._parts.append(samples)
        self._held += len(samples)
        if self._held > self._most:
            self._spill()

    def _take_held(self) -> NDArray[Any]:
        samples = np.concatenate([np.empty(0, _SAMPLE), *self._parts])
        self._parts, self._held = [], 0
        return samples

    def _spill(self) -> None:
        samples = self._take_held()
        groups = samples["group"]
        if len(groups) and len(self._some_groups) < 2:
            self._some_groups.update((int(groups.min()), int(groups.max())))
        # They are closed once they have been read.
        self._files = self._files or [tempfile.TemporaryFile() for _ in range(1 << _FILE_BITS)]  # noqa: SIM115
        unused = (groups * _SCATTER) << np.uint64(self._used_bits % 64)
        places = unused >> np.uint64(64 - _FILE_BITS)
        for place, file in enumerate(self._files):
            file.write(samples[places == place].tobytes())

    def area(self) -> tuple[float, float]:
        """As `Ranking.area`, summed over the groups."""
        if not self._files:
            return _group_areas(self._take_held())
        self._spill()
        areas, weights = zip(*map(self._area_of, self._files))
        return sum(areas), sum(weights)

    def _area_of(self, file: IO[bytes]) -> tuple[float, float]:
        if len(self._some_groups) == 1:
            whole = Ranking(self._most)
            for samples in self._read(file):
                whole.add(samples["score"], samples["yes"], samples["no"])
            return whole.area()
        part = GroupRanking(self._most, self._used_bits + _FILE_BITS)
        for samples in self._read(file):
            part._hold(samples)
        return part.area()

    def _read(self, file: IO[bytes]) -> Iterator[NDArray[Any]]:
        with file:
            file.seek(0)
            size = (self._most // 4 + 1) * _SAMPLE.itemsize
            for content in iter(lambda: file.read(size), b""):
                yield np.frombuffer(content, _SAMPLE)


def _ordered(scores: Floats) -> NDArray[np.uint64]:
    """Whole numbers in the order of the scores. Adding zero makes one value of 0 and -0."""
    bits = (scores + 0.0).view(np.uint64)
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)


def _starts(*columns: NDArray[Any]) -> NDArray[np.intp]:
    """Where each run of equal rows begins."""
    differs = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.flatnonzero(np.concatenate([[True], differs]))


def _group_areas(samples: NDArray[Any]) -> tuple[float, float]:
    if not len(samples):
        return 0.0, 0.0
    samples = samples[np.lexsort((samples["score"], samples["group"]))]
    ties = _starts(samples["group"], samples["score"])
    yes, no = (np.add.reduceat(samples[name], ties) for name in ("yes", "no"))
    return _areas(yes, no, _starts(samples["group"][ties]))


def _areas(yes: Floats, no: Floats, groups: NDArray[np.intp]) -> tuple[float, float]:
    """The weights are by rising score within each group, and `groups` has where each begins."""
    before = np.cumsum(no) - no
    below = before - np.repeat(before[groups], np.diff(np.append(groups, len(no))))
    in_order, yes, no = (
        np.add.reduceat(each, groups) for each in (yes * (below + no / 2), yes, no)
    )
    mixed = (yes > 0) & (no > 0)
    weights = (yes + no)[mixed]
    return float((in_order[mixed] / (yes * no)[mixed] * weights).sum()), float(weights.sum())
