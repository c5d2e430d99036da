"""Gives a job its first weights: the user's initializers, or what it loads."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scull.process.supervisor import Reporter
from scull.runtime.filling import fill_table
from scull.training.replica import Replica
from scull.training.request import Request
from scull.weights.growth import with_new_rows
from scull.weights.start import Start


def restore(replica: Replica, start: Start, trainer: int = 0) -> None:
    """Sets what the trainer itself holds, where the start has a value for it."""
    for variable in replica.role.held:
        value = start.value(replica.index, variable, trainer)
        if value is not None:
            replica.variables[variable.name] = with_new_rows(value, variable, replica.variables)
        if (overlay := start.overlay(variable.name)).files:
            value = np.array(replica.variables[variable.name])
            for keys, rows in overlay.rows():
                value[keys] = rows
            replica.variables[variable.name] = value
    replica.earlier_steps = start.steps(replica.index)
    tables = (table for table in replica.role.sparse if start.has_servers_adam(table.name))
    powers = dict(power for table in tables for power in table.powers)
    for name in (each.name for each in replica.role.held if each.name in powers):
        if not start.has(replica.index, name):
            factor = np.float32(powers[name] ** replica.earlier_steps)
            replica.variables[name] = replica.variables[name] * factor


def fill_tables(request: Request, replicas: Sequence[Replica], reporter: Reporter) -> None:
    """Where programs share a parameter, the first one's value counts."""
    client = replicas[0].client
    for replica in reversed(replicas):
        for receipt in replica.role.receipts:
            client.put(receipt.table.id, replica.variables, receipt.table.parameters)
        replica.put_copied_tables()
    for table in request.job.remote:
        seed = request.job.folder / table.seed if table.seed else None
        fill_table(client, table, request.start, seed, request.scratch, reporter)
