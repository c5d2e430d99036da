"""Whole commands on synthetic models, as those grow."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from measuring import JAR, SCULL, Run, row, run

MOST_GROWTH = 12
HEAP = "-Xmx1g"
KINDS = {
    "async": (),
    "sync": ("--mode", "sync"),
    "half-async": ("--mode", "half-async"),
    "geo": ("--mode", "geo"),
    "classic": ("--runtime", "classic"),
    "heter": ("--heter",),
}


class Size(NamedTuple):
    slots: int = 4
    tables: int = 1
    layers: int = 3
    activations: int = 0
    accelerators: int = 1


TENFOLD = {
    "slots": (Size(slots=1000), Size(slots=10_000)),
    "layers": (Size(layers=300), Size(layers=3000)),
    "tables": (Size(slots=300, tables=300), Size(slots=3000, tables=3000)),
    "stages": (Size(layers=200, accelerators=4), Size(layers=2000, accelerators=40)),
}
LARGEST = {
    "50,000 slots": Size(slots=50_000),
    "a chain of 100,000": Size(activations=100_000),
    "12,500 layers": Size(layers=12_500),
}


def tenfold(scratch: Path) -> None:
    for growing, pair in TENFOLD.items():
        kinds = ["heter"] if growing == "stages" else list(KINDS)
        small, large = (_commands(_model(size, scratch), kinds, scratch) for size in pair)
        for what, first in small.items():
            second = large[what]
            time, memory = second.seconds / first.seconds, second.megabytes / first.megabytes
            figures = f"{second.seconds:.1f} s: time {time:.1f} times, memory {memory:.1f} times"
            met = max(time, memory) <= MOST_GROWTH
            row(f"{growing}, {what}", figures, f"at most {MOST_GROWTH}", met)


def largest(scratch: Path) -> None:
    for shape, size in LARGEST.items():
        model = _model(size, scratch)
        ops = json.loads((model / "model.json").read_text())["ops"]
        for what, done in _commands(model, ["async"], scratch, HEAP).items():
            print(f"  {shape}, {ops:,} ops, {what}: {done.seconds:.1f} s with {HEAP}", flush=True)


def _model(size: Size, scratch: Path) -> Path:
    run("java", "-cp", JAR, "scull.benchmarks.WriteModel", scratch / "model", *size)
    return scratch / "model"


def _commands(model: Path, kinds: list[str], scratch: Path, heap: str = "") -> dict[str, Run]:
    """`check` and `explain` get the job of the first kind."""
    commands: dict[str, tuple[object, ...]] = {
        kind: ("transpile", model, "-o", scratch / kind, *KINDS[kind]) for kind in kinds
    }
    commands["check"] = ("check", scratch / kinds[0])
    commands["explain"] = ("explain", scratch / kinds[0])
    commands["infer"] = ("infer", model, "--fetch", "loss", "-o", scratch / "test.pb")
    return {what: run(SCULL, *words, java_options=heap) for what, words in commands.items()}
