"""One trainer process, from its start to its end."""

from __future__ import annotations

import time
from functools import partial

from scull.data.stream import DataOptions, Pass, Stream
from scull.lifecycle.epochs import Learner, train_epochs
from scull.lifecycle.events import Evaluated, LegReport
from scull.lifecycle.examining import Examiner, Mark
from scull.lifecycle.pacing import Leg, Pacer
from scull.process.supervisor import Reporter
from scull.runtime.peers import Peers
from scull.runtime.tables import Client, Cluster
from scull.training import compare, directed, native, saving, starting
from scull.training.ending import conclude, evaluate
from scull.training.feeding import Feeder
from scull.training.geo import Copies
from scull.training.keeping import Keeping
from scull.training.replica import Replica
from scull.training.request import Request
from scull.training.settling import Settler
from scull.training.stepping import step_through
from scull.training.sync import step_together
from scull.training.turn import Turn
from scull.weights.handover import Handover


def train(request: Request, cluster: Cluster, rank: int, reporter: Reporter) -> None:
    trainer = _Trainer(request, cluster, rank, reporter)
    if request.orders is None:
        trainer.run()
    else:
        trainer.obey(request.orders)


class _Trainer(Learner):
    def __init__(self, request: Request, cluster: Cluster, rank: int, reporter: Reporter) -> None:
        self._request = request
        self._job = job = request.job
        self._reporter = reporter
        self._leads = rank == 0
        self._client = Client(job, cluster, rank)
        self.peers = Peers(self._client, job.coordination, rank, cluster.memory)
        self._replicas = [
            Replica(i, role, self._client, request.start.seed) for i, role in enumerate(job.roles)
        ]
        self._settlers = [Settler(each, self.peers, request.scratch) for each in self._replicas]
        self._data = request.data
        self._streams = self._streams_of(request.data, deals=True)
        self.pacer = request.pacer()
        self._copies: Copies | None = None
        self._undelivered: Keeping | None = None
        self._unwatched_epochs = range(0)
        """Those after which nothing reads the servers."""

    def run(self) -> None:
        self.begin()
        plan = self._request.examination
        examiner = Examiner(plan, self, self._reporter if self._leads else None) if plan else None
        self.train(self._request.data, examiner=examiner)
        if examiner:
            examiner.finish()
        elif self._request.saving:
            self.save(None)
        elif self._request.held_out or self._request.prediction or self._request.compare:
            self.settle()
        if self._leads:
            for replica in self._replicas:
                replica.pull_weights()
            conclude(self._request, self._replicas, self._reporter)

    def obey(self, descriptor: int) -> None:
        self._orders = directed.Orders(descriptor, *(each.main for each in self._replicas))
        directed.obey(self._request, self, self._orders, self._take_steps)

    def begin(self) -> None:
        request, peers = self._request, self.peers
        for replica in self._replicas:
            starting.restore(replica, request.start, peers.rank)
        if self._leads:
            starting.fill_tables(request, self._replicas, self._reporter)
        peers.meet()
        for replica in self._replicas:
            replica.pull_weights()
            if not self._leads:
                replica.pull_copied_tables()
        if self._leads:
            request.start.require_unchanged()
            if request.compare:
                compare.record_start(request, self._replicas)
        peers.meet()
        if self._job.mode == "geo":
            self._copies = Copies(self._replicas[0], peers, self._job.steps_per_round)

    def train(
        self, data: DataOptions, deals: bool = True, examiner: Examiner | None = None
    ) -> list[LegReport]:
        self._data, self._streams = data, self._streams_of(data, deals)
        self.pacer.saving.restart()
        job = self._job
        if job.mode == "async" and len(job.roles) == 1 and not (examiner or self._evicts):
            self._unwatched_epochs = range(data.position.first_epoch + data.quota.epochs - 1)
        return train_epochs(self, self._streams, self._reporter, examiner)

    def _streams_of(self, data: DataOptions, deals: bool) -> list[Stream]:
        share = (self.peers.rank, self._job.trainers) if deals else (0, 1)
        return [Stream(data, each.role.feeds, *share, each.index) for each in self._replicas]

    def _take_steps(self, feeder: Feeder) -> None:
        self.take_leg(self._orders.program, Pass.empty(), feeder)

    def take_leg(self, program: int, batches: Pass, feeder: Feeder | None = None) -> LegReport:
        job, peers, data = self._job, self.peers, self._data
        replica = self._replicas[program]
        if job.mode != "geo" and not self._undelivered:
            replica.pull_weights()
            replica.receive()
        kept = self._undelivered or Keeping(replica, peers)
        replica.variables.fill(replica.role.bindings.loss_total, 0)
        turn = Turn(replica, Leg(batches, self.pacer), peers, self._reporter, feeder)
        steps_before, began = replica.steps, time.monotonic()
        fits = all(map(native.can_read, replica.role.feeds))
        fits = fits and data.batch_size <= native.LARGEST_BATCH
        is_native = job.native_loop and not feeder and fits
        if job.mode == "sync":
            take_steps = partial(step_together, turn, self._settlers[program])
        elif is_native:
            scratch = self._request.scratch
            take_steps = partial(native.train_natively, job, turn, kept, data.batch_size, scratch)
        else:
            take_steps = partial(step_through, job, turn, kept)
        if self._copies:
            self._copies.train(turn, take_steps)
        else:
            take_steps()
        if self._leads and job.mode in ("sync", "geo"):
            replica.put_trained_weights()
        may_wait = not (feeder or is_native) and batches.epoch in self._unwatched_epochs
        waits = may_wait and not any(peers.meet(batches.next_size()))
        self._undelivered = kept if waits else None
        if job.mode != "sync" and not waits:
            kept.deliver()
            self._client.flush()
        seconds = time.monotonic() - began

        if job.mode != "sync":
            # Threads may lose a count when they race, but the batches that were dealt are known.
            replica.variables.fill(replica.role.bindings.steps, steps_before + turn.steps)
            peers.post(steps=turn.steps)
            replica.earlier_steps += sum(peers.meet(turn.steps)) - turn.steps
        if job.mode in ("async", "half-async") and not waits:
            # A pull may have hidden what the last steps did to the weights.
            replica.pull_weights()
        turn.require_sound(thoroughly=True)
        return LegReport(
            epoch=batches.epoch,
            goes_on=any(peers.meet(batches.next_size())),
            program=replica.index,
            loop="native" if is_native else "python",
            steps=turn.steps,
            samples=turn.samples,
            seconds=seconds,
            loss_total=turn.loss_part if turn.shared_steps else replica.loss_total,
            shared_steps=turn.shared_steps,
            largest_lead=turn.largest_lead,
        )

    def settle(self) -> None:
        """The leg before has delivered all of it, but rows may have steps to make up for."""
        for settler in self._settlers:
            settler.settle()

    def save(
        self, epoch: int | None, request: Request | None = None, *, mark: Mark | None = None
    ) -> None:
        """Nobody trains meanwhile, so that the weights are exactly those of the position."""
        self.settle()
        request = (request or self._request).marked(mark)
        if not request.saving:
            return
        trainers = self._job.trainers
        handover = Handover(request.scratch)
        for replica, stream in zip(self._replicas, self._streams):
            handover.leave(replica.index, self.peers.rank, replica.state(), stream.cursor)
        self.peers.meet()
        if self._leads:
            self._client.courier.collect_from_trainers(handover.folder)
            shares = []
            for replica in self._replicas:
                names = [each.name for each in replica.role.state]
                states = [handover.state(replica.index, rank, names) for rank in range(trainers)]
                cursors = handover.cursors(replica.index, trainers)
                shares.append(saving.Share(replica, states, cursors))
            saving.save(request, shares, epoch, self._reporter)
        self.peers.meet()

    def score(self, data: DataOptions) -> Evaluated:
        return self._score(self._replicas[self._orders.program], data)

    def scores(self) -> list[Evaluated]:
        assert self._request.held_out
        return [self._score(each, self._request.held_out, self.pacer) for each in self._replicas]

    def _score(self, own: Replica, data: DataOptions, pacer: Pacer | None = None) -> Evaluated:
        """On a copy, since training goes on."""
        copy = Replica(own.index, own.role, self._client)
        copy.earlier_steps = own.earlier_steps + own.steps
        for each in own.role.held:
            if own.variables.is_set(each.name):
                copy.variables[each.name] = own.variables[each.name]
        copy.pull_weights()
        return evaluate(copy, data, pacer)

    def meet(self, value: int) -> list[int]:
        return self.peers.meet(value)

    @property
    def _evicts(self) -> bool:
        return any(table.evicts for table in self._job.sparse)

    def end_epoch(self) -> None:
        if self._evicts:
            if self._leads:
                self._client.evict(self._job.sparse, self._request.scratch)
            self.peers.meet()
