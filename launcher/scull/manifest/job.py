"""A job folder, as job.json describes it. docs/job-format.md has every key."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from scull.data.columns import Csv
from scull.data.feeds import Feed
from scull.errors import UsageError
from scull.manifest import limits, upgrade
from scull.manifest.columns import csv_of, recipe_of
from scull.manifest.fields import Field, GarbledError, open_manifest, path_in
from scull.manifest.metrics import Metric, metrics_of
from scull.manifest.tables import (
    Coordination,
    DenseTable,
    SparseTable,
    coordination_of,
    dense_table_of,
    sparse_tables_of,
)

MANIFEST = "job.json"
FORMAT_VERSION = 2
MODES = ("async", "sync", "half-async", "geo")

T = TypeVar("T")


@dataclass(frozen=True)
class Receipt:
    """A dense table, and the variables that a program has it pulled into."""

    table: DenseTable
    into: list[str]
    trained: bool


@dataclass(frozen=True)
class Held:
    """A variable of the user's that lasts from step to step on a trainer."""

    name: str
    dtype: str
    shape: list[int]
    parameter: bool
    initialized: bool
    """Whether the startup program sets it."""
    changes: bool
    looked_up: bool = False
    """Whether it is a table that a lookup reads, and so may grow."""
    frozen: bool = False
    """Whether it is a dense weight that is known not to be trained. It may be a mask."""

    @property
    def is_learnt(self) -> bool:
        """Otherwise it is a constant, which may well be infinite, as a mask is."""
        return self.parameter or self.changes

    def untrained(self) -> Held:
        """The same variable, given that no server changes it."""
        return replace(self, frozen=self.parameter and not (self.changes or self.looked_up))


class Marker(NamedTuple):
    """The variables through which a sync push carries a row for each shard."""

    table: int
    ids: str
    rows: str


class Exchanged(NamedTuple):
    """A variable that sync trainers combine at each step."""

    name: str
    combine: str
    keys: str | None = None
    """For a list that is dealt out, the list of ids that says which trainer gets each row."""


FORMULA = "formula"
"""Both the kind of a schedule that follows no class, and its one argument."""


class Schedule(NamedTuple):
    """A class of paddle.optimizer.lr. An argument is a number, a list of them, or a schedule."""

    kind: str
    arguments: dict[str, Any]


class BindingSite(NamedTuple):
    """An attribute that holds an address or a rank."""

    block: int
    op: int
    attribute: str
    value: str


@dataclass(frozen=True)
class Bindings:
    """The variables that the launcher sets or reads. None stands for one that is not needed."""

    steps: str
    loss_total: str
    other_steps: str | None
    batch_share: str | None
    even_share: str | None
    pusher: str | None
    pushers: str | None
    markers: list[Marker]


@dataclass(frozen=True)
class Model:
    """What a program reads and what it is judged by, on either runtime."""

    program: str
    feeds: list[Feed]
    feeds_ordered: bool
    csv: Csv | None
    loss: str
    loss_sums: bool
    metrics: list[Metric]


@dataclass(frozen=True)
class JobRole(Model):
    """One of the job's programs, rewritten for a trainer."""

    folder: Path
    input: Path
    receipts: list[Receipt]
    sparse: list[SparseTable]
    held: list[Held]
    bindings: Bindings
    exchanges: list[Exchanged]
    schedules: dict[str, Schedule]
    is_batched: bool = False
    """Whether `batch-ops` has changed it."""

    @property
    def state(self) -> list[Held]:
        """What is held beside the parameters, such as an optimizer's moments."""
        return [variable for variable in self.held if not variable.parameter]


@dataclass(frozen=True)
class Stage:
    """One stage of a heter job."""

    role: JobRole
    runs_on: str
    replicas: int
    computes_loss: bool
    binding_sites: list[BindingSite]


@dataclass(frozen=True)
class WarmStart:
    """The setting `warm_start`."""

    renames: dict[str, str] = field(default_factory=dict)
    """By the old name."""
    fresh: list[str] = field(default_factory=list)

    @staticmethod
    def read(fields: Field) -> WarmStart:
        return WarmStart(fields["rename"].named_texts(), fields["fresh"].texts())

    def shared_with(self, other: WarmStart) -> WarmStart:
        renames = {old: new for old, new in self.renames.items() if other.renames.get(old) == new}
        return WarmStart(renames, [name for name in self.fresh if name in other.fresh])


@dataclass(frozen=True)
class Common:
    """What a job has on either runtime."""

    folder: Path
    written_by: str | None
    """None for a job from before Scull recorded that."""
    mode: str
    servers: int
    trainers: int
    max_lead: int
    communicator: dict[str, str]
    verdicts: dict[str, str]
    files: list[str]
    warm_start: WarmStart


