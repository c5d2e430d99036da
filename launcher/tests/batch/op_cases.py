"""Each op that Scull has a rule for, and some that it has none for, as Paddle 2 builds them."""

import numpy as np
import paddle
from building import frozen, op, weight
from paddle import nn
from paddle.nn import functional as F
from paddle.static import nn as layers


def whole(x, scale=4):
    return frozen((x * scale).astype("int64"))


def constant(values, dtype="int64"):
    return paddle.assign(np.array(values, dtype))


def unary(kind, **attributes):
    return lambda b: op(kind, X=b.rows(), **attributes)


def binary(kind, dtype="float32"):
    return lambda b: op(kind, gives=dtype, X=b.cube(), Y=b.values(1, 4))


def on_images(kind, rank=2, out="Out", **attributes):
    return lambda b: op(kind, out, X=b.images(rank), **attributes)


def resized(mode, rank):
    layout = ["NCW", "NCHW", "NCDHW"][rank - 1]
    return lambda b: F.interpolate(b.images(rank), [3] * rank, mode=mode, data_format=layout)


def assigned(x, where, value):
    return paddle.static.setitem(x * 1, where, value)


def certain(b):
    """Probabilities that leave nothing to chance."""
    return frozen(F.one_hot(b.ids(), 4))


def tdm_child(b):
    tree = constant([[0, 0, 0, 0, 0], [0, 1, 0, 2, 3], [1, 2, 1, 0, 0], [2, 2, 1, 0, 0]])
    return op(
        "tdm_child", "Child LeafMask", "int64", X=b.ids(1), TreeInfo=tree, child_nums=2, dtype=3
    )


def tdm_sampler(b):
    tree = {"Travel": constant([[1], [2], [1], [2]]), "Layer": constant([[1], [2]])}
    layout = {"neg_samples_num_list": [1], "layer_offset_lod": [0, 2], "output_positive": True}
    return op("tdm_sampler", "Out Labels Mask", "int64", X=b.ids(1), dtype=3, **tree, **layout)


def nce(b):
    tensors = {"Input": b.rows(), "Label": b.ids(1), "Weight": weight(4, 4)}
    sampling = {"num_total_classes": 4, "num_neg_samples": 2, "custom_neg_classes": [0, 3]}
    return op("nce", "Cost SampleLogits SampleLabels", **tensors, **sampling)


def batch_norm(training, **options):
    def case(b):
        layer = nn.BatchNorm1D(4, **options)
        if not training:
            layer.eval()
        return layer(b.rows())

    return case


def padded(b, value=0.0, length=None):
    return layers.sequence_pad(b.steps(), paddle.full([1], value), length)


_UNARY = """
    abs acos asin asinh atan atanh ceil celu cos cosh digamma elu erf erfinv exp expm1 gelu
    hard_shrink hard_sigmoid hard_swish leaky_relu lgamma log log10 log1p log2 logit logsigmoid
    mish reciprocal relu relu6 round rsqrt selu sigmoid sign silu sin sinh soft_relu softplus
    softshrink softsign sqrt square stanh swish tan tanh tanh_shrink brelu assign
"""
_BINARY = "add sub mul div max min pow"
_COMPARISONS = "greater_equal greater_than less_equal less_than"

