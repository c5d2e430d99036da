"""Predicts with Paddle's ordinary executor, for the tests to hold predictions against.

It answers each line of JSON, which names a function and its arguments, with another.
"""

import json
import sys
from pathlib import Path

import numpy as np
from export_stock import call_as_layer, predict_exported
from train_locally import program_of

from feeding import feed_of_file
from jobs import saved_weights
from scull.manifest.job import Job
from scull.runtime.engine import Variables, paddle
from scull.weights import saved, tensors

MOST_ROWS = 1000


def last_per_sample(job):
    """The latest value on the way to the loss that still has a row for each sample."""
    role = Job.read(Path(job)).roles[0]
    block = program_of(role, "main.pb").clone(for_test=True).global_block()
    needed = {role.loss}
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
    values.update(saved_weights(checkpoint, MOST_ROWS))
    for table in role.sparse:
        if isinstance(rows := values[table.name], dict):
            values[table.name] = np.zeros((min(table.rows, MOST_ROWS), table.width), np.float32)
            for key in rows.keys() & range(MOST_ROWS):
                values[table.name][key] = rows[key]
    startup = program_of(role, "startup.pb")
    for index, op in reversed(list(enumerate(startup.global_block().ops))):
        if any(name.startswith(tuple(values)) for name in op.output_arg_names):
            startup.global_block()._remove_op(index)

    executor, variables = paddle.static.Executor(paddle.CPUPlace()), Variables()
    program = program_of(role, "main.pb").clone(for_test=True)
    with paddle.static.scope_guard(variables.scope):
        executor.run(startup)
        for name, value in values.items():
            variables[name] = value
        feed = feed_of_file(Path(data), role.feeds)
        (result,) = executor.run(program, feed, [fetch], return_numpy=False)
        if export_to:
            block = program.global_block()
            feeds = [block.var(name) for name in feed]
            paddle.static.save_inference_model(
                export_to, feeds, [block.var(fetch)], executor, program=program, clip_extra=False
            )
    return np.array(result).ravel().tolist()


if __name__ == "__main__":
    offered = (call_as_layer, last_per_sample, predict, predict_exported)
    functions = {each.__name__: each for each in offered}
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        try:
            answer = {"result": functions[function](*arguments)}
        except Exception as error:
            answer = {"error": repr(error)}
        print(json.dumps(answer), flush=True)
