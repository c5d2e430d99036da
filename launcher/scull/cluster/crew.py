"""The members of a running job watch each other, so that all end together and say why.

Paddle notices nothing by itself: a client of a dead server waits, or trains on without it.
"""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from scull.cluster.line import SECONDS_OF_SILENCE, Line, Message, await_any
from scull.cluster.pulse import SECONDS_OF_STILLNESS
from scull.cluster.roster import Member, Roster
from scull.errors import RoleDiedError, ScullError
from scull.process.supervisor import Event, Listener

_SECONDS_FOR_CAUSES = 1
_SECONDS_FOR_VERDICT = 5
_SECONDS_BETWEEN_LOOKS = 0.2


class PeerError(ScullError):
    """A failure that began in another member."""

    def __init__(self, member: Member, original: ScullError) -> None:
        super().__init__(
            original.code,
            original.message,
            original.help,
            location=original.location,
            exit_code=original.exit_code,
        )
        self.member = member
        self.original = original

    @property
    def would_recur(self) -> bool:
        return self.original.would_recur


def lost(member: Member, error: OSError) -> PeerError:
    """For a line that has broken."""
    has_ended = isinstance(error, (ConnectionResetError, BrokenPipeError))
    how = "its process has ended" if has_ended else f"no answer for {SECONDS_OF_SILENCE} s"
    return PeerError(member, ScullError("peer-lost", f"{member} is gone: {how}"))


class Crew:
    """The leader hears from all, and the others only from the leader."""

    def __init__(self, roster: Roster, lines: Mapping[Member, Line]) -> None:
        self._roster = roster
        self._lines = dict(lines)
        self._leads = roster.leads
        self._working = {member for member in lines if member.kind != "PSERVER"}
        self._has_reported = False
        self._is_over = False
        self._facts: dict[str, Any] = {}
        self.listeners: Sequence[Listener] = ()
        self.on_save_request: Callable[[], None] = lambda: None
        self.on_stop_request: Callable[[], None] = lambda: None
        self.ruling: bool | None = None
        """Whether all start again after a failure, once the leader has said so."""

    def gather(self, facts: Any) -> dict[str, Any]:
        """Waits for all members, and gives what each brought, by name."""
        if self._leads:
            self._facts[self._roster.me.name] = facts
        else:
            self._send("facts", facts={self._roster.me.name: facts})
        self._listen()
        while len(self._facts) < len(self._roster.members):
            await_any(self._lines.values(), _SECONDS_BETWEEN_LOOKS)
            self._listen()
        gathered, self._facts = self._facts, {}
        if self._leads:
            self._send("facts", facts=gathered)
        return gathered

    def relay(self, _role: str, event: Event) -> None:
        self._send("event", event=event.encode())

    def request_save(self) -> None:
        self._send("save")
        if self._leads:
            self.on_save_request()

    def request_stop(self) -> None:
        """The leader tells the others that it will end the job, or another asks it to."""
        self._send("stop")

    def goes_on(self, has_finished: bool) -> bool:
        """Raises if another member has failed. `has_finished` is said of this one's own role."""
        self._listen()
        if self._leads:
            return bool(self._working)
        if has_finished and not self._has_reported:
            self._has_reported = True
            self._send("finished")
        return not self._is_over

    def give_up_on(self, member: Member) -> PeerError:
        """For one that hangs. The leader is told even of itself, or it would blame this member."""
        message = f"{member} has been stopped or frozen for {SECONDS_OF_STILLNESS} s"
        error = ScullError("peer-lost", message)
        if not self._leads:
            self._send("failed", name=member.name, error=vars(error))
        return PeerError(member, error)

    def dismiss(self) -> None:
        """The leader lets the others go."""
        self._send("over")
        self._await_departures()

    def settle(
        self, error: ScullError, restarts: Callable[[ScullError], bool] = lambda _: False
    ) -> ScullError | None:
        """Tells the others, and gives the failure that began it. None if the job ended well.

        The leader alone decides whether the job `restarts` after that failure.
        """
        if self._leads:
            error = self._root_cause(error)
            culprit = error.member if isinstance(error, PeerError) else self._roster.me
            original = error.original if isinstance(error, PeerError) else error
            self.ruling = restarts(error)
            self._send("failed", name=culprit.name, error=vars(original), again=self.ruling)
            self._await_departures()
        elif not isinstance(error, PeerError):
            self._send("failed", name=self._roster.me.name, error=vars(error))
            verdict = next(self._failures(_SECONDS_FOR_VERDICT), None)
            # The old launcher ends a host's servers as soon as its trainers have gone.
            if self._is_over:
                return None
            if verdict and verdict.member != self._roster.me and _is_symptom(error):
                return verdict
        return error

    def _root_cause(self, error: ScullError) -> ScullError:
        """When one process dies others may crash, and their news can come first."""
        if _is_symptom(error):
            for later in self._failures(_SECONDS_FOR_CAUSES):
                if not _is_symptom(later):
                    return later
        return error

    def _failures(self, seconds: float) -> Iterator[PeerError]:
        deadline = time.monotonic() + seconds
        while self._lines and not self._is_over and time.monotonic() < deadline:
            try:
                self._listen()
                if not self._is_over:
                    await_any(self._lines.values(), _SECONDS_BETWEEN_LOOKS)
            except PeerError as failure:
                yield failure

    def _await_departures(self) -> None:
        """Closing a line with something unread would reset it, and so lose the last message."""
        for _ in self._failures(_SECONDS_FOR_CAUSES):
            pass

    def _listen(self) -> None:
        for member, line in list(self._lines.items()):
            try:
                while not self._is_over and (message := line.poll()) is not None:
                    self._take(member, message)
                    if message["kind"] == "facts":
                        break
            except OSError as error:
                del self._lines[member]
                raise lost(member, error) from None

    def _take(self, sender: Member, message: Message) -> None:
        kind = message["kind"]
        if kind == "facts":
            self._facts.update(message["facts"])
        elif kind == "event":
            for listener in self.listeners:
                listener(sender.name, Event.decode(message["event"]))
        elif kind == "save":
            (self.request_save if self._leads else self.on_save_request)()
        elif kind == "stop":
            self.on_stop_request()
        elif kind == "finished":
            self._working.discard(sender)
        elif kind == "over":
            self._is_over = True
        elif kind == "failed":
            self.ruling = message.get("again", self.ruling)
            culprit = next(each for each in self._roster.members if each.name == message["name"])
            raise PeerError(culprit, ScullError.of(message["error"]))

    def _send(self, kind: str, **fields: Any) -> None:
        """A line that has broken shows when it is next read."""
        for line in self._lines.values():
            with suppress(OSError):
                line.send(kind, **fields)


def _is_symptom(error: ScullError) -> bool:
    """Whether another member's end could have caused it."""
    if isinstance(error, PeerError) and error.member.kind == "PSERVER":
        return False
    original = error.original if isinstance(error, PeerError) else error
    if isinstance(original, RoleDiedError):
        return original.signal != signal.SIGKILL
    return original.may_be_symptom