ELEMENTS = {
    **{kind: unary(kind) for kind in _UNARY.split()},
    **{kind: binary(f"elementwise_{kind}") for kind in _BINARY.split()},
    **{kind: binary(kind, "bool") for kind in _COMPARISONS.split()},
    **{kind: lambda b, k=kind: getattr(paddle, k)(b.rows()) for kind in ("i0", "i0e", "i1", "i1e")},
    "acosh": lambda b: paddle.acosh(b.rows() + 1.5),
    "trunc": lambda b: paddle.trunc(b.rows() * 5),
    "floor": lambda b: paddle.floor(b.rows() * 5),
    "clip": unary("clip", min=0.3, max=0.7),
    "pow_by_number": unary("pow", factor=3.0),
    "polygamma": lambda b: paddle.polygamma(b.rows() + 1, 1),
    "thresholded_relu": unary("thresholded_relu", threshold=0.3),
    "rrelu": lambda b: F.rrelu(b.rows() - 0.5, 0.2, 0.2),
    "dropout": lambda b: F.dropout(b.rows(), 1e-12),
    "bernoulli": lambda b: frozen(paddle.bernoulli(certain(b))),
    "finite": lambda b: (lambda h: (h.isfinite() & ~(h.isinf() | h.isnan())) ^ (h > 0.5))(b.rows()),
    "logical": lambda b: paddle.logical_xor(
        paddle.logical_and(b.ids(4) == 1, b.ids(4) != 2),
        paddle.logical_or(paddle.logical_not(b.ids(4) > 0), b.ids(4) > 2),
    ),
    "isclose": lambda b: paddle.isclose(b.rows(), b.rows(), atol=0.2),
    "remainder": lambda b: b.ids(4, below=20) % 3 + b.ids(4, below=20) // 3,
    "shard_index": lambda b: paddle.shard_index(b.ids(1, below=40), 40, 2, 0),
    **{
        kind: lambda b, k=kind: getattr(paddle, k)(b.rows(), b.rows())
        for kind in ("atan2", "fmax", "fmin", "heaviside")
    },
    "grad_add": lambda b: frozen(op("grad_add", X=b.feed(4), Y=b.feed(4))),
    "lerp": lambda b: paddle.lerp(b.rows(), b.rows(), b.values(1)),
    "where": lambda b: paddle.where(b.rows() > 0.5, b.rows(), b.rows()),
    "add_n": lambda b: paddle.add_n([b.rows(), b.rows()]),
    "bucketize": lambda b: paddle.bucketize(b.feed(4), constant([0.3, 0.6], "float32")),
    "print": lambda b: paddle.static.Print(b.rows(), first_n=1, summarize=1),
    "share_data": lambda b: frozen(op("share_data", X=b.feed(4))),
    "scale_by_tensor": lambda b: paddle.scale(b.rows(), frozen(weight(1))),
}

LOSSES = {
    "bce_loss": lambda b: F.binary_cross_entropy(b.rows(), b.feed(4)),
    "with_logits": lambda b: F.binary_cross_entropy_with_logits(b.rows(), b.feed(4)),
    "normalized_logits": lambda b: op(
        "sigmoid_cross_entropy_with_logits", X=b.rows(), Label=b.feed(4), normalize=True
    ),
    "log_loss": lambda b: F.log_loss(b.values(1), b.feed(1)),
    "hinge_loss": lambda b: op("hinge_loss", "Loss", Logits=b.values(1), Labels=b.feed(1)),
    "smooth_l1": lambda b: F.smooth_l1_loss(b.rows(), b.feed(4)),
    "modified_huber_loss": lambda b: op(
        "modified_huber_loss",
        "Out IntermediateVal",
        X=b.values(1),
        Y=frozen(paddle.round(b.feed(1))),
    ),
    "rank_loss": lambda b: op("rank_loss", Label=b.feed(1), Left=b.values(1), Right=b.values(1)),
    "teacher_student": lambda b: op(
        "teacher_student_sigmoid_loss", "Y", X=b.values(1), Label=b.feed(1)
    ),
    "bpr_loss": lambda b: op("bpr_loss", "Y", X=b.rows(), Label=b.ids(1)),
    "cross_entropy_op": lambda b: op("cross_entropy", "Y", X=b.rows(), Label=b.ids(1)),
    "cross_entropy2": lambda b: op("cross_entropy2", "Y XShape MatchX", X=b.rows(), Label=b.ids(1)),
    "cross_entropy": lambda b: F.cross_entropy(b.rows(), b.ids()),
    "cross_entropy_of_steps": lambda b: F.cross_entropy(b.cube(), b.ids(4)),
    "soft_labels": lambda b: F.cross_entropy(b.rows(), b.feed(4), soft_label=True),
    "weighted_classes": lambda b: F.cross_entropy(b.rows(), b.ids(), paddle.arange(1.0, 5.0)),
    "ignored_class": lambda b: F.cross_entropy(b.rows(), b.ids(), ignore_index=0),
    "nll_each": lambda b: F.nll_loss(b.rows(), b.ids(), reduction="none"),
    "nll_sum": lambda b: F.nll_loss(b.rows(), b.ids(), reduction="sum"),
    "nll_mean": lambda b: F.nll_loss(b.rows(), b.ids()),
    "nll_weighted": lambda b: F.nll_loss(b.rows(), b.ids(), paddle.arange(1.0, 5.0)),
    "kl_div": lambda b: F.kl_div(b.rows(), b.feed(4), "batchmean"),
    **{
        f"kldiv_{how}": lambda b, how=how: op(
            "kldiv_loss", "Loss", X=b.rows(), Target=b.feed(4), reduction=how
        )
        for how in ("mean", "sum", "batchmean")
    },
    "margin_ranking": lambda b: F.margin_ranking_loss(b.rows(), b.rows(), b.feed(4), 0.5),
    "triplet": lambda b: F.triplet_margin_loss(b.rows(), b.rows(), b.rows()),
    "cosine_embedding": lambda b: F.cosine_embedding_loss(
        b.rows(), b.rows(), b.ids(below=2) * 2 - 1
    ),
    "focal": lambda b: F.sigmoid_focal_loss(b.rows(), b.feed(4)),
    "hsigmoid": lambda b: nn.HSigmoidLoss(4, 4)(b.rows(), b.ids(1)),
    "nce": nce,
    "l1_norm": unary("l1_norm"),
    "squared_l2_norm": unary("squared_l2_norm"),
    "whole_norm": lambda b: paddle.linalg.norm(b.rows()),
    "distance": lambda b: paddle.dist(b.rows(), b.rows()),
}

