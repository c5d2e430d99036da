"""Brings the members together, whatever the order in which they start.

The leader, which is the first trainer, listens on its own endpoint until all have come. It then
gives the port up, since in a pipeline Paddle's listener needs it.
"""

from __future__ import annotations

import hashlib
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from scull.cluster.line import Line, Message, await_any
from scull.cluster.ports import allow_many_connections, connect, listen, require_reachable
from scull.cluster.roster import Member, Roster, is_local
from scull.errors import ScullError, UsageError, notice, some

_PROTOCOL = "scull-cluster-1"
_SECONDS_BETWEEN_TRIES = 0.2
_SECONDS_UNTIL_NOTICE = 10


class Lines(NamedTuple):
    """One for each process or thread that talks, since those cannot share one."""

    watch: Line
    files: Line
    board: Line
    pulse: Line


class Assembly(NamedTuple):
    lines: dict[Member, Lines]
    """The leader has them to every other member, and those have them to the leader."""
    addresses: dict[str, str]
    """Each member's IP address, as its own host resolves it."""

    def close(self) -> None:
        for line in (line for lines in self.lines.values() for line in lines):
            line.close()


def assemble(roster: Roster, seconds: float) -> Assembly:
    patience = _Patience(seconds)
    address = _own_address(roster.me, patience)
    if roster.leads or roster.me.kind != "TRAINER":
        require_reachable(roster, address)
    if roster.leads:
        assembly = _Reception(roster, address, patience).run()
    else:
        assembly = _attend(roster, address, patience)
    for lines in assembly.lines.values():
        lines.watch.expect_prompt_reading()
    return assembly


class _Patience:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._began = time.monotonic()
        self._has_told = False

    def spend_on(self, missing: Iterable[Member], cause: str = "") -> None:
        waited = time.monotonic() - self._began
        if waited > self._seconds:
            raise ScullError(
                "peer-missing",
                f"waited {self._seconds:g} s for {_some(missing)}{cause}",
                "start every role, look in the log of one that is missing,"
                " and check that its host can reach the first trainer's port; --wait allows longer",
            )
        if waited > _SECONDS_UNTIL_NOTICE and not self._has_told:
            self._has_told = True
            notice("waiting", f"waiting for {_some(missing)}")


class _Reception:
    """The leader's side. Until the start, a member that goes away may come again."""

    def __init__(self, roster: Roster, address: str, patience: _Patience) -> None:
        self._roster = roster
        self._patience = patience
        self._expected = {member.name: member for member in roster.members if member != roster.me}
        self._addresses = {roster.me.name: address}
        self._unnamed: list[Line] = []
        self._named: dict[str, dict[str, Line]] = {}

    def run(self) -> Assembly:
        allow_many_connections()
        me, announced = self._roster.me, None
        with listen(me, self._addresses[me.name]) as listener:
            try:
                while missing := self._missing():
                    if missing != announced:
                        announced = missing
                        self._tell_all("waiting", missing=[member.name for member in missing])
                    self._patience.spend_on(missing)
                    await_any([listener, *self._unnamed], _SECONDS_BETWEEN_TRIES)
                    self._admit(listener)
            except ScullError as error:
                self._tell_all("refused", error=vars(error))
                raise
        for line in self._unnamed:
            line.close()
        self._tell_all("start", addresses=self._addresses)
        lines = {member: Lines(**self._named[name]) for name, member in self._expected.items()}
        return Assembly(lines, self._addresses)

    def _missing(self) -> list[Member]:
        for name in list(self._named):
            self._forget_if_gone(name)
        whole = {name for name, lines in self._named.items() if len(lines) == len(Lines._fields)}
        return [member for name, member in self._expected.items() if name not in whole]

    def _forget_if_gone(self, name: str) -> None:
        """A member says nothing between its greeting and the start."""
        if await_any(self._named.get(name, {}).values(), 0):
            for line in self._named.pop(name).values():
                line.close()

    def _admit(self, listener: socket.socket) -> None:
        with suppress(BlockingIOError, ConnectionError):
            while True:
                self._unnamed.append(Line(listener.accept()[0]))
        for line in list(self._unnamed):
            try:
                greeting = line.poll()
            except OSError:
                greeting = {"kind": ""}
            if greeting is None:
                continue
            self._unnamed.remove(line)
            try:
                self._name(line, greeting)
            except ScullError as error:
                # The others wait on: this may be a stray of another job.
                notice("peer-refused", f"turned a process away: {error.message}")
                with suppress(OSError):
                    line.send("refused", error=vars(error))
                line.close()
            except (KeyError, TypeError):
                line.close()

    def _name(self, line: Line, greeting: Message) -> None:
        """Raises KeyError for anything but a greeting."""
        name, purpose, address = (greeting[_PROTOCOL][key] for key in ("name", "line", "address"))
        if greeting[_PROTOCOL]["roster"] != _listing(self._roster):
            raise UsageError(
                "cluster-mismatch",
                f"{name} and {self._roster.me.name} have different lists of roles and addresses",
                "give the launcher the same lists, in the same order, on every host",
            )
        if greeting[_PROTOCOL].get("lines") != list(Lines._fields):
            raise UsageError(
                "cluster-mismatch",
                f"{name} and {self._roster.me.name} have different versions of Scull",
                "install the same one on every host",
            )
        self._forget_if_gone(name)
        if name == self._roster.me.name or purpose in self._named.get(name, ()):
            raise UsageError(
                "cluster-mismatch",
                f"two processes say that they are {name}",
                "check POD_IP, PADDLE_PORT and PADDLE_TRAINER_ID, and end what an earlier run left",
            )
        if name not in self._expected or purpose not in Lines._fields:
            raise KeyError(name)
        self._named.setdefault(name, {})[purpose] = line
        self._addresses[name] = address

    def _tell_all(self, kind: str, **fields: Any) -> None:
        for lines in self._named.values():
            with suppress(OSError, KeyError):
                lines["watch"].send(kind, **fields)


