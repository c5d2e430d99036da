"""Runs the programs of RoundTrip.java on Paddle 1.8.5, and prints what the client received."""

from __future__ import annotations

import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path

from scull.process.isolation import isolate

_SECONDS = 120


def _run(name: str, *fetch: str) -> dict[str, object]:
    from paddle import fluid

    signal.alarm(_SECONDS)
    executor = fluid.Executor(fluid.CPUPlace())

    def read(file: str) -> object:
        return fluid.Program.parse_from_string(Path(sys.argv[1], file).read_bytes())

    executor.run(read(f"{name}-startup.pb"))
    values = executor.run(read(f"{name}.pb"), fetch_list=list(fetch))
    return {key: value.tolist() for key, value in zip(fetch, values)}


if __name__ == "__main__":
    if not isolate():
        sys.exit("no private network, so the server is not started")
    for variable in ("http_proxy", "https_proxy"):
        os.environ.pop(variable, None)
    server = multiprocessing.Process(target=_run, args=("server",))
    server.start()
    try:
        print(json.dumps(_run("client", "y", "w")), flush=True)
    finally:
        server.kill()
