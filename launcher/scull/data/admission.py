"""What happens to data files before launch: they are found, counted, and their starts checked."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Container, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from scull.data.content import opened
from scull.data.feeds import Feed
from scull.data.finding import find_files
from scull.data.multislot import Parser
from scull.data.sources import lines_of
from scull.errors import ScullError, UsageError, render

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

    def for_training(self, patterns: Sequence[str], share: slice = slice(None)) -> tuple[Path, ...]:
        """Other hosts check the files beyond `share`."""
        files = self._find("training", patterns)
        self._check(files[share])
        return files

    def for_scoring(self, purpose: str, patterns: Sequence[str]) -> tuple[Path, ...]:
        """For "evaluation" or "prediction", which would find out only after training."""
        files = self._find(purpose, patterns)
        if not self._check(files):
            raise UsageError(
                "no-data", f"the files for {purpose} hold no samples", "check their content"
            )
        return files

    def _find(self, purpose: str, patterns: Sequence[str]) -> tuple[Path, ...]:
        files, skipped = find_files(patterns)
        self._tell_of(skipped, {Path(os.path.expanduser(each)) for each in patterns})
        if files:
            self.say(f"reading {len(files):,} file{'' if len(files) == 1 else 's'} for {purpose}")
        return tuple(files)

    def _tell_of(self, skipped: Sequence[Path], named: Container[Path]) -> None:
        """Nobody expects a hidden file to be read, unless they name it."""
        seen = [path for path in skipped if path in named or not path.name.startswith(".")]
        names = [str(path) for path in seen if path.name != "_SUCCESS"]
        if names:
            more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
            self.notice(
                "data-skipped",
                f"skipping what looks left over: {', '.join(names[:_NAMED])}{more}",
                "if one of them is data, rename it",
            )

    def _check(self, files: Sequence[Path]) -> bool:
        """Whether they may hold a sample."""
        parsers = [Parser(feeds) for feeds in dict.fromkeys(map(tuple, self.feeds))]
        for path in files:
            with opened(path) as content:
                content.read(1)
        checked = 0
        for path in dict.fromkeys(files):
            try:
                checked += self._check_start(path, parsers)
            except TimeoutError:
                self.notice(
                    "slow-pipe",
                    f"the pipe command takes over {SECONDS_FOR_PIPE:g} s for the start of {path},"
                    " so from there on, lines are checked only as they are read",
                    "to have every file checked before launch, convert the files beforehand",
                )
                return True
        return checked > 0

    def _check_start(self, path: Path, parsers: Sequence[Parser]) -> int:
        """Gives the number of bytes checked."""
        size = 0
        with closing(lines_of(path, self.pipe_command, SECONDS_FOR_PIPE)) as lines:
            for line in islice(lines, CHECKED_LINES):
                try:
                    for parser in parsers:
                        parser.checked(line)
                except ScullError:
                    # A command that failed, or ran out of time, may have cut its last line short.
                    if line.piped:
                        next(lines, None)
                    raise
                size += len(line.text)
                if size > _CHECKED_BYTES:
                    break
        return size

    def notice(self, code: str, message: str, remedy: str) -> None:
        self.say(render("notice", code, message, "", remedy))
