"""replay.py FOLDER runs each imported program, and prints how far it is from what was recorded."""

import json
import sys
import zlib  # noqa: F401  (Paddle 2.6.2 breaks it unless it is loaded first.)
from pathlib import Path

import numpy as np
import paddle

from scull.runtime.engine import read_program


def load(path):
    return paddle.static.Program.parse_from_string(read_program(path).serialize_to_string())


def distance(found, expected):
    if found.shape != expected.shape:
        raise ValueError(f"the shape is {found.shape}, and not {expected.shape}")
    return float(np.max(np.abs(found - expected) / (1 + np.abs(expected))))


def difference_in_spread(found, expected):
    """Between the quantiles of two large draws, or between two constants."""
    distance(found, expected)
    if expected.size < 10_000:
        return distance(found, expected) if np.ptp(expected) == 0 and expected.size > 1 else 0.0
    shares = [0.01, 0.25, 0.5, 0.75, 0.99]
    return float(
        np.max(np.abs(np.quantile(found, shares) - np.quantile(expected, shares))) / expected.std()
    )


def replay(folder):
    recorded = np.load(folder / "recorded.npz")

    def part(kind):
        return {key.split()[1]: recorded[key] for key in recorded if key.split()[0] == kind}

    scope, executor, main = (
        paddle.static.Scope(),
        paddle.static.Executor(),
        load(folder / "main.pb"),
    )
    executor.run(load(folder / "startup.pb"), scope=scope)
    before, after = part("before"), part("after")
    starts = []
    for name, value in before.items():
        tensor = scope.find_var(name).get_tensor()
        starts.append(difference_in_spread(np.array(tensor), value))
        tensor.set(value, paddle.CPUPlace())
    values = [
        distance(executor.run(main, part(f"feed{step}"), ["out"], scope=scope)[0], expected)
        for step, expected in part("out").items()
    ]
    weights = [
        distance(np.array(scope.find_var(name).get_tensor()), value)
        for name, value in after.items()
    ]
    moved = [distance(before[name], value) for name, value in after.items()]
    return {
        "values": float(np.max(values)),
        "weights": float(np.max(weights)),
        "moved": max(moved),
        "starts": max(starts),
    }


def main(folder):
    paddle.enable_static()
    found = {}
    for program in sorted(Path(folder).glob("*/main.pb")):
        print(program.parent.name, file=sys.stderr, flush=True)
        try:
            found[program.parent.name] = replay(program.parent)
        except Exception as error:
            found[program.parent.name] = {"error": str(error)[-600:]}
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
