"""Paddle's file of one tensor, as its save op and `paddle.static.save_vars` write it."""

from __future__ import annotations

import hashlib
import operator
import struct
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from scull.errors import UsageError

_DTYPES = {
    0: "bool",
    1: "int16",
    2: "int32",
    3: "int64",
    4: "float16",
    5: "float32",
    6: "float64",
    20: "uint8",
    21: "int8",
    22: "uint16",  # As which Paddle hands bfloat16 to NumPy.
    23: "complex64",
    24: "complex128",
}
_TYPE_TAG, _EXTENT_TAG = 0x08, 0x10
_LONGEST_NAME = 200
_MOST_AXES = 32
_MOST_ELEMENTS = 2**59 - 1
_MALFORMED = (struct.error, KeyError, IndexError, ValueError, OverflowError)


def file_name(variable: str) -> str:
    """The variable's own name where that is plain. It never leads out of its folder."""
    name = quote(variable, safe="@")
    if name.startswith("."):
        name = "%2E" + name[1:]
    if not name or len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}%{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return name


def write(path: Path, value: NDArray[Any]) -> None:
    code = next(code for code, name in _DTYPES.items() if name == value.dtype.name)
    description = bytes([_TYPE_TAG, code])
    for extent in value.shape:
        description += bytes([_EXTENT_TAG]) + _varint(extent)
    with path.open("wb") as file:
        file.write(struct.pack("=IQIi", 0, 0, 0, len(description)) + description)
        file.write(np.ascontiguousarray(value).data)


def read(path: Path) -> NDArray[Any]:
    """Maps the file, so that a table larger than memory can be read in parts."""
    try:
        with path.open("rb") as file:
            dtype, shape = _header(file)
            offset = file.tell()
    except OSError as error:
        raise _unreadable(path, error.strerror or "it cannot be opened") from None
    except _MALFORMED:
        raise _unreadable(path, "it is not a Paddle tensor file") from None
    expected, found = _size(shape) * dtype.itemsize, path.stat().st_size - offset
    if found != expected:
        raise _unreadable(
            path, f"it has {found:,} bytes of values, and its shape needs {expected:,}"
        )
    if not expected:
        return np.zeros(shape, dtype)
    return np.asarray(np.memmap(path, dtype, "r", offset, (_size(shape),))).reshape(shape)


def is_tensor_file(path: Path) -> bool:
    """Whether it starts as one."""
    with path.open("rb") as file:
        try:
            _header(file)
        except (*_MALFORMED, OSError):
            return False
    return True


def read_combined(combined: Path, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Maps each tensor of a file that `save_combine` wrote."""
    size, found = combined.stat().st_size, {}
    content = np.asarray(np.memmap(combined, np.uint8, "r")) if size else np.zeros(0, np.uint8)
    with combined.open("rb") as file:
        for name in names:
            try:
                dtype, shape = _header(file)
            except (*_MALFORMED, OSError):
                raise _not_combined(combined, f'it has no tensor for "{name}"') from None
            first = file.tell()
            last = first + _size(shape) * dtype.itemsize
            if last > size:
                raise _not_combined(combined, f'it ends within "{name}"')
            found[name] = content[first : file.seek(last)].view(dtype).reshape(shape)
        if file.read(1):
            raise _not_combined(combined, f"it has more than the model's {len(names)} tensors")
    return found


def split(combined: Path, names: Sequence[str], folder: Path) -> None:
    """Gives each of its tensors a file of its own."""
    folder.mkdir()
    for name, value in read_combined(combined, names).items():
        write(folder / file_name(name), value)


def _not_combined(path: Path, why: str) -> UsageError:
    return UsageError("bad-tensor", f"cannot load {path}: {why}", "save or copy the model again")


def _header(file: IO[bytes]) -> tuple[np.dtype[Any], tuple[int, ...]]:
    version, lod_levels = struct.unpack("=IQ", file.read(12))
    if version or lod_levels > 16:
        raise ValueError(version)
    for _ in range(lod_levels):
        file.seek(struct.unpack("=Q", file.read(8))[0], 1)
    version, length = struct.unpack("=Ii", file.read(8))
    if version or not 0 < length < 256:
        raise ValueError(version)
    numbers, number, shift = [], 0, 0
    for byte in file.read(length):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    if numbers[0] != _TYPE_TAG or any(tag != _EXTENT_TAG for tag in numbers[2::2]):
        raise ValueError(numbers)
    shape = tuple(numbers[3::2])
    # A negative extent reads as 2^63 or more. NumPy refuses these even beside an extent of 0.
    if len(shape) > _MOST_AXES or _size([extent or 1 for extent in shape]) > _MOST_ELEMENTS:
        raise ValueError(shape)
    return np.dtype(_DTYPES[numbers[1]]), shape


def _size(shape: Sequence[int]) -> int:
    """Classic trainers read tensors too, and their Python 3.7 has no math.prod."""
    return reduce(operator.mul, shape, 1)


def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, max(1, number.bit_length()), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def _unreadable(path: Path, why: str) -> UsageError:
    return UsageError(
        "bad-tensor",
        f"cannot load {path}: {why}",
        "save each variable to its own file, as paddle.static.save_vars does",
    )
