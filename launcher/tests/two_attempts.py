"""two_attempts.py JOB DATA FOLDER

Kills a server once the first attempt has saved, and resumes in the same process. Prints JSON.
"""

import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

from scull.process.isolation import isolate


def main():
    if not isolate():
        sys.exit("no private network, so the servers are not started")
    from scull.errors import RoleDiedError
    from scull.lifecycle.attempt import attempt
    from scull.lifecycle.events import Published
    from scull.lifecycle.venue import Venue
    from scull.manifest.job import Job
    from scull.options import RunOptions
    from scull.tables_runtime import TablesRuntime

    job, data, folder = map(Path, sys.argv[1:])

    class Watched(Venue):
        def __init__(self, name):
            self.name = name

        def supervise(self, roles, scratch, logs, listeners, watchdog):
            def announced(role):
                def run(reporter):
                    print(f"{self.name} attempt")
                    (folder / role.name).write_text(str(os.getpid()))
                    role.run(reporter)

                return replace(role, run=run)

            def kill(_role, event):
                if self.name == "first" and isinstance(event, Published):
                    os.kill(int((folder / "server-1").read_text()), signal.SIGKILL)

            roles = list(map(announced, roles))
            super().supervise(roles, scratch, logs, [*listeners, kill], watchdog)

    runtime = TablesRuntime(Job.read(job))
    options = RunOptions(
        job=job, data=(str(data),), batch_size=2, save=folder / "saved", log_dir=folder / "logs"
    )
    try:
        attempt(runtime, replace(options, save_every="5"), Watched("first"))
        sys.exit("the first attempt outlived its server")
    except RoleDiedError as error:
        death = [error.role, error.role_exit_code, error.signal]
    results = attempt(runtime, replace(options, load=options.save), Watched("second"))
    print(json.dumps({"death": death, "results": json.loads(results.json())}))


if __name__ == "__main__":
    main()
