"""The cases of the batch rules, and those that only gradients need."""

import op_cases
import paddle
from building import frozen, op, weight
from op_cases import assigned, constant
from paddle import nn
from paddle.nn import functional as F
from paddle.static import nn as layers


def on_cube(case):
    return lambda b: case(b.cube())


def twice(layer, *make):
    return lambda b: (lambda shared: shared(make[0](b)) * shared(make[-1](b)))(layer())


def tied_table(b):
    table = nn.Embedding(4, 3, sparse=True)
    return paddle.matmul(table(b.ids(2)), table.weight, transpose_y=True)


def frozen_weight(b):
    layer = nn.Linear(4, 3)
    layer.weight.stop_gradient = True
    return layer(b.rows())


def in_eval(layer):
    layer.eval()
    return layer


def overwritten(b):
    """Paddle's own would multiply by the later value, so the reference has no such write."""
    factor = frozen(b.feed(4))
    product = b.rows() * factor
    later = paddle.assign(factor * 3, None if b.is_reference else factor)
    return product + later


def rewritten(b):
    first = b.rows() * 1
    square = first * first
    return square + paddle.assign(b.rows().exp(), None if b.is_reference else first).sin()


def shared_gru(b):
    """Paddle's own gradient is right only if each use has its own variable for the masks."""
    gru = nn.GRU(4, 3, 2)
    longer = gru(b.cube())[0]
    if b.is_reference:
        gru._dropout_state = longer.block.create_var(dtype="uint8")
    return longer * gru(b.values(2, 4))[0][:, :1]


OWN = {
    "sparse_table": lambda b: nn.Embedding(4, 3, padding_idx=1, sparse=True)(b.ids(2)),
    "shared_sparse_table": twice(lambda: nn.Embedding(4, 3, sparse=True), lambda b: b.ids(2)),
    "tied_table": tied_table,
    "computed_table": lambda b: F.embedding(b.ids(2), weight(4, 3) * 2, sparse=not b.is_reference),
    "shared_linear": twice(lambda: nn.Linear(4, 3), lambda b: b.rows()),
    "shared_batch_norm": twice(lambda: nn.BatchNorm1D(4), lambda b: b.rows()),
    "frozen_weight": frozen_weight,
    "unused_weight": lambda b: [nn.Linear(4, 3)(b.rows()), b.rows()][1],
    "detached": lambda b: (lambda h: h * h.detach())(b.rows()),
    "stopped": lambda b: (lambda h: h * frozen(h))(b.rows()),
    "overwritten": overwritten,
    "rewritten": rewritten,
    "partly_constant": lambda b: paddle.concat([b.feed(4), b.rows(), b.feed(4)], 1),
    "partly_constant_stack": lambda b: paddle.stack([b.feed(4), b.rows()], 1),
    "partly_constant_sum": lambda b: paddle.add_n([b.feed(4), b.rows()]),
    "through_doubles": lambda b: b.rows().astype("float64").square().astype("float32"),
    "real_dropout": lambda b: F.dropout(b.rows(), 0.5),
    "frozen_dropout": lambda b: (
        op("dropout", "Out Mask", X=b.rows(), is_test=True)
        if not b.is_reference
        else b.rows() * 0.5
    ),
    "frozen_gru": lambda b: (
        nn.GRU(4, 3, 2) if b.is_reference else in_eval(nn.GRU(4, 3, 2, dropout=0.5))
    )(b.cube())[0],
    "shared_gru": shared_gru,
    "gru_with_dropout": lambda b: nn.GRU(4, 3, 2, dropout=0.5)(b.cube())[0],
    "lstm_cell_state": lambda b: nn.LSTM(4, 3)(b.cube())[1][1],
    "learnt_first_state": lambda b: nn.GRU(4, 3)(b.cube(), b.values(3).unsqueeze(0))[0],
    "data_norm_of_values": lambda b: layers.data_norm(b.rows()),
    "unstack": lambda b: b.cube().unstack(1)[1],
    "old_reshape": lambda b: op("reshape", X=b.cube(), shape=[0, 2, -1]),
    "old_transpose": lambda b: op("transpose", X=b.cube(), axis=[0, 2, 1]),
    "shuffled_pixels": lambda b: F.pixel_shuffle(b.images(), 2),
    "smoothed_values": lambda b: op("label_smooth", X=b.rows(), epsilon=0.2),
    "batch_norm_in_eval": lambda b: op_cases.batch_norm(b.is_reference, use_global_stats=False)(b),
    "kron": lambda b: paddle.kron(b.rows(), weight(2, 2)),
    "diag": lambda b: op("diag_v2", X=b.values()),
    "masked_select": lambda b: paddle.masked_select(b.rows(), b.feed(4) > 0.5),
    "scatter": lambda b: paddle.scatter(b.rows(), constant([2, 0]), weight(2, 4)),
    "scatter_nd_add": lambda b: paddle.scatter_nd_add(b.rows(), constant([[2], [2]]), weight(2, 4)),
    "put_values": lambda b: paddle.put_along_axis(
        b.rows(), b.ids(1), b.values(1), 1, broadcast=False
    ),
    "set_number": lambda b: assigned(b.rows(), (slice(None), 0), 2.0),
    "shuffle_batch": lambda b: (
        op("shuffle_batch", "Out ShuffleIdx SeedOut", X=b.rows(), Seed=constant([3])).sin().sum(0)
    ),
    "soft_gumbel": lambda b: F.gumbel_softmax(b.rows()),
    "split_by_tensor_axis": lambda b: paddle.split(b.rows(), 2, paddle.full([1], 1, "int32"))[0],
    "computed_shape": lambda b: (lambda h: h.reshape([paddle.shape(h)[0], 2, -1]))(b.cube()),
    "computed_slice": lambda b: (lambda h: h[: paddle.shape(h)[0] - 2])(b.cube()),
    "computed_tiling": lambda b: weight(1, 4).tile([paddle.shape(b.feed(1))[0], 1]),
    "computed_expansion": lambda b: weight(1, 4).expand([paddle.shape(b.feed(1))[0], 4]),
    "max_pool": lambda b: F.max_pool2d(b.images(), 2),
    "einsum_with_constant": lambda b: paddle.einsum("ab,ac->abc", b.feed(4), b.rows()),
}

# Paddle's own gradient of these is wrong or fails, so it gets a program with the same meaning.
WITH_OTHER_REFERENCE = {
    "batch_norm_in_eval",
    "computed_table",
    "overwritten",
    "rewritten",
    "frozen_dropout",
    "frozen_gru",
    "shared_gru",
}

CASES = {
    **op_cases.CASES,
    **{name: on_cube(case) for name, case in op_cases.WITH_BATCH_ANYWHERE.items()},
    **OWN,
}
if paddle.__version__.startswith("3."):
    del CASES["tdm_sampler"]  # It spells an attribute otherwise, and crashes without it.
