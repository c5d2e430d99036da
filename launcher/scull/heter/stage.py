"""One process of one stage, from its start to its end.

The first process of the first stage leads. It also holds the model as a whole, from which the
tables are filled, and into which the result is gathered.
"""

from __future__ import annotations

import shutil
import struct
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from scull.data.multislot import Parser
from scull.data.sources import Line
from scull.data.stream import Stream
from scull.heter import devices
from scull.heter.layout import Layout, Seat
from scull.heter.section import Section
from scull.process.supervisor import Reporter
from scull.request import Request, feeds_of
from scull.runtime.engine import Variables, core
from scull.runtime.peers import Peers
from scull.runtime.tables import Client, Cluster
from scull.training import compare, saving, starting
from scull.training.evaluation import evaluate
from scull.training.replica import Replica
from scull.training.turn import Turn
from scull.weights import tensors

_SECONDS_BETWEEN_PULLS = 0.005


def run_stage(
    request: Request, cluster: Cluster, layout: Layout, seat: Seat, reporter: Reporter
) -> None:
    _Process(request, cluster, layout, seat, reporter).run()


class _Process:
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
        self._peers = Peers(self._client, job.coordination, seat.rank)
        self._own = Replica(0, self._stage.role, self._client)
        self._device = devices.find(core, self._stage.runs_on, seat.replica)
        self._place = devices.place_of(core, self._device)
        self._landing = Variables()
        self._tasks: list[Future[Any]] = []
        self._counted = 0
        """The steps that this process took in earlier passes."""

    def run(self) -> None:
        request, seat = self._request, self._seat
        whole = Replica(0, self._job.roles[0], self._client) if seat.rank == 0 else None
        if whole:
            starting.restore(whole, request.start)
            starting.fill_tables(request, [whole], self._reporter)
            if request.compare:
                compare.record_start(request, [whole])
        self._peers.meet()
        self._prepare()

        section = Section(request, self._layout, seat, self._place)
        rank = seat.replica if seat.stage == 0 else 0
        stream = Stream(request.data, feeds_of(self._own.role), rank, self._job.trainers)
        if seat.stage > 0:
            self._tasks = [section.serve(self._turn(stream.parser, iter(())))]
        for epoch, batches in enumerate(stream.epochs()):
            self._own.variables.fill(self._own.role.bindings.loss_total, 0)
            self._pull(every_table=True)
            turn = self._turn(stream.parser, batches)
            self._peers.meet()
            self._take_turn(epoch, section, turn)
            self._evict()

        if seat.replica == 0:
            self._hand_over_state()
        self._peers.meet()
        if whole:
            self._conclude(whole)

    def _prepare(self) -> None:
        own, wanted = self._own, self._stage.runs_on
        if self._device.kind == "cpu" and wanted != "cpu" and self._seat.replica == 0:
            self._reporter.send(
                kind="status",
                text=f"notice[no-device]: stage {self._seat.stage} is for {wanted},"
                " which Paddle does not have here, so it runs on the CPU",
            )
        starting.restore(own, self._request.start)
        # The worker gives each microbatch its own copy of a variable only if the root has none.
        declared = own.main.block(0).all_vars()
        own.variables.scope.erase([each.name() for each in declared if not each.persistable()])

    def _turn(self, parser: Parser, batches: Iterator[list[Line]]) -> Turn:
        return Turn(self._own, parser, batches, self._peers, self._reporter)

    def _take_turn(self, epoch: int, section: Section, turn: Turn) -> None:
        own, peers, began = self._own, self._peers, time.monotonic()
        if self._seat.stage == 0:
            self._tasks = section.feed(turn)
            self._tend(turn, lambda: all(task.done() for task in self._tasks))
        else:
            # A stage answers a batch only after its update, so it is idle when the first is done.
            feeders = self._layout.of_stage(0)
            self._tend(
                turn,
                lambda: all(peers.read(s.rank).meetings > peers.note.meetings for s in feeders),
            )
        seconds = time.monotonic() - began
        dealt = sum(peers.meet(turn.steps))
        self._client.flush()
        own.earlier_steps += dealt - (own.steps - self._counted)
        self._counted = own.steps
        losses = peers.meet(_as_bits(own.loss_total))
        if self._seat.stage == 0:
            self._reporter.send(
                kind="pass",
                epoch=epoch,
                role=0,
                loop="pipeline",
                steps=turn.steps,
                samples=turn.samples,
                seconds=seconds,
                loss_total=sum(map(_from_bits, losses)) if self._seat.rank == 0 else 0,
            )

    def _tend(self, turn: Turn, is_done: Callable[[], bool]) -> None:
        """Nothing in Paddle's pipeline pulls dense weights, or knows of other replicas' steps."""
        own, peers = self._own, self._peers
        siblings = [seat for seat in self._layout.of_stage(self._seat.stage) if seat != self._seat]
        while True:
            finished = is_done()
            for task in self._tasks:
                if task.done():
                    task.result()
            if finished:
                return
            self._pull(every_table=False)
            if own.follows_schedule and siblings:
                peers.post(steps=own.steps - self._counted)
                own.set_other_steps(sum(peers.read(seat.rank).steps for seat in siblings))
            if self._stage.computes_loss:
                turn.report_progress()
            time.sleep(_SECONDS_BETWEEN_PULLS)

    def _pull(self, every_table: bool) -> None:
        """A table that only this thread changes is left alone: a pull could only undo steps."""
        is_alone = self._stage.replicas == 1 and self._job.trainers * self._job.threads == 1
        variables = self._own.variables
        for receipt in self._own.role.receipts:
            table = receipt.table
            changes_elsewhere = table.id in self._job.changing_tables and not (
                is_alone and receipt.trained and table.rule == "sum"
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

    def _evict(self) -> None:
        """The others wait at the next meeting."""
        tables = [table for table in self._job.sparse if table.evicts]
        if tables and self._seat.rank == 0:
            scratch = self._request.scratch / "eviction"
            for table in tables:
                self._client.evict(table, scratch)
            shutil.rmtree(scratch)

    def _state_file(self, stage: int, name: str) -> Path:
        folder = self._request.scratch / f"stage-{stage}"
        folder.mkdir(exist_ok=True)
        return folder / tensors.file_name(name)

    def _hand_over_state(self) -> None:
        """No table holds such things as an optimizer's moments, or running means."""
        variables = self._own.variables
        for each in self._own.role.state:
            if each.changes and variables.is_set(each.name):
                tensors.write(self._state_file(self._seat.stage, each.name), variables[each.name])

    def _conclude(self, whole: Replica) -> None:
        request = self._request
        whole.pull_weights()
        whole.earlier_steps = self._own.earlier_steps + self._own.steps
        for index, stage in enumerate(self._job.stages):
            for each in stage.role.state:
                if (path := self._state_file(index, each.name)).exists():
                    whole.variables[each.name] = tensors.read(path)
        if request.save:
            saving.save(request, [whole], request.save)
            self._reporter.send(kind="saved", folder=str(request.save))
        if request.held_out:
            self._reporter.send(kind="eval", **evaluate(whole, request.held_out))
        if request.compare:
            compare.record_end(request, [whole])


def _as_bits(value: float) -> int:
    """A meeting carries one whole number from each process."""
    return int.from_bytes(struct.pack("<f", min(max(value, -3e38), 3e38)), "little")


def _from_bits(bits: int) -> float:
    return float(struct.unpack("<f", bits.to_bytes(4, "little"))[0])
