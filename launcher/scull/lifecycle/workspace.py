"""A run's scratch folder and its logs, which go when it ends."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scull.errors import RoleDiedError
from scull.options import LaunchOptions


@contextmanager
def workspace(options: LaunchOptions) -> Iterator[tuple[Path, Path]]:
    """A scratch folder and one for logs."""
    logs = options.log_dir or Path(tempfile.mkdtemp(prefix="scull-logs-"))
    keep_logs = bool(options.log_dir)
    try:
        with _scratch() as scratch:
            yield Path(scratch), logs
    except RoleDiedError:
        keep_logs = True
        raise
    finally:
        if not keep_logs:
            shutil.rmtree(logs, ignore_errors=True)


def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Paddle hands paths to a shell unquoted, so it only ever sees plain ones from here."""
    is_plain = re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII)
    return tempfile.TemporaryDirectory(prefix="scull-", dir=None if is_plain else "/tmp")
