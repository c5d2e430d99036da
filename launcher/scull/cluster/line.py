"""A connection between the leader and another member, which carries lines of JSON and files."""

from __future__ import annotations

import json
import select
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import Any

SECONDS_OF_SILENCE = 10
_LONGEST_MESSAGE = 1 << 24
_BLOCK = 1 << 20

Message = dict[str, Any]


class Line:
    """Every method raises OSError once the other end has gone, or if it speaks another protocol."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._unread = bytearray()
        connection.settimeout(None)
        # The kernel answers these probes, so a busy peer never passes for a lost one.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in (
            (socket.TCP_NODELAY, 1),
            (socket.TCP_KEEPIDLE, 1),
            (socket.TCP_KEEPINTVL, 1),
            (socket.TCP_KEEPCNT, SECONDS_OF_SILENCE),
        ):
            connection.setsockopt(socket.IPPROTO_TCP, option, value)

    def expect_prompt_reading(self) -> None:
        """Probes stop while something is unacknowledged, so that needs a time limit of its own."""
        limit = SECONDS_OF_SILENCE * 1000
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, limit)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, kind: str, **fields: Any) -> None:
        self._socket.sendall(json.dumps({"kind": kind, **fields}).encode() + b"\n")

    def receive(self) -> Message:
        while (message := self._buffered()) is None:
            self._read()
        return message

    def poll(self) -> Message | None:
        """The next message, if all of it has arrived."""
        while (message := self._buffered()) is None and await_any([self], 0):
            self._read()
        return message

    def send_content(self, path: Path) -> None:
        with path.open("rb") as file:
            self._socket.sendfile(file)

    def receive_content(self, size: int) -> Iterable[bytes]:
        while size > 0:
            if not self._unread:
                self._read()
            block = bytes(self._unread[:size])
            del self._unread[:size]
            size -= len(block)
            yield block

    def _read(self) -> None:
        block = self._socket.recv(_BLOCK)
        if not block:
            raise ConnectionResetError("the connection was closed")
        self._unread += block

    def _buffered(self) -> Message | None:
        end = self._unread.find(b"\n")
        if end < 0 and len(self._unread) < _LONGEST_MESSAGE:
            return None
        try:
            message = json.loads(self._unread[: max(end, 0)])
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict) or "kind" not in message:
            raise ConnectionAbortedError("the other end is no part of a job")
        del self._unread[: end + 1]
        return message


def await_any(sources: Iterable[Line | socket.socket], seconds: float) -> bool:
    """Whether one of them has something to read, or has ended, within that time."""
    poller = select.poll()
    for source in sources:
        poller.register(source, select.POLLIN)
    return bool(poller.poll(max(0, seconds) * 1000))
