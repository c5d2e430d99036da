"""Ways in which models use their batch, its size, and branches and loops."""

import op_cases
import paddle
from building import frozen, op, weight
from paddle.nn import functional as F
from paddle.static import nn as layers


def size(h, axis=0):
    return paddle.shape(h)[axis].astype("int64")


def real(number):
    return number.astype("float32")


def positions(h):
    return paddle.arange(0, size(h), dtype="int64")


def on_rows(case):
    return lambda b: case(b.rows())


def shared_towers(h):
    first, second = paddle.split(paddle.tanh(paddle.concat([h, 2 * h])), 2)
    return first * second


def towers_by_size(h):
    both = paddle.tanh(paddle.concat([h, 2 * h]))
    return both[: size(h)] * both[size(h) :]


def last_step(b):
    steps = b.cube()
    return paddle.gather_nd(steps, paddle.stack([positions(steps), b.ids()], 1))


def last_step_of_flattened(b):
    steps = b.cube()
    return paddle.gather(steps.reshape([-1, 4]), positions(steps) * 4 + b.ids())


def last_step_by_index(b):
    steps = b.cube()
    return steps[positions(steps), b.ids()]


def positives_and_negatives(b):
    scores = [b.values(1).flatten(), b.rows().flatten()]
    labels = [paddle.ones_like(scores[0]), paddle.zeros_like(scores[1])]
    return F.binary_cross_entropy(paddle.concat(scores), frozen(paddle.concat(labels)))


def upper_triangles(b):
    x = b.cube()
    return paddle.masked_select(x, paddle.triu(paddle.ones_like(x), 1) > 0).reshape([-1, 6])


def triangles_by_value(b):
    x = paddle.triu(b.cube(), 1)
    return paddle.masked_select(x, x > 0).reshape([size(x), 6])


def causal_attention(b):
    """Its declared shapes leave open which axis has the batch."""
    x = b.values(-1, 4)
    length = paddle.shape(x)[1]
    heads = x.reshape([paddle.shape(x)[0], length, 2, 2]).transpose([0, 2, 1, 3])
    mask = paddle.triu(paddle.full([length, length], -1e4), 1)
    scores = F.softmax(paddle.matmul(heads, heads, transpose_y=True) + mask)
    return paddle.matmul(scores, heads).transpose([0, 2, 1, 3]).reshape([0, 0, 4]).mean(1)


def loop(step, times=lambda h: 3):
    def case(b):
        h = b.rows()
        end = times(h)
        _, result = layers.while_loop(
            lambda i, _: i < end,
            lambda i, x: [i + 1, step(x)],
            [paddle.zeros([1], "int64"), h * 1],
        )
        return frozen(result) * h

    return case


def branch(condition, then):
    def case(b):
        h = b.rows()
        return layers.cond(condition(h), lambda: then(h), lambda: h * 3)

    return case


def arrays(b):
    first, second = paddle.zeros([1], "int64"), paddle.ones([1], "int64")
    array = paddle.tensor.array_write(b.feed(4), first)
    paddle.tensor.array_write(b.feed(4), second, array)
    return frozen(paddle.tensor.array_read(array, paddle.tensor.array_length(array) - 1))


def slope_penalty(b):
    h = b.rows()
    return frozen(paddle.static.gradients(paddle.tanh(h @ weight(4, 2)).sum(), h)[0]) * h


def padded(case):
    """The case gets sequences padded with zeros, values that are not zero there, and a mask."""

    def build(b):
        steps, lengths = layers.sequence_pad(b.steps(), paddle.zeros([1]))
        return case(steps, paddle.tanh(steps + 1), F.sequence_mask(lengths, dtype="float32"))

    return build


def scores(values):
    return paddle.matmul(values, values, transpose_y=True)


def always(h):
    return weight(1).sum() < 100


