"""The one loop over a run's attempts, on one machine and on each host of a cluster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from scull.errors import ScullError, warn
from scull.lifecycle.events import LegReport, Published
from scull.lifecycle.stopping import Stopper
from scull.manifest.checkpoint import MANIFEST
from scull.options import RunOptions
from scull.process.roles import Event
from scull.weights import saved

Outcome = TypeVar("Outcome")


class Course:
    """What lasts from one attempt at a run to the next."""

    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._first_checkpoint = self._checkpoint()
        self._restarts = 0
        self.max_restarts = options.max_restarts
        self.ruling: bool | None = None
        """On a cluster, the leader's word on whether this attempt is followed by another."""
        self.stopper = Stopper(options.stop_timeout)
        self.journal = Journal()

    def follow(self, attempt: Callable[[], Outcome]) -> Outcome:
        with self.stopper.on_duty():
            while True:
                self.ruling = None
                try:
                    return attempt()
                except ScullError as error:
                    if not self.goes_on_after(error):
                        raise self.stopper.outcome(error) from None
                    self._restarts += 1
                    self._tell_of(error)

    def goes_on_after(self, error: ScullError) -> bool:
        if self.stopper.is_asked:
            return False
        if self.ruling is not None:
            return self.ruling
        return not error.would_recur and self._restarts < self.max_restarts

    def has_checkpoint(self) -> bool:
        return self._checkpoint() is not None

    def has_saved(self) -> bool:
        """Whether --save holds a checkpoint of this run, and not one that was there before it."""
        return self._restarts > 0 and self._checkpoint() not in (None, self._first_checkpoint)

    def resumes(self) -> bool:
        return self.has_checkpoint() if self._options.resume else self.has_saved()

    def next_options(self, resumes: bool) -> RunOptions:
        """In those of an attempt, `resume` says that `load` is the run's own checkpoint."""
        if resumes:
            return replace(self._options, resume=True, load=self._options.save, rewind=False)
        return replace(self._options, resume=False)

    def _checkpoint(self) -> str | None:
        options = self._options
        if options.save and (options.resume or options.max_restarts) and saved.exists(options.save):
            return saved.checksum(options.save / MANIFEST)
        return None

    def _tell_of(self, error: ScullError) -> None:
        whence = self._options.save if self.resumes() else "the beginning"
        warn(
            "restart",
            f"restart {self._restarts} of {self.max_restarts}, from {whence}: {error.message}",
            error.help if error.code == "role-died" else "",
        )


class Journal:
    """The listener that keeps the legs which a checkpoint holds, for the next attempt's results."""

    def __init__(self) -> None:
        self._kept: list[tuple[str, LegReport]] = []
        self._legs: dict[str, list[LegReport]] = {}
        self._saved_legs = self._saved_steps = 0

    def __call__(self, role: str, event: Event) -> None:
        if isinstance(event, LegReport):
            self._legs.setdefault(role, []).append(event)
        elif isinstance(event, Published):
            # All trainers have as many legs, though the others' reports may still be on their way.
            self._saved_legs, self._saved_steps = len(self._legs.get(role, ())), event.steps

    def turn_over(self, steps: int) -> list[tuple[str, LegReport]]:
        """Begins an attempt after so many steps. Gives the legs that need no training again."""
        if steps > self._saved_steps:
            # The last one ended between a save and the news of it, so it trained nothing further.
            self._saved_legs = max(map(len, self._legs.values()), default=0)
        for index in range(self._saved_legs):
            self._kept += [
                (role, legs[index]) for role, legs in self._legs.items() if index < len(legs)
            ]
        self._legs, self._saved_legs, self._saved_steps = {}, 0, steps
        return self._kept
