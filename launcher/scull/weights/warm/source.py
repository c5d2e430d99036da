"""What one path of --warm-start offers, whatever its format."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Union

from scull.data.columns import Encoding
from scull.errors import UsageError
from scull.manifest.job import WarmStart
from scull.weights import tensors
from scull.weights.layers import SavedTable, Tensor
from scull.weights.overlay import Vectors
from scull.weights.saved import Saved

Value = Union[Tensor, SavedTable, Vectors]


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    values: dict[str, Value]
    aliases: dict[str, str] = field(default_factory=dict)
    """Other names for those of `values`. A layer's weight has a key, and a variable's name."""
    states: list[list[dict[str, Tensor]]] = field(default_factory=list)
    """By program: trainer 0's, and then where each other trainer's differs."""
    encoding: Encoding = field(default_factory=Encoding)
    saved: Saved | None = None
    settings: WarmStart = field(default_factory=WarmStart)
    """Those of job.yaml that it does not have behind it."""

    def entry(self, name: str) -> str | None:
        """Under which name `values` has it."""
        names = (name, self.aliases.get(name), tensors.file_name(name))
        return next((each for each in names if each in self.values), None)

    def names(self, entry: str) -> list[str]:
        return [entry, *(alias for alias, name in self.aliases.items() if name == entry)]

    def state(self, program: int, name: str) -> dict[int, Tensor]:
        """By trainer. One of several programs may go on alone, and then has another number."""
        for trainers in (*self.states[program : program + 1], *self.states):
            for each in (name, self.aliases.get(name, name)):
                if each in trainers[0]:
                    return {rank: own[each] for rank, own in enumerate(trainers) if each in own}
        entry = self.entry(name)
        value = self.values[entry] if entry else None
        return {} if value is None or isinstance(value, (SavedTable, Vectors)) else {0: value}


def unreadable(path: Path, why: str, remedy: str = "save or copy it again") -> UsageError:
    return UsageError("warm-start-file", f"cannot warm-start from {path}: {why}", remedy)
