"""The dense weights that an async trainer keeps between steps. WeightTrade in Java has the op."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

from scull.runtime.engine import Variables
from scull.training.replica import Replica

_TRADED = "traded"


class KeptWeights:
    """Those of one table. Steps train them in place."""

    def __init__(self, replica: Replica, trade: Any, trainers: int) -> None:
        self._variables, self._client = replica.variables, replica.client
        self.table: int = trade.attr("table_id")
        self._is_alone = trainers == 1
        self.most_steps: int = trade.attr("updates")
        self._most_samples: int = trade.attr("samples")
        self._steps = self._samples = 0
        names = trade.input("X")
        ends = list(accumulate(len(self._variables.view(name)) for name in names))
        self._places = dict(zip(names, map(slice, [0, *ends], ends)))
        self._traded, self._change = (np.empty(ends[-1], np.float32) for _ in range(2))
        # No names travel, so one flat variable can take the whole table.
        self._pulled = Variables()
        self._pulled.share(_TRADED, self._traded)

    def begin(self) -> None:
        """The weights must have just come from the servers."""
        for name, place in self._places.items():
            self._traded[place] = self._variables.view(name)

    def count_step(self, samples: int) -> bool:
        """Whether a trade is now due."""
        self._steps += 1
        self._samples += samples
        return self._steps >= self.most_steps or self._samples >= self._most_samples

    def trade(self) -> None:
        """The pull comes first, since it might or might not see a push that has just left."""
        if not self._steps:
            return
        self._steps = self._samples = 0
        weights = [(self._variables.view(name), place) for name, place in self._places.items()]
        for weight, place in weights:
            np.subtract(weight, self._traded[place], out=self._change[place])
        if self._is_alone:
            self.begin()
        else:
            self._client.pull(self.table, self._pulled, [_TRADED])
            self._traded += self._change
            for weight, place in weights:
                weight[:] = self._traded[place]
        self._client.push_weights(self.table, self._change)
