"""Notices a member that is stopped or frozen, on a host whose kernel still answers for it."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Mapping
from pathlib import Path

from scull.cluster.line import Line
from scull.cluster.roster import Member
from scull.process.activity import family

SECONDS_OF_STILLNESS = 30


class Pulse:
    """Beats on each line once a second, unless one of this member's own processes is stopped.

    Silence is counted in this member's own beats, so a job that is suspended as a whole goes on.
    """

    def __init__(self, lines: Mapping[Member, Line], is_directed: bool) -> None:
        """`is_directed` says that the parent process is a user's loop, and so part of the role."""
        self._lines = dict(lines)
        self._parents = [os.getppid()] if is_directed else []
        self._missed: dict[Member, int] = {}
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._is_over = threading.Event()
        self.silent: Member | None = None
        """The first member that has beaten, and has then missed too many beats."""

    def start(self) -> None:
        """In a thread, since the leader may spend minutes on a checkpoint. It starts only once."""
        if self._thread.ident is None:
            self._thread.start()

    def stop(self) -> None:
        """Before the lines are closed, and before the roles of another attempt are forked."""
        self._is_over.set()
        if self._thread.ident is not None:
            self._thread.join()

    def _run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        self.beat()
        while not self._is_over.wait(1):
            self.beat()

    def beat(self) -> None:
        is_well = not any(map(_is_stopped, [*self._parents, *family(os.getpid())]))
        for member, line in list(self._lines.items()):
            try:
                if is_well:
                    line.send("beat")
                self._count(member, line)
            except OSError:
                # A line that has broken is the watch's news.
                del self._lines[member]

    def _count(self, member: Member, line: Line) -> None:
        if list(iter(line.poll, None)):
            self._missed[member] = 0
        elif member in self._missed:
            self._missed[member] += 1
            if self._missed[member] >= SECONDS_OF_STILLNESS:
                self.silent = self.silent or member


def _is_stopped(process: int) -> bool:
    """By a signal. One that a debugger holds has another letter, and is let be."""
    try:
        return Path(f"/proc/{process}/stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
    except OSError:
        return False
