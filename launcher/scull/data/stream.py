"""One trainer's share of the data, in epochs and batches."""

from __future__ import annotations

import random
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from scull.data.feeds import Feed
from scull.data.multislot import Parser
from scull.data.sources import Line, deal, read_lines
from scull.data.synthetic import synthetic_lines
from scull.errors import UsageError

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
    pipe_command: str | None = None

    def __post_init__(self) -> None:
        for flag, value, least in (
            ("--batch-size", self.batch_size, 1),
            ("--epochs", self.epochs, 0),
            ("--steps", self.steps or 0, 0),
        ):
            if value < least:
                raise UsageError("data-option", f"{flag} is {value}", f"give {least} or more")


class Stream:
    """The same options, feeds and rank always give the same batches."""

    def __init__(
        self, options: DataOptions, feeds: Sequence[Feed], rank: int, trainers: int
    ) -> None:
        self.parser = Parser(feeds)
        self._options = options
        self._rank = rank
        self._files = deal(options.files, trainers)[rank]

    def epochs(self) -> Iterator[Iterator[list[Line]]]:
        """Each epoch's batches.

        Epochs go on, empty, after the data or the steps run out, so that trainers stay in step.
        """
        options = self._options
        steps = SYNTHETIC_STEPS if options.synthetic and options.steps is None else options.steps
        taken = 0

        def batches(epoch: int) -> Generator[list[Line], None, None]:
            nonlocal taken
            with closing(self._lines(epoch)) as lines:
                while taken != steps:
                    batch = list(islice(lines, options.batch_size))
                    if not batch:
                        return
                    taken += 1
                    yield batch

        for epoch in range(1 if options.synthetic else options.epochs):
            yield batches(epoch)

    def _lines(self, epoch: int) -> Generator[Line, None, None]:
        options = self._options
        if options.synthetic:
            return synthetic_lines(self.parser.feeds, options.seed, self._rank)
        rng = random.Random(f"{options.seed}/{self._rank}/{epoch}") if options.shuffle else None
        return read_lines(self._files, options.pipe_command, rng)
