"""CSV and Parquet files as a source of samples. This module loads on Python 3.7."""

from __future__ import annotations

import random
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scull.data.batches import Batch
from scull.data.columns import Tabular
from scull.data.feeds import Feed
from scull.data.places import Places
from scull.data.reading import Reading, Samples, Source
from scull.data.sources import share
from scull.data.tabular.blocks import Block, Cutter, batch_of
from scull.data.tabular.reader import Reader


@dataclass(frozen=True)
class Rows(Samples):
    block: Block
    files: Sequence[Path]
    feeds: Sequence[Feed]

    def __len__(self) -> int:
        return len(self.block)

    def places(self) -> Places:
        return Places(
            [self.files[at] for at in self.block.files.tolist()], self.block.rows.tolist()
        )

    def batch(self) -> Batch:
        def place(row: int) -> str:
            return f"{self.files[self.block.files[row]]}, row {self.block.rows[row]}"

        return batch_of(self.block.columns, len(self), self.feeds, place)


class TableFiles(Source):
    has_files = True

    def __init__(
        self,
        files: Sequence[Path],
        tabular: Tabular,
        feeds: Sequence[Feed],
        rank: int,
        trainers: int,
    ) -> None:
        self._files, self._stripe = share(files, rank, trainers)
        self._tabular = tabular
        self._feeds = tuple(feeds)
        self._reader = Reader(tabular.python)

    def read(self, shuffle: random.Random | None) -> Reading:
        seed = shuffle.getrandbits(32) if shuffle else None
        names = list(map(str, self._files))
        blocks = self._reader.call("read", names, self._tabular, self._feeds, self._stripe, seed)
        return _RowReading(blocks, self._files, self._feeds)


class _RowReading(Reading):
    def __init__(
        self, blocks: Generator[Block, None, None], files: Sequence[Path], feeds: Sequence[Feed]
    ) -> None:
        self._blocks = blocks
        self._rows = Cutter(blocks)
        self._files = files
        self._feeds = feeds

    def skip(self, count: int) -> int:
        return sum(map(len, self._rows.pieces(count)))

    def take(self, count: int) -> Samples:
        return Rows(self._rows.take(count), self._files, self._feeds)

    def expected(self) -> float:
        return self._rows.expected

    def close(self) -> None:
        self._blocks.close()
