"""The launcher's command line. It loads Paddle only once the job is in its own namespaces."""

from __future__ import annotations

import json
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from scull.classic.command import run_classic
from scull.cluster import is_launched
from scull.data.columns import Csv
from scull.data.tabular.library import prepare
from scull.environment import has_own_paddle, paddle_python
from scull.errors import ScullError, UsageError
from scull.lifecycle.extras import prepare_extras
from scull.locales import require_utf8
from scull.manifest.classic import ClassicJob
from scull.manifest.export import export_at
from scull.manifest.job import is_job
from scull.manifest.runtimes import read_job
from scull.mending import mended
from scull.options import (
    EvalOptions,
    LaunchOptions,
    PredictOptions,
    RunOptions,
    SubmitOptions,
    parse,
)
from scull.process.isolation import isolate


def main(arguments: Sequence[str]) -> int:
    command, options = parse(arguments)
    # A job's programs are ProgramDescs, whatever the user's other work needs.
    os.environ["FLAGS_enable_pir_api"] = "0"  # noqa: SIM112
    try:
        require_utf8([*arguments, os.environ.get("TMPDIR", "")])
        if isinstance(options, PredictOptions):
            _predict(options)
        elif isinstance(options, SubmitOptions):
            from scull.schedulers.command import submit

            submit(options)
        elif isinstance(options, EvalOptions):
            # It needs only this machine, even where Paddle's launcher has given that a role.
            os.environ.pop("TRAINING_ROLE", None)
            _run(options.as_run())
        elif command == "join":
            _join(options)
        else:
            _run(options)
    except ScullError as error:
        return _fail(error, options)
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        remedy = "try a smaller --batch-size, or a machine with more memory"
        return _fail(ScullError("launcher-memory", "Python ran out of memory", remedy), options)
    except Exception as error:
        if options.debug:
            traceback.print_exc()
        failure = ScullError("launcher", f"{type(error).__name__}: {error}", "--debug shows where")
        return _fail(failure, options)
    return 0


def _fail(error: ScullError, options: LaunchOptions) -> int:
    """A Python loop that directs this process raises the error itself."""
    if isinstance(options, RunOptions) and options.orders:
        with suppress(OSError):
            os.write(options.orders[1], json.dumps(vars(error)).encode())
            return error.exit_code
    print(error.render(), file=sys.stderr)
    return error.exit_code


def _join(options: RunOptions) -> None:
    if not is_launched() and not options.orders:
        raise UsageError(
            "cluster-variable",
            "TRAINING_ROLE is not set, so this process has no role",
            "start it with python -m paddle.distributed.launch; scull run trains on one machine",
        )
    if options.predict:
        raise UsageError(
            "predict-option",
            "--predict needs a test program, which only the scull command can make",
            "have the launcher start scull run, or use scull predict on the checkpoint",
        )
    if has_own_paddle():
        os.environ["SCULL_PYTHON"] = sys.executable
    elif os.environ.get("SCULL_PYTHON"):
        python = paddle_python()
        del os.environ["SCULL_PYTHON"]
        os.execv(python, [str(python), *sys.argv])
    _run(replace(options, joins=True))


def _run(options: RunOptions) -> None:
    options.require_valid()
    job = read_job(options.job)
    # Up to here, everything also runs on the classic runtime's Python 3.7.
    if isinstance(job, ClassicJob):
        run_classic(job, options)
        return
    _enter_paddle_python()
    prepare(options, [*options.data, *options.eval, *options.predict], job.roles[0].csv)
    prepare_extras(options)
    if not is_launched():
        isolate()
    # Only now: NumPy starts threads, after which a process cannot enter a user namespace.
    from scull.run import run
    from scull.tables_runtime import TablesRuntime

    with mended(job) as job:
        runtime = TablesRuntime(job.for_scoring() if options.only_scores else job)
        run(runtime, replace(options, job=job.folder))


def _predict(options: PredictOptions) -> None:
    if sys.version_info.minor <= 7:
        # That interpreter is meant for a classic job's roles. Tables serve its checkpoints too.
        os.environ.pop("SCULL_PYTHON", None)
    _enter_paddle_python()
    prepare(options, options.data, _csv_setting(options.model))
    prepare_extras(options)
    isolate(network=not options.servers)
    from scull.serving.command import predict

    predict(options)


def _csv_setting(model: Path) -> Csv | None:
    if is_job(model):
        job = read_job(model)
        return job.csv if isinstance(job, ClassicJob) else job.roles[0].csv
    export = export_at(model)
    return export.csv if export else None


def _enter_paddle_python() -> None:
    python = paddle_python()
    if not os.environ.get("SCULL_PYTHON") and Path(sys.prefix) != python.parent.parent:
        os.execve(python, [str(python), *sys.argv], {**os.environ, "SCULL_PYTHON": str(python)})
    if not has_own_paddle():
        raise UsageError(
            "python-paddle",
            f"{sys.executable} has no Paddle from 2.6 to 3.0; later ones lack parameter servers",
            "unset SCULL_PYTHON, or name a Python 3.9 or later with paddlepaddle 2.6.2 or 3.0.0",
        )
