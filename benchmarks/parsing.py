"""Measures how many lines of data the launcher reads in a second of CPU time. It needs NumPy."""

from __future__ import annotations

import random
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from measuring import LAUNCHER

sys.path.insert(0, str(LAUNCHER))

from scull.data.feeds import Feed
from scull.data.multislot import Parser
from scull.data.sources import Line

LINES, BATCH, PASSES = 1024, 128, 5
ID_BITS, KEY_BITS = 20, 62

Slot = tuple[Feed, Callable[[random.Random], Sequence[object]]]


def keys(bits: int, fewest: int = 1, most: int = 1) -> Slot:
    feed = Feed("keys", "int64", (-1, 1), lod_level=int(most > 1))
    return feed, lambda rng: [rng.getrandbits(bits) for _ in range(rng.randint(fewest, most))]


def floats(count: int) -> Slot:
    feed = Feed("floats", "float32", (-1, count))
    return feed, lambda rng: [f"{rng.random():.4f}" for _ in range(count)]


CASES = {
    "28 fixed slots, 40 values": [keys(ID_BITS)] * 27 + [floats(13)],
    "26 fixed ids, and a sequence of 50": [keys(ID_BITS)] * 26 + [keys(ID_BITS, 50, 50)],
    "300 sequences of 1 to 3 keys, 62 bits each": [keys(KEY_BITS, 1, 3)] * 300,
    "The same, with 50 keys in one slot": [keys(KEY_BITS, 1, 3)] * 299 + [keys(KEY_BITS, 50, 50)],
}


def line(slots: Sequence[Slot], number: int) -> Line:
    rng = random.Random(number)
    drawn = [draw(rng) for _, draw in slots]
    text = " ".join(str(token) for values in drawn for token in (len(values), *values))
    return Line(Path("generated"), number, text.encode())


def best_rate(work: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return LINES / min(seconds() for _ in range(PASSES))


def measure(slots: Sequence[Slot]) -> tuple[float, float]:
    parser = Parser([replace(feed, name=str(place)) for place, (feed, _) in enumerate(slots)])
    lines = [line(slots, number + 1) for number in range(LINES)]
    batches = [lines[start : start + BATCH] for start in range(0, LINES, BATCH)]
    return (
        best_rate(lambda: list(map(parser.checked, lines))),
        best_rate(lambda: list(map(parser.batch, batches))),
    )


if __name__ == "__main__":
    print(f"{'lines per second':44}{'checked':>10}{'as arrays':>12}")
    for name, case in CASES.items():
        checked, as_arrays = measure(case)
        print(f"{name:44}{checked:10,.0f}{as_arrays:12,.0f}")
