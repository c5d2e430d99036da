"""Trains small programs with and without the quicker Adam, and prints how they compare."""

import json

import numpy as np

from scull.runtime.engine import Runner, Variables, core, paddle
from scull.training.kernels import with_vector_adam

Adam = paddle.optimizer.Adam
CASES = {
    "plain": {"optimizer": lambda: Adam(0.01)},
    "constants": {"optimizer": lambda: Adam(0.1, beta1=0.5, beta2=0.7, epsilon=0.01)},
    "tiny-gradients": {"optimizer": lambda: Adam(0.01, epsilon=1e-12), "scale": 1e-9},
    "lazy-clipped": {
        "optimizer": lambda: Adam(
            0.01, lazy_mode=True, weight_decay=0.1, grad_clip=paddle.nn.ClipGradByGlobalNorm(0.1)
        )
    },
    "sparse": {"optimizer": lambda: Adam(0.01), "sparse": True},
    "beta-variable": {"optimizer": lambda: Adam(0.01, beta1=paddle.full([1], 0.5))},
    "doubles": {"optimizer": lambda: Adam(0.01), "dtype": "float64"},
    "adamw": {"optimizer": lambda: paddle.optimizer.AdamW(0.01)},
}


def compare(optimizer, sparse=False, scale=1.0, dtype="float32"):
    main, startup = paddle.static.Program(), paddle.static.Program()
    startup.random_seed = 1
    with paddle.static.program_guard(main, startup):
        ids = paddle.static.data("ids", [-1, 1], "int64")
        rows = paddle.static.nn.embedding(ids, [50, 7], is_sparse=sparse, dtype=dtype)
        loss = paddle.mean(paddle.square(paddle.static.nn.fc(rows, 3) - 1))
        optimizer().minimize(loss * scale)
    names = [parameter.name for parameter in main.all_parameters()]

    def train(program, steps):
        variables = Variables()
        Runner(core.ProgramDesc(startup.desc)).run_on(variables)
        runner = Runner(program)
        rng = np.random.default_rng(0)
        for _ in range(steps):
            with runner.step(variables) as step:
                # The last rows never get a gradient.
                step["ids"] = rng.integers(40, size=(8, 1))
                runner.run(step)
        return np.concatenate([variables[name].ravel() for name in names])

    def stand_ins(program):
        block = program.block(0)
        return sum(block.op(index).type() == "merged_adam" for index in range(block.op_size()))

    original = core.ProgramDesc(main.desc)
    quick = with_vector_adam(original)
    assert stand_ins(original) == 0
    expected = train(original, 20)
    return {
        "stand_ins": stand_ins(quick),
        "difference": float(abs(train(quick, 20) - expected).max()),
        "change": float(abs(train(original, 0) - expected).max()),
    }


print(json.dumps({name: compare(**case) for name, case in CASES.items()}))
