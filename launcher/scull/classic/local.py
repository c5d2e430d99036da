"""Trains the input on one machine, from the job's own start, for --compare."""

from __future__ import annotations

import numpy as np

from scull.classic.engine import Engine
from scull.classic.order import Order
from scull.data.stream import local_epochs
from scull.lifecycle.events import Status
from scull.process.roles import Reporter


def train_locally(order: Order, engine: Engine, reporter: Reporter) -> None:
    """Sync and geo steps are taken on the combined batch. In other modes trainers take turns."""
    job = order.job
    reporter.send(Status("training the input locally"))
    engine.run(engine.read("reference/startup.pb"))
    for each in job.stored:
        engine[each.held.name] = np.load(order.local / f"{each.file}.npy")
    if job.bindings.steps:
        engine[job.bindings.steps] = np.load(order.local / f"{job.bindings.steps_file}.npy")

    step = engine.prepare(engine.read("reference/main.pb"))
    for batches in local_epochs(
        order.data, job.feeds, job.trainers, joined=job.mode in ("sync", "geo")
    ):
        for batch in batches:
            step(batch)
    for each in job.stored:
        if each.held.parameter:
            np.save(order.local / each.file, engine[each.held.name])
