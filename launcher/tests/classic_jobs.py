"""What the classic runtime's tests share: Paddle 1.8.5, models, data, and plain training."""

import json
import random

import numpy as np

from commands import ROOT, give_up, run_python
from scull import environment
from scull.errors import ScullError
from scull.weights import tensors

ROWS, BATCH, STEPS = 61, 3, 12
SLICED = "classic: {min_block_size: 8}\n"


def old_python():
    try:
        return environment.classic_python()
    except ScullError as error:
        give_up(f"Paddle 1.8.5 is missing: {error.render()}")


def make_model(folder, name):
    run_python(old_python(), ROOT / "testdata/make_classic_models.py", folder, name)
    return folder / name


def write_data(path, samples, seed):
    """Every batch has the last row twice, without which Paddle's local sparse kernels go wrong.

    Every other batch misses the table's first half, so that a slice gets no rows.
    """
    rng = random.Random(seed)
    with path.open("w") as file:
        for index in range(samples):
            least = 35 if index // BATCH % 2 else 0
            ids = [rng.randrange(least, ROWS) if index % BATCH else ROWS - 1 for _ in "ab"]
            x = [round(rng.uniform(-1, 1), 3) for _ in range(5)]
            print(1, ids[0], 1, ids[1], 5, *x, 1, round(x[0] - x[1] + 0.5, 3), file=file)
    return path


def transpile(scull, model, job, *options, config=SLICED):
    settings = job.with_suffix(".yaml")
    settings.write_text(config)
    scull("transpile", model, "-o", job, "--runtime", "classic", "--config", settings, *options)
    return job


def train(scull, job, files, *options, **how):
    old_python()
    done = scull("run", job, "--data", *files, "--batch-size", BATCH, "--json", *options, **how)
    return json.loads(done.stdout)


def train_plainly(python, model, job, files, out):
    """The parameters before and after. Those before also become tensor files in `out`."""
    out.mkdir()
    run_python(python, ROOT / "testdata/train_plainly.py", model, job, BATCH, out, *files)
    first, last = (dict(np.load(out / f"{name}.npz")) for name in ("first", "last"))
    for name, value in first.items():
        tensors.write(out / tensors.file_name(name), value)
    return first, last


def saved(checkpoint):
    manifest = json.loads((checkpoint / "checkpoint.json").read_text())
    files = {**manifest["weights"], **manifest["programs"][0]["state"]}
    return {name: np.array(tensors.read(checkpoint / path)) for name, path in files.items()}


def assert_same_training(first, expected, found, tolerance=1e-5):
    differences = {name: float(np.abs(found[name] - expected[name]).max()) for name in expected}
    print(f"largest difference {max(differences.values()):.1e}")
    assert {name: each for name, each in differences.items() if not each <= tolerance} == {}
    assert {name: found[name].shape for name in expected} == {
        name: value.shape for name, value in expected.items()
    }
    moved = [name for name in expected if np.abs(expected[name] - first[name]).max() > tolerance]
    assert len(moved) > 0.8 * len(expected)
