"""`scull predict`: checks the request, starts its roles, and reports."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from scull.data.admission import Admission
from scull.data.columns import Encoding
from scull.errors import UsageError
from scull.lifecycle.inference import Inference, Task, task_of
from scull.lifecycle.printing import showing_progress
from scull.lifecycle.results import Predictions
from scull.lifecycle.room import naming_full_disk
from scull.lifecycle.workspace import workspace
from scull.manifest.checkpoint import CheckpointManifest
from scull.manifest.export import export_at
from scull.manifest.job import Job, is_job
from scull.manifest.runtimes import read_job
from scull.mending import mended
from scull.options import PredictOptions
from scull.process.supervisor import Role, supervise
from scull.weights import given, saved
from scull.weights.start import Start


def predict(options: PredictOptions) -> None:
    if is_job(options.model) and not (options.checkpoint or options.servers):
        raise UsageError(
            "no-weights", "a job holds no trained weights", "give --checkpoint or --servers"
        )
    results = Predictions()
    inference, encoding = _with_columns(options)
    with (
        workspace(options) as (scratch, logs),
        naming_full_disk(scratch),
        task_of(options, options.data, encoding, options.feeds, inference=inference) as task,
        _as_served(options) as served,
        showing_progress(options) as printer,
    ):
        assert task
        supervise(_roles(served, task, scratch), logs, [results, printer])
    print(results.json() if options.json else results.text(), end="", flush=True)


def _with_columns(options: PredictOptions) -> tuple[Inference, Encoding]:
    """The test program, and how its weights expect a table's columns to be encoded."""
    assert options.inference
    inference, encoding = Inference.read(options.inference), Encoding()
    export = None if is_job(options.model) else export_at(options.model)
    if export:
        slots = {feed.name: feed for feed in export.slots}
        feeds = [slots.get(feed.name, feed) for feed in inference.feeds]
        inference, encoding = replace(inference, feeds=feeds, csv=export.csv), export.encoding
        admission = Admission([feeds], options.pipe_command, csv=export.csv)
        if export.takes_vectors and admission.are_tables(options.data):
            raise UsageError(
                "tables-beside",
                f"{options.model} has its tables beside it, which predict does not read",
                "use scull.Predictor, or predict with the job and --checkpoint",
            )
    if options.checkpoint and saved.exists(options.checkpoint):
        encoding = saved.encoding_of(
            options.checkpoint, CheckpointManifest.read(options.checkpoint)
        )
    return inference, encoding


@contextmanager
def _as_served(options: PredictOptions) -> Iterator[PredictOptions]:
    """Running servers hold the tables of the mended job."""
    if options.servers and is_job(options.model):
        with mended(read_job(options.model), tells=False) as job:
            yield replace(options, model=job.folder)
    else:
        yield options


def _given(model: Path) -> list[dict[str, Path]]:
    """A table that has grown takes its new rows from these, as it does in a run."""
    if not is_job(model):
        return []
    job = read_job(model)
    inputs = [role.input for role in job.roles] if isinstance(job, Job) else [model / "input"]
    return [given.read(each) for each in inputs]


def _roles(options: PredictOptions, task: Task, scratch: Path) -> list[Role]:
    # Paddle takes seconds to load, so the quick checks come first.
    from scull.serving import live, stored

    if options.servers and not options.checkpoint:
        return live.roles(task, options.model, options.servers, Start())
    folder = options.checkpoint or stored.weights_of_model(options.model, scratch)
    start = replace(stored.read_folder(task.inference, folder), given=_given(options.model))
    if options.servers:
        return live.roles(task, options.model, options.servers, start)
    return stored.roles(task, start, options.model, options.checkpoint or options.model, scratch)
