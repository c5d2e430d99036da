"""Simulates Adam and Adagrad on shared rows, for more writers than one machine can run.

python benchmarks/writers.py [STEPS [SEEDS]]

Writers take turns, so each push lands after one from every other writer has. The model adds up the
rows of six long-tailed slots, and has one dense layer that is never stale. It prints held-out loss.
"""

from __future__ import annotations

import sys
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SLOTS, KEYS, WIDTH, BATCH = 6, 1500, 4, 96
RATE, BETA1, BETA2, EPSILON = 0.004, 0.9, 0.999, 1e-8
WRITERS = (1, 2, 8, 9, 16, 32, 64, 128, 256)
ADAGRAD_RATE = 0.05
RULES = ("servers' Adam", "your Adam", "your Adam, beta1 = 0", "servers' Adagrad", "your Adagrad")
EFFECTS = np.random.default_rng(0).normal(0, 0.7, SLOTS * KEYS)


def clicks(rng: np.random.Generator, samples: int) -> tuple[Array, Array]:
    keys = np.floor(KEYS ** rng.random((samples, SLOTS))).astype(int) + np.arange(SLOTS) * KEYS
    return keys, rng.logistic(size=samples) < EFFECTS[keys].sum(axis=1)


def adam(row: Array, gradient: Array, step: Any, beta1: float = BETA1) -> Array:
    """A row is its weights and its two moments."""
    mean = beta1 * row[1] + (1 - beta1) * gradient
    square = BETA2 * row[2] + (1 - BETA2) * gradient**2
    move = mean / (1 - beta1**step) / (np.sqrt(square / (1 - BETA2**step)) + EPSILON)
    return np.array([row[0] - RATE * move, mean, square])


def change_of(read: Array, gradient: Array, step: int, beta1: float) -> Array:
    """What the pass train-rows pushes."""
    least = (1 - BETA2) * (1 - beta1**2 / BETA2) / (1 - beta1) ** 2 * read[1] ** 2
    change = adam(np.array([*read[:2], np.maximum(read[2], least)]), gradient, step, beta1) - read
    change[1] *= beta1 > 0
    return change


def adagrad_change(read: Array, gradient: Array, *, on_servers: bool) -> Array:
    """The sum of squares comes last in a row. The servers' lacks this step, and starts at 1."""
    root = np.sqrt(read[2] + 1) if on_servers else np.sqrt(read[2] + gradient**2) + 1e-6
    return np.array([-ADAGRAD_RATE * gradient / root, 0 * gradient, gradient**2])


def held_out_loss(rule: str, writers: int, steps: int, seed: int) -> float:
    rng = np.random.default_rng(seed)
    table, layer = np.zeros((3, SLOTS * KEYS, WIDTH)), np.zeros((3, WIDTH))
    table[0], layer[0] = rng.normal(0, 0.05, table[0].shape), rng.normal(0, 0.7, WIDTH)
    updates = np.zeros((SLOTS * KEYS, 1))
    on_the_way: deque[tuple[Array, Array]] = deque()
    for step in range(1, steps + 1):
        ids, clicked = clicks(rng, BATCH)
        pooled = table[0, ids].sum(axis=1)
        error = (1 / (1 + np.exp(-pooled @ layer[0])) - clicked) / BATCH
        keys, places = np.unique(ids, return_inverse=True)
        pushed = np.outer(np.bincount(places.ravel(), np.repeat(error, SLOTS)), layer[0])
        layer = adam(layer, error @ pooled, step)
        if rule == RULES[3]:
            pushed = pushed * BATCH / np.bincount(places.ravel())[:, None]
        elif rule == RULES[4]:
            pushed = adagrad_change(table[:, keys], pushed, on_servers=False)
        elif rule != RULES[0]:
            pushed = change_of(table[:, keys], pushed, step, BETA1 if rule == RULES[1] else 0)
        on_the_way.append((keys, pushed))
        if len(on_the_way) == writers:
            keys, pushed = on_the_way.popleft()
            updates[keys] += 1
            if rule == RULES[0]:
                table[:, keys] = adam(table[:, keys], pushed, updates[keys])
            elif rule == RULES[3]:
                table[:, keys] += adagrad_change(table[:, keys], pushed, on_servers=True)
            else:
                table[:, keys] += pushed
    ids, clicked = clicks(np.random.default_rng(1000), 20_000)
    logits = table[0, ids].sum(axis=1) @ layer[0]
    return float(np.mean(np.logaddexp(0, logits) - clicked * logits))


def main(steps: int = 2000, seeds: int = 3) -> None:
    np.seterr(all="ignore")
    print("| Writers |", " | ".join(map(str, WRITERS)), "|")
    for rule in RULES:
        losses = [[held_out_loss(rule, n, steps, s) for s in range(seeds)] for n in WRITERS]
        print(f"| {rule} |", " | ".join(f"{np.mean(each):.3f}" for each in losses), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
