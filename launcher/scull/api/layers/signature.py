"""The names of a layer's feeds and results."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import paddle

from scull.api.layers.refusal import Refusal


class Feed(NamedTuple):
    name: str
    shape: list[int]
    dtype: Any


class Signature:
    """The arguments of the layer and of the loss. Each is a `Feed`, or a list or dict of them."""

    def __init__(self, layer: Any, inputs: Any, labels: Any) -> None:
        self.feeds: list[Feed] = []
        inputs, labels = _arguments(inputs), _arguments(labels)
        named = _parameter_names(layer.forward)
        named += [f"input_{index}" for index in range(len(named), len(inputs))]
        self._inputs = [self._read(each, name, "inputs") for each, name in zip(inputs, named)]
        self._labels = [
            self._read(each, f"label_{index}" if len(labels) > 1 else "label", "labels")
            for index, each in enumerate(labels)
        ]
        if not self.feeds:
            raise Refusal("layer-inputs", "inputs is empty", _EXAMPLE)

    def declare(self) -> tuple[list[Any], list[Any]]:
        """Adds the feeds to the program that is being built, and gives both argument lists."""
        return _declared(self._inputs), _declared(self._labels)

    def _read(self, spec: Any, name: str, argument: str) -> Any:
        if isinstance(spec, Mapping):
            return {key: self._read(each, str(key), argument) for key, each in spec.items()}
        if isinstance(spec, (list, tuple)):
            return [self._read(each, f"{name}_{at}", argument) for at, each in enumerate(spec)]
        if not isinstance(spec, paddle.static.InputSpec):
            raise Refusal("layer-inputs", f"{argument} holds a {type(spec).__name__}", _EXAMPLE)
        shape = [-1 if extent is None else extent for extent in spec.shape]
        feed = Feed(spec.name or name, shape, spec.dtype)
        if shape[:1] != [-1]:
            raise Refusal(
                "layer-inputs",
                f'the InputSpec of "{feed.name}" has the shape {shape}, with no axis for the batch',
                "start the shape with None, since batches differ in size",
            )
        self.feeds.append(feed)
        return feed


_EXAMPLE = 'give a paddle.static.InputSpec for each, such as InputSpec([None, 4], "int64", "ids")'


def named_results(result: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """A lone result is `output`, those of a tuple are `output_0` and so on, and keys are names."""
    if isinstance(result, Mapping) or hasattr(result, "_asdict"):
        entries = result if isinstance(result, Mapping) else result._asdict()
        for key, each in entries.items():
            yield from named_results(each, f"{name}_{key}" if name else str(key))
    elif isinstance(result, (list, tuple)):
        for index, each in enumerate(result):
            yield from named_results(each, f"{name or 'output'}_{index}")
    else:
        yield name or "output", result


def loss_arguments(loss: Callable[..., Any], result: Any, labels: Sequence[Any]) -> list[Any]:
    """Several results are one argument, unless the loss takes them one by one."""
    together = [result, *labels]
    if isinstance(result, (list, tuple)) and not _takes(loss, together):
        return [*result, *labels]
    return together


def _takes(loss: Callable[..., Any], arguments: Sequence[Any]) -> bool:
    try:
        inspect.signature(getattr(loss, "forward", loss)).bind(*arguments)
    except (TypeError, ValueError):
        return False
    return True


def _arguments(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, (list, tuple)) else [given]


def _parameter_names(forward: Any) -> list[str]:
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(forward).parameters.values()
        return [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    return []


def _declared(part: Any) -> Any:
    if isinstance(part, Feed):
        return paddle.static.data(*part)
    if isinstance(part, dict):
        return {key: _declared(each) for key, each in part.items()}
    return [_declared(each) for each in part]
