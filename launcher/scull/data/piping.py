"""Passes a data file through the user's pipe command."""

from __future__ import annotations

import codecs
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from scull.data.content import opened, without_bom
from scull.data.gauge import Gauge
from scull.errors import ScullError, UsageError, quote_output

# A shell judges a command by its last part alone, and `set -e -o pipefail` would also fail the part
# before a `head`, which SIGPIPE ends with 141. On one line, so that bash's line numbers stay true.
_STRICTLY = (
    "set -E -o pipefail; "
    """trap 'for _part in "${PIPESTATUS[@]}"; do"""
    """ case $_part in 0) ;; 141) _cut=141 ;; *) exit "$_part" ;; esac; done' ERR; """
    """trap '[ $? != "${_cut-}" ] || exit 0' EXIT; """
)


@contextmanager
def piped(
    path: Path, command: str, seconds: float | None = None, gauge: Gauge | None = None
) -> Iterator[IO[bytes]]:
    """The command's output. To leave early is to end the command, which is then not judged.

    After `seconds` the output ends wherever it is, and leaving raises TimeoutError.
    """
    with tempfile.TemporaryFile() as complaints, ThreadPoolExecutor(2) as threads:
        process = _start(command, complaints)
        assert process.stdin is not None and process.stdout is not None
        is_over = threading.Event()

        def end() -> bool:
            """Whether the time ran out."""
            is_late = not is_over.wait(seconds)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return is_late

        ending = None if seconds is None else threads.submit(end)
        try:
            feeding = threads.submit(_feed, path, process.stdin, gauge)
            yield process.stdout
            # Left unreaped, the shell keeps its id from being reused before the signal.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        finally:
            is_over.set()
            is_late = ending.result() if ending else end()
            process.stdout.close()
            status = process.wait()
        if is_late:
            raise TimeoutError
        feeding.result()
        if status != 0:
            raise _failed(path, command, status, complaints)


def _start(command: str, complaints: IO[bytes]) -> subprocess.Popen[bytes]:
    try:
        # A session of its own lets one signal end every stage of a shell pipeline.
        return subprocess.Popen(
            ["bash", "--posix", "-c", _STRICTLY + command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise UsageError(
            "pipe-command",
            "a pipe command runs in bash, which is not on the PATH",
            "install bash, or convert the files beforehand",
        ) from None


def _feed(path: Path, sink: IO[bytes], gauge: Gauge | None) -> None:
    # The gauge is asked on another thread, where a file that is being read tells a wrong position.
    own, fed = Gauge(), 0.0
    if gauge:
        gauge.follow(path, lambda: fed)
    # A command such as head may stop reading early, and is judged by its exit code alone.
    with suppress(BrokenPipeError), sink, opened(path, own) as content, suppress(BrokenPipeError):
        sink.write(without_bom(content.read(len(codecs.BOM_UTF8))))
        for chunk in iter(lambda: content.read(1 << 16), b""):
            fed = own.part_of_file()
            sink.write(chunk)
    fed = 1


def _failed(path: Path, command: str, status: int, complaints: IO[bytes]) -> ScullError:
    complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - 8192))
    last_lines = complaints.read().decode(errors="replace").strip().splitlines()[-8:]
    ending = f"exited with code {status}" if status > 0 else f"died of signal {-status}"
    return ScullError(
        "pipe-command",
        f'pipe_command "{command}", or a part of it, {ending}{quote_output(last_lines)}',
        "it must read a file on standard input and print MultiSlot lines, and every part must exit"
        " with 0; write a part that may fail as in: { grep -v test || true; }",
        location=str(path),
    )
