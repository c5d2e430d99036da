"""Runs a layer and its loss on symbols, which gives their forward program."""

from __future__ import annotations

import bisect
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import paddle
from paddle.base.dygraph import base as eager
from paddle.jit.dy2static import convert_call_func

from scull.api import programs
from scull.api.layers import guards, symbols
from scull.api.layers.patching import patched
from scull.api.layers.refusal import Refusal
from scull.api.layers.signature import Signature, loss_arguments, named_results
from scull.api.layers.weights import Weights


class Context(NamedTuple):
    """Where an op was built."""

    layer: str
    has_gradient: bool


@dataclass
class Trace:
    program: Any = None
    outputs: dict[str, Any] = field(default_factory=dict)
    loss: Any = None
    tensors: list[Any] = field(default_factory=list)
    """The weights and constants that it reads."""
    marks: list[int] = field(default_factory=lambda: [-1])
    contexts: list[Context] = field(default_factory=lambda: [Context("", True)])
    """Each holds for the ops whose serial numbers are above its mark."""

    def ops(self) -> Iterator[tuple[Any, Context]]:
        for index, op in enumerate(self.program.global_block().ops):
            serial = op.id() if programs.is_pir(self.program) else index
            yield op, self.contexts[bisect.bisect_left(self.marks, serial) - 1]

    def enter(self, **changes: Any) -> None:
        block = self.program.global_block()
        self.marks.append(block.back().id() if programs.is_pir(block) else len(block.ops) - 1)
        self.contexts.append(self.contexts[-1]._replace(**changes))


class Tracer:
    def __init__(self, weights: Weights, loss: Callable[..., Any], signature: Signature) -> None:
        self._weights, self._loss, self._signature = weights, loss, signature
        self._paths = {id(layer): path for path, layer in weights.layers.items()}
        self.rewrites = False
        """Whether Paddle first rewrites the source, as `to_static` does.

        That is slow, fails on some plain Python, and passes over lambdas. So it is the last resort.
        """

    def trace(self, with_loss: bool = True) -> Trace:
        trace, failures = Trace(), []

        def build() -> None:
            try:
                self._build(trace, with_loss)
            except (Exception, Refusal) as failure:
                # Paddle would wrap it in a page of advice.
                failures.append(failure)

        paddle.jit.not_to_static(build)
        with self._weights.renamed():
            static = paddle.jit.to_static(build, full_graph=True)
            concrete, _ = static.get_concrete_program()
        if failures:
            raise self._explained(failures[0], trace)
        found = concrete.parameters
        trace.tensors = list(found[0] if programs.is_pir(trace.program) else found)
        return trace

    def _build(self, trace: Trace, with_loss: bool) -> None:
        trace.program = paddle.static.default_main_program()
        inputs, labels = self._signature.declare()
        convert = convert_call_func.convert_call if self.rewrites else lambda function: function
        symbol = paddle.pir.Value if programs.is_pir(trace.program) else paddle.static.Variable
        with self._following(trace), patched(symbols.patches(symbol)), guards.guarding(symbol):
            result = convert(self._weights.layers[""])(*inputs)
            outputs = [each for each in named_results(result) if programs.is_symbolic(each[1])]
            trace.outputs = {name: paddle.assign(value) for name, value in outputs}
            if with_loss:
                trace.enter(layer="loss")
                loss = convert(self._loss)(*loss_arguments(self._loss, result, labels))
                trace.loss = _total(loss)

    @contextmanager
    def _following(self, trace: Trace) -> Iterator[None]:
        """Notes each op's layer, and `no_grad`, which Paddle's tracing ignores."""
        base = paddle.nn.Layer
        call = base.__call__

        def called(layer: Any, *arguments: Any, **options: Any) -> Any:
            outer = trace.contexts[-1].layer
            trace.enter(layer=self._paths.get(id(layer), outer))
            result = call(layer, *arguments, **options)
            trace.enter(layer=outer)
            return result

        patches = [
            (base, "__call__", called),
            (eager, "is_grad_enabled", lambda: trace.contexts[-1].has_gradient),
            (eager, "_set_grad_enabled", lambda mode: trace.enter(has_gradient=mode)),
        ]
        with patched(patches), ExitStack() as stack:
            # Otherwise `parameters()` would give tensors, on which arithmetic is not traced.
            for layer in self._weights.layers.values():
                stack.enter_context(eager.param_guard(layer._parameters))
            yield

    def roots(self) -> list[tuple[str, Any]]:
        """The user's objects that a trace calls, by their names."""
        return [*self._weights.layers.items(), ("loss", self._loss)]

    def describe(self, path: str) -> str:
        if path not in self._weights.layers:
            return "the loss"
        kind = type(self._weights.layers[path]).__name__
        return f"layer {path} ({kind})" if path else f"layer {kind}"

    def _explained(self, failure: BaseException, trace: Trace) -> Refusal:
        if isinstance(failure, Refusal):
            refusal = failure
        else:
            frames = traceback.extract_tb(failure.__traceback__)
            own = [each for each in frames if programs.is_users(each.filename)]
            text = "".join(traceback.format_exception_only(type(failure), failure)).strip()
            refusal = guards.NeedsRewriting(
                "trace-failed",
                "tracing failed with " + "\n  | ".join(filter(None, text.splitlines()[-8:])),
                "check that the layer and the loss take tensors such as the InputSpecs describe",
                guards.place_of(own[-1].filename, own[-1].lineno or 0) if own else None,
            )
        refusal.layer = self.describe(trace.contexts[-1].layer)
        return refusal


def _total(loss: Any) -> Any:
    """As `backward` and `paddle.Model` take a loss of several values."""
    parts = list(loss) if isinstance(loss, (list, tuple)) else [loss]
    if not parts or not all(map(programs.is_symbolic, parts)):
        raise Refusal(
            "layer-loss",
            f"the loss gives a {type(loss).__name__}, and not a tensor",
            "return the value on which you would call backward()",
        )
    first, *others = (each if set(each.shape) <= {1} else each.sum() for each in parts)
    return paddle.assign(sum(others, first))
