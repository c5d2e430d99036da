"""What the first trainer does with the trained model: it scores, predicts and compares."""

from __future__ import annotations

from collections.abc import Sequence

from scull.data.batches import Batch
from scull.data.stream import DataOptions
from scull.lifecycle.events import Evaluated
from scull.lifecycle.pacing import Pacer
from scull.lifecycle.scoring import fetches_of, score
from scull.metrics.cases import Fetched
from scull.process.roles import Reporter
from scull.runtime.engine import Runner, read_program
from scull.runtime.every_key import admit_every_key
from scull.serving.predictor import predict_from
from scull.training import compare
from scull.training.replica import Replica
from scull.training.request import Request


def conclude(request: Request, replicas: Sequence[Replica], reporter: Reporter) -> None:
    """The replicas must hold the model that is on the servers."""
    if request.held_out and not request.examination:
        for replica in replicas:
            reporter.send(evaluate(replica, request.held_out))
    if task := request.prediction:
        replica = replicas[task.inference.program]
        predict_from(task.trained_as(replica.role.held), replica.variables, reporter)
    if request.compare:
        compare.record_end(request, replicas)


def evaluate(replica: Replica, data: DataOptions, pacer: Pacer | None = None) -> Evaluated:
    role, fetch = replica.role, fetches_of(replica.role)
    program = Runner(admit_every_key(read_program(role.folder / "eval.pb"), role.sparse), fetch)

    def run(batch: Batch) -> list[Fetched]:
        with program.step(replica.variables) as step:
            step.feed(batch)
            program.run(step)
            return [Fetched.of(step.tensor(name)) for name in fetch]

    return score(role, data, run, replica.earlier_steps + replica.steps, pacer)
