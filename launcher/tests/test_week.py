"""A week of training on drifting data, with a model that changes and a day that goes wrong."""

import csv
import os
import random
import signal
from pathlib import Path

import numpy as np
import pytest
from living import process_of, running

from commands import asking
from scull import Checkpoint

pytestmark = [pytest.mark.sweep, pytest.mark.paddle]
MODELS = {1: "first", 3: "wider", 4: "grown"}
COLUMNS = ("label", "number", "user", "item", "city")


def samples_of(day, first):
    """Users come and go, tastes turn, and from the fourth day there are new items."""
    rng = random.Random(day)
    for number in range(first, first + (4000 if day == 5 else 200)):
        user, item = rng.randrange(20 * day, 20 * day + 50), rng.randrange(70 if day >= 4 else 40)
        clicks = rng.random() < (0.8 if (item + day) % 7 < 3 else 0.2)
        yield int(clicks), number, user, item, rng.randrange(10)


def write(path, samples):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *samples])
    return path


def survive_the_fifth_day(folder, command):
    more = ["--save-every", 20, "--log-dir", folder / "logs"]
    with running(folder, *command, *more) as run:
        run.await_text("saved ")
        run.process.terminate()
        assert run.wait() == 143 and "after saving" in run.log, run.log
    with running(folder, *command, *more) as run:
        run.await_text("saved ")
        os.kill(process_of(run.process.pid, "server-1"), signal.SIGKILL)
        assert run.wait() == 0 and "restart 1 of 1" in run.log, run.log


def rows_of(checkpoint, table):
    return {int(key): tuple(row) for key, row in zip(*Checkpoint(checkpoint).rows(table))}


def test_a_week(shop, scull, root, run_paddle, paddle_python):
    here, folder, week = Path(__file__).parent, shop.folder, []
    run_paddle(here / "week_models.py", folder)
    with asking(paddle_python, here / "week_serving.py") as serve:
        predicted = None
        for day in range(1, 8):
            if day in MODELS:
                shop.transpile(folder / MODELS[day], mode="sync")
            samples = list(samples_of(day, len(week)))
            week += samples
            today, yesterday = folder / f"day-{day}", folder / f"day-{day - 1}"
            flags = ["--data", write(folder / f"{day}.csv", samples), "--batch-size", 10]
            flags += ["--save", today, "--resume", "--max-restarts", 1]
            flags += ["--save-mode", "base" if day == 1 else "delta"]
            if day > 1:
                flags += ["--warm-start" if day == 3 else "--load", yesterday]
            if day == 5:
                survive_the_fifth_day(folder, [root / "scull", "run", shop.job, *flags])
                assert shop.run(*flags)["epochs"] == []
            else:
                shop.run(*flags)

            visits = rows_of(today, "visits")
            assert sorted(visits) == list(range(len(week)))
            assert np.abs(np.array(list(visits.values())) - 1).max() < 1e-4
            assert set(rows_of(today, "users")) == {sample[2] for sample in week}
            for table, column in (("users", 2), ("items", 3)) if day > 1 else ():
                before, after = rows_of(yesterday, table), rows_of(today, table)
                changed = {key for key in before if after[key] != before[key]}
                assert changed == {sample[column] for sample in samples} & set(before)

            whole, changes = (folder / f"{kind}-{day}/model" for kind in ("whole", "changes"))
            export = ["export", shop.job, "--checkpoint", today, "--fetch", "click.tmp_0", "-o"]
            scull(*export, whole)
            if day > 1:
                scull(*export, changes, "--changes-only")
            followed, fresh = serve("predict", changes, whole, write(folder / "all.csv", week))
            assert followed == fresh
            assert fresh[:200] != predicted
            predicted = fresh[:200]
