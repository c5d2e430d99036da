"""Reads a job whose runtime is not known yet."""

from __future__ import annotations

from pathlib import Path

from scull.manifest.classic import ClassicJob
from scull.manifest.job import Job, opened


def read_job(folder: Path) -> Job | ClassicJob:
    with opened(folder) as fields:
        is_classic = fields["runtime"].one_of(("tables", "classic")) == "classic"
        return (ClassicJob if is_classic else Job).of(folder.absolute(), fields)
