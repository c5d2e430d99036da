"""What the manifests say of a table whose rows hold their optimizer's state."""

from __future__ import annotations

from dataclasses import dataclass

from scull.manifest.fields import Field


@dataclass(frozen=True)
class RowStart:
    """An initializer, as a function of a seed and a key."""

    kind: str
    center: float
    spread: float

    @staticmethod
    def read(fields: Field) -> RowStart:
        kind = fields["kind"].one_of(("constant", "uniform", "normal", "truncated_normal"))
        return RowStart(kind, fields["center"].number(), fields["spread"].number())


@dataclass(frozen=True)
class RowState:
    """A tensor of the table's shape that one program's optimizer keeps, such as a moment."""

    program: int
    slot: str
    variable: str
    initial: float

    @staticmethod
    def read(fields: Field) -> RowState:
        return RowState(
            fields["program"].whole(),
            fields["slot"].text(),
            fields["variable"].text(),
            fields["initial"].number(),
        )


@dataclass(frozen=True)
class Counting:
    """What the counts of shows and clicks decide."""

    as_columns: bool = False
    """Whether lookups give them in the place of the first two weights, as cvm expects."""
    least_shows: int = 0
    chance: float = 0
    """A key is admitted by one of these two, unless both are 0. Until then it has no mark."""

    @property
    def admits(self) -> bool:
        return bool(self.least_shows or self.chance)

    @property
    def stored_columns(self) -> int:
        """How many of them a pull gives."""
        return 2 if self.as_columns or self.least_shows else 0

    @staticmethod
    def read(fields: Field) -> Counting:
        return Counting(
            fields["as_columns"].flag(), fields["least_shows"].whole(), fields["chance"].number()
        )


@dataclass(frozen=True)
class RowFormat:
    """After any counts, a stored row has a mark, any last step, the weights, and each state."""

    start: RowStart
    seed: int
    """That of the initializer's op."""
    state: tuple[RowState, ...]
    powers: tuple[tuple[str, float], ...]
    """Adam's variables that every step multiplies by a base."""
    catch_up: str
    probes: tuple[str, ...]
    counting: Counting = Counting()

    @property
    def leading_columns(self) -> int:
        return 2 if self.probes else 1

    @staticmethod
    def read(fields: Field) -> RowFormat:
        powers = fields["powers"].each(lambda it: (it["variable"].text(), it["base"].number()))
        return RowFormat(
            RowStart.read(fields["start"]),
            int(fields["seed"].number()),
            tuple(fields["state"].each(RowState.read)),
            tuple(powers),
            fields["catch_up"].one_of(("none", "linear", "adam")),
            tuple(fields["probes"].texts()),
            Counting.read(fields["counting"]),
        )


@dataclass(frozen=True)
class Untrained:
    """What the keys hold that have no row."""

    start: RowStart
    seed: int
    bounded: bool
    """Otherwise they read as zeros when predicting, as do keys that are not admitted."""
    weights: float = 1.0
    velocity: float = 0.0
    """How much of its start a row holds in these two. Only weight decay changes them."""

    @staticmethod
    def read(fields: Field) -> Untrained:
        return Untrained(
            RowStart.read(fields["start"]),
            fields["seed"].whole(),
            fields["bounded"].flag(),
            fields["weights"].number(),
            fields["velocity"].number(),
        )
