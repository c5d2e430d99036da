"""One trainer process, from its start to its end."""

from __future__ import annotations

import itertools
import time
from dataclasses import asdict, dataclass

import numpy as np

from scull.classic import ending
from scull.classic.communicator import Communicator
from scull.classic.engine import Engine
from scull.classic.order import Order
from scull.classic.probes import probe_rows
from scull.data.places import place_of
from scull.data.reading import Samples
from scull.data.stream import Pass, Stream
from scull.lifecycle import divergence
from scull.lifecycle.epochs import Learner, train_epochs
from scull.lifecycle.events import Dumped, Evaluated, LegReport, Progress
from scull.lifecycle.examining import Examiner, Mark
from scull.lifecycle.pacing import PAUSE, Leg, Pacer
from scull.lifecycle.rounds import Shares
from scull.process.board import Board
from scull.process.progress import Advanced
from scull.process.roles import Reporter
from scull.process.waiting import await_listener, wait_until
from scull.weights.growth import with_new_rows
from scull.weights.handover import Handover


@dataclass
class _Tally:
    """What one trainer has done in a leg of an epoch."""

    steps: int = 0
    samples: int = 0
    loss_total: float = 0
    largest_lead: int = 0


class Trainer(Learner):
    def __init__(self, order: Order, engine: Engine, rank: int, reporter: Reporter) -> None:
        self._order = order
        self._job = job = order.job
        self._engine = engine
        self._reporter = reporter
        self._rank = rank
        self._folder = f"trainer-{rank}"
        self._own = [each.name for each in job.trainer_state]
        self.pacer = Pacer(order.period, order.scratch)
        self._board = Board(order.board, rank)
        self._stream = Stream(order.data, job.feeds, rank, job.trainers)
        self._communicator: Communicator | None = None
        main = engine.read(f"{self._folder}/main.pb")
        self._main = engine.prepare(main, [job.loss, *probe_rows(main)])
        self._last: Samples | None = None

    def run(self) -> None:
        order, engine, leads = self._order, self._engine, self._rank == 0
        for index, address in enumerate(order.addresses):
            host, _, port = address.rpartition(":")
            await_listener(f"server-{index}", (host, int(port)))
        self._reporter.send(Advanced("loading"))
        engine.run(engine.read(f"{self._folder}/startup.pb"))
        engine.load(f"{self._folder}/load.pb")
        own = Handover(order.loading).state(0, self._rank, self._own)
        for each in (each for each in self._job.trainer_state if each.name in own):
            engine[each.name] = with_new_rows(np.array(own[each.name]), each, engine)
        stored = [each.held for each in self._job.stored]
        held = [e.name for e in stored if e.parameter and e.changes and engine.is_set(e.name)]
        self._weights = divergence.WeightWatch(held, engine.__getitem__)
        if leads and order.prediction:
            ending.require_fetches(order.prediction, engine)
        if leads and order.saves_first:
            self._dump("first")
        self._board.meet()
        self.pacer.saving.restart()
        plan = order.examination
        examiner = Examiner(plan, self, self._reporter if leads else None) if plan else None
        train_epochs(self, [self._stream], self._reporter, examiner)
        if self._communicator:
            self._communicator.stop()
        if leads:
            # A step does not wait for the weights that its own gradient makes.
            engine.run(engine.read("trainer-0/refresh.pb"))
            self._halt_at(self._weights.fault(now=True))
        if examiner:
            examiner.finish()
        else:
            self.save(None)
        if leads:
            ending.conclude(order, engine, order.steps(self._board.steps()), self._reporter)

    def settle(self) -> None:
        """Every leg ends with all of it delivered."""

    def scores(self) -> list[Evaluated]:
        steps = self._order.steps(self._board.steps())
        return [ending.evaluate(self._order, self._engine, steps, self.pacer)]

    def take_leg(self, program: int, batches: Pass) -> LegReport:
        # Only now, since one that is stopped as soon as it is started may hang.
        if self._job.communicator and not self._communicator:
            self._communicator = Communicator(self._job, self._engine, self._rank)
        tally, began = _Tally(), time.monotonic()
        before = self._board.steps()[self._rank]
        self._progress = Progress(self._reporter, lambda: (before + tally.steps, tally.loss_total))
        loops = {"sync": self._step_together, "geo": self._step_apart}
        loops.get(self._job.mode, self._step_freely)(Leg(batches, self.pacer), tally)
        seconds = time.monotonic() - began
        self._halt_at(self._weights.fault(now=True))
        goes_on = any(self._board.meet(batches.next_size()))
        return LegReport(batches.epoch, program, "python", goes_on, seconds=seconds, **vars(tally))

    def meet(self, value: int) -> list[int]:
        return self._board.meet(value)

    def end_epoch(self) -> None:
        """Classic servers evict nothing."""

    def _step_together(self, leg: Leg, tally: _Tally) -> None:
        """A trainer that is out of data goes on meeting the barriers, until all are."""
        engine, share = self._engine, self._job.bindings.batch_share
        idle = None
        while True:
            sizes = self._board.meet(leg.offer())
            if PAUSE in sizes or not any(sizes):
                return
            samples, total = leg.take(), sum(sizes)
            if share:
                engine[share] = np.array([sizes[self._rank] / total], np.float32)
            if samples:
                self._step(samples, tally)
            else:
                idle = idle or engine.prepare(engine.read(f"{self._folder}/idle.pb"))
                idle()
                self._board.count_step()

    def _step_freely(self, leg: Leg, tally: _Tally) -> None:
        board = self._board
        since = board.meet(board.steps()[self._rank])
        for samples in leg:
            if self._job.mode == "half-async":
                wait_until(lambda: board.lead(since) <= self._job.max_lead)
                tally.largest_lead = max(tally.largest_lead, board.lead(since))
            self._step(samples, tally)
        if self._communicator:
            self._communicator.flush()

    def _step_apart(self, leg: Leg, tally: _Tally) -> None:
        """Rounds of steps on the trainer's own copy."""
        engine, share = self._engine, self._job.bindings.batch_share
        exchange = engine.prepare(engine.read(f"{self._folder}/exchange.pb"))
        shares = Shares(self._job, engine.read(f"{self._folder}/main.pb"))
        while True:
            sizes = self._board.meet(leg.offer())
            if PAUSE in sizes or not any(sizes):
                return
            if share:
                engine[share] = np.array([shares.of_round(sizes)], np.float32)
            for samples in itertools.islice(leg, self._job.k_steps):
                self._step(samples, tally)
            exchange()

    def _step(self, samples: Samples, tally: _Tally) -> None:
        loss, *are_rows_finite = self._main(samples.batch())
        self._last = samples
        if not np.isfinite(loss).all():
            self._halt_at(divergence.LOSS)
        self._halt_at(self._weights.fault() if all(are_rows_finite) else divergence.GRADIENT)
        self._board.count_step()
        tally.steps += 1
        tally.samples += len(samples)
        tally.loss_total += float(loss.mean())
        self._progress.report_if_due()

    def _halt_at(self, fault: str | None) -> None:
        if fault:
            divergence.halt(
                self._reporter, fault, place_of(self._last.places()) if self._last else ""
            )

    def save(self, epoch: int | None, *, mark: Mark | None = None) -> None:
        """Nobody trains meanwhile, so that the weights are exactly those of the position."""
        saves = self._order.saves_last
        state = {each: self._engine[each] for each in self._own} if saves else {}
        Handover(self._order.scratch).leave(0, self._rank, state, self._stream.cursor)
        self._board.meet()
        if saves and self._rank == 0:
            self._dump("last" if epoch is None else "midway", epoch, mark)
        self._board.meet()

    def _dump(self, occasion: str, epoch: int | None = None, mark: Mark | None = None) -> None:
        """Returns when the supervisor has taken the files."""
        saving = self._order.saving
        saving.mkdir()
        self._reporter.send(Advanced("saving"))
        self._engine.run(self._engine.read("trainer-0/save.pb"))
        self._reporter.send(Dumped(occasion, epoch, **asdict(mark or Mark())))
        wait_until(lambda: not saving.exists())
