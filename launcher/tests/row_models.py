"""Writes the models of test_own_optimizer.py. Each has a table for every case, so that one launch
tests them all.
"""

import sys
from pathlib import Path

import paddle
from paddle import optimizer as optimizers
from paddle.nn import initializer as initializers
from paddle.regularizer import L2Decay
from paddle.static import data, nn
from training_models import DecayedAdagrad, Ftrl, errors, minimize_each, weight

from saving import save_model

ROWS, WIDTH = 200, 3
STARTS = [
    initializers.Normal(0.1, 0.3),
    initializers.Uniform(-0.2, 0.5),
    initializers.TruncatedNormal(0, 0.3),
    initializers.Constant(0.25),
]
MODELS = []


def model(build):
    MODELS.append(build)
    return build


def lazy_adam(**settings):
    return optimizers.Adam(0.01, lazy_mode=True, **settings)


def tables_of(cases):
    """Each case is an optimizer, and what its table has besides. Each table has two lookups."""
    feeds = [
        pair := data("pair", [-1, 2], "int64"),
        steps := data("steps", [-1, 1], "int64", lod_level=1),
        label := data("label", [-1, 1], "float32"),
    ]
    pooled = []
    for index, (name, (_, settings)) in enumerate(cases.items()):
        own = {"initializer": STARTS[index % len(STARTS)], **settings}
        is_sparse, padding = own.pop("sparse", True), own.pop("padding", None)
        shared = {"size": [ROWS, WIDTH], "padding_idx": padding}
        shared["param_attr"] = paddle.ParamAttr(f"{name}.emb", **own)
        if name.startswith("hashed"):
            first = nn.sparse_embedding(paddle.reshape(pair, [-1, 1]), **shared)
            first = paddle.reshape(first, [-1, 2, WIDTH])
            second = nn.sparse_embedding(steps, **shared)
        else:
            marks = {"is_sparse": is_sparse, "is_distributed": not is_sparse}
            first = nn.embedding(pair, **marks, **shared)
            second = paddle.reshape(nn.embedding(steps, **marks, **shared), [-1, WIDTH])
        pooled += [paddle.sum(first, axis=1), nn.sequence_pool(second, "sum")]
    joined = nn.fc(paddle.concat(pooled, axis=1), 4, 1, weight("dense.w"), "dense.b", "tanh")
    loss = paddle.mean(errors(joined * 0.5, label))
    optimizer_of = {f"{name}.": optimizer for name, (optimizer, _) in cases.items()}
    minimize_each(loss, {**optimizer_of, ("dense.", "out."): optimizers.SGD(0.05)})
    return feeds, loss


@model
def row_by_row():
    return tables_of(
        {
            "adam": (lazy_adam(), {}),
            "adagrad": (optimizers.Adagrad(0.1, initial_accumulator_value=0.1), {}),
            "ftrl": (Ftrl(0.1), {}),
            "sgd": (optimizers.SGD(0.5), {"learning_rate": 2.0}),
            "hashed": (lazy_adam(epsilon=1e-6), {}),
            "padded": (lazy_adam(), {"padding": 1}),
            "unlisted": (
                optimizers.Adagrad(0.1, epsilon=1e-2),
                {"padding": 2, "sparse": False},
            ),
            "by_norm": (lazy_adam(grad_clip=paddle.nn.ClipGradByNorm(0.01)), {}),
            "global": (lazy_adam(grad_clip=paddle.nn.ClipGradByGlobalNorm(0.01)), {}),
        }
    )


