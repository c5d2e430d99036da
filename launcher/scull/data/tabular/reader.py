"""Starts the process that reads tables, and calls the functions of `services.py` in it."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
import weakref
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

from scull.data.tabular import wire
from scull.errors import RoleDiedError, ScullError

_LAUNCHER = Path(__file__).parents[3]
# Not -m, which would put the user's working folder ahead of the package.
_START = (
    "import sys; sys.path[0] = sys.argv[1]; from scull.data.tabular import services as s; s.serve()"
)
_SET_PIPE_SIZE, _PIPE_BYTES = 1031, 1 << 20
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Reader:
    """One call at a time. The process is kept for the next, unless a call is left unfinished."""

    def __init__(self, python: str) -> None:
        self._python = python
        self._start()

    def _start(self) -> None:
        foreign = () if self._python == sys.executable else ("PYTHONPATH", "PYTHONHOME")
        environment = {key: value for key, value in os.environ.items() if key not in foreign}
        self._process = subprocess.Popen(
            [self._python, "-X", "utf8", "-c", _START, str(_LAUNCHER)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**environment, **_ONE_THREAD},
        )
        self._end = weakref.finalize(self, _end, self._process)
        assert self._process.stdout
        with suppress(OSError):
            fcntl.fcntl(self._process.stdout, _SET_PIPE_SIZE, _PIPE_BYTES)

    def call(self, service: str, *arguments: Any) -> Generator[Any, None, None]:
        """What the service yields. No argument may hold a Path, whose pickles differ by version."""
        if not self._end.alive:
            self._start()
        process, kind = self._process, "item"
        assert process.stdin and process.stdout
        try:
            wire.send(process.stdin, (service, arguments))
            while kind == "item":
                kind, content = wire.receive(process.stdout)
                if kind == "item":
                    yield content
            if kind == "error":
                raise ScullError.of(content)
        except (EOFError, BrokenPipeError):
            raise RoleDiedError(
                "reader-died",
                f"the process that reads the tables has ended with status {process.wait()}",
                "look at the lines above or in the log; status -9 is often a lack of memory",
                role="reader",
                is_mishap=process.wait() < 0,
            ) from None
        finally:
            if kind == "item":
                self.close()

    def close(self) -> None:
        self._end()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError), process:
        pass