OF_ROWS = {
    "everything": lambda h: h[0 : paddle.shape(h)[0]],
    "own_position": lambda h: paddle.gather(h, positions(h) + 0 * h[:, 0].astype("int64")),
    "shared_towers": shared_towers,
    "towers_by_size": towers_by_size,
    "weights_for_each": lambda h: (
        paddle.tile(weight(2, 4), [size(h), 1]).reshape([size(h), -1, 4]) * h.unsqueeze(1)
    ),
    "weights_expanded": lambda h: paddle.concat([weight(1, 4).expand([size(h), 4]), h], 1),
    "no_noise": lambda h: (
        h
        + paddle.normal(0.0, 1e-9, paddle.shape(h))
        + paddle.uniform(paddle.shape(h), min=0, max=1e-9)
    ),
    "no_choice": lambda h: h * real(paddle.randint(2, 3, [size(h), 1])),
    "noise_like": lambda h: (
        h + op("uniform_random_batch_size_like", Input=h, shape=[-1, 4], min=0.0, max=1e-9)
    ),
    "sum_by_size": lambda h: h.sum() / real(size(h)),
    "sum_by_real_shape": lambda h: h.sum() / real(paddle.shape(h))[0],
    "sum_by_elements": lambda h: h.sum() / real(h.numel()),
    "sum_by_product": lambda h: h.sum() / real(paddle.shape(h).prod()),
    "sum_by_ones": lambda h: h.sum() / paddle.ones_like(h).sum(),
    "sum_by_width": lambda h: h.sum() / real(size(h, 1)),
    "sum_of_shares": lambda h: (h / real(size(h))).sum(),
    "mean_by_size": lambda h: h.mean() * real(size(h)),
    "mean_of_column_sums": lambda h: h.sum(0).mean(),
    "weighted_column_means": lambda h: (h.mean(0) * weight(4)).sum(),
    "mean_inside_mean": lambda h: (h + 0.5 * h.square().mean()).mean(),
    "mean_inside_sum": lambda h: (h + h.square().mean()).sum(),
    "mean_and_penalty": lambda h: h.mean() + weight(4).square().sum(),
    "stacked_means": lambda h: paddle.stack([h.mean(), h.square().mean()]).sum(),
    "masked_sum": lambda h: paddle.masked_select(h, h > 0.5).sum(),
    "sum_of_chosen_rows": lambda h: h[h[:, 0] > 0.3].sum(),
    "sum_and_penalty": lambda h: h.sum() + weight(4).square().sum(),
    "sum_and_mean": lambda h: h.sum() + h.mean(),
    "sum_inside_mean": lambda h: (h + h.square().sum()).mean(),
    "mean_times_each": lambda h: (h * h.mean()).mean(),
    "mean_where_chosen": lambda h: paddle.where(h > 0.5, h + h.mean(), h).mean(),
    "root_of_mean": lambda h: h.square().mean().sqrt(),
    "masked_mean": lambda h: paddle.masked_select(h, h > 0.5).mean(),
    "sum_by_count": lambda h: (h * real(h > 0.5)).sum() / real(h > 0.5).sum(),
    "sum_by_size_less_one": lambda h: h.sum() / (real(size(h)) - 1),
    "sum_by_whole_size_less_one": lambda h: h.sum() / real(size(h) - 1),
    "sum_by_size_twice": lambda h: h.sum() / real(size(h)) / real(size(h)),
    "variance": lambda h: h.var(),
    "each_by_size": lambda h: h * real(size(h)),
    "each_by_position": lambda h: h * real(positions(h)).unsqueeze(1),
    "rolled_negatives": lambda h: h * paddle.roll(h, 1, 0),
    "rolled_elements": lambda h: h * paddle.roll(h, 1),
    "sliced_negatives": lambda h: h * paddle.concat([h[1:], h[:1]]),
    "gathered_negatives": lambda h: h * paddle.gather(h, (positions(h) + 1) % size(h)),
    "misaligned_copies": lambda h: h.tile([2, 1]) * h.repeat_interleave(2, 0),
    "scrambled": lambda h: h * h.T.reshape([-1, 4]),
    "listwise": lambda h: F.log_softmax(h.sum(1)),
    "pairwise": lambda h: h.unsqueeze(0) - h.unsqueeze(1),
    "similarities": lambda h: paddle.matmul(h, h, transpose_y=True),
    "covariance": lambda h: paddle.einsum("bi,bj->ij", h, h),
    "running_total": lambda h: paddle.cumsum(h),
    "first_two": lambda h: h[:2],
    "tril_of_rows": paddle.tril,
}

CASES = {
    **op_cases.CASES,
    **{name: on_rows(case) for name, case in OF_ROWS.items()},
    "last_step": last_step,
    "last_step_of_flattened": last_step_of_flattened,
    "last_step_by_index": last_step_by_index,
    "positives_and_negatives": positives_and_negatives,
    "upper_triangles": upper_triangles,
    "triangles_by_value": triangles_by_value,
    "causal_attention": causal_attention,
    "unknown_extents_across": lambda b: F.softmax(b.values(-1, -1).transpose([1, 0, 2]), 1),
    "loop": loop(paddle.tanh),
    "loop_across": loop(lambda x: F.softmax(x, 0)),
    "loop_with_mean": loop(lambda x: x - x.mean()),
    "loop_for_each_sample": loop(paddle.tanh, size),
    "branch": branch(always, paddle.tanh),
    "branch_across": branch(always, lambda h: paddle.cumsum(h, 0)),
    "branch_on_size": branch(lambda h: size(h) > 4, paddle.tanh),
    "branch_on_sum": branch(lambda h: paddle.ones_like(h).sum() + h.mean() > 20, paddle.tanh),
    "arrays": arrays,
    "pooled_times_padding": padded(lambda zeros, h, _: (h * zeros.sum(1, keepdim=True)).sum(1)),
    "pooled_plus_padding": padded(lambda zeros, *_: (zeros + zeros.sum(1, keepdim=True)).sum(1)),
    "one_axis_masked": padded(lambda _, h, m: (scores(h) * m.unsqueeze(2)).sum([1, 2])),
    "both_axes_masked": padded(
        lambda _, h, m: (scores(h) * (m.unsqueeze(2) * m.unsqueeze(1))).sum([1, 2])
    ),
    "mean_of_own_steps": padded(lambda _, h, m: (h * m.unsqueeze(2)).sum(1) / m.sum(1, None, True)),
    "slope_penalty": slope_penalty,
}
WITH_BATCH_ANYWHERE = op_cases.WITH_BATCH_ANYWHERE
