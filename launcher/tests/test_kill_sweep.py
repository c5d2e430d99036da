"""Kills a random role at a random moment, again and again. docs/accuracy.md has the command.

The model counts: a row's value says how often its sample has been trained. Each run that is killed
is the resumption of the one before, so every checkpoint proves all that led to it.
"""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from jobs import as_matrix, saved_weights
from scull.process.activity import family
from scull.weights import saved

KILLS, SEED = os.environ.get("SCULL_KILLS"), os.environ.get("SCULL_KILL_SEED", "0")
CLASSIC = {"runtime": "classic", "classic": {"min_block_size": 8}}
SETUPS = {
    "tables-async": {"mode": "async"},
    "classic-sync": {"mode": "sync", **CLASSIC},
    "tables-sync": {"mode": "sync"},
    "tables-half-async": {"mode": "half-async"},
    "tables-geo": {"mode": "geo"},
    "pipeline": {"heter": {"microbatches": 2}},
    "pipeline-replicas": {"heter": {"replicas": [2, 2]}},
    "classic-async": {"mode": "async", **CLASSIC},
    "classic-half-async": {"mode": "half-async", **CLASSIC},
    "classic-geo": {"mode": "geo", **CLASSIC},
}
DEFAULT_KILLS = {"tables-async": 2, "classic-sync": 1}
FIRST, SECONDS = 0.25, 180


def kills_of(setup):
    if not KILLS:
        return DEFAULT_KILLS.get(setup, 2)
    return len(range(list(SETUPS).index(setup), int(KILLS), len(SETUPS)))


def roles_of(pid, logs):
    """A role is known by its log."""
    roles = {}
    for each in family(pid):
        with suppress(OSError):
            log = Path(f"/proc/{each}/fd/2").readlink()
            if log.parent == logs:
                roles.setdefault(log.stem, each)
    return roles


class Chain:
    def __init__(self, shop, root, rng):
        self.shares = (range(37), range(37, 60))
        self.shop, self.rng = shop, rng
        self.folder, self.logs = shop.folder / "saved", shop.folder / "logs"
        files = [shop.write(f"part-{s.start}", [[[i], [1]] for i in s]) for s in self.shares]
        self.flags = ["--data", *files, "--batch-size", 2, "--shuffle", "--save", self.folder]
        self.command = [root / "scull", "run", shop.job, "--log-dir", self.logs]

    def loading(self):
        return ["--load", self.folder] if saved.exists(self.folder) else []

    def version(self):
        with suppress(FileNotFoundError):
            return (self.folder / "checkpoint.json").stat().st_mtime_ns
        return None

    def is_saving(self):
        return any(self.shop.folder.glob(".scull-*/new"))

    def run_and_kill(self):
        """Gives the victim, the moment, and the processes that must have ended."""
        rng = self.rng
        saves, moment = rng.randrange(4), rng.choice(["training", "saving"])
        delay, pick = rng.random() * (0.03 if moment == "saving" else 0.3), rng.random()
        flags = [*self.flags, *self.loading(), "--epochs", 10**6, "--save-every", rng.randint(2, 9)]
        output = self.shop.folder / "output"
        with (
            output.open("w") as file,
            subprocess.Popen(
                list(map(str, [*self.command, *flags])),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
                env={**os.environ, "TMPDIR": str(self.shop.folder)},
            ) as job,
        ):
            deadline = time.monotonic() + SECONDS

            def until(condition):
                while not condition():
                    assert job.poll() is None and time.monotonic() < deadline, output.read_text()
                    time.sleep(0.002)

            try:
                # Its first save removes the draft that the last run may have left.
                for _ in range(saves + 1):
                    until(lambda before=self.version(): self.version() != before)  # noqa: B008
                everyone = family(job.pid)
                roles = {"launcher": job.pid, **roles_of(job.pid, self.logs)}
                assert len(roles) >= 5, roles
                victim = sorted(roles)[int(pick * len(roles))]
                until(lambda: not self.is_saving())
                if moment == "saving":
                    until(self.is_saving)
                time.sleep(delay)
                moment = "saving" if self.is_saving() else "training"
                os.kill(roles[victim], signal.SIGKILL)
                assert job.wait(SECONDS) != 0
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(job.pid, signal.SIGKILL)
        return victim, moment, everyone

    def check(self):
        """Gives the samples trained so far, on which the weights and the position must agree."""
        assert saved.exists(self.folder)
        (cursors,) = saved.read(self.folder).manifest.bookmark.position.cursors
        weights = saved_weights(self.folder)
        counts = as_matrix(weights["emb"]) - FIRST
        assert counts.shape == (60, 2)
        trained = 0
        for share, cursor in zip(self.shares, cursors):
            expected = np.full(len(share), cursor.epoch)
            expected[len(share) - cursor.samples :] += 1
            assert np.sort(counts[share], axis=0).tolist() == [[n, n] for n in expected.tolist()]
            trained += expected.sum()
        assert weights["total"].item() - FIRST == trained
        return trained

    def finish(self):
        epochs = saved.read(self.folder).manifest.bookmark.position.epoch + 1
        self.shop.run(*self.flags, *self.loading(), "--epochs", epochs)
        assert self.check() == 60 * epochs


@pytest.mark.parametrize(
    "setup",
    [
        pytest.param(name, marks=() if name in DEFAULT_KILLS else pytest.mark.sweep)
        for name in SETUPS
        if kills_of(name)
    ],
)
def test_every_sample_is_trained_once_whoever_dies(shop, root, counters, wait_until_ended, setup):
    shop.transpile(counters / "large", **SETUPS[setup])
    chain = Chain(shop, root, random.Random(f"{SEED} {setup}"))
    trained, moments = 0, Counter()
    for _ in range(kills_of(setup)):
        victim, moment, everyone = chain.run_and_kill()
        wait_until_ended(everyone)
        print(f"{setup}: killed {victim} while {moment}")
        before, trained = trained, chain.check()
        assert trained > before
        moments[moment] += 1
    chain.finish()
    print(f"{setup}: {kills_of(setup)} kills, {moments['saving']} of them in a save")
