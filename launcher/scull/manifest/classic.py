"""A classic job, as job.json describes it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from scull.data.feeds import Feed
from scull.manifest.job import Held, Model, reading_fields


@dataclass(frozen=True)
class Stored:
    """A variable that lasts, with the file that it is loaded from and those that saving gives."""

    held: Held
    file: str
    saved_files: list[str]
    on_trainers: bool


@dataclass(frozen=True)
class Bindings:
    """All that the launcher changes in a program, or sets between steps."""

    endpoints: list[str]
    endpoint_attributes: list[str]
    folder: str
    path_attributes: list[str]
    batch_share: str | None
    steps: str | None
    steps_file: str
    tick: str | None
    fences: list[dict[str, str]]


@dataclass(frozen=True)
class ClassicJob(Model):
    folder: Path
    stored: list[Stored]
    bindings: Bindings
    verdicts: dict[str, str]
    mode: str
    servers: int
    trainers: int
    max_lead: int
    k_steps: int
    communicator: dict[str, str]

    @property
    def trainer_state(self) -> list[Held]:
        """What each trainer has its own value of."""
        held = [each.held for each in self.stored if each.on_trainers]
        return [each for each in held if each.changes and not each.parameter]

    @staticmethod
    def of(folder: Path, manifest: dict[str, Any]) -> ClassicJob:
        with reading_fields(folder):
            made = {
                "folder": folder.absolute(),
                "feeds": [Feed.of(f) for f in manifest["feeds"]],
                "stored": [
                    Stored(
                        Held(**_picked(Held, each)),
                        each["file"],
                        each["saved_files"],
                        each["on_trainers"],
                    )
                    for each in manifest["stored"]
                ],
                "bindings": Bindings(**manifest["bindings"]),
                "verdicts": {each["parameter"]: each["verdict"] for each in manifest["verdicts"]},
            }
            return ClassicJob(**_picked(ClassicJob, {**manifest, **made}))


def _picked(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(kind)}
