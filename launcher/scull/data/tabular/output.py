"""Writes predictions as CSV or Parquet, beside the columns that are kept from the data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from scull.data.columns import Tabular
from scull.data.tabular.cells import TEXT, is_list, plain
from scull.data.tabular.files import CHUNK_ROWS, Wanted, read_cells
from scull.data.tabular.formats import PARQUET, TSV, Result, named_format
from scull.errors import ScullError, UsageError

_GROUP_ROWS = 1 << 16


def check_kept(files: Sequence[str], tabular: Tabular, kept: Sequence[str]) -> Iterator[None]:
    _kept_types(files, tabular, kept)
    yield None


def write_table(
    files: Sequence[str],
    tabular: Tabular | None,
    kept: Sequence[str],
    results: Sequence[Result],
    paths: tuple[str, str, str],
) -> Iterator[None]:
    """The paths are those of the predictions as lines, of the draft, and of the output."""
    lines, draft, output = map(Path, paths)
    kind = named_format(output)
    types = _result_types(lines, results, kind == PARQUET)
    kept_types = _kept_types(files, tabular, kept) if tabular else {}
    try:
        with ExitStack() as stack:
            compression = "gzip" if output.name.lower().endswith(".gz") else None
            sink = stack.enter_context(pa.output_stream(str(draft), compression=compression))
            writer = None
            for table in _grouped(_joined(files, tabular, kept_types, lines, types)):
                written = table if kind == PARQUET else _flat(table)
                writer = writer or stack.enter_context(_writer(sink, written.schema, kind))
                writer.write_table(written)
                yield None
    except OSError as error:
        raise ScullError(
            "unwritable-file", f"cannot write {output}: {error}", "make room there"
        ) from None


def _writer(sink: Any, schema: Any, kind: str | None) -> Any:
    if kind == PARQUET:
        return pyarrow.parquet.ParquetWriter(sink, schema)
    options = pyarrow.csv.WriteOptions(delimiter="\t" if kind == TSV else ",")
    return pyarrow.csv.CSVWriter(sink, schema, write_options=options)


def _kept_types(files: Sequence[str], tabular: Tabular, kept: Sequence[str]) -> dict[str, Any]:
    """A column on whose type the files disagree becomes text."""
    wanted = Wanted(dict.fromkeys(kept, ""), tabular.csv, chunk_rows=1)
    types: dict[str, Any] = {}
    for file in files if kept else ():
        for cells in islice(read_cells(Path(file), wanted), 1):
            for name, column in cells.columns.items():
                kind = pa.string() if plain(column).type == TEXT else plain(column).type
                types[name] = kind if types.get(name, kind) == kind else pa.string()
    return types


def _result_types(lines: Path, results: Sequence[Result], are_typed: bool) -> dict[str, Any]:
    """A result is a list if a sample has other than one value. Keys from 2^63 up are unsigned."""
    lists = {each.name for each in results if each.is_sequence}
    large, negative = set(), set()
    for chunk in _chunks(lines):
        for each, texts in zip(results, chunk):
            if pc.any(pc.match_substring_regex(texts, " |^$")).as_py():
                lists.add(each.name)
            if each.dtype == "int64":
                numbers = [int(word) for text in texts.to_pylist() for word in text.split()]
                large |= {each.name} if max(numbers, default=0) >= 2**63 else set()
                negative |= {each.name} if min(numbers, default=0) < 0 else set()
    types = {}
    for name, dtype, _ in results:
        if dtype == "string" or name in large & negative or (name in lists and not are_typed):
            types[name] = pa.string()
        else:
            written = {"float16": "float32", "bool": "int8"}.get(dtype, dtype)
            kind = pa.type_for_alias("uint64" if name in large else written)
            types[name] = pa.list_(kind) if name in lists else kind
    return types


def _chunks(lines: Path) -> Iterator[list[Any]]:
    with lines.open(encoding="utf-8", errors="replace", newline="\n") as file:
        while rows := [line[:-1].split("\t") for line in islice(file, CHUNK_ROWS)]:
            yield [pa.array(texts, pa.string()) for texts in zip(*rows)]


def _joined(
    files: Sequence[str],
    tabular: Tabular | None,
    kept: dict[str, Any],
    lines: Path,
    types: dict[str, Any],
) -> Iterator[Any]:
    """The files are read again for the columns that are kept, which no role ever needs."""
    predictions = (
        pa.table([_parsed(*each) for each in zip(chunk, types.values())], names=list(types))
        for chunk in _chunks(lines)
    )
    if not (tabular and kept):
        yield from predictions
        return
    wanted = Wanted(dict.fromkeys(kept, ""), tabular.csv, verbatim=True)
    waiting = pa.schema(types).empty_table()
    for cells in (cells for file in files for cells in read_cells(Path(file), wanted)):
        size = len(cells.rows)
        while len(waiting) < size:
            more = next(predictions, None)
            if more is None:
                raise _changed()
            waiting = pa.concat_tables([waiting, more])
        columns = [_as(plain(cells.columns[name]), kind) for name, kind in kept.items()]
        yield pa.table([*columns, *waiting[:size].columns], names=[*kept, *types])
        waiting = waiting[size:]
    if len(waiting) or next(predictions, None) is not None:
        raise _changed()


def _changed() -> UsageError:
    return UsageError(
        "data-changed", "the data has changed since it was predicted", "predict from a copy of it"
    )


def _parsed(texts: Any, kind: Any) -> Any:
    if is_list(kind):
        return pa.array([text.split() for text in texts.to_pylist()], pa.list_(pa.string())).cast(
            kind
        )
    return texts.cast(kind)


def _as(column: Any, kind: Any) -> Any:
    if pa.types.is_nested(column.type) and not pa.types.is_nested(kind):
        return pa.array([None if it is None else str(it) for it in column.to_pylist()], kind)
    return column.cast(kind)


def _flat(table: Any) -> Any:
    """CSV has no lists."""
    columns = [_as(it, pa.string()) if pa.types.is_nested(it.type) else it for it in table.columns]
    return pa.table(columns, names=table.column_names)


def _grouped(tables: Iterator[Any]) -> Iterator[Any]:
    """Each write makes a row group, and Parquet is slow with small ones."""
    while group := list(islice(tables, _GROUP_ROWS // CHUNK_ROWS)):
        yield pa.concat_tables(group)
