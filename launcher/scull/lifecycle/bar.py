"""The last line of a terminal, on which tqdm draws."""

from __future__ import annotations

import io
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

_LEAST_BAR = 10


class Bar(io.TextIOBase):
    """Text that is written to it takes the bar's place, so it can stand in for the terminal.

    There is no tqdm object, whose thread and lock would not suit a process that forks.
    """

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._print: Callable[[str], None] | None = None

    def draw(self, task: str, done: float | None, figures: str) -> None:
        # Only now, when the roles have started.
        from tqdm import tqdm

        # The figures go as the unit, since tqdm puts a comma before a postfix.
        form = "{desc}: {unit}" if done is None else "{desc} {percentage:3.0f}%|{bar}| {unit}"
        width = self._width() - 1
        if done is not None and len(f"{task} 100%|| {figures}") + _LEAST_BAR > width:
            form = form.replace("|{bar}|", "")
        is_ascii = not (self._terminal.encoding or "").lower().startswith("utf")
        line = tqdm.format_meter(
            min(done or 0, 1), 1, 0, width, task, is_ascii, figures, bar_format=form
        )
        self._print = self._print or tqdm.status_printer(self._terminal)
        self._print(line)

    def clear(self) -> None:
        if self._print:
            shown, self._print = self._print, None
            shown("")
            self._terminal.write("\r")
            self._terminal.flush()

    def write(self, text: str) -> int:
        self.clear()
        return self._terminal.write(text)

    def flush(self) -> None:
        self._terminal.flush()

    def _width(self) -> int:
        with suppress(OSError):
            if columns := os.get_terminal_size(self._terminal.fileno()).columns:
                return columns
        return shutil.get_terminal_size().columns or 80
