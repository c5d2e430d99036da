"""A run that a test signals while it trains, and the count of what its checkpoint has trained."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from hosts import Started, descendants
from scull.weights import saved, tensors


@contextmanager
def running(folder, *command, env=None):
    """Whatever is left of it is killed at the end."""
    place = folder / f"command-{len(list(folder.glob('command-*')))}"
    place.mkdir()
    with (place / "output").open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, "TMPDIR": str(place), **(env or {})},
            start_new_session=True,
        )
    try:
        yield Started(process, place)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def process_of(root, role):
    """The first process below `root` that writes to that role's log."""
    for pid in descendants(root):
        with suppress(OSError):
            if Path(f"/proc/{pid}/fd/1").readlink().name == f"{role}.log":
                return pid
    raise AssertionError(f"{role} is not running")


def signal_all(pids, number=signal.SIGTERM):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def samples_trained(checkpoint):
    """By the testdata model, whose AUC keeps histograms of all that each trainer has seen."""
    (program,) = saved.read(checkpoint).programs
    histograms = ("_generated_var_2", "_generated_var_3")
    counting = [own for own in program.states if histograms[0] in own]
    return sum(int(tensors.read(own[name]).sum()) for own in counting for name in histograms)


def position_of(checkpoint):
    return saved.read(checkpoint).manifest.bookmark.position


def samples_passed(checkpoint, *sizes):
    """What the position says has been read. `sizes` are the samples of each trainer's epoch."""
    (cursors,) = position_of(checkpoint).cursors
    return sum(cursor.epoch * size + cursor.samples for cursor, size in zip(cursors, sizes))
