"""Recommendation models as users write them. Each maps ids [B, 6] and dense [B, 3] to a result."""

import math

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.static import InputSpec

ROWS, SLOTS, WIDTH, DENSE = 40, 6, 4, 3
INPUTS = [InputSpec([None, SLOTS], "int64", "ids"), InputSpec([None, DENSE], "float32", "dense")]
LABELS = [InputSpec([None, 1], "int64", "label")]


def mlp(*sizes, activation=nn.Tanh):
    parts = [part for pair in zip(sizes, sizes[1:]) for part in (nn.Linear(*pair), activation())]
    return nn.Sequential(*parts[:-1])


class Dnn(nn.Layer):
    def __init__(self, features=SLOTS * WIDTH):
        super().__init__()
        self.table = nn.Embedding(ROWS, WIDTH, sparse=True)
        self.deep = mlp(features + DENSE, 8, 1)

    def mix(self, rows):
        return rows

    def forward(self, ids, dense):
        return self.deep(paddle.concat([self.mix(self.table(ids)).flatten(1), dense], 1))

    def loss(self, logit, label):
        return F.binary_cross_entropy_with_logits(logit, label.astype("float32"))


class WideAndDeep(Dnn):
    def __init__(self):
        super().__init__()
        self.wide = nn.Embedding(ROWS, 1, sparse=True)
        self.bias = self.create_parameter([1], is_bias=True)

    def forward(self, ids, dense):
        return F.sigmoid(self.wide(ids).sum(1) + self.bias + super().forward(ids, dense))

    def loss(self, click, label):
        return F.log_loss(click, paddle.cast(label, "float32")).mean()


class DeepFm(Dnn):
    def __init__(self):
        super().__init__()
        self.first = nn.Embedding(ROWS, 1, sparse=True)

    def forward(self, ids, dense):
        rows = self.table(ids)
        pairs = 0.5 * (rows.sum(1).square() - (rows**2).sum(1)).sum(1, keepdim=True)
        flat = rows.reshape([ids.shape[0], SLOTS * WIDTH])
        return self.first(ids).sum(1) + pairs + self.deep(paddle.concat([flat, dense], 1))


class Dcn(Dnn):
    def __init__(self):
        super().__init__()
        size = SLOTS * WIDTH
        self.cross = nn.ParameterList([self.create_parameter([size, 1]) for _ in range(2)])
        self.shifts = nn.ParameterList(
            [self.create_parameter([size], is_bias=True) for _ in range(2)]
        )

    def mix(self, rows):
        first = x = rows.flatten(1)
        for weight, shift in zip(self.cross, self.shifts):
            x = first * (x @ weight) + shift + x
        return x


class Dlrm(Dnn):
    def __init__(self):
        super().__init__((SLOTS + 1) ** 2)
        self.bottom = mlp(DENSE, 8, WIDTH, activation=nn.ReLU)

    def forward(self, ids, dense):
        vectors = paddle.concat([self.bottom(dense).unsqueeze(1), self.table(ids)], 1)
        products = paddle.triu(paddle.bmm(vectors, vectors.transpose([0, 2, 1])), 1)
        return self.deep(paddle.concat([products.flatten(1), dense], 1))


class Din(Dnn):
    def __init__(self):
        super().__init__(2 * WIDTH)
        self.score = nn.Sequential(
            nn.Linear(4 * WIDTH, 5), nn.Sigmoid(), nn.Linear(5, 1, bias_attr=False)
        )

    def forward(self, ids, dense):
        item, history = self.table(ids[:, 0]), self.table(ids[:, 1:])
        target = paddle.tile(item.unsqueeze(1), [1, SLOTS - 1, 1])
        pairs = paddle.concat([history, target, history - target, history * target], -1)
        scores = self.score(pairs).squeeze(-1)
        scores = paddle.where(ids[:, 1:] > 3, scores, paddle.full_like(scores, -1e4))
        interest = paddle.matmul(F.softmax(scores).unsqueeze(1), history).squeeze(1)
        return self.deep(paddle.concat([item, interest, dense], 1))


class AutoInt(Dnn):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias_attr=False)

    def mix(self, rows):
        batch, slots, width = rows.shape
        heads = self.qkv(rows).reshape([batch, slots, 2, -1]).transpose([0, 2, 1, 3])
        query, key, value = paddle.split(heads, 3, axis=-1)
        weights = F.softmax(paddle.matmul(query, key, transpose_y=True) / math.sqrt(2))
        return rows + (weights @ value).transpose([0, 2, 1, 3]).reshape([batch, slots, width])


