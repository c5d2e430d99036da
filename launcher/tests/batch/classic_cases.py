"""The ops that only Paddle 1 has, and the way in which it builds some others."""

from building import op, weight
from paddle.fluid import layers


def stepping(order):
    def case(b):
        steps = layers.transpose(b.cube(), order)
        rnn = layers.StaticRNN()
        with rnn.step():
            x = rnn.step_input(steps)
            state = rnn.memory(shape=[-1, 4], batch_ref=x)
            new = layers.tanh(x + layers.mul(state, weight(4, 4)))
            rnn.update_memory(state, new)
            rnn.step_output(new)
        return rnn()

    return case


CASES = {
    "cos_sim": lambda b: layers.cos_sim(b.rows(), b.rows()),
    "smooth_l1": lambda b: layers.smooth_l1(b.rows(), b.feed(4)),
    "margin_rank_loss": lambda b: layers.margin_rank_loss(b.feed(1), b.values(1), b.values(1), 1.0),
    "pad2d": lambda b: layers.pad2d(b.images(), [1, 0, 0, 1]),
    "one_hot": lambda b: b.rows() * layers.one_hot(b.ids(1), 4),
    "lstm_unit": lambda b: op("lstm_unit", "H C", X=b.values(16), C_prev=b.rows()),
    "static_rnn": stepping([1, 0, 2]),
    "rnn_of_cells": lambda b: layers.rnn(layers.GRUCell(3), b.cube())[0],
    "pooled_embedding": lambda b: layers.sequence_pool(
        layers.embedding(b.ids(1, steps=True), [4, 3]), "sum"
    ),
    "columns": lambda b: b.rows()[:, 1:],
    "sum": lambda b: layers.reduce_sum(b.rows()),
    "softmax_across": lambda b: layers.softmax(b.rows(), axis=0),
}
