"""Where in the data a run goes on, after --load or --resume."""

from __future__ import annotations

import math

from scull.data.position import Position, Quota
from scull.errors import UsageError, notice, warn
from scull.manifest.checkpoint import Reading
from scull.weights.saved import Saved


def after_load(loaded: Saved, reading: Reading) -> Position:
    """A finished run leaves this one all its epochs and steps."""
    bookmark, finished = loaded.manifest.bookmark, loaded.manifest.finished
    if bookmark is None:
        return Position()
    differing, position = reading.differences(bookmark.reading), bookmark.position
    if differing:
        if not finished:
            warn(
                "load-position",
                f"{loaded.folder} was saved in mid-run, with another {' and '.join(differing)},"
                " so the data is read from its start",
                "give the same data and options to go on where that run stopped",
            )
        return Position()
    if not finished:
        notice("resume", f"finishing the interrupted run, from {_where(position)}")
    elif _samples(position) or position.epoch:
        notice(
            "resume", f"going on with {_where(position)}", "--rewind reads the data from its start"
        )
    return position


def after_resume(own: Saved, reading: Reading, quota: Quota) -> Position | None:
    """What the run that saved has trained counts against the quota. None if nothing is left."""
    bookmark = own.manifest.bookmark
    differing = " and ".join(reading.differences(bookmark.reading)) if bookmark else "--data"
    if not own.manifest.finished:
        if differing:
            raise UsageError(
                "resume-mismatch",
                f"{own.folder} was saved in mid-run, with another {differing},"
                " so samples would be skipped or trained twice",
                "finish that run with its own data and options;"
                " or name the folder with --load, and leave out --resume",
            )
        return after_load(own, reading)
    if not (bookmark and reading.has_samples_of(bookmark.reading)):
        notice(
            "resume",
            f"{own.folder} is of a run with another {differing},"
            " so this one takes its weights, and reads the data from its start",
        )
        return Position()
    run, position = bookmark.run, bookmark.position
    if not run or not _exceeds(quota, run.quota):
        notice(
            "resume",
            f"this run has already finished in {own.folder}, so nothing is trained",
            "to train on, raise --epochs or --steps, or give --load in place of --resume",
        )
        return None
    if differing:
        raise UsageError(
            "resume-mismatch",
            f"{own.folder} is of a shorter run, with another {differing},"
            " so samples would be skipped or trained twice",
            "extend that run with its own options;"
            " or name the folder with --load, and leave out --resume",
        )
    notice("resume", f"extending the finished run, from {_where(position)}")
    cursors = [
        [cursor._replace(steps=steps) for cursor, steps in zip(*program)]
        for program in zip(position.cursors, run.taken)
    ]
    return position._replace(first_epoch=run.first_epoch, cursors=cursors)


def _exceeds(quota: Quota, earlier: Quota) -> bool:
    steps, earlier_steps = (math.inf if q.steps is None else q.steps for q in (quota, earlier))
    return quota.epochs > earlier.epochs or steps > earlier_steps


def _samples(position: Position) -> int:
    return sum(c.samples for each in position.cursors for c in each if c.epoch == position.epoch)


def _where(position: Position) -> str:
    where = f"epoch {position.epoch + 1}"
    if samples := _samples(position):
        where += f", past {samples:,} samples that were already read"
    return where
