"""Models whose losses need sync trainers to combine totals.

Each is saved to a folder of its name, and trained here on the batches that FOLDER/cases.json has.
"""

import json
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle.nn import functional
from paddle.static import data, nn
from training_models import ROWS, WIDTH, errors, inputs, layer, table, weight

from saving import save_model


def trained(feeds, loss):
    paddle.optimizer.SGD(0.05).minimize(loss)
    return feeds, loss


def masks():
    """Every way of leaving samples out. A label of 0 or less is left out."""
    ids, label = inputs()
    hidden, kept = layer(table(ids), "hidden"), label > 0
    mask = kept.astype("float32")
    classes = kept.astype("int64") * (1 + ids[:, :1] % 3)
    weights = paddle.arange(0.0, 4.0)
    scores = functional.log_softmax(hidden)
    chosen = label.flatten() > 0
    own_weight = functional.sigmoid(layer(hidden, "gate", 1))
    parts = [
        paddle.masked_select(errors(hidden, label), kept).mean(),
        paddle.masked_select(hidden[:, :1], kept).square().sum() * 0.1,
        (hidden[:, 1:2].square() * mask).sum() / paddle.clip(mask.sum(), min=1),
        (hidden[:, 2:3].square() * mask / (mask.sum() + 1e-3)).sum(),
        (5 * label * own_weight).sum() / own_weight.sum(),
        functional.cross_entropy(layer(hidden[chosen], "chosen"), classes[chosen]),
        functional.cross_entropy(hidden, classes, ignore_index=0),
        functional.cross_entropy(hidden, classes, weights),
        functional.nll_loss(scores, classes.flatten(), weights),
    ]
    return trained([ids, label], paddle.add_n(parts))


def mixed():
    """Means and sums together, a penalty, and functions of them."""
    ids, label = inputs()
    hidden = layer(table(ids), "hidden")
    each = errors(hidden, label)
    size = paddle.shape(each)[0].astype("float32")
    penalty = paddle.static.default_main_program().global_block().var("hidden.w").square().sum()
    wide = layer(hidden, "wide", 32)
    loss = (
        each.mean()
        + 0.05 * hidden.square().sum()
        + 0.1 * penalty
        + each.mean().sqrt()
        + each.sum() / (size + 1)
        + (wide + wide.mean(0).exp() * label).square().mean()
    )
    return trained([ids, label], loss)


def steps():
    ids, label = data("ids", [-1, 1], "int64", lod_level=1), data("label", [-1, 1], "float32")
    rows = nn.embedding(ids, [ROWS, WIDTH], is_sparse=True, param_attr=weight("emb"))
    return trained([ids, label], errors(rows, nn.sequence_expand(label, ids, 0)).mean())


def masked_sum():
    """It combines nothing, but one trainer's mask may still leave it nothing to add up."""
    ids, label = inputs()
    each = errors(layer(table(ids), "hidden"), label)
    return trained([ids, label], paddle.masked_select(each, label > 0).sum())


def masked_ids():
    """One trainer's mask leaves it no id to look up."""
    ids, label = inputs()
    chosen = label.flatten() > 0
    return trained([ids, label], errors(layer(table(ids[chosen]), "hidden"), label[chosen]).mean())


def unreduced():
    ids, label = inputs()
    each = errors(ids.astype("float32") / ROWS, label)
    loss = each / each.sum().sqrt()
    weights = paddle.static.default_main_program().all_parameters()
    gradients = paddle.static.gradients(loss, weights)
    paddle.optimizer.SGD(0.05).apply_gradients(list(zip(weights, gradients)))
    return [ids, label], loss


def branch_on_mean():
    ids, label = inputs()
    hidden = layer(table(ids), "hidden")
    chosen = nn.cond(label.mean() > 0, lambda: hidden * 2, lambda: hidden * hidden)
    return trained([ids, label], errors(chosen, label).mean())


def after_loop():
    ids, label = inputs()
    _, hidden = nn.while_loop(
        lambda turn, _: turn < 2,
        lambda turn, value: [turn + 1, paddle.tanh(value) * 1.5],
        [paddle.zeros([1], "int64"), layer(table(ids), "hidden") * 1],
    )
    each = errors(hidden, label)
    return trained([ids, label], each.mean() + 0.1 * each.sum())


def plain():
    ids, label = inputs()
    return trained([ids, label], errors(layer(table(ids), "hidden"), label).mean())


def mean_loss(build, batches):
    """Over the steps of Paddle's ordinary executor."""
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        _, loss = build()
    executor = paddle.static.Executor(paddle.CPUPlace())
    losses = []
    with paddle.static.scope_guard(paddle.static.Scope()):
        executor.run(startup)
        for batch in batches:
            ids, labels = zip(*batch)
            if build is steps:
                lengths = [list(map(len, ids))]
                ids = np.concatenate(ids).reshape(-1, 1)
                ids = paddle.base.create_lod_tensor(ids, lengths, paddle.CPUPlace())
            feed = {"ids": ids if build is steps else np.array(ids), "label": np.float32(labels)}
            losses.append(executor.run(main, feed, [loss])[0].mean())
    return float(np.mean(losses))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    models = {}
    masking = (masks, masked_sum, masked_ids)
    for build in (*masking, mixed, steps, unreduced, branch_on_mean, after_loop, plain):
        save_model(folder / build.__name__, build)
        models[build.__name__] = build
    cases = json.loads((folder / "cases.json").read_text())
    print(json.dumps([mean_loss(models[name], batches) for name, batches in cases]))
