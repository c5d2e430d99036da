"""Gives the launcher's batches to Paddle's ordinary executor, on 1.8.5 or later."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import paddle

from scull.data.batches import Batch
from scull.data.feeds import Feed
from scull.data.multislot import Parser
from scull.data.sources import read_lines

base: Any = import_module("paddle.fluid" if paddle.__version__.startswith("1.") else "paddle.base")


def tensor(values: Any, lengths: Sequence[Sequence[int]]) -> Any:
    result = base.core.LoDTensor()
    result.set(values, base.CPUPlace())
    result.set_recursive_sequence_lengths(lengths)
    return result


def feed_of(batch: Batch) -> dict[str, Any]:
    return {
        name: tensor(column.values, [column.lengths] if column.lengths else [])
        for name, column in batch.columns.items()
    }


def feed_of_file(path: Path, feeds: Sequence[Feed]) -> dict[str, Any]:
    """All its samples, as one batch."""
    return feed_of(Parser(feeds).batch(list(read_lines([path]))))
