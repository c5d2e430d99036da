"""Reads the weights of an export, or of an inference model that stock Paddle saved."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from scull.manifest.export import Export, SavedRows, plain_files
from scull.weights import arrays, tensors
from scull.weights.arrays import Array
from scull.weights.overlay import Vectors
from scull.weights.warm import vector_files
from scull.weights.warm.source import Source, Value, unreadable

_DENSE_TENSOR = 7
# The numbers of fields in Paddle's framework.proto.
_BLOCKS, _VARIABLES, _NAME, _TYPE, _PERSISTABLE, _KIND = 1, 3, 1, 2, 3, 1


def read_export(manifest: Path) -> Source:
    export = Export.read(manifest)
    if export is None:
        models, tables = plain_files(manifest)
        found: dict[str, Value] = {name: vector_files.read(file) for name, file in tables.items()}
        for program, parameters in models:
            found.update(read_model(program, parameters).values)
        return Source(manifest, found)
    if export.since:
        raise unreadable(manifest, "it holds only changes", "name a whole export, or a checkpoint")
    values: dict[str, Value] = {table.name: _table(table) for table in export.tables}
    for each in export.models:
        values.update(read_model(each.program, each.parameters).values)
    return Source(manifest, values, encoding=export.encoding)


def read_model(program: Path, parameters: Path) -> Source:
    """The file of parameters has no names. Paddle writes them in the order of the program's."""
    try:
        names = sorted(set(_persistables(program.read_bytes())))
    except (ValueError, IndexError, TypeError):
        raise unreadable(program, "it is no Paddle program") from None
    found = tensors.read_combined(parameters, names)
    return Source(parameters, {name: Array(parameters, value) for name, value in found.items()})


def _table(table: SavedRows) -> Value:
    record = vector_files.record_of(table.width)
    kind = record if table.index_file else record["row"]
    if table.file.stat().st_size < table.offset + table.keys * kind.itemsize:
        raise unreadable(table.file, "it is cut off")
    found = np.zeros(0, kind)
    if table.keys:
        found = np.asarray(np.memmap(table.file, kind, "r", table.offset, (table.keys,)))
    if not table.index_file:
        if table.bound is not None:
            return Array(table.file, found)
        found = arrays.gathered(_trained(found, record), record)
    return Vectors(table.file, found["key"], found["row"])


def _trained(rows: Any, record: np.dtype[Any]) -> Iterator[bytes]:
    """In a hashed table that was exported as a tensor, a key that was never trained has zeros."""
    for first, part in arrays.in_parts(rows):
        trained = np.flatnonzero(part.any(axis=1))
        records = np.empty(len(trained), record)
        records["key"], records["row"] = first + trained, part[trained]
        yield records.tobytes()


def _persistables(program: bytes) -> Iterator[str]:
    """Read from the wire, since the process that checks a run's start may have no Paddle."""
    for block in (value for number, value in _fields(program) if number == _BLOCKS):
        for described in (value for number, value in _fields(block) if number == _VARIABLES):
            variable = dict(_fields(described))
            kind = dict(_fields(variable.get(_TYPE, b""))).get(_KIND)
            if variable.get(_PERSISTABLE) and kind == _DENSE_TENSOR:
                yield str(variable.get(_NAME, b""), "utf-8")


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """The messages that lead to a variable's name have only numbers and bytes."""
    at = 0

    def varint() -> int:
        nonlocal at
        number = 0
        for shift in range(0, 70, 7):
            byte, at = message[at], at + 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError(number)

    while at < len(message):
        (number, wire_type), value = divmod(varint(), 8), varint()
        if wire_type == 0:
            yield number, value
        elif wire_type == 2 and at + value <= len(message):
            yield number, message[at : at + value]
            at += value
        else:
            raise ValueError(wire_type)