LAYERS = {
    "fc": lambda b: layers.fc(b.cube(), 3),
    "fc_of_steps": lambda b: layers.fc(b.cube(), 3, 2),
    "linear": lambda b: nn.Linear(4, 3)(b.cube()),
    "bilinear": lambda b: nn.Bilinear(4, 4, 3)(b.rows(), b.rows()),
    "addmm": lambda b: paddle.addmm(b.rows(), b.rows(), weight(4, 4)),
    "mv": lambda b: paddle.mv(b.rows(), weight(4)),
    "dot": lambda b: paddle.dot(b.rows(), b.rows()),
    "embedding": lambda b: nn.Embedding(4, 3)(b.ids(2)),
    "lookup_table": lambda b: op("lookup_table", Ids=b.ids(2, 1), W=weight(4, 3)),
    "one_hot": lambda b: frozen(F.one_hot(b.ids(2), 4)),
    "hash": lambda b: (
        op("hash", gives="int64", X=b.ids(2, steps=True), num_hash=2, mod_by=7)
        .astype("float32")
        .sum()
    ),
    "cvm": lambda b: op(
        "cvm", "Y", X=paddle.concat([b.feed(2), b.rows()], 1), CVM=b.feed(2), use_cvm=True
    ),
    "data_norm": lambda b: frozen(layers.data_norm(b.rows())),
    "partial_concat": lambda b: op(
        "partial_concat", X=[b.rows(), b.rows()], start_index=1, length=2
    ),
    "partial_sum": lambda b: op("partial_sum", X=[b.rows(), b.rows()], start_index=1, length=2),
    "multiplex": lambda b: paddle.multiplex(
        [b.rows(), b.rows()], b.ids(1, below=2).astype("int32")
    ),
    "multinomial": lambda b: paddle.multinomial(certain(b)),
    "sampling_id": lambda b: op("sampling_id", gives="int64", X=certain(b)),
    "tdm_child": tdm_child,
    "tdm_sampler": tdm_sampler,
    "add_position_encoding": lambda b: op("add_position_encoding", X=b.cube()),
    "conv1d": lambda b: nn.Conv1D(4, 3, 2)(b.cube()),
    "conv2d_transpose": lambda b: nn.Conv2DTranspose(4, 3, 2)(b.images()),
    "conv3d": lambda b: nn.Conv3D(4, 3, 2)(b.images(3)),
    "conv3d_transpose": lambda b: nn.Conv3DTranspose(4, 3, 2)(b.images(3)),
    "depthwise_conv2d": lambda b: op(
        "depthwise_conv2d", "Output", Input=b.images(), Filter=weight(4, 1, 2, 2), groups=4
    ),
    "depthwise_transpose": lambda b: op(
        "depthwise_conv2d_transpose",
        "Output",
        Input=b.images(),
        Filter=weight(4, 1, 2, 2),
        groups=4,
    ),
    "pool2d": lambda b: F.avg_pool2d(b.images(), 2),
    "pool3d": lambda b: F.max_pool3d(b.images(3), 2),
    "adaptive_pool2d": lambda b: F.adaptive_max_pool2d(b.images(), 2),
    "adaptive_pool3d": lambda b: F.adaptive_max_pool3d(b.images(3), 2),
    "affine_channel": lambda b: op(
        "affine_channel", X=b.images(), Scale=weight(4), Bias=weight(4), data_layout="NCHW"
    ),
    "channel_shuffle": lambda b: F.channel_shuffle(b.images(), 2),
    "pixel_shuffle": lambda b: F.pixel_unshuffle(F.pixel_shuffle(b.images(), 2) ** 2, 2),
    "lrn": on_images("lrn", out="Out MidOut", n=3),
    "maxout": lambda b: F.maxout(b.images(), 2),
    "pad3d": lambda b: F.pad(b.images(), [1, 0, 0, 1], "reflect"),
    "fold": lambda b: F.fold(F.unfold(b.images(), 2), [4, 4], 2),
    "grid_sample": lambda b: F.grid_sample(b.images(), b.values(2, 2, 2)),
    "nearest_resize": resized("nearest", 2),
    "bicubic_resize": resized("bicubic", 2),
    "trilinear_resize": resized("trilinear", 3),
    "linear_resize": resized("linear", 1),
    "bilinear_resize": resized("bilinear", 2),
    "group_norm": lambda b: nn.GroupNorm(2, 4)(b.images()) * b.images(),
    "instance_norm": lambda b: nn.InstanceNorm2D(4)(b.images()) * b.images(),
    "batch_norm": batch_norm(training=True),
    "batch_norm_frozen": batch_norm(training=False),
    "batch_norm_global": batch_norm(training=True, use_global_stats=True),
    "batch_norm_in_eval": batch_norm(training=False, use_global_stats=False),
    "fake_quant": lambda b: nn.quant.quant_layers.FakeQuantAbsMax(quant_bits=3)(b.rows()),
    "prelu": lambda b: nn.PReLU(4)(b.cube() - 0.5),
    "prelu_of_all": lambda b: nn.PReLU()(b.cube() - 0.5),
    "attention": lambda b: nn.MultiHeadAttention(4, 2)(b.cube()),
    "encoder": lambda b: (
        nn.TransformerEncoderLayer(4, 2, 8, 0.0)(b.cube(), b.feed(1, 1, 4)) * b.cube()
    ),
    "lstm_layer": lambda b: nn.LSTM(4, 3, 2, "bidirect")(b.cube())[0],
    "gru_state": lambda b: nn.GRU(4, 3)(b.cube(), sequence_length=b.ids(least=1))[1],
    "rnn_across_samples": lambda b: nn.SimpleRNN(4, 3, time_major=True)(b.cube())[0],
    "lstm_cell": lambda b: nn.LSTMCell(4, 3)(b.rows())[0],
    "rnn_of_cells": lambda b: nn.RNN(nn.GRUCell(4, 3))(b.cube())[0],
    "gru_unit": lambda b: op(
        "gru_unit",
        "Hidden Gate ResetHiddenPrev",
        Input=b.values(12),
        HiddenPrev=b.rows(),
        Weight=weight(4, 12),
    ),
    "index_sample": lambda b: paddle.index_sample(b.rows(), b.ids(2)),
    "pick_of_weights": lambda b: paddle.gather(weight(4, 3), b.ids()),
    "pick_of_weights_nd": lambda b: paddle.gather_nd(weight(4, 4, 3), b.ids(2)),
    "pick_of_samples": lambda b: paddle.gather(b.rows(), b.ids(below=3)),
}

