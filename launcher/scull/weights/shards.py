"""The text files in which Paddle's servers save and load a sparse table.

A line holds a key; its slot, unseen time and delta score; its show and click counts; its first
weight with that weight's optimizer state; and the other weights with theirs. Where trainers
run the optimizer, a checkpoint's line has the weights and then each part of its state.
"""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.errors import ScullError, UsageError
from scull.manifest.facts import RuleKind
from scull.manifest.rows import RowState
from scull.manifest.tables import SparseTable
from scull.process.progress import count_rows

SAVED, AGED = SAVING_FOLDERS = ("saved", "eviction")
"""Where in the scratch folder the servers write."""

_LONGEST_KEY = 32
_COUNTS_AT = 4
_VALUES_AT_ONCE = 1 << 20
_BYTES_PER_NUMBER = 15
_TRIPLES = np.array([list(b"%03d" % n) for n in range(1000)], np.uint8)


KeyedLine = tuple[int, bytes]


class Rows(NamedTuple):
    keys: NDArray[np.uint64]
    weights: NDArray[np.float32]


class Layout(NamedTuple):
    """What decides the columns of a line."""

    width: int
    accessor: str
    rule: RuleKind
    state: tuple[RowState, ...] = ()

    @staticmethod
    def of(table: SparseTable) -> Layout:
        if table.format:
            return Layout(table.width, table.accessor, RuleKind.SGD, table.format.state)
        assert table.rule
        return Layout(table.width, table.accessor, table.rule.kind)

    @property
    def counts(self) -> int:
        """How many of a row's columns are its show and click counts."""
        return 2 if self.accessor == "ctr" else 0

    def state_size(self, weights: int) -> int:
        sizes = {RuleKind.SGD: 0, RuleKind.ADAGRAD: weights, RuleKind.ADAM: 2 * weights + 2}
        return sizes[self.rule]

    @property
    def values(self) -> int:
        """How many numbers a whole line has after its counts."""
        weights = self.width - self.counts
        of_rule = self.state_size(1) + self.state_size(weights - 1)
        return weights + of_rule + self.width * len(self.state)

    def state_columns(self, part: int) -> list[int]:
        """Where among those one part of the state is, for each weight."""
        if self.state:
            first = (1 + part) * self.width - self.counts
            return list(range(first, first + self.width))
        others = self.width - self.counts - 1
        first = 1 + self.state_size(1) + (1 + part) * others
        return [1 + part, *range(first, first + others)]


def folder_of(table: SparseTable, parent: Path) -> Path:
    return parent / f"{table.id:03d}"


def file_of(folder: Path, shard: int) -> Path:
    """Servers take the files in the order of their names, whichever server a name mentions."""
    return folder / f"part-000-{shard:05d}"


def count(files: Iterable[Path]) -> int:
    """The rows that are whole."""
    rows = 0
    for path in files:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                rows += block.count(b"\n")
    return rows


def lines(files: Iterable[Path]) -> Iterator[KeyedLine]:
    """Each row, with its key."""
    sizes = [(path, path.stat().st_size) for path in files]
    total, passed, rows = max(1, sum(size for _, size in sizes)), 0, 0
    for path, size in sizes:
        with path.open("rb") as file:
            while part := file.readlines(1 << 18):
                for line in part:
                    digits = line[: max(0, line.find(b" ", 0, _LONGEST_KEY))]
                    key = int(digits) if digits.isdigit() else 2**64
                    if key >= 2**64:
                        raise _malformed(line, str(path))
                    yield key, line
                rows += len(part)
                count_rows(rows, (passed + file.tell()) / total)
        passed += size


def deal(saved: Iterable[KeyedLine], folder: Path, shards: int) -> None:
    """Deals saved rows out to a number of shards."""
    _create(folder, shards)
    rows = iter(saved)
    while part := list(itertools.islice(rows, 1 << 16)):
        by_shard: dict[int, list[bytes]] = {}
        for key, line in part:
            by_shard.setdefault(key % shards, []).append(line)
        for shard, texts in by_shard.items():
            with file_of(folder, shard).open("ab") as file:
                file.writelines(texts)


def read(files: Iterable[Path], layout: Layout) -> Iterator[Rows]:
    return parse(lines(files), layout)


