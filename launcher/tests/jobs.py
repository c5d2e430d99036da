"""Transpiles and runs jobs for the training tests, and reads what they save."""

import itertools
import json
import random
from dataclasses import replace

import numpy as np

from scull.data.synthetic import synthetic_lines
from scull.manifest.checkpoint import CheckpointManifest
from scull.manifest.job import Job
from scull.weights import shards, tensors
from scull.weights.layers import Layer, SavedTable

EXACT = 1e-5


class Workshop:
    """A test's folder, with the one job that it works on."""

    def __init__(self, scull, folder):
        self.scull = scull
        self.folder = folder
        self.job = folder / "job"

    def transpile(self, *models, **settings):
        config = self.folder / "job.yaml"
        config.write_text(json.dumps({"trainers": 2, **settings}))
        done = self.scull("transpile", *models, "-o", self.job, "--config", config, "--json")
        return json.loads(done.stdout)

    def run(self, *flags, **options):
        return json.loads(self.scull("run", self.job, "--json", *flags, **options).stdout)

    def write(self, name, samples):
        """Each sample is a list of slots, and each slot a list of values."""
        path = self.folder / name
        lines = (" ".join(str(v) for slot in each for v in (len(slot), *slot)) for each in samples)
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def regression_data(self, *counts):
        """One file for each count, for the models whose feeds are two ids and a label."""
        rng = random.Random(1)

        def sample():
            ids = [rng.randrange(20), rng.randrange(20)]
            return [ids, [(ids[0] % 3 + ids[1] % 3 - 2) / 3]]

        return [
            self.write(f"part-{index}", [sample() for _ in range(count)])
            for index, count in enumerate(counts)
        ]

    def data_with_few_keys(self, samples):
        """Two files for the job, of which the second has keys that the first lacks."""
        feeds = Job.read(self.job).roles[0].feeds
        files = {self.folder / "seen": 0.6, self.folder / "unseen": 1}
        for seed, (path, share) in enumerate(files.items()):
            ranges = (int(share * min(feed.limit or feed.rows or 2, 100)) for feed in feeds)
            fewer = [replace(feed, limit=max(2, limit)) for feed, limit in zip(feeds, ranges)]
            lines = itertools.islice(synthetic_lines(fewer, seed), samples)
            path.write_bytes(b"".join(line.text + b"\n" for line in lines))
        return list(files)


def bounded(*names):
    return {name: {"bounded": True} for name in names}


def assert_exact(result, frozen=()):
    """Every parameter is called exact, is exact, and has moved far more than the tolerance."""
    rows = {row["parameter"]: row for row in result["compare"]}
    assert {name for name, row in rows.items() if row["verdict"] != "exact"} == set()
    assert {name: row for name, row in rows.items() if not row["difference"] <= EXACT} == {}
    assert {name for name, row in rows.items() if row["change"] < 20 * EXACT} == set(frozen)


def saved_weights(checkpoint, most_untrained=10**7):
    """A remote table comes as a dictionary of rows by key, with a bounded one's untrained rows."""
    manifest = CheckpointManifest.read(checkpoint)
    weights = {name: tensors.read(checkpoint / path) for name, path in manifest.weights.items()}
    for name, entry in manifest.tables.items():
        layout = shards.Layout(entry.width, entry.accessor, entry.rule, entry.state)
        layers = (Layer(checkpoint / entry.folder, entry.shards),)
        rows = entry.rows and min(entry.rows, most_untrained)
        parts = SavedTable(layout, layers, rows, entry.untrained).rows()
        weights[name] = {int(key): row for part in parts for key, row in zip(*part)}
    return weights


def saved_counts(checkpoint, name):
    """Each row's show and click counts, by key."""
    table = json.loads((checkpoint / "checkpoint.json").read_text())["tables"][name]
    lines = shards.lines(sorted((checkpoint / table["folder"]).iterdir()))
    return {key: tuple(map(float, line.split()[4:6])) for key, line in lines}


def as_matrix(weights):
    if not isinstance(weights, dict):
        return weights
    return np.array([weights[key] for key in range(len(weights))])
