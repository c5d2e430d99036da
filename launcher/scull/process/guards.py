"""Finds, in a dead role's log, the id at which a lookup or its guard stopped the step."""

from __future__ import annotations

import mmap
import re
from pathlib import Path

from scull.errors import ScullError

# The first line is the last of the op's call stack, where the pass guard-ids has put it. Paddle's
# own words follow, and differ from op to op and from version to version.
_STOP = re.compile(
    rb'checks the ids of table "(.*)", of (\d+) rows'
    rb"(?s:.{0,2000}?)(?:but the value given is |but got |Input index\()(-?\d+)"
)


def stray_id(role: str, log: Path, since: int) -> ScullError | None:
    """Paddle's threads dump whole tensors after the error, so it may be far from the log's end."""
    try:
        with log.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
            found = _STOP.search(text, since)
            if not found:
                return None
            table, rows, key = (each.decode(errors="replace") for each in found.groups())
    except (OSError, ValueError):
        return None
    return ScullError(
        "id-range",
        f'{role}: the program computed id {key} for table "{table}", which has {int(rows):,} rows',
        "correct the data or the ops that make the id, or give the table more rows",
    )
