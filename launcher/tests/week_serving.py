"""Keeps one Predictor through the week of test_week.py, which asks through `commands.asking`."""

import csv
import json
import os
import sys

import scull

answers = os.fdopen(os.dup(1), "w", 1)
os.dup2(2, 1)
follower = None
for line in sys.stdin:
    _, changes, whole, samples = json.loads(line)
    fresh = scull.Predictor(whole)
    if follower:
        follower.update(changes)
    else:
        follower = scull.Predictor(whole)
    with open(samples) as file:
        rows = list(csv.DictReader(file))
    both = [each.predict(rows)["click.tmp_0"].ravel().tolist() for each in (follower, fresh)]
    print(json.dumps({"result": both}), file=answers)
