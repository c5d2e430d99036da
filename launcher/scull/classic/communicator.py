"""Paddle's communicator, which sends gradients and receives weights behind a trainer's back."""

from __future__ import annotations

import math

import numpy as np

from scull.classic.engine import Engine
from scull.manifest.classic import ClassicJob
from scull.process.waiting import wait_until

# A half-async job states none of these.
_DEFAULTS = {
    "communicator_independent_recv_thread": "1",
    "communicator_min_send_grad_num_before_recv": "1",
    "communicator_is_sgd_optimizer": "1",
}


class Communicator:
    def __init__(self, job: ClassicJob, engine: Engine, rank: int) -> None:
        self._engine = engine
        self._names = job.bindings.fences[rank]
        self._post = engine.prepare(engine.read(f"trainer-{rank}/fence.pb"))
        self._look = engine.prepare(engine.read(f"trainer-{rank}/echo.pb"), [self._names.seen])
        self._sent = 0
        flags = {**_DEFAULTS, **job.communicator}
        queued = int(flags["communicator_send_queue_size"])
        self._rounds = math.ceil(queued / int(flags["communicator_max_merge_var_num"])) + 2
        self._routes = engine.read(f"trainer-{rank}/communicator.pb")
        self._paddle = engine.communicator(self._routes, flags)
        self._paddle.start()

    def flush(self) -> None:
        """Paddle has no flush, and drops what is queued when it stops.

        It works in rounds that each take from every queue. A fence that is sent after the last one
        has come back needs a new round, so enough of them in turn leave every queue empty.
        """
        for _ in range(self._rounds):
            self._sent += 1
            self._engine[self._names.sent] = np.array([self._sent], np.float32)
            self._post()
            wait_until(lambda: bool(self._look()[0][0] == self._sent))

    def stop(self) -> None:
        self._paddle.stop()
