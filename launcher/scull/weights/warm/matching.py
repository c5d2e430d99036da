"""Decides, for each weight of a job, which of the sources' values it starts from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from scull.manifest.job import Held
from scull.manifest.tables import SparseTable
from scull.weights import given, growth
from scull.weights.fitting import same_shape
from scull.weights.layers import SavedTable, Tensor
from scull.weights.overlay import Vectors
from scull.weights.start import Needs
from scull.weights.warm.source import Source, Value

_FLOATS = ("float16", "float32", "float64")


class Target(NamedTuple):
    """A variable of the job."""

    name: str
    dtype: str
    shape: list[int]
    """A hashed table has -1 rows."""
    may_grow: bool = False
    frozen: bool = False
    table: SparseTable | None = None
    """If the servers hold it."""

    @staticmethod
    def held(held: Held) -> Target:
        may_grow = held.looked_up and held.initialized
        return Target(
            held.name, held.dtype, held.shape, may_grow, held.frozen or not held.is_learnt
        )

    @staticmethod
    def remote(table: SparseTable) -> Target:
        shape = [table.rows if table.bounded else -1, table.width]
        return Target(table.name, "float32", shape, may_grow=True, table=table)


class Offer(NamedTuple):
    source: Source
    entry: str

    @property
    def value(self) -> Value:
        return self.source.values[self.entry]


@dataclass
class Match:
    target: Target
    whole: Offer | None = None
    vectors: list[Offer] = field(default_factory=list)
    """Those that are laid over it."""
    why_not: str = "no source has it"
    """Counts only if nothing is kept."""

    @property
    def offers(self) -> list[Offer]:
        return [*([self.whole] if self.whole else []), *self.vectors]


class Names:
    """What a variable of the job may be called in a source."""

    def __init__(self, needs: Needs) -> None:
        self._keys: dict[str, list[str]] = {}
        for key, name in given.state_dicts(needs.inputs).keys.items():
            self._keys.setdefault(name, []).append(key)

    def candidates(self, name: str, source: Source) -> list[str]:
        """The best first. What was renamed no longer answers to its old name."""
        own = [name, *self._keys.get(name, ())]
        earlier = [old for old, new in source.settings.renames.items() if new in own]
        gone = {source.entry(old) or old for old in source.settings.renames}
        return earlier + [each for each in own if (source.entry(each) or each) not in gone]

    def offer(self, name: str, source: Source) -> Offer | None:
        entries = map(source.entry, self.candidates(name, source))
        return next((Offer(source, entry) for entry in entries if entry), None)


def targets_of(needs: Needs) -> list[Target]:
    """The parameters, and the constants that nothing else gives a value."""
    held = (each for program in needs.held for each in program)
    found = {it.name: Target.held(it) for it in held if it.parameter or not it.initialized}
    found.update({table.name: Target.remote(table) for table in needs.tables})
    return sorted(found.values(), key=lambda target: target.name)


def match(target: Target, sources: Sequence[Source], names: Names, used: set[Source]) -> Match:
    """A later source takes precedence. Adds those that have something fitting to `used`."""
    found = Match(target)
    allowed = [source for source in sources if target.name not in source.settings.fresh]
    if len(allowed) < len(sources):
        found.why_not = "job.yaml says so"
    for offer in filter(None, (names.offer(target.name, source) for source in allowed)):
        if why := _misfit(offer.value, target):
            found.why_not = f"in {offer.source.path} it {why}"
            continue
        used.add(offer.source)
        if isinstance(offer.value, Vectors):
            found.vectors.append(offer)
        else:
            found.whole, found.vectors = offer, []
    return found


def dtype_of(value: NDArray[Any]) -> str:
    return value.dtype.name.replace("uint16", "bfloat16")


def shape_of(value: Tensor | SavedTable, target: Target) -> list[int]:
    if isinstance(value, SavedTable):
        return [-1 if target.shape[:1] == [-1] else value.extent(), value.layout.width]
    return list(value.unpatched().shape)


def _misfit(value: Value, target: Target) -> str | None:
    declared = f"{target.dtype}{target.shape}".replace("[-1,", "[any,")
    if isinstance(value, Vectors):
        if target.dtype not in _FLOATS or target.shape[1:] != [value.width]:
            return f"has rows of {value.width:,} values, but the job has {declared}"
        beyond = [key for key in value.ordered[-1:].tolist() if key >= target.shape[0] >= 0]
        return f"has the key {beyond[0]}, but the job has {declared}" if beyond else None
    dtype = "float32" if isinstance(value, SavedTable) else dtype_of(value.unpatched())
    shape = shape_of(value, target)
    converts = dtype in _FLOATS and target.dtype in _FLOATS and not isinstance(value, SavedTable)
    is_alike = same_shape(shape, target.shape) and (len(shape) == 2 or not target.table)
    fits = is_alike or (target.may_grow and growth.has_grown(shape, target.shape))
    if fits and (dtype == target.dtype or converts):
        return None
    return f"is {dtype}{shape}, but the job has {declared}".replace("[-1,", "[any,")
