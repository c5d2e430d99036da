"""Joined ids, fed keys, hot rows and sync trainers' shares, against the model as it was written."""

import json
import random
from collections import Counter

import pytest

from jobs import assert_exact, saved_counts

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(1, 6))]


def samples(name, count):
    """A few keys are in every batch, and most come now and then."""
    rng = random.Random(name)

    def ids(length):
        return [int(200 ** rng.random()) - 1 for _ in range(length)]

    def sample(number):
        slots = [ids(1) for _ in range(3)] + [ids(rng.randint(1, 3)) for _ in range(2)]
        # Paddle pools empty sequences only in a batch with as many steps as samples.
        slots.append(ids([3, 0, 1, 2][number % 4]))
        return [*slots, [rng.randint(1, 3)], [rng.randrange(2)], [slots[0][0] % 3 / 3]]

    return list(map(sample, range(count)))


def passes_at_work(shop):
    (role,) = json.loads((shop.job / "job.json").read_text())["roles"]
    return {each["name"] for each in role["passes"] if each["saving"]}


def assert_counted(checkpoint, data):
    shows, clicks = Counter(), Counter()
    for *slots, (shown,), (clicked,), _ in data:
        for key in (key for slot in slots for key in slot):
            shows[key] += shown
            clicks[key] += clicked
    expected = {key: (shows[key], clicks[key]) for key in shows}
    assert saved_counts(checkpoint, "hashed_counted.emb") == expected


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shares_memory", ["1", "0"])
def test_sync_trainers_train_random_slots_as_local_training_does(
    shop, slot_models, monkeypatch, seed, shares_memory
):
    """The middle trainer runs out of data first, and the others then share its keys."""
    monkeypatch.setenv("SCULL_SHARED_MEMORY", shares_memory)
    shop.transpile(slot_models / str(seed), mode="sync", trainers=3, strict=True)
    assert passes_at_work(shop) >= {"pool-rows", "feed-keys"}
    data = [samples(name, count) for name, count in zip("abc", (96, 43, 80))]
    files = [shop.write(name, each) for name, each in zip("abc", data)]
    saved = shop.folder / "saved"
    assert_exact(shop.run("--data", *files, "--batch-size", 8, "--compare", "--save", saved))
    assert_counted(saved, [sample for each in data for sample in each])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_lone_trainer_keeps_its_rows_exactly_across_checkpoints(shop, slot_models, seed):
    shop.transpile(slot_models / str(seed), trainers=1, strict=True)
    assert passes_at_work(shop) >= {"pool-rows", "keep-hot-rows"}
    data, saved = samples("a", 200), shop.folder / "saved"
    flags = ("--batch-size", 8, "--compare", "--save", saved, "--save-every", 11)
    assert_exact(shop.run("--data", shop.write("a", data), *flags))
    assert_counted(saved, data)


@pytest.mark.parametrize("mode", ["async", pytest.param("sync", marks=pytest.mark.sweep)])
def test_a_batch_may_have_no_id_in_any_joined_slot(shop, models, mode):
    shop.transpile(models / "pooled_beside_plain", mode=mode, trainers=1)
    assert "pool-rows" in passes_at_work(shop)
    data = [[[n] * (n // 4 % 2), [n % 7] * (n // 8), [n % 3, 5], [n % 2]] for n in range(16)]
    assert_exact(shop.run("--data", shop.write("a", data), "--batch-size", 4, "--compare"))


def test_trainers_that_trade_hot_rows_lose_no_count(shop, slot_models):
    shop.transpile(slot_models / "0", trainers=4)
    assert "keep-hot-rows" in passes_at_work(shop)
    data, saved = [samples(name, 240) for name in "abcd"], shop.folder / "saved"
    files = [shop.write(name, each) for name, each in zip("abcd", data)]
    first, second = shop.run("--data", *files, "--batch-size", 8, "--epochs", 2, "--save", saved)[
        "epochs"
    ]
    assert second["loss"] < first["loss"]
    assert_counted(saved, [sample for each in data * 2 for sample in each])


TOWERS = """
import numpy as np
from scull.data.batches import Batch, Column
from scull.errors import UsageError
from scull.runtime.engine import core
from scull.training.ids import IdOps

program = core.ProgramDesc()
join = program.block(0).append_op()
join.set_type("join_ids")
join.set_input("Ids", ["x", "y"])
for slot in ("Out", "Cells", "Shape"):
    join.set_output(slot, [slot])
join._set_int32_attr("width", 4)

def prepared(*lengths):
    columns = {name: Column(np.arange(n).reshape(-1, 1)) for name, n in zip("xy", lengths)}
    return IdOps(program, ()).prepare(Batch(2, columns)).results

results = prepared(3, 3)
print(results["Cells"].tolist(), results["Shape"].shape)
try:
    prepared(3, 2)
except UsageError as error:
    print(error.code)
"""


def test_joined_feeds_have_their_own_number_of_rows(run_paddle):
    """A Python loop may feed two users and three items."""
    assert run_paddle("-c", TOWERS).stdout == "[0, 2, 4, 1, 3, 5] (6, 4)\nbad-feed\n"
