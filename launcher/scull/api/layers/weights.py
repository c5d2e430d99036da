"""The tensors of a layer, under the names of its `state_dict`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import paddle

from scull.api import programs
from scull.api.layers.hashed import HashedEmbedding
from scull.api.layers.refusal import Refusal
from scull.weights import seeds

# Paddle tells by this ending that a tensor is only room for an op's own use.
_SCRATCH = "__non_persistable"


class Weights:
    def __init__(self, layer: Any, loss: Any) -> None:
        self.layers: dict[str, Any] = {"": layer, **dict(layer.named_sublayers())}
        """By path. The layer itself has none."""
        self.tensors: dict[str, Any] = {}
        self.names: dict[int, str] = {}
        """By id. A tensor that layers share has the first of its names."""
        self.state_dict = {key: self.add(key, each) for key, each in layer.state_dict().items()}
        """The name of the tensor under each key."""
        owner = getattr(loss, "__self__", loss)
        if isinstance(owner, paddle.nn.Layer):
            known = set(map(id, self.layers.values()))
            found = owner.named_sublayers("loss", include_self=True)
            self.layers.update((path, each) for path, each in found if id(each) not in known)
        for path, each in self.layers.items():
            for key, tensor in (*each._parameters.items(), *each._buffers.items()):
                if tensor is not None and _SCRATCH not in tensor.name:
                    self.add(f"{path}.{key}".lstrip("."), tensor)

    def add(self, name: str, tensor: Any) -> str:
        if id(tensor) not in self.names:
            while name in self.tensors:
                name += "_"
            self.names[id(tensor)], self.tensors[name] = name, tensor
        return self.names[id(tensor)]

    def adopt(self, tensors: Collection[Any]) -> bool:
        """Names those that belong to no layer, such as a global. Tells whether there were any."""
        strays = [t for t in tensors if id(t) not in self.names and _SCRATCH not in t.name]
        # Paddle's own names depend on what else the process has made, but their order does not.
        for index, tensor in enumerate(sorted(strays, key=lambda t: (len(t.name), t.name))):
            if not tensor.is_leaf and not tensor.stop_gradient:
                raise Refusal(
                    "trace-state",
                    f"a tensor of shape {tensor.shape} was computed from a weight beforehand,"
                    " so a job would take it for a constant",
                    "compute it in forward or in the loss, from the layer's attributes",
                )
            self.add(f"tensor_{index}", tensor)
        return bool(strays)

    @contextmanager
    def renamed(self) -> Iterator[None]:
        """A traced program calls each tensor by its `name`."""
        before = [(tensor, tensor.name) for tensor in self.tensors.values()]
        try:
            for name, tensor in self.tensors.items():
                tensor.name = name
            yield
        finally:
            for tensor, name in before:
                tensor.name = name

    def tables(self) -> dict[str, Any]:
        """The embedding layers, by the names of their weights."""
        found = [each for each in self.layers.values() if isinstance(each, paddle.nn.Embedding)]
        return {
            self.names[id(each.weight)]: each for each in found if id(each.weight) in self.names
        }

    def hashed(self) -> list[str]:
        return [name for name, each in self.tables().items() if isinstance(each, HashedEmbedding)]

    def valueless(self) -> set[str]:
        """Those that the job must draw for itself. `paddle.LazyGuard` leaves a weight empty."""
        empty = {name for name, tensor in self.tensors.items() if not tensor._is_initialized()}
        return empty | set(self.hashed())

    def startup(self, names: Collection[str]) -> bytes:
        """A ProgramDesc that runs the initializers of these weights."""
        desc = paddle.base.core.ProgramDesc()
        if names:
            tables = self.tables()
            initializers = {name: self._initializer(name, tables) for name in sorted(names)}
            desc = programs.copy_of(self._program_of(initializers))
        seed = programs.global_seed()
        if seed is not None:
            seeds.record(desc, seed)
        return programs.trim_call_stacks(desc, {})

    def _initializer(self, name: str, tables: Mapping[str, Any]) -> Any:
        table, lazy = tables.get(name), getattr(self.tensors[name], "_init_func", None)
        if isinstance(table, HashedEmbedding):
            return table.initializer
        if lazy is not None:
            return lazy.func.__self__
        if table is None:
            raise Refusal(
                "layer-table",
                f'"{name}" has no initializer that Scull can find, for the rows that it lacks',
                "make it a scull.HashedEmbedding",
            )
        stated = paddle.ParamAttr._to_attr(table._weight_attr).initializer
        default = paddle.base.initializer._global_weight_initializer()
        return stated or default or paddle.nn.initializer.XavierUniform()

    def _program_of(self, initializers: Mapping[str, Any]) -> Any:
        # On every release, initializers still have their old form.
        guard = paddle.pir_utils.OldIrGuard() if programs.uses_pir() else nullcontext()
        with guard, paddle.base.framework._dygraph_guard(None):
            program = paddle.base.framework.Program()
            with paddle.base.framework.program_guard(program, program):
                for name, initializer in initializers.items():
                    tensor, block = self.tensors[name], program.global_block()
                    dtype = paddle.base.data_feeder.convert_dtype(tensor.dtype)
                    twin = block.create_var(
                        name=name, shape=tensor.shape, dtype=dtype, persistable=True
                    )
                    initializer(twin, block)
        return program
