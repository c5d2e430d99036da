"""Picks, from a dead role's log, the lines that say why it died."""

from __future__ import annotations

import mmap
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
    | error\ message:\ In\ user\ code:
    | No\ stack\ trace\ in\ paddle
    | \*\*\*\ Check\ failure\ stack\ trace
    """,
    re.VERBOSE,
)
_FAILED_OP = re.compile(rb"\[operator < \w+ > error\]")
_LOST_LINK = re.compile(
    r"operator < (send|recv|prefetch|distributed_lookup_table|\w+_barrier) >|grpc_client\.cc"
)
_SHAPES = re.compile(r"shape|dimension", re.IGNORECASE)
_PYTHON_FRAME = re.compile(r'^( +)File ".*", line \d+.*\n(?:\1 +.*\n)*', re.MULTILINE)


def telling_lines(log: Path, since: int = 0) -> list[str]:
    """The last lines, without chatter and stack frames. Earlier attempts wrote `since` bytes.

    If an op failed, they end with its message: Paddle's threads follow that with whole tensors.
    """
    try:
        with log.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
            failure = _FAILED_OP.search(text, since)
            end = failure.end() if failure else len(text)
            tail = text[max(since, end - _TAIL_BYTES) : end].decode(errors="replace")
    except (OSError, ValueError):
        return []
    lines = _PYTHON_FRAME.sub("", tail).splitlines()
    return [line.strip() for line in lines if not _NOISE.match(line)][-_LINES:]


def has_failed_op(lines: list[str]) -> bool:
    return any(_FAILED_OP.search(line.encode()) for line in lines)


def has_lost_link(lines: list[str]) -> bool:
    """A classic trainer stops in the op that talks to a server."""
    return any(map(_LOST_LINK.search, lines))


def is_about_shapes(lines: list[str]) -> bool:
    return has_failed_op(lines) and any(map(_SHAPES.search, lines))
