"""A checkpoint's weights as NumPy arrays."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from scull.api.findings import DiagnosticError, explaining
from scull.api.paths import PathName, path_of
from scull.errors import UsageError
from scull.manifest.checkpoint import MANIFEST
from scull.weights import arrays, saved
from scull.weights.layers import SavedTable, SavedTensor
from scull.weights.progress import RowCounter, to_terminal
from scull.weights.shards import Rows


class _UnknownNameError(DiagnosticError, KeyError):
    """Is also what a dict would raise."""


class Checkpoint:
    """Reads what `job.run(save=...)` wrote, a delta too. It needs neither Paddle nor Java.

    Opening it checks every file. Iterating gives the names of the weights and tables.

    Args:
        progress: whether a reading that takes seconds counts its rows on stderr.
    """

    def __init__(self, folder: PathName, *, progress: bool = True) -> None:
        self._say = to_terminal if progress else lambda _: None
        self.folder = path_of(folder)
        with explaining():
            if not saved.exists(self.folder):
                how = f"has no {MANIFEST}" if self.folder.is_dir() else "is not a folder"
                raise UsageError("load", f"{self.folder} {how}", "name the folder of a --save")
            self._saved = saved.read(self.folder)
        stored = self._saved
        weights: dict[str, SavedTensor | SavedTable] = {**stored.weights, **stored.tables}
        states = {
            name: SavedTensor(path)
            for program in reversed(stored.programs)
            for name, path in program.states[0].items()
        }
        everything = {**stored.unused, **states, **weights}
        keys = stored.manifest.state_dict
        layer = {key: everything[name] for key, name in keys.items() if name in everything}
        self._entries = {**everything, **layer}
        self._state_dict = list(layer or weights)
        self._names = list({**layer, **weights})

    def __repr__(self) -> str:
        return f"<Checkpoint {self.folder}: {self._saved.manifest.kind}, {len(self)} weights>"

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A weight, or a whole table with its untrained rows. A hashed table has only `rows`."""
        entry = self._entry(name)
        with self._reading():
            value = _whole(entry, self._counter(name))
            if value is None:
                raise UsageError(
                    "hashed-table",
                    f'"{name}" has hashed keys, so it is no array with a row for each',
                    f'read its keys and vectors with rows("{name}")',
                )
        return value

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """Every weight but the hashed tables, for a layer's `set_state_dict`."""
        with self._reading():
            values = (
                (name, _whole(self._entries[name], self._counter(name)))
                for name in self._state_dict
            )
            return {name: value for name, value in values if value is not None}

    @overload
    def rows(self, name: str) -> Rows: ...

    @overload
    def rows(self, name: str, chunk_size: int) -> Iterator[Rows]: ...

    def rows(self, name: str, chunk_size: int | None = None) -> Rows | Iterator[Rows]:
        """A table's keys, as uint64 and in ascending order, and their vectors.

        A bounded table has all its rows, and a hashed one those that were trained.

        Args:
            chunk_size: gives such pairs of this many rows, one at a time and in no order.
        """
        entry = self._entry(name)
        with self._reading():
            is_count = isinstance(chunk_size, (int, np.integer)) and chunk_size > 0
            if chunk_size is not None and not is_count:
                message = f"chunk_size is {chunk_size!r}"
                raise UsageError("checkpoint-rows", message, "give a whole number above 0")
            parts = self._counter(name).rows(_parts(name, entry))
            if chunk_size:
                return self._chunks(parts, chunk_size)
            if isinstance(entry, SavedTensor):
                value = np.array(entry.read())
                return Rows(np.arange(len(value), dtype=np.uint64), value)
            # The keys come first, so that each row goes straight to its place.
            keys = entry.keys()
            vectors = np.zeros((len(keys), entry.layout.width), np.float32)
            for part in parts:
                vectors[np.searchsorted(keys, part.keys)] = part.weights
            return Rows(keys, vectors)

    def _chunks(self, parts: Iterable[Rows], size: int) -> Iterator[Rows]:
        pending: list[Rows] = []
        room = size
        with self._reading():
            for keys, vectors in parts:
                while len(keys) >= room:
                    self._saved.require_unchanged()
                    yield _joined([*pending, Rows(keys[:room], vectors[:room])])
                    keys, vectors, pending, room = keys[room:], vectors[room:], [], size
                pending.append(Rows(keys, vectors))
                room -= len(keys)
        if room < size:
            yield _joined(pending)

    def _counter(self, name: str) -> RowCounter:
        return RowCounter(f"reading table {name}", self._say)

    def _entry(self, name: str) -> SavedTensor | SavedTable:
        if name not in self._entries:
            close = difflib.get_close_matches(str(name), self._names, 5, 0)
            try:
                with explaining():
                    message = f'{self.folder} has no "{name}"'
                    raise UsageError(
                        "unknown-weight", message, f"the closest are {', '.join(close)}"
                    )
            except DiagnosticError as error:
                raise _UnknownNameError(error.diagnostics, error.exit_code) from None
        return self._entries[name]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """A running job may have replaced the files, which explains any other error."""
        with explaining():
            try:
                yield
            except Exception:
                self._saved.require_unchanged()
                raise
            self._saved.require_unchanged()


def _whole(entry: SavedTensor | SavedTable, counter: RowCounter) -> NDArray[Any] | None:
    if isinstance(entry, SavedTensor):
        return np.array(entry.read())
    count = entry.declared_rows
    if count is None:
        # The first release did not say which tables are bounded, but it saved all their rows.
        count = 0 if entry.untrained else entry.extent()
        if not count or count != sum(1 for _ in entry.lines()):
            return None
    value = np.zeros((count, entry.layout.width), np.float32)
    for keys, vectors in counter.rows(entry.rows()):
        value[keys] = vectors
    return value


def _parts(name: str, entry: SavedTensor | SavedTable) -> Iterator[Rows]:
    if isinstance(entry, SavedTable):
        return entry.rows()
    value = entry.read()
    if value.ndim != 2:
        message = f'"{name}" has the shape {list(value.shape)}, and so is no table'
        raise UsageError("checkpoint-rows", message, f'read it as checkpoint["{name}"]')
    parts = arrays.in_parts(value)
    return (Rows(np.arange(at, at + len(it), dtype=np.uint64), it) for at, it in parts)


def _joined(parts: list[Rows]) -> Rows:
    return Rows(*(np.concatenate(column) for column in zip(*parts)))
