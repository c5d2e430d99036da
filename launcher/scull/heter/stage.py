"""One process of one stage, from its start to its end.

The first process of the first stage leads. It also holds the model as a whole, from which the
tables are filled, and into which the result is gathered.
"""

from __future__ import annotations

import struct
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from scull.data.stream import DataOptions, Pass, Stream
from scull.heter import devices
from scull.heter.layout import Layout, Seat
from scull.heter.section import Section
from scull.lifecycle.divergence import halt
from scull.lifecycle.epochs import Learner, train_epochs
from scull.lifecycle.events import Evaluated, LegReport, Status
from scull.lifecycle.examining import Examiner, Mark
from scull.lifecycle.pacing import Leg
from scull.process.supervisor import Reporter
from scull.process.waiting import await_listener
from scull.runtime.engine import Variables, core
from scull.runtime.peers import Peers
from scull.runtime.tables import Client, Cluster
from scull.training import compare, directed, probes, saving, starting
from scull.training.ending import conclude, evaluate
from scull.training.replica import Replica
from scull.training.request import Request
from scull.training.turn import Turn
from scull.weights.handover import Handover

_SECONDS_BETWEEN_PULLS = 0.005
_SECONDS_BETWEEN_LOOKS = 0.1


def run_stage(
    request: Request, cluster: Cluster, layout: Layout, seat: Seat, reporter: Reporter
) -> None:
    process = _Process(request, cluster, layout, seat, reporter)
    if request.orders is None:
        process.run()
    else:
        process.obey(request.orders)


