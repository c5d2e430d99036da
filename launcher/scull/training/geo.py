"""The geo loop: trainers take a round of steps on their own copies, and then combine them.

Paddle's geo communicator is not used for that. It has no flush, it forgets most of a rare row's
change, and it sends nothing for a model without a sparse table.
"""

from __future__ import annotations

import io
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scull.lifecycle.pacing import PAUSE
from scull.lifecycle.rounds import Shares
from scull.runtime.peers import Peers
from scull.training.replica import Replica
from scull.training.turn import Turn

_VALUES_AT_ONCE = 1 << 20


class Copies:
    """A trainer's copy of every trained weight, beside the value that all trainers last shared."""

    def __init__(self, replica: Replica, peers: Peers, k_steps: int) -> None:
        """All trainers must hold the same weights."""
        self._replica = replica
        self._peers = peers
        self._k_steps = k_steps
        self._shares = Shares(replica.role, replica.main)
        names = replica.trained_weights if peers.count > 1 else []
        self._shared = {name: np.atleast_1d(replica.variables[name]) for name in names}

    def train(self, turn: Turn, take_steps: Callable[[], None]) -> None:
        """Leaves every trainer with the same weights, and nothing undelivered."""
        if self._peers.count == 1:
            take_steps()
            return
        while True:
            sizes = self._peers.meet(turn.feeder.offer())
            if PAUSE in sizes or not any(sizes):
                return
            share = self._shares.of_round(sizes)
            if name := self._replica.role.bindings.even_share:
                self._replica.variables.fill(name, share)
            if sizes[self._peers.rank]:
                turn.last_step = turn.steps + self._k_steps
                take_steps()
            self._combine(share)

    def _combine(self, share: float) -> None:
        """Only changed rows travel. All add them in the same order, and so get the same bits."""
        message = io.BytesIO()
        for name, shared in self._shared.items():
            own = self._own(name)
            rows = _changed_rows(own, shared)
            np.save(message, rows)
            np.save(message, own[rows] - shared[rows])
        traded = self._peers.trade([np.frombuffer(message.getbuffer(), np.uint8)])
        changes = [io.BytesIO(each.data) for each in traded]
        for name, shared in self._shared.items():
            own = self._own(name)
            for change in changes:
                rows = np.load(change)
                shared[rows] += np.load(change) * share
                own[rows] = shared[rows]

    def _own(self, name: str) -> NDArray[np.float32]:
        return self._replica.variables.view(name).reshape(self._shared[name].shape)


def _changed_rows(own: NDArray[np.float32], shared: NDArray[np.float32]) -> NDArray[np.intp]:
    """By their values, since an optimizer may also move rows that are not in the batch."""
    width = own.size // max(1, len(own))
    new, old = own.reshape(-1), shared.reshape(-1)
    rows = [np.zeros(0, np.intp)]
    for first in range(0, own.size, _VALUES_AT_ONCE):
        part = slice(first, first + _VALUES_AT_ONCE)
        rows.append(np.unique((np.flatnonzero(new[part] != old[part]) + first) // width))
    return np.unique(np.concatenate(rows))
