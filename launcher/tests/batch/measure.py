"""Runs the cases of a module on a whole batch and on its parts, and says how the results relate.

Usage: measure.py MODULE FOLDER. It saves each program there, and lists them in measured.json.
"""

import importlib
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import paddle
from building import SAMPLES, Batch, base, op, static, weight

PARTS = (slice(0, 3), slice(3, SAMPLES))
SHARES = {"mean": [(part.stop - part.start) / SAMPLES for part in PARTS], "sum": [1, 1]}


def main(module, folder):
    found = []
    for name, case in variants(importlib.import_module(module)):
        path = Path(folder) / f"{module}-{len(found)}.pb"
        print(name, file=sys.stderr)  # Names the case, should Paddle crash.
        try:
            found.append({"name": name, "program": str(path), **measure(case, path)})
        except Exception as error:
            found.append({"name": name, "error": str(error)[-600:]})
    (Path(folder) / "measured.json").write_text(json.dumps(found))


def variants(cases):
    yield from cases.CASES.items()
    for name, case in getattr(cases, "WITH_BATCH_ANYWHERE", {}).items():
        for axis, order in enumerate(([0, 1, 2], [1, 0, 2], [1, 2, 0])):

            def moved(batch, case=case, order=order):
                return case(op("transpose2", "Out XShape", X=batch.cube(), axis=order))

            yield f"{name} @{axis}", moved


def mean_square(value):
    return op("mean", X=op("square", X=op("scale", X=value, bias=0.5)))


def measure(case, path):
    """A case gives its loss, or else values. Running totals then show which axis has the batch."""
    program, startup, batch = static.Program(), static.Program(), Batch()
    startup.random_seed = 1
    with static.program_guard(program, startup), base.unique_name.guard():
        result = case(batch)
        is_loss = tuple(result.shape) in ((), (1,))
        if result.dtype != base.core.VarDesc.VarType.FP32:
            result = op("cast", X=result, in_dtype=int(result.dtype), out_dtype=5)
            result.stop_gradient = True
        result = op("elementwise_mul", X=result, Y=op("exp", X=weight(1)), axis=-1)
        axes = [] if is_loss else range(len(result.shape))
        probes = [mean_square(op("cumsum", X=result, axis=axis)) for axis in axes]
        loss = result if is_loss else mean_square(result)
        gradients = [gradient for _, gradient in base.backward.append_backward(loss)]
    path.write_bytes(program.desc.serialize_to_string())
    executor = static.Executor(base.CPUPlace())
    fetched = [result, *probes, *gradients]
    with static.scope_guard(base.core.Scope()):
        executor.run(startup)
        whole, *parts = (
            [
                np.array(each)
                for each in executor.run(program, batch.data(part), fetched, return_numpy=False)
            ]
            for part in (slice(SAMPLES), *PARTS)
        )
    assert all(np.isfinite(each).all() for each in whole), "a result is not finite"
    first = 1 + len(probes)
    assert any(each.any() for each in whole[first:]), "every gradient is zero"

    def weightings(indices):
        scale = max(abs(whole[i]).max() for i in indices)
        return [
            name
            for name, shares in SHARES.items()
            if all(
                close(sum(share * part[i] for share, part in zip(shares, parts)), whole[i], scale)
                for i in indices
            )
        ]

    losses = {loss.name: weightings(range(first, len(fetched)))}
    losses.update({probe.name: weightings([1 + i]) for i, probe in enumerate(probes)})
    return {"losses": losses, "splits": is_loss or splits(whole[0], [part[0] for part in parts])}


def close(one, other, scale):
    return one.shape == other.shape and np.allclose(one, other, rtol=0, atol=1e-5 * scale)


def splits(whole, parts):
    """Whether the parts' values, side by side along some axis, are those of the whole."""
    for axis in range(whole.ndim):
        fits = len({each.shape[:axis] + each.shape[axis + 1 :] for each in parts}) == 1
        if fits and close(np.concatenate(parts, axis), whole, abs(whole).max()):
            return True
    return False


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    getattr(paddle, "enable_static", lambda: None)()
    main(*sys.argv[1:])
