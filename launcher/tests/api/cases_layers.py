"""Jobs from layers against Paddle's eager training. test_api.py runs these."""

import subprocess

import eager
import numpy as np
import pytest
from layer_zoo import INPUTS, LABELS, MODELS, Dnn, nn, paddle

import scull
from scull import installation

sweep = pytest.mark.sweep
optimizers, rates = paddle.optimizer, paddle.optimizer.lr
L1, L2 = paddle.regularizer.L1Decay, paddle.regularizer.L2Decay

pytestmark = pytest.mark.filterwarnings("error::scull.ScullWarning")


@pytest.fixture(autouse=True)
def _seed():
    paddle.seed(1)


def sgd(net):
    return optimizers.SGD(0.1, parameters=net.parameters())


def lazy_adam(net):
    return optimizers.Adam(0.01, parameters=net.parameters(), lazy_mode=True)


QUICK = [("Din", lazy_adam), ("Distilled", sgd)]


@pytest.mark.parametrize(
    ("name", "optimizer"),
    [
        pytest.param(name, each, marks=[sweep] * ((name, each) not in QUICK))
        for name in MODELS
        for each in (sgd, lazy_adam)
    ],
)
def test_a_model_trains_as_in_paddle(tmp_path, name, optimizer):
    net = MODELS[name]()
    assert eager.compare(net, optimizer(net), tmp_path) < 1e-5


def grouped(net):
    first, second = net.deep[0], net.deep[2]
    first.bias.need_clip = False
    return [
        {"params": [net.table.weight], "learning_rate": 2.0},
        {"params": first.parameters(), "weight_decay": 0.1, "beta1": 0.5, "momentum": 0.5},
        {"params": [second.weight], "grad_clip": nn.ClipGradByValue(0.01)},
    ]


def dense(net):
    net.deep[0].weight.regularizer = L1(0.05)
    net.deep[2].weight.optimize_attr["learning_rate"] = 0.3
    return net.deep.parameters()


CLIP = nn.ClipGradByGlobalNorm(0.05)
OPTIMIZERS = {
    "momentum": lambda net: optimizers.Momentum(0.1, 0.8, net.parameters(), True),
    "momentum, decay": lambda net: optimizers.Momentum(0.1, 0.8, dense(net), weight_decay=0.1),
    "momentum, groups": lambda net: optimizers.Momentum(0.1, 0.8, grouped(net), grad_clip=CLIP),
    "adagrad": lambda net: optimizers.Adagrad(
        0.1, parameters=net.parameters(), initial_accumulator_value=0.1
    ),
    "rmsprop": lambda net: optimizers.RMSProp(0.003, 0.9, 1e-4, 0.5, True, dense(net), L2(0.1)),
    "adam": lambda net: optimizers.Adam(rates.StepDecay(0.01, 2, 0.8), parameters=net.parameters()),
    "adam, groups": lambda net: optimizers.Adam(
        0.01, parameters=grouped(net), grad_clip=CLIP, lazy_mode=True
    ),
    "adamw": lambda net: optimizers.AdamW(
        rates.CosineAnnealingDecay(0.01, 5),
        parameters=dense(net),
        weight_decay=0.5,
        apply_decay_param_fun=lambda name: ".b_" not in name,
        grad_clip=nn.ClipGradByNorm(0.05),
    ),
}


@sweep
@pytest.mark.parametrize("has_stepped", [False, True])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_trains_as_in_paddle(tmp_path, name, has_stepped):
    net = Dnn()
    optimizer = OPTIMIZERS[name](net)
    if has_stepped:
        eager.train(net, optimizer, eager.samples(seed=7))
    assert eager.compare(net, optimizer, tmp_path) < 1e-5


@sweep
def test_an_optimizer_goes_on_from_a_state_that_it_has_loaded(tmp_path):
    net = Dnn()
    earlier, optimizer = lazy_adam(net), lazy_adam(net)
    # The state goes by names that Paddle numbers, as a new process would.
    with paddle.utils.unique_name.guard():
        eager.train(net, earlier, eager.samples(seed=7))
    optimizer.set_state_dict(earlier.state_dict())
    assert eager.compare(net, optimizer, tmp_path) < 1e-5


class Normalized(Dnn):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1D(6)
        self.register_buffer("mean", paddle.zeros([1]))

    def mix(self, rows):
        self.mean = 0.9 * self.mean + 0.1 * rows.detach().mean()
        return self.norm(rows) - self.mean


@sweep
def test_running_statistics_come_back(tmp_path):
    net = Normalized()
    assert eager.compare(net, sgd(net), tmp_path, trainers=1) < 1e-5
    assert abs(net.mean.item()) > 1e-4


@sweep
def test_a_hashed_table_takes_any_key(tmp_path):
    net, twin, feeds = Dnn(), Dnn(), eager.samples()
    start = nn.initializer.Constant(0.1)
    net.table = scull.HashedEmbedding(4, weight_attr=start)
    twin.table = nn.Embedding(40, 4, sparse=True, weight_attr=start)
    twin.deep.set_state_dict(net.deep.state_dict())
    keys = np.arange(40, dtype="uint64") * np.uint64(2**58 + 1)
    files = eager.write(tmp_path, [keys[feeds[0]], *feeds[1:]])
    eager.job_of(net, lazy_adam(net)).run(files, batch_size=eager.BATCH, save=tmp_path / "saved")
    eager.train(twin, lazy_adam(twin), feeds)
    saved = scull.Checkpoint(tmp_path / "saved")
    assert saved.rows("table.weight").keys.tolist() == keys.tolist()
    np.testing.assert_allclose(saved.rows("table.weight").weights, twin.table.weight, atol=1e-5)
    assert list(saved.state_dict()) == list(net.state_dict())[1:]


@sweep
def test_the_results_are_the_default_fetches(tmp_path):
    net, feeds = MODELS["Mmoe"](), eager.samples()
    job, files = eager.job_of(net, sgd(net)), eager.write(tmp_path, feeds)
    flags = ["--data", *files, "--save", tmp_path / "saved", "--predict", files[0]]
    run = [*installation.command(), "run", job.folder, *flags, "-o", tmp_path / "scores"]
    subprocess.run(run, check=True)
    net.set_state_dict(scull.Checkpoint(tmp_path / "saved").state_dict())
    results = net(*(paddle.to_tensor(np.concatenate(each[0])) for each in feeds[:2]))
    expected = np.hstack([results["click"].numpy(), results["time"].numpy()])
    np.testing.assert_allclose(np.loadtxt(tmp_path / "scores"), expected, atol=1e-5)
    assert job.export(tmp_path / "saved", prefix=tmp_path / "model")["fetches"] == list(results)


def unknown_op(self, rows):
    return paddle.linalg.svd(rows)[0]


@sweep
def test_an_op_without_a_rule_is_named_with_its_layer_and_line():
    net = nn.Sequential()
    net.inner = type("Inner", (Dnn,), {"mix": unknown_op})()
    net.forward = lambda ids, dense: net.inner(ids, dense)
    with pytest.raises(scull.DiagnosticError, match=r"(?s)svd.*inner") as caught:
        scull.from_layer(net, loss=net.inner.loss, optimizer=sgd(net), inputs=INPUTS, labels=LABELS)
    found = caught.value.diagnostics[0]
    assert (found.filename, found.lineno) == (__file__, unknown_op.__code__.co_firstlineno + 1)
