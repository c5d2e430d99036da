"""Scull's checkpoint folder. docs/formats.md describes it."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scull.errors import ScullError, UsageError
from scull.job import SparseTable, read_manifest
from scull.weights import shards, tensors

MANIFEST = "checkpoint.json"
FORMAT_VERSION = 1


def read(folder: Path) -> dict[str, Any]:
    """The manifest of a checkpoint that has all its files. Paddle would load a part in silence."""
    manifest = _manifest(folder)
    for name, size in manifest["files"].items():
        path = folder / name
        if not path.is_file() or path.stat().st_size != size:
            how = f"has {path.stat().st_size:,} of its {size:,} bytes" if path.is_file() else ""
            raise UsageError(
                "damaged-checkpoint",
                f"checkpoint {folder} is damaged: {name} {how or 'is missing'}",
                "copy it again, or load an earlier one",
            )
    return manifest


def require_writable(folder: Path) -> None:
    """Fails before training, not after it. Only a checkpoint is ever replaced."""
    if folder.exists():
        listed = {MANIFEST, *_manifest(folder)["files"]} if (folder / MANIFEST).exists() else set()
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


class Writer:
    """Builds a checkpoint beside its place, and moves it there when it is whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        self._scratch = Path(tempfile.mkdtemp(prefix=".scull-", dir=self._folder.parent))
        self._draft = self._scratch / "new"
        self._draft.mkdir()
        self._weights: dict[str, str] = {}
        self._tables: dict[str, Any] = {}
        self._programs: list[Any] = []

    def add_weight(self, name: str, value: NDArray[Any]) -> None:
        self._weights[name] = self._write("dense", name, value)

    def add_program(self, steps: int, state: Mapping[str, NDArray[Any]]) -> None:
        folder = f"state-{len(self._programs)}"
        files = {name: self._write(folder, name, value) for name, value in state.items()}
        self._programs.append({"steps": steps, "state": files})

    def add_table(self, table: SparseTable, saved: Path) -> None:
        files = sorted(saved.glob("part-*"))
        if len(files) != table.shards:
            raise ScullError(
                "save-failed",
                f'the servers wrote {len(files)} of the {table.shards} shards of "{table.name}"',
                f"check that there is room in {saved.parents[2]}",
            )
        folder = shards.folder_of(table, Path("tables"))
        shards.copy(files, self._draft / folder, table.shards)
        layout = shards.Layout.of(table)._asdict()
        self._tables[table.name] = {"folder": str(folder), "shards": table.shards, **layout}

    def _write(self, folder: str, name: str, value: NDArray[Any]) -> str:
        (self._draft / folder).mkdir(exist_ok=True)
        path = f"{folder}/{tensors.file_name(name)}"
        tensors.write(self._draft / path, value)
        return path

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._publish()
        finally:
            shutil.rmtree(self._scratch)

    def _publish(self) -> None:
        files = sorted(path for path in self._draft.rglob("*") if path.is_file())
        manifest = {
            "format": "scull-checkpoint",
            "format_version": FORMAT_VERSION,
            "weights": self._weights,
            "tables": self._tables,
            "programs": self._programs,
            "files": {str(path.relative_to(self._draft)): path.stat().st_size for path in files},
        }
        (self._draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        require_writable(self._folder)
        if self._folder.exists():
            self._folder.rename(self._scratch / "old")
        self._draft.rename(self._folder)


def _manifest(folder: Path) -> dict[str, Any]:
    manifest = read_manifest(folder / MANIFEST, "checkpoint", FORMAT_VERSION, "scull run --save")
    for key, kind in (("weights", dict), ("tables", dict), ("programs", list), ("files", dict)):
        if not isinstance(manifest.get(key), kind):
            raise UsageError(
                "damaged-checkpoint", f'{folder / MANIFEST} lacks "{key}"', "load an earlier one"
            )
    return manifest
