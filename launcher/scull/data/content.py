"""A data file's bytes, whether or not it is compressed."""

from __future__ import annotations

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, FileIO
from pathlib import Path

from scull.data.gauge import Gauge
from scull.errors import UsageError

_GZIP_MAGIC = b"\x1f\x8b"
# Python looks for the end of a line byte by byte, if that lies beyond its buffer.
_BUFFER_BYTES = 1 << 18


@contextmanager
def opened(
    path: Path, gauge: Gauge | None = None
) -> Iterator[BufferedReader[FileIO] | gzip.GzipFile]:
    try:
        with BufferedReader(FileIO(path), _BUFFER_BYTES) as file:
            if gauge:
                gauge.follow_bytes(path, file.tell)
            if file.peek(2).startswith(_GZIP_MAGIC):
                with gzip.GzipFile(fileobj=file) as unzipped:
                    yield unzipped
            else:
                yield file
    except (OSError, EOFError, zlib.error) as error:
        # Before Python 3.8, gzip raises a plain OSError. Only the system's own have a number.
        if isinstance(error, OSError) and error.errno is not None:
            raise unreadable(path, error) from None
        raise UsageError(
            "data-unreadable",
            f"{path} is a damaged or cut-off gzip file: {error}",
            "copy or compress it again",
        ) from None


def unreadable(path: Path | str, error: OSError) -> UsageError:
    return UsageError(
        "data-unreadable",
        f"cannot read {path}: {error.strerror or error}",
        "check the path and its permissions",
    )


def without_bom(data: bytes) -> bytes:
    return data[len(codecs.BOM_UTF8) :] if data.startswith(codecs.BOM_UTF8) else data
