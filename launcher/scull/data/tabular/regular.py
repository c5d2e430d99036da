"""Parses the lines of a CSV file with Arrow, where each is exactly one row.

Arrow is several times faster than Python's csv module. But it knows no line numbers, lets a
misplaced quote pass, and takes a quote after a space for text. So it gets no such lines.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scull.data.tabular.cells import TEXT


class RegularRows:
    def __init__(self, separator: str, is_quoted: bool, header: Sequence[str]) -> None:
        self._separator = separator
        self._is_quoted = is_quoted
        self._names = list(map(str, range(len(header))))
        self._blank_or_header = pa.array(["", *(name.strip().lower() for name in header)], TEXT)
        code = f"\\x{ord(separator):02x}"
        cell = f'(?:[^"\\r\\n{code}]*|"(?:[^"\\r\\n]|"")*")'
        self._well_quoted = f"\\A(?:{cell}(?:[{code}\\r\\n]))*{cell}\\z"

    def table(self, lines: Sequence[str]) -> Any:
        """A column of text for each cell, with the spaces around it. None for other lines."""
        if self._separator == " " or not self._separator.isascii():
            return None
        try:
            data = "".join(lines).encode()
            if self._is_quoted and b'"' in data and not self._has_whole_quotes(data):
                return None
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=self._names, block_size=len(data) + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    quote_char='"' if self._is_quoted else False,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(self._names, TEXT), check_utf8=False
                ),
            )
        except (UnicodeError, OverflowError, pa.ArrowInvalid):
            return None
        is_regular = len(table) == len(lines) and not _has_row_among(table, self._blank_or_header)
        return table if is_regular else None

    def _has_whole_quotes(self, data: bytes) -> bool:
        """Whether each opens or closes a cell within its line, or is doubled."""
        found = pc.match_substring_regex(pa.array([data], pa.large_binary()), self._well_quoted)
        return bool(found[0].as_py())


def _has_row_among(table: Any, texts: Any) -> bool:
    """Whether a row has no other cells, but for spaces and letter case."""
    alike = pa.scalar(True)
    for column in table.itercolumns():
        folded = pc.utf8_lower(pc.utf8_trim_whitespace(column))
        alike = pc.and_(alike, pc.is_in(folded, texts))
        if not pc.any(alike).as_py():
            return False
    return True
