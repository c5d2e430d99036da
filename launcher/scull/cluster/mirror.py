"""Keeps each classic trainer's board up to date with the others' rows, by way of the leader's."""

from __future__ import annotations

import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from scull.cluster.line import Line, await_any
from scull.process.board import Board

_SECONDS_BETWEEN_LOOKS = 0.0005


def mirror(path: Path, rank: int, lines: Mapping[int, Line], _reporter: object) -> None:
    """`lines` are by rank. Runs until the process is ended; a broken line is the watch's news."""
    board = Board(path, rank)
    sent: dict[int, list[int]] = {}
    with suppress(OSError):
        while True:
            rows = {each: board.row(each) for each in ([rank, *lines] if rank == 0 else [rank])}
            changed = [[each, row] for each, row in rows.items() if sent.get(each) != row]
            sent = rows
            for line in lines.values():
                if changed:
                    line.send("rows", rows=changed)
                while (message := line.poll()) is not None:
                    for each, row in message["rows"]:
                        if each != rank:
                            board.copy_row(each, row)
            await_any(lines.values(), _SECONDS_BETWEEN_LOOKS)
    signal.pause()
