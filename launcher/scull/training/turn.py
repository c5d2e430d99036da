"""One leg of one program's pass over a trainer's data, and what it tells others on the way."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NoReturn

from scull.data.places import RecentBatches
from scull.lifecycle.divergence import halt
from scull.lifecycle.events import Progress
from scull.lifecycle.pacing import Leg
from scull.process.supervisor import Reporter
from scull.runtime.peers import Note, Peers
from scull.training import probes
from scull.training.feeding import Feeder, Reader
from scull.training.ids import IdOps, Prepared
from scull.training.replica import Replica


class Turn:
    def __init__(
        self,
        replica: Replica,
        leg: Leg,
        peers: Peers,
        reporter: Reporter,
        feeder: Feeder | None = None,
    ) -> None:
        """A `feeder` takes the place of the leg's samples."""
        self.feeder = feeder or Reader(leg, lambda batch: self.id_ops.prepare(batch))
        self.replica = replica
        self.peers = peers
        self.steps = 0
        """The batches handed out so far, which in Paddle's own loop is ahead of the steps taken."""
        self.samples = 0
        self.largest_lead = 0
        self.shared_steps = 0
        self.loss_part = 0.0
        """In sync mode, the steps that all took together, and this one's part of their loss."""
        self.last_step = math.inf
        """Where a geo round ends."""
        self.recent: RecentBatches | None = None
        """Set for Paddle's own loop, which takes its batches long after they are handed out."""
        self.has_met_empty = False
        """Whether a batch has had an empty sequence, at which Paddle's own loop must stop."""
        self._reporter = reporter
        self._leg = leg
        self._first_step = replica.steps
        self.progress = Progress(reporter, lambda: (replica.steps, replica.loss_total))
        peers.post(turn=peers.note.turn + 1, steps=0)
        replica.set_other_steps(0)

    @cached_property
    def id_ops(self) -> IdOps:
        return IdOps(self.replica.main, self.feeder.kept)

    def has_batch(self) -> bool:
        return self.steps < self.last_step and self.feeder.offer() > 0

    def texts(self) -> Iterator[list[bytes]]:
        """Each batch's lines, for Paddle's own reader. A batch that raises is not taken."""
        while self.has_batch() and (samples := self._leg.peek()):
            lines = samples.text(self.replica.role.feeds)
            self._leg.take()
            self._count(len(samples))
            if self.recent:
                self.recent.add(self.steps, samples.places())
            yield lines

    def take(self) -> Prepared | None:
        """None at the end of the pass."""
        batch = self.feeder.take()
        if not batch:
            return None
        self._count(batch.size)
        return batch if isinstance(batch, Prepared) else self.id_ops.prepare(batch)

    def _count(self, samples: int) -> None:
        self.steps += 1
        self.samples += samples

    def require_sound(self, *, thoroughly: bool = False) -> None:
        """Goes no further if training has diverged."""
        if fault := self.replica.fault(thoroughly=thoroughly):
            self.halt_at(fault)

    def halt_at(self, fault: str) -> NoReturn:
        """Names this trainer's batch. The fault is empty if another trainer has found it."""
        place = self.feeder.place()
        if self.recent:
            step = probes.mark_of(fault, self.replica.variables)
            place = self.recent.place(step, step)
        halt(self._reporter, fault, place)

    def trade_steps(self) -> list[Note]:
        """Posts this trainer's steps, and moves its schedule on by the others', which it gives."""
        self.peers.post(steps=self.replica.steps - self._first_step)
        turn = self.peers.note.turn
        notes = [n if n.turn == turn else n._replace(steps=0) for n in self.peers.others()]
        self.replica.set_other_steps(sum(note.steps for note in notes))
        return notes
