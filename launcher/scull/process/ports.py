"""Waits for another role to listen. Paddle's clients would back off for seconds, or hang."""

from __future__ import annotations

import socket
import time

from scull.errors import ScullError

_SECONDS_TO_START = 120


def await_listener(role: str, address: tuple[str, int]) -> None:
    deadline = time.monotonic() + _SECONDS_TO_START
    while True:
        try:
            socket.create_connection(address, timeout=1).close()
            return
        except OSError as error:
            if time.monotonic() > deadline:
                raise ScullError(
                    "server-missing",
                    f"{role} does not answer at {address[0]}:{address[1]}: {error}",
                    "run again with --log-dir, and read that role's log;"
                    " on a cluster, check that this host can reach that port",
                ) from None
            time.sleep(0.02)
