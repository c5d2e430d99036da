"""Tells whether a job's processes are at work on files, as in a load or a save."""

from __future__ import annotations

import os
import stat
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_SECONDS_BETWEEN_LOOKS = 1


def family(root: int) -> Iterator[int]:
    """The process and all below it, a generation at a time."""
    pending = deque([root])
    while pending:
        yield (process := pending.popleft())
        with suppress(OSError):
            for children in Path(f"/proc/{process}/task").glob("*/children"):
                # A thread that has just ended must not hide the children of the others.
                with suppress(OSError):
                    pending += map(int, children.read_bytes().split())


class FileWork:
    """CPU time would not tell: Paddle's threads spin and poll while they wait."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._positions: set[tuple[int, bytes]] = set()
        self.postpone()

    def postpone(self) -> None:
        """For when the job is known to be at work."""
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def has_advanced(self) -> bool:
        """Whether a file is open at a new position since the last look, if another is due."""
        if time.monotonic() < self._next_look:
            return False
        self.postpone()
        before = self._positions
        self._positions = {each for process in family(self._root) for each in _positions(process)}
        return not self._positions <= before


def _positions(process: int) -> Iterator[tuple[int, bytes]]:
    """Of each open file. Logs are left out, since a role that is stuck may well go on logging."""
    with suppress(OSError):
        for descriptor in os.listdir(f"/proc/{process}/fd"):
            with suppress(OSError, IndexError):
                file = os.stat(f"/proc/{process}/fd/{descriptor}")
                if stat.S_ISREG(file.st_mode) and file.st_size:
                    words = Path(f"/proc/{process}/fdinfo/{descriptor}").read_bytes().split()
                    position, flags = words[1], int(words[3], 8)
                    if int(descriptor) > 2 and not flags & os.O_APPEND:
                        yield file.st_ino, position
