"""Puts a folder or a file in place whole, or not at all, whenever the process is killed."""

from __future__ import annotations

import ctypes
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scull.errors import notice

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_NEW, _OLD = "new", "old"


@contextmanager
def draft_of(place: Path) -> Iterator[Path]:
    """A free path beside `place`. What has been made there takes its place at the end."""
    place.parent.mkdir(parents=True, exist_ok=True)
    tidy(place)
    scratch = Path(tempfile.mkdtemp(prefix=_prefix(place), dir=place.parent))
    with _claim(scratch):
        draft = scratch / _NEW
        try:
            yield draft
            for path in (*(draft.rglob("*") if draft.is_dir() else ()), draft):
                _sync(path)
            _replace(place, draft, scratch / _OLD)
            _sync(place.parent)
        finally:
            if not place.exists() and (scratch / _OLD).exists():
                (scratch / _OLD).rename(place)
            shutil.rmtree(scratch)


def remove(place: Path) -> None:
    """Moves a folder aside first, so that a kill leaves no part of it in its place."""
    scratch = Path(tempfile.mkdtemp(prefix=_prefix(place), dir=place.parent))
    place.rename(scratch / _NEW)
    shutil.rmtree(scratch)


def recover(place: Path) -> None:
    """Puts back a folder that a killed process had moved aside, and not yet replaced."""
    place = place.resolve()
    if not place.exists():
        for abandoned in _abandoned(place):
            if (abandoned / _OLD).exists() and not place.exists():
                (abandoned / _OLD).rename(place)
                notice("recovered", f"a save was cut short, so the previous {place} is back")


def tidy(place: Path) -> None:
    """Removes the drafts of processes that were killed."""
    recover(place)
    for abandoned in _abandoned(place.resolve()):
        shutil.rmtree(abandoned, ignore_errors=True)


def _replace(place: Path, draft: Path, aside: Path) -> None:
    if place.is_dir():
        if _exchange(place, draft):
            return
        place.rename(aside)
    draft.rename(place)


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two paths in one step. False on a file system that cannot, such as NFS."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None)
    paths = (_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second))
    return swap is not None and swap(*paths, _RENAME_EXCHANGE) == 0


def _prefix(place: Path) -> str:
    return f".scull-{hashlib.sha256(os.fsencode(place.name)).hexdigest()[:12]}-"


def _abandoned(place: Path) -> Iterator[Path]:
    """The scratch folders of saves to this place whose processes are gone."""
    for scratch in sorted(place.parent.glob(f"{_prefix(place)}*")):
        with suppress(FileNotFoundError, PermissionError), _claim(scratch) as is_free:
            # An empty one may be about to be claimed by its maker.
            if is_free and any(scratch.iterdir()):
                yield scratch


@contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """The kernel ends a claim with its process. Where there are no locks, every claim holds."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except OSError as error:
            is_free = not isinstance(error, BlockingIOError)
        yield is_free
    finally:
        os.close(descriptor)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError:
        # Some file systems cannot do it for a folder.
        if not path.is_dir():
            raise
    finally:
        os.close(descriptor)
