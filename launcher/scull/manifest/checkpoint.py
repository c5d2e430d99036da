"""checkpoint.json, as records. docs/job-format.md describes each key.

Paths are relative to the checkpoint's folder.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from scull.data.position import Cursor, Position, Quota
from scull.errors import UsageError
from scull.manifest import limits
from scull.manifest.facts import RuleKind
from scull.manifest.fields import Field, GarbledError, open_manifest
from scull.manifest.job import Job, WarmStart
from scull.manifest.metrics import Standing
from scull.manifest.rows import RowState, Untrained

MANIFEST = "checkpoint.json"
FORMAT_VERSION = 1
KINDS = ("full", "base", "delta")
REMEDY = "copy it again, or load an earlier one"


@dataclass(frozen=True)
class Team:
    """Who trains. Trainers take up their own states only in the team that saved them."""

    mode: str
    programs: int
    replicas: list[int]
    """The number of trainers, or of each stage's processes."""

    @staticmethod
    def of(job: Job) -> Team:
        replicas = [stage.replicas for stage in job.stages] or [job.trainers]
        return Team(job.mode, len(job.roles), replicas)


class Reading(NamedTuple):
    """All that decides which samples a trainer gets, and in which order."""

    data: str
    """A fingerprint of the files, or a word for where else the samples come from."""
    shuffle: bool
    seed: int | None
    pipe_command: str | None
    """Its checksum."""
    trainers: int
    programs: int

    def differences(self, other: Reading) -> list[str]:
        """In the user's terms."""
        return [key for key, ours, theirs in zip(_READING_KEYS, self, other) if ours != theirs]

    def has_samples_of(self, other: Reading) -> bool:
        """In whatever order, and however they are dealt. A seed makes the synthetic ones."""
        seed = self.seed if self.data == "synthetic" else other.seed
        return self._replace(shuffle=other.shuffle, seed=seed, trainers=other.trainers) == other


_READING_KEYS = (
    "--data",
    "--shuffle",
    "--seed",
    "--pipe-command",
    "number of trainers",
    "number of programs",
)


@dataclass(frozen=True)
class FinishedRun:
    """What tells a command that repeats a run from one that asks for more."""

    first_epoch: int
    quota: Quota
    taken: list[list[int]]
    """The steps, by program and then by trainer."""


@dataclass(frozen=True)
class Bookmark:
    """A position means something only to a run that reads in the same way."""

    reading: Reading
    position: Position
    run: FinishedRun | None = None


@dataclass(frozen=True)
class Parent:
    folder: str
    checksum: str
    """That of its manifest."""


@dataclass(frozen=True)
class TableEntry:
    folder: str
    shards: int
    width: int
    accessor: str
    rule: RuleKind
    rows: int | None = None
    """How many were declared, if the table is bounded. The first release did not say."""
    state: tuple[RowState, ...] = ()
    """What each line holds of a trainer's optimizer, after its weights."""
    untrained: Untrained | None = None


@dataclass(frozen=True)
class TableChange:
    """The rows that are new or differ from the parent's."""

    folder: str
    shards: int
    removed: str
    """A tensor file with the keys that are gone."""
    rows: int | None = None
    untrained: Untrained | None = None


@dataclass(frozen=True)
class WeightChange:
    """Two tensor files: the numbers of some rows, and their new values."""

    rows: str
    values: str


@dataclass(frozen=True)
class ProgramEntry:
    steps: int
    state: dict[str, str]
    """Trainer 0's."""
    other_states: list[dict[str, str]]
    """Where each other trainer's differs from it."""


@dataclass(frozen=True)
class CheckpointManifest:
    kind: str = "full"
    finished: bool = True
    """Whether it was saved at the end of a run."""
    team: Team | None = None
    bookmark: Bookmark | None = None
    parent: Parent | None = None
    """Only a delta has one."""
    weights: dict[str, str] = field(default_factory=dict)
    tables: dict[str, TableEntry] = field(default_factory=dict)
    programs: list[ProgramEntry] = field(default_factory=list)
    weight_changes: dict[str, WeightChange] = field(default_factory=dict)
    table_changes: dict[str, TableChange] = field(default_factory=dict)
    state_dict: dict[str, str] = field(default_factory=dict)
    """Of a layer: the variable under each key."""
    unused: dict[str, str] = field(default_factory=dict)
    """The files of those variables that the job has no use for."""
    files: dict[str, int] = field(default_factory=dict)
    """Every other file, with its size."""
    checksums: dict[str, str] = field(default_factory=dict)
    standing: Standing | None = None
    applied: WarmStart = field(default_factory=WarmStart)
    """The entries of job.yaml's warm_start that these weights have behind them."""

    @property
    def is_sealed(self) -> bool:
        """Whether deltas may build on it, in which case nothing replaces it."""
        return self.kind != "full" and self.finished

    @staticmethod
    def read(folder: Path) -> CheckpointManifest:
        path = folder / MANIFEST
        try:
            manifest = _manifest(
                open_manifest(path, "checkpoint", FORMAT_VERSION, "scull run --save")
            )
        except GarbledError as error:
            raise damaged(folder, f"{MANIFEST} {error}") from None
        for name in manifest.files:
            limits.require_inside(name, path)
        for table in manifest.tables.values():
            limits.check_table(table.shards, table.width, path)
        return manifest

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(json.dumps(_written(self), indent=2) + "\n")


