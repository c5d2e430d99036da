"""Predicts against servers that are started for it, and filled from files."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from scull.errors import UsageError, warn
from scull.lifecycle.inference import Inference, Task
from scull.manifest.classic import ClassicJob
from scull.manifest.job import Held, Job, is_job
from scull.manifest.runtimes import read_job
from scull.manifest.tables import SparseTable
from scull.process.isolation import free_ports
from scull.process.supervisor import Reporter, Role
from scull.runtime.engine import (
    DENSE_TENSOR,
    blocks_of,
    read_program,
)
from scull.runtime.filling import fill_table
from scull.runtime.tables import Client, Cluster, serve
from scull.serving.predictor import predict, pulled_tables, require_predictable
from scull.weights import tensors
from scull.weights.fitting import no_value, require_fit, require_table_fit
from scull.weights.start import Start


def roles(task: Task, start: Start, model: Path, source: Path, scratch: Path) -> list[Role]:
    """`model` is the job or the model, and `source` is where its weights are from."""
    require_predictable(task.inference)
    of_job = _held(read_job(model), task.inference.program) if is_job(model) else []
    learnt = {each.name for each in of_job if each.is_learnt}
    # An inference model with its own weights does not say which of them are masks.
    task = task.trained_as(map(Held.untrained, task.inference.held) if source == model else of_job)
    inference, tables = task.inference, pulled_tables(task.inference)
    needed = [
        each.name
        for each in inference.held
        if each.parameter or each.name in learnt or not each.initialized
    ]
    needed += [table.name for table in tables]
    if missing := [name for name in needed if not start.has(inference.program, name)]:
        raise no_value(source, missing)
    for table in tables:
        require_table_fit(start, table)
    seeded = [(table, _seed_of(table, start, model, source)) for table in tables]
    for each in inference.held:
        require_fit(start, inference.program, each)
        if not (is_job(model) or start.saved or start.has(inference.program, each.name)):
            warn("load-partial", f'{source} has no "{each.name}", so it has its first value')
    ports = free_ports(inference.servers if tables else 0)
    cluster = Cluster([("127.0.0.1", port) for port in ports])
    servers = [
        Role(f"server-{index}", partial(serve, inference, cluster, index), background=True)
        for index in range(len(ports))
    ]
    return [*servers, Role("predictor", partial(_predict, task, start, seeded, cluster, scratch))]


def _held(job: Job | ClassicJob, program: int) -> list[Held]:
    """The test program does not show what training changes, such as a running mean."""
    return job.roles[program].held if isinstance(job, Job) else [each.held for each in job.stored]


def _seed_of(table: SparseTable, start: Start, model: Path, source: Path) -> Path | None:
    """Only a job of the tables runtime has programs that fill its tables."""
    if table.seed and (model / table.seed).is_file():
        return model / table.seed
    saved = start.tables.get(table.name)
    rows = saved.declared_rows if saved else start.rows(table.name)
    if table.bounded and rows and rows < table.rows and not (model / "tables.pbtxt").exists():
        raise UsageError(
            "load-mismatch",
            f'table "{table.name}" has grown from {rows:,} rows in {source} to {table.rows:,}',
            "add the new rows first: scull run JOB --synthetic --steps 0 --load OLD --save NEW",
        )
    return None


def _predict(
    task: Task,
    start: Start,
    tables: list[tuple[SparseTable, Path | None]],
    cluster: Cluster,
    scratch: Path,
    reporter: Reporter,
) -> None:
    inference = task.inference
    client = Client(inference, cluster, 0) if tables else None
    for table, seed in tables:
        assert client
        fill_table(client, table, start, seed, scratch, reporter)
    values = {each.name: start.value(inference.program, each) for each in inference.held}
    start.require_unchanged()
    predict(task, lambda each: values[each.name], reporter)


def read_folder(inference: Inference, folder: Path) -> Start:
    names = [each.name for each in inference.held] + [table.name for table in inference.sparse]
    return Start.of_folder(folder, names, [])


def weights_of_model(model: Path, scratch: Path) -> Path:
    """A folder with a tensor file for each of a saved inference model's variables."""
    if (model / "__model__").is_file():
        program, combined = model / "__model__", model / "__params__"
        if not combined.exists():
            return model
    else:
        program = model if model.suffix == ".pdmodel" else Path(f"{model}.pdmodel")
        combined = program.with_suffix(".pdiparams")
    if not (program.is_file() and combined.is_file()):
        raise UsageError(
            "no-weights",
            f"{model} is no saved inference model with its weights beside it",
            "name the weights with --checkpoint",
        )
    described = read_program(program)
    names = {
        variable.name()
        for block in blocks_of(described)
        for variable in block.all_vars()
        if variable.persistable() and variable.type() == DENSE_TENSOR
    }
    # The file has no names. Paddle writes the tensors in the order of theirs.
    tensors.split(combined, sorted(names), scratch / combined.name)
    return scratch / combined.name
