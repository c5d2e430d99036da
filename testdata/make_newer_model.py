"""Builds, with Paddle 2.6.2, a model that needs every lowering of the classic runtime.

python make_newer_model.py FOLDER
"""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import numpy as np
import paddle
from paddle import optimizer, static
from paddle.nn import functional

from saving import save_model

RULES = {
    "adamw": partial(optimizer.AdamW, 0.01, weight_decay=0.3),
    "fused_l2": partial(optimizer.Momentum, 0.05, weight_decay=0.1),
    "adadelta": partial(optimizer.Adadelta, 0.5),
    "rmsprop": partial(optimizer.RMSProp, 0.005),
    "adagrad": partial(optimizer.Adagrad, 0.05),
    "adamax": partial(optimizer.Adamax, 0.01),
    "clip": partial(optimizer.SGD, 0.1, grad_clip=paddle.nn.ClipGradByGlobalNorm(0.01)),
}


def _weight(name: str, *shape: int) -> Any:
    return static.create_parameter(shape, "float32", name)


def build() -> tuple[list[Any], Any]:
    a, b = (static.data(name, [-1, 1], "int64") for name in "ab")
    x, y = static.data("x", [-1, 5]), static.data("y", [-1, 1])
    pairs = paddle.concat([a, b], axis=1)
    rows = functional.embedding(pairs, _weight("clip/emb", 61, 4), padding_idx=40, sparse=True)
    narrow = functional.embedding(a.astype("int32"), _weight("adagrad/emb", 61, 4), sparse=True)
    crossed = paddle.matmul(rows, paddle.tile(narrow, [1, 3, 1]), transpose_y=True)
    turned = paddle.matmul(narrow.expand([-1, 2, -1]), _weight("adamw/turn", 4, 3))
    offsets = paddle.assign(np.linspace(-1, 1, 5, dtype=np.float32))
    chosen = paddle.bitwise_and(x > -0.5, x < 0.5).astype("float32")
    capped = paddle.minimum(x + offsets, paddle.full([], float("inf")))
    repeated = paddle.gather(_weight("clip/gathered", 3), paddle.assign(np.array([1, 1, 2, 1, 0])))
    leaking = functional.leaky_relu(x * repeated, 0.3)
    capped += leaking - _weight("clip/level", 2, 3).mean(keepdim=True)
    joined = paddle.concat([(crossed + turned).flatten(1), capped * chosen], axis=1)

    total = 0
    for rule in RULES:
        hidden = functional.silu(paddle.matmul(joined, _weight(f"{rule}/w", 11, 6)))
        total += paddle.topk(hidden, 2)[0].sum(axis=1, keepdim=True)
    error = total * _weight("rmsprop/scalar") / len(RULES) - y
    terms = paddle.stack([error.square().mean(), error.abs().mean(axis=[0, 1])])
    loss = terms.sum().unsqueeze(0).squeeze(0)

    gradients = static.append_backward(loss)
    for rule, make in RULES.items():
        make().apply_gradients([pair for pair in gradients if pair[0].name.startswith(f"{rule}/")])
    return [a, b, x, y], loss


if __name__ == "__main__":
    save_model(sys.argv[1], build)
