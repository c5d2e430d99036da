"""How a role waits for another. If that one dies, the supervisor ends the wait."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable

from scull.errors import ScullError

_SECONDS_TO_START = 120


def await_listener(role: str, address: tuple[str, int]) -> None:
    """Paddle's clients would back off for seconds, or hang."""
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


def wait_until(condition: Callable[[], bool], seconds: float = float("inf")) -> bool:
    """Polls quickly at first, then ever more gently. False if the time ran out."""
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        time.sleep(min(0.05, 0.0002 + waited / 10))
    return True


def listens(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
