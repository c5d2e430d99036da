"""Saves one small click model in PIR, in both ways. Run it on the newest Paddle.

    make_pir_models.py FOLDER

FOLDER/training has main.json and startup.json. FOLDER/saved.json is what paddle.jit.save writes.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import paddle
from paddle import nn

FEEDS = [("history", [-1, 5], "int64"), ("item", [-1, 1], "int64"), ("label", [-1, 1], "float32")]


class Clicks(nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(40, 4, sparse=True, weight_attr=paddle.ParamAttr("items"))
        self.interest = nn.GRU(4, 4)
        self.output = nn.Linear(8, 1)

    def forward(self, history: Any, item: Any, label: Any) -> Any:
        steps, target = self.interest(self.items(history))[0], self.items(item)
        attention = nn.functional.softmax(paddle.matmul(target, steps, transpose_y=True))
        both = paddle.concat([attention @ steps, target], -1)
        logit = self.output(both.reshape([paddle.shape(both)[0], -1]).reshape([-1, 8]))
        return nn.functional.binary_cross_entropy_with_logits(logit, label)


def serialize(program: Any, path: Path) -> None:
    version = [1] if paddle.__version__ == "3.0.0" else []
    paddle.core.serialize_pir_program(program, str(path), *version)


def save_forward(prefix: Path) -> Clicks:
    with paddle.utils.unique_name.guard():
        net = Clicks()
    specs = [paddle.static.InputSpec(shape, dtype, name) for name, shape, dtype in FEEDS]
    paddle.jit.save(net, str(prefix), specs)
    return net


def save_training(folder: Path) -> tuple[Any, Any]:
    """Static mode must be on. Gives the main and the startup program."""
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        loss = Clicks()(*[paddle.static.data(*feed) for feed in FEEDS])
        paddle.optimizer.Adam(0.01, grad_clip=nn.ClipGradByGlobalNorm(0.1)).minimize(loss)
    folder.mkdir(parents=True, exist_ok=True)
    serialize(main, folder / "main.json")
    serialize(startup, folder / "startup.json")
    return main, startup


if __name__ == "__main__":
    paddle.seed(1)
    save_forward(Path(sys.argv[1], "saved"))
    Path(sys.argv[1], "saved.pdiparams.info").unlink(missing_ok=True)
    paddle.enable_static()
    save_training(Path(sys.argv[1], "training"))
