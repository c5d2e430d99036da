"""Paddle's table servers, and a trainer's client of them."""

from __future__ import annotations

import ctypes
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from scull.errors import ScullError
from scull.manifest.tables import SparseTable
from scull.process.waiting import await_listener
from scull.runtime.engine import PADDLE_VERSION, Runner, Variables, core
from scull.runtime.every_key import escort_of
from scull.runtime.requests import RequestWatch
from scull.runtime.shared_memory import SharedMemory
from scull.runtime.transfers import row_pusher, row_reader, weight_sender
from scull.runtime.warming import warm_up
from scull.weights import shards
from scull.weights.courier import Courier

_VALUES_PER_PULL = 1 << 22
_COMMUNICATOR_FLAGS = (
    "independent_recv_thread",
    "max_merge_var_num",
    "min_send_grad_num_before_recv",
    "send_queue_size",
    "send_wait_times",
    "thread_pool_size",
)
_SAVE_ALL = 0
_SAVE_AND_AGE = 3
_SECONDS_FOR_A_DEATH_TO_SHOW = 3
_ROW_COUNT = re.compile(rb"feasign size: (\d+)")
# A NaN that no arithmetic makes.
_UNTOUCHED = 0x7FC5C011


class Tables(Protocol):
    """What servers and clients need to know of a job."""

    @property
    def tables_text(self) -> str: ...

    @property
    def trainers(self) -> int: ...


@dataclass(frozen=True)
class Cluster:
    """Where the servers listen."""

    servers: list[tuple[str, int]]
    courier: Courier = field(default_factory=Courier)
    memory: SharedMemory | None = None
    """What trainers share, if all are on this machine."""

    @property
    def hosts(self) -> list[str]:
        return [
            core.PSHost(host, port, index).serialize_to_string()
            for index, (host, port) in enumerate(self.servers)
        ]


def serve(job: Tables, cluster: Cluster, index: int, _reporter: object) -> None:
    """Runs until the process is ended."""
    warm_up(core)
    server = core.DistFleetWrapper()
    server.init_server(job.tables_text, cluster.hosts, index, job.trainers, [])
    # A server that cannot write calls exit() from several threads, and hangs in its destructors.
    libc = ctypes.CDLL(None)
    libc.on_exit(libc._exit, None)
    server.run_server(*cluster.servers[index])


