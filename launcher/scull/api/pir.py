"""Saves Paddle 3's live programs as the JSON that the command line reads."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from scull.api import programs
from scull.api.findings import Place
from scull.weights import seeds

_ENDINGS = {"builtin.set_parameter": "parameter_name", "builtin.shadow_output": "output_name"}
# These end as attributes of other ops, and not as variables.
_OPERANDS = ("pd_op.full", "pd_op.full_int_array")


def document_of(
    program: Any,
    lines: dict[str, Place],
    results: Mapping[str, Any] | None = None,
    layers: Sequence[str] = (),
) -> Any:
    """With what Paddle leaves out: the names of results, and each op's line and layer.

    `lines` is as for `programs.trim_call_stacks`.
    """
    with tempfile.TemporaryDirectory(prefix="scull-") as scratch:
        path = Path(scratch, "program.json")
        serialize = sys.modules["paddle"].base.core.serialize_pir_program
        try:
            serialize(program, str(path))
        except TypeError:
            # Paddle 3.0.0 must be told the version of its own format.
            serialize(program, str(path), 1)
        document = json.loads(path.read_bytes())
    entries, ops = _entries(document), program.global_block().ops
    entry_of = {op.id(): entry for op, entry in zip(ops, entries)}
    for index, (op, entry) in enumerate(zip(ops, entries)):
        if entry["#"] == "p":
            continue
        stack = op.callstack if op.has_attr("op_callstack") else []
        frame = _text(programs.own_frame(stack, lines))
        added: dict[str, Any] = {"op_callstack": {"#": "0.a_array", "D": [frame]}}
        if layers:
            added["struct_name"] = _text(layers[index] or "/")
        others = [each for each in entry.get("A", []) if each["N"] not in added]
        entry["A"] = [*others, *({"N": name, "AT": value} for name, value in added.items())]
    for name, value in (results or {}).items():
        written = entry_of[value.get_defining_op().id()]["O"]
        number = (written[value.index()] if isinstance(written, list) else written)["%"]
        named = [{"N": "output_name", "AT": _text(name)}]
        entries.append(
            {"#": "0.shadow_output", "A": named, "I": [{"%": number}], "O": [], "OA": []}
        )
    return document


def encoded(document: Any) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def startup_document(startup: Any, lines: dict[str, Place], given: Collection[str]) -> Any:
    """Its initializers follow `paddle.seed`, and the `given` constants have none."""
    document, seed = document_of(startup, lines), programs.global_seed()
    entries = _entries(document)
    entry_of = {op.id(): entry for op, entry in zip(startup.global_block().ops, entries)}
    dropped = set()
    for name, (ending, fill) in initializers(startup).items():
        if name in given:
            dropped.add(id(entry_of[ending.id()]))
        for attribute in entry_of[fill.id()]["A"]:
            if seed is not None and attribute["N"] == "seed" and not attribute["AT"]["D"]:
                attribute["AT"]["D"] = seeds.standing_for(seed, name)
    entries[:] = [each for each in entries if id(each) not in dropped]
    return document


def initializers(startup: Any) -> dict[str, tuple[Any, Any]]:
    """For each variable, the op that names its first value, and the one that computes it."""
    return {
        op.attrs()[_ENDINGS[op.name()]]: (op, op.operand_source(0).get_defining_op())
        for op in startup.global_block().ops
        if op.name() in _ENDINGS
    }


def parameters_behind(program: Any, results: Iterable[Any]) -> set[str]:
    """Those that the results depend on, or that an op changes in place."""
    ops = program.global_block().ops
    pending = [each.get_defining_op() for each in results]
    pending += [op for op in ops if op.name().endswith("_")]
    seen, names = set(), set()
    while pending:
        op = pending.pop()
        if op is not None and op.id() not in seen:
            seen.add(op.id())
            if op.name() == "builtin.parameter":
                names.add(op.result(0).name)
            pending += [each.get_defining_op() for each in op.operands_source()]
    return names


def forward_values(program: Any) -> dict[str, Any]:
    """All that a user may later fetch, by the names that `programs.name_of` gives them."""
    ops = program.global_block().ops
    end = next((at for at, op in enumerate(ops) if op.name().endswith("_grad")), len(ops))
    # The backward pass starts from a tensor of ones like the loss.
    ones = [at for at, op in enumerate(ops[:end]) if op.name() == "pd_op.full_like"]
    forward = ops[: ones[-1]] if ones and end < len(ops) else ops[:end]
    return {
        name: value
        for name, value in programs.computed_values(forward)
        if value.is_dense_tensor_type() and value.get_defining_op().name() not in _OPERANDS
    }


def _entries(document: Any) -> Any:
    return document["program"]["regions"][0]["blocks"][0]["ops"]


def _text(value: str) -> dict[str, str]:
    return {"#": "0.a_str", "D": value}
