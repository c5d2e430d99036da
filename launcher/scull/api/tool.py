"""Runs the command line for the Python API, and reads its diagnostics back."""

from __future__ import annotations

import codecs
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from scull import installation
from scull.api.findings import Diagnostic
from scull.api.paths import spelt
from scull.errors import ScullError, quote_output
from scull.lifecycle.extras import wants_bar

_DIAGNOSTIC = re.compile(
    r"""^(error|warning|notice)\[([a-z0-9-]+)\]:\ (.*(?:\n(?!\ \ at\ |\ \ help:\ )\ .*)*)
    (?:\n\ \ at\ (.*))?
    (?:\n\ \ help:\ (.*(?:\n\ .*)*))?""",
    re.MULTILINE | re.VERBOSE,
)
# These are about the installation, and not about the user's model.
_ROUTINE = ("build", "environment")


class Outcome(NamedTuple):
    result: Any
    """What the command printed as JSON, or None if it failed."""
    diagnostics: list[Diagnostic]
    exit_code: int


def flags(**options: object) -> list[str]:
    """None and False leave a flag out, and a list repeats it."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [f"{flag}={each}" for each in (value if isinstance(value, list) else [value])]
    return words


def call(
    arguments: Sequence[object], variables: Mapping[str, str] | None = None, echoes: bool = False
) -> Outcome:
    """`echoes` shows the progress as it comes. The command never takes a role in a cluster."""
    environment = {**os.environ, **(variables or {})}
    environment.pop("TRAINING_ROLE", None)
    if echoes and wants_bar():
        environment.update(SCULL_PROGRESS="bar", COLUMNS=str(shutil.get_terminal_size().columns))
    words = [spelt(each) if isinstance(each, Path) else str(each) for each in arguments]
    words.insert(1, "--json")
    command: list[str | bytes] = [*installation.command()]
    command += [word.encode(errors="surrogateescape") for word in words]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            env=environment,
        )
        with _passing_sigterm(process), process:
            try:
                assert process.stderr
                lines = _heard(process.stderr.fileno(), echoes)
            except BaseException:
                # SIGTERM would have it save first, but a background job may ignore SIGINT.
                is_deaf = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
                process.send_signal(signal.SIGTERM if is_deaf else signal.SIGINT)
                raise
        output.seek(0)
        result = json.load(output) if process.returncode == 0 else None
    found = _parse("\n".join(lines))
    if process.returncode and not any(each.level == "error" for each in found):
        raise ScullError(
            "tool-failed",
            f"scull {arguments[0]} ended with code {process.returncode}"
            + quote_output([line.rstrip() for line in lines[-6:]]),
            "check that the scull command works, and that the machine has free memory",
        )
    return Outcome(result, found, process.returncode)


@contextmanager
def _passing_sigterm(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """The command gets the signal first, and this process only once that has saved and ended."""
    previous, came = signal.getsignal(signal.SIGTERM), []
    # Only the main thread may set a handler.
    if threading.current_thread() is not threading.main_thread() or previous == signal.SIG_IGN:
        yield
        return

    def pass_on(number: int, _frame: object) -> None:
        came.append(number)
        process.terminate()

    signal.signal(signal.SIGTERM, pass_on)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)
        if came:
            os.kill(os.getpid(), signal.SIGTERM)


def _heard(descriptor: int, echoes: bool) -> list[str]:
    """The lines that stay on a terminal, and so without the progress bar."""
    lines, unfinished = [], ""
    pieces = iter(lambda: os.read(descriptor, 1 << 16), b"")
    for text in codecs.iterdecode(pieces, "utf-8", "replace"):
        if echoes:
            print(text, end="", file=sys.stderr, flush=True)
        *whole, unfinished = (unfinished + text).split("\n")
        lines += [line.rstrip("\r").rpartition("\r")[2] for line in whole]
        unfinished = unfinished[max(0, unfinished.rfind("\r", 0, -1)) :]
    return [*lines, unfinished] if unfinished.strip() else lines


def _parse(text: str) -> list[Diagnostic]:
    """From the form in which every part of Scull prints them, the start script included."""
    return [
        Diagnostic(level, code, message, remedy, location)
        for level, code, message, location, remedy in _DIAGNOSTIC.findall(text)
        if level == "error" or code not in _ROUTINE
    ]
