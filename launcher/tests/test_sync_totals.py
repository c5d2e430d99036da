"""Losses in which each part has its own count, against local training on the combined batch."""

import json
import random
from pathlib import Path

import pytest

from commands import run_python
from jobs import assert_exact
from scull import environment

BATCH = 8
QUICK = [("masks", 3), ("mixed", 2), ("steps", 2)]
FURTHER = [
    ("masks", 2),
    ("mixed", 3),
    ("steps", 3),
    ("masked_sum", 2),
    ("masked_ids", 2),
    ("unreduced", 3),
    ("branch_on_mean", 2),
    ("after_loop", 2),
    ("plain", 3),
]


def samples_of(name, trainers):
    """Last batches are short, and trainers run out of data at different steps.

    The second trainer's labels are all negative, so its mask leaves nothing.
    """
    rng = random.Random(1)

    def sample(rank, index):
        ids = [rng.randrange(20) for _ in range(rng.randint(1, 5) if name == "steps" else 2)]
        is_kept = rank != 1 and (index % BATCH == 0 or rng.random() < 0.6)
        return [ids, [round(rng.uniform(0.1, 0.9), 2) * (1 if is_kept else -1)]]

    counts = [43, 29, 10][:trainers]
    return [[sample(rank, index) for index in range(count)] for rank, count in enumerate(counts)]


def combined_batches(samples):
    return [
        [sample for own in samples for sample in own[first : first + BATCH]]
        for first in range(0, len(samples[0]), BATCH)
    ]


@pytest.fixture(scope="module")
def local(paddle_python, tmp_path_factory):
    """The folder of the models, and each case's mean loss in local training."""
    folder = tmp_path_factory.mktemp("totals")
    cases = [(case[0], combined_batches(samples_of(*case))) for case in QUICK + FURTHER]
    (folder / "cases.json").write_text(json.dumps(cases))
    python = environment.paddle_python(environment.DEFAULT_PADDLE)
    printed = run_python(python, Path(__file__).with_name("totals_models.py"), folder).stdout
    return folder, dict(zip(QUICK + FURTHER, json.loads(printed.splitlines()[-1])))


@pytest.mark.parametrize(
    ("name", "trainers"),
    [*QUICK, *(pytest.param(*case, marks=pytest.mark.sweep) for case in FURTHER)],
)
@pytest.mark.sweep_except("masks-3", "steps-2")
def test_weights_and_loss_are_those_of_local_training(shop, local, name, trainers):
    models, losses = local
    tables = {} if name == "unreduced" else {"emb": {"seed": True}}
    shop.transpile(models / name, mode="sync", trainers=trainers, tables=tables)
    files = [shop.write(f"part-{rank}", own) for rank, own in enumerate(samples_of(name, trainers))]
    result = shop.run("--data", *files, "--batch-size", BATCH, "--compare")
    (epoch,) = result["epochs"]
    assert epoch["trainer_steps"] == [6, 4, 2][:trainers]
    assert_exact(result)
    assert epoch["loss"] == pytest.approx(losses[name, trainers], rel=1e-5)
