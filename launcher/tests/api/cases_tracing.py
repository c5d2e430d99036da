"""What from_layer refuses, and that it leaves all as it was. test_api.py runs these."""

import inspect
import itertools
import random
import re

import numpy as np
import pytest
from layer_zoo import INPUTS, LABELS, Dnn, InputSpec, TwoTowers, nn, paddle

import scull
from scull.api.layers.reading import model_of

SGD = paddle.optimizer.SGD


def mixing(mix):
    return type("Net", (Dnn,), {"mix": mix})()


def read(net, optimizer=None, loss=None, **settings):
    optimizer = optimizer or SGD(0.1, parameters=net.parameters())
    return model_of(net, loss or net.loss, optimizer, INPUTS, LABELS, settings)


def refusal(net, **changes):
    arguments = {"loss": net.loss, "optimizer": SGD(0.1, parameters=net.parameters())}
    arguments = {**arguments, "inputs": INPUTS, "labels": LABELS, **changes}
    with pytest.raises(scull.DiagnosticError) as caught:
        scull.from_layer(net, **arguments)
    return caught.value.diagnostics[0]


def through_numpy(self, rows):
    return rows * rows.numpy().max()


def through_item(self, rows):
    return rows * self.table.weight.mean().item()


def through_array(self, rows):
    return rows * np.abs(np.array(self.table.weight)).max()


def with_hook(self, rows):
    rows.register_hook(lambda gradient: 2 * gradient)
    return rows


def in_place(self, rows):
    rows.scale_(2.0)
    return rows


class Reverse(paddle.autograd.PyLayer):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return -gradient


def with_pylayer(self, rows):
    return Reverse.apply(rows)


def through_view(self, rows):
    rows[:, :2][:, 0] = 0.0
    return rows


def stopping_late(self, rows):
    used, rows.stop_gradient = rows.tanh(), True
    return used + rows


def with_mistake(self, rows):
    return self.deep(rows, rows)


@pytest.mark.parametrize(
    ("mix", "code", "words"),
    [
        (through_numpy, "trace-value", ".numpy()"),
        (through_item, "trace-value", ".item()"),
        (through_array, "trace-value", "np.array()"),
        (with_hook, "trace-hook", "gradient hook"),
        (with_pylayer, "trace-hook", "Reverse"),
        (in_place, "trace-in-place", "scale_()"),
        (through_view, "trace-in-place", "a view"),
        (stopping_late, "trace-in-place", "stop_gradient"),
        (with_mistake, "trace-failed", "tracing failed"),
    ],
)
def test_refuses_at_the_line(mix, code, words):
    found = refusal(mixing(mix))
    assert (found.code, found.filename) == (code, __file__)
    assert found.lineno == inspect.getsourcelines(mix)[1] + 1
    assert words in found.message
    assert found.location.startswith(
        "layer deep (Sequential)" if mix is with_mistake else "layer Net"
    )


def test_refuses_numpy_in_code_that_paddle_rewrites():
    def mix(self, rows):
        rows = rows * 1
        rows[:, 0] = 0.0
        return rows * rows.numpy().max()

    found = refusal(mixing(mix))
    assert ".numpy()" in found.message
    assert (found.filename, found.lineno) == (__file__, inspect.getsourcelines(mix)[1] + 3)


def branching(self, rows):
    return 2 * rows if rows.mean() > 0 else rows


@pytest.mark.skipif(not paddle.framework.use_pir_api(), reason="Java names the branch")
def test_refuses_a_branch_at_its_line():
    assert refusal(mixing(branching)).lineno == inspect.getsourcelines(branching)[1] + 1


def counting(self, rows):
    self.calls = getattr(self, "calls", 0) + 1
    return rows * (2 if self.calls > 1000 else 1)


def remembering(self, rows):
    mixed = rows + self.last if hasattr(self, "last") else rows
    self.last = rows.detach()
    return mixed


COUNTER = itertools.count(1)


@pytest.mark.parametrize(
    ("mix", "words"),
    [
        (counting, '"calls"'),
        (remembering, "in last"),
        (lambda self, rows: rows * next(COUNTER), "a second call"),
        (lambda self, rows: rows * (random.random() < 0.999), "from random"),
        (lambda self, rows: rows * float(np.random.rand() < 0.999), "from numpy.random"),
    ],
)
def test_refuses_state_in_python(mix, words):
    net = mixing(mix)
    found = refusal(net)
    assert found.code == "trace-state"
    assert words in found.message
    assert not {"calls", "last"} & vars(net).keys()


def test_refuses_a_counter_outside_the_layer():
    class Warming:
        calls = 0

        def __call__(self, logit, label):
            self.calls += 1
            return logit.mean() * (self.calls > 100)

    steps = 0

    def closure(logit, label):
        nonlocal steps
        steps += 1
        return logit.mean() * (steps > 100)

    assert '"loss.calls"' in refusal(Dnn(), loss=Warming()).message
    assert '"steps"' in refusal(Dnn(), loss=closure).message


