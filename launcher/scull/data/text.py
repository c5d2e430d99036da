"""MultiSlot text as a source of samples: from files, a pipe command, or the generator."""

from __future__ import annotations

import random
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import cast

from scull.data.batches import Batch
from scull.data.feeds import Feed
from scull.data.gauge import Gauge
from scull.data.multislot import Parser
from scull.data.places import Places
from scull.data.reading import Reading, Samples, Source
from scull.data.sources import Line, read_lines, without_ids
from scull.data.synthetic import synthetic_lines

_PIPED = " (in the output of pipe_command)"


@dataclass(frozen=True)
class Lines(Samples):
    lines: list[Line]
    parser: Parser = field(compare=False)

    def __len__(self) -> int:
        return len(self.lines)

    def places(self) -> Places:
        note = _PIPED if self.lines and self.lines[0].piped else ""
        return Places([it.path for it in self.lines], [it.number for it in self.lines], note)

    def batch(self) -> Batch:
        return self.parser.batch(self.lines)

    def batches(self, later: Sequence[Samples]) -> Iterator[Batch]:
        return self.parser.batches([each.lines for each in cast("list[Lines]", [self, *later])])

    def text(self, feeds: Sequence[Feed]) -> list[bytes]:
        return [self.parser.checked(line, for_worker=True) for line in self.lines]


class _LineReading(Reading):
    def __init__(
        self, lines: Generator[Line, None, None], parser: Parser, gauge: Gauge | None = None
    ) -> None:
        self._lines = lines
        self._gauge = gauge or Gauge()
        self._parser = parser

    def skip(self, count: int) -> int:
        return sum(1 for _ in islice(self._lines, count))

    def take(self, count: int) -> Samples:
        return Lines(list(islice(self._lines, count)), self._parser)

    def expected(self) -> float:
        return self._gauge.expected()

    def close(self) -> None:
        self._lines.close()


class TextFiles(Source):
    def __init__(
        self,
        files: Sequence[Path],
        pipe_command: str | None,
        feeds: Sequence[Feed],
        has_ids: bool = False,
        stripe: tuple[int, int] = (0, 1),
    ) -> None:
        self._stripe = stripe
        self._has_ids = has_ids
        self.has_files = bool(files)
        self._files = files
        self._pipe_command = pipe_command
        self._parser = Parser(feeds)

    def read(self, shuffle: random.Random | None) -> Reading:
        gauge = Gauge(self._files)
        lines = read_lines(self._files, self._pipe_command, shuffle, gauge, self._stripe)
        return _LineReading(without_ids(lines) if self._has_ids else lines, self._parser, gauge)


class NoFiles(Source):
    """For a process that gets its batches in another way, so its feeds may be of any kind."""

    has_files = False

    def read(self, shuffle: random.Random | None) -> Reading:
        return _LineReading(read_lines(()), Parser([Feed("none", "int64", (-1, 1))]))


class SyntheticText(Source):
    has_files = False

    def __init__(self, seed: int, rank: int, feeds: Sequence[Feed]) -> None:
        self._seed = seed
        self._rank = rank
        self._parser = Parser(feeds)

    def read(self, shuffle: random.Random | None) -> Reading:
        lines = synthetic_lines(self._parser.feeds, self._seed, self._rank)
        return _LineReading(lines, self._parser)
