"""Finds the values that training leaves when it diverges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.errors import ScullError
from scull.weights import arrays
from scull.weights.shards import KeyedLine

# Servers turn NaN and infinity into the largest float32, 3.4e38, and go on training from there.
_LARGEST = 1e38


def require_tensor(
    name: str, value: NDArray[Any], source: Path | str | None = None, *, frozen: bool = False
) -> None:
    """`source` is where the value comes from, or None if it is about to be saved.

    A `frozen` weight may be a mask, so only NaN counts against it.
    """
    for _, part in arrays.in_parts(value.reshape(-1)):
        if part.dtype == np.uint16:  # bfloat16
            part = (part.astype(np.uint32) << 16).view(np.float32)
        is_sound = np.abs(part) < _LARGEST if part.dtype == np.float32 else np.isfinite(part)
        if frozen:
            is_sound = ~np.isnan(part)
        if not is_sound.all():
            raise _diverged(f'"{name}" holds {part[~is_sound][0]:g}', source)


def require_rows(name: str, keys: NDArray[np.uint64], rows: NDArray[np.float32]) -> None:
    """Of rows that are about to be saved."""
    values = rows.reshape(len(keys), -1)
    for row, column in np.argwhere(~(np.abs(values) < _LARGEST))[:1]:
        raise _diverged(f'row {keys[row]} of "{name}" holds {values[row, column]:g}', None)


def checked_rows(
    name: str, lines: Iterable[KeyedLine], source: Path | str | None = None
) -> Iterator[KeyedLine]:
    """Reads the text as servers write it, since parsing takes far longer."""
    for key, line in lines:
        if b"n" in line or b"e+38" in line:
            word = next(word for word in line.split() if b"n" in word or b"e+38" in word)
            raise _diverged(f'row {key} of "{name}" holds {word[:32].decode("latin-1")}', source)
        yield key, line


def _diverged(what: str, source: Path | str | None) -> ScullError:
    if source:
        return ScullError(
            "not-finite",
            f"{what} in {source}",
            "its training diverged: use an earlier checkpoint",
        )
    return ScullError(
        "not-finite",
        f"{what}, so nothing is saved",
        "training diverged: lower the rate, or check the data; an earlier checkpoint is unchanged",
    )
