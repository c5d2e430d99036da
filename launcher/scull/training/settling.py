"""Brings every row up to date, where an optimizer also moves the rows that a batch lacks."""

from __future__ import annotations

import math
from pathlib import Path

from scull.manifest.tables import SparseTable
from scull.process.progress import working_on
from scull.runtime import stateful
from scull.runtime.peers import Peers
from scull.training.replica import Replica
from scull.weights.stored_rows import format_of

# Probes gain a row at every step, and every step works on all of them. Settling empties them, but
# works on all of the table. The sum of the two is least at a multiple of the root of its rows.
_STEPS_PER_ROOT = 16
_FEWEST_STEPS = 1 << 11
_MOST_STEPS = 1 << 18


class Settler:
    """Every sync trainer makes the same calls, between the same steps."""

    def __init__(self, replica: Replica, peers: Peers, scratch: Path) -> None:
        self._replica = replica
        self._peers = peers
        self._scratch = scratch
        tables = [table for table in replica.role.sparse if table.format and table.format.probes]
        self._periods = dict.fromkeys(tables, _FEWEST_STEPS)

    def settle_if_due(self) -> None:
        for table, period in self._periods.items():
            if self._steps(table) >= period:
                self._settle(table)

    def settle(self) -> None:
        """Afterwards the servers hold what local training would, and no reader needs the probes."""
        for table in self._periods:
            if self._steps(table):
                self._settle(table)

    def _steps(self, table: SparseTable) -> int:
        """Those since the table was last settled."""
        return int(self._replica.variables.tensor(format_of(table).probes[0]).shape()[0]) - 1

    def _settle(self, table: SparseTable) -> None:
        variables, names = self._replica.variables, format_of(table).probes
        probes, rows = [variables[name] for name in names], 0
        self._peers.meet()
        if self._peers.rank == 0:
            with working_on(f"catching up {table.name}"):
                rows = stateful.settle(self._replica.client, table, probes, self._scratch)
        period = _STEPS_PER_ROOT * int(math.sqrt(self._peers.meet(rows)[0]))
        self._periods[table] = min(max(period, _FEWEST_STEPS), _MOST_STEPS)
        for name, probe in zip(names, probes):
            variables[name] = probe[-1:]
