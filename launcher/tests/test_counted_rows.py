"""Tables that feed cvm or admit their keys, under the model's own optimizer.

Local training knows neither counts nor admission, so the reference is written out here.
"""

import random
from collections import Counter

import numpy as np
import pytest

from jobs import EXACT, saved_counts, saved_weights
from scull.manifest.checkpoint import CheckpointManifest
from scull.weights import starts

BATCH, ROWS, WIDTH = 4, 200, 4
FOLLOWED = ["cvm", "cvm_filtered", "cvm_momentum", "plain"]
FOLLOWED += ["filtered", "filtered_momentum", "sure", "sure_momentum"]
ENTRIES = {
    "filtered": {"count_filter": 4},
    "sure": {"probability": 1},
    "chance": {"probability": 0.25},
}
TABLES = {
    f"{name}.emb": {
        "bounded": "momentum" in name,
        **next(({"entry": ENTRIES[word]} for word in name.split("_") if word in ENTRIES), {}),
    }
    for name in (*FOLLOWED, "cvm_clipped", "filtered_clipped", "chance")
}


def samples_of(name, count):
    rng = random.Random(name)

    def sample():
        keys = [int(ROWS ** rng.random()) - 1 for _ in range(rng.randint(1, 3))]
        return [keys, [rng.randint(1, 2), rng.randint(0, 1)], [keys[0] % 3 / 3]]

    return [sample() for _ in range(count)]


class Reference:
    def __init__(self, name, checkpoint):
        untrained = CheckpointManifest.read(checkpoint).tables[f"{name}.emb"].untrained
        keys = np.arange(ROWS, dtype=np.uint64)
        self.name = name
        self.weights = starts.values(untrained.start, untrained.seed, keys, WIDTH).astype(float)
        self.state = np.full((ROWS, WIDTH), 0.0 if "momentum" in name else 0.1)
        self.counts = np.zeros((ROWS, 2))
        self.least_shows = 4 if "filtered" in name else 1 if "sure" in name else 0

    def rows(self):
        rows = self.weights * (self.counts[:, :1] >= self.least_shows)
        return np.hstack([self.counts, rows[:, 2:]]) if "cvm" in self.name else rows

    def step(self, batch):
        rows, gradient = self.rows(), np.zeros((ROWS, WIDTH))
        is_admitted = self.counts[:, :1] >= self.least_shows
        for keys, counts, (label,) in batch:
            features = rows[keys].sum(axis=0)
            if "cvm" in self.name:
                features[:2] = np.log1p(features[:2]) - [0, np.log1p(features[0])]
            np.add.at(gradient, keys, 2 * (features.sum() - label) / len(batch))
            np.add.at(self.counts, keys, counts if "cvm" in self.name else [1, 0])
        gradient *= is_admitted
        if "momentum" in self.name:
            self.state = 0.9 * self.state + gradient
            self.weights -= 0.01 * self.state
        else:
            self.state += gradient**2
            self.weights -= 0.1 * gradient / (np.sqrt(self.state) + 1e-6)


def assert_counted(checkpoint, samples):
    shows, clicks, ids = Counter(), Counter(), Counter()
    for keys, (shown, clicked), _ in samples:
        shows.update(keys * shown)
        clicks.update(keys * clicked)
        ids.update(keys)
    for name in ("cvm", "cvm_clipped", "cvm_filtered"):
        assert saved_counts(checkpoint, f"{name}.emb") == {k: (shows[k], clicks[k]) for k in ids}
    for name in ("plain", "filtered", "filtered_clipped", "sure"):
        assert saved_counts(checkpoint, f"{name}.emb") == {key: (ids[key], 0) for key in ids}
    once = {key for key in ids if ids[key] == 1}
    # The lots have no seed. Of 44 keys at a chance of 0.25, this misses about 3 times in a million.
    assert 0 < len(once & saved_counts(checkpoint, "chance.emb").keys()) / len(once) < 0.65


def test_counts_and_admission_keep_their_meaning_across_a_resume(shop, row_models):
    job = shop.transpile(row_models / "counted", mode="sync", tables=TABLES)
    kinds = {each["kind"] for verdict in job["verdicts"] for each in verdict["deviations"]}
    assert kinds == {"admission", "count_columns"}
    samples = [samples_of("one", 60), samples_of("two", 47)]
    files = [shop.write(f"part-{rank}", own) for rank, own in enumerate(samples)]
    data = ("--data", *files, "--batch-size", BATCH, "--save", saved := shop.folder / "saved")
    shop.run(*data, "--steps", 7)
    shop.run(*data, "--load", saved)
    assert_counted(saved, samples[0] + samples[1])
    weights = saved_weights(saved)
    for name in FOLLOWED:
        reference = Reference(name, saved)
        for first in range(0, 60, BATCH):
            reference.step([each for own in samples for each in own[first : first + BATCH]])
        rows = weights[f"{name}.emb"]
        assert len(rows) == (
            ROWS if name == "cvm_momentum" else reference.counts[:, 0].astype(bool).sum()
        )
        expected = reference.rows()[list(rows)]
        np.testing.assert_allclose(list(rows.values()), expected, atol=EXACT, err_msg=name)


@pytest.mark.sweep
@pytest.mark.parametrize("mode", ["async", "sync"])
def test_every_reader_sees_the_same_rows(shop, row_models, locally, mode):
    shop.transpile(row_models / "counted", mode=mode, tables=TABLES)
    samples = samples_of("seen", 120)
    seen, unseen = shop.write("seen", samples), shop.write("unseen", samples_of("unseen", 60))
    saved, live, stored = (shop.folder / name for name in ("saved", "live", "stored"))
    fetch = ("--fetch", "errors")
    predicting = ("--predict", unseen, *fetch, "-o", live)
    shop.run("--data", seen, "--batch-size", BATCH, "--save", saved, *predicting)
    assert_counted(saved, samples)
    expected = np.loadtxt(live)
    shop.scull("predict", shop.job, "--checkpoint", saved, *fetch, "--data", unseen, "-o", stored)
    np.testing.assert_allclose(np.loadtxt(stored), expected, rtol=1e-5)
    for form in ("local", "feeds"):
        folder = shop.folder / form
        shop.scull(
            "export", shop.job, "--checkpoint", saved, *fetch, "--lookups", form, "-o", folder
        )
        found = locally("predict_exported", shop.job, unseen, shop.folder / f"{form}.export.json")
        np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.sweep
def test_rows_that_a_rule_trained_load_with_their_counts_and_state(shop, row_models):
    ruled = {name: {**TABLES[name], "rule": "adagrad"} for name in ("cvm.emb", "filtered.emb")}
    shop.transpile(row_models / "counted", mode="sync", trainers=1, tables=TABLES | ruled)
    data = ("--data", shop.write("data", samples_of("seen", 60)), "--batch-size", BATCH)
    shop.run(*data, "--save", before := shop.folder / "before")
    shop.transpile(row_models / "counted", mode="sync", trainers=1, tables=TABLES)
    after = shop.folder / "after"
    done = shop.scull("run", shop.job, *data, "--steps", 0, "--load", before, "--save", after)
    assert "load-state" not in done.stderr
    for name in ruled:
        assert saved_counts(after, name) == saved_counts(before, name)
        np.testing.assert_equal(saved_weights(after)[name], saved_weights(before)[name])
