"""What job.yaml says of a table's columns, and what training has fixed of their encoding.

This module loads on Python 3.7, and without NumPy.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

HASH, VOCABULARY, BUCKETS, MAP = ENCODINGS = ("hash", "vocabulary", "buckets", "map")
LOG1P, SYMLOG, STANDARDIZE = TRANSFORMS = ("log1p", "symlog", "standardize")


@dataclass(frozen=True)
class Recipe:
    """One entry of `columns`. docs/columns.md has every key."""

    sources: tuple[str, ...]
    encode: str | None = None
    split: str | None = None
    transform: tuple[str, ...] = ()
    missing: str | None = None
    map: tuple[tuple[str, int], ...] = ()
    buckets: int | None = None
    boundaries: tuple[float, ...] = ()
    min_count: int | None = None
    size: int | None = None
    shared: str | None = None
    pad: int | None = None
    cut: str | None = None

    @property
    def is_learnt(self) -> bool:
        return self.encode in (VOCABULARY, BUCKETS) or STANDARDIZE in self.transform


@dataclass(frozen=True)
class Csv:
    """The setting `csv`."""

    names: tuple[str, ...] = ()
    separator: str | None = None
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str | None = None
    quoted: bool = True


class Vocabulary(NamedTuple):
    ids: Mapping[str, int]
    unknown: int | None
    """The id of any other text. The classes of a label have none."""


class Buckets(NamedTuple):
    boundaries: tuple[float, ...]
    ids: tuple[int, ...]
    """By the number of boundaries that a value has reached."""
    missing: int


class Moments(NamedTuple):
    mean: float
    deviation: float


@dataclass(frozen=True)
class Code:
    """All that one feed's values depend on. It outlasts a change to the table's size."""

    recipe: Recipe
    spaces: tuple[str, ...]
    """For each column, the name of its vocabulary, or what its hashes start with."""
    size: int | None = None
    padding: tuple[int, ...] = ()
    buckets: tuple[Buckets, ...] = ()
    moments: tuple[Moments, ...] = ()


@dataclass(frozen=True)
class Encoding:
    codes: Mapping[str, Code] = field(default_factory=dict)
    """By feed."""
    vocabularies: Mapping[str, Vocabulary] = field(default_factory=dict)
    growing: frozenset[str] = frozenset()
    """The vocabularies that may take new texts, since a warm start has given them more rows."""


@dataclass(frozen=True)
class Tabular:
    """How a run reads data that is CSV or Parquet."""

    python: str
    """An interpreter that has Arrow."""
    csv: Csv
    encoding: Encoding
