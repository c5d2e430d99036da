"""What --eval-every, --keep-best and --early-stop mean before a run, and after it.

While a run lasts, --save has its latest checkpoint, from which it can resume, and the best lies
beside that. At the end, the best takes its place.
"""

from __future__ import annotations

import hashlib
import math
import os
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from scull.data.sources import fingerprint
from scull.data.stream import DataOptions
from scull.errors import ScullError, UsageError, notice
from scull.lifecycle.checkpointing import Saving
from scull.lifecycle.examining import LOSS, Examination, Watch
from scull.lifecycle.pacing import Period
from scull.manifest.checkpoint import CheckpointManifest
from scull.manifest.job import Model
from scull.manifest.metrics import Kind, Metric, Standing
from scull.options import RunOptions
from scull.process.roles import Event
from scull.weights import checkpoint, publishing, replacing, saved
from scull.weights.start import Start

_AIMS = {
    Kind.AUC: math.inf,
    Kind.GROUP_AUC: math.inf,
    Kind.ACCURACY: math.inf,
    Kind.LOG_LOSS: -math.inf,
    Kind.MAE: -math.inf,
    Kind.RMSE: -math.inf,
    Kind.CALIBRATION: 1.0,
}


def require_sensible(options: RunOptions, models: Sequence[Model], leads: bool) -> None:
    """What can be told from the options, before any data is read."""
    if not options.examines:
        return
    _period(options.eval_every)
    _watch(options, models)
    if leads and not options.eval:
        raise UsageError(
            "eval-option",
            "--eval-every, --keep-best and --early-stop need held-out data",
            "add --eval FILE",
        )
    if options.early_stop is not None and options.early_stop < 1:
        raise UsageError("eval-option", f"--early-stop is {options.early_stop}", "give 1 or more")
    if options.keep_best and not options.save:
        raise UsageError("save-option", "--keep-best needs a folder", "add --save DIR")
    if options.keep_best and options.predict:
        raise UsageError(
            "eval-option",
            "--predict would use the last weights, and not those that --keep-best saves",
            "use scull predict on the checkpoint",
        )
    if options.compare and (options.keep_best or options.early_stop):
        raise UsageError(
            "eval-option",
            "--compare needs the weights of the whole run",
            "leave out --keep-best and --early-stop",
        )


def examination_of(
    options: RunOptions,
    models: Sequence[Model],
    data: DataOptions,
    held_out: DataOptions | None,
    start: Start,
    saving: Saving | None,
) -> Examination | None:
    """On a cluster, only the first trainer has data that is `held_out`."""
    has_finished = options.save and not saving
    if not options.examines or has_finished:
        return None
    # Only a run that goes on in the same data goes on with its evaluations.
    earlier = start.saved.manifest.standing if start.saved and data.position.cursors else None
    watch, metric = _watch(options, models)
    fresh = Standing(uuid.uuid4().hex, steps_since=earlier.steps_since if earlier else 0)
    plan = Examination(_period(options.eval_every), fresh, data.position, watch, options.early_stop)
    if options.keep_best:
        folders = tuple(map(checkpoint.best_beside, filter(None, (options.save, options.load))))
        plan = replace(plan, best_folders=folders)
    if not (watch and held_out):
        return plan
    terms = f"{fingerprint(held_out.files)} {held_out.pipe_command} {watch} {metric}"
    basis = hashlib.sha256(terms.encode(errors="replace")).hexdigest()
    if earlier and earlier.metric and earlier.basis != basis:
        notice(
            "eval-anew",
            f"{options.load} was judged by another metric or on other held-out data,"
            " so its evaluations do not count",
        )
    standing = earlier if earlier and earlier.basis == basis else None
    if plan.best_folders:
        _require_free(plan.best_folders[0], start)
        standing = standing and _with_kept(standing, plan.best_folders)
    return replace(
        plan,
        standing=standing or replace(fresh, metric=watch.metric, basis=basis),
        scores_start=bool(
            plan.best_folders and (options.load or options.warm_start) and not standing
        ),
    )


