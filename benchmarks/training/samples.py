"""Writes generated samples for a job's feeds, as MultiSlot text. It needs NumPy.

Ids have a long tail, as in click logs. The label follows from the ids of the first few slots.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.feeds import Feed
from scull.manifest.job import Job

IDS_PER_SLOT = 10_000
TELLING_SLOTS = 8
MOST_IN_SEQUENCE = 3
SHARE_CLICKED = 0.25
LINES_AT_ONCE = 1024


def _texts(values: Sequence[object]) -> NDArray[Any]:
    return np.array([f"{value} ".encode() for value in values], object)


def _vocabulary(index: int, feed: Feed, is_wide: bool) -> NDArray[Any]:
    """The text of each rank's id. With 64 bits, no two slots share a key."""
    assert feed.rows
    ranks = np.arange(IDS_PER_SLOT * (2 if index < TELLING_SLOTS else 1))
    if is_wide:
        return _texts(
            np.random.default_rng(index).integers(1, 2**64, len(ranks), np.uint64).tolist()
        )
    return _texts((1 + (index * 30_011 + ranks) % (feed.rows - 1)).tolist())


class Sampler:
    def __init__(self, feeds: Sequence[Feed], is_wide: bool) -> None:
        self._feeds = feeds
        self._rng = np.random.default_rng(0)
        self._ids = {n: _vocabulary(n, feed, is_wide) for n, feed in enumerate(feeds) if feed.rows}
        self._counts = _texts(range(1 + max(MOST_IN_SEQUENCE, *(f.shape[1] for f in feeds))))
        self._fractions = _texts([f"{n / 10_000:.4f}" for n in range(10_000)])

    def lines(self, count: int) -> bytes:
        clicked = self._rng.random((count, 1)) < SHARE_CLICKED
        cells = []
        for index, feed in enumerate(self._feeds):
            values = self._values(index, feed, clicked)
            cells += [self._counts[(values != b"").sum(axis=1, keepdims=True)], values]
        cells.append(np.full((count, 1), b"\n", object))
        return b"".join(np.concatenate(cells, axis=1).ravel().tolist()).replace(b" \n", b"\n")

    def _values(self, index: int, feed: Feed, clicked: NDArray[np.bool_]) -> NDArray[Any]:
        rng, count = self._rng, len(clicked)
        if feed.dtype == "float32":
            return np.asarray(rng.choice(self._fractions, (count, feed.shape[1])))
        if not feed.rows:
            return np.asarray(self._counts[(clicked | (feed.name == "show")).astype(int)])
        most = MOST_IN_SEQUENCE if feed.lod_level else 1
        ranks = (IDS_PER_SLOT ** rng.random((count, most))).astype(int)
        texts: NDArray[Any] = self._ids[index][
            2 * ranks + clicked if index < TELLING_SLOTS else ranks
        ]
        texts[np.arange(most) > rng.integers(most, size=(count, 1))] = b""
        return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("files", nargs="+", metavar="FILE=SAMPLES")
    parser.add_argument("--wide-keys", action="store_true", help="make keys of 64 bits")
    options = parser.parse_args()
    sampler = Sampler(Job.read(options.job).roles[0].feeds, options.wide_keys)
    for name, _, count in (each.rpartition("=") for each in options.files):
        with open(name, "wb") as file:
            for first in range(0, int(count), LINES_AT_ONCE):
                file.write(sampler.lines(min(LINES_AT_ONCE, int(count) - first)))


if __name__ == "__main__":
    main()
