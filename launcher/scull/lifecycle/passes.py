"""Adds up the trainers' legs to whole passes over the data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from scull.lifecycle.events import LegReport


@dataclass(frozen=True)
class PassResult:
    """What all trainers did in one program's pass."""

    epoch: int
    """Counted from 1."""
    program: str
    loop: str
    trainer_steps: list[int]
    samples: int
    seconds: float
    loss: float
    largest_lead: int


class PassTally:
    def __init__(self, trainers: int, programs: Sequence[str]) -> None:
        self._trainers = trainers
        self._programs = programs
        self._legs: dict[tuple[int, int], dict[str, LegReport]] = defaultdict(dict)

    def add(self, trainer: str, leg: LegReport) -> PassResult | None:
        """Gives the pass that this leg completes, unless it had no samples."""
        legs = self._legs[leg.epoch, leg.program]
        legs[trainer] = leg.after(legs[trainer]) if trainer in legs else leg
        if len(legs) < self._trainers or any(each.goes_on for each in legs.values()):
            return None
        del self._legs[leg.epoch, leg.program]
        # By length first, so that trainer-10 follows trainer-9.
        reports = [legs[name] for name in sorted(legs, key=lambda name: (len(name), name))]
        steps = [report.steps for report in reports]
        if not any(steps):
            return None
        return PassResult(
            epoch=leg.epoch + 1,
            program=self._programs[leg.program],
            loop=reports[0].loop,
            trainer_steps=steps,
            samples=sum(report.samples for report in reports),
            seconds=max(report.seconds for report in reports),
            loss=sum(report.loss_total for report in reports)
            / (reports[0].shared_steps or sum(steps)),
            largest_lead=max(report.largest_lead for report in reports),
        )

    def naming(self, program: str) -> str:
        """What a line adds to say which program it is about."""
        return f" of {program}" if len(self._programs) > 1 else ""
