"""Writes models that use their batch in many ways, and finds how their gradients add up.

For each it prints "mean" if two parts of a batch, weighted by their sizes, give the gradient of
the whole, "sum" if they do so unweighted, and null if neither.
"""

import json
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle.nn import functional

from saving import save_model

PARTS = (slice(0, 4), slice(4, 10))


def size(h, axis=0):
    return paddle.shape(h)[axis].astype("int64")


def positions(h):
    return paddle.arange(0, size(h), dtype="int64")


def shared_towers(h):
    first, second = paddle.split(paddle.tanh(paddle.concat([h, 2 * h])), 2)
    return first * second


USES = {
    "row_softmax": functional.softmax,
    "columns": lambda h: h[:, 1:3],
    "row_norm": lambda h: h * functional.normalize(h),
    "own_position": lambda h: paddle.gather(h, positions(h) + 0 * h[:, 0].astype("int64")),
    "batch_last": lambda h: functional.softmax(h.T, 0),
    "shared_towers": shared_towers,
    "cross_entropy": lambda h: functional.cross_entropy(h, h.argmax(1)),
    "nll_mean": lambda h: functional.nll_loss(h, h.argmax(1)),
    "nll_sum": lambda h: functional.nll_loss(h, h.argmax(1), reduction="sum"),
    "kl_batchmean": lambda h: functional.kl_div(h, functional.softmax(h), reduction="batchmean"),
    "sum_by_size": lambda h: h.sum() / size(h).astype("float32"),
    "sum_by_width": lambda h: h.sum() / size(h, 1).astype("float32"),
    # Not ignore_index, with which Paddle 2.6.2 corrupts its own heap.
    "nll_weighted": lambda h: functional.nll_loss(h, h.argmax(1), paddle.arange(1.0, 5.0)),
    "each_by_size": lambda h: h * size(h).astype("float32"),
    "rolled_negatives": lambda h: h * paddle.roll(h, 1, 0),
    "flipped_negatives": lambda h: h * paddle.flip(h, [0]),
    "sliced_negatives": lambda h: h * paddle.concat([h[1:], h[:1]]),
    "gathered_negatives": lambda h: h * paddle.gather(h, (positions(h) + 1) % size(h)),
    "listwise": lambda h: functional.log_softmax(h.sum(1)),
    "pairwise": lambda h: h.unsqueeze(0) - h.unsqueeze(1),
    "similarities": lambda h: paddle.einsum("ad,bd->ab", h, h),
    "hardest": lambda h: paddle.topk(h.sum(1), 2)[0],
    "halves": lambda h: paddle.split(h, 2)[0],
    "running_total": lambda h: paddle.cumsum(h, 0),
    "column_norm": lambda h: h * functional.normalize(h, axis=0),
    "whole_norm": paddle.linalg.norm,
    "distance": lambda h: paddle.dist(h, 2 * h),
}


def weighting(use, folder):
    programs = []

    def build():
        x = paddle.static.data("x", [-1, 4], "float32")
        result = use(paddle.static.nn.fc(x, 4, 1, "w", activation="tanh"))
        loss = paddle.mean(result * result) if result.shape else result
        paddle.optimizer.SGD(0.0).minimize(loss)
        programs.extend([x.block.program, paddle.static.default_startup_program()])
        return [x], loss

    save_model(folder, build)
    main, startup = programs
    executor = paddle.static.Executor(paddle.CPUPlace())
    batch = np.random.default_rng(1).uniform(-1, 1, (10, 4)).astype("float32")
    with paddle.static.scope_guard(paddle.static.Scope()):
        executor.run(startup)
        whole, *parts = (
            executor.run(main, {"x": batch[rows]}, ["w@GRAD"])[0] for rows in (slice(10), *PARTS)
        )
    weights = {"mean": [len(batch[rows]) / len(batch) for rows in PARTS], "sum": [1, 1]}
    fitting = (
        name
        for name, shares in weights.items()
        if np.allclose(np.tensordot(shares, parts, 1), whole, atol=1e-5)
    )
    return next(fitting, None)


if __name__ == "__main__":
    found = {name: weighting(use, Path(sys.argv[1]) / name) for name, use in USES.items()}
    print(json.dumps(found))
