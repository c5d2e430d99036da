"""Weights that come from other files than a checkpoint's. Large ones are mapped, not held."""

from __future__ import annotations

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scull.errors import ScullError

_VALUES_AT_ONCE = 1 << 20
_HELD_BYTES = 16 << 20


class Array(NamedTuple):
    """Stands where a SavedTensor may."""

    path: Path
    value: NDArray[Any]

    def read(self) -> NDArray[Any]:
        return self.value

    def unpatched(self) -> NDArray[Any]:
        return self.value


def in_parts(value: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each part's first row, and its rows. A mapped file gives its pages back as they pass."""
    memory: Any = value
    while isinstance(memory, np.ndarray):
        memory = memory.base
    step = max(1, _VALUES_AT_ONCE // max(1, value[:1].size))
    for first in range(0, len(value), step):
        yield first, value[first : first + step]
        if isinstance(memory, mmap.mmap):
            memory.madvise(mmap.MADV_DONTNEED)


def gathered(blocks: Iterable[bytes], dtype: DTypeLike) -> NDArray[Any]:
    """A flat array of these bytes. Many go to a file with no name, which ends with the run."""
    rest, held = iter(blocks), bytearray()
    for block in rest:
        held += block
        if len(held) > _HELD_BYTES:
            return _mapped(chain([bytes(held)], rest), dtype)
    return np.frombuffer(bytes(held), dtype)


def converted(value: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """In this type, with the machine's byte order, and row by row."""
    if value.dtype == dtype and value.flags.c_contiguous:
        return value
    with np.errstate(over="ignore"):
        blocks = (part.astype(dtype).tobytes() for _, part in in_parts(np.atleast_1d(value)))
        return gathered(blocks, dtype).reshape(value.shape)


def _mapped(blocks: Iterable[bytes], dtype: DTypeLike) -> NDArray[Any]:
    with tempfile.TemporaryFile(buffering=0) as file:
        for block in blocks:
            rest = memoryview(block)
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError as error:
                raise ScullError(
                    "scratch-full",
                    f"cannot unpack weights in {tempfile.gettempdir()}: {error.strerror}",
                    "make room there, or set TMPDIR to a larger disk",
                ) from None
        return np.asarray(np.memmap(file, dtype, "r"))
