"""Reads a checkpoint, with the base and the deltas beneath it, and refuses a damaged one."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from scull.data.columns import Encoding
from scull.errors import UsageError
from scull.manifest.checkpoint import MANIFEST, REMEDY, CheckpointManifest, Parent, damaged
from scull.manifest.columns import ENCODING_FILE, read_encoding
from scull.weights import publishing, shards
from scull.weights.layers import Layer, Patch, SavedTable, SavedTensor


@dataclass(frozen=True)
class SavedProgram:
    steps: int
    states: list[dict[str, Path]]
    """Trainer 0's state, and then where each other trainer's differs from it."""


@dataclass(frozen=True)
class Saved:
    folder: Path
    checksum: str
    """That of the manifest, and so of everything."""
    manifest: CheckpointManifest
    parent: Saved | None
    weights: dict[str, SavedTensor] = field(default_factory=dict)
    tables: dict[str, SavedTable] = field(default_factory=dict)
    programs: list[SavedProgram] = field(default_factory=list)
    unused: dict[str, SavedTensor] = field(default_factory=dict)

    def encoding(self) -> Encoding:
        try:
            return encoding_of(self.folder, self.manifest)
        finally:
            self.require_unchanged()

    def require_unchanged(self) -> None:
        """A running job may put a newer checkpoint in this one's place at any time."""
        if checksum(self.folder / MANIFEST) != self.checksum:
            raise UsageError(
                "checkpoint-replaced",
                f"checkpoint {self.folder} was replaced while it was being read",
                "try again, or read a copy of it",
            )


def read(folder: Path) -> Saved:
    """Checks every file, since Paddle would load a part of a table in silence."""
    chain = [(folder, checksum(folder / MANIFEST), CheckpointManifest.read(folder))]
    while link := chain[-1][2].parent:
        chain.append(_parent_of(chain[-1][0], link))
    saved = None
    for place, digest, manifest in reversed(chain):
        saved = Saved(place, digest, manifest, saved)
        try:
            _verify(place, manifest)
            _fill(saved)
        finally:
            saved.require_unchanged()
    assert saved is not None
    return saved


def encoding_of(folder: Path, manifest: CheckpointManifest) -> Encoding:
    if ENCODING_FILE not in manifest.files:
        return Encoding()
    if checksum(folder / ENCODING_FILE) != manifest.checksums.get(ENCODING_FILE):
        raise damaged(folder, f"{ENCODING_FILE} does not match its checksum")
    return read_encoding(folder / ENCODING_FILE)


def exists(folder: Path) -> bool:
    publishing.recover(folder)
    return (folder / MANIFEST).exists()


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                digest.update(block)
    except OSError as error:
        raise UsageError(
            "damaged-checkpoint", f"cannot read {path}: {error.strerror}", REMEDY
        ) from None
    return digest.hexdigest()


def _parent_of(folder: Path, link: Parent) -> tuple[Path, str, CheckpointManifest]:
    parent = (folder / link.folder).resolve()
    is_there = (parent / MANIFEST).exists()
    if not is_there or checksum(parent / MANIFEST) != link.checksum:
        raise UsageError(
            "delta-parent",
            f"{folder} holds only the changes since {parent},"
            f" which {'is now another checkpoint' if is_there else 'is missing'}",
            "put that checkpoint back: a base and its deltas move together",
        )
    return parent, link.checksum, CheckpointManifest.read(parent)


def _verify(folder: Path, manifest: CheckpointManifest) -> None:
    for name, size in manifest.files.items():
        path = folder / name
        if not path.is_file():
            raise damaged(folder, f"{name} is missing")
        if path.stat().st_size != size:
            raise damaged(folder, f"{name} has {path.stat().st_size:,} of its {size:,} bytes")
    for name, expected in manifest.checksums.items():
        if name not in manifest.files or checksum(folder / name) != expected:
            raise damaged(folder, f"{name} does not match its checksum")


def _fill(saved: Saved) -> None:
    folder, manifest = saved.folder, saved.manifest

    def file(name: str) -> Path:
        if name not in manifest.files:
            raise damaged(folder, f"{MANIFEST} does not list {name}")
        return folder / name

    def layer(place: str, count: int, removed: Path | None = None) -> Layer:
        for shard in range(count):
            file(str(shards.file_of(Path(place), shard)))
        return Layer(folder / place, count, removed)

    for name, path in manifest.weights.items():
        saved.weights[name] = SavedTensor(file(path))
    for name, path in manifest.unused.items():
        saved.unused[name] = SavedTensor(file(path))
    for name, entry in manifest.tables.items():
        layout = shards.Layout(entry.width, entry.accessor, entry.rule, entry.state)
        saved.tables[name] = SavedTable(
            layout, (layer(entry.folder, entry.shards),), entry.rows, entry.untrained
        )
    if parent := saved.parent:
        unknown = manifest.weight_changes.keys() - parent.weights.keys()
        unknown |= manifest.table_changes.keys() - parent.tables.keys()
        if unknown:
            raise damaged(folder, f'{MANIFEST} changes "{min(unknown)}", which its parent lacks')
        for name, change in manifest.weight_changes.items():
            first, patches = parent.weights[name]
            patch = Patch(file(change.rows), file(change.values))
            saved.weights[name] = SavedTensor(first, (*patches, patch))
        for name, changed in manifest.table_changes.items():
            layout, layers, *_ = parent.tables[name]
            latest = layer(changed.folder, changed.shards, file(changed.removed))
            saved.tables[name] = SavedTable(
                layout, (*layers, latest), changed.rows, changed.untrained
            )
    for program in manifest.programs:
        states = [program.state, *program.other_states]
        files = [{name: file(path) for name, path in state.items()} for state in states]
        saved.programs.append(SavedProgram(program.steps, files))
