"""How trainers meet and trade values: through small dense tables, each written by one of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from scull.manifest.job import Coordination
from scull.process.waiting import wait_until
from scull.runtime.engine import Variables
from scull.runtime.tables import Client

# Few enough for the sum of a note's words to fit in one of them.
_BYTES_PER_MEETING = 7


class Note(NamedTuple):
    """What a trainer's mailbox says."""

    meetings: int = 0
    """How many meetings it has come to."""
    even: int = 0
    odd: int = 0
    """What it brought to its last two. A slow reader may be one meeting behind."""
    turn: int = 0
    """Which pass over the data it is in."""
    steps: int = 0
    """How many steps it has taken in that pass."""
    diverged: int = 0
    """In a pipeline, the step of that pass at which it found a value that is not finite."""


class Peers:
    """Waits have no time limit: the supervisor ends the job when a role dies, or all stall."""

    def __init__(self, client: Client, tables: Coordination, rank: int) -> None:
        self._client = client
        self._tables = tables
        self.rank = rank
        self.count = len(tables.mailboxes)
        self.note = Note()
        self._buffers = Variables()
        self._buffers["note"] = np.zeros(tables.mailbox_size, np.float32)

    def post(self, **changes: int) -> None:
        self.note = self.note._replace(**changes)
        if self.count > 1:
            words = np.array([*self.note, sum(self.note)], np.int64)
            self._put(self._tables.mailboxes, "note", self._tables.mailbox_size, words.tobytes())

    def read(self, rank: int) -> Note:
        while rank != self.rank:
            self._client.pull(self._tables.mailboxes[rank], self._buffers, ["note"])
            words = self._buffers["note"].view(np.int64)[: len(Note._fields) + 1].tolist()
            # A server may be read while it is being written.
            if sum(words[:-1]) == words[-1]:
                return Note(*words[:-1])
        return self.note

    def others(self) -> list[Note]:
        return [self.read(rank) for rank in range(self.count) if rank != self.rank]

    def meet(self, value: int = 0) -> list[int]:
        """Waits for all trainers, and gives the value that each brought."""
        # A save follows a meeting, so nobody comes to one with an update lost.
        self._client.require_answers()
        meetings = self.note.meetings + 1
        field = "odd" if meetings % 2 else "even"
        self.post(meetings=meetings, **{field: value})
        return [int(getattr(self._arrival(rank), field)) for rank in range(self.count)]

    def _arrival(self, rank: int) -> Note:
        note = Note()

        def has_arrived() -> bool:
            nonlocal note
            note = self.read(rank)
            return note.meetings >= self.note.meetings

        wait_until(has_arrived)
        return note

    def share(self, message: bytes) -> list[bytes]:
        """Every trainer's short message, in order. It travels in meetings, without an outbox."""
        sizes = self.meet(len(message))
        parts = [
            self.meet(int.from_bytes(message[first : first + _BYTES_PER_MEETING], "little"))
            for first in range(0, max(sizes), _BYTES_PER_MEETING)
        ]
        return [
            b"".join(part[rank].to_bytes(_BYTES_PER_MEETING, "little") for part in parts)[:size]
            for rank, size in enumerate(sizes)
        ]

    def trade(self, message: bytes) -> list[bytes]:
        """Every trainer's message, in order. A meeting must come between one trade and the next."""
        capacity = self._tables.outbox_size * 4
        parts: list[list[bytes]] = [[] for _ in range(self.count)]
        offset = 0
        while True:
            part = message[offset : offset + capacity]
            self._put(self._tables.outboxes, "message", self._tables.outbox_size, part)
            sizes = self.meet(len(message))
            for rank, size in enumerate(sizes):
                if rank != self.rank and size > offset:
                    self._client.pull(self._tables.outboxes[rank], self._buffers, ["message"])
                    parts[rank].append(self._buffers["message"].tobytes()[: size - offset])
            offset += capacity
            if max(sizes) <= offset:
                parts[self.rank] = [message]
                return [b"".join(each) for each in parts]
            self.meet()

    def _put(self, tables: list[int], buffer: str, floats: int, content: bytes) -> None:
        """Servers copy a dense table as it is, so its floats can carry any bits."""
        self._buffers[buffer] = np.frombuffer(content.ljust(floats * 4, b"\0"), np.float32)
        self._client.put(tables[self.rank], self._buffers, [buffer])
