"""Paddle's geo communicator, which trades changes with the servers in the background."""

from __future__ import annotations

import os
import time
from typing import Any

import numpy as np

from scull.manifest.job import Job
from scull.process.waiting import wait_until
from scull.runtime.engine import Variables, core
from scull.runtime.peers import Peers
from scull.runtime.tables import Cluster
from scull.training.replica import Replica

_SECONDS_TO_SETTLE = 30
_SECONDS_PER_IDLE_WAIT = 0.01


class Communicator:
    def __init__(self, job: Job, cluster: Cluster, replica: Replica, peers: Peers) -> None:
        """Gives every trainer the weights of trainer 0, and starts trading."""
        self._replica = replica
        self._peers = peers
        self._dense = {
            receipt.table.id: receipt.table.parameters
            for receipt in replica.role.receipts
            if receipt.trained
        }
        self._flags = {key: os.getenv(f"FLAGS_{key}", v) for key, v in job.communicator.items()}
        contexts = self._contexts(job, cluster)
        self._tasks = len(contexts) * job.servers
        self._paddle: Any = None
        if not contexts:
            return
        settings = {
            "trainer_id": str(peers.rank),
            "trainers": str(job.trainers),
            "barrier_table_id": str(job.coordination.barrier),
            **self._flags,
        }
        scope = replica.variables.scope
        self._paddle = core.DistCommunicator("GEO", "", [], contexts, self._dense, scope, settings)
        for is_my_turn in (peers.rank == 0, peers.rank != 0):
            if is_my_turn:
                self._paddle.init_params(self._dense)
            peers.meet()
        self._paddle.start()

    def _contexts(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        endpoints = [f"{host}:{port}" for host, port in cluster.servers]
        names = {
            table.id: table.name for table in job.sparse if not table.holding.trainers_pull_rows
        }
        sizes = {table.id: table.size for table in job.dense}
        return {
            context.name: core.CommContext(
                context.name,
                [f"{names.get(table, context.name)}.block{i}" for i in range(job.servers)],
                endpoints,
                [sizes.get(table, 0)],
                context.tensors,
                self._peers.rank,
                True,  # Merges by adding.
                context.sparse,
                False,  # Is not a table that trainers leave to the servers.
                table,
                False,  # Is not a tensor table.
                False,  # Is not a data_norm table.
                0,  # The program.
                [],  # Remote sparse ids.
            )
            for context in self._replica.role.send_contexts
            if (table := context.table) in names or table in sizes
        }

    def settle(self) -> None:
        """Geo has no flush. While nobody trains, copies that agree have nothing left to send."""
        if self._paddle is None:
            return
        waits = int(self._flags["communicator_send_wait_times"]) + 1
        queued = -(-self._tasks // int(self._flags["communicator_thread_pool_size"]))
        time.sleep(0.2 + 2 * queued * waits * _SECONDS_PER_IDLE_WAIT)
        wait_until(self._agrees_with_servers, _SECONDS_TO_SETTLE)
        self._peers.meet()

    def finish(self) -> None:
        self.settle()
        if self._paddle is not None:
            self._paddle.stop()
            self._peers.meet()

    def _agrees_with_servers(self) -> bool:
        own, theirs = self._replica.variables, Variables()
        for table, names in self._dense.items():
            for name in names:
                theirs[name] = own[name]
            self._replica.client.pull(table, theirs, names)
            if not all(np.allclose(own[n], theirs[n], 1e-5, 1e-6, equal_nan=True) for n in names):
                return False
        return True
