"""write_pir_model.py FOLDER SLOTS... saves click models in PIR. Run it on the newest Paddle."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import paddle
from paddle import nn

WIDTH = 9


class Clicks(nn.Layer):  # type: ignore[misc]
    """Each slot is a feed of three ids, whose rows in one table are added up."""

    def __init__(self, slots: int) -> None:
        super().__init__()
        self.table = nn.Embedding(10_000, WIDTH, sparse=True)
        self.deep = nn.Sequential(nn.Linear(slots * WIDTH, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, label: Any, slots: list[Any]) -> Any:
        logit = self.deep(paddle.concat([self.table(ids).sum(1) for ids in slots], 1))
        return nn.functional.binary_cross_entropy_with_logits(logit, label)


def write(folder: Path, slots: int) -> None:
    label = ("label", [-1, 1], "float32")
    ids = [(f"slot{index}", [-1, 3], "int64") for index in range(slots)]
    specs = [paddle.static.InputSpec(shape, dtype, name) for name, shape, dtype in [label, *ids]]
    paddle.disable_static()
    paddle.jit.save(Clicks(slots), str(folder / "saved"), [specs[0], specs[1:]])
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        loss = Clicks(slots)(
            paddle.static.data(*label), [paddle.static.data(*each) for each in ids]
        )
        paddle.optimizer.Adam(0.001).minimize(loss)
    paddle.core.serialize_pir_program(main, str(folder / "main.json"))
    paddle.core.serialize_pir_program(startup, str(folder / "startup.json"))


if __name__ == "__main__":
    for count in sys.argv[2:]:
        write(Path(sys.argv[1], count), int(count))
