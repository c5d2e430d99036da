"""Which random numbers a job starts from.

Each initializer draws from a seed of its own, which depends on its variable's name. So a weight
starts the same wherever it lives, and whatever else the startup program fills.
"""

from __future__ import annotations

import hashlib
from typing import Any

_ATTRIBUTE = "seed"


def of_initializer(run_seed: int, variable: str, own: int = 0) -> int:
    """From 1 up to 2^31 - 1. `own` is the op's attribute.

    A positive one is the user's, and is kept. A negative one stands for `paddle.seed`.
    """
    return own if own > 0 else _mixed(run_seed, variable, own)


def fix(startup: Any, run_seed: int) -> None:
    """Gives each op of a ProgramDesc the seed that it has in this run."""
    for op, variable in _seeded_ops(startup):
        op._set_attr(_ATTRIBUTE, of_initializer(run_seed, variable, op.attr(_ATTRIBUTE)))


def record(startup: Any, global_seed: int) -> None:
    """Has the ops that would draw from the generator of `paddle.seed` depend on its seed."""
    for op, variable in _seeded_ops(startup):
        if not op.attr(_ATTRIBUTE):
            op._set_attr(_ATTRIBUTE, standing_for(global_seed, variable))


def standing_for(global_seed: int, variable: str) -> int:
    return -_mixed(global_seed, variable, 0)


def _seeded_ops(program: Any) -> list[tuple[Any, str]]:
    blocks = map(program.block, range(program.num_blocks()))
    ops = (block.op(index) for block in blocks for index in range(block.op_size()))
    return [(op, min(op.output_arg_names(), default="")) for op in ops if op.has_attr(_ATTRIBUTE)]


def _mixed(seed: int, variable: str, own: int) -> int:
    digest = hashlib.sha256(f"{seed}/{own}/{variable}".encode()).digest()
    return int.from_bytes(digest[:8], "little") % (2**31 - 1) + 1
