"""The look at a job's programs that `scull run` takes, for a job that `join.py` starts."""

from __future__ import annotations

import re
import subprocess
from contextlib import suppress
from pathlib import Path

from scull import installation
from scull.errors import ScullError, UsageError, quote_output

_REFUSAL = re.compile(r"^error\[(?:bad-block|bad-shape|over-limit)\].*(?:\n  at .*)?", re.MULTILINE)


def require_possible(job: Path) -> None:
    """A cluster need not have Java, so a tool that does not start is no fault."""
    said = ""
    with suppress(ScullError, OSError):
        command = [*installation.command(), "run", "--preflight", "--", str(job)]
        said = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        ).stderr
    if refusal := _REFUSAL.search(said):
        message = f"job {job} is damaged:{quote_output(refusal[0].splitlines())}"
        raise UsageError("damaged-job", message, "transpile it again")
