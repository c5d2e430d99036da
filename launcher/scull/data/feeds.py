"""A model's inputs. A job names them, and is read before NumPy may be loaded."""

from __future__ import annotations

from dataclasses import dataclass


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