class Mmoe(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(ROWS, WIDTH, sparse=True)
        self.experts = nn.LayerList([mlp(WIDTH + DENSE, 6, 5) for _ in range(3)])
        self.gates = nn.LayerDict({task: nn.Linear(WIDTH + DENSE, 3) for task in ("click", "time")})
        self.towers = nn.LayerDict({task: nn.Linear(5, 1) for task in self.gates})

    def forward(self, ids, dense):
        x = paddle.concat([self.table(ids).mean(1), dense], 1)
        experts = paddle.stack([each(x) for each in self.experts], 1)
        return {
            task: self.towers[task]((experts * F.softmax(gate(x)).unsqueeze(-1)).sum(1))
            for task, gate in self.gates.items()
        }

    def loss(self, results, label):
        wanted = label.astype("float32")
        click = F.binary_cross_entropy(F.sigmoid(results["click"]), wanted)
        return click + 0.5 * F.mse_loss(results["time"], 2 * wanted)


class TwoTowers(nn.Layer):
    """The towers share their table."""

    def __init__(self):
        super().__init__()
        table = nn.Embedding(ROWS, WIDTH, sparse=True)
        self.user = nn.Sequential(table, nn.Flatten(), mlp(3 * WIDTH, 6, 4))
        self.item = nn.Sequential(table, nn.Flatten(), mlp(3 * WIDTH, 6, 4))

    def forward(self, ids, dense):
        return F.normalize(self.user(ids[:, :3])), self.item(ids[:, 3:])

    def loss(self, towers, label):
        cosine = F.cosine_similarity(*towers).unsqueeze(1)
        return F.smooth_l1_loss(cosine, label.astype("float32"))


class Gru(Dnn):
    def __init__(self):
        super().__init__(5)
        self.gru = nn.GRU(WIDTH, 5)

    def mix(self, rows):
        return self.gru(rows)[0][:, -1]


class Bst(Dnn):
    def __init__(self):
        super().__init__()
        self.places = nn.Embedding(SLOTS, WIDTH)
        self.encoder = nn.TransformerEncoderLayer(WIDTH, 2, 8, dropout=0.0, activation="gelu")
        # Softmax cancels it, so its gradient is only rounding, which Adam would magnify.
        self.encoder.self_attn.k_proj.bias.stop_gradient = True

    def mix(self, rows):
        return self.encoder(rows + self.places(paddle.arange(SLOTS)))


class XDeepFm(Dnn):
    def __init__(self):
        super().__init__(5)
        self.compress = nn.Conv1D(SLOTS * SLOTS, 5, 1)

    def mix(self, rows):
        outer = rows.unsqueeze(2) * rows.unsqueeze(1)
        return self.compress(outer.reshape([-1, SLOTS * SLOTS, WIDTH])).sum(-1)


class FiBiNet(Dnn):
    def __init__(self):
        super().__init__()
        self.excite = mlp(SLOTS, 3, SLOTS, activation=nn.Silu)
        self.bilinear = self.create_parameter([WIDTH, WIDTH])
        self.norm = nn.LayerNorm(WIDTH)

    def mix(self, rows):
        weighted = rows * F.sigmoid(self.excite(rows.max(-1))).unsqueeze(-1)
        return self.norm(paddle.einsum("bsw,wv->bsv", weighted, self.bilinear) + rows)


class Esmm(Dnn):
    """Its loss takes the results one by one, as with paddle.Model."""

    def __init__(self):
        super().__init__()
        self.conversion = mlp(WIDTH, 4, 2, activation=nn.LeakyReLU)

    def forward(self, ids, dense):
        return super().forward(ids, dense), self.conversion(self.table(ids).sum(1))

    def loss(self, click, conversion, label):
        both = paddle.clip(F.sigmoid(click) * F.softmax(conversion)[:, 1:], 1e-6, 1 - 1e-6)
        return -(label.astype("float32") * both.log()).mean() + F.cross_entropy(conversion, label)


class Distilled(Dnn):
    """With a teacher under no_grad, a frozen weight, an unused one, buffers and a penalty."""

    def __init__(self):
        super().__init__()
        self.teacher = nn.Linear(DENSE, 1)
        self.spare = nn.Linear(2, 2)
        self.deep[0].bias.stop_gradient = True
        self.register_buffer("scale", paddle.to_tensor([0.5, 1.0, 2.0]))
        self.offsets = paddle.to_tensor(np.arange(SLOTS))

    def forward(self, ids, dense):
        with paddle.no_grad():
            self.hint = self.teacher(dense)
        return super().forward((ids + self.offsets) % ROWS, dense * self.scale)

    def loss(self, logit, label):
        penalty = sum(weight.square().sum() for weight in self.deep.parameters())
        imitation = (logit - self.hint).square().sum() / label.shape[0]
        return super().loss(logit, label) + imitation + 0.01 * penalty


MODELS = {
    each.__name__: each
    for each in (
        *(WideAndDeep, DeepFm, Dcn, Dlrm, Din, AutoInt, Mmoe, TwoTowers, Gru, Bst),
        *(XDeepFm, FiBiNet, Esmm, Distilled),
    )
}
