"""live_servers.py JOB CHECKPOINT COMMAND...

Holds a job's servers in a private network, and runs the command there with --servers added. Prints
the tables' content before and after, as JSON.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from scull.lifecycle.events import Status
from scull.process import isolation


def visit(job, start, cluster, scratch, reporter):
    from scull.runtime.tables import Client
    from scull.training import starting
    from scull.training.replica import Replica
    from scull.weights import shards

    client = Client(job, cluster, 0)
    replica = Replica(0, job.roles[0], client)
    starting.restore(replica, start)
    for table in job.dense:
        client.put(table.id, replica.variables, table.parameters)
    for table in job.remote:
        start.write_shards(table, shards.folder_of(table, scratch / "start"))
        client.load(table, scratch / "start")

    def content(folder):
        replica.pull_weights()
        for table in job.remote:
            client.save(table, folder)
        rows = sorted(line.decode() for _, line in shards.lines(folder.glob("*/*")))
        names = [name for table in job.dense for name in table.parameters]
        return rows, [replica.variables[name].tolist() for name in names]

    before = content(scratch / "before")
    servers = ",".join(f"localhost:{port}" for _, port in cluster.servers)
    subprocess.run([*sys.argv[3:], "--servers", servers], check=True)
    reporter.send(Status(json.dumps({"before": before, "after": content(scratch / "after")})))


def show(_, event):
    if isinstance(event, Status):
        print(event.text)


def main():
    if not isolation.isolate():
        sys.exit("no private network, so the servers are not started")
    from scull.manifest.job import Job
    from scull.process.supervisor import Role, supervise
    from scull.runtime.tables import Cluster, serve
    from scull.weights.start import Needs, Start

    job = Job.read(Path(sys.argv[1]))
    start = Start.read(Needs.of(job), Path(sys.argv[2]))
    cluster = Cluster([("127.0.0.1", port) for port in isolation.free_ports(job.servers)])
    with tempfile.TemporaryDirectory() as scratch:
        roles = [Role(f"s{i}", partial(serve, job, cluster, i), True) for i in range(job.servers)]
        roles.append(Role("visitor", partial(visit, job, start, cluster, Path(scratch))))
        supervise(roles, Path(scratch), [show])


if __name__ == "__main__":
    main()
