"""Derives the facts that a job.json of format version 1 holds only as words."""

from __future__ import annotations

from scull.manifest.facts import Holding
from scull.manifest.fields import Field


def from_version_1(job: Field) -> Field:
    """The same job, with those further keys of version 2 that the launcher reads."""
    tables: list[dict[str, object]] = job.get("sparse_tables", lambda found: found.each(_table), [])
    return Field({**job.value, "written_by": None, "sparse_tables": tables})


def _table(table: Field) -> dict[str, object]:
    """A geo table has "geo" in the place of its rule's name."""
    is_copied = table["rule"]["name"].text() == "geo"
    holding = Holding.TRAINER_COPY if is_copied else Holding.SERVER_RULE
    return {**table.value, "holding": holding.value}
