"""Builds a model on one Paddle for the other to run, or lists what this Paddle's ops declare."""

import json
import sys
from pathlib import Path

import numpy as np

from saving import save_model
from scull.runtime import dialect
from scull.runtime.engine import core, paddle


def model(**adam):
    """A constant and a truncated initializer are what the two versions spell differently."""
    x = paddle.static.data("x", [-1, 2], "float32")
    narrow = paddle.nn.initializer.TruncatedNormal(0, 0.01)
    shifted = x + paddle.assign(np.array([1.5, -2], "float32"))
    hidden = paddle.static.nn.fc(shifted, 2000, weight_attr=paddle.ParamAttr("w", narrow))
    loss = paddle.mean(paddle.square(hidden)) + paddle.mean(shifted[:, 0])
    paddle.optimizer.Adam(0.01, **adam).minimize(loss)
    return [x], loss


def declarations():
    kernels = core._get_all_register_op_kernels("all")
    declared = {}
    for each in core.get_all_op_protos():
        op = paddle.base.proto.framework_pb2.OpProto.FromString(bytes(each))
        if kernels.get(op.type):
            names = [*(part.name for part in (*op.attrs, *op.inputs))]
            declared[op.type] = {"own": names, "extra": list(core.get_op_extra_attrs(op.type))}
    listed = {*dialect.ATTRIBUTES, *dialect.INPUTS}
    known = {op: [*dialect.ATTRIBUTES.get(op, ()), *dialect.INPUTS.get(op, ())] for op in listed}
    return {"declared": declared, "known": known}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    save_model(folder / "plain", model)
    if paddle.__version__ == "3.0.0":
        save_model(folder / "amsgrad", lambda: model(amsgrad=True))
    (folder / "ops.json").write_text(json.dumps(declarations()))
