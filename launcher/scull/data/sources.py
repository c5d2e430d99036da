"""Finds data files and reads their lines."""

from __future__ import annotations

import codecs
import glob
import gzip
import hashlib
import os
import random
import signal
import subprocess
import tempfile
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import IO, NamedTuple

from scull.errors import ScullError, UsageError, quote_output

SHUFFLE_BUFFER_LINES = 10_000
_SAMPLED_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"


class Line(NamedTuple):
    """One sample, without its line break. Numbers start at 1 and count blank lines too."""

    path: Path
    number: int
    text: bytes
    piped: bool = False

    @property
    def location(self) -> str:
        place = f"{self.path}:{self.number}"
        return f"{place} (in the output of pipe_command)" if self.piped else place


def find_files(patterns: Sequence[str]) -> list[Path]:
    """The files that paths, folders and globs name, in the order of the patterns."""
    files: list[Path] = []
    for pattern in patterns:
        try:
            found = _expand(os.path.expanduser(pattern))
        except OSError as error:
            raise _unreadable(error.filename or pattern, error) from None
        if not found:
            raise UsageError(
                "data-missing",
                f'no data file matches "{pattern}"',
                "name a file, a folder or a glob; folders and globs skip hidden files and _SUCCESS",
            )
        files += found
    for file in files:
        if not file.is_file():
            raise UsageError(
                "data-unreadable",
                f"{file} is not a regular file",
                "save the data to a file: each trainer opens its files anew in every epoch",
            )
    return files


def _expand(pattern: str) -> list[Path]:
    if os.path.exists(pattern):
        return _walk(Path(pattern))
    matches = sorted(Path(match) for match in glob.glob(pattern, recursive=True))
    # "**" matches both a folder and the files in it.
    return list(dict.fromkeys(file for path in matches if _is_data(path) for file in _walk(path)))


def _walk(root: Path) -> list[Path]:
    files = []
    visited = set()
    pending = [root]
    while pending:
        path = pending.pop()
        if not path.is_dir():
            files.append(path)
        elif path.resolve() not in visited:
            visited.add(path.resolve())
            pending += sorted(filter(_is_data, path.iterdir()), reverse=True)
    return files


def _is_data(path: Path) -> bool:
    return not path.name.startswith(".") and path.name != "_SUCCESS"


def fingerprint(files: Sequence[Path]) -> str:
    """Of each file's size, start and end, so that data can move and need not be read twice."""
    digests = []
    for path in files:
        try:
            size = path.stat().st_size
            with path.open("rb") as file:
                start = file.read(_SAMPLED_BYTES)
                file.seek(max(0, size - _SAMPLED_BYTES))
                digests.append(f"{size} {hashlib.sha256(start + file.read()).hexdigest()}")
        except OSError as error:
            raise _unreadable(path, error) from None
    return hashlib.sha256("\n".join(digests).encode()).hexdigest()


def deal(files: Sequence[Path], trainers: int) -> list[list[Path]]:
    """Each trainer's files, handed out in turn."""
    return [list(files[rank::trainers]) for rank in range(trainers)]


def read_lines(
    files: Sequence[Path], pipe_command: str | None = None, shuffle: random.Random | None = None
) -> Generator[Line, None, None]:
    """The files' non-blank lines. Closing the generator ends a running pipe command."""
    order = shuffle.sample(files, len(files)) if shuffle else files
    with closing(_in_order(order, pipe_command)) as lines:
        yield from _shuffled(lines, shuffle) if shuffle else lines


def _in_order(files: Sequence[Path], pipe_command: str | None) -> Generator[Line, None, None]:
    for path in files:
        with _piped(path, pipe_command) if pipe_command else _opened(path) as content:
            for number, raw in enumerate(content, 1):
                # Joining files with cat leaves a BOM on later lines too.
                text = _without_bom(raw).strip()
                if text:
                    yield Line(path, number, text, bool(pipe_command))


def _shuffled(lines: Iterable[Line], rng: random.Random) -> Iterator[Line]:
    buffer: list[Line] = []
    for line in lines:
        if len(buffer) < SHUFFLE_BUFFER_LINES:
            buffer.append(line)
        else:
            index = rng.randrange(len(buffer))
            yield buffer[index]
            buffer[index] = line
    rng.shuffle(buffer)
    yield from buffer


@contextmanager
def _opened(path: Path) -> Iterator[BufferedReader | gzip.GzipFile]:
    try:
        with open(path, "rb") as file:
            if file.peek(2).startswith(_GZIP_MAGIC):
                with gzip.GzipFile(fileobj=file) as unzipped:
                    yield unzipped
            else:
                yield file
    except (OSError, EOFError, zlib.error) as error:
        # Before Python 3.8, gzip raises a plain OSError. Only the system's own have a number.
        if isinstance(error, OSError) and error.errno is not None:
            raise _unreadable(path, error) from None
        raise UsageError(
            "data-unreadable",
            f"{path} is a damaged or cut-off gzip file: {error}",
            "copy or compress it again",
        ) from None


def _unreadable(path: Path | str, error: OSError) -> UsageError:
    return UsageError(
        "data-unreadable",
        f"cannot read {path}: {error.strerror or error}",
        "check the path and its permissions",
    )


@contextmanager
def _piped(path: Path, command: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as complaints, ThreadPoolExecutor(1) as threads:
        # A session of its own lets one signal end every stage of a shell pipeline.
        process = subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
            start_new_session=True,
        )
        assert process.stdin is not None and process.stdout is not None
        try:
            feeding = threads.submit(_feed, path, process.stdin)
            yield process.stdout
            # Left unreaped, the shell keeps its id from being reused before the signal below.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.stdout.close()
            status = process.wait()
        feeding.result()
        if status != 0:
            complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - 8192))
            last_lines = complaints.read().decode(errors="replace").strip().splitlines()[-8:]
            ending = f"exited with code {status}" if status > 0 else f"died of signal {-status}"
            raise ScullError(
                "pipe-command",
                f'pipe_command "{command}" {ending}{quote_output(last_lines)}',
                "it must read a file on standard input, print MultiSlot lines and exit with 0",
                location=str(path),
            )


def _feed(path: Path, sink: IO[bytes]) -> None:
    # A command such as head may stop reading early, and is judged by its exit code alone.
    with suppress(BrokenPipeError), sink, _opened(path) as content, suppress(BrokenPipeError):
        sink.write(_without_bom(content.read(len(codecs.BOM_UTF8))))
        for chunk in iter(lambda: content.read(1 << 16), b""):
            sink.write(chunk)


def _without_bom(data: bytes) -> bytes:
    return data[len(codecs.BOM_UTF8) :] if data.startswith(codecs.BOM_UTF8) else data