def damaged(folder: Path, how: str) -> UsageError:
    return UsageError("damaged-checkpoint", f"checkpoint {folder} is damaged: {how}", REMEDY)


def _written(manifest: CheckpointManifest) -> dict[str, Any]:
    fields = asdict(manifest)
    keys = ["kind", "finished", "team", "position", "weights", "tables", "programs", "standing"]
    if manifest.parent:
        keys += ["parent", "weight_changes", "table_changes"]
    if manifest.state_dict:
        keys += ["state_dict", "unused"]
    if manifest.applied != WarmStart():
        keys.append("warm_start")
        fields["warm_start"] = {"rename": manifest.applied.renames, "fresh": manifest.applied.fresh}
    if manifest.bookmark:
        position = manifest.bookmark.position
        fields["position"] = {
            "reading": dict(zip(_READING_KEYS, manifest.bookmark.reading)),
            **position._asdict(),
            "cursors": [[cursor._asdict() for cursor in each] for each in position.cursors],
        }
        run = manifest.bookmark.run
        if run:
            ended = {"first_epoch": run.first_epoch, **run.quota._asdict(), "taken": run.taken}
            fields["position"]["run"] = ended
    return {
        "format": "scull-checkpoint",
        "format_version": FORMAT_VERSION,
        **{
            key: fields[key] for key in (*keys, "files", "checksums") if fields.get(key) is not None
        },
    }


def _manifest(fields: Field) -> CheckpointManifest:
    kind = fields.get("kind", lambda each: each.one_of(KINDS), "full")
    is_delta = kind == "delta"
    return CheckpointManifest(
        kind=kind,
        finished=fields.get("finished", Field.flag, True),
        team=fields.get("team", _team, None),
        bookmark=fields.get("position", _bookmark, None),
        parent=_parent(fields["parent"]) if is_delta else None,
        weights=fields["weights"].named_texts(),
        tables=fields["tables"].named(_table),
        programs=fields["programs"].each(_program),
        weight_changes=fields["weight_changes"].named(_weight_change) if is_delta else {},
        table_changes=fields["table_changes"].named(_table_change) if is_delta else {},
        state_dict=fields.get("state_dict", Field.named_texts, {}),
        unused=fields.get("unused", Field.named_texts, {}),
        files=fields["files"].named(Field.whole),
        checksums=fields.get("checksums", Field.named_texts, {}),
        standing=fields.get("standing", Standing.read, None),
        applied=fields.get("warm_start", WarmStart.read, WarmStart()),
    )


def _team(fields: Field) -> Team:
    return Team(fields["mode"].text(), fields["programs"].whole(), fields["replicas"].wholes())


def _bookmark(fields: Field) -> Bookmark:
    data, shuffle, seed, pipe_command, trainers, programs = _READING_KEYS
    how = fields["reading"]
    reading = Reading(
        how[data].text(),
        how[shuffle].flag(),
        how.get(seed, Field.whole, None),
        how.get(pipe_command, Field.text, None),
        how[trainers].whole(),
        how[programs].whole(),
    )
    cursors = fields["cursors"].each(lambda program: program.each(_cursor))
    untouched = max((c.epoch + bool(c.samples) for each in cursors for c in each), default=0)
    shared_from = fields.get("shared_from", Field.whole, untouched)
    position = Position(
        fields["first_epoch"].whole(), fields["epoch"].whole(), cursors, shared_from
    )
    return Bookmark(reading, position, fields.get("run", _finished_run, None))


def _finished_run(fields: Field) -> FinishedRun:
    quota = Quota(fields["epochs"].whole(), fields.get("steps", Field.whole, None))
    return FinishedRun(fields["first_epoch"].whole(), quota, fields["taken"].each(Field.wholes))


def _cursor(fields: Field) -> Cursor:
    return Cursor(fields["epoch"].whole(), fields["samples"].whole(), fields["steps"].whole())


def _parent(fields: Field) -> Parent:
    return Parent(fields["folder"].text(), fields["checksum"].text())


def _table(fields: Field) -> TableEntry:
    return TableEntry(
        fields["folder"].text(),
        fields["shards"].whole(),
        fields["width"].whole(),
        fields["accessor"].one_of(("sparse", "ctr")),
        fields["rule"].member(RuleKind),
        fields.get("rows", Field.whole, None),
        tuple(fields.get("state", lambda state: state.each(RowState.read), ())),
        fields.get("untrained", Untrained.read, None),
    )


def _table_change(fields: Field) -> TableChange:
    return TableChange(
        fields["folder"].text(),
        fields["shards"].whole(),
        fields["removed"].text(),
        fields.get("rows", Field.whole, None),
        fields.get("untrained", Untrained.read, None),
    )


def _weight_change(fields: Field) -> WeightChange:
    return WeightChange(fields["rows"].text(), fields["values"].text())


def _program(fields: Field) -> ProgramEntry:
    others: list[dict[str, str]] = fields.get(
        "other_states", lambda states: states.each(Field.named_texts), []
    )
    return ProgramEntry(fields["steps"].whole(), fields["state"].named_texts(), others)
