"""Writes the models of the training tests, each to a folder named after its function."""

import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import optimizer as optimizers
from paddle.static import data, nn

from saving import save_model

ROWS, WIDTH = 20, 4
MODELS = []


def model(build):
    MODELS.append(build)
    return build


def weight(name, **settings):
    seed = sum(name.encode())
    initializer = paddle.nn.initializer.UniformInitializer(-0.5, 0.5, seed)
    return paddle.ParamAttr(name=name, initializer=initializer, **settings)


def table(ids, name="emb", padding=None, rows=ROWS, **settings):
    attributes = weight(name, **settings)
    return paddle.nn.Embedding(rows, WIDTH, padding, sparse=True, weight_attr=attributes)(ids)


def hashed_table(ids, name, width=WIDTH, **settings):
    return nn.sparse_embedding(ids, [ROWS, width], param_attr=weight(name), **settings)


def layer(x, name, size=WIDTH, **settings):
    return nn.fc(x, size, 1, weight(f"{name}.w", **settings), f"{name}.b", "tanh")


def errors(x, label):
    return paddle.square(layer(x, "out", 1) - label)


def inputs():
    return data("ids", [-1, 2], "int64"), data("label", [-1, 1], "float32")


def minimize_each(loss, optimizer_of):
    """One backward pass, then each optimizer on the parameters whose names start with its key."""
    gradients = paddle.static.append_backward(loss)
    for prefix, optimizer in optimizer_of.items():
        optimizer.apply_gradients([pair for pair in gradients if pair[0].name.startswith(prefix)])


def towers(names):
    ids, label = inputs()
    rows = table(ids)
    joined = paddle.add_n([layer(rows, name) for name in names])
    return [ids, label], paddle.mean(errors(joined, label))


@model
def plain():
    ids, label = inputs()
    loss = paddle.mean(errors(layer(table(ids), "hidden"), label))
    optimizers.SGD(0.1).minimize(loss)
    return [ids, label], loss


