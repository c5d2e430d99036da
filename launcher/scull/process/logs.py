"""Picks, from a dead role's log, the lines that say why it died."""

from __future__ import annotations

import os
import re
from pathlib import Path

_TAIL_BYTES = 1 << 16
_LINES = 6
_NOISE = re.compile(
    r"""
      [\s^~=*-]*$                           # blank lines, rulers and carets
    | I\d{4}\s\d\d:                         # glog's information
    | \s*@\s+(0x[0-9a-f]+|\(nil\))          # glog's stack frames
    | \d+\s{2,}\S                           # Paddle's stack frames
    | \s*\[(TimeInfo|SignalInfo):
    | \s*(C\+\+\ )?Traceback\ \(
    | \s*Error\ Message\ Summary
    | No\ stack\ trace\ in\ paddle
    | \*\*\*\ Check\ failure\ stack\ trace
    """,
    re.VERBOSE,
)
_PYTHON_FRAME = re.compile(r'^( +)File ".*", line \d+.*\n(?:\1 +.*\n)*', re.MULTILINE)


def telling_lines(log: Path, since: int = 0) -> list[str]:
    """The last lines, without chatter and stack frames. Earlier attempts wrote `since` bytes."""
    try:
        with log.open("rb") as file:
            file.seek(max(since, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            tail = file.read().decode(errors="replace")
    except OSError:
        return []
    lines = _PYTHON_FRAME.sub("", tail).splitlines()
    return [line.strip() for line in lines if not _NOISE.match(line)][-_LINES:]
