"""Predicts against a job's running servers, which it only reads."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from socket import create_connection, gethostbyname

from scull.errors import ScullError, UsageError
from scull.lifecycle.inference import Task
from scull.manifest.job import Job, is_job
from scull.manifest.runtimes import read_job
from scull.process.supervisor import Reporter, Role
from scull.runtime.engine import Variables
from scull.runtime.tables import Client, Cluster
from scull.serving.predictor import predict_from, require_predictable
from scull.weights.fitting import require_fit
from scull.weights.start import Start

_SECONDS_TO_ANSWER = 5


def roles(task: Task, folder: Path, addresses: Sequence[str], start: Start) -> list[Role]:
    """`start` gives what only trainers hold, such as running means."""
    job = read_job(folder) if is_job(folder) else None
    if not isinstance(job, Job):
        raise UsageError(
            "servers-option",
            "--servers needs a job of the tables runtime, which says what its servers hold",
            "use --checkpoint, or scull run --predict",
        )
    task = task.trained_as(job.roles[task.inference.program].held)
    inference = task.inference
    if len(addresses) != job.servers:
        raise UsageError(
            "servers-option",
            f"--servers names {len(addresses)}, and the job has {job.servers}",
            "name them all, in the order of their ranks",
        )
    served = {name for table in job.dense for name in table.parameters}
    served.update(table.name for table in job.sparse)
    fixed = {e.name for e in job.roles[inference.program].state if e.initialized and not e.changes}
    own = Variables()
    for each in inference.held:
        if each.name not in served | fixed:
            require_fit(start, inference.program, each)
            value = start.value(inference.program, each)
            if value is None:
                raise UsageError(
                    "not-on-servers",
                    f'the prediction needs "{each.name}", which trainers hold and servers do not',
                    "add --checkpoint DIR, from which only such values are then taken",
                )
            own[each.name] = value
    require_predictable(inference)
    cluster = Cluster([_reach(address) for address in addresses])
    return [Role("predictor", partial(_predict, task, job, cluster, own))]


def _reach(address: str) -> tuple[str, int]:
    """Paddle takes only numeric IPv4 addresses."""
    match = re.fullmatch(r"([\w.-]+):(\d{1,5})", address, re.ASCII)
    if not match or int(match[2]) > 65535:
        raise UsageError("servers-option", f'"{address}" is no address', "write it as HOST:PORT")
    try:
        found = (gethostbyname(match[1]), int(match[2]))
        create_connection(found, _SECONDS_TO_ANSWER).close()
    except OSError as error:
        raise ScullError(
            "server-missing",
            f"no server answers at {address}: {error.strerror or error}",
            "check the address; the servers of scull run are private, so use its --predict",
        ) from None
    return found


def _predict(task: Task, job: Job, cluster: Cluster, own: Variables, reporter: Reporter) -> None:
    client = Client(job, cluster, job.trainers)
    wanted = {each.name for each in task.inference.held}
    shapes = {each.name: each.shape for role in job.roles for each in role.held}
    for table in job.dense:
        if wanted.isdisjoint(table.parameters):
            continue
        fetched = client.fetch(table.id, {name: shapes[name] for name in table.parameters})
        for name in table.parameters:
            own[name] = fetched[name]
    for geo in job.sparse:
        if not geo.holding.trainers_pull_rows and geo.name in wanted:
            own[geo.name] = client.whole(geo)
    predict_from(task, own, reporter)
