"""Paddle's executor and variables. Paddle is imported here, and nowhere before.

Roles may use only `paddle.base`, unless `loading.py` is asked for the whole of Paddle.
"""

from __future__ import annotations

import ctypes
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Batch
from scull.manifest.job import unreadable_program
from scull.runtime.listening import confine_clients

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import paddle
    from paddle.base import core, disable_dygraph, libpaddle
    from paddle.version import full_version

    from scull.runtime import dialect, pooling

__all__ = [
    "DENSE_TENSOR",
    "LIBRARY",
    "PADDLE_VERSION",
    "SPARSE_ROWS",
    "Runner",
    "Variables",
    "blocks_of",
    "core",
    "executor",
    "ops_of",
    "paddle",
    "read_program",
    "require_runnable",
]

# By number, since Paddle 3 renamed the first.
DENSE_TENSOR, SPARSE_ROWS = core.VarDesc.VarType(7), core.VarDesc.VarType(8)
PADDLE_VERSION: str = full_version

disable_dygraph()


def _allow_large_messages(library: ctypes.CDLL) -> None:
    """Paddle's RPC library refuses messages above 64 MiB, and a dense table travels as one.

    tables.pbtxt asks for these same limits, but the wheels do not pass its flags on to the library.
    """
    for symbol, limit in (
        ("_ZN4brpc5fLU6419FLAGS_max_body_sizeE", 2**31 - 1),
        ("_ZN4brpc5fLI6432FLAGS_socket_max_unwritten_bytesE", 2**34),
    ):
        with suppress(ValueError):
            ctypes.c_int64.in_dll(library, symbol).value = limit


LIBRARY = ctypes.CDLL(libpaddle.__file__)
_allow_large_messages(LIBRARY)
confine_clients(LIBRARY)


def executor(device: Any = None) -> Any:
    place = core.Place()
    place.set_place(core.CPUPlace() if device is None else device)
    return core.Executor(place)


def read_program(path: Path) -> Any:
    """As this Paddle spells it."""
    try:
        content = path.read_bytes()
        program = core.ProgramDesc(content)
    except (OSError, ValueError, RuntimeError):
        raise unreadable_program(path) from None
    dialect.respell(program, content)
    return program


def require_runnable(paths: Iterable[Path]) -> None:
    """Refuses, before launch, what this Paddle lacks or would ignore."""
    for path in paths:
        dialect.require_honoured(read_program(path))


def blocks_of(program: Any) -> list[Any]:
    """A block does not keep its program alive."""
    return [program.block(index) for index in range(program.num_blocks())]


def ops_of(*blocks: Any) -> list[Any]:
    return [block.op(index) for block in blocks for index in range(block.op_size())]


class Variables:
    """A Paddle scope, read and written as arrays."""

    def __init__(self, scope: Any = None) -> None:
        self.scope = core.Scope() if scope is None else scope
        self.lacks_rows = False
        """Whether the batch that was fed has too many empty sequences for Paddle's own ops."""

    def is_set(self, name: str) -> bool:
        variable = self.scope.find_var(name)
        return variable is not None and bool(variable.get_tensor()._is_initialized())

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.array(self.scope.find_var(name).get_tensor())

    def __setitem__(self, name: str, value: NDArray[Any]) -> None:
        self.tensor(name).set(value, core.CPUPlace())

    def share(self, name: str, value: NDArray[Any]) -> None:
        """Without a copy. It should be kept: an op that frees it would wait for the GIL."""
        self.tensor(name).set(value, core.CPUPlace(), True)

    def view(self, name: str) -> NDArray[np.float32]:
        """A float32 tensor's own memory, flat. It is valid until an op next writes the tensor."""
        tensor = self.tensor(name)
        memory = (ctypes.c_float * tensor._numel()).from_address(tensor._ptr())
        return np.frombuffer(memory, np.float32)

    def fill(self, name: str, value: float) -> None:
        """Sets every element, and keeps the variable's shape and type."""
        self[name] = np.full_like(self[name], value)

    def feed(self, batch: Batch) -> None:
        for name, column in batch.columns.items():
            pooling.feed(self.tensor(name), column, core.CPUPlace())
        self.lacks_rows = pooling.lacks_rows(batch)

    def tensor(self, name: str) -> Any:
        return (self.scope.find_var(name) or self.scope.var(name)).get_tensor()


class Runner:
    """A program that is prepared once and run many times."""

    def __init__(self, program: Any, kept: Iterable[str] = (), block: int = 0) -> None:
        """Paddle frees every temporary that is not `kept` after its last use."""
        self._program = program
        self._executor = executor()
        self._block, self._kept = block, list(kept)
        self._prepared = self._executor.prepare(program, block, self._kept, False)
        self._spare: tuple[Any, Any] | None = None

    @contextmanager
    def step(self, stored: Variables) -> Iterator[Variables]:
        """The temporaries of one step, through which the stored variables are seen too."""
        temporaries = stored.scope.new_scope()
        self._executor.create_variables(self._program, temporaries, 0)
        try:
            yield Variables(temporaries)
        finally:
            stored.scope.drop_kids()

    def run(self, step: Variables) -> None:
        prepared = self._with_spare_rows(step) if step.lacks_rows else self._prepared
        self._executor.run_prepared_ctx(prepared, step.scope, False, False, True)

    def _with_spare_rows(self, step: Variables) -> Any:
        for name in pooling.NAMES:
            step.tensor(name)
        if not self._spare:
            program = pooling.with_spare_rows(self._program)
            self._spare = program, self._executor.prepare(program, self._block, self._kept, False)
        return self._spare[1]

    def run_on(
        self, stored: Variables, batch: Batch | None = None, fetch: Sequence[str] = ()
    ) -> list[NDArray[Any]]:
        """One whole step. What is fetched must be stored or kept."""
        with self.step(stored) as step:
            if batch is not None:
                step.feed(batch)
            self.run(step)
            return [step[name] for name in fetch]
