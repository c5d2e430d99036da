"""Serves exported models with stock Paddle, as docs/serving.md tells a caller to."""

import json
from pathlib import Path

import numpy as np
import paddle

from feeding import feed_of_file, tensor
from scull.manifest.fields import Field
from scull.manifest.job import feed_of


def read_slots(job, data):
    fields = json.loads((job / "job.json").read_text())
    listed = fields.get("feeds") or fields["roles"][0]["feeds"]
    return feed_of_file(data, Field(listed).each(feed_of))


def load(folder, model, executor):
    if model["program"].endswith(".pdmodel"):
        prefix = str(folder / model["program"]).removesuffix(".pdmodel")
        return paddle.static.load_inference_model(prefix, executor)
    names = {"model_filename": model["program"], "params_filename": model["parameters"]}
    return paddle.static.load_inference_model(str(folder), executor, **names)


def read_table(path):
    pairs = (line.split("\t") for line in path.read_text().splitlines())
    return {int(key): np.array(values.split(), np.float32) for key, values in pairs}


def look_up(vector, keys, rows, declared_shape):
    ids, width = np.array(keys), declared_shape[-1]
    zero = np.zeros(width, np.float32)
    found = [
        zero if key == vector["padding"] else rows.get(key % 2**64, zero)
        for key in ids.ravel().tolist()
    ]
    shape = (*ids.shape[: len(declared_shape) - 1], width)
    return tensor(np.reshape(found, shape), [np.diff(level).tolist() for level in keys.lod()])


def call_as_layer(prefix, *inputs):
    """Gives each output of `paddle.jit.load`'s layer, for these arguments."""
    with paddle.base.dygraph.guard():
        layer = paddle.jit.load(prefix)
        layer.eval()
        tensors = [paddle.to_tensor(json.loads(each)) for each in inputs]
        return [each.numpy().ravel().tolist() for each in layer(*tensors)]


def predict_exported(*paths):
    """From a job, a data file and an export.json, gives the first fetch."""
    job, data, manifest = map(Path, paths)
    export, folder = json.loads(manifest.read_text()), manifest.parent
    tables = {table["name"]: read_table(folder / table["file"]) for table in export["tables"]}
    vectors = {vector["feed"]: vector for vector in export["vectors"]}
    known = read_slots(job, data)
    executor = paddle.static.Executor(paddle.CPUPlace())
    for model in (*export["key_models"], export):
        with paddle.static.scope_guard(paddle.static.Scope()):
            program, feeds, fetches = load(folder, model, executor)
            assert (feeds, [each.name for each in fetches]) == (model["feeds"], model["fetches"])
            for name in vectors.keys() & feeds:
                vector, shape = vectors[name], program.global_block().var(name).shape
                known[name] = look_up(vector, known[vector["keys"]], tables[vector["table"]], shape)
            feed = {name: known[name] for name in feeds}
            results = executor.run(program, feed, fetches, return_numpy=False)
            known.update(zip(model["fetches"], results))
    return np.array(known[export["fetches"][0]]).ravel().tolist()
