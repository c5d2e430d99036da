"""How the API takes files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Union

from scull.errors import UsageError

if TYPE_CHECKING:
    from collections.abc import Iterable

PathName = Union[str, "os.PathLike[str]"]
Files = Union[PathName, "Iterable[PathName]"]
"""One file, folder or glob, or several."""


def path_of(path: PathName) -> Path:
    """Absolute, since a loop may change its folder while its role's process does not."""
    return Path(os.path.expanduser(path)).absolute()


def paths_of(files: Files) -> list[str]:
    several = [files] if isinstance(files, (str, os.PathLike)) else files
    return [spelt(path_of(each)) for each in several]


def sources_of(paths: Files | None) -> list[str]:
    """Those of a warm start stay as they are written, since each may be NAME=PATH."""
    if paths is None:
        return []
    several = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    return require_some(list(map(spelt, several)), "warm_start")


def spelt(path: PathName) -> str:
    """The name by which Scull's processes, which read names as UTF-8, find the same file."""
    try:
        return os.fsencode(os.path.expanduser(path)).decode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise UsageError(
            "name-encoding",
            f"this Python writes names in {error.encoding}, which cannot spell {path!a}",
            "start it with -X utf8, or in a UTF-8 locale",
        ) from None


def require_some(paths: list[str], argument: str) -> list[str]:
    if not paths:
        raise UsageError(
            "data-missing", f"{argument} names no files", "check the pattern that made the list"
        )
    return paths
