"""What --save and --load mean for one run, on either runtime."""

from __future__ import annotations

import hashlib
import re
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from scull.data.columns import Encoding
from scull.data.position import Cursor, Position
from scull.data.sources import fingerprint
from scull.data.stream import DataOptions
from scull.errors import UsageError, notice, warn
from scull.lifecycle.events import Published
from scull.lifecycle.pacing import Period, request_file
from scull.manifest.checkpoint import Bookmark, Reading, Team
from scull.manifest.columns import encoding_text
from scull.options import RunOptions
from scull.weights import checkpoint, given, publishing, replacing, saved
from scull.weights.start import Start

_SECONDS = {"s": 1, "m": 60, "h": 3600}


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

    def with_encoding(self, encoding: Encoding) -> Saving:
        return replace(self, encoding=encoding_text(encoding) if encoding.codes else None)

    def writer(self, cursors: Sequence[Sequence[Cursor]], epoch: int | None) -> checkpoint.Writer:
        """`epoch` is the one under way, or None at the end of the run."""
        if epoch is None:
            position = Position.after_run(cursors)
        else:
            position = Position(self.first_epoch, epoch, cursors)
        return checkpoint.Writer(
            self.folder,
            self.parent,
            kind=self.kind,
            finished=epoch is None,
            team=self.team,
            bookmark=Bookmark(self.reading, position),
            encoding=self.encoding,
            state_dict=self.state_dict,
        )

    def event(self, steps: int, epoch: int | None) -> Published:
        """Tells the results that it has been written."""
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

    On a cluster, the first trainer says what the `reading` is, and it alone `writes`.
    """
    reading = reading or reading_of(data, team)
    start = replace(start, seed=options.seed)
    if start.saved:
        if not options.rewind:
            data = replace(data, position=_position(start.saved, reading))
        start = _for_team(start, start.saved.manifest.team, team)
    if not options.save:
        if options.save_every or options.save_mode:
            flag = "--save-every" if options.save_every else "--save-mode"
            raise UsageError("save-option", f"{flag} needs a folder", "add --save DIR")
        return data, start, None
    if writes:
        checkpoint.require_writable(options.save)
        replacing.require_own(options.save, start)
        _require_apart(options.save.resolve(), options)
    kind = options.save_mode or "full"
    parent = _parent(start) if kind == "delta" else None
    period = _period(options.save_every)
    first_epoch = data.position.first_epoch
    state_dict = given.state_dicts(start.needs.inputs) if start.needs else None
    saving = Saving(options.save, kind, parent, period, team, reading, first_epoch, state_dict)
    return data, start, saving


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


def _period(text: str | None) -> Period:
    if text is None:
        return Period()
    match = re.fullmatch(r"(\d+)|(\d+(?:\.\d+)?)([smh])", text, re.ASCII)
    if not match or not float(match[1] or match[2]):
        raise UsageError(
            "save-option",
            f'--save-every is "{text}"',
            "give a number of steps, as in 1000, or a time, as in 30s, 10m or 1.5h",
        )
    if match[1]:
        return Period(steps=int(match[1]))
    return Period(seconds=float(match[2]) * _SECONDS[match[3]])


def _parent(start: Start) -> saved.Saved:
    """A delta that was taken in mid-run may yet be replaced, so its own parent stands in."""
    loaded = start.saved
    parent = loaded if loaded is None or loaded.manifest.is_sealed else loaded.parent
    if parent is None:
        raise UsageError(
            "delta-parent",
            "a delta holds the changes since a base or a delta, and --load names neither",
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


def _position(loaded: saved.Saved, reading: Reading) -> Position:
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
    samples = sum(c.samples for each in position.cursors for c in each if c.epoch == position.epoch)
    where = f"epoch {position.epoch + 1}"
    if samples:
        where += f", past {samples:,} samples that were already read"
    if not finished:
        notice("resume", f"finishing the interrupted run, from {where}")
    elif samples or position.epoch:
        notice("resume", f"going on with {where}", "--rewind reads the data from its start")
    return position
