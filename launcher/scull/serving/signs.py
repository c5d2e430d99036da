"""Tells which int64 variables hold keys, of which those from 2^63 up are negative in Paddle."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from scull.data.feeds import Feed
from scull.manifest.tables import SparseTable
from scull.runtime.engine import blocks_of, ops_of
from scull.serving.lines import LEAST_SIGNED

_COPYING = """assign concat expand_v2 flatten_contiguous_range gather gather_nd index_sample
index_select lod_reset reshape2 sequence_concat sequence_expand sequence_expand_as sequence_pad
sequence_reshape sequence_unpad slice split squeeze2 stack strided_slice take_along_axis tile
transpose2 unique unsqueeze2 unstack where"""


def unsigned_limits(
    program: Any, feeds: Iterable[Feed], tables: Iterable[SparseTable]
) -> dict[str, int]:
    """For each variable that may hold keys, the number below which a value is one."""
    hashed, copying = {table.id for table in tables if not table.bounded}, set(_COPYING.split())
    keys: list[str] = []
    copies: dict[str, list[str]] = defaultdict(list)
    originals: dict[str, list[str]] = defaultdict(list)
    for op in ops_of(*blocks_of(program)):
        if op.type() == "distributed_lookup_table" and op.attr("table_id") in hashed:
            keys += op.input("Ids")
        elif op.type() in copying:
            inputs, outputs = op.inputs(), op.outputs().get("Out") or op.outputs().get("Y", [])
            sources = [*inputs.get("X", []), *inputs.get("Input", [])]
            for name in sources:
                copies[name] += outputs
            for name in outputs:
                originals[name] += sources
    data = _reached((feed.name for feed in feeds), copies)
    return {
        **dict.fromkeys(data, LEAST_SIGNED),
        **dict.fromkeys(_reached(_reached(keys, originals), copies), 0),
    }


def _reached(names: Iterable[str], edges: Mapping[str, list[str]]) -> set[str]:
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += edges.get(name, [])
    return found
