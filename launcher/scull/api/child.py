"""The process in which Paddle's runtime plays a loop's role. `training.directed` is the other end.

Its crashes and its endless waits for a dead peer thus reach the loop as exceptions, and one Python
process can run many jobs in turn.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from scull.errors import ScullError

_JOIN = Path(__file__).parents[1] / "join.py"
_SECONDS_TO_LEAVE = 10


class Child:
    def __init__(self, folder: Path, start: list[str], wait: float, stall_timeout: float) -> None:
        """`start` has the flags that say where the job starts."""
        self._orders, theirs = Pipe()
        failures, writer = os.pipe()
        self._failures = os.fdopen(failures, "rb")
        descriptors = (theirs.fileno(), writer)
        command = [sys.executable, _JOIN, folder, "--rewind", f"--wait={wait}"]
        command.append(f"--stall-timeout={stall_timeout}")
        command += [*start, "--orders", *descriptors]
        try:
            self._process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, pass_fds=descriptors
            )
        finally:
            theirs.close()
            os.close(writer)

    @property
    def has_ended(self) -> bool:
        return self._orders.closed

    def exchange(self, order: dict[str, Any] | None) -> Any:
        """Gives the order's result. None stands for the start, which is answered unasked."""
        try:
            if order:
                self._orders.send(order)
            reply = self._orders.recv()
            while "said" in reply:
                print(reply["said"], file=sys.stderr, flush=True)
                reply = self._orders.recv()
        except (EOFError, OSError):
            self.await_end()
            raise _ended(0) from None
        except BaseException:
            # The reply would be taken for that of the next order.
            self.abandon()
            raise
        if "error" in reply:
            raise ScullError.of(reply["error"])
        return reply["result"]

    def await_end(self) -> None:
        if self._orders.closed:
            return
        try:
            failure = self._failures.read()
            code = self._process.wait()
        finally:
            self.abandon()
        if failure:
            raise ScullError.of(json.loads(failure))
        if code:
            raise _ended(code)

    def abandon(self) -> None:
        """The child tells the other roles, which then fail."""
        self._orders.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            self._process.terminate()
            try:
                self._process.wait(_SECONDS_TO_LEAVE)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        self._failures.close()


def _ended(code: int) -> ScullError:
    return ScullError(
        "role-died",
        f"the process that runs Paddle for this role ended with code {code}",
        "see its output above; the kernel ends a process with -9 when memory runs out",
    )
