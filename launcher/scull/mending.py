"""Puts a mended copy in the place of a job that an earlier Scull wrote."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, cast

from scull import installation
from scull.errors import ScullError, UsageError, quote_output, warn
from scull.lifecycle.workspace import temporary_folder
from scull.manifest.classic import ClassicJob
from scull.manifest.job import Job, opened

AnyJob = TypeVar("AnyJob", bound="Job | ClassicJob")

_SAID = re.compile(r"^(?:notice|warning)\[(?!build\]).*\n(?:  .*\n)*", re.MULTILINE)
_REMEDY = "run scull mend JOB -o NEW where Java is installed, or transpile the model again"


@contextmanager
def mended(job: AnyJob, tells: bool = True) -> Iterator[AnyJob]:
    """The copy lasts as long as the block. The user's folder is only read."""
    if job.written_by:
        yield job
        return
    with temporary_folder() as scratch:
        folder = scratch / "job"
        is_written, said = _mend(job.folder, folder)
        if is_written:
            with opened(folder) as fields:
                copy = cast(AnyJob, job.of(folder, fields))
            job = copy if copy.written_by else job
            print(
                *_SAID.findall(said) if tells else (), sep="", end="", file=sys.stderr, flush=True
            )
        else:
            cause = quote_output(said.splitlines()[-6:])
            problem = f"an earlier Scull wrote job {job.folder}, and it cannot be mended:{cause}"
            if job.mode == "geo":
                raise UsageError("unmended-job", problem, _REMEDY)
            if tells:
                warn("unmended-job", problem, _REMEDY)
        yield job


def _mend(job: Path, folder: Path) -> tuple[bool, str]:
    """A host of a cluster need not have Java."""
    try:
        command = [*installation.command(), "mend", "-o", str(folder), "--", str(job)]
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except (ScullError, OSError) as error:
        return False, str(error)
    return done.returncode == 0, done.stderr
