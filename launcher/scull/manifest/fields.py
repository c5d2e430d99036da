"""Opens a manifest, and hands out its values only if they are of the kind that is asked for."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

from scull.errors import UsageError
from scull.manifest import limits

T = TypeVar("T")
D = TypeVar("D")
E = TypeVar("E", bound=Enum)


class GarbledError(Exception):
    """A value is missing or of the wrong kind. Whoever reads the manifest says what is damaged."""


class Field:
    """A value of a manifest, with the keys that lead to it."""

    def __init__(self, value: Any, where: str = "") -> None:
        self.value = value
        self._where = where

    def __getitem__(self, key: str) -> Field:
        where = f"{self._where}.{key}" if self._where else key
        if key not in self._as(dict, "an object"):
            raise GarbledError(f'lacks "{where}"')
        return Field(self.value[key], where)

    def get(self, key: str, read: Callable[[Field], T], default: D) -> T | D:
        """For a key that may be absent or null."""
        return default if self._as(dict, "an object").get(key) is None else read(self[key])

    def text(self) -> str:
        return self._as(str, "a string")

    def whole(self) -> int:
        return self._as(int, "a whole number")

    def count(self) -> int:
        if self.whole() < 1:
            raise self.garbled("a whole number from 1 up")
        return self.whole()

    def number(self) -> float:
        """JSON has the numbers that are not finite only as text."""
        if type(self.value) is int or self.value in ("Infinity", "-Infinity", "NaN"):
            return float(self.value)
        return self._as(float, "a number")

    def member(self, kind: type[E]) -> E:
        return kind(self.one_of([each.value for each in kind]))

    def flag(self) -> bool:
        return self._as(bool, "true or false")

    def one_of(self, words: Sequence[str]) -> str:
        if self.text() not in words:
            raise self.garbled(" or ".join(words))
        return self.text()

    def each(self, read: Callable[[Field], T]) -> list[T]:
        items = enumerate(self._as(list, "a list"))
        return [read(Field(item, f"{self._where}[{index}]")) for index, item in items]

    def named(self, read: Callable[[Field], T]) -> dict[str, T]:
        return {key: read(self[key]) for key in self._as(dict, "an object")}

    def texts(self) -> list[str]:
        return self.each(Field.text)

    def wholes(self) -> list[int]:
        return self.each(Field.whole)

    def named_texts(self) -> dict[str, str]:
        return self.named(Field.text)

    def garbled(self, expected: str) -> GarbledError:
        found = json.dumps(self.value)
        found = found if len(found) <= 40 else f"{found[:40]}..."
        return GarbledError(f'has {found} for "{self._where}", where {expected} belongs')

    def _as(self, kind: type[T], expected: str) -> T:
        # Not isinstance, to which true is a whole number.
        if type(self.value) is not kind:
            raise self.garbled(expected)
        return self.value


def open_manifest(path: Path, kind: str, newest: int, writer: str) -> Field:
    """The JSON file that heads a job, a checkpoint or an export, if this Scull can read it."""
    remedy = f"name a folder that {writer} wrote"
    try:
        fields = limits.read_json(path)
    except OSError as error:
        raise UsageError(f"not-a-{kind}", f"cannot read {path}: {error.strerror}", remedy) from None
    except ValueError as error:
        raise UsageError(f"not-a-{kind}", f"{path} is not JSON: {error}", remedy) from None
    if not isinstance(fields, dict) or fields.get("format") != f"scull-{kind}":
        raise UsageError(f"not-a-{kind}", f"{path} describes no {kind} of Scull's", remedy)
    version = fields.get("format_version")
    if type(version) is not int or not 1 <= version <= newest:
        raise UsageError(
            "format-version",
            f"{path} has format version {json.dumps(version)},"
            f" and this Scull reads up to version {newest}",
            "upgrade Scull",
        )
    return Field(fields)


def path_in(manifest: Path, name: Field) -> str:
    limits.require_inside(name.text(), manifest)
    return name.text()
