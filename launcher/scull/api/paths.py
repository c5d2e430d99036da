"""How the API takes files."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Union

if TYPE_CHECKING:
    from collections.abc import Iterable

PathName = Union[str, "os.PathLike[str]"]
Files = Union[PathName, "Iterable[PathName]"]
"""One file, folder or glob, or several."""


def paths_of(files: Files) -> list[str]:
    several = [files] if isinstance(files, (str, os.PathLike)) else files
    return [os.path.abspath(os.path.expanduser(each)) for each in several]
