"""What one process reaches on one core, with no servers and no reading.

`paddle`, `floor` and `torch` print the CPU seconds that a sample takes. `loss` prints the held-out
loss of local training, and `start` writes the first values that Fleet would use.
`torch` needs PyTorch, and the others Paddle.
"""

from __future__ import annotations

import argparse
import ctypes
import gzip
import json
import os
import time
from collections.abc import Callable, Sequence
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

SECONDS = 2
BATCHES = 16
_ROW_MAJOR, _AS_IT_IS = 101, 111


def program_bytes(model: Path, name: str) -> bytes:
    path = model / name
    return path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())


def _seconds_per_step(step: Callable[[], object]) -> float:
    step()
    began, steps = time.process_time(), 0
    while time.process_time() - began < SECONDS:
        step()
        steps += 1
    return (time.process_time() - began) / steps


def _batches(options: argparse.Namespace) -> list[Any]:
    from scull.data.stream import DataOptions, Stream
    from scull.manifest.job import Job

    data = DataOptions(tuple(options.data), batch_size=options.batch_size, drop_last=True)
    stream = Stream(data, Job.read(options.job).roles[0].feeds, 0, 1)
    return [samples.batch() for samples in islice(next(stream.epochs()), BATCHES)]


def _layers(options: argparse.Namespace) -> list[Sequence[int]]:
    """The shapes of the model's dense matrices."""
    from scull.manifest.job import Job

    held = Job.read(options.job).roles[0].held
    matrices = [it for it in held if it.parameter and len(it.shape) == 2 and not it.looked_up]
    return [each.shape for each in sorted(matrices, key=lambda each: each.name)]


def plain_paddle(options: argparse.Namespace) -> float:
    """The model's own programs, as `scull run --compare` trains them."""
    from scull.manifest.job import Job
    from scull.runtime.engine import Runner, Variables
    from scull.training.compare import local_program

    role = Job.read(options.job).roles[0]
    variables, batches = Variables(), cycle(_batches(options))
    Runner(local_program(role, "startup.pb")).run_on(variables)
    main = Runner(local_program(role, "main.pb"))
    return _seconds_per_step(lambda: main.run_on(variables, next(batches)))


def fleets_start(options: argparse.Namespace) -> dict[str, Any]:
    """The tables' first values, with zeros in column 0 as on Fleet's servers."""
    from scull.manifest.job import Job
    from scull.runtime.engine import Runner, Variables
    from scull.training.compare import local_program

    job, variables = Job.read(options.job), Variables()
    Runner(local_program(job.roles[0], "startup.pb")).run_on(variables)
    tables = {table.name: variables[table.name] for table in job.sparse}
    for rows in tables.values():
        rows[:, 0] = 0
    return tables


def held_out_loss(options: argparse.Namespace) -> float:
    """After the model's own programs have taken the trainers' batches in turn."""
    import numpy as np

    from scull.data.stream import DataOptions, local_epochs
    from scull.manifest.job import Job
    from scull.runtime.engine import Runner, Variables, ops_of
    from scull.training.compare import local_program

    job = Job.read(options.job)
    role, variables = job.roles[0], Variables()
    assert role.loss
    Runner(local_program(role, "startup.pb")).run_on(variables)
    for name, rows in np.load(options.warm_start).items() if options.warm_start else ():
        variables[name] = rows
    program = local_program(role, "main.pb")
    main = Runner(program)
    data = DataOptions(tuple(options.data), batch_size=options.batch_size, epochs=options.epochs)
    for batch in chain.from_iterable(local_epochs(data, role.feeds, job.trainers, joined=False)):
        main.run_on(variables, batch)
    ops = ops_of(program.block(0))
    last = next(index for index, op in enumerate(ops) if role.loss in op.output_arg_names())
    program.block(0)._remove_op(last + 1, len(ops))
    forward = Runner(program, [role.loss])
    data = DataOptions((options.eval,), batch_size=options.batch_size)
    batches = next(local_epochs(data, role.feeds, 1, joined=False))
    return float(np.mean([forward.run_on(variables, each, [role.loss])[0] for each in batches]))


def floor(options: argparse.Namespace) -> float:
    """The three matrix products of each dense layer, in Paddle's own MKL."""
    import numpy as np
    import paddle

    libraries = Path(paddle.__file__).with_name("libs")
    ctypes.CDLL(str(libraries / "libiomp5.so"), ctypes.RTLD_GLOBAL)
    multiply = ctypes.CDLL(str(libraries / "libmklml_intel.so")).cblas_sgemm

    def product(a: Any, turn_a: int, b: Any, turn_b: int, result: Any) -> None:
        left, right, out = ((ctypes.c_void_p(x.ctypes.data), x.shape[1]) for x in (a, b, result))
        shape = (*result.shape, a.shape[1 - turn_a])
        turns = (_AS_IT_IS + turn_a, _AS_IT_IS + turn_b)
        multiply(
            _ROW_MAJOR, *turns, *shape, ctypes.c_float(1), *left, *right, ctypes.c_float(0), *out
        )

    size = options.batch_size
    layers = [
        [np.full(shape, 0.5, np.float32) for shape in [(size, m), (m, n), (size, n)] * 2]
        for m, n in _layers(options)
    ]

    def step() -> None:
        for x, w, y_gradient, x_gradient, w_gradient, y in layers:
            product(x, 0, w, 0, y)
            product(y_gradient, 0, w, 1, x_gradient)
            product(x, 1, y_gradient, 0, w_gradient)

    return _seconds_per_step(step)


def pytorch(options: argparse.Namespace) -> float:
    """dnn's shape: one table for all slots, with sparse Adam, under a stack of dense layers."""
    import numpy as np
    import torch  # type: ignore[import-not-found]

    from scull.manifest.job import Job

    job = Job.read(options.job)
    label, *slots, dense = (feed.name for feed in job.roles[0].feeds)
    table = torch.nn.Embedding(job.sparse[0].rows, job.sparse[0].width, sparse=True)
    layers = [it for m, n in _layers(options) for it in (torch.nn.Linear(m, n), torch.nn.ReLU())]
    tower = torch.nn.Sequential(*layers[:-1])
    optimizers = [torch.optim.SparseAdam(table.parameters()), torch.optim.Adam(tower.parameters())]
    batches = cycle(
        [
            [
                torch.from_numpy(np.concatenate([batch.columns[n].values for n in names], axis=1))
                for names in (slots, [dense], [label])
            ]
            for batch in _batches(options)
        ]
    )

    def step() -> None:
        ids, numbers, labels = next(batches)
        scores = tower(torch.cat([table(ids).flatten(1), numbers], dim=1))
        torch.nn.functional.cross_entropy(scores, labels.flatten()).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    return _seconds_per_step(step)


def main() -> None:
    kinds = {"paddle": plain_paddle, "floor": floor, "torch": pytorch}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=[*kinds, "start", "loss"])
    parser.add_argument("job", type=Path)
    parser.add_argument("--data", type=Path, nargs="+", required=True)
    parser.add_argument("--eval", type=Path)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--warm-start", type=Path, help="what start writes, and loss reads")
    options = parser.parse_args()
    if options.kind == "start":
        import numpy as np

        np.savez(options.warm_start, **fleets_start(options))
    elif options.kind == "loss":
        print(json.dumps(held_out_loss(options)))
    else:
        print(json.dumps(kinds[options.kind](options) / options.batch_size))


if __name__ == "__main__":
    main()
