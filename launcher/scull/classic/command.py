"""Where `scull run` hands over a classic job."""

from __future__ import annotations

import importlib.util
import os
import sys
from dataclasses import replace

from scull.cluster import is_launched
from scull.data.tabular.library import prepare
from scull.environment import cached_python, classic_python
from scull.lifecycle.extras import prepare_extras
from scull.manifest.classic import ClassicJob
from scull.mending import mended
from scull.options import RunOptions
from scull.process.isolation import isolate


def run_classic(job: ClassicJob, options: RunOptions) -> None:
    minor = sys.version_info.minor
    if minor <= 7 and (os.environ.get("SCULL_PYTHON") or importlib.util.find_spec("paddle")):
        # No later Paddle runs on it, so this is the interpreter that the user means for the roles.
        os.environ.setdefault("SCULL_CLASSIC_PYTHON", sys.executable)
    python = classic_python()
    if minor < 9 or importlib.util.find_spec("numpy") is None:
        supervisor = cached_python("supervisor", ["numpy"], "numpy", range(9, 20))
        os.execv(supervisor, [str(supervisor), *sys.argv])
    prepare(options, [*options.data, *options.eval, *options.predict], job.csv)
    prepare_extras(options)
    if not is_launched():
        isolate()
    # Only now: NumPy starts threads, after which a process cannot enter a user namespace.
    from scull.classic.runtime import ClassicRuntime
    from scull.run import run

    with mended(job) as job:
        run(ClassicRuntime(job, python), replace(options, job=job.folder))
