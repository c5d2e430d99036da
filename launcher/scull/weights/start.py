"""The values that --load gives a job: from a checkpoint, or from a folder of tensor files."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.errors import ScullError, UsageError, warn
from scull.manifest.checkpoint import MANIFEST, damaged
from scull.manifest.job import Held, Job, SparseTable
from scull.weights import saved as checkpoints
from scull.weights import shards, tensors
from scull.weights.layers import SavedTable, SavedTensor


class Needs(NamedTuple):
    """What a job can take values for."""

    parameters: list[str]
    tables: list[SparseTable]
    held: list[list[Held]]
    """By program."""

    @staticmethod
    def of(job: Job) -> Needs:
        return Needs(list(job.verdicts), job.sparse, [role.held for role in job.roles])

    @property
    def states(self) -> list[list[Held]]:
        return [[each for each in held if not each.parameter] for held in self.held]


@dataclass(frozen=True)
class Start:
    """A table may have been saved with another placement, rule or number of shards."""

    weights: dict[str, SavedTensor] = field(default_factory=dict)
    tables: dict[str, SavedTable] = field(default_factory=dict)
    states: list[list[dict[str, Path]]] = field(default_factory=list)
    """By program: trainer 0's, and then where each other trainer's differs."""
    saved: checkpoints.Saved | None = None

    @staticmethod
    def read(needs: Needs, folder: Path | None) -> Start:
        """Checks what can be checked before launch."""
        if folder is None:
            Start()._check_held(needs)
            return Start()
        states = [[each.name for each in state if each.changes] for state in needs.states]
        constants = [each.name for state in needs.states for each in state if not each.initialized]
        start = Start.of_folder(folder, [*needs.parameters, *constants], states)
        start._check(needs, folder)
        return start

    @staticmethod
    def of_folder(folder: Path, weights: Sequence[str], states: Sequence[Sequence[str]]) -> Start:
        """A checkpoint, or else those of the variables that have a tensor file."""
        if checkpoints.exists(folder):
            saved = checkpoints.read(folder.absolute())
            return Start(saved.weights, saved.tables, [p.states for p in saved.programs], saved)
        if not folder.is_dir():
            raise UsageError("load", f"{folder} is not a folder", "check the path")
        if (folder / "dense").is_dir() and not any(each.is_file() for each in folder.iterdir()):
            raise damaged(folder, f"{MANIFEST} is missing")
        folder = folder.absolute()
        found = {str(p.relative_to(folder)): p for p in folder.rglob("*") if p.is_file()}

        def named(names: Sequence[str]) -> dict[str, Path]:
            paths = {name: found.get(name) or found.get(tensors.file_name(name)) for name in names}
            return {name: path for name, path in paths.items() if path}

        files = {name: SavedTensor(path) for name, path in named(weights).items()}
        return Start(files, {}, [[named(names)] for names in states])

    def steps(self, program: int) -> int:
        programs = self.saved.programs if self.saved else []
        return programs[program].steps if program < len(programs) else 0

    def has(self, program: int, name: str) -> bool:
        return self._tensor(program, name) is not None or name in self.tables

    def value(self, program: int, variable: Held, trainer: int = 0) -> NDArray[Any] | None:
        """The value of a variable that a trainer holds, if there is one."""
        if tensor := self._tensor(program, variable.name, trainer):
            return np.array(tensor.read())
        if saved := self.tables.get(variable.name):
            return _as_tensor(variable.name, saved, tuple(variable.shape))
        return None

    def _tensor(self, program: int, name: str, trainer: int = 0) -> SavedTensor | None:
        states = self.states[program] if program < len(self.states) else [{}]
        own = states[trainer] if 0 < trainer < len(states) else {}
        if name in self.weights and name not in own:
            return self.weights[name]
        path = own.get(name) or states[0].get(name)
        return SavedTensor(path) if path else None

    def write_shards(self, table: SparseTable, folder: Path) -> bool:
        """Puts a remote table's rows where the servers can load them. False if it has none."""
        if saved := self.tables.get(table.name):
            if saved.layout == shards.Layout.of(table):
                shards.deal(saved.lines(), folder, table.shards)
            else:
                shards.write(table, folder, saved.rows())
        elif tensor := self.weights.get(table.name):
            weights = tensor.read()
            keys = np.arange(len(weights), dtype=np.uint64)
            shards.write(table, folder, [shards.Rows(keys, weights)])
        return table.name in self.tables or table.name in self.weights

    def require_unchanged(self) -> None:
        """To be called once everything has been read."""
        if self.saved:
            self.saved.require_unchanged()

    def _check(self, needs: Needs, folder: Path) -> None:
        wanted = needs.parameters
        missing = [name for name in wanted if name not in self.weights and name not in self.tables]
        if missing == wanted or (missing and self.saved):
            raise no_value(folder, missing)
        if missing:
            warn("load-partial", f"{folder} has no file for {_some(missing)}, so they start afresh")
        for table in needs.tables:
            self.require_table_fit(table)
            saved = self.tables.get(table.name)
            if saved and saved.layout != shards.Layout.of(table):
                warn(
                    "load-state",
                    f'table "{table.name}" was saved under another rule or accessor,'
                    " so its optimizer state and counts start afresh",
                )
        self._check_held(needs)
        if self.saved:
            self._check_same_model(needs, folder)

    def _check_same_model(self, needs: Needs, folder: Path) -> None:
        known = {*needs.parameters, *(each.name for held in needs.held for each in held)}
        foreign = [name for name in (*self.tables, *self.weights) if name not in known]
        # One of several programs that were trained in turn may go on alone.
        if foreign and len(self.states) <= len(needs.held):
            raise UsageError(
                "load-mismatch",
                f"{folder} is another model's checkpoint: this job has no {_some(foreign)}",
                f"load one of this model, or warm-start from the tensor files in {folder}/dense",
            )
        fresh = [
            each.name
            for program, state in enumerate(needs.states)
            for each in state
            if each.changes and not self._tensor(program, each.name)
        ]
        if fresh:
            warn("load-state", f"{folder} has no value for {_some(fresh)}, so they start afresh")

    def _check_held(self, needs: Needs) -> None:
        for program, held in enumerate(needs.held):
            for variable in held:
                self.require_fit(program, variable)
                if not (variable.initialized or self.has(program, variable.name)):
                    raise ScullError(
                        "uninitialized",
                        f'nothing gives "{variable.name}" a first value',
                        "the startup program does not set it, so supply it with --load",
                    )

    def require_fit(self, program: int, variable: Held) -> None:
        if tensor := self._tensor(program, variable.name):
            _require_fit(variable, tensor.path)
        elif (saved := self.tables.get(variable.name)) and variable.shape[1:] != [
            saved.layout.width
        ]:
            found = f"of width {saved.layout.width}"
            raise _mismatch(variable.name, saved.folder, found, str(variable.shape))

    def require_table_fit(self, table: SparseTable) -> None:
        if saved := self.tables.get(table.name):
            if saved.layout.width != table.width:
                widths = (f"of width {each}" for each in (saved.layout.width, table.width))
                raise _mismatch(table.name, saved.folder, *widths)
        elif tensor := self.weights.get(table.name):
            shape, expected = tensors.read(tensor.path).shape, [table.rows, table.width]
            if shape[1:] != (table.width,) or (table.bounded and shape[0] != table.rows):
                raise _mismatch(table.name, tensor.path, str(list(shape)), str(expected))


