"""Predicts with Paddle's ordinary executor, for the tests to hold `scull predict` against.

It answers each line of JSON, which names a function and its arguments, with another.
"""

import json
import sys
from pathlib import Path

import numpy as np

from jobs import saved_weights
from scull.data.stream import DataOptions, Stream
from scull.job import Job
from scull.runtime.engine import Variables, core, paddle
from scull.training.compare import local_program
from scull.weights import saved, tensors

MOST_ROWS = 1000


def program_of(job, name):
    described = local_program(Job.read(Path(job)).roles[0], name)
    return paddle.static.Program.parse_from_string(described.serialize_to_string())


def last_per_sample(job):
    """The latest value on the way to the loss that still has a row for each sample."""
    block = program_of(job, "main.pb").clone(for_test=True).global_block()
    needed = {Job.read(Path(job)).roles[0].loss}
    for op in reversed(block.ops):
        for name in needed.intersection(op.output_arg_names):
            if block.var(name).shape[:1] == (-1,):
                return name
            needed.update(op.input_arg_names)
    raise ValueError(job)


def predict(job, checkpoint, data, fetch, export_to=None):
    role, checkpoint = Job.read(Path(job)).roles[0], Path(checkpoint)
    state = saved.read(checkpoint).programs[0].states[0]
    values = {name: tensors.read(path) for name, path in state.items()}
    values.update(saved_weights(checkpoint))
    for table in role.sparse:
        if isinstance(rows := values[table.name], dict):
            values[table.name] = np.zeros((min(table.rows, MOST_ROWS), table.width), np.float32)
            for key in rows.keys() & range(MOST_ROWS):
                values[table.name][key] = rows[key]
    startup = program_of(job, "startup.pb")
    for index, op in reversed(list(enumerate(startup.global_block().ops))):
        if any(name.startswith(tuple(values)) for name in op.output_arg_names):
            startup.global_block()._remove_op(index)

    executor, variables = paddle.static.Executor(paddle.CPUPlace()), Variables()
    program = program_of(job, "main.pb").clone(for_test=True)
    with paddle.static.scope_guard(variables.scope):
        executor.run(startup)
        for name, value in values.items():
            variables[name] = value
        stream = Stream(DataOptions((Path(data),), batch_size=10**6), role.feeds, 0, 1)
        batch = stream.parser.batch(next(next(stream.epochs())))
        feed = {
            name: paddle.base.create_lod_tensor(each.values, [each.lengths], core.CPUPlace())
            if each.lengths
            else each.values
            for name, each in batch.columns.items()
        }
        (result,) = executor.run(program, feed, [fetch], return_numpy=False)
        if export_to:
            block = program.global_block()
            feeds = [block.var(name) for name in feed]
            paddle.static.save_inference_model(
                export_to, feeds, [block.var(fetch)], executor, program=program, clip_extra=False
            )
    return np.array(result).ravel().tolist()


if __name__ == "__main__":
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        try:
            answer = {"result": globals()[function](*arguments)}
        except Exception as error:
            answer = {"error": repr(error)}
        print(json.dumps(answer), flush=True)
