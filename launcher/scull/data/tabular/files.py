"""Reads some columns of a CSV or Parquet file, a few thousand rows at a time."""

from __future__ import annotations

import csv
import gzip
import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scull.data.columns import Csv
from scull.data.content import opened
from scull.data.foreign import foreign_form
from scull.data.gauge import Gauge
from scull.data.sources import LINE_BYTES
from scull.data.tabular.cells import TEXT, Cells, show
from scull.data.tabular.formats import PARQUET, TSV, is_parquet, named_format
from scull.data.tabular.headers import count_among, positions
from scull.data.tabular.regular import RegularRows
from scull.errors import ScullError, UsageError

CHUNK_ROWS = 4096
_CHUNK_CELLS = 1 << 19
_SNIFFED_CHARACTERS = 1 << 13
_BUFFER_BYTES = 1 << 16

Row = tuple[int, list[str]]
"""The number of its first line, and its cells."""


class Wanted(NamedTuple):
    columns: Mapping[str, str]
    """Each with a feed that reads it, or nothing if it is only kept."""
    csv: Csv
    stripe: tuple[int, int] = (0, 1)
    """Of so many rows in turn, which one."""
    chunk_rows: int = CHUNK_ROWS
    verbatim: bool = False
    """Whether a cell keeps its leading spaces, unless the file has one after every separator."""
    gauge: Gauge | None = None


def read_cells(path: Path, wanted: Wanted) -> Iterator[Cells]:
    if is_parquet(path) or named_format(path) == PARQUET:
        return _read_parquet(path, wanted)
    return _read_csv(path, wanted)


