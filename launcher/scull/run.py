"""Runs a job on this machine: checks the request, starts every role, and reports the results."""

from __future__ import annotations

import argparse
import re
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from scull.data.multislot import Parser
from scull.data.sources import find_files
from scull.data.stream import DataOptions
from scull.errors import ScullError, UsageError, warn
from scull.job import Job
from scull.process.isolation import free_ports
from scull.process.supervisor import Role, supervise
from scull.request import Request, feeds_of
from scull.results import Results
from scull.weights import checkpoint
from scull.weights.start import Start


def run(job: Job, options: argparse.Namespace) -> None:
    data = _data(job, options)
    held_out = None
    if options.eval:
        files = tuple(find_files(options.eval))
        held_out = replace(data, files=files, synthetic=False, epochs=1, steps=None, shuffle=False)
    if options.save:
        checkpoint.require_writable(options.save)
    start = Start.read(job, options.load)

    logs = options.log_dir or Path(tempfile.mkdtemp(prefix="scull-logs-"))
    results = Results(job)
    keep_logs = bool(options.log_dir)
    try:
        with _scratch() as scratch:
            request = Request(
                job, data, held_out, start, options.save, options.compare, Path(scratch)
            )
            _launch(request, logs, results)
    except ScullError as error:
        keep_logs |= error.code == "role-died"
        raise
    finally:
        if not keep_logs:
            shutil.rmtree(logs, ignore_errors=True)
    print(results.json() if options.json else results.text(), end="")


def _launch(request: Request, logs: Path, results: Results) -> None:
    # Paddle takes seconds to load, so every quick check comes first.
    from scull.runtime.tables import Cluster, serve
    from scull.training import compare
    from scull.training.trainer import train

    job = request.job
    if request.compare:
        compare.require_comparable(job)
    cluster = Cluster([("127.0.0.1", port) for port in free_ports(job.servers)])
    roles = [
        Role(f"server-{index}", partial(serve, job, cluster, index), background=True)
        for index in range(job.servers)
    ]
    roles += [
        Role(f"trainer-{rank}", partial(train, request, cluster, rank))
        for rank in range(job.trainers)
    ]
    supervise(roles, logs, results.on_event)
    if request.compare:
        supervise([Role("local", partial(compare.train_locally, request))], logs, results.on_event)


def _data(job: Job, options: argparse.Namespace) -> DataOptions:
    for role in job.roles:
        Parser(feeds_of(role))
        if (options.data or options.eval) and not role.feeds_ordered:
            raise UsageError(
                "feeds-unordered",
                "the job does not say in which order the data has its slots",
                "transpile it again with --feeds",
            )
    files = tuple(find_files(options.data)) if options.data else ()
    if 0 < len(files) < job.trainers:
        warn(
            "idle-trainers",
            f"only {len(files)} of the {job.trainers} trainers get a file",
            "split the data into at least one file for each trainer",
        )
    return DataOptions(
        files=files,
        synthetic=options.synthetic,
        batch_size=options.batch_size,
        epochs=options.epochs,
        steps=options.steps,
        shuffle=options.shuffle,
        seed=options.seed,
        pipe_command=options.pipe_command,
    )


def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Paddle hands paths to a shell unquoted, so it only ever sees plain ones from here."""
    is_plain = re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII)
    return tempfile.TemporaryDirectory(prefix="scull-", dir=None if is_plain else "/tmp")
