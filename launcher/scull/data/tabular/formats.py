"""Which files are tables, and what a table of predictions holds.

This module loads on Python 3.7, and without NumPy.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from scull.data.content import opened

CSV, TSV, PARQUET = "csv", "tsv", "parquet"
_PARQUET_MAGIC = b"PAR1"


class Result(NamedTuple):
    """A column of predictions."""

    name: str
    dtype: str
    is_sequence: bool


def named_format(path: Path) -> str | None:
    """The one that the extension says, before any `.gz`."""
    name = path.name.lower()
    kinds = (CSV, TSV, PARQUET)
    return next((kind for kind in kinds if name.endswith((f".{kind}", f".{kind}.gz"))), None)


def is_table_output(output: Path, has_names: bool) -> bool:
    """Predictions of plain MultiSlot text have no header, even in a file that is named as CSV."""
    kind = named_format(output)
    return kind == PARQUET or (has_names and kind is not None)


def is_parquet(path: Path) -> bool:
    with opened(path) as content:
        return content.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC


def looks_tabular(path: Path) -> bool:
    return named_format(path) is not None or is_parquet(path)
