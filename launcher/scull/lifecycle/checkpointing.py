"""What --save and --load mean for one run, on either runtime."""

from __future__ import annotations

import hashlib
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from scull.data.columns import Encoding
from scull.data.position import Cursor, Position, Quota
from scull.data.sources import fingerprint
from scull.data.stream import DataOptions
from scull.errors import UsageError, notice, warn
from scull.lifecycle import resuming
from scull.lifecycle.events import Published, Status
from scull.lifecycle.examining import Mark
from scull.lifecycle.pacing import Period, request_file, save_period
from scull.manifest.checkpoint import Bookmark, FinishedRun, Reading, Team
from scull.manifest.columns import encoding_text
from scull.manifest.job import WarmStart
from scull.options import RunOptions
from scull.process.roles import Event
from scull.weights import checkpoint, given, publishing, replacing, saved
from scull.weights.start import Start


@dataclass(frozen=True)
class Saving:
    folder: Path
    kind: str
    parent: saved.Saved | None
    period: Period
    team: Team
    reading: Reading
    first_epoch: int
    state_dict: given.StateDict | None = None
    encoding: str | None = None
    """The content of the checkpoint's encoding.json."""
    quota: Quota = field(default_factory=Quota)
    shared_from: int = 0
    mark: Mark = field(default_factory=Mark)
    applied: WarmStart = field(default_factory=WarmStart)

    def with_encoding(self, encoding: Encoding) -> Saving:
        return replace(self, encoding=encoding_text(encoding) if encoding.codes else None)

    def marked(self, mark: Mark | None) -> Saving:
        """The same, for one save of a run that evaluates on its way."""
        return replace(self, mark=mark or Mark())

    def bookmark(self, cursors: Sequence[Sequence[Cursor]], epoch: int | None) -> Bookmark:
        """`epoch` is the one under way, or None at the end of the run."""
        if epoch is None:
            taken = [[cursor.steps for cursor in each] for each in cursors]
            run = FinishedRun(self.first_epoch, self.quota, taken)
            return Bookmark(self.reading, Position.after_run(cursors, self.shared_from), run)
        # An epoch that all have left has had its eviction, and must not get another on resuming.
        epoch = max(epoch, min(cursor.epoch for each in cursors for cursor in each))
        position = Position(self.first_epoch, epoch, cursors, self.shared_from)
        return Bookmark(self.reading, position)

    def writer(self, cursors: Sequence[Sequence[Cursor]], epoch: int | None) -> checkpoint.Writer:
        return checkpoint.Writer(
            checkpoint.best_beside(self.folder) if self.mark.is_best else self.folder,
            self.parent,
            kind=self.kind,
            finished=epoch is None,
            team=self.team,
            bookmark=self.bookmark(cursors, epoch),
            encoding=self.encoding,
            state_dict=self.state_dict,
            standing=self.mark.standing,
            applied=self.applied,
        )

    def event(self, steps: int, epoch: int | None) -> Event:
        """Tells the results that it has been written. No run resumes from the best by itself."""
        if self.mark.is_best:
            return Status(f"saved {checkpoint.best_beside(self.folder)} at step {steps:,}")
        return Published(str(self.folder), steps, finished=epoch is None)


def arrange(
    options: RunOptions,
    team: Team,
    data: DataOptions,
    start: Start,
    reading: Reading | None = None,
    writes: bool = True,
) -> tuple[DataOptions, Start, Saving | None]:
    """The data from where the checkpoint left it, the start that suits the team, and the saving.

    A resumed run that has nothing left to train has no saving.
    On a cluster, the first trainer says what the `reading` is, and it alone `writes`.
    """
    reading = reading or reading_of(data, team)
    start = replace(start, seed=options.seed)
    if options.only_scores:
        return data, start, None
    if start.saved:
        start = _for_team(start, start.saved.manifest.team, team)
    if start.saved and options.resume:
        position = resuming.after_resume(start.saved, reading, data.quota)
        if position is None:
            return replace(data, position=Position(epoch=data.quota.epochs)), start, None
        data = replace(data, position=position)
    elif start.saved and not (options.rewind or start.is_warm):
        data = replace(data, position=resuming.after_load(start.saved, reading))
    if not options.save:
        return data, start, None
    if writes:
        checkpoint.require_writable(options.save)
        replacing.require_own(options.save, start)
        _require_apart(options.save.resolve(), options)
    kind = options.save_mode or "full"
    parent = _parent(start) if kind == "delta" else None
    period = save_period(options.save_every)
    first_epoch = data.position.first_epoch
    state_dict = given.state_dicts(start.needs.inputs) if start.needs else None
    saving = Saving(options.save, kind, parent, period, team, reading, first_epoch, state_dict)
    saving = replace(saving, quota=data.quota, shared_from=data.position.shared_from)
    return data, start, replace(saving, applied=start.applied)


@contextmanager
def taking_requests(
    saving: Saving | None, scratch: Path, handler: Callable[[int, object], None] | None = None
) -> Iterator[None]:
    """SIGUSR1 asks for a checkpoint. One that came earlier has been held back until now."""

    def request(_number: int, _frame: object) -> None:
        if saving:
            request_file(scratch).touch()
        else:
            warn("save-option", "SIGUSR1 asks for a checkpoint, but this run has no --save")

    signal.signal(signal.SIGUSR1, handler or request)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGUSR1])
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        if saving:
            publishing.tidy(saving.folder)


def _require_apart(folder: Path, options: RunOptions) -> None:
    """A save replaces its whole folder, and would refuse to only when training is done."""
    for what, path in (
        ("--log-dir", options.log_dir),
        ("the file of -o", options.output),
        ("the working folder", Path.cwd() if options.save_every else None),
    ):
        if path and folder in (path.resolve(), *path.resolve().parents):
            raise UsageError(
                "save-option",
                f"each save replaces all of {folder}, and so {what} too",
                "give --save a folder of its own",
            )


def _parent(start: Start) -> saved.Saved:
    """A delta that was taken in mid-run may yet be replaced, so its own parent stands in."""
    loaded = start.saved
    parent = loaded if loaded is None or loaded.manifest.is_sealed else loaded.parent
    if parent is None:
        raise UsageError(
            "delta-parent",
            "a delta holds the changes since a base or a delta, and the run starts from neither",
            "first finish a run with --save-mode base, and then load what it saved",
        )
    return parent


def _for_team(start: Start, saved_by: Team | None, team: Team) -> Start:
    if saved_by == team:
        return start
    if any(any(states[1:]) for states in start.states):
        notice(
            "load-state",
            "the checkpoint is of another mode or number of trainers,"
            " so every trainer starts from the state of trainer 0",
        )
    return replace(start, states=[states[:1] for states in start.states])


def reading_of(data: DataOptions, team: Team) -> Reading:
    pipe = data.pipe_command
    return Reading(
        data=fingerprint(data.files) if data.files else "synthetic",
        shuffle=data.shuffle,
        seed=data.seed if data.shuffle or data.synthetic else None,
        pipe_command=pipe and hashlib.sha256(pipe.encode(errors="replace")).hexdigest(),
        trainers=team.replicas[0],
        programs=team.programs,
    )
