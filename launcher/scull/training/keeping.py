"""All that a trainer keeps between steps, and when it goes to the servers."""

from __future__ import annotations

import time

import numpy as np

from scull.runtime.dialect import TRADE_WEIGHTS
from scull.runtime.engine import Variables, ops_of
from scull.runtime.peers import Peers
from scull.training import probes
from scull.training.hot_rows import loans_of
from scull.training.ids import Prepared
from scull.training.kept_weights import kept_weights
from scull.training.replica import Replica

# A row that one trainer seldom sees may be hot on another, or be read by a live predictor.
MOST_STEPS, _MOST_SECONDS = 1024, 60


class Keeping:
    """From a pull of one program's weights, until all changes are delivered."""

    def __init__(self, replica: Replica, peers: Peers) -> None:
        """All trainers make theirs together."""
        self._variables, self._client = replica.variables, replica.client
        self._loans = loans_of(replica, peers.count)
        trades = [op for op in ops_of(replica.main.block(0)) if op.type() == TRADE_WEIGHTS]
        self._weights = [kept_weights(replica, op, peers) for op in trades]
        self.tables = {each.table for each in self._weights}
        """The dense ones."""
        self.names = [name for loan in self._loans for name in loan.names]
        """What must outlast the step's ops."""
        self._steps, self._since = 0, time.monotonic()
        self._fetched = 0

    def trade_weights(self) -> None:
        for each in self._weights:
            each.trade()

    def lend(self, step: Variables, batch: Prepared) -> None:
        if not self._fetched:
            self._fetch(batch)
        self._fetched -= 1
        self._steps += 1
        for loan in self._loans:
            loan.lend(step)

    def _fetch(self, batch: Prepared) -> None:
        is_old = self._steps >= MOST_STEPS or time.monotonic() - self._since > _MOST_SECONDS
        if is_old:
            self._steps, self._since = 0, time.monotonic()
            for each in self._weights:
                each.deliver()
        most = min([MOST_STEPS - self._steps, *(loan.store.due for loan in self._loans)])
        batches = [batch, *batch.later][: max(most, 1)]
        if due := [loan for loan in self._loans if is_old or not loan.has_room(batches)]:
            for loan in due:
                loan.store.deliver()
            # The next pull of those rows must see their changes.
            self._client.flush()
        for loan in self._loans:
            loan.fetch(batches)
        self._fetched = len(batches)

    def take_back(self, step: Variables, batch: Prepared) -> None:
        if not all(loan.take_back(step, batch) for loan in self._loans):
            self._variables.fill(probes.GRADIENTS, np.nan)

    def deliver(self) -> None:
        """Pushes every change that is still held back."""
        for each in self._weights:
            each.deliver()
        for loan in self._loans:
            loan.store.deliver()
