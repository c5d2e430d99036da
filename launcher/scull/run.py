"""Runs a job on the tables runtime: checks the request, starts the roles, and reports."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from scull.cluster import is_launched
from scull.cluster.host import take_part
from scull.data.multislot import Parser
from scull.lifecycle.results import Results
from scull.lifecycle.venue import Venue
from scull.lifecycle.workspace import workspace
from scull.manifest.checkpoint import Team
from scull.manifest.job import Job
from scull.options import RunOptions
from scull.process.supervisor import Role, supervise
from scull.serving.inference import task_of
from scull.training.request import Request
from scull.weights.start import Needs, Start


def run(job: Job, options: RunOptions) -> None:
    for role in job.roles:
        Parser(role.feeds)
    if is_launched():
        take_part(options, Team.of(job), job.servers, partial(_run_at, job), servers_load=False)
    else:
        _run_at(job, Venue(options, Team.of(job)))


def _run_at(job: Job, venue: Venue) -> None:
    options = venue.options
    feeds_ordered = all(role.feeds_ordered for role in job.roles)
    data, held_out, start, saving = venue.arrange(feeds_ordered, partial(Start.read, Needs.of(job)))
    results = Results(job.mode, job.trainers, [role.program for role in job.roles])
    reports = venue.leads and not options.orders
    with (
        workspace(options, results if reports else None) as (scratch, logs),
        venue.taking_requests(saving, scratch),
        task_of(options, options.predict) as task,
    ):
        orders = options.orders[0] if options.orders else None
        request = Request(
            job, data, held_out, start, saving, options.compare, task, scratch, orders
        )
        _launch(request, venue, logs, results)


def _launch(request: Request, venue: Venue, logs: Path, results: Results) -> None:
    # Paddle takes seconds to load, so every quick check comes first.
    from scull.heter.launch import stage_roles
    from scull.runtime.tables import Cluster, serve
    from scull.training import compare
    from scull.training.trainer import train

    job = request.job
    if request.compare:
        compare.require_comparable(job)
    listeners = job.servers + sum(stage.replicas for stage in job.stages)
    addresses = venue.addresses(listeners)
    cluster = Cluster(addresses[: job.servers], venue.courier(request.scratch))
    roles = [
        Role(f"server-{index}", partial(serve, job, cluster, index), background=True)
        for index in range(job.servers)
    ]
    if job.stages:
        roles += stage_roles(request, cluster, addresses[job.servers :])
    else:
        roles += [
            Role(f"trainer-{rank}", partial(train, request, cluster, rank))
            for rank in range(job.trainers)
        ]
    venue.supervise(roles, request.scratch, logs, results.on_event)
    if request.compare:
        supervise([Role("local", partial(compare.train_locally, request))], logs, results.on_event)
