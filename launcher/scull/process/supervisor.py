"""Runs a job's roles as processes, relays what they report, and ends them all together."""

from __future__ import annotations

import json
import math
import os
import selectors
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from scull.errors import RoleDiedError, ScullError, UsageError, quote_output
from scull.process.activity import FileWork
from scull.process.forking import fork
from scull.process.guards import stray_id
from scull.process.keeper import SIGTERM_HELD, keep
from scull.process.logs import has_failed_op, has_lost_link, is_about_shapes, telling_lines
from scull.process.roles import STOP_SIGNALS, Busy, Event, Reporter, Role, perform

__all__ = ["Event", "Listener", "Reporter", "Role", "supervise"]

Listener = Callable[[str, Event], None]
"""Is told each event, after the name of the role that sent it."""

_POLL_SECONDS = 0.2
# A dead server's clients may tell of their failed requests before its death is known.
_SECONDS_FOR_CAUSES = 1
# Noted on import, since the parent may die while Paddle loads. PR_SET_PDEATHSIG would not do: it
# follows the thread that started this process, and a JVM's threads come and go.
_PARENT_OF = {os.getpid(): os.getppid()}


def supervise(
    roles: Sequence[Role],
    log_dir: Path,
    listeners: Sequence[Listener],
    goes_on: Callable[[bool], bool] = lambda _: False,
    on_sigterm: Callable[[], None] | None = None,
) -> None:
    """Forks a process per role, and returns when the foreground ones have ended well.

    Raises ScullError when a role fails or the job is told to stop, and RoleDiedError when a role
    ends without a word. Either way, no descendant is left running. Logs are added to.
    Call it from the main thread, after importing Paddle, which takes over SIGTERM.

    `goes_on` is asked several times a second whether the job still needs the background roles, and
    is told whether the foreground ones have ended.

    With `on_sigterm`, that signal ends no process of the job. Whichever gets it, this is called.
    """
    parent = _PARENT_OF.get(os.getpid(), os.getppid())
    log_paths = [log_dir / f"{role.name}.log" for role in roles]
    has_had_sigterm, orphaned_at = False, math.inf

    def take_sigterm() -> None:
        nonlocal has_had_sigterm
        has_had_sigterm = True
        if on_sigterm:
            on_sigterm()

    with _stopping_on_signals(take_sigterm if on_sigterm else None), ExitStack() as cleanup:
        logs = [_open_log(path, cleanup) for path in log_paths]
        earlier = [os.fstat(log).st_size for log in logs]
        channels = [cleanup.enter_context(_Pipe()) for _ in roles]
        exits = cleanup.enter_context(_Pipe())
        lifeline = cleanup.enter_context(_Pipe())

        def run_keeper() -> int:
            lifeline.close_writer()
            writers = [channel.writer for channel in channels]
            play = partial(perform, is_spared=on_sigterm is not None)
            bodies = [partial(play, *each) for each in zip(roles, logs, writers)]
            return keep(bodies, lifeline.reader, exits.writer)

        sys.stdout.flush()
        sys.stderr.flush()
        # The keeper inherits the blocked signals, and so outlives any that reach the whole job.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            cleanup.callback(os.waitpid, keeper := fork(run_keeper), 0)
            cleanup.callback(lifeline.close_writer)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        exits.close_writer()

        selector = cleanup.enter_context(selectors.DefaultSelector())
        for pipe in (*channels, exits):
            selector.register(pipe.reader, selectors.EVENT_READ)
        unfinished = {index for index, role in enumerate(roles) if not role.background}
        file_work = FileWork(keeper)
        symptoms: dict[str, tuple[ScullError, float]] = {}

        def announce(name: str, event: Event) -> None:
            file_work.postpone()
            for listener in listeners:
                listener(name, event)

        while goes_on(not unfinished) or unfinished:
            selector.select(_POLL_SECONDS)
            # Exits are read first, so that all a role said before its end is in its channel.
            ended = exits.messages()
            if SIGTERM_HELD in ended:
                ended.remove(SIGTERM_HELD)
                take_sigterm()
            for role, channel in zip(roles, channels):
                for message in channel.messages():
                    if "error" in message:
                        fields = message["error"]
                        error = ScullError.of(
                            {**fields, "message": f"{role.name}: {fields['message']}"}
                        )
                        if not error.may_be_symptom:
                            raise error
                        symptoms.setdefault(role.name, (error, time.monotonic()))
                    else:
                        announce(role.name, Event.decode(message["event"]))
            if file_work.has_advanced():
                announce("", Busy())
            for end in ended:
                index = end["role"]
                if roles[index].name in symptoms:
                    continue
                if end["code"] != 0 or index not in unfinished:
                    role, log_of_role = roles[index], (log_paths[index], earlier[index])
                    stray = stray_id(role.name, *log_of_role)
                    raise stray or _death(role, end["code"], *log_of_role)
                unfinished.remove(index)
            for error, since in symptoms.values():
                if time.monotonic() > since + _SECONDS_FOR_CAUSES:
                    raise error
            if exits.at_end:
                raise ScullError(
                    "job-lost",
                    "the process that holds the job's roles died",
                    "check the machine's free memory and its limit on processes",
                )
            if os.getppid() != parent:
                orphaned_at = min(orphaned_at, time.monotonic())
            # A shell that started the job may die of the very SIGTERM that asks for a save.
            if not has_had_sigterm and time.monotonic() > orphaned_at + _POLL_SECONDS:
                raise ScullError("interrupted", "stopped, as the command that started the job died")