@dataclass(frozen=True)
class Job(Common):
    threads: int
    native_loop: bool
    sparse: list[SparseTable]
    dense: list[DenseTable]
    coordination: Coordination
    roles: list[JobRole]
    stages: list[Stage] = field(default_factory=list)
    """Empty, unless the job is a pipeline. Then its one role is the model as a whole."""

    @property
    def changing_tables(self) -> set[int]:
        """The dense tables that training changes."""
        return {each.table.id for role in self.roles for each in role.receipts if each.trained}

    @property
    def steps_per_round(self) -> int:
        """In geo mode. It is `k_steps`, unless this flag was set."""
        return int(self.communicator["communicator_max_merge_var_num"])

    @property
    def remote(self) -> list[SparseTable]:
        return [table for table in self.sparse if table.holding.trainers_pull_rows]

    @property
    def tables_text(self) -> str:
        return (self.folder / "tables.pbtxt").read_text(encoding="utf-8")

    def for_scoring(self) -> Job:
        """With no trainer but the first, which alone evaluates. A pipeline needs all its stages."""
        tables = self.coordination
        own = replace(tables, mailboxes=tables.mailboxes[:1], outboxes=tables.outboxes[:1])
        return self if self.stages else replace(self, trainers=1, coordination=own)

    @staticmethod
    def read(folder: Path) -> Job:
        with opened(folder) as fields:
            return Job.of(folder.absolute(), fields)

    @staticmethod
    def of(folder: Path, fields: Field) -> Job:
        fields["runtime"].one_of(("tables",))
        stages: list[Field] = fields.get(
            "heter", lambda heter: heter["stages"].each(lambda s: s), []
        )
        limits.check_counts({"threads": fields["threads"].count()}, folder / MANIFEST)
        limits.check_stages([stage["replicas"].count() for stage in stages], folder / MANIFEST)
        tables = _Tables(
            folder,
            {each.id: each for each in sparse_tables_of(fields, folder / MANIFEST)},
            {each.id: each for each in fields["dense_tables"].each(dense_table_of)},
        )
        roles = fields["roles"].each(lambda role: tables.role(role, role))
        if not roles:
            raise fields["roles"].garbled("a list with a program")
        whole = Field(fields["roles"].value[0])
        return Job(
            **vars(common_of(folder, fields)),
            threads=fields["threads"].count(),
            native_loop=fields["native_loop"].flag(),
            sparse=list(tables.sparse.values()),
            dense=list(tables.dense.values()),
            coordination=coordination_of(fields["coordination"]),
            roles=roles,
            stages=[_stage(stage, tables.role(whole, stage)) for stage in stages],
        )


