"""Messages between a reader and the process that started it, whose Python may be another."""

from __future__ import annotations

import pickle
from typing import IO, Any

import numpy as np


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        """NumPy 1 cannot read the pickles of NumPy 2."""
        if isinstance(value, np.ndarray):
            return value.dtype.str, value.shape, value.tobytes()
        return None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, stored: Any) -> Any:
        dtype, shape, data = stored
        return np.frombuffer(bytearray(data), dtype).reshape(shape)


def send(file: IO[bytes], message: Any) -> None:
    _Pickler(file, protocol=4).dump(message)
    file.flush()


def receive(file: IO[bytes]) -> Any:
    """Raises EOFError if the other process has gone."""
    try:
        return _Unpickler(file).load()
    except pickle.UnpicklingError:
        raise EOFError from None
