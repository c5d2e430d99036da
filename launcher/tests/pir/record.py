"""record.py FOLDER [CASE ...] saves each case in PIR, with what Paddle 3 makes of it."""

import json
import sys
from pathlib import Path

import numpy as np
import paddle
import pir_pieces
import pir_updates
from make_pir_models import serialize

STEPS = 3


def record(folder, piece, train, steps):
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        dense, ids, lengths = [paddle.static.data(*each) for each in pir_pieces.INPUTS]
        x = dense * (1 + pir_pieces.weight(4, 6))
        out = piece(pir_pieces.Inputs(x, dense.flip([2]), ids, lengths))
        train(paddle.sin(out).mean())
        paddle._pir_ops.set_persistable_value(out, "out")
    folder.mkdir()
    serialize(main, folder / "main.json")
    serialize(startup, folder / "startup.json")
    # In a program that runs, the name would stand in the way of the fetch.
    main.global_block().remove_op(main.global_block().ops[-1])

    scope, executor = paddle.static.Scope(), paddle.static.Executor()
    executor.run(startup, scope=scope)
    names = [each.name for each in main.global_block().all_parameters()]

    def weights(when):
        return {
            f"{when} {name}": np.array(scope.find_var(name).get_tensor())
            for name in names
            if "dropout_state" not in name
        }

    arrays = weights("before")
    for step in range(steps):
        feeds = pir_pieces.batch(5 + step, step)
        (arrays[f"out {step}"],) = executor.run(main, feeds, [out], scope=scope)
        arrays.update({f"feed{step} {name}": value for name, value in feeds.items()})
    np.savez(folder / "recorded.npz", **arrays, **weights("after"))


def main(folder, *chosen):
    paddle.enable_static()
    paddle.seed(1)
    cases = {
        **{name: (piece, pir_updates.descend, 1) for name, piece in pir_pieces.PIECES.items()},
        **{name: (piece, train, STEPS) for name, (piece, train) in pir_updates.UPDATES.items()},
    }
    errors = {}
    for name in chosen or cases:
        try:
            record(Path(folder, name), *cases[name])
        except Exception as error:
            errors[name] = repr(error)
    print(json.dumps(errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
