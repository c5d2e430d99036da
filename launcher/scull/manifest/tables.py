"""The tables that the servers hold, as a manifest describes them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from scull.manifest import limits
from scull.manifest.facts import Holding, RuleKind
from scull.manifest.fields import Field, path_in
from scull.manifest.rows import RowFormat, RowState


class Rule(NamedTuple):
    """How the servers apply a gradient to a row."""

    kind: RuleKind
    rate: float
    betas: tuple[float, ...] = ()
    """Only Adam has them."""


@dataclass(frozen=True)
class SparseTable:
    id: int
    name: str
    rows: int
    width: int
    bounded: bool
    unread_row: int | None
    """The padding row, if every lookup pads with it."""
    shards: int
    accessor: str
    rule: Rule | None
    """None unless the servers apply the optimizer."""
    seed: str | None
    """The program that fills it at launch."""
    evicts: bool
    holding: Holding = Holding.SERVER_RULE
    format: RowFormat | None = None
    """None unless rows hold the state of an optimizer that trainers run."""

    @property
    def state(self) -> tuple[RowState, ...]:
        return self.format.state if self.format else ()

    @property
    def powers(self) -> tuple[tuple[str, float], ...]:
        return self.format.powers if self.format else ()

    @property
    def on_servers(self) -> SparseTable:
        """The table as the servers know it. Rows with state are just wider rows to them."""
        if not self.format:
            return self
        counts = self.format.counting.stored_columns
        return replace(
            self,
            width=counts + self.format.leading_columns + self.width * (1 + len(self.format.state)),
            accessor="ctr" if counts else "sparse",
            rule=Rule(RuleKind.SGD, 1),
            holding=Holding.SERVER_RULE,
            format=None,
        )


@dataclass(frozen=True)
class DenseTable:
    id: int
    is_summary: bool
    """Whether the servers let its values decay before they add a push, as data_norm wants."""
    size: int
    parameters: list[str]


@dataclass(frozen=True)
class Coordination:
    """The tables through which trainers talk to each other."""

    mailboxes: list[int]
    mailbox_size: int
    outboxes: list[int]
    outbox_size: int


def sparse_tables_of(owner: Field, manifest: Path) -> list[SparseTable]:
    def table(fields: Field) -> SparseTable:
        limits.check_table(fields["shards"].count(), fields["width"].count(), manifest)
        holding = fields["holding"].member(Holding)
        return SparseTable(
            id=fields["id"].whole(),
            name=fields["name"].text(),
            rows=fields["rows"].whole(),
            width=fields["width"].count(),
            bounded=fields["bounded"].flag(),
            unread_row=fields.get("unread_row", Field.whole, None),
            shards=fields["shards"].count(),
            accessor=fields["accessor"].one_of(("sparse", "ctr")),
            rule=_rule(fields["rule"]) if holding.servers_apply_optimizer else None,
            seed=fields.get("seed", lambda name: path_in(manifest, name), None),
            evicts=fields["evicts"].flag(),
            holding=holding,
            format=RowFormat.read(fields["format"]) if holding is Holding.ROW_STATE else None,
        )

    return owner["sparse_tables"].each(table)


def _rule(fields: Field) -> Rule:
    kind = fields["name"].member(RuleKind)
    betas = (fields["beta1"].number(), fields["beta2"].number()) if kind is RuleKind.ADAM else ()
    return Rule(kind, fields["rate"].number(), betas)


def dense_table_of(fields: Field) -> DenseTable:
    is_summary = fields["rule"].one_of(("sum", "summary")) == "summary"
    return DenseTable(
        fields["id"].whole(), is_summary, fields["size"].whole(), fields["parameters"].texts()
    )


def coordination_of(fields: Field) -> Coordination:
    return Coordination(
        mailboxes=fields["mailboxes"].wholes(),
        mailbox_size=fields["mailbox_size"].whole(),
        outboxes=fields["outboxes"].wholes(),
        outbox_size=fields["outbox_size"].whole(),
    )
