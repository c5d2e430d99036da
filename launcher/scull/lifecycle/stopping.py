"""What SIGTERM does to a run: it saves, within a time limit, and then ends."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from scull.errors import ScullError
from scull.lifecycle.events import Published
from scull.process.roles import Event

EXIT_CODE = 128 + signal.SIGTERM
# The system's timer takes no more.
_LONGEST_SECONDS = 1e8


class Stopper:
    """A listener that lasts through all the attempts of a run."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.is_asked = False
        self._request: Callable[[], None] | None = None
        self._has_requested = False
        self._saved: Published | None = None

    @contextmanager
    def on_duty(self) -> Iterator[None]:
        """While no role runs there is nothing to save, so the signal ends the run at once."""

        def end(_number: int, _frame: object) -> None:
            # One signal may come twice, directly and through the parent process.
            if not self.is_asked:
                self.is_asked = True
                raise _stopped()

        previous = signal.signal(signal.SIGTERM, end)
        try:
            yield
        finally:
            ending = signal.SIG_IGN if self.is_asked else previous or signal.SIG_DFL
            signal.signal(signal.SIGTERM, ending)

    @contextmanager
    def saving_through(self, request: Callable[[], None] | None) -> Iterator[None]:
        """For one attempt. `request` asks for a checkpoint, and is None if the run saves none."""
        self._request, self._saved = request, None
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def ask(self) -> None:
        """Takes note of SIGTERM, wherever in the job it arrived."""
        self.is_asked = True

    def __call__(self, _role: str, event: Event) -> None:
        # Nobody trains during a save, so one that was under way loses nothing either.
        if isinstance(event, Published) and (self.is_asked or event.finished):
            self._saved = event

    def look(self) -> None:
        """Raises when the job is to end. To be called several times a second."""
        if not self.is_asked:
            return
        if self._saved:
            raise _stopped(
                f", after saving {self._saved.folder} at step {self._saved.steps:,}",
                "the same command with --resume goes on from there",
            )
        if not (self._request and self.seconds):
            raise _stopped()
        if not self._has_requested:
            self._has_requested = True
            # By a timer, since the supervisor itself writes a classic job's checkpoint.
            signal.signal(signal.SIGALRM, self._give_up)
            signal.setitimer(signal.ITIMER_REAL, min(self.seconds, _LONGEST_SECONDS))
            self._request()

    def _give_up(self, _number: int, _frame: object) -> None:
        raise _stopped(
            f", and the checkpoint was not complete after {self.seconds:g} s",
            "an earlier checkpoint is unchanged; --stop-timeout allows longer",
        )

    def outcome(self, error: ScullError) -> ScullError:
        """A job that loses a process while it is being stopped has been stopped, and not failed."""
        if self.is_asked and not error.would_recur:
            return _stopped(f" before it could save: {error.message}", error.help)
        return error


def _stopped(how: str = "", remedy: str = "") -> ScullError:
    return ScullError("interrupted", f"stopped by SIGTERM{how}", remedy, exit_code=EXIT_CODE)
