"""Converts between Scull's checkpoints and the files of a job's save and load programs."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.classic.order import Order
from scull.data.position import Cursor
from scull.lifecycle.checkpointing import Saving
from scull.lifecycle.events import Compared
from scull.manifest.classic import ClassicJob, Stored
from scull.process.board import Board
from scull.process.roles import Event
from scull.weights import growth, tensors
from scull.weights.courier import Courier
from scull.weights.handover import Handover
from scull.weights.start import Needs, Start


def needs_of(job: ClassicJob) -> Needs:
    """A classic job is one program that holds every variable, and has no tables."""
    held = [each.held for each in job.stored]
    return Needs(list(job.verdicts), [], [held], [job.folder / "input"])


def stage(order: Order, start: Start) -> None:
    """Writes a file for each variable that the start has a value for."""
    order.loading.mkdir()
    for each in order.job.stored:
        held, path = each.held, order.loading / each.file
        value, overlay = start.value(0, held), start.overlay(held.name)
        if overlay.files or (value is not None and growth.has_grown(value.shape, held.shape)):
            whole = np.zeros(held.shape, held.dtype if value is None else value.dtype)
            mask = np.zeros(len(whole), bool)
            if value is not None:
                whole[: len(value)], mask[: len(value)] = value, True
            for keys, rows in overlay.rows():
                whole[keys], mask[keys] = rows, True
            tensors.write(growth.mask_file(path), mask)
            value = whole
        if value is not None:
            tensors.write(path, np.atleast_1d(value))
    steps = np.array([start.steps(0)], np.float64)
    tensors.write(order.loading / order.job.bindings.steps_file, steps)
    for rank in range(1, order.job.trainers):
        values = {each.name: start.value(0, each, rank) for each in order.job.trainer_state}
        own = {name: np.atleast_1d(value) for name, value in values.items() if value is not None}
        Handover(order.loading).leave(0, rank, own, Cursor())
    start.require_unchanged()


def publish(order: Order, saving: Saving, epoch: int | None, courier: Courier) -> Event:
    """Gives the event that tells of it. `epoch` is the one under way, or None at the run's end."""
    job, handover = order.job, Handover(order.scratch)
    courier.collect_from_trainers(handover.folder)
    steps = order.steps(Board(order.board, 0).steps())
    with saving.writer([handover.cursors(0, job.trainers)], epoch) as writer:
        state = {}
        for each in job.stored:
            if each.held.parameter or not each.held.initialized:
                held, value = each.held, _saved(order.saving, each)
                writer.add_weight(held.name, value, held.is_learnt, held.frozen)
            # What no step changes, such as a rate, is the program's to say when it resumes.
            if each.held.changes and not each.held.parameter:
                state[each.held.name] = _saved(order.saving, each)
        others = [handover.state(0, rank, state) for rank in range(1, job.trainers)]
        writer.add_program(steps, state, others)
        courier.call_roll()
    return saving.event(steps, epoch)


def stage_local(order: Order, steps: int) -> None:
    """Gives the local run the values from which the job started."""
    order.local.mkdir()
    for each in order.job.stored:
        np.save(order.local / each.file, np.atleast_1d(_saved(order.first, each)))
    np.save(order.local / order.job.bindings.steps_file, np.array([steps], np.float64))


def differences(order: Order) -> Iterator[Compared]:
    for each in order.job.stored:
        if each.held.parameter:
            first, last = _saved(order.first, each), _saved(order.last, each)
            yield Compared(
                parameter=each.held.name,
                verdict=order.job.verdicts[each.held.name],
                difference=float(np.abs(last - np.load(order.local / f"{each.file}.npy")).max()),
                change=float(np.abs(last - first).max()),
            )


def _saved(folder: Path, stored: Stored) -> NDArray[Any]:
    parts = [tensors.read(folder / name) for name in stored.saved_files]
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return whole if stored.held.shape else whole.reshape(())
