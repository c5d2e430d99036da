"""Compares one step of the model of Built.java with the same model in eager Paddle.

Usage: measure_layers.py FOLDER. It writes measured.json there.
"""

import json
import subprocess
import sys
import zlib  # noqa: F401  Loaded after Paddle 2.6.2, it crashes.
from pathlib import Path

import deriving
import numpy as np
import paddle
from paddle.nn import functional as F

from feeding import tensor

LENGTHS = [2, 1, 3, 1, 2]


def batch():
    rng, size = np.random.RandomState(1), len(LENGTHS)
    history = rng.randint(1, 9, (size, 7))
    history[::2, 4:] = 0
    return {
        "label": rng.randint(2, size=(size, 1)).astype("float32"),
        "kind": rng.randint(1, 3, (size, 1)),
        "history": history,
        "tags": rng.permutation(sum(LENGTHS))[:, None],
        "dense": rng.rand(size, 4).astype("float32"),
    }


def twin(w, label, kind, history, tags, dense):
    def linear(name, x):
        return F.linear(x, w[f"{name}.w"], w.get(f"{name}.b"))

    def attention(name, heads, queries, steps, mask=None):
        q, k, v = (
            linear(f"{name}.{part}", x).reshape([0, 0, heads, -1])
            for part, x in (("query", queries), ("key", steps), ("value", steps))
        )
        scores = (q.unsqueeze(2) * k.unsqueeze(1)).sum(-1) / q.shape[-1] ** 0.5
        shares = scores.exp() * (1 if mask is None else mask[:, None, :, None])
        shares = shares / shares.sum(2, keepdim=True)
        return linear(f"{name}.out", (shares.unsqueeze(-1) * v.unsqueeze(1)).sum(2).flatten(2))

    bags = F.embedding(tags[:, 0], w["tag_rows"]).split(LENGTHS)
    steps = F.layer_norm(F.embedding(history, w["items"], 0), 4, w["norm.w"], w["norm.b"])
    met = attention(
        "meet", 2, F.embedding(kind, w["items"], 0), steps, (history != 0).astype("float32")
    )
    statistics = paddle.zeros([4]), paddle.ones([4])
    fields = [
        met.flatten(1),
        *(
            paddle.stack([how(bag, 0) for bag in bags])
            for how in (paddle.sum, paddle.mean, paddle.max)
        ),
        steps.mean(1),
        F.batch_norm(dense, *statistics, w["batch.w"], w["batch.b"], training=True),
    ]
    mixed = attention("mix", 3, *[paddle.stack(fields, 1)] * 2)
    pairs = paddle.matmul(mixed, F.normalize(mixed, axis=-1), transpose_y=True)
    parts = paddle.concat([pairs.max(1), mixed.reshape([0, 9, 4]).sum(1)], 1)
    left, right = F.gelu(linear("shared", parts[:, :5])), F.silu(linear("shared", parts[:, 5:]))
    bent = F.relu(left) + F.leaky_relu(right, 0.3) + left.tanh() + F.softmax(right)
    logits = bent * right.detach() / bent.mean(1, keepdim=True).exp()
    logit = linear("out", logits)
    score = (left * right).sum(1, keepdim=True) - (2 * logit.abs() + 1).log()
    return (
        F.binary_cross_entropy_with_logits(logit, label)
        + F.log_loss(F.sigmoid(score), label).mean()
        + F.cross_entropy(logits, kind)
        + F.mse_loss(left.square().sum(1, keepdim=True), kind.astype("float32"))
        + F.l1_loss(score, label)
        + F.smooth_l1_loss(logit, label, delta=0.3)
        + F.margin_ranking_loss(score, logit, paddle.ones_like(score), 0.5)
    )


def step(folder, data):
    """The weights before and after, the loss, and the variables that were declared wrongly."""
    main, executor = deriving.load(folder / "main.pb"), paddle.static.Executor(paddle.CPUPlace())
    block, scope = main.global_block(), paddle.static.global_scope()
    names = [op.input("Param")[0] for op in block.ops if op.type == "sgd"]
    slots = ("Out", "Y", "Loss")
    forward = [op for op in block.ops if op.attr("op_role") in (0, 256)]
    shown = [op.output(slot)[0] for op in forward for slot in slots if slot in op.output_names]

    def weights():
        return {name: np.array(scope.find_var(name).get_tensor()) for name in names}

    paddle.seed(1)
    executor.run(deriving.load(folder / "startup.pb"))
    before = weights()
    feed = {**data, "tags": tensor(data["tags"], [LENGTHS])}
    values = dict(zip(shown, map(np.array, executor.run(main, feed, shown, return_numpy=False))))
    misdeclared = [
        name
        for name, value in values.items()
        if len(declared := block.var(name).shape) != value.ndim
        or any(wanted not in (-1, found) for wanted, found in zip(declared, value.shape))
    ]
    return before, weights(), float(values["loss"]), misdeclared


def main(folder):
    subprocess.run([*deriving.JAVA, deriving.HERE / "Built.java", folder], check=True)
    data = batch()
    paddle.enable_static()
    before, after, loss, misdeclared = step(folder, data)
    paddle.disable_static()
    weights = {name: paddle.to_tensor(value, stop_gradient=False) for name, value in before.items()}
    expected = twin(weights, *map(paddle.to_tensor, data.values()))
    expected.backward()
    wanted = {name: (None, value.grad.numpy()) for name, value in weights.items()}
    found = {name: (None, (before[name] - after[name]) / 0.1) for name in before}
    # A sparse gradient also moves the padding row, which nothing reads.
    found["items"][1][0] = 0
    measured = {
        "losses": [float(expected), loss],
        "difference": deriving.difference(wanted, found),
        "weights": len(weights),
        "misdeclared": misdeclared,
    }
    (folder / "measured.json").write_text(json.dumps({"layers": measured}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
