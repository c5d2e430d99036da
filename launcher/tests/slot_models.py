"""Writes the models of test_path_of_ids.py: random layouts of slots, for several tables at once."""

import random
import sys
from pathlib import Path

import paddle
from paddle import optimizer as optimizers
from paddle.static import data, nn
from training_models import errors, minimize_each, weight

from saving import save_model

ROWS, WIDTH = 200, 3
FIXED, SEQUENCES = 3, 3


def pooled(ids, name, padding, how, entry=None):
    """One row for each sample, in one of the ways in which models spell that."""
    shared = {"size": [ROWS, WIDTH], "padding_idx": padding, "param_attr": weight(name)}
    if name.startswith("hashed"):
        rows = nn.sparse_embedding(ids, entry=entry, **shared)
    else:
        rows = nn.embedding(ids, is_sparse=True, **shared)
    if ids.lod_level:
        rows = nn.sequence_pool(rows, how)
    return rows if len(rows.shape) == 2 else paddle.reshape(rows, [-1, WIDTH])


def slots(seed):
    rng = random.Random(seed)
    fixed = [data(f"fixed{n}", [-1, 1], "int64") for n in range(FIXED)]
    sequences = [data(f"steps{n}", [-1, 1], "int64", lod_level=1) for n in range(SEQUENCES)]
    shows, clicks = (data(name, [-1, 1], "int64") for name in ("shows", "clicks"))
    label = data("label", [-1, 1], "float32")
    counts = [paddle.cast(each, "float32") for each in (shows, clicks)]
    entry = paddle.distributed.ShowClickEntry(*(each.name for each in counts))
    optimizer_of = {
        "hashed.": optimizers.Adam(0.01, epsilon=1e-4, lazy_mode=True),
        "adagrad.": optimizers.Adagrad(0.1, initial_accumulator_value=0.1),
        "sgd.": optimizers.SGD(0.3),
    }
    parts = [pooled(ids, "hashed_counted.emb", None, "sum", entry) for ids in fixed + sequences]
    for prefix in optimizer_of:
        padding = rng.choice([None, 1])
        chosen = rng.sample(fixed + sequences, 2) + rng.choices(fixed + sequences, k=3)
        kinds = ["sum", "sum", *rng.choices(["sum", "sum", "average"], k=3)]
        own = [pooled(ids, f"{prefix}emb", padding, how) for ids, how in zip(chosen, kinds)]
        # A row that is used twice, or that another op works on, must stay as it is.
        parts += [*own[:4], rng.choice([own[4], paddle.tanh(own[4]), own[4] * own[3]])]
    matrix = nn.embedding(
        paddle.concat(fixed, 1), [ROWS, WIDTH], True, param_attr=weight("side.emb")
    )
    parts.append(paddle.sum(matrix, axis=1))
    hidden = nn.fc(paddle.concat(parts, axis=1), 4, 1, weight("dense.w"), "dense.b", "tanh")
    loss = paddle.mean(errors(hidden * 0.5, label))
    others = {("hashed_counted.", "side."): optimizers.Adam(0.002, epsilon=1e-4, lazy_mode=True)}
    minimize_each(loss, {**optimizer_of, **others, ("dense.", "out."): optimizers.SGD(0.05)})
    return [*fixed, *sequences, shows, clicks, label], loss


if __name__ == "__main__":
    for seed in range(6):
        save_model(Path(sys.argv[1]) / str(seed), lambda seed=seed: slots(seed))
