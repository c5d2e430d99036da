"""Finds the values that Paddle's scope holds for a model, from which its job then starts."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

from scull.api import pir, programs
from scull.api.findings import Diagnostic
from scull.api.schedules import RATE
from scull.errors import some

_AFRESH = "to start afresh, make this call under paddle.static.scope_guard(paddle.static.Scope())"
_UNRUN = "_scull_found_unrun"
_UPDATE_ROLES = 0x02 | 0x10


class Values(NamedTuple):
    tensors: dict[str, Any]
    """Paddle's own, by name."""
    constants: set[str]
    """Those of them that are no parameter, and that no step changes."""
    counters: dict[str, int]
    overruled: dict[str, Diagnostic]
    """For each rate or the like that the scope has set otherwise. A schedule may explain that."""
    findings: list[Diagnostic]

    def take_over(self, startup: Any) -> None:
        """Edits the ProgramDesc, where Scull would otherwise work from what its ops say."""
        block = startup.block(0)
        ops = [block.op(index) for index in range(block.op_size())]
        read = {name for op in ops for name in op.input_arg_names()}
        for index, op in reversed(list(enumerate(ops))):
            written = set(op.output_arg_names())
            if written and written <= self.constants - read:
                block._remove_op(index, index + 1)
            for name in written & self.counters.keys():
                op._set_attr("value", float(self.counters[name]))
                op._set_attr("str_value", str(self.counters[name]))


def values_of(main: Any, startup: Any) -> Values:
    """Call it before anything serializes the startup program."""
    has_run = _may_have_run(startup)
    variables = programs.variables_of(main)
    held, findings = _held(variables)
    values = Values({}, set(), {}, {}, findings)
    if not held:
        return values
    misfits = {name: _misfit(variables[name], tensor) for name, tensor in held.items()}
    misfits = {name: how for name, how in misfits.items() if how}
    if misfits:
        findings.append(_mismatch(misfits, is_stale=not has_run and len(held) > len(misfits)))
        return values

    uses = _pir_uses(main, startup) if programs.is_pir(main) else _uses(main, startup)
    for name, tensor in held.items():
        is_constant = name not in uses.changed and name not in uses.parameters
        # As when a job resumes, a rate or a beta is the program's to say.
        is_setting = is_constant and name not in uses.modelled and name in uses.fills
        fill = uses.fills.get(name)
        if fill is not None:
            value = _array(tensor)
            if (value == value.dtype.type(fill)).all():
                continue
            is_counter = value.size == 1 and value.dtype == "int64" and name in uses.changed
            if is_counter and not programs.is_pir(main):
                values.counters[name] = int(value.item())
                continue
            if is_setting and name in uses.read and value.size == 1:
                values.overruled[name] = _overruled(name, value.item(), fill)
        if is_setting:
            continue
        values.tensors[name] = tensor
        if is_constant:
            values.constants.add(name)
    if values.tensors and not has_run:
        findings.append(
            Diagnostic(
                "notice",
                "scope-values",
                f"the job starts from the scope's values of {some(list(values.tensors))}",
                f"if another model left them there, under the same names: {_AFRESH}",
            )
        )
    return values


class _Uses(NamedTuple):
    parameters: set[str]
    changed: set[str]
    read: set[str]
    modelled: set[str]
    """Those that more than the optimizer reads."""
    fills: dict[str, float | None]
    """All that the startup program sets, with the value if that is a constant."""


def _uses(main: Any, startup: Any) -> _Uses:
    ops = [op for block in main.blocks for op in block.ops]
    return _Uses(
        {parameter.name for parameter in main.all_parameters()},
        {name for op in ops for name in op.output_arg_names},
        {name for op in ops for name in op.input_arg_names},
        {name for op in ops if not _is_update(op) for name in op.input_arg_names},
        {
            name: op.attr("value") if op.type == "fill_constant" else None
            for op in startup.global_block().ops
            for name in op.output_arg_names
        },
    )


