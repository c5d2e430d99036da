"""Reads the lines of data files."""

from __future__ import annotations

import hashlib
import random
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from scull.data.content import opened, unreadable, without_bom
from scull.data.foreign import foreign_form
from scull.data.gauge import Gauge
from scull.data.piping import piped
from scull.errors import ScullError, UsageError
from scull.process.roles import show_life

SHUFFLE_BUFFER_LINES = 10_000
LINE_BYTES = 8 << 20
"""The most that a line may have, with its line end."""
_SAMPLED_BYTES = 1 << 16


class Line(NamedTuple):
    """One sample, without its line break. Numbers start at 1 and count blank lines too."""

    path: Path
    number: int
    text: bytes
    piped: bool = False
    sample_id: bytes = b""

    @property
    def location(self) -> str:
        place = f"{self.path}:{self.number}"
        return f"{place} (in the output of pipe_command)" if self.piped else place


def fingerprint(files: Sequence[Path]) -> str:
    """Of each file's size, start and end, so that data can move and need not be read twice."""
    digests = []
    for path in files:
        try:
            size = path.stat().st_size
            with path.open("rb") as file:
                start = file.read(_SAMPLED_BYTES)
                file.seek(max(0, size - _SAMPLED_BYTES))
                digests.append(f"{size} {hashlib.sha256(start + file.read()).hexdigest()}")
        except OSError as error:
            raise unreadable(path, error) from None
    return hashlib.sha256("\n".join(digests).encode()).hexdigest()


def deal(files: Sequence[Path], trainers: int) -> list[list[Path]]:
    """Each trainer's files, handed out in turn."""
    return [list(files[rank::trainers]) for rank in range(trainers)]


def share(files: Sequence[Path], rank: int, trainers: int) -> tuple[list[Path], tuple[int, int]]:
    """A trainer's files and its stripe: of so many samples in turn, which one is its own.

    In each further file the stripes move on by one, so that small files spread too.
    """
    if len(files) < trainers:
        return list(files), (rank, trainers)
    return deal(files, trainers)[rank], (0, 1)


def read_lines(
    files: Sequence[Path],
    pipe_command: str | None = None,
    shuffle: random.Random | None = None,
    gauge: Gauge | None = None,
    stripe: tuple[int, int] = (0, 1),
) -> Generator[Line, None, None]:
    """The files' non-blank lines. Closing the generator ends a running pipe command."""
    order = shuffle.sample(list(enumerate(files)), len(files)) if shuffle else enumerate(files)
    with closing(_in_order(order, pipe_command, gauge or Gauge(), stripe)) as lines:
        yield from _shuffled(lines, shuffle) if shuffle else lines


def _in_order(
    files: Iterable[tuple[int, Path]],
    pipe_command: str | None,
    gauge: Gauge,
    stripe: tuple[int, int],
) -> Generator[Line, None, None]:
    rank, turn = stripe
    for index, path in files:
        own = (rank + index) % turn
        with closing(lines_of(path, pipe_command, gauge=gauge)) as lines:
            kept: Iterator[Line] = islice(lines, own, None, turn)
            if pipe_command and turn > 1:
                kept = _by_content(lines, own, turn)
            for line in kept:
                gauge.samples += 1
                yield line


def _by_content(lines: Iterator[Line], own: int, turn: int) -> Iterator[Line]:
    """Each trainer runs the command itself, and one such as shuf gives each another order."""
    return (line for line in lines if zlib.crc32(line.text) * turn >> 32 == own)


def lines_of(
    path: Path, pipe_command: str | None, seconds: float | None = None, gauge: Gauge | None = None
) -> Generator[Line, None, None]:
    """One file's non-blank lines. A pipe command that outlasts `seconds` raises TimeoutError."""
    is_piped = bool(pipe_command)
    source = piped(path, pipe_command, seconds, gauge) if pipe_command else opened(path, gauge)
    with source as content:
        for number, raw in enumerate(iter(partial(content.readline, LINE_BYTES + 1), b""), 1):
            if len(raw) > LINE_BYTES:
                raise _too_long(Line(path, number, without_bom(raw), is_piped))
            # Joining files with cat leaves a BOM on later lines too.
            text = without_bom(raw).strip()
            if text:
                # The supervisor sees files being read, but a command such as sort is done with its
                # input long before an evaluation is done with the output.
                if is_piped:
                    show_life()
                yield Line(path, number, text, is_piped)


def without_ids(lines: Generator[Line, None, None]) -> Generator[Line, None, None]:
    """Each line starts with a slot that holds one word, as under Paddle's `parse_ins_id`."""
    with closing(lines):
        for line in lines:
            count, *rest = line.text.split(None, 2)
            if count != b"1" or len(rest) < 2:
                raise ScullError(
                    "data-malformed",
                    "the line does not start with a sample's id, which --sample-id promises",
                    "write a count of 1 and the id before the slots, as in: 1 req-7",
                    location=line.location,
                )
            yield line._replace(text=rest[1], sample_id=rest[0])


def _too_long(line: Line) -> UsageError:
    message = f"a line is longer than the limit of {LINE_BYTES >> 20} MiB"
    remedy = "end each sample with a line feed, and shorten its longest slots"
    form = foreign_form(line.text)
    if form:
        message, remedy = f"{message}: {form.problem}", form.remedy
    return UsageError("over-limit", message, remedy, location=line.location)


def _shuffled(lines: Iterable[Line], rng: random.Random) -> Iterator[Line]:
    buffer: list[Line] = []
    for line in lines:
        if len(buffer) < SHUFFLE_BUFFER_LINES:
            buffer.append(line)
        else:
            index = rng.randrange(len(buffer))
            yield buffer[index]
            buffer[index] = line
    rng.shuffle(buffer)
    yield from buffer
