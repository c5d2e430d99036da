"""A trainer or a stage that does as a user's Python loop tells it. `api.role` is the other end."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

from scull.data.admission import Admission, Admitted
from scull.data.batches import Batch
from scull.data.columns import Encoding
from scull.data.position import Position
from scull.data.stream import DataOptions
from scull.errors import ScullError, UsageError
from scull.lifecycle.checkpointing import Saving, reading_of
from scull.lifecycle.epochs import NoSamplesError
from scull.lifecycle.events import Evaluated, LegReport
from scull.lifecycle.pacing import Period
from scull.manifest.checkpoint import Team
from scull.manifest.columns import encoding_text
from scull.process.roles import show_life
from scull.runtime.engine import Variables, blocks_of, ops_of
from scull.runtime.peers import Peers
from scull.training.feeding import Feeder
from scull.training.request import Request
from scull.weights import checkpoint, replacing

Order = dict[str, Any]
_SECONDS_BETWEEN_SIGNS = 1


class Directable(Protocol):
    """Every method is to be called by all trainers and stages together."""

    peers: Peers

    def begin(self) -> None: ...

    def train(self, data: DataOptions, deals: bool = True) -> list[LegReport]:
        """Gives this process's reports of its passes."""

    def save(self, epoch: int | None, request: Request | None = None) -> None: ...

    def score(self, data: DataOptions) -> Evaluated:
        """Called on the first trainer alone, after `settle`."""

    def settle(self) -> None:
        """Brings all that has been learnt to where `score` finds it."""


class Orders(Feeder):
    """The line to the user's loop. As a feeder, it has batches until the loop asks for more."""

    def __init__(self, descriptor: int, *mains: Any) -> None:
        self._connection = Connection(descriptor)
        self._pending: Order | None = None
        self._mains = mains
        self._steps = 0
        self.switch(0)

    def switch(self, program: int) -> dict[str, Any]:
        """Makes it the one that steps and is scored, and gives what the loop must know of it."""
        self.program, main = program, self._mains[program]
        ops = ops_of(*blocks_of(main))
        # Any of them may be fetched, and which is not known before the step.
        self.kept = [variable.name() for variable in main.block(0).all_vars()]
        self._fetchable = set(self.kept)
        return {"feeds": sorted({name for op in ops for name in op.input_arg_names()})}

    def peek(self) -> Order:
        if self._pending is None:
            try:
                self._await_order()
                self._pending = self._connection.recv()
            except (EOFError, OSError):
                raise ScullError(
                    "role-abandoned",
                    "its Python loop ended without calling stop()",
                    "see that process's own error",
                ) from None
        return self._pending

    def _await_order(self) -> None:
        """The time that the user's loop takes is no stall."""
        has_come = False
        while not has_come:
            has_come = self._connection.poll(_SECONDS_BETWEEN_SIGNS)
            show_life()

    def reply(self, **message: Any) -> None:
        self._pending = None
        self._connection.send(message)

    def say(self, text: str) -> None:
        """A line for the user, ahead of the reply."""
        self._connection.send({"said": text})

    def offer(self) -> int:
        while (order := self.peek())["call"] == "step":
            unknown = [name for name in order["fetch"] if name not in self._fetchable]
            if not unknown:
                return int(order["batch"].size)
            self.reply(error=vars(_unfetchable(unknown[0], "is not in the trainer's program")))
        return 0

    def take(self) -> Batch | None:
        if not self.offer():
            return None
        self._steps += 1
        batch: Batch = self.peek()["batch"]
        return batch

    def place(self) -> str:
        return f"call {self._steps:,} of step()"

    def after_step(self, step: Variables) -> None:
        values = []
        for name in self.peek()["fetch"]:
            try:
                if step.is_set(name):
                    values.append(step[name])
                    continue
            except (ValueError, RuntimeError):
                pass
            self.reply(error=vars(_unfetchable(name, "held no dense tensor after the step")))
            return
        self.reply(result=values)


def obey(
    request: Request,
    trainer: Directable,
    orders: Orders | None,
    take_steps: Callable[[Feeder], None] | None = None,
) -> None:
    """Returns at the order to stop. A later stage has no `orders`, and follows the trainers."""
    trainer.begin()
    if orders:
        orders.reply(result={**orders.switch(0), "steps": request.start.steps(0)})
    session = _Session(request, trainer, orders)
    while not session.has_stopped:
        if orders and take_steps:
            take_steps(orders)
        reply = session.carry_out(orders.peek() if orders else None)
        if orders:
            if orders.peek()["call"] == "switch" and "result" in reply:
                reply = {"result": orders.switch(orders.peek()["program"])}
            orders.reply(**reply)


