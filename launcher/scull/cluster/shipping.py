"""Carries files between the leader's scratch folder and the others', so that none need be shared.

Every other member has a desk, which does as the leader asks inside its own scratch folder.
"""

from __future__ import annotations

import shutil
import signal
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from scull.cluster.crew import lost
from scull.cluster.line import Line, Message
from scull.cluster.roster import Member, Roster
from scull.errors import ScullError
from scull.weights.courier import Courier


class Shipper(Courier):
    """The leader's side."""

    def __init__(self, roster: Roster, lines: Mapping[Member, Line], scratch: Path) -> None:
        self._servers = roster.of_kind("PSERVER")
        self._trainers = [member for member in lines if member.kind != "PSERVER"]
        self._lines = lines
        self._scratch = scratch

    def for_servers(self, path: Path) -> str:
        """Each server runs in its own scratch folder."""
        return str(path.relative_to(self._scratch))

    def deliver_shards(self, folder: Path) -> None:
        """A server counts all the files, but reads only its own run of them."""
        files = sorted(folder.iterdir())
        each = -(-len(files) // len(self._servers))
        for server in self._servers:
            with self._talking_to(server) as line:
                for index, path in enumerate(files):
                    _send_file(line, self._scratch, path, empty=index // each != server.rank)
        self.call_roll()

    def collect_from_servers(self, folder: Path) -> None:
        self._collect(self._servers, folder)

    def collect_from_trainers(self, folder: Path) -> None:
        self._collect(self._trainers, folder)

    def discard(self, folder: Path) -> None:
        super().discard(folder)
        for server in self._servers:
            with self._talking_to(server) as line:
                line.send("discard", path=self.for_servers(folder))
        self.call_roll()

    def call_roll(self) -> None:
        for server in self._servers:
            with self._talking_to(server) as line:
                line.send("roll")
                if not line.receive()["serves"]:
                    raise ConnectionResetError

    def _collect(self, members: Iterable[Member], folder: Path) -> None:
        for member in members:
            with self._talking_to(member) as line:
                line.send("hand-over", path=self.for_servers(folder))
                while (message := line.receive())["kind"] == "file":
                    _receive_file(line, folder, message)

    @contextmanager
    def _talking_to(self, member: Member) -> Iterator[Line]:
        try:
            yield self._lines[member]
        except OSError as error:
            raise lost(member, error).original from None


def keep_desk(line: Line, scratch: Path, address: tuple[str, int], _reporter: object) -> None:
    """Runs until the process is ended. A broken line is for the watch to report."""
    with suppress(ConnectionError, TimeoutError):
        while True:
            message = line.receive()
            if message["kind"] == "file":
                _receive_file(line, scratch, message)
            elif message["kind"] == "roll":
                with socket.socket() as probe:
                    line.send("here", serves=probe.connect_ex(address) == 0)
            else:
                folder = _inside(scratch, message["path"])
                if message["kind"] == "hand-over":
                    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                        _send_file(line, folder, path)
                    line.send("end")
                shutil.rmtree(folder, ignore_errors=True)
    signal.pause()


def _send_file(line: Line, root: Path, path: Path, empty: bool = False) -> None:
    size = 0 if empty else path.stat().st_size
    line.send("file", path=str(path.relative_to(root)), size=size)
    if size:
        line.send_content(path)


def _receive_file(line: Line, root: Path, message: Message) -> None:
    path = _inside(root, message["path"])
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("wb")
    with file:
        for block in line.receive_content(message["size"]):
            with _writing(path):
                file.write(block)
                file.flush()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Tells a full disk from a broken line."""
    try:
        yield
    except OSError as error:
        raise ScullError(
            "scratch-full",
            f"cannot write {path}: {error.strerror}",
            "make room on that host, or set TMPDIR to a folder that can hold the tables",
        ) from None


def _inside(root: Path, name: str) -> Path:
    parts = Path(name).parts
    if not parts or Path(name).is_absolute() or ".." in parts:
        raise ConnectionAbortedError(f"{name} is outside the scratch folder")
    return root / name
