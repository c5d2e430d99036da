"""Checks that the hosts mean the same run, since nothing says that they share a file system."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scull.cluster.roster import Roster
from scull.errors import UsageError, warn
from scull.manifest.checkpoint import MANIFEST, Reading
from scull.manifest.job import MANIFEST as JOB_MANIFEST
from scull.manifest.runtimes import read_job
from scull.options import RunOptions
from scull.weights import given, saved
from scull.weights.warm.opening import located


def facts_of(options: RunOptions) -> dict[str, Any]:
    """What the other members are told of this one's run."""
    files = read_job(options.job).files
    programs = hashlib.sha256()
    # Each host that runs the startup program before it transpiles has drawn values of its own.
    for name in (each for each in files if Path(each).parent.name != given.FOLDER):
        programs.update(saved.checksum(options.job / name).encode())
    return {
        "job": saved.checksum(options.job / JOB_MANIFEST),
        "programs": programs.hexdigest(),
        "options": options.terms(),
    }


def start_of(options: RunOptions) -> str | None:
    """What tells this member's starting weights from others."""
    if options.load:
        return _identity(options.load)
    return repr(list(map(_warm_identity, options.warm_start))) if options.warm_start else None


def require_agreement(roster: Roster, facts: Mapping[str, Any], servers_load: bool) -> None:
    """Every member comes to the same conclusion. A table server takes no options."""
    leader, ours = roster.leader, facts[roster.leader.name]
    for member in roster.members:
        theirs = facts[member.name]
        if theirs["job"] != ours["job"]:
            raise UsageError(
                "cluster-mismatch",
                f"{member} has another job than {leader.name}",
                "transpile once, and copy that folder to every host",
            )
        if member.kind == "PSERVER" and not servers_load:
            continue
        for option, value in ours["options"].items():
            if theirs["options"][option] != value:
                raise UsageError(
                    "cluster-mismatch",
                    f"{member} has another {option} than {leader.name}",
                    "give the same command on every host",
                )
    differing = [m for m in roster.members if facts[m.name]["programs"] != ours["programs"]]
    if differing and roster.leads:
        warn(
            "cluster-programs",
            f"the programs of {differing[0]} are not byte for byte those of {leader.name}",
            "transpile once, and copy that folder to every host",
        )


def require_same_start(
    roster: Roster, starts: Mapping[str, str | None], options: RunOptions, servers_load: bool
) -> None:
    leader, ours, load = roster.leader, starts[roster.leader.name], options.load
    for member in roster.members:
        if ours and starts[member.name] != ours and (servers_load or member.kind != "PSERVER"):
            if options.warm_start and not options.load:
                raise UsageError(
                    "not-shared",
                    f"{member} finds other files under --warm-start than {leader.name}",
                    "keep them on a file system that the hosts share, or copy them there",
                )
            what = "has another checkpoint in" if starts[member.name] else "does not see"
            raise UsageError(
                "not-shared",
                f"{member} {what} {load or 'the folder of --load'}, which {leader.name} loads",
                "keep checkpoints on a file system that the hosts share, or copy the folder there",
            )


def require_same_data(roster: Roster, readings: Mapping[str, Reading]) -> None:
    """Each trainer takes every so many of the files, so other files would be skipped in part."""
    for member in roster.of_kind("TRAINER"):
        if differing := readings[member.name].differences(readings[roster.leader.name]):
            raise UsageError(
                "not-shared",
                f"{differing[0]} gives {member} other data than {roster.leader.name}",
                "files are dealt to the trainers in turn, so every trainer must see them all",
            )


@contextmanager
def probe_beside(folder: Path | None) -> Iterator[str | None]:
    """The name of a file that only hosts with the same file system will find."""
    if folder is None:
        yield None
        return
    with tempfile.NamedTemporaryFile(prefix=".scull-probe-", dir=_nearest(folder)) as file:
        yield Path(file.name).name


def finds_probe(folder: Path, name: str) -> bool:
    return (_nearest(folder) / name).exists()


def _nearest(folder: Path) -> Path:
    return next(each for each in folder.resolve().parents if each.exists())


def _warm_identity(argument: str) -> str | None:
    try:
        name, path = located(argument)
    except UsageError:
        return None
    return f"{name} {_identity(path) if path.is_dir() else path.stat().st_size}"


def _identity(folder: Path) -> str | None:
    if saved.exists(folder):
        return saved.checksum(folder / MANIFEST)
    if not folder.is_dir():
        return None
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    listing = "\n".join(f"{path.relative_to(folder)} {path.stat().st_size}" for path in files)
    return hashlib.sha256(listing.encode(errors="replace")).hexdigest()
