"""The launcher's command line. It loads Paddle only once the job is in its own namespaces."""

from __future__ import annotations

import argparse
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from scull.classic.command import run_classic
from scull.environment import paddle_python
from scull.errors import ScullError, UsageError
from scull.job import Job, read_job_fields
from scull.process.isolation import isolate


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.action(options)
    except ScullError as error:
        print(error.render(), file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if options.debug:
            traceback.print_exc()
        failure = ScullError("launcher", f"{type(error).__name__}: {error}", "--debug shows where")
        print(failure.render(), file=sys.stderr)
        return 1
    return 0


def _run(options: argparse.Namespace) -> None:
    if bool(options.data) == options.synthetic:
        raise UsageError("data-option", "give either --data or --synthetic", "see scull run --help")
    fields = read_job_fields(options.job)
    # Up to here, everything also runs on the classic runtime's Python 3.7.
    if fields.get("runtime") == "classic":
        run_classic(fields, options)
        return
    job = Job.read(options.job)
    _enter_paddle_python()
    isolate()
    # Only now: NumPy starts threads, after which a process cannot enter a user namespace.
    from scull.run import run

    run(job, options)


def _predict(options: argparse.Namespace) -> None:
    if sys.version_info.minor <= 7:
        # That interpreter is meant for a classic job's roles. Tables serve its checkpoints too.
        os.environ.pop("SCULL_PYTHON", None)
    _enter_paddle_python()
    isolate(network=not options.servers)
    from scull.serving.command import predict

    predict(options)


def _enter_paddle_python() -> None:
    python = paddle_python()
    if not os.environ.get("SCULL_PYTHON") and Path(sys.prefix) != python.parent.parent:
        os.execve(python, [str(python), *sys.argv], {**os.environ, "SCULL_PYTHON": str(python)})


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("scull")
    commands = parser.add_subparsers(dest="command", required=True)
    run, predict = commands.add_parser("run"), commands.add_parser("predict")
    for command in (run, predict):
        command.add_argument("--data", action="append", default=[])
        command.add_argument("--batch-size", type=int, default=32)
        command.add_argument("--pipe-command")
        for flag in ("--json", "--debug"):
            command.add_argument(flag, action="store_true")
        for flag in ("--inference", "--output", "--log-dir"):
            command.add_argument(flag, type=Path)

    run.set_defaults(action=_run)
    run.add_argument("job", type=Path)
    for flag in ("--eval", "--predict"):
        run.add_argument(flag, action="append", default=[])
    for flag in ("--synthetic", "--shuffle", "--rewind", "--compare"):
        run.add_argument(flag, action="store_true")
    for flag, default in (("--epochs", 1), ("--steps", None), ("--seed", 0)):
        run.add_argument(flag, type=int, default=default)
    for flag in ("--load", "--save"):
        run.add_argument(flag, type=Path)
    run.add_argument("--save-every")
    run.add_argument("--save-mode", choices=("full", "base", "delta"))

    predict.set_defaults(action=_predict)
    predict.add_argument("model", type=Path)
    predict.add_argument("--checkpoint", type=Path)
    for flag in ("--servers", "--feeds"):
        predict.add_argument(flag, action="append")
    return parser