def _pir_uses(main: Any, startup: Any) -> _Uses:
    """PIR has no roles, and declares a scheduled rate as a parameter."""
    fills = {
        name: op.attrs()["value"] if op.name() == "pd_op.full" else None
        for name, (_, op) in pir.initializers(startup).items()
    }
    uses = _Uses(set(), set(), set(), set(), fills)
    for name, value in programs.variables_of(main).items():
        readers = value.all_used_ops()
        if readers:
            uses.read.add(name)
        if not RATE.fullmatch(name):
            uses.modelled.add(name)
            if value.get_defining_op().name() == "builtin.parameter":
                uses.parameters.add(name)
            if any(op.name().endswith("_") for op in readers):
                uses.changed.add(name)
    return uses


def _may_have_run(startup: Any) -> bool:
    """Paddle marks a program as changed until it is run or serialized, which Scull itself does.

    A PIR program does not tell.
    """
    if programs.is_pir(startup):
        return False
    if getattr(startup.desc, "need_update", bool)():
        setattr(startup, _UNRUN, True)
    return not getattr(startup, _UNRUN, False)


def _held(variables: dict[str, Any]) -> tuple[dict[str, Any], list[Diagnostic]]:
    paddle = sys.modules["paddle"]
    scope = (paddle.static if hasattr(paddle, "static") else paddle.fluid).global_scope()
    held, findings = {}, []
    for name, declared in variables.items():
        variable = scope.find_var(name) if declared.persistable else None
        if variable is None:
            continue
        try:
            tensor = variable.get_tensor()
        except Exception:  # Paddle 1.8.5 has a class of its own for a variable of another kind.
            if _lists_rows(variable):
                findings.append(
                    Diagnostic(
                        "error",
                        "scope-mismatch",
                        f'the scope holds "{name}" as selected rows, which a job cannot start from',
                        "set the whole table as a plain tensor, in a scope that has not run"
                        " the startup program",
                    )
                )
            continue
        if tensor._is_initialized():
            held[name] = tensor
    return held, findings


def _lists_rows(variable: Any) -> bool:
    """The startup program gives a sparse_embedding table numbers, but no keys for them."""
    try:
        return bool(variable.get_selected_rows().rows())
    except Exception:
        return False


def _misfit(declared: Any, tensor: Any) -> str:
    shape, found = list(declared.shape), list(tensor.shape())
    # Versions of Paddle differ on whether a scalar has rank 0 or 1.
    if -1 not in shape and shape != found and {*shape, *found} != {1}:
        return f"has the shape {found} in the scope, and {shape} in the program"
    own = declared.dtype
    if programs.is_pir(declared) and not isinstance(tensor._dtype(), type(own)):
        own = sys.modules["paddle"].pir.core.datatype_to_vartype[own]
    if tensor._dtype() != own:
        ours, theirs = (str(each).rpartition(".")[2] for each in (own, tensor._dtype()))
        return f"is {theirs} in the scope, and {ours} in the program"
    return ""


def _mismatch(misfits: dict[str, str], is_stale: bool) -> Diagnostic:
    name, how = next(iter(misfits.items()))
    if is_stale:
        return Diagnostic(
            "warning",
            "scope-stale",
            f'the job takes no value from the scope, which holds another model: "{name}" {how}',
            "to start from values of your own, run this model's startup program and then set them",
        )
    return Diagnostic(
        "error", "scope-mismatch", f'"{name}" {how}', f"set a value that fits; or, {_AFRESH}"
    )


def _overruled(name: str, held: float, own: float) -> Diagnostic:
    return Diagnostic(
        "warning",
        "scope-rate",
        f'"{name}" is {held:g} in the scope, but the job uses the {own:g} that the program states',
        "to train with the scope's value, give it to the optimizer",
    )


def _is_update(op: Any) -> bool:
    has_role = op.has_attr("op_role") and int(op.attr("op_role")) & _UPDATE_ROLES
    return bool(has_role) or {"Param", "Grad"} <= set(op.input_names)


def _array(tensor: Any) -> Any:
    # Only now, since the API must load without NumPy.
    import numpy as np

    return np.asarray(tensor)
