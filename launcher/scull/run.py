"""Runs a job on this machine: checks the request, starts every role, and reports the results."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from scull.data.multislot import Parser
from scull.job import Job
from scull.keeping import Team, arrange, taking_requests
from scull.process.isolation import free_ports
from scull.process.supervisor import Role, supervise
from scull.request import Request, feeds_of
from scull.results import Results
from scull.serving.inference import task_of
from scull.setting import held_out_data, training_data, workspace
from scull.weights.start import Start


def run(job: Job, options: argparse.Namespace) -> None:
    for role in job.roles:
        Parser(feeds_of(role))
    data = training_data(options, job.trainers, all(role.feeds_ordered for role in job.roles))
    held_out = held_out_data(options, data)
    replicas = [stage.replicas for stage in job.stages] or [job.trainers]
    team = Team(job.mode, len(job.roles), replicas)
    data, start, saving = arrange(options, team, data, Start.read(job, options.load))

    results = Results(job.mode, job.trainers, [role.program for role in job.roles])
    with (
        workspace(options, results) as (scratch, logs),
        taking_requests(saving, scratch),
        task_of(options, options.predict) as task,
    ):
        request = Request(job, data, held_out, start, saving, options.compare, task, scratch)
        _launch(request, logs, results)


def _launch(request: Request, logs: Path, results: Results) -> None:
    # Paddle takes seconds to load, so every quick check comes first.
    from scull.heter.launch import stage_roles
    from scull.runtime.tables import Cluster, serve
    from scull.training import compare
    from scull.training.trainer import train

    job = request.job
    if request.compare:
        compare.require_comparable(job)
    listeners = job.servers + sum(stage.replicas for stage in job.stages)
    addresses = [("127.0.0.1", port) for port in free_ports(listeners)]
    cluster = Cluster(addresses[: job.servers])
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
    supervise(roles, logs, results.on_event)
    if request.compare:
        supervise([Role("local", partial(compare.train_locally, request))], logs, results.on_event)
