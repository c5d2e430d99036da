"""A user's own loop as one role of a job."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scull.api.child import Child
from scull.api.feeding import batch_of
from scull.api.findings import explaining
from scull.api.paths import Files, PathName, path_of, paths_of, require_some, spelt
from scull.api.programs import names_of
from scull.cluster import is_launched
from scull.cluster.roster import Member, Roster
from scull.data.tabular import library
from scull.errors import UsageError
from scull.manifest.checkpoint import Team
from scull.manifest.job import Job


@dataclass(frozen=True)
class Training:
    """What all trainers together did in one call of `train`."""

    samples: int
    steps: int
    losses: list[float]
    """The mean loss of each epoch or, with several programs, of each one's pass in turn."""


@dataclass(frozen=True)
class Score:
    samples: int
    loss: float
    """The mean for a sample."""
    auc: dict[str, float | None]
    """By prediction. None where the data has only one class."""
    metrics: dict[str, float | None]
    """By name. None where the data gives one no value."""


class Role:
    """Use it in a `with` block, which stops it.

    Every trainer must call `train`, `evaluate`, `switch`, `save` and `stop` in the same order.
    Between those, each may take any number of steps.
    """

    def __init__(
        self,
        folder: Path,
        load: PathName | None,
        warm_start: Sequence[str],
        wait: float,
        stall_timeout: float,
    ) -> None:
        with explaining():
            self._job = job = Job.read(folder)
            me = _own_seat(job)
            self.is_trainer: bool = me is None or me.kind == "TRAINER"
            """False for a server and for a heter worker, which only `serve`."""
            self.rank: int = me.rank if me else 0
            """Among the trainers, the servers or the heter workers."""
            self.trainers: int = job.trainers
            self._role = job.roles[0]
            start = [] if load is None else [f"--load={os.path.expanduser(load)}"]
            start += [f"--warm-start={each}" for each in warm_start]
            self._child = Child(folder, start, wait, stall_timeout)
            ready = self._child.exchange(None) if self.is_trainer else {}
            self._needed: list[str] = ready.get("feeds", [])
            self.first_step: int = ready.get("steps", 0)
            """For a trainer, the steps that the loaded checkpoint has behind it."""

    def serve(self) -> None:
        """Serves until the trainers have stopped."""
        with explaining():
            if self.is_trainer:
                raise _misuse("a trainer cannot serve", "call serve() unless role.is_trainer")
            self._child.await_end()

    def step(self, feed: Mapping[Any, Any], fetch: Sequence[Any] | None = ()) -> list[NDArray[Any]]:
        """Trains on one batch, and gives the fetched variables, as `Executor.run` does.

        A feed with sequences takes a list that has one for each sample, or a LoDTensor.
        """
        with explaining():
            if self._job.stages:
                raise _misuse("Paddle's pipeline reads its batches from files", "call train()")
            role = self._role
            batch = batch_of(feed, role.feeds, self._needed, broadcasts=not role.is_batched)
            names = [] if fetch is None else names_of(fetch, "fetch")
            return list(self._order("step", batch=batch, fetch=names))

    def train(
        self,
        files: Files,
        *,
        batch_size: int = 32,
        epochs: int = 1,
        steps: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        pipe_command: str | None = None,
        deal: bool = True,
    ) -> Training:
        """Trains on files, folders or globs, as `scull run` does.

        All trainers name the same files, which are dealt to them in turn. With `deal=False`, each
        reads all that it names.
        """
        with explaining():
            patterns = require_some(paths_of(files), "files") if deal else paths_of(files)
            options = _reading(
                pipe_command, batch_size=batch_size, epochs=epochs, steps=steps, seed=seed
            )
            self._prepare(patterns, pipe_command)
            options.update(shuffle=bool(shuffle), drop_last=bool(drop_last))
            return Training(**self._order("train", patterns=patterns, options=options, deal=deal))

    def evaluate(
        self, files: Files, *, batch_size: int = 32, pipe_command: str | None = None
    ) -> Score:
        """The first trainer scores the servers' model on its files, and all get the result."""
        with explaining():
            options = _reading(pipe_command, batch_size=batch_size)
            patterns = paths_of(files)
            self._prepare(patterns, pipe_command)
            return Score(**self._order("evaluate", patterns=patterns, options=options))

    def _prepare(self, patterns: Sequence[str], pipe_command: str | None) -> None:
        if self._job.roles[0].csv:
            library.arrow_python()
        elif not pipe_command:
            library.prepare_for(patterns)

    def switch(self, program: str) -> None:
        """In a job of several programs, chooses the one that `step` and `evaluate` run."""
        with explaining():
            names = [role.program for role in self._job.roles]
            if program not in names:
                raise _misuse(
                    f'the job has no program "{program}"', f"choose from {', '.join(names)}"
                )
            index = names.index(program)
            self._needed = self._order("switch", program=index)["feeds"]
            self._role = self._job.roles[index]

    def save(self, folder: PathName) -> None:
        """The first trainer writes a checkpoint, with every trainer's state."""
        with explaining():
            self._order("save", folder=spelt(path_of(folder)))

    def stop(self) -> None:
        """Returns when every role has finished. A second call does nothing."""
        if self._child.has_ended:
            return
        with explaining():
            if self.is_trainer:
                self._order("stop")
            self._child.await_end()

    def __enter__(self) -> Role:
        return self

    def __exit__(self, _kind: object, failure: object, _traceback: object) -> None:
        try:
            if failure is None or (isinstance(failure, SystemExit) and not failure.code):
                self.stop()
        finally:
            self._child.abandon()

    def _order(self, call: str, **arguments: Any) -> Any:
        if not self.is_trainer:
            raise _misuse(f"only a trainer can {call}", "call serve() unless role.is_trainer")
        if self._child.has_ended:
            raise _misuse("this role has stopped", "start another with job.role(load=...)")
        return self._child.exchange({"call": call, **arguments})


def _own_seat(job: Job) -> Member | None:
    """None for the only trainer of a job that is all on this machine."""
    if is_launched():
        return Roster.read(os.environ, job.servers, Team.of(job).replicas).me
    if job.trainers > 1:
        raise _misuse(
            f"the job has {job.trainers} trainers, and this process is alone",
            "start it with python -m paddle.distributed.launch, or transpile with trainers=1",
        )
    return None


def _reading(pipe_command: str | None, **numbers: Any) -> dict[str, Any]:
    """Checked here, since a wrong type would end the trainer in the middle of its pass."""
    for name, value in numbers.items():
        if not isinstance(value, Integral) and (name, value) != ("steps", None):
            raise UsageError("data-option", f"{name} is {value!r}", "give a whole number")
    whole = {name: value if value is None else int(value) for name, value in numbers.items()}
    return {"pipe_command": pipe_command, **whole}


def _misuse(message: str, remedy: str) -> UsageError:
    return UsageError("role-call", message, remedy)
