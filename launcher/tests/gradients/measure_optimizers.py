"""Trains one model with Paddle's optimizers, and with those that Scull makes of job.yaml.

Usage: measure_optimizers.py FOLDER [--verdicts]. It writes measured.json there.
"""

import json
import sys
import warnings
import zlib  # noqa: F401  Loaded after Paddle 2.6.2, it crashes.
from pathlib import Path

import deriving
import numpy as np
import paddle
from paddle import nn, static
from paddle import optimizer as opt
from paddle.regularizer import L1Decay, L2Decay

ROWS, STEPS = 6, 6
WEIGHTS = ("emb", "w1", "b1", "w2", "b2")


def case(make, stated, sparse=True, **attributes):
    """`attributes` are those of some parameters. `make()` may give optimizers with their lists."""
    return make, stated, sparse, attributes


def alike(kind, **arguments):
    """Paddle's own AdamW crashes on a sparse gradient."""
    arguments = {"learning_rate": 0.05, **arguments}
    return case(
        lambda: getattr(opt, kind)(**arguments), {"type": kind, **arguments}, kind != "AdamW"
    )


CASES = {
    **{kind: alike(kind) for kind in ("SGD", "Momentum", "Adagrad", "RMSProp", "Adam", "AdamW")},
    **{
        f"decayed_{kind}": alike(kind, weight_decay=0.1)
        for kind in ("SGD", "Momentum", "Adagrad", "RMSProp", "Adam", "AdamW")
    },
    "default_rate": case(opt.Adam, {"type": "adam"}),
    "nesterov": alike("Momentum", momentum=0.7, use_nesterov=True, rescale_grad=0.5),
    "warm_adagrad": alike("Adagrad", epsilon=0.01, initial_accumulator_value=0.3),
    "centered": alike("RMSProp", rho=0.8, epsilon=0.01, momentum=0.5, centered=True),
    "lazy_adam": alike("Adam", beta1=0.7, beta2=0.9, epsilon=0.01, lazy_mode=True),
    "l1": case(
        lambda: opt.Momentum(0.05, weight_decay=L1Decay(0.1)),
        {"type": "momentum", "learning_rate": 0.05, "weight_decay": {"l1": 0.1}},
    ),
    "global_norm": case(
        lambda: opt.SGD(0.5, grad_clip=nn.ClipGradByGlobalNorm(0.1), weight_decay=0.1),
        {
            "type": "sgd",
            "learning_rate": 0.5,
            "grad_clip": {"global_norm": 0.1},
            "weight_decay": 0.1,
        },
    ),
    "lazy_global_norm": case(
        lambda: opt.Adam(0.05, epsilon=0.1, lazy_mode=True, grad_clip=nn.ClipGradByGlobalNorm(0.1)),
        {
            "type": "adam",
            "learning_rate": 0.05,
            "epsilon": 0.1,
            "lazy_mode": True,
            "grad_clip": {"global_norm": 0.1},
        },
    ),
    "norm": case(
        lambda: opt.SGD(0.5, grad_clip=nn.ClipGradByNorm(0.02)),
        {"type": "sgd", "learning_rate": 0.5, "grad_clip": {"norm": 0.02}},
    ),
    "value": case(
        lambda: opt.SGD(0.5, grad_clip=nn.ClipGradByValue(0.01, -0.02)),
        {"type": "sgd", "learning_rate": 0.5, "grad_clip": {"min": -0.02, "max": 0.01}},
        sparse=False,
    ),
    "per_parameter": case(
        lambda: opt.SGD(0.5, grad_clip=nn.ClipGradByGlobalNorm(0.1), weight_decay=0.1),
        {
            "type": "sgd",
            "learning_rate": 0.5,
            "grad_clip": {"global_norm": 0.1},
            "weight_decay": 0.1,
            "groups": [
                {
                    "parameters": ["emb", "w1"],
                    "rate_factor": 0.3,
                    "groups": [{"parameters": ["emb"], "weight_decay": {"l1": 0.01}}],
                },
                {"parameters": ["b2"], "grad_clip": "none", "weight_decay": "none"},
            ],
        },
        emb={"learning_rate": 0.3, "regularizer": L1Decay(0.01)},
        w1={"learning_rate": 0.3},
        b2={"need_clip": False, "regularizer": L2Decay(0.0)},
    ),
    "adamw_spares_biases": case(
        lambda: opt.AdamW(
            0.05, weight_decay=0.2, apply_decay_param_fun=lambda name: name[0] != "b"
        ),
        {
            "type": "adamw",
            "learning_rate": 0.05,
            "weight_decay": 0.2,
            "groups": [{"parameters": ["b1", "b2"], "weight_decay": 0}],
        },
        sparse=False,
    ),
    "some_parameters": case(
        lambda: [(opt.SGD(0.5), ["emb", "w2"])],
        {"type": "sgd", "learning_rate": 0.5, "parameters": ["emb", "w2"]},
    ),
    "two_optimizers": case(
        lambda: [
            (opt.Adagrad(0.1, 0.01, grad_clip=nn.ClipGradByGlobalNorm(0.01)), ["emb", "b1"]),
            (opt.Momentum(0.5, grad_clip=nn.ClipGradByGlobalNorm(0.01)), ["w1", "w2", "b2"]),
        ],
        {
            "type": "momentum",
            "learning_rate": 0.5,
            "grad_clip": {"global_norm": 0.01},
            "groups": [
                {
                    "parameters": ["emb", "b1"],
                    "type": "adagrad",
                    "learning_rate": 0.1,
                    "epsilon": 0.01,
                    "grad_clip": {"global_norm": 0.01},
                }
            ],
        },
    ),
}


