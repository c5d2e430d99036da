"""Takes up the evaluations of a run that is resumed, and publishes the best checkpoint.

While a run lasts, --save has its latest checkpoint, from which it can resume, and the best lies
beside that. At the end, the best takes its place.
"""

from __future__ import annotations

import hashlib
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
from scull.lifecycle.examining import Examination
from scull.lifecycle.watching import Watch, period_of, watch_of
from scull.manifest.checkpoint import CheckpointManifest
from scull.manifest.job import Model
from scull.manifest.metrics import Standing
from scull.options import RunOptions
from scull.process.roles import Event
from scull.weights import checkpoint, publishing, replacing, saved
from scull.weights.start import Start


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
    watch, metric = watch_of(options, models)
    fresh = Standing(uuid.uuid4().hex, steps_since=earlier.steps_since if earlier else 0)
    plan = Examination(
        period_of(options.eval_every), fresh, data.position, watch, options.early_stop
    )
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
        standing = standing and _with_kept(standing, plan.best_folders, watch)
        _require_no_lone_best(plan.best_folders[0], options, start)
        plan = replace(plan, anchors=not standing and _may_save_early(options))
        fresh = replace(fresh, stands_apart=not plan.anchors)
    return replace(
        plan,
        standing=standing or replace(fresh, metric=watch.metric, basis=basis),
        scores_start=bool(
            plan.best_folders and (options.load or options.warm_start) and not standing
        ),
    )


def _may_save_early(options: RunOptions) -> bool:
    """A checkpoint that the run neither began with nor restarts from stays until the end."""
    assert options.save
    is_loaded = options.load and options.load.resolve() == options.save.resolve()
    return bool(is_loaded or options.max_restarts or not saved.exists(options.save))


def _with_kept(standing: Standing, folders: Sequence[Path], watch: Watch) -> Standing | None:
    """The best checkpoint may be newer than the latest. None if it is gone."""
    kept = _kept(standing.run, folders, watch)
    best = kept[1].standing if kept else None
    if not best or _is_better(standing, best, watch):
        return None
    if _is_better(best, standing, watch):
        return replace(best, steps_since=standing.steps_since)
    return standing


def _is_better(one: Standing | None, other: Standing | None, watch: Watch) -> bool:
    """By value, since a resumed run may find a new best at an earlier step."""
    if not one or one.best is None:
        return False
    return not other or other.best is None or watch.improves(one.best, other.best)


def _kept(
    run: str, folders: Sequence[Path], watch: Watch
) -> tuple[Path, CheckpointManifest] | None:
    kept = None
    for folder in filter(saved.exists, folders):
        manifest = CheckpointManifest.read(folder)
        is_own = manifest.standing and manifest.standing.run == run
        if is_own and _is_better(manifest.standing, kept[1].standing if kept else None, watch):
            kept = folder, manifest
    return kept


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


def _require_no_lone_best(folder: Path, options: RunOptions, start: Start) -> None:
    """A killed run may have saved only its best. A new run would put its first in that place."""
    assert options.save
    best = CheckpointManifest.read(folder).standing if saved.exists(folder) else None
    if not (best and best.stands_apart):
        return
    latest = CheckpointManifest.read(options.save) if saved.exists(options.save) else None
    known = filter(None, (latest, start.saved.manifest if start.saved else None))
    if not any(each.standing and each.standing.run == best.run for each in known):
        raise UsageError(
            "output-exists",
            f"{folder} is the best checkpoint of a run that was interrupted, and its only one",
            "go on from it with --load and without --resume, or remove it to start over",
        )


def publish_best(plan: Examination, saving: Saving) -> Event:
    """Makes the best checkpoint that of the finished run. Until then, a kill loses nothing."""
    assert plan.watch
    kept = _kept(plan.standing.run, plan.best_folders, plan.watch)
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
