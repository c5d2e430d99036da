"""The options of `run`, `eval` and `predict`. The parser and a cluster's checks derive from them.

This module loads on Python 3.7, and without NumPy.
"""

# Each call in a default makes a field.
# ruff: noqa: RUF009

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from scull.errors import UsageError


class Agreement(Enum):
    """What the hosts of a cluster must have in common of an option."""

    NOTHING = auto()
    PRESENCE = auto()
    """All give it or none does. A path may differ from host to host."""
    VALUE = auto()


class UsedBy(Enum):
    """The members of a cluster that act on an option. The others drop it."""

    ALL = auto()
    TRAINERS = auto()
    LEADER = auto()


def _option(
    default: Any,
    agreement: Agreement = Agreement.NOTHING,
    used_by: UsedBy = UsedBy.ALL,
    **parsing: Any,
) -> Any:
    """`parsing` goes to argparse. A false default makes a switch, and an empty one a list."""
    if default is False:
        parsing = {"action": "store_true", **parsing}
    elif default == ():
        parsing = {"action": "append", "nargs": "+", **parsing}
    metadata = {"agreement": agreement, "used_by": used_by, "parsing": parsing}
    return field(default=default, metadata=metadata)


def _subject() -> Any:
    """The one argument that has no flag."""
    return field(default=Path(), metadata={"is_subject": True})


@dataclass(frozen=True)
class LaunchOptions:
    """What every command that starts processes takes."""

    data: tuple[str, ...] = _option((), used_by=UsedBy.TRAINERS)
    batch_size: int = _option(32, Agreement.VALUE, type=int)
    pipe_command: str | None = _option(None)
    sample_id: bool = _option(False, Agreement.VALUE)
    inference: Path | None = _option(None, type=Path)
    """The folder of the test program, which the Java side makes of --fetch and --program."""
    output: Path | None = _option(None, type=Path)
    keep: tuple[str, ...] = _option((), used_by=UsedBy.LEADER, nargs=1)
    log_dir: Path | None = _option(None, type=Path)
    json: bool = _option(False)
    debug: bool = _option(False)


@dataclass(frozen=True)
class RunOptions(LaunchOptions):
    job: Path = _subject()
    synthetic: bool = _option(False, Agreement.VALUE)
    epochs: int = _option(1, Agreement.VALUE, type=int)
    steps: int | None = _option(None, Agreement.VALUE, type=int)
    shuffle: bool = _option(False, Agreement.VALUE)
    seed: int = _option(0, Agreement.VALUE, type=int)
    drop_last: bool = _option(False, Agreement.VALUE)
    eval: tuple[str, ...] = _option((), used_by=UsedBy.LEADER)
    eval_every: str | None = _option(None, Agreement.VALUE)
    keep_best: str | None = _option(None, Agreement.VALUE)
    early_stop: int | None = _option(None, Agreement.VALUE, type=int)
    predict: tuple[str, ...] = _option((), used_by=UsedBy.LEADER)
    compare: bool = _option(False, used_by=UsedBy.LEADER)
    load: Path | None = _option(None, Agreement.PRESENCE, type=Path)
    warm_start: tuple[str, ...] = _option((), Agreement.PRESENCE, nargs=1)
    rewind: bool = _option(False, Agreement.VALUE)
    save: Path | None = _option(None, Agreement.PRESENCE, type=Path)
    save_every: str | None = _option(None, Agreement.VALUE)
    save_mode: str | None = _option(None, Agreement.VALUE, choices=("full", "base", "delta"))
    resume: bool = _option(False, Agreement.VALUE)
    max_restarts: int = _option(0, Agreement.VALUE, type=int)
    stop_timeout: float = _option(120, type=float)
    wait: float = _option(600, type=float)
    stall_timeout: float = _option(600, used_by=UsedBy.LEADER, type=float)
    orders: tuple[int, ...] = _option((), type=int, nargs=2, help=argparse.SUPPRESS)
    """If a Python loop directs the role: the descriptors for its orders, and for a failure."""
    joins: bool = False
    """Whether join.py started the role, so that the Java side has not looked at the job."""
    only_scores: bool = False
    """Whether it stands for `scull eval`, and trains nothing."""

    @property
    def examines(self) -> bool:
        """Whether it evaluates during training."""
        return (self.eval_every, self.keep_best, self.early_stop) != (None, None, None)

    def require_valid(self) -> None:
        if not self.wait > 0:
            raise UsageError("wait-option", f"--wait is {self.wait:g}", "give a number of seconds")
        if not self.stall_timeout >= 0:
            raise UsageError(
                "stall-option",
                f"--stall-timeout is {self.stall_timeout:g}",
                "give a number of seconds, or 0 for no limit",
            )
        for name in ("save_every", "save_mode", "resume"):
            if getattr(self, name) and not self.save:
                raise UsageError("save-option", f"{_flag(name)} needs a folder", "add --save DIR")
        if self.max_restarts < 0:
            raise UsageError(
                "restart-option", f"--max-restarts is {self.max_restarts}", "give 0 or more"
            )
        if not 0 <= self.stop_timeout < float("inf"):
            raise UsageError(
                "stop-option",
                f"--stop-timeout is {self.stop_timeout:g}",
                "give a number of seconds, or 0 to stop without saving",
            )
        if self.load and self.warm_start:
            raise UsageError(
                "warm-start-option",
                "--load and --warm-start both say where the job starts",
                "give the checkpoint to --warm-start too; a later path takes precedence",
            )
        if not (self.orders or self.only_scores) and bool(self.data) == self.synthetic:
            raise UsageError(
                "data-option", "give either --data or --synthetic", "see scull run --help"
            )

    def terms(self) -> dict[str, Any]:
        """What every host must have the same, by the name that a user knows it by."""
        terms: dict[str, Any] = {}
        for each in fields(self):
            value = getattr(self, each.name)
            agreement = each.metadata.get("agreement", Agreement.NOTHING)
            if agreement is not Agreement.NOTHING:
                terms[_flag(each.name)] = value if agreement is Agreement.VALUE else bool(value)
        return {**terms, "way of being started": not self.orders}

    def for_member(self, *, trains: bool, leads: bool) -> RunOptions:
        """Without what only other members use, such as files that this host need not have."""
        uses = {UsedBy.ALL: True, UsedBy.TRAINERS: trains, UsedBy.LEADER: leads}
        unused = [
            each for each in fields(self) if not uses[each.metadata.get("used_by", UsedBy.ALL)]
        ]
        defaults: dict[str, Any] = {each.name: each.default for each in unused}
        return replace(self, **defaults)


