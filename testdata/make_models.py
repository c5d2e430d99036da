"""Writes the project's own model and its data. Run it with Paddle 2.6.2:

"$(cd launcher && python3 -m scull.environment)" testdata/make_models.py [FOLDER]
"""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import paddle

from saving import save_model

FIELDS = ("user", "item", "context")
IDS_PER_FIELD = 30
TAGS = 40
DENSE_FEATURES = 4
WIDTH = 8
SAMPLES = {"train-0.txt": 2400, "train-1.txt": 2400, "test.txt": 1500}


def ctr() -> tuple[list[Any], Any]:
    """Three ids that share a table, a sequence of tags on a second, and dense features."""
    label = paddle.static.data("label", [-1, 1], "int64")
    fields = [paddle.static.data(name, [-1, 1], "int64") for name in FIELDS]
    tags = paddle.static.data("tags", [-1, 1], "int64", lod_level=1)
    dense = paddle.static.data("dense", [-1, DENSE_FEATURES], "float32")

    nn = paddle.static.nn
    id_table = _weight("id_emb", 0.05, seed=1)
    tag_table = _weight("tag_emb", 0.05, seed=2)
    features = []
    for ids in fields:
        rows = nn.embedding(ids, [len(FIELDS) * IDS_PER_FIELD, WIDTH], True, param_attr=id_table)
        features.append(paddle.reshape(rows, [-1, WIDTH]))
    tag_rows = nn.embedding(tags, [TAGS, WIDTH], is_sparse=True, param_attr=tag_table)
    features.append(paddle.reshape(nn.sequence_pool(tag_rows, "sum"), [-1, WIDTH]))

    joined = paddle.concat([*features, dense], axis=1)
    hidden = nn.fc(joined, 16, 1, _weight("hidden.w", 0.3, seed=3), "hidden.b", "relu")
    logit = nn.fc(hidden, 1, 1, _weight("output.w", 0.3, seed=4), "output.b")
    click = paddle.nn.functional.sigmoid(logit)
    loss = paddle.mean(paddle.nn.functional.log_loss(click, paddle.cast(label, "float32")))
    paddle.static.auc(paddle.concat([1 - click, click], axis=1), label, num_thresholds=1023)
    paddle.optimizer.Adam(learning_rate=0.01, lazy_mode=True).minimize(loss)
    return [label, *fields, tags, dense], loss


def _weight(name: str, bound: float, seed: int) -> Any:
    """Uniform is used through its class that takes a seed, so every run starts alike."""
    initializer = paddle.nn.initializer.UniformInitializer(-bound, bound, seed)
    return paddle.ParamAttr(name=name, initializer=initializer)


def ctr_samples() -> Iterator[str]:
    """Clicks drawn from a logistic model, in which both tables and the dense features matter."""
    rng = random.Random(7)
    id_effects = [rng.gauss(0, 1.3) for _ in range(len(FIELDS) * IDS_PER_FIELD)]
    tag_effects = [rng.gauss(0, 1.2) for _ in range(TAGS)]
    dense_effects = [3.0, -3.0, 2.0, -2.0]
    while True:
        ids = [field * IDS_PER_FIELD + rng.randrange(IDS_PER_FIELD) for field in range(len(FIELDS))]
        tags = rng.sample(range(TAGS), rng.randint(1, 4))
        dense = [rng.randrange(100) / 100 for _ in range(DENSE_FEATURES)]
        logit = (
            sum(id_effects[key] for key in ids)
            + sum(tag_effects[tag] for tag in tags)
            + sum(effect * value for effect, value in zip(dense_effects, dense))
        )
        label = int(rng.random() < 1 / (1 + math.exp(-logit)))
        slots: list[list[Any]] = [[label], *([key] for key in ids), tags, dense]
        yield " ".join(str(token) for slot in slots for token in (len(slot), *slot)) + "\n"


def main() -> None:
    folder = (Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent) / "ctr"
    save_model(folder, ctr)
    samples = ctr_samples()
    for name, count in SAMPLES.items():
        (folder / name).write_text("".join(islice(samples, count)))


if __name__ == "__main__":
    main()
