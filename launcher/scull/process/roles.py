"""A role, and its life inside its own process."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from scull.errors import ScullError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SECONDS_BETWEEN_SIGNS = 1
_reporter: Reporter | None = None
"""That of the role which this process plays."""
_last_sign = 0.0


@dataclass(frozen=True)
class Event:
    """What a role reports. Each kind is a direct subclass, with JSON or NumPy values."""

    def encode(self) -> dict[str, Any]:
        return {"type": type(self).__name__, "fields": vars(self)}

    @staticmethod
    def decode(message: dict[str, Any]) -> Event:
        kinds = {kind.__name__: kind for kind in Event.__subclasses__()}
        return kinds[message["type"]](**message["fields"])


@dataclass(frozen=True)
class Busy(Event):
    """The job is not stuck, though it takes no step: it reads or writes, or a user's loop runs."""


class Reporter:
    """A role's line to the supervisor. Any thread may use it."""

    def __init__(self, channel: int) -> None:
        self.channel = channel
        self._lock = threading.Lock()

    def send(self, event: Event) -> None:
        self._write({"event": event.encode()})

    def _write(self, message: dict[str, Any]) -> None:
        data = memoryview(json.dumps(message, default=_as_builtin).encode() + b"\n")
        with self._lock:
            while data:
                data = data[os.write(self.channel, data) :]


@dataclass(frozen=True)
class Role:
    """One process of a job. A background role, such as a server, must run until it is killed."""

    name: str
    run: Callable[[Reporter], None]
    background: bool = False


def perform(role: Role, log: int, channel: int, is_spared: bool = False) -> int:
    """Runs a role in a freshly forked process, and returns the exit code.

    A scheduler sends SIGTERM to every process of a job, but a save needs them all. So a role may be
    spared from it, with all that it starts.
    """
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout = sys.stderr = os.fdopen(log, "w", 1, "utf-8", "backslashreplace")
    # Both ignored and left blocked: a shell clears the mask, and loading Paddle sets a handler.
    spared = {signal.SIGTERM} if is_spared else set()
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN if number in spared else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, set(STOP_SIGNALS) - spared)
    return attend(role.run, Reporter(channel))


def attend(run: Callable[[Reporter], None], reporter: Reporter) -> int:
    """Runs a role's body, tells the supervisor of its error, and returns the exit code."""
    global _reporter
    _reporter = reporter
    try:
        run(reporter)
        return 0
    except ScullError as error:
        print(error.render())
        reporter._write({"error": vars(error)})
        return error.exit_code
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return request.code or 0
        print(request.code)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()


def show_life() -> None:
    """Tells the supervisor, if this process has one, that work goes on. It is cheap to call."""
    global _last_sign
    if _reporter and time.monotonic() - _last_sign >= _SECONDS_BETWEEN_SIGNS:
        _last_sign = time.monotonic()
        _reporter.send(Busy())


def tell(event: Event) -> None:
    """Sends it to the supervisor, if this process has one."""
    if _reporter:
        _reporter.send(event)


def give_up(error: ScullError) -> NoReturn:
    """Ends this role from any of its threads, wherever the others are stuck."""

    def fail(_reporter: Reporter) -> None:
        raise error

    assert _reporter
    os._exit(attend(fail, _reporter))


def _as_builtin(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"cannot send a {type(value).__name__} to the supervisor")
