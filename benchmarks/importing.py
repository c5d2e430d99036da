"""Whole commands on PIR files, at 1,000 slots and at four times as many."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from measuring import LAUNCHER, SCULL, median, row, run

SMALL, LARGE = 1_000, 4_000
MOST_SECONDS = 3
MOST_GROWTH = 1.2 * LARGE / SMALL
REPEATS = 3


def write_models(scratch: Path) -> None:
    sys.path.insert(0, str(LAUNCHER))
    from scull.environment import newest_python

    script = Path(__file__).with_name("write_pir_model.py")
    words = [newest_python(), script, scratch, SMALL, LARGE]
    subprocess.run([str(word) for word in words], check=True, capture_output=True)


def measure(scratch: Path) -> None:
    config = scratch / "job.yaml"
    config.write_text("optimizer: {type: adam, learning_rate: 0.001, lazy_mode: true}\n")
    job = ("-o", scratch / "job", "--trainers", 2)
    commands: dict[str, tuple[object, ...]] = {
        "transpile MODEL": ("transpile", "", *job),
        "transpile PREFIX": ("transpile", "saved", "--config", config, *job),
        "convert main.json": ("convert", "main.json", "-o", scratch / "main.pb"),
    }
    for what, (command, name, *flags) in commands.items():
        small, large = (
            median(
                [
                    run(SCULL, command, scratch / str(slots) / str(name), *flags)
                    for _ in range(REPEATS)
                ]
            )
            for slots in (SMALL, LARGE)
        )
        growth = large.seconds / small.seconds
        row(
            f"{what}, {SMALL:,} slots",
            f"{small.seconds:.2f} s",
            f"under {MOST_SECONDS} s",
            small.seconds < MOST_SECONDS,
        )
        figures = f"{large.seconds:.2f} s: {growth:.1f} times"
        row(f"{what}, {LARGE:,} slots", figures, f"at most {MOST_GROWTH}", growth <= MOST_GROWTH)