SEQUENCES = {
    "sequence_pool": lambda b: layers.sequence_pool(b.steps(), "sqrt"),
    "sequence_softmax": lambda b: layers.sequence_last_step(layers.sequence_softmax(b.steps(1))),
    "sequence_conv": lambda b: layers.sequence_last_step(layers.sequence_conv(b.steps(), 3)),
    "row_conv": lambda b: layers.sequence_first_step(layers.row_conv(b.steps(), 2)),
    "sequence_reverse": lambda b: layers.sequence_last_step(layers.sequence_reverse(b.steps())),
    "sequence_concat": lambda b: layers.sequence_pool(
        layers.sequence_concat([b.steps(), b.steps()]), "max"
    ),
    "sequence_reshape": lambda b: layers.sequence_pool(
        layers.sequence_reshape(b.steps(), 2), "sum"
    ),
    "sequence_slice": lambda b: layers.sequence_slice(
        b.steps(), b.ids(1, below=1), b.ids(1, least=1, below=2)
    ).sum(),
    "sequence_expand": lambda b: (
        lambda s: layers.sequence_pool(s * layers.sequence_expand(b.rows(), s), "sum")
    )(b.steps()),
    "sequence_expand_as": lambda b: (
        lambda s: layers.sequence_pool(layers.sequence_expand_as(b.rows(), s) * s, "sum")
    )(b.steps()),
    "sequence_enumerate": lambda b: (
        layers.sequence_enumerate(b.ids(1, steps=True), 2).astype("float32").sum()
    ),
    "sequence_erase": lambda b: (
        op("sequence_erase", gives="int64", X=b.ids(1, steps=True), tokens=[1])
        .astype("float32")
        .sum()
    ),
    "fused_embedding_seq_pool": lambda b: op(
        "fused_embedding_seq_pool", W=weight(4, 3), Ids=b.ids(1, steps=True)
    ),
    "lod_reset": lambda b: (
        lambda s: layers.sequence_pool(op("lod_reset", X=s.reshape([-1, 2, 2]).sum(1), Y=s), "sum")
    )(b.steps()),
    "lstm": lambda b: layers.sequence_last_step(
        op(
            "lstm",
            "Hidden Cell BatchGate BatchCellPreAct",
            Input=b.steps(8),
            Weight=weight(2, 8),
            Bias=weight(1, 14),
        )
    ),
    "gru": lambda b: layers.sequence_last_step(
        op(
            "gru",
            "Hidden BatchGate BatchResetHiddenPrev BatchHidden",
            Input=b.steps(6),
            H0=b.values(2),
            Weight=weight(2, 6),
        )
    ),
    "crf": lambda b: op(
        "linear_chain_crf",
        "LogLikelihood Alpha EmissionExps TransitionExps",
        Emission=b.steps(),
        Transition=weight(6, 4),
        Label=b.ids(1, steps=True),
    ),
    "mean_of_steps": lambda b: b.steps().mean(),
    "sum_of_steps": lambda b: b.steps().sum(),
    "padded_to_five": lambda b: padded(b, 1.0, 5)[0],
    "padded_and_unpadded": lambda b: (
        lambda x, n: layers.sequence_unpad(nn.Linear(4, 3)(x), n).sum()
    )(*padded(b)),
    "sum_of_zero_padding": lambda b: padded(b)[0].sum(1),
    "sum_of_masked_padding": lambda b: (
        lambda x, n: (x.exp() * F.sequence_mask(n, dtype="float32").unsqueeze(-1)).sum(1)
    )(*padded(b)),
    "mean_of_padding": lambda b: (lambda x: x.mean(1))(padded(b)[0]),
    "sum_of_other_padding": lambda b: padded(b, 1.0)[0].sum(1),
    "sequence_mask": lambda b: b.rows() * F.sequence_mask(b.ids(), 4, "float32"),
    "one_for_each_sequence": lambda b: (
        b.rows() * op("fill_constant_batch_size_like", Input=b.steps(), shape=[-1, 4], value=2.0)
    ),
}

