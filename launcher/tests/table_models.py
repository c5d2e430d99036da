"""Writes the models of the tests that train on CSV and Parquet."""

import sys
from functools import partial
from pathlib import Path

import paddle
from paddle.nn import functional
from paddle.static import data, nn

from saving import save_model

CENSUS_CATEGORIES, CENSUS_NUMBERS = 8, 5


def films(hashed=True):
    """A label, a hashed id, a category, a list, two numbers, and a key that the model computes."""
    feeds = [
        label := data("label", [-1, 1], "float32"),
        user := data("user", [-1, 1], "int64"),
        city := data("city", [-1, 1], "int64"),
        genres := data("genres", [-1, 1], "int64", lod_level=1),
        dense := data("dense", [-1, 2], "float32"),
    ]
    bounded = partial(nn.embedding, is_sparse=True)
    users = partial(nn.sparse_embedding if hashed else bounded, size=[50, 4], param_attr="users")
    kinds = bounded(genres, [30, 4], padding_idx=0, param_attr="kinds")
    features = [
        users(user),
        users(city * 2 + 1),
        bounded(city, [8, 4], param_attr="cities"),
        nn.sequence_pool(kinds, "sum"),
        dense,
    ]
    joined = paddle.concat([paddle.flatten(each, 1) for each in features], axis=1)
    click = functional.sigmoid(nn.fc(joined, 1), name="click")
    loss = paddle.mean(functional.log_loss(click, label))
    paddle.optimizer.SGD(0.3).minimize(loss)
    return feeds, loss


def census():
    """Wide and deep."""
    feeds = [
        label := data("label", [-1, 1], "float32"),
        kinds := data("kinds", [-1, CENSUS_CATEGORIES], "int64"),
        ranges := data("ranges", [-1, CENSUS_NUMBERS], "int64"),
        numbers := data("numbers", [-1, CENSUS_NUMBERS], "float32"),
    ]
    ids = paddle.concat([kinds, ranges], axis=1)

    def table(name, width):
        start = paddle.ParamAttr(name, initializer=paddle.nn.initializer.Normal(0, 0.01))
        return nn.embedding(ids, [400, width], is_sparse=True, param_attr=start)

    deep = paddle.concat([paddle.flatten(table("deep", 8), 1), numbers], axis=1)
    for width in (64, 32):
        deep = nn.fc(deep, width, activation="relu")
    rich = functional.sigmoid(nn.fc(deep, 1) + paddle.sum(table("wide", 1), axis=1), name="rich")
    loss = paddle.mean(functional.log_loss(rich, label))
    paddle.optimizer.Adam(0.003, lazy_mode=True).minimize(loss)
    return feeds, loss


if __name__ == "__main__":
    for name, build in {"films": films, "bounded": partial(films, False), "census": census}.items():
        save_model(Path(sys.argv[1], name), build)
