"""Serves exports with scull.Predictor, on whichever Paddle runs this."""

import csv
import gzip
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import scull


def served(prefix, data, names=None):
    """Each fetch as nested lists. Every way to pass the rows must give the same."""
    with (gzip.open if data.endswith(".gz") else open)(data, "rt", newline="") as file:
        rows = list(csv.DictReader(file, names))
    predictor = scull.Predictor(prefix)
    import pyarrow

    def predict(rows):
        found = predictor.predict(rows)
        return {name: [each.ravel().tolist() for each in found[name]] for name in found}

    whole = predict(rows)
    assert predict(pyarrow.Table.from_pylist(rows)) == whole
    assert predict([]) == {name: [] for name in predictor.fetches}
    with ThreadPoolExecutor(4) as threads:
        singly = list(threads.map(predict, ([row] for row in rows[:40])))
    maps = Path("/proc/self/maps").read_text().splitlines()
    return {
        "whole": whole,
        "singly": {name: [each[name][0] for each in singly] for name in whole},
        "mapped": sorted({Path(line.split()[-1]).name for line in maps if f"{prefix}." in line}),
    }


if __name__ == "__main__":
    print(json.dumps([served(*each) for each in json.loads(sys.argv[1])]))