class _Process(Learner):
    def __init__(
        self, request: Request, cluster: Cluster, layout: Layout, seat: Seat, reporter: Reporter
    ) -> None:
        self._request = request
        self._job = job = request.job
        self._layout = layout
        self._seat = seat
        self._reporter = reporter
        self._stage = job.stages[seat.stage]
        self._client = Client(job, cluster, seat.rank)
        self.peers = Peers(self._client, job.coordination, seat.rank)
        seed = request.start.seed
        self._own = Replica(0, self._stage.role, self._client, seed)
        self._whole = Replica(0, job.roles[0], self._client, seed) if seat.rank == 0 else None
        self._data = request.data
        self._stream = self._stream_of(request.data, deals=True)
        self._device = devices.find(core, self._stage.runs_on, seat.replica)
        self._place = devices.place_of(core, self._device)
        self._landing = Variables()
        self._tasks: list[Future[Any]] = []
        self.pacer = request.pacer()
        self._fault = ""
        """What this process has found not to be finite."""
        self._counted = 0
        """The steps that this process took in earlier passes."""

    def run(self) -> None:
        self.begin()
        plan = self._request.examination
        examiner = Examiner(plan, self, self._reporter if self._whole else None) if plan else None
        self.train(self._request.data, examiner=examiner)
        if examiner:
            examiner.finish()
        else:
            self.save(None)
        if self._whole:
            conclude(self._request, [self._whole], self._reporter)

    def obey(self, descriptor: int) -> None:
        orders = directed.Orders(descriptor, self._own.main) if self._seat.stage == 0 else None
        directed.obey(self._request, self, orders)

    def begin(self) -> None:
        request, seat, whole = self._request, self._seat, self._whole
        if whole:
            starting.restore(whole, request.start)
            starting.fill_tables(request, [whole], self._reporter)
            if request.compare:
                compare.record_start(request, [whole])
        self.peers.meet()
        self._prepare()
        request.start.require_unchanged()

        self._section = Section(request, self._layout, seat, self._place)
        if seat.stage > 0:
            self._tasks = [self._section.serve(self._turn(Pass.empty()))]
        self.peers.meet()
        for neighbour in self._layout.of_stage(seat.stage + 1):
            await_listener(neighbour.name, neighbour.address)

    def train(
        self, data: DataOptions, deals: bool = True, examiner: Examiner | None = None
    ) -> list[LegReport]:
        self._data, self._stream = data, self._stream_of(data, deals)
        self.pacer.saving.restart()
        reporter = self._reporter if self._seat.stage == 0 else None
        return train_epochs(self, [self._stream], reporter, examiner)

    def settle(self) -> None:
        self.save(None, replace(self._request, saving=None))

    def score(self, data: DataOptions) -> Evaluated:
        assert self._whole
        return evaluate(self._whole, data)

    def scores(self) -> list[Evaluated]:
        assert self._whole and self._request.held_out
        return [evaluate(self._whole, self._request.held_out, self.pacer)]

    def _stream_of(self, data: DataOptions, deals: bool) -> Stream:
        is_dealt = deals and self._seat.stage == 0
        share = (self._seat.replica, self._job.trainers) if is_dealt else (0, 1)
        return Stream(data, self._own.role.feeds, *share)

    def _prepare(self) -> None:
        own, wanted = self._own, self._stage.runs_on
        if self._device.kind == "cpu" and wanted != "cpu" and self._seat.replica == 0:
            self._reporter.send(
                Status(
                    f"notice[no-device]: stage {self._seat.stage} is for {wanted},"
                    " which Paddle does not have here, so it runs on the CPU"
                )
            )
        starting.restore(own, self._request.start, self._seat.replica)
        # The worker gives each microbatch its own copy of a variable only if the root has none.
        declared = own.main.block(0).all_vars()
        own.variables.scope.erase([each.name() for each in declared if not each.persistable()])

    def _turn(self, batches: Pass) -> Turn:
        return Turn(self._own, Leg(batches, self.pacer), self.peers, self._reporter)

    def take_leg(self, program: int, batches: Pass) -> LegReport:
        own, peers = self._own, self.peers
        own.variables.fill(own.role.bindings.loss_total, 0)
        self._pull(every_table=True)
        turn = self._turn(batches)
        peers.meet()
        began = time.monotonic()
        if self._seat.stage == 0:
            self._tasks = self._section.feed(turn, self._data.batch_size)
            self._tend(turn, lambda: all(task.done() for task in self._tasks))
        else:
            # A stage answers a batch only after its update, so it is idle when the first is done.
            feeders = self._layout.of_stage(0)
            self._tend(
                turn,
                lambda: all(peers.read(s.rank).meetings > peers.note.meetings for s in feeders),
            )
        seconds = time.monotonic() - began
        self._post_fault(thoroughly=True)
        dealt = sum(peers.meet(turn.steps))
        self._require_sound(turn)
        self._client.flush()
        own.earlier_steps += dealt - (own.steps - self._counted)
        self._counted = own.steps
        losses = peers.meet(_as_bits(own.loss_total))
        if self._whole:
            # No step has seen what the last ones did to the weights.
            self._whole.pull_weights()
            if fault := self._whole.fault(thoroughly=True):
                assert turn.recent
                last = turn.recent.place(turn.steps - self._section.in_flight, turn.steps)
                halt(self._reporter, fault, last)
        return LegReport(
            epoch=batches.epoch,
            goes_on=any(peers.meet(batches.next_size() if self._seat.stage == 0 else 0)),
            program=program,
            loop="pipeline",
            steps=turn.steps,
            samples=turn.samples,
            seconds=seconds,
            loss_total=sum(map(_from_bits, losses)) if self._seat.rank == 0 else 0,
        )

    def _tend(self, turn: Turn, is_done: Callable[[], bool]) -> None:
        """Nothing in Paddle's pipeline pulls dense weights, or knows of other replicas' steps."""
        own, peers = self._own, self.peers
        siblings = [seat for seat in self._layout.of_stage(self._seat.stage) if seat != self._seat]
        next_look = 0.0
        while True:
            finished = is_done()
            for task in self._tasks:
                if task.done():
                    task.result()
            if finished:
                return
            self._post_fault()
            if time.monotonic() > next_look:
                self._require_sound(turn)
                next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
            self._pull(every_table=False)
            if own.follows_schedule and siblings:
                peers.post(steps=own.steps - self._counted)
                own.set_other_steps(sum(peers.read(seat.rank).steps for seat in siblings))
            if self._stage.computes_loss:
                turn.progress.report_if_due()
            time.sleep(_SECONDS_BETWEEN_PULLS)

    def _post_fault(self, *, thoroughly: bool = False) -> None:
        """Any stage may find that training has diverged, but only the first knows the data."""
        if not self.peers.note.diverged and (fault := self._own.fault(thoroughly=thoroughly)):
            self._fault = fault
            step = probes.mark_of(fault, self._own.variables) - self._counted
            self.peers.post(diverged=max(1, step))

    def _require_sound(self, turn: Turn) -> None:
        """Which batch a later stage had at that step is known only roughly."""
        if not turn.recent:
            if self._fault:
                halt(self._reporter, self._fault, "")
            return
        for seat in self._layout.seats:
            if step := self.peers.read(seat.rank).diverged:
                replicas = self._job.stages[seat.stage].replicas
                own_step = min(step * replicas // self._job.trainers, turn.steps)
                reach = self._section.in_flight * replicas * self._job.trainers
                place = turn.recent.place(own_step - reach, own_step + reach)
                halt(self._reporter, self._fault, place)

    def _pull(self, every_table: bool) -> None:
        """A table that only this thread changes is left alone: a pull could only undo steps."""
        is_alone = self._stage.replicas == 1 and self._job.trainers * self._job.threads == 1
        variables = self._own.variables
        for receipt in self._own.role.receipts:
            table = receipt.table
            changes_elsewhere = table.id in self._job.changing_tables and not (
                is_alone and receipt.trained and not table.is_summary
            )
            if not (every_table or changes_elsewhere):
                continue
            if self._device.kind == "cpu":
                self._client.pull(table.id, variables, receipt.into)
                continue
            # A pull can write only to the host's memory.
            for name in receipt.into:
                if not self._landing.is_set(name):
                    self._landing[name] = variables[name]
            self._client.pull(table.id, self._landing, receipt.into)
            for name in receipt.into:
                variables.scope.find_var(name).get_tensor().set(self._landing[name], self._place)

    def meet(self, value: int) -> list[int]:
        return self.peers.meet(value)

    def end_epoch(self) -> None:
        """Evicts rows. The others wait at the next meeting."""
        if self._seat.rank == 0:
            self._client.evict(self._job.sparse, self._request.scratch)

    def save(
        self, epoch: int | None, request: Request | None = None, *, mark: Mark | None = None
    ) -> None:
        """Brings the whole model up to date, and saves it if asked. None is the run's end.

        No table holds such things as an optimizer's moments, or running means.
        """
        request = (request or self._request).marked(mark)
        whole, stream, stages = self._whole, self._stream, self._job.stages
        handover = Handover(request.scratch)
        handover.leave(self._seat.stage, self._seat.replica, self._own.state(), stream.cursor)
        self.peers.meet()
        if whole:
            self._client.courier.collect_from_trainers(handover.folder)
            states: list[dict[str, Any]] = [{} for _ in range(max(s.replicas for s in stages))]
            for seat in self._layout.seats:
                names = [each.name for each in stages[seat.stage].role.state]
                states[seat.replica].update(handover.state(seat.stage, seat.replica, names))
            for name, value in states[0].items():
                whole.variables[name] = value
            whole.pull_weights()
            whole.earlier_steps = self._own.earlier_steps + self._own.steps
            if request.saving:
                cursors = handover.cursors(0, self._job.trainers)
                share = saving.Share(whole, [whole.state(), *states[1:]], cursors)
                saving.save(request, [share], epoch, self._reporter)
        self.peers.meet()


def _as_bits(value: float) -> int:
    """A meeting carries one whole number from each process."""
    return int.from_bytes(struct.pack("<f", min(max(value, -3e38), 3e38)), "little")


def _from_bits(bits: int) -> float:
    return float(struct.unpack("<f", bits.to_bytes(4, "little"))[0])
