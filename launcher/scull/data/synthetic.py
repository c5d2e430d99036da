"""Random samples that fit a model's feeds, for trying a job without data."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scull.data.feeds import Feed
from scull.data.slots import Slot
from scull.data.sources import Line

UNKNOWN_EXTENT = 4
_MOST_STEPS = 3
_LARGEST_NORM = 8
_PATH = Path("<synthetic>")


def synthetic_lines(feeds: Sequence[Feed], seed: int, rank: int = 0) -> Generator[Line, None, None]:
    """Endless MultiSlot lines, which depend on the seed and the rank alone."""
    slots = [Slot(feed) for feed in feeds]
    # A LoD float may be a label for the sample or a weight for each step. One step suits both.
    most_steps = 1 if any(s.feed.lod_level and s.is_float for s in slots) else _MOST_STEPS
    layouts = [_layout(slots, steps) for steps in range(1, most_steps + 1)]
    rng = np.random.default_rng(random.Random(f"{seed}/{rank}").getrandbits(64))
    for number in itertools.count(1):
        template, bounds = layouts[rng.integers(len(layouts))]
        yield Line(_PATH, number, template % tuple(rng.integers(bounds).tolist()))


def _layout(slots: list[Slot], steps: int) -> tuple[bytes, NDArray[np.int64]]:
    """A line with a placeholder for each value, and the exclusive bound of each."""
    parts = []
    bounds = []
    for slot in slots:
        bound = _bound(slot)
        if slot.feed.lod_level:
            # Labels, shows and clicks are often declared as LoD, yet hold one value per sample.
            count = slot.width * (steps if bound > 2 else 1)
        else:
            count = slot.width * (1 if slot.is_fixed else UNKNOWN_EXTENT)
        form, bound = _floats(count) if slot.is_float else (b" %d", bound)
        parts.append(b"%d" % count + form * count)
        bounds += [bound] * count
    return b" ".join(parts), np.array(bounds, np.int64)


def _floats(count: int) -> tuple[bytes, int]:
    """The form and the bound of the decimals. A wide slot's norm would make plain SGD diverge."""
    scale = _LARGEST_NORM / math.sqrt(count)
    return (b" 0.%03d", 1000) if scale >= 1 else (b" 0.%06d", math.ceil(1e6 * scale))


def _bound(slot: Slot) -> int:
    if slot.is_float:
        return 1000
    return min(slot.feed.limit or slot.feed.rows or 2, slot.legal_integers.stop, (1 << 63) - 1)
