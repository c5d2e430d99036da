"""Forks a process that has other threads, at a moment when they hold no lock.

Roles are forked so that Paddle is loaded only once. Its RPC library starts a thread on loading, and
another in every child, which gathers statistics once a second. A server that is forked while that
thread works inherits its lock for good: it listens, but never answers.
"""

from __future__ import annotations

import os
import re
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from scull.process.waiting import wait_until

_SECONDS_FOR_QUIET = 10
_OWN_THREAD = Path("/proc/thread-self")


def fork(body: Callable[[], int]) -> int:
    """Runs `body` in a child. One is discarded unused if a thread stirred while it was made."""
    deadline = time.monotonic() + _SECONDS_FOR_QUIET
    while True:
        reader, writer = os.pipe()
        try:
            before = _other_threads()
            child = os.fork()
            if child == 0:
                os.close(writer)
                _run_when_told(body, reader)
            # One that has ended meanwhile has stirred too.
            have_slept = all(before.values()) and _other_threads() == before
            if have_slept or time.monotonic() > deadline:
                os.write(writer, b".")
                return child
        finally:
            os.close(reader)
            os.close(writer)
        os.waitpid(child, 0)
        wait_until(lambda: all(_other_threads().values()), deadline - time.monotonic())


def _run_when_told(body: Callable[[], int], reader: int) -> None:
    """Leaves without Paddle's static destructors: they crash."""
    code = 1
    try:
        is_wanted = os.read(reader, 1)
        os.close(reader)
        if is_wanted:
            code = body()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _other_threads() -> dict[str, list[str]]:
    """For one that sleeps, its counts of switches, which tell this sleep from the next."""
    naps = {}
    # Its id may be of another namespace than that of /proc, but Linux has the link only from 3.17.
    own = _OWN_THREAD.resolve().name if _OWN_THREAD.exists() else str(threading.get_native_id())
    for thread in Path("/proc/self/task").glob("*"):
        if thread.name != own:
            with suppress(OSError):
                status = (thread / "status").read_text(errors="replace")
                is_asleep = "\nState:\tS" in status
                naps[thread.name] = re.findall(r"switches:\t(\d+)", status) if is_asleep else []
    return naps