@pytest.mark.parametrize(
    ("mix", "op"),
    [
        (lambda self, rows: rows.sin() if isinstance(rows, (int, paddle.Tensor)) else rows, "sin"),
        (lambda self, rows: nn.functional.alpha_dropout(rows), "uniform"),
        (lambda self, rows: rows.view([-1, 24]), "reshape"),
    ],
)
def test_a_placeholder_passes_for_a_tensor(mix, op):
    pattern = re.compile(rb"(\b|_)%s(\b|_|2)" % op.encode())
    traced, plain = (next(iter(read(net).programs.values())) for net in (mixing(mix), Dnn()))
    assert len(pattern.findall(traced)) > len(pattern.findall(plain))


def test_refuses_a_value_computed_from_a_weight_beforehand():
    net = Dnn()
    penalty = net.deep[0].weight.square().sum()
    found = refusal(net, loss=lambda logit, label: paddle.add(net.loss(logit, label), penalty))
    assert "computed from a weight" in found.message


def test_refuses_the_hook_of_a_weight_without_running_it():
    net, calls = Dnn(), []
    hook = net.deep[2].bias.register_hook(lambda gradient: calls.append(gradient))
    line = inspect.currentframe().f_lineno - 1
    found = refusal(net)
    assert (found.code, found.lineno) == ("trace-hook", line)
    assert '"deep.2.bias"' in found.message
    hook.remove()
    read(net)
    assert calls == []
    assert [each for each in net.parameters() if each.grad is not None] == []


class Eager(SGD):
    def step(self):
        pass


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda weights: paddle.optimizer.Lamb(parameters=weights), "is a Lamb"),
        (lambda weights: Eager(parameters=weights), "a step of its own"),
        (lambda weights: SGD(parameters=Dnn().parameters()), "no trainable weight"),
        (lambda weights: SGD(parameters=weights + weights[:1]), '"table.weight" twice'),
        (lambda weights: SGD(paddle.optimizer.lr.ReduceOnPlateau(0.1), weights), "on a metric"),
    ],
)
def test_refuses_an_optimizer(make, words):
    net = Dnn()
    assert words in refusal(net, optimizer=make(net.parameters())).message


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": [np.zeros(3)]}, "inputs holds a ndarray"),
        ({"labels": [InputSpec([1], "int64")]}, '"label" has the shape [1]'),
        ({"labels": [InputSpec([None, 1], "int64", "ids")]}, 'both called "ids"'),
        ({"loss": nn.BCELoss}, "the loss is a class"),
        ({"loss": lambda logit, label: None}, "the loss gives a NoneType"),
    ],
)
def test_refuses_an_argument(changes, words):
    assert words in refusal(Dnn(), **changes).message


def test_leaves_everything_as_it_was():
    def mix(self, rows):
        self.seen = rows
        self.width = rows.shape[-1]
        return rows * len(rows)

    net = mixing(mix)
    net.eval()
    optimizer = paddle.optimizer.Adam(parameters=net.parameters())

    def state():
        layers = [{k: repr(v) for k, v in vars(each).items()} for each in net.sublayers(True)]
        return layers, [each.name for each in net.parameters()], repr(vars(optimizer))

    before = state()
    read(net, optimizer)
    assert state() == before
    assert paddle.in_dynamic_mode() and paddle.is_grad_enabled()
    assert paddle.ones([2]).numpy().tolist() == [1, 1]


def test_names_are_the_users():
    net = TwoTowers()
    unnamed = [InputSpec(each.shape, each.dtype) for each in (*INPUTS, *LABELS)]
    optimizer, tables = SGD(0.1, parameters=net.parameters()), {"item.0.weight": {"shards": 3}}
    model = model_of(net, net.loss, optimizer, unnamed[:2], unnamed[2], {"tables": tables})
    assert model.description["feeds"] == ["ids", "dense", "label"]
    assert model.description["fetches"] == ["output_0", "output_1"]
    assert model.settings["tables"] == {"user.0.weight": {"shards": 3}}
    assert list(model.values) == [key for key in net.state_dict() if key != "item.0.weight"]


def test_the_same_layer_gives_the_same_program():
    assert read(Dnn()).programs == read(Dnn()).programs


def test_says_where_eval_mode_matters():
    dropping = mixing(lambda self, rows: nn.functional.dropout(rows, training=self.training))
    assert read(dropping).findings == []
    dropping.eval()
    assert [(each.level, each.code) for each in read(dropping).findings] == [
        ("notice", "layer-mode")
    ]
    (found,) = read(mixing(lambda self, rows: rows * (2 if self.training else 3))).findings
    assert (found.level, found.code) == ("warning", "layer-mode")


def test_a_hashed_table_holds_no_rows_here():
    net = Dnn()
    with paddle.LazyGuard():
        net.table = nn.Embedding(2 * 10**9, 4, sparse=True)
    lazy = read(net, tables={"table.weight": {"bounded": False}})
    net.table = scull.HashedEmbedding(4)
    for model in lazy, read(net):
        assert model.settings["tables"] == {"table.weight": {"bounded": False}}
        assert "table.weight" not in model.values
        assert b"uniform_random" in model.programs["startup.pb"]
    with pytest.raises(scull.DiagnosticError, match="only a job can look them up"):
        net.table(paddle.to_tensor([1]))
