"""A classic job, as job.json describes it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from scull.manifest.fields import Field, path_in
from scull.manifest.job import MANIFEST, Common, Held, Model, common_of, held_of, model_of


@dataclass(frozen=True)
class Stored:
    """A variable that lasts, with the file that it is loaded from and those that saving gives."""

    held: Held
    file: str
    saved_files: list[str]
    on_trainers: bool


class Fence(NamedTuple):
    """The counters by which a trainer learns that its gradients have arrived."""

    sent: str
    seen: str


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
    fences: list[Fence]


@dataclass(frozen=True)
class ClassicJob(Common, Model):
    stored: list[Stored]
    bindings: Bindings
    k_steps: int

    @property
    def trainer_state(self) -> list[Held]:
        """What each trainer has its own value of."""
        held = [each.held for each in self.stored if each.on_trainers]
        return [each for each in held if each.changes and not each.parameter]

    @staticmethod
    def of(folder: Path, fields: Field) -> ClassicJob:
        manifest = folder / MANIFEST
        return ClassicJob(
            **vars(common_of(folder, fields)),
            **vars(model_of(fields)),
            stored=fields["stored"].each(lambda each: _stored(each, manifest)),
            bindings=_bindings(fields["bindings"], manifest),
            k_steps=fields["k_steps"].count(),
        )


def _stored(fields: Field, manifest: Path) -> Stored:
    return Stored(
        held=held_of(fields).untrained(),
        file=path_in(manifest, fields["file"]),
        saved_files=fields["saved_files"].each(lambda name: path_in(manifest, name)),
        on_trainers=fields["on_trainers"].flag(),
    )


def _bindings(fields: Field, manifest: Path) -> Bindings:
    return Bindings(
        endpoints=fields["endpoints"].texts(),
        endpoint_attributes=fields["endpoint_attributes"].texts(),
        folder=fields["folder"].text(),
        path_attributes=fields["path_attributes"].texts(),
        batch_share=fields.get("batch_share", Field.text, None),
        steps=fields.get("steps", Field.text, None),
        steps_file=path_in(manifest, fields["steps_file"]),
        tick=fields.get("tick", Field.text, None),
        fences=fields["fences"].each(lambda each: Fence(each["sent"].text(), each["seen"].text())),
    )