class Client:
    """One per process, since Paddle's is a singleton that the ops find by themselves."""

    def __init__(self, job: Tables, cluster: Cluster, rank: int) -> None:
        for index, address in enumerate(cluster.servers):
            await_listener(f"server-{index}", address)
        self.courier = cluster.courier
        warm_up(core)
        self._requests = RequestWatch()
        self._fleet = core.DistFleetWrapper()
        self._fleet.init_worker(job.tables_text, cluster.hosts, rank)
        self._readers: dict[int, Runner] = {}
        self._pushers: dict[tuple[int, int], Runner] = {}
        self._senders: dict[int, Runner] = {}
        self._reading = Variables()

    def pull(self, table: int, variables: Variables, names: Sequence[str]) -> None:
        """Overwrites the variables, which must have their sizes, with a dense table."""
        self._fleet.pull_dense_params(variables.scope, table, list(names))
        self.require_answers()

    def fetch(self, table: int, shapes: Mapping[str, Sequence[int]]) -> Variables:
        """A dense table's variables. A pull that fails leaves values as they were, unsaid."""
        fetched = Variables()
        for name, shape in shapes.items():
            fetched[name] = np.full(shape, _UNTOUCHED, np.uint32).view(np.float32)
        self.pull(table, fetched, list(shapes))
        for name in shapes:
            if (fetched[name].view(np.uint32) == _UNTOUCHED).any():
                raise self.pull_failed(name)
        return fetched

    def pull_failed(self, name: str) -> ScullError:
        _await_news_of_death()
        return ScullError(
            "pull-failed",
            f'the servers did not send all of "{name}"',
            "check that they all run this job, and can be reached",
        )

    def put(self, table: int, variables: Variables, names: Sequence[str]) -> None:
        """Overwrites a dense table, and returns when that is done."""
        self._fleet.push_dense_params(variables.scope, table, list(names))

    def push_weights(self, table: int, change: NDArray[np.float32]) -> None:
        """Queues a copy of what the servers add to a whole dense table."""
        if table not in self._senders:
            self._senders[table] = Runner(weight_sender(table), kept=["change"])
        with self._senders[table].step(self._reading) as step:
            step.share("change", change)
            self._senders[table].run(step)

    def flush(self) -> None:
        """Waits for this client's pushes, and always for at least 100 ms."""
        self._fleet.client_flush()
        self.require_answers()

    def require_answers(self) -> None:
        """Raises if any push or pull of this process has failed, by an op or by a method here."""
        self._requests.require_answers()

    def rows(self, table: SparseTable, keys: NDArray[np.int64]) -> NDArray[np.float32]:
        """As they are stored."""
        table = table.on_servers
        if table.id not in self._readers:
            self._readers[table.id] = Runner(row_reader(table), kept=["rows"])
        reader, escorted = self._readers[table.id], not table.bounded
        keys = keys.reshape(-1, 1)
        with reader.step(self._reading) as step:
            step["keys"] = np.append(keys, escort_of(table)).reshape(-1, 1) if escorted else keys
            step["table"] = np.zeros((1, table.width), np.float32)
            reader.run(step)
            return step["rows"][: len(keys)]

    def push_rows(
        self,
        table: SparseTable,
        keys: NDArray[np.int64],
        rows: NDArray[np.float32],
        shows: NDArray[np.float32],
        clicks: NDArray[np.float32],
        slot: int,
    ) -> None:
        """Queues what the servers subtract from stored rows. They note the `slot` with new ones."""
        given: dict[str, NDArray[Any]] = {
            "keys": keys,
            "rows": rows,
            "shows": shows,
            "clicks": clicks,
        }
        if (table.id, slot) not in self._pushers:
            self._pushers[table.id, slot] = Runner(row_pusher(table.on_servers, slot), kept=given)
        pusher = self._pushers[table.id, slot]
        with pusher.step(self._reading) as step:
            for name, value in given.items():
                step.share(name, value.reshape(len(keys), -1))
            pusher.run(step)

    def whole(self, table: SparseTable) -> NDArray[np.float32]:
        """The rows of the keys from 0 up to the table's declared size."""
        return np.concatenate([self.rows(table, keys) for keys in _key_ranges(table)])

    def put_whole(self, table: SparseTable, variables: Variables) -> None:
        """Overwrites a table of which trainers hold copies, and returns when that is done."""
        self._communicator.push_sparse_param(table.name, table.id, variables.scope)

    @cached_property
    def _communicator(self) -> Any:
        """Only a communicator can overwrite rows. This one has nothing else to do, and no loop."""
        settings = {f"communicator_{flag}": "1" for flag in _COMMUNICATOR_FLAGS}
        settings.update(trainer_id="0", trainers="1", barrier_table_id="0", need_global_step="0")
        return core.DistCommunicator("ASYNC", "", [], {}, {}, self._reading.scope, settings)

    def load(self, table: SparseTable, parent: Path) -> None:
        """Reads the shards in the folder that `shards.folder_of` names."""
        folder = shards.folder_of(table, parent)
        self.courier.deliver_shards(folder)
        self._fleet.load_one_table(table.id, self.courier.for_servers(parent), _SAVE_ALL)
        loaded, given = self._count(table), shards.count(folder.iterdir())
        if loaded != given:
            _await_news_of_death()
            raise ScullError(
                "load-failed",
                f'the servers loaded {loaded:,} of the {given:,} rows of "{table.name}"',
                "run it again with --log-dir: the servers' logs say why",
            )

    def save(self, table: SparseTable, parent: Path) -> list[Path]:
        """Gives the shards' files, which are shown to hold every row. Nobody may push meanwhile.

        Paddle returns as usual if a server dies while it writes. The rows are counted first, since
        a server that is dead by then adds none to the count, but leaves no files either.
        """
        held = self._count(table)
        self._fleet.save_one_model(table.id, self.courier.for_servers(parent), _SAVE_ALL)
        self.courier.collect_from_servers(parent)
        files = sorted(shards.folder_of(table, parent).glob("part-*"))
        written = shards.count(files)
        if (len(files), written) != (table.shards, held):
            _await_news_of_death()
            raise ScullError(
                "save-failed",
                f'the servers wrote {written:,} of the {held:,} rows of "{table.name}",'
                f" in {len(files)} of its {table.shards} shards",
                f"check that there is room in {parent.parents[1]}; nothing was replaced",
            )
        return files

    def _count(self, table: SparseTable) -> int:
        """The rows on the servers. Paddle only prints the number, from another thread."""
        reader, writer = os.pipe()
        log = os.dup(1)
        os.dup2(writer, 1)
        try:
            # Paddle 3 also takes a pass, and a size above which rows go to a disk.
            extra = () if PADDLE_VERSION.startswith("2.") else (0, 0)
            self._fleet.sparse_table_stat(table.id, *extra)
            with open(reader, "rb") as printed:
                return int(next(filter(None, map(_ROW_COUNT.search, printed)))[1])
        finally:
            os.dup2(log, 1)
            os.close(log)
            os.close(writer)

    def evict(self, tables: Sequence[SparseTable], scratch: Path) -> None:
        """Paddle counts a row's unseen time only in one kind of save, so that comes last."""
        for table in tables:
            if table.evicts:
                self._fleet.shrink_sparse_table(table.id, 0)
                folder, held = scratch / shards.AGED, self._count(table)
                self._fleet.save_one_model(
                    table.id, self.courier.for_servers(folder), _SAVE_AND_AGE
                )
                if self._count(table) != held:
                    _await_news_of_death()
                    raise ScullError(
                        "save-failed",
                        f'a server stopped answering while rows of "{table.name}" were evicted',
                        "run it again with --log-dir: the servers' logs say why",
                    )
                self.courier.discard(folder)


def _await_news_of_death() -> None:
    """If a server has died, the supervisor ends the job meanwhile, and can say why."""
    time.sleep(_SECONDS_FOR_A_DEATH_TO_SHOW)


def _key_ranges(table: SparseTable) -> Iterator[NDArray[np.int64]]:
    step = max(1, _VALUES_PER_PULL // table.width)
    for first in range(0, table.rows, step):
        yield np.arange(first, min(first + step, table.rows), dtype=np.int64)
