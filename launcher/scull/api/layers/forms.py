"""Reads and saves a trace, which is a ProgramDesc or a PIR program."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from scull.api import pir, programs
from scull.api.findings import Place
from scull.api.layers.capture import Trace

_BOOKKEEPING = re.compile("op_.*|struct_name|stop_gradient|origin_id|with_quant_attr")
_SWITCHED = re.compile(r"(pd_op\.)?(dropout|batch_norm_?|rnn_?)")


class Step(NamedTuple):
    kind: str
    attributes: str
    layer: str
    stack: list[str]

    @property
    def is_switched(self) -> bool:
        """Whether a job's test program may give it other attributes."""
        return bool(_SWITCHED.fullmatch(self.kind))

    def place(self) -> Place | None:
        return programs.own_place(self.stack)


def outline(trace: Trace) -> list[Step]:
    """Equal for two traces that compute the same."""
    steps = []
    for op, context in trace.ops():
        if programs.is_pir(trace.program):
            kind, attributes = op.name(), op.attrs()
        else:
            kind, attributes = op.type, {name: op.desc.attr(name) for name in op.attr_names}
        stated = [(k, v) for k, v in sorted(attributes.items()) if not _BOOKKEEPING.fullmatch(k)]
        # Blocks and variables print with their addresses.
        text = re.sub(r"0x[0-9a-f]+", "", repr(stated))
        if kind != "builtin.parameter":
            steps.append(Step(kind, text, context.layer, attributes.get("op_callstack", [])))
    return steps


def needed_tensors(trace: Trace) -> set[str]:
    """The names of the weights and constants that stay in the saved program."""
    if programs.is_pir(trace.program):
        return pir.parameters_behind(trace.program, [trace.loss, *trace.outputs.values()])
    ops = (op for block in trace.program.blocks for op in block.ops)
    return {name for op in ops for name in op.input_arg_names}


def saved(trace: Trace, results: Mapping[str, Any], lines: dict[str, Place]) -> dict[str, bytes]:
    """The main program's file, in which the results have these names."""
    if programs.is_pir(trace.program):
        layers = []
        for op, context in trace.ops():
            layers.append(context.layer)
            if not context.has_gradient:
                _stop_gradients(op.results())
        return {"main.json": pir.encoded(pir.document_of(trace.program, lines, results, layers))}
    block = trace.program.global_block()
    for op, context in trace.ops():
        op._set_attr("op_namescope", context.layer or "/")
        if not context.has_gradient:
            _stop_gradients([block.var(name) for name in op.output_arg_names])
    desc = programs.copy_of(trace.program)
    needed = needed_tensors(trace)
    for name in [each.name for each in block.all_parameters() if each.name not in needed]:
        desc.block(0)._remove_var(name.encode())
    for name, variable in results.items():
        desc.block(0)._rename_var(variable.name.encode(), name.encode())
    return {"main.pb": programs.trim_call_stacks(desc, lines)}


def _stop_gradients(values: list[Any]) -> None:
    for value in values:
        if getattr(value, "initialized", lambda: True)() and not value.persistable:
            value.stop_gradient = True
