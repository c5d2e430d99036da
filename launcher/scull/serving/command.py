"""`scull predict`: checks the request, starts its roles, and reports."""

from __future__ import annotations

from pathlib import Path

from scull.errors import UsageError
from scull.lifecycle.inference import Task, task_of
from scull.lifecycle.printing import ProgressPrinter
from scull.lifecycle.results import Predictions
from scull.lifecycle.room import naming_full_disk
from scull.lifecycle.workspace import workspace
from scull.manifest.job import is_job
from scull.options import PredictOptions
from scull.process.supervisor import Role, supervise
from scull.weights.start import Start


def predict(options: PredictOptions) -> None:
    if is_job(options.model) and not (options.checkpoint or options.servers):
        raise UsageError(
            "no-weights", "a job holds no trained weights", "give --checkpoint or --servers"
        )
    results = Predictions()
    with (
        workspace(options) as (scratch, logs),
        naming_full_disk(scratch),
        task_of(options, options.data, options.feeds) as task,
    ):
        assert task
        supervise(_roles(options, task, scratch), logs, [results, ProgressPrinter()])
    print(results.json() if options.json else results.text(), end="", flush=True)


def _roles(options: PredictOptions, task: Task, scratch: Path) -> list[Role]:
    # Paddle takes seconds to load, so the quick checks come first.
    from scull.serving import live, stored

    if options.servers and not options.checkpoint:
        return live.roles(task, options.model, options.servers, Start())
    folder = options.checkpoint or stored.weights_of_model(options.model, scratch)
    start = stored.read_folder(task.inference, folder)
    if options.servers:
        return live.roles(task, options.model, options.servers, start)
    return stored.roles(task, start, options.model, options.checkpoint or options.model, scratch)
