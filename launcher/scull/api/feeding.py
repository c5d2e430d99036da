"""Turns the values that a user's loop feeds into a batch, or says what is wrong with them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.api.programs import name_of
from scull.data.batches import Batch, Column
from scull.data.feeds import Feed
from scull.data.keys import RESERVED, reserved_fault
from scull.errors import UsageError


def batch_of(
    given: Mapping[Any, Any],
    feeds: Sequence[Feed],
    needed: Collection[str],
    *,
    broadcasts: bool = True,
) -> Batch:
    """`broadcasts` is whether the program can spread a feed of one row over the others' rows."""
    known = [feed.name for feed in feeds]
    if not hasattr(given, "items"):
        remedy = f"pass a dict with these keys: {', '.join(known)}"
        raise UsageError("bad-feed", f"the batch is a {type(given).__name__}", remedy)
    values = {name_of(key, "feed"): value for key, value in given.items()}
    for name in values:
        if name not in known:
            raise _bad(name, "is no feed of the job", f"feed these: {', '.join(known)}")
    for name in known:
        if name in needed and name not in values:
            raise _bad(name, "has no value", f"feed these: {', '.join(known)}")
    columns = {feed.name: _column(feed, values[feed.name]) for feed in feeds if feed.name in values}
    sizes = [len(column.lengths or np.atleast_1d(column.values)) for column in columns.values()]
    if 0 in sizes:
        raise _bad(list(columns)[sizes.index(0)], "has no samples", "leave an empty batch out")
    by_sample = {feed.name for feed in feeds if feed.shape[:1] == (-1,)}
    lengths = {name: size for name, size in zip(columns, sizes) if name in by_sample}
    if not broadcasts and min(lengths.values(), default=0) == 1 < max(lengths.values()):
        raise _bad(
            min(lengths, key=lengths.__getitem__),
            f"has one sample, where another has {max(lengths.values())}",
            "repeat it for each sample, or transpile with passes: {batch-ops: false} in job.yaml",
        )
    return Batch(next(iter(lengths.values()), 1), columns)


def _column(feed: Feed, value: Any) -> Column:
    if not feed.lod_level:
        return Column(_array(feed, value))
    if hasattr(value, "lod"):
        levels = [np.array(level, np.int64) for level in value.lod()]
        if len(levels) == feed.lod_level:
            return Column(_array(feed, value), levels[-1], tuple(levels[:-1]))
    elif isinstance(value, (list, tuple)):
        items, levels = value, []
        while len(levels) < feed.lod_level and all(map(_is_sequence, items)):
            levels.append(np.cumsum([0, *map(len, items)], dtype=np.int64))
            if len(levels) == feed.lod_level:
                parts = [_array(feed, each) for each in items if len(each)]
                none = np.zeros((0, *feed.shape[1:]), feed.dtype)
                steps = np.concatenate(parts) if parts else none
                return Column(steps, levels[-1], tuple(levels[:-1]))
            items = [inner for each in items for inner in each]
    sequence = "a list of " * (feed.lod_level - 1) + (
        "sequences" if feed.lod_level > 1 else "a sequence"
    )
    remedy = f"feed a list with {sequence} a sample, or a LoDTensor"
    raise _bad(feed.name, "has sequences", remedy)


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__")


def _array(feed: Feed, value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except ValueError:
        raise _bad(feed.name, "has rows of different lengths", "pad them to one length") from None
    is_float = np.dtype(feed.dtype).kind == "f"
    if feed.dtype == "int64" and array.dtype.kind in "fO" and not isinstance(value, np.ndarray):
        array = _as_keys(feed, value, array)
    if array.size and array.dtype.kind not in ("biuf" if is_float else "biu"):
        raise _bad(feed.name, f"is {feed.dtype}, but its value is {array.dtype}", "convert it")
    if array.ndim == 1 and feed.shape[1:] == (1,):
        array = array.reshape(-1, 1)
    fits = all(extent in (-1, found) for extent, found in zip(feed.shape[1:], array.shape[1:]))
    if array.ndim != len(feed.shape) or not fits:
        problem = f"has shape {list(feed.shape)}, but its value has {list(array.shape)}"
        raise _bad(feed.name, problem, "reshape it")
    if feed.limit is not None and array.size and not 0 <= array.min() <= array.max() < feed.limit:
        problem = f"takes values in [0, {feed.limit}), but has {array.min()} to {array.max()}"
        raise _bad(feed.name, problem, "renumber them, or build the model for a larger range")
    converted = array.astype(feed.dtype, order="C")
    # Keys from 2^63 up keep their bits.
    if not is_float and feed.dtype != "int64" and (converted != array).any():
        raise _bad(feed.name, f"has values that {feed.dtype} cannot hold", "renumber them")
    if feed.dtype == "int64":
        reserved = converted[(converted >= RESERVED.start) & (converted < RESERVED.stop)]
        if reserved.size:
            raise _bad(feed.name, *reserved_fault(int(reserved[0])))
    return converted


def _as_keys(feed: Feed, value: Any, guess: NDArray[Any]) -> NDArray[Any]:
    """NumPy takes a list for floats if only some of its integers are 2^63 or more."""
    items = np.array(value, object).ravel().tolist()
    if not all(isinstance(item, Integral) for item in items):
        return guess
    keys = [int(item) for item in items]
    for key in keys:
        if not -(2**63) <= key < 2**64:
            raise _bad(feed.name, f"has {key}, which 64 bits cannot hold", "hash it to 64 bits")
    return np.array([key % 2**64 for key in keys], np.uint64).reshape(guess.shape)


def _bad(name: str, problem: str, remedy: str) -> UsageError:
    return UsageError("bad-feed", f'the feed "{name}" {problem}', remedy)
