"""Writes models that a sample can break, each to a folder of its name.

A sample is an id and two numbers, of which 1 is harmless. A `price` below 0 makes the loss NaN, and
no gradient. A `scale` of 0 makes the gradient of the id's row NaN, and not the loss.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import paddle
from paddle.static import data, device_guard, nn

from saving import save_model


def fragile(batch_size=None, padding=None):
    ids = data("ids", [-1, 1], "int64")
    price, scale = (data(name, [-1, 1], "float32") for name in ("price", "scale"))
    start = paddle.ParamAttr("emb", initializer=paddle.nn.initializer.Constant(0.5))
    with device_guard("cpu"):
        rows = nn.embedding(ids, [1000, 4], True, padding_idx=padding, param_attr=start).reshape(
            [-1, 4]
        )
        length = paddle.sqrt(paddle.sum(rows * rows, 1, keepdim=True) * scale)
        cost = length + paddle.log(price)
    with device_guard("gpu"):
        wanted = paddle.full([batch_size, 1], 1.0) if batch_size else 1.0
        loss = paddle.mean(paddle.square(nn.fc(rows, 1) - wanted) + cost)
    paddle.optimizer.SGD(0.001).minimize(loss)
    return [ids, price, scale], loss


def masked():
    """Its frozen weight holds -inf on purpose. A `scale` of 0 makes only dense gradients NaN."""
    ids = data("ids", [-1, 1], "int64")
    price, scale = (data(name, [-1, 1], "float32") for name in ("price", "scale"))
    values = paddle.nn.initializer.Assign(np.array([0, 0, 0, -np.inf], np.float32))
    frozen = paddle.ParamAttr("mask", initializer=values, trainable=False)
    with device_guard("cpu"):
        rows = nn.embedding(ids, [1000, 4], True, param_attr="emb").reshape([-1, 4])
    with device_guard("gpu"):
        mask = paddle.static.create_parameter([4], "float32", attr=frozen)
        chances = paddle.nn.functional.softmax(nn.fc(rows, 4) + mask, name="chances")
        length = paddle.sqrt(paddle.square(nn.fc(price, 1, weight_attr="w")) * scale)
        loss = paddle.mean(length) - paddle.mean(chances[:, 0])
    paddle.optimizer.SGD(0.001).minimize(loss)
    return [ids, price, scale], loss


if __name__ == "__main__":
    save_model(Path(sys.argv[1]) / "fragile", fragile)
    save_model(Path(sys.argv[1]) / "batches_of_ten", partial(fragile, 10))
    save_model(Path(sys.argv[1]) / "padded", partial(fragile, padding=7))
    save_model(Path(sys.argv[1]) / "masked", masked)
