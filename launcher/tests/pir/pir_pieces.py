"""What users write, in small pieces. Each maps `x`, which has a gradient, to a tensor.

x is [batch, 4, 6], ids is [batch, 4] and below 6, and lengths is [batch] and from 1 to 4.
"""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

MANY = 20_000
INPUTS = [("dense", [-1, 4, 6], "float32"), ("ids", [-1, 4], "int64"), ("lengths", [-1], "int64")]


def batch(size, seed):
    random = np.random.default_rng(seed)
    return {
        "dense": random.normal(size=(size, 4, 6)).astype("float32"),
        "ids": random.integers(0, 6, (size, 4)),
        "lengths": random.integers(1, 5, size),
    }


class Inputs:
    def __init__(self, x, dense, ids, lengths):
        self.x, self.dense, self.ids, self.lengths = x, dense, ids, lengths

    flat = property(lambda s: s.x.reshape([-1, 24]))
    image = property(lambda s: s.x.reshape([-1, 2, 3, 4]))
    row = property(lambda s: s.x[:, 0])
    other = property(lambda s: s.x[:, 1])
    positive = property(lambda s: s.x.square() + 0.5)
    chance = property(lambda s: F.sigmoid(s.x))
    label = property(lambda s: s.ids[:, 0])
    target = property(lambda s: (s.dense > 0).astype("float32"))
    twice = property(lambda s: paddle.concat([s.x, s.x], 1))
    padded = property(lambda s: s.x - s.x.detach() * (s.ids > 2).astype("float32")[:, :, None])
    count = property(lambda s: paddle.shape(s.x)[0])


def constant(*shape):
    return paddle.assign(np.linspace(0.2, 1.4, int(np.prod(shape)), dtype="float32").reshape(shape))


def weight(*shape):
    return paddle.create_parameter(
        shape, "float32", default_initializer=nn.initializer.Uniform(-0.5, 0.5)
    )


def as_float(*masks):
    return sum(mask.astype("float32") * (index + 1) for index, mask in enumerate(masks))


def written(x, where, value):
    return paddle.static.setitem(x, where, value)


def evaluating(layer):
    layer.eval()
    return layer


def converted(function):
    """As `to_static` rewrites it, so that `x.shape[0]` is measured when the program runs."""
    return lambda s: paddle.jit.dy2static.convert_to_static(function)(s.x)


def by_shape(x):
    batch, slots, width = x.shape
    return x.reshape([batch, slots * width]) + paddle.ones([batch, 1])


