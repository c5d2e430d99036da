"""Tells the format of a path that --warm-start names, and reads it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from scull.errors import UsageError
from scull.manifest import export
from scull.manifest.checkpoint import MANIFEST, damaged
from scull.weights import saved, tensors
from scull.weights.layers import SavedTensor, tensors_of
from scull.weights.warm import exports, numpy_files, pickles, vector_files
from scull.weights.warm.source import Source, Value, unreadable

_FORMATS = (
    "name a checkpoint, an export, Paddle tensor files, or a .pdparams, .npy, .npz or .tsv file"
)
_PREFIX_SUFFIXES = (f".{export.MANIFEST}", ".pdiparams", ".pdparams")


def located(argument: str) -> tuple[str | None, Path]:
    """The name in NAME=PATH, and the file or folder. A prefix stands for its file."""

    def existing(text: str) -> Path | None:
        paths = (Path(os.path.expanduser(text) + each) for each in ("", *_PREFIX_SUFFIXES))
        return next((it for it in paths if text and (saved.exists(it) or it.exists())), None)

    name, _, rest = argument.partition("=")
    if path := existing(argument):
        return None, path
    if name and (path := existing(rest)):
        return name, path
    raise unreadable(Path(argument), "there is no such file or folder", "check the path")


def open_source(argument: str) -> Source:
    name, path = located(argument)
    try:
        source = _folder(path) if path.is_dir() else _file(path)
    except OSError as error:
        raise unreadable(Path(error.filename or path), error.strerror or str(error)) from None
    if name is None:
        return replace(source, path=path)
    entry = next(iter(source.values)) if len(source.values) == 1 else source.entry(name)
    if entry is None:
        raise unreadable(
            path,
            f'it has {len(source.values):,} weights, and none is "{name}"',
            "give it without a name, and use warm_start.rename in job.yaml",
        )
    aliases = {alias: name for alias in source.names(entry) if alias != name}
    return replace(source, path=path, values={name: source.values[entry]}, aliases=aliases)


def _file(path: Path) -> Source:
    if path.name == MANIFEST:
        return _folder(path.parent)
    if path.name == export.MANIFEST or path.name.endswith(f".{export.MANIFEST}"):
        return exports.read_export(path)
    if read := _reader_of(path):
        return read(path)
    if not tensors.is_tensor_file(path):
        raise unreadable(path, "it is in no format that Scull knows", _FORMATS)
    return Source(path, {path.name: SavedTensor(path)}, {path.stem: path.name})


def _reader_of(path: Path) -> Callable[[Path], Source] | None:
    if Path(path.name.removesuffix(".gz")).suffix in vector_files.SUFFIXES:
        return _vectors
    readers: dict[str, Callable[[Path], Source]] = {
        ".pdparams": pickles.read,
        ".npy": numpy_files.read_npy,
        ".npz": numpy_files.read_npz,
        ".pdmodel": _model,
        ".pdiparams": _model,
    }
    return readers.get(path.suffix)


def _vectors(path: Path) -> Source:
    """An export's manifest says which table each of its files is."""
    name = Path(path.name.removesuffix(".gz")).stem
    manifest = path.with_name(name.rpartition("table-")[0] + export.MANIFEST)
    if "table-" in name and manifest.is_file():
        tables = export.plain_files(manifest)[1]
        name = next((table for table, file in tables.items() if file == path), name)
    return Source(path, {name: vector_files.read(path)})


def _model(path: Path) -> Source:
    program, parameters = path.with_suffix(".pdmodel"), path.with_suffix(".pdiparams")
    if (manifest := export.manifest_of(program)).is_file():
        return exports.read_export(manifest)
    if not parameters.exists() and path.with_suffix(".pdparams").exists():
        return pickles.read(path.with_suffix(".pdparams"))
    if not program.exists():
        raise unreadable(
            path,
            f"the names of its tensors are in {program.name}, which is not there",
            "keep the two together; for a model saved as .json, give its state dict as .pdparams",
        )
    return exports.read_model(program, parameters)


def _folder(folder: Path) -> Source:
    if saved.exists(folder):
        return _checkpoint(saved.read(folder.absolute()))
    files = sorted(path for path in folder.iterdir() if path.is_file())
    if (folder / "dense").is_dir() and not files:
        raise damaged(folder, f"{MANIFEST} is missing")
    if manifests := [path for path in files if path.name.endswith(export.MANIFEST)]:
        if len(manifests) > 1:
            raise unreadable(folder, "it holds several exports", "name the prefix of one")
        return exports.read_export(manifests[0])
    if (folder / "__params__").exists():
        return exports.read_model(folder / "__model__", folder / "__params__")
    # A .txt is a key-to-vector file only if it is named, and a .pdmodel goes with its weights.
    known = [
        path for path in files if _reader_of(path) and not {".txt", ".pdmodel"} & {*path.suffixes}
    ]
    parts = [_file(path) for path in known]
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path not in known and tensors.is_tensor_file(path):
            parts.append(Source(path, {str(path.relative_to(folder)): SavedTensor(path)}))
    return _joined(folder, parts)


def _checkpoint(found: saved.Saved) -> Source:
    values: dict[str, Value] = {**found.unused, **found.weights, **found.tables}
    states = [list(map(tensors_of, program.states)) for program in found.programs]
    return Source(found.folder, values, found.manifest.state_dict, states, found.encoding(), found)


def _joined(folder: Path, parts: list[Source]) -> Source:
    whole, owners = Source(folder, {}), dict[str, Source]()
    for part in parts:
        for name in part.values:
            if owners.setdefault(name, part) is not part:
                raise UsageError(
                    "warm-start-file",
                    f'{owners[name].path} and {part.path} both have "{name}"',
                    "name the files themselves; a later one takes precedence",
                )
        whole.values.update(part.values)
        whole.aliases.update(part.aliases)
        whole.states.extend(part.states)
    return whole
