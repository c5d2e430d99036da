"""Who takes part in a job and who this process is, from the variables of Paddle's launcher."""

from __future__ import annotations

import re
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scull.errors import ScullError, UsageError

SERVERS = "PADDLE_PSERVERS_IP_PORT_LIST"
TRAINERS = "PADDLE_TRAINER_ENDPOINTS"
HETER_WORKERS = "PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST"
_STAGE_SIZES = "PADDLE_STAGE_TRAINERS_NUM"
_ENDPOINT = re.compile(r"([\w-]{1,63}(?:\.[\w-]{1,63})*\.?):(\d{1,5})", re.ASCII)
LISTS = {"PSERVER": SERVERS, "TRAINER": TRAINERS, "HETER_TRAINER": HETER_WORKERS}


class Member(NamedTuple):
    """One process of the job."""

    name: str
    kind: str
    """As TRAINING_ROLE spells it."""
    rank: int
    """Among those of its kind."""
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.name} ({self.host}:{self.port})"


@dataclass(frozen=True)
class Roster:
    members: list[Member]
    """The servers, then the trainers, then the heter workers by stage."""
    me: Member

    @property
    def leader(self) -> Member:
        return self.of_kind("TRAINER")[0]

    @property
    def leads(self) -> bool:
        return self.me == self.leader

    def of_kind(self, kind: str) -> list[Member]:
        return [member for member in self.members if member.kind == kind]

    @staticmethod
    def read(variables: Mapping[str, str], servers: int, replicas: Sequence[int]) -> Roster:
        """`replicas` is the job's number of trainers, or of each stage's processes."""
        kind = variables.get("TRAINING_ROLE", "")
        if kind not in LISTS:
            raise _bad_variable(variables, "TRAINING_ROLE", "PSERVER, TRAINER or HETER_TRAINER")
        lists = {each: endpoints(variables, name) for each, name in LISTS.items()}
        _require_counts(variables, lists, servers, replicas)
        seats = [f"stage-{s}.{r}" for s, count in enumerate(replicas) for r in range(count)]
        names = [f"server-{rank}" for rank in range(servers)]
        names += seats if len(replicas) > 1 else [f"trainer-{rank}" for rank in range(replicas[0])]
        places = [(each, *place) for each in lists for place in enumerate(lists[each])]
        members = [Member(n, each, rank, *at) for n, (each, rank, at) in zip(names, places)]
        _require_distinct(members)
        return Roster(members, _find_self(variables, [m for m in members if m.kind == kind]))


def endpoints(variables: Mapping[str, str], name: str) -> list[tuple[str, int]]:
    words = variables.get(name, "").replace(",", " ").split()
    matches = filter(None, map(_ENDPOINT.fullmatch, words))
    found = [(match[1], int(match[2])) for match in matches if 0 < int(match[2]) < 1 << 16]
    if len(found) < len(words) or (not found and name != HETER_WORKERS):
        raise _bad_variable(variables, name, "a list of HOST:PORT, with commas between")
    return found


def _stage_sizes(variables: Mapping[str, str]) -> list[int]:
    """Empty for a server, which Paddle's launcher does not tell."""
    return [int(size) for size in re.findall(r"\d{1,9}", variables.get(_STAGE_SIZES, ""))]


def _require_counts(
    variables: Mapping[str, str],
    lists: Mapping[str, Sequence[object]],
    servers: int,
    replicas: Sequence[int],
) -> None:
    stated = variables.get("PADDLE_TRAINERS_NUM", "").strip() or str(replicas[0])
    sizes = _stage_sizes(variables) or list(replicas)
    heter = "--heter, and with heter.replicas in job.yaml"
    for what, wanted, name, found, setting in (
        ("servers", servers, SERVERS, len(lists["PSERVER"]), "--servers"),
        ("trainers", replicas[0], TRAINERS, len(lists["TRAINER"]), "--trainers"),
        ("trainers", replicas[0], "PADDLE_TRAINERS_NUM", stated, "--trainers"),
        ("heter workers", sum(replicas[1:]), HETER_WORKERS, len(lists["HETER_TRAINER"]), heter),
        ("processes by stage", list(replicas), _STAGE_SIZES, sizes, heter),
    ):
        if str(wanted) != str(found):
            raise ScullError(
                "cluster-count",
                f"the job's number of {what} is {wanted}, but {name} has {found}",
                f"launch as many as the job has, or transpile it again with {setting}",
            )


def _require_distinct(members: Sequence[Member]) -> None:
    owners: dict[tuple[str, int], Member] = {}
    for member in members:
        owner = owners.setdefault((member.host, member.port), member)
        if owner != member:
            raise UsageError(
                "cluster-variable",
                f"{owner.name} and {member.name} are both at {member.host}:{member.port}",
                "give each role a port of its own",
            )


def _find_self(variables: Mapping[str, str], peers: Sequence[Member]) -> Member:
    """By address first: the old launcher numbers trainers by host, and not by their list."""
    host, port = variables.get("POD_IP", ""), variables.get("PADDLE_PORT", "").strip()
    at_port = [member for member in peers if str(member.port) == port]
    for member in at_port:
        if member.host == host:
            return member
    if variables["TRAINING_ROLE"] == "TRAINER" and "PADDLE_TRAINER_ID" in variables:
        by_rank = {str(member.rank): member for member in peers}
        if variables["PADDLE_TRAINER_ID"].strip() not in by_rank:
            raise _bad_variable(variables, "PADDLE_TRAINER_ID", f"from 0 to {len(peers) - 1}")
        return by_rank[variables["PADDLE_TRAINER_ID"].strip()]
    # The new launcher gives the hostname's address, even where the list has another of this host's.
    local = [member for member in at_port if is_local(member.host)]
    if len(local) == 1:
        return local[0]
    raise UsageError(
        "cluster-variable",
        f'POD_IP and PADDLE_PORT give "{host}:{port}",'
        f" which is not in {LISTS[variables['TRAINING_ROLE']]}",
        "set them to this role's entry in that list",
    )


def is_local(host: str) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((host, 0))
        except OSError:
            return False
    return True


def _bad_variable(variables: Mapping[str, str], name: str, expected: str) -> UsageError:
    found = f'"{variables[name]}"' if variables.get(name) else "not set"
    return UsageError(
        "cluster-variable",
        f"{name} is {found}, and must be {expected}",
        "start the role with python -m paddle.distributed.launch, or set its variables as it does",
    )
