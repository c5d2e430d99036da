"""The process that reads tables. Each service yields its answer in pieces."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from scull.data.columns import Encoding, Tabular
from scull.data.feeds import Feed
from scull.data.gauge import Gauge
from scull.data.sources import SHUFFLE_BUFFER_LINES
from scull.data.tabular import wire
from scull.data.tabular.blocks import Block, Cutter, joined
from scull.data.tabular.encoders import Encoder
from scull.data.tabular.files import CHUNK_ROWS, Wanted, read_cells
from scull.data.tabular.learning import Learner
from scull.data.tabular.output import check_kept, write_table
from scull.errors import ScullError

_SECONDS_BETWEEN_REPORTS = 5


def find_columns(files: Sequence[str], tabular: Tabular, columns: dict[str, str]) -> Iterator[None]:
    """Raises unless every file has them."""
    for file in files:
        next(read_cells(Path(file), Wanted(columns, tabular.csv, chunk_rows=1)), None)
        yield None


def learn(
    files: Sequence[str], tabular: Tabular, feeds: Sequence[Feed]
) -> Iterator[str | Encoding]:
    """Lines to print, and last the whole encoding."""
    learner = Learner(feeds, tabular.encoding, tabular.csv)
    rows, reported = 0, time.monotonic()
    for file in files if learner.columns else ():
        for cells in read_cells(Path(file), Wanted(learner.columns, tabular.csv)):
            learner.see(cells)
            rows += len(cells.rows)
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                yield f"learning the encoding: {rows:,} rows so far"
                reported = time.monotonic()
    notices: list[str] = []
    encoding = learner.conclude(notices.append)
    if learner.columns:
        yield f"learnt the encoding of {len(learner.columns):,} of the columns from {rows:,} rows"
    yield from notices if rows else ()
    yield encoding


def starts(
    files: Sequence[str], tabular: Tabular, feeds: Sequence[Feed], rows: int
) -> Iterator[Block]:
    """The first rows of each file."""
    encoder = Encoder(feeds, tabular.encoding, tabular.csv)
    wanted = Wanted(encoder.columns, tabular.csv, chunk_rows=rows)
    for index, file in enumerate(files):
        yield from islice(_encoded(index, file, wanted, encoder), 1)


def read(
    files: Sequence[str],
    tabular: Tabular,
    feeds: Sequence[Feed],
    stripe: tuple[int, int],
    seed: int | None,
) -> Iterator[Block]:
    """One epoch. `seed` shuffles it."""
    encoder = Encoder(feeds, tabular.encoding, tabular.csv)
    # Unlike NumPy's newer generators, this one is promised to stay as it is.
    random = None if seed is None else np.random.RandomState(seed)
    order = random.permutation(len(files)).tolist() if random else range(len(files))
    own, turn = stripe
    gauge = Gauge(list(map(Path, files)))

    def in_order() -> Iterator[Block]:
        for index in order:
            wanted = Wanted(encoder.columns, tabular.csv, ((own + index) % turn, turn), gauge=gauge)
            for block in _encoded(index, files[index], wanted, encoder):
                gauge.samples += len(block)
                yield block

    for block in _shuffled(Cutter(in_order()), random) if random else in_order():
        yield replace(block, expected=gauge.expected())


def _encoded(index: int, file: str, wanted: Wanted, encoder: Encoder) -> Iterator[Block]:
    for cells in read_cells(Path(file), wanted):
        if len(cells.rows):
            yield Block(encoder.encode(cells), np.full(len(cells.rows), index), cells.rows)


def _shuffled(rows: Cutter, random: np.random.RandomState) -> Iterator[Block]:
    pool = rows.take(SHUFFLE_BUFFER_LINES)
    while len(fresh := rows.take(CHUNK_ROWS)):
        mixed = joined([pool, fresh]).in_order(random.permutation(len(pool) + len(fresh)))
        yield mixed.part(0, len(fresh))
        pool = mixed.part(len(fresh), len(mixed))
    if len(pool):
        yield pool.in_order(random.permutation(len(pool)))


_SERVICES: list[Callable[..., Iterator[Any]]] = [
    find_columns,
    learn,
    starts,
    read,
    check_kept,
    write_table,
]


def serve() -> None:
    """Until the process that started this one has gone. Signals are meant for that one."""
    for number in (signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    services = {each.__name__: each for each in _SERVICES}
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError):
        while True:
            name, arguments = wire.receive(sys.stdin.buffer)
            try:
                for item in services[name](*arguments):
                    wire.send(answers, ("item", item))
                wire.send(answers, ("end", None))
            except ScullError as error:
                wire.send(answers, ("error", vars(error)))
    os._exit(0)
