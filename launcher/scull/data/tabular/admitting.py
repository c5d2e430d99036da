"""What happens to tables before launch: their encoding is fixed, and their starts are checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from scull.data.columns import Csv, Encoding, Tabular
from scull.data.feeds import Feed
from scull.data.tabular.codes import recipe_for, reconciled, require_learnt
from scull.data.tabular.library import arrow_python
from scull.data.tabular.reader import Reader
from scull.data.tabular.source import Rows
from scull.errors import UsageError

CHECKED_ROWS = 100


def admit_for_training(
    files: Sequence[Path],
    programs: Sequence[Sequence[Feed]],
    csv: Csv,
    stored: Encoding,
    say: Callable[[str], None],
    for_worker: bool,
) -> Tabular:
    """Learns what `stored` lacks. Every trainer that is given these files learns the same."""
    feeds = list({feed.name: feed for each in programs for feed in each}.values())
    tabular = Tabular(str(arrow_python()), csv, reconciled(stored, feeds))
    names = list(map(str, files))
    with closing(Reader(tabular.python)) as reader:
        if stored.growing or any(feed.name not in tabular.encoding.codes for feed in feeds):
            columns = {name: feed.name for feed in feeds for name in recipe_for(feed).sources}
            list(reader.call("find_columns", names, tabular, columns))
            for news in reader.call("learn", names, tabular, feeds):
                if isinstance(news, Encoding):
                    tabular = replace(tabular, encoding=news)
                else:
                    say(news)
        _check_starts(reader, names, tabular, programs, for_worker)
    return tabular


def admit_for_scoring(
    purpose: str,
    files: Sequence[Path],
    programs: Sequence[Sequence[Feed]],
    csv: Csv,
    stored: Encoding,
    kept: Sequence[str] = (),
) -> Tabular:
    """`kept` names columns that are wanted beside those of the feeds."""
    feeds = [feed for each in programs for feed in each]
    tabular = Tabular(str(arrow_python()), csv, reconciled(stored, feeds))
    require_learnt(tabular.encoding, feeds)
    names = list(map(str, files))
    with closing(Reader(tabular.python)) as reader:
        if not _check_starts(reader, names, tabular, programs):
            raise UsageError(
                "no-data", f"the files for {purpose} hold no samples", "check their content"
            )
        if kept:
            list(reader.call("check_kept", names, tabular, kept))
    return tabular


def _check_starts(
    reader: Reader,
    files: Sequence[str],
    tabular: Tabular,
    programs: Sequence[Sequence[Feed]],
    for_worker: bool = False,
) -> int:
    """Gives the number of rows checked."""
    rows, paths = 0, list(map(Path, files))
    for feeds in dict.fromkeys(map(tuple, programs)):
        for block in reader.call("starts", files, tabular, feeds, CHECKED_ROWS):
            rows += len(block)
            if for_worker:
                Rows(block, paths, feeds).text(feeds)
    return rows
