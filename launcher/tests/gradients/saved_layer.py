"""Saves a layer with paddle.jit.save, writes data for two trainers, and trains it eagerly on that.

Usage: saved_layer.py FOLDER sgd|adamw
"""

import sys
import zlib  # noqa: F401  Loaded after Paddle 2.6.2, it crashes.
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.static import InputSpec

ROWS, STEPS, BATCH = 12, 6, 4


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(ROWS, 4, weight_attr="table")
        self.gru = nn.GRU(4, 4)
        self.norm = nn.BatchNorm1D(4)
        self.drop = nn.Dropout(0.3)
        self.out = nn.Linear(4, 1)
        self.out.bias.stop_gradient = True
        self.register_buffer("gain", paddle.full([4], 1.5))

    def forward(self, ids, label):
        last = self.gru(self.table(ids))[0][:, -1].reshape([-1, 4])
        score = self.out(self.drop(self.norm(last)) * self.gain + last.detach())
        return (score - label).square().mean()


def main(folder, kind):
    paddle.seed(1)
    net = Net()
    feeds = [InputSpec([None, 3], "int64", "ids"), InputSpec([None, 1], "float32", "label")]
    paddle.jit.save(net, str(folder / "net"), feeds)
    net.eval()
    # Its kernel keeps nothing for the gradient in test mode.
    net.gru.train()

    rng = np.random.RandomState(1)
    ids = rng.randint(ROWS, size=(2, STEPS * BATCH, 3))
    labels = rng.randint(2, size=(2, STEPS * BATCH, 1))
    for rank in range(2):
        lines = (f"3 {a} {b} {c} 1 {y}\n" for (a, b, c), (y,) in zip(ids[rank], labels[rank]))
        (folder / f"part-{rank}").write_text("".join(lines))

    rate = paddle.optimizer.lr.ExponentialDecay(0.1, 0.9)
    optimizer = (
        paddle.optimizer.SGD(rate, net.parameters())
        if kind == "sgd"
        else paddle.optimizer.AdamW(0.01, epsilon=1e-4, parameters=net.parameters())
    )
    for start in range(0, STEPS * BATCH, BATCH):
        both = (
            np.concatenate(each[:, start : start + BATCH]) for each in (ids, labels.astype("f"))
        )
        Net.forward(net, *map(paddle.to_tensor, both)).backward()
        optimizer.step()
        optimizer.clear_grad()
        rate.step()
    np.savez(
        folder / "eager.npz", **{each.name: each.numpy() for each in net.state_dict().values()}
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
