"""One of the job's programs, as one trainer holds it."""

from __future__ import annotations

import math
from collections.abc import Container
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from scull.lifecycle import divergence
from scull.manifest.job import JobRole
from scull.manifest.tables import SparseTable
from scull.runtime.drawing import initialize
from scull.runtime.engine import Variables, read_program
from scull.runtime.every_key import admit_every_key
from scull.runtime.tables import Client
from scull.training import probes


class Replica:
    """Each program has its own variables, so that only parameters are shared, through tables."""

    def __init__(self, index: int, role: JobRole, client: Client, seed: int = 0) -> None:
        self.index = index
        self.role = role
        self.client = client
        self.variables = Variables()
        self.main = admit_every_key(read_program(role.folder / "main.pb"), role.sparse)
        probes.probe_rows(self.main, role.bindings)
        probes.reset(self.variables)
        self.earlier_steps = 0
        """The steps of earlier runs, and those of other trainers in earlier passes."""
        initialize(self.variables, role.folder / "startup.pb", seed)

    @property
    def steps(self) -> int:
        return int(self.variables[self.role.bindings.steps][0])

    @property
    def loss_total(self) -> float:
        return float(self.variables[self.role.bindings.loss_total][0])

    def fault(self, *, thoroughly: bool = False) -> str | None:
        """What is no longer finite. Weights are looked at now and then, unless `thoroughly`."""
        if not math.isfinite(self.loss_total):
            return divergence.LOSS
        if not math.isfinite(self.variables[probes.GRADIENTS][0]):
            return divergence.GRADIENT
        return self._weights.fault(now=thoroughly)

    @cached_property
    def _weights(self) -> divergence.WeightWatch:
        trained = [each.name for each in self.role.held if each.parameter and each.changes]
        held = list(filter(self.variables.is_set, trained))
        return divergence.WeightWatch(held, self.variables.__getitem__)

    @property
    def follows_schedule(self) -> bool:
        return self.role.bindings.other_steps is not None

    def set_other_steps(self, in_this_pass: int) -> None:
        if self.role.bindings.other_steps is not None:
            self.variables.fill(self.role.bindings.other_steps, self.earlier_steps + in_this_pass)

    @property
    def trained_weights(self) -> list[str]:
        """Those of which the trainer holds a copy."""
        tables = [each.table for each in self.role.receipts if each.trained]
        dense = [name for table in tables for name in table.parameters]
        return [*dense, *(table.name for table in self._copied_tables)]

    @property
    def _copied_tables(self) -> list[SparseTable]:
        return [table for table in self.role.sparse if not table.holding.trainers_pull_rows]

    def receive(self, kept: Container[int] = ()) -> None:
        """Pulls the tables that are trained and not `kept`, to where the next step reads them."""
        for receipt in self.role.receipts:
            if receipt.trained and receipt.table.id not in kept:
                self.client.pull(receipt.table.id, self.variables, receipt.into)

    def pull_weights(self) -> None:
        """Sets every dense parameter to the servers' value."""
        for receipt in self.role.receipts:
            self.client.pull(receipt.table.id, self.variables, receipt.table.parameters)

    def state(self) -> dict[str, NDArray[Any]]:
        """What no step changes, such as a rate, is the program's to say when it resumes."""
        names = [each.name for each in self.role.state if each.changes]
        return {name: self.variables[name] for name in names if self.variables.is_set(name)}

    def put_trained_weights(self) -> None:
        for receipt in self.role.receipts:
            if receipt.trained:
                self.client.put(receipt.table.id, self.variables, receipt.table.parameters)
        self.put_copied_tables()

    def put_copied_tables(self) -> None:
        for table in self._copied_tables:
            self.client.put_whole(table, self.variables)

    def pull_copied_tables(self) -> None:
        for table in self._copied_tables:
            self.variables[table.name] = self.client.whole(table)
