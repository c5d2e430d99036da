"""Finds the data files that paths, folders and globs name."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from scull.data.content import unreadable
from scull.errors import UsageError

_LEFTOVER = re.compile(
    r"""
    \..*                                              # Hidden.
    | _[^=]* | .*\._COPYING_ | .*_\$folder\$          # Hadoop's, but for partitions like _day=1.
    | .*~ | \#.*\# | ~\$.*                            # Editors'.
    | .*\.(bak|backup|old|orig|rej|save|sw[op])(\.?\d+)?
    | .*\.(crc|md5|sha\d+)                            # Checksums.
    | .*\.(te?mp|partial|filepart|crdownload|inprogress)  # Unfinished copies.
    | Thumbs\.db | desktop\.ini | .*:Zone\.Identifier | lost\+found
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


_DESCRIPTOR = re.compile(r"/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+")


class Found(NamedTuple):
    files: list[Path]
    """In the order of the patterns."""
    skipped: list[Path]
    """The files and folders that tools have left among them."""


def find_files(patterns: Sequence[str]) -> Found:
    """Opens nothing, so a FIFO is refused with its content untouched."""
    found = Found([], [])
    expanded = [os.path.expanduser(pattern) for pattern in patterns]
    # The shell makes a list of `day/*`, in which a leftover stands beside the data.
    folders = {Path(each).parent for each in expanded if not _is_leftover(Path(each).name)}
    # So it does of `*/*`, or of what `find` prints, where Hadoop's drafts lie deeper.
    has_data = not all(map(_draft_folder, map(Path, expanded)))
    for pattern in expanded:
        path = Path(pattern)
        drafts = _draft_folder(path)
        try:
            if not os.path.exists(pattern):
                more = _match(pattern)
            elif _is_leftover(path.name) and path.parent in folders:
                found.skipped.append(path)
                continue
            elif has_data and drafts:
                found.skipped.append(drafts)
                continue
            else:
                more = _walk(path)
        except OSError as error:
            raise unreadable(error.filename or pattern, error) from None
        if not more.files:
            raise _missing(pattern, more.skipped)
        found.files.extend(more.files)
        found.skipped.extend(more.skipped)
    found.skipped[:] = dict.fromkeys(found.skipped)
    found.files[:] = map(_lasting, found.files)
    for file in found.files:
        if not file.is_file():
            raise UsageError(
                "data-unreadable",
                f"{file} is not a regular file",
                "save the data to a file: each trainer opens its files anew in every epoch",
            )
    return found


def _draft_folder(path: Path) -> Path | None:
    return next((each for each in list(path.parents)[::-1] if each.name == "_temporary"), None)


def _lasting(file: Path) -> Path:
    """A name such as /dev/stdin would mean another file in a trainer's process."""
    return file.resolve() if _DESCRIPTOR.fullmatch(str(file)) and file.is_file() else file


def _match(pattern: str) -> Found:
    # A pattern such as *.bak or _old/* asks for what would otherwise be skipped.
    asked = [part for part in Path(pattern).parts if _is_leftover(part)]

    def is_unwanted(name: str) -> bool:
        return _is_leftover(name) and not any(fnmatchcase(name, part) for part in asked)

    files: list[Path] = []
    skipped: list[Path] = []
    for path in sorted(map(Path, glob.glob(pattern, recursive=True))):
        unwanted = [each for each in (path, *path.parents) if is_unwanted(each.name)]
        more = Found([], unwanted[-1:]) if unwanted else _walk(path)
        files += more.files
        skipped += more.skipped
    # "**" matches both a folder and the files in it.
    return Found(list(dict.fromkeys(files)), list(dict.fromkeys(skipped)))


def _walk(root: Path) -> Found:
    found = Found([], [])
    visited = set()
    pending = [root]
    while pending:
        path = pending.pop()
        if path != root and _is_leftover(path.name):
            found.skipped.append(path)
        elif not path.is_dir():
            found.files.append(path)
        elif path.resolve() not in visited:
            visited.add(path.resolve())
            pending += sorted(path.iterdir(), reverse=True)
    return found


def _is_leftover(name: str) -> bool:
    return name != ".." and bool(_LEFTOVER.fullmatch(name))


def _missing(pattern: str, skipped: Sequence[Path]) -> UsageError:
    but = f", only leftovers such as {skipped[0]}" if skipped else ""
    return UsageError(
        "data-missing",
        f'no data file matches "{pattern}"{but}',
        "name a file, a folder or a glob; folders and globs skip hidden files, backups and"
        " unfinished copies",
    )
