"""A user's own loop as one role of a job.

Paddle's runtime lives in a child process. Its crashes and its endless waits for a dead peer
therefore reach the loop as exceptions, and one Python process can run many jobs in turn.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scull.api.feeding import batch_of
from scull.api.findings import explaining
from scull.api.paths import Files, PathName, paths_of
from scull.api.programs import names_of
from scull.cluster import is_launched
from scull.cluster.roster import Roster
from scull.errors import ScullError, UsageError
from scull.job import Job, read_job_fields
from scull.lifecycle.keeping import Team

_JOIN = Path(__file__).parents[1] / "join.py"
_SECONDS_TO_LEAVE = 10


@dataclass(frozen=True)
class Training:
    """What all trainers together did in one call of `train`."""

    samples: int
    steps: int
    losses: list[float]
    """The mean loss of each epoch."""


@dataclass(frozen=True)
class Score:
    samples: int
    loss: float
    """The mean for a sample."""
    auc: dict[str, float | None]
    """By prediction. None where the data has only one class."""


class Role:
    """Use it in a `with` block, which stops it.

    Every trainer must call `train`, `evaluate`, `save` and `stop` in the same order. Between those,
    each may take any number of steps.
    """

    def __init__(self, folder: Path, load: PathName | None, wait: float) -> None:
        with explaining():
            self._job = job = _read_playable(folder)
            me = (
                Roster.read(os.environ, job.servers, Team.of(job).replicas).me
                if is_launched()
                else None
            )
            self.is_trainer: bool = me is None or me.kind == "TRAINER"
            """False for a server and for a heter worker, which only `serve`."""
            self.rank: int = me.rank if me else 0
            """Among the trainers, the servers or the heter workers."""
            self.trainers: int = job.trainers
            self._feeds = job.roles[0].feeds
            self._start(folder, load, wait)
            ready = self._exchange(None) if self.is_trainer else {}
            self._needed: list[str] = ready.get("feeds", [])
            self.first_step: int = ready.get("steps", 0)
            """For a trainer, the steps that the loaded checkpoint has behind it."""

    def serve(self) -> None:
        """Serves until the trainers have stopped."""
        with explaining():
            if self.is_trainer:
                raise _misuse("a trainer cannot serve", "call serve() unless role.is_trainer")
            self._await_end()

    def step(self, feed: Mapping[Any, Any], fetch: Sequence[Any] = ()) -> list[NDArray[Any]]:
        """Trains on one batch, and gives the fetched variables, as `Executor.run` does.

        A feed with sequences takes a list that has one for each sample, or a LoDTensor.
        """
        with explaining():
            if self._job.stages:
                raise _misuse("Paddle's pipeline reads its batches from files", "call train()")
            batch = batch_of(feed, self._feeds, self._needed)
            return list(self._order("step", batch=batch, fetch=names_of(fetch, "fetch")))

    def train(
        self,
        files: Files,
        *,
        batch_size: int = 32,
        epochs: int = 1,
        steps: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        pipe_command: str | None = None,
        deal: bool = True,
    ) -> Training:
        """Trains on MultiSlot files, folders or globs, as `scull run` does.

        All trainers name the same files, which are dealt to them in turn. With `deal=False`, each
        reads all that it names.
        """
        options = {"batch_size": batch_size, "epochs": epochs, "steps": steps, "shuffle": shuffle}
        options.update(seed=seed)
        return Training(**self._on_files("train", files, pipe_command, options, deal=deal))

    def evaluate(
        self, files: Files, *, batch_size: int = 32, pipe_command: str | None = None
    ) -> Score:
        """The first trainer scores the servers' model on its files, and all get the result."""
        return Score(**self._on_files("evaluate", files, pipe_command, {"batch_size": batch_size}))

    def save(self, folder: PathName) -> None:
        """The first trainer writes a checkpoint, with every trainer's state."""
        with explaining():
            self._order("save", folder=Path(folder).absolute())

    def stop(self) -> None:
        """Returns when every role has finished. A second call does nothing."""
        if self._orders.closed:
            return
        with explaining():
            if self.is_trainer:
                self._order("stop")
            self._await_end()

    def __enter__(self) -> Role:
        return self

    def __exit__(self, _kind: object, failure: object, _traceback: object) -> None:
        try:
            if failure is None or (isinstance(failure, SystemExit) and not failure.code):
                self.stop()
        finally:
            self._abandon()

    def _start(self, folder: Path, load: PathName | None, wait: float) -> None:
        self._orders, theirs = Pipe()
        failures, writer = os.pipe()
        self._failures = os.fdopen(failures, "rb")
        descriptors = (theirs.fileno(), writer)
        command = [sys.executable, _JOIN, folder, "--rewind", f"--wait={wait}"]
        command += [*([] if load is None else [f"--load={load}"]), "--orders", *descriptors]
        try:
            self._child = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, pass_fds=descriptors
            )
        finally:
            theirs.close()
            os.close(writer)

    def _on_files(
        self, call: str, files: Files, pipe: str | None, options: Mapping[str, Any], **more: Any
    ) -> Any:
        with explaining():
            options = {**options, "pipe_command": pipe}
            return self._order(call, patterns=paths_of(files), options=options, **more)

    def _order(self, call: str, **arguments: Any) -> Any:
        if not self.is_trainer:
            raise _misuse(f"only a trainer can {call}", "call serve() unless role.is_trainer")
        if self._orders.closed:
            raise _misuse("this role has stopped", "start another with job.role(load=...)")
        return self._exchange({"call": call, **arguments})

    def _exchange(self, order: dict[str, Any] | None) -> Any:
        try:
            if order:
                self._orders.send(order)
            reply = self._orders.recv()
        except (EOFError, OSError):
            self._await_end()
            raise _ended(0) from None
        except BaseException:
            # The reply would be taken for that of the next order.
            self._abandon()
            raise
        if "error" in reply:
            raise ScullError.of(reply["error"])
        return reply["result"]

    def _await_end(self) -> None:
        if self._orders.closed:
            return
        try:
            failure = self._failures.read()
            code = self._child.wait()
        finally:
            self._abandon()
        if failure:
            raise ScullError.of(json.loads(failure))
        if code:
            raise _ended(code)

    def _abandon(self) -> None:
        """The child tells the other roles, which then fail."""
        self._orders.close()
        try:
            self._child.wait(1)
        except subprocess.TimeoutExpired:
            self._child.terminate()
            try:
                self._child.wait(_SECONDS_TO_LEAVE)
            except subprocess.TimeoutExpired:
                self._child.kill()
                self._child.wait()
        self._failures.close()


def _read_playable(folder: Path) -> Job:
    whole = "call job.run(), or start scull/join.py under Paddle's launcher"
    if read_job_fields(folder).get("runtime") == "classic":
        raise _misuse("a Python loop cannot be a role of a classic job", whole)
    job = Job.read(folder)
    if len(job.roles) > 1:
        raise _misuse("a Python loop cannot be a role of a job with several programs", whole)
    if job.trainers > 1 and not is_launched():
        raise _misuse(
            f"the job has {job.trainers} trainers, and this process is alone",
            "start it with python -m paddle.distributed.launch, or transpile with trainers=1",
        )
    return job


def _misuse(message: str, remedy: str) -> UsageError:
    return UsageError("role-call", message, remedy)


def _ended(code: int) -> ScullError:
    return ScullError(
        "role-died",
        f"the process that runs Paddle for this role ended with code {code}",
        "see its output above; the kernel ends a process with -9 when memory runs out",
    )