@dataclass(frozen=True)
class SubmitOptions(RunOptions):
    to: str = _option("slurm", choices=("slurm", "kubernetes"))
    dry_run: bool = _option(False)
    name: str | None = _option(None)
    image: str | None = _option(None)
    volume: tuple[str, ...] = _option((), nargs=1)
    demand: tuple[str, ...] = _option((), nargs=1)
    """From the Java side, for each group of roles: NAME:ROLE:COUNT:BYTES."""
    max_restarts: int = _option(3, type=int)

    def require_valid(self) -> None:
        super().require_valid()
        if self.to == "slurm" and (self.image or self.volume):
            raise UsageError(
                "submit-option",
                "--image and --volume are for Kubernetes",
                "leave them out: Slurm's nodes use this host's files",
            )

    def run_words(self) -> list[str]:
        """The arguments that give a role these options."""
        words = []
        for each in (each for each in fields(RunOptions) if "parsing" in each.metadata):
            value = getattr(self, each.name)
            if value != each.default:
                values = value if isinstance(value, tuple) else [value]
                words += [_flag(each.name) + ("" if v is True else f"={v}") for v in values]
        return [*words, "--", str(self.job)]

    def written_folders(self) -> list[Path]:
        return [each for each in (self.save, self.log_dir) if each]

    def read_paths(self) -> list[str | Path]:
        # One to warm-start from may be NAME=PATH.
        warm = [each if Path(each).exists() else each.split("=", 1)[-1] for each in self.warm_start]
        return [*self.data, *self.eval, *warm, *([self.load] if self.load else [])]


@dataclass(frozen=True)
class PredictOptions(LaunchOptions):
    model: Path = _subject()
    checkpoint: Path | None = _option(None, type=Path)
    servers: tuple[str, ...] = _option((), nargs=1)
    feeds: tuple[str, ...] = _option((), nargs=1)


@dataclass(frozen=True)
class EvalOptions(LaunchOptions):
    job: Path = _subject()
    checkpoint: Path | None = _option(None, type=Path)

    def as_run(self) -> RunOptions:
        """One that loads the checkpoint, takes no step, and evaluates."""
        common = {each.name: getattr(self, each.name) for each in fields(LaunchOptions)}
        run = RunOptions(**common, job=self.job, load=self.checkpoint, only_scores=True)
        return replace(run, data=(), eval=self.data, epochs=0)


_COMMANDS = {
    "run": RunOptions,
    "join": RunOptions,
    "submit": SubmitOptions,
    "eval": EvalOptions,
    "predict": PredictOptions,
}


def parse(arguments: Sequence[str]) -> tuple[str, RunOptions | EvalOptions | PredictOptions]:
    """The command's name, and its options."""
    parser = argparse.ArgumentParser("scull")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, options in _COMMANDS.items():
        command = commands.add_parser(name, argument_default=argparse.SUPPRESS)
        if name == "join":
            command.description = "Plays the role that Paddle's variables name."
            command.epilog = "scull run --help explains the options."
        for each in fields(options):
            if "parsing" in each.metadata:
                command.add_argument(_flag(each.name), **each.metadata["parsing"])
            elif "is_subject" in each.metadata:
                command.add_argument(each.name, type=Path)
    given = {
        name: tuple(word for words in value for word in words) if isinstance(value, list) else value
        for name, value in vars(parser.parse_args(arguments)).items()
    }
    chosen = str(given.pop("command"))
    return chosen, _COMMANDS[chosen](**given)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