class _Pipe:
    """A pipe whose reader takes lines of JSON without blocking."""

    def __init__(self) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self.at_end = False
        self._unfinished_line = bytearray()

    def __enter__(self) -> _Pipe:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_writer()
        os.close(self.reader)

    def close_writer(self) -> None:
        writer, self.writer = self.writer, -1
        if writer != -1:
            os.close(writer)

    def messages(self) -> list[dict[str, Any]]:
        try:
            # No pipe holds more, so one read empties it.
            data = os.read(self.reader, 1 << 20)
        except BlockingIOError:
            return []
        self.at_end = not data
        self._unfinished_line += data
        if b"\n" not in data:
            return []
        *lines, self._unfinished_line = self._unfinished_line.split(b"\n")
        return [json.loads(line) for line in lines]


@contextmanager
def _stopping_on_signals(on_sigterm: Callable[[], None] | None) -> Iterator[None]:
    stopping = False

    def stop(number: int, _frame: object) -> None:
        nonlocal stopping
        if number == signal.SIGTERM and on_sigterm:
            on_sigterm()
        # A second Ctrl-C must not cut the cleanup short.
        elif not stopping:
            stopping = True
            name = signal.Signals(number).name
            raise ScullError("interrupted", f"stopped by {name}", exit_code=128 + number)

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [number for number in STOP_SIGNALS if not (number == signal.SIGHUP and under_nohup)]
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        if stopping:
            # Ctrl-C comes a second time through Java, while the scratch folder is being removed.
            previous[signal.SIGINT] = signal.SIG_IGN
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def _open_log(path: Path, cleanup: ExitStack) -> int:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        cleanup.callback(os.close, log)
        if os.fstat(log).st_size:
            os.write(log, f"\n=== another attempt, at {time.strftime('%F %T')} ===\n".encode())
    except OSError as error:
        raise UsageError(
            "log-unwritable",
            f"cannot write {path}: {error.strerror}",
            "keep the logs in a folder that you can write to",
        ) from None
    return log


def _death(role: Role, code: int, log: Path, since: int) -> RoleDiedError:
    if code < 0:
        names = {number.value: number.name for number in signal.Signals}
        ending = f"was killed by {names.get(-code, f'signal {-code}')}"
    else:
        ending = f"exited with code {code}" + ("" if code else " before the job was done")
    hint = "; the kernel sends SIGKILL when memory runs out" if code == -signal.SIGKILL else ""
    lines = telling_lines(log, since)
    if is_about_shapes(lines):
        hint += "; if the program needs whole batches, --drop-last leaves out a short last one"
    return RoleDiedError(
        "role-died",
        f"{role.name} {ending}{quote_output(lines)}",
        f"its whole log is {log}{hint}",
        role=role.name,
        role_exit_code=code if code >= 0 else None,
        signal=-code if code < 0 else None,
        is_mishap=has_lost_link(lines) or (code < 0 and not has_failed_op(lines)),
    )
