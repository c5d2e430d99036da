"""The libraries that show progress. Where Python lacks one, the cache gets it on first use.

A job trains without them, so one that cannot be installed is no error. This module loads on
Python 3.7, and without NumPy.
"""

from __future__ import annotations

import importlib.util
import os
import sys
import time
from contextlib import suppress
from functools import lru_cache

from scull.environment import cache_folder, cached_python
from scull.errors import ScullError, UsageError, notice
from scull.options import LaunchOptions, RunOptions

# Without a network, pip takes long to give up.
_SECONDS_BETWEEN_TRIES = 24 * 3600


def prepare_extras(options: LaunchOptions) -> None:
    """Installs those that this command will use. In a job's private network, pip could not."""
    draws_bar(options)
    writes_events(options)


def draws_bar(options: LaunchOptions) -> bool:
    # A Python loop prints what it likes, on the same terminal.
    is_directed = isinstance(options, RunOptions) and bool(options.orders)
    return wants_bar() and not is_directed and _has("tqdm", ">=4.60,<5", "progress bar")


def writes_events(options: LaunchOptions) -> bool:
    has_curves = isinstance(options, RunOptions) and options.log_dir is not None
    return has_curves and _has("tensorboardX", ">=2.6.2,<3", "event file for TensorBoard")


def wants_bar() -> bool:
    chosen = os.environ.get("SCULL_PROGRESS")
    if not chosen:
        return bool(sys.stderr and sys.stderr.isatty()) and os.environ.get("TERM") != "dumb"
    if chosen not in ("bar", "lines"):
        raise UsageError(
            "progress-variable", f'SCULL_PROGRESS is "{chosen}"', "set it to bar or lines"
        )
    return chosen == "bar"


@lru_cache(maxsize=None)  # noqa: UP033
def _has(library: str, versions: str, purpose: str) -> bool:
    """Makes it importable. This Python's own packages keep their precedence."""
    if importlib.util.find_spec(library):
        return True
    name = f"{library.lower()}-python3.{sys.version_info.minor}"
    failure = cache_folder() / f"{name}.failed"
    try:
        has_just_failed = time.time() < failure.stat().st_mtime + _SECONDS_BETWEEN_TRIES
    except OSError:
        has_just_failed = False
    if not has_just_failed:
        try:
            python = cached_python(name, [library + versions], library)
            sys.path += map(str, python.parents[1].glob("lib/python3*/site-packages"))
            return True
        except ScullError as error:
            with suppress(OSError):
                failure.write_text(error.render() + "\n", "utf-8")
    notice(
        "library-missing",
        f"there is no {purpose}, since {library} could not be installed in {cache_folder()}",
        f"install it in {sys.executable}, or remove {failure.name} there to try again today",
    )
    return False
