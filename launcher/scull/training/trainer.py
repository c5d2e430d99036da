"""One trainer process, from its start to its end."""

from __future__ import annotations

import time

from scull.data.multislot import Parser
from scull.data.stream import Pass, Stream
from scull.pacing import Leg
from scull.process.supervisor import Reporter
from scull.request import Request, feeds_of
from scull.runtime.peers import Peers
from scull.runtime.tables import Client, Cluster
from scull.serving.predictor import predict_from
from scull.training import compare, native, saving, starting
from scull.training.evaluation import evaluate
from scull.training.geo import Communicator
from scull.training.replica import Replica
from scull.training.stepping import step_through
from scull.training.sync import step_together
from scull.training.turn import Turn
from scull.weights.handover import Handover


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
        self._streams = [
            Stream(request.data, feeds_of(role), rank, job.trainers, index)
            for index, role in enumerate(job.roles)
        ]
        self._pacer = request.pacer()
        self._geo: Communicator | None = None

    def run(self) -> None:
        job, request, peers = self._job, self._request, self._peers
        for replica in self._replicas:
            starting.restore(replica, request.start, peers.rank)
        if self._leads:
            starting.fill_tables(request, self._replicas, self._reporter)
        peers.meet()
        for replica in self._replicas:
            replica.pull_weights()
        if self._leads:
            request.start.require_unchanged()
            if request.compare:
                compare.record_start(request, self._replicas)
        peers.meet()

        if job.mode == "geo":
            self._geo = Communicator(job, self._cluster, self._replicas[0], peers)
        self._pacer.restart()
        for passes in zip(*(stream.epochs() for stream in self._streams)):
            for replica, stream, batches in zip(self._replicas, self._streams, passes):
                while self._take_turn(replica, stream.parser, batches):
                    if self._geo:
                        self._geo.settle()
                    self._save(batches.epoch)
            self._evict()
        if self._geo:
            self._geo.finish()
        if request.saving:
            self._save(None)
        if self._leads:
            self._conclude()

    def _take_turn(self, replica: Replica, parser: Parser, batches: Pass) -> bool:
        """True if the pass is not over, because a checkpoint is due."""
        job, peers = self._job, self._peers
        if job.mode != "geo":
            replica.pull_weights()
            replica.receive()
        replica.variables.fill(replica.role.bindings.loss_total, 0)
        turn = Turn(replica, parser, Leg(batches, self._pacer), peers, self._reporter)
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

        if job.mode != "sync":
            self._client.flush()
            # Threads may lose a count when they race, but the batches that were dealt are known.
            replica.variables.fill(replica.role.bindings.steps, steps_before + turn.steps)
            peers.post(steps=turn.steps)
            replica.earlier_steps += sum(peers.meet(turn.steps)) - turn.steps
        goes_on = any(peers.meet(len(batches.peek())))
        self._reporter.send(
            kind="pass",
            epoch=batches.epoch,
            goes_on=goes_on,
            role=replica.index,
            loop="native" if is_native else "python",
            steps=turn.steps,
            samples=turn.samples,
            seconds=seconds,
            loss_total=replica.loss_total,
            largest_lead=turn.largest_lead,
        )
        return goes_on

    def _save(self, epoch: int | None) -> None:
        """Nobody trains meanwhile, so that the weights are exactly those of the position."""
        request, trainers = self._request, self._job.trainers
        handover = Handover(request.scratch)
        for replica, stream in zip(self._replicas, self._streams):
            handover.leave(replica.index, self._peers.rank, replica.state(), stream.cursor)
        self._peers.meet()
        self._pacer.meet_request()
        if self._leads:
            self._client.courier.collect_from_trainers(handover.folder)
            shares = []
            for replica in self._replicas:
                names = [each.name for each in replica.role.state]
                states = [handover.state(replica.index, rank, names) for rank in range(trainers)]
                cursors = handover.cursors(replica.index, trainers)
                shares.append(saving.Share(replica, states, cursors))
            saving.save(request, shares, epoch, self._reporter)
        self._peers.meet()
        self._pacer.restart()

    def _evict(self) -> None:
        if any(table.evicts for table in self._job.sparse):
            if self._leads:
                self._client.evict(self._job.sparse, self._request.scratch)
            self._peers.meet()

    def _conclude(self) -> None:
        """What is scored and compared is the model on the servers."""
        request = self._request
        for replica in self._replicas:
            replica.pull_weights()
            for table in replica.role.sparse:
                if table.is_geo:
                    replica.variables[table.name] = self._client.whole(table)
        if request.held_out:
            for replica in self._replicas:
                self._reporter.send(kind="eval", **evaluate(replica, request.held_out))
        if task := request.prediction:
            predict_from(task, self._replicas[task.inference.program].variables, self._reporter)
        if request.compare:
            compare.record_end(request, self._replicas)
