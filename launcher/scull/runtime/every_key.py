"""Lets a table without bounds take the key 2^64 - 1, which is -1 as an int64.

Paddle trips over it twice. Its pulls and pushes skip the id that equals their padding, and -1 is
also how they say that they have none. And its client crashes on a server's answer whose lowest key
is that one.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from scull.data.keys import NO_KEY
from scull.manifest.tables import SparseTable
from scull.runtime.engine import blocks_of, core, ops_of

_PULL, _PUSH = "distributed_lookup_table", "distributed_push_sparse"
_PADDING = "padding_idx"
_PLACING = ("op_role", "op_device", "scull_segment")


def escort_of(table: SparseTable) -> int:
    """A lower key than the last one, in the same shard. Pulling it changes nothing."""
    return -1 - table.shards


def admit_every_key(program: Any, tables: Iterable[SparseTable]) -> Any:
    """Changes the program in place, and gives it back."""
    unbounded = {table.id: table for table in tables if not table.bounded}
    for block in blocks_of(program) if unbounded else ():
        for index, op in reversed(list(enumerate(ops_of(block)))):
            if op.type() in (_PULL, _PUSH) and (table := unbounded.get(op.attr("table_id"))):
                if not op.has_attr(_PADDING) or op.attr(_PADDING) == -1:
                    op._set_int64_attr(_PADDING, NO_KEY)
                if op.type() == _PULL:
                    _add_escort(block, index, table)
    return program


def _add_escort(block: Any, index: int, table: SparseTable) -> None:
    pull, types = block.op(index), core.VarDesc.VarType
    key = _declare(block, f"scull.escort.{block.id}.{index}", types.INT64, 1)
    row = _declare(block, f"{key}.row", types.FP32, table.width)
    pull.set_input("Ids", [key, *pull.input("Ids")])
    pull.set_output("Outputs", [row, *pull.output("Outputs")])
    fill = block._insert_op(index)
    fill.set_type("fill_constant")
    fill.set_output("Out", [key])
    fill._set_int64s_attr("shape", [1, 1])
    fill._set_int32_attr("dtype", int(types.INT64))
    fill._set_float32_attr("value", float(escort_of(table)))
    for name in filter(pull.has_attr, _PLACING):
        fill._set_attr(name, pull.attr(name))


def _declare(block: Any, name: str, dtype: Any, width: int) -> str:
    while block.has_var_recursive(name.encode()):
        name += "_"
    variable = block.var(name.encode())
    variable.set_dtype(dtype)
    variable.set_shape([1, width])
    return name
