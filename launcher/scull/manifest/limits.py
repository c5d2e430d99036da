"""Holds manifests to the limits of docs/limits.md, and their paths to their own folder."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from scull.errors import UsageError

MANIFEST_BYTES = 256 << 20
MANIFEST_LEVELS = 100
COUNTS = {"servers": 10_000, "trainers": 10_000, "threads": 1_024}
SHARDS = 100_000
ROW_WIDTH = 1_000_000
PIPELINE_PROCESSES = 100_000


def read_json(path: Path) -> Any:
    """Raises OSError or ValueError for a file that is unreadable or not JSON."""
    _require(path.stat().st_size, MANIFEST_BYTES, "bytes", path)
    content = bytearray()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            content += block
            _require(len(content), MANIFEST_BYTES, "bytes", path)
    try:
        value = json.loads(content)
    except RecursionError:
        raise _exceeded(MANIFEST_LEVELS, "levels of nesting", path) from None
    level = [value]
    for _ in range(MANIFEST_LEVELS):
        level = [inner for each in level for inner in _children(each)]
    if any(isinstance(each, (dict, list)) for each in level):
        raise _exceeded(MANIFEST_LEVELS, "levels of nesting", path)
    return value


def check_counts(counts: dict[str, int], path: Path) -> None:
    for counted, found in counts.items():
        _require(found, COUNTS[counted], counted, path)


def check_stages(replicas: list[int], path: Path) -> None:
    _require(max(replicas, default=0), COUNTS["trainers"], "trainers", path)
    _require(sum(replicas), PIPELINE_PROCESSES, "processes in its stages", path)


def check_table(shards: int, width: int, path: Path) -> None:
    _require(shards, SHARDS, "shards in a table", path)
    _require(width, ROW_WIDTH, "values in a table's row", path)


def require_inside(name: str, manifest: Path) -> None:
    if "\0" in name or {"", ".", ".."} & set(name.split("/")):
        raise UsageError(
            "path-outside",
            f"{manifest} names {json.dumps(name)}, which is no path inside its folder",
            "it was edited or damaged: copy it again, or make it anew",
        )


def _children(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _require(found: int, most: int, counted: str, path: Path) -> None:
    if found > most:
        raise _exceeded(most, counted, path)


def _exceeded(most: int, counted: str, path: Path) -> UsageError:
    return UsageError(
        "over-limit",
        f"{path} has more than {most:,} {counted}, which is Scull's limit",
        "check that it is what you meant to give; docs/limits.md lists the limits",
    )
