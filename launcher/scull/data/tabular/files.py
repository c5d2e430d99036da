"""Reads some columns of a CSV or Parquet file, a few thousand rows at a time."""

from __future__ import annotations

import csv
import gzip
import io
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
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
from scull.data.tabular.formats import PARQUET, is_parquet, named_format
from scull.data.tabular.headers import count_among, positions
from scull.errors import ScullError, UsageError

CHUNK_ROWS = 4096
_CHUNK_CELLS = 1 << 19
_SNIFFED_CHARACTERS = 1 << 13
_BUFFER_BYTES = 1 << 16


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
    records = _records(path, wanted)
    number, first = next(records, (0, []))
    if not first:
        return
    found, width = _header(path, number, first, wanted)
    if found is None:
        found = positions(wanted.csv.names, wanted.columns, "the names under csv in job.yaml")
        records, header = chain([(number, first)], records), None
    else:
        header = first
    own, turn = wanted.stripe
    most = max(1, min(wanted.chunk_rows, _CHUNK_CELLS // width))
    cells: list[str] = []
    numbers: list[int] = []
    count = 0
    for number, record in records:
        # Joining files with cat leaves their headers among the rows.
        if record == header:
            continue
        if len(record) != width:
            raise _other_width(path, number, len(record), width, header is not None)
        if count % turn == own:
            cells += record
            numbers.append(number)
            if len(numbers) == most:
                yield _chunk(path, cells, numbers, found, wanted.csv)
                cells, numbers = [], []
        count += 1
    if numbers:
        yield _chunk(path, cells, numbers, found, wanted.csv)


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
            error.help += '; a header must be the first row, and a file with none needs "names"'
            error.help += " under csv"
        raise


_RECODE = 'save it as CSV in UTF-8, or set "encoding" under csv in job.yaml, as in utf-16 or cp1252'


def _records(path: Path, wanted: Wanted) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it starts."""
    settings, number = wanted.csv, 1
    csv.field_size_limit(LINE_BYTES)
    with opened(path, wanted.gauge) as content:
        try:
            lines = _lines(path, content, settings.encoding)
            start = []
            for line in lines:
                start.append(line)
                if line.strip():
                    break
            separator = settings.separator or _separator(start[-1] if start else "")
            is_spaced = bool(start) and f"{separator} " in start[-1]
            reader = csv.reader(
                chain(start, lines),
                delimiter=separator,
                quoting=csv.QUOTE_MINIMAL if settings.quoted else csv.QUOTE_NONE,
                skipinitialspace=is_spaced or not wanted.verbatim,
                strict=True,
            )
            for record in reader:
                if record and (record[0].strip() or "".join(record).strip()):
                    yield number, record
                number = reader.line_num + 1
        except csv.Error as error:
            raise ScullError(
                "data-malformed",
                f"the row is not valid CSV: {error}",
                "close each quoted cell, and double the quotes within it; if quotes mean nothing"
                ' in this file, set "quoted: false" under csv in job.yaml',
                location=f"{path}, row {number}",
            ) from None
        except (UnicodeError, LookupError) as error:
            message = f"the file cannot be read as {settings.encoding}: {error}"
            raise ScullError("data-malformed", message, _RECODE, location=str(path)) from None


def _lines(path: Path, content: Any, encoding: str | None) -> Iterator[str]:
    # A byte that is no character is reported with its cell, and only if that is needed.
    text = io.TextIOWrapper(content, encoding or "utf-8", "surrogateescape", newline="")
    for line in iter(partial(text.readline, LINE_BYTES + 1), ""):
        if len(line) > LINE_BYTES:
            message = f"a line is longer than the limit of {LINE_BYTES >> 20} MiB"
            raise UsageError("over-limit", message, "shorten its cells", location=str(path))
        yield line.lstrip("\ufeff")


def _separator(line: str) -> str:
    with suppress(csv.Error):
        return (
            csv.Sniffer()
            .sniff(line[:_SNIFFED_CHARACTERS], "\t" if "\t" in line else ",;|")
            .delimiter
        )
    return ","


def _other_width(path: Path, number: int, found: int, width: int, has_header: bool) -> ScullError:
    return ScullError(
        "data-malformed",
        f"the row has {found} cell{'' if found == 1 else 's'},"
        f" but {'the header' if has_header else 'job.yaml'} names {width}",
        "put a cell that holds the separator in double quotes, and check that the file is not cut"
        ' off; if the separator was mistaken, set "separator" under csv in job.yaml',
        location=f"{path}, row {number}",
    )


def _chunk(
    path: Path, cells: Sequence[str], numbers: list[int], found: Mapping[str, int], settings: Csv
) -> Cells:
    columns: dict[str, Any] = {}
    chunk = Cells(columns, np.array(numbers, np.int64), str(path), settings.decimal)
    for name, at in found.items():
        texts = cells[at :: len(cells) // len(numbers)]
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
