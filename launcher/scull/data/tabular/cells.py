"""One column's cells as items, and those as text or as numbers, whatever type they came in."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scull.data.columns import BUCKETS, Csv, Recipe
from scull.errors import ScullError

TEXT = pa.large_string()
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"([+-]?\d{1,40})(?:\.0*)?", re.ASCII)
_TRUTH = {"true": 1, "false": 0}
_NO_NUMBER = {"nan", "na", "n/a", "#n/a", "null", "none", "\\n"}


@dataclass(frozen=True)
class Cells:
    """Some rows of a table."""

    columns: Mapping[str, Any]
    """Arrow arrays, by the names that were asked for."""
    rows: NDArray[np.int64]
    """The number of each."""
    origin: str
    decimal: str | None = None

    def location(self, index: int, column: str) -> str:
        return f'{self.origin}, row {self.rows[index]}, column "{column}"'


def show(value: Any) -> str:
    text = str(value)
    return '"' + repr(text[:40])[1:-1] + ('..."' if len(text) > 40 else '"')


def is_list(kind: Any) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests)


def plain(array: Any) -> Any:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _computable(array: Any) -> Any:
    array = plain(array)
    return array.cast(pa.float32()) if array.type == pa.float16() else array


class Items:
    """A column's values in a row, with null for a missing one. A list gives several, or none."""

    def __init__(self, cells: Cells, column: str, recipe: Recipe, csv: Csv) -> None:
        self._cells, self._column, self._recipe = cells, column, recipe
        self._markers = [marker.strip() for marker in csv.missing]
        self.counts: NDArray[np.int64] | None = None
        """By row. None if each has one item."""
        self._values = _computable(cells.columns[column])
        if recipe.split and not is_list(self._values.type):
            text = self._tidied(self._text())
            self._values = pc.split_pattern(text, recipe.split)
        if is_list(self._values.type):
            lengths = pc.list_value_length(self._values).fill_null(0)
            self.counts = lengths.to_numpy().astype(np.int64)
            self._values = _computable(self._values.flatten())
        kind = self._values.type
        self.is_typed = any(
            test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
        )
        if pa.types.is_floating(kind):
            self._values = pc.if_else(pc.is_nan(self._values), None, self._values)
        if not self.is_typed or self._markers:
            self._values = self._tidied(self._values if self.is_typed else self._text())
        if self.counts is not None:
            self._settle_lists(self.counts)

    def _tidied(self, values: Any) -> Any:
        if values.type != TEXT:
            text = values.cast(TEXT)
            return pc.if_else(pc.is_in(text, pa.array(self._markers, TEXT)), None, values)
        text = pc.ascii_trim_whitespace(values)
        if self._markers:
            absent = pc.is_in(text, pa.array(["", *self._markers], TEXT))
        else:
            absent = pc.equal(pc.binary_length(text), 0)
        return pc.if_else(absent, None, text) if absent.true_count else text

    def _settle_lists(self, counts: NDArray[np.int64]) -> None:
        """Empty items go, unless they are numbers to fill in. An empty list may get one."""
        has_default = self._recipe.missing is not None
        if self._values.null_count and not (has_default and self._recipe.encode in (None, BUCKETS)):
            owners = np.repeat(np.arange(len(counts)), counts)[~self._absent()]
            counts = np.bincount(owners, minlength=len(counts)).astype(np.int64)
            self._values = self._values.drop_null()
        if has_default and not counts.all():
            added = np.repeat(counts == 0, np.maximum(counts, 1))
            self._values = self._values.take(pa.array(np.cumsum(~added) - 1, mask=added))
            counts = np.maximum(counts, 1)
        self.counts = counts

    def texts(self) -> Any:
        """A missing one is the recipe's text, or else the empty text."""
        return self._text().fill_null(self._recipe.missing or "")

    def _text(self) -> Any:
        values = self._values
        if pa.types.is_floating(values.type):
            # A column of ids becomes one of floats as soon as pandas meets a missing one.
            whole = pc.equal(values, pc.floor(values))
            integers = pc.if_else(whole, values, None)
            self._require_exact(integers)
            return pc.if_else(whole, integers.cast(pa.int64()).cast(TEXT), values.cast(TEXT))
        if pa.types.is_decimal(values.type):
            # Databases export ids so. Arrow may write a zero as 0E-10.
            return pc.replace_substring_regex(values.cast(TEXT), r"\.0+$|^(0)E-\d+$", r"\1")
        try:
            return values.cast(TEXT)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise ScullError(
                "data-malformed",
                f"values of the type {values.type} are not text or numbers, or lists of those",
                "convert the column",
                location=f'{self._cells.origin}, column "{self._column}"',
            ) from None

    def numbers(self) -> NDArray[np.float64]:
        """NaN is a missing one for which the recipe has no value."""
        values = self._values
        if not self.is_typed and self._cells.decimal == ",":
            self.refuse_any(
                pc.match_substring(values, ".").fill_null(False).to_numpy(zero_copy_only=False),
                'has a point, but job.yaml gives "," as the decimal mark',
                "write numbers without marks between the thousands",
            )
            values = pc.replace_substring(values, ",", ".")
        try:
            found = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            found = self.by_distinct(values.fill_null("nan"), _number, np.float64, *_NOT_A_NUMBER)
        self.refuse_any(np.isinf(found), "is not finite", "replace it, or drop the row")
        if self._recipe.missing is not None:
            found = np.where(np.isnan(found), float(self._recipe.missing), found)
        return np.asarray(found, np.float64)

    def integers(self, default: int | None) -> NDArray[np.int64]:
        """Keys from 2^63 up keep their bits. `default` is for a recipe that has none."""
        values, absent = self._values, self._absent()
        if pa.types.is_floating(values.type):
            self._require_exact(values)
        try:
            found = values.cast(pa.int64(), safe=values.type != pa.uint64()).fill_null(0).to_numpy()
        except pa.ArrowInvalid:
            text = self._text().fill_null("nan")
            absent = self.by_distinct(text, lambda it: it.lower() in _NO_NUMBER, np.bool_, "", "")
            found = self.by_distinct(text, _key, np.int64, *_NOT_AN_INTEGER)
        if absent.any():
            fill = default if self._recipe.missing is None else _key(self._recipe.missing)
            if fill is None:
                self.refuse_missing(absent)
            found = np.where(absent, fill or 0, found)
        return np.asarray(found, np.int64)

    def by_distinct(
        self, text: Any, convert: Callable[[str], Any], dtype: Any, problem: str, remedy: str
    ) -> NDArray[Any]:
        """Converts each text once. `convert` gives None for one that has the `problem`."""
        encoded = text.dictionary_encode()
        converted = list(map(convert, encoded.dictionary.to_pylist()))
        indices = encoded.indices.to_numpy()
        if None in converted:
            self.refuse_any(np.array([it is None for it in converted])[indices], problem, remedy)
        return np.asarray(np.array(converted, dtype)[indices])

    def _require_exact(self, floats: Any) -> None:
        most = 2.0 ** (24 if floats.type == pa.float32() else 53)
        self.refuse_any(
            np.abs(floats.fill_null(0).to_numpy()) > most,
            "is a float too large to have kept all the digits of an id",
            "store the column as integers or as text",
        )

    def _absent(self) -> NDArray[np.bool_]:
        return np.asarray(self._values.is_null().to_numpy(zero_copy_only=False))

    def refuse_missing(self, absent: NDArray[np.bool_]) -> None:
        if absent.any():
            remedy = 'fill it in, or give the feed a value such as "missing: 0" under columns'
            self._refuse(int(absent.argmax()), "a value is missing", remedy)

    def refuse_any(self, faulty: NDArray[np.bool_], problem: str, remedy: str) -> None:
        if faulty.any():
            index = int(faulty.argmax())
            value = self._values[index].as_py()
            shown = "the empty cell" if value is None else show(value)
            self._refuse(index, f"{shown} {problem}", remedy)

    def _refuse(self, index: int, message: str, remedy: str) -> NoReturn:
        if self.counts is not None:
            index = int(np.searchsorted(np.cumsum(self.counts), index, side="right"))
        location = self._cells.location(index, self._column)
        raise ScullError("data-malformed", message, remedy, location=location)


_NOT_A_NUMBER = (
    "is not a number",
    'for a list, give the feed "split" under columns; for a decimal comma or a word that means'
    ' "missing", set "decimal" or "missing" under csv',
)
_NOT_AN_INTEGER = (
    "is not an integer of 64 bits",
    'under columns, give the feed "encode: hash" or "encode: vocabulary" for a category,'
    ' "map" for a label, or "split" for a list',
)


def _number(text: str) -> float | None:
    if NUMBER.fullmatch(text):
        return float(text)
    return float("nan") if text.lower() in _NO_NUMBER else _TRUTH.get(text.lower())


def _key(text: str) -> int | None:
    """Not 1.2E+17, which is what a spreadsheet leaves of an id."""
    match = _WHOLE.fullmatch(text)
    if not match:
        return 0 if text.lower() in _NO_NUMBER else _TRUTH.get(text.lower())
    key = int(match[1])
    return (key + 2**63) % 2**64 - 2**63 if -(2**63) <= key < 2**64 else None
