"""Simulates what keeping hot rows does to Adam, by its rate and the number of trainers.

python benchmarks/kept_rows.py

Trainers take turns. The model adds a weight for each of six long-tailed slots to two products of
their vectors. It prints held-out loss, with every step's rows sent and with rows kept for
so many updates.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SLOTS, KEYS, WIDTH, BATCH, STEPS, SEEDS = 6, 300, 4, 64, 1200, 3
PAIRS = ((0, 1), (2, 3))
BETA2, EPSILON = 0.999, 1e-8
RATES, TRAINERS = (0.001, 0.002, 0.01, 0.03, 0.1), (2, 4, 8)
# As KeptRows and OwnOptimizer in Java have them.
UNSENT_UPDATES, MOST_FORGOTTEN, MOST_WITH_MOMENTUM = 16, 0.801, 4


def logits(rows: Array) -> Array:
    products = sum(rows[:, a, 1:] * rows[:, b, 1:] for a, b in PAIRS)
    return np.asarray(rows[:, :, 0].sum(axis=1) + np.sum(products, axis=1))


def clicks(rng: np.random.Generator, truth: Array, samples: int) -> tuple[Array, Array]:
    ids = (KEYS ** rng.random((samples, SLOTS))).astype(int) + np.arange(SLOTS) * KEYS
    return ids, rng.logistic(size=samples) < logits(truth[ids])


def gradient(weights: Array, places: Array, clicked: Array) -> Array:
    rows = weights[places]
    slopes = np.zeros_like(rows)
    slopes[:, :, 0] = 1
    for a, b in PAIRS:
        slopes[:, a, 1:], slopes[:, b, 1:] = rows[:, b, 1:], rows[:, a, 1:]
    errors = (1 / (1 + np.exp(-logits(rows))) - clicked) / BATCH
    total = np.zeros_like(weights)
    np.add.at(total, places, slopes * errors[:, None, None])
    return total


def adam(rows: Array, slope: Array, step: int, rate: float, beta1: float) -> Array:
    """A row is its weights and its two moments."""
    mean = beta1 * rows[1] + (1 - beta1) * slope
    square = BETA2 * rows[2] + (1 - BETA2) * slope**2
    move = mean / (1 - beta1**step) / (np.sqrt(square / (1 - BETA2**step)) + EPSILON)
    return np.array([rows[0] - rate * move, mean, square])


class Trainer:
    def __init__(self, servers: Array, trainers: int, beta1: float) -> None:
        self._servers, self._trainers, self._beta1 = servers, trainers, beta1
        self.rows, self._traded = servers.copy(), servers.copy()
        self.updates = np.zeros(servers.shape[1], int)

    def trade(self, keys: Array) -> None:
        change = self.rows[:, keys] - self._traded[:, keys]
        forgotten = self._trainers * (1 - self._beta1 ** self.updates[keys])
        change[1] *= (MOST_FORGOTTEN / np.maximum(forgotten, MOST_FORGOTTEN))[:, None]
        self._servers[:, keys] += change
        self.rows[:, keys] = self._traded[:, keys] = self._servers[:, keys]
        self.updates[keys] = 0


def held_out_loss(trainers: int, rate: float, due: int, seed: int) -> float:
    """A row is traded after `due` updates. With 1, each push lands after the others' next steps."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 0.6, (SLOTS * KEYS, WIDTH))
    servers = np.zeros((3, *truth.shape))
    servers[0] = rng.normal(0, 0.1, truth.shape)
    beta1 = 0.9 if trainers <= MOST_WITH_MOMENTUM else 0.0
    team = [Trainer(servers, trainers, beta1) for _ in range(trainers)]
    for step in range(1, STEPS + 1):
        trainer = team[step % trainers]
        ids, clicked = clicks(rng, truth, BATCH)
        keys, places = np.unique(ids, return_inverse=True)
        if due == 1:
            trainer.trade(np.flatnonzero(trainer.updates))
        trainer.trade(keys[trainer.updates[keys] % due == 0])
        rows = trainer.rows[:, keys]
        slope = gradient(rows[0], places.reshape(ids.shape), clicked)
        trainer.rows[:, keys] = adam(rows, slope, step, rate, beta1)
        trainer.updates[keys] += 1
    for trainer in team:
        trainer.trade(np.flatnonzero(trainer.updates))
    ids, clicked = clicks(rng, truth, 20_000)
    scores = logits(servers[0, ids])
    return float(np.mean(np.logaddexp(0, scores) - clicked * scores))


def main() -> None:
    print("| Rate |", " | ".join(map(str, RATES)), "|")
    for trainers in TRAINERS:
        usual = UNSENT_UPDATES // trainers
        for due in (1, usual, 2 * usual):
            name = f"{due} updates" if due > 1 else "sent"
            runs = [[held_out_loss(trainers, rate, due, s) for s in range(SEEDS)] for rate in RATES]
            losses = " | ".join(f"{np.mean(each):.3f}" for each in runs)
            print(f"| {trainers} trainers, {name} | {losses} |", flush=True)


if __name__ == "__main__":
    main()
