"""How far training has come in the data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Cursor(NamedTuple):
    """Where one trainer goes on reading for one program."""

    epoch: int = 0
    samples: int = 0
    """How many of that epoch it has had."""
    steps: int = 0
    """How many count against --steps."""


class Quota(NamedTuple):
    """How much a run is to train."""

    epochs: int = 0
    steps: int | None = None
    """Of each trainer, or None for no limit."""


class Position(NamedTuple):
    first_epoch: int = 0
    """The one from which --epochs counts."""
    epoch: int = 0
    """The one to go on with."""
    cursors: Sequence[Sequence[Cursor]] = ()
    """By program, and then by trainer."""
    shared_from: int = 0
    """The first epoch in which trainers share text files. The first release never did."""

    @staticmethod
    def after_run(cursors: Sequence[Sequence[Cursor]], shared_from: int = 0) -> Position:
        """A run that ended leaves the next one all its epochs and steps."""
        epoch = min(cursor.epoch for each in cursors for cursor in each)
        rested = [[cursor._replace(steps=0) for cursor in each] for each in cursors]
        return Position(epoch, epoch, rested, shared_from)

    def cursor(self, program: int, trainer: int) -> Cursor:
        return self.cursors[program][trainer] if self.cursors else Cursor()
