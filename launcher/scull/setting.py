"""What a run has on either runtime: its data, its scratch folder, its logs and its results."""

from __future__ import annotations

import argparse
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from scull.data.sources import find_files
from scull.data.stream import DataOptions
from scull.errors import ScullError, UsageError, warn
from scull.results import Predictions, Results


def training_data(options: argparse.Namespace, trainers: int, feeds_ordered: bool) -> DataOptions:
    if (options.data or options.eval) and not feeds_ordered:
        raise UsageError(
            "feeds-unordered",
            "the job does not say in which order the data has its slots",
            "transpile it again with --feeds",
        )
    files = tuple(find_files(options.data)) if options.data else ()
    if 0 < len(files) < trainers:
        warn(
            "idle-trainers",
            f"only {len(files)} of the {trainers} trainers get a file",
            "split the data into at least one file for each trainer",
        )
    return DataOptions(
        files=files,
        synthetic=options.synthetic,
        batch_size=options.batch_size,
        epochs=options.epochs,
        steps=options.steps,
        shuffle=options.shuffle,
        seed=options.seed,
        pipe_command=options.pipe_command,
    )


def held_out_data(options: argparse.Namespace, data: DataOptions) -> DataOptions | None:
    if not options.eval:
        return None
    files = tuple(find_files(options.eval))
    return replace(data, files=files, synthetic=False, epochs=1, steps=None, shuffle=False)


@contextmanager
def workspace(
    options: argparse.Namespace, results: Results | Predictions | None
) -> Iterator[tuple[Path, Path]]:
    """A scratch folder and one for logs. If all goes well, the results are printed at the end."""
    logs = options.log_dir or Path(tempfile.mkdtemp(prefix="scull-logs-"))
    keep_logs = bool(options.log_dir)
    try:
        with _scratch() as scratch:
            yield Path(scratch), logs
    except ScullError as error:
        keep_logs |= error.code == "role-died"
        raise
    finally:
        if not keep_logs:
            shutil.rmtree(logs, ignore_errors=True)
    if results:
        print(results.json() if options.json else results.text(), end="", flush=True)


def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Paddle hands paths to a shell unquoted, so it only ever sees plain ones from here."""
    is_plain = re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII)
    return tempfile.TemporaryDirectory(prefix="scull-", dir=None if is_plain else "/tmp")
