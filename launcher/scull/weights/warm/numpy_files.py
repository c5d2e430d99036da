"""Reads `.npy` and `.npz` files. An array of objects is a pickle, and is refused."""

from __future__ import annotations

import zipfile
import zlib
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from scull.weights import arrays
from scull.weights.arrays import Array
from scull.weights.overlay import Vectors
from scull.weights.warm.source import Source, Value, unreadable

_KEYS = "keys"
_MALFORMED = (ValueError, EOFError, TokenError, RuntimeError, zipfile.BadZipFile, zlib.error)


def read_npy(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            dtype, shape, order = _header(file, path)
            flat = np.memmap(path, dtype, "r", file.tell()) if all(shape) else np.zeros(0, dtype)
        return Source(path, {path.stem: Array(path, np.asarray(flat).reshape(shape, order=order))})
    except _MALFORMED:
        raise unreadable(path, "it is cut off, or is no .npy file") from None


def read_npz(path: Path) -> Source:
    """`NAME.keys` holds the keys of the rows in `NAME`. So does `keys`, beside just one array."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = (name for name in archive.namelist() if name.endswith(".npy"))
            found = {name.removesuffix(".npy"): _member(archive, name, path) for name in members}
    except _MALFORMED:
        raise unreadable(path, "it is cut off, or is no .npz file") from None
    if len(found) == 2 and _KEYS in found:
        keys = found.pop(_KEYS)
        ((name, rows),) = found.items()
        return Source(path, {path.stem: _keyed(path, keys, rows)}, {name: path.stem})
    values: dict[str, Value] = {}
    for name, value in found.items():
        if f"{name}.{_KEYS}" in found:
            values[name] = _keyed(path, found[f"{name}.{_KEYS}"], value)
        elif not (name.endswith(f".{_KEYS}") and name.removesuffix(f".{_KEYS}") in found):
            values[name] = Array(path, value)
    return Source(path, values)


def _member(archive: zipfile.ZipFile, name: str, path: Path) -> NDArray[Any]:
    with archive.open(name) as file:
        dtype, shape, order = _header(file, path)
        flat = arrays.gathered(iter(partial(file.read, 1 << 22), b""), dtype)
    return flat.reshape(shape, order=order)


def _header(file: IO[bytes], path: Path) -> tuple[np.dtype[Any], tuple[int, ...], Any]:
    numpy_format: Any = npy
    is_first = numpy_format.read_magic(file) == (1, 0)
    read = numpy_format.read_array_header_1_0 if is_first else numpy_format.read_array_header_2_0
    shape, is_fortran, dtype = read(file)
    if dtype.kind not in "biufc":
        raise unreadable(path, f"it has an array of {dtype.name}", "save only arrays of numbers")
    return dtype, shape, "F" if is_fortran else "C"


def _keyed(path: Path, keys: NDArray[Any], rows: NDArray[Any]) -> Vectors:
    if keys.dtype.kind not in "iu" or rows.ndim != 2 or keys.shape != rows.shape[:1]:
        raise unreadable(
            path,
            f"its keys are {keys.dtype.name}{list(keys.shape)}, for rows of {list(rows.shape)}",
            "give a matrix, and one whole number for each of its rows",
        )
    return Vectors(path, arrays.converted(keys, np.uint64), rows)
