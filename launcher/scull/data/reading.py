"""What every format of data gives: samples in order, which become batches when asked."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from scull.data.batches import Batch
from scull.data.feeds import Feed
from scull.data.places import Places
from scull.errors import ScullError


class EmptySequenceError(ScullError):
    """Paddle's own workers cannot read one."""

    def __init__(self, feed: str, location: str) -> None:
        super().__init__(
            "empty-sequence",
            f'feed "{feed}" gets an empty sequence, which a pipeline cannot read',
            'write a padding value; for a column, give the feed "missing" in job.yaml',
            location=location,
        )


class Samples(ABC):
    """Those of one step. A fault in them is raised only when their values are asked for."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def places(self) -> Places: ...

    @abstractmethod
    def batch(self) -> Batch:
        """Checked against the feeds. Another thread may call this, ahead of the step."""

    def batches(self, later: Sequence[Samples]) -> Iterator[Batch]:
        """That of these samples, and then those of some that follow them in the same reading."""
        return (each.batch() for each in (self, *later))

    def text(self, feeds: Sequence[Feed]) -> list[bytes]:
        """A checked line of MultiSlot text for each sample, for Paddle's own workers."""
        batch = self.batch()
        slots = [
            [" ".join(map(str, [len(each), *each])) for each in batch.by_sample(feed.name)]
            for feed in feeds
        ]
        for feed in feeds:
            lengths = batch.columns[feed.name].lengths or []
            if 0 in lengths:
                paths, numbers, _ = self.places()
                at = lengths.index(0)
                raise EmptySequenceError(feed.name, f"{paths[at]}, row {numbers[at]}")
        return [" ".join(line).encode() + b"\n" for line in zip(*slots)]


class Reading(ABC):
    """One pass over a trainer's share of the data. One thread at a time uses it."""

    @abstractmethod
    def skip(self, count: int) -> int:
        """Passes over up to `count` samples, and says how many there were."""

    @abstractmethod
    def take(self, count: int) -> Samples:
        """Fewer only at the end."""

    @abstractmethod
    def expected(self) -> float:
        """Roughly how many samples the whole pass has, or 0 if that is not known."""

    @abstractmethod
    def close(self) -> None: ...


class Source(ABC):
    """A trainer's share of the data, for one program's feeds."""

    has_files: bool

    @abstractmethod
    def read(self, shuffle: random.Random | None) -> Reading:
        """The same state of `shuffle` must give the same order, since a resumed run skips."""
