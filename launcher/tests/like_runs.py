"""Trains pairs of programs in one process, and prints how far they part: MODEL PROGRAM ..."""

import json
import sys
from pathlib import Path

import numpy as np

from scull.runtime.engine import Runner, Variables, core, ops_of, read_program

ROWS = 12
BATCHES = [5, 1, 8]


def train(model, program):
    """The losses, and all stored values of the model, before and after."""
    stated = json.loads((model / "model.json").read_text())
    source = read_program(model / "main.pb")
    variables = Variables()
    Runner(read_program(model / "startup.pb")).run_on(variables)
    names = sorted(var.name() for var in source.block(0).all_vars() if var.persistable())
    first = np.concatenate([variables[name].ravel() for name in names])
    runner, rng, losses = Runner(program, [stated["loss"]]), np.random.default_rng(0), []
    for size in BATCHES:
        with runner.step(variables) as step:
            for name in stated["feeds"]:
                feed(step, source.block(0).find_var(name.encode()), size, rng)
            runner.run(step)
            losses.append(float(step[stated["loss"]]))
    return first, np.concatenate([*(variables[name].ravel() for name in names), losses])


def feed(step, var, size, rng):
    offsets = np.cumsum([0, *rng.integers(1, 4, size)]) if var.lod_level() else [size]
    shape = [offsets[-1], *var.shape()[1:]]
    if var.dtype() == core.VarDesc.VarType.INT64:
        ids = rng.integers(ROWS, size=shape)
        # Paddle's sparse Adam reads out of bounds unless the last row has a gradient.
        ids[0] = ROWS - 1
        step[var.name()] = ids
    else:
        step[var.name()] = rng.uniform(-1, 1, shape).astype(np.float32)
    if var.lod_level():
        step.tensor(var.name()).set_lod([offsets.tolist()])


def compare(model, rewritten):
    source, program = read_program(model / "main.pb"), read_program(rewritten)
    first, expected = train(model, source)
    _, actual = train(model, program)
    return {
        "difference": float(abs(actual - expected).max()),
        "change": float(abs(expected[: len(first)] - first).max()),
        "ops": [source.block(0).op_size(), program.block(0).op_size()],
        "types": sorted({op.type() for op in ops_of(program.block(0))}),
    }


paths = list(map(Path, sys.argv[1:]))
print(json.dumps([compare(*pair) for pair in zip(paths[::2], paths[1::2])]))
