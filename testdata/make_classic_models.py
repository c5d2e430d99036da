"""Builds the classic runtime's test models, with Paddle 1.8.5.

python make_classic_models.py FOLDER [NAME...]
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from paddle import fluid
from paddle.fluid import layers, optimizer

ROWS, WIDTH, DENSE = 61, 4, 5
OPTIMIZERS: dict[str, Callable[..., Any]] = {
    "sgd": partial(optimizer.SGD, 0.1),
    "adam": partial(optimizer.Adam, 0.01),
    "adagrad": partial(optimizer.Adagrad, 0.05),
    "adamax": partial(optimizer.Adamax, 0.01),
    "momentum": partial(optimizer.Momentum, 0.05, 0.9),
    "lars_momentum": partial(optimizer.LarsMomentum, 0.5, 0.9, 0.05),
    "rmsprop": partial(optimizer.RMSProp, 0.005, momentum=0.5),
    "decayed_adagrad": partial(optimizer.DecayedAdagrad, 0.01),
    "ftrl": partial(optimizer.Ftrl, 0.1),
}
DENSE_ONLY = ("adamax", "lars_momentum", "decayed_adagrad", "ftrl")
VARIANTS: dict[str, Callable[..., Any]] = {
    "piecewise": lambda: optimizer.SGD(layers.piecewise_decay([3, 8], [0.2, 0.1, 0.02])),
    "l2": lambda: optimizer.SGD(0.1, regularization=fluid.regularizer.L2Decay(0.05)),
    "clip": lambda: optimizer.SGD(0.1, grad_clip=fluid.clip.GradientClipByGlobalNorm(0.05)),
    "value_clip": lambda: optimizer.Adagrad(0.05, grad_clip=fluid.clip.GradientClipByValue(0.02)),
    "lazy_adam": partial(optimizer.Adam, 0.01, lazy_mode=True),
}
RULES = {**OPTIMIZERS, **VARIANTS}


def towers(rules: list[str]) -> tuple[list[Any], Any]:
    """A tower for each rule, with its own table and optimizer, under one loss."""
    ids = [fluid.data(name, [-1, 1], "int64") for name in "ab"]
    x, y = fluid.data("x", [-1, DENSE]), fluid.data("y", [-1, 1])
    outputs = []
    for rule in rules:
        lookup = partial(
            layers.embedding,
            size=[ROWS, WIDTH],
            is_sparse=rule not in DENSE_ONLY,
            param_attr=f"{rule}/emb",
        )
        joined = layers.concat([*map(lookup, ids), x], axis=1)
        hidden = layers.fc(joined, 6, param_attr=f"{rule}/w0", bias_attr=f"{rule}/b0", act="tanh")
        outputs.append(layers.fc(hidden, 1, param_attr=f"{rule}/w1", bias_attr=f"{rule}/b1"))
    loss = layers.mean(layers.square(layers.sum(outputs) / len(rules) - y))
    gradients = fluid.backward.append_backward(loss)
    for rule in rules:
        own = [pair for pair in gradients if pair[0].name.startswith(f"{rule}/")]
        RULES[rule]().apply_gradients(own)
    # Afterwards, since Paddle's optimizers allow only one such table.
    for op in loss.block.ops:
        if op.type == "lookup_table" and op.input("W")[0] in ("adam/emb", "ftrl/emb"):
            op._set_attr("is_distributed", True)
    loss.block.program.desc.flush()
    return [*ids, x, y], loss


def slots(count: int) -> tuple[list[Any], Any]:
    ids = [fluid.data(f"slot{index}", [-1, 1], "int64") for index in range(count)]
    y = fluid.data("y", [-1, 1])
    rows = [layers.embedding(each, [100_000, 8], is_sparse=True, param_attr="emb") for each in ids]
    hidden = layers.fc(layers.concat(rows, axis=1), 32, act="relu")
    loss = layers.mean(layers.square(layers.fc(hidden, 1) - y))
    optimizer.Adam(0.001).minimize(loss)
    return [*ids, y], loss


MODELS: dict[str, Callable[[], tuple[list[Any], Any]]] = {
    **{rule: partial(towers, [rule]) for rule in RULES},
    "every_rule": partial(towers, list(RULES)),
    "slots_1000": partial(slots, 1000),
}


def save(folder: Path, build: Callable[[], tuple[list[Any], Any]]) -> None:
    main, startup = fluid.Program(), fluid.Program()
    main.random_seed = startup.random_seed = 1
    with fluid.unique_name.guard(), fluid.program_guard(main, startup):
        feeds, loss = build()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "main.pb").write_bytes(main.desc.serialize_to_string())
    (folder / "startup.pb").write_bytes(startup.desc.serialize_to_string())
    description = {"feeds": [feed.name for feed in feeds], "loss": loss.name}
    (folder / "model.json").write_text(json.dumps(description))


if __name__ == "__main__":
    for name in sys.argv[2:] or MODELS:
        save(Path(sys.argv[1], name), MODELS[name])
