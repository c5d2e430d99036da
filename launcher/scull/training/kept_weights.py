"""The dense weights that a trainer trains in place. WeightTrade in Java defines the op."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from itertools import accumulate
from typing import Any

import numpy as np

from scull.runtime.engine import Variables
from scull.runtime.peers import Peers
from scull.runtime.shared_memory import SharedTable
from scull.training.replica import Replica

_WHOLE = "whole"


def kept_weights(replica: Replica, trade: Any, peers: Peers) -> KeptWeights:
    """All trainers call this together, with weights that have just come from the servers."""
    if peers.count == 1:
        return _Alone(replica, trade)
    if peers.memory:
        return _OnOneMachine(replica, trade, peers, peers.memory.dense[trade.attr("table_id")])
    return _ThroughServers(replica, trade)


class KeptWeights(ABC):
    """Those of one table. They lie end to end in one array, as they do on the servers."""

    def __init__(self, replica: Replica, trade: Any) -> None:
        self.table: int = trade.attr("table_id")
        self._variables, self._client = replica.variables, replica.client
        tensors = {name: self._variables.tensor(name) for name in trade.input("X")}
        ends = list(accumulate(math.prod(each.shape()) for each in tensors.values()))
        self._weights = np.empty(ends[-1], np.float32)
        self._homes = [
            (name, tensor, home.reshape(tensor.shape()), home.ctypes.data)
            for (name, tensor), home in zip(tensors.items(), np.split(self._weights, ends[:-1]))
        ]
        self._gather()
        self._traded = self._weights.copy()

    def _gather(self) -> None:
        """An op may give its result new memory."""
        for name, tensor, home, address in self._homes:
            if tensor._ptr() != address:
                home.reshape(-1)[:] = self._variables.view(name)
                self._variables.share(name, home)

    @abstractmethod
    def trade(self) -> None:
        """Hands the last step's change to the other trainers, and takes theirs."""

    @abstractmethod
    def deliver(self) -> None:
        """Pushes what the servers still lack."""


class _Alone(KeptWeights):
    def trade(self) -> None:
        pass

    def deliver(self) -> None:
        self._gather()
        self._client.push_weights(self.table, self._weights - self._traded)
        self._traded[:] = self._weights


class _ThroughServers(KeptWeights):
    def __init__(self, replica: Replica, trade: Any) -> None:
        super().__init__(replica, trade)
        self._pulled = Variables()
        self._pulled.share(_WHOLE, self._traded)

    def trade(self) -> None:
        """The pull comes first, since it might or might not see a push that has just left."""
        self._gather()
        self._weights -= self._traded
        self._client.pull(self.table, self._pulled, [_WHOLE])
        self._client.push_weights(self.table, self._weights)
        self._weights += self._traded
        self._traded[:] = self._weights

    def deliver(self) -> None:
        self.trade()


class _OnOneMachine(KeptWeights):
    """Shared memory adds up the changes, as the servers would."""

    def __init__(self, replica: Replica, trade: Any, peers: Peers, shared: SharedTable) -> None:
        super().__init__(replica, trade)
        self._shared = shared
        if peers.rank == 0:
            shared.total[:] = shared.delivered[:] = self._weights
        peers.meet()

    def trade(self) -> None:
        self._gather()
        for part in self._shared.locked_parts():
            weights, traded, total = (
                self._weights[part],
                self._traded[part],
                self._shared.total[part],
            )
            weights -= traded
            weights += total
            total[:] = traded[:] = weights

    def deliver(self) -> None:
        self.trade()
        shared, change = self._shared, np.empty_like(self._weights)
        for part in shared.locked_parts():
            np.subtract(shared.total[part], shared.delivered[part], out=change[part])
            shared.delivered[part] = shared.total[part]
        self._client.push_weights(self.table, change)