class _Session:
    def __init__(self, request: Request, trainer: Directable, orders: Orders | None) -> None:
        self._request = request
        self._orders = orders
        self._trainer = trainer
        self._leads = trainer.peers.rank == 0
        self._team = Team.of(request.job)
        self._epochs = 0
        self._data = DataOptions()
        self._encoding = request.start.encoding()
        self.has_stopped = False

    def carry_out(self, order: Order | None) -> dict[str, Any]:
        """An order that any trainer cannot carry out is refused by all, and the job goes on."""
        proposals = self._share(lambda: order and self._checked(order))
        if refusal := _refusal(proposals[: self._request.job.trainers]):
            return refusal
        agreed = proposals[0]["result"]
        if agreed["call"] == "train":
            return self._train(agreed["options"], agreed["deal"])
        if agreed["call"] == "evaluate":
            self._trainer.settle()
            data = replace(self._data, **agreed["options"])
            return self._share(lambda: self._leads and self._score(data))[0]
        if agreed["call"] == "save":
            self._save(Path(order["folder"]) if order else self._request.scratch)
        self.has_stopped = agreed["call"] == "stop"
        return {"result": None}

    def _checked(self, order: Order) -> dict[str, Any]:
        """What the trainers must agree on."""
        call = order["call"]
        terms: dict[str, Any] = {
            key: order[key] for key in ("call", "options", "deal", "program") if key in order
        }
        self._data = DataOptions()
        if call == "save" and self._leads:
            checkpoint.require_writable(Path(order["folder"]))
            replacing.require_own(Path(order["folder"]), self._request.start)
        if call == "train" or (call == "evaluate" and self._leads):
            admitted = self._admit(order)
            tabular = admitted.tabular(self._encoding)
            self._data = DataOptions(admitted.files, tabular=tabular, **order["options"])
            if order.get("deal"):
                terms["files"] = reading_of(self._data, self._team).data[:16]
            if call == "train":
                terms["encoding"] = _learnt(tabular.encoding if tabular else self._encoding)
        return terms

    def _admit(self, order: Order) -> Admitted:
        assert self._orders
        job, trains = self._request.job, order["call"] == "train"
        readers = job.roles if trains else [job.roles[self._orders.program]]
        pipe_command = order["options"]["pipe_command"]
        feeds, are_ordered = [role.feeds for role in readers], all(r.feeds_ordered for r in readers)
        admission = Admission(feeds, pipe_command, self._orders.say, readers[0].csv, are_ordered)
        if not trains:
            return admission.for_scoring("evaluation", order["patterns"])
        share = (
            slice(self._trainer.peers.rank, None, job.trainers) if order["deal"] else slice(None)
        )
        return admission.for_training(order["patterns"], share)

    def _train(self, options: dict[str, Any], deals: bool) -> dict[str, Any]:
        """Epochs are numbered on from call to call, so that each is shuffled anew."""
        first = self._epochs
        data = replace(self._data, position=Position(first, first), **options)
        if data.tabular:
            self._encoding = data.tabular.encoding
        self._epochs += data.epochs
        try:
            legs = self._trainer.train(data, deals)
        except NoSamplesError as error:
            return {"error": vars(error)}
        # Steps that all took together are counted by the first trainer alone.
        own = [
            [leg.samples, leg.steps, leg.loss_total, leg.shared_steps * self._leads] for leg in legs
        ]
        reports = [each["result"] for each in self._share(lambda: own) if each["result"]]
        epochs = [[sum(column) for column in zip(*epoch)] for epoch in zip(*reports)]
        samples, steps = (sum(epoch[column] for epoch in epochs) for column in (0, 1))
        losses = [total / (shared or count) for _, count, total, shared in epochs if count]
        return {"result": {"samples": samples, "steps": steps, "losses": losses}}

    def _score(self, data: DataOptions) -> dict[str, Any]:
        score = self._trainer.score(data)
        return {
            "samples": score.samples,
            "loss": score.loss,
            "auc": score.auc,
            "metrics": score.metrics,
        }

    def _save(self, folder: Any) -> None:
        # Only the loop knows where it is in its data.
        reading = reading_of(DataOptions(), self._team)._replace(data="a Python loop")
        saving = Saving(folder, "full", None, Period(), self._team, reading, 0)
        saving = replace(saving, applied=self._request.start.applied).with_encoding(self._encoding)
        self._trainer.save(None, replace(self._request, saving=saving))

    def _share(self, compute: Callable[[], Any]) -> list[dict[str, Any]]:
        """Every process's result or error."""
        try:
            own = {"result": compute()}
        except ScullError as error:
            own = {"error": vars(error)}
        text = json.dumps(own, separators=(",", ":"), default=lambda number: number.item())
        return [json.loads(each) for each in self._trainer.peers.share(text.encode())]


def _learnt(encoding: Encoding) -> str | None:
    """Trainers that read files of their own would each learn another."""
    if not any(code.recipe.is_learnt for code in encoding.codes.values()):
        return None
    return hashlib.sha256(encoding_text(encoding).encode()).hexdigest()[:16]


def _refusal(proposals: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    for rank, proposal in enumerate(proposals):
        if error := proposal.get("error"):
            whose = f"trainer {rank}: " if len(proposals) > 1 else ""
            return {"error": {**error, "message": whose + error["message"]}}
    first = proposals[0]["result"]
    for rank, other in enumerate(each["result"] for each in proposals):
        if other != first and other == {**first, "encoding": other.get("encoding")}:
            error = UsageError(
                "role-disagreement",
                f"trainers 0 and {rank} would learn other encodings from their own files",
                "first call train with the same files on every trainer; steps=0 only learns",
            )
            return {"error": vars(error)}
        if other != first:
            how = "files" if other.get("files") != first.get("files") else "arguments"
            other_call = f"it with other {how}" if other["call"] == first["call"] else other["call"]
            error = UsageError(
                "role-disagreement",
                f"trainer 0 called {first['call']}, but trainer {rank} called {other_call}",
                "make the same calls on every trainer; with deal=False, their files may differ",
            )
            return {"error": vars(error)}
    return None


def _unfetchable(name: str, problem: str) -> UsageError:
    return UsageError(
        "bad-fetch",
        f'"{name}" {problem}',
        "fetch what the model computes, and transpile with keep=[...] if it was pruned or fused",
    )
