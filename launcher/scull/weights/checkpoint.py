"""Writes Scull's checkpoint folder. docs/checkpoints.md describes it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scull.errors import ScullError, UsageError
from scull.manifest.checkpoint import (
    MANIFEST,
    Bookmark,
    CheckpointManifest,
    Parent,
    ProgramEntry,
    TableChange,
    TableEntry,
    Team,
    WeightChange,
)
from scull.manifest.columns import ENCODING_FILE
from scull.manifest.job import WarmStart
from scull.manifest.metrics import Standing
from scull.manifest.rows import Untrained
from scull.manifest.tables import SparseTable
from scull.weights import finite, given, layers, publishing, saved, shards, tensors


def require_writable(folder: Path) -> None:
    """Fails before training, not after it. Only a checkpoint is ever replaced."""
    manifest = CheckpointManifest.read(folder) if saved.exists(folder) else None
    if manifest and manifest.is_sealed:
        raise UsageError(
            "output-exists",
            f"{folder} is a {manifest.kind} that deltas may build on, so Scull will not replace it",
            "choose another folder with --save, or remove that one",
        )
    if folder.exists():
        listed = {MANIFEST, *manifest.files} if manifest else set()
        found = [folder] if not folder.is_dir() else folder.rglob("*")
        for path in found:
            if not path.is_dir() and str(path.relative_to(folder)) not in listed:
                raise UsageError(
                    "output-exists",
                    f"{path} is no part of a checkpoint, so Scull will not replace {folder}",
                    "choose another folder with --save, or move that away",
                )
    parent = next(each for each in folder.resolve().parents if each.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise UsageError(
            "unwritable-folder", f"cannot write in {parent}", "choose another folder with --save"
        )


def best_beside(folder: Path) -> Path:
    """Where a run that saves in `folder` has its best checkpoint, until it ends."""
    return Path(f"{folder.resolve()}.best")


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty folder, which takes the place of the checkpoint once it is filled."""
    try:
        with publishing.draft_of(folder) as draft:
            draft.mkdir()
            yield draft
            require_writable(folder)
    except OSError as error:
        raise ScullError(
            "save-failed",
            f"cannot write {folder}: {error.strerror or error}",
            "make room, or choose another folder; an earlier checkpoint there is unchanged",
        ) from None


class Writer:
    """Builds a checkpoint beside its place, and moves it there when it is whole.

    With a parent, it keeps only the rows that differ from the parent's.
    """

    def __init__(
        self,
        folder: Path,
        parent: saved.Saved | None = None,
        *,
        kind: str = "full",
        finished: bool = True,
        team: Team | None = None,
        bookmark: Bookmark | None = None,
        encoding: str | None = None,
        state_dict: given.StateDict | None = None,
        standing: Standing | None = None,
        applied: WarmStart | None = None,
    ) -> None:
        self._encoding = encoding
        self._state_dict = state_dict
        self._folder = folder.resolve()
        self._parent = parent
        self._manifest = CheckpointManifest(
            kind, finished, team, bookmark, standing=standing, applied=applied or WarmStart()
        )
        if parent:
            link = Parent(os.path.relpath(parent.folder.resolve(), self._folder), parent.checksum)
            self._manifest = replace(self._manifest, kind="delta", parent=link)
        self._drafting = self._draft_and_publish()

    def add_weight(
        self, name: str, value: NDArray[Any], is_learnt: bool = True, frozen: bool = False
    ) -> None:
        if is_learnt:
            finite.require_tensor(name, value, frozen=frozen)
        before = self._parent.weights.get(name) if self._parent else None
        rows = layers.changed_rows(before.read(), value) if before else None
        if rows is None:
            self._manifest.weights[name] = self._write("dense", name, value)
        else:
            self._manifest.weight_changes[name] = WeightChange(
                self._write("changed-rows", name, rows),
                self._write("changed-values", name, value[rows]),
            )

    def add_program(
        self,
        steps: int,
        state: Mapping[str, NDArray[Any]],
        other_states: Sequence[Mapping[str, NDArray[Any]]] = (),
    ) -> None:
        """Of the other trainers' states, only what differs from trainer 0's takes room."""
        for each in (state, *other_states):
            for name, value in each.items():
                finite.require_tensor(name, value)
        folder = f"state-{len(self._manifest.programs)}"
        files = {name: self._write(folder, name, value) for name, value in state.items()}
        others = [
            {
                name: self._write(f"{folder}.{trainer}", name, value)
                for name, value in other.items()
                if name not in state or value.tobytes() != state[name].tobytes()
            }
            for trainer, other in enumerate(other_states, 1)
        ]
        self._manifest.programs.append(ProgramEntry(steps, files, others))

    def add_table(
        self,
        table: SparseTable,
        lines: Iterable[shards.KeyedLine],
        untrained: Untrained | None = None,
    ) -> None:
        folder, layout = shards.folder_of(table, Path("tables")), shards.Layout.of(table)
        lines = finite.checked_rows(table.name, lines)
        rows = table.rows if table.bounded else None
        before = self._parent.tables.get(table.name) if self._parent else None
        if before and before.layout == layout:
            changes = layers.TableChanges(before)
            shards.deal(changes.among(lines), self._draft / folder, table.shards)
            removed = self._write("removed", table.name, changes.removed)
            self._manifest.table_changes[table.name] = TableChange(
                str(folder), table.shards, removed, rows, untrained
            )
        else:
            shards.deal(lines, self._draft / folder, table.shards)
            self._manifest.tables[table.name] = TableEntry(
                str(folder),
                table.shards,
                layout.width,
                layout.accessor,
                layout.rule,
                rows,
                layout.state,
                untrained,
            )

    def _complete(self, state_dict: given.StateDict) -> None:
        """A layer gets all its keys back, also those of weights that its forward never reads."""
        manifest = self._manifest
        held = {*manifest.weights, *manifest.weight_changes, *manifest.tables}
        held.update(manifest.table_changes, *(program.state for program in manifest.programs))
        manifest.state_dict.update(state_dict.keys)
        for name, path in state_dict.files.items():
            if name not in held:
                manifest.unused[name] = self._write("unused", name, tensors.read(path))

    def _write(self, folder: str, name: str, value: NDArray[Any]) -> str:
        (self._draft / folder).mkdir(exist_ok=True)
        path = f"{folder}/{tensors.file_name(name)}"
        tensors.write(self._draft / path, value)
        return path

    def __enter__(self) -> Writer:
        self._drafting.__enter__()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._drafting.__exit__(*failure)

    @contextmanager
    def _draft_and_publish(self) -> Iterator[None]:
        with drafting(self._folder) as self._draft:
            yield
            if self._state_dict:
                self._complete(self._state_dict)
            self._write_manifest()

    def _write_manifest(self) -> None:
        if self._encoding:
            (self._draft / ENCODING_FILE).write_text(self._encoding)
        for path in sorted(path for path in self._draft.rglob("*") if path.is_file()):
            name = str(path.relative_to(self._draft))
            self._manifest.files[name] = path.stat().st_size
            self._manifest.checksums[name] = saved.checksum(path)
        self._manifest.write(self._draft)
