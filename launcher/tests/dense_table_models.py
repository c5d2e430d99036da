"""Writes random models with large tables whose gradients are dense: FOLDER FIRST LAST."""

import random
import sys
from functools import partial
from pathlib import Path

import paddle
from paddle.static import data, nn

from saving import save_model

ROWS, WIDTH = 50_000, 3


def weight(name):
    first = paddle.nn.initializer.UniformInitializer(-0.7, 0.7, len(name))
    return paddle.ParamAttr(name, initializer=first)


def features(rng, table, ids):
    padding = rng.choice([None, 0, 3])
    rows = nn.embedding(ids, [ROWS, WIDTH], padding_idx=padding, param_attr=weight(table))
    if padding is not None and rng.random() < 0.5:
        # At the padding's zeros this has no finite gradient, which must never reach the table.
        return paddle.sqrt(paddle.sum(rows * rows, axis=2))
    return paddle.tanh(rows).flatten(1)


def build(seed):
    rng = random.Random(seed)
    feeds = [data(f"ids{n}", [-1, rng.randint(1, 3)], "int64") for n in range(3)]
    parts = [
        features(rng, table, ids)
        for table, fewest in (("a", 2), ("bb", 1))
        for ids in rng.sample(feeds, rng.randint(fewest, 3))
    ]
    label = data("label", [-1, 1], "float32")
    score = nn.fc(paddle.concat(parts, 1), 1, 1, weight("out.w"), weight("out.bias"))
    loss = paddle.mean(paddle.square(score - label))
    if rng.random() < 0.3:
        loss += paddle.mean(paddle.square(paddle.static.default_main_program().block(0).var("a")))
    settings = {
        "weight_decay": rng.choice([None, 0.01, paddle.regularizer.L1Decay(0.01)]),
        "grad_clip": rng.choice([None, None, paddle.nn.ClipGradByGlobalNorm(1)]),
    }
    kind = rng.choice([paddle.optimizer.SGD, partial(paddle.optimizer.Adam, epsilon=0.01)])
    kind(0.05, **settings).minimize(loss)
    return [*feeds, label], loss


if __name__ == "__main__":
    paddle.enable_static()
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        save_model(Path(sys.argv[1]) / str(seed), partial(build, seed))