def build(make, sparse, attributes):
    main, startup = static.Program(), static.Program()
    named = {name: paddle.ParamAttr(name, **attributes.get(name, {})) for name in WEIGHTS}
    with static.program_guard(main, startup), paddle.utils.unique_name.guard():
        ids, label = static.data("ids", [-1, 2], "int64"), static.data("label", [-1, 1])
        rows = nn.Embedding(ROWS, 4, sparse=sparse, weight_attr=named["emb"])(ids).sum(1)
        hidden = nn.Linear(4, 3, named["w1"], named["b1"])(rows).tanh()
        loss = (nn.Linear(3, 1, named["w2"], named["b2"])(hidden) - label).square().mean()
        made = make()
        lists = made if isinstance(made, list) else [(made, WEIGHTS)]
        pairs = static.append_backward(loss, [name for _, names in lists for name in names])
        for optimizer, names in lists:
            optimizer.apply_gradients([pair for pair in pairs if pair[0].name in names])
    return main, startup, loss.name


def trained(folder):
    """The weights before and after. Each batch has the last row, which Paddle's Adam needs."""
    rng, scope = np.random.RandomState(1), paddle.base.core.Scope()
    executor, main = static.Executor(paddle.CPUPlace()), deriving.load(folder / "main.pb")

    def weights():
        return np.concatenate([np.ravel(scope.find_var(name).get_tensor()) for name in WEIGHTS])

    paddle.seed(1)
    executor.run(deriving.load(folder / "startup.pb"), scope=scope)
    first = weights()
    for _ in range(STEPS):
        ids = np.array([[ROWS - 1, rng.randint(ROWS)], [rng.randint(ROWS)] * 2], "int64")
        executor.run(main, {"ids": ids, "label": rng.rand(2, 1).astype("float32")}, scope=scope)
    return first, weights()


def compare(folder):
    (first, expected), (_, found) = trained(folder), trained(folder / "derived")
    return {"difference": float(abs(expected - found).max() / abs(expected - first).max())}


def main(scratch, *flags):
    folders = []
    for name, (make, stated, sparse, attributes) in CASES.items():
        main, startup, loss = build(make, sparse, attributes)
        saved = (each.desc.serialize_to_string() for each in (main, startup))
        settings = {"loss": loss, "optimizer": stated, "feeds": ["ids", "label"]}
        folders.append(deriving.save(Path(scratch, name), *saved, **settings))
    deriving.derive(folders, "--verdicts" in flags)
    found = {each.name: deriving.outcome(each, lambda at=each: compare(at)) for each in folders}
    Path(scratch, "measured.json").write_text(json.dumps(found))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    paddle.enable_static()
    main(*sys.argv[1:])
