"""Builds, with Paddle 2.6.2, a model with a tower for each variant of Adam, AdamW and Lamb.

python make_newer_optimizers.py FOLDER

Epsilon is near the gradients' size, so that it matters where a formula puts it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import paddle
from paddle import nn, optimizer, static
from paddle.nn import functional

from saving import save_model

ROWS, WIDTH, DENSE = 61, 4, 5
Adam = partial(optimizer.Adam, 0.01, epsilon=1e-4)
AdamW = partial(optimizer.AdamW, 0.01, epsilon=1e-4, weight_decay=0.3)
Lamb = partial(optimizer.Lamb, 0.01, 0.1, epsilon=1e-4)


def _is_bias(name: str) -> bool:
    return name.endswith("/b")


def _with_variables(**options: Any) -> Any:
    beta1, beta2, epsilon = (
        static.create_global_var([1], value, "float32", persistable=True)
        for value in (0.8, 0.95, 1e-3)
    )
    return optimizer.Adam(0.01, beta1, beta2, epsilon, **options)


def _with_schedule() -> Any:
    rate = static.create_global_var([1], 0.02, "float32", persistable=True)
    paddle.assign(rate * 0.9, rate)
    adam = Adam()
    adam._learning_rate_map[static.default_main_program()] = rate
    return adam


def _with_rate_ratio() -> Any:
    adamw = AdamW()
    # The constructor takes it only where there is a GPU.
    adamw._lr_ratio = lambda _: 0.5
    return adamw


RULES: dict[str, Callable[[], Any]] = {
    "adam": Adam,
    "default": partial(optimizer.Adam, 0.01),
    "lazy": partial(Adam, lazy_mode=True),
    "variables": _with_variables,
    "lazy_variables": partial(_with_variables, lazy_mode=True),
    "schedule": _with_schedule,
    "l2": partial(Adam, weight_decay=0.01),
    "value_clip": partial(Adam, grad_clip=nn.ClipGradByValue(0.01)),
    "own_norm_clip": partial(Adam, grad_clip=nn.ClipGradByNorm(0.01)),
    "tiny_epsilon": partial(Adam, epsilon=1e-12, lazy_mode=True),
    "norm_clip": partial(Adam, grad_clip=nn.ClipGradByGlobalNorm(0.01)),
    "adamw": partial(AdamW, apply_decay_param_fun=lambda name: not _is_bias(name)),
    "adamw_ratio": _with_rate_ratio,
    "lamb": partial(Lamb, exclude_from_weight_decay_fn=lambda each: _is_bias(each.name)),
    "lamb_always": partial(Lamb, exclude_from_weight_decay_fn=lambda _: True, always_adapt=True),
}


def _weight(name: str, *shape: int, rate: float = 1.0) -> Any:
    attributes = paddle.ParamAttr(name, learning_rate=rate)
    return static.create_parameter(shape, "float32", attr=attributes)


def build() -> tuple[list[Any], Any]:
    a, b = (static.data(name, [-1, 1], "int64") for name in "ab")
    x, y = static.data("x", [-1, DENSE]), static.data("y", [-1, 1])
    ids = paddle.concat([a, b], axis=1)
    total = 0
    for rule in RULES:
        # Paddle's AdamW and its clipping by value fail on a sparse gradient.
        sparse = not rule.startswith(("adamw", "value_clip"))
        rows = functional.embedding(ids, _weight(f"{rule}/emb", ROWS, WIDTH), sparse=sparse)
        joined = paddle.concat([rows.flatten(1), x], axis=1)
        hidden = paddle.matmul(joined, _weight(f"{rule}/w", 2 * WIDTH + DENSE, 3, rate=0.5))
        total += paddle.tanh(hidden + _weight(f"{rule}/b", 3)).sum(axis=1, keepdim=True)
    loss = (total / len(RULES) - y).square().mean()

    gradients = static.append_backward(loss)
    for rule, make in RULES.items():
        make().apply_gradients([pair for pair in gradients if pair[0].name.startswith(f"{rule}/")])
    return [a, b, x, y], loss


if __name__ == "__main__":
    save_model(sys.argv[1], build)
