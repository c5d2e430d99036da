"""Finds columns by their names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from scull.data.tabular.cells import show
from scull.errors import UsageError, some

_LISTED = 12


def positions(header: Sequence[str], wanted: Mapping[str, str], place: object) -> dict[str, int]:
    """Letter case counts only between names that differ in nothing else.

    `wanted` has each column with a feed that reads it, or nothing if it is only kept.
    """
    by_name: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(header):
        by_name[_folded(name)].append(index)
    found = {}
    for name, feed in wanted.items():
        alike = by_name.get(_folded(name), [])
        matches = [index for index in alike if header[index].strip() == name] or alike
        if len(matches) > 1:
            raise UsageError(
                "column-ambiguous",
                f'columns {matches[0] + 1} and {matches[1] + 1} are both called "{name}"',
                "rename or remove one of them",
                location=str(place),
            )
        if not matches:
            raise _missing(header, name, feed, str(place))
        found[name] = matches[0]
    return found


def count_among(names: Sequence[str], cells: Sequence[str]) -> int:
    return len({*map(_folded, names)} & {*map(_folded, cells)})


def _folded(name: str) -> str:
    return name.strip().casefold()


def _missing(header: Sequence[str], name: str, feed: str, place: str) -> UsageError:
    listed = some([show(each) for each in header], _LISTED)
    near = get_close_matches(name, header, 1)
    remedy = (
        'name the feed\'s column with "from", under columns in job.yaml' if feed else "check it"
    )
    reader = f'feed "{feed}" reads' if feed else "--keep names"
    return UsageError(
        "column-missing",
        f'{reader} the column "{name}", which is not among {listed}',
        f"did you mean {show(near[0])}? If not, {remedy}" if near and not feed else remedy,
        location=place,
    )
