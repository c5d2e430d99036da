"""Lets Paddle run a batch that has fewer items than sequences, since some of those are empty.

sequence_pool handles an empty sequence well, but first demands a row for each. Its gradient, and
some sparse optimizers, divide by the number of rows. So these ops get spare rows of zeros, which
change no result. This module loads on Python 3.7.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from scull.data.batches import Batch, Column
from scull.runtime.building import insert_op

NAMES = tuple(f"scull.spare_{name}" for name in ("zeros", "rows", "gradient", "zero_id", "ids"))
"""The variables that the step's scope must have."""
_ZEROS, _ROWS, _GRADIENT, _ZERO_ID, _IDS = NAMES
# To each of them, a row with a gradient of zero is the same as no row.
_NEED_A_ROW = ("sgd", "adagrad", "rmsprop")


def lacks_rows(batch: Batch) -> bool:
    """Whether the batch needs the program `with_spare_rows`."""
    return any(
        column.offsets is not None
        and (column.outer or len(column.values) < len(column.offsets) - 1)
        for column in batch.columns.values()
    )


def feed(tensor: Any, column: Column, place: Any) -> None:
    tensor.set(column.values, place)
    if column.offsets is not None:
        tensor.set_lod([level.tolist() for level in (*column.outer, column.offsets)])


@lru_cache(maxsize=8)
def with_spare_rows(program: Any) -> Any:
    """A copy of the program."""
    copy = type(program)(program.serialize_to_string())
    blocks = list(map(copy.block, range(copy.num_blocks())))
    ops = [(block, at, block.op(at)) for block in blocks for at in range(block.op_size())]
    needy = {op.input("Param")[0] for _, _, op in ops if op.type() in _NEED_A_ROW}
    for block, index, op in reversed(ops):
        if op.type() in ("sequence_pool", "sequence_pool_grad"):
            _lengthen_pool(block, index)
        elif op.type() in ("lookup_table_grad", "lookup_table_v2_grad"):
            is_of_sequences = _variable(block, op.input("Ids")[0]).lod_level() > 0
            if is_of_sequences and op.input("W")[0] in needy:
                _lengthen_lookup(block, index)
        elif op.type() in ("split", "reshape2"):
            # These leave an empty result without memory, which later ops refuse.
            for name in (each for each in op.output("Out") if each not in op.input_arg_names()):
                dtype = int(_variable(block, name).dtype())
                insert_op(
                    block, index, "fill_constant", {}, {"Out": [name]}, shape=[1], dtype=dtype
                )
    return copy


def _lengthen_pool(block: Any, index: int) -> None:
    pool = block.op(index)
    (name,) = pool.input("X")
    like = _rows_like(block, name, -1)
    if not like:
        return
    pool.set_input("X", [_ROWS])
    both = {"X": [name, _ZEROS]}
    if pool.type() == "sequence_pool_grad":
        (gradient,) = pool.output("X@GRAD")
        pool.set_output("X@GRAD", [_GRADIENT])
        # The next op leaves an empty result without memory, which later ones refuse.
        insert_op(block, index + 1, "fill_any_like", {"X": [name]}, {"Out": [gradient]})
        inputs, outputs = {**both, "Out@GRAD": [_GRADIENT]}, {"X@GRAD": [gradient, "@EMPTY@"]}
        insert_op(block, index + 2, "concat_grad", inputs, outputs, axis=0)
    # For an input with LoD, this op counts the sequences.
    fill = "fill_constant_batch_size_like"
    insert_op(block, index, fill, {"Input": [name]}, {"Out": [_ZEROS]}, **like)
    # The result keeps the LoD of the first input, since the second has none.
    insert_op(block, index + 1, "concat", both, {"Out": [_ROWS]})


def _lengthen_lookup(block: Any, index: int) -> None:
    """The id 0 gets a gradient of zero."""
    lookup = block.op(index)
    parts = {"Ids": (_ZERO_ID, _IDS), "Out@GRAD": (_ZEROS, _GRADIENT)}
    likes = {slot: _rows_like(block, lookup.input(slot)[0], 1) for slot in parts}
    for slot, (spare, longer) in parts.items() if all(likes.values()) else ():
        insert_op(block, index, "fill_constant", {}, {"Out": [spare]}, **likes[slot])
        insert_op(
            block, index + 1, "concat", {"X": [*lookup.input(slot), spare]}, {"Out": [longer]}
        )
        lookup.set_input(slot, [longer])


def _rows_like(block: Any, name: str, count: int) -> dict[str, Any]:
    """The attributes of an op that makes such rows. There are none if their size is unknown."""
    variable = _variable(block, name)
    inner = variable.shape()[1:]
    return {} if -1 in inner else {"shape": [count, *inner], "dtype": int(variable.dtype())}


def _variable(block: Any, name: str) -> Any:
    return block.find_var_recursive(name.encode())