def _attend(roster: Roster, address: str, patience: _Patience) -> Assembly:
    """Any other member's side."""
    if roster.me.kind != "TRAINER":
        # Paddle's own complaint about a port would come late, and not name the cause.
        listen(roster.me, address).close()
    while True:
        opened: list[Line] = []
        try:
            for purpose in Lines._fields:
                opened.append(_greet(roster, purpose, address))
            lines = Lines(*opened)
            return Assembly({roster.leader: lines}, _await_start(roster, lines.watch, patience))
        except OSError as error:
            for line in opened:
                line.close()
            patience.spend_on([roster.leader], f": {error.strerror or error}")
            time.sleep(_SECONDS_BETWEEN_TRIES)


def _greet(roster: Roster, purpose: str, address: str) -> Line:
    line = Line(connect(roster.leader))
    facts = {"name": roster.me.name, "line": purpose, "lines": Lines._fields, "address": address}
    line.send("greeting", **{_PROTOCOL: {**facts, "roster": _listing(roster)}})
    return line


def _await_start(roster: Roster, watch: Line, patience: _Patience) -> dict[str, str]:
    missing = [roster.leader]
    while True:
        message = watch.poll()
        if message is None:
            patience.spend_on(missing)
            await_any([watch], _SECONDS_BETWEEN_TRIES)
        elif message["kind"] == "waiting":
            names = set(message["missing"]) - {roster.me.name}
            missing = [member for member in roster.members if member.name in names] or missing
        elif message["kind"] == "refused":
            raise ScullError.of(message["error"])
        elif message["kind"] == "start":
            return dict(message["addresses"])


def _listing(roster: Roster) -> str:
    return hashlib.sha256(" ".join(map(str, roster.members)).encode()).hexdigest()


def _own_address(me: Member, patience: _Patience) -> str:
    """A scheduler may publish a host's name only after it has started the process.

    Until then, the name may still have the address of the host that had it before.
    """
    has_own_name = me.host.partition(".")[0] == socket.gethostname()
    while True:
        try:
            address = socket.gethostbyname(me.host)
            if not has_own_name or is_local(address):
                return address
            patience.spend_on([me], f": its name has the address of another host ({address})")
        except OSError as error:
            patience.spend_on([me], f": its name has no address ({error.strerror})")
        time.sleep(_SECONDS_BETWEEN_TRIES)


def _some(members: Iterable[Member]) -> str:
    return some([str(member) for member in members], 8)
