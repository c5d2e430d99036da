"""A run's scratch folder and its logs. They go when it ends or, if it is killed, with the next."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from scull.errors import RoleDiedError
from scull.options import LaunchOptions

# A locked file. The kernel unlocks it when the last process of the run is gone, however it went.
_CLAIM = ".scull-run"
_PLAIN_FOLDER = "/tmp"


@contextmanager
def workspace(options: LaunchOptions) -> Iterator[tuple[Path, Path]]:
    """A scratch folder and one for logs. The logs stay if they are asked for, or a role dies."""
    # Paddle hands paths to a shell unquoted, so it only ever sees plain ones from here.
    usual = tempfile.gettempdir()
    plain = usual if re.fullmatch(r"[\w/.-]+", usual, re.ASCII) else _PLAIN_FOLDER
    inferences = [options.inference] if options.inference else []
    for parent in {Path(usual), Path(plain), *(each.parent for each in inferences)}:
        _remove_abandoned(parent)
    with ExitStack() as stack:
        # The Java side makes that folder, and removes it unless it is killed.
        for folder in inferences:
            stack.enter_context(_claim(folder))
        scratch = Path(tempfile.mkdtemp(prefix="scull-", dir=plain))
        logs = options.log_dir or Path(tempfile.mkdtemp(prefix="scull-logs-"))
        doomed = [scratch] if options.log_dir else [scratch, logs]
        for folder in doomed:
            stack.enter_context(_claim(folder))
        try:
            yield scratch, logs
        except RoleDiedError:
            doomed = [scratch]
            raise
        finally:
            for folder in doomed:
                _remove(folder)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """For what must be there before the workspace is. If it is left, the next run removes it."""
    folder = Path(tempfile.mkdtemp(prefix="scull-"))
    with _claim(folder):
        try:
            yield folder
        finally:
            _remove(folder)


@contextmanager
def _claim(folder: Path) -> Iterator[None]:
    """A folder that cannot be claimed, as on a file system without locks, is never cleared."""
    with ExitStack() as stack:
        with suppress(OSError):
            # It gets its name only once it is locked, or another run might take it for abandoned.
            draft = folder / f"{_CLAIM}.new"
            stack.callback(_unlink, draft)
            fcntl.flock(stack.enter_context(draft.open("wb")), fcntl.LOCK_EX)
            draft.rename(folder / _CLAIM)
            stack.callback(_unlink, folder / _CLAIM)
        yield


def _unlink(path: Path) -> None:
    """Python 3.7, on which the API also runs, has no missing_ok."""
    with suppress(FileNotFoundError):
        path.unlink()


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob("scull-*"):
        with suppress(OSError):
            if not folder.is_symlink() and folder.stat().st_uid == os.geteuid():
                with (folder / _CLAIM).open("r+b") as claim:
                    fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    # A run that ends takes its claim off the logs that it keeps, and then unlocks.
                    if (folder / _CLAIM).exists():
                        _remove(folder)


def _remove(folder: Path) -> None:
    """The claim goes last, so that the next run finishes the work if this one is killed at it."""
    with suppress(OSError):
        for entry in folder.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
