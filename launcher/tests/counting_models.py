"""Writes models whose weights count what they were trained on, each to a folder of its name.

A sample is an id and the number 1. It adds 1 to the id's row of "emb", and to "total".
"""

import sys
from functools import partial
from pathlib import Path

import paddle
from paddle.static import data, nn

from saving import save_model

FIRST = 0.25


def weight(name, first=FIRST):
    return paddle.ParamAttr(name, initializer=paddle.nn.initializer.Constant(first))


def counter(lookup, optimizer=paddle.optimizer.SGD, **settings):
    ids, one = data("ids", [-1, 1], "int64"), data("one", [-1, 1], "float32")
    with paddle.static.device_guard("cpu"):
        rows = lookup(ids)
    with paddle.static.device_guard("gpu"):
        total = nn.fc(one, 1, weight_attr=weight("total"), bias_attr=False)
        loss = -(paddle.sum(rows) + paddle.sum(total))
    optimizer(1.0, **settings).minimize(loss)
    return [ids, one], loss


def bounded(rows, sparse=True):
    return lambda ids: nn.embedding(ids, [rows, 2], sparse, param_attr=weight("emb"))


def hashed(padding=None):
    return lambda ids: nn.sparse_embedding(ids, [10, 1], padding, param_attr=weight("emb", 0))


MODELS = {
    "small": partial(counter, bounded(20)),
    "large": partial(counter, bounded(60)),
    "huge": partial(counter, bounded(50_000)),
    "small_adam": partial(counter, bounded(20, sparse=False), paddle.optimizer.Adam),
    "large_adam": partial(counter, bounded(60, sparse=False), paddle.optimizer.Adam),
    "hashed": partial(counter, hashed()),
    "hashed_padded": partial(counter, hashed(padding=3)),
    "hashed_clipped": partial(counter, hashed(), grad_clip=paddle.nn.ClipGradByGlobalNorm(1e6)),
}

if __name__ == "__main__":
    for name, build in MODELS.items():
        save_model(Path(sys.argv[1]) / name, build)
