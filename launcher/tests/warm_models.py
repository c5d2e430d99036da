"""Writes a click model as it changes over the days, and weights in the formats of stock Paddle."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import paddle
from paddle.static import data, nn

from saving import save_model

FIRST = 0.25


def clicks(rows=20, items="items", city=False, hashed=True, optimizer=paddle.optimizer.Adam):
    feeds = [data(name, [-1, 1], "int64") for name in ("item", "user", *["city"] * city)]
    label = data("label", [-1, 1], "float32")
    start = paddle.nn.initializer.Constant(FIRST)
    users = nn.sparse_embedding if hashed else partial(nn.embedding, is_sparse=True)
    with paddle.static.device_guard("cpu"):
        vectors = [
            nn.embedding(feeds[0], [rows, 2], True, param_attr=paddle.ParamAttr(items, start)),
            users(feeds[1], [50, 2], param_attr="users"),
        ]
        if city:
            vectors.append(nn.embedding(feeds[2], [5, 2], True, param_attr="cities"))
    with paddle.static.device_guard("gpu"):
        joined = paddle.concat([paddle.reshape(each, [-1, 2]) for each in vectors], axis=1)
        hidden = nn.fc(joined, 3, weight_attr="hidden.w", bias_attr="hidden.b", activation="tanh")
        logit = nn.fc(hidden, 1, weight_attr="out.w", bias_attr="out.b")
        click = paddle.nn.functional.sigmoid(logit, name="click")
        loss = paddle.mean(paddle.nn.functional.log_loss(click, label))
    optimizer(0.05).minimize(loss)
    return [*feeds, label], loss


def stock_files(folder):
    """Each holds "w", which counts from 0 to 5."""
    value = np.arange(6, dtype="float32").reshape(2, 3)
    attributes = paddle.ParamAttr("w", paddle.nn.initializer.Assign(value))
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        out = nn.fc(x := data("x", [-1, 2]), 3, weight_attr=attributes)
        paddle.optimizer.Adam().minimize(paddle.mean(out))
    executor = paddle.static.Executor()
    executor.run(startup)
    for protocol in (2, 4):
        paddle.static.save(main, f"{folder}/static-{protocol}/model", protocol)
    paddle.static.save_vars(executor, f"{folder}/tensors", main, vars=main.all_parameters())
    paddle.static.save_inference_model(
        f"{folder}/inference/model", [x], [out], executor, program=main
    )
    paddle.save({"model": main.state_dict("param")}, f"{folder}/scope.pdparams")
    paddle.disable_static()
    layer = paddle.nn.Linear(2, 3, attributes)
    paddle.save(layer.state_dict(), f"{folder}/layer.pdparams")
    paddle.save({"model": layer.state_dict(), "epoch": np.int64(3)}, f"{folder}/nested.pdparams")


MODELS = {
    "first": clicks,
    "changed": partial(clicks, rows=30, items="goods", city=True),
    "grown": partial(clicks, rows=30),
    "bounded": partial(clicks, hashed=False, optimizer=paddle.optimizer.SGD),
    "bounded_grown": partial(clicks, rows=30, hashed=False, optimizer=paddle.optimizer.SGD),
}

if __name__ == "__main__":
    for name, build in MODELS.items():
        save_model(Path(sys.argv[1], name), build)
    stock_files(Path(sys.argv[1], "stock"))
