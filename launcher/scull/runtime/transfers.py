"""The small programs by which a client reads and changes tables outside a job's step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from scull.data.keys import NO_KEY
from scull.manifest.tables import SparseTable
from scull.runtime.building import insert_op
from scull.runtime.engine import DENSE_TENSOR, core

_KEY, _VALUE = core.VarDesc.VarType.INT64, core.VarDesc.VarType.FP32


def row_reader(table: SparseTable) -> Any:
    """Pulls `keys` into `rows`. Of `table`, only the width counts."""
    program = _declaring({"keys": [-1, 1]}, {"table": [1, table.width], "rows": [-1, table.width]})
    insert_op(
        program.block(0),
        0,
        "distributed_lookup_table",
        {"Ids": ["keys"], "W": ["table"]},
        {"Outputs": ["rows"]},
        table_id=table.id,
        is_test=True,
        padding_idx=NO_KEY,
    )
    return program


def weight_sender(table: int) -> Any:
    """Pushes `change`."""
    program = _declaring({}, {"change": [-1]})
    insert_op(
        program.block(0),
        0,
        "send",
        {"X": ["change"]},
        {"Out": []},
        table_id=table,
        is_sparse=0,
        send_varnames=[f"dense_{table}"],
    )
    return program


def row_pusher(table: SparseTable, slot: int) -> Any:
    """Pushes `rows`, `shows` and `clicks` for `keys`.

    The second, empty slot keeps the kernel from multiplying by the number of keys.
    """
    program = _declaring(
        {"keys": [-1, 1], "no_keys": [0, 1]},
        {"rows": [-1, -1], "shows": [-1, -1], "clicks": [-1, -1], "no_rows": [0, table.width]},
    )
    block = program.block(0)
    for name, width, dtype in (("no_keys", 1, _KEY), ("no_rows", table.width, _VALUE)):
        insert_op(
            block, 0, "fill_constant", {}, {"Out": [name]}, shape=[0, width], dtype=int(dtype)
        )
    insert_op(
        block,
        block.op_size(),
        "distributed_push_sparse",
        {"Ids": ["keys", "no_keys"], "Shows": ["shows"], "Clicks": ["clicks"]},
        {"Outputs": ["rows", "no_rows"]},
        table_id=table.id,
        size=table.width,
        padding_idx=NO_KEY,
        slots=[slot, 0],
    )
    return program


def _declaring(keys: Mapping[str, Sequence[int]], values: Mapping[str, Sequence[int]]) -> Any:
    program = core.ProgramDesc()
    for dtype, shapes in ((_KEY, keys), (_VALUE, values)):
        for name, shape in shapes.items():
            variable = program.block(0).var(name.encode())
            variable.set_type(DENSE_TENSOR)
            variable.set_dtype(dtype)
            variable.set_shape(shape)
    return program
