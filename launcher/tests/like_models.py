"""Writes random models of like chains over slots, slices, pairs and experts: FOLDER FIRST LAST.

Each goes to a folder named after its seed. Some chains differ from the others in one step.
"""

import itertools
import random
import sys
from functools import reduce
from operator import add
from pathlib import Path

import paddle
from paddle.nn import functional
from paddle.static import data, nn

from saving import save_model

ROWS = 12
ACTIVATIONS = [
    *(paddle.tanh, paddle.sin, paddle.square, paddle.abs),
    *(functional.relu, functional.sigmoid, functional.gelu, functional.softplus),
    *(functional.leaky_relu, functional.silu, functional.softmax),
    lambda x: x * 0.5 + 0.25,
    lambda x: paddle.clip(x, -0.3, 0.4),
    lambda x: paddle.sqrt(x * x + 1),
]
PAIRINGS = [
    *(paddle.multiply, paddle.add, paddle.subtract, paddle.maximum),
    lambda x, y: x / (y * y + 1),
]


class Model:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.width = self.random.choice([1, 3, 4])
        self.feeds = []
        self.seeds = itertools.count(1)

    def feed(self, shape, dtype, lod_level=0):
        self.feeds.append(data(f"feed{len(self.feeds)}", [-1, *shape], dtype, lod_level))
        return self.feeds[-1]

    def attributes(self):
        first = paddle.nn.initializer.UniformInitializer(-0.7, 0.7, next(self.seeds))
        return paddle.ParamAttr(initializer=first)

    def weight(self, *shape):
        return paddle.static.create_parameter(shape, "float32", attr=self.attributes())

    def table(self, width):
        return paddle.nn.Embedding(
            ROWS, width, sparse=self.random.random() < 0.7, weight_attr=self.attributes()
        )

    def linear(self, x, width):
        if self.random.random() < 0.3:
            return nn.fc(x, width, 1, self.attributes(), self.attributes())
        return paddle.nn.Linear(x.shape[1], width, self.attributes(), self.attributes())(x)

    def fields(self, count):
        """A function from two field numbers to the first field's vector, of `width` columns."""
        k, table = self.width, self.table(self.width)
        kind = self.random.randrange(9)
        if kind == 0:
            each = [table(self.feed([1], "int64")).reshape([-1, k]) for _ in range(count)]
        elif kind == 1:
            slots = [self.feed([1], "int64", 1) for _ in range(count)]
            rows = [nn.embedding(ids, [ROWS, k], param_attr=self.attributes()) for ids in slots]
            each = [nn.sequence_pool(x, "sum").reshape([-1, k]) for x in rows]
        elif kind == 2:
            each = [self.linear(self.feed([5], "float32"), k)] * count
        elif kind == 3:
            cells = self.table(count * k)(self.feed([count], "int64")).reshape(
                [-1, count, count, k]
            )
            return lambda i, j: cells[:, i, j, :]
        elif kind == 4:
            skipped = self.random.choice([0, 0, 1, k])
            flat = self.linear(self.feed([5], "float32"), skipped + count * k)
            return lambda i, j: flat[:, skipped + i * k : skipped + (i + 1) * k]
        else:
            rows = table(self.feed([count], "int64"))
            if kind == 5:
                each = paddle.unbind(rows, 1)
            elif kind == 6:
                return lambda i, j: rows[:, i]
            elif kind == 7:
                return lambda i, j: rows[:, i : i + 1, :].squeeze(1)
            else:
                columns = rows.transpose([0, 2, 1])
                return lambda i, j: columns[:, :, i]
        return lambda i, j: each[i]

    def step(self, lanes):
        """A function of a chain's value, the chain's other vector and its number."""
        k, choose = self.width, self.random.choice
        activation, pairing = choose(ACTIVATIONS), choose(PAIRINGS)
        shape = choose([(k,), (1,), (1, k)])
        total = choose([paddle.sum, paddle.mean, paddle.max])
        axis = choose([1, -1])
        kind = self.random.randrange(17)
        shared = (
            self.weight(*{5: shape, 6: (k, k), 7: (lanes, k)}[kind]) if 5 <= kind <= 7 else None
        )

        def symmetric(x, y, lane):
            w = self.weight(k, k)
            return paddle.matmul(x, w + w.transpose([1, 0]))

        def outer(x, y, lane):
            product = paddle.matmul(x.unsqueeze(2), y.unsqueeze(1))
            return self.linear(product.transpose([0, 2, 1]).flatten(1), k)

        return [
            lambda x, y, lane: activation(x),
            lambda x, y, lane: pairing(x, y),
            lambda x, y, lane: x * y,
            lambda x, y, lane: pairing(x, self.weight(*shape)),
            lambda x, y, lane: pairing(self.weight(*shape), x),
            lambda x, y, lane: pairing(x, shared),
            lambda x, y, lane: paddle.matmul(x, shared, transpose_y=axis == 1),
            lambda x, y, lane: x * shared[lane],
            lambda x, y, lane: functional.relu(self.linear(x, k)),
            lambda x, y, lane: x * functional.sigmoid(total(x * y, axis, keepdim=True)),
            lambda x, y, lane: self.linear(paddle.concat([x, y, x - y], axis), k),
            lambda x, y, lane: x + y + activation(x),
            lambda x, y, lane: x * paddle.dot(x, y).reshape([-1, 1]),
            lambda x, y, lane: x * y.detach(),
            lambda x, y, lane: x - paddle.mean(x, 0, keepdim=True),
            symmetric,
            outer,
        ][kind]

    def chains(self):
        count = self.random.randint(4, 7)
        field = self.fields(count)
        pairs = self.random.choice(
            [
                [(i, i) for i in range(count)],
                list(itertools.combinations(range(count), 2)),
                [tuple(self.random.choices(range(count), k=2)) for _ in range(12)],
            ]
        )
        steps = [self.step(len(pairs)) for _ in range(self.random.randint(1, 4))]
        odd = self.random.randrange(3 * len(pairs))
        ends = []
        for lane, (i, j) in enumerate(pairs):
            x, y = field(i, j), field(j, i)
            for step in steps:
                x = step(x, y, lane)
                x = paddle.cos(x) if lane == odd else x
            ends.append(x)
        return self.random.choice(
            [
                paddle.add_n,
                sum,
                lambda all: reduce(add, all),
                lambda all: paddle.concat(all, 1),
                lambda all: paddle.stack(all, 1).mean(1),
                lambda all: paddle.concat(all[1:], 1) * all[0].sum(1, keepdim=True),
            ]
        )(ends)

    def build(self):
        joined = paddle.tanh(paddle.concat([self.chains() for _ in range(3)], 1))
        wide = functional.relu(self.linear(joined, 144)).reshape([-1, 12, 12])
        hidden = paddle.tanh(wide).reshape([-1, 144]) * 0.1
        loss = paddle.mean(paddle.square(self.linear(hidden, 1) - self.feed([1], "float32")))
        # With a small epsilon, Adam makes a whole step of a gradient's rounding error.
        adam = {"learning_rate": 0.02, "epsilon": 0.01}
        self.random.choice(
            [
                lambda: paddle.optimizer.SGD(0.2),
                lambda: paddle.optimizer.Adam(**adam),
                lambda: paddle.optimizer.Adam(**adam, beta1=0.5, weight_decay=0.01),
                lambda: paddle.optimizer.Adam(**adam, grad_clip=paddle.nn.ClipGradByGlobalNorm(1)),
            ]
        )().minimize(loss)
        return self.feeds, loss


if __name__ == "__main__":
    paddle.enable_static()
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        save_model(Path(sys.argv[1]) / str(seed), Model(seed).build)
