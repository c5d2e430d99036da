"""Carries over what lasts beside the weights. An optimizer's state comes only with its weight."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from scull.manifest.facts import RuleKind
from scull.weights import carrying, finite, shards
from scull.weights.arrays import Array, converted
from scull.weights.fitting import same_shape
from scull.weights.layers import SavedTable, SavedTensor, Tensor
from scull.weights.overlay import Vectors
from scull.weights.start import Needs
from scull.weights.warm.matching import Match, Names, Offer, Target, dtype_of, shape_of
from scull.weights.warm.source import Source

# Adamax and Adagrad both call a state "moment": one's is a mean, and the other's a sum of squares.
_OF_ADAMAX = "_inf_norm_0"


class _Wanted(NamedTuple):
    program: int
    target: Target


class Carried:
    """The state for a job's start, and what can be said of it."""

    def __init__(
        self, needs: Needs, brought: Sequence[Mapping[str, Tensor]], matches: Sequence[Match]
    ) -> None:
        self.states: list[list[dict[str, Tensor]]] = [[{}] for _ in needs.held]
        self.tables: dict[str, SavedTable] = {}
        """With the state in their rows named as in the job."""
        self.shares: dict[str, float] = {}
        """For each kept weight that has optimizer state, how much of that is kept."""
        self.taken: set[tuple[Source, str | None]] = set()
        self._wanted: dict[str | None, list[_Wanted]] = defaultdict(list)
        kept = {each.target.name for each in matches if each.offers}
        for owner, wanted in _owned(needs, {each.target.name for each in matches}):
            self._wanted[owner].append(wanted)
            if owner not in kept and (own := brought[wanted.program].get(wanted.target.name)):
                self.states[wanted.program][0][wanted.target.name] = own
        for each in matches:
            if each.whole:
                self._with_weight(each.target, each.whole)
            elif each.vectors and self._wanted[each.target.name]:
                self.shares[each.target.name] = 0

    def take_the_rest(self, sources: Sequence[Source], names: Names) -> None:
        """What belongs to no weight, such as a running mean, goes by its own name."""
        for wanted in self._wanted[None]:
            for source in (
                it for it in sources[::-1] if wanted.target.name not in it.settings.fresh
            ):
                candidates = names.candidates(wanted.target.name, source)
                if self._take(wanted, source, candidates, wanted.target.shape):
                    break

    def _with_weight(self, weight: Target, offer: Offer) -> None:
        source, value, wanted = offer.source, offer.value, self._wanted[weight.name]
        assert not isinstance(value, Vectors)
        stems, shape = source.names(offer.entry), shape_of(value, weight)
        suffixes = [each.target.name.removeprefix(weight.name) for each in wanted]
        had = {name for stem in stems if source.state(0, name := stem + _OF_ADAMAX)}
        if isinstance(value, SavedTable):
            value = _renamed(value, stems, weight.name)
            had.update(it.variable for it in value.layout.state if it.variable.endswith(_OF_ADAMAX))
        is_alike = bool(had) == (_OF_ADAMAX in suffixes)
        in_rows: set[str] = set()
        if isinstance(value, SavedTable):
            value = value if is_alike else _renamed(value, [weight.name], "")
            self.tables[weight.name], in_rows = value, _state_in_rows(value, weight)
        found = 0
        for each, suffix in zip(wanted, suffixes):
            # A state of its weight's shape has grown with it.
            fitting = shape if each.target.shape == weight.shape else each.target.shape
            is_taken = is_alike and self._take(each, source, [it + suffix for it in stems], fitting)
            found += is_taken or each.target.name in in_rows
        if wanted:
            self.shares[weight.name] = found / len(wanted)
        elif (table := weight.table) and table.rule and table.rule.kind != RuleKind.SGD:
            is_same = isinstance(value, SavedTable) and value.layout == shards.Layout.of(table)
            self.shares[weight.name] = is_same

    def _take(
        self, wanted: _Wanted, source: Source, names: Sequence[str], shape: list[int]
    ) -> bool:
        target, trainers = wanted.target, self.states[wanted.program]
        for name in names:
            found = source.state(wanted.program, name)
            value = found[0].unpatched() if found else None
            if value is None or dtype_of(value) != target.dtype:
                continue
            if same_shape(list(value.shape), shape):
                for rank, tensor in found.items():
                    trainers += [{} for _ in range(len(trainers), rank + 1)]
                    trainers[rank][target.name] = checked(tensor, target)
                self.taken.add((source, source.entry(name)))
                return True
        return False


def checked(tensor: Tensor, target: Target) -> Tensor:
    """In the job's type, and known to be finite."""
    value = tensor.unpatched()
    dtype = "uint16" if target.dtype == "bfloat16" else target.dtype
    if not (isinstance(tensor, SavedTensor) and value.dtype == dtype):
        tensor = Array(tensor.path, converted(tensor.read(), dtype))
    finite.require_tensor(target.name, tensor.unpatched(), tensor.path, frozen=target.frozen)
    return tensor


def _owned(needs: Needs, weights: set[str]) -> Iterator[tuple[str | None, _Wanted]]:
    """Each state, with the weight that it belongs to. Paddle names it after that."""
    for table in needs.tables:
        for state in table.state:
            target = Target.remote(table)._replace(name=state.variable)
            yield table.name, _Wanted(state.program, target)
    for program, states in enumerate(needs.states):
        for each in (each for each in states if each.changes and each.name not in weights):
            words = each.name.split("_")
            stems = ("_".join(words[:count]) for count in range(len(words) - 1, 0, -1))
            owner = next((stem for stem in stems if stem in weights), None)
            yield owner, _Wanted(program, Target.held(each))


def _renamed(table: SavedTable, stems: Sequence[str], name: str) -> SavedTable:
    def own(variable: str) -> str:
        stem = next((each for each in stems if variable.startswith(f"{each}_")), None)
        return variable if stem is None else name + variable.removeprefix(stem)

    state = tuple(replace(each, variable=own(each.variable)) for each in table.layout.state)
    return table._replace(layout=table.layout._replace(state=state))


def _state_in_rows(saved: SavedTable, weight: Target) -> set[str]:
    table = weight.table
    if not (table and table.format):
        return {each.variable for each in saved.layout.state}
    lacking = carrying.lacking(table, saved.layout)
    powers = [name for name, _ in table.powers if saved.layout.rule == RuleKind.ADAM]
    return {*powers, *(each.variable for each in table.state if each not in lacking)}
