"""Paddle 1.8.5's executor and variables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.classic.native import DecodeError, core, framework_pb2
from scull.classic.order import Order
from scull.data.batches import Batch
from scull.manifest.job import unreadable_program
from scull.runtime import pooling
from scull.weights import growth, tensors


class Engine:
    """Runs a job's programs in one scope."""

    def __init__(self, order: Order) -> None:
        self._order = order
        self.scope = core.Scope()
        place = core.Place()
        place.set_place(core.CPUPlace())
        self._executor = core.Executor(place)

    def is_set(self, name: str) -> bool:
        """False too for a table that only the servers hold."""
        variable = self.scope.find_var(name)
        try:
            return variable is not None and bool(variable.get_tensor()._is_initialized())
        except core.EnforceNotMet:
            return False

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.array(self.scope.find_var(name).get_tensor())

    def __setitem__(self, name: str, value: NDArray[Any]) -> None:
        self.scope.var(name).get_tensor().set(value, core.CPUPlace())

    def read(self, name: str) -> Any:
        """A program with its binding sites filled."""
        return _described(self._bound(name, self._order.saving))

    def load(self, name: str) -> None:
        """Runs a load program, for the variables that --load has a value for."""
        program = self._bound(name, self._order.loading)
        ops = program.blocks[0].ops
        padded = {}
        for index in reversed(range(len(ops))):
            attributes = {each.name: each for each in ops[index].attrs}
            path = Path(attributes["file_path"].s)
            if not path.exists():
                del ops[index]
            elif growth.mask_file(path).exists():
                variable = ops[index].outputs[0].arguments[0]
                first = self[variable]
                skipped = max(0, attributes["seek"].l) if "seek" in attributes else 0
                mask = tensors.read(growth.mask_file(path))[skipped // first[0].size :]
                padded[variable] = mask[: len(first)], first
        self.run(_described(program))
        for variable, (mask, first) in padded.items():
            first[mask] = self[variable][mask]
            self[variable] = first

    def run(self, program: Any) -> None:
        self._executor.run(program, self.scope, 0, True, True, [])

    def prepare(self, program: Any, fetch: Sequence[str] = ()) -> Step:
        return Step(self._executor, self.scope, program, fetch)

    def communicator(self, program: Any, flags: dict[str, str]) -> Any:
        return core.DistCommunicator("ASYNC", program, self.scope, flags)

    def _bound(self, name: str, folder: Path) -> Any:
        bindings, path = self._order.job.bindings, self._order.job.folder / name
        addresses = dict(zip(bindings.endpoints, self._order.addresses))
        program = framework_pb2.ProgramDesc()
        try:
            program.ParseFromString(path.read_bytes())
        except (OSError, DecodeError):
            program.Clear()
        if not program.blocks:
            raise unreadable_program(path)
        for site in (each for block in program.blocks for op in block.ops for each in op.attrs):
            if site.name in bindings.endpoint_attributes:
                site.strings[:] = [addresses.get(each, each) for each in site.strings]
                if site.s in addresses:
                    site.s = addresses[site.s]
            elif site.name in bindings.path_attributes and site.s.startswith(bindings.folder):
                # The servers write to a `dir`, and each of them runs in its scratch folder.
                root = folder.name if site.name == "dir" else str(folder)
                site.s = root + site.s[len(bindings.folder) :]
        return program


class Step:
    """A program that is prepared once and run many times."""

    def __init__(self, executor: Any, scope: Any, program: Any, fetch: Sequence[str]) -> None:
        self._executor = executor
        self._program = program
        self._fetch = fetch
        self._scope = scope.new_scope()
        self._prepared = executor.prepare(program, 0, list(fetch), False)
        self._spare: tuple[Any, Any] | None = None

    def __call__(self, batch: Batch | None = None) -> list[NDArray[Any]]:
        return self.reading(batch, lambda _, tensor: np.array(tensor))

    def reading(self, batch: Batch | None, read: Callable[[str, Any], Any]) -> list[Any]:
        """Gives what `read` makes of each fetch's name and tensor."""
        temporaries = self._scope.new_scope()
        try:
            self._executor.create_variables(self._program, temporaries, 0)
            for name, column in batch.columns.items() if batch else ():
                pooling.feed(temporaries.var(name).get_tensor(), column, core.CPUPlace())
            lacks_rows = batch and pooling.lacks_rows(batch)
            prepared = self._with_spare_rows(temporaries) if lacks_rows else self._prepared
            self._executor.run_prepared_ctx(prepared, temporaries, False, False, True)
            return [read(name, temporaries.find_var(name).get_tensor()) for name in self._fetch]
        finally:
            self._scope.drop_kids()

    def _with_spare_rows(self, temporaries: Any) -> Any:
        for name in pooling.NAMES:
            temporaries.var(name).get_tensor()
        if not self._spare:
            program = pooling.with_spare_rows(self._program)
            self._spare = program, self._executor.prepare(program, 0, list(self._fetch), False)
        return self._spare[1]


def _described(program: Any) -> Any:
    return core.ProgramDesc(program.SerializeToString())