def _read_parquet(path: Path, wanted: Wanted) -> Iterator[Cells]:
    own, turn = wanted.stripe
    with ExitStack() as stack:
        content: Any = stack.enter_context(opened(path))
        if isinstance(content, gzip.GzipFile):
            # Parquet is read from its end.
            packed, content = content, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(packed, content)
        try:
            file = pq.ParquetFile(content, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            header = file.schema_arrow.names
            names = {
                name: header[at] for name, at in positions(header, wanted.columns, path).items()
            }
            read, first = list(dict.fromkeys(names.values())), 0
            if wanted.gauge:
                wanted.gauge.follow(path, lambda: first / max(file.metadata.num_rows, 1))
            for batch in file.iter_batches(
                wanted.chunk_rows * turn, columns=read, use_threads=False
            ):
                picked = np.arange((own - first) % turn, batch.num_rows, turn)
                rows, first = picked + first + 1, first + batch.num_rows
                part = batch.take(picked) if turn > 1 else batch
                yield Cells({name: part[each] for name, each in names.items()}, rows, str(path))
        except (pa.ArrowException, OSError) as error:
            raise UsageError(
                "data-unreadable",
                f"{path} is a damaged or cut-off Parquet file: {error}",
                "copy or write it again",
            ) from None


def _read_csv(path: Path, wanted: Wanted) -> Iterator[Cells]:
    settings = wanted.csv
    with opened(path, wanted.gauge) as content:
        try:
            yield from _chunks(path, _Records(path, content, wanted), wanted)
        except (UnicodeError, LookupError) as error:
            message = f"the file cannot be read as {settings.encoding}: {error}"
            raise ScullError("data-malformed", message, _RECODE, location=str(path)) from None


def _chunks(path: Path, records: _Records, wanted: Wanted) -> Iterator[Cells]:
    number, first = records.first()
    if not first:
        return
    settings, (own, turn) = wanted.csv, wanted.stripe
    found, width = _header(path, number, first, wanted)
    has_header, count = found is not None, 0
    header = first if has_header else settings.names
    if found is None:
        found = positions(settings.names, wanted.columns, "the names under csv in job.yaml")
        records.put_back()
    regular = RegularRows(records.separator, settings.quoted, header)
    most = max(1, min(wanted.chunk_rows * turn, _CHUNK_CELLS // width))
    while lines := records.take(most):
        start = (own - count) % turn
        table = None if wanted.verbatim else regular.table(lines)
        if table is None:
            rows = list(_checked(path, records.parse(lines), header, has_header))
            cells = _chunk(path, rows[start::turn], found, settings)
            count += len(rows)
        else:
            picked = np.arange(start, len(lines), turn)
            columns = {name: table.column(at).combine_chunks() for name, at in found.items()}
            if turn > 1:
                columns = {name: column.take(picked) for name, column in columns.items()}
            cells = Cells(
                columns, records.line - len(lines) + 1 + picked, str(path), settings.decimal
            )
            count += len(lines)
        if len(cells.rows):
            yield cells


def _checked(path: Path, rows: Iterable[Row], header: Sequence[str], is_own: bool) -> Iterator[Row]:
    """Joining files with cat leaves their headers among the rows. `is_own` if this one had one."""
    names = [name.strip().lower() for name in header]
    for number, record in rows:
        if len(record) != len(names):
            raise _other_width(path, number, len(record), len(names), is_own)
        is_header = False
        if record[0].strip().lower() in names:
            cells = [cell.strip().lower() for cell in record]
            # In a single column, a value may well be the name in another letter case.
            is_header = cells == names if len(names) > 1 else record == header
            if cells != names and sorted(cells) == sorted(names):
                raise ScullError(
                    "data-malformed",
                    "the row is a header with the columns in another order",
                    "give the files that were joined one by one",
                    location=f"{path}, row {number}",
                )
        if not is_header:
            yield number, record


def _header(
    path: Path, number: int, first: list[str], wanted: Wanted
) -> tuple[dict[str, int] | None, int]:
    """The columns' places if the first row names them, and the number of cells in a row."""
    names = wanted.csv.names
    is_header = not names or count_among(names, first) >= min(2, len(first))
    if not is_header and len(first) == len(names):
        return None, len(names)
    try:
        return positions(first, wanted.columns, f"{path}, row {number}"), len(first)
    except ScullError as error:
        with opened(path) as content:
            form = foreign_form(content.read(_SNIFFED_CHARACTERS))
        if form and form.problem.startswith("the file") and not wanted.csv.encoding:
            raise ScullError(
                "data-malformed",
                f"this is not CSV in UTF-8: {form.problem}",
                _RECODE,
                location=str(path),
            ) from None
        if not is_header:
            return None, len(names)
        if error.code == "column-missing":
            error.help += '; a header must be the first row, or else set "names" or "separator"'
            error.help += " under csv"
        raise


_RECODE = 'save it as CSV in UTF-8, or set "encoding" under csv in job.yaml, as in utf-16 or cp1252'


class _Records:
    """A file's lines, and their cells as Python's csv module finds them."""

    def __init__(self, path: Path, content: Any, wanted: Wanted) -> None:
        settings, self._path = wanted.csv, path
        self.line = 0
        """The number of the last one that was taken."""
        lines, first = _lines(path, content, settings.encoding), ""
        for first in lines:
            if first.strip():
                break
            self.line += 1
        self._lines: Iterator[str] = chain([first], lines)
        self._seen: list[str] = []
        self.separator = settings.separator or _separator(first, path)
        csv.field_size_limit(LINE_BYTES)
        self._reader = partial(
            csv.reader,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if settings.quoted else csv.QUOTE_NONE,
            skipinitialspace=f"{self.separator} " in first or not wanted.verbatim,
            strict=True,
        )

    def first(self) -> Row:
        """It has no cells if the file has no rows."""
        rest = self._lines

        def noted() -> Iterator[str]:
            for line in rest:
                self._seen.append(line)
                yield line

        self._lines, row = noted(), None
        while row is None and (lines := self.take(1)):
            row = next(self.parse(lines), None)
        self._lines = rest
        return row or (0, [])

    def put_back(self) -> None:
        """Undoes `first`, whose row was no header."""
        self._lines = chain(self._seen, self._lines)
        self.line -= len(self._seen)

    def take(self, count: int) -> list[str]:
        lines = list(islice(self._lines, count))
        self.line += len(lines)
        return lines

    def parse(self, lines: Sequence[str]) -> Iterator[Row]:
        """The lines just taken, and any more that their last row spans. Blank rows are left out."""
        before = self.line - len(lines)
        reader, number = self._reader(chain(lines, self._lines)), before + 1
        try:
            for record in reader:
                self.line = max(self.line, before + reader.line_num)
                if record and (record[0].strip() or "".join(record).strip()):
                    yield number, record
                if reader.line_num >= len(lines):
                    return
                number = before + reader.line_num + 1
        except csv.Error as error:
            raise ScullError(
                "data-malformed",
                f"the row is not valid CSV: {error}",
                "close each quoted cell, and double the quotes within it; if quotes mean nothing"
                ' in this file, set "quoted: false" under csv in job.yaml',
                location=f"{self._path}, row {number}",
            ) from None


def _lines(path: Path, content: Any, encoding: str | None) -> Iterator[str]:
    # A byte that is no character is reported with its cell, and only if that is needed.
    text = io.TextIOWrapper(content, encoding or "utf-8", "surrogateescape", newline="")
    for line in iter(partial(text.readline, LINE_BYTES + 1), ""):
        if len(line) > LINE_BYTES:
            message = f"a line is longer than the limit of {LINE_BYTES >> 20} MiB"
            raise UsageError("over-limit", message, "shorten its cells", location=str(path))
        yield line.lstrip("\ufeff")


def _separator(line: str, path: Path) -> str:
    """A file of one column shows none."""
    with suppress(csv.Error):
        return (
            csv.Sniffer()
            .sniff(line[:_SNIFFED_CHARACTERS], "\t" if "\t" in line else ",;|")
            .delimiter
        )
    return "\t" if named_format(path) == TSV else ","


def _other_width(path: Path, number: int, found: int, width: int, has_header: bool) -> ScullError:
    return ScullError(
        "data-malformed",
        f"the row has {found} cell{'' if found == 1 else 's'},"
        f" but {'the header' if has_header else 'job.yaml'} names {width}",
        "put a cell that holds the separator in double quotes, and check that the file is not cut"
        ' off; if the separator was mistaken, set "separator" under csv in job.yaml',
        location=f"{path}, row {number}",
    )


def _chunk(path: Path, rows: Sequence[Row], found: Mapping[str, int], settings: Csv) -> Cells:
    columns: dict[str, Any] = {}
    numbers = [number for number, _ in rows]
    cells = list(chain.from_iterable(record for _, record in rows))
    chunk = Cells(columns, np.array(numbers, np.int64), str(path), settings.decimal)
    for name, at in found.items():
        texts = cells[at :: len(rows[0][1])] if rows else []
        try:
            columns[name] = pa.array(texts, TEXT)
        except UnicodeError as error:
            row = texts.index(error.object)  # type: ignore[attr-defined]
            shown = show(texts[row].encode(errors="replace").decode())
            raise ScullError(
                "data-malformed",
                f"{shown} is not {settings.encoding or 'UTF-8'} text",
                _RECODE,
                location=chunk.location(row, name),
            ) from None
    return chunk
