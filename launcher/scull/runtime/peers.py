"""How trainers meet and trade values: through small dense tables, each written by one of them.

Trainers on one machine mostly use shared memory instead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.manifest.tables import Coordination
from scull.process.waiting import wait_until
from scull.runtime.engine import Variables
from scull.runtime.shared_memory import SharedMemory
from scull.runtime.tables import Client

# Few enough for the sum of a note's words to fit in one of them.
_BYTES_PER_MEETING = 7
_WORD = 8

Bytes = NDArray[np.uint8]
_NOTHING = np.zeros(0, np.uint8)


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
    moves: int = 0
    """How often it has filled its own outbox, or emptied another's."""


class Peers:
    """Waits have no time limit: the supervisor ends the job when a role dies, or all stall."""

    def __init__(
        self, client: Client, tables: Coordination, rank: int, memory: SharedMemory | None = None
    ) -> None:
        self._client = client
        self._tables = tables
        self.memory = memory
        self._trades = 0
        self.rank = rank
        self.count = len(tables.mailboxes)
        self.note = Note()
        self._buffers = Variables()
        self._buffers["note"] = np.zeros(tables.mailbox_size, np.float32)

    def post(self, **changes: int) -> None:
        self.note = self.note._replace(**changes)
        words = np.array([*self.note, sum(self.note)], np.int64)
        if self.memory:
            self.memory.notes[self.rank] = words
        elif self.count > 1:
            self._put(
                self._tables.mailboxes, "note", self._tables.mailbox_size, words.view(np.uint8)
            )

    def read(self, rank: int) -> Note:
        while rank != self.rank:
            if self.memory:
                words = self.memory.notes[rank].tolist()
            else:
                self._client.pull(self._tables.mailboxes[rank], self._buffers, ["note"])
                words = self._buffers["note"].view(np.int64)[: len(Note._fields) + 1].tolist()
            # A note may be read while it is being written.
            if sum(words[:-1]) == words[-1]:
                return Note(*words[:-1])
        return self.note

    def others(self) -> list[Note]:
        return [self.read(rank) for rank in range(self.count) if rank != self.rank]

    def meet(self, value: int = 0) -> list[int]:
        """Waits for all trainers, and gives the value that each brought."""
        # A save follows a meeting, so nobody comes to one with an update lost.
        self._client.require_answers()
        field = self.arrive(value)
        meetings = self.note.meetings
        notes = (self._await(n, lambda note: note.meetings >= meetings) for n in range(self.count))
        return [int(getattr(note, field)) for note in notes]

    def arrive(self, value: int) -> str:
        """Comes to the next meeting without waiting there. Gives the field that holds the value."""
        meetings = self.note.meetings + 1
        field = "odd" if meetings % 2 else "even"
        self.post(meetings=meetings, **{field: value})
        return field

    def _await(self, rank: int, is_ready: Callable[[Note], bool]) -> Note:
        note = Note()

        def has_arrived() -> bool:
            nonlocal note
            note = self.read(rank)
            return is_ready(note)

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

    def trade(self, parts: Sequence[Bytes]) -> list[Bytes]:
        """Every trainer's message, in order. They last until the next trade or deal."""
        if self.memory:
            self._trades += 1
            self.memory.write(self.rank, self._trades, parts)
            sizes = self.meet(sum(map(len, parts)))
            return [self.memory.read(n, self._trades, size) for n, size in enumerate(sizes)]
        message = np.concatenate([_NOTHING, *parts])
        sizes = self.meet(len(message))
        others = [rank for rank in range(self.count) if rank != self.rank]
        got = self._pass_on(message, max(sizes), others, others)
        return [got.get(rank, message)[:size] for rank, size in enumerate(sizes)]

    def deal(self, messages: Sequence[Sequence[Bytes]]) -> list[Bytes]:
        """Gives each trainer its own message, and gets what each has for this one."""
        sizes = [sum(map(len, parts)) for parts in messages]
        if self.memory:
            bounds = np.cumsum([_WORD * (self.count + 1), *sizes], dtype=np.int64)
            whole = self.trade([bounds.view(np.uint8), *(it for parts in messages for it in parts)])
            return [it[slice(*it[_WORD * self.rank :][: 2 * _WORD].view(np.int64))] for it in whole]
        longest = max(self.meet(max(sizes)))
        got = [_NOTHING] * self.count
        got[self.rank] = np.concatenate([_NOTHING, *messages[self.rank]])
        # In each round, every outbox has one reader.
        for distance in range(1, self.count if longest else 0):
            reader, writer = (
                (self.rank + distance) % self.count,
                (self.rank - distance) % self.count,
            )
            size = np.array([sizes[reader]], np.int64).view(np.uint8)
            message = np.concatenate([size, *messages[reader]])
            found = self._pass_on(message, _WORD + longest, [reader], [writer])[writer]
            got[writer] = found[_WORD:][: found[:_WORD].view(np.int64)[0]]
        return got

    def _pass_on(
        self, message: Bytes, longest: int, readers: Sequence[int], writers: Sequence[int]
    ) -> dict[int, Bytes]:
        """An outbox at a time. All trainers take the turns that the `longest` message needs."""
        tables = self._tables
        capacity = tables.outbox_size * 4
        parts = {writer: [_NOTHING] for writer in writers}
        for first in range(0, longest, capacity):
            self._put(tables.outboxes, "message", tables.outbox_size, message[first:][:capacity])
            self.post(moves=self.note.moves + 1)
            for writer in writers:
                self._await(writer, lambda note: note.moves >= self.note.moves)
                self._client.pull(tables.outboxes[writer], self._buffers, ["message"])
                parts[writer].append(self._buffers["message"].view(np.uint8))
            self.post(moves=self.note.moves + 1)
            for reader in readers:
                self._await(reader, lambda note: note.moves >= self.note.moves)
        return {writer: np.concatenate(each) for writer, each in parts.items()}

    def _put(self, tables: list[int], buffer: str, floats: int, content: Bytes) -> None:
        """Servers copy a dense table as it is, so its floats can carry any bits."""
        padded = np.zeros(floats, np.float32)
        padded.view(np.uint8)[: len(content)] = content
        self._buffers.share(buffer, padded)
        self._client.put(tables[self.rank], self._buffers, [buffer])
