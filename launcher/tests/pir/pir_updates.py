"""Ways to train: each is a piece, as in pir_pieces, and what to do with its loss."""

import paddle
from paddle import ParamAttr, nn, optimizer
from paddle.regularizer import L1Decay, L2Decay


def descend(loss):
    optimizer.SGD(1.0).minimize(loss)


def tables(**settings):
    def piece(s):
        table = nn.Embedding(6, 6, sparse=True, **settings)
        return nn.Linear(6, 2)(s.x * table(s.ids) + table(s.ids // 2))

    return piece


def with_own_settings(s):
    slow = nn.Linear(6, 6, ParamAttr(learning_rate=0.3, regularizer=L1Decay(0.05)))
    unclipped = nn.Linear(6, 6, ParamAttr(need_clip=False), ParamAttr(trainable=False))
    return unclipped(slow(tables()(s) @ paddle.ones([2, 6])))


def scaled_weight(s):
    """The gradient of such a weight ends in an op that could as well be the user's."""
    return s.x * (0.5 * paddle.create_parameter([6], "float32"))


def running_mean(s):
    mean = paddle.create_parameter([6], "float32", attr=ParamAttr(trainable=False))
    paddle.assign(0.5 * mean + s.dense.mean([0, 1]), mean)
    steps = paddle.create_parameter([1], "float32", attr=ParamAttr(trainable=False))
    return s.x + mean + paddle.increment(steps, 0.5)


def using(rule, *arguments, **settings):
    return lambda loss: rule(0.1, *arguments, **settings).minimize(loss)


def with_halved_gradients(loss):
    pairs = paddle.static.append_backward(loss)
    optimizer.SGD(0.5).apply_gradients([(weight, 0.5 * gradient) for weight, gradient in pairs])


def only_the_first(loss):
    first = paddle.static.default_main_program().global_block().all_parameters()[:1]
    optimizer.SGD(0.5).minimize(loss, parameters=first)


def with_two_optimizers(loss):
    first, *rest = paddle.static.append_backward(loss)
    optimizer.Adagrad(0.1).apply_gradients([first])
    optimizer.Momentum(0.2).apply_gradients(rest)


def with_auc(s):
    paddle.static.auc(paddle.nn.functional.softmax(s.row[:, :2]), s.ids[:, :1] % 2)
    return s.x


GLOBAL_NORM, NORM = nn.ClipGradByGlobalNorm(0.05), nn.ClipGradByNorm(0.05)
UPDATES = {
    **{
        name: (tables(), using(getattr(optimizer, name)))
        for name in [
            "SGD",
            "Momentum",
            "Adagrad",
            "RMSProp",
            "Adam",
            "AdamW",
            "Adamax",
            "Adadelta",
            "Lamb",
        ]
    },
    "padding_row": (tables(padding_idx=1), using(optimizer.SGD)),
    "nesterov": (
        tables(),
        using(optimizer.Momentum, 0.8, use_nesterov=True, weight_decay=0.1, rescale_grad=0.5),
    ),
    "centered": (tables(), using(optimizer.RMSProp, 0.9, 1e-3, 0.5, centered=True)),
    "adagrad_settings": (tables(), using(optimizer.Adagrad, 1e-3, initial_accumulator_value=0.1)),
    "adam_settings": (tables(), using(optimizer.Adam, 0.7, 0.9, 1e-3, weight_decay=L2Decay(0.1))),
    "adamw_settings": (
        tables(),
        using(optimizer.AdamW, weight_decay=0.2, apply_decay_param_fun=lambda name: "w_" in name),
    ),
    "sparse_global_norm": (tables(), using(optimizer.SGD, grad_clip=GLOBAL_NORM)),
    "sparse_norm": (tables(), using(optimizer.Adagrad, 1e-3, grad_clip=NORM)),
    "own_settings": (
        with_own_settings,
        using(optimizer.Momentum, weight_decay=0.1, grad_clip=GLOBAL_NORM),
    ),
    "scaled_weight": (scaled_weight, using(optimizer.SGD)),
    "halved_gradients": (scaled_weight, with_halved_gradients),
    "only_the_first": (tables(), only_the_first),
    "two_optimizers": (tables(), with_two_optimizers),
    "auc": (with_auc, descend),
    "running_mean": (running_mean, using(optimizer.SGD)),
}