def offset(optimizer, device=None):
    """Each of its two fields has half of the table."""
    ids, label = inputs()
    rows = table(ids + paddle.assign(np.array([0, ROWS // 2])))
    with paddle.static.device_guard(device):
        loss = paddle.mean(errors(layer(rows, "hidden"), label))
    optimizer.minimize(loss)
    return [ids, label], loss


@model
def offset_ids():
    return offset(optimizers.SGD(0.1))


@model
def offset_ids_in_stages():
    return offset(optimizers.SGD(0.1), "gpu")


@model
def sparse_adam():
    return offset(optimizers.Adam(0.01, epsilon=1e-4))


@model
def sparse_adam_in_stages():
    return offset(optimizers.Adam(0.01, epsilon=1e-4), "gpu")


@model
def without_sparse_kernels():
    """Paddle itself cannot train it."""
    ids, label = inputs()
    rows = table(ids, "adamw.emb") + table(ids, "adamax.emb")
    loss = paddle.mean(errors(layer(rows, "hidden"), label))
    others = {"adamax.": optimizers.Adamax(0.01), ("hidden.", "out."): optimizers.SGD(0.1)}
    minimize_each(loss, {"adamw.": optimizers.AdamW(0.01, epsilon=1e-4), **others})
    return [ids, label], loss


@model
def pooled_beside_plain():
    slots = [data(f"steps{n}", [-1, 1], "int64", lod_level=1) for n in range(2)]
    ids, label = inputs()
    pooled = [nn.sequence_pool(table(each), "sum").reshape([-1, WIDTH]) for each in slots]
    joined = paddle.concat([*pooled, paddle.tanh(table(ids)).flatten(1)], 1)
    loss = paddle.mean(errors(layer(joined, "hidden"), label))
    optimizers.SGD(0.1).minimize(loss)
    return [*slots, ids, label], loss


class Ftrl(optimizers.SGD):
    """Paddle 2.6 has the op, but no class for it."""

    def _create_accumulators(self, block, parameters):
        for parameter in parameters:
            self._add_accumulator("squared", parameter, fill_value=0.1)
            self._add_accumulator("linear", parameter)

    def _append_optimize_op(self, block, pair):
        squared, linear = (self._get_accumulator(name, pair[0]) for name in ("squared", "linear"))
        state = {"SquaredAccumulator": squared, "LinearAccumulator": linear}
        return block.append_op(
            type="ftrl",
            inputs={"Param": pair[0], "Grad": pair[1], **state}
            | {"LearningRate": self._create_param_lr(pair)},
            outputs={"ParamOut": pair[0], "SquaredAccumOut": squared, "LinearAccumOut": linear},
            attrs={"l1": 0.001, "l2": 0.001},
        )


class DecayedAdagrad(optimizers.Adagrad):
    def _append_optimize_op(self, block, pair):
        op = super()._append_optimize_op(block, pair)
        op.desc.set_type("decayed_adagrad")
        op.desc._set_attr("decay", 0.95)
        return op


@model
def every_optimizer():
    """merged_momentum stands for an op that Scull does not know."""
    optimizer_of = {
        "momentum.": optimizers.Momentum(0.05, 0.9),
        "adam.": optimizers.Adam(0.01, epsilon=1e-4),
        "adamw.": optimizers.AdamW(0.01, epsilon=1e-4, weight_decay=0.1),
        "adagrad.": optimizers.Adagrad(0.05, initial_accumulator_value=0.01),
        "adamax.": optimizers.Adamax(0.01, epsilon=1e-4),
        "lars.": paddle.incubate.optimizer.LarsMomentumOptimizer(1.0, 0.9, lars_coeff=0.01),
        "rmsprop.": optimizers.RMSProp(0.01, epsilon=1e-4),
        "decayed.": DecayedAdagrad(0.01, epsilon=1e-3),
        "ftrl.": Ftrl(0.1),
        "merged.": optimizers.Momentum(0.05, 0.9, use_multi_tensor=True),
    }
    feeds, loss = towers([prefix[:-1] for prefix in optimizer_of])
    minimize_each(loss, {**optimizer_of, ("emb", "out."): optimizers.SGD(0.1)})
    return feeds, loss


@model
def eight_rates():
    names = [f"tower{index}" for index in range(7)]
    feeds, loss = towers(names)
    minimize_each(loss, {prefix: optimizers.SGD(0.1) for prefix in (*names, ("emb", "out."))})
    return feeds, loss


@model
def counted_rate():
    """The rate is built of ops, as in Paddle 1."""
    ids, label = inputs()
    loss = paddle.mean(errors(table(ids), label))
    rate = paddle.optimizer.lr.inverse_time_decay(0.2, decay_steps=1, decay_rate=0.5)
    optimizer = optimizers.SGD(0.1)
    optimizer._learning_rate_map[paddle.static.default_main_program()] = rate
    optimizer.minimize(loss)
    return [ids, label], loss


@model
def awkward_ids():
    feeds = [
        flat := data("flat", [-1], "int64"),
        cube := data("cube", [-1, 2, 3], "int64"),
        open_cube := data("open_cube", [-1, -1, 2], "int64"),
        narrow := data("narrow", [-1, 2], "int32"),
        columns := data("columns", [-1, 3, 1], "int64"),
        steps := data("steps", [-1, 1], "int64", lod_level=1),
        pairs := data("pairs", [-1, 2], "int64", lod_level=1),
        label := data("label", [-1, 1], "float32"),
    ]
    first = table(flat, padding=0)
    derived = paddle.argmax(first, axis=1, keepdim=True)
    parts = [
        first,
        paddle.sum(table(cube, padding=1), axis=[1, 2]),
        paddle.sum(table(open_cube), axis=[1, 2]),
        paddle.sum(table(narrow), axis=1),
        paddle.sum(table(derived), axis=1),
        paddle.sum(hashed_table(columns, "keys"), axis=1),
        nn.sequence_pool(hashed_table(steps, "keys"), "sum"),
        paddle.sum(nn.sequence_pool(table(pairs), "sum"), axis=1),
        paddle.sum(table(narrow, "frozen", trainable=False), axis=1),
    ]
    table(cube, "unread")
    loss = paddle.mean(errors(paddle.concat(parts, axis=1) * 0.2, label))
    optimizers.SGD(0.1).minimize(loss)
    return feeds, loss


@model
def clipped_and_decayed():
    ids, label = inputs()
    decay = paddle.regularizer
    rows = [table(ids, name, padding=0) for name in ("by_value", "by_norm", "global")]
    rows += [table(ids, "global"), table(ids, "fast", learning_rate=3.0)]
    rows.append(table(ids, "decayed", regularizer=decay.L2Decay(0.1)))
    hidden = layer(paddle.add_n(rows), "global_layer", regularizer=decay.L1Decay(0.01))
    loss = paddle.mean(errors(layer(hidden, "fast_layer", learning_rate=2.0), label))
    minimize_each(
        loss,
        {
            "by_value": optimizers.SGD(0.5, grad_clip=paddle.nn.ClipGradByValue(0.002)),
            "by_norm": optimizers.SGD(0.5, grad_clip=paddle.nn.ClipGradByNorm(0.005)),
            "global": optimizers.SGD(0.5, grad_clip=paddle.nn.ClipGradByGlobalNorm(0.02)),
            ("fast", "decayed", "out."): optimizers.SGD(0.1),
        },
    )
    return [ids, label], loss


@model
def momentum_table():
    ids, label = inputs()
    loss = paddle.mean(errors(table(ids), label))
    optimizers.Momentum(0.05, 0.9).minimize(loss)
    return [ids, label], loss


def tally(sparse):
    """A step adds 1 to the bias, and a sample adds 1 / batch size to its row of each table."""
    ids = data("ids", [-1, 1], "int64")

    def zeros(name):
        return paddle.ParamAttr(name, paddle.nn.initializer.Constant(0))

    names = ("user.blocklist", "served")
    rows = [nn.embedding(ids, [100, 2], sparse, param_attr=zeros(name)) for name in names]
    bias = paddle.static.create_parameter([1], "float32", attr=zeros("bias"))
    loss = -2 * paddle.mean(rows[0] + rows[1]) - paddle.mean(bias)
    optimizers.SGD(1.0).minimize(loss)
    return [ids], loss


@model
def sparse_tally():
    return tally(sparse=True)


@model
def dense_tally():
    return tally(sparse=False)


@model
def summed_loss():
    ids, label = inputs()
    loss = paddle.sum(errors(table(ids), label))
    optimizers.SGD(0.01).minimize(loss)
    return [ids, label], loss


@model
def self_averaging_loss():
    """The loss op takes the mean itself."""
    ids, label = inputs()
    scores = paddle.nn.functional.log_softmax(layer(table(ids), "out", 2))
    loss = paddle.nn.functional.nll_loss(scores, (label[:, 0] > 0).astype("int64"))
    optimizers.SGD(0.1).minimize(loss)
    return [ids, label], loss


@model
def reworked_gradients():
    """The model's own ops, which have no role, change gradients in ways that are not linear."""
    ids, label = inputs()
    loss = paddle.mean(errors(layer(table(ids), "hidden"), label))
    block = loss.block
    block.var("out.b")._set_error_clip(paddle.nn.clip.ErrorClipByValue(0.05))
    pairs = paddle.static.append_backward(loss, callbacks=[paddle.nn.clip.error_clip_callback])
    optimizers.SGD(0.02).apply_gradients(
        [(p, paddle.tanh(9 * g) if p.name.startswith("hidden") else g) for p, g in pairs]
    )
    return [ids, label], loss


@model
def slope_penalty():
    """The loss reads a gradient."""
    ids, label = inputs()
    rows = table(ids)
    scores = paddle.tanh(paddle.nn.Linear(WIDTH, 1, weight("out.w"))(rows))
    slopes = paddle.static.gradients(scores, rows)[0]
    loss = paddle.mean(paddle.square(scores.sum(1) - label)) + paddle.mean(slopes * slopes)
    optimizers.SGD(0.1).minimize(loss)
    return [ids, label], loss


@model
def two_losses():
    """One is a sum, and is differentiated without minimize, which leaves its seed unmarked."""
    ids, label = inputs()
    mean = paddle.mean(errors(table(ids), label))
    total = paddle.sum(layer(label, "own") * label)
    second_mean = paddle.mean(layer(label, "more") * label)
    optimizers.SGD(0.1).minimize(mean)
    block = paddle.static.default_main_program().global_block()
    for loss, name in ((total, "own"), (second_mean, "more")):
        weights = [block.var(f"{name}.w"), block.var(f"{name}.b")]
        gradients = paddle.static.gradients(loss, weights)
        optimizers.SGD(0.01).apply_gradients(list(zip(weights, gradients)))
    return [ids, label], mean


@model
def merged_gradients():
    """Gradients are stored up, and applied in a branch at every second step."""
    ids, label = inputs()
    loss = paddle.mean(errors(layer(label * paddle.cast(ids, "float32") / 20, "hidden"), label))
    paddle.incubate.optimizer.GradientMergeOptimizer(optimizers.SGD(0.1), k_steps=2).minimize(loss)
    return [ids, label], loss


@model
def branching():
    """The table is looked up outside a branch, and in both of its arms."""
    ids, label = inputs()
    outside = table(ids)
    weights = paddle.static.default_main_program().global_block().var("emb")

    def arm(scale):
        return lambda: paddle.nn.functional.embedding(ids, weights, sparse=True) * scale

    inside = nn.cond(paddle.full([1], 1.0) > 0, arm(2.0), arm(3.0))
    loss = paddle.mean(errors(outside + inside, label))
    optimizers.SGD(0.1).minimize(loss)
    return [ids, label], loss


@model
def large_dense_table():
    """On one server, its message is above the RPC library's default limit."""
    ids, label = inputs()
    rows = paddle.nn.Embedding(4_300_000, WIDTH, weight_attr=weight("large"))(ids)
    loss = paddle.mean(errors(rows, label))
    optimizers.SGD(0.1).minimize(loss)
    return [ids, label], loss


@model
def tables_on_trainers():
    """Sparse gradients that no server rule takes, of more rows than one message holds."""
    ids, label = data("ids", [-1, 3000], "int64"), data("label", [-1, 1], "float32")
    tied = table(ids, "tied")
    whole = paddle.static.default_main_program().global_block().var("tied")
    rows = paddle.mean(table(ids, "momentum", rows=500) + table(ids, "lazy", rows=500) + tied, 1)
    loss = paddle.mean(errors(paddle.matmul(rows, whole, transpose_y=True), label))
    minimize_each(
        loss,
        {
            "momentum": optimizers.Momentum(0.5, 0.9),
            "lazy": optimizers.Adam(0.01, epsilon=1e-4, lazy_mode=True),
            ("tied", "out."): optimizers.SGD(0.1),
        },
    )
    return [ids, label], loss


@model
def adaptive_tables():
    ids, label = inputs()
    loss = paddle.mean(errors(table(ids, "adam") + table(ids, "adagrad"), label))
    minimize_each(
        loss,
        {
            "adam": optimizers.Adam(0.02, 0.8, 0.95, epsilon=1e-12, lazy_mode=True),
            "adagrad": optimizers.Adagrad(0.05, initial_accumulator_value=0.25),
            "out.": optimizers.SGD(0.1),
        },
    )
    return [ids, label], loss


@model
def shows_and_clicks():
    feeds = [
        shows := data("shows", [-1, 1], "float32"),
        clicks := data("clicks", [-1, 1], "float32"),
        steps := data("steps", [-1, 1], "int64", lod_level=1),
        columns := data("columns", [-1, 2, 1], "int64"),
        label := data("label", [-1, 1], "float32"),
    ]
    entry = paddle.distributed.ShowClickEntry("shows", "clicks")
    counts = paddle.concat([shows, clicks], axis=1)
    counts.stop_gradient = True
    parts = [
        nn.sequence_pool(hashed_table(steps, "counted", entry=entry), "sum"),
        paddle.sum(hashed_table(columns, "counted", entry=entry), axis=1),
        nn.continuous_value_model(nn.sequence_pool(hashed_table(steps, "cvm", 6), "sum"), counts),
        nn.sequence_pool(hashed_table(steps, "uncounted"), "sum"),
    ]
    loss = paddle.mean(errors(paddle.concat(parts, axis=1), label))
    optimizers.SGD(0.1).minimize(loss)
    return feeds, loss


@model
def admission():
    ids, label = data("ids", [-1, 1], "int64"), data("label", [-1, 1], "float32")
    parts = [
        hashed_table(ids, "chance", entry=paddle.distributed.ProbabilityEntry(0.25)),
        hashed_table(ids, "filtered", entry=paddle.distributed.CountFilterEntry(3)),
        hashed_table(ids, "all"),
        hashed_table(ids, "evicted"),
    ]
    loss = paddle.mean(errors(paddle.concat(parts, axis=1), label))
    optimizers.SGD(0.1).minimize(loss)
    return [ids, label], loss


@model
def normalised():
    ids, label = inputs()
    rows = nn.data_norm(paddle.sum(table(ids), axis=1), name="norm")
    loss = paddle.mean(errors(rows, label))
    optimizers.SGD(0.1).minimize(loss)
    return [ids, label], loss


@model
def update_phase():
    """Shares its table and its last layer with `plain`, at another rate."""
    ids, label = inputs()
    loss = paddle.mean(errors(layer(table(ids) + table(ids, "extra"), "own"), label))
    optimizers.SGD(0.03).minimize(loss)
    return [ids, label], loss


if __name__ == "__main__":
    for build in MODELS:
        save_model(Path(sys.argv[1]) / build.__name__, build)
