"""failing_servers.py JOB

Has the job's servers lose what Paddle's client would not miss, in a private network. Prints the
error that each loss gives.
"""

import os
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from scull.errors import ScullError
from scull.process import isolation
from scull.weights import shards
from scull.weights.courier import Courier


class Careless(Courier):
    def __init__(self):
        self.spoil = lambda _: None

    def deliver_shards(self, folder):
        self.spoil(folder)

    def collect_from_servers(self, folder):
        self.spoil(folder / "000")


def cut_off(folder):
    last = max(folder.iterdir())
    last.write_bytes(last.read_bytes()[:-3])


def visit(job, cluster, server, scratch):
    import numpy as np

    from scull.runtime import tables

    tables._SECONDS_FOR_A_DEATH_TO_SHOW = 0
    client, (table,), (dense,) = tables.Client(job, cluster, 0), job.remote, job.dense

    def attempt(spoil, call, *arguments):
        cluster.courier.spoil = spoil
        try:
            call(*arguments)
            print("outcome: done", flush=True)
        except ScullError as error:
            print(f"outcome: {error.code}: {error.message}", flush=True)

    rows = shards.Rows(np.arange(60, dtype=np.uint64), np.ones((60, 2), np.float32))
    folder = shards.folder_of(table, scratch)
    shards.write(table, folder, [rows])
    attempt(lambda _: (folder / "stray").touch(), client.load, table, scratch)
    attempt(lambda _: (folder / "stray").unlink(), client.load, table, scratch)
    attempt(lambda _: None, client.save, table, scratch / "whole")
    attempt(cut_off, client.save, table, scratch / "cut")
    os.kill(server, signal.SIGKILL)
    os.waitpid(server, 0)
    attempt(lambda _: None, client.save, table, scratch / "dead")
    attempt(lambda _: None, client.fetch, dense.id, {"total": [1, 1]})


def main():
    if not isolation.isolate():
        sys.exit("no private network, so the servers are not started")
    from scull.manifest.job import Job
    from scull.process.forking import fork
    from scull.runtime.tables import Cluster, serve

    job = Job.read(Path(sys.argv[1]))
    ports = isolation.free_ports(job.servers)
    cluster = Cluster([("127.0.0.1", port) for port in ports], Careless())
    first, second = (fork(partial(serve, job, cluster, index, None)) for index in range(2))
    try:
        with tempfile.TemporaryDirectory() as scratch:
            visit(job, cluster, first, Path(scratch))
    finally:
        os.kill(second, signal.SIGKILL)
    os._exit(0)


if __name__ == "__main__":
    main()
