"""Makes a name mean the same file in every locale: its bytes are always read as UTF-8.

Java, Python and Paddle hand names to each other as text, so all must agree on the encoding. The
locale's own variables stay as the user set them, since a pipe command inherits them.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import suppress

from scull.errors import UsageError


def enter_utf8() -> None:
    """For the start of a script, which runs again if this Python has another encoding."""
    restore_locale()
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.argv])


def restore_locale() -> None:
    """Python sets LC_CTYPE for its children if it starts in the C locale."""
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        first = dict(each.partition(b"=")[::2] for each in file.read().split(b"\0"))
        os.environb.pop(b"LC_CTYPE", None)
        if b"LC_CTYPE" in first:
            os.environb[b"LC_CTYPE"] = first[b"LC_CTYPE"]


def require_utf8(names: Iterable[str]) -> None:
    for name in names:
        shown = name.encode(errors="surrogateescape").decode(errors="replace")
        if shown != name:
            raise UsageError(
                "name-encoding",
                f'"{shown}" is not valid UTF-8, as names must be in every locale',
                "rename it, as with convmv; a folder of data may hold files of any name",
            )
