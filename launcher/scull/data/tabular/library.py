"""Finds Arrow. Where Python lacks it, the cache gets it in an environment of its own.

So no other environment is ever changed. This module loads on Python 3.7, and without NumPy.
"""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from scull.data.columns import Csv
from scull.data.finding import find_files
from scull.data.tabular.formats import is_table_output, looks_tabular
from scull.environment import cached_python, installed_version
from scull.errors import ScullError
from scull.options import LaunchOptions

_OLDEST_ARROW = 17


@lru_cache(maxsize=1)
def arrow_python() -> Path:
    """One that has Arrow and NumPy. `make_importable` must not make this one pass for it."""
    major = installed_version("pyarrow").partition(".")[0]
    if major.isdigit() and int(major) >= _OLDEST_ARROW and importlib.util.find_spec("numpy"):
        return Path(sys.executable)
    requirements = [f"pyarrow>={_OLDEST_ARROW}", "numpy"]
    return cached_python(f"arrow-python3.{sys.version_info.minor}", requirements, "pyarrow")


def prepare(options: LaunchOptions, patterns: Sequence[str], csv: Csv | None) -> None:
    """Installs it if this command will need it. In a job's private network, pip could not."""
    if (csv and patterns) or (
        options.output and is_table_output(options.output, options.sample_id)
    ):
        arrow_python()
    elif not options.pipe_command:
        prepare_for(patterns)


def prepare_for(patterns: Sequence[str]) -> None:
    """Installs it if some of these files need it."""
    is_needed = False
    # The check before launch reports a file that is missing or unreadable.
    with suppress(ScullError):
        is_needed = any(map(looks_tabular, find_files(patterns).files))
    if is_needed:
        arrow_python()


def make_importable() -> None:
    """For a process that needs Arrow itself. Its own packages keep their precedence."""
    if importlib.util.find_spec("pyarrow") is None:
        sys.path += map(str, arrow_python().parents[1].glob("lib/python3*/site-packages"))