CASES = {**ELEMENTS, **LOSSES, **LAYERS, **SEQUENCES}

# Each takes a tensor with three axes, and is tried with the batch along every one.
WITH_BATCH_ANYWHERE = {
    "softmax": lambda t: F.softmax(t, 1),
    "log_softmax": F.log_softmax,
    "gumbel_softmax": lambda t: frozen(F.gumbel_softmax(t * 1e8, axis=0)),
    "sort": lambda t: paddle.sort(t, 1),
    "cumsum": lambda t: paddle.cumsum(t, -2),
    "cumprod": lambda t: paddle.cumprod(t, 0),
    "cummax": lambda t: frozen(paddle.cummax(t, 1)[0] + paddle.cummin(t, 1)[0]),
    "logcumsumexp": lambda t: paddle.logcumsumexp(t, 2),
    "flip": lambda t: paddle.flip(t, [0, 2]),
    "reverse": lambda t: op("reverse", X=t, axis=[1]),
    "roll": lambda t: paddle.roll(t, 1, 1),
    "label_smooth": F.label_smooth,
    "normalize": lambda t: F.normalize(t, axis=1),
    "norm": lambda t: op("norm", "Out Norm", X=t, axis=0),
    "frobenius_norm": lambda t: paddle.linalg.norm(t, "fro", [1, 2]),
    "topk": lambda t: paddle.topk(t, 2, 1)[0],
    "top_k": lambda t: op("top_k", "Out Indices", X=t, k=2),
    "tril": paddle.tril,
    "renorm": lambda t: paddle.renorm(t, 2.0, 1, 0.5),
    "diagonal": lambda t: paddle.diagonal(t, 0, 0, 2),
    "trace": lambda t: paddle.trace(t, 0, 1, 2),
    "diag_embed": lambda t: frozen(paddle.diag_embed(t)),
    "pad": lambda t: F.pad(t, [0, 0, 1, 0, 0, 0]),
    "cross": lambda t: paddle.cross(t[:, :, :3], t[:, :, :3].square(), 2),
    "layer_norm": lambda t: t * op("layer_norm", "Y Mean Variance", X=t, begin_norm_axis=2),
    "class_axis": lambda t: F.softmax_with_cross_entropy(
        t, frozen(F.softmax(t * t, 1)), True, axis=1
    ),
    "sum": lambda t: t.sum(1),
    "mean": lambda t: t.mean([0, 2], keepdim=True),
    "extremes": lambda t: t.max(0) + t.min(0) + t.amax(0) + t.amin(0),
    "prod": lambda t: t.prod(-1),
    "any": lambda t: (t > 0.8).any(1) ^ (t > 0.4).all(1),
    "argmax": lambda t: t.argmax(1) + 2 * t.argmin(1),
    "logsumexp": lambda t: t.logsumexp(2, keepdim=True),
    "kthvalue": lambda t: t.kthvalue(2, 0)[0],
    "mode": lambda t: paddle.mode(t, 1)[0],
    "nanmedian": lambda t: frozen(paddle.nanmedian(t, 2)),
    "variance": lambda t: t.var(2),
    "flatten": lambda t: t.flatten(0, 1),
    "flatten2": lambda t: op("flatten2", "Out XShape", X=t, axis=1),
    "reshape": lambda t: t.reshape([0, -1]),
    "reshape_to_pairs": lambda t: t.reshape([-1, 2]),
    "reshape_to_halves": lambda t: t.reshape([2, -1]),
    "old_reshape": lambda t: op(
        "transpose", X=op("reshape", X=t, shape=[0, 0, -1, 1]), axis=[3, 2, 0, 1]
    ),
    "squeeze": lambda t: t.unsqueeze([0, -1]).squeeze(0),
    "tile": lambda t: t.tile([2, 1, 2]),
    "expand": lambda t: t.unsqueeze(1).expand([-1, 2, -1, -1]),
    "old_expand": lambda t: op("expand", X=t, expand_times=[1, 2, 1]),
    "expand_as": lambda t: op(
        "expand_as_v2", X=t.sum(1, keepdim=True), Y=frozen(t), target_shape=list(t.shape)
    ),
    "repeat_interleave": lambda t: t.repeat_interleave(2, 1),
    "concat": lambda t: paddle.concat([t, t * t], 1),
    "stack": lambda t: paddle.stack([t, t * t], -2),
    "slice": lambda t: t[:, 1:3],
    "entry": lambda t: t[-1],
    "strided_slice": lambda t: t[:, :, ::2],
    "split": lambda t: paddle.split(t, [1, -1], 2)[1],
    "unbind": lambda t: t[:, :3].unbind(2)[1],
    "unstack": lambda t: t.unstack(0)[1],
    "set_value": lambda t: assigned(t, (slice(None), 0), t[:, 1] * 2),
    "gather": lambda t: paddle.gather(t, constant([2, 0]), 1),
    "gather_by_tensor_axis": lambda t: paddle.gather(
        t, constant([2, 0]), paddle.full([1], 2, "int32")
    ),
    "gather_of_data": lambda t: paddle.gather(
        frozen(t), constant([2, 0]), paddle.full([1], 1, "int32")
    ),
    "index_select": lambda t: paddle.index_select(t, constant([2, 0]), 2),
    "gather_nd": lambda t: paddle.gather_nd(t, constant([[2], [0]])),
    "take_along_axis": lambda t: op(
        "take_along_axis", "Result", Input=t, Index=whole(t, 2.9), Axis=1
    ),
    "put_along_axis": lambda t: frozen(
        op("put_along_axis", "Result", Input=t, Index=whole(t, 2.9), Value=t, Axis=2, Reduce="add")
    ),
    "index_add": lambda t: paddle.index_add(t, constant([2, 0]), 1, t[:, :2]),
    "bmm": lambda t: paddle.bmm(t, t.transpose([0, 2, 1])),
    "matmul": lambda t: paddle.matmul(t, t, transpose_x=True),
    "old_matmul": lambda t: op("matmul", X=t, Y=t, transpose_Y=True),
    "weights_first": lambda t: paddle.matmul(weight(3, 4), t),
    "einsum": lambda t: paddle.einsum("abc,abd->bdc", t, t),
    "einsum_with_ellipsis": lambda t: frozen(paddle.einsum("...c,...c->...", t, t)),
    "zeros_like": lambda t: t + op("fill_zeros_like", X=t) + paddle.ones_like(t),
}
