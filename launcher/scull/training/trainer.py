"""One trainer process, from its start to its end."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator

from scull.data.multislot import Parser
from scull.data.sources import Line
from scull.data.stream import Stream
from scull.process.supervisor import Reporter
from scull.request import Request, feeds_of
from scull.runtime.peers import Peers
from scull.runtime.tables import Client, Cluster
from scull.training import compare, native, saving, starting
from scull.training.evaluation import evaluate
from scull.training.geo import Communicator
from scull.training.replica import Replica
from scull.training.stepping import step_through
from scull.training.sync import step_together
from scull.training.turn import Turn


def train(request: Request, cluster: Cluster, rank: int, reporter: Reporter) -> None:
    _Trainer(request, cluster, rank, reporter).run()


class _Trainer:
    def __init__(self, request: Request, cluster: Cluster, rank: int, reporter: Reporter) -> None:
        self._request = request
        self._job = job = request.job
        self._cluster = cluster
        self._reporter = reporter
        self._leads = rank == 0
        self._client = Client(job, cluster, rank)
        self._peers = Peers(self._client, job.coordination, rank)
        self._replicas = [Replica(i, role, self._client) for i, role in enumerate(job.roles)]

    def run(self) -> None:
        job, request, peers = self._job, self._request, self._peers
        for replica in self._replicas:
            starting.restore(replica, request.start)
        if self._leads:
            starting.fill_tables(request, self._replicas, self._reporter)
        peers.meet()
        for replica in self._replicas:
            replica.pull_weights()
        if self._leads and request.compare:
            compare.record_start(request, self._replicas)
        peers.meet()

        geo = None
        if job.mode == "geo":
            geo = Communicator(job, self._cluster, self._replicas[0], peers)
        streams = [Stream(request.data, feeds_of(r), peers.rank, job.trainers) for r in job.roles]
        for epoch, passes in enumerate(zip(*(stream.epochs() for stream in streams))):
            for replica, stream, batches in zip(self._replicas, streams, passes):
                self._take_turn(epoch, replica, stream.parser, batches)
            self._evict()
        if geo:
            geo.finish()
        if self._leads:
            self._conclude()

    def _take_turn(
        self, epoch: int, replica: Replica, parser: Parser, batches: Iterator[list[Line]]
    ) -> None:
        job, peers = self._job, self._peers
        if job.mode != "geo":
            replica.pull_weights()
            replica.receive()
        replica.variables.fill(replica.role.bindings.loss_total, 0)
        turn = Turn(replica, parser, batches, peers, self._reporter)
        steps_before, began = replica.steps, time.monotonic()
        is_native = job.native_loop and all(map(native.can_read, parser.feeds))
        if job.mode == "sync":
            step_together(turn)
            if self._leads:
                replica.put_trained_weights()
        elif is_native:
            native.train_natively(job, turn, self._request.data.batch_size, self._request.scratch)
        else:
            step_through(job, turn)
        seconds = time.monotonic() - began

        if job.mode == "sync":
            peers.meet()
        else:
            self._client.flush()
            # Threads may lose a count when they race, but the batches that were dealt are known.
            replica.variables.fill(replica.role.bindings.steps, steps_before + turn.steps)
            peers.post(steps=turn.steps)
            replica.earlier_steps += sum(peers.meet(turn.steps)) - turn.steps
        self._reporter.send(
            kind="pass",
            epoch=epoch,
            role=replica.index,
            loop="native" if is_native else "python",
            steps=turn.steps,
            samples=turn.samples,
            seconds=seconds,
            loss_total=replica.loss_total,
            largest_lead=turn.largest_lead,
        )

    def _evict(self) -> None:
        tables = [table for table in self._job.sparse if table.evicts]
        if not tables:
            return
        if self._leads:
            scratch = self._request.scratch / "eviction"
            for table in tables:
                self._client.evict(table, scratch)
            shutil.rmtree(scratch)
        self._peers.meet()

    def _conclude(self) -> None:
        """What is saved, scored and compared is the model on the servers."""
        request = self._request
        for replica in self._replicas:
            replica.pull_weights()
            for table in replica.role.sparse:
                if table.is_geo:
                    replica.variables[table.name] = self._client.whole(table)
        if request.save:
            saving.save(request, self._replicas, request.save)
            self._reporter.send(kind="saved", folder=str(request.save))
        if request.held_out:
            for replica in self._replicas:
                self._reporter.send(kind="eval", **evaluate(replica, request.held_out))
        if request.compare:
            compare.record_end(request, self._replicas)
