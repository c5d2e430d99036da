"""A model's inputs. A job names them, and is read before NumPy may be loaded."""

from __future__ import annotations

from dataclasses import dataclass

from scull.data.columns import Recipe


@dataclass(frozen=True)
class Feed:
    """One input of the model, which is one slot of the data."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    """Dimension 0 is the batch, and -1 is an unknown extent."""
    lod_level: int = 0
    limit: int | None = None
    """The exclusive upper bound of an integer feed's legal values."""
    rows: int | None = None
    """The range of synthetic ids where, as in a hashed table, real ids have no bound."""
    tables: tuple[str, ...] = ()
    """Those in which all its columns are looked up."""
    bound: int | None = None
    """The rows of the smallest bounded table that any of its values reach."""
    padding: tuple[int, ...] = ()
    """The keys that its lookups take for padding."""
    column: Recipe | None = None
    """Its entry under `columns` in job.yaml."""
