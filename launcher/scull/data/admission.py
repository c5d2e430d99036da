"""What happens to data files before launch: they are found, counted, and their starts checked."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Container, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from scull.data.columns import Csv, Encoding, Tabular
from scull.data.content import opened
from scull.data.feeds import Feed
from scull.data.finding import find_files
from scull.data.multislot import Parser
from scull.data.sources import lines_of, without_ids
from scull.data.tabular.admitting import admit_for_scoring, admit_for_training
from scull.data.tabular.formats import is_parquet, looks_tabular
from scull.errors import ScullError, UsageError, render, some

CHECKED_LINES = 100
SECONDS_FOR_PIPE = 5.0
_CHECKED_BYTES = 1 << 20
_NAMED = 5


def _to_stderr(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Admitted(NamedTuple):
    files: tuple[Path, ...]
    finish: Callable[[Encoding], Tabular] | None
    """Only for tables, which are checked once the encoding of the weights is known."""

    def tabular(self, stored: Encoding) -> Tabular | None:
        return self.finish(stored) if self.finish else None


@dataclass(frozen=True)
class Admission:
    feeds: Sequence[Sequence[Feed]]
    """Of each program that will read the files."""
    pipe_command: str | None
    say: Callable[[str], None] = _to_stderr
    csv: Csv | None = None
    are_ordered: bool = True
    """Whether the feeds are in the order of MultiSlot's slots."""
    sample_id: bool = False
    is_pipeline: bool = False
    """One cannot train on an empty sequence."""

    def for_training(self, patterns: Sequence[str], share: slice = slice(None)) -> Admitted:
        """Other hosts check the text beyond `share`."""
        files = self._find("training", patterns)
        if self._are_tables(files):
            csv = self.csv or Csv()
            return Admitted(
                files,
                lambda stored: admit_for_training(
                    files, self.feeds, csv, stored, self.say, self.is_pipeline
                ),
            )
        self._check(files[share], self.is_pipeline)
        return Admitted(files, None)

    def for_scoring(
        self, purpose: str, patterns: Sequence[str], kept: Sequence[str] = ()
    ) -> Admitted:
        """For "evaluation" or "prediction", which would find out only after training."""
        files = self._find(purpose, patterns)
        if self._are_tables(files):
            csv = self.csv or Csv()
            return Admitted(
                files,
                lambda stored: admit_for_scoring(purpose, files, self.feeds, csv, stored, kept),
            )
        if not self._check(files):
            raise UsageError(
                "no-data", f"the files for {purpose} hold no samples", "check their content"
            )
        return Admitted(files, None)

    def require_slots(self) -> None:
        """Raises for a feed that MultiSlot text, and so synthetic data, cannot fill."""
        for feeds in self.feeds:
            Parser(feeds)

    def are_tables(self, patterns: Sequence[str]) -> bool:
        return self._are_tables(find_files(patterns).files)

    def _are_tables(self, files: Sequence[Path]) -> bool:
        if self.pipe_command or self.sample_id or not files:
            return False
        if self.csv:
            return True
        texts = [path for path in files if not looks_tabular(path) or self._is_misnamed(path)]
        if texts and len(texts) < len(files):
            table = next(path for path in files if path not in texts)
            raise UsageError(
                "data-mixed",
                f"{table} is CSV or Parquet, but {texts[0]} is not named so",
                'give files of one kind; with "csv: {}" in job.yaml, a file of any name is CSV',
            )
        return not texts

    def _is_misnamed(self, path: Path) -> bool:
        """Whether it starts as MultiSlot text for these feeds, which no header does."""
        if is_parquet(path) or any(feed.column for each in self.feeds for feed in each):
            return False
        with suppress(ScullError), closing(lines_of(path, None)) as lines:
            return any(Parser(self.feeds[0]).checked(line) for line in islice(lines, 1))
        return False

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
            self.notice(
                "data-skipped",
                f"skipping what looks left over: {some(names, _NAMED)}",
                "if one of them is data, rename it",
            )

    def _check(self, files: Sequence[Path], for_worker: bool = False) -> bool:
        """Whether they may hold a sample."""
        if not files:
            return False
        if not self.are_ordered:
            raise UsageError(
                "feeds-unordered",
                "the job does not say in which order the data has its slots",
                "transpile it again with --feeds",
            )
        parsers = [Parser(feeds) for feeds in dict.fromkeys(map(tuple, self.feeds))]
        for path in files:
            with opened(path) as content:
                content.read(1)
        checked = 0
        for path in dict.fromkeys(files):
            try:
                checked += self._check_start(path, parsers, for_worker)
            except TimeoutError:
                self.notice(
                    "slow-pipe",
                    f"the pipe command takes over {SECONDS_FOR_PIPE:g} s for the start of {path},"
                    " so from there on, lines are checked only as they are read",
                    "to have every file checked before launch, convert the files beforehand",
                )
                return True
        return checked > 0

    def _check_start(self, path: Path, parsers: Sequence[Parser], for_worker: bool) -> int:
        """Gives the number of bytes checked."""
        size = 0
        read = lines_of(path, self.pipe_command, SECONDS_FOR_PIPE)
        with closing(without_ids(read) if self.sample_id else read) as lines:
            for line in islice(lines, CHECKED_LINES):
                try:
                    for parser in parsers:
                        parser.checked(line, for_worker)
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
