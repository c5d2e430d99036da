"""Reads the pickles that `paddle.save` and `paddle.static.save` write, and runs none of their code.

A pickle names functions to call. Each name that those files use gets a stand-in here, which only
gathers its arguments. Any other name is refused, and nothing is imported.
"""

from __future__ import annotations

import pickle
from collections import Counter, OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.weights import arrays
from scull.weights.arrays import Array
from scull.weights.warm.source import Source, Value, unreadable

_VARIABLES = "StructuredToParameterName@@"
_SLICED = "UnpackBigParamInfor@@"
_BLOCK_BYTES = 1 << 22
_MALFORMED = (
    pickle.UnpicklingError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RecursionError,
    TypeError,
    ValueError,
)


class _CodeError(Exception):
    """The file asks for something that is no array."""


class _Dtype:
    def __init__(self, code: str) -> None:
        self.code = code
        self.order: Any = "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]


class _Array:
    value: NDArray[Any] | None = None
    """None unless it holds numbers."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, is_fortran, data = state
        self.fill(data, dtype, shape, "F" if is_fortran else "C")

    def fill(self, data: Any, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> _Array:
        if dtype.code[0] in "biufc" and dtype.code[1:].isdigit():
            view = memoryview(data.encode("latin-1") if isinstance(data, str) else data)
            blocks = (
                bytes(view[at : at + _BLOCK_BYTES]) for at in range(0, len(view), _BLOCK_BYTES)
            )
            flat = arrays.gathered(blocks, np.dtype(dtype.code).newbyteorder(dtype.order))
            self.value = flat.reshape(shape, order=order)
        return self


def _data(expression: str, names: dict[str, Any]) -> Any:
    """Paddle pickles a LoDTensor as a call of eval("data", {"data": array})."""
    if expression != "data":
        raise _CodeError("eval")
    return names["data"]


_STAND_INS: dict[str, Any] = {
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.multiarray.scalar": lambda *_: None,
    "numpy.core.numeric._frombuffer": lambda *arguments: _Array().fill(*arguments),
    "numpy.ndarray": None,
    "numpy.dtype": lambda code, *_: _Dtype(code),
    "collections.OrderedDict": lambda pairs=(): OrderedDict(pairs),
    "_codecs.encode": lambda text, _: text.encode("latin-1"),
    "builtins.bytes": lambda: b"",
    "builtins.tuple": lambda pair: (pair[0], pair[1]),
    "builtins.eval": _data,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if f"{known}.{name}" not in _STAND_INS:
            raise _CodeError(f"{module}.{name}")
        return _STAND_INS[f"{known}.{name}"]


def read(path: Path) -> Source:
    """With the optimizer's state in the `.pdopt` of the same name, if there is one."""
    source, optimizer = _source(path), path.with_suffix(".pdopt")
    if optimizer != path and optimizer.is_file():
        state = _source(optimizer).values
        source.states.append([{n: v for n, v in state.items() if isinstance(v, Array)}])
    return source


def _source(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            content = _Unpickler(file, encoding="latin-1").load()
        return _named(path, content if isinstance(content, dict) else {path.stem: content})
    except _CodeError as error:
        raise unreadable(
            path,
            f"loading it would call {str(error)[:80]!a}, and Scull runs no code from a file",
            "save only a state dict of tensors or arrays",
        ) from None
    except _MALFORMED:
        raise unreadable(path, "it is cut off, or is no state dict that Paddle saved") from None


def _named(path: Path, content: dict[Any, Any]) -> Source:
    """The entries of a dict within it are called OUTER.INNER, and INNER too if that is unique."""
    for key, sliced in content.pop(_SLICED, {}).items():
        slices = [content.pop(name).value for name in sliced["slices"]]
        blocks = (part.tobytes() for each in slices for _, part in arrays.in_parts(each))
        content[key] = whole = _Array()
        whole.value = arrays.gathered(blocks, slices[0].dtype).reshape(sliced["OriginShape"])
    aliases = [(str(name), str(key)) for key, name in content.pop(_VARIABLES, {}).items()]
    entries = {str(key): entry for key, entry in content.items()}
    for outer, inner in content.items():
        for key, entry in inner.items() if isinstance(inner, dict) else ():
            entries[f"{outer}.{key}"] = entry
            aliases.append((str(key), f"{outer}.{key}"))
    values: dict[str, Value] = {}
    for key, entry in entries.items():
        if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str):
            aliases.append((entry[0], key))
            entry = entry[1]
        if isinstance(entry, _Array) and isinstance(entry.value, np.ndarray):
            values[key] = Array(path, entry.value)
    uses = Counter(alias for alias, key in aliases if key not in content)
    return Source(path, values, {alias: key for alias, key in aliases if uses[alias] < 2})
