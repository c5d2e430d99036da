"""What a scheduler is asked to run, in terms that suit any of them."""

from __future__ import annotations

import hashlib
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from scull.cluster.roster import LISTS
from scull.errors import UsageError, warn
from scull.options import SubmitOptions

SECONDS_TO_LEAVE = 10
"""What a role needs after the save that SIGTERM asks for, to end and to remove its files."""
# The estimate leaves out Paddle itself, the supervisor and the data's buffers.
_FOOTPRINT_MEBIBYTES = 1024
_HEADROOM = 1.25
# With a role and its numbers, it must fit the 63 characters of a host's name.
_NAME = re.compile(r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?")


class Group(NamedTuple):
    """Roles that need the same."""

    name: str
    kind: str
    """As TRAINING_ROLE spells it."""
    size: int
    mebibytes: int
    cpus: int

    @property
    def listed_in(self) -> str:
        return LISTS[self.kind]


@dataclass(frozen=True)
class Submission:
    name: str
    groups: list[Group]
    """In the order of a cluster's roster."""
    options: SubmitOptions
    folder: Path
    """Where the roles run, so that the user's relative paths keep their meaning."""

    @staticmethod
    def of(options: SubmitOptions, threads: int) -> Submission:
        if options.save:
            options = replace(options, resume=True)
        else:
            warn(
                "submit-option",
                "without --save, nothing is kept, and a job that is preempted starts over",
                "add --save DIR, on a file system that the hosts share",
            )
        groups = [_group(demand, threads) for demand in options.demand]
        return Submission(_name(options), groups, options, Path.cwd())

    @property
    def grace_seconds(self) -> int:
        return math.ceil(self.options.stop_timeout) + SECONDS_TO_LEAVE


def _group(demand: str, threads: int) -> Group:
    name, kind, count, estimate = demand.split(":")
    mebibytes = math.ceil(int(estimate) * _HEADROOM / 2**20) + _FOOTPRINT_MEBIBYTES
    return Group(name, kind, int(count), mebibytes, threads if kind == "TRAINER" else 1)


def _name(options: SubmitOptions) -> str:
    """Runs that save in one folder get one name, and neither scheduler runs two of a name."""
    if options.name is not None:
        if not _NAME.fullmatch(options.name):
            raise UsageError(
                "submit-option",
                f'--name is "{options.name}"',
                "give up to 40 small letters, digits and hyphens, and begin with a letter",
            )
        return options.name
    place = (options.save or options.job).resolve()
    words = re.findall(r"[a-z0-9]+", place.name.lower()[:24])
    return "-".join(["scull", *words, hashlib.sha256(bytes(place)).hexdigest()[:8]])
