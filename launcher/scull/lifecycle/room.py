"""Names a full disk as the cause, where a role only dies of it or leaves a file cut off."""

from __future__ import annotations

import errno
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scull.errors import RoleDiedError, ScullError
from scull.weights.shards import SAVING_FOLDERS

_CUT_OFF = ("bad-tensor", "save-failed", "load-failed")
_PADDLE_GAVE_UP = 255
_NEXT_TO_NOTHING = 1 << 20


@contextmanager
def naming_full_disk(scratch: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ScullError) as error:
        if not _is_for_lack_of_room(error, scratch):
            raise
        total, _, free = shutil.disk_usage(scratch)
        raise ScullError(
            "scratch-full",
            f"the disk of {scratch.parent} has no room for the job's temporary files:"
            f" {free / 2**20:,.1f} of its {total / 2**20:,.1f} MiB are free",
            "make room, or set TMPDIR to a folder that can hold the weights as text;"
            " an earlier checkpoint is unchanged",
        ) from None


def _is_for_lack_of_room(error: OSError | ScullError, scratch: Path) -> bool:
    total, _, free = shutil.disk_usage(scratch)
    is_full = free < min(_NEXT_TO_NOTHING, total // 16)
    if isinstance(error, OSError):
        is_here = is_full or str(error.filename).startswith(str(scratch))
        return is_here and error.errno in (errno.ENOSPC, errno.EDQUOT)
    if isinstance(error, RoleDiedError):
        # A server that cannot write a shard removes it before it gives up, which frees the room.
        was_saving = any((scratch / name).exists() for name in SAVING_FOLDERS)
        gave_up = was_saving and error.role_exit_code == _PADDLE_GAVE_UP
        return gave_up or (is_full and error.signal != signal.SIGKILL)
    return is_full and error.code in _CUT_OFF