def parse(saved: Iterable[KeyedLine], layout: Layout) -> Iterator[Rows]:
    """The rows as a lookup gives them. Weights that a row does not have yet read as zero."""
    first = _COUNTS_AT + 2
    others = first + 1 + layout.state_size(1)
    rows = iter(saved)
    while part := list(itertools.islice(rows, max(1, _VALUES_AT_ONCE // layout.width))):
        weights = np.zeros((len(part), layout.width), np.float32)
        for row, (_, line) in zip(weights, part):
            fields = line.split()
            values = fields[first - layout.counts : first + 1]
            values += fields[others : others + layout.width - len(values)]
            try:
                row[: len(values)] = [float(value) for value in values]
            except ValueError:
                raise _malformed(line, "a shard") from None
        yield Rows(np.array([key for key, _ in part], np.uint64), weights)


def in_parts(saved: Iterable[KeyedLine], width: int) -> Iterator[list[KeyedLine]]:
    rest = iter(saved)
    return iter(lambda: list(itertools.islice(rest, max(1, _VALUES_AT_ONCE // width))), [])


def columns(saved: Sequence[KeyedLine], layout: Layout) -> NDArray[np.float32]:
    """All the numbers after the counts. Those that a row does not have yet are zero."""
    values = np.zeros((len(saved), layout.values), np.float32)
    for row, (_, line) in zip(values, saved):
        fields = line.split()[_COUNTS_AT + 2 :]
        if len(fields) not in (1 + layout.state_size(1), layout.values):
            raise _malformed(line, "a shard")
        try:
            row[: len(fields)] = [float(value) for value in fields]
        except ValueError:
            raise _malformed(line, "a shard") from None
    return values


def joined(saved: Iterable[KeyedLine], values: NDArray[np.float32]) -> Iterator[KeyedLine]:
    """Each line as far as its counts, and then a row of these values."""
    for (key, line), text in zip(saved, _numbers(values)):
        yield key, b" ".join(line.split(None, _COUNTS_AT + 2)[: _COUNTS_AT + 2]) + text.data + b"\n"


def have_shows(saved: Iterable[KeyedLine], shows: NDArray[np.float32]) -> bool:
    """As far as the servers' six digits tell."""
    written = [float(line.split(None, _COUNTS_AT + 1)[_COUNTS_AT]) for _, line in saved]
    return np.allclose(written, shows, rtol=1e-4, atol=0)


def recounted(saved: Iterable[KeyedLine], counts: NDArray[np.float32]) -> Iterator[KeyedLine]:
    """Each line as far as its counts, with these in their place."""
    for (key, line), pair in zip(saved, counts.tolist()):
        yield key, b" ".join(line.split(None, _COUNTS_AT)[:_COUNTS_AT]) + b" %.9g %.9g" % (*pair,)


def waiting(line: bytes) -> bytes:
    """The line of a key that is being counted, and has no weights yet."""
    return b" ".join(line.split(None, _COUNTS_AT + 2)[: _COUNTS_AT + 2]) + b" 0\n"


def is_waiting(line: bytes, layout: Layout, least_shows: int) -> bool:
    """Where a whole row has just one value, only its shows tell the two apart."""
    if line.count(b" ") != _COUNTS_AT + 2:
        return False
    try:
        shows, _, weight = map(float, line.split()[_COUNTS_AT:])
    except ValueError:
        raise _malformed(line, "a shard") from None
    return weight == 0 and (layout.values > 1 or shows < least_shows)


def uncounted(keys: NDArray[np.uint64], values: NDArray[np.float32]) -> Iterator[KeyedLine]:
    """The lines of rows that no sample has shown."""
    return joined(((key, b"%d 0 0 0 0 0" % key) for key in keys.tolist()), values)


def is_whole(line: bytes, layout: Layout) -> bool:
    return line.count(b" ") == _COUNTS_AT + 1 + layout.values


def with_leading(saved: Iterable[KeyedLine], text: bytes) -> Iterator[KeyedLine]:
    """Each line, with more columns between its counts and its weights."""
    for key, line in saved:
        *head, rest = line.split(None, _COUNTS_AT + 2)
        yield key, b" ".join((*head, text, rest))


def is_short(line: bytes, layout: Layout) -> bool:
    """Whether a line stops after its first weight, although the table has more."""
    fields = _COUNTS_AT + 3 + layout.state_size(1)
    return layout.width > layout.counts + 1 and line.count(b" ") < fields


def lengthened(line: bytes, table: SparseTable, row: NDArray[np.float32]) -> bytes:
    """A short line with the rest of its row, for which no optimizer state is known."""
    rest = row[Layout.of(table).counts + 1 :]
    text = "".join(f" {value:g}" for value in rest.tolist()) + _fresh_state(table, len(rest))
    return line.rstrip() + text.encode() + b"\n"


def write(table: SparseTable, folder: Path, parts: Iterable[Rows]) -> None:
    """Rows that no optimizer has touched yet. Nine digits keep every float as it is."""
    _create(folder, table.shards)
    append(table, folder, parts)


def append(table: SparseTable, folder: Path, parts: Iterable[Rows]) -> None:
    step, rows = max(1, _VALUES_AT_ONCE // table.width), 0
    for keys, weights in parts:
        for first in range(0, len(keys), step):
            some = keys[first : first + step]
            text = _text(table, some, weights[first : first + step])
            shard_of = some % np.uint64(table.shards)
            for shard in np.unique(shard_of).tolist():
                with file_of(folder, shard).open("ab") as file:
                    file.write(text[shard_of == shard].data)
            rows += len(some)
            count_rows(rows, rows / table.rows if rows <= table.rows else None)


def require_room(table: SparseTable, scratch: Path, unwritten_rows: int) -> None:
    table = table.on_servers
    state = Layout.of(table).state_size(table.width)
    memory = table.rows * (4 * (table.width + state) + 100)
    disk = unwritten_rows * (_BYTES_PER_NUMBER * table.width + 2 * state + 60)
    for need, room, where in (
        (memory, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "memory"),
        (disk, shutil.disk_usage(scratch).free, f"disk in {scratch.parent}"),
    ):
        if need > room:
            raise ScullError(
                "seed-too-large",
                f'seeding table "{table.name}" needs {need / 2**30:.1f} GiB of {where},'
                f" and there are {room / 2**30:.1f}",
                'set "seed: false" for the table in job.yaml: rows are then made as they train',
            )


def _malformed(line: bytes, where: str) -> UsageError:
    return UsageError(
        "damaged-checkpoint",
        f"{where} has a line that is no row: {line[:60].decode('latin-1')!r}",
        "copy it again, or load an earlier one",
    )


def _create(folder: Path, shards: int) -> None:
    """Paddle loads nothing, and says nothing, unless every shard has its file."""
    folder.mkdir(parents=True)
    for shard in range(shards):
        file_of(folder, shard).touch()


def _text(table: SparseTable, keys: NDArray[np.uint64], weights: NDArray[Any]) -> NDArray[np.uint8]:
    """One line of fixed length for each row. Formatting in Python would be twenty times slower."""
    layout = Layout.of(table)
    own = weights[:, layout.counts :]

    def same(text: str) -> NDArray[np.uint8]:
        return np.broadcast_to(np.frombuffer(text.encode(), np.uint8), (len(keys), len(text)))

    # Counts start at zero, whatever the initializer put in their columns.
    pieces: Sequence[NDArray[np.uint8]] = (
        _digits(keys, 7),
        same(" 0 0 0 0 0"),
        _numbers(own[:, :1]),
        same(_fresh_state(table, 1)),
        _numbers(own[:, 1:]),
        same(_fresh_state(table, own.shape[1] - 1)),
        same("\n"),
    )
    return np.concatenate(pieces, axis=1)


def _fresh_state(table: SparseTable, weights: int) -> str:
    layout = Layout.of(table)
    if layout.rule == RuleKind.ADAM:
        assert table.rule
        return " 0" * 2 * weights + "".join(f" {beta}" for beta in table.rule.betas)
    return " 0" * layout.state_size(weights)


def _numbers(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Each value as, for example, " -123456789e-09"."""
    sizes = np.abs(values).astype(np.float64)
    if not np.isfinite(sizes).all():
        raise ScullError(
            "not-finite", "a table's first rows hold NaN or infinity", "check its initializer"
        )
    exponents = np.floor(np.log10(np.where(sizes > 0, sizes, 1))).astype(np.int32) - 8
    mantissas = np.minimum(np.rint(sizes * 10.0**-exponents), 999_999_999).astype(np.uint32)
    text = np.empty((*values.shape, _BYTES_PER_NUMBER), np.uint8)
    text[..., 0] = ord(" ")
    text[..., 1] = np.where(values < 0, ord("-"), ord("+"))
    text[..., 2:11] = _digits(mantissas, 3)
    text[..., 12:] = _TRIPLES[np.abs(exponents)]
    text[..., 11] = ord("e")
    text[..., 12] = np.where(exponents < 0, ord("-"), ord("+"))
    return text.reshape(len(values), -1)


def _digits(numbers: NDArray[Any], triples: int) -> NDArray[np.uint8]:
    parts = []
    for _ in range(triples):
        numbers, triple = np.divmod(numbers, numbers.dtype.type(1000))
        parts.append(_TRIPLES.take(triple.astype(np.intp), axis=0))
    return np.concatenate(parts[::-1], axis=-1)
