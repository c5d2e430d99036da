"""Reads a key-to-vector file: on each line a key, and its values with spaces or tabs between."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from scull.errors import UsageError
from scull.weights import arrays
from scull.weights.overlay import Vectors
from scull.weights.progress import RowCounter
from scull.weights.warm.source import unreadable

SUFFIXES = (".tsv", ".vec", ".txt")
_BYTES_AT_ONCE = 1 << 22
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def record_of(width: int) -> np.dtype[Any]:
    """As in an export's `.rows` file."""
    return np.dtype([("key", "<u8"), ("row", "<f4", (width,))])


def read(path: Path) -> Vectors:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            parts = _parts(path, file)  # type: ignore[arg-type]
            first = next(parts, None)
            if first is None:
                raise unreadable(path, "it has no rows")
            records = arrays.gathered((it.tobytes() for it in chain([first], parts)), first.dtype)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise unreadable(path, "it is cut off, or is no gzip file") from None
    return Vectors(path, records["key"], records["row"])


def _parts(path: Path, file: IO[bytes]) -> Iterator[NDArray[Any]]:
    counter, done, width = RowCounter(f"reading {path}"), 0, 0
    while lines := file.readlines(_BYTES_AT_ONCE):
        if not done:
            lines[0] = lines[0].removeprefix(_BYTE_ORDER_MARK)
            lines[0] = b"" if _is_heading(lines) else lines[0]
        if rows := [line for line in lines if line.strip()]:
            width = width or len(rows[0].split()) - 1
            try:
                yield _records(rows, width)
            except ValueError:
                raise _fault(path, lines, done, width) from None
        done += len(lines)
        counter.add(len(rows))


def _is_heading(lines: list[bytes]) -> bool:
    """word2vec's files start with their numbers of rows and of values."""
    first, width = lines[0].split(), len(lines[1].split()) - 1 if len(lines) > 1 else 0
    return width > 1 and len(first) == 2 and first[1] == b"%d" % width


def _records(lines: list[bytes], width: int) -> NDArray[Any]:
    texts, values = zip(*(line.split(None, 1) if width else [] for line in lines))
    keys = list(map(int, texts))
    rows = np.loadtxt(values, np.float32, comments=None, ndmin=2)
    if rows.shape != (len(lines), width) or min(keys) < -(2**63) or max(keys) >= 2**64:
        raise ValueError(rows.shape)
    records = np.empty(len(lines), record_of(width))
    records["key"], records["row"] = np.array([key % 2**64 for key in keys], np.uint64), rows
    return records


def _fault(path: Path, lines: list[bytes], done: int, width: int) -> UsageError:
    def is_row(line: bytes) -> bool:
        try:
            return not line.strip() or len(_records([line], width)) == 1
        except ValueError:
            return False

    number, line = next(each for each in enumerate(lines, done + 1) if not is_row(each[1]))
    shown = line.strip()[:60].decode("latin-1")
    return UsageError(
        "bad-vectors",
        f"a line is not a key and {width or 'its'} numbers: {shown!a}",
        "write a whole number of 64 bits, a tab, and the same number of values on every line",
        location=f"{path}:{number}",
    )
