"""Reads a checkpoint, with the base and the deltas beneath it, and refuses a damaged one."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scull.errors import UsageError
from scull.manifest import limits
from scull.manifest.job import read_manifest
from scull.weights import publishing, shards
from scull.weights.layers import Layer, Patch, SavedTable, SavedTensor

MANIFEST = "checkpoint.json"
FORMAT_VERSION = 1
_REMEDY = "copy it again, or load an earlier one"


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
    manifest: dict[str, Any]
    parent: Saved | None
    weights: dict[str, SavedTensor] = field(default_factory=dict)
    tables: dict[str, SavedTable] = field(default_factory=dict)
    programs: list[SavedProgram] = field(default_factory=list)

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
    chain = [(folder, checksum(folder / MANIFEST), manifest_of(folder))]
    while chain[-1][2].get("kind") == "delta":
        chain.append(_parent_of(chain[-1][0], chain[-1][2]))
    saved = None
    for place, digest, manifest in reversed(chain):
        saved = Saved(place, digest, manifest, saved)
        try:
            with reading_manifest(place):
                _verify(place, manifest)
                _fill(saved)
        finally:
            saved.require_unchanged()
    assert saved is not None
    return saved


def exists(folder: Path) -> bool:
    publishing.recover(folder)
    return (folder / MANIFEST).exists()


def manifest_of(folder: Path) -> dict[str, Any]:
    manifest = read_manifest(folder / MANIFEST, "checkpoint", FORMAT_VERSION, "scull run --save")
    for key, kind in (("weights", dict), ("tables", dict), ("programs", list), ("files", dict)):
        if not isinstance(manifest.get(key), kind):
            raise damaged(folder, f'{MANIFEST} lacks "{key}"')
    return manifest


def is_sealed(manifest: dict[str, Any]) -> bool:
    """Whether deltas may build on it, in which case nothing replaces it."""
    return manifest.get("kind") in ("base", "delta") and bool(manifest.get("finished"))


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                digest.update(block)
    except OSError as error:
        raise UsageError(
            "damaged-checkpoint", f"cannot read {path}: {error.strerror}", _REMEDY
        ) from None
    return digest.hexdigest()


def _parent_of(folder: Path, manifest: dict[str, Any]) -> tuple[Path, str, dict[str, Any]]:
    with reading_manifest(folder):
        parent = (folder / manifest["parent"]["folder"]).resolve()
        expected = manifest["parent"]["checksum"]
    is_there = (parent / MANIFEST).exists()
    if not is_there or checksum(parent / MANIFEST) != expected:
        raise UsageError(
            "delta-parent",
            f"{folder} holds only the changes since {parent},"
            f" which {'is now another checkpoint' if is_there else 'is missing'}",
            "put that checkpoint back: a base and its deltas move together",
        )
    return parent, expected, manifest_of(parent)


def _verify(folder: Path, manifest: dict[str, Any]) -> None:
    for name, size in manifest["files"].items():
        limits.require_inside(name, folder / MANIFEST)
        path = folder / name
        if not path.is_file():
            raise damaged(folder, f"{name} is missing")
        if path.stat().st_size != size:
            raise damaged(folder, f"{name} has {path.stat().st_size:,} of its {size:,} bytes")
    for name, expected in manifest.get("checksums", {}).items():
        if name not in manifest["files"] or checksum(folder / name) != expected:
            raise damaged(folder, f"{name} does not match its checksum")


def _fill(saved: Saved) -> None:
    folder, manifest = saved.folder, saved.manifest

    def file(name: str) -> Path:
        if name not in manifest["files"]:
            raise damaged(folder, f"{MANIFEST} does not list {name}")
        return folder / name

    def layer(entry: dict[str, Any]) -> Layer:
        for shard in range(entry["shards"]):
            file(str(shards.file_of(Path(entry["folder"]), shard)))
        removed = file(entry["removed"]) if "removed" in entry else None
        return Layer(folder / entry["folder"], entry["shards"], removed)

    for name, path in manifest["weights"].items():
        saved.weights[name] = SavedTensor(file(path))
    for name, entry in manifest["tables"].items():
        limits.check_table(entry, folder / MANIFEST)
        layout = shards.Layout(entry["width"], entry["accessor"], entry["rule"])
        saved.tables[name] = SavedTable(layout, (layer(entry),))
    if saved.parent:
        for name, entry in manifest["weight_changes"].items():
            path, patches = saved.parent.weights[name]
            patch = Patch(file(entry["rows"]), file(entry["values"]))
            saved.weights[name] = SavedTensor(path, (*patches, patch))
        for name, entry in manifest["table_changes"].items():
            layout, layers = saved.parent.tables[name]
            saved.tables[name] = SavedTable(layout, (*layers, layer(entry)))
    for program in manifest["programs"]:
        states = [program["state"], *program.get("other_states", ())]
        files = [{name: file(path) for name, path in state.items()} for state in states]
        saved.programs.append(SavedProgram(int(program["steps"]), files))


@contextmanager
def reading_manifest(folder: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise damaged(folder, f"{MANIFEST} lacks or garbles {error}") from None


def damaged(folder: Path, how: str) -> UsageError:
    return UsageError("damaged-checkpoint", f"checkpoint {folder} is damaged: {how}", _REMEDY)
