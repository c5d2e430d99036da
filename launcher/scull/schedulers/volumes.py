"""The volumes through which pods see a run's files, at the paths that the user gave."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from scull.errors import UsageError, notice
from scull.options import SubmitOptions

DEFAULT_CLAIM = "scull"
_VOLUME = re.compile(r"([a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?):(/.*)", re.DOTALL)


class Mount(NamedTuple):
    claim: str
    folder: Path
    within: str = ""
    """The part of the claim that is mounted, if not all."""


def mounts(options: SubmitOptions) -> list[Mount]:
    """A pod's own files go with it, so all that a run writes must be on a volume."""
    written = [_absolute(each).parent for each in options.written_folders()]
    found = list(map(_given, options.volume)) or _mirrored([*written, *_read_folders(options)])
    if len({each.folder for each in found}) < len(found):
        raise UsageError("submit-option", "two volumes have one folder", "give each its own")
    for path, parent in zip(options.written_folders(), written):
        if not any(parent.is_relative_to(each.folder) for each in found):
            raise UsageError(
                "submit-option",
                f"{path} is not inside a volume, so it would be lost with its pod",
                "name a folder below the DIR of a --volume CLAIM:DIR",
            )
    return found


def _given(text: str) -> Mount:
    match = _VOLUME.fullmatch(text)
    if not match or _absolute(match[2]) == Path("/"):
        raise UsageError(
            "submit-option",
            f'--volume is "{text}"',
            "give a persistent volume claim and the folder to mount it at, as in training:/shared",
        )
    return Mount(match[1], _absolute(match[2]))


def _mirrored(folders: list[Path]) -> list[Mount]:
    """One claim that holds each file under the path that it has here."""
    kept = set(folders) - {Path("/")}
    outermost = sorted(each for each in kept if kept.isdisjoint(each.parents))
    notice(
        "submit-volume",
        f'the pods take {", ".join(map(str, outermost))} from the claim "{DEFAULT_CLAIM}",'
        " under the same paths",
        "--volume CLAIM:DIR mounts a claim of your own",
    )
    return [Mount(DEFAULT_CLAIM, each, str(each.relative_to("/"))) for each in outermost]


def _read_folders(options: SubmitOptions) -> Iterator[Path]:
    yield _absolute(options.job)
    for pattern in options.read_paths():
        parts = _absolute(pattern).parts
        # The parent, since a delta needs the checkpoints beside it.
        yield Path(*takewhile(lambda part: not re.search(r"[*?[]", part), parts[:-1]))


def _absolute(path: Path | str) -> Path:
    return Path(os.path.abspath(path))
