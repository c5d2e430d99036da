"""The processes of a classic job, each on Python 3.7, and what their supervisor does for them."""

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
from scull.lifecycle.attempt import Assignment, Cast, Runtime
from scull.lifecycle.events import Dumped
from scull.lifecycle.examining import Mark
from scull.lifecycle.pacing import Period
from scull.lifecycle.starting import start_of
from scull.lifecycle.venue import Venue
from scull.manifest.checkpoint import Team
from scull.manifest.classic import ClassicJob
from scull.manifest.metrics import Standing
from scull.options import RunOptions
from scull.process.board import Board
from scull.process.supervisor import Event, Listener, Reporter, Role, supervise
from scull.weights.start import Start

_LAUNCHER = Path(__file__).parents[2]


class ClassicRuntime(Runtime):
    servers_load = True
    predicts_with_labels = True

    def __init__(self, job: ClassicJob, python: Path) -> None:
        """The roles run on `python`, which has Paddle 1.8.5."""
        self._job = job
        self._python = python
        self.team = Team(job.mode, 1, [job.trainers])
        self.servers = job.servers
        self.models = [job]

    def read_start(self, options: RunOptions) -> Start:
        return start_of(options, checkpoints.needs_of(self._job), self._job, self.models)

    def cast(self, assignment: Assignment, venue: Venue, announce: Listener) -> Cast:
        job, scratch = self._job, assignment.scratch
        start, saving = assignment.start, assignment.saving
        order = Order(
            job,
            assignment.data,
            assignment.held_out,
            addresses=[f"{host}:{port}" for host, port in venue.addresses(job.servers)],
            scratch=scratch,
            saves_first=assignment.compare,
            saves_last=bool(saving or assignment.compare),
            period=saving.period if saving else Period(),
            prediction=assignment.prediction,
            examination=assignment.examination,
            first_step=start.steps(0),
        )
        courier = venue.courier(scratch)
        checkpoints.stage(order, start)
        Board.create(order.board, job.trainers)
        order_file = scratch / "order"
        order_file.write_bytes(_portable(order))

        def role(kind: str, rank: int) -> Role:
            name = kind if kind == "local" else f"{kind}-{rank}"
            body = partial(_become, self._python, order_file, kind, rank)
            return Role(name, body, background=kind == "server")

        def take_dump(name: str, event: Event) -> None:
            if not isinstance(event, Dumped):
                return
            courier.collect_from_servers(order.saving)
            if saving and event.occasion != "first":
                standing = Standing(**event.standing) if event.standing else None
                marked = saving.marked(Mark(standing, event.is_best))
                announce(name, checkpoints.publish(order, marked, event.epoch, courier))
            if event.occasion == "midway":
                shutil.rmtree(order.saving)
            else:
                order.saving.rename(scratch / event.occasion)

        def compare(logs: Path) -> None:
            checkpoints.stage_local(order, start.steps(0))
            supervise([role("local", 0)], logs, [announce])
            for row in checkpoints.differences(order):
                announce("local", row)

        roles = [role("server", index) for index in range(job.servers)]
        roles += [role("trainer", rank) for rank in range(job.trainers)]
        return Cast([*roles, *venue.board_keepers(order.board)], compare, [take_dump])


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
    os.execve(python, [str(python), "-X", "utf8", "-c", code, *map(str, arguments)], environment)
