"""The listener that keeps a run's curves in --log-dir, as JSON lines and for TensorBoard."""

from __future__ import annotations

import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scull.errors import warn
from scull.lifecycle.events import Evaluated, LegReport, Stepped
from scull.lifecycle.meters import Meter
from scull.lifecycle.passes import PassTally
from scull.manifest.checkpoint import Team
from scull.process.progress import TRAINING, Advanced
from scull.process.roles import Event

CURVES_FILE = "curves.jsonl"


class Point(NamedTuple):
    name: str
    step: int
    value: float
    epoch: int
    time: float


class Curves:
    """Steps are counted as a checkpoint counts them, so a resumed run continues its curves."""

    def __init__(
        self,
        team: Team,
        programs: Sequence[str],
        earlier_steps: Sequence[int],
        keep: Callable[[Point], None],
    ) -> None:
        self._trainers = team.replicas[0]
        self._programs = programs
        self._steps = [_Steps(each, team.mode == "sync") for each in earlier_steps]
        self._keep = keep
        self._tally = PassTally(self._trainers, programs)
        self._meter: Meter | None = None
        self._program, self._epoch = 0, 1
        self._losses: dict[str, float] = {}

    def __call__(self, role: str, event: Event) -> None:
        if isinstance(event, Advanced) and event.task == TRAINING:
            self._meter = self._meter or Meter(event, time.monotonic())
            self._meter.add(role, event, time.monotonic())
            self._program, self._epoch = event.program, event.epoch + 1
        elif isinstance(event, Stepped):
            # A trainer that is out of data is not waited for.
            if role in self._losses:
                self._add_training()
            self._losses[role] = event.loss
            self._steps[self._program].within_leg[role] = event.steps
            if len(self._losses) == self._trainers:
                self._add_training()
        elif isinstance(event, LegReport):
            self._add_training()
            self._steps[event.program].of_legs[role] += event.shared_steps or event.steps
            if done := self._tally.add(role, event):
                self._epoch = done.epoch
                rate = done.samples / done.seconds if done.seconds else None
                step = self._steps[event.program].end_pass(done.trainer_steps)
                values = {"loss": done.loss, "samples_per_second": rate}
                self._add(event.program, "epoch", values, step)
        elif isinstance(event, Evaluated):
            values = {"loss": event.loss, **event.metrics}
            self._add(self._programs.index(event.program), "eval", values, event.steps)

    def _add_training(self) -> None:
        if self._losses:
            loss = sum(self._losses.values()) / len(self._losses)
            rate = self._meter.rate if self._meter else None
            self._add(self._program, "train", {"loss": loss, "samples_per_second": rate})
            self._losses.clear()

    def _add(
        self, program: int, group: str, values: dict[str, float | None], step: int = 0
    ) -> None:
        if len(self._programs) > 1:
            group += f"/{self._programs[program]}"
        step = step or self._steps[program].total()
        for name, value in values.items():
            if value is not None and math.isfinite(value):
                self._keep(Point(f"{group}/{name}", step, value, self._epoch, time.time()))


class _Steps:
    """One program's, by role."""

    def __init__(self, earlier: int, are_shared: bool) -> None:
        self._earlier = self._after_passes = earlier
        self._combine: Callable[[list[int]], int] = max if are_shared else sum
        self.of_legs: dict[str, int] = defaultdict(int)
        self.within_leg: dict[str, int] = {}

    def end_pass(self, trainer_steps: list[int]) -> int:
        """Gives the steps at its end. A trainer may have reported a later leg already."""
        self._after_passes += self._combine(trainer_steps)
        return self._after_passes

    def total(self) -> int:
        """In a pipeline, one stage reports the legs, and another the steps within them."""
        ended = self.of_legs
        latest = [max(steps, ended.get(role, 0)) for role, steps in self.within_leg.items()]
        if ended.keys() & self.within_leg.keys():
            latest += [steps for role, steps in ended.items() if role not in self.within_leg]
        return self._earlier + max(self._combine([0, *each]) for each in (ended.values(), latest))


class CurveFiles:
    """Each point is in the files at once, so they can be watched, and outlast a crash."""

    def __init__(self, folder: Path, writes_events: bool) -> None:
        self._folder = folder.absolute()
        self._writes_events = writes_events
        self._events: Any = None
        self._has_failed = False

    def add(self, point: Point) -> None:
        if self._has_failed:
            return
        try:
            with (self._folder / CURVES_FILE).open("a", encoding="utf-8") as file:
                file.write(json.dumps(point._asdict()) + "\n")
            if self._writes_events:
                self._add_event(point)
        except OSError as error:
            # The weights are worth more than their curves.
            self._has_failed = True
            warn(
                "curves-unwritable",
                f"cannot write the curves in {self._folder}: {error.strerror}",
                "make room there; the job goes on without them",
            )

    def _add_event(self, point: Point) -> None:
        """Not through SummaryWriter, whose thread would not suit a process that forks."""
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto import event_pb2

        self._events = self._events or EventsWriter(str(self._folder / "events"), f".{os.getpid()}")
        event = event_pb2.Event(wall_time=point.time, step=point.step)
        event.summary.value.add(tag=point.name, simple_value=point.value)
        self._events.write_event(event)
        self._events.flush()
