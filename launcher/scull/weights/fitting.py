"""Checks, before launch, that the values of a start fit the job."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from scull.errors import ScullError, UsageError, notice, some, warn
from scull.manifest.job import Held
from scull.manifest.tables import SparseTable
from scull.weights import carrying, growth, shards

if TYPE_CHECKING:
    from scull.weights.start import Needs, Start

_OTHER_MODEL = "load a checkpoint of this model, or keep the weights that match with --warm-start"


def require_complete(start: Start, needs: Needs, folder: Path) -> None:
    wanted = needs.parameters
    missing = [name for name in wanted if name not in start.weights and name not in start.tables]
    if missing == wanted or (missing and start.saved):
        raise no_value(folder, missing)
    if fresh := [name for name in missing if not start.given_weight(name)]:
        warn("load-partial", f"{folder} has no file for {some(fresh)}, so they start afresh")


def check(start: Start, needs: Needs) -> None:
    for table in needs.tables:
        require_table_fit(start, table)
        # A warm start has said which state it keeps.
        saved = None if start.is_warm else start.tables.get(table.name)
        if saved and table.format:
            if lost := [each.variable for each in carrying.lacking(table, saved.layout)]:
                warn(
                    "load-state",
                    f"{saved.folder} has no value for {some(lost)}, so they start afresh",
                )
        elif saved and saved.layout != shards.Layout.of(table):
            warn(
                "load-state",
                f'table "{table.name}" was saved under another rule or accessor,'
                " so its optimizer state and counts start afresh",
            )
    _check_held(start, needs)


def check_same_model(start: Start, needs: Needs, folder: Path) -> None:
    known = {*needs.parameters, *(each.name for held in needs.held for each in held)}
    foreign = [name for name in (*start.tables, *start.weights) if name not in known]
    # One of several programs that were trained in turn may go on alone.
    if foreign and len(start.states) <= len(needs.held):
        raise UsageError(
            "load-mismatch",
            f"{folder} is another model's checkpoint: this job has no {some(foreign)}",
            _OTHER_MODEL,
        )
    powers = dict(power for table in needs.tables for power in table.powers)
    fresh = [
        each.name
        for program, state in enumerate(needs.states)
        for each in state
        if each.changes and not start.has(program, each.name) and each.name not in powers
    ]
    for table in (each for each in needs.tables if each.name in start.weights):
        fresh += [each.variable for each in table.state if each not in start.states_of(table)]
    if fresh:
        warn("load-state", f"{folder} has no value for {some(fresh)}, so they start afresh")


def _check_held(start: Start, needs: Needs) -> None:
    for program, held in enumerate(needs.held):
        tables = [each for each in held if each.looked_up]
        grown = [(require_fit(start, program, each), each.shape) for each in tables]
        for variable in (each for each in held if not each.looked_up):
            require_fit(start, program, variable, grown)
        for variable in held:
            if not (variable.initialized or start.has(program, variable.name)):
                raise ScullError(
                    "uninitialized",
                    f'nothing gives "{variable.name}" a first value',
                    "the startup program does not set it, so supply it with --load",
                )


def require_fit(
    start: Start, program: int, variable: Held, tables: Collection[tuple[list[int], list[int]]] = ()
) -> list[int]:
    """Gives the saved shape. An optimizer's state may grow with one of the `tables`.

    Each of those is a saved shape and a declared one.
    """
    name, declared = variable.name, variable.shape
    if tensor := start.tensor(program, name):
        value, path = tensor.unpatched(), tensor.path
        dtype, shape = value.dtype.name.replace("uint16", "bfloat16"), list(value.shape)
    elif saved := start.tables.get(name):
        dtype, shape, path = "float32", [saved.extent(), saved.layout.width], saved.folder
    else:
        return declared
    is_table = variable.looked_up or name in start.tables
    may_grow = is_table or (not variable.parameter and (shape, declared) in tables)
    if is_table and growth.has_grown(declared, shape):
        raise shrunk(name, path, shape[0], declared[0])
    grows = may_grow and variable.initialized and growth.has_grown(shape, declared)
    if dtype != variable.dtype or not (grows or -1 in declared or same_shape(shape, declared)):
        raise _mismatch(name, path, f"{dtype}{shape}", f"{variable.dtype}{declared}")
    if grows and is_table:
        _tell_of_growth(name, shape[0], declared[0])
    return shape


def require_table_fit(start: Start, table: SparseTable) -> None:
    if saved := start.tables.get(table.name):
        path = saved.folder
        if saved.layout.width != table.width:
            widths = (f"of width {each}" for each in (saved.layout.width, table.width))
            raise _mismatch(table.name, path, *widths)
    elif tensor := start.weights.get(table.name):
        path, shape = tensor.path, tensor.unpatched().shape
        if shape[1:] != (table.width,):
            raise _mismatch(table.name, path, str(list(shape)), str([table.rows, table.width]))
        for state, file in start.states_of(table).items():
            if (found := file.unpatched().shape) != shape:
                raise _mismatch(state.variable, file.path, str(list(found)), str(list(shape)))
    else:
        return
    rows = start.rows(table.name) if table.bounded else None
    if rows is not None and rows > table.rows:
        raise shrunk(table.name, path, rows, table.rows)
    if rows is not None and rows < table.rows and (table.seed or table.format):
        _tell_of_growth(table.name, rows, table.rows)


def same_shape(saved: list[int], declared: list[int]) -> bool:
    """An extent of -1 fits any. Versions of Paddle differ on whether a scalar has rank 0 or 1."""
    if {*saved, *declared} <= {1}:
        return True
    pairs = zip(saved, declared)
    return len(saved) == len(declared) and all(a == b or -1 in (a, b) for a, b in pairs)


def no_value(source: Path, names: list[str]) -> UsageError:
    return UsageError(
        "load-mismatch",
        f"{source} has no value for {some(names)}",
        _OTHER_MODEL,
    )


def _tell_of_growth(name: str, saved: int, declared: int) -> None:
    notice(
        "table-grown",
        f'table "{name}" has grown from {saved:,} rows to {declared:,},'
        " so the new ones come from its initializer",
    )


def shrunk(name: str, path: Path, saved: int, declared: int) -> ScullError:
    return UsageError(
        "load-mismatch",
        f'table "{name}" has {saved:,} rows in {path}, but only {declared:,} in the job',
        "declare at least as many: the others would be lost",
    )


def _mismatch(name: str, path: Path, found: str, expected: str) -> ScullError:
    return UsageError(
        "load-mismatch",
        f'"{name}" is {found} in {path}, but {expected} in the job',
        _OTHER_MODEL,
    )
