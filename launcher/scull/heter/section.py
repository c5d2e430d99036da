"""One stage's program, inside Paddle's HeterPipelineTrainer."""

from __future__ import annotations

import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scull.data.places import RecentBatches
from scull.heter.layout import Layout, Seat
from scull.manifest.job import Job
from scull.process.waiting import listens, wait_until
from scull.runtime.engine import core, executor
from scull.runtime.every_key import admit_every_key
from scull.training import native, probes
from scull.training.request import Request
from scull.training.turn import Turn

_SECONDS_OF_SPINNING = 0.02

# Paddle's trainer aborts the process if it is destroyed while its listener runs.
_KEPT_ALIVE: list[Any] = []


class Section:
    """A process can hold only one, since Paddle's listener is a singleton."""

    def __init__(self, request: Request, layout: Layout, seat: Seat, place: Any) -> None:
        self._request = request
        self._seat = seat
        self._description = _description(request.job, layout, seat)
        section = native.read_description(request.job.stages[seat.stage].role).heter_section_param
        self.in_flight: int = request.job.threads * section.num_microbatches
        """How many of one trainer's batches are in the pipeline at once."""
        self._executor = executor(place)
        self._trainer: Any = None
        self._threads = ThreadPoolExecutor(2)
        self._neighbours = core.HeterClient(
            layout.endpoints(seat.stage + 1), layout.endpoints(seat.stage - 1), seat.replica
        )
        _KEPT_ALIVE.append(self)

    def feed(self, turn: Turn, batch_size: int) -> list[Future[Any]]:
        """In the first stage, starts a pass over the data. Gives the tasks that make it up."""
        pipes = native.make_pipes(self._request.scratch, self._request.job.threads)
        self._attach(turn, pipes, batch_size)
        turn.recent = RecentBatches(batch_size, len(pipes))
        return [
            self._threads.submit(self._executor.run_from_dataset, self._trainer),
            self._threads.submit(native.fill_pipes, turn, pipes),
        ]

    def serve(self, turn: Turn) -> Future[Any]:
        """In a later stage, starts the loop, which never ends. Returns once it takes messages."""
        self._attach(turn, [Path(os.devnull)], self._request.data.batch_size)
        thread: Future[int] = Future()

        def run() -> None:
            thread.set_result(threading.get_ident())
            self._executor.run_from_dataset(self._trainer)

        loop = self._threads.submit(run)
        wait_until(lambda: loop.done() or listens(self._seat.address))
        # The port opens before the loop has given the listener its scopes, and a message in between
        # would crash it. Afterwards the loop spins, which is the only sign that it gives.
        clock = time.pthread_getcpuclockid(thread.result())
        enough = time.clock_gettime(clock) + _SECONDS_OF_SPINNING
        wait_until(lambda: loop.done() or time.clock_gettime(clock) > enough)
        return loop

    def _attach(self, turn: Turn, files: list[Path], batch_size: int) -> None:
        dataset = native.piped_dataset(turn, files, batch_size)
        if self._trainer is None:
            self._trainer = self._executor.init_for_dataset(
                core.ProgramDesc(), self._description, turn.replica.variables.scope, dataset
            )
        else:
            self._trainer.ResetDataset(dataset)
        self._dataset = dataset


def _description(job: Job, layout: Layout, seat: Seat) -> bytes:
    stage = job.stages[seat.stage]
    description = native.read_description(stage.role)
    description.trainer_id = seat.replica
    program = description.heter_section_param.section_config.program_desc
    program.ParseFromString((stage.role.folder / "main.pb").read_bytes())
    values = layout.bound_values(seat)
    for site in stage.binding_sites:
        op = program.blocks[site.block].ops[site.op]
        (attribute,) = (each for each in op.attrs if each.name == site.attribute)
        value = values[site.value]
        if isinstance(value, list):
            attribute.strings[:] = value
        elif isinstance(value, str):
            attribute.s = value
        else:
            attribute.i = value
    main = admit_every_key(core.ProgramDesc(program.SerializeToString()), job.sparse)
    probes.probe_rows(main, stage.role.bindings)
    latched = probes.with_latch(main, stage.role.bindings, numbered=False)
    program.ParseFromString(latched.serialize_to_string())
    return bytes(description.SerializeToString())
