"""Lends a step the rows that its trainer keeps. HotRows in Java defines the two ops."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Sequence
from typing import Any

from scull.runtime.dialect import BORROW_ROWS, RETURN_ROWS
from scull.runtime.engine import Variables, ops_of
from scull.training.ids import Prepared
from scull.training.replica import Replica
from scull.training.row_store import Numbers, RowStore

MOST_BYTES = 1 << 30
_SHARE_OF_MEMORY = 1 / 8


def loans_of(replica: Replica, trainers: int) -> list[Loan]:
    ops = ops_of(replica.main.block(0))
    tables = {table.id: table for table in replica.role.sparse}
    returns = {op.attr("table_id"): op for op in ops if op.type() == RETURN_ROWS}
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    room = min(MOST_BYTES, memory * _SHARE_OF_MEMORY / trainers) / max(1, len(returns))
    return [
        Loan(op, returns[table.id], RowStore(replica.client, table, op, trainers, room))
        for op in ops
        if op.type() == BORROW_ROWS
        for table in [tables[op.attr("table_id")]]
    ]


class Loan:
    """One table's pair of ops."""

    def __init__(self, borrow: Any, back: Any, store: RowStore) -> None:
        self.store = store
        self._keys = borrow.input("Ids")[0]
        self._lent, self._results = borrow.output("Out"), back.input("X")
        self._counts = [
            name for slot in ("Shows", "Clicks") for name in back.inputs().get(slot, ())
        ]
        self.names = [*self._lent, *self._results, *self._counts]
        """What must outlast the step's ops."""
        self._fetched: deque[Numbers] = deque()

    def has_room(self, batches: Sequence[Prepared]) -> bool:
        return self.store.has_room(sum(len(each.keys[self._keys].values) for each in batches))

    def fetch(self, batches: Sequence[Prepared]) -> None:
        """Does all the traffic that the next steps need, which must take these batches."""
        self._fetched = deque(self.store.fetch([each.keys[self._keys].values for each in batches]))

    def lend(self, step: Variables) -> None:
        for name, part in zip(self._lent, self.store.borrow(self._fetched[0])):
            step.share(name, part)

    def take_back(self, step: Variables, batch: Prepared) -> bool:
        """False if the step has diverged."""
        keys = batch.keys[self._keys]
        counts = [keys.totals(step[name].ravel()) for name in self._counts] or [keys.totals()]
        parts = [step.view(name).reshape(len(keys.values), -1) for name in self._results]
        return self.store.take_back(self._fetched.popleft(), parts, counts)
