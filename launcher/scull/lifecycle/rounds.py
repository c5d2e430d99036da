"""How much each trainer's change counts in a geo round, on either runtime. It loads on 3.7."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from scull.manifest.job import Model

_LINEAR_OPTIMIZERS = ("sgd", "momentum")


class Shares:
    """Changes combine as they would in a step on the combined batch."""

    def __init__(self, model: Model, main: Any) -> None:
        """A summed loss grows with the batch, and only a linear optimizer's step grows with it."""
        blocks = [main.block(index) for index in range(main.num_blocks())]
        ops = [block.op(index) for block in blocks for index in range(block.op_size())]
        optimizers = {op.type() for op in ops if {"Param", "Grad"} <= set(op.input_names())}
        self._add_up = model.loss_sums and optimizers.issubset(_LINEAR_OPTIMIZERS)

    def of_round(self, sizes: Sequence[int]) -> float:
        """A trainer that is out of data must not dilute the others' changes."""
        return 1.0 if self._add_up else 1 / sum(size > 0 for size in sizes)
