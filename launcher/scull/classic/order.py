"""What one run of a classic job is asked to do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scull.data.stream import DataOptions
from scull.lifecycle.examining import Examination
from scull.lifecycle.inference import Task
from scull.lifecycle.pacing import Period
from scull.manifest.classic import ClassicJob


@dataclass(frozen=True)
class Order:
    """What every role is told. Its folders lie in `scratch`, which all of them see."""

    job: ClassicJob
    data: DataOptions
    held_out: DataOptions | None
    addresses: list[str]
    scratch: Path
    saves_first: bool
    saves_last: bool
    period: Period
    prediction: Task | None
    examination: Examination | None
    first_step: int
    """The steps of earlier runs."""

    def steps(self, taken: Sequence[int]) -> int:
        """The job's, given each trainer's in this run."""
        return self.first_step + (max(taken) if self.job.mode == "sync" else sum(taken))

    @property
    def loading(self) -> Path:
        """The values of --load."""
        return self.scratch / "loading"

    @property
    def saving(self) -> Path:
        """Where the save program writes. It is then removed, or becomes `first` or `last`."""
        return self.scratch / "saving"

    @property
    def first(self) -> Path:
        return self.scratch / "first"

    @property
    def last(self) -> Path:
        return self.scratch / "last"

    @property
    def local(self) -> Path:
        """NumPy files from which the local run of --compare starts, and which it replaces."""
        return self.scratch / "local"

    @property
    def board(self) -> Path:
        return self.scratch / "board"


def path_of(text: str) -> Path:
    """How a pickled order makes its paths."""
    return Path(text)
