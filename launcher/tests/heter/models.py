"""Builds the models that the pipeline tests split.

    models.py FOLDER [MODEL...]

Writes the click model with two and three stages, and awkward models with random device labels.
Each further MODEL gets random labels too.
"""

import random
import shutil
import sys
from functools import partial
from pathlib import Path

import paddle
from make_models import DENSE_FEATURES, FIELDS, IDS_PER_FIELD, TAGS, WIDTH
from paddle.base.proto import framework_pb2
from paddle.static import device_guard, nn

from saving import save_model

LABELLINGS = 3


def weight(name, bound=0.3):
    initializer = paddle.nn.initializer.UniformInitializer(-bound, bound, sum(name.encode()))
    return paddle.ParamAttr(name=name, initializer=initializer)


def layer(x, name, width=16, activation="tanh"):
    return nn.fc(x, width, 1, weight(f"{name}.w"), f"{name}.b", activation)


def features():
    """The slots of testdata/ctr, joined."""
    label = paddle.static.data("label", [-1, 1], "int64")
    fields = [paddle.static.data(name, [-1, 1], "int64") for name in FIELDS]
    tags = paddle.static.data("tags", [-1, 1], "int64", lod_level=1)
    dense = paddle.static.data("dense", [-1, DENSE_FEATURES], "float32")
    size = [len(FIELDS) * IDS_PER_FIELD, WIDTH]
    rows = [nn.embedding(ids, size, True, param_attr=weight("id_emb", 0.05)) for ids in fields]
    tag_rows = nn.embedding(tags, [TAGS, WIDTH], True, param_attr=weight("tag_emb", 0.05))
    rows.append(nn.sequence_pool(tag_rows, "sum"))
    joined = paddle.concat([*(paddle.reshape(each, [-1, WIDTH]) for each in rows), dense], axis=1)
    return [label, *fields, tags, dense], joined


def score(hidden, label):
    click = paddle.nn.functional.sigmoid(layer(hidden, "output", 1, None))
    paddle.static.auc(paddle.concat([1 - click, click], axis=1), label, num_thresholds=63)
    return paddle.mean(paddle.nn.functional.log_loss(click, paddle.cast(label, "float32")))


def adam(rate=0.01):
    return paddle.optimizer.Adam(rate, lazy_mode=True)


def staged(first, middle, last, body=lambda x: x, optimizer=adam):
    with device_guard(first):
        feeds, joined = features()
    with device_guard(middle):
        hidden = body(layer(joined, "hidden"))
    with device_guard(last):
        loss = score(hidden, feeds[0])
    optimizer().minimize(loss)
    return feeds, loss


def towers(x):
    """Skips, and a layer that is used three times."""
    left, right = layer(layer(x, "tied"), "tied"), layer(x, "right")
    return layer(left * right + x, "tied") + 0.5 * x


def normalized(x):
    return paddle.nn.functional.dropout(layer(nn.batch_norm(x), "after"), 0.25)


def branching(x):
    chosen = nn.cond(x.mean() > 0, lambda: layer(x, "taken"), lambda: layer(x, "other"))
    return layer(paddle.reshape(chosen, [-1, 16]), "after")


def looping(x):
    """Paddle cannot differentiate this loop, so it only makes a factor."""
    start = [paddle.zeros([1], "int64"), x.detach().mean().reshape([1])]
    _, factor = nn.while_loop(lambda i, _: i < 3, lambda i, y: [i + 1, paddle.tanh(y) + 0.5], start)
    factor.stop_gradient = True
    return layer(x * factor, "after")


def clipped():
    return paddle.optimizer.SGD(0.1, grad_clip=paddle.nn.ClipGradByGlobalNorm(0.05))


def scheduled():
    optimizer = paddle.optimizer.SGD(0.1)
    rate = paddle.optimizer.lr.exponential_decay(0.5, 100, 0.9)
    optimizer._learning_rate_map[paddle.static.default_main_program()] = rate
    return optimizer


AWKWARD = {
    "towers": {"body": towers},
    "normalized": {"body": normalized},
    "branching": {"body": branching},
    "looping": {"body": looping},
    "clipped": {"body": towers, "optimizer": clipped},
}


def label_randomly(source, target, seed):
    """Labels come in runs, as a person would write them, and leave control flow in one piece."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("paddle-*"))
    rng = random.Random(seed)
    program = framework_pb2.ProgramDesc.FromString((source / "main.pb").read_bytes())
    device = "gpu"
    for op in program.blocks[0].ops:
        if rng.random() < 0.3:
            device = rng.choice(["cpu", "gpu", "gpu:1", "xpu", ""])
        in_branch = op.type.startswith(("conditional_block", "select_", "while"))
        for each in op.attrs:
            if each.name == "op_device":
                each.s = "" if in_branch else device
    (target / "main.pb").chmod(0o644)
    (target / "main.pb").write_bytes(program.SerializeToString())


def main(folder, *others):
    save_model(folder / "two", partial(staged, "cpu", "gpu", "gpu"))
    save_model(folder / "three", partial(staged, "cpu", "gpu", "cpu"))
    save_model(folder / "scheduled", partial(staged, "cpu", "gpu", "xpu", optimizer=scheduled))
    for name, options in AWKWARD.items():
        save_model(folder / name, partial(staged, "cpu", "gpu", "cpu", **options))
    for source in [*(folder / name for name in ("scheduled", *AWKWARD)), *others]:
        for seed in range(LABELLINGS):
            name = f"{source.name}-{seed}"
            label_randomly(source, folder / "random" / name, name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
