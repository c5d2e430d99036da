"""Keeps a save from taking the place of another model's checkpoint."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scull.errors import UsageError
from scull.manifest.checkpoint import MANIFEST, CheckpointManifest, TableEntry
from scull.manifest.tables import SparseTable
from scull.weights import saved, shards, tensors
from scull.weights.fitting import same_shape
from scull.weights.layers import Layer, SavedTable
from scull.weights.start import Needs, Start

Shape = list[int]
"""An extent that is not known, or has no bound, is -1."""


def require_own(folder: Path, start: Start) -> None:
    """A model is known by the names and shapes of its weights, which every checkpoint has."""
    if not (start.needs and saved.exists(folder)) or _began_with(start, folder):
        return
    if difference := next(_differences(folder, start.needs), None):
        raise UsageError(
            "output-exists",
            f"{folder} is another model's checkpoint, so Scull will not replace it: {difference}",
            "choose another folder to save in, or remove that one",
        )


def _began_with(start: Start, folder: Path) -> bool:
    """Its tensor files, or a copy of it, count as well. A warm start may have left weights out."""
    if start.is_warm:
        return False
    if start.folder and folder.resolve() in (start.folder, *start.folder.parents):
        return True
    return bool(start.saved and start.saved.checksum == saved.checksum(folder / MANIFEST))


def _differences(folder: Path, needs: Needs) -> Iterator[str]:
    manifest = CheckpointManifest.read(folder)
    files = {**manifest.weights, **{n: each.values for n, each in manifest.weight_changes.items()}}
    found = [*manifest.tables, *manifest.table_changes, *files]
    held = {each.name: each.shape for program in needs.held for each in program}
    tables = {table.name: table for table in needs.tables}
    known, present = {*needs.parameters, *held}, set(found)
    yield from (f'this job has no "{name}"' for name in found if name not in known)
    yield from (f'it has no "{name}"' for name in needs.parameters if name not in present)
    for name in found:
        own = held[name] if name in held else _declared(tables[name])
        theirs = own
        # A file that is damaged tells of no other model.
        with suppress(UsageError, OSError):
            if name in files:
                theirs = list(tensors.read(folder / files[name]).shape)
                theirs[:1] = [-1] if name in manifest.weight_changes else theirs[:1]
            elif name in manifest.tables:
                theirs = _saved_shape(folder, manifest.tables[name], own, tables.get(name))
            else:
                theirs = [manifest.table_changes[name].rows or -1, *own[1:]]
        if not same_shape(theirs, own):
            yield f'"{name}" is {theirs} there, and {own} in this job'


def _declared(table: SparseTable) -> Shape:
    return [table.rows if table.bounded else -1, table.width]


def _saved_shape(folder: Path, entry: TableEntry, own: Shape, table: SparseTable | None) -> Shape:
    """Where the checkpoint does not say how many rows were declared, its keys may."""
    if entry.rows is not None or own[:1] == [-1]:
        return [entry.rows or -1, entry.width]
    layout = shards.Layout(entry.width, entry.accessor, entry.rule)
    rows = SavedTable(layout, (Layer(folder / entry.folder, entry.shards),)).extent()
    would_hold_all = table is not None and bool(table.seed or table.format) and not table.evicts
    return [rows if would_hold_all or [rows] > own[:1] else -1, entry.width]
