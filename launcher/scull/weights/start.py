"""The values that --load gives a job: from a checkpoint, or from a folder of tensor files."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.errors import ScullError, UsageError, warn
from scull.job import Held, Job, SparseTable
from scull.weights import checkpoint, shards, tensors


class _SavedTable(NamedTuple):
    folder: Path
    shards: int
    layout: shards.Layout

    @property
    def files(self) -> list[Path]:
        return [shards.file_of(self.folder, shard) for shard in range(self.shards)]


@dataclass(frozen=True)
class Start:
    """A table may have been saved with another placement, rule or number of shards."""

    weights: dict[str, Path] = field(default_factory=dict)
    tables: dict[str, _SavedTable] = field(default_factory=dict)
    states: list[dict[str, Path]] = field(default_factory=list)
    step_counts: list[int] = field(default_factory=list)

    @staticmethod
    def read(job: Job, folder: Path | None) -> Start:
        """Checks what can be checked before launch."""
        if folder is None:
            Start()._check_held(job)
            return Start()
        if not folder.is_dir():
            raise UsageError("load", f"{folder} is not a folder", "check the path of --load")
        is_checkpoint = (folder / checkpoint.MANIFEST).exists()
        start = _checkpoint(folder.absolute()) if is_checkpoint else _files(job, folder.absolute())
        start._check(job, folder, is_checkpoint)
        return start

    def steps(self, program: int) -> int:
        return self.step_counts[program] if program < len(self.step_counts) else 0

    def value(self, program: int, variable: Held) -> NDArray[Any] | None:
        """The value of a variable that a trainer holds, if there is one."""
        if path := self._file(program, variable):
            return np.array(tensors.read(path))
        if saved := self.tables.get(variable.name):
            return _as_tensor(variable.name, saved, tuple(variable.shape))
        return None

    def _file(self, program: int, variable: Held) -> Path | None:
        state = self.states[program] if program < len(self.states) else {}
        return self.weights.get(variable.name) or state.get(variable.name)

    def write_shards(self, table: SparseTable, folder: Path) -> bool:
        """Puts a remote table's rows where the servers can load them. False if it has none."""
        if saved := self.tables.get(table.name):
            if saved.layout == shards.Layout.of(table):
                shards.copy(saved.files, folder, table.shards)
            else:
                shards.write(table, folder, shards.read(saved.files, saved.layout))
        elif path := self.weights.get(table.name):
            weights = tensors.read(path)
            keys = np.arange(len(weights), dtype=np.uint64)
            shards.write(table, folder, [shards.Rows(keys, weights)])
        return table.name in self.tables or table.name in self.weights

    def _check(self, job: Job, folder: Path, is_checkpoint: bool) -> None:
        wanted = list(job.verdicts)
        missing = [name for name in wanted if name not in self.weights and name not in self.tables]
        if missing == wanted or (missing and is_checkpoint):
            raise UsageError(
                "load-mismatch",
                f"{folder} has no value for {_some(missing)}",
                "load a checkpoint of this model, or a folder with a file for each variable",
            )
        if missing:
            warn("load-partial", f"{folder} has no file for {_some(missing)}, so they start afresh")
        for table in job.sparse:
            self._check_table(table)
        self._check_held(job)

    def _check_held(self, job: Job) -> None:
        for program, role in enumerate(job.roles):
            for variable in role.held:
                if path := self._file(program, variable):
                    _require_fit(variable, path)
                elif not variable.initialized and variable.name not in self.tables:
                    raise ScullError(
                        "uninitialized",
                        f'nothing gives "{variable.name}" a first value',
                        "the startup program does not set it, so supply it with --load",
                    )

    def _check_table(self, table: SparseTable) -> None:
        if saved := self.tables.get(table.name):
            if saved.layout.width != table.width:
                widths = (f"of width {each}" for each in (saved.layout.width, table.width))
                raise _mismatch(table.name, saved.folder, *widths)
            if saved.layout != shards.Layout.of(table):
                warn(
                    "load-state",
                    f'table "{table.name}" was saved under another rule or accessor,'
                    " so its optimizer state and counts start afresh",
                )
        elif path := self.weights.get(table.name):
            shape = tensors.read(path).shape
            if shape[1:] != (table.width,) or (table.bounded and shape[0] != table.rows):
                raise _mismatch(table.name, path, str(list(shape)), str([table.rows, table.width]))


def _checkpoint(folder: Path) -> Start:
    manifest = checkpoint.read(folder)
    return Start(
        {name: folder / path for name, path in manifest["weights"].items()},
        {
            name: _SavedTable(
                folder / table["folder"],
                table["shards"],
                shards.Layout(table["width"], table["accessor"], table["rule"]),
            )
            for name, table in manifest["tables"].items()
        },
        [
            {name: folder / path for name, path in program["state"].items()}
            for program in manifest["programs"]
        ],
        [program["steps"] for program in manifest["programs"]],
    )


def _files(job: Job, folder: Path) -> Start:
    found = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}

    def named(names: list[str]) -> dict[str, Path]:
        paths = {name: found.get(name) or found.get(tensors.file_name(name)) for name in names}
        return {name: path for name, path in paths.items() if path}

    states = [named([each.name for each in role.state if each.changes]) for role in job.roles]
    constants = [each.name for role in job.roles for each in role.state if not each.initialized]
    return Start(named([*job.verdicts, *constants]), {}, states)


def _require_fit(variable: Held, path: Path) -> None:
    value = tensors.read(path)
    # Versions of Paddle differ on whether a scalar has rank 0 or 1.
    is_scalar = value.size == math.prod(variable.shape) == 1
    fits = is_scalar or list(value.shape) == variable.shape or -1 in variable.shape
    if not fits or value.dtype.name != variable.dtype:
        found = f"{value.dtype.name}{list(value.shape)}"
        raise _mismatch(variable.name, path, found, f"{variable.dtype}{variable.shape}")


def _as_tensor(name: str, saved: _SavedTable, shape: tuple[int, ...]) -> NDArray[np.float32]:
    if shape[1:] != (saved.layout.width,):
        raise _mismatch(name, saved.folder, f"of width {saved.layout.width}", str(list(shape)))
    tensor = np.zeros(shape, np.float32)
    for keys, weights in shards.read(saved.files, saved.layout):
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