@model
def every_row():
    decay = {"regularizer": L2Decay(0.05)}
    return tables_of(
        {
            "adam": (optimizers.Adam(0.01), {}),
            "wide_epsilon": (optimizers.Adam(0.01, epsilon=1e-2), {"padding": 1}),
            "adamw": (optimizers.AdamW(0.01, weight_decay=0.3), {"sparse": False}),
            "momentum": (optimizers.Momentum(0.1, 0.9), {}),
            "nesterov": (optimizers.Momentum(0.1, 0.9, use_nesterov=True), decay),
            "rmsprop": (optimizers.RMSProp(0.005), {}),
            "centered": (optimizers.RMSProp(0.005, momentum=0.5, centered=True), {}),
            "sgd": (optimizers.SGD(0.3), decay),
            "hashed": (optimizers.Adam(0.01, 0.8, 0.95), {}),
            "adadelta": (optimizers.Adadelta(1.0), {"sparse": False}),
            "decayed": (DecayedAdagrad(0.01, epsilon=1e-3), {"sparse": False}),
            "clipped": (optimizers.SGD(0.3, grad_clip=paddle.nn.ClipGradByNorm(0.02)), decay),
        }
    )


@model
def decaying():
    decay = {"regularizer": L2Decay(0.01)}
    return tables_of(
        {
            "adamw": (optimizers.AdamW(0.01, epsilon=1e-6, weight_decay=0.3), {"sparse": False}),
            "hashed": (lazy_adam(epsilon=1e-6), {}),
            "nesterov": (
                optimizers.Momentum(0.1, 0.9, use_nesterov=True),
                decay,
            ),
        }
    )


@model
def convex():
    """Rounding fades in it. With a hidden layer it would grow to 1e-2 within 300 steps."""
    pair, label = data("pair", [-1, 2], "int64"), data("label", [-1, 1], "float32")
    cases = {
        "adamw.": (optimizers.AdamW(0.003, weight_decay=0.1), None),
        "nesterov.": (optimizers.Momentum(0.01, 0.9, use_nesterov=True), L2Decay(0.005)),
    }
    losses = []
    for name, (_, decay) in cases.items():
        attributes = paddle.ParamAttr(f"{name}emb", STARTS[1], regularizer=decay)
        rows = nn.embedding(pair, [ROWS, WIDTH], bool(decay), not decay, param_attr=attributes)
        losses.append(paddle.mean((paddle.sum(rows, axis=1) - label) ** 2))
    minimize_each(loss := paddle.add_n(losses), {name: case[0] for name, case in cases.items()})
    return [pair, label], loss


@model
def for_any_mode():
    return tables_of(
        {
            "adam": (lazy_adam(), {}),
            "adagrad": (optimizers.Adagrad(0.1, initial_accumulator_value=0.1), {"padding": 1}),
            "hashed": (optimizers.SGD(0.5), {}),
        }
    )


@model
def counted():
    """Each table has a loss of its own: the square of its features' sum, less the label."""
    feeds = [
        steps := data("steps", [-1, 1], "int64", lod_level=1),
        counts := data("counts", [-1, 2], "float32"),
        label := data("label", [-1, 1], "float32"),
    ]
    names = ["cvm", "cvm_filtered", "cvm_momentum", "cvm_clipped", "plain", "chance"]
    names += ["filtered", "filtered_momentum", "filtered_clipped", "sure", "sure_momentum"]
    losses, optimizer_of = [], {}
    for name in names:
        attributes = paddle.ParamAttr(f"{name}.emb", STARTS[1])
        rows = nn.embedding(steps, [ROWS, 4], is_sparse=True, param_attr=attributes)
        features = nn.sequence_pool(paddle.reshape(rows, [-1, 4]), "sum")
        if "cvm" in name:
            features = nn.continuous_value_model(features, counts)
        losses.append((paddle.sum(features, axis=1, keepdim=True) - label) ** 2)
        clip = paddle.nn.ClipGradByNorm(0.01) if "clipped" in name else None
        optimizer_of[f"{name}."] = (
            optimizers.Momentum(0.01, 0.9)
            if "momentum" in name
            else optimizers.Adagrad(0.1, initial_accumulator_value=0.1, grad_clip=clip)
        )
    squares = paddle.static.default_main_program().global_block().create_var(name="errors")
    paddle.assign(paddle.add_n(losses), squares)
    minimize_each(loss := paddle.mean(squares), optimizer_of)
    return feeds, loss


if __name__ == "__main__":
    for build in MODELS:
        save_model(Path(sys.argv[1]) / build.__name__, build)