def by_folded_shape(x):
    rows = x.reshape([x.shape[0] * 4, -1])
    return paddle.tanh(rows).reshape([rows.shape[0] // 4, 4, 6])


def by_length(x):
    return x.sum(0) / len(x)


def roughly(draws, scale=10):
    """The mean of many draws, to one digit."""
    return (draws.astype("float32").mean() * scale).round()


def dropped(s, layer):
    kept = layer(s.x)
    return paddle.where(kept != 0, kept, s.x * 2) + roughly(layer(paddle.ones([MANY])) == 0)


def initialized(initializer):
    return lambda s: (
        s.x * paddle.create_parameter([200, 100], "float32", default_initializer=initializer)[0, :6]
    )


PIECES = {
    **{
        name: lambda s, name=name: getattr(paddle, name)(s.x) * s.x
        for name in [
            "abs",
            "asinh",
            "atan",
            "ceil",
            "cos",
            "cosh",
            "erf",
            "exp",
            "expm1",
            "floor",
            "neg",
            "round",
            "sign",
            "sin",
            "sinh",
            "square",
            "stanh",
            "tanh",
        ]
    },
    **{
        name: lambda s, name=name: getattr(paddle, name)(s.positive)
        for name in ["log", "log10", "log1p", "log2", "reciprocal", "rsqrt", "sqrt"]
    },
    **{
        name: lambda s, name=name: getattr(paddle, name)(s.chance / 2)
        for name in ["acos", "asin", "atanh", "logit", "tan"]
    },
    **{
        name: lambda s, name=name: getattr(nn, name)()(s.x * 3)
        for name in [
            "CELU",
            "ELU",
            "GELU",
            "GLU",
            "Hardshrink",
            "Hardsigmoid",
            "Hardswish",
            "Hardtanh",
            "LeakyReLU",
            "LogSigmoid",
            "LogSoftmax",
            "Mish",
            "PReLU",
            "ReLU",
            "ReLU6",
            "SELU",
            "Sigmoid",
            "Silu",
            "Softmax",
            "Softplus",
            "Softshrink",
            "Softsign",
            "Swish",
            "Tanhshrink",
            "ThresholdedReLU",
            "Flatten",
        ]
    },
    "acosh": lambda s: paddle.acosh(s.positive + 1),
    "activation_settings": lambda s: (
        F.leaky_relu(s.x, 0.3)
        + F.elu(s.x, 0.4)
        + F.celu(s.x, 2.0)
        + F.gelu(s.x, True)
        + F.softplus(s.x, 2, 1)
        + F.softshrink(s.x, 0.2)
        + F.hardshrink(s.x, 0.2)
        + F.hardtanh(s.x, -0.2, 0.4)
        + F.hardsigmoid(s.x, 0.4, 0.3)
        + F.thresholded_relu(s.x, 0.3)
        + F.selu(s.x, 1.5, 2.0)
        + F.softmax(s.x, 1)
        + F.log_softmax(s.x, 1)
        + paddle.logit(s.chance, 0.3)
    ),
    "prelu_by_channel": lambda s: nn.PReLU(4)(s.x),
    "maxout": lambda s: nn.Maxout(2)(s.image),
    "arithmetic": lambda s: (s.x + s.dense) * s.x / s.positive - constant(6),
    "scalars": lambda s: (
        1 - 2 / s.positive + s.x / 3 + s.x**2 + 2**s.x + paddle.scale(s.x, 2.0, 1.0, False)
    ),
    "scale_by_tensor": lambda s: paddle.scale(s.x, constant(1)),
    "powers": lambda s: s.positive**s.chance,
    "extremes": lambda s: (
        paddle.maximum(s.x, s.dense) + paddle.minimum(s.row, s.other).unsqueeze(1)
    ),
    "fmax_fmin": lambda s: paddle.fmax(s.x, s.dense) + 2 * paddle.fmin(s.x, s.dense),
    "atan2": lambda s: paddle.atan2(s.x, s.positive),
    "lerp": lambda s: paddle.lerp(s.x, s.dense, 0.3),
    "clip": lambda s: s.x.clip(-0.3, 0.5) + s.x.clip(min=0.1) + s.x.clip(max=0.2),
    "clip_by_tensor": lambda s: s.x.clip(-constant(1), constant(1)),
    "add_n": lambda s: paddle.add_n([s.x, s.positive, s.x]),
    "whole_numbers": lambda s: (
        s.x * ((s.ids * 7 + 3) % 5 + s.ids // 2 + s.ids.clip(1, 3)).astype("float32").unsqueeze(2)
    ),
    "large_numbers": lambda s: (
        s.x * ((s.ids + paddle.full([1], 2**40 + 1, "int64")) % 7).astype("float32").unsqueeze(2)
    ),
    "comparisons": lambda s: s.x * as_float(s.x > 0, s.x >= s.dense, s.x < 0.3, s.x <= s.dense),
    "equality": lambda s: s.x * as_float(s.ids == 2, s.ids != 3).unsqueeze(2),
    "logic": lambda s: (
        s.x
        * as_float(
            (s.x > 0) & (s.dense > 0), (s.x > 0) | (s.dense > 0), ~(s.x > 0), (s.x > 0) ^ (s.x > 1)
        )
    ),
    "logical": lambda s: (
        s.x
        * as_float(
            paddle.logical_and(s.x > 0, s.dense > 0),
            paddle.logical_or(s.x > 0, s.dense > 0),
            paddle.logical_xor(s.x > 0, s.dense > 0),
            paddle.logical_not(s.x > 0),
        )
    ),
    "finite": lambda s: (
        s.x * as_float(s.dense.log().isnan(), (1 / s.target).isinf(), s.dense.log().isfinite())
    ),
    "all_any": lambda s: (
        s.x * as_float((s.x > -1).all(2, keepdim=True), (s.x > 1).any(2, keepdim=True))
    ),
    "where": lambda s: paddle.where(s.dense > 0, s.x, s.positive),
    "where_broadcast": lambda s: paddle.where(
        (s.ids > 2).unsqueeze(2), s.x, paddle.full_like(s.x, -2.0)
    ),
    "masked_fill": lambda s: F.softmax(s.x.masked_fill((s.ids > 2).unsqueeze(2), -1e4), 1),
    "infinite_mask": lambda s: F.softmax(s.x + paddle.triu(paddle.full([4, 6], float("-inf")), 1)),
    "masked_select": lambda s: paddle.masked_select(s.x, s.dense > 0),
    "boolean_index": lambda s: s.x[s.ids > 1],
    "cast": lambda s: s.x.astype("float64").tanh().astype("float32"),
    "detach": lambda s: s.x * s.positive.detach(),
    "clone": lambda s: s.x.clone() * paddle.assign(s.x),
    "sums": lambda s: s.x.sum(1) + s.x.sum([1, 2]).unsqueeze(1) + s.x.sum(-1, keepdim=True)[:, 0],
    "sum_of_mask": lambda s: s.x.sum(1) / ((s.ids > 0).sum(1, keepdim=True) + 1).astype("float32"),
    "sum_with_type": lambda s: s.x.sum(1, dtype="float64").astype("float32"),
    "sum_of_all": lambda s: s.x.sum() / 20,
    "means": lambda s: s.x.mean(1) + s.x.mean([1, 2]).unsqueeze(1),
    "max_min": lambda s: s.x.max(1) + s.x.min(1) * 2 + s.x.amax(1) * 3 + s.x.amin(1) * 4,
    "prod": lambda s: s.x.prod(1),
    "logsumexp": lambda s: s.x.logsumexp(1),
    "var_std": lambda s: s.x.var(2) + s.x.std(2, unbiased=False),
    "norms": lambda s: (
        paddle.norm(s.x, 2, 2)
        + paddle.norm(s.x, 1, 2)
        + paddle.norm(s.x, "fro", [1, 2]).unsqueeze(1)
    ),
    "whole_norm": lambda s: s.x * paddle.norm(weight(3, 2)),
    "normalize": lambda s: F.normalize(s.x, axis=2),
    "cosine": lambda s: F.cosine_similarity(s.row, s.other),
    "distances": lambda s: (
        nn.PairwiseDistance()(s.row, s.other) + paddle.dist(weight(3), weight(3))
    ),
    "cumulative": lambda s: s.x.cumsum(1) + s.chance.cumprod(2),
    "argmax": lambda s: (
        s.x * (s.x.argmax(2, keepdim=True) - s.x.argmin(2, keepdim=True)).astype("float32")
    ),
    "topk": lambda s: (
        paddle.topk(s.x, 2)[0] + paddle.topk(s.x, 2, largest=False)[1].astype("float32")
    ),
    "sort": lambda s: s.x.sort(2, descending=True) + s.x.argsort(1).astype("float32"),
    "linear": lambda s: nn.Linear(6, 3)(s.x) + nn.Linear(6, 3, bias_attr=False)(s.x),
    "matmul": lambda s: (
        paddle.matmul(s.x, s.x, transpose_y=True)
        @ paddle.matmul(s.x[:, :, :4], s.x, transpose_x=True)
    ),
    "products": lambda s: (
        paddle.bmm(s.x, s.x.transpose([0, 2, 1])).sum([1, 2]) + paddle.dot(s.row, s.other)
    ),
    "mv_addmm": lambda s: (
        paddle.addmm(s.row, s.other, weight(6, 6), 0.5, 2.0)
        + paddle.mv(s.row, weight(6)).unsqueeze(1)
    ),
    "einsum": lambda s: paddle.einsum("bik,bjk->bij", s.x, s.positive),
    "einsum_with_weight": lambda s: paddle.einsum(
        "bik,bjk,hij->bhk", s.x, s.chance, weight(2, 4, 4)
    ),
    "bilinear": lambda s: nn.Bilinear(6, 6, 3)(s.row, s.other),
    "embedding": lambda s: s.x * nn.Embedding(6, 6)(s.ids),
    "embedding_with_padding": lambda s: s.x * nn.Embedding(6, 6, padding_idx=2)(s.ids),
    "sparse_embedding": lambda s: s.x * nn.Embedding(6, 6, sparse=True)(s.ids),
    "one_hot": lambda s: s.x * F.one_hot(s.ids, 6),
    "sequence_mask": lambda s: s.x * F.sequence_mask(s.lengths, 4, "float32").unsqueeze(2),
    "mask_by_arange": lambda s: (
        s.x * (paddle.arange(4) < s.lengths.unsqueeze(1)).astype("float32").unsqueeze(2)
    ),
    "constants": lambda s: (
        s.x * paddle.eye(4, 6)
        + paddle.linspace(0, 1, 6)
        + paddle.arange(0.5, 3.5, 0.5)
        + paddle.zeros([6])
    ),
    "to_tensor": lambda s: (
        s.x * paddle.to_tensor([1.0, 2, 3, 4, 5, 6])
        + paddle.to_tensor([1, 2, 3, 4, 5, 6]).astype("float32")
    ),
    "like": lambda s: (
        s.x
        + paddle.ones_like(s.x)
        + paddle.zeros_like(s.x)
        + paddle.full_like(s.ids, 3).astype("float32")[:, :, None]
    ),
    "reshape": lambda s: (
        s.x.reshape([0, 2, -1]).flatten(1).unsqueeze([1, 3]).squeeze(1).squeeze(-1)
    ),
    "transpose": lambda s: (
        s.x.transpose([0, 2, 1]) + paddle.moveaxis(s.positive, 1, 2) + weight(4, 6).T
    ),
    "concat_stack": lambda s: paddle.concat([s.x, paddle.stack([s.row, s.other], 1), s.dense], 1),
    "split": lambda s: (
        paddle.split(s.x, 3, 2)[1] * paddle.split(s.x, [1, -1, 2], -1)[2]
        + paddle.chunk(s.x, 3, 2)[0]
    ),
    "unbind_unstack": lambda s: paddle.unbind(s.x, 1)[1] * paddle.unstack(s.x, 1)[2],
    "slices": lambda s: s.x[:, 1:3, :-2] + s.x[:, -1, None, 2:] + s.x[..., 0:1][:, :2],
    "strided": lambda s: s.x[:, ::2, 1::2] + s.x[:, :2, ::-1][:, :, :3],
    "tile_expand": lambda s: (
        s.x[:, :1].tile([1, 4, 1])
        + s.x[:, 1:2].expand([-1, 4, -1])
        + s.x[:, :, :1].expand_as(s.dense)
    ),
    "repeat_interleave": lambda s: s.x.repeat_interleave(2, 1),
    "flip_roll": lambda s: s.x.flip([1]) + s.x.roll(1, 2),
    "triangles": lambda s: paddle.tril(s.x) + 2 * paddle.triu(s.x, 1),
    "diagonals": lambda s: paddle.diagonal(s.x, 1, 1, 2) + paddle.trace(s.x, 0, 1, 2).unsqueeze(1),
    "diag": lambda s: s.x @ paddle.diag(weight(6)),
    "pad": lambda s: F.pad(s.x, [0, 0, 1, 0, 0, 2], value=0.5),
    "pad_layer": lambda s: nn.Pad1D([1, 2], mode="reflect")(s.x),
    "gather": lambda s: (
        paddle.gather(s.x, paddle.to_tensor([3, 0, 0]), 1)
        + paddle.index_select(s.x, paddle.to_tensor([1, 1, 2]), 1)
    ),
    "list_index": lambda s: s.x[:, [0, 2]],
    "pairs_of_fields": lambda s: (s.x @ s.x.transpose([0, 2, 1]))[:, [0, 0, 1], [1, 2, 3]],
    "weight_by_index": lambda s: s.x * weight(6, 6)[s.ids],
    "take_along": lambda s: paddle.take_along_axis(s.x, s.ids.unsqueeze(2), 2, broadcast=False),
    "index_sample": lambda s: paddle.index_sample(s.row, s.ids),
    "put_along": lambda s: paddle.put_along_axis(
        s.x, s.ids.unsqueeze(2), s.positive[:, :, :1], 2, broadcast=False
    ),
    "last_step": lambda s: paddle.gather_nd(
        s.x, paddle.stack([paddle.arange(s.count), s.lengths - 1], 1)
    ),
    "last_step_by_index": lambda s: s.x[paddle.arange(s.count), s.lengths - 1],
    "scatter": lambda s: s.x * paddle.scatter(weight(4, 6), paddle.to_tensor([2, 0]), weight(2, 6)),
    # Paddle 3.3.1 has a wrong gradient for this in a static program, so only its values count.
    "set_constant": lambda s: s.x * written(s.dense * 1.5, (slice(None), 1), 2.0),
    "set_tensor": lambda s: written(s.x * 1.5, (slice(None), 1), s.row.tanh()),
    "by_shape": converted(by_shape),
    "by_folded_shape": converted(by_folded_shape),
    "by_length": converted(by_length),
    "whole_shape": lambda s: (
        s.flat.reshape(paddle.shape(s.dense)) + paddle.full(paddle.shape(s.dense), 0.5)
    ),
    "expand_to_batch": lambda s: (
        s.x + weight(1, 4, 6).expand([s.count, 4, 6]) + weight(1, 1, 6).tile([s.count, 4, 1])
    ),
    "slice_to_batch": lambda s: paddle.concat([s.x, s.positive])[: s.count],
    "split_by_batch": lambda s: paddle.split(paddle.concat([s.x, s.positive]), [s.count, s.count])[
        1
    ],
    "in_batch_negatives": lambda s: F.cross_entropy(s.row @ s.other.T, paddle.arange(s.count)),
    "eye_of_batch": lambda s: (s.row @ s.other.T * paddle.eye(s.count)).sum(1),
    "numel": lambda s: s.x.sum() / s.x.numel().astype("float32"),
    "layer_norm": lambda s: (
        nn.LayerNorm(6)(s.x) + nn.LayerNorm([4, 6], weight_attr=False, bias_attr=False)(s.x)
    ),
    "batch_norm": lambda s: nn.BatchNorm1D(24, momentum=0.8)(s.flat) * s.flat,
    "batch_norm_of_steps": lambda s: nn.BatchNorm1D(6, data_format="NLC")(s.x) * s.x,
    "old_batch_norm": lambda s: nn.BatchNorm(2)(s.image) * s.image,
    "frozen_batch_norm": lambda s: evaluating(nn.BatchNorm1D(4))(s.x),
    "group_norm": lambda s: nn.GroupNorm(1, 2)(s.image) * s.image,
    "instance_norm": lambda s: nn.InstanceNorm1D(4)(s.x) * s.x,
    "frozen_dropout": lambda s: (
        evaluating(nn.Dropout(0.3, mode="downscale_in_infer"))(s.x)
        + evaluating(nn.Dropout(0.3))(s.x)
    ),
    "conv1d": lambda s: nn.Conv1D(4, 3, 3, padding=1)(s.x),
    "conv2d": lambda s: nn.Conv2D(2, 4, 2, stride=[1, 2], padding="SAME")(s.image),
    "depthwise_conv": lambda s: nn.Conv2D(2, 2, 2, groups=2)(s.image),
    "pool1d": lambda s: (
        nn.MaxPool1D(2)(s.x)
        + nn.AvgPool1D(2)(s.x)
        + nn.AdaptiveAvgPool1D(3)(s.x)
        + nn.AdaptiveMaxPool1D(3)(s.x)
    ),
    "pool2d": lambda s: nn.MaxPool2D(2, 1)(s.image) + nn.AdaptiveAvgPool2D(1)(s.image),
    "attention": lambda s: nn.MultiHeadAttention(6, 2)(s.x),
    "masked_attention": lambda s: nn.MultiHeadAttention(6, 2)(
        s.x, attn_mask=F.sequence_mask(s.lengths, 4, "bool")[:, None, None]
    ),
    "transformer": lambda s: (
        nn.TransformerEncoder(nn.TransformerEncoderLayer(6, 2, 8, dropout=0.0), 2)(s.x) * s.x
    ),
    "gru": lambda s: nn.GRU(6, 5)(s.x)[0],
    "gru_with_lengths": lambda s: nn.GRU(6, 5, 2, "bidirect")(s.x, sequence_length=s.lengths)[
        1
    ].transpose([1, 0, 2]),
    "gru_with_state": lambda s: nn.GRU(6, 6)(s.x, s.row.unsqueeze(0))[0],
    "lstm": lambda s: nn.LSTM(6, 5)(s.x)[0],
    "simple_rnn": lambda s: nn.SimpleRNN(6, 5)(s.x)[0],
    "gru_cell": lambda s: nn.GRUCell(6, 5)(s.row)[0],
    "lstm_cell": lambda s: nn.LSTMCell(6, 5)(s.row)[0],
    "bce": lambda s: F.binary_cross_entropy(s.chance, s.target),
    "bce_with_logits": lambda s: F.binary_cross_entropy_with_logits(s.x, s.target),
    "weighted_bce": lambda s: F.binary_cross_entropy_with_logits(
        s.x, s.target, constant(6), pos_weight=constant(6)
    ),
    "log_loss": lambda s: F.log_loss(s.chance[:, 0, :1], s.target[:, 0, :1]),
    "focal_loss": lambda s: F.sigmoid_focal_loss(s.x, s.target, reduction="mean"),
    "cross_entropy": lambda s: F.cross_entropy(s.row, s.label),
    "cross_entropy_ignoring": lambda s: F.cross_entropy(s.x, s.ids, ignore_index=0),
    "weighted_cross_entropy": lambda s: F.cross_entropy(s.row, s.label, weight=constant(6)),
    "smoothed_cross_entropy": lambda s: F.cross_entropy(s.row, s.label, label_smoothing=0.1),
    "soft_cross_entropy": lambda s: F.cross_entropy(s.x, F.softmax(s.dense), soft_label=True),
    "nll": lambda s: F.nll_loss(F.log_softmax(s.row), s.label),
    "kl": lambda s: F.kl_div(F.log_softmax(s.x), F.softmax(s.dense), "batchmean"),
    "kl_of_logs": lambda s: F.kl_div(
        F.log_softmax(s.x), F.log_softmax(s.dense), "mean", log_target=True
    ),
    "regression": lambda s: (
        F.mse_loss(s.x, s.dense)
        + F.l1_loss(s.x, s.dense)
        + F.smooth_l1_loss(s.x, s.dense, delta=0.5)
    ),
    "square_error": lambda s: F.square_error_cost(s.x, s.dense),
    "ranking": lambda s: F.margin_ranking_loss(s.row, s.other, s.target[:, 0] * 2 - 1, 0.2),
    "triplet": lambda s: F.triplet_margin_loss(s.row, s.other, s.x[:, 2]),
    "hinge": lambda s: (
        F.hinge_embedding_loss(s.x, s.target * 2 - 1) + F.soft_margin_loss(s.x, s.target * 2 - 1)
    ),
    "cosine_loss": lambda s: F.cosine_embedding_loss(s.row, s.other, s.label % 2 * 2 - 1),
    "accuracy": lambda s: s.x * (1 + paddle.static.accuracy(s.row, s.ids[:, :1], k=3)),
    "l1_norm": lambda s: s.x * paddle._C_ops.l1_norm(weight(3)),
    # Where values tie, or are exactly zero, a gradient is a matter of convention.
    "tied_max": lambda s: s.twice.max(1) + 2 * s.twice.min(1),
    "tied_amax": lambda s: s.twice.amax(1) + 2 * s.twice.amin(1),
    "tied_maximum": lambda s: (
        paddle.maximum(s.padded, s.dense * 0) + 3 * paddle.maximum(s.dense * 0, s.padded)
    ),
    "tied_minimum": lambda s: (
        paddle.minimum(s.padded, s.dense * 0) + 3 * paddle.minimum(s.dense * 0, s.padded)
    ),
    "tied_clip": lambda s: s.padded.clip(0, 1) + 3 * s.padded.clip(-1, 0),
    "tied_pool": lambda s: nn.MaxPool1D(8)(s.twice.transpose([0, 2, 1])),
    "tied_topk": lambda s: s.padded.topk(2)[0],
    "zero_relu": lambda s: F.relu(s.padded) + 2 * F.relu6(s.padded) + s.padded.abs() + s.x,
    "zero_leaky": lambda s: F.leaky_relu(s.padded, 0.3),
    "zero_prelu": lambda s: nn.PReLU()(s.padded),
    "zero_elu": lambda s: F.elu(s.padded, 0.5) + F.selu(s.padded) + F.celu(s.padded, 0.5),
    "zero_norm": lambda s: paddle.norm(s.padded, 2, 2) + paddle.norm(s.padded, 1, 2),
    "zero_normalize": lambda s: F.normalize(s.padded, axis=2, epsilon=0.1),
    "zero_cosine": lambda s: F.cosine_similarity(s.padded, s.dense, 2, 0.1),
    "zero_power": lambda s: s.padded**2 + s.padded**3 + s.padded**1,
    "tied_round": lambda s: s.x * (s.ids.astype("float32") - 2.5).round()[:, :, None],
    "tied_indices": lambda s: (
        s.x * (s.twice.argmax(1) + s.target.argmin(1)).astype("float32")[:, None]
    ),
    "zero_base": lambda s: s.padded.abs() ** constant(6).ceil(),
    "repeated_indices": lambda s: paddle.put_along_axis(
        s.x, s.ids[:, :, None].tile([1, 1, 2]), s.x[:, :, :2], 2, "add", broadcast=False
    ),
    "saturated_bce": lambda s: F.binary_cross_entropy(F.sigmoid(s.x * 30), s.target),
    "index_add": lambda s: paddle.index_add(s.x, paddle.to_tensor([2, 0]), 1, s.chance[:, :2]),
    "logcumsumexp": lambda s: paddle.logcumsumexp(s.x, 1),
    "rrelu": lambda s: F.rrelu(s.x, 0.3, 0.300001) + F.rrelu(s.x, 0.1, 0.7, training=False),
    "erfinv": lambda s: paddle.erfinv(s.chance / 2),
    "trunc": lambda s: s.x * paddle.trunc(s.dense * 3),
    "isclose": lambda s: s.x * as_float(paddle.isclose(s.x.detach(), s.dense, 0.1, 0.5)),
    "kron": lambda s: s.x * paddle.kron(weight(2, 2), weight(2, 3)),
    "print": lambda s: s.x * paddle.static.Print(constant(1), first_n=0),
    "narrow_shape": lambda s: s.flat.reshape(paddle._C_ops.shape(s.dense)),
    "empty": lambda s: written(paddle.empty([s.count, 4, 6]), slice(None), s.x),
    "negative_numbers": lambda s: (
        s.x * ((s.ids - 3) // 2 + (s.ids - 3) % 4 + 3).astype("float32")[:, :, None]
    ),
    "real_division": lambda s: s.x * (s.dense.abs() // 0.3 + s.dense % 0.7),
    "large_bias": lambda s: s.x * ((s.ids * 2**26 + (2**25 + 1)) % 7).astype("float32")[:, :, None],
    "narrow_ids": lambda s: s.x * nn.Embedding(6, 6)(s.ids.astype("int32")),
    "buckets": lambda s: (
        s.x * nn.Embedding(4, 1)(paddle.bucketize(s.dense, constant(3))).squeeze(3)
    ),
    "upper_pairs": lambda s: paddle.index_select(
        s.flat, (paddle.triu_indices(4, 6, 1) * 2).sum(0), 1
    ),
    "lower_pairs": lambda s: paddle.index_select(
        s.flat, (paddle.tril_indices(4, 6, -1) * 3).sum(0), 1
    ),
    "gather_rows": lambda s: s.row * paddle.gather(weight(6, 6), s.label),
    # Paddle 3.3.1 has a wrong gradient for an index without axes.
    "gather_one": lambda s: (
        paddle.gather(s.dense, paddle.to_tensor(2), 1)
        + paddle.gather(s.x, paddle.to_tensor([[1]]), -2)[:, 0]
    ),
    "scatter_add": lambda s: (
        s.x * paddle.scatter_nd_add(weight(4, 6), paddle.to_tensor([[2], [2]]), weight(2, 6))
    ),
    "backwards": lambda s: paddle.concat(
        [s.x[:, 2::-1], s.x[:, 3:0:-2], s.x[:, -1:-4:-1], s.x[:, :-9:-1], s.x[:, -3::2]], 1
    ),
    "set_by_mask": lambda s: (
        written(s.x * 2, s.dense > 0.5, 0.25) + written(s.x * 2, s.ids > 2, 0.5)
    ),
    "longest_length": lambda s: s.x[:, : s.lengths.max()].mean(1),
    "expand_to_longest": lambda s: (
        s.row * F.sequence_mask(s.lengths, dtype="float32").sum(1, keepdim=True)
    ),
    "dot_product_attention": lambda s: F.scaled_dot_product_attention(
        *[s.x.reshape([-1, 4, 2, 3])] * 3, is_causal=True
    ),
    "transposed_conv": lambda s: nn.Conv2DTranspose(2, 3, 2, stride=2)(s.image),
    "norm_beside_its_input": lambda s: s.flat * nn.GroupNorm(2, 4)(s.x).flatten(1),
    "dropout": lambda s: dropped(s, nn.Dropout(0.5)),
    "dropout_of_slots": lambda s: (
        s.x * roughly(F.dropout(paddle.ones([MANY, 2]), 0.3, axis=0) == 0)
    ),
    "noise": lambda s: (
        s.x * roughly(paddle.normal(0.3, 2.0, [MANY * 5]).square(), 1)
        + roughly(paddle.rand([s.count, MANY]))
    ),
    "samples": lambda s: (
        s.x * roughly(paddle.randint(2, 7, [MANY]), 1)
        + roughly(paddle.bernoulli(paddle.full([MANY], 0.3)))
    ),
    "draws": lambda s: (
        s.x * roughly(paddle.multinomial(paddle.to_tensor([0.8, 0.2]), MANY, True))
        + roughly(paddle.randperm(5))
    ),
    "gumbel": lambda s: (
        s.x
        * roughly(
            F.gumbel_softmax(
                paddle.tile(paddle.to_tensor([[0.8, 0.2]]).log(), [MANY, 1]), hard=True
            )[:, 1]
        )
    ),
    **{
        f"start_{name}": initialized(initializer)
        for name, initializer in {
            "normal": nn.initializer.Normal(0.5, 0.2),
            "xavier": nn.initializer.XavierNormal(),
            "kaiming": nn.initializer.KaimingUniform(),
            "orthogonal": nn.initializer.Orthogonal(3.0),
            "given": nn.initializer.Assign(
                np.linspace(1, 2, MANY, dtype="float32").reshape(200, 100)
            ),
            "truncated": nn.initializer.TruncatedNormal(),
            "hardly_truncated": nn.initializer.TruncatedNormal(0.3, 0.02),
            "truncated_aside": nn.initializer.TruncatedNormal(0.2, 0.5, 0.1, 1.0),
        }.items()
    },
}