def is_job(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


@contextmanager
def opened(folder: Path) -> Iterator[Field]:
    """The keys of today's version. It blames job.json for one that is missing or garbled."""
    try:
        fields = open_manifest(folder / MANIFEST, "job", FORMAT_VERSION, "scull transpile")
        is_first = fields["format_version"].whole() == 1
        yield upgrade.from_version_1(fields) if is_first else fields
    except GarbledError as error:
        raise _damaged(folder, f"{MANIFEST} {error}") from None


def common_of(folder: Path, fields: Field) -> Common:
    counts = {key: fields[key].count() for key in ("servers", "trainers")}
    limits.check_counts(counts, folder / MANIFEST)
    files = fields["files"].each(lambda name: path_in(folder / MANIFEST, name))
    for name in files:
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
    verdicts = fields["verdicts"].each(lambda v: (v["parameter"].text(), v["verdict"].text()))
    return Common(
        folder=folder,
        written_by=fields.get("written_by", Field.text, None),
        mode=fields["mode"].one_of(MODES),
        max_lead=fields["max_lead"].whole(),
        communicator=fields["communicator"].named_texts(),
        verdicts=dict(verdicts),
        files=files,
        warm_start=fields.get("warm_start", WarmStart.read, WarmStart()),
        **counts,
    )


def model_of(fields: Field) -> Model:
    return Model(
        program=fields["program"].text(),
        feeds=fields["feeds"].each(feed_of),
        feeds_ordered=fields["feeds_ordered"].flag(),
        csv=fields.get("csv", csv_of, None),
        loss=fields["loss"].text(),
        loss_sums=fields["loss_sums"].flag(),
        metrics=metrics_of(fields),
    )


def feed_of(fields: Field) -> Feed:
    return Feed(
        name=fields["name"].text(),
        dtype=fields["dtype"].text(),
        shape=tuple(fields["shape"].wholes()),
        lod_level=fields["lod_level"].whole(),
        limit=fields.get("limit", Field.whole, None),
        rows=fields.get("rows", Field.whole, None),
        tables=tuple(fields.get("tables", lambda each: each["shared"].texts(), ())),
        bound=fields.get("tables", lambda each: each.get("bound", Field.count, None), None),
        padding=tuple(fields.get("tables", lambda each: each["padding"].wholes(), ())),
        column=fields.get("column", recipe_of, None),
    )


def held_of(fields: Field) -> Held:
    return Held(
        name=fields["name"].text(),
        dtype=fields["dtype"].text(),
        shape=fields["shape"].wholes(),
        parameter=fields["parameter"].flag(),
        initialized=fields["initialized"].flag(),
        changes=fields["changes"].flag(),
        looked_up=fields.get("looked_up", Field.flag, False),
    )


def _has_batched(fields: Field) -> bool:
    return fields["name"].text() == "batch-ops" and bool(fields["saving"].text())


class _Tables(NamedTuple):
    """A job's tables by id, to which its roles refer."""

    folder: Path
    sparse: dict[int, SparseTable]
    dense: dict[int, DenseTable]

    def role(self, whole: Field, part: Field) -> JobRole:
        """`part` is one stage of the `whole` program, or all of it."""
        manifest = self.folder / MANIFEST
        receipts = part["recv_contexts"].each(self._receipt)
        trained = {name for each in receipts if each.trained for name in each.table.parameters}
        held = part["held"].each(held_of)
        return JobRole(
            **vars(model_of(whole)),
            folder=self.folder / path_in(manifest, part["folder"]),
            input=self.folder / path_in(manifest, whole["input"]),
            receipts=receipts,
            sparse=part["sparse_tables"].each(lambda table: _among(self.sparse, table)),
            held=[each if each.name in trained else each.untrained() for each in held],
            bindings=_bindings(part["bindings"]),
            exchanges=whole["exchanges"].each(_exchanged),
            schedules=whole["schedules"].named(_schedule),
            is_batched=whole.get("passes", lambda passes: any(passes.each(_has_batched)), False),
        )

    def _receipt(self, fields: Field) -> Receipt:
        table = _among(self.dense, fields["table"])
        return Receipt(table, fields["into"].texts(), fields["trained"].flag())


def _among(tables: Mapping[int, T], number: Field) -> T:
    if number.whole() not in tables:
        raise number.garbled("the id of a table")
    return tables[number.whole()]


def _exchanged(fields: Field) -> Exchanged:
    combine = fields["combine"].one_of(("sum", "join", "deal", "first"))
    keys = fields["keys"].text() if combine == "deal" else None
    return Exchanged(fields["name"].text(), combine, keys)


def _bindings(fields: Field) -> Bindings:
    return Bindings(
        steps=fields["steps"].text(),
        loss_total=fields["loss_total"].text(),
        other_steps=fields.get("other_steps", Field.text, None),
        batch_share=fields.get("batch_share", Field.text, None),
        even_share=fields.get("even_share", Field.text, None),
        pusher=fields.get("pusher", Field.text, None),
        pushers=fields.get("pushers", Field.text, None),
        markers=fields["markers"].each(
            lambda each: Marker(each["table"].whole(), each["ids"].text(), each["rows"].text())
        ),
    )


def _schedule(fields: Field) -> Schedule:
    kind = fields["class"].text()
    if kind == FORMULA:
        return Schedule(kind, {FORMULA: fields[FORMULA].text()})
    return Schedule(kind, {key: _argument(fields[key]) for key in fields.value if key != "class"})


def _argument(given: Field) -> Any:
    if isinstance(given.value, dict):
        return _schedule(given)
    if isinstance(given.value, list):
        return given.each(_argument)
    # Paddle's classes tell whole numbers from others.
    return given.value if type(given.value) is int else given.number()


def _stage(fields: Field, role: JobRole) -> Stage:
    def site(each: Field) -> BindingSite:
        place = each["block"].whole(), each["op"].whole()
        return BindingSite(*place, each["attribute"].text(), each["value"].text())

    return Stage(
        role=role,
        runs_on=fields["runs_on"].text(),
        replicas=fields["replicas"].count(),
        computes_loss=fields["computes_loss"].flag(),
        binding_sites=fields["binding_sites"].each(site),
    )


def unreadable_program(path: Path) -> UsageError:
    return UsageError(
        "damaged-job", f"Paddle cannot read the program {path}", "transpile the job again"
    )


def _damaged(folder: Path, how: str) -> UsageError:
    return UsageError("damaged-job", f"job {folder} is damaged: {how}", "transpile it again")
