"""The values that a job starts from: those that it loads, and then those its model brought."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.data.columns import Encoding
from scull.errors import UsageError
from scull.manifest.checkpoint import MANIFEST, damaged
from scull.manifest.facts import RuleKind
from scull.manifest.job import Held, Job, WarmStart
from scull.manifest.rows import RowState, Untrained
from scull.manifest.tables import SparseTable
from scull.weights import (
    arrays,
    carrying,
    finite,
    fitting,
    given,
    growth,
    seeds,
    shards,
    stored_rows,
    tensors,
)
from scull.weights import saved as checkpoints
from scull.weights.layers import SavedTable, SavedTensor, Tensor, tensors_of
from scull.weights.overlay import Overlay

_FOR_WARM_START = (".pdparams", ".pdiparams", ".npy", ".npz", ".tsv", ".vec")


class Needs(NamedTuple):
    """What a job can take values for."""

    parameters: list[str]
    tables: list[SparseTable]
    held: list[list[Held]]
    """By program."""
    inputs: Sequence[Path] = ()
    """By program, the folder of the model as it was written."""

    @staticmethod
    def of(job: Job) -> Needs:
        held, inputs = [role.held for role in job.roles], [role.input for role in job.roles]
        return Needs(list(job.verdicts), job.remote, held, inputs)

    @property
    def states(self) -> list[list[Held]]:
        return [[each for each in held if not each.parameter] for held in self.held]


class Warmth(NamedTuple):
    """What only a warm start has."""

    overlays: dict[str, Overlay]
    encoding: Encoding
    checkpoints: list[checkpoints.Saved]


@dataclass(frozen=True)
class Start:
    """A table may have been saved with another placement, rule or number of shards."""

    weights: dict[str, Tensor] = field(default_factory=dict)
    tables: dict[str, SavedTable] = field(default_factory=dict)
    states: list[list[dict[str, Tensor]]] = field(default_factory=list)
    """By program: trainer 0's, and then where each other trainer's differs."""
    saved: checkpoints.Saved | None = None
    """In a warm start, the checkpoint that gives the most weights."""
    folder: Path | None = None
    needs: Needs | None = None
    """Those of the job that it was checked against."""
    given: list[dict[str, Path]] = field(default_factory=list)
    """By program, all that the model brought. What counts of it is in `weights` and `states`."""
    seed: int = 0
    """For the initializers of what has no value."""
    warmth: Warmth | None = None
    applied: WarmStart = field(default_factory=WarmStart)
    """What the run's checkpoints record, so that no later warm start does it again."""

    @staticmethod
    def read(needs: Needs, folder: Path | None) -> Start:
        """Checks what can be checked before launch."""
        brought = [given.read(each) for each in needs.inputs]
        states = [[each.name for each in state if each.changes] for state in needs.states]
        for each in (each for table in needs.tables for each in table.state):
            states[each.program].append(each.variable)
        constants = [each.name for state in needs.states for each in state if not each.initialized]
        if folder is None:
            own = zip(brought, states)
            state = [[tensors_of({n: it[n] for n in names if n in it})] for it, names in own]
            start = Start(states=state, given=brought)
        else:
            start = Start.of_folder(folder, [*needs.parameters, *constants], states)
            start = replace(start, given=brought)
            fitting.require_complete(start, needs, folder)
        start = start.completed(needs)
        if folder and start.saved:
            fitting.check_same_model(start, needs, folder)
        return start

    def completed(self, needs: Needs) -> Start:
        """With what the model brought, and shown to fit the job."""
        start = self._with_given_weights(needs)
        fitting.check(start, needs)
        return replace(start, needs=needs)

    @property
    def is_warm(self) -> bool:
        return self.warmth is not None

    def overlay(self, name: str) -> Overlay:
        return self.warmth.overlays.get(name, Overlay()) if self.warmth else Overlay()

    def has_servers_adam(self, table: str) -> bool:
        """Whether its moments are from the servers' rule, for which no trainer kept the powers."""
        return table in self.tables and self.tables[table].layout.rule == RuleKind.ADAM

    def _with_given_weights(self, needs: Needs) -> Start:
        """Parameters and constants. An optimizer's state would not suit weights that are loaded."""
        constants = [each.name for state in needs.states for each in state if not each.changes]
        lacking = [name for name in (*needs.parameters, *constants) if name not in self.tables]
        found = {name: tensor for name in lacking if (tensor := self.given_weight(name))}
        return replace(self, weights={**found, **self.weights})

    def encoding(self) -> Encoding:
        """How the data's columns were encoded for these weights."""
        if self.warmth:
            return self.warmth.encoding
        return self.saved.encoding() if self.saved else Encoding()

    def given_weight(self, name: str) -> Tensor | None:
        """Where programs share a parameter, the first one's value counts."""
        return next((SavedTensor(files[name]) for files in self.given if name in files), None)

    @staticmethod
    def of_folder(folder: Path, weights: Sequence[str], states: Sequence[Sequence[str]]) -> Start:
        """A checkpoint, or else those of the variables that have a tensor file."""
        if checkpoints.exists(folder):
            saved = checkpoints.read(folder.absolute())
            saved_states = [list(map(tensors_of, program.states)) for program in saved.programs]
            return Start({**saved.weights}, saved.tables, saved_states, saved, folder.resolve())
        if folder.is_file():
            raise _needs_warm_start(folder)
        if not folder.is_dir():
            raise UsageError("load", f"{folder} is not a folder", "check the path")
        if (folder / "dense").is_dir() and not any(each.is_file() for each in folder.iterdir()):
            raise damaged(folder, f"{MANIFEST} is missing")
        folder = folder.absolute()
        found = {str(p.relative_to(folder)): p for p in folder.rglob("*") if p.is_file()}

        def named(names: Sequence[str]) -> dict[str, Tensor]:
            paths = {name: found.get(name) or found.get(tensors.file_name(name)) for name in names}
            return {name: SavedTensor(path) for name, path in paths.items() if path}

        files = named(weights)
        if not files:
            for path in sorted(it for it in found.values() if it.suffix in _FOR_WARM_START):
                raise _needs_warm_start(path)
        return Start(files, {}, [[named(names)] for names in states], folder=folder.resolve())

    def steps(self, program: int) -> int:
        programs = self.saved.programs if self.saved else []
        return programs[program].steps if program < len(programs) else 0

    def has(self, program: int, name: str) -> bool:
        return self.tensor(program, name) is not None or self._in_table(name) is not None

    def _in_table(self, name: str) -> tuple[SavedTable, int | None] | None:
        """A saved table, with the number of the state in its rows if the variable is one."""
        if name in self.tables:
            return self.tables[name], None
        for table in self.tables.values():
            for number, state in enumerate(table.layout.state):
                if state.variable == name:
                    return table, number
        return None

    def value(self, program: int, variable: Held, trainer: int = 0) -> NDArray[Any] | None:
        """The value of a variable that a trainer holds, if there is one.

        If the variable has grown, the value lacks the new rows.
        """
        name = variable.name
        if tensor := self.tensor(program, name, trainer):
            value = np.array(tensor.read())
        elif found := self._in_table(name):
            saved, state = found
            initial = 0 if state is None else saved.layout.state[state].initial
            value = np.full((saved.extent(), saved.layout.width), initial, np.float32)
            for keys, weights in saved.rows(state):
                if keys.max() >= len(value):
                    raise fitting.shrunk(name, saved.folder, int(keys.max()) + 1, len(value))
                value[keys] = weights
        else:
            return None
        first = self.given_weight(name) if variable.parameter else None
        if first and growth.has_grown(value.shape, variable.shape):
            value = growth.extended(value, first.read())
        if variable.is_learnt or (self.saved and name not in self.weights):
            finite.require_tensor(name, value, self.folder, frozen=variable.frozen)
        return value

    def rows(self, name: str) -> int | None:
        """How many rows a table had, if there is a value for it."""
        if saved := self.tables.get(name):
            return saved.extent()
        return len(self.weights[name].unpatched()) if name in self.weights else None

    def tensor(self, program: int, name: str, trainer: int = 0) -> Tensor | None:
        states = self.states[program] if program < len(self.states) else [{}]
        own = states[trainer] if 0 < trainer < len(states) else {}
        if name in self.weights and name not in own:
            return self.weights[name]
        return own.get(name) or states[0].get(name)

    def write_shards(self, table: SparseTable, folder: Path) -> bool:
        """Puts a remote table's rows where the servers can load them. False if it has none.

        It leaves out the keys of the table's overlay.
        """
        if table.format:
            self._write_with_state(table, folder)
        elif saved := self.tables.get(table.name):
            lines = self._checked(table, saved.all_lines())
            if saved.layout == shards.Layout.of(table):
                shards.deal(lines, folder, table.shards)
            else:
                shards.write(table, folder, shards.parse(lines, saved.layout))
        elif table.name in self.weights:
            shards.write(table, folder, self._tensor_rows(table))
        return table.name in self.tables or table.name in self.weights

    def _write_with_state(self, table: SparseTable, folder: Path) -> None:
        """Such a table always gets a row, with its seed."""
        layout, saved = stored_rows.format_of(table), self.tables.get(table.name)
        seed = seeds.of_initializer(self.seed, table.name, layout.seed) % stored_rows.SEEDS
        untrained = Untrained(layout.start, seed, table.bounded)
        lines: Iterable[shards.KeyedLine] = ()
        if saved and saved.untrained and carrying.keeps_untrained(table, saved.untrained):
            untrained, lines = saved.untrained, saved.lines()
        elif saved:
            lines = saved.all_lines()
        if saved:
            lines = carrying.from_lines(table, saved.layout, self._checked(table, lines))
        shards.deal(chain([stored_rows.header(table, untrained)], lines), folder, table.shards)
        if not saved and table.name in self.weights:
            states = {each: found.read() for each, found in self.states_of(table).items()}
            for each, value in states.items():
                finite.require_tensor(each.variable, value, self.folder)
            rows = self._tensor_rows(table)
            shards.append(table.on_servers, folder, carrying.from_tensors(table, rows, states))

    def _checked(
        self, table: SparseTable, lines: Iterable[shards.KeyedLine]
    ) -> Iterator[shards.KeyedLine]:
        wanted = self.overlay(table.name).other_lines(lines)
        return finite.checked_rows(table.name, wanted, self.folder)

    def _tensor_rows(self, table: SparseTable) -> Iterator[shards.Rows]:
        for first, part in arrays.in_parts(self.weights[table.name].read()):
            finite.require_tensor(table.name, part, self.folder)
            rows = shards.Rows(np.arange(first, first + len(part), dtype=np.uint64), part)
            yield from self.overlay(table.name).other_rows([rows])

    def states_of(self, table: SparseTable) -> dict[RowState, Tensor]:
        """What trainers held of the optimizer's state, when they held the table too."""
        found = {each: self.tensor(each.program, each.variable) for each in table.state}
        return {each: tensor for each, tensor in found.items() if tensor}

    def require_unchanged(self) -> None:
        """To be called once everything has been read."""
        if self.saved:
            self.saved.require_unchanged()
        for each in self.warmth.checkpoints if self.warmth else ():
            each.require_unchanged()


def _needs_warm_start(file: Path) -> UsageError:
    kind = f"a {file.suffix} file" if file.suffix in _FOR_WARM_START else "a file"
    return UsageError(
        "load",
        f"{file} is {kind}, and not a checkpoint or a folder of tensor files",
        "give it to run --warm-start, which reads .pdparams, .npy, .npz, .tsv and exports",
    )
