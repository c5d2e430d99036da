"""The process between the supervisor and the roles, which sees to it that none is left behind.

A supervisor that is killed outright cannot clean up. The keeper can: it has its own session, it
adopts every orphan below it, and it notices the supervisor's end as the end of a pipe.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import select
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from scull.process.forking import fork

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_POLL_MILLISECONDS = 50
SIGTERM_HELD = {"held": "SIGTERM"}
"""Told once, among the exits: a role that is spared from that signal has been sent it."""


def keep(bodies: Sequence[Callable[[], int]], lifeline: int, exits: int) -> int:
    """Forks the bodies and writes their exit codes to `exits`, until `lifeline` is closed."""
    os.setsid()
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    running: dict[int, int] = {}
    try:
        for index, body in enumerate(bodies):
            running[fork(partial(_bound_to_keeper, body, exits))] = index
        watch = select.poll()
        watch.register(lifeline, select.POLLIN)
        has_told = False
        while not watch.poll(_POLL_MILLISECONDS):
            if not has_told and (has_told := any(map(_holds_sigterm, running))):
                _tell(exits, SIGTERM_HELD)
            for child, code in _reap():
                if child in running:
                    _tell(exits, {"role": running.pop(child), "code": code})
    finally:
        _end_descendants(list(running))
    return 0


def _tell(exits: int, message: Mapping[str, object]) -> None:
    with suppress(BrokenPipeError):
        os.write(exits, json.dumps(message).encode() + b"\n")


def _holds_sigterm(role: int) -> bool:
    """A server could not tell of it: Paddle keeps Python's lock while it serves."""
    try:
        status = Path(f"/proc/{role}/status").read_bytes()
    except OSError:
        return False
    masks = re.findall(rb"^(?:ShdPnd|SigBlk):\t(\w+)", status, re.MULTILINE)
    return len(masks) == 2 and all(int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks)


def _bound_to_keeper(body: Callable[[], int], exits: int) -> int:
    os.close(exits)
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    return body()


def _reap() -> Iterator[tuple[int, int]]:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            yield ended[0], os.waitstatus_to_exitcode(ended[1])


def _end_descendants(roles: list[int]) -> None:
    # Each generation that dies leaves the next to this process.
    children = roles or _children()
    while children:
        killed = []
        for child in children:
            with suppress(PermissionError):
                os.kill(child, signal.SIGKILL)
                killed.append(child)
        for child in killed:
            os.waitpid(child, 0)
        children = _children() if killed else []


def _children() -> list[int]:
    children = []
    for entry in Path("/proc").glob("[0-9]*"):
        # Raises for a process that is not our child, and reaps nothing.
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, int(entry.name), os.WEXITED | os.WNOHANG | os.WNOWAIT)
            children.append(int(entry.name))
    return children


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
