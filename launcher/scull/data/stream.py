"""One trainer's share of the data, in epochs and batches."""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import islice, zip_longest
from math import inf
from pathlib import Path

from scull.data.batches import Batch, concatenate
from scull.data.columns import Tabular
from scull.data.feeds import Feed
from scull.data.position import Cursor, Position, Quota
from scull.data.reading import Samples, Source
from scull.data.sources import deal, share
from scull.data.tabular.source import TableFiles
from scull.data.text import NoFiles, SyntheticText, TextFiles
from scull.errors import ScullError, UsageError
from scull.process.progress import Advanced, Throttle
from scull.process.roles import tell

SYNTHETIC_STEPS = 100


@dataclass(frozen=True)
class DataOptions:
    files: tuple[Path, ...] = ()
    synthetic: bool = False
    batch_size: int = 32
    epochs: int = 1
    steps: int | None = None
    """The most batches that one trainer takes, over all epochs."""
    shuffle: bool = False
    seed: int = 0
    drop_last: bool = False
    """Whether an epoch ends with a trainer's last whole batch."""
    pipe_command: str | None = None
    sample_id: bool = False
    """Whether each line starts with a text id."""
    tabular: Tabular | None = None
    """None unless the files are CSV or Parquet."""
    position: Position = field(default_factory=Position)
    """Where an earlier run left off."""
    task: str = ""
    """What the progress bar calls the reading. Without it, the supervisor is told nothing."""

    def __post_init__(self) -> None:
        for flag, value, least in (
            ("--batch-size", self.batch_size, 1),
            ("--epochs", self.epochs, 0),
            ("--steps", self.steps or 0, 0),
        ):
            if value < least:
                raise UsageError("data-option", f"{flag} is {value}", f"give {least} or more")

    @property
    def quota(self) -> Quota:
        if self.synthetic:
            return Quota(1, SYNTHETIC_STEPS if self.steps is None else self.steps)
        return Quota(self.epochs, self.steps)


class Supply(IntEnum):
    """What a trainer's files have given. The greatest of the trainers' is that of the job."""

    UNASKED = 0
    EMPTY = 1
    FOUND = 2
    """A batch, or the samples that the interrupted run had."""


class Pass:
    """One epoch's batches, of which the next few can be seen before they are taken."""

    def __init__(
        self, epoch: int, batches: Iterator[Samples | None], on_take: Callable[[int], None]
    ) -> None:
        """After a None, `batches` are asked for more only once all before it have been taken."""
        self.epoch = epoch
        self._batches = batches
        self._on_take = on_take
        self._seen: deque[Samples] = deque()
        self._is_held = False

    @staticmethod
    def empty() -> Pass:
        return Pass(0, iter(()), lambda _: None)

    def upcoming(self, most: int) -> list[Samples]:
        """At least one, except at the end."""
        if not self._seen or (len(self._seen) < most and not self._is_held):
            for samples in self._batches:
                self._is_held = samples is None
                if samples:
                    self._seen.append(samples)
                if len(self._seen) >= (1 if self._is_held else most):
                    break
        return list(islice(self._seen, most))

    def peek(self) -> Samples | None:
        """None at the end."""
        return next(iter(self._seen or self.upcoming(1)), None)

    def next_size(self) -> int:
        samples = self.peek()
        return len(samples) if samples else 0

    def __iter__(self) -> Pass:
        return self

    def __next__(self) -> Samples:
        if not self.peek():
            raise StopIteration
        samples = self._seen.popleft()
        self._on_take(len(samples))
        return samples


