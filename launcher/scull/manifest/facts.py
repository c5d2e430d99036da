"""The plan's facts, as scull.plan.facts has them in Java."""

from __future__ import annotations

from enum import Enum


class Holding(str, Enum):
    """How servers and trainers share the work on an embedding table."""

    SERVER_RULE = "server_rule"
    """Trainers pull a batch's rows and push their gradients, to which the servers apply a rule."""
    ROW_STATE = "row_state"
    """Trainers pull rows with their optimizer's state, update them, and push the change."""
    TRAINER_COPY = "trainer_copy"
    """Each trainer trains a whole copy, and the servers add up the changes. This is geo mode."""

    @property
    def trainers_pull_rows(self) -> bool:
        return self is not Holding.TRAINER_COPY

    @property
    def servers_apply_optimizer(self) -> bool:
        return self is Holding.SERVER_RULE


class RuleKind(str, Enum):
    """The update rules that servers have for a row."""

    SGD = "sgd"
    ADAM = "adam"
    ADAGRAD = "adagrad"
