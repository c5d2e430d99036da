"""Writes the models of the evaluation tests, each to a folder named after its function."""

import sys
from pathlib import Path

import paddle
from paddle import static
from paddle.nn import functional as F
from paddle.static import data, nn

from saving import save_model


def tasks():
    """Four tasks, an accuracy op, a counter, and two feeds that only metrics read."""
    ids = data("ids", [-1, 2], "int64")
    click, kind, session = (data(name, [-1, 1], "int64") for name in ("click", "kind", "session"))
    buy, rating, price = (data(name, [-1, 1], "float32") for name in ("buy", "rating", "price"))
    rows = paddle.flatten(nn.embedding(ids, [20, 4], is_sparse=True, param_attr="emb"), 1)
    clicks = F.sigmoid(nn.fc(rows, 1, name="click"), name="clicks")
    buys, ratings, kinds = (nn.fc(rows, n, name=f"head{i}") for i, n in enumerate((1, 1, 3)))
    loss = (
        paddle.mean(F.log_loss(clicks, paddle.cast(click, "float32")))
        + F.binary_cross_entropy_with_logits(buys, buy)
        + F.mse_loss(ratings, rating)
        + F.cross_entropy(kinds, kind)
    )
    static.accuracy(F.softmax(kinds, name="kinds"), kind, k=2)
    sure = static.create_global_var([1], 0.0, "float32", True, name="sure")
    paddle.assign(sure + paddle.cast(clicks > 0.5, "float32").sum(), sure)
    paddle.optimizer.Adam(0.05).minimize(loss)
    return [ids, click, buy, rating, kind, session, price], loss


def lists():
    """A label for each item of a user's list."""
    user = data("user", [-1, 1], "int64")
    items, seen = (data(name, [-1, 1], "int64", lod_level=1) for name in ("items", "seen"))
    rows = nn.embedding(items, [20, 4], is_sparse=True, param_attr="emb")
    chances = F.sigmoid(nn.fc(rows, 1), name="chances")
    loss = paddle.mean(F.log_loss(chances, paddle.cast(seen, "float32")))
    paddle.optimizer.SGD(0.5).minimize(loss)
    return [user, items, seen], loss


def normalized():
    """Hashed keys, and state that the forward pass changes even in test mode."""
    ids, label = data("ids", [-1, 1], "int64"), data("label", [-1, 1], "float32")
    rows = nn.sparse_embedding(ids, [20, 4], param_attr="emb")
    level = static.create_global_var([1], 0.0, "float32", True, name="level")
    paddle.assign(level * 0.9 + label.mean() * 0.1, level)
    loss = F.mse_loss(nn.fc(nn.batch_norm(rows), 1) + level, label)
    paddle.optimizer.Adam(0.05).minimize(loss)
    return [ids, label], loss


if __name__ == "__main__":
    for build in (tasks, lists, normalized):
        save_model(Path(sys.argv[1]) / build.__name__, build)