def _with_kept(standing: Standing, folders: Sequence[Path]) -> Standing | None:
    """The best checkpoint may be newer than the latest. None if it is gone."""
    kept = _kept(standing.run, folders)
    best = kept[1].standing if kept else None
    if not best or best.best_steps < standing.best_steps:
        return None
    if best.best_steps == standing.best_steps:
        return standing
    return replace(best, steps_since=standing.steps_since)


def _kept(run: str, folders: Sequence[Path]) -> tuple[Path, CheckpointManifest] | None:
    found = [(each, CheckpointManifest.read(each)) for each in folders if saved.exists(each)]
    own = [each for each in found if each[1].standing and each[1].standing.run == run]
    return max(own, key=lambda each: sum(p.steps for p in each[1].programs), default=None)


def _require_free(folder: Path, start: Start) -> None:
    """Only what an interrupted run has left there is replaced."""
    if saved.exists(folder):
        manifest = CheckpointManifest.read(folder)
        if manifest.finished or not manifest.standing:
            raise UsageError(
                "output-exists",
                f"--keep-best needs {folder} for the best checkpoint so far, and that is taken",
                "choose another folder with --save, or move that one away",
            )
    checkpoint.require_writable(folder)
    replacing.require_own(folder, start)


def publish_best(plan: Examination, saving: Saving) -> Event:
    """Makes the best checkpoint that of the finished run. Until then, a kill loses nothing."""
    kept = _kept(plan.standing.run, plan.best_folders)
    if kept is None:
        raise ScullError(
            "save-failed",
            f"the best checkpoint is no longer in {plan.best_folders[0]}",
            "leave that folder alone while the job runs",
        )
    source, manifest = kept
    assert manifest.bookmark and manifest.standing
    place, parent = saving.folder.resolve(), manifest.parent
    finished = replace(
        manifest,
        finished=True,
        bookmark=saving.bookmark(manifest.bookmark.position.cursors, None),
        parent=parent and replace(parent, folder=os.path.relpath(source / parent.folder, place)),
        standing=replace(manifest.standing, steps_since=0),
    )
    with checkpoint.drafting(place) as draft:
        for name in manifest.files:
            _share(source / name, draft / name)
        finished.write(draft)
    if source == plan.best_folders[0]:
        publishing.remove(source)
    return saving.event(sum(program.steps for program in manifest.programs), None)


def _share(source: Path, target: Path) -> None:
    """A link takes no time and no room, but not every file system has them."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _period(text: str | None) -> Period | None:
    if text in (None, "epoch"):
        return None
    period = Period.parse(text or "")
    if period is None:
        raise UsageError(
            "eval-option",
            f'--eval-every is "{text}"',
            'give a number of steps, as in 1000, a time, as in 30s, 10m or 1.5h, or "epoch"',
        )
    return period


def _watch(options: RunOptions, models: Sequence[Model]) -> tuple[Watch | None, Metric | None]:
    """Of several programs, the last that has the metric. A type names its only metric."""
    if options.keep_best is None and options.early_stop is None:
        return None, None
    asked = LOSS if options.keep_best is None else options.keep_best
    if asked == LOSS:
        return Watch(LOSS, len(models) - 1, -math.inf), None
    known = {m.name: (index, m) for index, model in enumerate(models) for m in model.metrics}
    of_type = [name for name, (_, metric) in known.items() if metric.kind.value == asked.lower()]
    if asked not in known and len(of_type) != 1:
        raise UsageError(
            "unknown-metric",
            f'--keep-best names "{asked}", and the job has'
            f" {'several metrics of that type' if of_type else 'no such metric'}",
            f"choose from {', '.join(of_type or [LOSS, *known])}",
        )
    program, metric = known[asked if asked in known else of_type[0]]
    aim = {"higher": math.inf, "lower": -math.inf}.get(metric.better or "", _AIMS.get(metric.kind))
    if aim is None:
        raise UsageError(
            "metric-direction",
            f"nothing says which way {metric.name} improves",
            'state it under "metrics" in job.yaml, with "better: higher" or "better: lower"',
        )
    return Watch(metric.name, program, aim), metric
