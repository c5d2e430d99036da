"""The rows that a caller hands to a Predictor, as cells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from scull.data.tabular.cells import TEXT, Cells, is_list
from scull.data.tabular.encoders import Encoder
from scull.data.tabular.headers import positions
from scull.errors import UsageError

_ORIGIN = "the rows to predict"
_LISTS = (list, tuple, np.ndarray)


def cells_of(rows: Any, encoder: Encoder, decimal: str | None) -> Cells:
    """Rows are numbered from 0."""
    wanted = encoder.columns

    def array(values: Any, column: str) -> Any:
        return _array(values, column, encoder.separators.get(column))

    if isinstance(rows, (pa.Table, pa.RecordBatch)):
        found = positions(rows.schema.names, wanted, _ORIGIN)
        columns = {name: _whole(rows.column(at)) for name, at in found.items()}
    elif hasattr(rows, "iloc") and hasattr(rows, "columns"):
        found = positions(list(map(str, rows.columns)), wanted, _ORIGIN)
        columns = {name: array(rows.iloc[:, at], name) for name, at in found.items()}
    elif hasattr(rows, "__arrow_c_stream__") and hasattr(rows, "columns"):
        return cells_of(pa.table(rows), encoder, decimal)
    elif isinstance(rows, Sequence) and all(isinstance(row, Mapping) for row in rows):
        columns = {name: array(values, name) for name, values in _by_column(rows, wanted).items()}
    else:
        raise UsageError(
            "bad-rows",
            f"the rows to predict are a {type(rows).__name__}, and not a list of dicts",
            "pass a list with a dict for each row, a DataFrame or an Arrow table",
        )
    return Cells(columns, np.arange(len(rows)), _ORIGIN, decimal)


def _by_column(
    rows: Sequence[Mapping[Any, Any]], wanted: Mapping[str, str]
) -> dict[str, list[Any]]:
    """A key that only some rows lack is a missing cell. Rows may differ in its letter case."""
    layouts = dict.fromkeys(map(tuple, rows))
    spelt = {str(key).strip().casefold(): str(key) for keys in layouts for key in keys}
    if rows:
        positions(list(spelt.values()), wanted, _ORIGIN)
    found = {}
    for keys in layouts:
        present = {str(key).strip().casefold() for key in keys}
        own = {name: feed for name, feed in wanted.items() if name.casefold() in present}
        found[keys] = {
            n: keys[at] for n, at in positions(list(map(str, keys)), own, _ORIGIN).items()
        }
    by_row = [(row, found[tuple(row)]) for row in rows]
    return {
        name: [row[keys[name]] if name in keys else None for row, keys in by_row] for name in wanted
    }


def _whole(column: Any) -> Any:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _array(values: Any, column: str, separator: str | None) -> Any:
    """Values of mixed types become text, and so do integers beyond those of int64."""
    # Among lists, Arrow would take a text for a list of its characters.
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        array = _whole(pa.array(values, from_pandas=True))
        if not (is_list(array.type) and any(isinstance(it, (str, bytes)) for it in values)):
            return array
    try:
        if any(isinstance(value, _LISTS) for value in values):
            return pa.array([_texts(value, separator) for value in values], pa.list_(TEXT))
        return pa.array(list(map(_text, values)), TEXT)
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise UsageError(
            "bad-rows",
            f'column "{column}" cannot be read: {error}',
            "give it text, numbers or lists of those",
        ) from None


def _texts(value: Any, separator: str | None) -> Sequence[str | None]:
    if isinstance(value, _LISTS):
        return list(map(_text, value))
    text = _text(value)
    return text.split(separator) if text and separator else [text] if text else []


def _text(value: Any) -> str | None:
    """As the value would read in a column of its own type."""
    if isinstance(value, (int, np.integer)) and not isinstance(value, bool):
        return str(value)
    if (
        isinstance(value, (float, np.floating))
        and float(value).is_integer()
        and abs(float(value)) <= 2**53
    ):
        return str(int(value))
    text: str | None = pa.array([value], from_pandas=True).cast(TEXT)[0].as_py()
    return text