class Stream:
    """The same options, feeds and rank always give the same batches."""

    def __init__(
        self,
        options: DataOptions,
        feeds: Sequence[Feed],
        rank: int,
        trainers: int,
        program: int = 0,
    ) -> None:
        self.feeds = tuple(feeds)
        self.cursor = options.position.cursor(program, rank)
        """Just behind the last batch that was taken."""
        self.supply = Supply.FOUND if self.cursor.steps else Supply.UNASKED
        self._options = options
        self._rank = rank
        self._program = program
        self._source = _source_of(options, feeds, rank, trainers)
        self._steps = options.quota.steps
        self._epochs = options.quota.epochs
        self._unshared = self._source
        """For the epochs that a checkpoint of the first release has begun."""
        if options.position.shared_from and isinstance(self._source, TextFiles):
            own = deal(options.files, trainers)[rank]
            self._unshared = TextFiles(own, options.pipe_command, feeds, options.sample_id)
        self._taken = 0
        self._throttle = Throttle()

    def epochs(self) -> Iterator[Pass]:
        """Each epoch's batches.

        Epochs go on, empty, after the data or the steps run out, so that trainers stay in step.
        """
        position = self._options.position
        for epoch in range(position.epoch, position.first_epoch + self._epochs):
            yield Pass(epoch, self._batches(epoch), self._advance)

    def _batches(self, epoch: int) -> Iterator[Samples | None]:
        options = self._options
        steps_left = inf if self._steps is None else self._steps - self.cursor.steps
        if self.cursor.epoch > epoch or steps_left <= 0:
            return
        if self.cursor.epoch < epoch:
            self.cursor = Cursor(epoch, 0, self.cursor.steps)
        rng = random.Random(f"{options.seed}/{self._rank}/{epoch}") if options.shuffle else None
        source = self._unshared if epoch < options.position.shared_from else self._source
        with closing(source.read(rng)) as reading:
            if reading.skip(self.cursor.samples):
                self.supply = Supply.FOUND
            elif source.has_files and (self.cursor.samples or not self.supply):
                self.supply = Supply.EMPTY
            fewest = options.batch_size if options.drop_last else 1
            # After the last step, the least of a batch tells whether the epoch has ended too.
            while True:
                try:
                    batch = reading.take(options.batch_size if steps_left else fewest)
                except ScullError:
                    # A fault waits for its turn, since a checkpoint may come first.
                    yield None
                    raise
                if len(batch) < fewest or not steps_left:
                    yield None
                    if len(batch) < fewest:
                        self.cursor = Cursor(epoch + 1, 0, self.cursor.steps)
                    self._report(epoch, 0)
                    return
                if self._throttle.is_due():
                    self._report(epoch, reading.expected())
                steps_left -= 1
                yield batch
                # A command may take its time over the next one.
                if options.pipe_command:
                    yield None

    def _report(self, epoch: int, expected: float) -> None:
        """The run ends with its epochs or with its steps, whichever comes first."""
        if not self._options.task:
            return
        epochs = self.cursor.epoch - self._options.position.first_epoch
        part = min(self.cursor.samples / expected, 1) if expected else 0
        done = max((epochs + part) / self._epochs, self.cursor.steps / (self._steps or inf))
        tell(Advanced(self._options.task, self._taken, "samples", done, self._program, epoch))

    def _advance(self, samples: int) -> None:
        epoch, before, steps = self.cursor
        self.cursor = Cursor(epoch, before + samples, steps + 1)
        self.supply = Supply.FOUND
        self._taken += samples


def _source_of(options: DataOptions, feeds: Sequence[Feed], rank: int, trainers: int) -> Source:
    if options.synthetic:
        return SyntheticText(options.seed, rank, feeds)
    if not options.files:
        return NoFiles()
    if options.tabular:
        return TableFiles(options.files, options.tabular, feeds, rank, trainers)
    own, stripe = share(options.files, rank, trainers)
    return TextFiles(own, options.pipe_command, feeds, options.sample_id, stripe)


def local_epochs(
    options: DataOptions, feeds: Sequence[Feed], trainers: int, *, joined: bool, program: int = 0
) -> Iterator[Iterator[Batch]]:
    """All trainers' batches, for one machine: each step's `joined` into one, or else in turn."""
    options = replace(options, task="")
    streams = [Stream(options, feeds, rank, trainers, program) for rank in range(trainers)]

    def batches(passes: Sequence[Pass]) -> Iterator[Batch]:
        for step in zip_longest(*passes):
            parts = [samples.batch() for samples in step if samples]
            yield from [concatenate(parts)] if joined else parts

    return map(batches, zip(*(stream.epochs() for stream in streams)))