def no_value(source: Path, names: list[str]) -> UsageError:
    return UsageError(
        "load-mismatch",
        f"{source} has no value for {_some(names)}",
        "load a checkpoint of this model, or a folder with a file for each variable",
    )


def _require_fit(variable: Held, path: Path) -> None:
    value = tensors.read(path)
    # Versions of Paddle differ on whether a scalar has rank 0 or 1.
    is_scalar = value.size == math.prod(variable.shape) == 1
    fits = is_scalar or list(value.shape) == variable.shape or -1 in variable.shape
    dtype = value.dtype.name.replace("uint16", "bfloat16")
    if not fits or dtype != variable.dtype:
        found = f"{dtype}{list(value.shape)}"
        raise _mismatch(variable.name, path, found, f"{variable.dtype}{variable.shape}")


def _as_tensor(name: str, saved: SavedTable, shape: tuple[int, ...]) -> NDArray[np.float32]:
    tensor = np.zeros(shape, np.float32)
    for keys, weights in saved.rows():
        if keys.max() >= shape[0]:
            raise _mismatch(name, saved.folder, f"keyed up to {keys.max()}", f"{shape[0]} rows")
        tensor[keys] = weights
    return tensor


def _mismatch(name: str, path: Path, found: str, expected: str) -> ScullError:
    return UsageError(
        "load-mismatch",
        f'"{name}" is {found} in {path}, but {expected} in the job',
        "load weights of this model",
    )


def _some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
