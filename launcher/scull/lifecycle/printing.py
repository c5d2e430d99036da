"""The listener that prints a run's progress."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from scull.lifecycle.events import LegReport, Published, Status, Stepped
from scull.lifecycle.passes import PassTally
from scull.process.roles import Event


class ProgressPrinter:
    def __init__(self, trainers: int = 0, programs: Sequence[str] = ()) -> None:
        self._tally = PassTally(trainers, programs)

    def __call__(self, role: str, event: Event) -> None:
        if line := self._line(role, event):
            print(line, file=sys.stderr, flush=True)

    def _line(self, role: str, event: Event) -> str | None:
        if isinstance(event, Status):
            return event.text
        if isinstance(event, Stepped):
            return f"{role}: step {event.steps:,}, loss {event.loss:.4f}"
        if isinstance(event, Published) and not event.finished:
            return f"saved {event.folder} at step {event.steps:,}"
        if isinstance(event, LegReport) and (done := self._tally.add(role, event)):
            return (
                f"epoch {done.epoch}{self._tally.naming(done.program)}: {done.samples:,} samples"
                f" in {done.seconds:.1f} s, loss {done.loss:.4f}"
            )
        return None
