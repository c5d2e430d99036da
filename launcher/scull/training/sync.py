"""The sync loop: every step is one step on the trainers' combined batch."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from scull.data.keys import MARKERS
from scull.errors import ScullError
from scull.lifecycle import divergence
from scull.lifecycle.pacing import PAUSE
from scull.manifest.tables import SparseTable
from scull.process.waiting import wait_until
from scull.runtime.engine import Runner, ops_of
from scull.runtime.peers import Peers
from scull.training import ids
from scull.training.computation import Computation, runner_of
from scull.training.exchange import Exchange
from scull.training.replica import Replica
from scull.training.settling import Settler
from scull.training.turn import Turn

_SEGMENT = "scull_segment"
_SECONDS_FOR_MARKERS = 0.5
_DIVERGED = PAUSE - 1


def step_together(turn: Turn, settler: Settler) -> None:
    """A trainer that is out of data goes on applying the others' gradients, until all are."""
    replica, peers = turn.replica, turn.peers
    bindings = replica.role.bindings
    kept = [*turn.feeder.kept, *turn.id_ops.results]
    compute, update, push = _segments(turn.id_ops.rest, kept, peers)
    adds_losses = _has_part_of_sum(replica) and not compute.combines
    exchange = Exchange(replica.role.exchanges, replica.main.block(0), peers)
    markers = _Markers(replica, peers.rank)
    # Without a spare core, reading only slows the computing. Waiting for a push leaves time for it.
    is_crowded = bool(peers.memory) and peers.count >= len(os.sched_getaffinity(0))
    reads_late = is_crowded and bool(bindings.markers)
    shares_rows = any(keys for _, _, keys in replica.role.exchanges)
    batch = None
    while True:
        # Once all are here, the last step's pushes have been applied.
        sizes = peers.meet(turn.feeder.offer())
        if _DIVERGED in sizes:
            _share_blame(turn, batch is not None)
        if PAUSE in sizes or not any(sizes):
            markers.await_unwatched()
            return
        settler.settle_if_due()
        batch = turn.take()
        if batch and not reads_late:
            turn.feeder.read_ahead()
        share, earlier_loss = sizes[peers.rank] / sum(sizes), replica.loss_total
        if bindings.batch_share:
            replica.variables.fill(bindings.batch_share, share)
        if bindings.even_share:
            replica.variables.fill(bindings.even_share, 1 / np.count_nonzero(sizes))
        if bindings.pusher and bindings.pushers:
            replica.variables.fill(bindings.pusher, int(np.count_nonzero(sizes[: peers.rank])))
            replica.variables.fill(bindings.pushers, int(np.count_nonzero(sizes)))
        with update.step(replica.variables) as step:
            if batch:
                ids.feed(step, batch)
                compute.run(step)
                turn.require_sound()
            else:
                compute.attend()
            # Once this is done, every trainer has pulled its rows.
            exchange.combine(step, sizes)
            update.run(step)
            if batch:
                markers.prepare()
                push.run(step)
                turn.feeder.read_ahead()
                if fault := replica.fault():
                    # The rows that this trainer updates come from every trainer's batch.
                    if shares_rows and fault == divergence.GRADIENT:
                        peers.arrive(_DIVERGED)
                    turn.halt_at(fault)
                markers.await_change()
                turn.feeder.after_step(step)
        turn.shared_steps += 1
        turn.loss_part += (replica.loss_total - earlier_loss) * (1 if adds_losses else share)
        if batch:
            turn.progress.report_if_due()


def _share_blame(turn: Turn, has_had_batch: bool) -> NoReturn:
    if has_had_batch:
        turn.halt_at("")
    divergence.await_end()


def _segments(main: Any, kept: Sequence[str], peers: Peers) -> tuple[Computation, Runner, Runner]:
    """The compute, update and push parts of a step."""
    labels = [op.attr(_SEGMENT) for op in ops_of(main.block(0))]
    computed = labels.count("compute")
    updated = computed + labels.count("update")
    return (
        Computation(main, computed, kept, peers),
        runner_of(main, computed, updated, kept),
        runner_of(main, updated, updated + labels.count("push"), kept),
    )


def _has_part_of_sum(replica: Replica) -> bool:
    """A loss with a value for each sample is reported as their mean, though Paddle sums it."""
    loss = replica.role.loss
    if not loss or not replica.role.loss_sums:
        return False
    return -1 not in replica.main.block(0).find_var(loss.encode()).shape()


def _marker_keys(number: int, shards: int) -> NDArray[np.int64]:
    """One key in each shard, and different ones for each number."""
    keys = MARKERS[number * shards : (number + 1) * shards]
    if len(keys) < shards:
        raise ScullError(
            "too-many-shards",
            f"a sync job's trainers, pushes and shards multiply to more than {len(MARKERS):,}",
            "give the tables fewer shards in job.yaml",
        )
    return np.array(keys, np.int64)


class _Markers:
    """Tells when this trainer's pushes have been applied, far sooner than a flush would.

    Each push carries one more row for every shard. A shard serves no pull while it applies a
    push, so when all those rows have changed the push is done.
    """

    def __init__(self, replica: Replica, rank: int) -> None:
        self._replica = replica
        self._sign = 1.0
        tables = {table.id: table.on_servers for table in replica.role.sparse}
        self._pushes = replica.role.bindings.markers
        self._watched: list[tuple[SparseTable, NDArray[np.int64]]] = []
        for index, push in enumerate(self._pushes):
            table = tables[push.table]
            keys = _marker_keys(rank * len(self._pushes) + index, table.shards)
            replica.variables[push.ids] = keys.reshape(-1, 1)
            if table.rule and table.rule.rate:
                self._watched.append((table, keys))
        self._last = self._read()

    def prepare(self) -> None:
        # Alternating keeps the rows small, so that no step is lost to rounding.
        self._sign = -self._sign
        tables = {table.id: table.on_servers for table in self._replica.role.sparse}
        for push in self._pushes:
            table = tables[push.table]
            rows = np.full((table.shards, table.width), -self._sign, np.float32)
            self._replica.variables[push.rows] = rows

    def await_change(self) -> None:
        before = self._last

        def all_changed() -> bool:
            self._last = self._read()
            return bool((self._last != before).all())

        # A table that admits keys by chance may not have made the rows yet.
        if not wait_until(all_changed, _SECONDS_FOR_MARKERS):
            self._replica.client.flush()
            self._last = self._read()

    def await_unwatched(self) -> None:
        """At a rate of 0 no marker changes, but pushes still make rows and count shows."""
        if len(self._watched) < len(self._pushes):
            self._replica.client.flush()

    def _read(self) -> NDArray[np.float32]:
        client = self._replica.client
        columns = [client.rows(table, keys)[:, 0] for table, keys in self._watched]
        return np.concatenate([np.zeros(0, np.float32), *columns])
