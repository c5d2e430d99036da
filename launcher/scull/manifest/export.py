"""export.json, as a Predictor needs it. docs/serving.md describes each key."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from scull.data.columns import Csv, Encoding
from scull.data.feeds import Feed
from scull.errors import UsageError
from scull.manifest.columns import csv_of, read_encoding
from scull.manifest.fields import Field, GarbledError, open_manifest, path_in
from scull.manifest.job import feed_of

MANIFEST = "export.json"
FORMAT_VERSION = 2


class SavedModel(NamedTuple):
    program: Path
    parameters: Path
    feeds: list[str]
    fetches: list[str]


class Vector(NamedTuple):
    """A feed that stands for a lookup."""

    feed: str
    table: str
    keys: str
    padding: int | None
    rank: int


class SavedRows(NamedTuple):
    name: str
    width: int
    keys: int
    bound: int | None
    """What every key is below, unless the table is hashed."""
    file: Path
    offset: int
    index_file: Path | None
    """None if the file has every row in order, and no keys."""
    removed: tuple[Path, int] | None = None
    """If these rows are only the changes: the file of the keys that are gone, and their number."""


@dataclass(frozen=True)
class Export:
    """Of the two forms that it may hold, the one with the fewest tables in its models."""

    program: Path
    """The file that an export replaces last."""
    takes_vectors: bool
    """Whether that program does."""
    models: list[SavedModel]
    """In the order in which they run. The last gives the fetches."""
    vectors: list[Vector]
    tables: list[SavedRows]
    slots: list[Feed]
    csv: Csv | None
    encoding: Encoding
    small_tables: list[SavedRows]
    """Those that the models hold, and to which changes can be applied."""
    checkpoint: str | None
    """The checksum of the one that it was made of."""
    since: str | None
    """If it has only changes, that of the checkpoint to which they apply."""

    @staticmethod
    def read(path: Path) -> Export | None:
        """None for one from before exports described their data."""
        fields = open_manifest(path, "export", FORMAT_VERSION, "scull export")

        def file(name: Field) -> Path:
            return path.parent / path_in(path, name)

        def model(each: Field) -> SavedModel:
            files = file(each["program"]), file(each["parameters"])
            return SavedModel(*files, each["feeds"].texts(), each["fetches"].texts())

        def table(each: Field) -> SavedRows:
            index, removed = each.get("index", file, None), each.get("removed", file, None)
            return SavedRows(
                name=each["name"].text(),
                width=each["width"].count(),
                keys=each["keys"].whole(),
                bound=each.get("bound", Field.whole, None),
                file=file(each["rows" if index else "file"]),
                offset=0 if index else each["offset"].whole(),
                index_file=index,
                removed=(removed, each["removed_keys"].whole()) if removed else None,
            )

        try:
            if "slots" not in fields.value:
                return None
            form = fields.get("mapped", lambda each: each, fields)
            return Export(
                program=file(fields["program"]),
                takes_vectors=bool(fields["vectors"].each(_vector)),
                models=[*form["key_models"].each(model), model(form)],
                vectors=form["vectors"].each(_vector),
                tables=form["tables"].each(table),
                slots=fields["slots"].each(feed_of),
                csv=fields.get("csv", csv_of, None),
                encoding=fields.get("encoding", lambda it: read_encoding(file(it)), Encoding()),
                small_tables=fields.get("small_tables", lambda it: it.each(table), []),
                checkpoint=fields.get("checkpoint", Field.text, None),
                since=fields.get("changes_since", Field.text, None),
            )
        except GarbledError as error:
            raise damaged(path, str(error)) from None


def plain_files(path: Path) -> tuple[list[tuple[Path, Path]], dict[str, Path]]:
    """What every export has: each model's two files, and each table's key-to-vector file."""
    fields = open_manifest(path, "export", FORMAT_VERSION, "scull export")

    def file(owner: Field, key: str) -> Path:
        return path.parent / path_in(path, owner[key])

    try:
        models = [fields, *fields["key_models"].each(lambda each: each)]
        tables = fields["tables"].each(lambda each: (each["name"].text(), file(each, "file")))
        return [(file(each, "program"), file(each, "parameters")) for each in models], dict(tables)
    except GarbledError as error:
        raise damaged(path, str(error)) from None


def manifest_of(prefix: Path) -> Path:
    """`prefix` may also be the model's file, or the folder of a legacy export."""
    if prefix.name == MANIFEST or prefix.name.endswith(f".{MANIFEST}"):
        return prefix
    stem = prefix.with_suffix("") if prefix.suffix == ".pdmodel" else prefix
    beside = Path(f"{stem}.{MANIFEST}")
    return prefix / MANIFEST if prefix.is_dir() and not beside.exists() else beside


def export_at(model: Path) -> Export | None:
    """None for a model that stock Paddle saved."""
    manifest = manifest_of(model)
    return Export.read(manifest) if manifest.is_file() else None


def damaged(path: Path, how: str) -> UsageError:
    return UsageError("damaged-export", f"{path} {how}", "copy all files of the export again")


def _vector(fields: Field) -> Vector:
    return Vector(
        feed=fields["feed"].text(),
        table=fields["table"].text(),
        keys=fields["keys"].text(),
        padding=fields.get("padding", Field.whole, None),
        rank=fields["rank"].count(),
    )
