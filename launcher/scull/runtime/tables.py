"""Paddle's table servers, and a trainer's client of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from scull.manifest.job import SparseTable
from scull.process.waiting import await_listener
from scull.runtime.engine import Runner, Variables, core, paddle
from scull.weights import shards
from scull.weights.courier import Courier

_VALUES_PER_PULL = 1 << 22
_SAVE_ALL = 0
_SAVE_AND_AGE = 3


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

    @property
    def hosts(self) -> list[str]:
        return [
            core.PSHost(host, port, index).serialize_to_string()
            for index, (host, port) in enumerate(self.servers)
        ]


def serve(job: Tables, cluster: Cluster, index: int, _reporter: object) -> None:
    """Runs until the process is ended."""
    server = core.DistFleetWrapper()
    server.init_server(job.tables_text, cluster.hosts, index, job.trainers, [])
    server.run_server(*cluster.servers[index])


class Client:
    """One per process, since Paddle's is a singleton that the ops find by themselves."""

    def __init__(self, job: Tables, cluster: Cluster, rank: int) -> None:
        for index, address in enumerate(cluster.servers):
            await_listener(f"server-{index}", address)
        self.courier = cluster.courier
        self._fleet = core.DistFleetWrapper()
        self._fleet.init_worker(job.tables_text, cluster.hosts, rank)
        self._readers: dict[int, Runner] = {}
        self._reading = Variables()

    def pull(self, table: int, variables: Variables, names: Sequence[str]) -> None:
        """Overwrites the variables, which must have their sizes, with a dense table."""
        self._fleet.pull_dense_params(variables.scope, table, list(names))

    def put(self, table: int, variables: Variables, names: Sequence[str]) -> None:
        """Overwrites a dense table, and returns when that is done."""
        self._fleet.push_dense_params(variables.scope, table, list(names))

    def flush(self) -> None:
        """Waits for this client's pushes, and always for at least 100 ms."""
        self._fleet.client_flush()

    def rows(self, table: SparseTable, keys: NDArray[np.int64]) -> NDArray[np.float32]:
        if table.id not in self._readers:
            self._readers[table.id] = Runner(_row_reader(table), kept=["rows"])
        reader = self._readers[table.id]
        with reader.step(self._reading) as step:
            step["keys"] = keys.reshape(-1, 1)
            step["table"] = np.zeros((1, table.width), np.float32)
            reader.run(step)
            return step["rows"]

    def whole(self, table: SparseTable) -> NDArray[np.float32]:
        """The rows of the keys from 0 up to the table's declared size."""
        return np.concatenate([self.rows(table, keys) for keys in _key_ranges(table)])

    def load(self, table: SparseTable, parent: Path) -> None:
        """Reads the shards in the folder that `shards.folder_of` names."""
        self.courier.deliver_shards(shards.folder_of(table, parent))
        self._fleet.load_one_table(table.id, self.courier.for_servers(parent), _SAVE_ALL)

    def save(self, table: SparseTable, parent: Path) -> None:
        self._fleet.save_one_model(table.id, self.courier.for_servers(parent), _SAVE_ALL)
        self.courier.collect_from_servers(parent)

    def evict(self, tables: Sequence[SparseTable], scratch: Path) -> None:
        """Paddle counts a row's unseen time only in one kind of save, so that comes last."""
        for table in tables:
            if table.evicts:
                self._fleet.shrink_sparse_table(table.id, 0)
                folder = scratch / "eviction"
                self._fleet.save_one_model(
                    table.id, self.courier.for_servers(folder), _SAVE_AND_AGE
                )
                self.courier.discard(folder)


def _key_ranges(table: SparseTable) -> Iterator[NDArray[np.int64]]:
    step = max(1, _VALUES_PER_PULL // table.width)
    for first in range(0, table.rows, step):
        yield np.arange(first, min(first + step, table.rows), dtype=np.int64)


def _row_reader(table: SparseTable) -> Any:
    program = paddle.static.Program()
    block = program.global_block()
    block.create_var(name="keys", shape=[-1, 1], dtype="int64")
    block.create_var(name="table", shape=[1, table.width], dtype="float32")
    block.create_var(name="rows", shape=[-1, table.width], dtype="float32")
    block.append_op(
        type="distributed_lookup_table",
        inputs={"Ids": ["keys"], "W": "table"},
        outputs={"Outputs": ["rows"]},
        attrs={"table_id": table.id, "is_test": True},
    )
    return core.ProgramDesc(program.desc)
