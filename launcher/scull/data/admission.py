"""What happens to data files before launch: they are found, counted, and their starts checked."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from scull.data.content import opened
from scull.data.feeds import Feed
from scull.data.finding import find_files
from scull.data.multislot import Parser
from scull.data.sources import Line, lines_of
from scull.errors import ScullError, render

CHECKED_LINES = 100
SECONDS_FOR_PIPE = 5.0
_CHECKED_BYTES = 1 << 20
_NAMED = 5


def _to_stderr(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Admission:
    feeds: Sequence[Sequence[Feed]]
    """Of each program that will read the files."""
    pipe_command: str | None
    say: Callable[[str], None] = _to_stderr

    def admit(
        self, purpose: str, patterns: Sequence[str], share: slice = slice(None)
    ) -> tuple[Path, ...]:
        """The files for a purpose, such as "training". Other hosts check those beyond `share`."""
        if not patterns:
            return ()
        files, skipped = find_files(patterns)
        self._tell_of(skipped)
        self.say(f"reading {len(files):,} file{'' if len(files) == 1 else 's'} for {purpose}")
        self._check(list(dict.fromkeys(files[share])))
        return tuple(files)

    def _tell_of(self, skipped: Sequence[Path]) -> None:
        names = [str(p) for p in skipped if not p.name.startswith(".") and p.name != "_SUCCESS"]
        if names:
            more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
            self.notice(
                "data-skipped",
                f"skipping what looks left over: {', '.join(names[:_NAMED])}{more}",
                "if one of them is data, rename it",
            )

    def _check(self, files: Sequence[Path]) -> None:
        parsers = [Parser(feeds) for feeds in dict.fromkeys(map(tuple, self.feeds))]
        for path in files:
            with opened(path) as content:
                content.read(1)
        for path in files:
            try:
                self._check_start(path, parsers)
            except TimeoutError:
                self.notice(
                    "slow-pipe",
                    f"the pipe command takes over {SECONDS_FOR_PIPE:g} s for the start of {path},"
                    " so from there on, lines are checked only as they are read",
                    "to have every file checked before launch, convert the files beforehand",
                )
                return

    def _check_start(self, path: Path, parsers: Sequence[Parser]) -> None:
        def check(line: Line) -> None:
            try:
                for parser in parsers:
                    parser.checked(line)
            except ScullError:
                # A command that failed, or ran out of time, may have cut its last line short.
                if line.piped:
                    next(lines, None)
                raise

        size = 0
        with closing(lines_of(path, self.pipe_command, SECONDS_FOR_PIPE)) as lines:
            for line in islice(lines, CHECKED_LINES):
                check(line)
                size += len(line.text)
                if size > _CHECKED_BYTES:
                    return

    def notice(self, code: str, message: str, remedy: str) -> None:
        self.say(render("notice", code, message, "", remedy))
