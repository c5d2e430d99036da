"""Supervises a classic job: checks the request, starts every role on Python 3.7, and reports."""

from __future__ import annotations

import io
import os
import pickle
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from scull.classic import checkpoints
from scull.classic.order import Order, path_of
from scull.cluster import is_launched
from scull.cluster.host import take_part
from scull.data.multislot import Parser
from scull.lifecycle.pacing import Period
from scull.lifecycle.results import Results
from scull.lifecycle.venue import Venue
from scull.lifecycle.workspace import workspace
from scull.manifest.checkpoint import Team
from scull.manifest.classic import ClassicJob
from scull.options import RunOptions
from scull.process.board import Board
from scull.process.supervisor import Reporter, Role, supervise
from scull.serving.inference import task_of

_LAUNCHER = Path(__file__).parents[2]


def run(fields: dict[str, Any], options: RunOptions, python: Path) -> None:
    job = ClassicJob.of(options.job, fields)
    Parser(job.feeds)
    team = Team(job.mode, 1, [job.trainers])
    if is_launched():
        take_part(options, team, job.servers, partial(_run_at, job, python), servers_load=True)
    else:
        _run_at(job, python, Venue(options, team))


def _run_at(job: ClassicJob, python: Path, venue: Venue) -> None:
    options = venue.options
    read_start = partial(checkpoints.read_start, job)
    data, held_out, start, saving = venue.arrange(job.feeds_ordered, read_start)
    results = Results(job.mode, job.trainers, [job.program])
    with (
        workspace(options, results if venue.leads else None) as (scratch, logs),
        venue.taking_requests(saving, scratch),
        task_of(options, options.predict) as task,
    ):
        addresses = [f"{host}:{port}" for host, port in venue.addresses(job.servers)]
        saves = bool(options.save or options.compare)
        period = saving.period if saving else Period()
        order = Order(job, data, held_out, addresses, scratch, options.compare, saves, period, task)
        courier = venue.courier(scratch)
        checkpoints.stage(order, start)
        Board.create(order.board, job.trainers)
        order_file = scratch / "order"
        order_file.write_bytes(_portable(order))

        def role(kind: str, rank: int) -> Role:
            name = kind if kind == "local" else f"{kind}-{rank}"
            return Role(name, partial(_become, python, order_file, kind, rank), kind == "server")

        def on_event(name: str, event: dict[str, Any]) -> None:
            if event["kind"] != "stored":
                results.on_event(name, event)
                return
            courier.collect_from_servers(order.saving)
            if saving and event["name"] != "first":
                saved = checkpoints.publish(order, start, saving, event["epoch"], courier)
                results.on_event(name, saved)
            if event["name"] == "midway":
                shutil.rmtree(order.saving)
            else:
                order.saving.rename(scratch / event["name"])

        roles = [role("server", index) for index in range(job.servers)]
        roles += [role("trainer", rank) for rank in range(job.trainers)]
        venue.supervise([*roles, *venue.board_keepers(order.board)], scratch, logs, on_event)
        if options.compare:
            checkpoints.stage_local(order, start.steps(0))
            supervise([role("local", 0)], logs, results.on_event)
            for row in checkpoints.differences(order):
                results.on_event("", {"kind": "compare", **row})


def _portable(order: Order) -> bytes:
    """A pickle that Python 3.7 reads, although later versions keep Path in another module."""

    class Pickler(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            return (path_of, (str(value),)) if isinstance(value, Path) else NotImplemented

    buffer = io.BytesIO()
    Pickler(buffer, protocol=4).dump(order)
    return buffer.getvalue()


def _become(python: Path, order_file: Path, kind: str, rank: int, reporter: Reporter) -> None:
    os.set_inheritable(reporter.channel, True)
    # gRPC would send even loopback traffic to a proxy.
    hidden = {"http_proxy", "https_proxy", "grpc_proxy", "pythonpath", "pythonhome"}
    environment = {key: value for key, value in os.environ.items() if key.lower() not in hidden}
    # Not -m, which would put the user's working folder ahead of the package.
    code = "import sys; sys.path[0] = sys.argv.pop(1); from scull.classic.role import main; main()"
    arguments = [_LAUNCHER, order_file, kind, rank, reporter.channel]
    os.execve(python, [str(python), "-c", code, *map(str, arguments)], environment)
