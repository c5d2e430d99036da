"""The processes of a job on the tables runtime: servers, and trainers or a pipeline's stages."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path

from scull.lifecycle.attempt import Assignment, Cast, Runtime
from scull.lifecycle.starting import start_of
from scull.lifecycle.venue import Venue
from scull.manifest.checkpoint import Team
from scull.manifest.job import Job
from scull.options import RunOptions
from scull.process.supervisor import Listener, Role, supervise
from scull.runtime.loading import load_paddle
from scull.training.request import Request
from scull.weights.start import Needs, Start


class TablesRuntime(Runtime):
    servers_load = False

    def __init__(self, job: Job) -> None:
        self._job = job
        self.team = Team.of(job)
        self.servers = job.servers
        self.models = job.roles

    def read_start(self, options: RunOptions) -> Start:
        return start_of(options, Needs.of(self._job), self._job, self.models)

    def cast(self, assignment: Assignment, venue: Venue, announce: Listener) -> Cast:
        # Paddle takes seconds to load, so every quick check comes first.
        load_paddle(whole=assignment.compare or bool(self._job.stages))
        from scull.runtime.engine import require_runnable
        from scull.runtime.requests import wait_without_limit
        from scull.runtime.shared_memory import SharedMemory
        from scull.runtime.tables import Cluster, serve
        from scull.training import compare, kernels
        from scull.training.trainer import train

        wait_without_limit()
        kernels.choose_matrix_kernels()
        job = self._job
        weights = (each.shape for role in job.roles for each in role.held if each.parameter)
        kernels.keep_freed_memory(4 * max(map(math.prod, weights), default=0))
        request = Request(job=job, **vars(assignment))
        if request.compare:
            compare.require_comparable(job)
        require_runnable(_programs(request))
        addresses = venue.addresses(job.servers + sum(stage.replicas for stage in job.stages))
        memory = SharedMemory.of(job) if venue.is_one_machine else None
        cluster = Cluster(addresses[: job.servers], venue.courier(request.scratch), memory)
        roles = [
            Role(f"server-{index}", partial(serve, job, cluster, index), background=True)
            for index in range(job.servers)
        ]
        if job.stages:
            from scull.heter.launch import stage_roles

            roles += stage_roles(request, cluster, addresses[job.servers :])
        else:
            roles += [
                Role(f"trainer-{rank}", partial(train, request, cluster, rank))
                for rank in range(job.trainers)
            ]
        local = Role("local", partial(compare.train_locally, request))
        return Cast(roles, lambda logs: supervise([local], logs, [announce]))


def _programs(request: Request) -> list[Path]:
    """Those whose ops the attempt runs. A pipeline's are all in its one role."""
    job = request.job
    folders = [role.folder for role in job.roles]
    if request.compare:
        folders += [role.input for role in job.roles]
    if request.prediction:
        folders.append(request.prediction.inference.folder)
    programs = [folder / name for folder in folders for name in ("main.pb", "startup.pb")]
    if request.held_out or request.orders is not None:
        programs += [role.folder / "eval.pb" for role in job.roles]
    return programs + [job.folder / table.seed for table in job.sparse if table.seed]
