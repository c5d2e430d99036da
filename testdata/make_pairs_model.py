"""Writes the model `pairs`, whose fields interact in loops: make_pairs_model.py FOLDER"""

from __future__ import annotations

import sys
from itertools import combinations
from pathlib import Path
from typing import Any

import paddle
from paddle.nn import Embedding, Linear, functional
from paddle.static import create_parameter, data

from saving import save_model

FIELDS, WIDTH, ROWS = 5, 4, 50


def pairs() -> tuple[list[Any], Any]:
    label = data("label", [-1, 1], "float32")
    ids = data("ids", [-1, FIELDS], "int64")
    rows = Embedding(ROWS, WIDTH, sparse=True)(ids)
    total, features = 0, []
    for i, j in combinations(range(FIELDS), 2):
        left, right = rows[:, i], rows[:, j]
        total += paddle.sum(left * right, 1, keepdim=True)
        weights = create_parameter([WIDTH, WIDTH], "float32")
        mixed = paddle.matmul(left, weights + weights.transpose([1, 0]))
        gate = functional.softmax(Linear(2 * WIDTH, WIDTH)(paddle.concat([mixed, right], 1)))
        features.append(paddle.tanh(gate * right))
    hidden = functional.relu(Linear(len(features) * WIDTH, 128)(paddle.concat(features, 1)))
    pooled = paddle.max(hidden.reshape([-1, 16, 8]), 1)
    score = functional.sigmoid(total + Linear(8, 1)(pooled))
    loss = paddle.mean(functional.log_loss(score, label))
    paddle.optimizer.Adam(0.01).minimize(loss)
    return [label, ids], loss


if __name__ == "__main__":
    save_model(Path(sys.argv[1]) / "pairs", pairs)
