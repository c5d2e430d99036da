"""A job folder, as job.json describes it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scull.data.feeds import Feed
from scull.errors import UsageError
from scull.manifest import limits

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SparseTable:
    id: int
    name: str
    rows: int
    width: int
    bounded: bool
    unread_row: int | None
    """The padding row, if every lookup pads with it."""
    shards: int
    accessor: str
    rule: dict[str, Any]
    seed: str | None
    """The program that fills it at launch."""
    evicts: bool

    @property
    def is_geo(self) -> bool:
        return bool(self.rule["name"] == "geo")


@dataclass(frozen=True)
class DenseTable:
    id: int
    rule: str
    size: int
    parameters: list[str]


@dataclass(frozen=True)
class Coordination:
    """The tables through which trainers talk to each other."""

    mailboxes: list[int]
    mailbox_size: int
    outboxes: list[int]
    outbox_size: int
    barrier: int | None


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

    @property
    def is_learnt(self) -> bool:
        """Otherwise it is a constant, which may well be infinite, as a mask is."""
        return self.parameter or self.changes


@dataclass(frozen=True)
class Bindings:
    """The variables that the launcher sets or reads. None stands for one that is not needed."""

    steps: str
    loss_total: str
    other_steps: str | None
    batch_share: str | None
    even_share: str | None
    markers: list[dict[str, Any]]


@dataclass(frozen=True)
class Model:
    """What a program reads and what it is judged by, on either runtime."""

    program: str
    feeds: list[Feed]
    feeds_ordered: bool
    loss: str
    loss_sums: bool
    scored: list[dict[str, str]]


@dataclass(frozen=True)
class JobRole(Model):
    """One of the job's programs, rewritten for a trainer."""

    folder: Path
    input: Path
    send_contexts: list[dict[str, Any]]
    receipts: list[Receipt]
    sparse: list[SparseTable]
    held: list[Held]
    bindings: Bindings
    exchanges: list[dict[str, str]]
    schedules: dict[str, dict[str, Any]]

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
    binding_sites: list[dict[str, Any]]
    """The attributes that hold an address or a rank."""


@dataclass(frozen=True)
class Job:
    folder: Path
    mode: str
    servers: int
    trainers: int
    threads: int
    max_lead: int
    native_loop: bool
    communicator: dict[str, str]
    sparse: list[SparseTable]
    dense: list[DenseTable]
    coordination: Coordination
    roles: list[JobRole]
    verdicts: dict[str, str]
    stages: list[Stage] = field(default_factory=list)
    """Empty, unless the job is a pipeline. Then its one role is the model as a whole."""

    @property
    def changing_tables(self) -> set[int]:
        """The dense tables that training changes."""
        return {each.table.id for role in self.roles for each in role.receipts if each.trained}

    @property
    def remote(self) -> list[SparseTable]:
        return [table for table in self.sparse if not table.is_geo]

    @property
    def tables_text(self) -> str:
        return (self.folder / "tables.pbtxt").read_text(encoding="utf-8")

    @staticmethod
    def read(folder: Path) -> Job:
        fields = read_job_fields(folder)
        with reading_fields(folder):
            return _job(folder.absolute(), fields)


def read_job_fields(folder: Path) -> dict[str, Any]:
    """The content of job.json, on either runtime, if the folder has all its files."""
    fields = read_manifest(folder / "job.json", "job", FORMAT_VERSION, "scull transpile")
    with reading_fields(folder):
        limits.check_job(fields, folder / "job.json")
        for name in fields["files"]:
            if not (folder / name).is_file():
                raise _damaged(folder, f"{name} is missing")
    return fields


@contextmanager
def reading_fields(folder: Path) -> Iterator[None]:
    """Blames job.json for a key that is missing or of the wrong kind."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise _damaged(folder, f"job.json lacks or garbles {error}") from None


def read_manifest(path: Path, kind: str, version: int, writer: str) -> dict[str, Any]:
    """The JSON file that heads a job or a checkpoint, if this version of Scull can read it."""
    remedy = f"name a folder that {writer} wrote"
    try:
        fields = limits.read_json(path)
    except OSError as error:
        raise UsageError(f"not-a-{kind}", f"cannot read {path}: {error.strerror}", remedy) from None
    except ValueError as error:
        raise UsageError(f"not-a-{kind}", f"{path} is not JSON: {error}", remedy) from None
    if not isinstance(fields, dict) or fields.get("format") != f"scull-{kind}":
        raise UsageError(f"not-a-{kind}", f"{path} does not describe a {kind} of Scull's", remedy)
    if fields.get("format_version") != version:
        raise UsageError(
            "format-version",
            f"{path} has format version {fields.get('format_version')},"
            f" and this Scull reads version {version}",
            "upgrade Scull",
        )
    return fields


def _job(folder: Path, fields: dict[str, Any]) -> Job:
    sparse = {table["id"]: SparseTable(**table) for table in fields["sparse_tables"]}
    dense = {table["id"]: DenseTable(**table) for table in fields["dense_tables"]}
    plain = ("mode", "servers", "trainers", "threads", "max_lead", "native_loop", "communicator")
    return Job(
        folder=folder,
        sparse=list(sparse.values()),
        dense=list(dense.values()),
        coordination=Coordination(**fields["coordination"]),
        roles=[_role(folder, role, sparse, dense) for role in fields["roles"]],
        stages=[
            Stage(
                role=_role(folder, {**fields["roles"][0], **stage}, sparse, dense),
                **{
                    key: stage[key]
                    for key in ("runs_on", "replicas", "computes_loss", "binding_sites")
                },
            )
            for stage in fields.get("heter", {"stages": []})["stages"]
        ],
        verdicts={each["parameter"]: each["verdict"] for each in fields["verdicts"]},
        **{key: fields[key] for key in plain},
    )


def _role(
    folder: Path,
    fields: dict[str, Any],
    sparse: dict[int, SparseTable],
    dense: dict[int, DenseTable],
) -> JobRole:
    plain = "program loss loss_sums feeds_ordered scored send_contexts exchanges schedules"
    return JobRole(
        folder=folder / fields["folder"],
        input=folder / fields["input"],
        receipts=[
            Receipt(dense[each["table"]], each["into"], each["trained"])
            for each in fields["recv_contexts"]
        ],
        sparse=[sparse[table] for table in fields["sparse_tables"]],
        held=[Held(**variable) for variable in fields["held"]],
        bindings=Bindings(**fields["bindings"]),
        feeds=[Feed.of(feed) for feed in fields["feeds"]],
        **{key: fields[key] for key in plain.split()},
    )


def unreadable_program(path: Path) -> UsageError:
    return UsageError(
        "damaged-job", f"Paddle cannot read the program {path}", "transpile the job again"
    )


def _damaged(folder: Path, how: str) -> UsageError:
    return UsageError("damaged-job", f"job {folder} is damaged: {how}", "transpile it again")
